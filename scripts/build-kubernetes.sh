#!/usr/bin/env bash
# Builds etcd, kube-apiserver, kube-controller-manager and kubectl from their Go modules, for a Kubernetes that
# conda-forge does not have yet. Start it with `make test-newest`.
#
#   scripts/build-kubernetes.sh VERSION FOLDER
set -euo pipefail

version=$1
folder=$2
# etcd 3.4 cannot tell a watch how far it has come, which watch-list streams need:
# https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/storage/feature/feature_support_checker.go
etcd=3.7.4

[[ ! -e $folder/.complete ]] || exit 0
echo "Building Kubernetes $version and etcd $etcd into $folder. This takes a quarter of an hour on two cores." >&2
mkdir -p "$folder"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0 GOFLAGS='-mod=mod -buildvcs=false'

mkdir "$work/etcd"
cd "$work/etcd"
go mod init etcd 2>/dev/null
go get "go.etcd.io/etcd/server/v3@v$etcd"
go build -o "$folder/etcd" go.etcd.io/etcd/server/v3

# Kubernetes' go.mod points at folders of its repository for client-go and the like. Each is published as a module too.
mkdir "$work/kubernetes"
cd "$work/kubernetes"
go mod init kubernetes 2>/dev/null
their_go_mod=$(go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$version")
awk '$3 ~ /^\.\/staging/ { print $1 }' "$their_go_mod" | while read -r module; do
  go mod edit -replace "$module=$module@v0.${version#1.}"
done
go get "k8s.io/kubernetes@v$version"

IFS=. read -r major minor _ <<<"$version"
stamp=k8s.io/component-base/version
go build -o "$folder/" -ldflags "-s -w -X $stamp.gitVersion=v$version -X $stamp.gitMajor=$major -X $stamp.gitMinor=$minor" \
  k8s.io/kubernetes/cmd/{kube-apiserver,kube-controller-manager,kubectl}
touch "$folder/.complete"
