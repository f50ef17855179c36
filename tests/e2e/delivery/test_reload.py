"""Rules from the configuration file, and what SIGHUP changes in a running agent."""

import json
import signal
import threading

import pytest

from harness import wait_until

from .agents import by_window

RELOADS = "wick_config_reloads_total"
DROP_SECRET = {"source_labels": ["comm"], "regex": "(?i)SECRET", "action": "drop"}


@pytest.fixture
def config(tmp_path):
    return tmp_path / "wick.yaml"


@pytest.fixture
def start(make_agent, config):
    def start(settings, *flags, **options):
        config.write_text(json.dumps(settings))
        return make_agent("--config", config, *flags, **options).start()

    return start


@pytest.fixture
def reload(config):
    def reload(agent, settings, result="success"):
        before = agent.metric(RELOADS, result=result)
        config.write_text(settings if isinstance(settings, str) else json.dumps(settings))
        agent.process.send_signal(signal.SIGHUP)
        agent.wait_for_metric(before + 1, RELOADS, result=result)

    return reload


@pytest.fixture
def services(spawn, worker):
    return [spawn(worker(name), 600) for name in ("public", "secret")]


def wait_for_profile(fake, **labels):
    def has_come():
        return any(labels.items() <= profile.labels.items() for profile in fake.profiles)

    wait_until(has_come, f"a profile with {labels}")


def delivered(*fakes):
    return sum(profile.stacks.total() for fake in fakes for profile in fake.profiles)


def test_rules_rename_and_a_dropped_service_never_leaves(start, fake, services):
    rename = {"source_labels": ["comm"], "regex": r"p(?P<rest>\w+)"}
    rename |= {"target_label": "service_name", "replacement": "rep${rest}"}
    shard = {"action": "hashmod", "source_labels": ["comm"], "modulus": 8, "target_label": "shard"}
    settings = {"pyroscope": fake.url, "history": True, "labels": {"zone": "a", "node": None}}
    agent = start({**settings, "relabel_configs": [DROP_SECRET, rename, shard]}, targets=services)
    wait_until(lambda: len(fake.profiles) >= 5, "profiles")
    agent.stop()

    for profile in fake.profiles:
        labels = {name: profile.labels.get(name) for name in ("service_name", "shard", "zone")}
        assert labels == {"service_name": "republic", "shard": "1", "zone": "a"}
        assert "node" not in profile.labels
    pushed = {name for profile in fake.profiles for stack in profile.stacks for name in stack}
    kept = {name for window in agent.kept() for stack in window.stacks for name in stack}
    kept |= {text for w in agent.kept() for labels in w.label_sets for text in labels.values()}
    for texts in (pushed, kept):
        assert "public_work" in texts
        assert [text for text in texts if text.endswith(("secret", "secret_work"))] == []


def test_rules_come_and_go_with_a_reload(start, reload, fake, services):
    agent = start({"pyroscope": fake.url, "relabel_configs": [DROP_SECRET]}, targets=services)
    wait_for_profile(fake, service_name="public")
    assert {profile.labels["service_name"] for profile in fake.profiles} == {"public"}
    reload(agent, {"pyroscope": fake.url})
    wait_for_profile(fake, service_name="secret")

    mark = {"target_label": "step", "replacement": "3"}
    reload(agent, {"pyroscope": fake.url, "match": 'comm!="public"', "relabel_configs": [mark]})
    wait_for_profile(fake, step="3")
    agent.wait_for_windows(3)
    agent.stop()
    assert {p.labels["service_name"] for p in fake.profiles if "step" in p.labels} == {"secret"}


def test_no_window_is_lost_or_doubled_by_reloads_under_load(start, reload, make_fake):
    pyroscopes, parca, otlp = [make_fake(), make_fake()], make_fake("grpc"), make_fake()

    def settings(turn):
        steady = {"parca": parca.url, "history": True, "labels": {"turn": turn}}
        changing = {"pyroscope": pyroscopes[turn % 2].url, "otlp": otlp.url if turn % 2 else None}
        return steady | changing

    agent = start(settings(0))
    for turn in range(1, 7):
        reload(agent, settings(turn))
        wait_for_profile(pyroscopes[turn % 2], turn=str(turn))
        assert agent.metric("wick_pushes_total", backend="pyroscope") >= turn - 1
        for _ in range(3):
            reload(agent, settings(turn))
    assert 'backend="otlp"' not in agent.get("/metrics")[1]
    agent.stop()

    windows = agent.kept_windows()
    assert by_window(parca.profiles) == windows
    assert by_window(pyroscopes[0].profiles + pyroscopes[1].profiles) == windows
    assert delivered(parca) == delivered(*pyroscopes) == agent.logged_samples()
    assert otlp.profiles and by_window(otlp.profiles).items() <= windows.items()


@pytest.mark.parametrize("spool_size", ["1MiB", "0"])
def test_what_waited_goes_once_to_the_corrected_url(start, reload, fake, make_relay, spool_size):
    wrong = make_relay(fake, "down")
    agent = start({"pyroscope": wrong.url}, "--spool-size", spool_size)
    agent.wait_for_metric(3, "wick_pushes_total", result="failed")
    reload(agent, {"pyroscope": fake.url})
    waited = agent.logged_samples()
    wait_until(lambda: delivered(fake) >= waited, "what waited")
    agent.stop()
    assert delivered(fake) == agent.logged_samples()


def test_a_push_under_way_holds_up_neither_the_reload_nor_sampling(start, reload, fake):
    release = threading.Event()
    fake.intercept = lambda request: release.wait(60) and None
    agent = start({"pyroscope": fake.url}, "--push-timeout", "2m")
    wait_until(lambda: fake.requests, "a push")
    reload(agent, {"pyroscope": {"url": fake.url, "tenant": "new"}})
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_log("this reload waits")
    agent.wait_for_windows(2)
    release.set()
    agent.wait_for_metric(2, RELOADS, result="success")
    agent.stop()
    assert delivered(fake) == agent.logged_samples()
    tenants = [request.headers.get("x-scope-orgid") for request in fake.requests]
    assert tenants[0] is None and set(tenants[1:]) == {"new"}


def test_without_its_last_backend_the_agent_keeps_profiles(start, reload, fake):
    agent = start({"pyroscope": fake.url})
    wait_for_profile(fake)
    reload(agent, {})
    wait_until(agent.kept, "a file")
    agent.stop()
    kept = sum(stacks.total() for stacks in agent.kept_windows().values())
    assert delivered(fake) + kept == agent.logged_samples()


def test_a_bad_file_keeps_the_old_settings(start, reload, fake):
    good = {"pyroscope": fake.url, "labels": {"zone": "old"}}
    agent = start(good)
    new = {"labels": {"zone": "new"}, "log_level": "error"}
    for bad, message in [
        ("labels: {zone: new}\nintervall: 1s", "wick.yaml:2: intervall: .* did you mean interval"),
        ({**new, "pyroscope": {"url": fake.url, "token_file": "none"}}, "cannot read the file"),
        ("", "wick.yaml is empty"),
    ]:
        reload(agent, bad, "failure")
        agent.wait_for_log(f"(?s){message}.*the old settings stay")
    assert agent.metric("wick_config_last_reload_successful") == 0
    count = len(fake.profiles)
    wait_until(lambda: len(fake.profiles) > count + 1, "more profiles")
    reload(agent, good)
    assert agent.metric("wick_config_last_reload_successful") == 1
    agent.stop()
    assert {profile.labels["zone"] for profile in fake.profiles} == {"old"}
    assert delivered(fake) == agent.logged_samples()


def test_a_reload_names_what_needs_a_restart_and_flags_still_win(start, reload, fake):
    settings = {"pyroscope": fake.url, "max_depth": 100, "cache_size": "1GiB"}
    agent = start(settings, "--label", "a=flag", env={"WICK_LABEL": "b=variable"})
    changes = {"max_depth": 50, "spool_age": "2h", "frequency": 1, "log_format": "json"}
    reload(agent, settings | changes | {"labels": dict.fromkeys("abc", "file")})
    agent.wait_for_log(r'"warning","message":".* restarted: max_depth, spool_age"')
    wait_for_profile(fake, a="flag", b="variable", c="file")


def test_without_a_file_sighup_does_no_harm(make_agent):
    agent = make_agent().start()
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_log("there is nothing to reload")
    agent.stop()
