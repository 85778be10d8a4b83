"""The formats of `faulttrace profile`, and how a run of it ends."""

import gzip
import json
import os
import pty
import re
import select
import signal
import subprocess

import pytest

from browser import Browser
from harness import FAULTTRACE, TIMEOUT, copy, faulttrace, faulttrace_as_nobody, run
from profiles import RATE, busy, margin_of_chance, profile

MARKUP = '</script><img src=x onerror="window.hacked=1"><!--&amp;\''
HOSTILE_FUNCTION = MARKUP + ";\x1b[2J"
HOSTILE_THREAD = os.fsdecode(b"<b>a;b\n\xff")


def write_profile(path, *command, options=()):
    result = faulttrace("profile", "-F", RATE, "-o", path, *options, "--", *command)
    assert result.returncode == 0, result.stderr
    return int(re.search(rb"(\d+) samples? in", result.stderr)[1])


def pprof(*arguments):
    return run("go", "tool", "pprof", *arguments)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A command whose function, thread and file have names that mean something elsewhere."""
    program = copy(busy(), tmp_path_factory.mktemp("hostile"), "<i>busy")
    run("objcopy", "--strip-debug", "--redefine-sym", "spin=" + HOSTILE_FUNCTION, program)
    return program, "named", 100, HOSTILE_THREAD


@pytest.fixture(scope="module")
def browser():
    started = Browser()
    yield started
    started.close()


def box(browser, name):
    """Where the widest frame with that name is, or None."""
    return browser.evaluate(
        f"""[...document.querySelectorAll(".frame")]
            .filter(frame => frame.textContent == {json.dumps(name)})
            .map(frame => frame.getBoundingClientRect().toJSON())
            .sort((a, b) => b.width - a.width)[0]"""
    )


def middle(rectangle):
    return rectangle["x"] + rectangle["width"] / 2, rectangle["y"] + rectangle["height"] / 2


def text_of(browser, selector):
    return browser.evaluate(f"document.querySelector('{selector}').textContent")


def test_top_gives_self_and_total_and_leaves_the_command_its_output():
    script = f"echo mine; exec {busy()} deep 300 5"
    result = faulttrace("profile", "-F", RATE, "--verbose", "--", "sh", "-c", script)
    assert result.stdout == b"mine\n"
    rows = re.findall(r"([\d.]+)% +([\d.]+)% +(\d+) +(\S+) +(.+)", result.stderr.decode())
    assert rows[0][3:] == ("busy", "churn") and float(rows[0][0]) > 90
    by_name = {row[4]: row for row in rows}
    assert float(by_name["recurse"][0]) < 1
    assert 90 < float(by_name["recurse"][1]) <= 100, "recursion counts once"
    total = int(re.search(rb"(\d+) samples in", result.stderr)[1])
    assert sum(int(row[2]) for row in rows) == total


def test_pprof_reads_the_profile_with_its_lines_mappings_and_build_ids(tmp_path):
    path = tmp_path / "cpu.pb.gz"
    samples = write_profile(path, busy(), "split", 500)
    assert gzip.decompress(path.read_bytes()) and path.stat().st_mode & 0o777 == 0o600
    top = pprof("-top", "-sample_index=samples", path)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", busy()))[1]
    assert f"File: busy\nBuild ID: {build_id}\n" in top
    assert f"Total samples = {samples} " in top
    share = float(re.search(r"([\d.]+)% +three_quarters", top)[1])
    assert share / 100 == pytest.approx(0.75, abs=margin_of_chance(samples))
    assert "inlined_quarter (inline)" in top
    assert re.search(r"thread: Total .*\n.*busy", pprof("-tags", path))

    raw = pprof("-raw", path)
    assert f"PeriodType: cpu nanoseconds\nPeriod: {10**9 // RATE}\n" in raw
    assert re.search(r"/libc\.so\.6 [0-9a-f]{40} ", raw)
    # An address, taken back through its mapping, is the line that the profile says it is. Where
    # several lines share one address, gdb takes the statement, as we do, and addr2line the last.
    start, offset = re.search(rf"1: (\w+)/\w+/(\w+) {busy()} {build_id} ", raw).groups()
    address, line = re.search(r"(0x\w+) M=1 three_quarters \S*/busy\.c:(\d+)", raw).groups()
    in_file = int(address, 16) - int(start, 16) + int(offset, 16)
    answer = run("gdb", "-nx", "-batch", "-ex", f"info line *{in_file}", busy())
    assert re.match(rf'Line {line} of "\S*busy\.c"', answer), answer


def test_the_flame_graph_zooms_and_searches(browser, tmp_path):
    samples = write_profile(tmp_path / "flame.html", busy(), "split", 500)
    browser.open(tmp_path / "flame.html")
    whole, large, small = (box(browser, name) for name in ("all", "three_quarters", "one_quarter"))
    assert large["width"] / whole["width"] == pytest.approx(0.75, abs=margin_of_chance(samples))
    assert large["y"] == small["y"] < box(browser, "main")["y"] < whole["y"] < 720
    assert small["right"] <= large["left"]

    browser.click(*middle(small))
    assert box(browser, "one_quarter")["width"] == pytest.approx(whole["width"], abs=1)
    assert box(browser, "main")["width"] == pytest.approx(whole["width"], abs=1)
    assert not box(browser, "three_quarters")
    browser.press("Escape")
    assert box(browser, "three_quarters") == large

    browser.point(*middle(large))
    assert text_of(browser, "#name") == "three_quarters"
    share = re.search(r"([\d.]+%) of all", text_of(browser, "#share"))[1]
    browser.press("/")
    browser.type("^three_.*S$")
    assert text_of(browser, "#matched") == f"Matched {share}"
    marked = "[...document.querySelectorAll('.match')].map(frame => frame.textContent)"
    assert browser.evaluate(marked) == ["three_quarters"]
    browser.type("(")
    assert text_of(browser, "#matched") == "Matched 0.0%"

    assert not browser.heard("Runtime.exceptionThrown")
    requests = [event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")]
    assert requests == [(tmp_path / "flame.html").as_uri()]


def test_markup_in_names_stays_text_in_the_flame_graph(browser, hostile, tmp_path):
    write_profile(tmp_path / "flame.html", *hostile)
    browser.open(tmp_path / "flame.html")
    assert box(browser, "<b>a;b\\n\\xff")
    browser.click(*middle(box(browser, MARKUP + ";\\x1b[2J")))
    browser.point(*middle(box(browser, MARKUP + ";\\x1b[2J")))
    assert text_of(browser, "#name") == MARKUP + ";\\x1b[2J"
    assert text_of(browser, "h1") == str(hostile[0])
    browser.press("/")
    browser.type(MARKUP)
    assert float(re.search(r"[\d.]+", text_of(browser, "#matched"))[0]) > 50
    assert browser.evaluate("document.querySelectorAll('img, b, i').length") == 0
    assert browser.evaluate("window.hacked") is None
    assert not browser.heard("Runtime.exceptionThrown")


def test_names_stay_text_in_the_other_formats(hostile, tmp_path):
    in_folded = MARKUP.replace(";", ":") + ":\\x1b[2J"
    assert profile(*hostile).count("<b>a:b\\n\\xff", "main", in_folded)
    top = faulttrace("profile", "-F", RATE, "--verbose", "--", *hostile).stderr.decode()
    assert MARKUP + ";\\x1b[2J" in top and "\x1b" not in top
    write_profile(tmp_path / "cpu.pprof", *hostile)
    raw = pprof("-raw", tmp_path / "cpu.pprof")
    assert MARKUP + ";\\x1b[2J" in raw and "thread:[<b>a;b\\n\\xff]" in raw


def test_an_idle_target_gives_an_empty_profile_that_says_so(start, browser, tmp_path):
    target = start(busy(), "wait", "split", 0)
    for name in ("top", "empty.folded", "empty.pprof", "empty.html"):
        result = faulttrace("profile", "-p", target.pid, "-d", "0.05", "-o", tmp_path / name)
        assert result.returncode == 0 and b"never on a CPU" in result.stderr
    assert "0 samples" in (tmp_path / "top").read_text()
    assert (tmp_path / "empty.folded").read_text() == ""
    assert "never on a CPU" in pprof("-comments", tmp_path / "empty.pprof")
    browser.open(tmp_path / "empty.html")
    assert "never on a CPU" in text_of(browser, "#notes")
    assert not browser.heard("Runtime.exceptionThrown")


def read_terminal(terminal, pattern):
    seen = b""
    while not re.search(pattern, seen):
        assert select.select([terminal], [], [], TIMEOUT)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def test_a_terminal_shows_progress_and_ctrl_c_writes_the_profile():
    terminal, theirs = pty.openpty()
    command = ["setsid", "-cw", FAULTTRACE, "profile", "--", busy(), "split", str(TIMEOUT * 1000)]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, env={**os.environ, "TERM": "xterm"}, **streams) as process:
        read_terminal(terminal, rb"\d s, \d\d+ samples, 0 lost; Ctrl-C to finish")
        os.write(terminal, b"\x03")
        read_terminal(terminal, rb"(?s)\r\x1b\[K\x1b\[1mProfile of .*churn")
    assert process.returncode == 128 + signal.SIGINT

    refused = subprocess.run([FAULTTRACE, "profile", "--format=pprof", "--", "true"], **streams)
    assert refused.returncode == 2
    read_terminal(terminal, rb"not for a terminal\s+give -o FILE")
    os.close(terminal)
    os.close(theirs)


def test_a_command_that_outlasts_the_duration_is_left_to_end_by_itself():
    command = [FAULTTRACE, "profile", "-d", "0.2", "--format=html", "--", "sh", "-c"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "echo mine; read line; exit 7"], **pipes) as process:
        assert process.stdout.read().endswith(b"</html>\n")
        assert process.poll() is None
        errors = process.communicate(b"\n", TIMEOUT)[1]
    assert process.returncode == 7 and b"mine\n" in errors and b"waiting for" in errors


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("", 2, "no target"),
        ("-p 1 -- true", 2, "one kind of target"),
        ("--format svg -- true", 2, "choose from: top folded pprof html"),
        ("--fromat top -- true", 2, "did you mean --format?"),
        ("-F 0 -- true", 2, "-F needs a number from 1 to 10000"),
        ("-d 0 -- true", 2, "-d needs a number of seconds"),
        ("-d nan -- true", 2, "-d needs a number of seconds"),
        ("-d 5m -- true", 2, "-d needs a number of seconds"),
        ("--buffer 4k -- true", 2, "--buffer needs a size from 512k"),
        ("-p 2147483647", 1, "no such process"),
        ("--cgroup /usr", 1, "not a cgroup v2 directory"),
        ("-- /no/such/program", 127, "cannot run"),
        ("-o /no/such/file -- echo ran", 125, "cannot write to /no/such/file"),
        ("-o /dev/full -- true", 125, "No space left"),
        ("-- false", 1, "Profile of false"),
    ],
)
def test_a_failure_has_its_reason_and_its_status(arguments, status, words):
    result = faulttrace("profile", *arguments.split())
    assert (result.returncode, result.stdout) == (status, b"")
    assert words in result.stderr.decode()


def test_without_privilege_it_says_so_and_keeps_the_old_file(public_dir):
    old = public_dir / "old"
    old.write_text("kept")
    old.chmod(0o666)
    result = faulttrace_as_nobody(public_dir, "profile", "-o", old, "--", "true")
    assert result.returncode == 125 and b"run it as root" in result.stderr
    assert old.read_text() == "kept"
