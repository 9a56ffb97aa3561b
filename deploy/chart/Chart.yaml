apiVersion: v2
name: putpatch
description: Gives putpatch's sidecar to the pods of labelled namespaces, and monitors it
type: application
version: 0.2.0
appVersion: 0.2.0
