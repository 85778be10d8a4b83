"""Memory, resident and in the kernel, and what a watch keeps up with; beside the last release."""

import json
import re
import resource
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench_release import build_release
from bench_restarts import BPFFS
from daemon_host import Host, mebibytes, own_cgroup
from measure import FAULTTRACE, build_target, read_until, running, show, take_turns

WORKER_LINGER_SECONDS = 12
RING_BUFFER = "27"  # BPF_MAP_TYPE_RINGBUF
MAX_ROUNDS = 7
FLOODS = {
    "400,000 hits from 4 threads": (["--probe", "test:count"], "probes", ["threads=100000"]),
    "A crash with 1500 threads": ([], "threads", ["crash", "1500"]),
    "2000 forks and execs": ([], "crashers", ["spawn", "2000"]),
}


def kernel_mebibytes(pid: int) -> tuple[float, float]:
    """Of its rings, and of its other BPF maps and programs. A map can have several descriptors."""
    sizes = {True: 0, False: 0}
    for text in {path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()}:
        fields = dict(re.findall(r"(\w+):\s*(\S+)", text))
        sizes[fields.get("map_type") == RING_BUFFER] += int(fields.get("memlock", 0))
    return sizes[True] / 2**20, sizes[False] / 2**20


def show_memory(name: str, pid: int) -> None:
    """The rings' pages that are mapped count twice, as they do in the kernel's own accounts."""
    resident, (rings, rest) = mebibytes(pid, "VmRSS"), kernel_mebibytes(pid)
    print(
        f"  {name:28} {resident:5.1f} resident ({mebibytes(pid, 'RssAnon'):.1f} anonymous), "
        f"{rings + rest:5.1f} in the kernel ({rings:.1f} of rings)",
        flush=True,
    )


def idle(directory: Path, release: str, crashers: str) -> None:
    print("MiB when idle after a crash. Targets: a daemon, 12 resident; a watch, 12 of rings")
    place, pids = directory / "bpffs", {}
    place.mkdir()
    holder = ["unshare", "--mount", "--propagation=slave", "sh", "-c", BPFFS, str(place)]
    with own_cgroup() as cgroup, ExitStack() as stack:
        shell, output = stack.enter_context(running(*holder))
        read_until(output, "up")
        hosts = []
        for name, tracer, watch in (
            ("faulttraced", FAULTTRACE, ""),
            ("with pin", FAULTTRACE, f"pin = /proc/{shell.pid}/root{place}/pin"),
            ("the release's daemon", release, ""),
        ):
            (directory / name).mkdir()
            hosts.append(Host(directory / name, cgroup, tracer + "d"))
            pids[name] = stack.enter_context(hosts[-1].daemon(watch=watch))
        for name, tracer in (("faulttrace --cgroup", FAULTTRACE), ("the release's", release)):
            command = [tracer, "--json", "--cgroup", str(cgroup)]
            process, output = stack.enter_context(running(*command))
            read_until(output, '"ready"')
            pids[name] = process.pid
        hosts[0].run(crashers, "loop")
        for host in hosts:
            host.await_count(1)
        time.sleep(WORKER_LINGER_SECONDS)
        for name, pid in pids.items():
            show_memory(name, pid)


def count_lost(tracer: str, options: list[str], command: list[str], log: Path) -> float:
    traced = [tracer, "--json", "-o", str(log), *options, "--", *command]
    subprocess.run(traced, stdout=subprocess.DEVNULL)
    return float(json.loads(log.read_bytes().rsplit(b"\n", 2)[1])["lost"])


def time_probe_after_crash(tracer: str, probes: str, crashing: str) -> float:
    """An abort's frames are in the C library, whose debug info takes a while to read."""
    with running(probes, "wait", "fire=1", "wait") as (firing, fired), running(
        "sh", "-c", 'echo waiting; read go; "$0" other 1 </dev/null; echo dead; read go', crashing
    ) as (shell, said):
        read_until(fired, "waiting")
        read_until(said, "waiting")
        watch = [tracer, "--json", "--probe", "test:count"]
        with running(*watch, "-p", str(firing.pid), "-p", str(shell.pid)) as (_, records):
            read_until(records, '"ready"')
            print(file=shell.stdin, flush=True)
            read_until(said, "dead")
            start = time.monotonic()
            print(file=firing.stdin, flush=True)
            read_until(records, '{"type":"probe"')
            return time.monotonic() - start


def run(directory: Path, rounds: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    rounds = min(rounds, MAX_ROUNDS)
    release = build_release(directory, "faulttraced")
    tracers = {"faulttrace": FAULTTRACE, "the release": release}
    targets = {name: build_target(directory, name) for name in ("probes", "threads", "crashers")}
    idle(directory, release, targets["crashers"])
    for work, (options, program, arguments) in FLOODS.items():
        flood = (options, [targets[program], *arguments], directory / "records")
        sides = {name: partial(count_lost, tracer, *flood) for name, tracer in tracers.items()}
        print(f"{work}: records lost in {rounds} runs")
        for name, losses in take_turns(sides, rounds).items():
            print(f"  {name:28} {sum(losses):.0f}", flush=True)
    programs = (targets["probes"], build_target(directory, "growth", "tools/benchmarks"))
    sides = {name: partial(time_probe_after_crash, it, *programs) for name, it in tracers.items()}
    show("A hit just after a first crash, until read", take_turns(sides, rounds), "ms", 1000)
