#!/usr/bin/env bash
# Sets up the named tools, then runs a command with them on PATH.
#
#   scripts/with-tools.sh TOOL... -- COMMAND...
#
# Programs come from conda-forge at pinned versions, and are cached outside the tree. KUBEBUILDER_ASSETS, if set, names
# a folder with etcd, kube-apiserver and kubectl to use instead. K8S_VERSION chooses another Kubernetes.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/putpatch
kubernetes=${K8S_VERSION:-1.34.3}
newest_kubernetes=1.38.0-rc.0
newest_go=go1.27.3

fail() {
  echo "error: $*" >&2
  exit 1
}

need() {
  command -v "$1" >/dev/null || fail "$1 is missing: install $2"
}

# Installs packages once, and sets $bin to their programs' folder.
install() {
  local prefix=$cache/${1/=/-} conda
  bin=$prefix/bin
  [[ -e $prefix/.complete ]] && return
  conda=$(command -v micromamba mamba conda | head -n 1) || true
  [[ -n $conda ]] || fail "install micromamba (or mamba or conda), which is needed to fetch $*"
  echo "Fetching $* from conda-forge into $prefix" >&2
  rm -rf "$prefix"
  "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
    fail "could not fetch $* from conda-forge"
  touch "$prefix/.complete"
}

# Puts single programs on PATH, and not whatever else their packages bring.
offer() {
  mkdir -p "$root/target/tools"
  for program in "$@"; do
    ln -sf "$bin/${program%:*}" "$root/target/tools/${program#*:}"
  done
}

use_cluster() {
  need openssl "OpenSSL's command line tool"
  if [[ -z ${KUBEBUILDER_ASSETS:-} ]]; then
    install "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd=3.4.16
    export KUBEBUILDER_ASSETS=$bin
  fi
  for program in etcd kube-apiserver kubectl; do
    [[ -x $KUBEBUILDER_ASSETS/$program ]] || fail "KUBEBUILDER_ASSETS ($KUBEBUILDER_ASSETS) has no $program"
  done
}

use_newest_cluster() {
  use_go
  export KUBEBUILDER_ASSETS=$cache/kubernetes-$newest_kubernetes
  GOTOOLCHAIN=$newest_go "$root/scripts/build-kubernetes.sh" "$newest_kubernetes" "$KUBEBUILDER_ASSETS"
}

# envtest's folders have no controller manager.
use_controller_manager() {
  bin=$KUBEBUILDER_ASSETS
  [[ -x $bin/kube-controller-manager ]] || install "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd=3.4.16
  offer kube-controller-manager
}

# Unpacks Debian's packages once, without installing them, and sets $prefix. "A|B" is A, or else B.
unpack() {
  prefix=$cache/$1
  shift
  [[ -e $prefix/.complete ]] && return
  command -v apt-get >/dev/null || return
  echo "Fetching $* from the system's package sources into $prefix" >&2
  local apt=(apt-get -qq -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix/lists" -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$prefix/lists/partial"
  (
    cd "$prefix" && "${apt[@]}" update || exit
    for package in "$@"; do
      "${apt[@]}" download "${package%|*}" 2>/dev/null || "${apt[@]}" download "${package#*|}" || exit
      dpkg-deb --extract ./*.deb . && rm ./*.deb || exit
    done
    rm -r lists && touch .complete
  ) >&2
}

# conda-forge's Prometheus comes without promtool.
use_promtool() {
  command -v promtool >/dev/null && return
  unpack promtool 'promtool|prometheus' || fail "could not fetch promtool: install Prometheus"
  bin=$prefix/usr/bin
  offer promtool
}

use_containerd() {
  need ip iproute2
  unpack containerd containerd runc containernetworking-plugins busybox-static || fail "could not fetch containerd from Debian"
  export NODE_RUNTIME=$prefix
}

use_go() {
  export CGO_ENABLED=0
  if ! go version 2>/dev/null | grep -qE 'go1\.(2[4-9]|[3-9][0-9])'; then
    install go-nocgo=1.26.3
    PATH=$bin:$PATH
  fi
}

use_real_operators() {
  need git Git
  use_go
  export REAL_OPERATORS=$cache/operators
  "$root/scripts/build-operators.sh" "$REAL_OPERATORS"
}

use_old_toolchains() {
  export GO_TOOLCHAINS OLD_KUBECTLS
  for version in 1.13.15 1.16.10 1.18.5 1.20.14; do
    install "go-nocgo=$version"
    GO_TOOLCHAINS+=" $bin/go"
  done
  for version in 1.17.5 1.21.2 1.25.3; do
    install "kubernetes-client=$version"
    OLD_KUBECTLS+=" $bin/kubectl"
  done
  use_go
  GO_TOOLCHAINS+=" $(command -v go) $(GOTOOLCHAIN=$newest_go go env GOROOT)/bin/go"
}

# conda-forge has no build of it.
use_cargo_mutants() {
  local prefix=$cache/cargo-mutants-25.3.1
  bin=$prefix/bin
  [[ -x $bin/cargo-mutants ]] || cargo install --quiet --locked --debug --root "$prefix" cargo-mutants@25.3.1
  offer cargo-mutants
}

go_build() {
  use_go
  echo "Building $1" >&2
  shift
  go build -C "$root/tests/operator" -buildvcs=false "$@"
}

while [[ ${1:---} != -- ]]; do
  case $1 in
    rust) need cargo "Rust 1.95 or later, with rustup" && need cc "a C compiler" ;;
    cluster) use_cluster ;;
    newest-cluster) use_newest_cluster ;;
    controller-manager) use_controller_manager ;;
    go) use_go ;;
    operator) go_build "the legacy operator" -o "$root/target/tools/" . ;;
    rebuilder) go_build "the operators that rebuild and that stamp" -o "$root/target/tools/" ./cmd/rebuilder ./cmd/stamper ;;
    old-operator)
      go_build "the legacy operator on an old client-go" -modfile old.mod -o "$root/target/tools/old-operator" .
      go_build "a client on an old client-go" -modfile old.mod -o "$root/target/tools/old-client" ./oldclient
      ;;
    real-operators) use_real_operators ;;
    toolchains) use_old_toolchains ;;
    containerd) use_containerd ;;
    helpers) go_build "the tests' helpers" -o "$root/target/tools/" ./cmd/... ;;
    helm) install kubernetes-helm=4.1.3 && offer helm && install kubernetes-helm=3.19.0 && offer helm:helm3 ;;
    kustomize) install kustomize=5.8.1 && offer kustomize ;;
    prometheus) install prometheus=2.34.0 && offer prometheus && use_promtool ;;
    linters) install shellcheck=0.11.0 && offer shellcheck && install ruff=0.15.9 && offer ruff && install actionlint=1.7.7 && offer actionlint ;;
    cargo-deny) install cargo-deny=0.19.0 && offer cargo-deny ;;
    cargo-mutants) use_cargo_mutants ;;
    node) command -v npm >/dev/null || { install nodejs=22 && PATH=$bin:$PATH; } ;;
    java) command -v mvn >/dev/null || { install maven=3.9 openjdk=17 && PATH=$bin:$PATH; } ;;
    python) need python3 "Python 3.10 or later" ;;
    peers)
      PATH=$PATH:/usr/sbin
      need nginx "it with: apt-get install nginx-light haproxy" && need haproxy "it with: apt-get install haproxy"
      ;;
    *) fail "unknown tool $1" ;;
  esac
  shift
done
shift
PATH=$root/target/tools:$PATH exec "$@"
