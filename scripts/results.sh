#!/bin/bash
# Scores a bundle for benchmark/results: `scripts/with-worlds.sh 2 7450 scripts/results.sh`.
# The engines `search` and `prior` use no network, so their results stay as they are.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${TRAINER:=target/release/evaps-train}" "${MODELS:=models}"
worlds=("$@")

score() {
    echo "$SECONDS s: $*" >&2
    "$TRAINER" eval "$@" --alike Demon,HellKnight,Revenant --mirrored --out benchmark/results \
        "${worlds[@]}" >/dev/null
}

score --models "$MODELS" --engine full --budget 0,5,10,30,1000
score --models "$MODELS" --engine full --without look-ahead --budget 0,5,10
score --models "$MODELS" --engine full --without edits --budget 5
score --models "$MODELS" --engine evaps --budget 10,30,200
score --models "$MODELS" --engine evaps --thorough --budget 200
score --models "$MODELS" --engine evaps --without edits --budget 200

"$TRAINER" train --run runs/blind --from "$MODELS" --without frames --only look-ahead \
    --pictures 2700 --samples 52000 "${worlds[@]}"
score --run runs/blind --engine full --without frames --budget 5
