#!/usr/bin/env bash
# Breaks the code that decides a write, in one small way at a time, and lists what the unit tests do not notice.
#
#   scripts/mutants.sh [OPTION OF cargo-mutants]...
#
# Every mutant needs a build. So this works on a copy of the crate that has the pure folders alone.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
copy=$root/target/mutants
pure='kube|objects|rules'

rm -rf "$copy/src"
mkdir -p "$copy"
git -C "$root" ls-files -z | tar -C "$root" --null --files-from - -c | tar -C "$copy" -x --touch
cd "$copy"
sed -i -E "/^(pub )?mod /{/ ($pure);/!d}" src/lib.rs
echo 'fn main() {}' >src/main.rs

export CARGO_PROFILE_DEV_DEBUG=false PROPTEST_CASES=64 PROPTEST_MAX_SHRINK_ITERS=0 RUST_BACKTRACE=0
# A mutant can fill a list for ever.
ulimit -v $((8 << 20))
exec cargo mutants --in-place --cap-lints true --timeout 10 --cargo-arg --lib \
  --file 'src/rules/decision/**' --file 'src/rules/update/**' --file 'src/kube/managed_fields/**' "$@"
