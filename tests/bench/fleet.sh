#!/usr/bin/env bash
# Sweeps, cold starts, scale-outs and alert storms. It builds the binary that it measures.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/tools/lib.sh
. "$here/../tools/lib.sh"

once python-handler python_env python-handler azure-identity==1.27.1 azure-mgmt-compute==39.1.0
cd "$here/../.."
cargo test --quiet --locked --release --workspace --test promises -- --ignored --nocapture --test-threads=1
