#!/bin/sh
# Runs one of the page's npm scripts (lint, test or bench), with the tools that it needs.
set -eu
cd "$(dirname "$0")/../crates/daemon/page"

if ! command -v npm >/dev/null; then
    echo "skipped the page's $1: it needs Node.js 18.18 or later, and npm" >&2
    [ "${EVAPS_NO_SKIP:-}" != 1 ]
    exit
fi
if ! cmp -s package-lock.json node_modules/.installed; then
    npm ci --ignore-scripts --no-audit --no-fund
    cp package-lock.json node_modules/.installed
fi
script=$1
shift
exec npm run --silent "$script" -- "$@"
