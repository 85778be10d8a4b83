"""A target's files cannot hang us, kill us, use up our memory, or make us read another file."""

import lzma
import os
import stat
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from elf_editor import COMPRESSED, ElfEditor
from harness import FAULTTRACE, TARGETS, TIMEOUT, Trace, build, copy, eventually, faulttrace
from harness import faulttrace_capped, functions, parse_records, run, trace
from profiles import Profiler, busy

GIB = 1 << 30
BARE = ("-nostdlib", "-static-pie", "-fno-stack-protector")

SPECIAL_FILES = {
    "fifo": os.mkfifo,
    "device": lambda path: os.mknod(path, stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev),
    "link": lambda path: path.symlink_to("/dev/zero"),
}


@pytest.fixture
def program(tmp_path):
    """With no C library, whose debug info would take most of each test's time."""
    return copy(build("bare.c", *BARE), tmp_path)


def capped_trace(*command, options=("--no-probes",), **popen):
    result = faulttrace_capped("--json", *options, "--", *command, mib=256, **popen)
    return Trace(parse_records(result.stdout), result.returncode, result.stderr.decode())


def crash_of(*command, **popen):
    """The build under test may have sanitizers, which cannot run under the caps."""
    crash = capped_trace(*command, **popen).crash
    if "FAULTTRACE" in os.environ:
        trace(*command, **popen)
    assert crash["cause"]["kind"] == "null-dereference"
    return crash


def assert_note(crash, words):
    assert any(words in note for note in crash["notes"]), crash["notes"]


def with_split_dwarf(source, directory, *flags):
    """Returns a program and its .dwo file."""
    run("gcc", "-O2", "-gsplit-dwarf", "-g", TARGETS / source, *flags, "-o", "split", cwd=directory)
    return directory / "split", next(directory.glob("*.dwo"))


def with_debuglink(program):
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
    return debug


def add_section(program, name, data):
    (program.parent / "section").write_bytes(data)
    run("objcopy", f"--add-section={name}={program.parent}/section", program)


@pytest.mark.parametrize("kind", SPECIAL_FILES)
@pytest.mark.parametrize("role", ["debuglink", "dwz", "dwo"])
def test_special_file_as_debug_info_is_never_opened(program, tmp_path, role, kind):
    special = tmp_path / "special"
    if role == "debuglink":
        special = with_debuglink(program)
    elif role == "dwz":
        add_section(program, ".gnu_debugaltlink", bytes(special) + b"\0" + b"\x11" * 20)
    else:
        program, special = with_split_dwarf("bare.c", tmp_path, *BARE)
    special.unlink(missing_ok=True)
    SPECIAL_FILES[kind](special)
    crash = crash_of(program)
    assert functions(crash)[0] == "fault" and "variables" not in crash["frames"][0]
    if role != "debuglink":
        assert_note(crash, f"{role} file, which was not found")


def test_dwz_link_with_no_build_id_is_not_followed(program, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    add_section(program, ".gnu_debugaltlink", bytes(tmp_path / "fifo") + b"\0")
    assert_note(crash_of(program), "dwz file")


def test_source_file_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "bare.c")
    program = build("bare.c", *BARE, f"-ffile-prefix-map={TARGETS}=/proc/self/cwd")
    assert crash_of(program, cwd=tmp_path)["frames"][0]["file"] == "/proc/self/cwd/bare.c"


def test_file_of_the_kernels_is_not_read():
    result = faulttrace("-l", "--file", "/proc/self/status")
    assert result.returncode == 1 and b"cannot read /proc/self/status" in result.stderr


@pytest.mark.parametrize("kind", ["fifo", "another library"])
def test_what_takes_a_librarys_name_is_not_taken_for_it(tmp_path, start, watch, kind):
    library = copy(build("plugin.c", "-shared", "-fPIC"), tmp_path)
    target = start(build("plugin_host.c"), library, "load", "unlink", "wait", "crash")
    if kind == "fifo":
        os.mkfifo(library)
    else:
        library.symlink_to(build("plugin.c", "-shared", "-fPIC", "-DSECOND"))
    watcher = watch("-p", target.pid, "--no-probes", "--save", tmp_path)
    target.go()
    live = watcher.finish().crash
    (shown,) = parse_records(faulttrace("crashes", "show", "--json", live["saved"]).stdout)
    assert functions(live)[0] == functions(shown)[0] == "plugin_fault"


PERF_MAPS = {
    "mv lines $map": None,
    "mv lines $map; chown nobody $map": "belongs to another user",
    "mkfifo $map": "not a regular file",
    "mknod $map c 1 5": "not a regular file",
    "ln -s lines $map": "a link to another file",
    "ln lines $map": "a link to another file",
    "touch $map; mount --bind lines $map": "",  # the mount may be gone by the time we look
    "mv lines $map; truncate -s 200M $map": "mostly holes",
    "yes '0 1 x' | head -n 4200000 > $map": "more than 4 million lines",
}


@pytest.mark.parametrize("making", PERF_MAPS)
def test_perf_map_has_to_be_a_plain_file_of_a_sane_size(making):
    """In a container of its own, where its pid can be chosen. An old map would be ignored."""
    script = f"""
        exec 3<{build("jit.c")}; mount -t tmpfs none /tmp; cd /tmp
        map=perf-500.map; echo '0 7fffffffffff secret' > lines; {making}; touch -hd tomorrow $map
        echo 499 > /proc/sys/kernel/ns_last_pid; /proc/self/fd/3 anonymous; true
    """
    result = faulttrace_capped("--json", "--", "unshare", "-pf", "--mount-proc", "sh", "-c", script)
    crash = Trace(parse_records(result.stdout), result.returncode, result.stderr).crash
    assert functions(crash)[1] == ("secret" if PERF_MAPS[making] is None else None)
    if PERF_MAPS[making]:
        assert_note(crash, PERF_MAPS[making])


def test_debug_files_that_shrink_after_they_were_read_do_not_kill_a_watch(tmp_path, start, watch):
    program, dwo = with_split_dwarf("bare.c", tmp_path, *BARE)
    debug = with_debuglink(program)
    target = start("sh", "-c", f"for i in 1 2; do echo waiting; read go; {program}; done")
    watcher = watch("-p", target.pid)
    target.step()
    assert watcher.wait_for("crash")["frames"][0]["variables"]
    assert str(tmp_path) not in Path(f"/proc/{watcher.process.pid}/maps").read_text()
    for path in dwo, debug:
        os.truncate(path, 0)
    target.go()
    assert functions(watcher.finish().of("crash")[1])[0] == "fault"


def test_files_that_shrink_do_not_kill_a_profile(tmp_path, start):
    program = copy(busy(), tmp_path)
    debug = with_debuglink(program)
    target = start(program, "wait", "split", 200)
    sampling = Profiler("-p", target.pid)
    try:
        target.step()
        os.truncate(debug, 4096)
        assert target.finish() == 0
        assert sampling.finish().count("main", "split", "churn")
    finally:
        sampling.close()


def test_files_that_shrink_do_not_kill_a_script(tmp_path, start):
    program = copy(build("probes.c"), tmp_path)
    debug = with_debuglink(program)
    target = start(program, "wait", "fire=1", "wait", "fire=1", "wait")
    script = 'BEGIN { printf("ready\\n"); } test$target:::count { ustack(); printf("hit\\n"); }'
    output = tmp_path / "output"
    output.touch()
    command = [FAULTTRACE, "-q", "-o", output, "-p", str(target.pid), "-n", script]
    with subprocess.Popen(command) as tracer:
        try:
            eventually(lambda: "ready" in output.read_text(), "the script runs")
            target.step()
            eventually(lambda: "hit" in output.read_text(), "it has named a stack")
            os.truncate(debug, 0)
            target.step()
            assert target.finish() == 0 and tracer.wait(TIMEOUT) == 0
        finally:
            tracer.kill()
    assert output.read_text().count("`main") == 2


def deflated_zeroes(mib):
    """Each flushed block after the first is the same, so the work is that of two."""
    packer = zlib.compressobj(9)
    first, rest = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    checksum = ((mib << 20) % 65521) << 16 | 1
    return first + rest * (mib - 1) + b"\x03\x00" + checksum.to_bytes(4, "big")


@pytest.mark.parametrize("section", [".debug_info", ".zdebug_info", ".strtab", ".gnu_debugdata"])
def test_compression_bomb_is_not_unpacked(program, section):
    if section == ".zdebug_info":
        run("strip", "--strip-debug", program)
        add_section(program, section, b"ZLIB" + GIB.to_bytes(8, "big") + deflated_zeroes(1024))
    elif section == ".gnu_debugdata":
        run("strip", program)
        add_section(program, section, lzma.compress(bytes(70 << 20), preset=0))
    else:
        packed = struct.pack("<IIQQ", 1, 0, GIB, 1) + deflated_zeroes(1024)
        ElfEditor(program).replace(section, packed, flags=COMPRESSED)
    crash = crash_of(program)
    assert functions(crash)[0] == (None if section == ".gnu_debugdata" else "fault")
    if section != ".strtab":
        assert_note(crash, "unpacks to more than 64 times its size")


@pytest.mark.parametrize(
    "section", [".debug_info", ".symtab", ".strtab", ".eh_frame", ".note.gnu.build-id"]
)
def test_section_that_is_a_huge_hole_is_not_read(program, section):
    ElfEditor(program).replace_with_hole(section, 3 * GIB)
    assert_note(crash_of(program), "too large to read, or are mostly holes")


def test_millions_of_sections_are_refused(program):
    editor = ElfEditor(program)
    editor.set("", size=1 << 26)
    editor.write(0x3C, b"\0\0")
    os.truncate(program, 8 * GIB)
    assert_note(crash_of(program), "more than 65536 sections")


def test_huge_file_with_no_sections_is_not_read_whole(program):
    editor = ElfEditor(program)
    editor.write(0x28, bytes(8))
    editor.write(0x3C, bytes(4))
    os.truncate(program, 64 * GIB)
    assert crash_of(program)["frames"][0]["module"] == str(program)


def test_checksum_of_a_huge_debuglink_is_not_worked_out(tmp_path):
    program = copy(build("bare.c", *BARE, "-Wl,--build-id=none"), tmp_path)
    os.truncate(with_debuglink(program), 1024 * GIB)
    assert crash_of(program)["frames"][0]["line"] is None


@pytest.mark.parametrize("size", [400 << 20, 64 * GIB])
def test_huge_saved_crash_is_refused(tmp_path, size):
    (tmp_path / "huge").write_bytes(struct.pack("<8sIIQ", b"FTCRASH\n", 1, 0, size))
    os.truncate(tmp_path / "huge", 24 + size)
    result = faulttrace_capped("crashes", "show", tmp_path / "huge", mib=64)
    assert result.returncode == 1 and b"larger than 512 MiB, or is mostly holes" in result.stderr


# Each is a tag, whether it has children, and pairs of attribute and form.
ABBREVIATIONS = {
    "unit": (0x11, 1, 0x11, 0x01, 0x12, 0x07),  # low_pc, high_pc
    "function": (0x2E, 1, 0x11, 0x01, 0x12, 0x07, 0x03, 0x08),  # low_pc, high_pc, name
    "block": (0x0B, 1),
    "linked block": (0x0B, 1, 0x01, 0x13),  # sibling
    "outer function": (0x2E, 1, 0x03, 0x08),  # name
    "ranged function": (0x2E, 0, 0x55, 0x17),  # ranges
    "variable": (0x34, 0, 0x03, 0x08, 0x49, 0x13, 0x02, 0x18),  # name, type, location
    "typedef": (0x16, 0, 0x49, 0x13),  # type
    "integer": (0x24, 0, 0x0B, 0x0B),  # byte_size
    "copy": (0x1D, 1, 0x11, 0x01, 0x12, 0x07, 0x31, 0x13),  # low_pc, high_pc, abstract_origin
}
EVERYWHERE = struct.pack("<QQ", 2, 1 << 20)


def entry(kind, values=b""):
    return bytes([list(ABBREVIATIONS).index(kind) + 1]) + values


def word(value):
    return struct.pack("<I", value)


UNIT = entry("unit", EVERYWHERE)
FUNCTION = entry("function", EVERYWHERE + b"crafted\0")
INSIDE = 11 + len(UNIT + FUNCTION)  # the offset of the function's first child


def variable(type_offset, location):
    return entry("variable", b"v\0" + word(type_offset) + bytes([len(location)]) + location)


CRAFTED_DWARF = {
    "a million blocks deep": FUNCTION + entry("block") * 1000000,
    "siblings that are children too": FUNCTION
    + b"".join(entry("linked block", word(INSIDE + 5 * (i + 1))) for i in range(100))
    + entry("block"),
    "a type that is itself": FUNCTION + entry("typedef", word(INSIDE)) + variable(INSIDE, b"\x50"),
    "an origin that is itself": FUNCTION + entry("copy", EVERYWHERE + word(INSIDE)),
    "an expression that loops": FUNCTION
    + entry("integer", b"\x04")
    + variable(INSIDE, b"\x2f\xfd\xff")
    + variable(INSIDE, b"\x30" + b"\x12" * 100),
    "functions inside functions": entry("outer function", b"f\0") * 120 + FUNCTION,
}


def give_dwarf(program, entries):
    editor = ElfEditor(program)
    table = [bytes([i + 1, *fields, 0, 0]) for i, fields in enumerate(ABBREVIATIONS.values())]
    editor.replace(".debug_abbrev", b"".join(table) + b"\0")
    unit = struct.pack("<HIB", 4, 0, 8) + UNIT + entries + bytes(8)
    editor.replace(".debug_info", word(len(unit)) + unit)


@pytest.mark.parametrize("shape", CRAFTED_DWARF)
def test_cyclic_or_deep_dwarf_comes_to_an_end(program, shape):
    give_dwarf(program, CRAFTED_DWARF[shape])
    crash = crash_of(program)
    assert any((name or "").endswith("crafted") for name in functions(crash)), functions(crash)
    assert not any("variables" in frame for frame in crash["frames"])


def test_functions_that_share_one_long_list_of_ranges_are_cut_off(program):
    add_section(program, ".debug_ranges", struct.pack("<QQ", 9, 9) * 50000 + bytes(16))
    give_dwarf(program, entry("ranged function", word(0)) * 50000)
    assert_note(crash_of(program), "more address ranges than are read")


def test_frames_with_long_names_inlined_deep_in_a_deep_stack_are_cut_off(tmp_path):
    program = copy(build("bare.c", *BARE, "-DRECURSE"), tmp_path)
    origin = entry("outer function", b"f" * 4000 + b"\0") + b"\0"
    give_dwarf(program, FUNCTION + origin + entry("copy", EVERYWHERE + word(INSIDE)) * 120)
    report = faulttrace_capped("--", program, mib=256).stderr.decode()
    assert "the report has reached its limit of 128 MiB of frames" in report


def doubling_types(count):
    """Each is a pair of the one before, by the substitutions of a name that begins _Z1fI."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    numbers = [*digits, *("1" + digit for digit in digits)]
    text = "S0_IiiE"
    for level in range(count):
        text = f"S0_I{text}S{numbers[level + 1]}_E"
    return text.replace("S0_", "1p", 1)


EXPLOSIVE_NAMES = {
    "writes for ever": f"_Z1fI{doubling_types(60)}Evv",
    "searches for ever": f"_Z1fIDp{doubling_types(60)}Evv",
    "counts for ever": "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1f",
    "is a megabyte long": "f" * (1 << 20),
}


@pytest.mark.parametrize("how", EXPLOSIVE_NAMES)
def test_name_that_would_overwhelm_the_demangler_is_left_as_it_is(program, tmp_path, how):
    name = EXPLOSIVE_NAMES[how]
    (tmp_path / "names").write_text(f"fault {name}\n")
    run("objcopy", "--strip-debug", f"--redefine-syms={tmp_path}/names", program)
    assert functions(crash_of(program))[0] == (name if len(name) < 4096 else name[:4096] + "...")


def test_probe_with_endless_arguments_is_left_out(tmp_path):
    editor = ElfEditor(copy(build("simple.c"), tmp_path))
    body = editor.read(".note.stapsdt")[20:44] + b"test\0start\0" + b"(" * (8 << 20) + b")\0\0\0\0"
    editor.replace(".note.stapsdt", struct.pack("<III8s", 8, len(body), 3, b"stapsdt") + body)
    result = faulttrace_capped("-l", "--file", editor.path)
    assert result.returncode == 1 and b"probe notes make no sense" in result.stderr


def test_loader_that_never_lists_the_libraries_does_not_hold_up_the_command():
    loader = build("bare.c", *BARE, name="ld-stuck.so")
    result = trace(build("simple.c", f"-Wl,--dynamic-linker={loader}"))
    assert "did not finish listing" in result.stderr and functions(result.crash)[0] == "fault"


def test_loader_is_not_run_for_a_program_that_cannot_be(tmp_path):
    loader, script = tmp_path / "ld-marker.so", tmp_path / "script"
    loader.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    interpreter = copy(build("simple.c", "-Wl,--dynamic-linker=./ld-marker.so"), tmp_path)
    script.write_text(f"#!{interpreter}\n")
    for path, mode in (loader, 0o755), (script, 0o755), (interpreter, 0o644):
        path.chmod(mode)
    assert faulttrace("--", script, cwd=tmp_path).returncode == 126
    assert not (tmp_path / "ran").exists()
