# shellcheck shell=bash
# An operator from a manifest has broken a Helm release.

# Other tests have these.
cargo() { :; }
make() { :; }

set_up() {
  apply_operator
  damage_shop
}

verify() {
  putpatch explain docs/example/{stored,sent}.yaml --crd docs/example/crd.yaml | grep 'patch (reason: finalizers)'
  verify_workload_has_sidecar
  verify_shop_is_mended
  verify_operator_is_protected
}
