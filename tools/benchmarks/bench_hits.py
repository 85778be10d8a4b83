"""What a probe hit or a recovered fault costs the target, with every event accounted for."""

import json
import re
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from daemon_host import Host, own_cgroup
from measure import BPFTRACE, BPFTRACE_READY, FAULTTRACE, ROOT, SETTLE_SECONDS
from measure import build_target, read_until, running, show, show_ratio, take_turns

FLOOR = str(ROOT / "build" / "floor")
HITS = 50_000
SLICES = 20
STREAMED = 600_000  # four times what the buffer holds
STREAMED_BY_BPFTRACE = 60_000
STREAM_ROUNDS = 7
PAUSE_SECONDS = 0.02
RESIDENT_MEBIBYTES = 2048


class Workload:
    """A process of hits.c, from a file of its own, since a breakpoint belongs to a file."""

    def __init__(self, stack: ExitStack, program: str, name: str, *wrapper: str) -> None:
        self.stack, self.done = stack, 0
        self.file = shutil.copy(program, f"{program}-{name}")
        self.log = Path(f"{self.file}.log")
        self.process, self.output = stack.enter_context(running(*wrapper, self.file))
        self.pid = str(self.process.pid)
        read_until(self.output, "waiting")

    def trace(self, *command: str) -> None:
        with open(self.log, "w") as log:
            self.tracer = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        self.stack.callback(self.tracer.wait)
        self.stack.callback(self.tracer.terminate)
        while "ready" not in self.log.read_text():
            if self.tracer.poll() is not None:
                raise SystemExit(self.log.read_text())
            time.sleep(0.01)

    def nanoseconds(self, step: str, count: int) -> float:
        print(step, count, file=self.process.stdin, flush=True)
        self.done += count
        return float(self.output.readline() or 0)

    def finish(self) -> str:
        self.tracer.send_signal(signal.SIGINT)
        self.tracer.wait()
        return self.log.read_text()

    def require(self, seen: int) -> None:
        if seen != self.done:
            raise SystemExit(f"tools/bench: {self.file}: {seen} of {self.done} events were seen")


def floor(stack: ExitStack, program: str) -> Workload:
    workload = Workload(stack, program, "floor")
    workload.trace(FLOOR, workload.file, workload.pid)
    return workload


def under_bpftrace(stack: ExitStack, program: str, name: str, action: str) -> Workload:
    workload = Workload(stack, program, name)
    script = f"usdt:{workload.file}:bench:hit {{ {action} }} {BPFTRACE_READY}"
    workload.trace(*BPFTRACE, "-p", workload.pid, "-e", script)
    return workload


def count_and_record(program: str, host: Host, rounds: int) -> None:
    with ExitStack() as stack:
        ours = Workload(stack, program, "d")
        ours.trace(FAULTTRACE, "--json", "-p", ours.pid, "-n", "bench$target:::hit { @ = count() }")
        theirs = under_bpftrace(stack, program, "count", "@hits = count();")
        recorded = Workload(stack, program, "recorded", *host.enter)
        stack.enter_context(host.daemon(watch="probes = bench:hit"))
        workloads = {
            "count() in D": ours,
            "flight recorder": recorded,
            "floor": floor(stack, program),
            "count() in bpftrace": theirs,
        }
        sides = {name: partial(it.nanoseconds, "probe", HITS) for name, it in workloads.items()}
        samples = take_turns(sides, 3 * rounds, PAUSE_SECONDS)
        ours.require(sum(map(int, re.findall(r'"value":(\d+)', ours.finish()))))
        theirs.require(sum(map(int, re.findall(r"@hits: (\d+)", theirs.finish()))))
        recorded.nanoseconds("crash", 1)
        host.await_count(1)
        listing = [FAULTTRACE, "crashes", "list", "--json", "--store", str(host.store)]
        crash = json.loads(subprocess.run(listing, capture_output=True, check=True).stdout)
        if [HITS - 1, 1 - HITS] not in [event.get("args") for event in crash["timeline"]]:
            raise SystemExit("tools/bench: the flight recorder missed the last hit")
    show("A hit of a USDT probe", samples, "ns")
    show_ratio(samples, "count() in D", "floor", 1.15)
    show_ratio(samples, "flight recorder", "floor", 1.2)


def stream_once(program: str, by_bpftrace: bool) -> float:
    """A run long enough that the reader has to keep up, so the time of a hit gives the rate."""
    with ExitStack() as stack:
        if by_bpftrace:
            action = r'printf("hit %d %d\n", arg0, arg1);'
            workload = under_bpftrace(stack, program, "print", action)
        else:
            workload = Workload(stack, program, "stream")
            workload.trace(FAULTTRACE, "--json", "-p", workload.pid, "--probe", "bench:hit")
        each = workload.nanoseconds("probe", STREAMED_BY_BPFTRACE if by_bpftrace else STREAMED)
        written = workload.finish().count("hit " if by_bpftrace else '"type":"probe"')
    if not by_bpftrace:
        workload.require(written)
    return each * workload.done / written


def stream(program: str, rounds: int) -> None:
    with ExitStack() as stack:
        sides = {
            "faulttrace": partial(stream_once, program, False),
            "floor": partial(floor(stack, program).nanoseconds, "probe", STREAMED),
            "bpftrace": partial(stream_once, program, True),
        }
        samples = take_turns(sides, min(rounds, STREAM_ROUNDS))
    show("Streaming two integers to a file, for each event that is written", samples, "ns")
    show_ratio(samples, "faulttrace", "floor", 1.5)
    show_ratio(samples, "faulttrace", "bpftrace", 1 / 6)


def recover_once(workload: Workload, watched: Workload | None) -> float:
    """The hooks run for every process, so the untraced side needs them gone."""
    if watched:
        watched.done = 0
        watched.trace(FAULTTRACE, "--json", "-p", watched.pid, "--no-probes")
        time.sleep(SETTLE_SECONDS)
    each = min(workload.nanoseconds("fault", HITS // SLICES) for _ in range(SLICES))
    if watched:
        watched.require(json.loads(watched.finish().splitlines()[-1])["recovered_faults"])
    return each


def recovery(program: str, rounds: int) -> None:
    """The floor is a process that is not watched, for which the hooks return at once."""
    with ExitStack() as stack:
        workload, other = (Workload(stack, program, name) for name in ("faults", "other"))
        sides = {
            "faulttrace": partial(recover_once, workload, workload),
            "floor": partial(recover_once, workload, other),
            "untraced": partial(recover_once, workload, None),
        }
        samples = take_turns(sides, rounds)
    show(f"A recovered SIGSEGV, in the fastest of {SLICES} slices", samples, "ns")
    show_ratio(samples, "faulttrace", "untraced", 1.3)
    show_ratio(samples, "floor", "untraced")


def die_once(workload: Workload, traced: bool) -> float:
    if traced:
        workload.done = 0
        workload.trace(FAULTTRACE, "--json", "-p", workload.pid, "--no-probes")
        workload.nanoseconds("die", 1)  # the first report reads debug info
        time.sleep(SETTLE_SECONDS)
    each = workload.nanoseconds("die", 1)
    if traced:
        workload.require(json.loads(workload.finish().splitlines()[-1])["crashes"])
    return each


def death(program: str, rounds: int) -> None:
    """Its memory is shared and so is not freed, which takes 200 ms and varies by ten."""
    with ExitStack() as stack:
        workload = Workload(stack, program, "deaths", "prlimit", "--core=0")
        workload.nanoseconds("resident", RESIDENT_MEBIBYTES)
        sides = {
            "faulttrace": partial(die_once, workload, True),
            "untraced": partial(die_once, workload, False),
        }
        samples = take_turns(sides, rounds)
    samples["delay; target 1"] = [ours - alone for ours, alone in zip(*samples.values())]
    show(f"The start and death of a process with {RESIDENT_MEBIBYTES} MiB", samples, "ms", 1e-6)


def run(directory: Path, rounds: int) -> None:
    subprocess.run(["make", "-s", "-C", ROOT, "build/floor"], check=True)
    program = build_target(directory, "hits", "tools/benchmarks")
    with own_cgroup() as cgroup:
        count_and_record(program, Host(directory, cgroup), rounds)
    stream(program, rounds)
    recovery(program, rounds)
    death(program, rounds)
