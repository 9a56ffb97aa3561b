# The schema of the chart's values. mod.rs adds the definitions that come from the program itself.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
properties:
  image:
    type: [string, object]
    pattern: "^[!-~]*$"
    additionalProperties: false
    required: [repository]
    properties:
      registry: {type: string, pattern: "^[-.:/a-zA-Z0-9_]*$"}
      repository: {type: string, pattern: "^[-./a-z0-9_]+$"}
      tag: {type: string, pattern: "^[-.a-zA-Z0-9_]*$"}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
  commonLabels: {$ref: "#/definitions/texts"}
  policy:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      version: {enum: ["", v1, v1beta1]}
      readTypes: {type: boolean}
      mode: {anyOf: [{const: ""}, {$ref: "#/definitions/config/properties/mode"}]}
      config: {$ref: "#/definitions/config"}
      presets: {type: array, items: {$ref: "#/definitions/preset"}}
      configMap: {type: string, pattern: "^[-.a-z0-9]*$"}
      containers: {type: array, items: {type: string}}
      pullSecrets: {type: array, items: {type: string, pattern: "^[!-~]*$"}}
      sidecarArgs: {type: array, items: {$ref: "#/definitions/argument"}}
      resources:
        type: object
        additionalProperties: false
        properties:
          requests: {$ref: "#/definitions/amounts"}
          limits: {$ref: "#/definitions/amounts"}
      namespaceSelector: {$ref: "#/definitions/selector"}
      podSelector: {$ref: "#/definitions/selector"}
  podMonitor:
    type: object
    additionalProperties: false
    properties:
      enabled: {enum: [true, false, auto]}
      labels: {$ref: "#/definitions/texts"}
      interval: {type: string, pattern: "^([0-9]+h)?([0-9]+m)?([0-9]+s)?$"}
  alerts:
    type: object
    additionalProperties: false
    properties:
      enabled: {enum: [true, false, auto]}
      labels: {$ref: "#/definitions/texts"}
      runbookBaseUrl: {type: string, pattern: "^(https?://.+)?$"}
  dashboard:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      labels: {$ref: "#/definitions/texts"}
      annotations: {$ref: "#/definitions/texts"}
  global: {type: object}
definitions:
  texts: {type: object, additionalProperties: {type: string}}
  amounts:
    type: object
    additionalProperties: false
    properties:
      cpu: {type: [string, number], pattern: "^([0-9]+m|[0-9]+([.][0-9]{1,3})?)$", minimum: 0}
      # From 16Mi up, and with its unit: 64 or 64m would start no sidecar.
      memory: {type: string, pattern: "^((1[6-9]|[2-9][0-9]|[1-9][0-9]{2,})Mi?|[1-9][0-9]*([.][0-9]+)?Gi?)$"}
  # The apiserver checks what is in these.
  selector:
    type: object
    additionalProperties: false
    properties:
      matchLabels: {$ref: "#/definitions/texts"}
      matchExpressions:
        type: array
        items:
          type: object
          additionalProperties: false
          properties: {key: {type: string}, operator: {type: string}, values: {type: array}}
