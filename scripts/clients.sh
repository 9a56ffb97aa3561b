#!/usr/bin/env bash
# Has five Kubernetes clients add and remove a finalizer and watch it, through both redirects. All but client-go,
# which `make test` covers, then make a write that would wake a controller. The Python and Java clients also rebuild a
# Deployment, by their own patches. Start it with `make test-clients`.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$root"
built=$root/target/clients

step "Building putpatch and the clients"
cargo build --locked --quiet
cargo build --locked --quiet --manifest-path tests/clients/rust/Cargo.toml --target-dir "$built/rust"
python3 -m venv "$built/python"
"$built/python/bin/pip" install --quiet -r tests/clients/python/requirements.txt
npm install --silent --no-package-lock --prefix tests/clients/node
mvn --quiet --batch-mode -f tests/clients/java compile dependency:copy-dependencies

start_cluster
mkdir "$scratch/account" "$scratch/home"
cp "$cluster/certs/apiserver.crt" "$scratch/account/ca.crt"
printf default >"$scratch/account/namespace"
printf operator >"$scratch/account/token"
serve=(target/debug/putpatch serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0)
spawn laptop "${serve[@]}" --kubeconfig "$cluster/operator.kubeconfig" --state-dir "$scratch/laptop"
spawn sidecar env KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT="$port" "${serve[@]}" \
  --service-account-dir "$scratch/account" --pod-dir "$scratch/redirect" --state-dir "$scratch/sidecar"
address laptop listen >/dev/null
sidecar=$(address sidecar listen)

by_kubeconfig() {
  KUBECONFIG=$scratch/laptop/kubeconfig HOME=$scratch/home timeout 60 "$@"
}

# With the sidecar's folder at the usual path, in a mount namespace.
in_pod() {
  # shellcheck disable=SC2016
  local mount='usual=/var/run/secrets/kubernetes.io/serviceaccount
    mount -t tmpfs tmpfs /var/run && mkdir -p $usual && mount --bind "$0" $usual && exec "$@"'
  env -u KUBECONFIG KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT="${sidecar##*:}" HOME="$scratch/home" \
    timeout 60 unshare --map-root-user --mount sh -c "$mount" "$scratch/redirect" "$@"
}

passed=0 failed=0
try() {
  local client=$1 name results=()
  shift
  for redirect in by_kubeconfig in_pod; do
    name=$client-${redirect/_/-}
    kubectl create configmap "$name" --from-literal a=b >/dev/null
    kubectl create -f - >/dev/null <<END
apiVersion: legacy.test/v1
kind: Widget
metadata: {name: $name}
spec: {cpuLimit: 4000m}
END
    if "$redirect" "$@" "$name" >"$scratch/client.out" 2>&1 && [[ $(writes "/configmaps/$name" patch 200) -eq 2 ]]; then
      results+=("2 patches") passed=$((passed + 1))
    else
      results+=(FAILED) failed=$((failed + 1))
      tail "$scratch/client.out" >&2
    fi
  done
  printf '%-12s %-12s %s\n' "$client" "${results[@]}"
}

printf '%-12s %-12s %s\n' client kubeconfig in-pod
try client-go client-go
try python "$built/python/bin/python" tests/clients/python/client.py
try kube-rs "$built/rust/debug/kube-rs-client"
try fabric8 java -Duser.home="$scratch/home" -cp "$built/java/classes:$built/java/dependency/*" Client
try node node tests/clients/node/client.js

# One pass of an operator that rebuilds its Deployment, after a restart and a new revision. Prints what survived.
survivors() {
  local name=$1 kubeconfig=$2
  shift 2
  KUBECONFIG=$kubeconfig HOME=$scratch/home timeout 60 "$@" "$name" create >&2
  kubectl rollout restart "deploy/$name" >/dev/null
  await kubectl wait "deploy/$name" --for 'jsonpath={.metadata.annotations.deployment\.kubernetes\.io/revision}=2' >/dev/null
  KUBECONFIG=$kubeconfig HOME=$scratch/home timeout 60 "$@" "$name" rebuild | grep -oE 'revision|restartedAt' | sort -u | paste -sd+ - |
    grep . || echo nothing
}

try_rebuilding() {
  local client=$1 direct proxied
  shift
  direct=$(survivors "$client-direct" "$cluster/admin.kubeconfig" "$@")
  proxied=$(survivors "$client-proxied" "$scratch/keeper/kubeconfig" "$@")
  if [[ $direct == nothing && $proxied == restartedAt+revision ]]; then
    passed=$((passed + 1))
  else
    failed=$((failed + 1))
  fi
  printf '%-12s %-12s %s\n' "$client" "$direct" "$proxied"
}

spawn manager kube-controller-manager --kubeconfig "$cluster/admin.kubeconfig" --secure-port=0 --leader-elect=false \
  --controllers=deployment
spawn keeper "${serve[@]}" --kubeconfig "$cluster/admin.kubeconfig" --state-dir "$scratch/keeper" --config-text 'others: keep'
address keeper listen >/dev/null
printf '\n%-12s %-12s %s\n' client direct "others: keep"
try_rebuilding python "$built/python/bin/python" tests/clients/python/rebuilder.py
try_rebuilding fabric8 java -Duser.home="$scratch/home" -cp "$built/java/classes:$built/java/dependency/*" Rebuilder
echo "$passed passed, $failed failed"
[[ $failed -eq 0 ]]
