# Fills a history with windows of any time, for tests and the benchmark.
$(BUILD)/fill-history: $(BUILD)/obj/tests/history/fill.o $(filter-out %/cli/main.o,$(OBJECTS))
	$(call step,LINK) $(CC) $(CFLAGS) -pthread -pie -Wl,--as-needed $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(BUILD)/obj/tests/history/fill.d

test-e2e: $(BUILD)/fill-history

.PHONY: bench-history

bench-history:
	$(QUIET)tools/packages install build bench
	$(QUIET)$(SUBMAKE) all $(BUILD)/fill-history linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/bench/history.py $(ARGS)
