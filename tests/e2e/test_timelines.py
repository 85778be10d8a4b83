"""What a timeline keeps and shows: busy and quiet probes, stale events, and how many lines."""

import re

import pytest

from harness import build, faulttrace, parse_records, trace, trace_text

kernel = pytest.mark.kernel
BUSY_PYTHON = """
import argparse, ctypes, json
def work(n):
    return json.dumps([n])
for n in range(300000):
    work(n)
ctypes.string_at(0)
"""


def events_before_crash(text):
    return text[text.index("Events before it:") :].split("\n\n")[0]


@kernel
@pytest.mark.parametrize("noise", ["spread", "early", "many"])
def test_busy_probes_leave_a_quiet_one_its_events(noise):
    timeline = trace(build("chatter.c"), noise, options=["--probe", "*:*"]).crash["timeline"]
    requests = [event["args"] for event in timeline if event.get("name") == "request"]
    assert requests == [[0], [1], [2], [3], [4]] and len(timeline) == 64
    assert [event["time"] for event in timeline] == sorted(event["time"] for event in timeline)
    assert all(event["provider"] == "noise" for event in timeline[-32:])


def test_text_report_shows_a_quiet_probe_too():
    shown = events_before_crash(trace_text(build("chatter.c"), "early"))
    assert re.findall(r"app:request +(\d)", shown) == list("01234")


def test_long_strings_give_way_to_the_other_arguments():
    path, words = "/srv" + "/deep" * 30 + "/cart.py", "total " + "é" * 90
    options = ["--probe", "app:call(str,str,int)"]
    text = trace_text(build("chatter.c"), "long", path, words, options=options)
    shown = events_before_crash(text)
    assert re.search(r'app:call +\.\.\."[/dep]+/cart\.py" "total é+"\.\.\. 4711$', shown), shown
    assert max(len(line) for line in shown.splitlines()) <= 100


@pytest.mark.debian_12("Python's function probes")
def test_python_fits_in_200_lines_and_its_stale_events_say_so():
    text = trace_text("/usr/bin/python3", "-c", BUSY_PYTHON)
    assert len(text.splitlines()) <= 200, text
    assert re.search(r"python:function-entry +\.\.\. \d+ more, the last: .* line=\d+\n", text)
    before = events_before_crash(text).splitlines()
    calls = [line for line in before if re.match(r" +-.{6,12}python:function-", line)]
    assert calls and all("(stale)" in line for line in calls), before
    assert not any("(stale)" in line for line in before if "python:audit" in line)
    assert re.search(r"Note: .*python:function-entry.*stale", text.replace("\n    ", " "))


def test_stale_events_are_noted_in_json_and_only_then():
    crash = trace(build("probes.c"), "hot=30000000", "fire=200", "crash").crash
    (note,) = [note for note in crash["notes"] if "stale" in note]
    assert "test:hot" in note and "test:count" not in note
    assert [e["probes"] for e in crash["timeline"] if e["type"] == "disarmed"] == [["test:hot"]]
    assert not any("stale" in note for note in trace(build("probes.c"), "crash").crash["notes"])


def hits_in(text, name):
    lines = [line[64:] for line in text.splitlines() if line[40:64].strip() == name]
    counts = [re.match(r"\.\.\. (\d+) more", line) for line in lines]
    return len(lines), sum(int(count.group(1)) if count else 1 for count in counts)


def test_default_counts_every_hit_that_it_does_not_show():
    lines, hits = hits_in(trace_text(build("chatter.c"), "early"), "noise:lock")
    assert hits == 1000 and 3 < lines <= 21
    for options in (["--verbose"], ["--probe", "noise:*"]):
        text = trace_text(build("chatter.c"), "early", options=options)
        assert hits_in(text, "noise:lock") == (1000, 1000)


def test_counts_of_many_probes_are_summed_up():
    text = trace_text(build("chatter.c"), "many")
    rest = re.search(r"\.\.\. (\d+) more of 4 other probes", text)
    names = {f"noise:p{a}{b}" for a in "abcd" for b in "abcd"}
    assert int(rest.group(1)) + sum(hits_in(text, name)[1] for name in names) == 1600


def test_crashes_only():
    command = ["sh", "-c", f"{build('probes.c')} fire=3; true"]
    assert trace_text(*command, options=["--crashes-only"]).splitlines()[-1].split()[1] == "summary"
    command = [build("probes.c"), "fire=3", "crash"]
    text = trace_text(*command, options=["--crashes-only"])
    assert text.startswith("CRASH") and events_before_crash(text).count("test:count  ") == 3
    assert [line.split()[1] for line in text.splitlines() if line[:1].isdigit()] == ["summary"]
    result = trace(*command, options=["--crashes-only"])
    assert [record["type"] for record in result.records] == ["ready", "crash", "summary"]
    assert [e["args"] for e in result.crash["timeline"] if "args" in e] == [[0], [1], [2]]
    assert (result.summary["probes"], result.status) == (3, 139)


@kernel
def test_signal_to_a_dying_process_is_not_called_ignored():
    result = trace("timeout", "-s", "KILL", "0.2", "sleep", "5")
    kills = [record for record in result.of("signal") if record["signal"] == "SIGKILL"]
    assert kills and not any(record["ignored"] for record in kills)
    result = trace("sh", "-c", "trap '' TERM; kill $$")
    assert [record["ignored"] for record in result.of("signal")] == [True]


BLOCK = "fork block tablespace database relation backend"


@pytest.mark.parametrize(
    "version, probes",
    [
        (9, {"lwlock-acquire": "tranche id mode", "lwlock-release": "tranche id"}),
        (
            15,
            {
                "lwlock-acquire": "tranche mode",
                "buffer-read-start": f"{BLOCK} extend",
                "buffer-read-done": f"{BLOCK} extend found",
            },
        ),
        (
            17,
            {
                "buffer-read-start": BLOCK,
                "buffer-read-done": f"{BLOCK} found",
                "buffer-extend-done": BLOCK.replace(" block", "") + " blocks first_block",
            },
        ),
        (99, {"buffer-read-done": "? ? ?"}),
    ],
)
def test_arguments_are_named_for_the_version_that_has_that_many(version, probes):
    program = build("other_versions.c", f"-DVERSION={version}")
    listing = faulttrace("-l", "--json", "--file", program, "--probe", "postgresql:*")
    assert probes == {
        record["name"]: " ".join(arg["name"] or "?" for arg in record["args"])
        for record in parse_records(listing.stdout)
    }


@pytest.mark.debian_12("Python's function probes")
def test_python_without_function_probes_is_explained():
    newer = build("other_versions.c", "-DVERSION=17")
    for spec in ("python:function-*", "python:function__entry", "python:line"):
        result = faulttrace("--probe", spec, "--", newer)
        assert result.returncode == 125 and b"Python 3.12 and later have no" in result.stderr
    script = faulttrace("-n", "python$target:::function-entry", "-c", newer)
    assert script.returncode == 1 and b"Python 3.12 and later have no" in script.stderr
    misspelt = faulttrace("--probe", "python:function-entri", "--", "/usr/bin/python3", "-c", "0")
    assert misspelt.returncode == 125 and b"3.12" not in misspelt.stderr
