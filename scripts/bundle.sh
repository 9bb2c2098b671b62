#!/bin/bash
# Trains the shipped bundle in ViZDoom: `bundle.sh synthesizer`, then `repair`, then `perception`.
# Each stage ends with a bundle in $RUNS, and resumes when it is run again. Further arguments go to
# `evaps-train train`. The defaults suit one GPU and 16 cores.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${TRAINER:=target/release/evaps-train}" "${SIM_PYTHON:=.venv/bin/python}" "${RUNS:=runs/shipped}"
: "${DEVICE:=auto}" "${FIRST_PORT:=7450}"

stage=${1:-}
case $stage in
synthesizer)
    : "${WORLDS:=11}" "${LOADERS:=5}" "${SCENES:=2000}" "${STEPS:=1000}"
    flags=(--preset large --scenes "$SCENES" --steps-per-scene "$STEPS")
    ;;
repair)
    # Repair tries wrong programs too, so it needs more of each scene. Its loaders decode beams.
    : "${WORLDS:=7}" "${LOADERS:=8}" "${SCENES:=2000}" "${STEPS:=1500}"
    flags=(--from "$RUNS/synthesizer/bundle" --scenes "$SCENES" --steps-per-scene "$STEPS")
    flags+=(--pictures "${PICTURES:-100000}")
    ;;
perception)
    : "${WORLDS:=14}" "${LOADERS:=2}"
    flags=(--from "$RUNS/repair/bundle" --preset large --pictures "${PICTURES:-200000}")
    ;;
*)
    echo "error: name the stage: synthesizer, repair or perception" >&2
    exit 2
    ;;
esac
shift

# Each world stops when its standard input closes, as it does when this script ends.
worlds=()
for number in $(seq "$WORLDS"); do
    key=worlds/doom-$number endpoint=tcp/127.0.0.1:$((FIRST_PORT + number - 1))
    # shellcheck disable=SC2034
    exec {input}> >(exec "$SIM_PYTHON" -m evaps_sim --key "$key" --listen "$endpoint" --exit-with-stdin)
    worlds+=(--world "$key" --connect "$endpoint")
done
for port in $(seq "$FIRST_PORT" $((FIRST_PORT + WORLDS - 1))); do
    for _ in $(seq 300); do
        (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null && break
        sleep 0.1
    done
done

# cuDNN would warn at every step that it copies the LSTM's weights.
TORCH_CPP_LOG_LEVEL=ERROR "$TRAINER" train --run "$RUNS/$stage" --only "$stage" "${flags[@]}" \
    --alike Demon,HellKnight,Revenant --mirrored --device "$DEVICE" --loaders "$LOADERS" \
    "$@" "${worlds[@]}"
"$TRAINER" export --run "$RUNS/$stage" --out "$RUNS/$stage/bundle"
