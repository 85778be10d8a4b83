"""From a fault to its printed report, beside gdb's backtrace from a core."""

import subprocess
import time
from pathlib import Path

from measure import FAULTTRACE, build_target, read_until, running, show, show_ratio, take_turns

GDB = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]


def time_report(program: str, crashes: int) -> float:
    """Of the last of several crashes. The program prints the time just before its fault."""
    script = f"ulimit -c 0; echo waiting; while read go; do {program} memory 1; done"
    with running("sh", "-c", script) as (shell, times):
        read_until(times, "waiting")
        with running(FAULTTRACE, "--json", "--no-probes", "-p", str(shell.pid)) as (_, records):
            read_until(records, '"ready"')
            for _ in range(crashes):
                time.sleep(0.1)
                print(file=shell.stdin, flush=True)
                report = read_until(records, '"crash"')
                seconds = (time.monotonic_ns() - int(times.readline())) / 1e9
    if '"function":"main"' not in report:
        raise SystemExit("tools/bench: the report does not reach main")
    return seconds


def time_gdb(program: str, core: str) -> float:
    start = time.monotonic()
    trace = subprocess.run([*GDB, "-ex", "bt", program, core], capture_output=True, text=True)
    if " main " not in trace.stdout:
        raise SystemExit("tools/bench: gdb's backtrace does not reach main")
    return time.monotonic() - start


def run(directory: Path, rounds: int) -> None:
    program, core = build_target(directory, "simple"), str(directory / "core")
    dump = [*GDB, "-ex", "run", "-ex", f"gcore {core}", "--args", program, "memory", "1"]
    subprocess.run(dump, check=True, capture_output=True)
    sides = {
        "the first crash": lambda: time_report(program, 1),
        "the second": lambda: time_report(program, 2),
        "gdb": lambda: time_gdb(program, core),
    }
    samples = take_turns(sides, rounds)
    show("Fault until the report is printed; the second's target is 5 ms", samples, "ms", 1000)
    show_ratio(samples, "the first crash", "gdb", 1 / 5)
