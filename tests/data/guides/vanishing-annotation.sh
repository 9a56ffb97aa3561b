# shellcheck shell=bash
# An operator rebuilds its Deployment, which erases an annotation.

has_annotation() {
  kubectl get -n shop deploy/child -o 'jsonpath={.metadata.annotations}' | grep example.com/backup
}

lacks_annotation() {
  ! has_annotation
}

set_up() {
  apply_operator 'rebuilder, --namespace, shop'
  if has_kubelet; then
    await kubectl annotate -n shop deploy/child example.com/backup=daily
    await lacks_annotation
  else
    kubectl create deployment child -n shop --image a
  fi
}

# The old pod is still erasing while it ends.
after_block() {
  if has_kubelet && (($1 == 2)); then
    await has_one_pod
  fi
}

is_at_rest() {
  kubectl logs -n operators deploy/my-operator |
    grep "at rest at \"$(kubectl get -n shop deploy/child -o 'jsonpath={.metadata.resourceVersion}')\""
}

verify() {
  verify_workload_has_sidecar
  ! has_kubelet || await is_at_rest
  has_annotation
}
