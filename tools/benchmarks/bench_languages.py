"""What a script's frames cost, beside py-spy and rbspy, which it installs from conda-forge."""

import re
import statistics
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench_profile import FAST_RATE, RATE, cost, ours
from bench_runtimes import ask
from measure import FAULTTRACE, JDK, ROOT, Measure, read_until, running, show, take_turns

START_SECONDS = 2
COST_SECONDS = 30
SHARES_SECONDS = 6
SHARES_RATE = 997  # at 99 Hz, chance alone would set two profiles 3 points apart
FUNCTIONS = ["half", "third", "sixth"]
# Below 20 frames, each works for ever, or with an argument answers each line of its input with the
# CPU seconds of a slice of that work.
PYTHON = """import random, sys, time
def count(n):
    for _ in range(random.randrange(n)): pass
def half(): count(6000)
def third(): count(4000)
def sixth(): count(2000)
def work(depth):
    if depth: return work(depth - 1)
    for _ in range(200): half(); third(); sixth()
while len(sys.argv) < 2: work(17)
for _ in sys.stdin:
    start = time.process_time(); work(17); print(time.process_time() - start, flush=True)
"""
RUBY = """def count(n) = (i = rand(n); i -= 1 while i > 0)
def half = count(9000)
def third = count(6000)
def sixth = count(3000)
def work(depth) = depth > 0 ? work(depth - 1) : 200.times { half; third; sixth }
def now = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
work(15) while ARGV.empty?
$stdout.sync = true
(start = now; work(15); puts now - start) while $stdin.gets
"""
PHP = """<?php function work($depth) {
    if ($depth) return work($depth - 1);
    for ($n = 0; $n < 5000000; $n++);
}
function now() { $u = getrusage(); return $u["ru_utime.tv_sec"] + $u["ru_utime.tv_usec"] / 1e6; }
while ($argc < 2) work(18);
while (fgets(STDIN)) { $start = now(); work(18); echo now() - $start, "\\n"; }
"""
PERL = """use Time::HiRes qw(clock_gettime CLOCK_PROCESS_CPUTIME_ID);
sub work { my $depth = shift; return work($depth - 1) if $depth; for (1 .. 2e6) {} }
sub now { clock_gettime(CLOCK_PROCESS_CPUTIME_ID) }
work(18) until @ARGV;
$| = 1;
while (<STDIN>) { my $start = now(); work(18); print now() - $start, "\\n" }
"""
NODE = """const fs = require("fs");
function work(depth) {
    if (depth) return work(depth - 1) + 1;
    for (let n = 0; n < 300; n++) Array.from({ length: 1000 }, Math.random).sort((a, b) => a - b);
    return 0;
}
function now() { const { user, system } = process.cpuUsage(); return (user + system) / 1e6; }
while (process.argv.length < 3) work(12);
while (fs.readSync(0, Buffer.alloc(1))) {
    const start = now(); work(12); fs.writeSync(1, `${now() - start}\\n`);
}
"""
# The JDK's compiler, on this text. Its stacks are deep, and few are alike.
JAVA = """class Work { public static void main(String[] a) throws Exception {
    var clock = java.lang.management.ManagementFactory.getThreadMXBean();
    var javac = javax.tools.ToolProvider.getSystemJavaCompiler();
    var file = java.nio.file.Path.of(System.getProperty("jdk.launcher.sourcefile"));
    while (a.length == 0 || System.in.read() >= 0) {
        long start = clock.getCurrentThreadCpuTime();
        for (int n = 0; n < 3; n++)
            javac.run(null, null, null, "-proc:none", "-d", file + ".out", file.toString());
        if (a.length > 0) System.out.println((clock.getCurrentThreadCpuTime() - start) / 1e9);
    } } }
"""
# Answers each line with the seconds from a worker's abort, 30 frames deep, until it is reaped.
DYING = """import os, resource, sys, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
reader, writer = os.pipe()
def die(depth):
    if depth: die(depth - 1)
    os.write(writer, b"%.9f" % time.monotonic()); os.abort()
for _ in sys.stdin:
    if not os.fork(): die(28)
    os.wait(); print(time.monotonic() - float(os.read(reader, 99)), flush=True)
"""


def py_spy(folder: Path, output: Path, pid: int, seconds: int, rate: int) -> float:
    options = [f"-p{pid}", f"-r{rate}", f"-d{seconds}", "-fraw", f"-o{output}"]
    return cost(str(folder / "py-spy"), "record", *options)[0]


def rbspy(folder: Path, output: Path, pid: int, seconds: int, rate: int) -> float:
    options = [f"--pid={pid}", f"--rate={rate}", f"--duration={seconds}", "--format=collapsed"]
    files = [f"--file={output}", f"--raw-file={output}.gz"]
    return cost(str(folder / "rbspy"), "record", "--silent", *options, *files)[0]


def count_samples(path: Path, pattern: str = "") -> int:
    lines = [line.rsplit(" ", 1) for line in path.read_text().splitlines()]
    return sum(int(count) for stack, count in lines if re.search(pattern, stack))


def shares(path: Path) -> list[float]:
    return [100 * count_samples(path, rf"\b{name}\b") / count_samples(path) for name in FUNCTIONS]


def verdict(holds: bool) -> str:
    return "holds" if holds else "MISSED"


def interrupt_seconds(command: list[str], rounds: int, warm_up: int = 1) -> float:
    """What one sample takes from the thread that it interrupts."""
    sampled = [FAULTTRACE, "profile", f"-F{FAST_RATE}", "-o/dev/null", "--"]
    with running(*command, "slices") as plain, running(*sampled, *command, "slices") as traced:
        sides = {"plain": partial(ask, *plain), "traced": partial(ask, *traced)}
        take_turns(sides, warm_up, pause=0)
        times = take_turns(sides, rounds, pause=0.02)
    pairs = zip(times["plain"], times["traced"])
    return statistics.median((slow - fast) / (slow * FAST_RATE) for fast, slow in pairs)


def measure_cost(directory: Path, work: str, pid: int, interrupt: float) -> float:
    """Returns the CPU seconds of the long profile. The short one stands for its start."""
    profile = directory / "profile.folded"
    start, first = ours(directory, pid, START_SECONDS)[0], count_samples(profile)
    seconds, samples = ours(directory, pid, COST_SECONDS)[0], count_samples(profile)
    core = ((seconds - start) / (samples - first) + interrupt) * RATE
    print(
        f"{work}, at {RATE} Hz\n"
        f"  {start * 1000:.0f} ms for the start and {START_SECONDS} s; then {core:.2%} of its "
        f"core, with {interrupt * 1e6:.1f} us in each interrupt; "
        f"target 1%: {verdict(core <= 0.01)}",
        flush=True,
    )
    return seconds + samples * interrupt


def measure_profile(
    directory: Path, work: str, command: list[str], rounds: int, warm_up: int = 1
) -> None:
    interrupt = interrupt_seconds(command, rounds, warm_up)
    with running(*command) as (target, _):
        time.sleep(warm_up / 2)
        measure_cost(directory, work, target.pid, interrupt)


def compare_profiles(
    directory: Path, command: list[str], peer: partial[float], rounds: int
) -> None:
    """The peers stop the target for each sample, which would skew ours, so the two take turns."""
    name, mine, theirs = peer.func.__name__, directory / "profile.folded", directory / "peer"
    interrupt = interrupt_seconds(command, rounds)
    with running(*command) as (target, _):
        time.sleep(0.5)
        seconds = measure_cost(directory, f"{command[0]}, 20 frames deep", target.pid, interrupt)
        peer_seconds = peer(theirs, target.pid, COST_SECONDS, RATE)
        ours(directory, target.pid, SHARES_SECONDS, SHARES_RATE)
        peer(theirs, target.pid, SHARES_SECONDS, SHARES_RATE)
    apart = max(abs(a - b) for a, b in zip(shares(mine), shares(theirs)))
    print(
        f"  CPU time for {COST_SECONDS} s: {seconds * 1000:.0f} ms, and "
        f"{peer_seconds * 1000:.0f} ms for {name}; "
        f"target no more: {verdict(seconds <= peer_seconds)}\n"
        f"  shares at {SHARES_RATE} Hz: {apart:.1f} points from {name}'s at most; "
        f"target 3: {verdict(apart <= 3)}",
        flush=True,
    )


def time_deaths(rounds: int) -> None:
    with ExitStack() as stack:
        plain, watched = (
            stack.enter_context(running("/usr/bin/python3", "-c", DYING)) for _ in range(2)
        )
        ask(*watched)
        watch = [FAULTTRACE, "--json", "--no-probes", f"-p{watched[0].pid}"]
        records = stack.enter_context(running(*watch))[1]
        read_until(records, '"ready"')

        def watched_death() -> float:
            seconds = ask(*watched)
            if '"function":"die"' not in read_until(records, '"crash"'):
                raise SystemExit("tools/bench: a report has no Python frames")
            return seconds

        sides: dict[str, Measure] = {"watched": watched_death, "not": partial(ask, *plain)}
        times = take_turns(sides, 3 * rounds, 0.02)
    show("From Python's abort, 30 frames deep, until it is reaped", times, "ms", 1000)
    delay = statistics.median(times["watched"]) - statistics.median(times["not"])
    print(f"  delayed by {delay * 1000:.2f} ms; target 1: {verdict(delay < 0.001)}", flush=True)


def run(directory: Path, rounds: int) -> None:
    install = [str(ROOT / "tools/helpers/install-versions"), "spies"]
    folder = Path(subprocess.check_output(install, text=True).strip()) / "spies" / "bin"
    time_deaths(rounds)

    def script(program: str, name: str, text: str) -> list[str]:
        (directory / name).write_text(text)
        return [program, str(directory / name)]

    for program, text, peer in (("python3", PYTHON, py_spy), ("ruby", RUBY, rbspy)):
        command = script(f"/usr/bin/{program}", program, text)
        compare_profiles(directory, command, partial(peer, folder), rounds)
    for program, text in (("php", PHP), ("perl", PERL), ("node", NODE)):
        command = script(f"/usr/bin/{program}", program, text)
        measure_profile(directory, f"{command[0]}, 20 frames deep", command, rounds)
    java = script(f"{JDK}/bin/java", "Work.java", JAVA)
    measure_profile(directory, "Java's compiler", java, rounds, warm_up=40)
