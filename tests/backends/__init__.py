"""The tests of `make test-backends`, against real servers."""
