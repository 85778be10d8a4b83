"""Runs one of the toolkit's scripts over one workload, and offers what it printed."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TIMEOUT = 120
EXPECTED_NOTICE = re.compile(r"faulttrace: (.* matched \d+ probes?|pid \d+ has exited)$")
RUNTIMES = {
    "python": ["/usr/bin/python3", "-B", f"{HERE}/known.py"],
    "ruby": ["ruby", f"-I{ROOT}/build/ruby", "-rfaulttrace", f"{HERE}/known.rb"],
    "php": ["env", "USE_ZEND_DTRACE=1", "php", f"{HERE}/known.php"],
    "java": "java -Xint -XX:+UseSerialGC -XX:-UsePerfData -XX:+DTraceMethodProbes"
    " -XX:+DTraceAllocProbes shop.Known {folder}/known_jni.so".split(),
}


class Wrong(Exception):
    pass


def same(found: object, wanted: object) -> None:
    if found != wanted:
        raise Wrong(f"{found!r}, not {wanted!r}")


def within(found: float, low: float, high: float) -> None:
    if not low <= found <= high:
        raise Wrong(f"{found}, not from {low} to {high}")


def near(found: float, wanted: float, share: float = 0.2) -> None:
    within(found, wanted * (1 - share), wanted * (1 + share))


@dataclass
class Result:
    """What a script printed, and the kernel's own account of the workload meanwhile."""

    text: str
    pid: int
    folder: Path
    wall_us: float
    cpu_us: float
    switches: int
    faults: int

    def rows(self, pattern: str) -> list[tuple[str, ...]]:
        """The groups of each line that matches whole. A space stands for any, PID for the pid."""
        pattern = pattern.replace("PID", str(self.pid)).replace("DIR", str(self.folder))
        lines = (" ".join(line.split()) for line in self.text.splitlines())
        return [match.groups() for line in lines if (match := re.fullmatch(pattern, line))]

    def has(self, *patterns: str, times: int = 1) -> None:
        for pattern in patterns:
            same((pattern, len(self.rows(pattern))), (pattern, times))

    def total(self, pattern: str) -> int:
        return sum(int(row[0]) for row in self.rows(pattern))

    def sums(self, *titles: str) -> list[int]:
        """Of columns, over the lines of a report that is printed each second. A date is one."""
        lines = [re.sub(r"^\d{4} \w+ +\d+ [\d:]+", "0", line) for line in self.text.splitlines()]
        head = next(line.split() for line in lines if titles[0] in line.split())
        rows = [line.split() for line in lines if re.fullmatch(r"[\d. ]+", line)]
        return [sum(int(float(row[head.index(title)])) for row in rows) for title in titles]

    def after(self, title: str) -> "Result":
        same((title, title in self.text), (title, True))
        return replace(self, text=self.text.split(title, 1)[1])

    def buckets(self, key: str) -> dict[int, int]:
        """Of the first histogram after `key`, those that are not empty."""
        key = key.replace("PID", str(self.pid))
        table = re.search(key + r"\s+value +-+ Distribution.*\n((.*\|.*\n)*)", self.text)
        if not table:
            raise Wrong(f"no histogram for {key}")
        pairs = re.findall(r"(-?\d+) \|[@ ]* (\d+)", table[1])
        return {int(value): int(count) for value, count in pairs if count != "0"}


Judge = Callable[[Result], object]


@dataclass
class Check:
    script: str  # with its arguments, in which PID is the workload's and DIR its folder
    work: str
    judge: Judge
    reports: bool = False  # each second, so the one after the work has to be awaited
    whole_host: bool = False


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not holds():
        if time.monotonic() > deadline:
            raise Wrong("timed out")
        time.sleep(0.02)


def is_tracing(pid_file: Path) -> bool:
    try:
        process = Path("/proc", str(int(pid_file.read_text())))
        files = [os.readlink(fd) for fd in (process / "fd").iterdir()]
        return "anon_inode:bpf-prog" in files and "poll" in (process / "wchan").read_text()
    except (OSError, ValueError):
        return False


def account(pid: int) -> list[int]:
    """The main thread's nanoseconds on a CPU and turns there, and the process's page faults."""
    ran, _, turns = map(int, Path(f"/proc/{pid}/schedstat").read_text().split())
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return [ran, turns, int(fields[7]) + int(fields[9])]


def start_work(work: str, folder: Path, cgroup: Path) -> "subprocess.Popen[bytes]":
    words = [word.format(folder=folder) for word in RUNTIMES.get(work, ["./known", work])]
    enter = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', str(cgroup)]
    process = subprocess.Popen(
        enter + words, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert process.stdout
    if work in ("python", "php", "java"):
        same(process.stdout.readline(), b"ready\n")
    else:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    return process


def run(check: Check, toolkit: Path, folder: Path, cgroup: Path) -> Result:
    if not (toolkit / check.script.split()[0]).exists():
        raise Wrong("the checkout has no such script")
    pid_file, output = folder / "tracer", folder / "output"
    pid_file.write_text("")
    scope = "" if check.whole_host else f"--cgroup={cgroup}"
    environment = {**os.environ, "SCOPE": scope, "TERM": "vt100"}
    with ExitStack() as stack:
        sink = stack.enter_context(output.open("w"))
        work = stack.enter_context(start_work(check.work, folder, cgroup))
        stack.callback(work.kill)
        assert work.stdin
        name, *arguments = check.script.replace("PID", str(work.pid)).split()
        script = subprocess.Popen(
            [toolkit / name, *(word.replace("DIR", str(folder)) for word in arguments)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        try:
            wait_until(lambda: script.poll() is not None or is_tracing(pid_file))
            before, start = account(work.pid), time.monotonic()
            work.stdin.close()
            os.kill(work.pid, signal.SIGCONT)
            os.waitid(os.P_PID, work.pid, os.WEXITED | os.WNOWAIT)
            wall = time.monotonic() - start
            ran, turns, faults = (b - a for a, b in zip(before, account(work.pid)))
            time.sleep(1.5 if check.reports else 0.1)
            if script.poll() is None and "-p PID" not in check.script:
                os.killpg(script.pid, signal.SIGINT)
            script.wait(TIMEOUT)
            wait_until(lambda: not is_tracing(pid_file))
        finally:
            if script.poll() is None:
                os.killpg(script.pid, signal.SIGKILL)
    text = re.sub(r"\x1b\[[\d;]*[a-zA-Z]|\0", "", output.read_text(errors="replace"))
    for line in text.splitlines():
        if "faulttrace: " in line and not EXPECTED_NOTICE.search(line):
            raise Wrong(line)
    return Result(text, work.pid, folder, wall * 1e6, ran / 1000, turns, faults)
