"""What recording output and the runtimes' fatal hooks cost a watched and an unwatched process."""

import subprocess
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from daemon_host import Host, own_cgroup
from measure import FAULTTRACE, Samples, build_target, compare, show, show_ratio, time_run

PYTHON = "/usr/bin/python3"
STARTS = 20
# Each hook is hit, and each marker written, for an error that the program then survives.
REPORTS = """
import sys, time
try: 1 / 0
except Exception: error = sys.exc_info()
start = time.monotonic_ns()
for _ in range(500): sys.__excepthook__(*error)
print((time.monotonic_ns() - start) / 500)
"""
# What each side puts under [watch], or None for no daemon.
SIDES = {"no daemon": None, "default": "", "output": "output = true"}


def printed(*command: str) -> float:
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def start_python(*prefix: str) -> float:
    start = time.monotonic_ns()
    loop = f"for n in $(seq {STARTS}); do {PYTHON} -IS -c 0; done"
    subprocess.run([*prefix, "sh", "-c", loop], check=True)
    return (time.monotonic_ns() - start) / STARTS


def measure_all(host: Host, calls: str, rounds: int) -> dict[str, Samples]:
    works = {}
    for who, prefix in {"an unwatched": ["env"], "a watched": host.enter}.items():
        for call in "getppid", "write-file", "write-stderr":
            works[f"{call} in {who} process"] = partial(printed, *prefix, calls, call)
        works[f"The start of {who} Python"] = partial(start_python, *prefix)
        works[f"A traceback that {who} Python survives"] = partial(
            printed, *prefix, PYTHON, "-Ic", REPORTS
        )
    results: dict[str, Samples] = {work: {side: [] for side in SIDES} for work in works}
    for number in range(rounds):
        for side, keys in list(SIDES.items())[:: 1 if number % 2 else -1]:
            with nullcontext() if keys is None else host.daemon(watch=keys):
                for work, measure in works.items():
                    results[work][side].append(measure())
    return results


def run(directory: Path, rounds: int) -> None:
    calls = build_target(directory, "output_calls", "tools/benchmarks")
    with own_cgroup() as cgroup:
        for work, samples in measure_all(Host(directory, cgroup), calls, rounds).items():
            show(work, samples, *(("us", 1e-3) if "Python" in work else ("ns", 1)))
            show_ratio(samples, "default", "no daemon")
            show_ratio(samples, "output", "no daemon")
    compare(
        "faulttrace -- true",
        lambda: time_run(FAULTTRACE, "--", "true"),
        "with --no-output",
        lambda: time_run(FAULTTRACE, "--no-output", "--", "true"),
        rounds,
    )
