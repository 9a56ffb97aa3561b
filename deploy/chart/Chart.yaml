apiVersion: v2
name: putpatch
description: Gives putpatch's sidecar to the pods of labelled namespaces, and monitors it
type: application
version: 0.1.0
appVersion: 0.1.0
