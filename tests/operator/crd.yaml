apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.legacy.test
spec:
  group: legacy.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                image: {type: string}
                cpuLimit: &quantity
                  anyOf: [{type: integer}, {type: string}]
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                memoryLimit: *quantity
                resources:
                  type: object
                  properties:
                    limits: {type: object, additionalProperties: *quantity}
                    requests: {type: object, additionalProperties: *quantity}
                interval: {type: string}
                since: {type: string, format: date-time}
                port:
                  anyOf: [{type: integer}, {type: string}]
                  x-kubernetes-int-or-string: true
                replicas: {type: integer, minimum: 0}
                retries: {type: integer}
                ratio: {type: number}
                paused: {type: boolean}
                serial: {type: boolean, default: false}
                prune: {type: boolean, default: true}
                note: {type: string, nullable: true}
                args: {type: array, items: {type: string}}
                zones: {type: array, items: {type: string}}
                env: {type: object, additionalProperties: {type: string}}
                tls: &tls
                  type: object
                  properties:
                    secret: {type: string}
                packages:
                  type: object
                  additionalProperties: &part
                    type: object
                    properties: &fields
                      name: {type: string}
                      version: {type: string}
                      cpu: *quantity
                      weight: {type: integer}
                      tls: *tls
                tiers:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: {type: object, required: [name], properties: *fields}
                steps: {type: array, items: *part}
                template: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                phase: {type: string}
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  items:
                    type: object
                    properties: {type: {type: string}, status: {type: string}, lastProbeTime: {type: string}}
