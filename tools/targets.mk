# The targets that set a machine up. Each installs what is missing and then calls make again.
PYTHON ?= /usr/bin/python3
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

include tools/lint.mk

.PHONY: setup run

setup:
	$(QUIET)tools/packages install build $(filter deb,$(MAKECMDGOALS))

run: setup
	$(QUIET)$(SUBMAKE) all
	$(QUIET)tools/as-root $(BUILD)/wick agent $(ARGS)

# The tests' compilers and tools, under their plain names and usable by root.
LINKED_TOOLS := bpftool clang clang++ go ld.lld llvm-symbolizer perf rustc
TEST_ENVIRONMENT = PATH="$(abspath $(BUILD)/bin):$$PATH:/usr/sbin:/sbin" PYTHONDONTWRITEBYTECODE=1 \
	WICK=$(abspath $(BUILD)/wick) KUBERNETES_SERVICE_HOST=
E2E = $(PYTHON) -m pytest $(PYTEST_ARGS)

.PHONY: linked-tools test test-e2e

linked-tools:
	$(QUIET)mkdir -p $(BUILD)/bin && for name in $(LINKED_TOOLS); do \
		if path=$$(tools/find-tool $$name); then ln -sf "$$path" $(BUILD)/bin/$$name; fi; done

test:
	$(QUIET)tools/packages install build test
	$(QUIET)$(SUBMAKE) --keep-going --output-sync=target test-unit
	$(QUIET)$(SUBMAKE) test-e2e PYTEST_ARGS="--numprocesses 2 --dist loadfile $$PYTEST_ARGS"

# Where BPF cannot be loaded, or if GUEST names a kernel, the tests run in a QEMU guest.
test-e2e: $(BUILD)/wick linked-tools
	$(QUIET)if [ -z '$(GUEST)' ] && tools/as-root $(BUILD)/wick check >/dev/null; then \
		tools/as-root $(TEST_ENVIRONMENT) $(E2E); \
	else \
		echo 'Running the end-to-end tests in a QEMU guest.' && tools/packages install kernels && \
		tests/kernels/guest.py $(or $(GUEST),6.12) -- env $(TEST_ENVIRONMENT) $(E2E); \
	fi
