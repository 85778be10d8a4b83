"""Backtraces, against gdb's and where gdb has no answer."""

import os
import re
from pathlib import Path

import pytest

from debugger import assert_same_frames, gdb_at_fault
from harness import build, contains_in_order, functions, run, trace

LINKINGS = {"pie": ["-fPIE", "-pie"], "fixed": ["-fno-PIE", "-no-pie"], "static": ["-static"]}


def crash_of(*command):
    return trace(*command, options=["--no-probes"]).crash


@pytest.mark.parametrize("linking", LINKINGS)
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_frames_are_gdbs(compiler, level, linking):
    program = build(
        "stacks.cpp", level, "-fomit-frame-pointer", *LINKINGS[linking], compiler=compiler
    )
    crash, theirs = crash_of(program), gdb_at_fault(program)
    assert_same_frames(crash, theirs[0])
    (idle,) = [stack for stack in theirs[1:] if stack["tid"] != theirs[0]["tid"]]
    assert_same_frames(crash["threads"][0], idle)
    assert crash["stack_complete"] and crash["threads"][0]["stack_complete"]
    assert contains_in_order(functions(crash), ["shop::sort_prices", "shop::checkout", "main"])


@pytest.mark.parametrize(
    "flags",
    [["-Copt-level=0"], ["-Copt-level=2"], ["-Copt-level=3", "-Csymbol-mangling-version=v0"]],
)
def test_rust_frames_are_gdbs(flags):
    program = build("stacks.rs", *flags)
    crash = crash_of(program)
    assert_same_frames(crash, gdb_at_fault(program)[0])
    assert contains_in_order(functions(crash), ["stacks::total", "stacks::main"])
    assert any(
        re.fullmatch(r"<stacks::Register<u64> as stacks::Meter>::read", name or "")
        for name in functions(crash)
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_library_crash_on_a_worker_thread_has_gdbs_frames(compiler):
    command = [
        build("plugin_host.c"),
        build("scheduler.cpp", "-shared", "-fPIC", compiler=compiler),
        "load",
        "tick",
    ]
    assert_same_frames(crash_of(*command), gdb_at_fault(*command)[0])


@pytest.mark.kernel
@pytest.mark.parametrize("stack", ["same", "alternate"])
def test_unwinds_through_a_signal_frame(stack):
    crash = crash_of(build("handlers.c"), "alarm", stack)
    assert contains_in_order(
        functions(crash), ["third", "crash_in_handler", "wait_for_alarm", "main"]
    )
    assert sum(frame.get("signal_frame", False) for frame in crash["frames"]) == 1
    assert crash["stack_complete"]


def test_signal_frame_is_where_gdb_has_it():
    command = [build("handlers.c"), "alarm", "same"]
    assert_same_frames(crash_of(*command), gdb_at_fault(*command)[0])


@pytest.mark.kernel
def test_unwinds_out_of_the_vdso():
    crash = crash_of(build("simple.c"), "vdso")
    assert crash["frames"][0]["module"] == "[vdso]"
    assert "main" in functions(crash) and crash["stack_complete"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_call_through_null_keeps_its_callers(compiler):
    crash = crash_of(build("corpus/null_call.c", "-O2", compiler=compiler))
    assert crash["frames"][0]["address"] == "0x0" and crash["frames"][0]["module"] is None
    assert functions(crash)[:3] == [None, "close_handler", "main"]
    assert crash["stack_complete"]


@pytest.mark.kernel
def test_callers_behind_a_large_untouched_frame_are_found():
    crash = crash_of(build("simple.c"), "large-frame")
    assert functions(crash)[:4] == ["read_y", "measure", "behind_large_frame", "main"]


@pytest.mark.parametrize("mode", ["named", "in-file"])
def test_generated_code_is_unwound_by_frame_pointer_and_named_from_its_perf_map(mode):
    crash = crash_of(build("jit.c"), mode)
    os.unlink(f"/tmp/perf-{crash['pid']}.map")
    assert functions(crash)[:5] == [
        "called_from_jit",
        "Script::inner",
        "Script::outer (main.js:3)",
        "enter_jit",
        "main",
    ]
    assert crash["stack_complete"]


def test_perf_map_is_found_in_the_targets_own_tmp_under_its_own_pid():
    crash = trace(
        "unshare",
        "-mpf",
        "sh",
        "-c",
        "mount -t tmpfs none /tmp; ./jit named; true",
        cwd=build("jit.c").parent,
    ).crash
    assert crash["ns_pid"] != crash["pid"]
    assert functions(crash)[1] == "Script::inner"


@pytest.mark.arm64
def test_generated_code_with_no_map_has_no_name():
    crash = crash_of(build("jit.c"), "anonymous")
    assert functions(crash)[:5] == ["called_from_jit", None, None, "enter_jit", "main"]


def test_a_frame_found_by_searching_is_marked_and_the_stack_is_not_called_complete():
    crash = crash_of(build("jit.c"), "frameless")
    assert not crash["stack_complete"] and "searching" in crash["stack_problem"]
    assert [frame["function"] for frame in crash["frames"] if frame.get("guessed")] == ["enter_jit"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_callers_are_guessed_through_a_c_library_with_no_unwind_tables(level):
    crash = crash_of(build("corpus/assertion.c", level, compiler="musl-gcc"))
    assert contains_in_order(functions(crash), ["abort", "__assert_fail", "reserve", "main"])
    assert crash["cause"]["kind"] == "assertion" and not crash["stack_complete"]


def test_code_with_no_tables_is_unwound_by_the_frame_pointer_that_it_keeps():
    flags = ["-O0", "-g0", "-fno-asynchronous-unwind-tables"]
    crash = crash_of(build("simple.c", *flags))
    assert functions(crash)[:2] == ["measure", "main"] and crash["stack_complete"]


def test_endless_recursion_is_cut_short_and_says_so():
    crash = crash_of(build("corpus/overflow_recursion.c", "-O2"))
    assert set(functions(crash)) == {"descend"}
    assert not crash["stack_complete"] and "more frames" in crash["stack_problem"]


def test_unwind_tables_may_be_in_debug_frame_alone():
    crash = crash_of(build("simple.c", "-fno-asynchronous-unwind-tables"))
    assert functions(crash)[:3] == ["read_y", "measure", "main"] and crash["stack_complete"]


def test_offset_is_what_addr2line_takes():
    for flags in LINKINGS.values():
        program = build("simple.c", *flags)
        frame = crash_of(program)["frames"][0]
        assert Path(frame["module"]) == program
        assert run("addr2line", "-f", "-e", program, frame["offset"]).split()[0] == "read_y"
        assert f"Build ID: {frame['build_id']}" in run("readelf", "-n", program)


@pytest.mark.only_on("x86_64")
@pytest.mark.parametrize("flag,kind", [("-O2", "null-dereference"), ("-DRECURSE", "unknown")])
def test_32_bit_program_gets_one_frame_and_is_told_why(flag, kind):
    program = build("bare.c", "-m32", "-nostdlib", "-static", flag)
    crash = crash_of(program)
    assert (crash["cause"]["kind"], crash["instruction"]) == (kind, None)
    assert [frame["module"] for frame in crash["frames"]] == [str(program)]
    assert "32-bit" in crash["stack_problem"] and "32-bit" in crash["notes"][0]
    assert crash["registers"]["rip"] and crash["registers"]["r8"] is None
