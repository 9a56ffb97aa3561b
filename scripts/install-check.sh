#!/usr/bin/env bash
# Installs putpatch from a git URL and from its package archive, and has each binary rewrite a write outside the
# checkout. Start it with `make test-install`. It tests what is committed, and builds without
# optimization to be quick.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
export CARGO_TARGET_DIR=$root/target

step "Installing from git"
cargo install --quiet --locked --debug --git "file://$root" --root "$scratch/git" putpatch
step "Installing from the package archive"
cargo package --quiet --locked --no-verify --allow-dirty --manifest-path "$root/Cargo.toml"
tar -xzf "$root"/target/package/putpatch-*.crate -C "$scratch"
cargo install --quiet --locked --debug --path "$scratch"/putpatch-*/ --root "$scratch/package"

cd "$scratch"
start_cluster
for source in git package; do
  echo "{apiVersion: legacy.test/v1, kind: Widget, metadata: {name: $source}, spec: {cpuLimit: 4000m}}" >widget.yaml
  kubectl create -f widget.yaml >/dev/null
  kubectl get widget "$source" -o json | sed 's|"4000m"|"4"|; s|"uid":|"finalizers": ["a.test/hold"], &|' |
    "$source/bin/putpatch" run --kubeconfig "$cluster/operator.kubeconfig" -- "$KUBEBUILDER_ASSETS/kubectl" replace -f -
  [[ $(kubectl get widget "$source" -o 'jsonpath={.spec.cpuLimit} {.metadata.finalizers[0]}') == "4000m a.test/hold" ]]
done
echo "2 passed, 0 failed"
