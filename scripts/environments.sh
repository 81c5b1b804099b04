# Sourced after env.sh: the environments that oracles and peers have to themselves.
# shellcheck shell=bash

# Prints the folder of an environment with PyTorch.
torch_environment() {
  local environment=$root/tests/exporters/environment.yml
  local folder=$cache/torch-$(digest "$environment")
  install_once "$folder" create_conda_env "$environment" "$folder"
  echo "$folder"
}

# The same for llama.cpp's server.
llama_environment() {
  local environment=$root/benchmarks/llama_environment.yml
  local folder=$cache/llama-$(digest "$environment")
  install_once "$folder" create_conda_env "$environment" "$folder"
  echo "$folder"
}

# paddle_environment FORMAT: the same for the release of Paddle that writes json or pdmodel.
paddle_environment() {
  local requirements=$root/tests/paddle/requirements-$1.txt
  local folder=$cache/paddle-$(digest environment.yml "$requirements")
  install_once "$folder" create_python_env "$folder" "$requirements"
  echo "$folder"
}

# Paddle 2 would load the system's libstdc++, which is too old for our Python.
with_our_libstdcxx() { LD_PRELOAD=$toolchain/lib/libstdc++.so.6 "$@"; }

# The same for ONNX Runtime and OpenVINO.
peer_environment() {
  local requirements=$root/benchmarks/requirements.txt
  local folder=$cache/peers-$(digest environment.yml "$requirements")
  install_once "$folder" create_python_env "$folder" "$requirements"
  echo "$folder"
}

# add_package BASE FOLDER: an environment that sees BASE's packages, so pip must fit ours to them.
add_package() {
  local site_packages='import site; print(site.getsitepackages()[0])'
  "$1/bin/python" -m venv "$2"
  "$1/bin/python" -c "$site_packages" >"$("$2/bin/python" -c "$site_packages")/base.pth"
  "$2/bin/python" -m pip install --quiet 'pytest==9.*' "$root/client/python"
}

add_frameworks() {
  add_package "$1" "$2"
  "$2/bin/python" -m pip install --quiet --no-build-isolation -r "$root/tests/frameworks/requirements.txt"
}

# Prints the folder of an environment that also has the training frameworks, and PEFT.
framework_environment() {
  local torch folder
  torch=$(torch_environment)
  folder=$torch-frameworks-$(digest "$root"/{tests/frameworks/requirements.txt,client/python/pyproject.toml})
  install_once "$folder" add_frameworks "$torch" "$folder"
  echo "$folder"
}

# Prints the folder of such an environment.
with_package() {
  local folder=$1-package-$(digest "$root/client/python/pyproject.toml")
  install_once "$folder" add_package "$1" "$folder"
  echo "$folder"
}
