#!/usr/bin/env bash
# Count cars by colour: count_colors.sh SCENE...
set -euo pipefail
aerialscan cars "$@" -o - | jq -r .properties.color | sort | uniq -c | sort -rn
