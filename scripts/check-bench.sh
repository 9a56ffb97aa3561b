#!/usr/bin/env bash
# Times `putpatch check -A` over 200 running sidecars, against kubectl reading the same pages one by one.
# Start it with `make bench-check`.
#
# The apiserver proxies to no loopback address. So all runs in a network namespace of its own, which has one more.
set -euo pipefail

putpatch=$(realpath "$1")
if [[ ${2:-} != isolated ]]; then
  exec unshare --map-root-user --net --pid --fork --kill-child "$0" "$putpatch" isolated
fi
sidecars=200
address=10.88.0.1
PATH=${KUBEBUILDER_ASSETS:?}:$PATH:/usr/sbin
ip link set lo up
ip address add "$address/32" dev lo

coproc cluster { "$(dirname "$0")/cluster.sh"; }
read -r _ folder <&"${cluster[0]}"
trap 'rm -rf "$folder"' EXIT
export KUBECONFIG=$folder/admin.kubeconfig KUBECACHEDIR=$folder/cache

status="{\"status\": {\"podIP\": \"$address\", \"containerStatuses\": [{\"name\": \"putpatch\", \"ready\": true}]}}"
for ((n = 0; n < sidecars; n++)); do
  port=$((10000 + n))
  "$putpatch" serve --kubeconfig "$KUBECONFIG" --listen 127.0.0.1:0 --admin-listen "$address:$port" --allow-remote-admin \
    --state-dir "$folder/state-$n" --log-level error &
  kubectl create -f - >/dev/null <<END
apiVersion: v1
kind: Pod
metadata: {name: pod-$n}
spec:
  containers: [{name: putpatch, image: a, ports: [{name: putpatch-admin, containerPort: $port}]}]
END
  kubectl patch "pod/pod-$n" --subresource status -p "$status" >/dev/null
  "$putpatch" wait --admin "$address:$port"
  kubectl --kubeconfig "$folder/state-$n/kubeconfig" get --raw /version >/dev/null
done

TIMEFORMAT='putpatch check: %R s'
time "$putpatch" check -A | tail -n 1
TIMEFORMAT='kubectl, one by one: %R s'
time for ((n = 0; n < sidecars; n++)); do
  kubectl get --raw "/api/v1/namespaces/default/pods/pod-$n:$((10000 + n))/proxy/report" >/dev/null
done
