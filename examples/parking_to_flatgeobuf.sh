#!/usr/bin/env bash
# Save the parking lots of 500 m² or more in another format: parking_to_flatgeobuf.sh OUT.fgb SCENE...
set -euo pipefail
aerialscan segment "${@:2}" -o - |
    jq -c 'select(.properties.class == "parking" and .properties.area_m2 >= 500)' |
    ogr2ogr -f FlatGeobuf -nln parking "$1" 'GeoJSONSeq:/vsistdin?buffer_limit=-1'
