#!/bin/bash
# Trains the shipped bundle in ViZDoom, on one GPU and 16 cores: `bundle.sh first` trains the
# synthesizer beside the look-ahead, and `bundle.sh second` repair beside perception. Each ends with
# a bundle in $RUN/bundle, and resumes when it is run again. Further arguments go to `evaps-train
# train`, such as `--from BUNDLE` to begin the second part from the first one's bundle.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${TRAINER:=target/release/evaps-train}" "${RUN:=runs/shipped}" "${PRESET:=large}"

jobs=() more=("${@:2}")
# cuDNN warns at every step that it copies the LSTM's weights.
hush() { grep --line-buffered -v 'RNN module weights' >&2; }
# train STAGE WORLDS FIRST_PORT FLAGS...: starts a stage, and returns once the run has noted it.
train() {
    scripts/with-worlds.sh "$2" "$3" "$TRAINER" train --run "$RUN" --preset "$PRESET" --only "$1" \
        --alike Demon,HellKnight,Revenant --mirrored "${@:4}" "${more[@]}" 2> >(hush) &
    jobs+=($!)
    while kill -0 $! 2>/dev/null && ! grep -qs -- "--only $1" "$RUN/run.json"; do sleep 0.2; done
}

scenes=(--scenes 2000 --steps-per-scene 400)
case ${1:-} in
first)
    train synthesizer 8 7450 --minutes "${MINUTES:-5.5}" --loaders 5 "${scenes[@]}"
    train look-ahead 4 7470 --minutes "${MINUTES:-5.3}" --loaders 2 --pictures 30000
    ;;
second)
    train repair 4 7450 --minutes "${MINUTES:-1.5}" --loaders 8 "${scenes[@]}" --pictures 12000
    train perception 4 7470 --minutes "${MINUTES:-1.5}" --loaders 2 --pictures 150000
    ;;
*)
    echo "error: name the part: first or second" >&2
    exit 2
    ;;
esac
for job in "${jobs[@]}"; do wait "$job"; done
"$TRAINER" export --run "$RUN" --out "$RUN/bundle"
