# `make` builds build/wick. Each targets.mk under deploy, tests and tools adds its own targets.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
ARCH ?= $(shell uname -m)

tool = $(or $(shell tools/find-tool $(1)),$(1))
CLANG ?= $(call tool,clang)
BPFTOOL ?= $(call tool,bpftool)
PROTOC_C ?= protoc-c

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-unused-parameter -Wno-missing-field-initializers -Werror
INCLUDES := -iquote . -iquote agent -isystem $(BUILD)/gen
DEFINES := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DWICK_VERSION='"$(VERSION)"'
C_FLAGS = -std=gnu11 -pthread $(WARNINGS) $(INCLUDES) $(DEFINES) $(CPPFLAGS)
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fPIE
LIBS := -lbpf -lelf -lz -ldeflate -lprotobuf-c -lxxhash -llzma -lzstd -liberty -l:libmd.a -ljansson -lseccomp -lcap -ldl -lm

BPF_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,x86)
# The kernel's headers include <asm/...>, which Debian keeps in a folder named after the machine.
BPF_FLAGS = -target bpf -mcpu=v2 -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Werror \
	-D__TARGET_ARCH_$(BPF_ARCH) -iquote . -idirafter /usr/include/$(shell uname -m)-linux-gnu

SOURCES := $(sort $(shell find agent -name '*.c'))
PROTO_SOURCES := $(patsubst proto/%.proto,$(BUILD)/gen/%.pb-c.c,$(wildcard proto/*.proto))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/gen/%.skel.h,$(BPF_SOURCES))
GENERATED := $(PROTO_SOURCES) $(SKELETONS) $(BUILD)/gen/viewer.bytes
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o) $(PROTO_SOURCES:$(BUILD)/%.c=$(BUILD)/obj/%.o)

QUIET := $(if $(V),,@)
step = $(QUIET)mkdir -p $(@D) && printf '  %-6s %s\n' $(1) $@ &&

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean

all: $(BUILD)/wick

# Names what is missing before a compiler trips over it.
$(BUILD)/packages.checked: tools/packages.txt
	$(QUIET)CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' tools/packages check build && mkdir -p $(@D) && touch $@

$(BUILD)/wick: $(OBJECTS)
	$(call step,LINK) $(CC) $(CFLAGS) -pthread -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CC) $(C_FLAGS) $(HARDENING) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/obj/gen/%.o: $(BUILD)/gen/%.c | $(GENERATED)
	$(call step,CC) $(CC) -isystem $(BUILD)/gen $(CPPFLAGS) $(HARDENING) $(CFLAGS) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c: proto/%.proto | $(BUILD)/packages.checked
	$(call step,PROTO) $(PROTOC_C) --proto_path=proto --c_out=$(@D) $<

$(BUILD)/bpf/%.o: bpf/%.bpf.c | $(BUILD)/packages.checked
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/bpf/%.linked: $(BUILD)/bpf/%.o
	$(call step,BPF) $(BPFTOOL) gen object $@ $<

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.linked
	$(call step,SKEL) $(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(BUILD)/gen/viewer.html: tools/bundle-viewer $(wildcard agent/view/web/*)
	$(call step,WEB) $< agent/view/web > $@

$(BUILD)/gen/viewer.bytes: $(BUILD)/gen/viewer.html
	$(QUIET)od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

clean:
	rm -rf $(BUILD)

include $(wildcard tools/targets.mk deploy/targets.mk tests/*/targets.mk)
-include $(OBJECTS:.o=.d) $(wildcard $(BUILD)/bpf/*.d)
