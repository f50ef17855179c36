"""The tests run on the versions that they say they do."""

import pytest

from . import installed
from .versions import VERSIONS


def test_the_program_is_of_its_rows_version(ruby):
    major, minor, *_ = ruby.version
    assert ruby.name in ("ruby-system", f"ruby-{major}.{minor}")


def test_words_choose_versions():
    def names(*words):
        return [version.name for version in installed.choose(list(words))]

    assert names("all") == [version.name for version in VERSIONS]
    assert names("ruby-3.4", "python-3.8") == ["python-3.8", "ruby-3.4"]
    assert {"ruby-system", "python-system"} <= set(names("system"))
    assert "ruby-3.1" not in names("system")
    with pytest.raises(installed.NotInstalled, match="no runtime called ruby-2.7"):
        names("ruby-2.7")


def test_a_missing_micromamba_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(installed, "CACHE", tmp_path)
    with pytest.raises(installed.NotInstalled, match="micromamba is not on PATH"):
        installed.install(*installed.choose(["ruby-3.4"]))
