#!/usr/bin/env bash
# Builds the real operators for `make test-operators`, each from its pinned commit.
#
#   scripts/build-operators.sh FOLDER
#
# FOLDER/NAME gets the executable, `manager`, and a link to its source, `source`. If the variable NAME is set, it names
# the folder with that source. Otherwise the source is fetched into FOLDER, once.
set -euo pipefail

mkdir -p "$1"
folder=$(cd "$1" && pwd)

fail() {
  echo "error: $*" >&2
  exit 1
}

# Leaves nothing behind that a later run could take for a whole checkout.
fetch() {
  local url=$1 commit=$2 checkout=$3
  echo "Fetching $url at $commit" >&2
  rm -rf "$checkout.partial"
  git init --quiet "$checkout.partial" &&
    git -C "$checkout.partial" fetch --quiet --depth 1 "$url" "$commit" &&
    git -C "$checkout.partial" checkout --quiet --detach "$commit" &&
    mv "$checkout.partial" "$checkout"
}

build() {
  local name=$1 repository=$2 commit=$3 module=$4 package=$5
  local source=${!name:-} head
  mkdir -p "$folder/$name"
  if [[ -z $source ]]; then
    source=$folder/$name/$commit/$module
    [[ -d $source ]] || fetch "https://github.com/$repository" "$commit" "$folder/$name/$commit" ||
      fail "could not fetch $repository: set $name to a folder with its source, as docs/development.md says"
  fi
  [[ -f $source/go.mod ]] || fail "$name ($source) has no go.mod: see \"Real operators\" in docs/development.md"
  # An unpacked archive has no commit to check.
  if git -C "$source" ls-files --error-unmatch go.mod >/dev/null 2>&1; then
    head=$(git -C "$source" rev-parse HEAD)
    [[ $head == "$commit" ]] || fail "$name ($source) is at $head, and not at $commit"
  fi
  echo "Building $repository" >&2
  go build -C "$source" -buildvcs=false -o "$folder/$name/manager" "$package"
  ln -sfn "$(cd "$source" && pwd -P)" "$folder/$name/source"
}

build SKYHOOK NVIDIA/skyhook f9b9e8b995b26f5a055dca683ec4149f511b46f9 operator ./cmd/manager
build RABBITMQ rabbitmq/cluster-operator 6e0bfd24e346bf67393e5e91626e447948db43af . .
build KUBEFED kubernetes-retired/kubefed 4dbd63b07de4b2bcebf3bd2632e0ec08e254f4c3 . ./cmd/controller-manager
