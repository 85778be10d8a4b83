"""Which releases of a runtime the tests run on: Debian's, or in `tools/test versions` others."""

import os
from pathlib import Path

import pytest

from harness import ROOT

FOLDER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "faulttrace" / "versions"


def release(name, program):
    """A parameter for a program of a release in tools/packages/conda."""
    return pytest.param(str(FOLDER / name / program), id=name, marks=pytest.mark.versions)


def releases(runtime, debian, program, without=()):
    """Parameters: Debian's program, and that of each RUNTIME-* in tools/packages/conda."""
    lines = (ROOT / "tools/packages/conda").read_text().splitlines()
    names = [line.split()[0] for line in lines if line.startswith(f"{runtime}-")]
    others = [release(name, program) for name in names if name not in without]
    return [pytest.param(debian, id="debian"), *others]
