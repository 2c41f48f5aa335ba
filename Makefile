PREFIX ?= $(HOME)/.local
# `make install CARGO_FLAGS=--no-default-features` builds for the CPU alone.
CARGO_FLAGS ?=

TARGET := $(or $(CARGO_TARGET_DIR),target)
CPU_ONLY := --no-default-features -p rowfold-core -p rowfold-cpu -p rowfold -p rowfold-cli
PYTHON_FILES = $(shell git ls-files --cached --others --exclude-standard '*.py' '*.pyi')
PYTHON_SOURCE = $(foreach file,$(PYTHON_FILES),$(if $(findstring /tests/,/$(file)),,$(file)))

.PHONY: build install setup test test-all test-card lint

build:
	cargo build --release --locked -p rowfold-cli -p rowfold-capi -p rowfold-hip $(CARGO_FLAGS)

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 "$(TARGET)/release/rowfold" "$(DESTDIR)$(PREFIX)/bin/rowfold"
	cargo run --release --locked -p rowfold-interface --example install -- "$(TARGET)/release" "$(DESTDIR)$(PREFIX)"

setup:
	sh .ci/setup

# CubeCL is built once, optimised. The crates that do without it run a second time, with debug assertions.
test: setup
	cargo test --release --locked --workspace
	cargo test --locked $(CPU_ONLY)
	$(MAKE) test-python

# Every combination of types and targets, of which `make test` takes a subset.
test-all: export ROWFOLD_TEST_ALL = 1
test-all: test

# The tests on an NVIDIA card, which must be there, and then those that need one. See docs/development.md.
test-card: export ROWFOLD_TEST_DEVICES = cuda
test-card: setup
	cargo test --release --locked --workspace
	cargo test --release --locked --workspace --tests -- --ignored on_a_card
	$(MAKE) test-python PYTHON_BUILD=

lint: setup .venv/lint-installed
	cargo fmt --all --check
	.venv/bin/ruff check $(PYTHON_FILES)
	.venv/bin/ruff format --check $(PYTHON_FILES)
	.venv/bin/mypy $(PYTHON_SOURCE)
	cargo clippy --locked --all-targets $(CPU_ONLY) -p rowfold-python -p rowfold-capi -- --deny warnings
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

# The MPI benchmark, beside PETSc: `make bench-mpi ARGS="--ranks 1 2"`. See docs/mpi.md.
.PHONY: bench-mpi
bench-mpi: .venv/bench-mpi-installed
	sh .ci/setup --petsc
	cargo build --release --locked -p rowfold-mpi --example rowfold-mpi-bench $(CARGO_FLAGS)
	mpicc -O2 crates/rowfold-mpi/bench/petsc.c -o "$(TARGET)/petsc-bench" $$(pkg-config --cflags --libs petsc)
	PYTHONPATH=crates/rowfold-bench/python .venv/bin/python crates/rowfold-mpi/bench/scaling.py \
		--rowfold "$(TARGET)/release/examples/rowfold-mpi-bench" --petsc "$(TARGET)/petsc-bench" $(ARGS)

.venv/bench-mpi-installed:
	test -x .venv/bin/pip || python3 -m venv .venv
	.venv/bin/pip install --quiet scipy
	touch $@

# `make test`, with every emulated kernel also compiled for real cards. See docs/development.md.
COMPILERS := $(abspath $(TARGET))/compilers
.PHONY: test-targets
test-targets: export LD_LIBRARY_PATH := $(COMPILERS)/nvidia/cu13/lib$(LD_LIBRARY_PATH:%=:%)
test-targets: export ROCM_PATH := $(COMPILERS)/rocm
test-targets: export ROWFOLD_CROSS_COMPILE ?= sm_90,gfx90a,gfx942,gfx1100
test-targets: $(COMPILERS)/installed
	$(MAKE) test

$(COMPILERS)/installed:
	test -x .venv/bin/pip || python3 -m venv .venv
	.venv/bin/pip install --quiet --upgrade --target "$(COMPILERS)" 'nvidia-cuda-nvrtc==13.*'
	micromamba create --quiet --yes --prefix "$(COMPILERS)/rocm" --channel conda-forge hip-runtime-amd=6.3.3
	touch $@

# The Python package. Its tests take a CPU-only debug build, and with `PYTHON_BUILD=` the full one. See docs/python.md.
PYTHON_BUILD ?= --no-default-features --profile dev
PYTHON_ENV ?= .venv
INSTALL_PYTHON = PATH="$(abspath $(PYTHON_ENV))/bin:$$PATH" pip install --quiet --no-build-isolation --no-deps --force-reinstall .
.PHONY: test-python bench-python
test-python: $(PYTHON_ENV)/python-installed
	MATURIN_PEP517_ARGS="--locked $(PYTHON_BUILD)" $(INSTALL_PYTHON)
	$(PYTHON_ENV)/bin/pytest --quiet

bench-python: $(PYTHON_ENV)/python-installed
	MATURIN_PEP517_ARGS="--locked $(CARGO_FLAGS)" $(INSTALL_PYTHON)
	$(PYTHON_ENV)/bin/python crates/rowfold-python/bench.py $(ARGS)

$(PYTHON_ENV)/python-installed: crates/rowfold-python/requirements.txt
	test -x $(PYTHON_ENV)/bin/pip || python3 -m venv $(PYTHON_ENV)
	$(PYTHON_ENV)/bin/pip install --quiet --requirement $<
	touch $@

# `make test-targets` for one card of each vendor, with the Python tests in an environment that has PyTorch for the CPU.
TORCH_ENV := $(abspath $(TARGET))/torch
.PHONY: test-ci
test-ci: export ROWFOLD_TEST_LIBRARIES = torch
test-ci: export ROWFOLD_CROSS_COMPILE = sm_90,gfx90a
test-ci: $(TORCH_ENV)/installed
	$(MAKE) test-targets PYTHON_ENV="$(TORCH_ENV)"

$(TORCH_ENV)/installed:
	micromamba create --quiet --yes --prefix "$(TORCH_ENV)" --channel conda-forge python=3.12 pip pytorch-cpu
	touch $@

# The CPU back end's tests under valgrind. Debian's is too old, and none has a mode that flushes subnormals.
VALGRIND := $(abspath $(TARGET))/valgrind
.PHONY: test-memory
test-memory: export ROWFOLD_TEST_VALGRIND = 1
test-memory: $(VALGRIND)/installed
	cargo test --locked -p rowfold-cpu --lib \
		--config 'target."cfg(unix)".runner="$(VALGRIND)/bin/valgrind --quiet --fair-sched=yes --error-exitcode=1"' \
		-- --skip subnormals_survive

$(VALGRIND)/installed:
	micromamba create --quiet --yes --prefix "$(VALGRIND)" --channel conda-forge 'valgrind>=3.27'
	touch $@

# Compares the C headers with the vendors', from Debian's packages. They are only unpacked, and so hide nothing.
VENDOR := $(abspath $(TARGET))/vendor-headers
.PHONY: test-abi
test-abi: $(VENDOR)/usr
	ROWFOLD_VENDOR_HEADERS="$</include" cargo test --locked --no-default-features -p rowfold-capi -- --ignored vendors_headers

$(VENDOR)/usr:
	mkdir -p "$(VENDOR)"
	cd "$(VENDOR)" && apt-get download libhipsparse-dev librocsparse-dev libamdhip64-dev
	cd "$(VENDOR)" && for package in *.deb; do dpkg --extract "$$package" .; done
