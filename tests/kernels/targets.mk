.PHONY: test-kernels

test-kernels:
	$(QUIET)tools/packages install build kernels
	$(QUIET)KERNELS='$(KERNELS)' PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -v tests/kernels $(PYTEST_ARGS)
