# One set of flags for every build, test and lint, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false

KUBE_VERSION := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2 }' engine/go.mod)
KUBE_NUMBERS := $(subst ., ,$(KUBE_VERSION:v%=%))
ENGINE_LDFLAGS := -s -w $(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version, \
	-X $(package).gitVersion=$(KUBE_VERSION) -X $(package).gitMajor=$(word 1,$(KUBE_NUMBERS)) -X $(package).gitMinor=$(word 2,$(KUBE_NUMBERS)))

bin/slipway-engine: $(shell find engine -type f)
	go build -C engine -tags no_btrfs,no_devmapper,no_zfs -ldflags '-s -w' -o ../bin/slipway-engine.d/ tool ./cmd/pause ./cmd/web
	go build -C engine -tags no_btrfs,no_devmapper,no_zfs -ldflags '$(ENGINE_LDFLAGS)' -o ../$@ ./cmd/slipway-engine
