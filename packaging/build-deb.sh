#!/bin/sh
# Usage: build-deb.sh PROGRAM FOLDER [ARM64_PROGRAM]. Packs PROGRAM with what `make build` has
# installed. With a third argument it packs that instead, with the same ONNX Runtime for arm64.
set -eu
umask 022
program=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
packed=$(realpath "${3:-$1}")
cross=${3:+aarch64-linux-gnu-}
cd "$(dirname "$0")/.."

fail() {
    echo "error: $1" >&2
    exit 3
}
for tool in dpkg-deb dpkg-shlibdeps strip; do
    command -v $tool >/dev/null || fail "$tool is missing; run: apt install dpkg-dev"
done
command -v "${cross}strip" >/dev/null || fail "${cross}strip is missing; run: apt install gcc-aarch64-linux-gnu"
[ -f models/manifest.json ] || fail "models/ holds no bundle"
runtime=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/onnxruntime

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
root=$work/debian/evaps
share=$root/usr/share
doc=$share/doc/evaps

if [ -n "$cross" ]; then
    release=$(.venv/bin/python -m pip show onnxruntime | sed -n 's/^Version: //p')
    [ -n "$release" ] || fail "the arm64 package takes the CPU's ONNX Runtime; run: make build CUDA=0"
    .venv/bin/python -m pip --disable-pip-version-check --quiet install --no-deps --no-compile \
        --only-binary=:all: --platform manylinux_2_28_aarch64 --target "$work/wheel" \
        "onnxruntime==$release"
    runtime=$work/wheel/onnxruntime
fi

install -Ds --strip-program="${cross}strip" "$packed" "$root/usr/bin/evaps"
install -Dm644 -t "$root/usr/lib/evaps" "$runtime"/capi/libonnxruntime*.so*
rm -f "$root/usr/lib/evaps/libonnxruntime_providers_tensorrt.so"
"$program" setup --offline --from .deps --into "$share/evaps" >/dev/null ||
    fail "the weights are missing; name a folder that has them with FACE_MODELS=..."
install -Dm644 -t "$share/evaps" NOTICE
cp -RL --no-preserve=mode models "$share/evaps/models"
install -Dm644 -t "$root/lib/systemd/system" systemd/evaps.service
install -Dm644 -t "$root/etc/evaps" packaging/evaps.toml
install -Dm644 -t "$share/evaps" systemd/nvidia.conf
install -Dm644 -t "$doc" docs/*.md config/evaps.toml
install -Dm644 -t "$doc/onnxruntime" "$runtime/LICENSE" "$runtime/ThirdPartyNotices.txt"
cat NOTICE LICENSE >"$doc/copyright"
"$program" manuals "$share"
gzip -9n "$share"/man/man1/*

install -D -t "$root/DEBIAN" packaging/debian/postinst packaging/debian/prerm packaging/debian/postrm
# CUDA is left out of the dependencies: without it the CPU is used.
set -- "$root/usr/bin/evaps" "$root"/usr/lib/evaps/libonnxruntime.so*
if [ -n "$cross" ]; then
    # dpkg-shlibdeps knows only the installed libraries, which are not arm64's.
    glibc=$("${cross}objdump" -p "$@" | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n1)
    depends="libc6 (>= $glibc), libgcc-s1, libstdc++6"
    architecture=arm64
else
    touch "$work/debian/control"
    depends=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 "$@")
    depends=${depends#*=}
    architecture=$(dpkg --print-architecture)
fi
version=$("$program" --version | cut -d' ' -f2)

echo /etc/evaps/evaps.toml >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -exec md5sum {} + | sort -k2) >"$root/DEBIAN/md5sums"
sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" \
    -e "s/@MAINTAINER@/evaps <${DEBEMAIL:-root@localhost}>/" \
    -e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" -e "s/@DEPENDS@/$depends/" \
    packaging/debian/control >"$root/DEBIAN/control"

rm -f "$out"/evaps_*.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/evaps_${version}_$architecture.deb"
