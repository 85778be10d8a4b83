"""faulttraced and `crashes` when their descriptors, readers, clients or server let them down."""

import fcntl
import itertools
import os
import re
import resource
import select
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from daemons import CAPPED, UNSANITIZED_DAEMON, Daemon, crashers, enter, run_in
from harness import FAULTTRACE, ROOT, TIMEOUT, build, eventually, faulttrace_capped, functions
from proxies import proxy

pytest_plugins = ["daemon_fixtures"]


def connect(running):
    host, port = running.sections["metrics"]["listen"].split(":")
    return socket.create_connection((host, int(port)), TIMEOUT)


def sleeps(running, thread):
    """How often it has given up the CPU, which one that spins never does."""
    for task in Path(f"/proc/{running.process.pid}/task").iterdir():
        status = (task / "status").read_text()
        if status.startswith(f"Name:\t{thread}\n"):
            return int(re.search(r"^voluntary_ctxt_switches:\s(\d+)", status, re.M)[1])


def test_with_no_descriptors_left_it_counts_crashes_and_waits_for_better_times(daemon):
    running = daemon(program=UNSANITIZED_DAEMON)  # a sanitizer needs descriptors of its own
    limits = resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, (4, limits[1]))
    with connect(running) as client:
        client.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        running.process.send_signal(signal.SIGHUP)
        eventually(lambda: "kept the old" in running.log(), "it has failed to reload")
        for _ in range(3):
            assert run_in(running.cgroup, build("simple.c")).returncode == -signal.SIGSEGV
        eventually(lambda: running.total() == 3, "it has stored the crashes")
        for thread in ("server", "faulttraced"):
            before = sleeps(running, thread)
            eventually(lambda: sleeps(running, thread) > before + 1, f"{thread} has slept")
        resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, limits)
        assert client.makefile().read().endswith("\nwatching\n")
    running.wait_for("crashes_total", 3)
    running.crash(build("simple.c"))
    later, starved, *_ = running.ask("list")
    assert functions(later)[0] == "read_y" and "Too many open files" in starved["notes"][-1]


def test_idle_and_slow_clients_keep_no_scrape_out(daemon):
    running = daemon()
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(running)) for _ in range(100)]
        for client in clients[::2]:
            with suppress(ConnectionError):
                client.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
        running.crash(crashers(), "loop")
        closed = select.select(clients, [], [], 0)[0]
        assert len(closed) >= 100 - 64 and clients[0] in closed
        assert running.stop() == 0


@pytest.mark.parametrize("reader", ["gone", "stalled"])
def test_log_that_nobody_reads_costs_only_its_entries(public_dir, cgroup, reader):
    running = Daemon(public_dir, cgroup)
    running.log_path.touch()
    running.process = subprocess.Popen([*running.command, running.config], stderr=subprocess.PIPE)
    try:
        fcntl.fcntl(running.process.stderr, fcntl.F_SETPIPE_SZ, 4096)
        assert b"watching" in running.process.stderr.readline()
        if reader == "gone":
            running.process.stderr.close()
        running.crash(crashers(), "loop", 3, count=3)
        running.config.write_text("x" * 999 + " = 1")
        for _ in range(5):
            running.reload()
        running.crash(crashers(), "loop")
        eventually(lambda: running.metric("dropped_log_entries_total") >= 3, "they are counted")
        assert running.stop() == 0 and running.total() == 4
    finally:
        running.close()


def test_sigkill_leaves_a_probed_target_as_it_was(daemon, cgroup, start):
    target = start(*enter(cgroup), build("probes.c"), *["wait", "semaphore", "fire=9"] * 2000)
    running = daemon(watch={"probes": "test:guarded test:count"})
    assert target.step() == ["1"]
    running.close()
    eventually(lambda: target.step() == ["0"], "its semaphore is down again")
    assert target.finish() == 0


def test_list_into_a_closed_pipe_ends_quietly(tmp_path):
    store = shutil.copytree(ROOT / "tests" / "fixtures" / "store-version-1", tmp_path / "store")
    reading, writing = os.pipe()
    os.close(reading)
    command = [FAULTTRACE, "crashes", "list", "--store", store]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, timeout=TIMEOUT)
    os.close(writing)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_endless_answer_of_the_server_is_cut_off(daemon):
    with proxy("", lambda body, forward: (200, itertools.repeat(bytes(65536)))) as url:
        running = daemon(wrapper=CAPPED, program=UNSANITIZED_DAEMON, fleet={"url": url})
        running.crash(crashers(), "loop")
        eventually(lambda: "larger than the 1 MiB" in running.log(), "it has given up")
        assert running.metric("outbox_crashes") == 1 and running.stop() == 0


@pytest.mark.parametrize(
    "answer,words",
    [
        ((200, b"", {"Content-Length": 1 << 40}), b"larger than the 512 MiB"),
        ((200, b"\x01", {"Content-Length": 9}), b"cannot reach"),
        ((200, b"\xff" * 99), b"does not answer as ClickHouse"),
        ((308, b"", {"Location": "/moved?a=1"}), b"/moved\n"),
    ],
    ids=["huge", "cut short", "nonsense", "redirect"],
)
def test_bad_answer_of_the_server_is_named(answer, words):
    with proxy("", lambda body, forward: answer) as url:
        result = faulttrace_capped("crashes", "top", "--fleet", url, mib=64)
    assert result.returncode == 1 and words in result.stderr, result.stderr
