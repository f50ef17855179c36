"""The package in a clean Debian, under systemd. The tests tell one story, from install to purge."""

import re
import shutil

import pytest

from checks import assert_unprivileged, eventually, whole_profile
from images import CHECKOUT

DROP_IN = "/run/systemd/system/wick.service.d/test.conf"


def show(guest, name):
    return guest.run(f"systemctl show --value -p {name} wick").stdout.strip()


def journal(guest):
    return guest.run("journalctl -u wick -o cat").stdout


def configure(guest, text):
    (guest.exchange / "wick.yaml").write_text(text)
    guest.run("cp /exchange/wick.yaml /etc/wick/wick.yaml")


def override(guest, text):
    guest.run(f"""
        mkdir -p $(dirname {DROP_IN})
        printf '[Service]\\n{text}\\n' >{DROP_IN}
        systemctl daemon-reload
        systemctl reset-failed wick
    """)


@pytest.fixture(scope="module", autouse=True)
def installed(guest, package, billing):
    shutil.copy(package, guest.exchange / "wick.deb")
    shutil.copy(billing, guest.exchange)
    guest.run("dpkg -i /exchange/wick.deb", timeout=900)
    # Only its own user can read this program, and it starts after the agent.
    guest.run("""
        install -d -m 700 -o nobody /opt/billing
        install -m 700 -o nobody /exchange/worker /opt/billing
        systemd-run --unit billing -p User=nobody -p PrivateTmp=yes -p CPUQuota=25% \\
            /opt/billing/worker 1e6
    """)
    yield
    guest.run("systemctl stop billing; dpkg --purge wick")


@pytest.fixture(autouse=True)
def print_journal(guest):
    yield
    print(journal(guest))


def test_installing_starts_an_agent_that_is_not_root(guest):
    assert guest.run("cat /proc/sys/kernel/perf_event_paranoid").stdout == "3\n"
    assert (show(guest, "ActiveState"), show(guest, "UnitFileState")) == ("active", "enabled")
    assert_unprivileged(guest)
    kept = "wick query --services && ls /var/cache/wick/*"
    eventually(lambda: guest.run(kept, check=False).status == 0, "profiles and indexes")
    assert "sampling: ok" in guest.run("busybox wget -qO- http://127.0.0.1:7171/healthz").stdout
    assert "samples in the last window" in show(guest, "StatusText")


def test_a_reload_sends_another_users_service_under_its_name(guest, pyroscope):
    before = show(guest, "MainPID")
    configure(guest, f"pyroscope:\n  url: {pyroscope.url}\n")
    guest.run("systemctl reload wick")
    profile = whole_profile(pyroscope, "billing_work", unit="billing.service")
    assert (profile.labels["service_name"], profile.labels["node"]) == ("billing", "guest")
    assert any("do_syscall_64" in s or "el0_svc" in s for p in pyroscope.profiles for s in p.stacks)
    assert show(guest, "MainPID") == before
    assert not re.search("warning|error", journal(guest))


def test_a_bad_file_fails_the_reload_and_the_agent_goes_on(guest, pyroscope):
    before = show(guest, "MainPID")
    configure(guest, "pyroscop: nowhere\n")
    assert guest.run("systemctl reload wick", check=False).status != 0
    configure(guest, f"pyroscope:\n  url: {pyroscope.url}\n")
    assert "wick.yaml:1" in journal(guest)
    assert (show(guest, "ActiveState"), show(guest, "MainPID")) == ("active", before)


def test_a_cpu_that_comes_online_is_sampled_without_sys_admin(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.run(f"echo 1 >{online}")
    eventually(lambda: "a CPU came online; sampling 2 CPUs" in journal(guest), "the CPU")
    guest.run(f"echo 0 >{online}")


def test_the_documented_exposure_is_what_systemd_says(guest):
    report = guest.run("systemd-analyze security --no-pager wick").stdout
    print(report)
    level = float(re.search(r"level for wick.service: ([\d.]+)", report)[1])
    quoted = re.search(r"wick.service: ([\d.]+)", (CHECKOUT / "docs/security.md").read_text())
    # Versions of systemd weigh the settings a little differently.
    assert abs(level - float(quoted[1])) <= 0.3
    assert guest.run("systemd-analyze verify --man=no wick.service").stderr == ""


def test_the_watchdog_replaces_a_stuck_agent(guest):
    restarts = show(guest, "NRestarts")
    fed = show(guest, "WatchdogTimestampMonotonic")
    eventually(lambda: show(guest, "WatchdogTimestampMonotonic") != fed, "the watchdog's food")
    guest.run("systemctl kill --kill-who=main --signal=STOP wick")
    eventually(lambda: show(guest, "NRestarts") != restarts, "a restart")
    eventually(lambda: show(guest, "ActiveState") == "active", "the new agent")
    assert "Watchdog timeout" in journal(guest)


def test_sys_admin_is_needed_only_at_debians_paranoia(guest):
    override(guest, "CapabilityBoundingSet=~CAP_SYS_ADMIN\\nAmbientCapabilities=~CAP_SYS_ADMIN")
    assert guest.run("systemctl restart wick", check=False).status != 0
    assert "perf_event_paranoid is 3" in journal(guest)
    guest.run("""
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        systemctl restart wick
        echo 3 >/proc/sys/kernel/perf_event_paranoid
    """)
    override(guest, "")


def test_an_upgrade_keeps_the_settings_and_a_purge_leaves_nothing(guest, pyroscope):
    before = show(guest, "MainPID")
    configure(guest, f"pyroscope:\n  url: {pyroscope.url}\n")
    guest.run("dpkg -i /exchange/wick.deb", timeout=900)
    assert show(guest, "MainPID") not in (before, "0")
    assert pyroscope.url in guest.run("cat /etc/wick/wick.yaml").stdout
    guest.run("dpkg --purge wick", timeout=900)
    assert show(guest, "ActiveState") == "inactive"
    assert guest.run("find /etc /usr /var -xdev -name 'wick*'").stdout == ""
