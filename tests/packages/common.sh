# Sourced by the tests of packages. It moves to a scratch folder, far from the checkout.
set -euo pipefail
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
set -o errtrace
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH GEMMDISPATCH_DB LD_LIBRARY_PATH
export XDG_DATA_HOME=$scratch/data TMPDIR=$scratch
# So that ccache has nearly every object from the main build.
export CCACHE_BASEDIR=$scratch CXX=${CXX:-c++}

# Makes source.git, a repository of the working tree, committed or not, and prints its commit.
snapshot() {
  git init --quiet --bare source.git
  local git=(git --git-dir=source.git --work-tree="$root" -c user.name=test -c user.email=test)
  "${git[@]}" add --all
  "${git[@]}" commit --quiet --message=snapshot
  "${git[@]}" rev-parse HEAD
}

# says PATTERN COMMAND...: the command succeeds, and prints that.
says() {
  "${@:2}" >said 2>&1 && grep -qE -- "$1" said || { cat said >&2; echo "${*:2}: expected '$1'" >&2; return 1; }
}

# main_job GEMMDB PROGRAM...: records a BLAS program, tunes what it did, and sees the next run use that.
main_job() {
  rm -rf data shapes.csv plot.png
  says 'took [1-9][0-9]* calls' "$1" run --record shapes.csv -- "${@:2}"
  says . "$1" tune shapes.csv --budget 0.2s
  GEMMDISPATCH_LOG=1 says '\[measured' "$1" run -- "${@:2}"

  # Each module that was built must load, whether or not it then finds a device.
  if [[ -e $root/build/lib/libgemmdb_plot.so ]]; then says . "$1" sweep --size 8,16 --runs 1 --plot plot.png; [[ -s plot.png ]]; fi
  says cpu "$1" devices
  local backend
  for backend in cuda opencl; do
    if [[ -e $root/build/lib/libgemmdispatch_$backend.so ]] && grep "the $backend back end is not available" said; then return 1; fi
  done
}
