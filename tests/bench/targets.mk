.PHONY: bench

bench:
	$(QUIET)tools/packages install build bench
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/compare.py $(ARGS)

.PHONY: bench-python

bench-python:
	$(QUIET)tools/packages install build bench lint
	$(QUIET)$(SUBMAKE) all
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/python_cost.py $(ARGS)

.PHONY: bench-waits
bench-waits:
	$(QUIET)tools/packages install build bench
	$(QUIET)$(SUBMAKE) all
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/waits.py $(ARGS)

.PHONY: bench-probes
bench-probes:
	$(QUIET)tools/packages install build bench
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/probes.py $(ARGS)

.PHONY: bench-jits
bench-jits:
	$(QUIET)tools/packages install build test bench
	$(QUIET)$(SUBMAKE) all
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/jits.py $(ARGS)

.PHONY: bench-java
bench-java:
	$(QUIET)tools/packages install build bench
	$(QUIET)$(SUBMAKE) all
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/java_jfr.py $(ARGS)

.PHONY: bench-requests
bench-requests:
	$(QUIET)tools/packages install build bench
	$(QUIET)$(SUBMAKE) all
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/request_ids.py $(ARGS)
