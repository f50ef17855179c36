"""Tests of `wick agent` and its backends, and what tests/backends shares with them."""
