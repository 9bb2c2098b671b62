#!/bin/sh
# Runs tests/ros against independent ROS 2 peers, in a network namespace that
# has only a loopback. Arguments go to pytest. The bridge's build needs cmake and libclang.
set -eu
cd "$(dirname "$0")/.."
root=$PWD
peers=$root/.deps/ros-peers
target=${CARGO_TARGET_DIR:-$root/target}

for tool in cmake ip unshare; do
    command -v $tool >/dev/null || {
        echo "missing: $tool; run: apt install cmake libclang-dev iproute2 util-linux" >&2
        exit 3
    }
done
if ! cmp -s tests/ros/requirements.txt "$peers/requirements.txt"; then
    "${PYTHON:-python3}" -m venv "$peers"
    "$peers/bin/pip" --disable-pip-version-check --quiet install -r tests/ros/requirements.txt
    cp tests/ros/requirements.txt "$peers"
fi
"${CARGO:-cargo}" build --locked --profile peers --target-dir "$target" \
    --manifest-path tests/ros/bridge/Cargo.toml

export EVAPS="${EVAPS:-$target/debug/evaps}" BRIDGE="$target/peers/test-bridge"
# pyzeros leaves a cache where it runs.
cd "$peers"
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
    "$peers/bin/python" -m pytest -q "$root/tests/ros" "$@"
