"""Frames of Ruby, PHP and Perl, against each runtime's own account of the same stack."""

import os
import signal
import subprocess

import pytest

from d_harness import aggregated, command, records_of
from daemons import enter
from harness import contains_in_order, trace, trace_text
from profiles import profile
from shop import QUIET, SCRIPTS, Shop
from versions import frames_marks, release, releases

pytest_plugins = ["daemon_fixtures"]

UNKNOWN = {
    "ruby-2.7": "is Ruby 2.7",
    "php-7.4": "is a PHP older than 8.0",
    "perl-5.22": "is Perl 5.22",
}
KILL = {
    "ruby": ["--disable-gems", "-e", "Process.kill(:SEGV, $$); sleep 10"],
    "php": ["-r", "posix_kill(getmypid(), 11);"],
    "perl": ["-e", "kill SEGV => $$"],
}


def programs(*languages, without=()):
    without = [*UNKNOWN, *without]
    return [
        pytest.param(*each.values, marks=each.marks, id=each.id.replace("debian", language))
        for language in languages
        for each in releases(language, f"/usr/bin/{language}", f"bin/{language}", without)
    ]


@pytest.fixture(params=programs("ruby", "php", "perl"))
def shop(request, tmp_path):
    return Shop(request.param, tmp_path)


@pytest.mark.parametrize("how", ["fault", "callback", "deep"])
def test_frames_are_those_of_the_runtimes_traceback(shop, how):
    crash = shop.crash(how)
    assert [shop.from_fault(crash)] == shop.told()
    assert not crash.get("notes")


@pytest.mark.arm64
@pytest.mark.parametrize("program", programs("ruby", "perl"))
def test_every_thread_has_its_frames(program, tmp_path):
    shop = Shop(program, tmp_path)
    crash = shop.crash("threads")
    *others, own = shop.told()
    assert shop.from_fault(crash) == own and len(others) == 3
    assert sorted(filter(None, map(shop.frames, crash["threads"]))) == sorted(others)
    assert not crash.get("notes")


@pytest.mark.arm64
@pytest.mark.parametrize("program", programs("ruby", "php", without=["php-8.0"]))
def test_fiber_has_its_frames(program, tmp_path):
    shop = Shop(program, tmp_path)
    assert [shop.from_fault(shop.crash("fiber"))] == shop.told()


@pytest.mark.parametrize("program", programs("ruby", "php", "perl", without=["php-8.0", "php-8.1"]))
def test_forked_worker_has_frames(program, tmp_path):
    shop = Shop(program, tmp_path)
    assert [shop.from_fault(shop.crash("forked"))] == shop.told()


@pytest.mark.parametrize("program", programs("perl"))
def test_perls_lexical_subs_and_formats_have_names(program, tmp_path):
    shop = Shop(program, tmp_path)
    assert [shop.from_fault(shop.crash("lexical"))] == shop.told()
    # caller() dies in a format.
    script = 'format STDOUT =\n@<\nunpack "p", pack "J", 8\n.\nwrite'
    crash = trace(program, "-e", script, options=QUIET).crash
    assert shop.names(crash) == ["main::STDOUT", "main"]


@pytest.mark.parametrize("program", programs("perl"))
def test_perls_frames_are_on_the_right_side_of_a_sub_in_c(program, tmp_path):
    frames = Shop(program, tmp_path).crash("callback")["frames"]
    names = ["Util.so" if "Util.so" in str(f["module"]) else f["function"] for f in frames]
    wanted = ["main::FETCH", "Perl_call_sv", "main::__ANON__", "Util.so", "main::callback", "main"]
    assert contains_in_order(names, [*wanted, "perl_run"]), names


@pytest.mark.parametrize("language", [pytest.param(x, marks=frames_marks(x)) for x in SCRIPTS])
def test_interpreter_in_a_container_has_frames(language, tmp_path):
    shop = Shop(f"/usr/bin/{language}", tmp_path)
    script = (
        "mount -t tmpfs none /mnt; cd /mnt; mkdir upper work usr; "
        "mount -t overlay none -o lowerdir=/usr,upperdir=upper,workdir=work usr; "
        'mount --bind usr /usr; "$@" || true'
    )
    steps = ["unshare", "-mpf", "sh", "-ec", script, "sh", *shop.command("fault")]
    assert [shop.from_fault(trace(*steps, options=QUIET, env=shop.env).crash)] == shop.told()


def test_process_that_was_already_running_has_frames(shop, start, watch):
    target = start(*shop.command("later"), env=shop.env)
    watcher = watch(*QUIET, "-p", target.pid)
    target.go()
    assert [shop.from_fault(watcher.wait_for("crash"))] == shop.told()


def test_text_leads_with_the_users_line(shop):
    text = trace_text(*shop.command("fault"), options=QUIET, env=shop.env).split("CRASH")[1]
    file, line, _ = shop.told()[0][0]
    assert f"At {file}:{line}, in " in " ".join(" ".join(text.splitlines()[:7]).split())
    assert "frames of the interpreter" in text


def test_profile_has_the_scripts_functions(shop):
    result = profile(*shop.command("busy"), env=shop.env)
    busy, spin = shop.spelled("busy"), shop.spelled("spin")
    assert result.count(busy, spin) > 0.9 * result.count(busy) > 0.2 * result.total, result


def test_jstack_has_the_scripts_frames(shop, cgroup):
    script = "syscall::getppid:entry { @[jstack()] = count(); }"
    steps = command(*shop.command("parent"))
    stacks = aggregated(records_of(script, "--cgroup", cgroup, *steps, env=shop.env), "@")
    told = shop.told()[0]
    wanted = [f"{shop.language}`{name} ({file}:{line})" for file, line, name in told if file]
    assert any(contains_in_order(stack, wanted) for stack in stacks), stacks


@pytest.mark.parametrize("program", [release(n, f"bin/{n.split('-')[0]}") for n in UNKNOWN])
def test_unknown_release_gives_native_frames_and_a_note(program, tmp_path):
    crash = trace(program, *KILL[os.path.basename(program)], options=QUIET).crash
    assert crash["frames"] and not [frame for frame in crash["frames"] if "language" in frame]
    assert [note for note in crash["notes"] if UNKNOWN[program.split("/")[-3]] in note]


def test_script_that_dies_at_once_has_its_line(shop):
    steps = ["sh", "-c", '"$@"; true', "sh", shop.program, *KILL[shop.language]]
    assert shop.frames(trace(*steps, options=QUIET).crash)[-1][1] == 1


@pytest.mark.parametrize("language", [pytest.param(x, marks=frames_marks(x)) for x in SCRIPTS])
def test_daemon_tells_two_scripts_bugs_apart_in_a_storm(daemon, language):
    script = {
        "ruby": "def NAME = (Process.kill(:SEGV, $$); sleep); NAME",
        "php": "function NAME() { posix_kill(getmypid(), 11); } NAME();",
        "perl": "sub NAME { kill SEGV => $$ } NAME()",
    }[language]
    program = [f"/usr/bin/{language}", *KILL[language][:-1]]
    running = daemon(analysis={"timeout": "10m", "queue": "2m" if language == "ruby" else "1m"})
    running.crash(*program, KILL[language][-1])
    os.kill(running.worker(), signal.SIGSTOP)
    bugs = {}
    for name in ["first", "other"] * {"ruby": 12, "php": 15, "perl": 50}[language]:
        steps = [*enter(running.cgroup), *program, script.replace("NAME", name)]
        with subprocess.Popen(steps, stderr=subprocess.DEVNULL) as process:
            bugs[process.pid] = name
    os.kill(running.worker(), signal.SIGCONT)
    running.wait_for("crashes_total", 1 + len(bugs))
    copied = [each for each in running.ask("list", "--limit", 200) if "storm" in str(each["notes"])]
    assert {bugs[crash["pid"]] for crash in copied} == {"first", "other"}
    for crash in copied:
        names = [frame["function"] for frame in crash["frames"] if "language" in frame]
        assert bugs[crash["pid"]] in [name.removeprefix("main::") for name in names]
