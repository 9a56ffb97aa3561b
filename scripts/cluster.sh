#!/usr/bin/env bash
# Runs a real etcd and kube-apiserver on loopback, in a temporary folder.
#
#   scripts/cluster.sh [APISERVER_FLAG...]
#
# Prints "PORT FOLDER" when the cluster is ready. On standard input, the line "stop" kills the apiserver, and "start" starts it
# again. Each is answered with "PORT FOLDER" too. At the end of standard input, or on a signal, it stops both servers and
# removes the folder.
#
# Each user's token is its name, and FOLDER/NAME.kubeconfig logs in as it. FOLDER/audit.log has their requests.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
assets=${KUBEBUILDER_ASSETS:?is not set: run this through make, which fetches etcd and kube-apiserver}
users=(
  operator:"get,list,watch,create,update,patch,delete"
  update-only:"get,list,watch,update"
  no-list:"get,update,patch"
  write-only:"update,patch"
  reader:"get,list,watch"
)
folder=$(mktemp -d "${TMPDIR:-/tmp}/putpatch-cluster.XXXXXX")
etcd='' apiserver=''

stop() {
  for process in "$@"; do
    [[ -z $process ]] || { kill -KILL "$process" && wait "$process"; } 2>/dev/null || true
  done
}
trap 'trap "" INT TERM; stop "$apiserver" "$etcd"; rm -rf "$folder"' EXIT
trap 'exit 1' INT TERM HUP PIPE
cd "$folder"

# Below the range that the kernel hands out by itself.
free_ports() {
  local first
  until first=$((20000 + RANDOM % 4000 * 3)) && ! listening "$first" && ! listening $((first + 1)) && ! listening $((first + 2)); do :; done
  echo "$first"
}

listening() {
  (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

kubectl() {
  "$assets/kubectl" --kubeconfig admin.kubeconfig --cache-dir cache "$@"
}

await() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)) || ! kill -0 "$apiserver" "$etcd" 2>/dev/null; then
      echo "error: the cluster did not start" >&2
      tail -n 5 etcd.log apiserver.log >&2
      exit 1
    fi
    sleep 0.2
  done
}

start_apiserver() {
  "$assets/kube-apiserver" --etcd-servers="http://127.0.0.1:$((port + 1))" --cert-dir=certs \
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port="$port" --endpoint-reconciler-type=none \
    --service-cluster-ip-range=10.0.0.0/16 --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=sa.key --service-account-signing-key-file=sa.key \
    --token-auth-file=tokens.csv --client-ca-file=client-ca.crt --authorization-mode=RBAC \
    --disable-admission-plugins=ServiceAccount --kubelet-preferred-address-types=InternalIP \
    --audit-policy-file=audit.yaml --audit-log-path=audit.log --audit-log-maxsize=2000 \
    "$@" >>apiserver.log 2>&1 </dev/null &
  apiserver=$!
  await kubectl get --raw /readyz
  await kubectl get --raw /api/v1/namespaces/default
}

port=$(free_ports)
openssl genrsa -out sa.key 2048 2>/dev/null
openssl req -x509 -newkey rsa:2048 -nodes -keyout client-ca.key -out client-ca.crt -subj /CN=clients -days 2 2>/dev/null
echo 'admin,admin,admin,"system:masters"' >tokens.csv
for user in admin "${users[@]%:*}"; do
  [[ $user == admin ]] || echo "$user,$user,$user,controllers" >>tokens.csv
  cat >"$user.kubeconfig" <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$port", certificate-authority: certs/apiserver.crt}}]
users: [{name: test, user: {token: $user}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: default}}]
END
done
cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, users: [admin, "system:apiserver"]}
  - {level: Request, verbs: [patch]}
  - {level: Metadata}
END

peer=http://127.0.0.1:$((port + 2))
"$assets/etcd" --data-dir=etcd --listen-client-urls="http://127.0.0.1:$((port + 1))" \
  --advertise-client-urls="http://127.0.0.1:$((port + 1))" --listen-peer-urls="$peer" \
  --initial-advertise-peer-urls="$peer" --initial-cluster="default=$peer" >etcd.log 2>&1 </dev/null &
etcd=$!
start_apiserver "$@"

role() {
  cat <<END
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $2}
rules: [{apiGroups: ["*"], resources: [$3], verbs: [$4]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $2}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $2}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: $1, name: $2}]
END
}
{
  cat "$root/tests/operator/crd.yaml"
  role Group controllers leases,events get,create,update,patch
  for user in "${users[@]}"; do
    role User "${user%:*}" '"*"' "${user#*:}"
  done
} | kubectl create --validate=false -f - >/dev/null
await kubectl get --raw /apis/legacy.test/v1/widgets
# An old server publishes no schemas at all.
if kubectl get --raw /openapi/v3 >/dev/null 2>&1; then
  await kubectl get --raw /openapi/v3/apis/legacy.test/v1
fi

echo "$port $folder"
while read -r order; do
  stop "$apiserver"
  apiserver=
  [[ $order == stop ]] || start_apiserver "$@"
  echo "$port $folder"
done
