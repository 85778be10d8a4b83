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
from typing import NamedTuple

from daemon_host import Host, own_cgroup
from measure import BPFTRACE, BPFTRACE_READY, FAULTTRACE, ROOT, SETTLE_SECONDS, Measure, Samples
from measure import build_target, read_until, running, show, show_ratio, take_turns

FLOOR = str(ROOT / "build" / "floor")
SLICE = 100  # hits or faults: so few that most slices are not interrupted
SLICES = 20
PASSES = 10
FAULT_SLICES = 500
FAULT_TRACEPOINTS = "mmap_lock_acquire_returned", "signal_generate", "signal_deliver"
STREAMED = 400_000  # many times what the buffer holds
STREAM_ROUNDS = 5
RESIDENT_MEBIBYTES = 2048


class Handler(NamedTuple):
    """The same work in both languages. PROBE: stands for the provider."""

    work: str
    d: str
    bpftrace: str
    at_most: float = 1
    step: str = "probe"
    hits_per_update: int = 1


HANDLERS = [
    Handler("count()", "PROBE:hit { @ = count(); }", "PROBE:hit { @ = count(); }"),
    Handler("A histogram", "PROBE:hit { @ = quantize(arg0); }", "PROBE:hit { @ = hist(arg0); }"),
    Handler(
        "Two integer keys",
        "PROBE:hit { @[arg0, arg1] = count(); }",
        "PROBE:hit { @[arg0, arg1] = count(); }",
    ),
    Handler(
        "Thread-local timing",
        "PROBE:begin { self->start = timestamp; } "
        "PROBE:end /self->start/ { @ = quantize(timestamp - self->start); self->start = 0; }",
        "PROBE:begin { @start[tid] = nsecs; } "
        "PROBE:end /@start[tid]/ { @ = hist(nsecs - @start[tid]); delete(@start[tid]); }",
        step="timed",
        hits_per_update=2,
    ),
    Handler(
        "A key of execname",
        "PROBE:hit { @[execname] = count(); }",
        "PROBE:hit { @[comm] = count(); }",
    ),
    Handler(
        "A key of ustack()",
        "PROBE:hit { @[ustack()] = count(); }",
        "PROBE:hit { @[ustack] = count(); }",
        at_most=2,
    ),
]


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
            time.sleep(0.002)

    def nanoseconds(self, step: str, count: int, slices: int = 1) -> float:
        """For each step, in the fastest slice."""
        print(step, count, slices, file=self.process.stdin, flush=True)
        self.done += count * slices
        return float(self.output.readline() or 0)

    def stop(self) -> None:
        self.tracer.send_signal(signal.SIGINT)
        self.tracer.wait()

    def finish(self) -> str:
        self.stop()
        return self.log.read_text()

    def require(self, seen: int) -> None:
        if seen != self.done:
            raise SystemExit(f"tools/bench: {self.file}: {seen} of {self.done} events were seen")


def floor(stack: ExitStack, program: str) -> Workload:
    workload = Workload(stack, program, "floor")
    workload.trace(FLOOR, workload.file, workload.pid)
    return workload


def fastest_turns(sides: dict[str, Measure], rounds: int) -> Samples:
    """
    The trap costs many times what a handler does, and varies by more. A side's figure for a round
    is therefore its fastest slice in several passes, which repeats to within a few nanoseconds.
    """
    return {
        name: [min(turns[first : first + PASSES]) for first in range(0, len(turns), PASSES)]
        for name, turns in take_turns(sides, rounds * PASSES, 0).items()
    }


def above(samples: Samples, base: str) -> Samples:
    return {
        name: [value - least for value, least in zip(values, samples[base])]
        for name, values in samples.items()
        if name != base
    }


def updates_in_d(output: str) -> int:
    rows = re.findall(r'^\{"type":"aggregation".*', output, re.MULTILINE)
    return sum(json.loads(row)["value"] for row in rows)


def updates_in_bpftrace(output: str) -> int:
    """The rows of @, whether it has counts or a histogram."""
    return sum(map(int, re.findall(r"(?:^@: |\]: |^\[.*[\])] +)(\d+)", output, re.MULTILINE)))


def aggregate(program: str, with_frames: str, handler: Handler, rounds: int) -> None:
    """Only bpftrace's target has frame pointers, without which its stacks would be cut short."""
    with ExitStack() as stack:
        ours, theirs = Workload(stack, program, "d"), Workload(stack, with_frames, "bpftrace")
        script = handler.d.replace("PROBE:", "bench$target:::")
        ours.trace(FAULTTRACE, "--json", "-p", ours.pid, "-n", script)
        script = handler.bpftrace.replace("PROBE:", f"usdt:{theirs.file}:bench:")
        theirs.trace(*BPFTRACE, "-p", theirs.pid, "-e", f"{script} {BPFTRACE_READY}")
        workloads = {"faulttrace": ours, "floor": floor(stack, program), "bpftrace": theirs}
        sides: dict[str, Measure] = {
            name: partial(it.nanoseconds, handler.step, SLICE, SLICES)
            for name, it in workloads.items()
        }
        samples = fastest_turns(sides, rounds)
        output = ours.finish()
        ours.require(updates_in_d(output) * handler.hits_per_update)
        theirs.require(updates_in_bpftrace(theirs.finish()) * handler.hits_per_update)
    if "ustack" in handler.d and not re.search("`probe.*`main.*`_start", output):
        raise SystemExit(f"tools/bench: a stack is not whole: {output}")
    show(f"{handler.work}, for each hit of a USDT probe", samples, "ns")
    show_ratio(samples, "faulttrace", "floor")
    show_ratio(samples, "faulttrace", "bpftrace", handler.at_most)
    show("  The handler alone, above the floor", above(samples, "floor"), "ns")
    show_ratio(above(samples, "floor"), "faulttrace", "bpftrace", handler.at_most)


def record(program: str, host: Host, rounds: int) -> None:
    with ExitStack() as stack:
        recorded = Workload(stack, program, "recorded", *host.enter)
        stack.enter_context(host.daemon(watch="probes = bench:hit"))
        sides: dict[str, Measure] = {
            name: partial(it.nanoseconds, "probe", SLICE, SLICES)
            for name, it in (("faulttrace", recorded), ("floor", floor(stack, program)))
        }
        samples = fastest_turns(sides, rounds)
        recorded.nanoseconds("crash", 1)
        host.await_count(1)
        listing = [FAULTTRACE, "crashes", "list", "--json", "--store", str(host.store)]
        crash = json.loads(subprocess.run(listing, capture_output=True, check=True).stdout)
        if [SLICE - 1, 1 - SLICE] not in [event.get("args") for event in crash["timeline"]]:
            raise SystemExit("tools/bench: the flight recorder missed the last hit")
    show("A hit that is kept for a crash's timeline", samples, "ns")
    show_ratio(samples, "faulttrace", "floor", 1.2)
    show("  The handler alone, above the floor", above(samples, "floor"), "ns")


def stream_once(program: str, side: str, hits: Samples, lost: Samples) -> float:
    """From the tracer's start to its exit. Notes what a hit took, and how many went unwritten."""
    with ExitStack() as stack:
        workload = Workload(stack, program, "stream")
        script = rf'usdt:{workload.file}:bench:hit {{ printf("hit %d %d\n", arg0, arg1); }}'
        command = {
            "faulttrace": [FAULTTRACE, "--json", "-p", workload.pid, "--probe", "bench:hit"],
            "floor": [FLOOR, workload.file, workload.pid],
            "bpftrace": [*BPFTRACE, "-p", workload.pid, "-e", f"{script} {BPFTRACE_READY}"],
        }
        start = time.monotonic()
        workload.trace(*command[side])
        hits.setdefault(side, []).append(workload.nanoseconds("probe", STREAMED))
        workload.stop()
        seconds = time.monotonic() - start
    output = workload.log.read_text()
    written = output.count('"type":"probe"' if side == "faulttrace" else "hit ")
    if side == "faulttrace":
        workload.require(written + json.loads(output.splitlines()[-1])["lost"])
    if side != "floor":
        lost.setdefault(side, []).append(STREAMED - written)
    return seconds


def stream(program: str, rounds: int) -> None:
    hits: Samples = {}
    lost: Samples = {}
    names = "faulttrace", "floor", "bpftrace"
    sides = {name: partial(stream_once, program, name, hits, lost) for name in names}
    samples = take_turns(sides, min(rounds, STREAM_ROUNDS))
    show(f"{STREAMED:,} events of two integers to a file, start to exit", samples, "ms", 1000)
    show_ratio(samples, "faulttrace", "bpftrace", 1 / 6)
    show_ratio(samples, "floor", "bpftrace")
    show("  Lost", lost, "events")
    show("  Each hit, in the target", hits, "ns")
    show_ratio(hits, "faulttrace", "floor", 1.5)
    show("  Above the floor", above(hits, "floor"), "ns")


def recover_once(workload: Workload, watched: Workload | None) -> float:
    """The hooks run for every process, so the untraced side needs them gone."""
    if watched:
        watched.done = 0
        watched.trace(FAULTTRACE, "--json", "-p", watched.pid, "--no-probes")
        time.sleep(SETTLE_SECONDS)
    each = workload.nanoseconds("fault", SLICE, FAULT_SLICES)
    if watched:
        watched.require(json.loads(watched.finish().splitlines()[-1])["recovered_faults"])
    return each


def recover_under_floor(workload: Workload) -> float:
    with running(FLOOR, "-t", *FAULT_TRACEPOINTS) as (_, output):
        read_until(output, "ready")
        return recover_once(workload, None)


def recovery(program: str, rounds: int) -> None:
    with ExitStack() as stack:
        workload, other = (Workload(stack, program, name) for name in ("faults", "other"))
        sides = {
            "watched": partial(recover_once, workload, workload),
            "unwatched": partial(recover_once, workload, other),
            "floor": partial(recover_under_floor, workload),
            "untraced": partial(recover_once, workload, None),
        }
        samples = take_turns(sides, rounds)
    show(f"A recovered SIGSEGV, in the fastest of {FAULT_SLICES} slices", samples, "ns")
    for side, at_most in ("watched", 1.2), ("unwatched", 1.05), ("floor", None):
        show_ratio(samples, side, "untraced", at_most)
    show("  Above untraced", above(samples, "untraced"), "ns")
    del samples["untraced"]
    show("  Above the floor", above(samples, "floor"), "ns")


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
    (framed := directory / "framed").mkdir()
    with_frames = build_target(framed, "hits", "tools/benchmarks", "-fno-omit-frame-pointer")
    for handler in HANDLERS:
        aggregate(program, with_frames, handler, rounds)
    with own_cgroup() as cgroup:
        record(program, Host(directory, cgroup), rounds)
    stream(program, rounds)
    recovery(program, rounds)
    death(program, rounds)
