# Sourced by the other scripts. Enters the active virtual environment, or else makes .venv.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

if [[ -z ${VIRTUAL_ENV:-} ]]; then
  export VIRTUAL_ENV=$root/.venv
  if [[ ! -x $VIRTUAL_ENV/bin/pip ]]; then
    # If this Python has torch already, share it.
    python3 -c 'import torch' 2>/dev/null && share=--system-site-packages
    python3 -m venv ${share:-} "$VIRTUAL_ENV"
  fi
fi
export PATH=$VIRTUAL_ENV/bin:$PATH
# Without these, ccache passes over every source that has a precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime

pip_install() { python -m pip install --quiet "$@"; }

# apt_install <file that shows it is there> <Debian package>...
apt_install() {
  [[ -e $1 ]] && return
  echo "$1 is missing; installing ${*:2} with apt-get"
  local sudo=
  [[ $EUID == 0 ]] || sudo=sudo
  $sudo apt-get update -qq
  $sudo apt-get install -y -qq "${@:2}"
}

# install_project <extras>: builds in build/, so that a second run compiles only what has changed.
install_project() {
  python -c 'import torch' 2>/dev/null || python -m pip install torch==2.13.0
  pip_install 'setuptools>=70.1' cmake ninja
  if [[ $(uname -m) == x86_64 ]]; then
    pip_install tbb-devel
  else
    apt_install /usr/include/oneapi/tbb.h libtbb-dev
  fi
  echo "Building torch_ext; the first time takes a few minutes"
  # Of all that pip has to say, show the compiler's progress. After a failure, show the rest.
  local log=$root/build/install.log
  mkdir -p "$root/build"
  TORCH_EXT_BUILD_DIR=$root/build/release python -m pip install --verbose --no-build-isolation \
    --editable "$root[$1]" 2>&1 | tee "$log" |
    sed -unE 's|^ *(\[[0-9]+/[0-9]+\]) .*/([^/ ]+)$|  \1 \2|p; /^Installing collected/p' ||
    { cat "$log" >&2; return 1; }
}

# Adds the test tools, and builds with the CMake options in `checked`. Set MYLIB_GOOGLETEST to use a
# GoogleTest source tree other than Debian's.
install_checked_project() {
  local googletest=${MYLIB_GOOGLETEST:-/usr/src/googletest}
  apt_install "$googletest/CMakeLists.txt" googletest
  checked=(-DMYLIB_WERROR=ON -DMYLIB_TESTS=ON "-DMYLIB_GOOGLETEST=$googletest" -Wno-deprecated)
  command -v ccache >/dev/null && checked+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
  CMAKE_ARGS="${checked[*]}" install_project test
  # Further build trees get the same oneTBB.
  mapfile -t -O "${#checked[@]}" checked \
    < <(sed -nE 's/^(TBB_DIR|MYLIB_TBB_LICENCES):/-D&/p' "$root/build/release/CMakeCache.txt")
}

# configure_sanitized <folder> <CMake option>...: makes two build trees, and lists them in
# `sanitized`. They also show that the lower layers need no LibTorch.
configure_sanitized() {
  local options=(-S "$root" -G Ninja "${checked[@]}" -DMYLIB_TORCH=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O1 "${@:2}")
  sanitized=("$1/sanitize" "$1/sanitize_threads")
  cmake "${options[@]}" -B "${sanitized[0]}" -DMYLIB_SANITIZE=ON
  cmake "${options[@]}" -B "${sanitized[1]}" -DMYLIB_SANITIZE_THREADS=ON
}

# test_trees <build tree>...
test_trees() {
  local tree
  for tree; do
    cmake --build "$tree" --parallel "$(nproc)"
    ctest --test-dir "$tree" --parallel "$(nproc)" --output-on-failure --no-tests=error
  done
}
