#!/bin/sh
# Links .deps/libtorch to a libtorch for the trainer: LIBTORCH, else conda-forge's, else PyPI's.
# The link is made last, so an interrupted download is never taken for a finished one.
set -eu
cd "$(dirname "$0")/.."
version=2.13.0 # The one that the tch crate is written against.
mkdir -p .deps

if [ -n "${LIBTORCH:-}" ]; then
    case $LIBTORCH in /*) ;; *)
        echo "error: LIBTORCH is '$LIBTORCH'; give an absolute path" >&2
        exit 2
        ;;
    esac
    if [ ! -f "$LIBTORCH/lib/libtorch_cpu.so" ]; then
        echo "error: $LIBTORCH has no lib/libtorch_cpu.so; set LIBTORCH to libtorch $version, or unset it" >&2
        exit 2
    fi
    if [ "$(realpath "$LIBTORCH")" != "$(realpath .deps/libtorch)" ]; then
        ln -sfnT "$LIBTORCH" .deps/libtorch
    fi
    exit 0
fi

if [ "${CUDA:-}" = 1 ]; then
    [ -f .deps/libtorch/lib/libtorch_cuda.so ] && exit 0
else
    [ -f .deps/libtorch/lib/libtorch_cpu.so ] && exit 0
    for conda in micromamba mamba conda; do
        command -v $conda >/dev/null || continue
        echo "Installing libtorch $version from conda-forge with $conda" >&2
        rm -rf .deps/libtorch-conda
        if CONDA_PKGS_DIRS=$PWD/.deps/conda-downloads $conda create --yes --quiet \
            --prefix "$PWD/.deps/libtorch-conda" --override-channels --channel conda-forge \
            "libtorch=$version=cpu*" >&2; then
            rm -rf .deps/conda-downloads
            ln -sfnT libtorch-conda .deps/libtorch
            exit 0
        fi
        echo "warning: $conda could not install libtorch" >&2
    done
fi

echo "Installing torch $version from PyPI, which brings several gigabytes of CUDA libraries" >&2
rm -rf .deps/libtorch-pypi
.venv/bin/python -m pip --disable-pip-version-check install --quiet --no-compile \
    --target .deps/libtorch-pypi "torch==$version"
ln -sfnT libtorch-pypi/torch .deps/libtorch
