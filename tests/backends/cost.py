"""What each destination and the listener cost, with agents side by side on the standard host."""

import re
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from delivery.agents import Agent
from delivery.fakes import GrpcFake, HttpFake
from host import standard_host

WINDOWS = 6
INTERVAL = 10
THREADS = {"history", "pyroscope", "parca", "otlp"}


def delivery_ms(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    ours = [task for task in tasks if (task / "comm").read_text().strip() in THREADS]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in ours) / 1e6


def memory_mb(pid: int, kind: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{kind}:\s*(\d+)", status)[0]) * 1024 / 1e6


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        host = stack.enter_context(standard_host(folder, 10 * WINDOWS * INTERVAL))
        fakes = [stack.enter_context(closing(kind())) for kind in (HttpFake, GrpcFake)]
        setups = {
            "local files": [],
            "local files, scraped": [],
            "Pyroscope": ["--pyroscope", fakes[0].url],
            "Parca": ["--parca", fakes[1].url],
            "OTLP": ["--otlp", fakes[0].url],
            "Pyroscope, scraped": ["--pyroscope", fakes[0].url],
        }
        common = ["--cgroup", host.cgroup.path, "--cache-dir", folder / "cache"]
        agents = {}
        for name, flags in setups.items():
            agents[name] = Agent([*common, "--push-spread", "0s", *flags], folder / name).start()
            stack.callback(agents[name].stop)
            if name.endswith("scraped"):
                agents[name].get("/metrics")
        time.sleep(2.5 * INTERVAL)
        before = {name: delivery_ms(agent.process.pid) for name, agent in agents.items()}
        time.sleep(WINDOWS * INTERVAL)
        print(f"{'':22}  delivery CPU per window  resident  of which private")
        for name, agent in agents.items():
            pid = agent.process.pid
            cpu = (delivery_ms(pid) - before[name]) / WINDOWS
            resident, private = memory_mb(pid, "VmRSS"), memory_mb(pid, "RssAnon")
            print(f"{name:22}  {cpu:20.1f} ms  {resident:5.1f} MB  {private:13.1f} MB")


if __name__ == "__main__":
    main()
