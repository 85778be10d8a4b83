"""Runs a case of cases.toml, with faulttrace or without, and judges the cause that it is given."""

import contextlib
import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import harness

TABLE = Path(__file__).resolve().with_name("cases.toml")
# A case may fail to die once in 20 runs, which is no fault of faulttrace.
ATTEMPTS = 3


@dataclass
class Case:
    """The head of cases.toml explains the fields."""

    name: str
    inputs: Path
    set: str
    source: str
    truth: str
    command: str
    ends: list
    right: list
    vague: list
    misleads: str
    score: str
    setup: str = ""
    says: str = ""
    debian_12: str = ""


@dataclass
class Result:
    verdict: str
    reason: str = ""
    crash: dict | None = None

    def __str__(self):
        lines = [self.reason]
        if self.crash:
            cause = self.crash["cause"]
            lines += [f"{cause['kind']}: {cause['summary']}", cause["message"], cause["next_step"]]
        return "\n".join(filter(None, lines))


def load(table=TABLE):
    content = tomllib.loads(table.read_text())
    cases = [Case(name, table.with_name("inputs"), **row) for name, row in content["cases"].items()]
    for case in cases:
        case.misleads += "|" + content["misleads"]
    return [case for case in cases if harness.ON_DEBIAN_12 or not case.debian_12]


def set_limits():
    """Debian's usual limits, whatever the caller has, and no core file."""
    usual = {resource.RLIMIT_CORE: 0, resource.RLIMIT_STACK: 8 << 20, resource.RLIMIT_NOFILE: 4096}
    for which, soft in usual.items():
        resource.setrlimit(which, (soft, resource.getrlimit(which)[1]))


def options_in(folder):
    """For subprocess. Of the caller's environment, only a sanitized build's settings are kept."""
    env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    env.update(PATH="/usr/bin:/bin", LANG="C.UTF-8", HOME=str(folder), TMPDIR=str(folder))
    return dict(cwd=folder, env=env, stdin=subprocess.DEVNULL, preexec_fn=set_limits)


@contextlib.contextmanager
def prepared(case):
    """Yields a function that gives a new folder for each run. The setup is run only once."""
    # /tmp may be a tmpfs, which lacks an ioctl that a case needs.
    with tempfile.TemporaryDirectory(prefix="faulttrace-field-", dir="/var/tmp") as top:
        model = Path(top) / "model"
        model.mkdir()
        words = re.findall(r"[\w.]+", f"{case.setup} {case.command}")
        for path in case.inputs.iterdir():
            if path.name in words:
                shutil.copy(path, model)
        if case.setup:
            harness.run("/bin/sh", "-c", case.setup, **options_in(model))
        yield lambda: Path(shutil.copytree(model, tempfile.mkdtemp(dir=top), dirs_exist_ok=True))


def run_bare(case, folder):
    """Returns how it ended, the seconds that it took, and its peak size in bytes."""
    started = time.monotonic()
    quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    process = subprocess.Popen(shlex.split(case.command), **quiet, **options_in(folder))
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = code = os.waitstatus_to_exitcode(status)
    end = code if code >= 0 else signal.Signals(-code).name
    return end, time.monotonic() - started, usage.ru_maxrss * 1024


def run_traced(case, folder):
    result = harness.faulttrace("--json", "--", *shlex.split(case.command), **options_in(folder))
    # Not held to the schema here, so that the binary may be of another release.
    records = [json.loads(line) for line in result.stdout.splitlines()]
    return harness.Trace(records, result.returncode, result.stderr.decode(errors="replace"))


def judge(case, crashes):
    if len(crashes) != 1:
        return Result("wrong", f"{len(crashes)} crashes were reported, for one death")
    crash = crashes[0]
    kind = crash["cause"]["kind"]

    def find(pattern, *fields):
        text = "\n".join(crash["cause"][field] or "" for field in fields)
        return re.search(pattern, text, re.IGNORECASE | re.DOTALL)

    if kind not in (*case.right, *case.vague, "unknown"):
        return Result("wrong", f"the kind should be {' or '.join(case.right)}", crash)
    if found := find(case.misleads, "summary", "next_step"):
        return Result("wrong", f'"{found.group()}" misleads', crash)
    if kind not in case.right:
        return Result("vague", f"the kind could be {' or '.join(case.right)}", crash)
    if not find(case.says, "summary", "message"):
        return Result("vague", f"it does not say /{case.says}/", crash)
    return Result("right", crash=crash)


def score(case):
    with prepared(case) as new_folder:
        for _ in range(ATTEMPTS):
            trace = run_traced(case, new_folder())
            ends = [record["signal"] or record["status"] for record in trace.of("exit")]
            if any(end in case.ends for end in ends):
                return judge(case, trace.of("crash"))
    return Result("wrong", f"when traced it ended with {ends}, not {case.ends}")
