"""Go's panics, fatal errors and faults, against what Go prints of them."""

import re
import signal

import pytest

from daemons import run_in
from go_programs import RELEASES, STRIPPED, build_go, deaths, foreign, go_frames, trace_go
from go_programs import tracebacks
from harness import build, contains_in_order, copy, faulttrace, functions, parse_records
from harness import trace

pytest_plugins = ["daemon_fixtures"]

NIL = "runtime error: invalid memory address or nil pointer dereference"


@pytest.fixture(params=RELEASES)
def go(request):
    return request.param


def last_message(stderr):
    found = re.findall(r"^\t?(?:panic|fatal error): (.*?)(?: \[recovered.*\])?$", stderr, re.M)
    return found[-1]


@pytest.mark.parametrize(
    "how, kind",
    [
        *[(how, "panic") for how in "index string constant error number struct again".split()],
        *[(how, "panic") for how in "divide unlock replaced recovered-then-panic".split()],
        ("memory", "out-of-memory"),
    ],
)
def test_panic_or_fatal_error_has_the_message_and_frames_that_go_prints(go, how, kind):
    result = trace_go(deaths(go), how)
    crash = result.crash
    assert (crash["cause"]["kind"], crash["signal"], result.status) == (kind, None, 2)
    assert crash["cause"]["message"] == last_message(result.stderr)
    assert go_frames(crash) == tracebacks(result.stderr)[0]
    assert crash["stack_complete"] and not crash.get("notes")


@pytest.mark.parametrize("how", ["nil", "generic", "goroutine", "nil-call", "deferred", "wild"])
def test_fault_is_reported_from_its_own_instruction(go, how):
    result = trace_go(deaths(go), how)
    crash = result.crash
    address, pc = re.search(r"addr=(\w+) pc=(\w+)", result.stderr).groups()
    assert crash["cause"]["kind"] == ("wild-pointer" if how == "wild" else "null-dereference")
    assert (crash["signal"], crash["fault_address"]) == ("SIGSEGV", address)
    assert crash["frames"][0]["address"] == pc
    assert crash["cause"]["message"] == last_message(result.stderr)
    assert go_frames(crash) == tracebacks(result.stderr)[0]
    assert result.summary["recovered_faults"] == 0


def test_fault_that_is_recovered_and_raised_again_is_still_that_fault(go):
    result = trace_go(deaths(go), "raised-again")
    crash = result.crash
    assert (crash["cause"]["kind"], crash["cause"]["message"]) == ("null-dereference", NIL)
    # Go's traceback begins with the deferred function.
    assert go_frames(crash) == tracebacks(result.stderr)[0][1:]


@pytest.mark.parametrize(
    "how, kind, function",
    [
        ("overflow", "stack-overflow", "main.descend"),
        ("map", "panic", "main.writeMap"),
        ("deadlock", "deadlock", "runtime.checkdead"),
    ],
)
def test_fatal_errors_of_the_runtime(go, how, kind, function):
    result = trace_go(deaths(go), how)
    assert result.crash["cause"]["kind"] == kind
    assert result.crash["cause"]["message"] == last_message(result.stderr)
    assert function in functions(result.crash)


@pytest.mark.parametrize("how", ["recovered", "exit"])
def test_recovered_panic_and_exit_with_2_are_no_crash(go, how):
    result = trace_go(deaths(go), how)
    assert (result.of("crash"), result.status) == ([], 2)
    assert result.summary["recovered_faults"] == (how == "recovered")


@pytest.mark.parametrize(
    "how, kind, name, top",
    [
        ("c", "null-dereference", "SIGSEGV", "innermost"),
        ("go", "null-dereference", "SIGSEGV", "main.visit"),
        ("abort", "abort", "SIGABRT", "innermost"),
    ],
)
def test_fault_or_abort_in_cgo(go, how, kind, name, top):
    crash = trace_go(foreign(go), how).crash
    assert (crash["cause"]["kind"], crash["signal"]) == (kind, name)
    assert contains_in_order(functions(crash), [top, "main.start", "main.main"])


@pytest.mark.parametrize("how, name", [("nil", "SIGSEGV"), ("string", "SIGABRT")])
def test_death_by_abort_is_the_same_bug(go, how, name):
    plain = trace_go(deaths(go), how).crash
    aborted = trace_go(deaths(go), how, GOTRACEBACK="crash").crash
    assert (aborted["signal"], aborted["exit_signal"]) == (name, "SIGABRT")
    assert aborted["cause"]["message"] == plain["cause"]["message"]
    assert aborted["signature"] == plain["signature"]


def test_sigquit_is_a_kill(go):
    script = '"$0" wait | { read -r _ pid; kill -QUIT $pid; }'
    crash = trace("sh", "-c", script, deaths(go)).crash
    assert (crash["cause"]["kind"], crash["signal"]) == ("killed", signal.SIGQUIT.name)
    assert crash["sender"]["comm"] == "sh"


@pytest.mark.kernel
def test_panic_needs_no_recorded_output_and_is_saved_whole(tmp_path):
    live = trace(deaths(), "nil", options=["--no-output", "--save", tmp_path]).crash
    assert (live["cause"]["message"], live["signal"], live["last_output"]) == (NIL, "SIGSEGV", None)
    (shown,) = parse_records(faulttrace("crashes", "show", live["saved"], "--json").stdout)
    assert {**shown, "saved": None} == {**live, "saved": None}


@pytest.mark.versions  # it takes a build of the standard library
def test_panic_in_a_library_that_c_called():
    library = build_go("go/library", "-buildmode=c-shared", STRIPPED)
    crash = trace(build("go/library_host.c"), library).crash
    assert (crash["cause"]["kind"], crash["cause"]["message"]) == ("null-dereference", NIL)
    assert contains_in_order(functions(crash), ["main.Visit", "main"])


def test_daemon_with_its_defaults_tells_panics_apart(daemon, cgroup, tmp_path):
    running, program = daemon(), copy(deaths(), tmp_path)
    for how in ("recovered", "exit"):
        run_in(cgroup, program, how)
    for how in ("string", "nil", "index", "unlock", "nil", "index"):
        running.crash(program, how)
    stored = running.ask("list")[::-1]
    assert [crash["cause"]["message"] for crash in stored[:4]] == [
        "out of string",
        NIL,
        "runtime error: index out of range [5] with length 3",
        "sync: unlock of unlocked mutex",
    ]
    assert sorted(group["count"] for group in running.ask("top")) == [1, 1, 2, 2]
