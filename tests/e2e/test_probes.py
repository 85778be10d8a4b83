"""The USDT engine."""

import os
import signal
from pathlib import Path

import pytest

from harness import CROSS_ROOT, IN_GUEST, MACHINE, build, copy, eventually, faulttrace
from harness import parse_records, run, trace

kernel = pytest.mark.kernel
MANY = 3000 if IN_GUEST else 100000
COUNT = ["--probe", "test:count"]


def numbers(result):
    return [args[0] for args in result.args("count")]


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param(["-O0"], marks=pytest.mark.arm64),
        ["-O2"],
        ["-O2", "-fno-PIE", "-no-pie"],
        ["-O2", "-static"],
        pytest.param(["-O2", "-masm=intel"], marks=pytest.mark.only_on("x86_64")),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_argument_form_that_compilers_emit(compiler, flags):
    if (compiler, flags[-1]) == ("clang", "-masm=intel"):
        flags = ["-O3", "-fPIC"]  # sys/sdt.h does not assemble in clang's Intel mode
    check_arguments(build("arguments.c", *flags, compiler=compiler))


@kernel
def test_arguments_on_each_kernel():
    check_arguments(build("arguments.c", "-O2"))


def check_arguments(program):
    result = trace(
        program,
        options=[
            "--probe",
            "test:*",
            "--probe",
            "test:strings(str,str,str,str,str)",
            "--probe",
            "test:long_string(str, str)",
        ],
    )
    assert result.args("globals") == [[11, -22, 77]]
    assert result.args("elements") == [[-2, -300, -70000, -5000000000]]
    assert result.args("floats") == [[1.5, -2.25], ["NaN", "-Infinity"]]
    assert result.args("by_value") == [[5, None]]
    assert result.args("narrowed") == [[0xF0, -2, 0xFEF0, -0x110]]
    assert result.args("twelve") == [list(range(1, 13))]
    assert result.args("literals") == [[-1, "18446744073709551615", 1 << 53]]
    assert result.args("strings") == [["on its own page", None, "edge", None, ""]]
    (long_string,) = [record for record in result.of("probe") if record["name"] == "long_string"]
    assert set(long_string["args"][0]) == {"x"} and len(long_string["args"][0]) > 400
    assert (long_string["args"][1], long_string["truncated"]) == ("after it", [0])


@kernel
def test_rare_argument_forms_and_ones_that_cannot_be_read():
    result = trace(build("handmade_notes.c"))
    of_one_cpu = {
        "x86_64": {"high": [0xF2, -14, -0xD0F], "intel": [41, -42, 200, 2, -5]},
        "aarch64": {"narrow": [0xF1, -15, -0xD0F, 0], "extended": [200, 300, 100, -5]},
    }
    assert {record["name"]: record["args"] for record in result.of("probe")} == {
        "stack": [41, -42],
        "vector": [2, None, 7],
        "indexed": [200, 200, 300],
        "unsized": [2, 9, 300],
        "nonsense": [None, None, None, 2],
        "many": [],
        **of_one_cpu[MACHINE],
    }


def test_global_is_unavailable_once_its_symbol_is_stripped(tmp_path):
    program = copy(build("handmade_notes.c"), tmp_path)
    run("strip", program)
    assert trace(program).args("indexed") == [[200, None, None]]


def test_spec_gives_types():
    result = trace(build("handmade_notes.c"), options=["--probe", "t*:stack(hex,uint)"])
    assert [record["args"] for record in result.of("probe")] == [["0x29", 2**32 - 42]]


def test_each_site_of_a_probe_has_its_own_arguments():
    assert trace(build("probes.c"), "site=2").args("twice") == [[2]]


@kernel
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_semaphore_or_breakpoint_outlives_the_tracer(start, watch, ending):
    program = build("probes.c")
    target = start(
        program, "semaphore", "wait", "semaphore", "guarded", *["wait", "semaphore"] * 2000
    )
    assert target.output == ["0"]
    before = code_of(target.pid, program)
    watcher = watch("-p", target.pid, "--probe", "test:guarded")
    assert target.step() == ["1"] and code_of(target.pid, program) != before
    watcher.wait_for("probe", name="guarded")
    watcher.process.send_signal(ending)
    watcher.process.wait()
    eventually(lambda: code_of(target.pid, program) == before, "the breakpoints are gone")
    assert target.step() == ["0"]


def code_of(pid, program):
    (line,) = [
        line
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
        if " r-xp " in line and line.endswith(str(program))
    ]
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start)


@kernel
def test_bystander_takes_no_breakpoint_and_sees_no_semaphore(start, watch):
    program = build("probes.c")
    bystander = start(program, "wait", "semaphore", "fire=5", "wait")
    target = start(program, "wait", "fire=3")
    before = code_of(bystander.pid, program)
    watcher = watch("-p", target.pid)
    assert bystander.step() == ["0"] and code_of(bystander.pid, program) == before
    target.go()
    assert {record["pid"] for record in watcher.finish().of("probe")} == {target.pid}


@kernel
def test_semaphore_that_lld_puts_on_a_shared_page(start, watch):
    page_size = f"-Wl,-z,common-page-size={os.sysconf('SC_PAGESIZE')}"
    program = build("probes.c", "-fuse-ld=lld", page_size, compiler="clang")
    target = start(
        "sh", "-c", f"echo waiting; read go; exec {program} wait semaphore guarded wait semaphore"
    )
    watcher = watch("-p", target.pid, "--probe", "test:guarded")
    target.step()
    watcher.wait_for("armed")
    assert target.step() != ["0"]
    assert len(watcher.finish(signal.SIGINT).of("probe")) == 1


@kernel
def test_threads_lose_nothing():
    result = trace(build("probes.c"), f"threads={MANY // 4}", options=[*COUNT, "--buffer", "32m"])
    assert sorted(numbers(result)) == list(range(MANY))
    assert (result.summary["probes"], result.summary["lost"]) == (MANY, 0)


@kernel
def test_order_holds_across_cpus_and_the_crash_comes_last():
    result = trace(build("probes.c"), "hop=300", "crash", options=COUNT)
    assert numbers(result) == list(range(300))
    assert [record["type"] for record in result.records[-4:]] == [
        "probe",
        "crash",
        "exit",
        "summary",
    ]
    assert [record["args"][0] for record in result.crash["timeline"]] == list(range(236, 300))


@kernel
def test_full_buffer_counts_its_losses_and_spares_the_crash(start, watch):
    target = start(build("probes.c"), "wait", f"fire={MANY}", "crash")
    watcher = watch("-p", target.pid, *COUNT, "--buffer", "4k", "--history", "10")
    watcher.pause()
    target.finish()
    watcher.resume()
    result = watcher.finish()
    lost = sum(record["count"] for record in result.of("lost"))
    assert {record["stream"] for record in result.of("lost")} == {"probes"}
    assert lost == result.summary["lost"] and len(numbers(result)) + lost == MANY
    assert [record["args"][0] for record in result.crash["timeline"]] == list(
        range(MANY - 10, MANY)
    )


@kernel
def test_a_history_longer_than_a_fault_may_copy_is_whole():
    options = [*COUNT, "--history", "700"]
    timeline = trace(build("probes.c"), "fire=800", "crash", options=options).crash["timeline"]
    assert [event["args"][0] for event in timeline] == list(range(100, 800))


@kernel
def test_history_can_be_turned_off():
    assert (
        trace(build("probes.c"), "fire=3", "crash", options=["--history", "0"]).crash["timeline"]
        == []
    )


@kernel
def test_library_that_is_loaded_later_is_armed(start, watch):
    library = build("plugin.c", "-shared", "-fPIC")
    target = start(build("plugin_host.c"), library, "wait", "load", "wait", "tick", "tick")
    watcher = watch("-p", target.pid, "--probe", "plugin:tick(str)")
    target.step()
    assert watcher.wait_for("armed", probes=["plugin:tick"])["module"] == str(library)
    target.go()
    result = watcher.finish()
    assert result.args("tick") == [["1"], ["1"]]
    assert "waiting for a library" in result.stderr and "warning" not in result.stderr


def test_linked_library_is_armed_before_its_first_instruction():
    library = build("plugin.c", "-shared", "-fPIC", name="libplugin.so")
    program = build("plugin_host.c", "-Wl,--no-as-needed", f"-L{library.parent}", "-lplugin")
    result = trace(program, "libplugin.so", "load", "tick", env={"LD_LIBRARY_PATH": library.parent})
    assert [record["type"] for record in result.records[:4]] == ["ready", "armed", "exec", "probe"]


@kernel
@pytest.mark.parametrize("steps", [["fork"], ["exec"], ["thread", "exec"]], ids=" ".join)
def test_probes_follow_a_fork_or_an_exec(start, watch, steps):
    target = start(build("probes.c"), "wait", *steps, "wait", "threads=5")
    watcher = watch("-p", target.pid, *COUNT)
    watcher.wait_for("armed")
    target.step()
    pid = watcher.wait_for(steps[-1])["pid"]
    watcher.wait_for("armed", pid=pid)
    target.go()
    result = watcher.finish()
    assert sorted(numbers(result)) == list(range(20))
    assert {record["pid"] for record in result.of("probe")} == {pid}


@kernel
def test_probes_outlast_the_main_thread(start, watch, has_multi_links):
    target = start(build("probes.c"), "wait", "leave", "wait", "fire=50")
    watcher = watch("-p", target.pid, *COUNT)
    watcher.wait_for("armed")
    target.step()
    if not has_multi_links:
        watcher.wait_for("disarmed")
        watcher.wait_for("armed")
    target.go()
    assert numbers(watcher.finish()) == list(range(50))


@kernel
def test_process_whose_main_thread_is_gone_can_be_armed(start, watch):
    target = start(build("probes.c"), "leave", "wait", "fire=5")
    eventually(
        lambda: ") Z " in Path(f"/proc/{target.pid}/stat").read_text(), "its main thread exits"
    )
    watcher = watch("-p", target.pid, *COUNT)
    target.go()
    assert numbers(watcher.finish()) == list(range(5))


@kernel
def test_prearmed_file_misses_nothing_in_new_processes(tmp_path, start):
    program = copy(build("probes.c"), tmp_path)
    bystander = start(program, "wait", "fire=7")
    result = trace(
        "sh",
        "-c",
        f"echo >/proc/{bystander.pid}/fd/0; for i in 1 2 3 4 5; do {program} fire=2; done",
        options=[*COUNT, "--prearm", program],
    )
    assert numbers(result) == [0, 1] * 5 and bystander.finish() == 0
    assert [record["pid"] for record in result.of("armed")] == [None]


# An emulated arm64, which steps over each probe's nop, may not reach the rate that is allowed.
@(pytest.mark.only_on("x86_64") if CROSS_ROOT else kernel)
def test_governor_disarms_only_the_costly_probe_and_the_rest_stay_exact(start, watch):
    rounds = 3_000_000 if IN_GUEST else 30_000_000
    target = start(build("probes.c"), "wait", f"hot={rounds}", "fire=100", "wait")
    watcher = watch("-p", target.pid, "--buffer", "64m")
    target.step()
    target.go()
    result = watcher.finish()
    (disarmed,) = result.of("disarmed")
    assert disarmed["probes"] == ["test:hot"] and "governor" in disarmed["reason"]
    assert len(result.args("hot")) < rounds / 2 and result.summary["lost"] == 0
    assert numbers(result) == list(range(1500 + 100))


def test_governor_disarms_probes_that_are_costly_only_together(tmp_path):
    probes = "".join(f"DTRACE_PROBE(test, p{n});" for n in range(40))
    (tmp_path / "many.c").write_text(
        "#include <sys/sdt.h>\n#include <unistd.h>\nint main(void) {"
        f"for (int i = 0; i < 2500; i++) {{ {probes} usleep(100); }} DTRACE_PROBE(test, rare); }}"
    )
    result = trace(build(tmp_path / "many.c"))
    disarmed = result.of("disarmed")
    assert 10 < len(disarmed) <= 40 and "over 1% of a core" in disarmed[0]["reason"]
    assert result.args("rare") == [[]]


def test_short_burst_and_named_probe_are_left_armed():
    assert len(numbers(trace(build("probes.c"), "fire=5000"))) == 5000
    result = trace(build("probes.c"), "fire=300000", options=[*COUNT, "--buffer", "64m"])
    assert len(numbers(result)) == 300000 and result.of("disarmed") == []


@kernel
def test_thousands_of_sites_are_released_when_the_tracer_is_interrupted(
    start, watch, has_multi_links
):
    program = build("handmade_notes.c", '-DSITES="2000"')
    target = start(program, "wait")
    before = code_of(target.pid, program)
    watcher = watch("-p", target.pid)
    armed = watcher.wait_for("armed")
    assert ("test:many" in armed["probes"]) == has_multi_links
    assert ("detaches slowly" in armed["reason"]) != has_multi_links
    target.step()
    result = watcher.finish(signal.SIGINT)
    assert len(result.args("many")) == (2000 if has_multi_links else 0) and result.status == 0
    assert result.args("stack") == [[41, -42]]
    if not has_multi_links:
        eventually(lambda: code_of(target.pid, program) == before, "the breakpoints are gone")
    assert code_of(target.pid, program) == before


def test_two_tracers_each_see_everything(start, watch):
    target = start(build("probes.c"), "wait", "fire=100", "crash")
    watchers = [watch("-p", target.pid), watch("-p", target.pid)]
    target.go()
    for result in (watcher.finish() for watcher in watchers):
        assert numbers(result) == list(range(100)) and result.crash["stack_complete"]


def test_listing_of_a_process_and_of_a_file(start):
    program = build("arguments.c")
    listing = faulttrace("-l", "--file", program).stdout.decode().splitlines()
    assert listing[0].split() == ["ID", "PROVIDER", "MODULE", "FUNCTION", "NAME", "ARGUMENTS"]
    rows = {row.split()[4]: row.split(None, 5)[1:] for row in listing[1:]}
    assert rows["floats"] == ["test", "arguments", "floats", "floats", "float, float"]
    assert rows["by_value"][-1] == "int, unavailable"

    target = start(build("probes.c"), "wait")
    records = parse_records(faulttrace("-l", "-p", target.pid, "--json").stdout)
    assert sorted(record["function"] for record in records if record["name"] == "twice") == [
        "site_one",
        "site_two",
    ]
