"""faulttraced on one host: what it sees, its worker, its metrics and its reloads."""

import os
import re
import resource
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from daemons import (
    FAULTTRACED,
    HOSTILE_NAME,
    HOSTILE_TEXT,
    UNSANITIZED_DAEMON,
    as_text,
    crashers,
    enter,
    run_in,
)
from harness import ROOT, TIMEOUT, build, copy, eventually, functions, run, stop_all_threads, trace

pytest_plugins = ["daemon_fixtures"]

CONTAINER = "0123456789abcdef" * 4
POD = "5f0c1a2b-3d4e-4f60-8172-93a4b5c6d7e8"


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {line.split(":")[0]: line.split()[1:] for line in lines}


@pytest.mark.kernel
def test_crash_is_labelled_and_carries_its_flight_record(daemon, cgroup, start):
    pod = f"kubepods-burstable-pod{POD.replace('-', '_')}.slice"
    inner = cgroup / pod / f"cri-containerd-{CONTAINER}.scope"
    inner.mkdir(parents=True)
    target = start(*enter(inner), build("probes.c"), "wait", "fire=100", "crash")
    running = daemon(watch={"probes": "test:count test:misspelt", "history": 8})
    subprocess.run([build("simple.c")])
    target.finish()
    running.wait_for("crashes_total", 1)
    (crash,) = running.ask("list")
    assert (crash["pid"], functions(crash)[0]) == (target.pid, "run_step")
    assert (crash["unit"], crash["container"], crash["pod"]) == (inner.name, CONTAINER, POD)
    assert crash["host"] == socket.gethostname()
    assert crash["boot"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert [event["args"] for event in crash["timeline"]] == [[n] for n in range(92, 100)]
    assert "warning: no probe matches test:misspelt" in running.log()
    assert running.stop() == 0


def test_probes_do_not_reach_user_space_until_a_crash(daemon, cgroup, start):
    target = start(*enter(cgroup), build("probes.c"), "wait", "fire=200000", "wait", "crash")
    running = daemon(watch={"probes": "test:count"})
    stop_all_threads(running.process.pid)
    target.step()
    running.process.send_signal(signal.SIGCONT)
    target.finish()
    running.wait_for("crashes_total", 1)
    assert running.ask("list")[0]["timeline"][-1]["args"] == [199999]
    assert running.metric("lost_records_total") == 0


@pytest.mark.parametrize(
    "command",
    [
        ["stacks.cpp"],
        ["handlers.c", "abort", "alternate"],
        ["simple.c", "vdso"],
        ["simple.c", "unlink"],
        ["jit.c", "anonymous"],
        ["corpus/exception_standard.cpp"],
        ["corpus/unloaded_code.c"],
    ],
    ids=" ".join,
)
def test_worker_reports_what_a_watch_does(daemon, tmp_path, command):
    running = daemon()
    live = trace(copy(build(command[0]), tmp_path), *command[1:]).crash
    running.crash(copy(build(command[0]), tmp_path), *command[1:])
    (stored,) = running.ask("list")
    assert (stored["signature"], functions(stored)) == (live["signature"], functions(live))
    assert stored["cause"]["kind"] == live["cause"]["kind"] and stored["notes"] == live["notes"]
    assert sorted(map(functions, stored["threads"])) == sorted(map(functions, live["threads"]))


def test_program_that_is_overwritten_is_known_by_its_old_build(daemon, cgroup, start, tmp_path):
    first, second = (build("plugin.c", "-shared", "-fPIC", flag) for flag in ("-O1", "-O0"))
    library = copy(first, tmp_path, "libplugin.so")
    target = start(*enter(cgroup), build("plugin_host.c"), library, "load", "tick", "wait", "tick")
    running = daemon()
    library.write_bytes(second.read_bytes())
    target.finish()
    running.wait_for("crashes_total", 1)
    (crash,) = running.ask("list")
    assert crash["cause"]["kind"] == "library-overwritten"
    assert crash["build_id"] in run("readelf", "-n", first)


def test_exit_after_recovered_faults_is_no_crash(daemon):
    running = daemon()
    assert run_in(running.cgroup, build("handlers.c"), "none", "same", 5).returncode == 3
    running.crash(crashers(), "loop")
    assert running.stop() == 0 and running.total() == 1


def test_worker_is_confined_and_a_stuck_one_costs_only_names(daemon):
    running, program = daemon(program=UNSANITIZED_DAEMON), build("simple.c")
    running.crash(program)
    worker = running.worker()
    status = status_of(worker)
    assert status["Uid"] == status["Gid"] == ["65534"] * 4 and status["Groups"] == []
    assert int(status["CapPrm"][0], 16) == 0 and status["Seccomp"] == ["2"]
    assert re.search(rf"address space +{1 << 30} ", Path(f"/proc/{worker}/limits").read_text())

    running.reload(analysis={"timeout": "1ms"})
    running.crash(program)
    bare, named = running.ask("list")
    assert "took more than its 1.0 ms" in bare["notes"][-1]
    assert set(functions(bare)) == {None} and bare["cause"]["kind"] == "null-dereference"
    places = [
        [(frame["module"], frame["build_id"], frame["offset"]) for frame in crash["frames"]]
        for crash in (bare, named)
    ]
    assert places[0][0] == places[1][0] and places[1][2] in places[0]
    assert running.metric("worker_failures_total") == 1
    assert functions(running.ask("show", bare["id"])[0]) == functions(named)


def test_worker_that_dies_at_its_work_or_at_rest_is_replaced(daemon):
    running, program = daemon(), build("simple.c")
    running.crash(program)
    os.kill(running.worker(), signal.SIGKILL)
    running.crash(program)
    stopped = running.worker()
    os.kill(stopped, signal.SIGSTOP)
    run_in(running.cgroup, program)
    os.kill(stopped, signal.SIGKILL)
    running.wait_for("crashes_total", 3)
    assert [functions(crash)[0] for crash in running.ask("list")] == ["read_y"] * 3


def test_file_that_takes_too_much_memory_is_recorded_without_names(daemon, tmp_path):
    program = copy(build("simple.c"), tmp_path)
    (tmp_path / "zeroes").write_bytes(b"")
    os.truncate(tmp_path / "zeroes", 100 << 20)
    run("xz", "-0", tmp_path / "zeroes")
    run("objcopy", "-S", f"--add-section=.gnu_debugdata={tmp_path}/zeroes.xz", program)
    running = daemon(program=UNSANITIZED_DAEMON, analysis={"memory": "64m"})
    running.crash(program)
    (crash,) = running.ask("list")
    assert "memory limit" in crash["notes"][-1] and crash["frames"][0]["module"] == str(program)
    running.crash(build("simple.c"))
    assert functions(running.ask("list")[0])[0] == "read_y"


def test_limit_on_open_files_is_raised_for_the_files_that_it_holds(daemon):
    running = daemon(wrapper=["prlimit", "--nofile=256:4096"])
    assert resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE)[0] >= 4096


def test_storm_behind_a_stalled_worker_is_one_group_with_an_exact_count(daemon):
    running = daemon(analysis={"timeout": "10m", "queue": "2m"})
    running.crash(crashers(), "loop")
    os.kill(running.worker(), signal.SIGSTOP)
    run_in(running.cgroup, crashers(), "loop", 2000)
    run_in(running.cgroup, build("simple.c"))
    os.kill(running.worker(), signal.SIGCONT)
    running.wait_for("crashes_total", 2002)
    assert [group["count"] for group in running.ask("top")] == [2001, 1]
    assert running.metric("unanalysed_crashes_total") > 1000
    rare, latest = running.ask("list", "--limit", 2)
    assert rare["sample"] and functions(latest)[0] == "looping_bug"
    assert "it came in a storm" in latest["notes"][0] and latest["registers"]["rip"] is None


def test_faulting_thread_is_waited_for_when_its_sibling_has_already_gone(daemon):
    running = daemon()
    running.crash(crashers(), "threaded", 600, 2, count=600)
    assert [group["kind"] for group in running.ask("top")] == ["null-dereference"]


def test_cgroup_that_is_made_again_is_followed(daemon, cgroup, start):
    service = cgroup / "app.service"
    service.mkdir()
    running = daemon(service)
    for count in (1, 2):
        service.rmdir()
        service.mkdir()
        running.wait_for("watched_processes", 0)
        target = start(*enter(service), build("simple.c"), "wait")
        running.wait_for("watched_processes", 1)
        target.finish()
        running.wait_for("crashes_total", count)
    assert [functions(crash)[0] for crash in running.ask("list")] == ["read_y"] * 2


def test_reloads_amid_crashes_lose_and_repeat_none(daemon, cgroup):
    first, second = cgroup / "first", cgroup / "second"
    first.mkdir()
    second.mkdir()
    running = daemon(first)
    script = 'n=0; until [ -e "$0" ]; do "$1" loop; n=$((n + 1)); done; echo $n'
    command = [*enter(first), "sh", "-c", script, running.directory / "end", crashers()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as loop:
        try:
            for cgroups in (f"{first} {second}", first, f"{second} {first}"):
                running.reload(watch={"cgroup": cgroups})
        finally:
            (running.directory / "end").touch()
        made = int(loop.stdout.read())
    run_in(second, crashers(), "loop")
    assert running.stop() == 0 and running.total() == made + 1


def test_metrics_pass_promtool_with_bounded_and_escaped_labels(daemon, tmp_path, receivers):
    running = daemon(otlp=receivers[0].section())
    hostile = os.fsencode(tmp_path) + b"/" + HOSTILE_NAME
    os.link(copy(crashers(), tmp_path), hostile)
    running.crash(hostile, "say", HOSTILE_NAME, HOSTILE_TEXT)
    for number in range(110):
        os.link(hostile, tmp_path / f"name-{number}")
    running.crash("sh", "-c", f"for each in {tmp_path}/name-*; do $each loop; done", count=110)
    text = running.get("/metrics")[1]
    run("promtool", "check", "metrics", input=text)
    assert text.count("faulttrace_program_crashes_total{") == 101
    assert '{exe="(other)",unit="(other)"} 11\n' in text
    assert r"""{exe="a'\"<b>\\x1b[1m\\n\\""" + "\ufffd" + '",unit=""} 1\n' in text
    assert running.get("/healthz") == (200, "watching\n") and running.get("/")[0] == 404

    rules = ROOT / "deploy" / "alerts.yml"
    assert all(f"\n{name}" in text for name in re.findall(r"faulttrace_\w+", rules.read_text()))
    run("promtool", "test", "rules", ROOT / "tests" / "fixtures" / "alerts-test.yml")

    log = running.log()
    assert len(log.splitlines()) == 112 and "\x1b" not in log and "DROP TABLE" not in log
    assert r"""faulttrace: a'"<b>\x1b[1m\n\\xff[""" in log
    assert (as_text(hostile),) in running.sql("SELECT exe FROM crashes")


def test_readiness_and_reloads_are_told_to_the_service_manager(daemon, tmp_path):
    running = daemon()
    running.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(TIMEOUT)
        running.process = subprocess.Popen(
            [FAULTTRACED, "--config", running.config],
            env={"NOTIFY_SOCKET": str(tmp_path / "notify")},
        )
        assert manager.recv(999).startswith(b"READY=1\n") and running.get("/healthz")[0] == 200
        running.reload()
        assert running.stop() == 0
        states = [manager.recv(999).split(b"=")[0] for _ in range(3)]
    assert states == [b"RELOADING", b"READY", b"STOPPING"]


def test_own_worker_is_never_a_crash(daemon, cgroup):
    running = daemon(wrapper=enter(cgroup))
    for history in (1, 2):
        running.crash(crashers(), "loop")
        running.reload(watch={"history": history})
    running.crash(crashers(), "loop")
    assert running.stop() == 0 and running.total() == 3


def test_worker_dies_with_the_daemon(daemon):
    running = daemon()
    running.crash(crashers(), "loop")
    worker = os.pidfd_open(running.worker())
    signal.pidfd_send_signal(worker, signal.SIGSTOP)
    running.close()
    eventually(lambda: select.select([worker], [], [], 0)[0], "the worker has ended")
    os.close(worker)
