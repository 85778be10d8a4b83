"""Java's frames in crashes and profiles, against Java's own stack traces and the JVM's log."""

import re

import pytest

from harness import JDK, TARGETS, build, contains_in_order, functions, run, trace, trace_text
from versions import release, releases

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
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = (TARGETS / "java").glob("*.java")
    run(f"{JDK}/bin/javac", "-encoding", "utf8", "--release", "8", "-d", folder, *sources)
    return folder


@pytest.fixture
def shop(classes, tmp_path):
    includes = [f"-I{JDK}/include", f"-I{JDK}/include/linux"]
    library = build("java/native.c", "-shared", "-fPIC", *includes, name="native.so")
    common = [f"-XX:ErrorFile={tmp_path}/hs_err", "-XX:-UsePerfData", "-cp", classes]
    return lambda java, how, *flags: [java, *common, *flags, "shop.Shop", library, how]


def java_frames(thread):
    frames = [frame for frame in thread["frames"] if frame.get("language") == "java"]
    return [(frame["function"], frame["file"], frame["line"]) for frame in frames]


def names(thread):
    return [name for name, _, _ in java_frames(thread)]


def crash_and_oracle(command):
    """Java's stacks by thread. It hides a lambda's own class only in the current one."""
    result, stacks = trace(*command, options=QUIET), {}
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


@pytest.mark.parametrize("flags, compiler", [(C1, "c1"), (C2, "c2")], ids=["c1", "c2"])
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
