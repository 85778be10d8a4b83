"""What is particular to arm64, and crashes that go from one CPU to the other."""

import shutil
import tempfile
from pathlib import Path

import pytest

from debugger import assert_same_frames, gdb_on_core
from harness import CROSS_ROOT, ROOT, TARGETS, build, faulttrace, functions, parse_records, run
from harness import trace

pytestmark = pytest.mark.only_on("aarch64")

SIGNING = "-mbranch-protection=standard"
CALLERS = ["middle", "outer", "main"]
OTHER_FAULTTRACE = ROOT / "build" / "faulttrace"


def crash_in(mode, *flags, **options):
    return trace(build("link_register.c", SIGNING, *flags), mode, **options).crash


@pytest.mark.parametrize(
    "mode,innermost",
    [
        ("leaf", ["leaf"]),
        ("tables", ["leaf", "without_tables"]),
        ("signal", ["leaf", "on_signal", "__kernel_rt_sigreturn", "interrupted_leaf"]),
    ],
)
def test_every_caller_is_found_though_return_addresses_are_signed(mode, innermost):
    assert " paca " in Path("/proc/cpuinfo").read_text(), "this CPU does not sign"
    crash = crash_in(mode)
    assert functions(crash)[: len(innermost) + 3] == innermost + CALLERS
    assert crash["stack_complete"] and crash["machine"] == "aarch64"
    assert all(int(frame["address"], 16) < 1 << 48 for frame in crash["frames"])


def test_the_vdso_is_left_without_tables():
    names = functions(crash_in("vdso"))
    assert "clock_gettime" in names[names.index("middle") - 1]
    assert names[names.index("middle") :][:3] == CALLERS


def test_code_with_no_tables_and_no_return_is_left_by_its_link_register():
    assert functions(crash_in("stops"))[:4] == ["stops", *CALLERS]


def test_a_lost_link_register_costs_one_frame_and_says_so():
    crash = crash_in("lost")
    names = functions(crash)
    assert names[names.index("loses_caller") :][:3] == ["loses_caller", "outer", "main"]
    assert not crash["stack_complete"]


def test_division_by_zero_is_no_crash():
    result = trace(build("link_register.c", SIGNING), "divide")
    assert result.of("crash") == [] and result.status == 0


def test_thread_pointer_is_found_in_a_process_that_never_left_its_cpu():
    program = build("corpus/exception_standard.cpp")
    crash = trace("chrt", "-f", "99", program, options=["--no-probes", "--no-output"]).crash
    tpidr, sp = (int(crash["registers"][name], 16) for name in ("tpidr", "sp"))
    assert crash["cause"]["kind"] == "uncaught-exception" and 0 < sp - tpidr < 1 << 40
    assert "std::" in crash["cause"]["message"]


def test_gdb_reads_an_exported_core(tmp_path):
    crash = crash_in("leaf", options=["--save", tmp_path])
    assert faulttrace("crashes", "export", crash["saved"], "-o", tmp_path / "core").returncode == 0
    assert_same_frames(crash, gdb_on_core(crash["exe"], tmp_path / "core")[0])


@pytest.fixture
def shared_dir():
    """A directory that the machine outside has too."""
    assert CROSS_ROOT, "this needs a guest, whose host has the other CPU"
    path = Path(tempfile.mkdtemp(dir="/var/tmp"))
    yield path
    shutil.rmtree(path)


def outside(directory, *arguments):
    output = directory / "output"
    run("on-host", "sh", "-c", '"$@" || true', "-", OTHER_FAULTTRACE, *arguments, "-o", output)
    return parse_records(output.read_bytes())


def without_path(crash):
    return {**crash, "saved": None}


def test_a_crash_saved_here_opens_on_the_other_cpu(shared_dir):
    source = "corpus/text_overflow.c"
    live = trace(build(source, SIGNING), options=["--save", shared_dir]).crash
    (shown,) = outside(shared_dir, "crashes", "show", "--json", live["saved"])
    assert without_path(shown) == without_path(live)


def test_a_crash_saved_on_the_other_cpu_opens_here_and_has_the_same_signature(shared_dir):
    source, program = "corpus/text_overflow.c", shared_dir / "text_overflow"
    run("on-host", "gcc", "-g", "-O2", TARGETS / source, "-o", program)
    watch = [OTHER_FAULTTRACE, "--json", "--save", shared_dir, "-o", shared_dir / "live"]
    run("on-host", "sh", "-c", '! "$@"', "-", *watch, "--", program)
    records = parse_records((shared_dir / "live").read_bytes())
    (live,) = [record for record in records if record["type"] == "crash"]
    (shown,) = parse_records(faulttrace("crashes", "show", "--json", live["saved"]).stdout)
    assert live["machine"] == "x86_64" and without_path(shown) == without_path(live)
    assert trace(build(source, SIGNING)).crash["signature"] == live["signature"]
