"""What it takes to install faulttrace and to start it, beside bpftrace."""

import re
import shutil
import subprocess
from pathlib import Path

from measure import BPFTRACE, FAULTTRACE, ROOT, compare, show, show_ratio, take_turns, time_run

OUR_EMPTY_SCRIPT = [FAULTTRACE, "-n", "BEGIN { exit(0); }"]
THEIR_EMPTY_SCRIPT = [*BPFTRACE, "-e", "BEGIN { exit(); }"]
MOUNT_ALONE = [*BPFTRACE[: BPFTRACE.index("bpftrace")], "true"]


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def time_bpftrace() -> float:
    return time_run(*THEIR_EMPTY_SCRIPT) - time_run(*MOUNT_ALONE)


def peak_mebibytes(directory: Path, command: list[str]) -> float:
    """Through time(1), since a child of ours would start with our own peak."""
    time_run("/usr/bin/time", "-f", "%M", "-o", str(directory / "peak"), *command)
    return int((directory / "peak").read_text()) / 1024


def libraries_of(*programs: str) -> set[Path]:
    return {Path(path).resolve() for path in re.findall(r"=> (/\S+)", output_of("ldd", *programs))}


def base_libraries() -> set[Path]:
    """Those that the programs of Debian's required and important packages need."""
    listed = output_of("dpkg-query", "-Wf", "${Priority} ${Package}\n")
    packages = re.findall(r"^(?:required|important) (\S+)", listed, re.M)
    return libraries_of(*re.findall(r"^.*/s?bin/.*", output_of("dpkg", "-L", *packages), re.M))


def installed_size(directory: Path) -> None:
    root, base = directory / "root", base_libraries()
    time_run("make", "-C", str(ROOT), "install", "PREFIX=/opt", f"DESTDIR={root}")
    programs = [str(root / "opt/bin/faulttrace"), str(root / "opt/sbin/faulttraced")]
    time_run("strip", *programs)
    known = output_of("/sbin/ldconfig", "-p")
    loaded = re.findall(r"lib(?:sqlite3|curl|jansson)\.so\.\d+ .*=> (\S+)", known)
    bpftrace = shutil.which("bpftrace") or "bpftrace"
    installed = {path for path in root.rglob("*") if path.is_file() and not path.is_symlink()}
    files = {
        "the tracer": installed - {Path(programs[1])} | libraries_of(programs[0]),
        "with the daemon": installed
        | {Path(path).resolve() for path in loaded}
        | libraries_of(*programs, *loaded),
        "bpftrace": {Path(bpftrace)} | libraries_of(bpftrace),
    }
    sizes = {
        name: [float(sum(path.stat().st_size for path in paths - base))]
        for name, paths in files.items()
    }
    show("Installed and stripped, with libraries beyond Debian's base", sizes, "MiB", 2**-20)
    for name in ("the tracer", "with the daemon"):
        show_ratio(sizes, name, "bpftrace", 1 / 15)


def run(directory: Path, rounds: int) -> None:
    for work, command, share in (
        ("BEGIN { exit(0); }", OUR_EMPTY_SCRIPT, 1 / 20),
        ("faulttrace -- true", [FAULTTRACE, "--", "true"], 1 / 5),
    ):
        title = f"{work}, start to exit, against an empty script"
        compare(title, lambda: time_run(*command), "bpftrace", time_bpftrace, rounds, share)
    sides = {
        "faulttrace": lambda: peak_mebibytes(directory, OUR_EMPTY_SCRIPT),
        "bpftrace": lambda: peak_mebibytes(directory, THEIR_EMPTY_SCRIPT),
    }
    peaks = take_turns(sides, min(rounds, 5))
    show("BEGIN { exit(0); }, peak memory", peaks, "MiB")
    show_ratio(peaks, "faulttrace", "bpftrace", 1 / 8)
    installed_size(directory)
