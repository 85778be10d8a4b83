"""A watch goes on reading while it names a crash or its reader is slow, and its rings are small."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import FAULTTRACE, TIMEOUT, Trace, build, copy, eventually, parse_records, run

pytest_plugins = ["daemon_fixtures"]

MIB = 1 << 20


def test_probes_overtake_crashes_that_are_being_named(tmp_path, start, watch):
    stripped = copy(build("probes.c"), tmp_path)
    run("strip", "-g", stripped)
    first, second = (start(stripped, "wait", "crash") for _ in range(2))
    firing = start(build("probes.c"), "wait", "fire=3", "wait")
    pids = [word for each in (first, second, firing) for word in ("-p", each.pid)]
    # Its debug info is asked for here, so the first crash is not named until we hang up.
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        url = f"DEBUGINFOD_URLS=http://127.0.0.1:{server.getsockname()[1]}"
        settings = [url, f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache", "DEBUGINFOD_TIMEOUT=1000"]
        watcher = watch(*pids, "--probe", "test:count", wrapper=["env", "-i", *settings])
        first.finish()
        with server.accept()[0]:
            second.finish()
            firing.step()
            last = watcher.wait_for("probe", args=[2])
            server.close()
    watcher.wait_for("exit", pid=second.pid)
    result = watcher.finish(signal.SIGINT)
    kinds = ("probe", "crash", "exit")
    assert [(each["type"], each["pid"]) for each in result.records if each["type"] in kinds] == [
        *[("probe", firing.pid)] * 3,
        *[(kind, each.pid) for each in (first, second) for kind in ("crash", "exit")],
    ]
    assert all(crash["fault_time"] < last["time"] <= crash["time"] for crash in result.of("crash"))


def test_watch_goes_on_while_nobody_reads_its_output(tmp_path):
    hits = 5000  # ten times what a pipe holds
    command = [FAULTTRACE, "--json", "--probe", "test:count", "--save", tmp_path, "--"]
    command += [build("probes.c"), f"fire={hits}", "crash"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as tracer:
        eventually(lambda: list(tmp_path.glob("*.crash")), "the crash is saved")
        result = Trace(parse_records(tracer.stdout.read()), tracer.wait(TIMEOUT), "")
    assert result.args("count") == [[number] for number in range(hits)] and result.crash


def ring_bytes(pid):
    """A ring has two descriptors."""
    texts = {path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()}
    rings = re.findall(r"map_type:\s*27\n.*?max_entries:\s*(\d+)", "".join(texts), re.S)
    return sum(map(int, rings))


def mapped_bytes(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    ranges = re.findall(r"^(\w+)-(\w+) .*bpf-map$", maps, re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


@pytest.mark.release_only
def test_rings_are_small_and_little_of_them_is_mapped(start, watch, daemon):
    target = start(build("probes.c"), "wait")
    watcher, running = watch("-p", target.pid), daemon()
    running.crash(build("simple.c"))
    for pid in (watcher.process.pid, running.process.pid):
        assert 0 < mapped_bytes(pid) < 2 * MIB
    watcher.pause()  # so that it closes no descriptor
    assert ring_bytes(watcher.process.pid) == 12 * MIB


@pytest.mark.release_only
@pytest.mark.parametrize("asked, expected", [(0, -15), (3, 3)])
def test_only_the_reader_raises_its_priority_and_only_from_the_usual(watch, asked, expected):
    nice = ["chrt", "--other", "0", "nice", f"-n{asked - os.nice(0)}"]
    watcher = watch("--", "sleep", "1000", wrapper=nice)
    command = watcher.wait_for("exec")["pid"]
    niceness = [os.getpriority(os.PRIO_PROCESS, pid) for pid in (watcher.process.pid, command)]
    watcher.finish(signal.SIGTERM)
    assert niceness == [expected, asked]
