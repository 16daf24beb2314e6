export CGO_ENABLED = 0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# The tested release of each minor version of Kubernetes, with commas.
MINORS = $(shell sed -n 's/.*Version: "\([0-9.]*\)", EndOfLife.*/\1/p' schemas/minors/minors.go | paste -sd,)

.PHONY: agent build tools minors short test e2e e2e-full e2e-vm conformance chaos recorded acceptance demo bench docs dist dist-check lint

# The builds of the agent that the CLI embeds. Go leaves one alone that is up to date.
AGENT := providers/agent/programs/slipway-node-$(shell sed -n 's/^const Version = "\(.*\)"$$/\1/p' schemas/node/*.go)
agent:
	rm -f $(filter-out $(AGENT)-amd64 $(AGENT)-arm64,$(wildcard providers/agent/programs/slipway-node-*))
	for arch in amd64 arm64; do \
		GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags '-s -w' -o $(AGENT)-$$arch ./cmd/slipway-node || exit; \
	done

build: agent
	go build -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/slipway ./cmd/slipway-sandbox

# Everything that needs the network, so that what follows can run without one.
tools: build
	go mod download
	bin/slipway-sandbox tools $(if $(BOOT),--boot $(BOOT)) $(if $(findstring full,$(TAGS)),--controllers) $(if $(KUBERNETES),--kubernetes-version $(KUBERNETES))
	test/e2e/review/tools.sh

# Records the flags, gates and APIs of each minor from its programs.
minors: KUBERNETES ?= $(MINORS)
minors: tools
	for version in $$(echo $(KUBERNETES) | tr , ' '); do schemas/minors/vocabulary/record.sh $$version || exit; done

# The quick tests, which need no other program, and how much of the rules they cover.
short:
	mkdir -p bin
	test/offline.sh go test -short -coverpkg=./planner/...,./schemas/...,./providers/nodes/... \
		-coverprofile=bin/short.cover ./...
	awk -v module="$$(go list -m)" -v folders='planner schemas providers/nodes' -v least=80 -f test/coverage.awk bin/short.cover

test: tools
	SLIPWAY_TEST_BIN="$(CURDIR)/bin/slipway" test/offline.sh go test ./...

# As root, the tests in files with the tag e2e, and no others. Two packages at a time, since a cluster also waits a lot.
e2e: TAGS = e2e
e2e-full: TAGS = e2e,full
e2e-full: KUBERNETES = $(MINORS)
e2e e2e-full: BOOT = machine
e2e e2e-full: tools
	test/internal/clients/tools.sh
	$(if $(findstring full,$(TAGS)),test/e2e/machine/release.sh)
	SLIPWAY_TEST_BIN="$(CURDIR)/bin/slipway" test/offline.sh test/tagged.sh $(TAGS) -v -count=1 -p=2 -timeout=3h

# As root, a control plane and then a worker in a virtual machine with Debian's cloud kernel.
e2e-vm: KUBERNETES = 1.37.2
e2e-vm: tools
	bin/slipway-sandbox tools --vm --kubernetes-version $(KUBERNETES)
	SLIPWAY_TEST_BIN="$(CURDIR)/bin/slipway" SLIPWAY_TEST_KUBERNETES=$(KUBERNETES) \
		test/offline.sh go test -tags=e2e,vm -run=RealKernel -v -count=1 -timeout=2h ./test/e2e/machine

# As root, upstream's conformance tests against a cluster of three machines. FOCUS is a regular expression for some of them.
conformance: tools
	bin/slipway-sandbox tools --conformance
	SLIPWAY_TEST_BIN="$(CURDIR)/bin/slipway" SLIPWAY_TEST_FOCUS='$(FOCUS)' \
		test/offline.sh go test -tags=e2e,conformance -run=Conformance -v -count=1 -timeout=3h ./test/e2e/machine

# Kills before and after every call, and the rest of docs/reliability.md. Much of it is waiting, so more runs at once than there are cores.
chaos: tools
	SLIPWAY_TEST_BIN="$(CURDIR)/bin/slipway" test/offline.sh go test -tags=e2e,chaos -skip=Sample -v -count=1 -parallel=6 -timeout=2h ./test/e2e/chaos

# Replays traffic that was recorded at Google, and fails without it. SLIPWAY_RECORDED names its folder.
recorded: build
	SLIPWAY_TEST_BIN="$(CURDIR)/bin/slipway" test/offline.sh go test -tags=recorded -v -count=1 ./test/recorded

# Makes a cluster in a Google project of yours, and destroys it. See docs/first-cluster.md.
acceptance: tools
	test/acceptance.sh '$(PROJECT)' '$(ZONE)' '$(API_ACCESS)'

demo: tools
	PATH="$(CURDIR)/bin:$$PATH" test/offline.sh slipway-sandbox run -- examples/demo.sh

# The table of test/bench/README.md. BENCH takes flags, as in BENCH='-rows plan-40,drift -runs 9'.
bench: tools
	test/internal/clients/tools.sh opentofu helm
	go build -o bin/ ./test/bench
	test/offline.sh bin/bench $(BENCH)

docs: build
	bin/slipway manual docs/reference

dist:
	goreleaser=$$(.ci/tool goreleaser 2.11.2 github.com/goreleaser/goreleaser/v2) && \
	"$$goreleaser" release --clean --parallelism=1 --timeout=2h --skip=publish $$(git describe --exact-match --tags >/dev/null 2>&1 || echo --snapshot)

# As root, after make dist.
dist-check: tools
	test/offline.sh test/install.sh

lint:
	lint=$$(.ci/tool golangci-lint 2.12.2 github.com/golangci/golangci-lint/v2/cmd/golangci-lint) && "$$lint" run ./...
	go vet ./...
	git ls-files -z '*.sh' .ci | xargs -0 shellcheck
