"""faulttrace stacks, on processes that are stuck in each way; and deadlocks that end in a kill."""

import fcntl
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from daemons import enter
from debugger import gdb_on_core
from harness import IN_GUEST, ROOT, TARGETS, build, contains_in_order, eventually, faulttrace
from harness import faulttrace_as_nobody, functions, parse_records, run, stop_all_threads
from versions import frames_marks, releases

SCRIPT = TARGETS / "python/stuck.py"
PYTHONS = releases("python", "/usr/bin/python3", "bin/python", ["python-3.8", "python-3.14t"])
SECRET = b"!SECRET!"


def task_files(pid, name):
    return [path.read_text() for path in sorted(Path(f"/proc/{pid}/task").glob(f"*/{name}"))]


def states(pid):
    return "".join(stat.rsplit(") ")[-1][0] for stat in task_files(pid, "stat"))


def switches(pid):
    return re.findall(r"ctxt_switches:\s*(\d+)", "".join(task_files(pid, "status")))


def settle(pid, threads):
    def is_still():
        before = switches(pid)
        return re.fullmatch(f"[SDZ]{{{threads}}}", states(pid)) and switches(pid) == before

    eventually(is_still, f"{threads} threads are asleep")


@pytest.fixture
def stuck(start):
    def begin(mode, threads, program=None):
        target = start(*(program or [build("stuck.c")]), *mode.split())
        settle(target.pid, threads)
        return target.pid

    return begin


def output_of(*arguments):
    result = faulttrace(*arguments)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return result.stdout


def stacks(pid, *options):
    (record,) = parse_records(output_of("stacks", "--json", "-p", pid, *options))
    return record


def text_of(pid):
    return " ".join(output_of("stacks", "-p", pid).decode().split())


def thread_in(record, function):
    (thread,) = [thread for thread in record["threads"] if function in functions(thread)]
    return thread


def cycle_of(record):
    """The kind and the name of what each thread in the deadlock waits for."""
    assert (record["cause"] or {}).get("kind") == "deadlock", record
    waits = {t["tid"]: t["waits_for"] for t in record["threads"] if t["deadlocked"]}
    assert {wait["owner"] for wait in waits.values()} == set(waits)
    return sorted(f"{wait['kind']} {wait['name'] or ''}".strip() for wait in waits.values())


TWO_MUTEXES = ["mutex first_lock", "mutex second_lock"]
CYCLES = {
    "mutexes": (3, TWO_MUTEXES),
    "mutexes recursive": (3, TWO_MUTEXES),
    "mutexes robust": (3, TWO_MUTEXES),
    "mutexes inherit": (3, TWO_MUTEXES),
    "ring": (4, [f"mutex accounts[{i}].lock" for i in range(3)]),
    "heap": (3, ["mutex to->lock"] * 2),
    "rwlocks": (2, ["rwlock index_lock", "rwlock table_lock"]),
    "join": (2, ["join", "mutex first_lock"]),
    "stream": (2, ["mutex _IO_stdfile_2_lock", "mutex first_lock"]),
    "itself": (1, ["mutex first_lock"]),
}


@pytest.mark.parametrize("mode", CYCLES)
def test_cycle_is_found_with_its_locks(stuck, mode):
    threads, waits = CYCLES[mode]
    record = stacks(stuck(mode, threads))
    assert cycle_of(record) == waits
    assert all(thread["stack_complete"] for thread in record["threads"])


@pytest.mark.parametrize("suite", ["installed", "testing"])
def test_cycles_are_found_with_no_symbols(stuck, tmp_path, suite):
    """With no build id, a copy of the C library has no debug info."""
    root = run(ROOT / "tools/debian-root", suite, "libc6").strip() if suite == "testing" else ""
    lib = f"{root}/usr/lib/x86_64-linux-gnu"
    sections = ["-R", ".note.gnu.build-id", "-R", ".gnu_debuglink"]
    run("objcopy", *sections, f"{lib}/libc.so.6", tmp_path / "libc.so.6")
    program = [f"{lib}/ld-linux-x86-64.so.2", "--library-path", tmp_path, build("stuck.c", "-s")]
    for mode, (threads, waits) in CYCLES.items():
        kinds = [wait.split()[0] for wait in waits]
        assert cycle_of(stacks(stuck(mode, threads, program))) == kinds, mode
    record = stacks(stuck("idle", 3, program))
    kinds = [thread["waits_for"]["kind"] for thread in record["threads"]]
    assert kinds[:2] == ["signal", "condition"] and record["cause"] is None


@pytest.mark.parametrize(
    "flags, compiler, mode",
    [(["-static"], "gcc", "mutexes"), ([], "musl-gcc", "mutexes recursive")],
    ids=["static", "musl"],
)
def test_cycle_is_found_with_another_c_library(stuck, flags, compiler, mode):
    program = build("stuck.c", *flags, compiler=compiler)
    assert cycle_of(stacks(stuck(mode, 3, [program]))) == TWO_MUTEXES


@pytest.mark.kernel
def test_report_leads_with_the_deadlock_and_wakes_no_thread(stuck):
    pid = stuck("mutexes", 3)
    before = switches(pid)
    text = text_of(pid)
    assert switches(pid) == before
    lines = (TARGETS / "stuck.c").read_text().splitlines()
    line = 1 + next(i for i, line in enumerate(lines) if "FORWARD" in line)
    answer = text.split(" Thread ")[0]
    assert answer.startswith(f"DEADLOCK stuck[{pid}] 3 threads")
    assert f"at stuck.c:{line}, waits for the mutex second_lock, held by backward[" in answer


def test_c_library_has_its_lines_when_verbose(stuck):
    pid = stuck("itself", 1)
    plain, verbose = (stacks(pid, *options)["threads"][0] for options in ([], ["--verbose"]))
    assert contains_in_order(functions(plain), ["pthread_mutex_lock", "take_first", "main"])
    assert verbose["frames"][0]["line"] and not plain["frames"][0]["line"]


def test_owners_in_a_pid_namespace_are_given_as_we_number_them(start):
    parent = start("unshare", "--pid", "--fork", "--kill-child", build("stuck.c"), "mutexes").pid
    pid = int(task_files(parent, "children")[0])
    settle(pid, 3)
    record = stacks(pid)
    assert cycle_of(record) == TWO_MUTEXES and record["ns_pid"] == 1


@pytest.mark.parametrize("mode, threads", [("abandoned", 1), ("leaderless", 2)])
def test_lock_whose_owner_has_exited(stuck, mode, threads):
    record = stacks(stuck(mode, threads))
    wait = thread_in(record, "take_first")["waits_for"]
    assert wait["owner_exited"] and wait["name"] == "first_lock" and record["cause"] is None
    assert record["findings"][0].startswith("A lock's owner has exited")


def test_process_that_is_named_twice_is_shown_once(stuck):
    pid = stuck("idle", 3)
    assert stacks(pid, "-p", max(os.listdir(f"/proc/{pid}/task")))["pid"] == pid


def test_wait_that_will_time_out_is_no_deadlock(stuck):
    record = stacks(stuck("mutexes timed", 3))
    assert record["cause"] is None
    assert "with a timeout" in thread_in(record, "backward")["waits_for"]["description"]


def test_idle_threads_have_no_owner(stuck):
    record = stacks(stuck("idle", 3))
    waits = [thread["waits_for"] for thread in record["threads"]]
    assert [(wait["kind"], wait["name"], wait["owner"]) for wait in waits] == [
        ("signal", None, None),
        ("condition", "has_work", None),
        ("semaphore", "tickets", None),
    ]
    assert (record["cause"], record["signature"], record["findings"]) == (None, None, [])


def test_contention_is_never_called_a_deadlock(start):
    pid = start(build("stuck.c"), "contention").pid
    for _ in range(8):
        record = stacks(pid)
        assert record["cause"] is None
        for thread in record["threads"]:
            wait = thread["waits_for"] or {}
            assert wait.get("owner") != thread["tid"] and not wait.get("owner_exited")


def test_equal_stacks_are_shown_once(stuck):
    pid = stuck("crowd 300", 301)
    text = text_of(pid)
    assert "300 threads in one place" in text and text.count("take_first stuck.c") == 1
    assert "That thread is in main()" in text
    threads = stacks(pid)["threads"]
    assert threads[0]["tid"] == pid
    assert [thread["waits_for"]["owner"] for thread in threads[1:]] == [pid] * 300


@pytest.mark.kernel
@pytest.mark.parametrize("policy", [[], ["chrt", "-f", "1"]][: 1 + IN_GUEST])
def test_time_waited_is_since_the_thread_last_ran(start, policy):
    target = start(*policy, build("stuck.c"), "late")
    time.sleep(0.2)
    began = time.monotonic()
    target.step()
    settle(target.pid, 1)
    asleep = time.monotonic()
    time.sleep(0.3)
    least = time.monotonic() - asleep
    waited = stacks(target.pid)["threads"][0]["waited"] / 1e9
    assert least - 0.05 < waited < time.monotonic() - began - 0.15


def test_running_thread_is_exact_or_says_that_it_is_not(start):
    pid = start(build("stuck.c"), "mixed").pid
    eventually(lambda: "spinner\n" in task_files(pid, "comm"), "it spins")
    (thread,) = [thread for thread in stacks(pid)["threads"] if thread["name"] == "spinner"]
    assert (thread["state"], thread["waits_for"], thread["waited"]) == ("running", None, None)
    assert thread["approximate"] or "spin" in functions(thread)


@pytest.mark.kernel
def test_uninterruptible_wait_has_kernel_frames(stuck):
    pid = stuck("vforked", 1)
    (thread,) = stacks(pid)["threads"]
    assert thread["state"] == "uninterruptible"
    assert contains_in_order(functions(thread), ["kernel_clone", "vforked", "main"])
    assert thread["waits_for"]["owner"] == int(task_files(pid, "children")[0])


@pytest.mark.guest_only
def test_process_that_is_stuck_on_a_frozen_file_system(start, tmp_path):
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    run("mkfs.ext4", "-q", image, "4M")
    run("mount", "-o", "loop", image, disk)
    (disk / "data").write_text("data")
    target = start(build("stuck.c"), "mapped", disk / "data")
    target.until_waiting()
    run("fsfreeze", "--freeze", disk)
    try:
        target.step()
        eventually(lambda: states(target.pid) == "SD", "its page fault waits")
        thread = thread_in(stacks(target.pid), "write_to_page")
        assert (thread["state"], thread["waits_for"]["kind"]) == ("uninterruptible", "kernel")
        assert "ext4_page_mkwrite" in functions(thread)
        target.go()
        eventually(lambda: states(target.pid) == "DD", "its memory is locked")
        main, other = stacks(target.pid)["threads"]
        assert "mprotect()" in main["waits_for"]["description"]
        assert "ext4_page_mkwrite" in functions(other) and "locked" in other["stack_problem"]
    finally:
        run("fsfreeze", "--unfreeze", disk)
        target.close()
        run("umount", disk)


@pytest.mark.arm64
def test_stopped_process_stays_stopped(stuck):
    pid = stuck("mutexes", 3)
    stop_all_threads(pid)
    record = stacks(pid)
    assert cycle_of(record) == TWO_MUTEXES and states(pid) == "TTT"
    assert {thread["state"] for thread in record["threads"]} == {"stopped"}


def test_frozen_cgroup_is_named(stuck, cgroup):
    pid = stuck("mutexes", 3, [*enter(cgroup), build("stuck.c")])
    (cgroup / "cgroup.freeze").write_text("1")
    eventually(lambda: "frozen 1" in (cgroup / "cgroup.events").read_text(), "it is frozen")
    settle(pid, 3)
    record = stacks(pid)
    assert cycle_of(record) == TWO_MUTEXES and "cgroup is frozen" in record["findings"][0]
    assert {thread["state"] for thread in record["threads"]} == {"frozen"}


def test_process_under_a_debugger(stuck, start):
    pid = stuck("mutexes", 3)
    quiet = ["-nx", "-q", "-readnever", "-iex", "set debuginfod enabled off"]
    gdb = start("gdb", *quiet, "-p", pid, "-ex", r"echo \nwaiting\n", stderr=subprocess.DEVNULL)
    try:
        record = stacks(pid)
    finally:
        gdb.close()  # its target cannot be reaped before that
    assert cycle_of(record) == TWO_MUTEXES and "A debugger has stopped it" in record["findings"]
    assert {thread["state"] for thread in record["threads"]} == {"traced"}


@pytest.mark.parametrize("python", PYTHONS)
def test_deadlock_through_the_gil(start, python):
    pid = start(python, SCRIPT, "gil_and_mutex").pid
    record = eventually(lambda: (found := stacks(pid))["cause"] and found, "it is deadlocked")
    assert cycle_of(record) == ["gil", "mutex"]
    assert [thread["holds_gil"] for thread in record["threads"]] == [True, False]
    assert thread_in(record, "keep_the_mutex")["waits_for"]["owner"] == pid
    assert "holds Python's GIL, in gil_and_mutex() at stuck.py" in record["findings"][0]


@pytest.mark.kernel
def test_files_sockets_and_children_are_named(start, tmp_path):
    with socket.socket(socket.AF_UNIX) as server, open(tmp_path / "lock", "w") as lock:
        server.bind(str(tmp_path / "socket"))
        server.listen()
        fcntl.flock(lock, fcntl.LOCK_EX)
        target = start("/usr/bin/python3", "-S", SCRIPT, "outside", tmp_path)
        port, child = map(int, target.output)
        expected = {
            "receive": ("socket", f"127.0.0.1:{port}", None),
            "receive_with_timeout": ("socket", f"127.0.0.1:{port}", None),
            "accept": ("socket", f"127.0.0.1:{port}", None),
            "ask_locally": ("socket", f"{tmp_path}/socket", os.getpid()),
            "read_child": ("pipe", os.readlink(f"/proc/{child}/fd/1"), child),
            "open_fifo": ("file", f"{tmp_path}/fifo", None),
            "lock_file": ("file-lock", f"{tmp_path}/lock", os.getpid()),
            "outside": ("child", None, child),
        }
        settle(target.pid, len(expected))
        record = stacks(target.pid)
    waits = {name: thread_in(record, name)["waits_for"] for name in expected}
    assert {name: (w["kind"], w["name"], w["owner"]) for name, w in waits.items()} == expected
    assert not any(thread["holds_gil"] for thread in record["threads"])


SCRIPTS = {
    "ruby": (["-e", "def rest() sleep end; puts :waiting; $>.flush; Thread.new { rest }.join"], 2),
    "php": (["-r", 'function rest() { sleep(3600); } echo "waiting\\n"; rest();'], 1),
    "perl": (["-le", 'sub rest { sleep } $| = 1; print "waiting"; rest()'], 1),
}


@pytest.mark.parametrize("language", [pytest.param(x, marks=frames_marks(x)) for x in SCRIPTS])
def test_script_has_its_frames(start, language):
    arguments, threads = SCRIPTS[language]
    pid = start(language, *arguments).pid
    settle(pid, threads)
    thread = stacks(pid)["threads"][-1]
    names = [frame["function"] for frame in thread["frames"] if frame.get("language") == language]
    assert any(name.endswith("rest") for name in names) and thread["stack_complete"], thread


def test_each_process_of_a_cgroup_has_a_record(stuck, cgroup):
    (cgroup / "inner").mkdir()
    first = stuck("join", 2, [*enter(cgroup), build("stuck.c")])
    second = stuck("idle", 3, [*enter(cgroup / "inner"), build("stuck.c")])
    records = parse_records(output_of("stacks", "--json", "--cgroup", cgroup))
    assert {r["pid"]: bool(r["cause"]) for r in records} == {first: True, second: False}


@pytest.mark.guest_only
def test_every_process_of_the_host(stuck):
    pid = stuck("join", 2)
    records = parse_records(output_of("stacks", "--json", "--all"))
    assert [record["pid"] for record in records if record["cause"]] == [pid]
    assert {1, os.getpid()} < {record["pid"] for record in records}


def test_saved_stacks_are_shown_again_and_exported(stuck, tmp_path):
    program = build("stuck.c")
    record = stacks(stuck("mutexes", 3), "--save", tmp_path)
    (shown,) = parse_records(output_of("crashes", "show", record["saved"], "--json"))
    assert {**shown, "saved": None} == {**record, "saved": None}
    assert output_of("crashes", "show", record["saved"]).startswith(b"DEADLOCK")
    assert b"second_lock" in output_of("crashes", "show", record["saved"], "--html")
    output_of("crashes", "export", record["saved"], "-o", tmp_path / "core")
    theirs = {stack["tid"]: functions(stack) for stack in gdb_on_core(program, tmp_path / "core")}
    for name in "main", "forward", "backward":
        assert name in theirs[thread_in(record, name)["tid"]]


@pytest.mark.parametrize(
    "mode, threads, kept",
    [("heap", 3, True), ("heap secret", 3, False), ("secret_stack", 2, False)],
)
def test_memory_that_is_not_to_be_dumped_is_not_kept(stuck, tmp_path, mode, threads, kept):
    record = stacks(stuck(mode, threads), "--save", tmp_path)
    output_of("crashes", "export", record["saved"], "-o", tmp_path / "core")
    assert (SECRET in (tmp_path / "core").read_bytes()) == kept
    assert all(thread["stack_complete"] for thread in record["threads"])


def test_watchdogs_kill_is_explained_by_the_deadlock(stuck, watch):
    pid = stuck("mutexes", 3)
    live = stacks(pid)
    watcher = watch("--no-probes", "-p", pid)
    os.kill(pid, signal.SIGABRT)
    crash = watcher.finish().crash
    assert crash["cause"]["kind"] == "deadlock"
    assert crash["cause"]["evidence"][:-1] == live["cause"]["evidence"]
    assert crash["sender"]["pid"] == os.getpid()


def refusal(*arguments):
    result = faulttrace("stacks", *arguments)
    assert result.returncode in (1, 2) and not result.stdout
    return result.stderr.decode()


def test_targets_with_no_stacks_are_refused_with_the_reason(start):
    target = start(build("stuck.c"), "idle")
    target.process.kill()
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    assert f"a zombie until pid {os.getpid()} waits" in refusal("-p", target.pid)
    target.close()
    assert f"no such process: pid {target.pid}" in refusal("-p", target.pid)
    assert "already running" in refusal("--", "sleep", "1")
    assert "no target" in refusal()


@pytest.mark.guest_only
def test_kernel_thread_is_refused():
    assert "kernel thread" in refusal("-p", 2)


def test_doctor_tries_the_iterators():
    assert re.search(rb"yes +task iterators", faulttrace("doctor").stdout)


def test_missing_privileges_are_named(stuck, public_dir):
    result = faulttrace_as_nobody(public_dir, "stacks", "-p", stuck("idle", 3))
    assert result.returncode == 1 and b"root" in result.stderr and not result.stdout
