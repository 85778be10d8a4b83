"""What the benchmarks share: running programs, and timing two sides in turns."""

import os
import signal
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Callable, Iterator, Mapping

ROOT = Path(__file__).resolve().parents[2]
FAULTTRACE = str(ROOT / "build" / "faulttrace")
JDK = os.path.realpath("/usr/lib/jvm/default-java")
# bpftrace needs debugfs, which is mounted for it alone.
MOUNT_DEBUGFS = 'mount -t debugfs none /sys/kernel/debug; exec "$@"'
BPFTRACE = ["unshare", "-m", "sh", "-c", MOUNT_DEBUGFS, "-", "bpftrace", "-B", "line"]
# Its BEGIN comes before its probes are attached, and this tick after.
BPFTRACE_READY = 'interval:ms:1 /!@said/ { printf("ready\\n"); @said = 1; }'
SETTLE_SECONDS = 0.25  # for the kernel to finish releasing the last round's programs
PATIENCE_SECONDS = 5

Measure = Callable[[], float]
Samples = dict[str, list[float]]  # each side's value in each round


def build_target(directory: Path, name: str, folder: str = "tests/targets", *flags: str) -> str:
    source, program = ROOT / folder / f"{name}.c", str(directory / name)
    subprocess.run(["cc", "-O2", "-g", "-w", "-pthread", *flags, "-o", program, source], check=True)
    return program


def has_ended(process: subprocess.Popen[str]) -> bool:
    try:
        process.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True


@contextmanager
def running(*command: str) -> Iterator[tuple[subprocess.Popen[str], IO[str]]]:
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        assert process.stdin and process.stdout
        try:
            yield process, process.stdout
        finally:
            process.send_signal(signal.SIGTERM)
            process.stdout.close()
            process.stdin.close()
            # bpftrace can miss a signal that comes just as it has printed.
            while not has_ended(process):
                process.send_signal(signal.SIGTERM)


def read_until(stream: IO[str], words: str) -> str:
    for line in stream:
        if words in line:
            return line
    raise SystemExit(f"tools/bench: a program ended before it printed {words!r}")


def time_run(*command: str) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def time_until(words: str, *command: str) -> float:
    start = time.monotonic()
    with running(*command) as (_, output):
        read_until(output, words)
        return time.monotonic() - start


def take_turns(sides: Mapping[str, Measure], rounds: int, pause: float = SETTLE_SECONDS) -> Samples:
    samples: Samples = {name: [] for name in sides}
    order = list(sides)
    for _ in range(rounds):
        order.reverse()  # so that none always finds memory as another left it
        for name in order:
            time.sleep(pause)
            samples[name].append(sides[name]())
    return samples


def with_spread(values: list[float], digits: int = 2) -> str:
    """The median, and the quartiles."""
    low, median, high = statistics.quantiles(values * 2 if len(values) == 1 else values)
    return f"{median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def show(work: str, samples: Samples, unit: str, scale: float = 1) -> None:
    print(work)
    for name, values in samples.items():
        print(f"  {name:28} {with_spread([value * scale for value in values])} {unit}")


def show_ratio(samples: Samples, ours: str, peer: str, at_most: float | None = None) -> None:
    """Taken round by round, so that a drift of the machine cancels out."""
    ratios = [mine / theirs for mine, theirs in zip(samples[ours], samples[peer])]
    line = f"  {ours} / {peer}: {with_spread(ratios, 3)}"
    if at_most:
        line += f"; target {at_most:.3g}: "
        line += "holds" if statistics.median(ratios) <= at_most else "MISSED"
    print(line, flush=True)


def compare(
    work: str,
    ours: Measure,
    peer_name: str,
    peer: Measure,
    rounds: int,
    at_most: float | None = None,
) -> Samples:
    """Of two times in seconds."""
    samples = take_turns({"faulttrace": ours, peer_name: peer}, rounds)
    show(work, samples, "ms", 1000)
    show_ratio(samples, "faulttrace", peer_name, at_most)
    return samples
