# shellcheck shell=bash
# The operator runs outside the cluster. Each `make run` lasts until it has reconciled one new object.

set_up() {
  write_operator
  ln -s "$(command -v operator)" manager
  export ADMINS_KUBECONFIG=$KUBECONFIG PUTPATCH_LISTEN=127.0.0.1:0
  printf 'run:\n\t@bash run.sh\n' >Makefile
  cat >run.sh <<'END'
set -e
kubectl=(kubectl --kubeconfig "$ADMINS_KUBECONFIG" -n shop)
./manager --namespace shop --name "run-$$" 2>/dev/null &
trap 'kill $!' EXIT
printf -- '---\n{apiVersion: legacy.test/v1, kind: Widget, metadata: {name: w%s}, spec: {image: a, cpuLimit: 4000m}}' $$ |
  "${kubectl[@]}" create -f -
"${kubectl[@]}" wait "widget/w$$" --for 'jsonpath={.status.phase}=Ready' --timeout 90s
"${kubectl[@]}" get "widget/w$$" -o 'jsonpath={.spec.cpuLimit} ' >>stored
END
}

# The usual port may be taken on this machine.
after_block() {
  case $1 in
    2) export PUTPATCH_ADMIN_LISTEN=127.0.0.1:$FREE_PORT PUTPATCH_ADMIN=127.0.0.1:$FREE_PORT ;;
    3) unset PUTPATCH_ADMIN_LISTEN ;;
  esac
}

# As a function, it would be a subshell that `kill $!` ends.
unset -f putpatch
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT

verify() {
  [[ $(<stored) == '4000m 4 4000m 4000m ' ]]
}
