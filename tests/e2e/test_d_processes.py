"""The USDT and pid providers."""

import re
import signal

import pytest

from d_harness import aggregated, command, in_cgroup, output_of, printed, records_of, run_d
from go_programs import build_go
from harness import IN_GUEST, build, copy, eventually, run


@pytest.mark.kernel
def test_function_entries_and_returns():
    records = records_of(
        """pid$target:a.out:many:entry { printf("%d %d %d %d", arg0, arg5, arg6, arg7); }
        pid$target::leaf:return { printf("%s %d %d", probefunc, arg1, arg0 > 0); }
        pid$target::tail:*, pid$target::outer:return { @[probefunc, probename] = count(); }
        pid$target::many:entry { @callers[ufunc(ucaller)] = count(); }
        sample$target:::cold-text { printf("%s %d %s", copyinstr(arg0), arg1, probeprov); }""",
        *command(build("functions.c"), "calls=2", "cold"),
    )
    pid = next(record["pid"] for record in records if record["type"] == "printf")
    assert printed(records) == [
        ["leaf", -1, 1],
        [1, 6, 7, -8],
        ["leaf", 4, 1],
        [1, 6, 7, -8],
        ["cold text", -2, f"sample{pid}"],
    ]
    assert aggregated(records) == {
        ("tail", "entry"): 2,
        ("tail", "return"): 2,
        ("outer", "return"): 2,
    }
    assert aggregated(records, "@callers") == {"functions`outer": 2}


def test_flowindent_has_dtraces_layout():
    script = "pid$target::recurse:*, pid$target::many:* { } pid$target::many:entry { trace(arg1); }"
    output = run_d("-F", "-n", script, *command(build("functions.c"), "recurse=1", "calls=1")).out
    assert [line[4:].rstrip() for line in output.splitlines()] == [
        "FUNCTION",
        " -> recurse",
        "   -> recurse",
        "   <- recurse",
        " <- recurse",
        " -> many",
        f"{'  | many:entry':41} {2:20}",
        " <- many",
        "",
    ]


@pytest.mark.kernel
def test_return_probes_leave_exceptions_alone():
    result = run_d(
        "-qn",
        "pid$target::shop??*:entry, pid$target::shop??*:return { @[probename] = count(); }",
        *command(build("unwinding.cpp")),
    )
    assert result.out.split() == ["caught", "5", "return", "10", "entry", "20"]


def test_return_probes_leave_go_alone():
    program = build_go("growing_stack.go")
    output = output_of("pid$target::main.descend:return { @ = count(); }", "-c", program)
    assert output.split() == ["depth", "1000", "1001"]


def test_every_function_of_the_c_library_can_be_probed_without_harm():
    script = """pid$target:libc::entry { @[probefunc] = sum(1); }
        pid$target:libc::return { @[probefunc] = sum(-1); }"""
    numbers, *words = run_d("-qn", script, *command("seq", "-s,", 1000)).out.split()
    assert numbers == ",".join(map(str, range(1, 1001)))
    unreturned = {name: int(count) for name, count in zip(words[::2], words[1::2])}
    assert (unreturned["exit"], unreturned["setlocale"]) == (1, 0) and "execve" not in unreturned
    # The string functions are assembly, and jump into one another.
    assert sum(abs(count) for name, count in unreturned.items() if "mem" not in name) < 20


@pytest.mark.kernel
def test_a_running_target_is_armed_alone_and_released(start, watch):
    program = build("probes.c")
    target, bystander = (
        start(program, "wait", "fire=5", "guarded", *["semaphore", "wait"] * 5000) for _ in "ab"
    )
    script = watch(
        "-p", target.pid, "-n", "test$target:::count, test$target:::guarded { @ = count(); }"
    )
    assert (target.step(), bystander.step()) == (["1"], ["0"])
    script.process.send_signal(signal.SIGINT)
    assert script.wait_for("aggregation")["value"] == 6
    assert script.process.wait() == 0
    eventually(lambda: target.step() == ["0"], "the semaphore is released")


@pytest.mark.kernel
def test_a_wildcard_finds_later_processes_in_its_cgroup(cgroup, start, watch):
    script = watch("--cgroup", cgroup, "-n", "te*:::count { @[pid] = count(); }")
    assert "waiting" in script.stderr()
    targets = [start(*in_cgroup(cgroup, build("probes.c"), "wait", f"fire={n}")) for n in (3, 4)]
    for target in targets:
        eventually(
            lambda: any(r.get("pid") == target.pid for r in script.records)
            or not script.wait_for("armed"),
            "it is armed",
        )
        target.finish()
    run(build("probes.c"), "fire=9")
    script.process.send_signal(signal.SIGINT)
    script.wait_for("summary")
    assert aggregated(script.records) == {targets[0].pid: 3, targets[1].pid: 4}


@pytest.mark.guest_only
def test_an_unconfined_wildcard_arms_by_file(start, watch, tmp_path):
    program = copy(build("probes.c"), tmp_path, "test")
    script = watch(
        "-n", "test*:::count { @[probeprov] = count(); }", wrapper=["env", f"PATH={tmp_path}"]
    )
    first = start(program, "fire=3", "wait")
    script.process.send_signal(signal.SIGINT)
    script.wait_for("summary")
    assert aggregated(script.records) == {f"test{first.pid}": 3}


def test_one_site_serves_a_wildcard_and_a_pid_once_each(cgroup):
    records = records_of(
        """test*:::twice { @["any", arg0] = count(); }
        test$target:::twice { @["one", arg0] = count(); }
        test*:::twice, test$target:::tw* { @["either", arg0] = count(); }""",
        *("--cgroup", cgroup, *command(build("probes.c"), "site=1", "site=2")),
    )
    assert aggregated(records) == {
        (name, site): 1 for name in ("any", "one", "either") for site in (1, 2)
    }


@pytest.mark.kernel
def test_hits_are_exact_after_the_main_thread_has_left(tmp_path, start, watch, has_multi_links):
    hits = 2000 if IN_GUEST else 200_000
    # A copy, since the end of another test's tracer on the same file would take the breakpoints.
    program = copy(build("probes.c"), tmp_path)
    target = start(program, "wait", "fire=10", "leave", "wait", f"fire={hits}")
    script = watch("-p", target.pid, "-n", "test$target:::count { @ = count(); }")
    target.step()
    # Perf events end with the thread that they were attached through, and are attached again.
    if not has_multi_links:
        script.wait_for("disarmed")
        script.wait_for("armed")
    target.finish()
    script.wait_for("summary")
    assert aggregated(script.records) == {(): 10 + hits}
    assert any(record["type"] == "disarmed" for record in script.records) != has_multi_links


def test_a_description_that_matches_nothing_is_an_error_unless_z():
    steps = command(build("probes.c"), "fire=1")
    error = run_d("-n", "test$target:::cuont { }", *steps, status=1).err
    assert re.search(r"test\d+:::cuont does not match any probes", error) and "-l -P test" in error
    assert "-Z" in run_d("-n", "other$target:::x { }", *steps, status=1).err
    assert (
        "several versions" in run_d("-n", "pid$target:libc:strlen:entry { }", *steps, status=1).err
    )
    waited = run_d("-Zqn", "other$target:::x { }", *steps)
    assert waited.out == "\n" and re.search(r"other\d+:::x does not match", waited.err)


def test_listing_by_description():
    lines = run_d(
        "-lv", "-n", "sample$target:::, pid$target::leaf:*", "-c", build("functions.c")
    ).out
    rows = [line.split()[2:] for line in lines.splitlines() if not line.startswith("\t")]
    assert rows[0] == ["MODULE", "FUNCTION", "NAME"]
    assert [row[-1] for row in rows[1:]] == ["cold-text", "return", "entry"]
    assert "\targs[1]: int64_t\n" in lines


def test_function_probes_fire_in_every_thread_of_a_command():
    script = "pid$target::fire:entry, test$target:::count { @[probename] = count(); }"
    records = records_of(script, *command(build("probes.c"), "threads=5"))
    assert aggregated(records) == {"entry": 4, "count": 20}


def test_a_function_whose_old_version_alone_can_be_probed_gets_a_notice():
    error = run_d("-qn", "pid$target:libc:memcpy:entry { }", "-c", "true").err
    assert "will miss calls" in error


def test_a_misspelt_name_does_not_wait_in_a_cgroup(cgroup):
    error = run_d("--cgroup", cgroup, "-n", "BEGNI { exit(0); }", status=1).err
    assert "does not match any probes" in error
