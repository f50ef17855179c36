"""The agent keeps to its budgets, says what it gives up, and takes it back."""

import contextlib
import os
import re
import signal
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from harness import burn, cpu_seconds, read_each, stolen_seconds, tell, wait_until
from naming import copy

MIB = 1 << 20
MEASURE = "wick_budget_measure"
# Left to themselves, the tables of a machine with many CPUs would fill a small budget.
SMALL_TABLES = ["--buffer-size", "2MiB", "--table-memory", "4MiB", "--count-entries", 4096]


def reload(agent, config, text, result="success"):
    before = agent.metric("wick_config_reloads_total", result=result)
    config.write_text(text)
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_metric(before + 1, "wick_config_reloads_total", result=result)


def rate_of(profile):
    return float(re.search(r"cpu-clock at (\S+) Hz", profile.comments[0])[1])


def has_frames(fake, *names):
    stacks = (stack for profile in list(fake.profiles) for stack in profile.stacks)
    return any(set(names) <= set(stack) for stack in stacks)


@pytest.fixture
def shell(spawn):
    return spawn("sh", stdin=subprocess.PIPE)


def test_a_lower_rate_keeps_totals_right(make_agent, fake, busy, tmp_path):
    """No half of the rate may keep step with the scheduler's tick, as 250 Hz would."""
    (config := tmp_path / "wick.yaml").write_text("cpu_budget: 0.001%")
    busy.send_signal(signal.SIGSTOP)
    flags = ["-F", 1864, "--interval", "200ms", "--config", config, "--pyroscope", fake.url]
    agent = make_agent(*flags).start()
    before, stolen_before = cpu_seconds(busy.pid), stolen_seconds()
    busy.send_signal(signal.SIGCONT)
    agent.wait_for_log("to keep to --cpu-budget, new lines .* the rate is 233 Hz instead of 1864")
    assert agent.metric("wick_sampling_frequency_hertz") <= 233
    assert "budget: degraded: to keep to --cpu-budget" in agent.get("/readyz")[1]
    assert agent.metric(MEASURE, measure="evict") == 0
    reload(agent, config, "cpu_budget: off")
    agent.wait_for_log("back within the budgets")
    agent.wait_for_windows(2)
    burn(busy.pid, 0.05)
    busy.send_signal(signal.SIGSTOP)
    used = cpu_seconds(busy.pid) - before
    assert 0 < agent.metric("wick_bpf_cpu_seconds_total") < used
    unsure = agent.metric("wick_suppressed_ticks_total") / 1864 + stolen_seconds() - stolen_before
    agent.stop()

    # The server has checked that every value is a whole number of its profile's periods.
    profiles = sorted(fake.profiles, key=lambda profile: profile.time_ns)
    assert sum(profile.stacks.total() for profile in profiles) == agent.logged_samples()
    rates = [rate_of(profile) for profile in profiles]
    assert min(rates) <= 466 and rates[-1] == 1864
    seconds = sum(profile.stacks.total() / rate for profile, rate in zip(profiles, rates))
    assert seconds == pytest.approx(used, abs=0.1 * used + 10 / min(rates) + unsure)
    for profile, rate in zip(profiles, rates):
        noted = f"the rate is {rate:.4g} Hz instead of 1864" in " ".join(profile.comments)
        assert noted == (rate < 1864), profile.comments
    assert agent.log.count("the rate is 932 Hz") == 1


def test_near_the_memory_budget_lines_wait_and_names_do_not(
    make_agent, fake, shell, worker, tmp_path
):
    (config := tmp_path / "wick.yaml").write_text("memory_budget: auto")
    flags = ["--buffer-size", "128MiB", "--config", config, "--pyroscope", fake.url]
    agent = make_agent(*flags, targets=[shell]).start()
    reload(agent, config, "memory_budget: 128MiB", "failure")
    least = int(agent.wait_for_log(r"--memory-budget is too small.* give (\d+)MiB")[1])
    assert 128 + 16 < least < 2 * 128, "the ring is mapped twice, and counts once"
    reload(agent, config, f"memory_budget: {least + 22}MiB")
    agent.wait_for_log("to keep to --memory-budget, idle .* evicted, new lines .* postponed")

    tell(shell, f"{worker('frugal', '-g')} 60")
    wait_until(lambda: has_frames(fake, "main", "frugal_work"), "names")
    agent.wait_for_windows(3)
    assert not has_frames(fake, "burn"), "only DWARF tells of this inlined function"
    reload(agent, config, "memory_budget: auto")
    wait_until(lambda: has_frames(fake, "frugal_work", "burn"), "lines")
    assert agent.metric(MEASURE) == 0


@pytest.mark.parametrize(
    "flag, value, status, words",
    [
        ("--cpu-budget", "5", 2, "such as 0.5%"),
        ("--cpu-budget", "nan%", 2, "not a share"),
        ("--memory-budget", "16MiB", 1, "too small"),
    ],
)
def test_a_budget_that_cannot_be_kept_is_refused(make_agent, flag, value, status, words):
    refusal = make_agent(flag, value).refusal()
    assert refusal[0] == status and words in refusal[1]


def with_symbols(program, path, count):
    """A copy whose symbol table repeats one function's entry."""
    data = bytearray(program.read_bytes())
    (headers,), (nr_sections,) = (
        struct.unpack_from("<Q", data, 40),
        struct.unpack_from("<H", data, 60),
    )
    table = next(at for at in range(headers, headers + 64 * nr_sections, 64) if data[at + 4] == 2)
    start, size = struct.unpack_from("<QQ", data, table + 24)
    entry = next(
        data[at : at + 24]
        for at in range(start, start + size, 24)
        if data[at + 4] == 0x12 and data[at + 6]
    )
    data += bytes(-len(data) % 8)
    struct.pack_into("<QQ", data, table + 24, len(data), 24 * count)
    path.write_bytes(data + entry * count)
    path.chmod(0o755)
    return path


@contextlib.contextmanager
def weighing(pid):
    """Yields a list that fills with the resident sizes of a process and its children together."""
    sizes, done = [], threading.Event()

    def weigh():
        while not done.wait(0.01):
            tasks = Path(f"/proc/{pid}/task").iterdir()
            children = " ".join(read_each(task / "children" for task in tasks)).split()
            # Until its exec, a child has its parent's name and memory.
            texts = read_each(Path(f"/proc/{child}/status") for child in children)
            texts = [text for text in texts if text.startswith("Name:\twick-indexer")]
            texts += read_each([Path(f"/proc/{pid}/status")])
            sizes.append(sum(map(int, re.findall(r"VmRSS:\s+(\d+)", "".join(texts)))) * 1024)

    thread = threading.Thread(target=weigh)
    thread.start()
    try:
        yield sizes
    finally:
        done.set()
        thread.join()


def test_a_full_node_with_one_enormous_binary_stays_in_budget_and_leaves_nothing_behind(
    make_agent, fake, spawn, worker, tmp_path
):
    model = worker("app00", "-g")
    programs = [copy(model, tmp_path / f"app{number:02}") for number in range(12)]
    for path in programs:
        path.write_bytes(model.read_bytes().replace(b"app00_work", f"{path.name}_work".encode()))
    programs.append(with_symbols(model, tmp_path / "enormous", 3_000_000))
    node = [spawn(program, 60) for program in programs]
    for process in node:
        process.send_signal(signal.SIGSTOP)
    flags = ["--memory-budget", "64MiB", "--cache-dir", tmp_path / "cold", "--pyroscope", fake.url]
    flags += SMALL_TABLES
    agent = make_agent(*flags, "-F", 99, "--cpu-budget", "off", targets=node).launch()
    with weighing(agent.process.pid) as sizes:
        agent.port = int(agent.wait_for_log(r"listening on http://127.0.0.1:(\d+)")[1])
        agent.wait_for_windows(1)
        descriptors = Path(f"/proc/{agent.process.pid}/fd")
        at_rest = len(os.listdir(descriptors))

        def is_served(path):
            if path.name != "enormous":
                return has_frames(fake, "main", f"{path.name}_work")
            services = {profile.labels["service_name"] for profile in list(fake.profiles)}
            reason = "enormous has no names .* more than --memory-budget leaves"
            return "enormous" in services and re.search(reason, agent.log)

        def run_the_rest(paths):
            rest = [node[programs.index(path)] for path in paths if not is_served(path)]
            for process in rest:
                process.send_signal(signal.SIGCONT)
                burn(process.pid, 0.005)
                process.send_signal(signal.SIGSTOP)
            agent.wait_for_windows(1)
            return not rest

        wait_until(lambda: run_the_rest(programs[:-3]), "a profile of each program")
        assert max(sizes) + agent.metric("wick_bpf_map_bytes") < 64 * MIB
        wait_until(lambda: run_the_rest(programs[-3:]), "two more, beside the enormous one")
    # A child grows on for as long as a loaded machine keeps the agent from weighing it.
    assert max(sizes) < 2 * 64 * MIB
    agent.wait_for_metric(1, "wick_stopped_indexers_total")

    for process in node:
        process.kill()
        process.wait()
    wait_until(lambda: not agent.metric("wick_table_used", table="hot_processes"), "empty tables")

    def has_let_go():
        with contextlib.suppress(FileNotFoundError):
            held = [os.readlink(descriptor) for descriptor in descriptors.iterdir()]
            files = [name for name in held if name.startswith((f"{tmp_path}/app", "/memfd:"))]
            return not files and len(held) <= at_rest + 4  # The backend's connection.

    wait_until(has_let_go, "descriptors to be closed")
    programs[-1].unlink()
