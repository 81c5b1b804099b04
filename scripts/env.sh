# Sourced by the other scripts: installs the toolchain on first use and puts it on PATH.
# Everything goes under $COSTD_CACHE, so that checkouts share it. Messages go to stderr.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${COSTD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/costd}
mkdir -p "$cache"

digest() { cat "$@" | sha256sum | cut -c1-12; }

# install_once FOLDER COMMAND...: an install that was cut short is started over.
install_once() {
  local folder=$1
  shift
  [[ -e $folder/.complete ]] && return
  (
    flock 9
    [[ -e $folder/.complete ]] && exit
    echo "Installing $folder (first use only)"
    rm -rf "$folder"
    "$@"
    touch "$folder/.complete"
  ) 9>"$folder.lock" >&2
}

fetch_micromamba() {
  local release=https://github.com/mamba-org/micromamba-releases/releases/latest/download
  mkdir -p "$1"
  if ! curl -fsSL "$release/micromamba-linux-64" -o "$1/micromamba"; then
    echo "Could not download micromamba. Put micromamba, mamba or conda on PATH and try again."
    exit 3
  fi
  chmod +x "$1/micromamba"
}

# create_conda_env FILE FOLDER
create_conda_env() {
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --root-prefix "$cache/mamba" --file "$1" --prefix "$2"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --quiet --file "$1" --prefix "$2"
  elif command -v conda >/dev/null; then
    conda env create --quiet --file "$1" --prefix "$2"
  else
    install_once "$cache/micromamba" fetch_micromamba "$cache/micromamba"
    PATH=$cache/micromamba:$PATH create_conda_env "$@"
  fi
}

# create_python_env FOLDER REQUIREMENTS
create_python_env() {
  "$toolchain/bin/python" -m venv "$1"
  "$1/bin/python" -m pip install --quiet --requirement "$2"
}

# Puts pytest, the oracles and the Python linters on PATH.
use_python_tools() {
  local folder
  folder=$cache/python-$(digest "$root/environment.yml" "$root/requirements-dev.txt")
  install_once "$folder" create_python_env "$folder" "$root/requirements-dev.txt"
  PATH=$folder/bin:$PATH
}

fetch_cudnn_frontend() {
  "$toolchain/bin/python" -m pip install --quiet --root-user-action=ignore --no-deps --target "$1" \
    "nvidia-cudnn-frontend==$cudnn_frontend_version"
}

# The CUDA toolkit is the user's own. It lacks the headers of cuDNN's C++ front end.
use_cuda_if_installed() {
  local cudnn_frontend_version=1.18.0
  [[ -z ${CUDNN_FRONTEND_ROOT:-} ]] || return 0
  command -v nvcc >/dev/null || [[ -x ${CUDAToolkit_ROOT:-/usr/local/cuda}/bin/nvcc ]] || return 0
  export CUDNN_FRONTEND_ROOT=$cache/cudnn-frontend-$cudnn_frontend_version
  install_once "$CUDNN_FRONTEND_ROOT" fetch_cudnn_frontend "$CUDNN_FRONTEND_ROOT"
}

run_pytest() { pytest --quiet --numprocesses auto --maxprocesses 4 "$@"; }

# build_preset PRESET FOLDER TARGET...: silent when there is nothing to do.
build_preset() {
  local preset=$1 folder=$root/$2
  shift 2
  mkdir -p "$folder"
  use_cuda_if_installed
  local setting
  setting="$toolchain $root ${CUDNN_FRONTEND_ROOT:-} $(digest "$root/CMakePresets.json")"
  (
    flock 9
    cd "$root" || exit
    if [[ $(cat "$folder/.configured" 2>/dev/null) != "$setting" ]]; then
      cmake --preset "$preset" --fresh --log-level=WARNING
      echo "$setting" >"$folder/.configured"
    fi
    if [[ $(ninja -C "$folder" -n "$@") != *"no work to do"* ]]; then
      ninja -C "$folder" -j "${COSTD_JOBS:-$(nproc)}" "$@"
    fi
  ) 9>"$folder/.lock" >&2
}

toolchain=$cache/toolchain-$(digest "$root/environment.yml")
install_once "$toolchain" create_conda_env "$root/environment.yml" "$toolchain"

export PATH=$toolchain/bin:$PATH
export CXX=$toolchain/bin/x86_64-conda-linux-gnu-g++
export CMAKE_PREFIX_PATH=$toolchain
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
