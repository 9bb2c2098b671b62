#!/bin/bash
# Scores a bundle for benchmark/results: `scripts/with-worlds.sh 16 7450 scripts/results.sh`.
# The engines `search` and `prior` use no network, so their results stay as they are.
set -euo pipefail
cd "$(dirname "$0")/.."
while read -ra flags; do
    echo "$SECONDS s: ${flags[*]}" >&2
    "${TRAINER:-target/release/evaps-train}" eval --models "${MODELS:-models}" "${flags[@]}" \
        --alike Demon,HellKnight,Revenant --mirrored --out benchmark/results "$@" >/dev/null </dev/null
done <<'VARIANTS'
--engine full --budget 0,5,10,30,100,1000
--engine evaps --budget 10,30,100,1000
--engine full --without look-ahead --budget 0,5,10,30
--engine full --without frames --budget 0,5,10
--engine evaps --without repair --budget 10,30
--engine evaps --without frames --budget 10
--engine evaps --without observations --budget 10
--engine evaps --without alignment --budget 10
--engine full --pixel-noise 10 --budget 10
--engine full --pixel-noise 30 --budget 10
--engine full --percept-noise 10 --budget 30 --per-bucket 100
--engine full --state-noise 50 --budget 30 --per-bucket 100
VARIANTS
