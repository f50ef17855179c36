.PHONY: bench

bench:
	$(QUIET)tools/packages install build bench
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/compare.py $(ARGS)
