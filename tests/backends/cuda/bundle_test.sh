#!/usr/bin/env bash
# Bundles the build in $2 with the tools/bundle in $1, moves the bundle, and uses it there.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fail() { echo "$*" >&2; exit 1; }

"$1" --from "$2" "$scratch/made"
bundle="$scratch/moved here"
mv "$scratch/made" "$bundle"
cd "$scratch"

(($(du -sm "$bundle" | cut -f1) < 40)) || fail "the bundle is over 40 MB"
strays=$(ldd "$bundle"/{bin,lib}/* | grep -F '=>' | grep -vF "=> $bundle/" | grep -Ei 'absl|sqlite|gemm|simdjson|not found' || true)
[[ -z $strays ]] || fail "these come from outside the bundle: $strays"

export XDG_DATA_HOME=$scratch
"$bundle/bin/gemmdb" query 64,64,64,1,f32 --device cpu | grep -E 'default|predicted'
# With no card visible, the module must load from the bundle and say what is missing.
if CUDA_VISIBLE_DEVICES= "$bundle/run" 2>message; then fail "run succeeded without a card"; fi
grep -E 'no NVIDIA driver|no card is visible' message || fail "$(cat message)"
