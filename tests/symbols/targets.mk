# A front end to agent/binary, for the tests that compare it with other symbolizers.
$(BUILD)/symbolize: $(BUILD)/obj/tests/symbols/symbolize.o $(filter $(addprefix $(BUILD)/obj/agent/, \
		base/% binary/% cli/options.o cli/naming_flags.o cli/logging_flags.o),$(OBJECTS))
	$(call step,LINK) $(CC) $(CFLAGS) -pthread -pie -Wl,--as-needed $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(BUILD)/obj/tests/symbols/symbolize.d

test-e2e: $(BUILD)/symbolize

.PHONY: bench-symbols

bench-symbols:
	$(QUIET)tools/packages install build test bench
	$(QUIET)$(SUBMAKE) all $(BUILD)/symbolize linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) $(PYTHON) tests/symbols/bench.py $(ARGS)
