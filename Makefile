# One set of flags for every build, test and lint, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath
# The linter's cache holds absolute paths, which under -trimpath another checkout would take for its own.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin:/sbin

PREFIX ?= /usr/local
VERSION ?= $(shell sed -n 's/^var Version = "\(.*\)"/\1/p' internal/version/version.go)
# What make dist packages, and where. Linux gets everything, and other systems the client.
PLATFORMS ?= linux/amd64
DIST ?= dist
# The programs of another platform go into a folder beneath bin.
BIN := bin
# make demo names each package as it is compiled; a cold build takes minutes.
BUILD ?= go build

KUBE_VERSION := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2 }' engine/go.mod)
KUBE_NUMBERS := $(subst ., ,$(KUBE_VERSION:v%=%))
ENGINE_FLAGS := -tags no_btrfs,no_devmapper,no_zfs
ENGINE_LDFLAGS := -s -w $(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version, \
	-X $(package).gitVersion=$(KUBE_VERSION) -X $(package).gitMajor=$(word 1,$(KUBE_NUMBERS)) -X $(package).gitMinor=$(word 2,$(KUBE_NUMBERS)))

.PHONY: build demo test test-quick test-cluster soak fuzz bench lint tools generate install clean dist test-race test-vm $(BIN)/slipway

build: $(BIN)/slipway-engine $(BIN)/slipway

$(BIN)/slipway:
	@echo "Building $@"
	@$(BUILD) -ldflags '-s -w -X slipway.dev/slipway/internal/version.Version=$(VERSION)' -o $(BIN)/ ./cmd/slipway

$(BIN)/slipway-engine: $(shell find engine -type f)
	@echo "Building $@ (Kubernetes $(KUBE_VERSION); about 16 CPU-minutes the first time)"
	@cd engine && $(BUILD) $(ENGINE_FLAGS) -ldflags '-s -w' -o ../$(BIN)/slipway-engine.d/ tool ./cmd/pause ./cmd/web ./cmd/task-runtime
	@cd engine && $(BUILD) $(ENGINE_FLAGS) -ldflags '$(ENGINE_LDFLAGS)' -o ../$@ ./cmd/slipway-engine
	@touch $@

demo:
	@hack/packages.sh run
	@$(MAKE) --no-print-directory build BUILD='$(CURDIR)/hack/progress.sh go build -v'
	@hack/demo.sh

# The clients and servers that the tests run.
tools:
	@hack/packages.sh test
	@hack/tools.sh

# The tests start real clusters, which the result cache knows nothing of.
test: tools build
	go test -count=1 -p 2 -timeout 45m ./...

# Not the scenarios in test/, which are slow to link and nearly all need a cluster.
test-quick:
	go test -short ./internal/...

# The scenarios that need a node, through the built programs, with the long ones that test leaves out.
test-cluster: tools build
	SLIPWAY_LONG_TESTS=1 go test -count=1 -p 1 -timeout 90m ./test/...

# The packages that run goroutines, and then the scenarios with the program itself under the detector, which needs cgo.
RACING := $(addprefix ./internal/,app/... appset/... apply/... auth/... cli/... cluster/... fair/... fleet/... live/... release/... render/... script/... server/... service/controller source/... worker/...)
test-race: tools build
	# Static, since a scenario runs it in an image with no C library.
	CGO_ENABLED=1 go build -race -ldflags '-linkmode external -extldflags -static' -o bin/race/ ./cmd/slipway
	ln -sf ../slipway-engine ../slipway-engine.d bin/race/
	CGO_ENABLED=1 go test -race -count=1 -p 2 -timeout 60m $(RACING)
	SLIPWAY_BIN=$(CURDIR)/bin/race/slipway go test -count=1 -p 1 -timeout 60m ./test/faults ./test/fleet ./test/release ./test/stack

# The Debian package on systemd and cgroup v2, in a virtual machine. ACCEL=kvm is faster, where that works.
test-vm: build
	@hack/packages.sh vm
	@$(MAKE) --no-print-directory dist PLATFORMS=linux/amd64
	hack/vm-disk.sh .tools/vm
	go test -count=1 -v -timeout 4h ./test/vm -accel $(or $(ACCEL),tcg) -machine $(CURDIR)/.tools/vm -deb $(abspath $(DIST))/slipway_$(VERSION)_amd64.deb

# The fault test of docs/promises.md at length. A SEED of 0 picks one.
SOAK ?= 30m
SEED ?= 0
soak: tools build
	go test -count=1 -v -timeout 0 -run TestPromises ./test/faults -soak $(SOAK) -seed $(SEED)

# Each fuzz target in turn. make test runs only their seeds.
FUZZTIME ?= 30s
fuzz:
	hack/fuzz.sh $(FUZZTIME)

bench: tools build
	go test -run '^$$' -bench . -benchtime 1x -p 1 -timeout 45m ./test/...
	go test -run '^$$' -bench . -p 1 ./internal/...

lint: tools
	go vet ./...
	cd engine && go vet $(ENGINE_FLAGS) ./...
	golangci-lint run ./...
	cd engine && golangci-lint run --config ../.golangci.yml --build-tags $(word 2,$(ENGINE_FLAGS)) ./...

generate: tools
	for script in hack/generate-*.sh; do $$script || exit; done

HOST = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
folder = $(if $(filter $(HOST),$1),bin,bin/$(subst /,-,$1))
programs = $(if $(filter linux/%,$1),build,$(call folder,$1)/slipway)

dist: bin/slipway
	@$(foreach p,$(PLATFORMS),GOOS=$(patsubst %/,%,$(dir $p)) GOARCH=$(notdir $p) $(MAKE) --no-print-directory BIN=$(call folder,$p) $(call programs,$p) &&) true
	@go run ./hack/dist -version '$(VERSION)' -out '$(DIST)' -engine-tags $(word 2,$(ENGINE_FLAGS)) $(foreach p,$(PLATFORMS),$p=$(call folder,$p))

# Under sudo, Go may be off the PATH and its cache cold, so programs that are up to date are taken as they are.
install: bin/slipway-engine $(if $(shell test -x bin/slipway && test -z "$$(find cmd internal go.mod -newer bin/slipway)" || echo stale),bin/slipway)
	install -d '$(DESTDIR)$(PREFIX)/bin/slipway-engine.d'
	install bin/slipway bin/slipway-engine '$(DESTDIR)$(PREFIX)/bin'
	install bin/slipway-engine.d/* '$(DESTDIR)$(PREFIX)/bin/slipway-engine.d'

clean:
	rm -rf bin dist .tools
