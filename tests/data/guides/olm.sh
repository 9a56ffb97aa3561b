# shellcheck shell=bash
# An operator with a Subscription has broken a Helm release. A function plays OLM.

set_up() {
  apply_operator
  damage_shop
  kubectl apply -f - <<END
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: subscriptions.operators.coreos.com}
spec:
  group: operators.coreos.com
  scope: Namespaced
  names: {kind: Subscription, plural: subscriptions}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
END
  printf 'apiVersion: operators.coreos.com/v1alpha1\nkind: Subscription\nmetadata: {name: my-operator}\n' >subscription.yaml
  await kubectl apply -n operators -f subscription.yaml
}

after_block() {
  (($1 == 2)) || return 0
  await_policy
  local annotations
  annotations=$(kubectl get -n operators subscription/my-operator -o 'jsonpath={.spec.config.annotations}')
  kubectl patch -n operators deploy/my-operator -p "{\"spec\": {\"template\": {\"metadata\": {\"annotations\": $annotations}}}}"
}

verify() {
  verify_operator_is_protected
  verify_shop_is_mended
}
