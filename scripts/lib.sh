# shellcheck shell=bash
# For scripts that need a cluster: a scratch folder, and children that end with the script.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d "${TMPDIR:-/tmp}/putpatch.XXXXXX")
# Newest first, which is the order in which they are stopped.
children=()

stop() {
  for process in "$@"; do
    { kill "$process" && wait "$process"; } 2>/dev/null || true
  done
}
trap 'trap "" INT TERM; stop ${children[@]+"${children[@]}"}; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM HUP PIPE

step() {
  printf '==> %s\n' "$*"
}

# Runs a command in the background, with its output in the named log.
spawn() {
  "${@:2}" >>"$scratch/$1.log" 2>&1 3>&- &
  children=($! ${children[@]+"${children[@]}"})
}

# Stops the newest children.
stop_last() {
  stop "${children[@]:0:$1}"
  children=("${children[@]:$1}")
}

await() {
  local deadline=$((SECONDS + 60))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "error: timed out waiting for: $*" >&2
      tail -n 5 "$scratch"/*.log >&2
      exit 1
    fi
    sleep 0.2
  done
}

# Sets $port, and $cluster to its folder.
start_cluster() {
  step "Starting etcd and kube-apiserver on loopback"
  mkfifo "$scratch/to-cluster" "$scratch/from-cluster"
  "$root/scripts/cluster.sh" <"$scratch/to-cluster" >"$scratch/from-cluster" &
  children=($!)
  exec 3>"$scratch/to-cluster"
  # shellcheck disable=SC2034
  read -r port cluster <"$scratch/from-cluster"
}

kubectl() {
  "$KUBEBUILDER_ASSETS/kubectl" --kubeconfig "$cluster/admin.kubeconfig" --cache-dir "$scratch/cache" "$@"
}

# The address that the putpatch with the named log has for "listen" or "admin".
address() {
  await grep -q 'is listening' "$scratch/$1.log"
  sed -n "s/.* $2=\([^ ]*\).*/\1/p" "$scratch/$1.log"
}

# How many writes to URLs with this text the audit log has, by verb and status code.
writes() {
  grep -F "$1" "$cluster/audit.log" | grep -v /status | grep "\"verb\":\"$2\"" | grep -c "\"code\":$3" || true
}
