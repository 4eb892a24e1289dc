#!/usr/bin/env bash
# Checks on x86-64 Linux that the core gives the same bits on 64-bit Arm, and links for Windows.
# Usage: platforms/check.sh BUILD_FOLDER
# Needs cmake, and Debian's g++-aarch64-linux-gnu, qemu-user and g++-mingw-w64-x86-64-posix.
set -euo pipefail
root=$(dirname "$0")/..
out=${1:?Name a folder to build in.}

build() {
  cmake -S "$root" -B "$out/$1" -DCMAKE_BUILD_TYPE=Release -DSURVRELIEF_CHECKSUMS=ON \
    -DSURVRELIEF_WERROR=ON "${@:2}" >/dev/null
  cmake --build "$out/$1" >/dev/null
}

build x86-64
"$out/x86-64/checksums" 1 >"$out/x86-64.txt"
SURVRELIEF_SIMD=baseline "$out/x86-64/checksums" 3 | diff "$out/x86-64.txt" -

# Without OpenMP, as on a Mac.
build arm64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DSURVRELIEF_OPENMP=OFF
qemu-aarch64 -L /usr/aarch64-linux-gnu "$out/arm64/checksums" 3 | diff "$out/x86-64.txt" -
echo "Arm gives the same $(wc -l <"$out/x86-64.txt") checksums as x86-64."

build windows -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix
echo "The core compiles and links for Windows."
