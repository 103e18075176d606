#!/bin/sh
# Compiles api/**/*.proto into the descriptor set that the server embeds.
# The first argument, if any, is another file to write.
set -eu
root=$(dirname "$0")/..
buf build "$root/api" --exclude-path "$root/api/node" --as-file-descriptor-set --exclude-source-info -o "${1:-$root/internal/api/argo/api.binpb}"
