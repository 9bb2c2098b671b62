#!/bin/sh
# Makes .venv: the ViZDoom world, ONNX Runtime, and the extra named by $1, if any.
# CUDA=1 takes the CUDA build of ONNX Runtime and CUDA=0 the CPU one; unset keeps what is there.
set -eu
cd "$(dirname "$0")/.."
extra=${1:-}
pip() { .venv/bin/python -m pip --disable-pip-version-check --quiet "$@"; }

if [ ! -x .venv/bin/pip ]; then
    echo "Making .venv" >&2
    "${PYTHON:-python3}" -m venv .venv
fi

installed=
for folder in .venv/lib/python*/site-packages/onnxruntime*.dist-info; do
    case $folder in
    *'*'*) ;;
    */onnxruntime_gpu-*) installed=cuda ;;
    */onnxruntime-*) installed=cpu ;;
    esac
done
case ${CUDA:-} in
1) runtime=cuda ;;
0) runtime=cpu ;;
'') runtime=${installed:-cpu} ;;
*)
    echo "error: CUDA is '$CUDA'; use CUDA=1 or CUDA=0" >&2
    exit 2
    ;;
esac

# The checkout's path counts too: the package is installed as a link to it.
wanted="$runtime $(pwd -P) $(cksum <sim/pyproject.toml)"
stamp=.venv/installed${extra:+-$extra}
if [ "$runtime" = "$installed" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
    exit 0
fi

echo "Installing ViZDoom, zenoh and ONNX Runtime ($runtime) into .venv" >&2
if [ -n "$installed" ] && [ "$installed" != "$runtime" ]; then
    # The two builds share their files.
    pip uninstall --yes onnxruntime onnxruntime-gpu
fi
pip install --editable "sim[$runtime${extra:+,$extra}]"
if [ "$runtime" = cuda ]; then
    # The wheel counts on Python to load NVIDIA's libraries first, and evaps is not Python.
    packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
    folders=$(cd "$packages" && printf "\$ORIGIN/../../%s:" nvidia/*/lib)
    .venv/bin/patchelf --force-rpath --set-rpath "${folders%:}" \
        "$packages/onnxruntime/capi/libonnxruntime_providers_cuda.so"
fi
echo "$wanted" | tee .venv/installed >"$stamp"
