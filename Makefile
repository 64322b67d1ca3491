# `make test` sets up and runs every check. It needs Rust, a C compiler, and Python 3.11 or later.
# The C tests also use valgrind, pkg-config and a C++ compiler, where those are installed.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CARGO_TARGET_DIR ?= target

# Only the modules that are imported get compiled, once, and outside the sources.
export PYTHONPYCACHEPREFIX := $(abspath $(CARGO_TARGET_DIR))/pycache

.PHONY: test lint format test-rust test-cases test-compatibility test-python clean

test: lint test-rust test-cases test-compatibility test-python ffi-test

lint: $(VENV)/ready
	cargo fmt --all --check
	rustfmt --check --edition 2024 fuzz/*.rs fuzz/fuzz_targets/*.rs
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy .ci benches ffi/benches python/podfit
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked -p podfit-ffi -p podfit --no-default-features --lib --test embedder -- -D warnings
	tree=$$(cargo tree --locked -p podfit-ffi --edges normal,build --prefix none) \
		&& ! echo "$$tree" | grep -E '^(clap|libmimalloc-sys|microlp|minijinja|tar|zip) ' \
		|| { echo 'libpodfit must build without the crates of optional features'; exit 1; }

format: $(VENV)/ready
	cargo fmt --all
	rustfmt --edition 2024 fuzz/*.rs fuzz/fuzz_targets/*.rs
	$(BIN)/ruff format .

test-rust:
	cargo test --locked --workspace --exclude podfit-benches --no-fail-fast

# Naming the same packages as the tests do gives the same features, so nothing is compiled again.
test-cases:
	cargo build --locked --workspace --exclude podfit-benches --bins
	$(PYTHON) benches/oracle/check.py $(CARGO_TARGET_DIR)/debug/podfit datasets/cases
	$(PYTHON) benches/oracle/timelines.py check $(CARGO_TARGET_DIR)/debug/podfit datasets/timelines

test-compatibility: $(VENV)/ready
	cargo build --locked --workspace --exclude podfit-benches --bins
	PATH="$(abspath $(BIN)):$$PATH" .ci/compatibility $(CARGO_TARGET_DIR)/debug/podfit

test-python: $(VENV)/ready
	$(RM) -r $(CARGO_TARGET_DIR)/wheels
	$(BIN)/maturin build --locked --manifest-path python/Cargo.toml --interpreter $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps $(CARGO_TARGET_DIR)/wheels/*.whl
	$(BIN)/python -m mypy.stubtest podfit._native
	$(BIN)/pytest --quiet python

$(VENV)/ready: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	touch $@

clean:
	$(RM) -r $(VENV) $(CARGO_TARGET_DIR)

include ffi/ffi.mk

# Checks that take too long for `make test`, or need more tools.
FUZZ_SECONDS ?= 600
# It must know the format of this compiler's rustdoc.
SEMVER_CHECKS_VERSION ?= 0.51.0

.PHONY: test-embedder test-semver test-installs test-alerts fuzz

# The other tests get every feature, since Cargo unites those of the workspace. This builds the engine once more.
test-embedder:
	cargo test --locked -p podfit --no-default-features --test embedder

test-semver:
	cargo install --locked --debug --root $(CARGO_TARGET_DIR)/tools cargo-semver-checks@$(SEMVER_CHECKS_VERSION)
	PATH="$(abspath $(CARGO_TARGET_DIR))/tools/bin:$$PATH" .ci/compatibility . rust

test-installs: $(VENV)/ready
	.ci/installs

# It needs promtool, which comes with Prometheus.
test-alerts:
	promtool check rules docs/alerts.yaml
	cargo run --quiet --locked -- audit datasets/examples/shop --rule skew -o prometheus | promtool check metrics

# It needs cargo-fuzz.
fuzz:
	fuzz/run $(FUZZ_SECONDS)

# Real Kubernetes, for recordings and races. None of this is part of `make test`.
KUBE := $(HOME)/.cache/kube
export KUBE_BIN ?= $(KUBE)/bin

BENCH ?= race scheduler_perf growth threads versions million cliffs gpus dump planning policies

.PHONY: kubernetes bench bench-fgd bench-release bench-python

bench: $(VENV)/ready $(if $(filter race scheduler_perf,$(BENCH)),kubernetes)
	cargo build --locked --release -p podfit -p podfit-benches
	PYTHONPATH=benches/oracle $(BIN)/python benches/run.py $(CARGO_TARGET_DIR)/release/podfit $(BENCH)

# A release is built beside this tree, and the two run in turn.
RELEASE ?= fe8f795
release_tree := $(abspath $(CARGO_TARGET_DIR))/release-$(RELEASE)

bench-release: $(release_tree)/target/release/podfit $(VENV)/ready
	cargo build --locked --release
	PYTHONPATH=benches/oracle $(BIN)/python benches/compare.py $< $(CARGO_TARGET_DIR)/release/podfit $(COMPARE)

$(release_tree)/target/release/podfit:
	mkdir -p $(release_tree)
	git archive $(RELEASE) | tar -x -C $(release_tree)
	cd $(release_tree) && cargo build --locked --release --target-dir target

bench-fgd:
	cargo build --locked --release -p podfit
	python3 benches/fgd.py $(CARGO_TARGET_DIR)/release/podfit $(TRACES)
	python3 benches/fgd.py $(CARGO_TARGET_DIR)/release/podfit $(TRACES) --against most-usable

bench-python: $(VENV)/ready
	cargo build --locked --release
	$(BIN)/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps ./python
	$(CARGO_TARGET_DIR)/release/podfit generate mixed --out $(CARGO_TARGET_DIR)/mixed.json
	$(BIN)/python benches/python_package.py $(CARGO_TARGET_DIR)/release/podfit $(CARGO_TARGET_DIR)/mixed.json

kubernetes: $(KUBE_BIN)/kube-scheduler

$(KUBE)/bin/kube-scheduler:
	micromamba create --yes --prefix $(KUBE) --channel conda-forge \
		kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4 etcd go
