#!/bin/sh
# Writes internal/api/nodepb from api/node.
set -eu
cd "$(dirname "$0")/.."
buf generate api --path api/node --template api/node/buf.gen.yaml
