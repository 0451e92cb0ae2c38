#!/usr/bin/env bash
# Uses build/ as C and C++ users get it: installed, as a Debian package, and as a part of another project.
# With --all it also builds through FetchContent, for which ccache has nothing.
source "$(dirname "$0")/common.sh"
cp -r "$root/examples" "$root/tests/packages" .

run_programs() {
  says '^139 154$' "$1/shared"
  says '^139 154$' "$1/static"
  says '^11200$' "$1/blas"
}

configure() { says . cmake -G Ninja -S "packages/$1" -B "$2" -DEXAMPLES="$scratch/examples" "${@:3}"; }

use_prefix() {
  rm -rf programs
  configure consumer programs -DCMAKE_PREFIX_PATH="$1"
  says . cmake --build programs
  run_programs programs
  main_job "$1/bin/gemmdb" programs/blas
}

echo "Run paths"
# An empty entry has the loader search the working folder.
readelf -d "$root"/build/{lib/*.so,bin/gemmdb} | grep -E '^File|\(R(UN)?PATH\)' >paths
grep -q ORIGIN paths
if grep -B1 -E '\[:|::|:\]|\[\]' paths; then exit 1; fi

echo "cmake --install, moved to a folder with a space in its name"
says . cmake --install "$root/build" --prefix "$scratch/installed"
mv installed "my prefix"
use_prefix "$scratch/my prefix"

echo "pkg-config"
mv "my prefix" prefix
export PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name gemmdispatch.pc)")
link() { cc "examples/$3" -o "programs/$1" $(pkg-config --cflags --libs "$2") -Wl,-rpath,"$(pkg-config --variable=libdir "$2")"; }
link shared gemmdispatch minimal.c
link static gemmdispatch-static minimal.c
link blas gemmdispatch-blas blas.c
run_programs programs
# The drop-in must bring no library but the system's own into a program that it is preloaded into.
if readelf -d "$PKG_CONFIG_PATH/../libgemmdispatch_blas.so" | grep NEEDED | grep -vE '\[(lib(c|dl|pthread)\.so|ld-)'; then exit 1; fi
rm -r prefix

if command -v dpkg-shlibdeps >/dev/null; then
  echo "The Debian package"
  says . cpack --config "$root/build/CPackConfig.cmake" -B dist
  says libsqlite3 dpkg-deb --field dist/gemmdispatch_*.deb Depends
  dpkg-deb --extract dist/gemmdispatch_*.deb unpacked
  use_prefix "$scratch/unpacked/usr"
fi

commit=$(snapshot)
use_parent() {
  says . cmake --build "$1"
  run_programs "$1"
  says . cmake --install "$1" --prefix "$scratch/parent"
  [[ ! -e parent && ! -e $1/compile_commands.json && -z $(find "$1" -type f -name gemmdb) ]]
  says 'Total Tests: 0' ctest --test-dir "$1" --show-only
}

echo "add_subdirectory"
git clone --quiet source.git source
configure parent plain -DSOURCE="$scratch/source"
# Beside the sources, as in the main build, and so with the same command lines.
configure parent source/build -DSOURCE="$scratch/source" -DCMAKE_BUILD_TYPE=Release
use_parent source/build

echo "FetchContent"
configure parent fetched -DREPOSITORY="$scratch/source.git" -DCOMMIT="$commit" -DGEMMDISPATCH_OPENCL=OFF
if [[ $* == --all ]]; then use_parent fetched; fi

echo "A missing package"
if cmake -G Ninja -S source -B missing -DGEMMDISPATCH_CUDA=OFF -DCMAKE_DISABLE_FIND_PACKAGE_SQLiteCpp=ON >said 2>&1; then exit 1; fi
grep -q 'apt install libsqlitecpp-dev' said
