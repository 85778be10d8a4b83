"""Deaths with no signal: uncaught exceptions, panics and full heaps, and what only looks so."""

import os
import re
from pathlib import Path

import pytest

from daemons import run_in
from harness import JDK, TARGETS, build, contains_in_order, eventually, functions
from harness import faulttrace, parse_records, trace, trace_text
from java_programs import compile_java
from versions import releases

pytest_plugins = ["daemon_fixtures"]

SHOP = TARGETS / "fatal"
SOURCES = {"python": "shop.py", "ruby": "shop.rb", "node": "shop.js", "php": "shop.php"}
SOURCES.update(java="Shop.java", rust="shop.rs")
BY_TEXT, BY_HOOK = ["--no-probes"], ["--no-output", "--probe", "none:none"]
BY_BOTH = ["--probe", "none:none"]


def classes():
    return compile_java(SHOP / "Shop.java")


def command(language, *flags):
    if language == "java":
        return [f"{JDK}/bin/java", "-Xshare:auto", *flags, "-cp", classes(), "Shop"]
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


# The lines in the runtime's own report, innermost first. Python prints them the other way round.
PRINTED_LINES = {
    "python": r'File ".*shop.py", line (\d+)',
    "ruby": r"shop.rb:(\d+)",
    "node": r"(?m)^    at .*shop.js:(\d+)",
    "php": r"shop.php[:(](\d+)",
    "java": r"Shop.java:(\d+)",
    "rust": r"(?m)^ +at .*shop.rs:(\d+)",
}


def check_against_traceback(program, language, options):
    result = trace(*program, "throw", options=options, env={**os.environ, "RUST_BACKTRACE": "1"})
    check_throw(result.crash, language)
    first = result.stderr.split("  thrown in ")[0]
    printed = [int(line) for line in re.findall(PRINTED_LINES[language], first)]
    ours = [f["line"] for f in result.crash["frames"] if SOURCES[language] in (f["file"] or "")]
    assert ours == (printed[::-1] if language == "python" else printed), result.stderr
    return result.crash


@pytest.mark.parametrize("language", SOURCES)
def test_by_what_it_prints(language):
    crash = check_against_traceback(command(language), language, BY_TEXT)
    assert "no tea left" in crash["last_output"]


@pytest.mark.parametrize(
    "language",
    [
        pytest.param("python", marks=pytest.mark.kernel),
        pytest.param("rust", marks=pytest.mark.arm64),
        "node",
        "php",
    ],
)
def test_by_a_hook_alone(language):
    assert check_against_traceback(command(language), language, BY_HOOK)["last_output"] is None


def test_message_by_a_hook_is_the_one_that_python_prints():
    scripts = ["{}[42]", "{}['k']", "open('/none')", "raise OSError(1, 'a', 'b')", "assert 0"]
    scripts += ["raise ValueError('a', 0)", "x y"]
    loop = 'for script; do /usr/bin/python3 -c "$script" 2>&1 | tail -n 1 >&2; done'
    result = trace("sh", "-c", loop, "-", *scripts, options=BY_HOOK)
    printed = re.findall(r"^\w+Error.*", result.stderr, re.M)
    assert [crash["cause"]["message"] for crash in result.of("crash")] == printed


def test_daemon_catches_them_by_default_and_the_rest_with_output(daemon):
    running = daemon()
    for output, languages in (None, "python node php rust"), ("true", "ruby java"):
        if output:
            running.reload(watch={"output": output})
        for language in languages.split():
            running.crash(*command(language), "throw")
            newest = max(running.ask("list"), key=lambda crash: crash["time"])
            (crash,) = running.ask("show", newest["id"])
            check_throw(crash, language)
            assert bool(crash["last_output"]) == bool(output)


def test_daemon_counts_a_child_that_fails_before_it_is_hooked(daemon, cgroup):
    running = daemon()
    run_in(cgroup, *command("python"), "forked")
    counted = ("crashes_total", "unhooked_exits_total")
    assert eventually(lambda: sum(map(running.metric, counted)), "it is counted") == 1


def test_hooks_leave_other_processes_alone(start, watch):
    def written_code(target):
        smaps = Path(f"/proc/{target.pid}/smaps").read_text()
        return int(re.search(r" r-xp .*python3[^$]*?Anonymous: +(\d+)", smaps)[1])

    script = "print('waiting', flush=True); input()"
    watched, other = (start("/usr/bin/python3", "-c", script) for _ in range(2))
    watch("-p", watched.pid, *BY_HOOK)
    assert written_code(watched) > 0 and written_code(other) == 0


UNREAD = ["python-3.8", "python-3.14t", "php-7.4"]
OTHER_RELEASES = [
    pytest.param(language, *release.values, id=release.id, marks=release.marks)
    for language in SOURCES
    for release in releases(language, None, f"bin/{language}")[1:]
]


@pytest.mark.parametrize("language, program", OTHER_RELEASES)
def test_other_releases(language, program):
    name = Path(program).parents[1].name
    program = [program, *command(language)[1:]]
    check_against_traceback(program, language, BY_BOTH if name == "node-16" else BY_TEXT)
    if language not in ("ruby", "java") and name not in UNREAD:
        check_against_traceback(program, language, BY_HOOK)


@pytest.mark.parametrize("program", releases("ruby", "/usr/bin/ruby", "bin/ruby"))
def test_each_ruby_tells_its_own_report_from_a_scripts(program):
    forked = "Process.wait(fork { warn 'careful'; raise IOError, 'child' })"
    script = f'for mode in {HARMLESS["ruby"]} chained; do "$0" "$1" $mode; done; "$0" -e "$2"'
    result = trace("sh", "-c", script, program, SHOP / "shop.rb", forked, options=BY_TEXT)
    messages = [crash["cause"]["message"] for crash in result.of("crash")]
    assert messages == ["OutOfStock: no tea left", "IOError: child"]


@pytest.mark.parametrize(
    "case",
    ["python chained", "python then-destructor", "python forked", "ruby chained", "php chained"]
    + ["node rejected", "rust hook-exits"],
)
def test_the_exception_that_ended_it_is_the_one_reported(case):
    language, mode = case.split()
    check_throw(trace(*command(language), mode, options=BY_TEXT).crash, language)


def test_php_that_prints_to_standard_output():
    check_throw(trace(*command("php", "-n"), "throw", options=BY_TEXT).crash, "php")


HARMLESS = {
    "python": "printed in-thread interrupted exit",
    "ruby": "printed in-thread exit",
    "node": "printed",
    "php": "printed relayed exit",
    "java": "in-thread",
    "rust": "printed exit",
}


@pytest.mark.parametrize("language", HARMLESS)
def test_what_was_handled_is_no_crash(language):
    script = f'for mode in {HARMLESS[language]}; do "$@" $mode; done'
    result = trace("bash", "-c", script, "-", *command(language), options=BY_BOTH)
    assert result.of("crash") == []
    assert all(record["status"] != 0 for record in result.of("exit")[:-1])


def test_another_program_that_prints_a_traceback_is_no_crash():
    script = "/usr/bin/python3 -c 1/0 2>&1 | (cat >&2; exit 1)"
    assert trace("sh", "-c", script, options=BY_TEXT).crash["comm"] == "python3"


JAVA_ABORTS = ["-XX:+CrashOnOutOfMemoryError", "-XX:+SuppressFatalErrorMessage"]
FULL_HEAPS = {
    "python": ("python", [], "MemoryError"),
    "node": ("node", ["--max-old-space-size=16"], "JavaScript heap out of memory"),
    "php": ("php", ["-dmemory_limit=8M"], "Allowed memory size of 8388608 bytes"),
    "ruby": ("ruby", [], "NoMemoryError"),
    "java-aborts": ("java", ["-Xmx8m", *JAVA_ABORTS], "Java heap space"),
    "rust": ("rust", [], "memory allocation of"),
    "java": ("java", ["-Xmx8m"], "Java heap space"),
    "java-exits": ("java", ["-Xmx8m", "-XX:+ExitOnOutOfMemoryError"], "Java heap space"),
}


OLD_RUBY = pytest.mark.debian_12("a Ruby that prints NoMemoryError piece by piece")


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[OLD_RUBY] * (case == "ruby")) for case in FULL_HEAPS]
)
def test_full_heap(case):
    language, flags, words = FULL_HEAPS[case]
    cause = trace(*command(language, *flags), "memory", options=BY_BOTH).crash["cause"]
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


@pytest.mark.parametrize("language, flags", [("php", "-dmemory_limit=8M"), ("java", "-Xmx8m")])
def test_full_heap_has_the_frames_of_the_last_allocation(language, flags):
    flags = [flags] + ["-XX:+ExitOnOutOfMemoryError"] * (language == "java")
    frames = trace(*command(language, *flags), "memory", options=BY_BOTH).crash["frames"]
    frame = frames[frames[0]["function"] == "str_repeat"]  # either it or the array can be last
    assert (frame.get("language"), Path(frame["file"]).name) == (language, SOURCES[language])


def test_ruby_that_cannot_load_a_library():
    crash = trace("ruby", "-e", "require 'none'", options=BY_TEXT).crash
    assert crash["cause"]["message"] == "LoadError: cannot load such file -- none"
    assert functions(crash) == ["require", "require", "<main>"]


def test_saved_exception_is_shown_again(tmp_path):
    live = trace(*command("python"), "throw", options=[*BY_HOOK, "--save", tmp_path]).crash
    (shown,) = parse_records(faulttrace("crashes", "show", "--json", live["saved"]).stdout)
    assert {**shown, "saved": None} == {**live, "saved": None}


@pytest.mark.debian_12("a Rust that does not build its report on the stack")
def test_panic_on_a_stack_that_is_secret():
    crash = trace(*command("rust"), "secret", options=BY_BOTH).crash
    check_throw(crash, "rust")
    assert any("MADV_DONTDUMP" in note for note in crash["notes"])


def test_text_report():
    text = trace_text(*command("python"), "throw", options=BY_TEXT)
    assert "Uncaught Python exception OutOfStock: no tea left" in text, text
    assert "shop.py:19, in reserve" in text and "1 crash" in text, text
