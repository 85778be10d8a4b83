"""What `make` says to a user whose machine or compiler is not like ours."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, TIMEOUT, run

pytestmark = pytest.mark.release_only


def make(directory, *arguments, wrapper=(), **variables):
    """Builds one object, as a user would: tools/test's own settings are left out."""
    env = {name: value for name, value in os.environ.items() if name not in ("WERROR", "MAKEFLAGS")}
    command = [*wrapper, "make", "-s", f"BUILD={directory}", *arguments]
    command.append(f"{directory}/user/base/arena.o")
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT}
    return subprocess.run(command, cwd=ROOT, env={**env, **variables}, **options)


def assert_names(result, packages):
    assert result.returncode == 2 and result.stderr.splitlines()[:2] == [
        f"The build needs these Debian packages, or their like: {packages}",
        "Install them with: sudo tools/setup",
    ]


def test_missing_tool_is_named(tmp_path):
    assert_names(make(tmp_path, "CLANG=absent", "BPFTOOL=absent"), "clang bpftool")


def test_missing_libraries_are_named(tmp_path):
    for folder in run("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":"):
        for file in Path(folder).glob("*.pc"):
            if file.stem not in ("libbpf", "jansson") and not (tmp_path / file.name).exists():
                (tmp_path / file.name).symlink_to(file)
    no_zydis = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /usr/include/Zydis; "$@"', "-"]
    result = make(tmp_path, wrapper=no_zydis, PKG_CONFIG_LIBDIR=str(tmp_path))
    assert_names(result, "libbpf-dev libjansson-dev libzydis-dev")
    assert make(tmp_path).returncode == 0, "the build goes on once they are there"


@pytest.mark.parametrize("strict, status, word", [([], 0, "warning"), (["WERROR=1"], 2, "error")])
def test_warning_stops_only_a_developers_build(tmp_path, strict, status, word):
    (tmp_path / "careless.h").write_text("static inline void careless(void) { int unused; }\n")
    result = make(tmp_path, f"CPPFLAGS=-include {tmp_path}/careless.h", *strict, LC_ALL="C")
    assert result.returncode == status and f"{word}: unused variable" in result.stderr
    bpf_flags = make(tmp_path, "print-bpf-flags", *strict).stdout.split()
    assert ("-Werror" in bpf_flags) == bool(strict)
