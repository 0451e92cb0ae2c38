#!/usr/bin/env bash
# Installs the Python package from a git URL and then as a wheel, and uses each.
# With --all it also tries the drop-in on more releases of NumPy and SciPy.
source "$(dirname "$0")/common.sh"
cp "$root/tests/packages/numpy_program.py" .

url=git+file://$scratch/source.git@$(snapshot)
# With these ccache sees the main build's command lines, and pip builds the commit only once.
export SKBUILD_BUILD_DIR=build PIP_CACHE_DIR=$scratch/cache

drop_in_takes_every_call() {
  local made taken
  made=$(venv/bin/gemmdb run -- venv/bin/python numpy_program.py 2>said)
  taken=$(sed -nE 's/^gemmdispatch took ([0-9]+) calls.*/\1/p' said)
  ((taken == made))
}

install_and_use() {
  rm -rf venv
  python3 -m venv venv
  venv/bin/pip install --quiet --no-compile "$1"
  main_job venv/bin/gemmdb venv/bin/python -c 'import numpy as np; np.ones((24, 56)) @ np.ones((56, 40))'
  drop_in_takes_every_call
  venv/bin/python - <<'END'
import numpy as np
import gemmdispatch

# The row that was tuned for the drop-in's call.
assert gemmdispatch.Plan(np.ones((24, 56)), np.ones((56, 40))).source == "measured"
a = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7
gemmdispatch.tune("64,64,64,1,f32", budget=0.2)
assert gemmdispatch.Plan(a, a).source == "measured"
assert (gemmdispatch.matmul(a, a) == a @ a).all()
END
  if [[ -e $root/build/lib/libgemmdispatch_cuda.so ]]; then
    # The module must load, whether or not it then finds a card.
    venv/bin/python -c 'import gemmdispatch; gemmdispatch.Context("cuda")' >said 2>&1 || true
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

[[ $* == --all ]] || exit 0
for releases in scipy "numpy==1.26.* scipy==1.11.*"; do
  venv/bin/pip install --quiet --no-compile --only-binary :all: $releases
  drop_in_takes_every_call
done

if venv/bin/pip wheel --no-deps -Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_simdjson=ON --no-cache-dir "$url" >said 2>&1; then exit 1; fi
grep -q 'apt install libsimdjson-dev' said
