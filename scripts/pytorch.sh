#!/bin/sh
# Makes .deps/pytorch, a Python with PyTorch for `make bench`: conda-forge's CPU build, else PyPI's.
set -eu
cd "$(dirname "$0")/.."
version=2.13.0
home=$PWD/.deps/pytorch
[ -f "$home/installed" ] && exit 0

for conda in micromamba mamba conda; do
    [ -x "$home/bin/python" ] && break
    command -v $conda >/dev/null || continue
    echo "Installing PyTorch $version from conda-forge with $conda" >&2
    $conda create --yes --quiet --prefix "$home" --override-channels --channel conda-forge \
        python=3.11 "pytorch=$version=cpu*" numpy pip >&2 || rm -rf "$home"
done
[ -x "$home/bin/python" ] || "${PYTHON:-python3}" -m venv "$home"
"$home/bin/python" -m pip --disable-pip-version-check install --quiet \
    "torch==$version" "eclipse-zenoh>=1.10,<2" "onnx>=1.17,<2" "pillow>=11"
touch "$home/installed"
