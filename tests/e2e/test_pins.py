"""[watch] pin: the crash hooks outlive the daemon, and each death is reported once."""

import ctypes
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from daemons import FAULTTRACED, Daemon, crashers, enter, run_in
from harness import TIMEOUT, build, copy, eventually, faulttrace, functions, run, stop_all_threads

pytest_plugins = ["daemon_fixtures", "pin_fixtures"]

KEPT = "Its pinned hooks kept deaths by a signal"
BLIND = "was down, and saw no crashes"


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait()


def settle(daemon, bpffs):
    """Until the earlier daemons' deaths are all stored, and their pins are gone."""
    eventually(lambda: len(bpffs.sets()) == 1, "one set of hooks is left")
    assert daemon.process.poll() is None, daemon.log()


def gaps(daemon):
    return faulttrace("crashes", "top", "--json", "--store", daemon.store).stderr.decode()


def refusal(bpffs, public_dir, cgroup, pin):
    other = Daemon(public_dir, cgroup, watch={"pin": pin})
    command = [*bpffs.wrapper, FAULTTRACED, "--config", other.config]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 1
    return result.stderr


def bpf(command, *words):
    attributes = (ctypes.c_uint64 * len(words))(*words)
    number = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
    result = ctypes.CDLL(None).syscall(number, command, attributes, ctypes.sizeof(attributes))
    assert result >= 0
    return result


def change_label(bpffs, word, value):
    """As if another version had written it. The words are those of struct pinned_label."""
    (path,) = bpffs.entries("*-label")
    name, key = ctypes.create_string_buffer(bytes(path)), ctypes.c_uint32()
    label = (ctypes.c_uint64 * 64)()
    fd = bpf(7, ctypes.addressof(name), 0)  # BPF_OBJ_GET
    bpf(1, fd, ctypes.addressof(key), ctypes.addressof(label), 0)  # BPF_MAP_LOOKUP_ELEM
    label[word] = value
    bpf(2, fd, ctypes.addressof(key), ctypes.addressof(label), 0)  # BPF_MAP_UPDATE_ELEM
    os.close(fd)


@pytest.mark.kernel
def test_deaths_while_the_daemon_is_dead_are_reported_in_full(pinned, bpffs, cgroup, start):
    running = pinned()
    old, victim = (start(*enter(cgroup), crashers(), "say", name, "words") for name in "ab")
    kill(running)
    old.finish()
    victim.close()
    run_in(cgroup, crashers(), "threaded", 1)
    running.start()
    settle(running, bpffs)

    new, killed, asserted = running.ask("list")
    assert functions(new)[0] == "looping_bug" and new["stack_complete"]
    assert new["argv"] == [str(crashers()), "threaded", "1"] and len(new["threads"]) == 1
    assert (killed["pid"], killed["sender"]["pid"]) == (victim.pid, os.getpid())
    assert asserted["cause"]["kind"] == "assertion" and "fail" in functions(asserted)
    assert asserted["argv"] == [str(crashers()), "say", "a", "words"] and not asserted["notes"]
    assert KEPT in gaps(running) and BLIND not in gaps(running)


@pytest.mark.parametrize("stop", [kill, Daemon.stop])
def test_restarts_during_a_crash_loop_miss_nothing_and_repeat_nothing(pinned, bpffs, cgroup, stop):
    running = pinned()
    script = 'n=0; until [ -e "$1" ]; do "$0" loop 2; n=$((n + 2)); sleep 0.01; done; echo $n'
    done = running.directory / "done"
    command = [*enter(cgroup), "sh", "-c", script, crashers(), done]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as loop:
        try:
            for _ in range(2):
                eventually(lambda: running.metric("crashes_total"), "it has stored one")
                stop(running)
                running.start()
        finally:
            done.touch()
        made = int(loop.stdout.read())
    settle(running, bpffs)
    assert running.stop() == 0
    assert running.total() == made


def hold_up_worker(daemon):
    daemon.crash(crashers(), "loop", 1)
    worker = daemon.worker()
    os.kill(worker, signal.SIGSTOP)
    return os.pidfd_open(worker)


def wait_until_read(daemon, cgroup, start):
    """Records are read in order, so all earlier deaths are now in the daemon's queue."""
    for _ in range(3):
        start(*enter(cgroup), crashers(), "say", "a", "b")
    daemon.wait_for("watched_processes", 3)


@pytest.mark.parametrize("buffer, count", [("32m", 5), ("1m", 60)])
def test_deaths_that_were_read_but_not_stored_survive_a_sigkill(
    pinned, bpffs, cgroup, start, buffer, count
):
    running = pinned({"buffer": buffer})
    worker = hold_up_worker(running)
    try:
        run_in(cgroup, crashers(), "loop", count)
        wait_until_read(running, cgroup, start)
        kill(running)
    finally:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(worker, signal.SIGKILL)
        os.close(worker)
    running.start()
    settle(running, bpffs)
    assert running.total() == count + 1 and running.metric("crashes_total") == count
    # A small buffer gives up the oldest captures for new ones, and keeps only who died of what.
    crashes = running.ask("list", "--limit", 100)
    bare = [crash for crash in crashes if "looping_bug" not in functions(crash)]
    assert bool(bare) == (buffer == "1m")
    assert all(crash["signal"] == "SIGSEGV" and crash["notes"] for crash in bare)


def test_store_takes_a_death_once_though_the_pin_forgot_that_it_has(pinned, bpffs, cgroup):
    """As after a SIGKILL just after the commit."""
    running = pinned()
    running.stop()
    run_in(cgroup, crashers(), "loop", 3)
    # A second name keeps each object, so that the same set can be put back.
    for path in bpffs.entries("faulttrace-1-*"):
        os.link(path, path.with_name("kept-" + path.name))
    running.start()
    settle(running, bpffs)
    running.stop()
    ids = [crash["id"] for crash in running.ask("list")]
    for path in bpffs.entries("kept-*"):
        path.rename(path.with_name(path.name.removeprefix("kept-")))
    bpffs.entries("*-settled")[0].unlink()
    running.start()
    settle(running, bpffs)
    assert len(ids) == 3 and [crash["id"] for crash in running.ask("list")] == ids


def test_only_files_that_are_still_the_same_give_names(pinned, bpffs, cgroup, public_dir, start):
    # As from a container, the daemon reaches them only through a live process's root.
    folder = public_dir / "hidden"
    folder.mkdir()
    run(*bpffs.wrapper, "mount", "-t", "tmpfs", "none", folder)
    start(*enter(cgroup), "unshare", "--mount", crashers(), "say", "a", "b")
    running = pinned()
    running.stop()
    gone, overwritten, kept = (copy(crashers(), folder, name) for name in "abc")
    for program in (gone, overwritten, kept):
        run_in(cgroup, program, "loop", 1)
    gone.unlink()
    copy(build("simple.c"), folder, "a")
    overwritten.write_bytes(build("simple.c").read_bytes())
    running.start()
    settle(running, bpffs)
    named, *others = running.ask("list")
    assert functions(named)[0] == "looping_bug" and len(others) == 2
    for crash in others:
        top = crash["frames"][0]
        assert (top["function"], top["module"]) == (None, crash["exe"]) and top["offset"]
        assert any(crash["exe"] in note and "no names" in note for note in crash["notes"])


def code_of(pid):
    mapping = Path(f"/proc/{pid}/maps").read_text().split(" r-xp ")[0].split("\n")[-1]
    first, last = (int(address, 16) for address in mapping.split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), last - first, first)


def start_and_arm(pinned, target):
    original = code_of(target.pid)
    running = pinned({"probes": "test:text"})
    eventually(lambda: code_of(target.pid) != original, "the probe is armed")
    return running, original


@pytest.mark.kernel
def test_no_breakpoint_outlives_the_daemon(pinned, bpffs, cgroup, start):
    target = start(*enter(cgroup), crashers(), "say", "a", "words")
    running, original = start_and_arm(pinned, target)
    kill(running)
    eventually(lambda: code_of(target.pid) == original, "the probe is disarmed")
    assert bpffs.entries("*-hook-*")


def test_earlier_daemons_probe_events_are_left_out_with_a_note(pinned, bpffs, cgroup, start):
    target = start(*enter(cgroup), crashers(), "say", "a", "words")
    running, _ = start_and_arm(pinned, target)
    stop_all_threads(running.process.pid)
    target.finish()
    kill(running)
    settle(running.start(), bpffs)
    (crash,) = running.ask("list")
    assert "probe" not in [event["type"] for event in crash["timeline"]]
    assert crash["notes"] == ["its probes' events ended with the daemon that had armed them"]


@pytest.mark.release_only
def test_long_gap_keeps_room_for_crashes_and_counts_what_it_loses(pinned, bpffs, cgroup):
    running = pinned({"buffer": "1m"})
    running.stop()
    # Each exec takes 8 KiB of the lifecycle stream.
    script = 'for i in $(seq 900); do /bin/true "$0"; done'
    run_in(cgroup, "sh", "-c", script, "x" * 8192)
    run_in(cgroup, crashers(), "loop", 100)
    running.start()
    settle(running, bpffs)
    assert running.total() == 100
    first = running.ask("list", "--limit", 100)[-1]
    assert first["argv"] == [str(crashers()), "loop", "100"] and "looping_bug" in functions(first)
    lost = re.findall(r'lost_records_total{stream="(\w+)"} [1-9]', running.get("/metrics")[1])
    assert lost == ["lifecycle", "crashes"] and "had no room for" in running.log()


def test_new_target_takes_over_after_the_old_ones_deaths(pinned, bpffs, cgroup):
    old, new = cgroup / "old", cgroup / "new"
    old.mkdir(), new.mkdir()
    running = pinned({"cgroup": old})
    running.stop()
    run_in(old, crashers(), "loop", 2)
    running.configure(watch={"cgroup": new, "buffer": "2m", "output": "true"})
    running.start()
    settle(running, bpffs)
    run_in(old, crashers(), "loop", 1)
    running.crash(crashers(), "loop", 4, count=4, cgroup=new)
    assert running.stop() == 0 and running.total() == 6


def test_reload_changes_moves_and_drops_the_pin(pinned, bpffs, cgroup):
    running = pinned()
    running.reload(watch={"history": 8})
    eventually(lambda: bpffs.sets() == {"2"}, "the first set is gone")
    running.reload(watch={"pin": running.directory / "plain"})
    assert "is not on a bpffs" in running.log() and bpffs.sets() == {"2"}

    moved = bpffs.place / "deeper/pin"
    running.reload(watch={"pin": moved})
    eventually(lambda: not bpffs.seen(bpffs.pin).exists(), "the first folder is gone")
    running.crash(crashers(), "loop", 1)
    kill(running)
    run_in(cgroup, crashers(), "loop", 2)
    running.start()
    del running.sections["watch"]["pin"]
    running.reload(watch={})
    eventually(lambda: not bpffs.seen(moved).exists(), "the second folder is gone")
    assert running.stop() == 0 and running.total() == 3


def test_restart_that_drops_the_pin_reads_and_removes_it(pinned, bpffs, cgroup):
    running = pinned()
    kill(running)
    run_in(cgroup, crashers(), "loop", 2)
    del running.sections["watch"]["pin"]
    running.configure()
    running.start()
    run_in(cgroup, crashers(), "loop", 3)
    eventually(lambda: not bpffs.seen(bpffs.pin).exists(), "the folder is gone")
    assert running.stop() == 0 and running.total() == 5 and "no longer names" in running.log()


def test_incompatible_pin_is_replaced_and_still_gives_names_and_signals(pinned, bpffs, cgroup):
    running = pinned()
    running.stop()
    run_in(cgroup, crashers(), "loop", 2)
    change_label(bpffs, 1, 0)  # format
    change_label(bpffs, 15, 7)  # unkept_deaths
    running.start()
    settle(running, bpffs)
    assert "is incompatible, and has been replaced" in running.log()
    for crash in running.ask("list"):
        assert (crash["comm"], crash["signal"], crash["frames"]) == ("crashers", "SIGSEGV", [])
        assert any("incompatible" in note for note in crash["notes"])
    assert running.total() == 2 and "had no room for up to 7" in gaps(running)

    running.stop()
    change_label(bpffs, 0, 0)  # magic
    running.start()
    assert "any crashes that it held are lost" in running.log() and BLIND in gaps(running)
    running.crash(crashers(), "loop", 1)


@pytest.mark.parametrize("removed", ["pin", "cgroup"])
def test_top_claims_no_hooks_that_were_removed_or_blind(pinned, bpffs, cgroup, removed):
    running = pinned()
    running.stop()
    if removed == "pin":
        run("rm", "-r", bpffs.seen(bpffs.pin))
    else:
        cgroup.rmdir(), cgroup.mkdir()
    running.start()
    assert BLIND in gaps(running) and KEPT not in gaps(running)


def test_folder_must_be_ours_alone_and_others_entries_stay(pinned, bpffs, public_dir, cgroup):
    bpffs.seen(bpffs.pin).mkdir(0o700)
    bpffs.seen(bpffs.pin / "theirs").mkdir()
    running = pinned()
    entries = bpffs.entries()
    assert "in use by another faulttraced" in refusal(bpffs, public_dir, cgroup, bpffs.pin)
    assert bpffs.entries() == entries

    plain = public_dir / "plain/pin"
    assert "is not on a bpffs" in refusal(bpffs, public_dir, cgroup, plain)
    assert not plain.parent.exists()
    bpffs.seen(bpffs.place / "open").mkdir()
    bpffs.seen(bpffs.place / "open").chmod(0o777)
    assert "other users may change" in refusal(bpffs, public_dir, cgroup, bpffs.place / "open")

    del running.sections["watch"]["pin"]
    running.reload(watch={})
    eventually(lambda: [path.name for path in bpffs.entries()] == ["theirs"], "only theirs is left")
