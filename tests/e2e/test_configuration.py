"""Mistakes in the configuration, and whether the sample and the manual know every flag."""

import os
import re

import pytest

from harness import ROOT, WICK, run

SAMPLE = ROOT / "deploy" / "wick.yaml"
BACKENDS = ("pyroscope", "parca", "otlp")
WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
LAUGHS = "x-0: &a0 [ha]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
RULE = "relabel_configs:\n- action: keep\n"


@pytest.fixture
def check(tmp_path):
    def check(text, **variables):
        (tmp_path / "wick.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        command = [*WITHOUT_PRIVILEGE, WICK, "check", "--config", "wick.yaml"]
        return run(*command, cwd=tmp_path, env={**os.environ, **variables})

    return check


MISTAKES = {
    "typo": ("\nfrequncy: 9", ":2: frequncy: this key is not known; did you mean frequency?"),
    "hyphen": ("data-dir: /x", ":1: data-dir: .* did you mean data_dir?"),
    "singular": ("label: {a: b}", ":1: label: .* did you mean labels?"),
    "backend": ("pyroscop:\n  url: x", ":1: pyroscop: .* did you mean pyroscope?"),
    "secret": ("parca:\n  token: hunter2", ":2: parca.token: .* did you mean token_file?"),
    "flat": ("otlp_tenant: a", ":1: otlp_tenant: .* tenant, indented under otlp?"),
    "indented": ("otlp:\n  interval: 1s", ":2: otlp.interval: .* interval, not indented?"),
    "nothing near": ("zebra: 1", ":1: zebra: .*`wick agent --help`"),
    "config": ("config: other.yaml", ":1: config: this key is not known"),
    "value": ("\r\n\r\ninterval: 10\r\n", ':3: interval: "10" is not a duration'),
    "range": ("frequency: 0", ":1: frequency: 0 is out of range"),
    "switch": ("history: maybe", ":1: history: .* true or false"),
    "item": ("send_label:\n- pid\n- uid", ':3: send_label: "uid" is not known'),
    "label": ("labels:\n  a: b\n  9: c", ':3: labels: "9" cannot name a label'),
    "url": ("otlp:\n  url: http://u:hunter2@h", ":2: otlp.url: the URL holds credentials"),
    "no url": ("otlp:\n  tenant: a", "need a server.*\n.*wick.yaml:2: otlp.tenant"),
    "ids and no url": ("otlp:\n  ids: span", "need a server.*\n.*wick.yaml:2: otlp.ids"),
    "list for one": ("interval: [1s, 2s]", ":1: interval: one value must come here, not a list"),
    "braces": ('match: {unit="a"}', ":1: match: .* put quotes around"),
    "selector": ("match: unit=a", ":1: match: at character 6"),
    "no space": ("interval:1s", ":1: .* with a space after the colon"),
    "tab": ("otlp:\n\turl: x", ":2: not YAML .* spaces, not tabs"),
    "no-break space": ("pods:\u00a0all\nhistory: no", "line 1 has a no-break space"),
    "open quote": ("\nmatch: 'a\n\n", "starts in line 2; close the quote"),
    "backslash": (RULE + '  regex: "\\d"', ":3: not YAML .* single quotes"),
    "rule key": (RULE + "  sourceLabels: [a]", ":3: sourceLabels: .* did you mean source_labels?"),
    "rule sources": (RULE + "  source_labels: a", r":3: source_labels: .* write \[a\]"),
    "rule regex": (RULE + "  regex: (a", r":3: regex: .* a \( is not closed"),
    "rule target": (RULE + "- regex: a", ":3: target_label: the action replace needs one"),
    "rule modulus": (RULE + "  modulus: -1", ":3: modulus: that is no whole number"),
    "duplicate": ("pods: all\n\npods: all", ":3: pods: this key is in line 1 too"),
    "inner duplicate": ("labels: {a: b,\n 'a': c}", ":2: a: this key is in line 1 too"),
    "two documents": ("pods: all\n---\nhistory: no", ":2: a second document"),
    "tag": ("labels: !include x", ":1: tags are not supported"),
    "cycle": ("x-a: &a [*a]", ":1: no anchor of this name"),
    "merge": ("<<: 3", ":1: <<: a map must come here"),
    "NUL": ('user: "a\\0b"', ":1: a value holds the character NUL"),
    "Latin-1": (b"\nlabels: {ort: k\xf6ln}", ":2: .* save the file as UTF-8"),
    "size": ("#" * (256 * 1024 + 1), " is larger than 256 KiB"),
    "depth": ("x-a: " + "[" * 200_000, ":1: lists and maps nest more than 16 deep"),
    "aliases": (LAUGHS, r":\d+: the aliases expand to more than 4 MiB"),
    "values": ("pid: [" + "1," * 2000 + "]", ":1: pid: there are over 1024 values"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_with_its_place(check, name):
    text, message = MISTAKES[name]
    result = check(text)
    assert result.returncode == 2
    assert re.search(("wick.yaml" if message[0] in ": " else "") + message, result.stderr)
    assert "hunter2" not in result.stderr and "valid" not in result.stdout


def test_a_good_file_is_called_valid_without_privilege(check):
    result = check(SAMPLE.read_text())
    assert "the configuration in wick.yaml is valid" in result.stdout
    assert result.returncode == 1 and "CAP_" in result.stderr


def test_a_secret_that_is_closed_to_the_checker_is_no_mistake(check, tmp_path):
    (tmp_path / "token").touch(mode=0)
    result = check("parca: {url: 'http://127.0.0.1:1', token_file: token}")
    assert "is valid" in result.stdout and "cannot check the backends' credent" in result.stdout


def test_the_agent_refuses_a_missing_file(tmp_path):
    result = run(WICK, "agent", "--pid", os.getpid(), "--config", tmp_path / "none")
    assert result.returncode == 2 and f"cannot read {tmp_path}/none: No such" in result.stderr


def test_a_wrong_value_is_refused_even_where_a_variable_hides_it(check):
    assert "wick.yaml:1: interval: " in check("interval: soon", WICK_INTERVAL="1s").stderr


def test_a_wrong_variable_is_named(check):
    result = check("", WICK_INTERVAL="soon")
    assert result.returncode == 2 and 'WICK_INTERVAL: "soon" is not a duration' in result.stderr
    result = check("", WICK_OTLP="http://a", WICK_OTLP_URL="http://b")
    assert result.returncode == 2 and "WICK_OTLP and WICK_OTLP_URL mean the same" in result.stderr


def test_only_stray_variables_get_a_warning(check):
    result = check(
        "log_level: error",
        WICK_FREQUENZY="9",
        WICK_PARCA_TOKN="hunter2",
        WICK_OTLP_TOKEN="hunter2",
        WICK_OTLP_PASSWORD="hunter2",
        WICK_SERVICE_HOST="127.0.0.1",
        WICK_SERVICE_PORT_HTTP="7171",
        WICK_PORT="tcp://127.0.0.1:7171",
        WICK_PORT_7171_TCP_ADDR="127.0.0.1",
        WICK_PYROSCOPE_PORT="tcp://127.0.0.1:4040",
    )
    assert "is valid" in result.stdout and "hunter2" not in result.stderr
    assert re.findall(r"variable (\w+) sets nothing(?:; did you mean (\w+))?", result.stderr) == [
        ("WICK_FREQUENZY", "WICK_FREQUENCY"),
        ("WICK_PARCA_TOKN", "WICK_PARCA_TOKEN"),
    ]


@pytest.fixture(scope="module")
def keys():
    """The keys that the agent's flags make: those at the top, and those of each backend."""
    flags = re.findall(r"^ +(?:-\w, )?--([\w-]+)", run(WICK, "agent", "--help").stdout, re.M)
    names = {flag.replace("-", "_") for flag in flags} - {"config", "label"}
    inner = {name.partition("_")[2] or "url" for name in names if name.startswith(BACKENDS)}
    top = {name for name in names if not name.startswith(BACKENDS)}
    return top | {*BACKENDS, "labels", "relabel_configs"}, inner


def test_the_sample_has_every_key_and_works(check, keys):
    text = re.sub(r"^#(?=[a-z]|  )", "", SAMPLE.read_text(), flags=re.M)
    backend = re.search(r"^pyroscope:\n((?: .*\n)+)", text, re.M)[1]
    assert set(re.findall(r"^(\w+):", text, re.M)) == keys[0]
    assert set(re.findall(r"^  #?(\w+):", backend, re.M)) == keys[1]
    assert "is valid" in check(text).stdout


def test_the_manual_has_every_key(keys):
    manual = (ROOT / "docs" / "configuration.md").read_text()
    for heading, expected in zip(("Keys", "Keys of a backend"), keys, strict=True):
        section = manual.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        cells = re.findall(r"^\| ([^|]+) \|", section, re.M)
        assert set(re.findall(r"`(\w+)`", "".join(cells))) == expected
