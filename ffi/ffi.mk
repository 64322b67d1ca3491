# libpodfit: its installation, tests and benchmark. The Makefile at the root includes this file.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
PYTHON ?= python3
OBJCOPY ?= objcopy
# The tests use each of these three where it is installed, and say what they leave out where it is not.
VALGRIND ?= $(if $(shell command -v valgrind),valgrind --quiet --error-exitcode=1 --leak-check=full \
	--suppressions=ffi/tests/valgrind.supp)
PKG_CONFIG ?= $(shell command -v pkg-config)
FFI_CXX ?= $(if $(shell command -v $(firstword $(CXX))),$(CXX))
CARGO_TARGET_DIR ?= target
# The tests use the dev profile, whose artifacts the Rust tests have built already.
FFI_CARGO ?= cargo build --locked --workspace --exclude podfit-benches

# The recordings that the Go scheduler must repeat. Each starts an API server of its own.
CASES ?= $(addprefix datasets/cases/,rules/guide-zone-spread.yaml rules/affinity-symmetry.yaml \
	rules/config-most-allocated.yaml preemption/preemption-pdb-victims.yaml policy/volumes-local-delayed.yaml \
	random/seed-1.json.gz)

CBINDGEN_VERSION := 0.29.2
CBINDGEN ?= $(CARGO_TARGET_DIR)/tools/bin/cbindgen

ffi_version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
ffi_abi := $(shell sed -n 's/.*define PODFIT_ABI_VERSION //p' ffi/include/podfit.h)
ffi_symbols := $(sort $(shell grep -oh 'fn podfit_[a-z_]*' ffi/src/*.rs | cut -c4-))
ffi_strict := -Wall -Wextra -Werror -pedantic
ffi_debug := $(abspath $(CARGO_TARGET_DIR))/debug/ffi
ffi_release := $(abspath $(CARGO_TARGET_DIR))/release/ffi

# $(call ffi_install,PROFILE,DESTDIR,PREFIX,LIBDIR). Cargo's static library exposes every symbol of Rust's runtime,
# which would clash with another Rust library in the host, so it is linked into one object that hides them.
define ffi_install
	install -d "$(2)$(3)/include" "$(2)$(4)/pkgconfig"
	install -m 644 ffi/include/podfit.h "$(2)$(3)/include"
	install -m 755 $(CARGO_TARGET_DIR)/$(1)/libpodfit_ffi.so "$(2)$(4)/libpodfit.so.$(ffi_abi).$(ffi_version)"
	ln -sf libpodfit.so.$(ffi_abi).$(ffi_version) "$(2)$(4)/libpodfit.so.$(ffi_abi)"
	ln -sf libpodfit.so.$(ffi_abi) "$(2)$(4)/libpodfit.so"
	@$(LD) -r -S --gc-sections --force-group-allocation $(ffi_symbols:%=-u %) \
		$(CARGO_TARGET_DIR)/$(1)/libpodfit_ffi.a -o $(CARGO_TARGET_DIR)/$(1)/podfit.o
	$(OBJCOPY) --wildcard --keep-global-symbol='podfit_*' -R .llvmbc -R .llvmcmd $(CARGO_TARGET_DIR)/$(1)/podfit.o
	$(RM) "$(2)$(4)/libpodfit.a" && $(AR) rcs "$(2)$(4)/libpodfit.a" $(CARGO_TARGET_DIR)/$(1)/podfit.o
	sed -e 's|@PREFIX@|$(3)|; s|@LIBDIR@|$(4)|; s|@VERSION@|$(ffi_version)|' ffi/podfit.pc.in \
		> "$(2)$(4)/pkgconfig/podfit.pc"
endef

# A path as given on the command line, where the shell may have left `~` alone, made absolute.
ffi_path = $(shell realpath -ms "$(subst ~/,$(HOME)/,$(1))")
# $(call ffi_link,FOLDER): the flags to use the copy that is installed there.
ffi_link = -I$(1)/include -L$(1)/lib -lpodfit -Wl,-rpath,$(1)/lib
ffi_pkg = PKG_CONFIG_PATH=$(ffi_debug)/lib/pkgconfig $(PKG_CONFIG) podfit
ffi_gang = $(ffi_debug)/gang | diff -u ffi/tests/gang.txt -
ffi_cc = $(CC) -std=c99 -O2 -g $(ffi_strict)

.PHONY: install header ffi-test ffi-churn ffi-bench ffi-latency ffi-scheduler ffi-debug ffi-release ffi-release-build

install: ffi-release-build ## Install libpodfit, podfit.h and podfit.pc under PREFIX
	$(call ffi_install,release,$(DESTDIR),$(call ffi_path,$(PREFIX)),$(call ffi_path,$(LIBDIR)))

header: $(CBINDGEN) ## Generate ffi/include/podfit.h
	$(CBINDGEN) --quiet --config ffi/cbindgen.toml ffi/src/lib.rs --output ffi/include/podfit.h

ffi-test: ffi-debug $(CBINDGEN) ## Test libpodfit as installed
	$(CBINDGEN) --quiet --config ffi/cbindgen.toml ffi/src/lib.rs | diff -u ffi/include/podfit.h - \
		|| { echo 'podfit.h is stale: run `make header`'; exit 1; }
	$(ffi_cc) -fsyntax-only -x c ffi/include/podfit.h
	ffi/tests/exports.sh $(ffi_debug)/lib libpodfit.so.$(ffi_abi) $(ffi_symbols)
	$(ffi_cc) -pthread -DVERSION='"$(ffi_version)"' ffi/tests/api/*.c ffi/tests/support.c \
		$(call ffi_link,$(ffi_debug)) -o $(ffi_debug)/api
	$(VALGRIND) $(ffi_debug)/api
	$(ffi_cc) ffi/examples/gang.c $(call ffi_link,$(ffi_debug)) -o $(ffi_debug)/gang && $(ffi_gang)
	$(ffi_cc) ffi/examples/policy.c $(call ffi_link,$(ffi_debug)) -o $(ffi_debug)/policy
	test "$$($(ffi_debug)/policy)" = small
	$(ffi_cc) ffi/tests/churn.c ffi/tests/support.c $(call ffi_link,$(ffi_debug)) -o $(ffi_debug)/churn
	$(ffi_debug)/churn 100000
ifeq ($(VALGRIND),)
	@echo 'No valgrind: memory was not checked.'
endif
ifeq ($(FFI_CXX),)
	@echo 'No C++ compiler: podfit.h was not tried from C++.'
else
	$(FFI_CXX) -std=c++17 $(ffi_strict) -fsyntax-only -x c++ ffi/include/podfit.h
	$(FFI_CXX) -std=c++17 $(ffi_strict) -x c++ ffi/examples/gang.c $(call ffi_link,$(ffi_debug)) -o $(ffi_debug)/gang
	$(ffi_gang)
endif
ifeq ($(PKG_CONFIG),)
	@echo 'No pkg-config: podfit.pc and static linking were not tried.'
else
	$(ffi_cc) ffi/examples/gang.c $$($(ffi_pkg) --cflags --libs) -Wl,-rpath,$(ffi_debug)/lib -o $(ffi_debug)/gang
	$(ffi_gang)
	$(ffi_cc) -static ffi/examples/gang.c $$($(ffi_pkg) --static --cflags --libs) -o $(ffi_debug)/gang
	$(ffi_gang)
endif

ffi-churn: ffi-release ## Compare a handle with a fresh one after a million random changes
	$(ffi_cc) ffi/tests/churn.c ffi/tests/support.c $(call ffi_link,$(ffi_release)) -o $(ffi_release)/churn
	$(ffi_release)/churn 1000000

ffi-bench: ffi-release ## Time calls from C, beside kube-scheduler if KUBE_BIN is set
	cargo build --locked --release -p podfit
	$(ffi_cc) ffi/benches/calls.c ffi/tests/support.c $(call ffi_link,$(ffi_release)) -o $(ffi_release)/calls
	PYTHONPATH=benches/oracle $(PYTHON) ffi/benches/calls.py $(ffi_release)/calls $(CARGO_TARGET_DIR)/release/podfit

ffi-latency: ffi-release ## Time the placement after each kind of event, on NODES nodes
	$(CC) -O2 ffi/benches/latency.c $(call ffi_link,$(ffi_release)) -o $(ffi_release)/latency
	$(ffi_release)/latency $(NODES)

ffi-scheduler: ffi-debug ## Test the Go package, and run its scheduler against a real API server; needs KUBE_BIN and Go
	export PATH="$$PATH:$(KUBE_BIN)" CC="$(CC)" CGO_ENABLED=1 GOPROXY=off PKG_CONFIG_PATH=$(ffi_debug)/lib/pkgconfig \
		&& test -z "$$(gofmt -l ffi)" && cd ffi/go && go test -ldflags='-r $(ffi_debug)/lib' . \
		&& cd ../examples/scheduler && go vet . && go build -ldflags='-r $(ffi_debug)/lib' -o $(ffi_debug)/scheduler .
	PYTHONPATH=benches/oracle $(PYTHON) ffi/tests/scheduler.py $(ffi_debug)/scheduler $(CASES)

ffi-debug:
	$(FFI_CARGO)
	$(call ffi_install,debug,,$(ffi_debug),$(ffi_debug)/lib)

ffi-release: ffi-release-build
	$(call ffi_install,release,,$(ffi_release),$(ffi_release)/lib)

ffi-release-build:
	cargo build --locked --release -p podfit-ffi

$(CARGO_TARGET_DIR)/tools/bin/cbindgen:
	cargo install --locked --debug --root $(CARGO_TARGET_DIR)/tools cbindgen@$(CBINDGEN_VERSION)
