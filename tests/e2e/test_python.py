"""Python's frames in crashes, against what faulthandler says of the same death."""

import os
import re
import signal

import pytest

from daemons import enter
from d_harness import aggregated, command, records_of
from harness import ROOT, TARGETS, build, contains_in_order, faulttrace, functions, parse_records
from harness import run, trace, trace_text
from profiles import profile
from versions import release, releases

pytest_plugins = ["daemon_fixtures"]

SHOP = TARGETS / "python/shop.py"
DEBIAN = "/usr/bin/python3"
UNKNOWN = ["python-3.8", "python-3.14t"]
QUIET = ["--no-probes"]
CALLERS = ["lines", "préparer_价", "<lambda>", "__init__", "<module>"]


@pytest.fixture(params=releases("python", DEBIAN, "bin/python", UNKNOWN))
def python(request):
    return request.param


def extension():
    return build("python/extension.c", "-shared", "-fPIC", name="extension.so")


def script_frames(thread):
    frames = [frame for frame in thread["frames"] if frame.get("language") == "python"]
    return [(frame["file"], frame["line"], frame["function"]) for frame in frames]


def names(thread):
    return [name for _, _, name in script_frames(thread)]


def crash_of(python, *arguments, **options):
    return trace(python, SHOP, *arguments, options=QUIET, **options).crash


def crash_and_oracle(python, tmp_path, *arguments):
    """faulthandler's stacks, with the current thread's first."""
    crash = crash_of(python, *arguments, env={**os.environ, "ORACLE": str(tmp_path / "oracle")})
    text = (tmp_path / "oracle").read_text().encode().decode("unicode_escape")
    stacks = [
        [(file, int(line), name) for file, line, name in found]
        for part in sorted(text.split("\n\n"), key=lambda part: "Current thread" not in part)
        if (found := re.findall(r'File "(.*)", line (\d+) in (.*)', part))
    ]
    return crash, stacks


@pytest.mark.parametrize("how", ["fault", "abort", "forked"])
def test_frames_are_those_of_faulthandler(python, tmp_path, how):
    crash, (expected,) = crash_and_oracle(python, tmp_path, how)
    assert script_frames(crash) == expected
    assert names(crash)[-6:] == [how, *CALLERS]
    assert crash["stack_complete"] and not crash.get("notes")


@pytest.mark.kernel
def test_every_thread_has_its_frames(python, tmp_path):
    crash, expected = crash_and_oracle(python, tmp_path, "threads")
    assert script_frames(crash) == expected[0]
    assert sorted(map(script_frames, crash["threads"])) == sorted(expected[1:])
    assert len(expected) == 4


def test_hundreds_of_threads_have_their_frames():
    crash = crash_of(DEBIAN, "crowd")
    assert names(crash) == ["string_at", "fault", "crowd", *CALLERS]
    assert ["sleeper" in names(thread) for thread in crash["threads"]] == [True] * 300


def test_frames_stand_before_the_native_frame_that_runs_them(python):
    crash = crash_of(python, "extension", extension(), "call_back")
    assert contains_in_order(functions(crash), ["fault", "call_back", "extension", "<module>"])
    frames = [frame for frame in crash["frames"] if not frame["inlined"]]
    for frame, caller in zip(frames, frames[1:]):
        if "language" in frame:
            assert frame["address"] == caller["address"]
            assert "language" in caller or caller["function"] == "_PyEval_EvalFrameDefault"


def test_deep_stack_is_whole(python):
    assert names(crash_of(python, "deep")) == ["string_at", "fault", *["deep"] * 901, *CALLERS]


def test_process_that_was_already_running_has_frames(python, start, watch):
    target = start(python, SHOP, "later")
    watcher = watch(*QUIET, "-p", target.pid)
    target.go()
    assert names(watcher.wait_for("crash")) == ["string_at", "fault", "later", *CALLERS]


def test_process_that_dies_at_once_has_frames(python):
    command = ["sh", "-c", '"$0" -I -S -c "import posix; posix.abort()"; true', python]
    assert script_frames(trace(*command, options=QUIET).crash) == [("<string>", 1, "<module>")]


def test_interpreter_in_a_container_has_frames():
    script = (
        "mount -t tmpfs none /mnt; cd /mnt; mkdir lower upper work merged; cp -L $0 lower/python; "
        "mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work merged; "
        "merged/python $1 fault || true"
    )
    crash = trace("unshare", "-mpf", "sh", "-ec", script, DEBIAN, SHOP, options=QUIET).crash
    assert crash["exe"] == "/mnt/merged/python"
    assert names(crash) == ["string_at", "fault", *CALLERS]


def test_profile_has_the_scripts_functions(python):
    result = profile(python, "-IS", SHOP, "spin")
    assert result.count(*reversed(CALLERS), "spin") == result.count("spin") > 50
    assert result.complete() > 0.9


def test_daemon_tells_two_scripts_bugs_apart_in_a_storm(daemon):
    running = daemon(analysis={"timeout": "10m", "queue": "1m"})
    running.crash(DEBIAN, SHOP, "fault")
    assert names(running.ask("list")[0]) == ["string_at", "fault", *CALLERS]
    os.kill(running.worker(), signal.SIGSTOP)
    lines = run(*enter(running.cgroup), DEBIAN, SHOP, "storm").splitlines()
    bugs = {int(pid): bug for pid, bug in map(str.split, lines)}
    os.kill(running.worker(), signal.SIGCONT)
    running.wait_for("crashes_total", 1 + len(bugs))
    stored = running.ask("list", "--limit", 200)
    copied = [crash for crash in stored if "storm" in str(crash["notes"])]
    assert {names(crash)[0] for crash in copied} == {"first", "other"}
    assert [names(crash)[0] for crash in copied] == [bugs[crash["pid"]] for crash in copied]


def test_frames_of_frozen_modules_have_names(python, tmp_path):
    (tmp_path / "broken.py").write_text("import os\nos.abort()\n")
    crash = trace(python, "-B", "-c", "import broken", options=QUIET, cwd=tmp_path).crash
    assert contains_in_order(names(crash), ["<module>", "exec_module", "_find_and_load"])
    assert all(all(frame) for frame in script_frames(crash))


@pytest.mark.arm64
def test_api_without_the_gil_is_the_cause(python):
    cause = crash_of(python, "without_gil", extension(), "raise_error")["cause"]
    assert re.match("Python's API was called without the GIL: _?PyErr_SetString", cause["summary"])
    assert any("raise_error()" in line for line in cause["evidence"])


@pytest.mark.parametrize("how", [("extension", "pass_null"), ("without_gil", "own_fault")])
def test_gil_is_not_blamed_for_other_faults(python, how):
    cause = crash_of(python, how[0], extension(), how[1])["cause"]
    assert cause["kind"] == "null-dereference" and "GIL" not in str(cause)


@pytest.mark.kernel
def test_jstack_has_the_scripts_frames_and_ustack_does_not(cgroup):
    script = "syscall::tgkill:entry { @both[jstack()] = count(); @native[ustack()] = count(); }"
    records = records_of(script, "--cgroup", cgroup, *command(DEBIAN, "-IS", SHOP, "abort"))
    (both,), (native,) = aggregated(records, "@both"), aggregated(records, "@native")
    scripts = [frame for frame in both if frame.startswith("python`")]
    assert [frame.split()[0] for frame in scripts] == [f"python`{f}" for f in ["abort", *CALLERS]]
    assert scripts[1] == f"python`lines ({SHOP}:26)"
    assert tuple(frame for frame in both if frame not in scripts) == native


def test_name_that_is_not_to_be_dumped_is_left_out():
    frames = script_frames(crash_of(DEBIAN, "secret"))
    assert [name for _, _, name in frames[:3]] == ["string_at", None, "secret"]
    assert frames[1][:2] == (str(SHOP), 11)


def test_damaged_code_gives_a_note_and_no_name():
    crash = crash_of(DEBIAN, "extension", extension(), "corrupt_code")
    assert script_frames(crash) == []
    assert any("Python frames are missing" in note for note in crash["notes"])


@pytest.mark.parametrize("program", [release(name, "bin/python") for name in UNKNOWN])
def test_unknown_release_gives_native_frames_and_a_note(program):
    crash = crash_of(program, "fault")
    why = "is a Python older than 3.9" if "3.8" in program else "is a free-threaded build"
    assert script_frames(crash) == [] and "Py_BytesMain" in functions(crash)
    assert [note for note in crash["notes"] if why in note]


@pytest.mark.versions
def test_offsets_are_those_of_the_headers():
    run(ROOT / "tools/offsets", "--check", "python")


def test_text_leads_with_the_users_line_and_folds_the_interpreter():
    text = trace_text(DEBIAN, SHOP, "fault", options=QUIET).split("CRASH")[1]
    assert f"At {SHOP}:11, in fault" in " ".join(" ".join(text.splitlines()[:5]).split())
    assert re.search(r"#\d+ +fault +shop.py:11 +python\n", text)
    assert "frames of the interpreter" in text and "PyEval_EvalCode" not in text


def test_saved_crash_keeps_its_frames(tmp_path):
    crash = trace(DEBIAN, SHOP, "abort", options=[*QUIET, "--save", tmp_path]).crash
    assert crash["signal"] == signal.SIGABRT.name
    shown = faulttrace("crashes", "show", "--json", *tmp_path.iterdir())
    assert script_frames(parse_records(shown.stdout)[0]) == script_frames(crash) != []
