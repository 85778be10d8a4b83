"""What a target with no runtime pays, beside the last release, which it builds from git."""

import os
import statistics
import subprocess
from functools import partial
from pathlib import Path
from typing import Callable

from bench_profile import FAST_RATE
from bench_watch import time_death
from measure import FAULTTRACE, ROOT, build_target, compare, time_run

RELEASE = "8695f23"
NOISE = 1.05
STARTS = 25  # one start is too short to time on a busy machine


def build_release(directory: Path, *others: str) -> str:
    """Returns its faulttrace. The other programs are beside that."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
    make = ["make", "-s", "-C", str(directory), f"-j{os.cpu_count()}", "build/faulttrace"]
    subprocess.run([*make, *(f"build/{name}" for name in others)], check=True)
    return str(directory / "build" / "faulttrace")


def time_true(tracer: str) -> float:
    return time_run(tracer, "--", "true")


def time_empty_script(tracer: str) -> float:
    return statistics.median(time_run(tracer, "-n", "BEGIN { exit(0); }") for _ in range(STARTS))


def time_sampled_work(program: str, tracer: str) -> float:
    sampled = [tracer, "profile", f"-F{FAST_RATE}", "--", program, "work", "300"]
    return int(subprocess.run(sampled, capture_output=True, check=True).stdout) / 1e6


def run(directory: Path, rounds: int) -> None:
    release = build_release(directory)
    busy, dying = build_target(directory, "busy"), build_target(directory, "simple")
    works: dict[str, Callable[[str], float]] = {
        "faulttrace -- true": time_true,
        "BEGIN { exit(0); }": time_empty_script,
        "From a C program's fault until it is reaped": partial(time_death, dying, 1, True),
        f"A C program's work, sampled at {FAST_RATE} Hz": partial(time_sampled_work, busy),
    }
    for work, measure in works.items():
        ours, theirs = partial(measure, FAULTTRACE), partial(measure, release)
        compare(work, ours, "the release", theirs, rounds, NOISE)
