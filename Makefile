export CGO_ENABLED = 0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
SCRIPT = planner/blueprint/internal/boot/script

.PHONY: build tools test demo lint

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/...

# Everything that needs the network, so that what follows can run without one.
tools: build
	go mod download
	bin/slipway-sandbox tools $(if $(BOOT),--boot $(BOOT))
	test/e2e/review/tools.sh

test: tools
	SLIPWAY_TEST_BIN="$(CURDIR)/bin/slipway" test/offline.sh go test ./...

demo: tools
	PATH="$(CURDIR)/bin:$$PATH" test/offline.sh slipway-sandbox run -- examples/demo.sh

lint:
	golangci-lint run ./...
	go vet ./...
	git ls-files -z '*.sh' .ci/run ':!$(SCRIPT)' | xargs -0 shellcheck
	cat $(SCRIPT)/*.sh | shellcheck -
