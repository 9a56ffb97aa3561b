# The policy's variables for one dimension, cpu or memory. They work out what `resources` does for `inject`.
#
# Each amount is in whole units, millicores or mebibytes, and is 0 if it is not set.

# The controller's own. Where the pod has amounts as a whole, the sidecar follows no container.
- name: ${dimension}OwnRequest
  expression: |-
    has(object.spec.resources) ? 0 :
    int(quantity(string(variables.model.?resources.?requests[?"${dimension}"].orValue("0"))).asApproximateFloat() / ${unit} + 0.999)
- name: ${dimension}OwnLimit
  expression: |-
    has(object.spec.resources) ? 0 :
    int(quantity(string(variables.model.?resources.?limits[?"${dimension}"].orValue("0"))).asApproximateFloat() / ${unit} + 0.999)

- name: ${dimension}Limit
  expression: |-
    ${givenLimit} > 0 ? ${givenLimit} :
    variables.${dimension}OwnLimit == 0 ? 0 :
    [[variables.${dimension}OwnLimit, ${mostLimit}].min(), ${leastLimit}, ${givenRequest}].max()

# The least request that keeps the ratio of limit to request no wider than the controller's.
- name: ${dimension}AtSameRatio
  expression: |-
    variables.${dimension}OwnLimit == 0 ? 0 :
    (variables.${dimension}Limit * variables.${dimension}OwnRequest + variables.${dimension}OwnLimit - 1) / variables.${dimension}OwnLimit
- name: ${dimension}Followed
  expression: |-
    [[variables.${dimension}OwnRequest, ${mostRequested}].min(), variables.${dimension}AtSameRatio].max()
- name: ${dimension}Request
  expression: |-
    ${givenRequest} > 0 ? ${givenRequest} :
    variables.${dimension}Limit == 0 ? variables.${dimension}Followed :
    [variables.${dimension}Followed, variables.${dimension}Limit].min()
