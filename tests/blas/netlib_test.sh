#!/usr/bin/env bash
# Netlib's BLAS and LAPACK tests (Debian's libblas-test and liblapack-test), with the drop-in preloaded.
# They exit with 0 when they fail, so their output is read.
# usage: netlib_test.sh GEMMDB
set -euo pipefail
gemmdb=$(realpath "$1")
blas=$(echo /usr/lib/*/blas) lapack=$(echo /usr/lib/*/lapack)
if [[ ! -x $blas/xblat3d || ! -x $lapack/xlintstd ]]; then
  echo "libblas-test or liblapack-test is not installed"
  exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset GEMMDISPATCH_DB
export XDG_DATA_HOME=$scratch LD_LIBRARY_PATH=$blas:$lapack

# check PROGRAM INPUT CALLS PATTERN...: its output has each pattern and no failure, and we took that many calls.
check() {
  local pattern
  cd "$(mktemp -dp "$scratch")"
  "$gemmdb" run -- "$1" <"$2" >output 2>said
  for pattern in "${@:4}"; do
    grep -qE "$pattern" ./* || { echo "$1 did not print '$pattern'"; cat ./*; exit 1; }
  done
  if grep -iE 'fail|fatal|suspect|\*\*\*|slow loop' ./* | grep -vE 'FLAG, T TO|STOP ON FAILURES'; then exit 1; fi
  (($(sed -nE 's/^gemmdispatch took ([0-9]+) calls.*/\1/p' said) + 0 >= $3)) || { cat said; exit 1; }
  echo "${1##*/}: $(grep took said)"
}

check_type() {
  local type=$1 level name
  local -x GEMMDISPATCH_BLAS_ALL=1
  for level in 2 3; do
    name=${type}gem$([[ $level == 2 ]] && echo v || echo m)
    check "$blas/xblat$level$type" "$blas/${type}blat$level.in" 3000 \
      "${name^^} +PASSED THE TESTS OF ERROR-EXITS" "${name^^} +PASSED THE COMPUTATIONAL TESTS"
    check "$blas/x${type}cblat$level" "$blas/${type}in$level" 6000 "cblas_$name +PASSED THE TESTS OF ERROR-EXITS" \
      "cblas_$name +PASSED THE COLUMN-MAJOR" "cblas_$name +PASSED THE ROW-MAJOR"
  done
  check "$lapack/xlintst$type" "$lapack/${type}test.in" 1000000 "All tests for ${type^^}GE drivers +passed" "End of tests"
  if grep 'it left' said; then exit 1; fi
  # As users run it: most small shapes go to the reference BLAS.
  GEMMDISPATCH_BLAS_ALL= check "$lapack/xlintst$type" "$lapack/${type}test.in" 100000 "End of tests" "it left [0-9]+"
}

check_type s &
single=$!
check_type d
wait $single
