# The policy's variables for one dimension, cpu or memory. They work out what `resources` does for `inject`.
#
# Each amount is in whole units, millicores or mebibytes, and is 0 if it is not set.

# What was asked for. A request above the limit would have every pod refused.
- name: ${dimension}GivenLimit
  expression: |-
    int(quantity(variables.givenAmounts["limits.${dimension}"]).asApproximateFloat() / ${unit} + 0.999999)
- name: ${dimension}AskedRequest
  expression: |-
    int(quantity(variables.givenAmounts["requests.${dimension}"]).asApproximateFloat() / ${unit} + 0.999999)
- name: ${dimension}GivenRequest
  expression: |-
    variables.${dimension}GivenLimit == 0 ? variables.${dimension}AskedRequest :
    [variables.${dimension}AskedRequest, variables.${dimension}GivenLimit].min()

# Each controller's own. A request is rounded up, and a limit down.
- name: ${dimension}Requests
  expression: |-
    variables.controllers.map(c,
      int(quantity(string(c.?resources.?requests[?"${dimension}"].orValue("0"))).asApproximateFloat() / ${unit} + 0.999999))
- name: ${dimension}Limits
  expression: |-
    variables.controllers.map(c,
      int(quantity(string(c.?resources.?limits[?"${dimension}"].orValue("0"))).asApproximateFloat() / ${unit} + 0.000001))

# Those of the largest controller, which is one without a limit if there is one.
- name: ${dimension}OwnLimit
  expression: |-
    variables.hasPodResources || 0 in variables.${dimension}Limits ? 0 : variables.${dimension}Limits.max()
- name: ${dimension}OwnRequest
  expression: |-
    variables.hasPodResources ? 0 :
    variables.${dimension}Requests.transformList(i, request,
      variables.${dimension}Limits[i] == variables.${dimension}OwnLimit, request).max()

- name: ${dimension}Limit
  expression: |-
    variables.${dimension}GivenLimit > 0 ? variables.${dimension}GivenLimit :
    variables.${dimension}OwnLimit == 0 ? 0 :
    [[variables.${dimension}OwnLimit, ${mostLimit}].min(), variables.${dimension}GivenRequest].max()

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
    variables.${dimension}GivenRequest > 0 ? variables.${dimension}GivenRequest :
    variables.${dimension}Limit == 0 ? variables.${dimension}Followed :
    [variables.${dimension}Followed, variables.${dimension}Limit].min()
