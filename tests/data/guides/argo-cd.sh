# shellcheck shell=bash
# The operator comes from Git, and a function plays Argo CD.

set_up() {
  write_operator
  start_git_repository
}

argocd() {
  fetch_pushed
  kustomize build --enable-helm --helm-command helm3 "$HOME/pushed" | sync_as argocd-controller
}

# The second block replaces what the first has made.
after_block() {
  if (($1 == 1)); then
    kustomize build . | grep -- --hook-output
  fi
}

verify() {
  verify_workload_has_sidecar
  verify_operator_is_protected
}
