"""Builds the programs that the tests trace, and runs faulttrace on them."""

import fcntl
import glob
import hashlib
import json
import mmap
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import record_schema

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests" / "targets"
MACHINE = os.uname().machine
IN_GUEST = "FAULTTRACE_GUEST" in os.environ
# Where the machine outside has this guest's root, if that is for another CPU than its own.
CROSS_ROOT = os.environ.get("FAULTTRACE_GUEST_ROOT")
BUILD = ROOT / "build" / "arm64" if CROSS_ROOT else ROOT / "build"
UNSANITIZED = str(BUILD / "faulttrace")
FAULTTRACE = os.environ.get("FAULTTRACE", UNSANITIZED)
ON_DEBIAN_12 = "VERSION_CODENAME=bookworm" in Path("/etc/os-release").read_text()
TIMEOUT = 240 if IN_GUEST else 60
RUSTC = os.environ.get("RUSTC", "/usr/bin/rustc")
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default="/usr/lib/postgresql/missing")
JDK = os.path.realpath("/usr/lib/jvm/default-java")
CXX = {"gcc": "g++", "clang": "clang++"}


def run(*command, **options):
    """Runs a helper that has to succeed, and returns its output."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=10 * TIMEOUT,
        **options,
    )
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


def build(source, *flags, compiler="gcc", name=None):
    """Compiles a target once. A guest finds what the host built, since it compiles slowly."""
    source = TARGETS / source
    flags = [str(flag) for flag in flags]
    if source.suffix == ".rs":
        command = [RUSTC, "-g", source, *flags]
    else:
        driver = CXX[compiler] if source.suffix == ".cpp" else compiler
        command = [driver, "-g", "-O2", "-pthread", "-w", source, *flags]
        command += [f"-DPAGE={mmap.PAGESIZE}UL"] * (mmap.PAGESIZE != 4096)
    inputs = source.read_bytes() + (TARGETS / "common.h").read_bytes() + repr(command).encode()
    place = Path(hashlib.sha256(inputs).hexdigest()[:16]) / (name or source.stem)
    program = BUILD / "targets" / place
    if CROSS_ROOT:
        if not Path(f"{program}.built").exists():
            run("on-host", ROOT / "tools/helpers/cross-compile", CROSS_ROOT, program, *command)
        return program
    if IN_GUEST:
        if program.exists():
            return program
        program = Path(tempfile.gettempdir()) / "targets" / place
    program.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{program.parent}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            run(*command, "-o", program, cwd=program.parent)
    return program


def copy(program, directory, name=None):
    return Path(shutil.copy(program, Path(directory) / (name or program.name)))


def parse_records(output):
    """Strictly: valid UTF-8, one object a line, none of NaN or Infinity, and as the schema says."""

    def refuse(constant):
        raise ValueError(constant)

    decode = json.JSONDecoder(parse_constant=refuse).decode
    records = [decode(line) for line in output.decode().split("\n")[:-1]]
    if not IN_GUEST:
        for record in records:
            record_schema.check(record)
    return records


class Trace:
    """What one run of faulttrace --json wrote."""

    def __init__(self, records, status, stderr):
        self.records, self.status, self.stderr = records, status, stderr
        assert records and records[0]["type"] == "ready", stderr
        assert records[-1]["type"] == "summary", stderr
        times = [record["time"] for record in records]
        assert times == sorted(times), "the records are out of order"
        self.summary = records[-1]

    def of(self, kind):
        return [record for record in self.records if record["type"] == kind]

    def args(self, name):
        return [record["args"] for record in self.of("probe") if record["name"] == name]

    @property
    def crash(self):
        crashes = self.of("crash")
        assert len(crashes) == 1, f"expected one crash:\n{self.records[-5:]}\n{self.stderr}"
        return crashes[0]


def faulttrace(*arguments, wrapper=(), tracer=None, **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    command = [str(word) for word in (*wrapper, tracer or FAULTTRACE, *arguments)]
    return subprocess.run(command, capture_output=True, timeout=TIMEOUT, **options)


def faulttrace_capped(*arguments, mib=1024, cpu_seconds=10, **options):
    """Under a cap on memory and CPU time, which a sanitizer's own needs would exceed."""
    options.setdefault("stdin", subprocess.DEVNULL)
    command = ["prlimit", f"--data={mib << 20}", f"--cpu={cpu_seconds}", UNSANITIZED, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, timeout=TIMEOUT, **options)


def faulttrace_as_nobody(public_dir, *arguments):
    command = [*AS_NOBODY, copy(Path(FAULTTRACE), public_dir), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=TIMEOUT)


def trace(*command, options=(), **popen):
    """Launches a command under faulttrace."""
    result = faulttrace("--json", *options, "--", *command, **popen)
    return Trace(
        parse_records(result.stdout), result.returncode, result.stderr.decode(errors="replace")
    )


def trace_text(*command, options=(), **popen):
    with tempfile.NamedTemporaryFile() as output:
        faulttrace("-o", output.name, *options, "--", *command, **popen)
        return Path(output.name).read_text()


def functions(crash_or_thread):
    return [frame["function"] for frame in crash_or_thread["frames"]]


def contains_in_order(names, wanted):
    rest = iter(names)
    return all(name in rest for name in wanted)


def eventually(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return result


def stop_all_threads(pid):
    """After a SIGSTOP, the other threads run on until the one that it was given to has a turn."""

    def all_stopped():
        try:
            stats = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
        except (FileNotFoundError, ProcessLookupError):
            return False
        return all(") T " in stat for stat in stats)

    os.kill(pid, signal.SIGSTOP)
    eventually(all_stopped, f"{pid} has stopped")


class Target:
    """A program that we start, and that stops at each of its wait_for_go() calls."""

    def __init__(self, *command, **options):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )
        self.pid = self.process.pid
        self.output = self.until_waiting()

    def until_waiting(self):
        lines = []
        while (line := self.process.stdout.readline()) not in ("waiting\n", ""):
            lines.append(line.strip())
        return lines

    def go(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def step(self):
        """Lets it run to its next wait or its end, and returns what it printed."""
        self.go()
        return self.until_waiting()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(TIMEOUT)

    def close(self):
        self.process.kill()
        self.process.wait()


class Watcher:
    """faulttrace --json in the background, from its `ready` on."""

    def __init__(self, *arguments, wrapper=()):
        self.errors = tempfile.TemporaryFile()
        command = [str(word) for word in (*wrapper, FAULTTRACE, "--json", *arguments)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self.errors
        )
        self.records = []
        self.lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        self.wait_for("ready")

    def _read(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(None)

    def _next(self):
        line = self.lines.get(timeout=TIMEOUT)
        if line is None:
            return None
        self.records += parse_records(line)
        return self.records[-1]

    def stderr(self):
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace")

    def wait_for(self, kind, condition=lambda record: True, **fields):
        while record := self._next():
            if record["type"] == kind and fields.items() <= record.items() and condition(record):
                return record
        raise AssertionError(f"no {kind} {fields} in {self.records[-5:]}\n{self.stderr()}")

    def pause(self):
        stop_all_threads(self.process.pid)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def finish(self, by_signal=None):
        if by_signal:
            self.process.send_signal(by_signal)
        while self._next():
            pass
        return Trace(self.records, self.process.wait(TIMEOUT), self.stderr())

    def close(self):
        self.process.kill()
        self.process.wait()
