"""--save, crashes show and crashes export."""

import random
import stat
import struct
import zlib
from pathlib import Path

import pytest

from debugger import assert_same_frames, gdb_on_core
from harness import (
    ROOT,
    build,
    copy,
    faulttrace,
    faulttrace_as_nobody,
    functions,
    parse_records,
    run,
    trace,
)

HEADER = struct.Struct("<8sIIQ")
VERSION_2 = ROOT / "tests" / "fixtures" / "version-2.crash"


def save(directory, *command, **options):
    crash = trace(*command, options=["--save", directory / "saved"], **options).crash
    return crash, Path(crash["saved"])


def show(path, *options, **popen):
    result = faulttrace("crashes", "show", path, "--json", *options, **popen)
    assert result.returncode == 0, result.stderr
    (record,) = parse_records(result.stdout)
    return record


def assert_same_report(shown, live):
    assert {**shown, "saved": None} == {**live, "saved": None}


@pytest.mark.parametrize(
    "command",
    [
        ["stacks.cpp"],
        ["handlers.c", "abort", "alternate"],
        ["simple.c", "vdso"],
        ["jit.c", "anonymous"],
        ["corpus/exception_standard.cpp"],
        ["corpus/assertion.c"],
        ["corpus/unloaded_code.c"],
        ["probes.c", "text=words", "costly=0"],
    ],
    ids=lambda command: command[0],
)
def test_shown_report_is_the_live_one_with_or_without_the_program(tmp_path, command):
    program = copy(build(command[0]), tmp_path)
    live, path = save(tmp_path, program, *command[1:])
    assert path.name == f"{live['id']}.crash" and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert_same_report(show(path), live)
    program.unlink()
    assert_same_report(show(path), live)
    copy(build("simple.c", "-O1"), tmp_path, program.name)
    assert_same_report(show(path), live)


def test_show_needs_no_root(public_dir):
    live, path = save(public_dir, build("simple.c"))
    refused = faulttrace_as_nobody(public_dir, "crashes", "show", path)
    assert refused.returncode == 1 and b"Permission denied" in refused.stderr
    handed = copy(path, public_dir)
    handed.chmod(0o644)
    assert_same_report(
        parse_records(faulttrace_as_nobody(public_dir, "crashes", "show", "--json", handed).stdout)[
            0
        ],
        live,
    )


@pytest.mark.parametrize("program_kept", [True, False])
def test_show_again_once_debug_info_is_there(tmp_path, program_kept):
    program = copy(build("simple.c"), tmp_path)
    (tmp_path / "debug").mkdir()
    run("objcopy", "--only-keep-debug", program, tmp_path / "debug" / "simple.debug")
    run("strip", program)
    live, path = save(tmp_path, program)
    assert functions(live)[:2] == [None, None]
    if not program_kept:
        program.unlink()
    better = show(path, "--debug-dir", tmp_path / "debug")
    assert functions(better)[:3] == ["read_y", "measure", "main"] and better["stack_complete"]
    assert better["cause"]["variable"] == "point" or not program_kept


def test_environment_is_not_saved(tmp_path):
    _, path = save(tmp_path, build("corpus/assertion.c"), env={"TOKEN": "very-secret-words"})
    assert b"very-secret-words" not in path.read_bytes()


@pytest.mark.parametrize(
    "command",
    [
        ["stacks.cpp"],
        ["stacks.cpp", "-static"],
        ["stacks.cpp", "-no-pie"],
        ["corpus/assertion.c"],
        ["corpus/null_call.c"],
        ["corpus/exception_noexcept_thread.cpp"],
    ],
    ids=" ".join,
)
def test_gdb_gives_our_backtraces_from_an_exported_core(tmp_path, command):
    check_core(tmp_path, build(*command))


@pytest.mark.parametrize(
    "command",
    [
        ["handlers.c", "abort", "alternate"],
        ["handlers.c", "alarm", "alternate"],
        ["simple.c", "vdso"],
    ],
    ids=" ".join,
)
def test_core_shows_the_first_fault_and_unwinds_the_kernels_frames(tmp_path, command):
    check_core(tmp_path, build(command[0]), *command[1:])


def check_core(directory, program, *arguments):
    live, path = save(directory, program, *arguments)
    core = directory / "core"
    assert faulttrace("crashes", "export", path, "-o", core).returncode == 0
    assert stat.S_IMODE(core.stat().st_mode) == 0o600 and core.stat().st_size < 1 << 20
    assert faulttrace("crashes", "export", path).stdout == core.read_bytes()
    stopped, *threads = gdb_on_core(program, core)
    assert stopped["tid"] == live["tid"] and len(threads) == 1 + len(live["threads"])
    for ours in (live, *live["threads"]):
        assert_same_frames(ours, next(thread for thread in threads if thread["tid"] == ours["tid"]))


@pytest.fixture(scope="module")
def saved_bytes(tmp_path_factory):
    return save(
        tmp_path_factory.mktemp("crash"), build("probes.c"), "text=words", "thread", "costly=0"
    )[1].read_bytes()


@pytest.mark.parametrize(
    "damage,words",
    [
        (lambda whole: b"", "not a saved crash"),
        (lambda whole: b"\x7fELF" + whole[4:], "not a saved crash"),
        (lambda whole: whole[:12], "header is incomplete"),
        (lambda whole: whole[:-1], "cut short"),
        (lambda whole: whole + b"\n", "longer than it says"),
        (lambda whole: whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], "checksum"),
        (lambda whole: whole[:8] + b"\x03" + whole[9:], "from a newer faulttrace"),
    ],
)
@pytest.mark.parametrize("command", ["show", "export"])
def test_damaged_or_newer_file_gets_a_clear_error(tmp_path, saved_bytes, command, damage, words):
    (tmp_path / "bad").write_bytes(damage(saved_bytes))
    (tmp_path / "output").write_text("kept")
    result = faulttrace("crashes", command, tmp_path / "bad", "-o", tmp_path / "output")
    assert result.returncode == 1 and words in result.stderr.decode()
    assert len(result.stderr.splitlines()) == 2 and (tmp_path / "output").read_text() == "kept"


def test_damage_behind_a_right_checksum_never_crashes_us(tmp_path, saved_bytes):
    chance, statuses = random.Random(1), set()
    for attempt in range(150):
        contents = bytearray(saved_bytes[HEADER.size :])
        for _ in range(3):
            # The memory, in the middle, has the least structure.
            contents[chance.randrange(-3000, 3000)] = chance.randrange(128)
        with_contents(tmp_path / "bad", contents)
        arguments = [["show"], ["show", "--json"], ["export"]][attempt % 3]
        statuses.add(faulttrace("crashes", *arguments, tmp_path / "bad").returncode)
    assert statuses == {0, 1}


def with_contents(path, contents):
    path.write_bytes(HEADER.pack(b"FTCRASH\n", 2, zlib.crc32(contents), len(contents)) + contents)
    return path


def test_file_of_format_version_2_still_opens():
    """It is the crash of version-1.crash, with a language and a withheld address added."""
    expected = show(ROOT / "tests" / "fixtures" / "version-1.crash")
    expected["frames"][-1]["address"] = None
    expected["frames"][2]["language"] = "go"
    assert expected["machine"] == "x86_64"
    assert_same_report(show(VERSION_2), expected)


def test_part_that_a_later_release_added_is_passed_over(tmp_path):
    # The last byte is the zero tag that ends the report's parts.
    contents = VERSION_2.read_bytes()[HEADER.size : -1] + b"\x63\x03new\x00"
    assert_same_report(show(with_contents(tmp_path / "later", contents)), show(VERSION_2))


def test_file_from_an_unknown_machine_says_so(tmp_path):
    contents = VERSION_2.read_bytes()[HEADER.size :].replace(b"x86_64", b"mips64", 1)
    result = faulttrace("crashes", "show", with_contents(tmp_path / "other", contents))
    assert result.returncode == 1 and b"kind of CPU" in result.stderr


def test_file_of_format_version_1_still_opens():
    """Its program had no C library, and its copy of the vDSO is blanked."""
    crash = show(ROOT / "tests" / "fixtures" / "version-1.crash")
    assert (crash["cause"]["kind"], crash["cause"]["variable"]) == ("null-dereference", "point")
    assert functions(crash)[:3] == ["read_y", "measure", "main"]
    assert [record["args"] for record in crash["timeline"] if record["type"] == "probe"] == [[1]]
