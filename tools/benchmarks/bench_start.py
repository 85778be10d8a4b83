"""What a D script costs."""

import subprocess
import time
from pathlib import Path

from measure import BPFTRACE, FAULTTRACE, compare


def time_run(*command: str) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def run(directory: Path, rounds: int) -> None:
    mounting = BPFTRACE[: BPFTRACE.index("bpftrace")]
    compare(
        "BEGIN { exit(0) }, start to exit",
        lambda: time_run(FAULTTRACE, "-n", "BEGIN { exit(0); }"),
        "bpftrace",
        lambda: time_run(*BPFTRACE, "-e", "BEGIN { exit(); }") - time_run(*mounting, "true"),
        rounds,
    )
