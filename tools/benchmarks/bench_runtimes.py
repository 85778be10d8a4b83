"""What a default `faulttrace -p` costs a busy runtime, once the governor has acted."""

import re
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import IO

from measure import FAULTTRACE, Measure, running, show, show_ratio, take_turns
from postgres_server import postgres

SETTLING_SECONDS = 1.5
SLICES = 9
MOST_ROUNDS = 7
# Each answers a line of input with the seconds that a slice of calls and allocation took.
PROGRAMS = {
    "/usr/bin/ruby work.rb": """class Item; def initialize(n) = @text = "n#{n}"; end
        $stdout.sync = true
        while $stdin.gets
          start = Time.now
          100_000.times { |n| [Item.new(n), { n => n }] }
          puts Time.now - start
        end""",
    "/usr/bin/python3 work.py": """import sys, time
def item(n): return [f"n{n}", {n: n}]
for _ in sys.stdin:
    start = time.monotonic()
    for n in range(200_000): item(n)
    print(time.monotonic() - start, flush=True)""",
    "/usr/lib/jvm/java-17-openjdk-amd64/bin/java Work.java": """class Work {
        public static void main(String[] a) throws Exception {
            var items = new java.util.HashMap<Integer, String>();
            while (System.in.read() >= 0) {
                long start = System.nanoTime();
                for (int n = 0; n < 2_000_000; n++) items.put(n & 4095, "n" + n);
                System.out.println((System.nanoTime() - start) / 1e9);
            } } }""",
}


def ask(process: subprocess.Popen[str], output: IO[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(output.readline())


def transact(pgbench: list[str]) -> float:
    output = subprocess.run([*pgbench, "-nS", "-t1500"], capture_output=True, text=True).stdout
    return 1500 / float(re.findall(r"tps = ([\d.]+)", output)[0])


def untraced(work: Measure) -> float:
    """The fastest slice is the one that the machine's other work has touched least."""
    return min(work() for _ in range(SLICES))


def settle(work: Measure) -> None:
    end = time.monotonic() + SETTLING_SECONDS
    while time.monotonic() < end:
        work()


def traced(work: Measure, pid: int, log: Path) -> float:
    log.write_text("")
    with running(FAULTTRACE, "-p", str(pid), "-o", str(log)) as (tracer, _):
        while "armed" not in log.read_text():
            if tracer.poll() is not None:
                raise SystemExit("tools/bench: faulttrace armed nothing")
            time.sleep(0.01)
        settle(work)
        return untraced(work)


def measure(name: str, work: Measure, pid: int, log: Path, rounds: int) -> None:
    settle(work)
    sides = {"faulttrace": partial(traced, work, pid, log), "untraced": partial(untraced, work)}
    samples = take_turns(sides, min(rounds, MOST_ROUNDS))
    show(f"A slice of work in {name}", samples, "ms", 1000)
    show_ratio(samples, "faulttrace", "untraced", 1.02)


def run(directory: Path, rounds: int) -> None:
    log = directory / "log"
    for command, source in PROGRAMS.items():
        runtime, name = command.split()
        (directory / name).write_text(source)
        with running(runtime, str(directory / name)) as (process, output):
            measure(Path(runtime).name, partial(ask, process, output), process.pid, log, rounds)
    with postgres(directory) as (pid, pgbench):
        measure("PostgreSQL", partial(transact, pgbench), pid, log, rounds)
