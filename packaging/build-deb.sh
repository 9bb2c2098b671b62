#!/bin/sh
# Usage: build-deb.sh PROGRAM FOLDER. Packs PROGRAM with what `make build` has installed.
set -eu
umask 022
program=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
cd "$(dirname "$0")/.."

fail() {
    echo "error: $1" >&2
    exit 3
}
for tool in dpkg-deb dpkg-shlibdeps strip; do
    command -v $tool >/dev/null || fail "$tool is missing; run: apt install dpkg-dev"
done
[ -f models/manifest.json ] || fail "models/ holds no bundle"
runtime=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/onnxruntime

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
root=$work/debian/evaps
share=$root/usr/share
doc=$share/doc/evaps

install -Ds "$program" "$root/usr/bin/evaps"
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
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 "$root/usr/bin/evaps" \
    "$root"/usr/lib/evaps/libonnxruntime.so*)
version=$("$program" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)

echo /etc/evaps/evaps.toml >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -exec md5sum {} + | sort -k2) >"$root/DEBIAN/md5sums"
sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" \
    -e "s/@MAINTAINER@/evaps <${DEBEMAIL:-root@localhost}>/" \
    -e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" -e "s/@DEPENDS@/${depends#*=}/" \
    packaging/debian/control >"$root/DEBIAN/control"

rm -f "$out"/evaps_*.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/evaps_${version}_$architecture.deb"
