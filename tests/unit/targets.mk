# One program per tests/unit/*_test.c, linked against the agent built with ASan and UBSan.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
SANITIZED_OBJECTS := $(filter-out %/cli/main.o,$(OBJECTS:$(BUILD)/obj/%=$(BUILD)/sanitized/%))

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CC) $(C_FLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/sanitized/gen/%.o: $(BUILD)/gen/%.c | $(GENERATED)
	$(call step,CC) $(CC) -isystem $(BUILD)/gen $(SANITIZE) -c -o $@ $<

$(BUILD)/sanitized/agent.a: $(SANITIZED_OBJECTS) $(UNIT_HELPERS:%.c=$(BUILD)/sanitized/%.o)
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/agent.a
	$(call step,LINK) $(CC) $(SANITIZE) -pthread -o $@ $^ $(LIBS) -ldw -lcmocka

UNIT_RUNS := $(UNIT_SOURCES:tests/unit/%.c=run-%)

.PHONY: test-unit $(UNIT_RUNS)
test-unit: $(UNIT_RUNS)

$(UNIT_RUNS): run-%: $(BUILD)/unit/% $(BUILD)/wick linked-tools
	$(QUIET)$(TEST_ENVIRONMENT) $<

-include $(SANITIZED_OBJECTS:.o=.d) $(wildcard $(BUILD)/sanitized/tests/unit/*.d)
