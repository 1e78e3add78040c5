#!/usr/bin/env bash
# CSV on HDFS -> search index -> Parquet on HDFS. "make demo" starts the servers and calls this.
set -euo pipefail
cd "$(dirname "$0")/../.."

sluice=${SLUICE:-bin/sluice}
dir=${DEMO_DIR:-/demo}
variables=(-D "hdfs=$SLUICE_TEST_HDFS" -D "dir=$dir" -D "es=$SLUICE_TEST_ES" -D "index=${DEMO_INDEX:-orders}")
fs() { test/servers/servers fs "$@"; }
step() { printf '\n== %s\n' "$1"; }

step "Put a CSV file on HDFS"
fs -mkdir -p "$dir/csv"
fs -put -f jobs/data/orders.csv "$dir/csv"

step "Load it into an index"
"$sluice" run "${variables[@]}" jobs/demo/csv-to-index.json

step "Export the index as Parquet"
"$sluice" run "${variables[@]}" jobs/demo/index-to-parquet.json

step "The result"
fs -ls "$dir/parquet"
"$sluice" preview "${variables[@]}" jobs/demo/show.json
