"""What needs more than one crashing program: files that change, and the join to the timeline."""

import os
import shutil

import pytest

from harness import ROOT, TARGETS, build, copy, functions, trace, trace_text

PLUGIN = ("plugin.c", "-shared", "-fPIC")


def scheduler(compiler="gcc", level="-O2"):
    library = build(
        "scheduler.cpp", "-shared", "-fPIC", level, compiler=compiler, name="libscheduler.so"
    )
    return [build("plugin_host.c", "-Wl,--no-as-needed", library), library, "load", "tick"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_use_after_free_is_joined_to_its_free(compiler, level):
    result = trace(
        *scheduler(compiler, level),
        options=["--probe", "cluster:*", "--probe", "cluster:relabel(str)"],
    )
    cause = result.crash["cause"]
    assert (cause["kind"], cause["text"]) == ("text-as-pointer", "node@192")
    assert int(result.crash["fault_address"], 16) == int.from_bytes(b"node@192", "little") + 0x70
    assert cause["variable"] in ("job", "entry->job") and "job->state" in cause["evidence"][0]
    related = [record["name"] for record in cause["related_events"]]
    assert related == ["object-free", "relabel"]
    holder = hex(result.args("object-free")[0][0])
    assert any(
        sentence.startswith(holder)
        and "cluster:object-free" in sentence
        and sentence.endswith("earlier, by thread worker-2")
        for sentence in cause["evidence"]
    )


def test_text_pointer_is_answered_in_the_first_three_lines():
    lines = trace_text(*scheduler()).split("CRASH")[1].splitlines()
    assert "thread worker-2" in lines[0]
    assert '"node@192"' in lines[1] and "job" in lines[1]
    assert "0x3239314065646fde" in lines[2] and "the kernel reports as 0" in lines[2]


def test_holder_is_found_in_memory_where_the_code_does_not_show_it():
    result = trace(
        build(ROOT / "tools/helpers/demo.c", "-Dnoipa=noinline"), options=["--probe", "shop:*"]
    )
    freed = result.args("object-free")[0][0]
    related = result.crash["cause"]["related_events"]
    assert "object-free" in [record["name"] for record in related]
    assert {record["args"][0] for record in related} == {freed}


def test_unrelated_events_are_not_joined():
    assert trace(build("probes.c"), "fire=3", "crash").crash["cause"]["related_events"] == []


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_says_when_the_fault_is_in_code_that_only_an_armed_probe_runs(compiler, level):
    program = build("probes.c", level, compiler=compiler)
    assert trace(program, "costly=0", options=["--no-probes"]).status == 0
    assert (
        "only because faulttrace armed the probe test:costly"
        in trace(program, "costly=0").crash["cause"]["evidence"][0]
    )
    # The same function, but after the guarded part.
    assert "armed" not in " ".join(trace(program, "costly=1").crash["cause"]["evidence"])


def loaded_plugin(tmp_path, start, *steps):
    library = copy(build(*PLUGIN), tmp_path, "plugin.so")
    return library, start(build("plugin_host.c"), library, "load", "tick", "wait", *steps)


@pytest.mark.kernel
@pytest.mark.parametrize("replacement", ["same", "other", "empty"])
def test_library_overwritten_in_place(tmp_path, start, watch, replacement):
    library, target = loaded_plugin(tmp_path, start, "tick")
    watcher = watch("-p", target.pid, "--no-probes")
    contents = {
        "same": library.read_bytes(),
        "other": build(*PLUGIN, "-DSECOND").read_bytes(),
        "empty": b"",
    }
    library.write_bytes(contents[replacement])
    target.go()
    crash = watcher.finish().crash
    assert crash["cause"]["kind"] == "library-overwritten"
    assert crash["cause"]["summary"].startswith("plugin.so was overwritten in place while loaded, ")
    assert "before the crash" in crash["cause"]["summary"]
    assert not any("second_build" in (name or "") for name in functions(crash))
    assert functions(crash)[-1] == "_start"


def test_library_overwritten_before_we_attached_is_an_inference(tmp_path, start, watch):
    library, target = loaded_plugin(tmp_path, start, "tick")
    shutil.copyfile(build(*PLUGIN), library)
    watcher = watch("-p", target.pid, "--no-probes")
    target.go()
    assert "was likely overwritten" in watcher.finish().crash["cause"]["summary"]


def test_overwritten_library_is_blamed_for_a_fault_in_the_loader(tmp_path, start, watch):
    library, target = loaded_plugin(tmp_path, start, "crash")
    watcher = watch("-p", target.pid, "--no-probes")
    shutil.copyfile(build(*PLUGIN), library)
    target.go()
    crash = watcher.finish().crash
    assert (
        "ld-linux" in crash["frames"][0]["module"]
        and crash["cause"]["kind"] == "library-overwritten"
    )


def test_overwritten_library_that_took_no_part_is_only_mentioned(tmp_path, start, watch):
    library, target = loaded_plugin(tmp_path, start, "own-fault")
    watcher = watch("-p", target.pid, "--no-probes")
    shutil.copyfile(build(*PLUGIN, "-DSECOND"), library)
    target.go()
    cause = watcher.finish().crash["cause"]
    assert cause["kind"] == "null-dereference" and "plugin.so" in cause["evidence"][-1]


def test_overwrite_that_keeps_the_mtime_is_still_found(tmp_path, start, watch):
    library, target = loaded_plugin(tmp_path, start, "tick")
    watcher = watch("-p", target.pid, "--no-probes")
    shutil.copy2(shutil.copy2(library, tmp_path / "same-build"), library)
    target.go()
    assert watcher.finish().crash["cause"]["kind"] == "library-overwritten"


@pytest.mark.kernel
@pytest.mark.parametrize("step", ["crash", "crash-at-offset"])
def test_touched_library_is_not_blamed(tmp_path, start, watch, step):
    library, target = loaded_plugin(tmp_path, start, step)
    watcher = watch("-p", target.pid)
    os.utime(library, (2e9, 2e9))
    target.go()
    crash = watcher.finish().crash
    assert crash["cause"]["kind"] == "null-dereference" and functions(crash)[0] == "plugin_fault"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_arguments_and_locals_of_the_top_frames(compiler):
    crash = trace(build("variables.c", "-O0", compiler=compiler)).crash
    assert [
        (variable["name"], variable["value"].split(" ", 1)[-1], variable["argument"])
        for variable in crash["frames"][0]["variables"]
    ] == [
        ("name", '"tab\\there"', True),
        ("offset", "-3", True),
        ("mode", "APPEND", True),
        ("target", "0x0", True),
        ("ratio", "0.25", False),
        ("is_last", "true", False),
    ]


def test_variables_that_the_optimiser_dropped_are_left_out():
    frames = trace(build("variables.c", "-O2")).crash["frames"]
    assert {"name": "target", "value": "0x0", "argument": True} in frames[0]["variables"]
    assert "argc" not in [variable["name"] for variable in frames[1].get("variables", [])]


def test_signature_ignores_line_numbers_and_addresses(tmp_path):
    moved = tmp_path / "moved.c"
    source = TARGETS / "corpus" / "null_chain.c"
    moved.write_text("int filler(int n) { return n * n; }\n\n\n" + f'#include "{source}"\n')
    signatures = {
        trace(program).crash["signature"]
        for program in (build(moved, name="null_chain"), build("corpus/null_chain.c"))
    }
    assert len(signatures) == 1
