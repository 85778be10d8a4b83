"""Java's frames in crashes and profiles, against Java's own stack traces and the JVM's log."""

import re
import signal

import pytest

from d_harness import aggregated, command, records_of
from harness import JDK, TARGETS, build, contains_in_order, functions, trace, trace_text
from java_programs import JNI_INCLUDES, compile_java
from profiles import Profiler, margin_of_chance, nearly_all, profile
from versions import release, releases

pytest_plugins = ["daemon_fixtures"]

DEBIAN = f"{JDK}/bin/java"
UNKNOWN = ["java-8"]
QUIET = ["--no-probes"]
CALL_BACK, SMASH, DEOPTIMIZE, DAMAGE = (f"-Dorder={order}" for order in (-2, -3, -4, -5))
# With -Xbatch, a method has been compiled by the time that it has run often enough.
C1 = ["-Xbatch", "-XX:TieredStopAtLevel=1"]
C2 = ["-Xbatch", "-XX:-TieredCompilation"]
INNERMOST = ["shop.Shop.submit", "shop.Shop$Cart.price", "shop.Shop$Cart.total"]


@pytest.fixture(params=releases("java", DEBIAN, "bin/java", UNKNOWN))
def java(request):
    return request.param


@pytest.fixture(scope="module")
def classes():
    return compile_java(*sorted((TARGETS / "java").glob("*.java")))


@pytest.fixture
def shop(classes, tmp_path):
    library = build("java/native.c", "-shared", "-fPIC", *JNI_INCLUDES, name="native.so")
    common = [f"-XX:ErrorFile={tmp_path}/hs_err", "-XX:-UsePerfData", "-cp", classes]
    return lambda java, how, *flags: [java, *common, *flags, "shop.Shop", library, how]


def java_frames(thread):
    frames = [frame for frame in thread["frames"] if frame.get("language") == "java"]
    return [(frame["function"], frame["file"], frame["line"]) for frame in frames]


def names(thread):
    return [name for name, _, _ in java_frames(thread)]


def crash_and_oracle(words):
    """Java's stacks by thread. It hides a lambda's own class only in the current one."""
    result, stacks = trace(*words, options=QUIET), {}
    for thread, owner, name, file, line in re.findall("(?m)^frame" + "\t(.*)" * 5, result.stderr):
        if "$$Lambda" not in owner and name != "runWith":
            frame = (f"{owner}.{name}", file, int(line) if int(line) > 0 else None)
            stacks.setdefault(thread, []).append(frame)
    return result.crash, stacks


def test_every_thread_has_the_frames_of_javas_own_trace(java, shop):
    crash, expected = crash_and_oracle(shop(java, "threads"))
    assert java_frames(crash) == expected.pop("current")
    clerks = [thread for thread in crash["threads"] if thread["name"].startswith("clerk")]
    assert {thread["name"]: java_frames(thread) for thread in clerks} == expected
    assert len(clerks) == 2 and not crash.get("notes")
    assert all(thread["stack_complete"] for thread in [crash, *clerks])


@pytest.mark.parametrize(
    "flags, compiler",
    [(C1, "c1"), pytest.param(C2, "c2", marks=pytest.mark.arm64)],
    ids=["c1", "c2"],
)
def test_compiled_frames_have_lines_and_inlined_methods(java, shop, tmp_path, flags, compiler):
    crash, expected = crash_and_oracle(shop(java, "warm", CALL_BACK, *flags))
    assert java_frames(crash) == expected["current"]
    assert crash["stack_complete"] and not crash.get("notes")
    log = (tmp_path / "hs_err").read_text(errors="replace").split("\nJava frames:")[1]
    logged = re.findall(r"(?m)^(?:j |J \d+ (c\d)?) ?([\w.$]+)\(", log.split("\n\n")[0], re.ASCII)
    assert (compiler, "shop.Shop.deep") in logged
    frames = [frame for frame in crash["frames"] if "language" in frame]
    real = [frame["function"] for frame in frames if not frame["inlined"]]
    assert len(real) < len(frames)
    assert [name for name in real if name.isascii()] == [
        name for _, name in logged if "$$Lambda" not in name
    ]


def test_frames_stand_before_the_native_frame_that_runs_them(shop):
    crash = trace(*shop(DEBIAN, "cold", CALL_BACK), options=QUIET).crash
    native = "Java_shop_Shop_submit"
    order = ["fault", native, *INNERMOST, "shop.Shop.calledBack", native, "shop.Shop.main"]
    assert contains_in_order(functions(crash), order) and all(functions(crash)[:-3])
    for frame, caller in zip(crash["frames"], crash["frames"][1:]):
        if "language" in frame:
            assert frame["address"] == caller["address"]
            assert "language" in caller or caller["function"] == "JavaCalls::call_helper"


def test_frames_that_await_deoptimization_are_right(java, shop):
    crash, expected = crash_and_oracle(shop(java, "warm", DEOPTIMIZE, *C2))
    assert java_frames(crash) == expected["current"]
    assert any(frame["inlined"] and "language" in frame for frame in crash["frames"])


def test_deep_stack_is_whole(shop):
    crash, expected = crash_and_oracle(shop(DEBIAN, "warm", "-Ddepth=900"))
    assert java_frames(crash) == expected["current"]
    assert names(crash).count("shop.Shop.deep") == 901


def test_frames_survive_a_smashed_native_stack(shop):
    crash, expected = crash_and_oracle(shop(DEBIAN, "cold", SMASH))
    assert java_frames(crash) == expected["current"] and not crash["stack_complete"]


def test_damaged_method_gives_a_note_and_no_name(shop):
    crash, expected = crash_and_oracle(shop(DEBIAN, "cold", DAMAGE))
    assert java_frames(crash) == expected["current"][:5]
    assert any("some Java frames are missing" in note for note in crash["notes"])


def test_process_that_was_already_running_has_frames(shop, start, watch):
    target = start(*shop(DEBIAN, "later"))
    watcher = watch(*QUIET, "-p", target.pid)
    target.go()
    found = names(watcher.wait_for("crash"))
    assert found[:3] == INNERMOST and found[-1] == "shop.Shop.main"


@pytest.mark.parametrize("program", [release(f"java-{n}", "bin/java") for n in (21, 25)])
def test_virtual_thread_has_its_frames_and_then_its_carriers(program, shop):
    crash, expected = crash_and_oracle(shop(program, "virtual"))
    assert java_frames(crash)[: len(expected["current"])] == expected["current"]
    assert names(crash)[-1] == "java.util.concurrent.ForkJoinWorkerThread.run"


@pytest.mark.parametrize("program", [release(name, "bin/java") for name in UNKNOWN])
def test_unknown_release_gives_native_frames_and_a_note(program, shop):
    crash = trace(*shop(program, "cold"), options=QUIET).crash
    assert java_frames(crash) == [] and "Java_shop_Shop_submit" in functions(crash)
    assert [note for note in crash["notes"] if "is a Java older than 11" in note]


def test_text_leads_with_the_users_line_and_folds_the_jvm(shop):
    text = trace_text(*shop(DEBIAN, "cold"), options=QUIET).split("CRASH")[1].split("Thread ")[0]
    assert "At Shop.java:18, in shop.Shop$Cart.price" in text
    assert re.search(r"#\d+ +shop.Shop\$Cart.total +Shop.java:22 +java\n", text)
    assert "frames of the interpreter" in text and "call_helper" not in text


def test_fault_in_compiled_code_names_only_what_is_certain(classes, tmp_path):
    flags = [*C2, "-XX:CompileCommand=dontinline,*Poke.poke", f"-XX:ErrorFile={tmp_path}/hs_err"]
    crash = trace(DEBIAN, *flags, "-cp", classes, "shop.Poke", options=QUIET).crash
    assert re.search(r"frame:\n# J \d+ c2 shop.Poke.poke", (tmp_path / "hs_err").read_text())
    assert [(name, line) for name, _, line in java_frames(crash)] == [
        ("shop.Poke.poke", None),
        ("shop.Poke.step", 19),
        ("shop.Poke.visit", 23),
        ("shop.Poke.main", 34),
    ]
    assert crash["frames"][0]["address"] == crash["frames"][1]["address"]
    assert crash["fault_address"] == "0x10" and crash["stack_complete"]


def test_jvm_in_a_container_has_frames(shop):
    script = (
        "mount -t tmpfs none /mnt; cd /mnt; mkdir upper work merged; "
        f"mount -t overlay none -o lowerdir={JDK},upperdir=upper,workdir=work merged; "
        '"$@" || true'
    )
    words = shop("merged/bin/java", "cold")
    crash, expected = crash_and_oracle(["unshare", "-mpf", "sh", "-ec", script, "sh", *words])
    assert crash["exe"] == "/mnt/merged/bin/java" and java_frames(crash) == expected["current"]


def test_daemon_stores_the_frames(shop, daemon):
    running = daemon()
    running.crash(*shop(DEBIAN, "cold"))
    assert names(running.ask("list")[0])[:3] == INNERMOST


def test_jstack_has_javas_frames_and_ustack_does_not(shop, cgroup):
    # A newer glibc's abort() can send the signal twice, from two places.
    script = """int sent; syscall::tgkill:entry /!sent/ {
        sent = 1; @both[jstack()] = count(); @native[ustack()] = count(); }"""
    records = records_of(script, "--cgroup", cgroup, *command(*shop(DEBIAN, "warm", *C2)))
    (both,), (native,) = aggregated(records, "@both"), aggregated(records, "@native")
    found = [frame for frame in both if frame.startswith("java`shop")]
    assert [frame.split()[0] for frame in found[:3]] == [f"java`{name}" for name in INNERMOST]
    assert found[-1].startswith("java`shop.Shop.main (Shop.java:")
    assert not set(found) & set(native)


def busy(java, classes, how, milliseconds, *flags):
    return [java, *flags, "-XX:-UsePerfData", "-cp", classes, "shop.Busy", how, milliseconds]


def test_profile_shares_time_between_inlined_methods(java, classes):
    result = profile(*busy(java, classes, "loops", 500))
    callers = [f"shop.Busy.{name}" for name in ("main", "work", "loops")]
    heavy, light = (result.count(*callers, f"shop.Busy.{name}") for name in ("heavy", "light"))
    assert nearly_all(heavy, result.count("shop.Busy.heavy"))
    assert abs(heavy / (heavy + light) - 0.75) < 0.05 + margin_of_chance(heavy + light)


@pytest.mark.parametrize("flags", [["-Xint"], C1, C2], ids=["interpreted", "c1", "c2"])
def test_profile_loses_no_caller_as_frames_are_built(java, classes, flags):
    result = profile(*busy(java, classes, "calls", 300, *flags))
    callers = ("JavaCalls::call_helper", "shop.Busy.main", "shop.Busy.work", "shop.Busy.calls")
    whole = result.where(lambda stack: ";".join(callers) in ";".join(stack))
    assert nearly_all(whole, result.count("shop.Busy.calls")) and whole > 20
    assert result.where(lambda stack: "[generated]" in "".join(stack)) < 10 + whole / 10


def test_profile_of_a_running_jvm_goes_through_stubs_and_native_code(classes, start):
    target = start(*busy(DEBIAN, classes, "library", 1000, "-Dwait=true"))
    profiler = Profiler("-p", target.pid)
    target.step()
    result = profiler.finish(signal.SIGINT)
    assert result.count("shop.Busy.main", "shop.Busy.library", "os::javaTimeNanos") > 0
    assert result.count("shop.Busy.library", "java.util.HashMap.computeIfAbsent") > 0
    assert result.complete() > 0.9
