"""A test that takes `python`, `ruby`, `java` or `node` runs on each version that RUNTIMES names."""

import os

import pytest

from conftest import *  # noqa: F403

from .installed import NotInstalled, choose, install
from .versions import VERSIONS

KINDS = {version.name.split("-")[0] for version in VERSIONS}


def chosen_versions():
    try:
        return choose(os.environ.get("RUNTIMES", "system").split())
    except NotInstalled as error:
        raise pytest.UsageError(error) from None


def pytest_generate_tests(metafunc):
    for kind in KINDS.intersection(metafunc.fixturenames):
        versions = [each for each in chosen_versions() if each.name.startswith(f"{kind}-")]
        names = [each.name for each in versions]
        # None stands for a kind that was not asked for; such tests are dropped below.
        metafunc.parametrize(kind, versions or [None], ids=names or None, indirect=True)


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return all(parameters.get(kind, True) for kind in KINDS)

    items[:] = filter(is_wanted, items)


def runtime_fixture(kind):
    @pytest.fixture(name=kind, scope="session")
    def runtime(request):
        try:
            return install(request.param)
        except NotInstalled as error:
            message = str(error)
        pytest.fail(message, pytrace=False)

    return runtime


globals().update({f"{kind}_fixture": runtime_fixture(kind) for kind in KINDS})
