"""What the benchmarks share: running programs, and timing two sides in turns."""

import signal
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Callable, Iterator

ROOT = Path(__file__).resolve().parents[2]
FAULTTRACE = str(ROOT / "build" / "faulttrace")
# bpftrace needs debugfs, which is mounted for it alone.
MOUNT_DEBUGFS = 'mount -t debugfs none /sys/kernel/debug; exec "$@"'
BPFTRACE = ["unshare", "-m", "sh", "-c", MOUNT_DEBUGFS, "-", "bpftrace", "-B", "line"]
SETTLE_SECONDS = 0.25  # for the kernel to finish releasing the last round's programs

Measure = Callable[[], float]


def build_target(directory: Path, name: str) -> str:
    """Compiles one of tests/targets."""
    source, program = ROOT / "tests" / "targets" / f"{name}.c", str(directory / name)
    subprocess.run(["cc", "-O2", "-g", "-w", "-pthread", "-o", program, source], check=True)
    return program


@contextmanager
def running(*command: str) -> Iterator[tuple[subprocess.Popen[str], IO[str]]]:
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        assert process.stdout
        try:
            yield process, process.stdout
        finally:
            process.send_signal(signal.SIGTERM)


def read_until(stream: IO[str], words: str) -> str:
    for line in stream:
        if words in line:
            return line
    raise SystemExit(f"tools/bench: a program ended before it printed {words!r}")


def time_until(words: str, *command: str) -> float:
    start = time.monotonic()
    with running(*command) as (_, output):
        read_until(output, words)
        return time.monotonic() - start


def compare(work: str, ours: Measure, peer_name: str, peer: Measure, rounds: int) -> None:
    samples: tuple[list[float], list[float]] = ([], [])
    sides = list(zip((ours, peer), samples))
    for _ in range(rounds):
        sides.reverse()  # so that neither always finds memory as the other left it
        for measure, times in sides:
            time.sleep(SETTLE_SECONDS)
            times.append(measure() * 1000)
    medians = [statistics.median(times) for times in samples]
    print(work)
    for name, times, median in zip(("faulttrace", peer_name), samples, medians):
        low, _, high = statistics.quantiles(times)
        spread = f"least {min(times):.2f}, quartiles {low:.2f} to {high:.2f}"
        print(f"  {name:28} {median:8.2f} ms  ({spread})")
    print(
        f"  ratio {medians[0] / medians[1]:.2f}, difference {medians[0] - medians[1]:+.2f} ms",
        flush=True,
    )
