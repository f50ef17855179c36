.PHONY: test-go-versions

# make test-go-versions GO_TOOLCHAINS='/opt/go1.18/bin/go /opt/go1.19/bin/go'
test-go-versions: $(BUILD)/wick linked-tools
	$(if $(GO_TOOLCHAINS),,$(error Name the go commands to try: GO_TOOLCHAINS='/opt/go1.18/bin/go'))
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) GO_TOOLCHAINS='$(GO_TOOLCHAINS)' $(E2E) \
		tests/e2e/test_go_frames.py tests/e2e/test_requests.py::test_go_labels

.PHONY: bench-drawing

# It drives Chromium as the tests of the page do.
bench-drawing:
	$(QUIET)tools/packages install build test
	$(QUIET)$(SUBMAKE) all
	$(QUIET)$(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/drawing.py $(ARGS)
