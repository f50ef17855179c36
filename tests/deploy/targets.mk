.PHONY: test-deploy

test-deploy:
	$(QUIET)tools/packages install build test kernels deb deploy
	$(QUIET)$(SUBMAKE) deb
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) KERNEL='$(KERNEL)' KVM='$(KVM)' DEBIAN_MIRRORS='$(DEBIAN_MIRRORS)' \
		WICK_PACKAGE=$(abspath $(BUILD))/wick_$(VERSION)_$$(dpkg --print-architecture).deb \
		$(E2E) -v -o pythonpath='tests/kernels tests/e2e' tests/deploy
