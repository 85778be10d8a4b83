"""What a finished profile costs: beside perf, and as a share of the CPUs that it samples."""

import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import FAULTTRACE, ROOT, build_target, compare, running
from postgres_server import postgres

RATE = 99
SHORT_SECONDS = 5
LONG_SECONDS = 30
FAST_RATE = 9999  # makes the cost of the interrupts large enough to measure
FOREVER_MS = str(10**8)


def cost(*command: str) -> tuple[float, int]:
    """The CPU seconds of a command with its children, and its peak memory in MiB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"tools/bench: {' '.join(command)} exited with {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def ours(directory: Path, pid: int, seconds: int, rate: int = RATE) -> tuple[float, int]:
    output = str(directory / "profile.folded")
    return cost(FAULTTRACE, "profile", f"-p{pid}", f"-F{rate}", f"-d{seconds}", "-o", output)


def family(pid: int) -> str:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return ",".join([str(pid), *children])


def perf(directory: Path, pid: int, seconds: int) -> float:
    data = str(directory / "perf.data")
    command = ["perf", "--buildid-dir", str(directory / "perf-cache")]
    record = ["record", f"-F{RATE}", "--call-graph", "dwarf", "-p", family(pid), "-o", data]
    recording = cost(*command, *record, "--", "sleep", str(seconds))[0]
    return recording + cost(*command, "script", "-i", data)[0]


def interrupt_seconds(program: str, rounds: int) -> float:
    """What one sample takes from the thread that it interrupts, which has a 16 KiB frame."""

    def work(*wrapper: str) -> float:
        output = subprocess.run([*wrapper, program, "work", "300"], capture_output=True, check=True)
        return int(output.stdout) / 1e6

    sampled = [FAULTTRACE, "profile", f"-F{FAST_RATE}", "--"]
    pairs = [(work(), work(*sampled)) for _ in range(rounds)]
    return statistics.median((slow - fast) / (slow * FAST_RATE) for fast, slow in pairs)


def measure(name: str, directory: Path, pid: int, interrupt: float, rounds: int) -> None:
    compare(
        f"CPU time of a finished profile of {SHORT_SECONDS} s at {RATE} Hz: {name}",
        lambda: ours(directory, pid, SHORT_SECONDS)[0],
        "perf record and script",
        lambda: perf(directory, pid, SHORT_SECONDS),
        max(rounds // 4, 2),
    )
    seconds, _ = ours(directory, pid, LONG_SECONDS)
    lines = (directory / "profile.folded").read_text().splitlines()
    samples = sum(int(line.rsplit(" ", 1)[1]) for line in lines)
    busy = samples / RATE
    print(
        f"  over {LONG_SECONDS} s, with {busy / LONG_SECONDS:.1f} busy cores: "
        f"{(seconds + samples * interrupt) / busy:.2%} of each "
        f"({seconds / busy:.2%} in faulttrace, start included; "
        f"{interrupt * RATE:.2%} in interrupts)",
        flush=True,
    )


@contextmanager
def postgres_under_load(directory: Path) -> Iterator[int]:
    with postgres(directory) as (pid, pgbench), running(*pgbench, "-c4", "-T86400"):
        time.sleep(1)
        yield pid


def run(directory: Path, rounds: int) -> None:
    program, thrower = build_target(directory, "busy"), str(directory / "throwing")
    source = ROOT / "tests" / "targets" / "throwing.cpp"
    subprocess.run(["c++", "-O2", "-g", "-pthread", "-o", thrower, source], check=True)
    interrupt = interrupt_seconds(program, rounds)
    print(f"A sample takes {interrupt * 1e6:.1f} us from its thread, measured at {FAST_RATE} Hz")

    with running(program, "big", FOREVER_MS) as (target, _):
        measure("C, behind a 16 KiB frame", directory, target.pid, interrupt, rounds)
        short, long = (ours(directory, target.pid, seconds, 999)[1] for seconds in (2, 20))
        print(f"  peak memory at 999 Hz: {short} MiB for 2 s, {long} MiB for 20 s")
    with running(thrower, "2", FOREVER_MS) as (target, _):
        measure("C++, two threads that throw", directory, target.pid, interrupt, rounds)
    with postgres_under_load(directory) as pid:
        measure("PostgreSQL under pgbench", directory, pid, interrupt, rounds)
