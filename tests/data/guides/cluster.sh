# shellcheck shell=bash
# An operator has broken a Helm release, and its manifest stays as it is.

set_up() {
  apply_operator
  damage_shop
}

after_block() {
  (($1 != 1)) || await_policy
}

verify() {
  verify_operator_is_protected
  verify_shop_is_mended
}
