"""Which deaths are crashes, and which fault began them."""

import os
import signal
import subprocess

import pytest

from harness import IN_GUEST, build, contains_in_order, functions, trace

pytestmark = pytest.mark.kernel

ENDINGS = {
    "abort": ("SIGABRT", None),
    "raise": ("SIGSEGV", None),
    "return": ("SIGSEGV", None),
    "exit": (None, 7),
    "exit-zero": (None, 0),
    "kill": ("SIGKILL", None),
    "term": ("SIGTERM", None),
    "helper": (None, 9),
    "fault-again": ("SIGSEGV", None),
    "probe-memory": ("SIGABRT", None),
}
HANDLED = [
    (action, stack)
    for action in ENDINGS
    for stack in ("same", "alternate", "nodefer")
    if (action, stack) != ("fault-again", "nodefer")
    and (not IN_GUEST or stack == "alternate" or action in ("abort", "exit"))
]


@pytest.mark.parametrize("action,stack", HANDLED)
def test_reports_the_fault_that_began_the_death(action, stack):
    result = trace(build("handlers.c"), action, stack, 50, options=["--no-probes"])
    crash = result.crash
    assert (crash["signal"], crash["fault_address"]) == ("SIGSEGV", "0x18")
    assert (crash["exit_signal"], crash["exit_status"]) == ENDINGS[action]
    assert functions(crash)[:4] == ["third", "second", "first", "main"] and crash["stack_complete"]
    assert crash["cause"]["kind"] == "null-dereference"
    assert result.summary["recovered_faults"] == (70 if action == "probe-memory" else 50)
    if action == "abort":
        assert contains_in_order(
            [frame["function"] for frame in crash["handler_frames"]], ["abort", "on_fault"]
        )


@pytest.mark.parametrize("stack", ["same", "alternate", "nodefer"])
@pytest.mark.parametrize("action,faults", [("none", 2000), ("jump", 2001)])
def test_recovered_faults_are_only_counted(action, faults, stack):
    result = trace(build("handlers.c"), action, stack, 2000, options=["--no-probes"])
    assert [record["type"] for record in result.records] == ["ready", "exec", "exit", "summary"]
    assert result.summary["recovered_faults"] == faults and result.status == 3


@pytest.mark.parametrize("ending,recoveries", [("exit", 3), ("assert", 3), ("assert", 0)])
def test_handler_that_is_busy_recovering_is_not_blamed_for_another_threads_ending(
    ending, recoveries
):
    result = trace(build("barrier.c"), ending, recoveries)
    kinds = [crash["cause"]["kind"] for crash in result.of("crash")]
    assert kinds == (["assertion"] if ending == "assert" else [])


def test_timeline_ends_at_the_fault_however_much_the_handler_fires():
    result = trace(build("handlers.c"), "chatter", "same", options=["--probe", "test:*"])
    probes = [record for record in result.crash["timeline"] if record["type"] == "probe"]
    assert [(record["name"], record["args"]) for record in probes] == [
        ("before", [i]) for i in range(3)
    ]
    assert len(result.args("after")) == 500


@pytest.mark.parametrize("mode", ["crash", "leaderless"])
def test_every_thread_has_its_backtrace(mode):
    crash = trace(build("threads.c"), mode).crash
    assert (crash["thread_name"], crash["comm"]) == ("worker-0", "threads")
    assert crash["tid"] != crash["pid"] and functions(crash)[:2] == ["crash", "worker"]
    places = {
        thread["name"]: {"idle", "spin"} & set(functions(thread)) for thread in crash["threads"]
    }
    expected = {"worker-1": {"spin"}, "worker-2": {"idle"}, "worker-3": {"idle"}}
    assert places == (expected if mode == "leaderless" else {**expected, "threads": {"idle"}})
    assert all(thread["stack_complete"] for thread in crash["threads"])


def test_hundreds_of_threads_are_all_captured():
    result = trace(build("threads.c"), "crash", 400)
    assert len(result.crash["threads"]) == 400 and result.summary["lost"] == 0
    assert all(thread["stack_complete"] for thread in result.crash["threads"])


@pytest.mark.parametrize("mode,status", [("exit", 4), ("exec", 0)])
def test_threaded_exit_or_exec_is_no_crash(mode, status):
    result = trace(build("threads.c"), mode)
    assert result.of("crash") == [] and [record["status"] for record in result.of("exit")] == [
        status
    ]


@pytest.mark.parametrize(
    "number,is_crash", [(signal.SIGTERM, False), (signal.SIGKILL, True), (signal.SIGSEGV, True)]
)
def test_signal_has_its_true_sender(start, watch, number, is_crash):
    target = start(build("threads.c"), "wait")
    watcher = watch("-p", target.pid)
    os.kill(target.pid, number)
    result = watcher.finish()
    for record in result.of("signal") + result.of("exit") + result.of("crash"):
        assert (record["signal"], record["sender"]["pid"]) == (number.name, os.getpid())
    assert [len(result.of(kind)) for kind in ("signal", "exit", "crash")] == [1, 1, is_crash]
    if is_crash:
        assert len(result.crash["threads"]) == 4 and result.crash["cause"]["kind"] == "killed"


def test_forged_sender_is_not_believed(start, watch):
    target = start(build("simple.c"), "wait")
    watcher = watch("-p", target.pid)
    forge = (
        "import ctypes, struct; info = struct.pack('iiiii108x', 15, 0, -1, 0, 1); "
        f"ctypes.CDLL(None).syscall(129, {target.pid}, 15, info)"
    )
    forger = subprocess.Popen(["/usr/bin/python3", "-S", "-c", forge])
    assert forger.wait() == 0
    assert watcher.finish().of("exit")[0]["sender"] == {"pid": forger.pid, "comm": "python3"}


@pytest.mark.parametrize("paused", [False, True])
def test_processes_that_live_a_millisecond_all_get_names_and_lines(start, watch, paused):
    runs = 20 if IN_GUEST else 100
    target = start(
        "sh",
        "-c",
        f"echo waiting; read go; for i in $(seq {runs}); do {build('simple.c')}; "
        "done 2>/dev/null",
    )
    watcher = watch("-p", target.pid)
    if paused:
        watcher.pause()
    target.finish()
    watcher.resume()
    crashes = watcher.finish().of("crash")
    assert len(crashes) == runs
    assert {(tuple(functions(crash)[:3]), crash["frames"][0]["line"] > 0) for crash in crashes} == {
        (("read_y", "measure", "main"), True)
    }
    assert len({crash["signature"] for crash in crashes}) == 1
    assert len({crash["id"] for crash in crashes}) == runs


def test_crash_survives_a_full_lifecycle_stream(start, watch):
    flood = f"{build('probes.c', '-static')} {'exec ' * 300} {'x' * 8000}"
    script = f"echo waiting; read go; {flood}; {build('simple.c')}; true"
    target = start("sh", "-c", script, stderr=subprocess.DEVNULL)
    watcher = watch("-p", target.pid, "--no-probes")
    watcher.pause()
    target.finish()
    watcher.resume()
    result = watcher.finish()
    assert {record["stream"] for record in result.of("lost")} == {"lifecycle"}
    assert result.crash["exe"] == str(build("simple.c")) and result.crash["stack_complete"]


def test_process_with_very_many_mappings():
    crash = trace(build("simple.c"), "mappings", 60000).crash
    assert functions(crash)[:3] == ["read_y", "measure", "main"] and crash["stack_complete"]


def test_large_process_costs_only_a_report_sized_write(start, watch):
    target = start(
        "sh",
        "-c",
        f"echo waiting; read go; {build('simple.c')} memory "
        f"{256 if IN_GUEST else 2048}; echo waiting; read go",
        stderr=subprocess.DEVNULL,
    )
    watcher = watch("-p", target.pid)
    target.step()
    assert functions(watcher.wait_for("crash"))[:3] == ["read_y", "measure", "main"]
    with open(f"/proc/{watcher.process.pid}/io") as io:
        written = dict(line.split() for line in io)["wchar:"]
    assert int(written) < 1 << 20


def test_core_dump_is_left_alone(tmp_path):
    script = f"ulimit -c unlimited; {build('threads.c')} crash; true"
    with open("/proc/sys/kernel/core_pattern") as pattern:
        goes_here = pattern.read().startswith("core")
    crash = trace("sh", "-c", script if goes_here else script.split(";", 1)[1], cwd=tmp_path).crash
    assert len(crash["threads"]) == 4 and crash["exit_signal"] == "SIGSEGV"
    assert len(list(tmp_path.glob("core*"))) == goes_here
