# `make fuzz` runs each of FUZZERS for FUZZ_SECONDS, and keeps its corpus and any crash in build/fuzz.
# `make fuzz-brief` is for CI: the same few inputs each time, from the seeds alone.
FUZZ := $(BUILD)/fuzz
FUZZERS ?= $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZ_SECONDS ?= 60
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZED_SOURCES := agent/collect/late_walk.c agent/collect/event_names.c agent/process/procfs.c \
	$(filter $(addprefix agent/,base/% binary/% runtime/% context/% profile/% view/% cli/config/% cli/options.c cli/%_flags.c \
	export/% store/% labels/list.c labels/pattern% labels/relabel% labels/selector.c),$(SOURCES))
# The rest of the agent goes in as it is: the flags refer to the table of triggers.
FUZZED_OBJECTS := $(FUZZED_SOURCES:%.c=$(FUZZ)/obj/%.o) \
	$(filter-out %/cli/main.o $(FUZZED_SOURCES:%.c=$(BUILD)/obj/%.o),$(OBJECTS))

$(FUZZ)/obj/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CLANG) $(filter-out -W%,$(C_FLAGS)) -w $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(FUZZ)/agent.a: $(FUZZED_OBJECTS)
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $^

$(FUZZ)/%_fuzzer: $(FUZZ)/obj/tests/fuzz/%_fuzzer.o $(FUZZ)/obj/tests/fuzz/fuzz.o $(FUZZ)/agent.a
	$(call step,LINK) $(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -pthread -o $@ $^ $(LIBS)

$(FUZZ)/seeds/go-program: tests/fuzz/seeds.py $(BUILD)/symbolize | linked-tools
	$(call step,SEEDS) $(TEST_ENVIRONMENT) $(PYTHON) $< $(@D)

fuzz_run = FUZZ_GO_PROGRAM=$(FUZZ)/seeds/go-program $< -artifact_prefix=$(FUZZ)/$*- -timeout=30 $(1) \
	$(FUZZ)/seeds/$* > $(FUZZ)/$*.log 2>&1 && tail -n 1 $(FUZZ)/$*.log | sed 's/^/  $*: /' || \
	{ tail -n 60 $(FUZZ)/$*.log; exit 1; }

fuzz-long-%: $(FUZZ)/%_fuzzer $(FUZZ)/seeds/go-program
	$(QUIET)mkdir -p $(FUZZ)/corpus/$* && $(call fuzz_run,-max_total_time=$(FUZZ_SECONDS) $(FUZZ)/corpus/$*)

fuzz-brief-%: $(FUZZ)/%_fuzzer $(FUZZ)/seeds/go-program
	$(QUIET)rm -rf $(FUZZ)/brief/$* && mkdir -p $(FUZZ)/brief/$* && \
		$(call fuzz_run,-seed=1 -runs=5000 -max_total_time=5 $(FUZZ)/brief/$*)

.PHONY: fuzz fuzz-brief

fuzz fuzz-brief:
	$(QUIET)tools/packages install build test fuzz
	$(QUIET)$(SUBMAKE) $(FUZZERS:%=$(if $(filter fuzz,$@),fuzz-long,fuzz-brief)-%)

-include $(FUZZED_OBJECTS:.o=.d) $(wildcard $(FUZZ)/obj/tests/fuzz/*.d)
