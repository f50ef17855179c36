# `make lint` checks every file, or those under FILES. Stamps keep it from checking a file twice.
FILES ?= .ci agent bpf deploy tests tools
LINT := $(BUILD)/lint
VENV := $(BUILD)/venv
NODE_TOOLS := $(BUILD)/node
CLANG_FORMAT ?= $(call tool,clang-format)
CLANG_TIDY ?= $(call tool,clang-tidy)

lint_files = $(sort $(patsubst ./%,%,$(shell find $(FILES) -type f $(1))))
FORMATTED = $(call lint_files,\( -name '*.[ch]' -o -name '*.cc' -o -name '*.cpp' \))
PYTHON_FILES = $(call lint_files,-name '*.py')
SCRIPTS = $(call lint_files,-exec awk '/^\#!.*sh$$/ { print FILENAME } { nextfile }' {} +)
WEB := agent/view/web
WEB_FILES = $(call lint_files,-path '*$(WEB)/*')
BIOME = cd $(WEB) && $(abspath $(NODE_TOOLS))/node_modules/.bin/biome
# Tests, their helpers and their workloads need no type annotations.
TYPED = $(filter-out tests/deploy/conftest.py tests/runtimes/conftest.py tests/cluster/% tests/e2e/% tests/workloads/%,$(call lint_files,-name '*.py' ! -name 'test_*'))

.PHONY: lint lint-all lint-python lint-shell lint-web format

lint:
	$(QUIET)tools/packages install build lint
	$(QUIET)$(SUBMAKE) --keep-going --output-sync lint-all

ifneq ($(filter lint-all,$(MAKECMDGOALS)),)
lint-all: $(FORMATTED:%=$(LINT)/%.format) $(patsubst %,$(LINT)/%.tidy,$(filter %.c,$(FORMATTED)))
-include $(shell find $(LINT) -name '*.d' 2>/dev/null)
endif
lint-all: lint-python lint-shell lint-web

$(LINT)/%.format: % .clang-format
	$(QUIET)mkdir -p $(@D) && $(CLANG_FORMAT) --dry-run --Werror $< && touch $@

TIDY_FLAGS = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(filter-out -W%,$(C_FLAGS)))
$(LINT)/tests/workloads/java/%.tidy: JDK = $(dir $(realpath $(shell command -v javac)))..
$(LINT)/tests/workloads/java/%.tidy: TIDY_FLAGS += -isystem $(JDK)/include -isystem $(JDK)/include/linux
$(LINT)/%.tidy: % .clang-tidy $(wildcard bpf/.clang-tidy tests/.clang-tidy tests/*/.clang-tidy) | $(GENERATED)
	$(call step,TIDY) $(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $< && \
		$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics && touch $@

$(VENV)/ready: tools/lint-requirements.txt
	$(call step,VENV) $(PYTHON) -m venv $(VENV) && \
		$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $< && touch $@

lint-python: $(VENV)/ready
	$(QUIET)$(if $(PYTHON_FILES),$(VENV)/bin/ruff check --quiet $(PYTHON_FILES))
	$(QUIET)$(if $(PYTHON_FILES),$(VENV)/bin/ruff format --quiet --diff $(PYTHON_FILES))
	$(QUIET)$(if $(TYPED),$(VENV)/bin/mypy --no-error-summary --cache-dir $(LINT)/mypy $(TYPED))

lint-shell:
	$(QUIET)$(if $(SCRIPTS),shellcheck $(SCRIPTS))

$(NODE_TOOLS)/ready: tools/package.json tools/package-lock.json
	$(call step,NPM) cp $^ $(@D) && cd $(@D) && npm ci --silent --ignore-scripts && touch ready

ifneq ($(filter lint-all format,$(MAKECMDGOALS)),)
lint-web format: $(if $(WEB_FILES),$(NODE_TOOLS)/ready)
endif

lint-web:
	$(QUIET)$(if $(WEB_FILES),$(BIOME) ci --error-on-warnings --colors=off)
	$(QUIET)$(if $(WEB_FILES),$(NODE_TOOLS)/node_modules/.bin/tsc --project $(WEB)/jsconfig.json)

format: $(VENV)/ready
	$(QUIET)$(if $(WEB_FILES),$(BIOME) check --write --linter-enabled=false)
	$(QUIET)$(if $(FORMATTED),$(CLANG_FORMAT) -i $(FORMATTED))
	$(QUIET)$(if $(PYTHON_FILES),$(VENV)/bin/ruff check --quiet --select I --fix $(PYTHON_FILES))
	$(QUIET)$(if $(PYTHON_FILES),$(VENV)/bin/ruff format --quiet $(PYTHON_FILES))
