SERVERS := test/servers/servers
FETCH := test/servers/fetch
SCRIPTS = .ci/run $(SERVERS) $(FETCH) test/servers/mapred $(shell find jobs test -name '*.sh')

# Packages to test or lint, and further flags for go test or the benchmark.
PKG ?= ./...
ARGS ?=
# For the long fault suite.
SEED ?= 1
COUNT ?= 120

.PHONY: build test faults lint lint-go lint-shell lint-python bench bench-scale demo

build:
	CGO_ENABLED=0 go build -o bin/sluice ./cmd/sluice

test:
	$(FETCH) python >/dev/null
	$(SERVERS) with hdfs es -- env CGO_ENABLED=1 go test -race -p 2 -count=1 -timeout 30m $(ARGS) $(PKG)

faults:
	go test -count=1 -timeout 0 -v ./test/faults -run TestFaults -seed $(SEED) -faults $(COUNT) $(ARGS)

lint: lint-go lint-shell lint-python

lint-go:
	go vet $(PKG)
	tools=$$($(FETCH) linters) && "$$tools/env/bin/golangci-lint" run $(PKG)

lint-shell:
	tools=$$($(FETCH) linters) && "$$tools/env/bin/shellcheck" -x $(SCRIPTS)

lint-python:
	tools=$$($(FETCH) python-linters) && venv=$$($(FETCH) python) && \
	"$$tools/bin/ruff" check --config bench/ruff.toml . && \
	"$$tools/bin/ruff" format --config bench/ruff.toml --check bench && \
	"$$tools/bin/mypy" --strict --python-executable "$$venv/bin/python" bench

bench: build
	venv=$$($(FETCH) python) && "$$venv/bin/python" -B -m bench $(ARGS)

bench-scale: build
	$(SERVERS) with hdfs -- python3 -B -m bench.scale

demo: build
	$(SERVERS) with hdfs es -- jobs/demo/run.sh
