#!/bin/bash
# with-worlds.sh COUNT FIRST_PORT COMMAND...: runs an evaps-train command with so many worlds.
# They are ViZDoom, unless SIMULATOR is `rover`.
set -euo pipefail
count=$1 first=$2 simulator=${SIMULATOR:-doom}
shift 2

# Each world stops when its standard input closes, as it does when this script ends.
worlds=()
for port in $(seq "$first" $((first + count - 1))); do
    key=worlds/$simulator-$port endpoint=tcp/127.0.0.1:$port
    # shellcheck disable=SC2034
    exec {input}> >(exec "${SIM_PYTHON:-.venv/bin/python}" -m evaps_sim --key "$key" \
        --simulator "$simulator" --listen "$endpoint" --exit-with-stdin >/dev/null)
    worlds+=(--world "$key" --connect "$endpoint")
done
for port in $(seq "$first" $((first + count - 1))); do
    for _ in $(seq 300); do
        (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null && break
        sleep 0.1
    done
done
# The worlds' own engines start after their ports open.
sleep 2
"$@" "${worlds[@]}"
