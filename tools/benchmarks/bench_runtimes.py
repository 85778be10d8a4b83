"""What a default `faulttrace -p` costs a busy runtime, once the governor has acted."""

import math
import os
import re
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from measure import FAULTTRACE, JDK, Measure, running, show_ratio, take_turns
from postgres_server import postgres

SETTLING_SECONDS = 4
CPU = max(os.sched_getaffinity(0))
ONE_CPU = ["taskset", "-c", str(CPU)]
# Each answers a line of input with the seconds that a slice of calls and allocation took.
PROGRAMS = {
    "/usr/bin/ruby work.rb": """class Item; def initialize(n) = @text = "n#{n}"; end
        $stdout.sync = true
        while $stdin.gets
          start = Time.now
          40_000.times { |n| [Item.new(n), { n => n }] }
          puts Time.now - start
        end""",
    "/usr/bin/python3 work.py": """import sys, time
def item(n): return [f"n{n}", {n: n}]
for _ in sys.stdin:
    start = time.monotonic()
    for n in range(80_000): item(n)
    print(time.monotonic() - start, flush=True)""",
    f"{JDK}/bin/java Work.java": """class Work {
        public static void main(String[] a) throws Exception {
            var items = new java.util.HashMap<Integer, String>();
            while (System.in.read() >= 0) {
                long start = System.nanoTime();
                for (int n = 0; n < 800_000; n++) items.put(n & 4095, "n" + n);
                System.out.println((System.nanoTime() - start) / 1e9);
            } } }""",
}

Instance = tuple[int, Measure]  # a pid, and a slice of its work


def ask(process: subprocess.Popen[str], output: IO[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(output.readline())


def transact(pgbench: list[str]) -> float:
    output = subprocess.run([*pgbench, "-nS", "-t1500"], capture_output=True, text=True).stdout
    return 1500 / float(re.findall(r"tps = ([\d.]+)", output)[0])


def settle(work: Measure) -> None:
    end = time.monotonic() + SETTLING_SECONDS
    while time.monotonic() < end:
        work()


def slowdowns(traced: Instance, untraced: Instance, log: Path, slices: int) -> list[float]:
    log.write_text("")
    with running(FAULTTRACE, "-p", str(traced[0]), "-o", str(log)) as (tracer, _):
        while "armed" not in log.read_text():
            if tracer.poll() is not None:
                raise SystemExit("tools/bench: faulttrace armed nothing")
            time.sleep(0.01)
        settle(traced[1])
        times = take_turns({"traced": traced[1], "untraced": untraced[1]}, slices, 0)
    return [slow / fast for slow, fast in zip(*times.values())]


def measure(name: str, one: Instance, other: Instance, log: Path, rounds: int) -> None:
    """Two instances take short turns. Each is traced once, since no two are equally fast."""
    for _, work in (one, other):
        settle(work)
    halves = [slowdowns(*pair, log, 3 * rounds) for pair in ((one, other), (other, one))]
    ratios = [math.sqrt(first * second) for first, second in zip(*halves)]
    print(f"A slice of work in {name}")
    show_ratio({"traced": ratios, "untraced": [1] * len(ratios)}, "traced", "untraced", 1.02)


def start_runtime(stack: ExitStack, *command: str) -> Instance:
    process, output = stack.enter_context(running(*ONE_CPU, *command))
    return process.pid, partial(ask, process, output)


def start_postgres(stack: ExitStack, directory: Path) -> Instance:
    directory.mkdir()
    pid, pgbench = stack.enter_context(postgres(directory))
    os.sched_setaffinity(pid, {CPU})
    return pid, partial(transact, [*ONE_CPU, *pgbench])


def run(directory: Path, rounds: int) -> None:
    log = directory / "log"
    for command, source in PROGRAMS.items():
        runtime, name = command.split()
        (directory / name).write_text(source)
        with ExitStack() as stack:
            one, other = (start_runtime(stack, runtime, str(directory / name)) for _ in range(2))
            measure(Path(runtime).name, one, other, log, rounds)
    directory.chmod(0o711)
    with ExitStack() as stack:
        one, other = (start_postgres(stack, directory / name) for name in ("one", "other"))
        measure("PostgreSQL", one, other, log, rounds)
