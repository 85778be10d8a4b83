"""
Causes that have many forms, each beside look-alikes that its rule must not claim. A case gives the
kind, then phrases that the report must have; one that starts with ! is a phrase that it must not.
"""

import mmap
import re
from pathlib import Path

import pytest

from harness import ROOT, build, faulttrace, parse_records, run, trace, trace_text

PYTHON = "/usr/bin/python3"
# The sizes of four pages, and of the 64 that overflows.c gives a stack.
FOUR = f"{4 * mmap.PAGESIZE >> 10} KiB"
STACK = "256 KiB" if mmap.PAGESIZE == 4096 else f"{64 * mmap.PAGESIZE >> 20} MiB"
LOADER = "/lib64/ld-linux-x86-64.so.2"
NO_PROBES = ["--no-probes"]


def check(command, kind, *phrases, **options):
    crash = trace(*command, options=NO_PROBES, **options).crash
    cause = crash["cause"]
    words = "\n".join([cause["summary"], *cause["evidence"], cause["next_step"]])
    assert cause["kind"] == kind, words
    for phrase in phrases:
        assert (phrase[1:] not in words) if phrase[0] == "!" else (phrase in words), words
    return crash


def cases(table, on_each_kernel=()):
    return pytest.mark.parametrize(
        "mode",
        [
            pytest.param(mode, marks=pytest.mark.kernel) if mode in on_each_kernel else mode
            for mode in table
        ],
    )


OVERFLOW = "stack-overflow"
OVERFLOWS = {
    "into-read-only": (OVERFLOW, "stride() recursed", "past its guard page", "large locals"),
    "into-code": (OVERFLOW, "stride() recursed", "past its guard page"),
    "into-data": (OVERFLOW, "clear_buffer()", "whose frame takes 512 KiB"),
    "guard-inside": (OVERFLOW, "descend() recursed", f"stack of {STACK}, in its guard page"),
    "hog": (OVERFLOW, "in hog()", "!clear_buffer"),
    "mutual": (OVERFLOW, "parse_list() recursed", "through parse_value()", "!arrays"),
    "alloca": (OVERFLOW, "clear_buffer()", "whose frame takes 1 GiB"),
    "alloca-wraps": (OVERFLOW, "clear_buffer()", "size given to alloca()"),
    "two-operands": (OVERFLOW, "generated code", "!negative index"),
    "address-space": (OVERFLOW, "short of its limit", "ulimit -v"),
    "coroutine": (OVERFLOW, "descend() recursed", "coroutine", "!the thread's stack"),
    "signal-stack": (OVERFLOW, "descend() recursed", "sigaltstack()"),
    "handler-too": (OVERFLOW, "parse_list() recursed", "handler then overflowed"),
    "handler-only": ("null-dereference", "handler then overflowed"),
    "handler-loops": ("null-dereference", "faulted again each time"),
    "stray-into-guard": ("wild-pointer", "guard page"),
    "stray-into-read-only": ("write-to-read-only",),
}


@cases(OVERFLOWS, on_each_kernel=["into-read-only", "guard-inside"])
def test_stack_overflow(mode):
    check([build("overflows.c", "-fno-stack-clash-protection"), mode], *OVERFLOWS[mode])


def test_thread_overflows_on_the_newest_glibc():
    root = Path(run(ROOT / "tools/debian-root", "testing", "libc6").strip())
    lib = root / "usr/lib/x86_64-linux-gnu"
    program = build("overflows.c", "-fno-stack-clash-protection")
    command = [lib / Path(LOADER).name, "--library-path", lib, program, "thread"]
    check(command, OVERFLOW, "descend() recursed", "in its guard page")


UNMAP = "use-after-unmap"
UNMAPS = {
    "file": (UNMAP, f"a mapping of passwd ({FOUR})", "munmap() by this thread", "100 bytes into"),
    "free": (UNMAP, "of anonymous memory", "free()"),
    "double-free": (UNMAP, "double free"),
    "mremap": (UNMAP, "mremap()", "realloc()"),
    "brk": (UNMAP, "of the heap", "brk()"),
    "shmdt": (UNMAP, f"{FOUR} of shared memory", "shmdt()"),
    "other-thread": (UNMAP, "by thread reaper[", "race"),
    "churn": (UNMAP,),
    "handler-maps-it": (UNMAP,),
    "code": (UNMAP, f"{FOUR} of generated code"),
    "forgotten": ("wild-pointer", "!unmapped"),
    "reserved": ("wild-pointer", "!unmapped"),
    "bad-index": ("wild-pointer", "index", "!unmapped"),
    "overrun": ("wild-pointer", "just past the end", "Either a buffer overrun or a use after"),
    "key-destructor": ("library-unloaded", "thread-key destructor", "unmapped by this thread"),
    "signal-handler": ("library-unloaded", "as a signal handler"),
    "library-replaced": ("library-unloaded", "libz.so", "is now in"),
}


@cases(UNMAPS, on_each_kernel=["file", "mremap", "brk", "shmdt"])
def test_use_after_unmap(mode):
    check([build("unmaps.c"), mode], *UNMAPS[mode])


def test_caller_of_an_unloaded_function_is_not_folded():
    text = trace_text(build("unmaps.c"), "key-destructor", options=NO_PROBES)
    assert re.search(r"#1 +\S*nptl_deallocate_tsd", text), text


def on_own_mount(folder, mount, *command):
    return ["unshare", "-m", "sh", "-c", f'mount {mount} "$0" && exec "$@"', folder, *command]


def filling_tmpfs(folder):
    program = build("mapped_file.c")
    return on_own_mount(folder, "-t tmpfs -o size=1m none", program, "fill", folder / "table")


@pytest.mark.kernel
def test_full_tmpfs(tmp_path):
    check(filling_tmpfs(tmp_path), "storage-full", f"{tmp_path}/table", "tmpfs of 1 MiB", "!likely")


def test_full_disk_is_an_inference(tmp_path):
    image, folder = tmp_path / "image", tmp_path / "disk"
    folder.mkdir()
    run("mkfs.ext4", "-q", image, "2M")
    file = folder / "db"
    command = on_own_mount(folder, f"-o loop {image}", build("mapped_file.c"), "fill", file)
    summary = f"likely full: no room for a page of {file}"
    check(command, "storage-full", summary, "ext4", "I/O error")


def test_no_free_huge_page():
    check([build("mapped_file.c"), "huge"], "storage-full", "huge page", "!df")


def test_file_written_again_is_no_full_file_system(tmp_path):
    program = build("mapped_file.c")
    command = on_own_mount(tmp_path, "-t tmpfs none", program, "rewritten", tmp_path / "table")
    check(command, "mapped-file-truncated", "likely truncated and then written again", "!full")


def test_grown_shared_memory_is_no_truncated_file():
    check([build("mapped_file.c"), "grown"], "mapped-file-truncated", "mremap()", "!truncate")


@pytest.mark.parametrize("what", ["unmappings", "storage"])
def test_saved_crash_keeps_its_evidence(tmp_path, what):
    saved = tmp_path / "saved"
    saved.mkdir()
    (tmp_path / "small").mkdir()
    command = (
        filling_tmpfs(tmp_path / "small") if what == "storage" else [build("unmaps.c"), "file"]
    )
    live = trace(*command, options=[*NO_PROBES, "--save", saved]).crash
    shown = faulttrace("crashes", "show", "--json", *saved.iterdir())
    assert parse_records(shown.stdout)[0]["cause"] == live["cause"]


RACES = {
    "exit": ("null-dereference", "shutting down", "the main thread was in exit()"),
    "exit-joins": ("null-dereference", "!shutting down"),
    "setenv-done": ("wild-pointer", "Likely a race on the environment", "putenv()"),
    "getenv-null": ("null-dereference", "!race"),
    "noexcept": ("abort", "Nothing was thrown", "pthread_exit()"),
    "catch-all": ("abort", "rethrow", "!arguments"),
    "same-function": ("null-dereference", "the main thread was running in update() too"),
}


@cases(RACES)
def test_other_threads_are_evidence(mode):
    check([build("races.cpp"), mode], *RACES[mode])


@pytest.mark.debian_12("a glibc whose setenv() frees the old environment")
def test_thread_in_setenv_is_evidence():
    words = ["A race on the environment", "the main thread was in"]
    check([build("races.cpp"), "setenv"], "wild-pointer", *words)


MUSL = {
    "double-free": ("heap-corruption", "musl's allocator"),
    "overflow": ("heap-corruption", "musl's allocator"),
    "smash": ("stack-smashing",),
}


def on_musl(*flags):
    return build("heap_abuse.c", "-fstack-protector-all", *flags, compiler="musl-gcc")


@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["shared", "static"])
@cases(MUSL)
def test_musl_stops_in_silence(mode, linking):
    check([on_musl(*linking), mode], *MUSL[mode])


def test_halt_is_not_the_allocators_without_a_sign_of_that():
    check([on_musl(), "own-halt"], "illegal-instruction", "!corruption")
    check([on_musl("-static"), "own-halt"], "illegal-instruction", "!corruption", "!musl")
    check([on_musl("-static", "-s"), "double-free"], "trap", "double free", "smashed stack")


def test_fault_in_the_allocator():
    check([build("heap_abuse.c"), "bad-link"], "heap-corruption", "its own records")
    check([build("heap_abuse.c"), "stray-free"], "wild-pointer", "not a live one from malloc")


@pytest.mark.parametrize("loader", [LOADER, "/lib/ld-musl-x86_64.so.1"], ids=["glibc", "musl"])
def test_program_started_through_its_loader_is_filed_as_itself(loader):
    program = build("heap_abuse.c") if loader == LOADER else on_musl()
    direct, loaded = (trace(*how, program, "double-free").crash for how in ([], [loader]))
    assert (loaded["exe"], loaded["comm"]) == (str(program), "heap_abuse")
    assert loaded["signature"] == direct["signature"]


def run_code(code):
    return f"""m = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7); m.write({code!r})
CFUNCTYPE(None)(addressof(c_char.from_buffer(m)))()"""


# The main thread waits for the others inside Py_FinalizeEx(), before it destroys anything.
AFTER_MAIN = "threading.Thread(target=lambda: (time.sleep(0.1), string_at(0))).start()"

SCRIPTS = {
    "closed-mmap": (
        "m = mmap.mmap(-1, 1 << 22); a = addressof(c_char.from_buffer(m)); m.close()\n"
        "string_at(a + 9000, 9)",
        UNMAP,
        "4 MiB of shared memory",
    ),
    "short-library": (
        "open('short.so', 'wb').write(open('/lib/x86_64-linux-gnu/libz.so.1', 'rb').read(30000))\n"
        "CDLL('./short.so')",
        "mapped-file-truncated",
        "already too short",
        "!overwritten",
    ),
    "recursion-in-libc": (
        "libc.regcomp(create_string_buffer(99), b'(' * 99999, 1)",
        OVERFLOW,
        "recursed",
        "!arrays",
    ),
    "generated-code": (
        run_code(b"\x31\xc0\x8b\x00"),
        "null-dereference",
        "in generated code",
        "!libffi",
    ),
    "number-as-pointer": ("libc.strlen(42)", "null-dereference", "a small number"),
    "double-as-pointer": ("string_at(0x400a000000000000)", "wild-pointer", "number 3.25"),
    "index-is-no-flipped-bit": (
        "string_at(addressof(create_string_buffer(1 << 20)) ^ 1 << 33)",
        "wild-pointer",
        "!one bit",
    ),
    "text-result-as-int": (
        "string_at(libc.gnu_get_libc_version())",
        "wild-pointer",
        "declare the foreign",
    ),
    "worker-outlives-main": (AFTER_MAIN, "null-dereference", "!shutting down"),
}


@cases(SCRIPTS)
def test_stock_python(tmp_path, mode):
    script, *expected = SCRIPTS[mode]
    script = f"import mmap, threading, time; from ctypes import *; libc = CDLL(None)\n{script}"
    check([PYTHON, "-c", script], *expected, cwd=tmp_path)


def test_nameless_generated_frames_are_not_called_repeats():
    # A loop that calls itself nine times from one place, as an interpreter does any function.
    code = b"\xb9\x08\0\0\0" b"\x55\x48\x89\xe5\xff\xc9\x78\x05\xe8\xf3\xff\xff\xff\x0f\x0b"
    script = f"import mmap; from ctypes import *\n{run_code(code)}"
    text = trace_text(PYTHON, "-c", script, options=NO_PROBES)
    assert "8 more frames of generated code" in text and "repeat" not in text, text
