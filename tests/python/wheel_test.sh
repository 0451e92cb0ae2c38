#!/usr/bin/env bash
# Installs the package from a git URL and then as a wheel, and uses each far from the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH GEMMDISPATCH_DB

# The working tree, committed or not.
git init --quiet --bare source.git
snapshot() { git --git-dir=source.git --work-tree="$root" -c user.name=test -c user.email=test "$@"; }
snapshot add --all
snapshot commit --quiet --message=snapshot
url=git+file://$scratch/source.git@$(snapshot rev-parse HEAD)

# With these ccache has nearly every object from the main build, and pip builds the commit only once.
export TMPDIR=$scratch CCACHE_BASEDIR=$scratch SKBUILD_BUILD_DIR=build CXX=${CXX:-c++} PIP_CACHE_DIR=$scratch/cache

install_and_use() {
  rm -rf venv data
  python3 -m venv venv
  venv/bin/pip install --quiet --no-compile "$1"
  local -x XDG_DATA_HOME=$scratch/data
  venv/bin/python - <<'END'
import numpy as np
import gemmdispatch

a = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7
gemmdispatch.tune("64,64,64,1,f32", budget=0.2)
assert gemmdispatch.Plan(a, a).source == "measured"
assert (gemmdispatch.matmul(a, a) == a @ a).all()
gemmdispatch.sweep(size=[8, 16], runs=1, plot="plot.png")
END
  venv/bin/gemmdb query 64,64,64,1,f32 | grep measured
  if [[ -e $root/build/lib/libgemmdispatch_cuda.so ]]; then
    # The module must load, whether or not it then finds a card.
    venv/bin/python -c 'import gemmdispatch; gemmdispatch.Context("cuda")' >said 2>&1 || true
    venv/bin/gemmdb query 64,64,64,1,f32 --device cuda >>said 2>&1 || true
    if grep 'back end is not available' said; then exit 1; fi
  fi
}

install_and_use "$url"
"$root/tools/wheel" "gemmdispatch @ $url" dist
install_and_use dist/*.whl

# The plot module is left out: manylinux has Cairo take X11's libraries from the system.
ldd venv/lib/*/site-packages/gemmdispatch/{_core*.so,bin/gemmdb,lib/libgemmdispatch*} >needed
systems='^\s*lib(c|m|dl|rt|z|pthread|gcc_s|stdc\+\+|cublasLt|OpenCL)\.so'
if grep ' => ' needed | grep -vF "=> $scratch/venv/" | grep -vE "$systems"; then
  echo "The wheel needs the libraries above from outside itself." >&2
  exit 1
fi
