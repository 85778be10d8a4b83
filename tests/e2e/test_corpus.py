"""The cause of each program in targets/corpus, as built in several ways. See corpus.py."""

import itertools
from pathlib import Path

import pytest

from corpus import GLIBC, MUSL, SharedWatch, binary_of, check_report, expectations, programs_for
from harness import MACHINE, ROOT, build, copy, run, trace

WITHOUT_DEBUG_FILES = [
    "unshare",
    "-m",
    "sh",
    "-c",
    'mount -t tmpfs none /usr/lib/debug; exec "$@"',
    "-",
]
KERNEL_HEADERS = [f"-idirafter/usr/include/{part}" for part in ("", f"{MACHINE}-linux-gnu")]
PROGRAMS = programs_for(GLIBC)


def builds_of(program):
    if program.endswith(".rs"):
        return [("rustc", "-Copt-level=0"), ("rustc", "-Copt-level=2")]
    return list(itertools.product(["gcc", "clang"], ["-O0", "-O2"]))


@pytest.fixture(scope="module")
def shared():
    with SharedWatch() as watch:
        yield watch


@pytest.fixture(scope="module")
def without_debug_files():
    with SharedWatch(wrapper=WITHOUT_DEBUG_FILES) as watch:
        yield watch


@pytest.fixture
def crash_of(shared):
    return lambda program, *how: shared.crash_of(binary_of(program, *how))


@pytest.fixture(scope="module")
def newest_libraries():
    """What has the linker make a program that runs on the libraries of Debian testing."""
    root = run(ROOT / "tools/debian-root", "testing", "libc6", "libstdc++6").strip()
    (loader,) = Path(root).glob("usr/lib/*-linux-gnu/ld-linux-*")
    return f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={loader.parent}"


@pytest.mark.parametrize(
    "program,compiler,level",
    [
        pytest.param(program, *how, marks=[pytest.mark.release_only] if index else [])
        for program in PROGRAMS
        for index, how in enumerate(reversed(builds_of(program)))
    ],
)
def test_cause_is_right(crash_of, program, compiler, level):
    check_report(program, crash_of(program, compiler, level))


@pytest.mark.parametrize("program", PROGRAMS)
def test_cause_is_not_wrong_with_no_symbols_at_all(without_debug_files, tmp_path, program):
    compiler, level = builds_of(program)[1]
    stripped = copy(binary_of(program, compiler, level), tmp_path)
    run("strip", stripped)
    cause = without_debug_files.crash_of(stripped)["cause"]
    assert cause["kind"] == dict(expectations(program))["cause"], cause


@pytest.mark.release_only
@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize("program", programs_for(MUSL))
def test_cause_is_right_with_musl(shared, program, linking):
    system = MUSL | {linking[1:]}
    binary = binary_of(program, "musl-gcc", linking, *KERNEL_HEADERS, system=system)
    check_report(program, shared.crash_of(binary), system)


@pytest.mark.toolchains
@pytest.mark.parametrize("program", PROGRAMS)
def test_cause_is_right_with_the_newest_glibc(shared, newest_libraries, program):
    compiler, level = builds_of(program)[1]
    linking = ("-Clink-arg=" if compiler == "rustc" else "") + newest_libraries
    check_report(program, shared.crash_of(binary_of(program, compiler, level, linking)))


@pytest.mark.only_on("aarch64")
@pytest.mark.parametrize("program", PROGRAMS)
def test_cause_is_right_with_signed_return_addresses(crash_of, program):
    compiler, level = builds_of(program)[1]
    signing = ["-mbranch-protection=standard"] * (compiler != "rustc")
    check_report(program, crash_of(program, compiler, level, *signing), GLIBC | {"signed"})


def test_uncaught_exception_is_at_least_quoted_in_a_stripped_static_program():
    cause = trace(build("corpus/exception_int.cpp", "-static", "-s")).crash["cause"]
    assert (cause["kind"], cause["message"]) == ("abort", "int: 42")


@pytest.mark.kernel
@pytest.mark.parametrize(
    "program",
    [
        "text_overflow.c",
        "null_call.c",
        "overflow_large_frames.c",
        "overflow_in_thread.c",
        "overflow_one_frame.c",
        "assertion.c",
        "exception_standard.cpp",
        "truncated_file.c",
        "unloaded_code.c",
        "seccomp_filter.c",
        "seccomp_strict.c",
        "killed_by_child.c",
    ],
)
def test_each_kernel_captures_what_the_cause_needs(crash_of, program):
    check_report(program, crash_of(program, "gcc", "-O2"))


@pytest.mark.release_only
def test_signature_is_the_same_for_every_build_of_one_bug(crash_of):
    differing = {}
    for program in PROGRAMS:
        signatures = {crash_of(program, *how)["signature"] for how in builds_of(program)}
        if len(signatures) > (2 if "stack" in dict(expectations(program)) else 1):
            differing[program] = signatures
    assert differing == {}


def test_signature_differs_between_bugs(crash_of):
    seen = {}
    for program in PROGRAMS:
        signature = crash_of(program, *builds_of(program)[-1])["signature"]
        assert signature.startswith("v2-")
        assert seen.setdefault(signature, program) == program
