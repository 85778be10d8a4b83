"""
Each program in targets/corpus crashes in one way, and its first lines say what the report must:
its `cause`, and perhaps `variable`, `text`, `address`, part of its `message`, and what it `says`.
"""

import functools
import itertools
import re

import pytest

from harness import TARGETS, build, copy, run, trace

WITHOUT_DEBUG_FILES = [
    "unshare",
    "-m",
    "sh",
    "-c",
    'mount -t tmpfs none /usr/lib/debug; exec "$@"',
    "-",
]
PROGRAMS = sorted(path.name for path in (TARGETS / "corpus").iterdir() if path.name[0] != ".")


def builds_of(program):
    if program.endswith(".rs"):
        return [("rustc", "-Copt-level=0"), ("rustc", "-Copt-level=2")]
    return list(itertools.product(["gcc", "clang"], ["-O0", "-O2"]))


def expectations(program):
    return re.findall(r"^// (\w+): (.*)", (TARGETS / "corpus" / program).read_text(), re.M)


def binary_of(program, compiler, level):
    flags = dict(expectations(program)).get("flags", "").split()
    return build(f"corpus/{program}", level, *flags, compiler=compiler)


@functools.lru_cache(maxsize=None)
def crash_of(program, compiler, level):
    return trace(binary_of(program, compiler, level), options=["--no-probes"]).crash


def check_report(program, crash):
    cause = crash["cause"]
    words = "\n".join([cause["summary"], *cause["evidence"], cause["next_step"]])
    assert cause["kind"] == dict(expectations(program))["cause"], words
    assert cause["summary"] and cause["evidence"] and cause["next_step"]
    for key, expected in expectations(program):
        if key == "says":
            assert expected in words
        elif key == "message":
            assert expected in (cause["message"] or ""), words
        elif key == "address":
            assert crash["fault_address"] == expected
        elif key in ("variable", "text"):
            assert cause[key] == expected, words


@pytest.mark.parametrize(
    "program,compiler,level",
    [
        pytest.param(program, *how, marks=[pytest.mark.release_only] if index else [])
        for program in PROGRAMS
        for index, how in enumerate(reversed(builds_of(program)))
    ],
)
def test_cause_is_right(program, compiler, level):
    check_report(program, crash_of(program, compiler, level))


@pytest.mark.parametrize("program", PROGRAMS)
def test_cause_is_not_wrong_with_no_symbols_at_all(tmp_path, program):
    compiler, level = builds_of(program)[1]
    stripped = copy(binary_of(program, compiler, level), tmp_path)
    run("strip", stripped)
    cause = trace(stripped, options=["--no-probes"], wrapper=WITHOUT_DEBUG_FILES).crash["cause"]
    assert cause["kind"] == dict(expectations(program))["cause"], cause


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
def test_each_kernel_captures_what_the_cause_needs(program):
    check_report(program, crash_of(program, "gcc", "-O2"))


@pytest.mark.release_only
def test_signature_is_the_same_for_every_build_of_one_bug():
    differing = {}
    for program in PROGRAMS:
        signatures = {crash_of(program, *how)["signature"] for how in builds_of(program)}
        if len(signatures) > (2 if "stack" in dict(expectations(program)) else 1):
            differing[program] = signatures
    assert differing == {}


def test_signature_differs_between_bugs():
    seen = {}
    for program in PROGRAMS:
        signature = crash_of(program, *builds_of(program)[-1])["signature"]
        assert signature.startswith("v2-")
        assert seen.setdefault(signature, program) == program
