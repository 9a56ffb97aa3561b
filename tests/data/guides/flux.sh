# shellcheck shell=bash
# The operator comes from Git. A function plays Flux, first for a Kustomization and then for a HelmRelease.

set_up() {
  write_operator
  start_git_repository
  cat >release.yaml <<END
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: my-operator, namespace: operators}
spec:
  interval: 10m
END
}

flux() {
  fetch_pushed
  kubectl delete -n operators deploy/my-operator --ignore-not-found
  if [[ $2 == helmrelease ]]; then
    (cd "$HOME/pushed" && render_release)
  fi
  kustomize build "$HOME/pushed" | sync_as kustomize-controller
  verify_workload_has_sidecar
}

# helm-controller runs Kustomize over what Helm has rendered.
render_release() {
  helm template my-operator ./chart -n operators >rendered.yaml
  kubectl patch --local --type merge -p '{}' -f release.yaml \
    -o 'jsonpath={.spec.postRenderers[0].kustomize.patches[0].patch}' >patch.yaml
  echo '{resources: [rendered.yaml], patches: [{path: patch.yaml}]}' >kustomization.yaml
}

verify() {
  verify_operator_is_protected
}
