# Sourced by tools/quickstart and tools/test. It moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(g++ cmake ninja-build libabsl-dev libsqlite3-dev libsqlitecpp-dev libcli11-dev
  libsimdjson-dev nlohmann-json3-dev rapidjson-dev zlib1g-dev libcairo2-dev fonts-dejavu-core
  libjs-chart.js libgtest-dev libgmock-dev ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd)

step() { printf '\n== %s\n' "$*" >&2; }

# Installs those of the Debian or Ubuntu packages that are missing. The CUDA Toolkit is never among them:
# the build uses it if it finds it.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. The build needs the likes of: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Without root or sudo these cannot be installed: ${missing[*]}" >&2
      return 1
    fi
    sudo=(sudo)
  fi
  step "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Builds the targets that are given, or all, in build/. An existing build/ keeps its settings.
build() {
  step Building
  [[ -f build/build.ninja || -f build/Makefile ]] || cmake -B build -G Ninja
  cmake --build build --parallel "$(nproc)" --target "${@:-all}"
}
