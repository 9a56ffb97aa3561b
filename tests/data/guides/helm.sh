# shellcheck shell=bash
# An operator from a chart has broken a Helm release.

set_up() {
  write_operator
  helm install my-operator ./chart -n operators
  damage_shop
}

verify() {
  verify_workload_has_sidecar
  verify_operator_is_protected
  verify_shop_is_mended
}
