#!/bin/bash
# bundle.sh PART FLAGS...: trains a part of the shipped bundles, and resumes when it is run again.
#
#   first    ViZDoom's synthesizer beside its look-ahead, in six minutes of one GPU and 16 cores
#   second   ViZDoom's perception and repair, in 45 minutes of one core
#   rover    the rover's data set and its three networks, in half an hour of one core
#
# Each ends with a bundle in $RUN/bundle. FLAGS go to `evaps-train train`, such as `--from BUNDLE` to
# begin the second part from the first one's bundle.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${TRAINER:=target/release/evaps-train}"
more=("${@:2}")

# cuDNN warns at every step that it copies the LSTM's weights.
hush() { grep --line-buffered -v 'RNN module weights' >&2; }

# train STAGE WORLDS FIRST_PORT FLAGS...: a world outlives its command a little, so no port is reused.
train() {
    scripts/with-worlds.sh "$2" "$3" "$TRAINER" train --run "$RUN" --preset "$PRESET" --only "$1" \
        "${robot[@]}" "${@:4}" "${more[@]}" 2> >(hush)
}

if [ "${1:-}" = rover ]; then
    : "${RUN:=runs/rover}" "${PRESET:=small}"
    export SIMULATOR=rover
    robot=(--data benchmark/rover --mirrored)
else
    : "${RUN:=runs/shipped}" "${PRESET:=shipped}"
    robot=(--alike "Demon,HellKnight,Revenant" --mirrored)
fi

case ${1:-} in
first)
    train synthesizer 8 7450 --minutes "${MINUTES:-5.5}" --loaders 5 --scenes 2000 --steps-per-scene 400 &
    synthesizer=$!
    # Both stages write the run's record, so the second waits until the first has.
    while kill -0 $synthesizer 2>/dev/null && ! grep -qs -- "--only synthesizer" "$RUN/run.json"; do
        sleep 0.2
    done
    train look-ahead 4 7470 --minutes "${MINUTES:-5.3}" --loaders 2 --pictures 30000
    wait $synthesizer
    ;;
second)
    train perception 1 7480 --pictures 30000 ${MINUTES:+--minutes "$MINUTES"}
    train repair 1 7481 ${MINUTES:+--minutes "$MINUTES"}
    ;;
rover)
    scripts/with-worlds.sh 1 7490 "$TRAINER" generate --data benchmark/rover --domain rover-world \
        --tasks 12000 600 1200 --scenes 64 60 120
    train synthesizer 1 7491 --samples 160000 --scenes 1000 --steps-per-scene 60
    train look-ahead 1 7492 --samples 20000 --pictures 2000
    train repair 1 7493 --samples 15000 --pictures 6000
    ;;
*)
    echo "error: name the part: first, second or rover" >&2
    exit 2
    ;;
esac
"$TRAINER" export --run "$RUN" --out "$RUN/bundle"
