.PHONY: soak

soak:
	$(QUIET)tools/packages install build test
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e \
		unshare --pid --net --fork --kill-child --mount-proc $(PYTHON) tests/soak/soak.py $(ARGS)
