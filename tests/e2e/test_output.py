"""What the records look like, as JSON and as text."""

import os
import pty
import re
import stat
import subprocess

import pytest

from harness import FAULTTRACE, build, faulttrace, parse_records, trace, trace_text

HOSTILE = b'a"b\\c\x1b[31m\n\x07\xff\xc3\xa9\xc2\x9b'
CRASH_FIELDS = {
    "type",
    "time",
    "pid",
    "tid",
    "comm",
    "id",
    "signature",
    "host",
    "exe",
    "argv",
    "thread_name",
    "ns_pid",
    "cgroup",
    "sender",
    "signal",
    "exit_signal",
    "exit_status",
    "fault_address",
    "frames",
    "stack_complete",
    "registers",
    "instruction",
    "threads",
    "timeline",
    "cause",
}


def test_records_have_the_documented_fields():
    result = trace("sh", "-c", f"{build('simple.c')} 'two words' ''; kill -USR1 $$")
    assert result.records[0]["schema"] == 1
    assert all(
        re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z", record["time"])
        for record in result.records
    )
    assert all({"pid", "tid", "comm"} <= set(record) for record in result.records[1:-1])
    crash = result.crash
    assert CRASH_FIELDS <= set(crash) and crash["host"] == os.uname().nodename
    assert crash["argv"][1:] == ["two words", ""]
    assert {
        "address",
        "module",
        "build_id",
        "offset",
        "function",
        "file",
        "line",
        "inlined",
    } <= set(crash["frames"][0])
    assert {"kind", "summary", "evidence", "text", "message", "variable", "related_events"} <= set(
        crash["cause"]
    )
    assert crash["registers"]["rip"] == crash["frames"][0]["address"]
    assert crash["instruction"] == "mov 0x4(%rdi), %eax" and crash["registers"]["rdi"] == "0x0"
    assert {key: result.summary[key] for key in ("lost", "crashes", "recovered_faults")} == {
        "lost": 0,
        "crashes": 1,
        "recovered_faults": 0,
    }


def hostile_run(*options):
    command = [
        FAULTTRACE,
        *options,
        "--probe",
        "test:text(str)",
        "--",
        build("probes.c"),
        b"name=" + HOSTILE[:15],
        b"text=" + HOSTILE,
        "crash",
    ]
    return subprocess.run(command, capture_output=True)


def test_hostile_bytes_stay_text_in_json():
    records = parse_records(hostile_run("--json").stdout)
    (probe,) = [record for record in records if record["type"] == "probe"]
    assert probe["args"] == [HOSTILE.decode(errors="replace")]
    assert probe["comm"] == HOSTILE[:15].decode(errors="replace")


@pytest.mark.parametrize("options", [[], ["--verbose"]])
def test_hostile_bytes_stay_text_on_a_terminal(options):
    text = hostile_run(*options).stderr.decode()
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    assert r'"a\"b\\c\x1b[31m\n\x07\xffé\xc2\x9b"' in text


def on_terminal(**environment):
    pid, terminal = pty.fork()
    if not pid:
        os.execve(
            FAULTTRACE, [FAULTTRACE, "--", build("simple.c")], {"TERM": "xterm", **environment}
        )
    output = b""
    try:
        while chunk := os.read(terminal, 4096):
            output += chunk
    except OSError:  # how a terminal ends
        os.waitpid(pid, 0)
    return output


def test_colour_only_on_a_terminal_and_not_with_no_color():
    assert b"\x1b[1;31mCRASH" in on_terminal()
    plain = on_terminal(NO_COLOR="1")
    assert b"CRASH" in plain and b"\x1b" not in plain
    assert "\x1b" not in trace_text(build("simple.c"))


def test_runs_are_folded_and_counted_and_columns_line_up():
    text = trace_text(build("probes.c"), *["site=1"] * 30, "site=2", "fire=500")
    lines = [line for line in text.splitlines() if " test:" in line and "armed" not in line]
    details = [line[64:] for line in lines]
    assert details[:3] == ["1", "... 29 more of the same", "2"]
    assert details[3:] == [*map(str, range(20)), "... 480 more, the last: 499"]
    assert {line.index("test:") for line in lines} == {40}


@pytest.mark.parametrize("option", ["--verbose", "--probe=test:*"])
def test_text_keeps_every_hit_when_asked(option):
    text = trace_text(build("probes.c"), *["site=1"] * 30, "fire=500", options=[option])
    assert len(re.findall(r"(?m)^.{40}test:\w+ +\d+$", text)) == 530


def report_of(*command, options=()):
    text = trace_text(*command, options=options)
    return text[text.index("CRASH") : text.index("  signature")]


@pytest.mark.parametrize(
    "source",
    [
        "stacks.cpp",
        "stacks.rs",
        "corpus/exception_library.cpp",
        "corpus/exception_noexcept_thread.cpp",
        "corpus/overflow_in_thread.c",
    ],
)
def test_report_fits_in_100_columns(source):
    report = report_of(build(source, *([] if source.endswith(".rs") else ["-O0"])))
    assert max(len(line) for line in report.splitlines()) <= 100


def test_recursion_plumbing_and_idle_threads_are_folded_unless_verbose():
    recursive = build("corpus/deep_but_null.c", "-O2")
    assert "#1 repeats 1999 more times" in report_of(recursive)
    assert report_of(recursive, options=["--verbose"]).count("  walk_down") + 1 > 100
    assert "_start" not in report_of(recursive) and "_start" in report_of(
        recursive, options=["--verbose"]
    )
    assert "20 threads in one place" in report_of(build("threads.c"), "crash", 22)
    assert (
        report_of(build("threads.c"), "crash", 22, options=["--verbose"]).count("  Thread ") == 22
    )


def test_where_output_goes_with_a_command(tmp_path):
    text = faulttrace("--", "echo", "mine")
    assert text.stdout == b"mine\n" and b"ready" in text.stderr
    json = faulttrace("--json", "--", "echo", "mine")
    assert json.stderr == b"mine\n" and parse_records(json.stdout)
    to_file = faulttrace("--json", "-o", tmp_path / "out", "--", "echo", "mine")
    assert (to_file.stdout, to_file.stderr) == (b"mine\n", b"")
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600
    (tmp_path / "out").write_text("old\n" * 1000)
    faulttrace("-o", tmp_path / "out", "--", "true")
    assert "old" not in (tmp_path / "out").read_text()


def test_single_event_is_written_while_the_target_goes_on(start, watch):
    target = start(build("probes.c"), "wait", "fire=1", "wait")
    watcher = watch("-p", target.pid)
    target.step()
    assert watcher.wait_for("probe")["args"] == [0]
