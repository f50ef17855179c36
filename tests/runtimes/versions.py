"""The runtimes that are tested: the distribution's in `make test`, all in `make test-runtimes`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Version:
    name: str  # As in RUNTIMES and in the tests' ids. It starts with its fixture's name.
    packages: str  # What to ask conda-forge for. Empty for the distribution's own.
    program: str  # Under the installed prefix, or absolute.


VERSIONS = [
    Version("python-system", "", "/usr/bin/python3"),
    Version("python-3.8", "python=3.8", "bin/python3"),
    Version("python-3.9", "python=3.9", "bin/python3"),
    Version("python-3.10", "python=3.10", "bin/python3"),
    Version("python-3.11", "python=3.11", "bin/python3"),
    Version("python-3.12", "python=3.12", "bin/python3"),
    Version("python-3.13", "python=3.13=*_cp313", "bin/python3"),
    Version("python-3.13t", "python=3.13=*_cp313t", "bin/python3"),
    Version("python-3.14", "python=3.14=*_cp314", "bin/python3"),
    Version("python-3.14t", "python=3.14=*_cp314t", "bin/python3"),
    Version("python-3.15", "python=3.15=*_cp315", "bin/python3"),
    # Ruby
    Version("ruby-system", "", "/usr/bin/ruby"),
    Version("ruby-3.1", "ruby=3.1", "bin/ruby"),
    Version("ruby-3.2", "ruby=3.2", "bin/ruby"),
    Version("ruby-3.3", "ruby=3.3", "bin/ruby"),
    Version("ruby-3.4", "ruby=3.4", "bin/ruby"),
    Version("ruby-4.0", "ruby=4.0", "bin/ruby"),
    # Java
    Version("java-system", "", "/usr/bin/java"),
    Version("java-11", "openjdk=11", "lib/jvm/bin/java"),
    Version("java-17", "openjdk=17", "lib/jvm/bin/java"),
    Version("java-21", "openjdk=21", "lib/jvm/bin/java"),
    Version("java-25", "openjdk=25", "lib/jvm/bin/java"),
    # Node.js
    Version("node-system", "", "/usr/bin/node"),
    Version("node-18", "nodejs=18", "bin/node"),
    Version("node-20", "nodejs=20", "bin/node"),
    Version("node-22", "nodejs=22", "bin/node"),
    Version("node-24", "nodejs=24", "bin/node"),
    # Others that write perf maps
    Version("erlang-27", "erlang=27", "bin/erl"),
    Version("dotnet-10", "dotnet=10", "lib/dotnet/dotnet"),
]
