# Each benchmark: its script, then the package groups that it needs beyond `build` and `bench`.
bench_SCRIPT := targets.py
bench-java_SCRIPT := java_jfr.py
bench-jits_SCRIPT := jits.py test
bench-otel_SCRIPT := otel.py kernels test
bench-probes_SCRIPT := probes.py
bench-python_SCRIPT := python_cost.py lint
bench-redis_SCRIPT := redis_waits.py
bench-requests_SCRIPT := request_ids.py
bench-scale_SCRIPT := scale.py
bench-waits_SCRIPT := waits.py

BENCHMARKS := $(patsubst %_SCRIPT,%,$(filter bench%_SCRIPT,$(.VARIABLES)))
.PHONY: $(BENCHMARKS)

$(BENCHMARKS):
	$(QUIET)tools/packages install build bench $(wordlist 2,9,$($@_SCRIPT))
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/$(firstword $($@_SCRIPT)) $(ARGS)
