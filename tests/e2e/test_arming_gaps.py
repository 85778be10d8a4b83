"""Processes that start to run before they can be armed: nothing is missed, or it is shown."""

import mmap
import signal
from pathlib import Path

import pytest

from harness import MACHINE, POSTGRES, build, copy, faulttrace, run, trace, trace_text

kernel = pytest.mark.kernel
COUNT = ["--probe", "test:count"]
GUARDED = ["--probe", "test:guarded", *COUNT]
LLD = "-fuse-ld=lld"


def gaps(result):
    return {Path(each["module"]).name: each["count"] for each in result.summary["gaps"]}


@pytest.fixture(scope="module")
def counts_unarmed_hits():
    has_tracepoint = b"btf_trace_notifier_run\0" in Path("/sys/kernel/btf/vmlinux").read_bytes()
    return has_tracepoint and MACHINE == "x86_64"


@pytest.mark.parametrize(
    "flags",
    [pytest.param([], marks=kernel), ["-no-pie"], ["-static"], ["-Wl,-z,now"]],
    ids=" ".join,
)
def test_launched_lld_program_loses_nothing(flags):
    page = f"-Wl,-z,common-page-size={mmap.PAGESIZE}"
    program = build("probes.c", LLD, page, *flags, compiler="clang")
    result = trace(program, *["guarded"] * 100, "fire=200", options=GUARDED)
    assert (len(result.args("guarded")), len(result.args("count"))) == (100, 200)
    assert (result.summary["lost"], gaps(result), result.status) == (0, {}, 0)


def test_lld_library_loses_nothing_even_on_one_cpu():
    flags = [LLD, "-shared", "-fPIC"]
    library = build("probes.c", *flags, compiler="clang", name="libprobes.so")
    program = build("empty.c", f"-L{library.parent}", "-lprobes", f"-Wl,-rpath,{library.parent}")
    result = trace(program, "guarded", options=GUARDED, wrapper=["taskset", "-c", "0"])
    assert (len(result.args("guarded")), gaps(result)) == (1, {})


def test_script_misses_nothing_in_an_lld_program():
    command = f"{build('probes.c', LLD, compiler='clang')} guarded guarded guarded"
    result = faulttrace("-qn", "test$target:::guarded { @ = count(); }", "-c", command)
    assert (result.stdout.split(), result.stderr) == ([b"3"], b"")


def test_semaphores_that_cannot_be_raised_are_reported_and_spare_other_probes():
    headers = f"-idirafter/usr/include/{MACHINE}-linux-gnu"
    flags = [LLD, "-static", "-Wl,--no-dynamic-linker", headers]
    program = build("probes.c", *flags, compiler="musl-gcc")
    result = trace(program, "guarded", "fire=5", options=GUARDED)
    assert (len(result.args("guarded")), len(result.args("count"))) == (0, 5)
    assert "probes that test a semaphore stay silent" in result.of("armed")[0]["reason"]


def test_lld_program_that_executes_itself_is_armed_as_far_as_it_can_be(start, watch):
    program = build("probes.c", LLD, compiler="clang")
    target = start(program, "wait", "exec", "fork", "wait", "fire=2")
    watcher = watch("-p", target.pid, *GUARDED)
    target.step()
    child = watcher.wait_for("fork")["pid"]
    assert "stay silent" in watcher.wait_for("armed", pid=child)["reason"]
    target.go()
    assert watcher.finish().args("count") == [[0], [1]]


@kernel
def test_hits_of_a_child_that_is_not_yet_armed_are_counted(start, watch, counts_unarmed_hits):
    target = start(build("probes.c"), "wait", "fork", "fire=7", "threads=5", "wait", "fire=3")
    watcher = watch("-p", target.pid, *COUNT)
    watcher.pause()
    target.step()
    watcher.resume()
    watcher.wait_for("armed", pid=watcher.wait_for("fork")["pid"])
    target.go()
    result = watcher.finish()
    assert (result.args("count"), gaps(result)) == ([[27], [28], [29]], {"probes": 1})
    lost = 27 if counts_unarmed_hits else 0
    assert sum(record["count"] for record in result.of("lost")) == result.summary["lost"] == lost
    assert {record["stream"] for record in result.of("lost")} <= {"unarmed"}


@pytest.mark.only_on("x86_64")
def test_every_hit_of_a_busy_child_is_delivered_or_counted():
    result = trace(build("probes.c"), "fork", "fire=50000", options=COUNT)
    assert len(result.args("count")) + result.summary["lost"] == 50000


def test_child_that_waits_loses_nothing(start, watch):
    target = start(build("probes.c"), "wait", "fork", "wait", "fire=9")
    watcher = watch("-p", target.pid, *COUNT)
    target.step()
    watcher.wait_for("armed", pid=watcher.wait_for("fork")["pid"])
    target.go()
    result = watcher.finish()
    assert (len(result.args("count")), result.summary["lost"]) == (9, 0)


def test_gaps_of_new_programs_are_shown_with_their_remedy(tmp_path):
    program = copy(build("probes.c"), tmp_path)
    command = ["sh", "-c", f"{program} fire=1; {program} fire=1; true"]
    assert gaps(trace(*command, options=COUNT)) == {"probes": 2}
    text = trace_text(*command)
    assert "hits may be missing: probes ran unarmed 2 times" in text
    assert f"try --prearm {program}\n" in text
    assert gaps(trace(*command, options=[*COUNT, "--prearm", program])) == {}


def test_postgresql_connections_are_all_accounted_for(postgres, watch, counts_unarmed_hits):
    pid, connection = postgres
    watcher = watch("-p", pid, "--probe", "postgresql:query-start")
    for _ in range(50):
        run(f"{POSTGRES}/psql", "-Xc", "select 1", *connection)
    result = watcher.finish(signal.SIGINT)
    assert gaps(result)["postgres"] >= 50
    if counts_unarmed_hits:
        assert len(result.args("query-start")) + result.summary["lost"] == 50
