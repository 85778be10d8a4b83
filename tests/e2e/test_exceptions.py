"""Deaths with no signal: uncaught exceptions, panics and full heaps, and what only looks so."""

import functools
import re
import tempfile

import pytest

from harness import JDK, TARGETS, build, contains_in_order, functions, run, trace, trace_text
from versions import releases

SHOP = TARGETS / "fatal"
SOURCES = {"python": "shop.py", "ruby": "shop.rb", "node": "shop.js", "php": "shop.php"}
SOURCES.update(java="Shop.java", rust="shop.rs")
BY_TEXT, BY_HOOK = ["--no-probes"], ["--no-output", "--probe", "none:none"]


@functools.cache
def classes():
    folder = tempfile.TemporaryDirectory()
    run(f"{JDK}/bin/javac", "-d", folder.name, SHOP / "Shop.java")
    return folder


def command(language, *flags):
    if language == "java":
        return [f"{JDK}/bin/java", "-Xshare:auto", *flags, "-cp", classes().name, "Shop"]
    if language == "rust":
        return [build("fatal/shop.rs", *flags)]
    program = "python3" if language == "python" else language
    return [f"/usr/bin/{program}", *flags, SHOP / SOURCES[language]]


def check_throw(crash, language):
    lines = (SHOP / SOURCES[language]).read_text().splitlines()
    places = [
        (re.split("[#:.]", frame["function"])[-1], lines[frame["line"] - 1].split()[-1])
        for frame in crash["frames"]
        if (frame["file"] or "").endswith(SOURCES[language])
    ]
    assert places[:2] == [("reserve", "THROW"), ("order", "CALL")], crash["frames"]
    assert (crash["signal"], crash["exit_signal"]) == (None, None)
    if language == "rust":
        assert (crash["cause"]["kind"], crash["cause"]["message"]) == ("panic", "no tea left")
    else:
        assert crash["cause"]["kind"] == "uncaught-exception"
        assert crash["cause"]["message"].endswith("OutOfStock: no tea left")


@pytest.mark.parametrize("language", SOURCES)
def test_by_what_it_prints(language):
    check_throw(trace(*command(language), "throw", options=BY_TEXT).crash, language)


@pytest.mark.parametrize(
    "language", [pytest.param("python", marks=pytest.mark.kernel), "node", "php"]
)
def test_by_a_hook_alone(language):
    crash = trace(*command(language), "throw", options=BY_HOOK).crash
    check_throw(crash, language)
    assert crash["last_output"] is None


def test_rust_by_a_hook_alone():
    check_throw(trace(*command("rust"), "waiting", options=BY_HOOK).crash, "rust")


OTHER_RELEASES = [
    pytest.param(language, *release.values, id=release.id, marks=release.marks)
    for language in ("python", "ruby", "php")
    for release in releases(language, None, f"bin/{language}", ["python-3.8", "python-3.14t"])[1:]
]


@pytest.mark.parametrize("language, program", OTHER_RELEASES)
def test_other_releases(language, program):
    for options in [BY_TEXT] if language == "ruby" else [BY_TEXT, BY_HOOK]:
        result = trace(program, SHOP / SOURCES[language], "throw", options=options)
        check_throw(result.crash, language)


@pytest.mark.parametrize(
    "case",
    ["python chained", "python then-destructor", "ruby chained", "php chained", "node rejected"],
)
def test_the_exception_that_ended_it_is_the_one_reported(case):
    language, mode = case.split()
    check_throw(trace(*command(language), mode, options=BY_TEXT).crash, language)


def test_php_that_prints_to_standard_output():
    check_throw(trace(*command("php", "-n"), "throw", options=BY_TEXT).crash, "php")


HARMLESS = {
    "python": "printed in-thread interrupted exit",
    "ruby": "printed exit",
    "node": "printed",
    "php": "printed exit",
    "java": "in-thread",
    "rust": "printed exit",
}


@pytest.mark.parametrize("language", HARMLESS)
def test_what_was_handled_is_no_crash(language):
    script = f'for mode in {HARMLESS[language]}; do "$@" $mode; done'
    result = trace("bash", "-c", script, "-", *command(language), options=["--probe", "none:none"])
    assert result.of("crash") == []
    assert all(record["status"] != 0 for record in result.of("exit")[:-1])


def test_another_program_that_prints_a_traceback_is_no_crash():
    script = "/usr/bin/python3 -c 1/0 2>&1 | (cat >&2; exit 1)"
    assert trace("sh", "-c", script, options=BY_TEXT).crash["comm"] == "python3"


FULL_HEAPS = {
    "python": ("python", [], "MemoryError"),
    "node": ("node", ["--max-old-space-size=16"], "JavaScript heap out of memory"),
    "php": ("php", ["-dmemory_limit=8M"], "Allowed memory size of 8388608 bytes"),
    "rust": ("rust", [], "memory allocation of"),
    "java": ("java", ["-Xmx8m"], "Java heap space"),
    "java-exits": ("java", ["-Xmx8m", "-XX:+ExitOnOutOfMemoryError"], "Java heap space"),
}


@pytest.mark.parametrize("case", FULL_HEAPS)
def test_full_heap(case):
    language, flags, words = FULL_HEAPS[case]
    cause = trace(*command(language, *flags), "memory", options=BY_TEXT).crash["cause"]
    assert cause["kind"] == "out-of-memory" and words in cause["message"], cause


@pytest.mark.parametrize(
    "language, error", [("python", "RecursionError"), ("java", "StackOverflowError")]
)
def test_report_that_is_longer_than_what_is_kept(language, error):
    crash = trace(*command(language), "endless", options=BY_TEXT).crash
    assert error in crash["cause"]["message"]
    assert sum(name.endswith("endless") for name in functions(crash)) > 400


@pytest.mark.parametrize("flags", [[], ["-Cpanic=abort"]], ids=["unwinds", "aborts"])
def test_stripped_rust(flags):
    program = build("fatal/shop.rs", "-Cstrip=symbols", *flags)
    crash = trace(program, "throw", options=BY_TEXT).crash
    assert (crash["cause"]["kind"], crash["cause"]["message"]) == ("panic", "no tea left")
    assert "shop.rs:4" in crash["cause"]["evidence"][0]
    assert crash["frames"][-1]["module"] == str(program) and len(crash["frames"]) > 10


def test_rust_names_the_panic_of_a_thread_that_was_joined():
    crash = trace(*command("rust"), "joined", options=BY_TEXT).crash
    assert "no tea left" in crash["cause"]["evidence"][1]
    assert contains_in_order(functions(crash), ["shop::main"])


def test_text_report():
    text = trace_text(*command("python"), "throw", options=BY_TEXT)
    assert "Uncaught Python exception OutOfStock: no tea left" in text, text
    assert "shop.py:18, in reserve" in text and "1 crash" in text, text
