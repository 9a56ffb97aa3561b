#!/usr/bin/env bash
# Builds the static binary of the image, optimised by a profile, as target/static/putpatch. It needs Rust, and no cluster.
#
# It builds putpatch with counters, plays benches/figures/training through that, and builds it again from the counts:
# https://doc.rust-lang.org/rustc/profile-guided-optimization.html
set -euo pipefail
cd "$(dirname "$0")/.."

host=$(rustc --print host-tuple)
llvm=$(rustc --print sysroot)/lib/rustlib/$host/bin
out=$PWD/target/static
[[ -x $llvm/llvm-profdata ]] || rustup component add llvm-tools
rm -rf "$out"
mkdir -p "$out/counts"

# Builds into the named file, with these flags for rustc. Naming the target keeps them away from build scripts and macros.
build() {
  local name=$1 IFS=$'\x1f'
  shift
  local flags=(-Ctarget-feature=+crt-static "$@")
  CARGO_ENCODED_RUSTFLAGS="${flags[*]}" cargo build --locked --release --target "$host"
  cp --remove-destination "target/$host/release/putpatch" "$out/$name"
}

build counting "-Cprofile-generate=$out/counts"

# Most of the sidecar's memory is code, which the kernel maps 64 KiB at a time. So the functions that have run are laid side by
# side: those that every sidecar needs, and then those for writes. The linker goes by the first mention of each.
for workload in training-reads training-writes; do
  STATIC_PUTPATCH=$out/counting cargo test --locked --bench figures -- "$workload"
  "$llvm/llvm-profdata" merge --output "$out/profile" "$out/counts"
  # This lists the busiest first, each as "[FILE;]NAME, max count = N".
  "$llvm/llvm-profdata" show --topn=1000000 "$out/profile" | sed -nE 's/^  (.*;)?(.*), max count = [1-9].*/\2/p' >>"$out/order"
done

build putpatch "-Cprofile-use=$out/profile" -Clink-arg=-fuse-ld=lld "-Clink-arg=-B$llvm/gcc-ld" \
  "-Clink-arg=-Wl,--symbol-ordering-file=$out/order,--no-warn-symbol-ordering"
