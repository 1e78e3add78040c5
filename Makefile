SERVERS := test/servers/servers
FETCH := test/servers/fetch
SCRIPTS = .ci/run $(SERVERS) $(FETCH) test/servers/mapred $(shell find jobs test -name '*.sh')

# Packages to test or lint, and further flags for go test or the benchmark.
PKG ?= ./...
ARGS ?=
# For the long fault suite.
SEED ?= 1
COUNT ?= 120
# For each fuzz target.
FUZZTIME ?= 3m
# For the release archives.
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: build dist test faults fuzz lint lint-go lint-shell lint-python bench bench-scale bench-archive demo

build:
	CGO_ENABLED=0 go build -o bin/sluice ./cmd/sluice

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
	  name=sluice-$(VERSION)-$${platform%/*}-$${platform#*/}; \
	  CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} \
	    go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/$$name/ ./cmd/sluice; \
	  cp -R README.md CHANGELOG.md docs jobs dist/$$name; \
	  case $$platform in \
	    windows/*) (cd dist && python3 -m zipfile -c $$name.zip $$name) ;; \
	    *) tar -C dist -czf dist/$$name.tar.gz $$name ;; \
	  esac; \
	  rm -r dist/$$name; \
	done
	cd dist && sha256sum sluice-* >SHA256SUMS

test:
	$(FETCH) python >/dev/null
	$(SERVERS) with hdfs es -- env CGO_ENABLED=1 go test -race -p 2 -count=1 -timeout 30m $(ARGS) $(PKG)

faults:
	go test -count=1 -timeout 0 -v ./test/faults -run TestFaults -seed $(SEED) -faults $(COUNT) $(ARGS)

fuzz:
	grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' engine plugins | while IFS=': ' read -r file _ name; do \
	  go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit; \
	done

lint: lint-go lint-shell lint-python

lint-go:
	go vet $(PKG)
	tools=$$($(FETCH) golangci-lint) && "$$tools/bin/golangci-lint" run $(PKG)

lint-shell:
	tools=$$($(FETCH) shellcheck) && "$$tools/env/bin/shellcheck" -x $(SCRIPTS)

lint-python:
	tools=$$($(FETCH) python-linters) && venv=$$($(FETCH) python) && \
	"$$tools/bin/ruff" check --config bench/ruff.toml . && \
	"$$tools/bin/ruff" format --config bench/ruff.toml --check bench && \
	"$$tools/bin/mypy" --strict --python-executable "$$venv/bin/python" bench

bench: build
	venv=$$($(FETCH) python) && "$$venv/bin/python" -B -m bench $(ARGS)

bench-scale: build
	$(SERVERS) with hdfs -- python3 -B -m bench.scale

bench-archive: build
	SERVERS_HEAP=2g $(SERVERS) with hdfs es -- go run ./bench/archive $(ARGS)

demo: build
	$(SERVERS) with hdfs es -- jobs/demo/run.sh
