"""Shipping to ClickHouse: exactly once, past bad rows and outages, and no more than is allowed."""

import json
import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter

import pytest

from daemons import READER, WRITER, counts, crashers, crashes, enter, free_ports
from harness import ROOT, TIMEOUT, build, copy, eventually, faulttrace, faulttrace_capped
from harness import faulttrace_as_nobody, functions, parse_records, run
from proxies import proxy

pytest_plugins = ["daemon_fixtures"]


VERSION_1 = ROOT / "tests" / "fixtures" / "fleet-row-version-1.json"


def is_insert(body):
    return body.startswith(b"{")


def test_every_stored_crash_is_counted_once_whatever_is_killed(daemon, cgroup, fleet):
    chance, daemons, loops = random.Random(6), [], []
    for number, size in enumerate(["256k", "1m", "64m"]):
        (cgroup / str(number)).mkdir()
        server = {**fleet.section, "url": fleet.shards[number % 2].url}
        store = {"host": f"host-{number}", "max_size": size}
        daemons.append(daemon(cgroup / str(number), store=store, fleet=server))
    script = 'while :; do "$0" loop 3; "$0" bugs 2; sleep 0.05; done 2>/dev/null'
    try:
        loops = [
            subprocess.Popen([*enter(d.cgroup), "sh", "-c", script, crashers()]) for d in daemons
        ]
        for victim in chance.sample(3 * (daemons + fleet.shards), 15):
            time.sleep(chance.random() / 4)
            victim.process.kill()
            victim.process.wait()
            time.sleep(chance.random() / 10)
            victim.start()
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
    stored = Counter()
    for each in daemons:
        assert each.stop() == 0
        each.configure(watch={"cgroup": cgroup / "quiet"})
        (cgroup / "quiet").mkdir(exist_ok=True)
        each.start().wait_for("outbox_crashes", 0)
        own = counts(each.ask("top"))
        assert len(own) >= 3 and each.metric("evicted_crashes_total") == 0
        assert counts(fleet.ask("top", "--host", each.sections["store"]["host"])) == own
        stored.update(own)
    groups, listed = fleet.ask("top"), fleet.ask("list")
    assert counts(groups) == stored and groups[0]["hosts"] == 3
    assert len({crash["id"] for crash in listed}) == len(listed)
    assert sum(crash["count"] for crash in listed) == stored.total()
    for shard in fleet.shards:
        assert int(shard.query(f"SELECT count() FROM {fleet.database}.crashes_shard")) > 0


def test_batch_whose_answer_is_lost_counts_once_though_its_loop_is_folded(daemon, fleet):
    """Even for a user who may not ask the server what it has."""
    answering, sent = threading.Event(), []

    def lose_answers(body, forward):
        if not is_insert(body):
            return 403, b"Code: 497. DB::Exception: Not enough privileges."
        answer = forward()
        sent.extend(json.loads(line)["id"] for line in body.splitlines())
        return answer if answering.is_set() else None

    with proxy(fleet.cluster.url, lose_answers) as url:
        running = daemon(store={"max_size": "256k"}, fleet={**fleet.section, "url": url})
        running.crash(crashers(), "loop", 300, count=300)
        eventually(lambda: len(sent) > len(set(sent)), "a batch has been sent again")
        answering.set()
        running.reload()
        running.wait_for("outbox_crashes", 0)
    assert [group["count"] for group in fleet.ask("top")] == [300] and len(set(sent)) < 100


def test_batch_whose_answer_is_lost_counts_once_though_the_shards_change(daemon, fleet):
    def change_shards(body, forward):
        answer = forward()
        if changed or not is_insert(body):
            return answer
        changed.append(True)
        table, shard = f"{fleet.database}.crashes", f"{fleet.database}.crashes_shard"
        engine = f"Distributed(crashes, {fleet.database}, crashes_shard, cityHash64(id) + 1)"
        fleet.shards[0].query(f"DROP TABLE {table}")
        fleet.shards[0].query(f"CREATE TABLE {table} AS {shard} ENGINE = {engine}")

    running, changed = daemon(), []
    running.crash(crashers(), "loop", 8, count=8)
    with proxy(fleet.cluster.url, change_shards) as url:
        running.reload(fleet={**fleet.section, "url": url})
        running.wait_for("shipped_crashes_total", 8)
    assert changed and [group["count"] for group in fleet.ask("top")] == [8]


def test_row_that_the_server_keeps_and_then_refuses_is_not_set_aside(daemon, fleet):
    def refuse_after_keeping(body, forward):
        answer = forward()
        return (
            (500, b"Code: 6, e.displayText() = while pushing to a view")
            if is_insert(body)
            else answer
        )

    with proxy(fleet.cluster.url, refuse_after_keeping) as url:
        running = daemon(fleet={**fleet.section, "url": url})
        running.crash(crashers(), "loop", 3, count=3)
        running.wait_for("outbox_crashes", 0)
    assert "set aside" not in running.log() and [g["count"] for g in fleet.ask("top")] == [3]


def test_backs_off_while_the_server_is_away_and_goes_on_storing_if_it_hangs(daemon, fleet):
    attempts, hang = [], threading.Event()

    def away(body, forward):
        attempts.append(time.monotonic())
        if len(attempts) == 4:
            hang.wait(TIMEOUT)
        return [(503, b"away"), (200, b"<html>Log in</html>")][len(attempts) % 2]

    with proxy(fleet.cluster.url, away) as url:
        running = daemon(fleet={**fleet.section, "url": url})
        running.crash(crashers(), "loop")
        eventually(lambda: len(attempts) == 4, "it has tried four times")
        assert attempts[2] - attempts[0] >= 0.75 and running.log().count("warning:") == 1
        running.crash(crashers(), "loop", 2, count=2)
        assert running.metric("outbox_crashes") == 3
        assert running.stop() == 0 and not hang.is_set()
        hang.set()
    running.configure(fleet=fleet.section)
    running.start().wait_for("outbox_crashes", 0)
    assert len(fleet.ask("list")) == 3


def test_row_that_the_server_refuses_blocks_nothing_and_is_not_lost(daemon, fleet, tmp_path):
    picky = f"{fleet.database}.crashes_shard"
    for shard in fleet.shards:
        rule = "UInt8 MATERIALIZED toUInt8(if(exe LIKE '%/bad', 'no number', '1'))"
        shard.query(f"ALTER TABLE {picky} ADD COLUMN checked {rule}")
    running = daemon()
    running.crash(crashers(), "loop", 5, count=5)
    running.crash(copy(build("simple.c"), tmp_path, "bad"))
    running.crash(crashers(), "loop", 5, count=5)
    running.reload(fleet=fleet.section)
    running.wait_for("outbox_crashes", 1)
    running.crash(crashers(), "loop")
    running.wait_for("shipped_crashes_total", 11)
    assert running.metric("outbox_refused_crashes") == 1 and "is set aside" in running.log()
    assert [group["count"] for group in fleet.ask("top")] == [11]
    for shard in fleet.shards:
        shard.query(f"ALTER TABLE {picky} DROP COLUMN checked")
    running.reload()
    running.wait_for("outbox_crashes", 0)
    assert [group["count"] for group in fleet.ask("top")] == [11, 1]


def test_memory_stays_on_the_host_unless_it_is_included(daemon, fleet, start):
    running = daemon(watch={"probes": "test:text(str)"})
    target = start(*enter(running.cgroup), crashers(), "say", "name", "in-message", "in-argv")
    # The probe is armed some time after the exec; a reload arms it before it returns.
    running.reload(watch={"history": 32})
    target.finish()
    running.wait_for("crashes_total", 1)
    running.crash(build("corpus/text_call.c"))
    running.crash(build("simple.c"))
    simple, jump, assertion = running.ask("list")
    spelt = jump["cause"]["text"]
    secrets = {
        "argv": ["in-argv"],
        "timeline": ['"args":["in-message"]'],
        "message": ["Assertion `in-message'"],
        "registers": [spelt.encode()[::-1].hex(), f'"rsp":"{simple["registers"]["rsp"]}"'],
        "variables": ['"name":"argc"'],
    }
    assert running.stop() == 0
    for include in ["", *secrets]:
        fleet.cluster.create_table(fleet.database + include)
        run("sqlite3", running.store / "crashes.db", "DELETE FROM exporters")
        server = {**fleet.section, "database": fleet.database + include, "include": include}
        running.configure(fleet=server)
        running.start().wait_for("outbox_crashes", 0)
        assert running.stop() == 0
        table = f"{fleet.database}{include}.crashes"
        shipped = fleet.shards[0].query(f"SELECT * FROM {table} FORMAT TabSeparatedRaw")
        if include == "variables":  # which may hold anything
            assert secrets[include][0] in shipped
            continue
        for part, words in secrets.items():
            assert [word in shipped for word in words] == [part == include] * len(words), include
        assert spelt not in shipped
        assert ("in-message" in shipped) == (include in ("argv", "timeline", "message"))
    bare = fleet.ask("show", assertion["id"])[0]
    assert functions(bare) == functions(assertion) and bare["cause"]["kind"] == "assertion"


def test_https_with_credentials_from_a_file(daemon, fleet, tmp_path):
    pem, authority, secret = (tmp_path / name for name in ("server.pem", "ca.pem", "credentials"))
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    for path in (pem, authority):
        run("openssl", *request.split(), "-keyout", path, "-out", path)
    secret.write_text("writer:wrong-password\n")
    logins = []
    with proxy(fleet.cluster.url, certificate=pem, logins=logins) as url:
        running = daemon(fleet={**fleet.section, "url": url, "credentials_file": secret})
        running.crash(build("simple.c"))
        eventually(lambda: "as the CA file" in running.log(), "it has refused the certificate")
        running.reload(fleet={"ca_file": authority})
        eventually(lambda: running.log().count("as the CA file") == 2, "it has refused it again")
        copy(pem, tmp_path, "new").replace(authority)
        eventually(lambda: logins, "it trusts the authority that the file has now")
        running.reload(fleet={"interval": "11ms"})
        eventually(lambda: "check USER:PASSWORD" in running.log(), "the server has refused it")
        secret.write_bytes(f"\ufeff# for crashes\r\n{WRITER}\r\n".encode())
        running.wait_for("outbox_crashes", 0)
        assert "wrong-password" not in running.log()

        secret.write_text(READER)
        source = ["--fleet", url, "--database", fleet.database, "--credentials-file", secret]
        assert len(crashes("list", *source, "--ca-file", pem)) == 1
        assert faulttrace("crashes", "top", "--html", *source, "--ca-file", pem).returncode == 0
        assert faulttrace("crashes", "top", *source).returncode == 1


def test_init_on_one_server_is_repeatable_and_keeps_to_its_layout(daemon, fleet):
    alone = ["--fleet", fleet.cluster.url, "--database", fleet.database + "_alone"]
    assert b"faulttrace crashes init" in faulttrace("crashes", "top", *alone).stderr
    running = daemon(fleet={**fleet.section, "database": alone[-1]})
    running.crash(build("simple.c"))
    for _ in range(2):
        assert faulttrace("crashes", "init", *alone).returncode == 0
        running.wait_for("outbox_crashes", 0)
    assert [group["count"] for group in crashes("top", *alone)] == [1]
    for options, words in [
        ([*alone, "--cluster", "crashes"], "made for one server"),
        (fleet.options, "made for a cluster"),
        ([*alone, "--cluster", "other"], "knows no cluster 'other'"),
    ]:
        result = faulttrace("crashes", "init", *options)
        assert result.returncode == 1 and words in result.stderr.decode()


def test_answer_is_never_partial_nor_a_strangers(fleet):
    half = ["--fleet", fleet.cluster.url, "--database", fleet.database + "_half"]
    result = faulttrace("crashes", "init", *half, "--cluster", "crashes")
    assert result.returncode == 1 and b"for every server" in result.stderr
    fleet.shards[1].kill()
    result = faulttrace("crashes", "top", *fleet.options)
    assert result.returncode == 1 and b"check that every shard is up" in result.stderr
    nobody = f"http://me:hidden@127.0.0.1:{free_ports(1)[0]}"
    result = faulttrace("crashes", "top", "--fleet", nobody)
    assert result.returncode == 1 and b"cannot reach" in result.stderr
    assert b"hidden" not in result.stderr
    with proxy("", lambda body, forward: (200, b"<html>Log in</html>")) as url:
        for verb in ("top", "list", "init"):
            result = faulttrace("crashes", verb, "--fleet", url)
            assert result.returncode == 1 and b"does not answer as ClickHouse" in result.stderr


@pytest.mark.parametrize("report", ["", "[]", '{"type":"crash","frames":[7,{}],"timeline":[{}]}'])
def test_row_from_another_release_is_still_shown(fleet, report):
    row = {"time_ns": 5, "id": "ab", "count": 2, "kind": "new-kind", "report": report}
    fleet.shards[0].query(
        f"INSERT INTO {fleet.database}.crashes_shard FORMAT JSONEachRow {json.dumps(row)}"
    )
    assert fleet.ask("top")[0]["kind"] == "new-kind" and fleet.ask("show", "a")[0]["count"] == 2
    for question in (["list"], ["top"], ["show", "ab"], ["list", "--html"]):
        assert faulttrace("crashes", *question, *fleet.options).returncode == 0


@pytest.mark.parametrize("events,shown", [(20000, 20000), (200000, 0)])
def test_huge_report_is_shown_or_passed_over_in_bounded_memory(fleet, events, shown):
    report = {"type": "crash", "timeline": [{"type": "fork"}] * events}
    report["cause"] = {"related_events": [{}] * events}
    row = {"time_ns": 5, "id": "ab", "count": 1, "signature": "v1-0", "report": json.dumps(report)}
    fleet.shards[0].query(
        f"INSERT INTO {fleet.database}.crashes_shard FORMAT JSONEachRow {json.dumps(row)}"
    )
    result = faulttrace_capped("crashes", "list", "--json", *fleet.options, mib=256)
    assert len(json.loads(result.stdout)["timeline"]) == shown, result.stderr


def test_row_of_version_1_is_still_read(fleet):
    """It is the crash of version-1.crash, shipped with all that `include` can name."""
    fleet.shards[0].query(
        f"INSERT INTO {fleet.database}.crashes_shard FORMAT JSONEachRow {VERSION_1.read_text()}"
    )
    (crash,) = fleet.ask("list")
    assert functions(crash)[:3] == ["read_y", "measure", "main"]
    assert (crash["unit"], crash["cause"]["variable"]) == ("shop.service", "point")
    assert (crash["fault_address"], crash["timeline"][-1]["args"]) == ("0x4", [1])


@pytest.mark.parametrize("fixture", ["store-version-1-half-shipped", "store-version-2"])
def test_older_store_ships_only_what_it_had_not(daemon, fleet, public_dir, fixture):
    """Each has five crashes: two shipped, then one that was being sent, and two waiting."""
    store = shutil.copytree(VERSION_1.parent / fixture, public_dir / "store")
    before = crashes("list", "--store", store)
    assert [functions(crash)[0] for crash in before] == ["total"] * 5
    read_only = faulttrace_as_nobody(public_dir, "crashes", "list", "--json", "--store", store)
    assert parse_records(read_only.stdout) == before, read_only.stderr
    running = daemon(store={"path": store}, fleet=fleet.section)
    running.wait_for("outbox_crashes", 0)
    assert running.sql("PRAGMA user_version") == [(2,)] and running.ask("list") == before
    assert sorted(row["id"] for row in fleet.rows("id")) == sorted(c["id"] for c in before[:3])


@pytest.mark.only_on("x86_64")
def test_one_fleet_holds_both_cpus_and_groups_their_one_bug(daemon, fleet, public_dir):
    """faulttraced wrote the fixture on arm64, for a crash of simple.c."""
    store = shutil.copytree(VERSION_1.parent / "store-aarch64", public_dir / "store")
    running = daemon(store={"path": store}, fleet={**fleet.section, "include": "registers"})
    running.crash(build("simple.c"))
    eventually(lambda: len(fleet.ask("list")) == 2, "both are shipped")
    by_machine = {crash["machine"]: crash for crash in fleet.ask("list")}
    ours, theirs = by_machine["x86_64"], by_machine["aarch64"]
    assert functions(theirs)[:3] == functions(ours)[:3] == ["read_y", "measure", "main"]
    assert theirs["registers"]["pc"] == theirs["frames"][0]["address"]
    assert counts(fleet.ask("top")) == {ours["signature"]: 2}


def test_cluster_script_serves_until_it_is_stopped(tmp_path):
    with subprocess.Popen([ROOT / "tools" / "cluster", tmp_path], stdout=subprocess.PIPE) as script:
        try:
            urls = [script.stdout.readline().decode().strip() for _ in range(2)]
            assert [crashes("top", "--fleet", url) for url in urls] == [[], []]
        finally:
            script.send_signal(signal.SIGINT)
    assert script.returncode == 0 and faulttrace("crashes", "top", "--fleet", urls[0]).returncode
