# shellcheck shell=bash
# A controller stamps its condition on each pass.

set_up() {
  apply_operator 'stamper, --namespace, shop'
  printf -- '---\n{apiVersion: legacy.test/v1, kind: Widget, metadata: {name: looping}, spec: {}}' | kubectl create -n shop -f -
}

# The old pod is still stamping while it ends.
after_block() {
  if has_kubelet && (($1 == 2)); then
    await has_one_pod
  fi
}

verify() {
  verify_workload_has_sidecar
  ! has_kubelet || kubectl logs -n operators deploy/my-operator | grep "at rest"
}
