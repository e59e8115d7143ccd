#!/usr/bin/env bash
# Scan every GeoTIFF beneath a folder, and print those that failed: overnight.sh TILES RESULTS
# Run it again to go on where it stopped, and to scan the tiles that were added or replaced.
set -uo pipefail
status=0
for verb in cars segment; do
    find "$1" -name '*.tif' | sort |
        aerialscan "$verb" - -o "$2/" --skip-existing --json |
        jq -r 'select(.status == "failed") | "\(.layer) \(.source)"' || status=1
done
exit $status
