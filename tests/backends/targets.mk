.PHONY: test-backends bench-delivery

# The servers open several fixed ports, so the whole run gets a network of its own: only loopback.
test-backends:
	$(QUIET)tools/packages install build test
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e unshare --net \
		sh -c 'ip link set lo up && exec "$$@"' - $(E2E) -v -rsP tests/backends

bench-delivery:
	$(QUIET)tools/packages install build test bench
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e:tests/bench $(PYTHON) -m tests.backends.cost
