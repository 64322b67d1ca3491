# `make test` sets up and runs every check. It needs Rust, a C and a C++ compiler, and Python 3.11 or later.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

export PYTHONDONTWRITEBYTECODE := 1

.PHONY: test lint format test-rust clean

test: lint test-rust

lint: $(VENV)/ready
	cargo fmt --all --check
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy benches
	cargo clippy --locked --workspace --all-targets -- -D warnings

format: $(VENV)/ready
	cargo fmt --all
	$(BIN)/ruff format .

test-rust:
	cargo test --locked --no-fail-fast

$(VENV)/ready: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

clean:
	rm -rf $(VENV) target

# Real Kubernetes, for recordings and races. Neither is part of `make test`.
KUBE := $(HOME)/.cache/kube
export KUBE_BIN ?= $(KUBE)/bin

.PHONY: kubernetes

kubernetes: $(KUBE_BIN)/kube-scheduler

$(KUBE)/bin/kube-scheduler:
	micromamba create --yes --prefix $(KUBE) --channel conda-forge \
		kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd go
