# shellcheck shell=bash
# An operator from a manifest. It breaks a Helm release while putpatch observes.

set_up() {
  write_operator
}

is_rewriting() {
  # The kubelet looks at a pod's volumes once a minute, and whenever the pod changes.
  kubectl annotate -n operators pods --all --overwrite "nudge=$RANDOM"
  { command putpatch check -n operators || true; } | grep 'Sidecar .*, in rewrite mode'
}

after_block() {
  case $1 in
    1) damage_shop ;;
    4) ! has_kubelet || await is_rewriting ;;
  esac
}

verify() {
  verify_workload_has_sidecar
  verify_operator_is_protected
  verify_shop_is_mended
}
