"""Node's frames in crashes and profiles, against V8's own stack traces."""

import json
import os
import re
import signal
import subprocess
from urllib.parse import unquote

import pytest

from d_harness import aggregated, command, records_of
from daemons import enter
from harness import ROOT, TARGETS, build, contains_in_order, eventually, faulttrace, functions, run
from harness import trace, trace_text
from profiles import Profiler, margin_of_chance, nearly_all, profile
from versions import release, releases

pytest_plugins = ["daemon_fixtures"]

DEBIAN = "/usr/bin/node"
UNKNOWN = ["node-16"]
QUIET = ["--no-probes"]
SHOP, BUSY = (str(TARGETS / "node" / name) for name in ("shop.js", "busy.js"))
INNERMOST = ["price", "total", "till.ring", "größe𐐷", "deep"]
INTERPRETED, BASELINE = ["--jitless"], ["--always-sparkplug", "--no-opt"]


@pytest.fixture(params=releases("node", DEBIAN, "bin/node", UNKNOWN))
def node(request):
    return request.param


def spelling(name):
    """A name that comes from a symbol is computed at run time, and so is not read."""
    return "<anonymous>" if not name else None if name.startswith("[") else name


class Shop:
    def __init__(self, folder):
        self.addon = build("node/addon.c", "-shared", "-fPIC", name="addon.node")
        self.oracle = folder / "oracle"

    def words(self, node, how, *flags, script=SHOP, depth=2):
        settings = ["env", f"ORACLE={self.oracle}", f"DEPTH={depth}"]
        return [*settings, node, "--allow-natives-syntax", *flags, script, self.addon, how]

    def crash(self, *arguments, **options):
        return trace(*self.words(*arguments, **options), options=QUIET).crash

    def expected(self, worker=""):
        sites = json.loads(self.oracle.with_name(f"oracle{worker}").read_text())
        return [
            (spelling(name), unquote(file.removeprefix("file://")), line)
            for name, file, line in sites
            if file
        ]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def script_frames(thread):
    """All but those of built-in functions, which have no file."""
    frames = [frame for frame in thread["frames"] if frame.get("language") == "javascript"]
    return [(frame["function"], frame["file"], frame["line"]) for frame in frames if frame["file"]]


def names(thread):
    return [name for name, _, _ in script_frames(thread)]


def inlined(thread):
    frames = thread["frames"]
    return [frame["function"] for frame in frames if "language" in frame and frame["inlined"]]


def test_every_thread_has_the_frames_of_v8s_own_trace(node, shop):
    crash = shop.crash(node, "threads")
    assert script_frames(crash) == shop.expected() and not crash.get("notes")
    clerks = [thread for thread in crash["threads"] if "clerk" in names(thread)]
    expected = [shop.expected("1"), shop.expected("2")]
    assert [script_frames(thread) for thread in clerks] in (expected, expected[::-1])
    assert all(thread["stack_complete"] for thread in [crash, *clerks])


@pytest.mark.parametrize("how, flags", [("cold", BASELINE), ("promise", INTERPRETED)])
def test_frames_are_those_of_v8s_own_trace(node, shop, how, flags):
    crash = shop.crash(node, how, *flags)
    assert script_frames(crash) == shop.expected() and names(crash)[:5] == INNERMOST
    assert crash["stack_complete"] and not crash.get("notes")


@pytest.mark.parametrize(
    "how", ["turbofan", pytest.param("turbofan-deoptimised", marks=pytest.mark.arm64)]
)
def test_optimised_frames_have_lines_and_inlined_functions(node, shop, how):
    crash = shop.crash(node, how)
    assert script_frames(crash) == shop.expected() and "total" in inlined(crash)


@pytest.mark.parametrize("program", [release("node-22.8", "bin/node")])
def test_inlined_functions_are_found_wherever_their_array_lies(program, shop):
    """In about one run of 16, the array's length is in another block than its items."""
    for _ in range(64):
        assert script_frames(shop.crash(program, "turbofan")) == shop.expected()


@pytest.mark.parametrize("how", ["maglev", "maglev-deoptimised"])
@pytest.mark.parametrize("program", [release(f"node-{n}", "bin/node") for n in ("22.8", "24")])
def test_maglevs_frames_have_lines_and_inlined_functions(program, shop, how):
    crash = shop.crash(program, how, "--maglev", "--min-maglev-inlining-frequency=0")
    assert script_frames(crash) == shop.expected() and inlined(crash)


def test_lines_do_not_depend_on_an_earlier_trace(node, shop):
    found = script_frames(shop.crash(node, "unasked"))
    shop.crash(node, "cold")
    assert found[:5] == shop.expected()[:5]


def test_frames_stand_before_the_native_frame_that_runs_them(node, shop):
    crash = shop.crash(node, "nested")
    order = ["fault", "submit", *INNERMOST, "forEach", "calledBack", "napi_call_function", "submit"]
    assert contains_in_order(functions(crash), [*order, "nested"])
    assert script_frames(crash) == shop.expected()
    assert all(frame["module"] for frame in crash["frames"])


def test_deep_stack_is_whole(shop):
    crash = shop.crash(DEBIAN, "cold", depth=900)
    assert script_frames(crash) == shop.expected() and names(crash).count("deep") == 901


def test_lines_are_counted_as_v8_counts_them(node, shop, tmp_path):
    script = tmp_path / "a café" / "main.mjs"
    script.parent.mkdir()
    script.write_bytes(
        "\ufeff/* \u2028 \r \u2029 */\r\n\r\n"
        "import vm from 'vm';\r\n"
        f"import shop from '{SHOP}';\r\n"
        "const options = { filename: 'made.js', lineOffset: 40 };\r\n"
        "const made = vm.runInThisContext('\\n(f) => f(0) + 1', options);\r\n"
        f"{'// filler' * 20000}\r\n"
        "export default function start() { return made(shop.deep); }\r\n"
        "start();".encode()
    )
    found = script_frames(shop.crash(node, "nothing", script=script))
    assert found == shop.expected()
    assert found[5:7] == [("<anonymous>", "made.js", 42), ("start", str(script), 11)]


def test_function_with_many_captured_variables_has_its_name(node, shop, tmp_path):
    variables = [f"v{i}" for i in range(200)]
    script = tmp_path / "many.js"
    script.write_text(
        f"function many() {{ let {','.join(variables)}; keep = () => [{','.join(variables)}];\n"
        f"require('{SHOP}').deep(0); }}\nmany();"
    )
    for flags in [], BASELINE:
        found = script_frames(shop.crash(node, "nothing", *flags, script=script))
        assert found == shop.expected() and found[5] == ("many", str(script), 2)


def test_source_that_is_too_long_to_copy_costs_only_its_lines(shop, tmp_path):
    script = tmp_path / "bundle.js"
    script.write_text("// filler\n" * 200000 + f"require('{SHOP}').deep(0)")
    found = script_frames(shop.crash(DEBIAN, "nothing", script=script))
    assert found[5] == ("<anonymous>", str(script), None) and found[6:] == shop.expected()[6:]
    assert found[:5] == shop.expected()[:5]


def test_damaged_function_gives_a_note_and_no_name(node, shop):
    crash = shop.crash(node, "damage")
    assert script_frames(crash) == shop.expected()[:4]
    assert any("some JavaScript frames are missing" in note for note in crash["notes"])


def test_full_heap_has_the_function_that_filled_it(node, tmp_path):
    script = tmp_path / "hoard.js"
    script.write_text(
        "const kept = [];\n"
        "function hoard() { for (;;) kept.push(new Array(5000).fill(1)); }\n"
        "hoard();"
    )
    crash = trace(node, "--max-old-space-size=24", script, options=QUIET).crash
    assert crash["cause"]["kind"] == "out-of-memory"
    # Maglev records no line for an allocation.
    assert script_frames(crash)[0] in [("hoard", str(script), line) for line in (2, None)]
    assert script_frames(crash)[1] == ("<anonymous>", str(script), 3)


def test_overflow_of_the_native_stack_shows_the_recursion(node, tmp_path):
    script = tmp_path / "endless.js"
    script.write_text("function endless(n) { return endless(n + 1) + 1; }\nendless(0);")
    words = ["prlimit", "--stack=1000000", node, "--stack-size=100000", script]
    crash = trace(*words, options=QUIET).crash
    assert crash["cause"]["kind"] == "stack-overflow"
    assert "recursed at least" in crash["cause"]["summary"]
    assert names(crash)[:1000] == ["endless"] * 1000


def test_uncaught_exception_has_the_frames_of_the_throw(node, tmp_path):
    script = tmp_path / "throw.js"
    script.write_text("function pay(card) {\n  return card.number;\n}\npay(null);")
    crash = trace(node, script, options=QUIET).crash
    assert crash["cause"]["kind"] == "uncaught-exception"
    assert script_frames(crash)[0] == ("pay", str(script), 2)
    assert names(crash).count("pay") == 1 and script_frames(crash)[1][1:] == (str(script), 4)


def test_process_that_was_already_running_has_frames(shop, start, watch):
    target = start(*shop.words(DEBIAN, "later"))
    watcher = watch(*QUIET, "-p", target.pid)
    target.go()
    assert script_frames(watcher.wait_for("crash")) == shop.expected()


def test_live_stack_has_frames(node, shop, start):
    target = start(*shop.words(node, "later"))

    def frames():
        record = json.loads(faulttrace("stacks", "--json", "-p", target.pid).stdout)
        return script_frames(record["threads"][0])

    found = eventually(lambda: "readSync" in str(found := frames()) and found, "it reads")
    assert found[1] == ("later", SHOP, 91) and found[-1][1] == "node:internal/main/run_main_module"


@pytest.mark.parametrize("program", [release(name, "bin/node") for name in UNKNOWN])
def test_unknown_release_gives_native_frames_and_a_note(program, shop):
    crash = shop.crash(program, "cold")
    assert script_frames(crash) == [] and functions(crash)[:2] == ["fault", "submit"]
    assert [note for note in crash["notes"] if "has V8 9.4, which this faulttrace does not" in note]


def test_text_leads_with_the_users_line_and_folds_node(shop):
    text = trace_text(*shop.words(DEBIAN, "cold"), options=QUIET)
    assert f"At {SHOP}:25, in price\n" in text
    assert re.search(r"#\d+ +total +shop.js:31 +javascript\n", text)
    assert "frames of the interpreter" in text and "Execution::Call" not in text


def test_script_that_only_a_container_had_has_lines(shop):
    script = f'mount -t tmpfs none /mnt; cp {SHOP} /mnt; "$@" || true'
    words = shop.words(DEBIAN, "cold", script="/mnt/shop.js")
    crash = trace("unshare", "-mpf", "sh", "-ec", script, "sh", *words, options=QUIET).crash
    assert script_frames(crash) == shop.expected()


def test_daemon_tells_two_scripts_bugs_apart_in_a_storm(daemon, tmp_path):
    for bug in "first", "other":
        text = f"function {bug}() {{ process.abort(); }}\n{bug}(); // {os.urandom(100000).hex()}"
        (tmp_path / f"{bug}.js").write_text(text)  # long, so that a few fill the queue
    running = daemon(analysis={"timeout": "10m", "queue": "1m"})
    running.crash(DEBIAN, tmp_path / "first.js")
    assert script_frames(running.ask("list")[0])[0] == ("first", str(tmp_path / "first.js"), 1)
    os.kill(running.worker(), signal.SIGSTOP)
    bugs = {}
    # Twice what fills the queue, since the last few may arrive after the worker has gone on.
    for bug in ["first", "other"] * 10:
        words = [*enter(running.cgroup), DEBIAN, tmp_path / f"{bug}.js"]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
            bugs[process.pid] = bug
    os.kill(running.worker(), signal.SIGCONT)
    running.wait_for("crashes_total", 1 + len(bugs))
    copied = [crash for crash in running.ask("list") if "storm" in str(crash["notes"])]
    assert len(copied) >= 2, "it takes two in a row for one to be mistaken for the other"
    assert [names(crash)[0] for crash in copied] == [bugs[crash["pid"]] for crash in copied]


def test_jstack_has_the_scripts_frames_and_ustack_does_not(shop, cgroup):
    script = """syscall::openat:entry /basename(copyinstr(arg1)) == "oracle"/
        { @both[jstack()] = count(); @native[ustack()] = count(); }"""
    records = records_of(script, "--cgroup", cgroup, *command(*shop.words(DEBIAN, "cold")))
    (both,), (native,) = aggregated(records, "@both"), aggregated(records, "@native")
    found = [frame for frame in both if frame.startswith("javascript`")]
    expected = [f"javascript`{name} ({file}:{line})" for name, file, line in shop.expected()]
    assert found[-len(expected) :] == expected and not set(found) & set(native)


def test_profile_shares_time_between_functions(node):
    result = profile(node, BUSY, "loops", 500)
    heavy, light = (result.count("work", "loops", name) for name in ("heavy", "light"))
    assert nearly_all(heavy, result.count("heavy"))
    assert abs(heavy / (heavy + light) - 0.75) < 0.05 + margin_of_chance(heavy + light)


@pytest.mark.parametrize("flags", [INTERPRETED, BASELINE, []], ids=["bytecode", "baseline", "all"])
def test_profile_loses_no_caller_as_frames_are_built(node, flags):
    result = profile(node, *flags, BUSY, "calls", 300)
    whole = result.where(lambda stack: "work;calls;fibonacci" in ";".join(stack))
    assert nearly_all(whole, result.count("fibonacci")) and whole > 20
    assert result.where(lambda stack: "[generated]" in "".join(stack)) < 10 + whole / 10


def test_profile_of_a_running_process_goes_through_built_in_and_native_code(node, start):
    script = f"fs.writeSync(1, 'waiting\\n'); fs.readSync(0, Buffer.alloc(1)); require('{BUSY}')"
    target = start(node, "-e", script, "busy", "library", 500)
    profiler = Profiler("-p", target.pid)
    target.step()
    result = profiler.finish(signal.SIGINT)
    assert result.count("work", "library", "sort", "<anonymous>") > 0
    assert result.count("work", "library", "v8::internal::JsonStringify") > 0
    assert result.complete() > 0.9


def test_samples_learn_the_lines_of_a_source_that_is_too_long_for_one(tmp_path, cgroup):
    script = tmp_path / "bundle.js"
    script.write_text("// filler\n" * 50000 + (TARGETS / "node/busy.js").read_text())
    clause = "profile-97 /pid == $target/ { @[jstack()] = count(); }"
    records = records_of(clause, "--cgroup", cgroup, *command(DEBIAN, script, "loops", 700))
    lines = re.findall(rf"javascript`(\w+) \({script}:(\d+)\)", json.dumps(records))
    assert {("heavy", "50003"), ("loops", "50018")} <= set(lines)
    assert all(50002 <= int(line) <= 50005 for name, line in lines if name == "heavy")


@pytest.mark.versions
def test_sizes_are_those_of_the_releases():
    run(ROOT / "tools/v8-tables", "--check")
