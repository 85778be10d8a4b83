"""Memory as servers have it: hinted by NUMA balancing, moved to huge pages, or kept from cores."""

import json
import re
import signal
import time
from pathlib import Path

import pytest

from conftest import closing
from harness import TARGETS, build, eventually, faulttrace, functions, run, trace
from profiles import Profiler, nearly_all, profile
from test_debug_info import assert_full_frames, crash_of

KEY = b"KJKJKJKJ"
FAR = ["-fuse-ld=lld", "-Wl,--section-start=.far=0x900000"]


@pytest.fixture
def profiler():
    yield from closing(Profiler)


@pytest.fixture
def numa_balancing():
    assert Path("/sys/devices/system/node/node1").exists()
    switch = Path("/proc/sys/kernel/numa_balancing")
    switch.write_text("1")
    yield
    switch.write_text("0")


def pages_hinted():
    return int(re.search(r"numa_pte_updates (\d+)", Path("/proc/vmstat").read_text())[1])


@pytest.mark.guest_only
def test_stacks_are_whole_after_numa_balancing(numa_balancing, start, watch, profiler):
    target = start(build("long_running.c"))
    watcher = watch("--no-probes", "-p", target.pid)
    eventually(lambda: "total_numa_faults" in Path(f"/proc/{target.pid}/sched").read_text()
               and not re.search(r"numa_scan_seq +: +[01]\n",
                                 Path(f"/proc/{target.pid}/sched").read_text()),
               "its memory has been scanned twice")
    assert pages_hinted()
    sampling = profiler("-p", target.pid)
    time.sleep(0.5)
    samples = sampling.finish(signal.SIGINT)
    assert samples.total and samples.count("main", "serve", "event_loop") == samples.total, samples
    target.go()
    crash = watcher.wait_for("crash")
    assert functions(crash)[:3] == ["event_loop", "serve", "main"] and crash["stack_complete"]
    (worker,) = crash["threads"]
    assert "idle_worker" in functions(worker) and worker["stack_complete"]


def placed(where, *flags):
    if where == "program":
        return build("placed_code.c", *flags)
    library = build("placed_code.c", "-DLIBRARY", "-shared", "-fPIC", *flags, name="libplaced.so")
    return build("placed_code.c", "-DHOST", library)


PLACES = [
    ("program", "stay", FAR),
    ("library", "stay", FAR),
    ("program", "remap", []),
    ("program", "remap", ["-no-pie", "-Wl,-z,noseparate-code"]),
    ("program", "file", ["-fuse-ld=lld"]),
    ("library", "replace", []),
    ("library", "file", ["-Wl,-z,noseparate-code"]),
]


@pytest.mark.parametrize("where,how,flags", PLACES)
def test_code_in_an_unusual_place_is_named_in_a_crash(where, how, flags):
    crash = crash_of(placed(where, *flags), how, "crash")
    assert functions(crash)[:3] == ["far_work", "near_call", "main"] and crash["stack_complete"]
    assert crash["frames"][0]["line"] and crash["cause"]["kind"] == "null-dereference"


@pytest.mark.parametrize("where,how,flags", [PLACES[1], PLACES[5]])
def test_code_in_an_unusual_place_is_named_in_a_profile(where, how, flags):
    result = profile(placed(where, *flags), how, "spin")
    assert result.share("main", "near_call", "far_work") > 0.8, result


def test_code_that_was_moved_before_a_profile_began_is_named(start, profiler):
    target = start(placed("program"), "remap", "wait")
    sampling = profiler("-p", target.pid)
    target.finish()
    result = sampling.finish()
    assert nearly_all(result.count("main", "near_call", "far_work"), result.count("far_work"))
    assert result.share("far_work") > 0.8, result


@pytest.mark.parametrize(
    "compiler,version,packer", [("gcc", 4, "dwp"), ("gcc", 5, "llvm-dwp"), ("clang", 5, "llvm-dwp")]
)
def test_split_dwarf_in_a_package_gives_lines_and_inlined_frames(
    tmp_path, compiler, version, packer
):
    (tmp_path / "first.c").write_text("int comes_first(int count) { return count + 1; }\n")
    flags = ["-O2", "-w", f"-gdwarf-{version}", "-gsplit-dwarf"]
    run(compiler, *flags, "-c", "first.c", TARGETS / "simple.c", cwd=tmp_path)
    run(compiler, "first.o", "simple.o", "-o", "simple", cwd=tmp_path)
    run(packer, "first.dwo", "simple.dwo", "-o", "simple.dwp", cwd=tmp_path)
    for unpacked in tmp_path.glob("*.dwo"):
        unpacked.unlink()
    crash = crash_of(tmp_path / "simple")
    assert_full_frames(crash)
    assert not crash["notes"]


@pytest.mark.parametrize(
    "mode,caller",
    [
        pytest.param("mapping", "main", marks=pytest.mark.kernel),
        ("page-of-stack", "main"),
        pytest.param("whole-stack", "with_key_on_stack", marks=pytest.mark.kernel),
    ],
)
def test_memory_that_is_kept_from_cores_is_in_no_output(tmp_path, mode, caller):
    options = ["--save", tmp_path, "--probe", "vault:sign(str,str)"]
    result = trace(build("dont_dump.c"), mode, options=options)
    crash = result.crash
    assert functions(crash)[:2] == ["sign", "with_key_at"] and caller in functions(crash)
    assert crash["stack_complete"]
    assert any("MADV_DONTDUMP" in note for note in crash["notes"]) == (mode != "mapping")
    (saved,) = tmp_path.iterdir()
    outputs = [
        json.dumps(result.records).encode(),
        faulttrace("crashes", "show", "--verbose", saved).stdout,
        faulttrace("crashes", "export", saved).stdout,
    ]
    for output in outputs:
        assert b"a plain name" in output and KEY not in output
