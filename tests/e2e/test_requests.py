"""Samples carry the ids and labels of the request that their thread worked for, and no other's.

GO_TOOLCHAINS names the `go` commands to try, in place of the one on PATH.
"""

import os
import platform
import subprocess

import pytest

from harness import WICK, WORKLOADS, run
from pprof import Profile
from served_requests import check_costs, check_no_foreign_ids, number_of, trace_id

SOURCES = WORKLOADS / "requests"
ROUTE = ("--request-labels", "http.route")
ON_ARM = platform.machine() == "aarch64"
DESCRIPTORS = "-mtls-dialect=desc" if ON_ARM else "-mtls-dialect=gnu2"
TRADITIONAL = "-mtls-dialect=trad" if ON_ARM else "-mtls-dialect=gnu"
INITIAL_EXEC = "-ftls-model=initial-exec"
NO_STATIC_ROOM = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=0"}

# Where the variable is, the flags that it is built with, and the server's environment.
MODELS = {
    "executable": ("executable", [], {}),
    "fixed executable": ("executable", ["-no-pie"], {}),
    "descriptors": ("linked", [DESCRIPTORS], {}),
    "general dynamic": ("linked", [TRADITIONAL, "-Wl,--hash-style=sysv"], {}),
    "initial exec": ("linked", [INITIAL_EXEC], {}),
    "opened descriptors": ("opened", [DESCRIPTORS], {}),
    "opened dynamic descriptors": ("opened", [DESCRIPTORS], NO_STATIC_ROOM),
    "opened general dynamic": ("opened", [TRADITIONAL], {}),
    "opened from lld": ("opened", [TRADITIONAL, "-fuse-ld=lld"], {}),
    "opened initial exec": ("opened", [INITIAL_EXEC, "-DALIGNMENT=16"], {}),
    "opened protected": ("opened", [DESCRIPTORS, '-DVISIBILITY="protected"'], NO_STATIC_ROOM),
}
WITH_MUSL = ("executable", "descriptors", "opened descriptors", "opened general dynamic")
GO_BUILDS = {
    "stripped": (False, ["-ldflags=-s -w"]),
    "cgo pie": (True, ["-buildmode=pie"]),
}


@pytest.fixture(scope="session")
def server(build):
    return build("requests/server.c", SOURCES / "variable.c", "-rdynamic")


def with_ids(profile):
    return profile.where(lambda sample: "span_id" in sample.labels)


def test_each_kind_of_request_has_its_cost(record, server):
    profile = record(*ROUTE, "--", server, 2, frequency=1999)
    check_costs(profile, profile.stdout)
    assert {sample.labels["service_name"] for sample in with_ids(profile)} == {"checkout"}
    assert not any("user" in sample.labels for sample in profile)
    assert "--request-labels user would keep it" in profile.log


@pytest.mark.parametrize(
    ("compiler", "model"),
    [*(("gcc", name) for name in MODELS), *(("musl-gcc", name) for name in WITH_MUSL)],
)
def test_tls_models(record, build, compiler, model):
    place, flags, environment = MODELS[model]
    if place == "executable":
        linked, arguments = [SOURCES / "variable.c", "-rdynamic", *flags], []
    else:
        library = build("requests/variable.c", "-shared", "-fPIC", *flags, compiler=compiler)
        linked = ["-Wl,--no-as-needed", library] if place == "linked" else []
        arguments = [library] if place == "opened" else []
    program = build("requests/server.c", *linked, compiler=compiler)
    command = [program, 1, "usual", *arguments]
    profile = record(*ROUTE, "--", *command, env={**os.environ, **environment})
    check_no_foreign_ids(profile)
    assert with_ids(profile).where(http_route="costly").total > 30, profile.describe()


@pytest.fixture(scope="module", params=os.environ.get("GO_TOOLCHAINS", "").split() or ["go"])
def toolchain(request):
    return request.param


@pytest.fixture(scope="module", params=GO_BUILDS)
def go_server(request, toolchain, tmp_path_factory):
    has_c, flags = GO_BUILDS[request.param]
    output = tmp_path_factory.mktemp("go") / "server"
    environment = {**os.environ, "CGO_ENABLED": str(int(has_c)), "CC": "cc", "GOTOOLCHAIN": "local"}
    environment.pop("GOROOT", None)
    command = [toolchain, "build", "-buildvcs=false", *flags, "-o", output]
    result = run(*command, cwd=SOURCES / "go", env=environment)
    assert result.returncode == 0, result.stderr
    return output


def test_go_labels(record, go_server):
    record("--", go_server, 0.2)  # So that it is indexed.
    # So many labels that a map has several buckets, and is left in mid-growth.
    profile = record(*ROUTE, "--", go_server, 2, 23, frequency=1999)
    check_costs(profile, profile.stdout)
    assert all("trace_id" in sample.labels for sample in with_ids(profile))


def test_contexts_and_keys_that_come_late(record, build):
    library = build("requests/variable.c", "-shared", "-fPIC")
    command = [build("requests/server.c"), 3, "late", library]
    profile = record("--request-labels", "added.late", "--", *command)
    check_no_foreign_ids(profile)
    assert profile.where(added_late="yes", service_name="checkout").total > 100


def test_samples_that_are_labelled_at_once_wait_for_their_keys(record, server):
    profile = record(*ROUTE, "--table-memory", 0, "--", server, 4, "late")
    assert with_ids(profile).total > 100
    assert all(sample.labels["service_name"] == "checkout" for sample in with_ids(profile))
    assert all("http_route" in sample.labels for sample in with_ids(profile))


def test_ids_need_no_process_context(record, server):
    profile = record("--request-labels", "all", "--", server, 1, "nameless")
    assert with_ids(profile).total > 50
    assert {sample.labels["service_name"] for sample in with_ids(profile)} == {"server"}
    assert not any("http_route" in sample.labels for sample in profile)


def test_none_reads_nothing(record, server):
    profile = record("--request-labels", "none", "--", server, 0.3)
    assert profile.under("work").where(service_name="server").total > 100
    assert not with_ids(profile)
    assert not profile.where(service_name="checkout")


def test_a_published_name_chooses_the_target(record, server):
    profile = record("--match", 'service_name="checkout"', "--", server, 4, "late")
    assert profile.under("work").total > 100
    assert {sample.labels["service_name"] for sample in profile} == {"checkout"}


@pytest.mark.parametrize("limit", [("--max-label-values", 20), ("--max-series", 20)])
def test_what_overflows_keeps_its_time(record, server, limit):
    profile = record("--request-labels", "user,pod", *limit, "--", server, 1)
    labelled = with_ids(profile)
    assert len({sample.labels["user"] for sample in labelled}) == 20 + 1
    assert all(s.labels["user"] in ("other", str(number_of(s))) for s in labelled)
    assert {sample.labels["service_name"] for sample in labelled} == {"checkout"}
    assert labelled.where(user="other").total > 100
    profile.expect_seconds(1.05, rel=0.1)
    assert f"raise {limit[0]}" in profile.log
    assert labelled.where(exported_pod="another's")
    assert not any("pod" in sample.labels for sample in profile)


def test_a_request_that_is_blocked_all_along(record, spawn, server):
    process = spawn(server, 1, "blocked", stdout=subprocess.PIPE)
    assert process.stdout.readline() == "blocked\n"
    profile = record(*ROUTE, "--profile", "wall", "-d", "500ms", "-p", process.pid)
    waited = profile.under("wait_for_ever")
    assert waited == waited.where(trace_id=trace_id(7), http_route="medium")
    assert sum(sample.values["wall"] for sample in waited) > 0.4e9


def test_waits_have_their_request(record, server):
    prefix = ["taskset", "-c", min(os.sched_getaffinity(0))]
    profile = record(*ROUTE, "--profile", "offcpu", "--", *prefix, server, 1)
    check_no_foreign_ids(profile)
    assert with_ids(profile).where(state="runnable")


def test_a_report_filters_and_compares_requests(record, server, tmp_path):
    profile = record(*ROUTE, "--", server, 1)
    heaviest = max(with_ids(profile), key=lambda sample: sample.count)
    for label in ("trace_id", "span_id", "http_route"):
        value, output = heaviest.labels[label], tmp_path / f"{label}.pb.gz"
        result = run(WICK, "report", profile.path, "--match", f'{label}="{value}"', "-o", output)
        assert result.returncode == 0, result.stderr
        assert Profile.read(output).total == profile.where(**{label: value}).total
    compared = run(WICK, "report", profile.path, "--compare", 'span_id=""')
    assert compared.returncode == 0, compared.stderr
    assert "between_requests" in compared.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--request-labels", "none,route"], "none goes with no other key"),
        (["--match", 'http.route="/"'], "has _ in its place, as in http_route"),
        (["--request-labels", ","], "the list is empty"),
    ],
)
def test_wrong_usage(arguments, message):
    result = run(WICK, "record", *arguments, "--", "true")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
