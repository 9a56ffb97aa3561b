#!/usr/bin/env bash
# Runs a legacy operator against a real kube-apiserver, without and then with putpatch. Start it with `make demo`.
# DEMO_ADMIN_LISTEN fixes putpatch's admin address, for a Prometheus that watches the demo.
set -euo pipefail

putpatch=${1:?usage: demo.sh PUTPATCH_BINARY}
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

field() {
  kubectl -n "$1" get widgets ${3:+"$3"} --show-managed-fields -o "jsonpath=$2"
}

# Whether the text occurs this many times in a field of the namespace's widgets.
holds() {
  [[ $(field "$1" "{.items[*]$2}" | grep -o "$3" | wc -l) -eq $4 ]]
}

start_operator() {
  local kubeconfig=$cluster/operator.kubeconfig
  [[ $1 == *direct ]] || kubeconfig=$scratch/state/kubeconfig
  spawn operator env KUBECONFIG="$kubeconfig" operator --namespace "$@"
}

manifest() {
  cat <<END
apiVersion: legacy.test/v1
kind: Widget
metadata: {name: demo, labels: {team: shop}}
spec:
  cpuLimit: 4000m
  memoryLimit: 8192Mi
  interval: 90s
  resources: {limits: {cpu: 1}}
  prune: false
  note: newer
END
}

apply() {
  manifest | grep -v "${omitted:-^$}" | kubectl -n "$1" apply --server-side --field-manager gitops -f -
}

accepted() {
  writes "/namespaces/$1/widgets/demo" "$2" 200
}

# The fields of the user's manifest that the operator has taken over.
taken() {
  local owned
  owned=$(field "$1" '{.metadata.managedFields[?(@.manager=="legacy-operator")].fieldsV1}' demo |
    grep -oE '"f:(cpuLimit|memoryLimit|interval|cpu|prune)"' | sed 's/"f:\(.*\)"/\1/' | paste -sd, -) || true
  echo "${owned:-none}"
}

reapply() {
  local output
  if output=$(apply "$1" 2>&1); then
    echo applied
  else
    echo "$output" | grep -oE 'failed with [0-9]+ conflicts?' | head -n 1
  fi
}

row() {
  printf '  %-34s %-42s %s\n' "$@"
}

compare() {
  local title=$1 show=$2
  shift 2
  row "$title" "$("$show" "${story}direct" "$@")" "$("$show" "${story}proxied" "$@")"
}

stored() {
  field "$1" "{.spec.$2}" demo | grep . || echo "(gone)"
}

leading() {
  [[ $(kubectl -n "$1" get leases -o name | wc -l) -eq 4 ]]
}

start_cluster
step "Starting putpatch"
echo 'resources: [{resource: deployments.apps, others: keep}]' >"$scratch/rules.yaml"
spawn putpatch "$putpatch" serve --kubeconfig "$cluster/operator.kubeconfig" --state-dir "$scratch/state" \
  --types "$(command -v operator)" --types "$(command -v rebuilder)" \
  --config "$scratch/rules.yaml" \
  --listen 127.0.0.1:0 --admin-listen "${DEMO_ADMIN_LISTEN:-127.0.0.1:0}"
admin=$(address putpatch admin)

for side in direct proxied; do
  step "Running the operator on one widget, $side"
  kubectl create namespace "$side" >/dev/null
  apply "$side" >/dev/null
  start_operator "$side"
  await holds "$side" .status.phase Ready 1
  stop_last 1
done

for side in racing-direct racing-proxied; do
  step "Racing four controllers that each add a finalizer to five widgets, ${side#*-}"
  kubectl create namespace "$side" >/dev/null
  for name in a b c d; do
    start_operator "$side" --name "$name" --finalizer-only --think 100ms
  done
  await leading "$side"
  for n in 1 2 3 4 5; do
    printf -- '---\n{apiVersion: legacy.test/v1, kind: Widget, metadata: {name: w%s}, spec: {}}\n' "$n"
  done | kubectl -n "$side" create -f - >/dev/null
  await holds "$side" .metadata.finalizers legacy.test/ 20
  stop_last 4
done

echo
story=''
row "One operator, one widget" "without putpatch" "with putpatch"
row "------------------------" "----------------" "-------------"
compare "cpuLimit, applied as 4000m" stored cpuLimit
compare "memoryLimit, applied as 8192Mi" stored memoryLimit
compare "interval, applied as 90s" stored interval
compare "limits, applied as {cpu: 1}" stored resources.limits
compare "prune, applied as false" stored prune
compare "note, which its Go type lacks" stored note
compare "image, the operator's real edit" stored image
compare "user's fields now the operator's" taken
compare "second server-side apply" reapply
compare "PUTs that the server got" accepted update
compare "PATCHes that the server got" accepted patch
echo
echo "  The finalizer's PUT reached the server as:"
grep /namespaces/proxied/widgets/demo "$cluster/audit.log" | sed -n 's/.*"requestObject":\({"metadata":{"finalizers[^}]*}}\).*/  PATCH \1/p'

# Each 409 that an operator saw is in its log, with the namespace.
conflicts() {
  grep 'has been modified' "$scratch/operator.log" | grep -c "namespace=\"$1\"" || true
}
finalizers() {
  field "$1" '{.items[*].metadata.finalizers}' | grep -o legacy.test/ | wc -l | tr -d ' '
}
echo
story=racing-
row "Four controllers, five widgets" "without putpatch" "with putpatch"
row "------------------------------" "----------------" "-------------"
compare "409s that the controllers got" conflicts
compare "finalizers stored, of 20" finalizers

echo
step "Letting an operator rebuild its Deployment, which a mesh has annotated"
kubectl create clusterrole rebuilder --resource deployments --verb create,get,watch,update >/dev/null
kubectl create clusterrolebinding rebuilder --clusterrole rebuilder --user operator >/dev/null
await kubectl auth can-i create deployments --as operator

child() {
  kubectl -n "$1" get deploy child -o "jsonpath=$2" 2>/dev/null
}
is_at_rest() {
  local version
  version=$(child "$1" '{.metadata.resourceVersion}') && grep -q "at rest at \"$version\"" "$scratch/rebuilder.log"
}
note() {
  child "$1" '{.metadata.annotations.mesh\.test/note}' | grep . || echo "(gone)"
}
for side in direct proxied; do
  kubeconfig=$cluster/operator.kubeconfig
  [[ $side == direct ]] || kubeconfig=$scratch/state/kubeconfig
  spawn rebuilder env KUBECONFIG="$kubeconfig" rebuilder --namespace "$side"
  await child "$side" '{.metadata.name}'
  kubectl -n "$side" annotate deploy child mesh.test/note=hello --field-manager mesh >/dev/null
  await is_at_rest "$side"
  stop_last 1
done
story=''
row "One operator, one Deployment" "without putpatch" "with others: keep"
row "----------------------------" "----------------" "-----------------"
compare "the mesh's annotation" note

echo
step "Running a controller that stamps its condition on each pass, through putpatch"
kubectl create namespace looping >/dev/null
apply looping >/dev/null
spawn stamper env KUBECONFIG="$scratch/state/kubeconfig" stamper --namespace looping
names_the_loop() {
  "$putpatch" report --admin "$admin" | grep -q "Suggested rule: throttle"
}
await names_the_loop
echo '$ putpatch scan -n looping --watch 3s'
"$putpatch" scan widgets -n looping --watch 3s --kubeconfig "$cluster/admin.kubeconfig" 2>/dev/null | sed '/^$/,$d'
echo '$ putpatch report -o config >rules.yaml'
"$putpatch" report --admin "$admin" -o config >"$scratch/next.yaml"
mv "$scratch/next.yaml" "$scratch/rules.yaml"
await grep -q "at rest" "$scratch/stamper.log"
echo '$ putpatch scan -n looping --watch 3s'
"$putpatch" scan widgets -n looping --watch 3s --kubeconfig "$cluster/admin.kubeconfig" 2>/dev/null | sed '/^$/,$d'
stop_last 1

echo
step "Letting the operator make a real edit of a user's field, through putpatch"
printf -- '---\n{apiVersion: legacy.test/v1, kind: Widget, metadata: {name: edited}, spec: {image: ""}}\n' |
  kubectl -n proxied apply --server-side --field-manager gitops -f - >/dev/null
start_operator proxied --name second
await holds proxied .status.phase Ready 2
stop_last 1

step "Metrics"
exec 4<>"/dev/tcp/${admin%:*}/${admin##*:}"
printf 'GET /metrics HTTP/1.0\r\n\r\n' >&4
grep -E '^putpatch_(updates|values_preserved|conflicts|fields_taken)_total.*widgets' <&4
echo
step "putpatch report"
"$putpatch" report --admin "$admin"

echo
step "Mending the widget that was written without putpatch"
mend() {
  echo "\$ putpatch $* -n direct -f widget.yaml --types ./operator"
  manifest | "$putpatch" "$@" -n direct -f - --types "$(command -v operator)" --kubeconfig "$cluster/admin.kubeconfig"
  echo
}
mend scan
mend reclaim --yes
echo "  cpuLimit is $(stored direct cpuLimit) again. Applying it again: $(reapply direct)."
echo "  That one is prune: its true may be a real edit, so reclaim has left it."
echo "  Without prune in the manifest: $(omitted=prune reapply direct)."
