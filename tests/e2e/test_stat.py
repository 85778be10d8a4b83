"""`faulttrace stat`, against known work, the kernel's own accounts and `perf stat`."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import closing
from harness import FAULTTRACE, TIMEOUT, Trace, Watcher, faulttrace, faulttrace_as_nobody
from harness import IN_GUEST, parse_records, run
from profiles import busy

kernel = pytest.mark.kernel
MS = 10**6


class Counter(Watcher):
    """faulttrace stat --json in the background, from its `ready` on."""

    def __init__(self, *arguments):
        # The harness puts --json first, and a subcommand has to be.
        super().__init__(*arguments, wrapper=["sh", "-c", 'exec "$0" stat "$@"'])


@pytest.fixture
def counter():
    yield from closing(Counter)


def stat(*arguments, **options):
    result = faulttrace("stat", "--json", *arguments, **options)
    return Trace(parse_records(result.stdout), result.returncode, result.stderr.decode())


def total(trace, event, **fields):
    records = [r for r in trace.of("counter") if {"event": event, **fields}.items() <= r.items()]
    assert records, trace.records
    return sum(record["value"] for record in records)


def about(milliseconds):
    """A loaded hypervisor makes the clocks of counters run ahead of a thread's own."""
    return pytest.approx(1.2 * milliseconds * MS, abs=0.25 * milliseconds * MS)


def perf_stat(events, *arguments):
    return ["perf", "stat", "-x", ",", "-e", events, *map(str, arguments)]


def perf_values(text):
    rows = [line.split(",") for line in text.splitlines() if line.count(",") > 3]
    return {row[2]: None if row[0].startswith("<not supp") else float(row[0]) for row in rows}


def test_counts_agree_with_perf_on_the_very_same_run(start, counter, tmp_path):
    """Where perf has no cycles to compare with, we must have none either."""
    events = "task-clock,page-faults,context-switches,cycles,instructions"
    target = start(busy(), "wait", "family", 300, busy(), "wait", "events", 2000)
    ours = counter("-e", events, "-p", target.pid)
    peer = start(
        *perf_stat(events, "-o", tmp_path / "perf", "-p", target.pid, busy(), "wait", "", 0)
    )
    target.step()
    target.step()
    peer.finish()
    theirs = perf_values((tmp_path / "perf").read_text())
    theirs["task-clock"] *= MS
    records = ours.finish(signal.SIGINT).of("counter")
    assert [record["event"] for record in records] == events.split(",")
    for record in records:
        wanted = theirs[record["event"]]
        assert record["supported"] == (wanted is not None)
        assert record["value"] == (wanted and pytest.approx(wanted, rel=0.02)), record


@kernel
def test_a_command_is_counted_with_its_children():
    result = stat("--", "sh", "-c", f"{busy()} events 2000; {busy()} events 1000; exit 3")
    assert result.status == 3
    assert 3000 <= total(result, "page-faults", comm="sh", cgroup=None) < 3600
    assert total(result, "context-switches") > 300 and total(result, "task-clock") > MS
    assert len(result.of("counter")) == 10
    for record in result.of("counter"):
        if not record["supported"]:
            assert (record["value"], record["running"]) == (None, 0)
        elif record["event"] in ("task-clock", "page-faults"):
            assert (record["running"], record["raw"]) == (1, record["value"])


@kernel
def test_each_process_is_counted_until_its_threads_and_children_have_ended(start, counter):
    threaded, parent = start(busy(), "threads", 200), start(busy(), "orphan", 400)
    worker = max(map(int, os.listdir(f"/proc/{threaded.pid}/task")))
    counting = counter("-e", "task-clock", "-p", worker, "-p", threaded.pid, "-p", parent.pid)
    threaded.go()
    parent.go()
    result = counting.finish()
    assert result.status == 0 and len(result.of("counter")) == 2
    assert total(result, "task-clock", pid=threaded.pid) == about(600)
    assert total(result, "task-clock", pid=parent.pid) == about(400)


@kernel
def test_many_cgroups_are_counted_apart_and_one_may_vanish(start, counter, cgroup):
    if IN_GUEST:  # with no init system, nothing has given cgroups their perf_event controller
        (cgroup.parent / "cgroup.subtree_control").write_text("+pids")
    groups = [cgroup / f"group-{number}" for number in range(20)]
    for group in (*groups, groups[1] / "inner"):
        group.mkdir()
    spinner, faulter = start(busy(), "wait", "split", 400), start(busy(), "wait", "events", 1000)
    (groups[0] / "cgroup.procs").write_text(str(spinner.pid))
    (groups[1] / "inner" / "cgroup.procs").write_text(str(faulter.pid))
    counting = counter("-e", "task-clock,faults", "-I", 200, *(f"--cgroup={g}" for g in groups))
    spinner.step()
    faulter.step()
    assert spinner.finish() == 0
    groups[0].rmdir()
    counting.wait_for("counter", lambda _: "has been removed" in counting.stderr())
    result = counting.finish(signal.SIGTERM)
    assert result.status == 0
    assert f"cgroup {groups[0]} has been removed; its counts end here" in result.stderr
    assert total(result, "task-clock", cgroup=str(groups[0]), pid=None) == about(400)
    assert 1000 <= total(result, "faults", cgroup=str(groups[1])) < 1100
    for idle in groups[2:]:
        assert total(result, "task-clock", cgroup=str(idle)) == 0


def test_counting_ends_with_the_last_cgroup(counter, cgroup):
    counting = counter("--cgroup", cgroup)
    cgroup.rmdir()
    result = counting.finish()
    assert result.status == 0 and "has been removed" in result.stderr
    assert total(result, "task-clock") == 0


@pytest.mark.guest_only
def test_the_whole_host_is_counted(start, counter):
    target = start(busy(), "wait", "events", 500)
    counting = counter("--all", "-e", "faults")
    target.step()
    assert total(counting.finish(signal.SIGINT), "faults", pid=None, cgroup=None) >= 500


def test_intervals_follow_one_another_and_add_up():
    result = stat("-e", "task-clock", "-I", 50, "--", busy(), "split", 500)
    records = result.of("counter")
    assert len(records) >= 4 and total(result, "task-clock") == about(500)
    assert max(record["value"] for record in records) < total(result, "task-clock") / 2
    ends = [sum(r["duration"] for r in records[: index + 1]) for index in range(len(records) - 1)]
    assert all(end >= 50 * MS * (index + 1) for index, end in enumerate(ends))


def test_the_duration_ends_it_and_the_table_is_for_people(start):
    target = start(busy(), "wait", "split", 0)
    result = faulttrace("stat", "-p", target.pid, "-d", "0.1")
    text = result.stdout.decode()
    assert result.returncode == 0
    assert float(re.match(rf"pid {target.pid} \(busy\), for ([\d.]+) s\n", text)[1]) >= 0.1
    assert re.search(r" 0\.\d\d ms  task-clock +100\.0%  0\.00\d CPUs\n", text)

    result = faulttrace("stat", "-e", "minor-faults", "--", busy(), "events", 1000)
    assert re.search(rb" 1,\d\d\d  minor-faults +100\.0%  [\d,]+ a second\n", result.stderr)


def test_user_and_kernel_counts_are_told_apart():
    result = stat("-e", "faults,faults:u", "-e", "faults:k,faults", "--", busy(), "read_zeroes", 10)
    assert len(result.of("counter")) == 3 and total(result, "faults:k") > 0
    assert total(result, "faults:u") + total(result, "faults:k") == total(result, "faults")


def test_naming_an_event_that_the_machine_lacks_fails_but_the_rest_are_counted(start):
    lacking = "iTLB-stores"  # no CPU stores instructions
    result = stat("-e", f"{lacking},task-clock", "--", "true")
    assert result.status == 125 and f"this machine cannot count {lacking}" in result.stderr
    assert {"supported": False, "value": None}.items() <= result.of("counter")[0].items()
    assert total(result, "task-clock") > 0

    target = start(busy(), "wait", "split", 0)
    result = faulttrace("stat", "-e", lacking, "-p", target.pid)
    assert result.returncode == 1 and f"not supported  {lacking}\n" in result.stdout.decode()


def test_a_command_that_cannot_start_leaves_a_whole_stream(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    result = stat("--", script)
    assert result.status == 127 and not result.of("counter") and "interpreter" in result.stderr


def test_a_lack_of_descriptors_is_explained(cgroup):
    many = [f"--cgroup={cgroup}"] * 40
    result = faulttrace("stat", "-d", "0.01", *many, wrapper=["prlimit", "--nofile=64:64"])
    assert (result.returncode, result.stdout) == (1, b"")
    assert re.search(
        rb"Too many open files\n.* 64.*ulimit.*\n.* descriptor for each", result.stderr
    )
    many *= 2
    result = faulttrace("stat", "-d", "0.01", *many, wrapper=["prlimit", "--nofile=64:64"])
    assert result.returncode == 1 and b"ulimit -n" in result.stderr
    result = faulttrace("stat", "-d", "0.01", *many, wrapper=["prlimit", "--nofile=64:"])
    assert result.returncode == 0, "the soft limit is ours to raise"


def test_without_privilege_it_says_so(cgroup, public_dir):
    cgroup.chmod(0o755)
    result = faulttrace_as_nobody(public_dir, "stat", "-d", "0.01", "--cgroup", cgroup)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
        assert result.returncode == 1 and b"run it as root" in result.stderr
    else:
        assert result.returncode == 0


def test_sigterm_goes_to_the_command_and_its_counts_are_written():
    command = [FAULTTRACE, "stat", "--", busy(), "wait", "split", "0"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as process:
        assert process.stdout.readline() == b"waiting\n"
        process.terminate()
        assert process.wait(TIMEOUT) == 128 + signal.SIGTERM
        assert b"task-clock" in process.stderr.read()


def test_every_event_in_the_help_is_one_that_perf_and_we_both_know():
    text = faulttrace("stat", "--help").stdout.decode()
    plain, caches, kinds = re.search(r"(?s)default:(.*)Caches:(.*),.*by\n(.*?)\n", text).groups()
    names = plain.replace("Also:", "").split()
    run(*perf_stat(",".join(names), "true"))
    names += [cache + kind for cache in caches.split() for kind in kinds.split()]
    assert [r["event"] for r in stat("-e", ",".join(names), "--", "true").of("counter")] == names


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("", 2, "no target"),
        ("-e cycels -- true", 2, "unknown event 'cycels'\n  did you mean cycles?"),
        ("-e cycles, -- true", 2, "unknown event ''"),
        ("-e cycles:pp -- true", 2, "may be followed by :u or :k"),
        ("-I 0 -- true", 2, "-I needs a number from 10"),
        ("-p 2147483647", 1, "no such process"),
        ("--cgroup /no/such/cgroup", 1, "cannot open cgroup"),
        ("-- /no/such/program", 127, "cannot run"),
        ("-o /dev/full -- true", 125, "No space left"),
    ],
)
def test_a_failure_has_its_reason_and_its_status(arguments, status, words):
    result = faulttrace("stat", *arguments.split())
    assert (result.returncode, result.stdout) == (status, b"")
    assert words in result.stderr.decode()


def test_doctor_agrees_with_what_can_be_counted_and_sampled():
    report = faulttrace("doctor").stdout.decode()
    cycles = stat("-e", "cycles", "--", "true").of("counter")[0]["supported"]
    assert re.search(rf"{'yes' if cycles else 'no'} +hardware counters", report)
    assert re.search("yes +perf events", report) and re.search("yes +sampling", report)


@pytest.mark.guest_only
@pytest.mark.parametrize("offline_at_first", [False, True])
def test_a_cpu_that_comes_online_is_counted(start, counter, cgroup, offline_at_first):
    (cgroup.parent / "cgroup.subtree_control").write_text("+pids")
    online = Path("/sys/devices/system/cpu/cpu1/online")
    before, after = start(busy(), "wait", "events", 500), start(busy(), "wait", "events", 1000)
    for target in (before, after):
        (cgroup / "cgroup.procs").write_text(str(target.pid))
    try:
        online.write_text("0" if offline_at_first else "1")
        os.sched_setaffinity(before.pid, {0 if offline_at_first else 1})
        counting = counter("-e", "faults", "-I", 100, "--cgroup", cgroup)
        before.step()
        online.write_text("0")
    finally:
        online.write_text("1")
    counting.wait_for("counter", lambda _: "CPU 1 has come online" in counting.stderr())
    os.sched_setaffinity(after.pid, {1})
    after.step()
    assert 1500 <= total(counting.finish(signal.SIGINT), "faults") < 1700
