#!/usr/bin/env bash
# Runs one Kubernetes node, with a real kubelet and containerd, in namespaces of its own. It needs root and cgroup v1.
#
#   scripts/node.sh start NAME=PROGRAM...   each static program becomes the image example.com/NAME:1
#                                           after commas, more programs can follow for that image
#   scripts/node.sh enter FOLDER COMMAND... runs a command on the node, with KUBECONFIG set
#
# "start" prints the node's FOLDER when it is ready, and removes everything at the end of standard input. The node has
# no route out, and the machine's network, mounts and sysctls stay as they are. Start it with `make test-node`.
set -euo pipefail

script=$(realpath "$0")
runtime=${NODE_RUNTIME:?is not set: run this through make, which fetches containerd}
PATH=${KUBEBUILDER_ASSETS:?}:$runtime/usr/bin:$runtime/usr/sbin:$PATH:/usr/sbin
# There is no kube-proxy, so the apiserver itself has the address of its Service.
api=10.96.0.1

await() {
  local deadline=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "error: timed out waiting for: $*" >&2
      tail -n 5 ./*.log >&2
      exit 1
    fi
    sleep 0.3
  done
}

# Prints "CONTROLLERS PATH" for each hierarchy that this process is in.
own_cgroups() {
  awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup
}

start() {
  if [[ $(id -u) != 0 || ! -d /sys/fs/cgroup/memory ]]; then
    echo "error: the node needs root, and a machine with cgroup v1" >&2
    exit 1
  fi
  folder=$(mktemp -d "${TMPDIR:-/tmp}/putpatch-node.XXXXXX")
  cd "$folder"
  cgroups=() node=''
  trap clean_up EXIT
  trap 'exit 1' INT TERM HUP PIPE

  # Beneath the caller's own, whose limits then hold for the node too.
  while read -r controllers path; do
    local parent=/sys/fs/cgroup/${controllers#name=}${path%/}
    cgroups+=("$parent/${folder##*/}")
    mkdir "${cgroups[-1]}"
    [[ $controllers != cpuset ]] || cp "$parent"/cpuset.{cpus,mems} "${cgroups[-1]}"
  done < <(own_cgroups)
  (
    for cgroup in "${cgroups[@]}"; do
      echo "$BASHPID" >"$cgroup/cgroup.procs"
    done
    exec unshare --net --mount --pid --uts --ipc --cgroup --mount-proc --kill-child "$script" boot "$@" </dev/null >&2
  ) &
  node=$!
  await test -e booted
  pgrep --parent "$node" >init.pid
  echo "$folder"
  cat >/dev/null
}

# With the node's first process, all its others end.
clean_up() {
  trap '' INT TERM HUP
  [[ -z $node ]] || kill -KILL "$node" || true
  for cgroup in "${cgroups[@]}"; do
    await find "$cgroup" -depth -type d -delete
  done
  rm -rf "$folder"
}

isolate() {
  hostname node
  mount --make-rprivate /
  mount --make-rshared /
  mount -t tmpfs tmpfs /run
  for name in lib log; do
    mkdir "$name"
    mount --bind "$name" "/var/$name"
  done
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r controllers _; do
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done < <(own_cgroups)

  # The kubelet wants these values, and would set them for the whole machine. So it is shown plain files that have them:
  # https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/container_manager_linux.go (setupKernelTunables)
  while read -r setting value; do
    echo "$value" >"sysctl.${setting##*/}"
    mount --bind "sysctl.${setting##*/}" "/proc/sys/$setting"
  done <<END
vm/overcommit_memory 1
vm/panic_on_oom 0
kernel/panic 10
kernel/panic_on_oops 1
kernel/keys/root_maxkeys 1000000
kernel/keys/root_maxbytes 25000000
END

  ip link set lo up
  ip address add "$api/32" dev lo
  # Without an address of its own, a bridge changes it as pods come and go, and the others then lose their gateway.
  ip link add pods address 02:00:00:00:00:01 type bridge
  ip address add 10.88.0.1/24 dev pods
  ip link set pods up
}

start_control_plane() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=node \
    -addext "subjectAltName=IP:$api" 2>/dev/null
  echo 'admin,admin,admin,"system:masters"' >tokens.csv
  echo '{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["admin", "system:apiserver"]}, {"level": "Metadata"}]}' >audit.json
  kubectl config set-cluster node --server "https://$api" --certificate-authority cert.pem >/dev/null
  kubectl config set-credentials admin --token admin >/dev/null
  kubectl config set-context node --cluster node --user admin >/dev/null
  kubectl config use-context node >/dev/null

  etcd --data-dir etcd >etcd.log 2>&1 &
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address "$api" --advertise-address "$api" --secure-port 443 \
    --service-cluster-ip-range "$api/16" --endpoint-reconciler-type none --kubelet-preferred-address-types InternalIP \
    --tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-issuer "https://$api" --service-account-key-file key.pem --service-account-signing-key-file key.pem \
    --audit-policy-file audit.json --audit-log-path audit.log --feature-gates MutatingAdmissionPolicy=true \
    --runtime-config admissionregistration.k8s.io/v1beta1=true >apiserver.log 2>&1 &
  await kubectl get --raw /readyz
  local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  kube-scheduler "${common[@]}" >scheduler.log 2>&1 &
  kube-controller-manager "${common[@]}" --root-ca-file cert.pem --service-account-private-key-file key.pem \
    --flex-volume-plugin-dir /var/lib/flex >controller-manager.log 2>&1 &
}

start_containerd() {
  mkdir cni
  echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
    "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}' >cni/pods.conflist
  cat >containerd.toml <<END
version = 2
disabled_plugins = [$(printf '"io.containerd.%s", ' internal.v1.opt snapshotter.v1.{aufs,btrfs,devmapper,zfs})]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "example.com/pause:1"
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$runtime/usr/lib/cni"
conf_dir = "$PWD/cni"
END
  containerd --config containerd.toml >containerd.log 2>&1 &
  await ctr version
}

# An image with no shell, which runs its first program as user 65532, like the Dockerfile's.
load_image() {
  local name=$1 programs command=$3
  IFS=, read -ra programs <<<"$2"
  local program=${programs[0]}
  install -D --target-directory "images/$name/root/usr/local/bin" "${programs[@]}"
  (
    cd "images/$name"
    tar --create --file layer.tar --directory root usr
    printf '{"os": "linux", "architecture": "%s", "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]},
      "config": {"User": "65532:65532", "Env": ["PATH=/usr/local/bin"], "Entrypoint": ["%s"], "Cmd": [%s]}}' \
      "$(dpkg --print-architecture)" "$(sha256sum layer.tar | head -c 64)" "${program##*/}" "$command" >config.json
    printf '[{"RepoTags": ["example.com/%s:1"], "Config": "config.json", "Layers": ["layer.tar"]}]' "$name" >manifest.json
    tar --create ./*.json layer.tar | ctr --namespace k8s.io images import - >/dev/null
  )
}

start_kubelet() {
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# It changes nothing of the machine's, and asks for no more than its caller has.
protectKernelDefaults: true
makeIPTablesUtilChains: false
hairpinMode: none
oomScoreAdj: $(</proc/self/oom_score_adj)
maxOpenFiles: $(ulimit -Hn)
volumePluginDir: /var/lib/flex
# The machine's disk and swap are not its concern.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {imagefs.available: 0%, nodefs.available: 0%}
resolvConf: ""
END
  kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip 10.88.0.1 >kubelet.log 2>&1 &
  await kubectl wait node/node --for condition=Ready --timeout 1s
}

boot() {
  export KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/cache
  isolate
  start_containerd
  start_control_plane
  load_image pause "$runtime/bin/busybox" '"sleep", "86400"'
  for image in "$@"; do
    load_image "${image%%=*}" "${image#*=}" ''
  done
  start_kubelet
  touch booted
  wait
}

enter() {
  KUBECONFIG=$1/kubeconfig KUBECACHEDIR=$1/cache exec nsenter --target "$(<"$1/init.pid")" --all -- "${@:2}"
}

case ${1:-} in
  start | boot | enter) "$@" ;;
  *) echo "usage: node.sh start NAME=PROGRAM... | enter FOLDER COMMAND..." >&2 && exit 2 ;;
esac
