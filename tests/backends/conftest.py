"""The fixtures of tests/e2e, which is on PYTHONPATH."""

from conftest import *  # noqa: F403
from delivery.conftest import *  # noqa: F403
