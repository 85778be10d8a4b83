"""The store: its cap, what it gives up, what it survives, and who may read it."""

import grp
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import pytest

from daemons import FAULTTRACED, counts, crashers, crashes, enter
from harness import (
    ROOT,
    TIMEOUT,
    build,
    copy,
    eventually,
    faulttrace,
    faulttrace_as_nobody,
    faulttrace_capped,
    functions,
    parse_records,
    run,
)

pytest_plugins = ["daemon_fixtures"]

VERSION_1 = ROOT / "tests" / "fixtures" / "store-version-1"


@contextmanager
def largest_size(running):
    sizes, done = [0], threading.Event()

    def measure():
        while not done.wait(0.001):
            sizes[0] = max(sizes[0], running.size())

    thread = threading.Thread(target=measure)
    thread.start()
    try:
        yield sizes
    finally:
        done.set()
        thread.join()


def assert_consistent(running):
    assert running.sql("PRAGMA integrity_check") == [("ok",)]
    assert running.sql("SELECT signature, count, row_count FROM groups ORDER BY 1") == running.sql(
        "SELECT signature, sum(count), count(*) FROM crashes GROUP BY 1 ORDER BY 1"
    )
    assert running.sql("SELECT seq FROM samples ORDER BY 1") == running.sql(
        "SELECT seq FROM crashes WHERE sample ORDER BY 1"
    )


def test_loop_keeps_to_the_quota_and_evicts_no_rare_crash(daemon):
    running = daemon(store={"max_size": "256k"})
    with largest_size(running) as largest:
        running.crash(build("simple.c"))
        running.crash(crashers(), "loop", 1000, count=1000)
    assert 0 < largest[0] <= 256 << 10
    loop, rare = running.ask("top")
    assert (loop["count"], rare["count"], running.metric("evicted_crashes_total")) == (1000, 1, 0)
    for group, function in ((rare, "read_y"), (loop, "looping_bug")):
        (shown,) = running.ask("show", group["signature"])
        assert shown["sample"] and functions(shown)[0] == function
    assert sum(crash["count"] for crash in running.ask("list")) == 1001
    assert_consistent(running)


def test_loop_takes_nothing_from_a_store_that_is_full_of_rare_crashes(daemon):
    running = daemon(store={"max_size": "256k"})
    with largest_size(running) as largest:
        # In a crowded queue, crashes with one stack are stored as one bug.
        for first in range(1, 121, 10):
            running.crash(crashers(), "bugs", 10, first, count=10)
        running.crash(crashers(), "loop")
        before, evicted = counts(running.ask("top")), running.metric("evicted_crashes_total")
        running.crash(crashers(), "loop", 500, count=500)
    after = counts(running.ask("top"))
    assert largest[0] <= 256 << 10 and evicted > 0 and len(before) + evicted == 121
    assert after.keys() == before.keys() and sum(after.values()) == len(before) + 500
    newest = running.ask("list", "--kind", "assertion")[0]
    assert "bug_120" in newest["cause"]["message"]
    assert_consistent(running)


def test_long_loop_is_folded_with_room_to_spare_and_a_lower_cap_shrinks_the_files(daemon):
    running = daemon()
    running.crash(crashers(), "loop", 1400, count=1400)
    listed = running.ask("list")
    assert len({crash["id"] for crash in listed}) == len(listed) < 1300
    assert sum(crash["count"] for crash in listed) == 1400
    assert sum(crash["sample"] for crash in listed) == 5 and running.size() > 1 << 20
    running.reload(store={"max_size": "512k"})
    assert running.size() <= 512 << 10
    running.crash(build("simple.c"))
    assert [group["count"] for group in running.ask("top")] == [1400, 1]
    assert_consistent(running)


def test_sigkill_at_any_moment_loses_nothing_that_was_stored(daemon):
    running, chance, stored = daemon(store={"max_size": "1m"}), random.Random(1), 0
    with subprocess.Popen([*enter(running.cgroup), crashers(), "loop", "100000000"]) as loop:
        try:
            for _ in range(6):
                eventually(lambda: running.metric("crashes_total"), "it has stored a crash")
                time.sleep(chance.random() / 5)
                announced = running.metric("crashes_total")
                running.close()
                assert running.total() >= stored + announced
                stored = running.total()
                assert_consistent(running)
                running.start()
        finally:
            loop.kill()


def test_sigkill_while_the_store_is_being_made_leaves_one_that_works(daemon):
    running, chance = daemon(), random.Random(2)
    for _ in range(4):
        running.close()
        shutil.rmtree(running.store)
        with subprocess.Popen([*running.command, running.config]) as first:
            while not (running.store / "crashes.db").exists() and first.poll() is None:
                time.sleep(0.0005)
            time.sleep(chance.random() / 200)
            first.kill()
        running.start().crash(crashers(), "loop")
        assert running.total() == 1
        assert_consistent(running)


@pytest.fixture
def small_disk(public_dir, start):
    """A file system in a mount namespace of its own, as the command to enter that and its path."""
    place = public_dir / "disk"
    place.mkdir()
    script = f"mount -t tmpfs -o size=1m none {place} && echo waiting && read end"
    holder = start("unshare", "-m", "sh", "-c", script)
    return ["nsenter", "-m", "-t", str(holder.pid)], place


def test_full_disk_only_delays_crashes(daemon, small_disk):
    inside, disk = small_disk
    running = daemon(store={"path": disk / "store"}, wrapper=inside)

    def fill():
        subprocess.run([*inside, "sh", "-c", f"cat /dev/zero >>{disk}/filler"], capture_output=True)

    def total():
        result = faulttrace("crashes", "top", "--json", "--store", running.store, wrapper=inside)
        return sum(counts(parse_records(result.stdout)).values())

    running.crash(build("simple.c"))
    running.stop()
    fill()
    running.start()
    fill()
    running.crash(crashers(), "loop", 3000, count=3000)
    assert running.metric("store_errors_total") and running.metric("unstored_crashes")
    assert "make room" in running.log() and running.get("/healthz")[0] == 200 and total() >= 1
    run(*inside, "mount", "-o", "remount,size=32m", disk)
    running.wait_for("unstored_crashes", 0)
    assert total() == 3001 and running.metric("dropped_crashes_total") == 0


def test_crashes_on_a_full_disk_outlive_sigkill_once_each(daemon, small_disk):
    inside, disk = small_disk
    running = daemon(store={"path": disk / "store"}, wrapper=inside)
    for _ in range(2):
        subprocess.run([*inside, "sh", "-c", f"cat /dev/zero >>{disk}/filler"], capture_output=True)
        running.crash(crashers(), "loop", 30, count=30)
        assert running.metric("unstored_crashes") and "not on disk" not in running.log()
        running.close()
        running.start()
    run(*inside, "rm", disk / "filler")
    running.wait_for("store_crashes", 60)
    running.close()
    running.start().crash(crashers(), "loop")
    assert running.metric("store_crashes") == 61


def test_reader_that_never_ends_cannot_break_the_cap(daemon):
    running = daemon(store={"max_size": "256k"})
    running.crash(build("simple.c"))
    with closing(sqlite3.connect(f"file:{running.store}/crashes.db?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM crashes").fetchall()
        running.crash(crashers(), "bugs", 20, count=20)
        assert running.size() <= 256 << 10 and "a reader is keeping" in running.log()
    running.wait_for("unstored_crashes", 0)
    assert running.total() == 21


def test_only_root_and_the_named_group_can_read(daemon, public_dir):
    def read():
        return faulttrace_as_nobody(public_dir, "crashes", "list", "--store", running.store)

    def modes():
        return {stat.S_IMODE(path.stat().st_mode) for path in running.store.glob("crashes.*")}

    (public_dir / "open").mkdir(mode=0o777)
    running = daemon(store={"path": public_dir / "open"})
    running.crash(build("simple.c"))
    assert modes() == {0o600} and stat.S_IMODE(running.store.stat().st_mode) == 0o700
    assert read().returncode == 1 and b"only root and its [store] group" in read().stderr
    running.reload(store={"group": "daemon"})
    assert modes() == {0o640} and read().returncode == 1
    running.reload(store={"group": "nogroup"})
    assert running.store.stat().st_gid == grp.getgrnam("nogroup").gr_gid
    assert b"read_y" in read().stdout
    running.close()
    assert b"read_y" in read().stdout
    assert running.start().stop() == 0 and b"read_y" in read().stdout


def test_shared_directory_is_refused_and_left_alone(tmp_path, public_dir, cgroup):
    (public_dir / "other").touch()
    (tmp_path / "conf").write_text(f"[watch]\ncgroup = {cgroup}\n[store]\npath = {public_dir}\n")
    result = subprocess.run([FAULTTRACED, "--config", tmp_path / "conf"], capture_output=True)
    assert result.returncode == 1 and b"a directory of its own" in result.stderr
    assert stat.S_IMODE(public_dir.stat().st_mode) == 0o777


def test_store_of_schema_version_1_still_opens_and_grows(daemon, tmp_path):
    """Its crashes are that of version-1.crash: a sample, a brief, and a tally of three."""
    store = shutil.copytree(VERSION_1, tmp_path / "store")
    listed = crashes("list", "--store", store)
    assert [(crash["count"], crash["sample"]) for crash in listed] == [
        (1, False),
        (3, False),
        (1, True),
    ]
    for crash in listed:
        assert functions(crash)[:3] == ["read_y", "measure", "main"]
        assert (crash["unit"], crash["cause"]["variable"]) == ("shop.service", "point")
    core = faulttrace("crashes", "export", listed[-1]["id"], "--store", store).stdout
    assert core.startswith(b"\x7fELF")
    running = daemon(store={"path": store})
    running.crash(crashers(), "loop")
    assert running.total() == 6


def change(path, statement):
    with closing(sqlite3.connect(path)) as store:
        store.executescript(statement)


@pytest.mark.parametrize(
    "damage,words",
    [
        (lambda path: change(path, "PRAGMA user_version = 3"), "from a newer faulttrace"),
        (lambda path: change(path, "PRAGMA application_id = 7"), "another program's database"),
        (lambda path: path.write_bytes(b"rubbish" * 999), "it is damaged"),
    ],
)
def test_store_that_is_not_ours_to_change_is_refused(tmp_path, cgroup, damage, words):
    database = shutil.copytree(VERSION_1, tmp_path / "store") / "crashes.db"
    damage(database)
    before = database.read_bytes()
    (tmp_path / "conf").write_text(f"[watch]\ncgroup = {cgroup}\n[store]\npath = store\n")
    command = [FAULTTRACED, "--config", tmp_path / "conf"]
    for result in (
        subprocess.run(command, capture_output=True, timeout=TIMEOUT),
        faulttrace("crashes", "top", "--store", database.parent),
    ):
        assert result.returncode == 1 and words in result.stderr.decode()
    assert database.read_bytes() == before


def test_store_cannot_make_a_reader_wait_or_work_for_ever(tmp_path):
    database = shutil.copytree(VERSION_1, tmp_path / "store") / "crashes.db"
    change(
        database,
        "ALTER TABLE crashes RENAME TO rows; CREATE VIEW crashes AS WITH RECURSIVE "
        "n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT rows.* FROM rows, n",
    )
    result = faulttrace_capped("crashes", "top", "--store", database.parent)
    assert result.returncode == 1 and b"cannot use" in result.stderr
    database.unlink()
    os.mkfifo(database)
    result = faulttrace("crashes", "top", "--store", database.parent)
    assert result.returncode == 1 and b"there is no store" in result.stderr


def test_program_with_huge_names_pushes_nothing_out(daemon, tmp_path):
    running, program = daemon(store={"max_size": "256k"}), copy(crashers(), tmp_path)
    running.crash(build("simple.c"))
    (tmp_path / "names").write_text(f"looping_bug f{random.Random(1).randbytes(200000).hex()}\n")
    run("objcopy", "-g", f"--redefine-syms={tmp_path}/names", program)
    running.crash(program, "loop")
    running.wait_for("store_crashes", 2)
    huge, rare = running.ask("list")
    assert huge["cause"]["kind"] == "null-dereference" and huge["exe"] == str(program)
    assert rare["sample"] and running.metric("evicted_crashes_total") == 0


def test_damaged_report_is_listed_as_such(tmp_path):
    store = shutil.copytree(VERSION_1, tmp_path / "store")
    change(store / "crashes.db", "UPDATE crashes SET brief = x'0109ff' WHERE count = 3")
    damaged = crashes("list", "--store", store)[1]
    assert damaged["count"] == 3 and "damaged" in damaged["cause"]["summary"]
    assert damaged["machine"] is None
    assert faulttrace("crashes", "list", "--html", "--store", store).returncode == 0
