.PHONY: test-runtimes

# make test-runtimes RUNTIMES='python ruby-3.4'
test-runtimes:
	$(QUIET)tools/packages install build test
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) RUNTIMES='$(or $(RUNTIMES),all)' \
		$(E2E) -o testpaths=tests/runtimes
