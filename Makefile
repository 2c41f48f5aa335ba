PREFIX ?= $(HOME)/.local
# `make install CARGO_FLAGS=--no-default-features` builds for the CPU alone.
CARGO_FLAGS ?=

TARGET := $(or $(CARGO_TARGET_DIR),target)
CPU_ONLY := --no-default-features -p rowfold-core -p rowfold-cpu -p rowfold -p rowfold-cli
PYTHON_FILES = $(shell git ls-files --cached --others --exclude-standard '*.py' '*.pyi')
PYTHON_SOURCE = $(foreach file,$(PYTHON_FILES),$(if $(findstring /tests/,/$(file)),,$(file)))

.PHONY: build install setup test test-all lint

build:
	cargo build --release --locked -p rowfold-cli $(CARGO_FLAGS)

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 "$(TARGET)/release/rowfold" "$(DESTDIR)$(PREFIX)/bin/rowfold"

setup:
	sh .ci/setup

# CubeCL is built once, optimised. The crates that do without it run a second time, with debug assertions.
test: setup
	cargo test --release --locked --workspace
	cargo test --locked $(CPU_ONLY)

# Every combination of types and targets, of which `make test` takes a subset.
test-all: export ROWFOLD_TEST_ALL = 1
test-all: test

lint: .venv/lint-installed
	cargo fmt --all --check
	.venv/bin/ruff check $(PYTHON_FILES)
	.venv/bin/ruff format --check $(PYTHON_FILES)
	.venv/bin/mypy $(PYTHON_SOURCE)
	cargo clippy --locked --all-targets $(CPU_ONLY) -- --deny warnings
	cargo clippy --locked --all-targets --workspace -- --deny warnings

.venv/lint-installed: .ci/requirements.txt
	test -x .venv/bin/pip || python3 -m venv .venv
	.venv/bin/pip install --quiet --requirement $<
	touch $@

# The benchmark: `make bench ARGS="--device cpu matrices/"`. See docs/benchmark.md.
.PHONY: bench
bench: .venv/bench-installed
	cargo build --release --locked -p rowfold-bench -p rowfold-cli --example rowfold-bench $(CARGO_FLAGS)
	"$(TARGET)/release/examples/rowfold-bench" --python .venv/bin/python --chart $(ARGS)

.venv/bench-installed: crates/rowfold-bench/python/requirements.txt
	test -x .venv/bin/pip || python3 -m venv .venv
	.venv/bin/pip install --quiet --requirement $<
	touch $@
