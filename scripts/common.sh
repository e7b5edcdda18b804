# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(ccache cmake g++ libbenchmark-dev libboost-context-dev libboost-dev libcli11-dev libdlpack-dev
  libeigen3-dev libfmt-dev libprotozero-dev libsqlite3-dev libtbb-dev ninja-build nlohmann-json3-dev zlib1g-dev)

# With ccache, a second build folder, such as the wheel's, compiles only what differs from the first. It takes a
# precompiled header only with the first two allowances. The third is for pip, which sets a locale where none is set.
export CCACHE_BASEDIR=$root CCACHE_DIR=${CCACHE_DIR:-$HOME/.cache/ccache}
export CCACHE_SLOPPINESS=pch_defines,time_macros,locale CCACHE_DEPEND=1

# install_packages PACKAGE...: installs those of the Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "note: this is not Debian, so install the equivalents of these yourself: $*" >&2
    return
  fi
  local missing=() package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "there is no sudo here; as root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  echo "installing ${missing[*]}" >&2
  # One unreachable source fails the update, but need not stop the install.
  "${as_root[@]}" apt-get update -qq >&2 </dev/null || true
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# configure FOLDER [CMAKE OPTION]...: does nothing if the folder is configured and there are no options.
configure() {
  local folder=$root/$1
  shift
  install_packages "${build_packages[@]}"
  if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi
  if (($# > 0)) || [[ ! -f $folder/build.ninja && ! -f $folder/Makefile ]]; then
    CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$folder" --log-level=WARNING "$@" >&2
  fi
}

# build FOLDER TARGET...: progress goes to stderr, so that stdout holds only results.
build() {
  local folder=$root/$1
  shift
  flock "$folder" cmake --build "$folder" --parallel "$(nproc)" --target "$@" >&2
}

# run_in_shards PROGRAM [ARGUMENT]...: shares a GoogleTest program's tests among the CPUs. With several shards to each,
# they end at about the same time.
run_in_shards() {
  local shards
  shards=$((4 * $(nproc)))
  seq 0 $((shards - 1)) |
    xargs -P "$(nproc)" -I{} env GTEST_TOTAL_SHARDS="$shards" GTEST_SHARD_INDEX={} "$@" --gtest_brief=1
}
