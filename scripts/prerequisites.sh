#!/bin/sh
# Names everything that the build needs and cannot find.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
status=0

missing() {
    echo "missing: $1" >&2
    status=3
}
has() { command -v "$1" >/dev/null; }

if ! has cargo || ! found=$(rustc --version 2>/dev/null | cut -d' ' -f2 | grep .); then
    missing "Rust $rust or later; see https://rustup.rs"
elif [ "$(printf '%s\n' "$rust" "$found" | sort -V | head -n1)" != "$rust" ]; then
    missing "Rust $rust or later (found $found); run: rustup update"
fi

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
    missing "Python 3.10 or later as '$python'; install it, or name another with PYTHON=..."
elif ! "$python" -c 'import venv, ensurepip' 2>/dev/null; then
    missing "Python's venv module; on Debian and Ubuntu: apt install python3-venv"
fi

compiler=${CXX:-c++}
has "${compiler%% *}" || missing "a C++ compiler as '$compiler'; on Debian and Ubuntu: apt install g++"

exit $status
