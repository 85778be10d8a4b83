"""The longest that our programs keep interrupts off, as a target with many mappings sees it."""

import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from bench_hits import Workload
from daemon_host import own_cgroup
from measure import FAULTTRACE, build_target, read_until, running, show, take_turns

MAPPINGS = 60_000
LONGEST_HISTORY = 4096
START_SECONDS = 0.7
GAP_ROUNDS = 3
# Each asks for more than one firing is allowed.
STACKS = "profile-99 { ustack(); } " * 12
SEARCHES = (
    'BEGIN { s = "%s"; } ' % ("a" * 250) + 'profile-99 { n = index(s, "aaaaaaaaab"); } ' * 200
)


def slowest_fault(directory: Path, rounds: int) -> None:
    """The whole fault's time bounds that of the signal hooks."""
    with ExitStack() as stack:
        workload = Workload(stack, build_target(directory, "hits", "tools/benchmarks"), "slow")
        workload.nanoseconds("map", MAPPINGS)
        options = ["--probe", "bench:hit", "--history", str(LONGEST_HISTORY)]
        workload.trace(FAULTTRACE, "--json", "-p", workload.pid, *options)
        workload.nanoseconds("probe", LONGEST_HISTORY)
        samples = take_turns({"faulttrace": partial(workload.nanoseconds, "fault", 1)}, rounds)
    work = f"A fault that copies {LONGEST_HISTORY} events, with {MAPPINGS} mappings; target 1 ms"
    show(work, samples, f"ms, at most {max(samples['faulttrace']) / 1e6:.2f}", 1e-6)


def gap_under(target: subprocess.Popen[str], output: IO[str], *tracer: str) -> float:
    with running(*tracer) as (process, _):
        time.sleep(START_SECONDS)
        print(file=target.stdin, flush=True)
        gap = float(output.readline())
        if process.poll() is not None:
            raise SystemExit(f"tools/bench: {' '.join(tracer)[:200]} ended early")
        return gap


def timer_firings(directory: Path, rounds: int) -> None:
    program = build_target(directory, "gaps", "tools/benchmarks")
    with own_cgroup() as cgroup, running(program, str(MAPPINGS)) as (target, output):
        read_until(output, "waiting")
        (cgroup / "cgroup.procs").write_text(str(target.pid))
        confined = ["--cgroup", str(cgroup), "-o", "/dev/null"]
        tracers = {
            "untraced": ["sleep", "60"],
            "profile, 2 MiB of stack": [FAULTTRACE, "profile", *confined],
            "D, ustack() to the limit": [FAULTTRACE, *confined, "-n", STACKS],
            "D, index() to the limit": [FAULTTRACE, *confined, "-n", SEARCHES],
        }
        sides = {name: partial(gap_under, target, output, *it) for name, it in tracers.items()}
        samples = take_turns(sides, min(rounds, GAP_ROUNDS))
    show(f"One firing of a timer, with {MAPPINGS} mappings; target 1 ms", samples, "ms", 1e-6)


def run(directory: Path, rounds: int) -> None:
    slowest_fault(directory, rounds)
    timer_firings(directory, rounds)
