.PHONY: test-cluster

# Needs etcd and kube-apiserver on PATH. Both run in a network of their own, and end with the tests.
test-cluster:
	$(QUIET)tools/packages install build test
	$(QUIET)$(SUBMAKE) all linked-tools
	$(QUIET)tools/as-root $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e \
		unshare --net --pid --fork --kill-child --mount-proc \
		sh -c 'ip link set lo up && "$$@"' sh $(E2E) tests/cluster
