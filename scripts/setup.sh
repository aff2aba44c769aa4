# Sourced by the other scripts. Its functions install what is missing, and say so first:
# programs through apt or else conda-forge, and Python packages into .venv.
# shellcheck shell=bash
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/build/tools
for folder in "$tools"/*/bin; do
  if [ -d "$folder" ]; then PATH=$PATH:$folder; fi
done

say() { printf '==> %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

# apt_install PACKAGE...: fails if there is no apt, no way to be root, or no such package.
apt_install() {
  local as_root=()
  have apt-get || return 1
  if [ "$(id -u)" != 0 ]; then
    have sudo || return 1
    as_root=(sudo)
  fi
  say "Installing with apt: $*"
  as_root=(flock "$root/scripts/setup.sh" "${as_root[@]}") # Apt refuses to run twice at once.
  if [ -z "${apt_is_updated:-}" ]; then
    "${as_root[@]}" apt-get update -qq >&2 || true
    apt_is_updated=1
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_install NAME PACKAGE...: makes an environment in build/tools/NAME.
conda_install() {
  local prefix=$tools/$1 conda
  shift
  for conda in micromamba mamba conda; do
    if have "$conda"; then
      say "Installing from conda-forge into $prefix: $*"
      "$conda" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 || return 1
      PATH=$PATH:$prefix/bin
      return
    fi
  done
  say "Cannot install $*: apt did not serve, and there is no micromamba, mamba or conda."
  say "Install micromamba (https://mamba.readthedocs.io), then run this again."
  return 1
}

# need_clang MAJOR: clang, lld and LLVM's headers.
need_clang() {
  local prefix
  if have "clang-$1"; then
    prefix=$(dirname "$(readlink -f "$(command -v "clang-$1")")")/..
    if [ -x "$prefix/bin/ld.lld" ] && [ -e "$prefix/include/llvm/Pass.h" ]; then return; fi
  fi
  apt_install "clang-$1" "lld-$1" "llvm-$1-dev" ||
    conda_install "clang-$1" "clangxx=$1" "lld=$1" "llvmdev=$1"
}

# need PROGRAM APT_PACKAGE [CONDA_PACKAGE]
need() {
  have "$1" || apt_install "$2" || conda_install "$1" "${3:-$2}"
}

# Prints a Python that TF-Agents supports.
find_python() {
  local python
  for python in python3.11 python3.10 python3; do
    if "$python" -c 'import ensurepip, sys; assert (3, 10) <= sys.version_info < (3, 12)' \
      2>/dev/null; then
      command -v "$python"
      return
    fi
  done
  return 1
}

need_python() {
  local venv=$root/.venv wanted
  wanted=$(cat "$root/requirements.txt" "$root/pyproject.toml" | cksum)
  if [ ! -x "$venv/bin/python" ]; then
    find_python >/dev/null || apt_install python3.11-venv || apt_install python3.10-venv ||
      conda_install python python=3.11
    "$(find_python)" -m venv "$venv"
  fi
  if [ "$(cat "$venv/installed" 2>/dev/null)" != "$wanted" ]; then
    say "Installing compiler-opt and the packages of requirements.txt into $venv"
    [ -x "$venv/bin/uv" ] ||
      "$venv/bin/python" -m pip install -q "$(grep '^uv==' "$root/requirements.txt")" >&2
    "$venv/bin/uv" pip install -q --compile-bytecode --python "$venv/bin/python" \
      -r "$root/requirements.txt" -e "$root" >&2
    echo "$wanted" >"$venv/installed"
  fi
  PATH=$venv/bin:$PATH
}

need_test_tools() {
  local program major
  need_clang 22
  need_clang 19 || say "Tests that need clang 19 will be skipped."
  for program in cmake make meson bear ccache git; do
    need "$program" "$program" || say "Tests that need $program will be skipped."
  done
  need ninja ninja-build ninja
  have clang-13 || apt_install clang-13 || say "The test of old bitcode will be skipped."
  have aarch64-linux-gnu-gcc || apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross ||
    say "Tests that need a cross compiler will be skipped."
  have arm-none-eabi-gcc && [ -d /usr/lib/picolibc/arm-none-eabi ] ||
    apt_install gcc-arm-none-eabi picolibc-arm-none-eabi ||
    say "Tests that need a bare-metal GCC will be skipped."
  for major in 19 22; do
    [ -e "/usr/lib/llvm-$major/lib/libPolly.a" ] || apt_install "libpolly-$major-dev" ||
      say "Tests that put a model into clang $major will be skipped."
  done
  have mlir-opt-22 || apt_install mlir-22-tools || say "Tests of the TOSA export will be skipped."
}
