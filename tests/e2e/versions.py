"""Which releases of a runtime the tests run on: Debian's, or in `tools/test versions` others."""

import os
from pathlib import Path

import pytest

from harness import CROSS_ROOT, MACHINE, ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "faulttrace"
# The root of an arm64 guest is in the cache of the machine outside it.
HOST_FOLDER = (Path(CROSS_ROOT).parent if CROSS_ROOT else CACHE) / "versions"
FOLDER = HOST_FOLDER.with_name(f"versions-linux-{MACHINE}") if CROSS_ROOT else HOST_FOLDER


def release(name, program, folder=FOLDER):
    """A parameter for a program of a release in tools/packages/conda."""
    return pytest.param(str(folder / name / program), id=name, marks=pytest.mark.versions)


def frames_marks(runtime):
    """For a test of the frames of Debian's own program."""
    return [pytest.mark.debian_12("a Ruby that exports its VM")] * (runtime == "ruby")


def releases(runtime, debian, program, without=(), folder=FOLDER):
    """Parameters: Debian's program, and that of each RUNTIME-* in tools/packages/conda."""
    lines = (ROOT / "tools/packages/conda").read_text().splitlines()
    names = [line.split()[0] for line in lines if line.startswith(f"{runtime}-")]
    others = [release(name, program, folder) for name in names if name not in without]
    return [pytest.param(debian, id="debian", marks=frames_marks(runtime)), *others]
