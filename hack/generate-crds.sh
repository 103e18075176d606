#!/bin/sh
# Writes the CRDs and the deep-copy methods from the types in internal/api.
set -eu
cd "$(dirname "$0")/.."
${CONTROLLER_GEN:-go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0} \
	object crd paths=./internal/api/v1alpha1 paths=./internal/api/slipway paths=./internal/api/clusterapi output:crd:dir=internal/store/crds
