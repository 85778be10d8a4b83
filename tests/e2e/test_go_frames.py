"""Go's frames in crashes, profiles and D, against what Go prints of the same stacks."""

import re

import pytest

from d_harness import command, run_d
from go_programs import RELEASES, STRIPPED, build_go, deaths, foreign, go_frames, trace_go
from go_programs import tracebacks
from harness import contains_in_order, copy, functions, run
from profiles import nearly_all, profile

THROUGH_C = ["main.visit", "runtime.cgocallback", "relay", "runtime.asmcgocall", "main.start"]


@pytest.fixture(params=RELEASES)
def go(request):
    return request.param


def in_main(frames):
    return [frame for frame in frames if frame[0].startswith("main.")]


def crash_and_oracle(program, how):
    """The first run prints the frames that users see. In the second, Go ends with a signal."""
    printed = tracebacks(trace_go(program, how, GOTRACEBACK="all").stderr)
    return trace_go(program, how, GOTRACEBACK="crash").crash, printed


@pytest.mark.parametrize("how", ["nil", "index", "generic", "goroutine"])
def test_stripped_frames_are_those_that_go_prints(go, how):
    crash, printed = crash_and_oracle(deaths(go), how)
    assert go_frames(crash) == printed[0]
    assert crash["stack_complete"] and functions(crash)[-1] == "runtime.goexit"
    assert not crash.get("notes")


def test_inlined_calls_are_marked(go):
    crash, _ = crash_and_oracle(deaths(go), "index")
    inlined = {frame["function"]: frame["inlined"] for frame in crash["frames"]}
    assert inlined["main.cart.item"] and not inlined["main.total"]


@pytest.mark.kernel
def test_every_thread_has_its_frames(go):
    crash, printed = crash_and_oracle(deaths(go), "threads")
    (sleeper,) = [thread for thread in crash["threads"] if "main.sleeper" in functions(thread)]
    (expected,) = [stack for stack in printed if stack and stack[-1][0] == "main.sleeper"]
    assert go_frames(sleeper)[-2:] == expected[-2:]
    assert all(all(functions(thread)) for thread in crash["threads"])


@pytest.mark.parametrize("how", [pytest.param("c", marks=pytest.mark.arm64), "go"])
def test_stack_goes_through_c_and_back(go, how):
    crash, printed = crash_and_oracle(foreign(go), how)
    assert in_main(go_frames(crash)) == in_main(printed[0])
    # A panic has given up the C frames that it passed.
    expected = ["innermost", "relay", *THROUGH_C] if how == "c" else ["main.visit", "main.start"]
    assert contains_in_order(functions(crash), expected)
    assert all("language" not in frame for frame in crash["frames"] if frame["function"] == "relay")
    assert crash["stack_complete"]


@pytest.mark.versions  # it takes a build of the standard library
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_stripped_position_independent_program_from_another_linker(linker):
    flags = ["-buildmode=pie", f"{STRIPPED} -linkmode=external -extldflags=-fuse-ld={linker}"]
    crash, printed = crash_and_oracle(build_go("go/foreign", *flags), "go")
    assert in_main(go_frames(crash)) == in_main(printed[0])
    assert crash["stack_complete"]


def test_table_of_an_unknown_release_gives_no_names_and_a_note(tmp_path):
    program = copy(deaths(), tmp_path)
    run("objcopy", "--rename-section", ".noptrdata=.elsewhere", program)
    crash = trace_go(program, "nil", GOTRACEBACK="crash").crash
    assert not any(functions(crash))
    assert "a Go that this faulttrace does not know, so Go frames are missing" in crash["notes"][0]


def test_profile_of_a_stripped_program_has_whole_stacks(go):
    result = profile(build_go("go/busy.go", STRIPPED, go=go), rate=999)
    callers = ["runtime.main", "main.main", "main.outer", "main.middle"]
    assert nearly_all(result.count(*callers, "main.churn"), result.count("main.churn")), result
    assert result.count(*callers, "main.mix", "main.churn"), result
    # These run on the system stack.
    assert result.count(*callers, "main.allocate", "runtime.systemstack"), result
    assert result.count("main.deepen", "runtime.morestack", "runtime.newstack"), result
    assert result.complete() > 0.97, result


@pytest.mark.kernel
@pytest.mark.parametrize("how, leaf", [("spin-c", "innermost"), ("spin-go", "main.spin")])
def test_profile_goes_through_c_and_the_vdso(go, how, leaf):
    result = profile(foreign(go), how, rate=499)
    whole = result.count("main.main", *reversed(THROUGH_C), leaf)
    assert whole >= 0.95 * result.count(leaf) > 0, result


def test_jstack_has_the_frames_of_a_stripped_program(cgroup):
    # The runtime takes short naps of its own, on any thread.
    script = "syscall::nanosleep:entry /1000 == *(long *)copyin(arg0, 8)/ { jstack(); }"
    output = run_d("--cgroup", cgroup, "-qn", script, *command(deaths(), "threads")).out
    assert re.search(r"syscall\.Nanosleep.*\n.*main\.sleeper", output), output
