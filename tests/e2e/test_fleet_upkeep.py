"""The fleet over time: its summary, expiry, and tables and daemons of different releases."""

import json
from datetime import datetime, timezone

import pytest

from daemons import READER, Fleet, counts, crashes
from fake_node import FakeNode
from harness import ROOT, build, eventually, faulttrace
from proxies import proxy
from test_upgrade import FIRST_COLUMNS

pytest_plugins = ["daemon_fixtures"]

FIXTURES = ROOT / "tests" / "fixtures"
# Any filter makes `top` read the crashes themselves, and this one leaves out none.
SCAN = ["--since", "@1"]


def nanoseconds(day):
    return int(datetime.fromisoformat(day).replace(tzinfo=timezone.utc).timestamp()) * 10**9


def row(day, signature, host="a", first=None, **columns):
    time = nanoseconds(day)
    return {
        "time": time // 10**9,
        "time_ns": time,
        "first_ns": nanoseconds(first or day),
        "id": f"{day}{signature}",
        "count": 1,
        "signature": signature,
        "kind": "abort",
        "host": host,
        "module": "/shop",
        "build_id": f"b{day[5:7]}",
        "image": f"shop:{day[5:7]}",
    } | columns


# A bug that goes on, one that comes back, one that stops, one with a new signature, and a new one.
ROWS = [
    row("2020-01-10", "v2-a", "first"),
    row("2020-01-12", "v2-b", "first", first="2020-01-11", count=5),
    row("2020-01-13", "v2-c"),
    row("2020-02-14", "v1-d", "old"),
    row("2020-02-15", "v2-a"),
    row("2020-03-05", "v2-a", "b"),
    row("2020-03-20", "v2-a", "b"),
    row("2020-03-21", "v2-b"),
    row("2020-03-22", "v2-d", former_signature="v1-d"),
    row("2020-03-23", "v2-e", first="2020-03-22", count=3),
]
NEW = ["--new", "--since", "2020-03-15"]


def insert(fleet, *rows):
    """As a daemon does."""
    lines = "\n".join(map(json.dumps, rows))
    table = f"{fleet.database}.crashes"
    parameters = f"insert_distributed_sync=1&query=INSERT+INTO+{table}+FORMAT+JSONEachRow"
    fleet.shards[0].query(lines, parameters)


def upkeep(fleet, verb, *options, status=0):
    others = [f"--fleet={shard.url}" for shard in fleet.shards[1:]]
    cluster = ["--cluster", "crashes"] if fleet.sharded else []
    result = faulttrace("crashes", verb, *fleet.options, *others, *cluster, *options)
    assert result.returncode == status, result.stderr
    return (result.stdout + result.stderr).decode()


def on_each_shard(fleet, sql):
    suffix = "_shard" if fleet.sharded else ""
    for shard in fleet.shards:
        shard.query(sql.replace("crashes_shard", "crashes" + suffix).format(fleet.database, suffix))


@pytest.fixture(params=["one server", "cluster"])
def empty(request, whole_cluster):
    """A fleet with no tables yet."""
    fleet = Fleet(whole_cluster)
    fleet.sharded = request.param == "cluster"
    fleet.shards = fleet.shards if fleet.sharded else fleet.shards[:1]
    return fleet


@pytest.fixture
def filled(empty):
    upkeep(empty, "init")
    insert(empty, *ROWS)
    return empty


def top(fleet, from_summary=True):
    """Checks that it is what the crashes themselves give."""
    asked = []

    def listen(body, forward):
        asked.append(body)
        return forward()

    with proxy(fleet.cluster.url, listen) as url:
        groups = crashes("top", "--fleet", url, "--database", fleet.database)
    assert any(b".crashes FINAL" in sql for sql in asked) != from_summary
    assert groups == fleet.ask("top", *SCAN) and groups[:2] == fleet.ask("top", "--limit", 2)
    return {group["signature"]: group for group in groups}


def first_appearances(groups):
    keys = ("first_seen", "first_host", "first_build_id")
    return {signature: [group[key] for key in keys] for signature, group in groups.items()}


def test_summary_gives_exact_counts_though_rows_come_twice(filled):
    insert(filled, *ROWS[:6])
    groups = top(filled)
    assert {name: (group["count"], group["hosts"]) for name, group in groups.items()} == {
        "v2-b": (6, 2),
        "v2-a": (4, 3),
        "v2-e": (3, 1),
        "v2-d": (2, 2),
        "v2-c": (1, 1),
    }
    assert groups["v2-d"]["builds"] == ["b03", "b02"]
    assert groups["v2-a"]["images"] == ["shop:03", "shop:02", "shop:01"]
    assert first_appearances(groups)["v2-b"] == ["2020-01-11T00:00:00.000000000Z", "first", "b01"]
    # So many crashes have their hosts counted in another way.
    insert(filled, row("2020-04-01", "v2-a", "c", count=10**8))
    assert top(filled)["v2-a"]["hosts"] == 4
    text, page = (faulttrace("crashes", "top", *filled.options, *form) for form in ([], ["--html"]))
    assert b"shop:04, shop:03, shop:02 and 1 more" in text.stdout
    assert b'<summary>1 more</summary> <code title="shop:01, from 2020-01-' in page.stdout


def test_summary_that_is_out_of_step_is_passed_over_until_init(filled):
    on_each_shard(filled, "ALTER TABLE {0}.crashes_shard DROP PARTITION 202001")
    assert top(filled, from_summary=False)["v2-a"]["hosts"] == 2
    upkeep(filled, "init")
    assert top(filled)["v2-a"]["hosts"] == 2

    # As while `init` is filling it.
    on_each_shard(filled, "ALTER TABLE {0}.crashes_summary{1} DROP COLUMN filled")
    top(filled, from_summary=False)
    upkeep(filled, "init")

    on_each_shard(filled, "DROP TABLE {0}.crashes_summary_feed")
    insert(filled, row("2020-03-25", "v2-a", "c"), row("2020-03-26", "v2-f"))
    assert top(filled, from_summary=False)["v2-a"]["hosts"] == 3
    # Only `expire` would have kept the first appearance of v2-b.
    assert counts(filled.ask("top", *NEW)) == {"v2-b": 1, "v2-e": 3, "v2-f": 1}
    upkeep(filled, "init")
    assert top(filled)["v2-a"]["hosts"] == 3


def test_new_minds_tallies_and_former_signatures(filled, tmp_path):
    (tmp_path / "reader").write_text(READER)
    reader = ["--credentials-file", tmp_path / "reader"]
    # A daemon that has been upgraded saw this bug first, and then one that has not.
    insert(filled, row("2020-02-01", "v2-g", former_signature="v1-g"), row("2020-03-24", "v1-g"))
    assert counts(filled.ask("top", *NEW, *reader)) == {"v2-e": 3}
    assert [crash["signature"] for crash in filled.ask("list", *NEW, *reader)] == ["v2-e"]
    assert filled.ask("top", "--new", "--since", "2020-03-22T12:00:00Z") == []

    insert(filled, row("2020-03-25", "v2-h", former_signature="v1-d"))
    assert counts(filled.ask("top", *NEW)) == {"v2-e": 3, "v2-d": 1, "v2-h": 1}
    assert b"v2-d, v2-h may be older" in faulttrace("crashes", "top", *NEW, *filled.options).stdout


def test_expire_drops_whole_months_but_no_first_appearance(filled):
    before, until = top(filled), ["--until", "2020-03-15"]
    assert "would drop 2020-01" in upkeep(filled, "expire", *until, "--dry-run")
    assert top(filled) == before
    assert "dropped 2020-02" in upkeep(filled, "expire", *until)
    assert "dropped" not in upkeep(filled, "expire", *until)
    upkeep(filled, "init")
    after = top(filled)
    assert counts(after.values()) == {"v2-e": 3, "v2-a": 2, "v2-d": 1, "v2-b": 1}
    assert (after["v2-a"]["hosts"], after["v2-a"]["builds"]) == (1, ["b03"])
    assert first_appearances(after).items() <= first_appearances(before).items()
    insert(filled, row("2020-03-25", "v2-c"))
    assert counts(filled.ask("top", *NEW)) == {"v2-e": 3}


def test_reader_who_may_not_see_the_summary_is_told(fleet):
    def refuse(body, forward):
        denied = b"crashes_summary" in body or b"crashes_keys" in body
        return (403, b"Code: 497. DB::Exception: Not enough privileges.") if denied else forward()

    insert(fleet, *ROWS)
    with proxy(fleet.cluster.url, refuse) as url:
        result = faulttrace("crashes", "top", "--fleet", url, "--database", fleet.database)
    assert result.stdout == faulttrace("crashes", "top", *fleet.options).stdout != b""
    assert b"may not read" in result.stderr


def test_expire_fails_if_a_server_is_left_out(fleet):
    insert(fleet, *ROWS)
    result = faulttrace("crashes", "expire", *fleet.options, "--until", "2020-04-15")
    assert result.returncode == 1 and b"for every server of the cluster" in result.stderr


def create_first_table(fleet):
    on_each_shard(fleet, "CREATE DATABASE {0}")
    storage = "ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (time_ns, id)"
    on_each_shard(fleet, f"CREATE TABLE {{0}}.crashes_shard ({FIRST_COLUMNS}) ENGINE = {storage}")
    if fleet.sharded:
        engine = "Distributed(crashes, {0}, crashes_shard, cityHash64(id))"
        on_each_shard(fleet, f"CREATE TABLE {{0}}.crashes ({FIRST_COLUMNS}) ENGINE = {engine}")


def test_new_daemon_ships_to_the_first_table_and_init_keeps_all(empty, daemon, cgroup, tmp_path):
    create_first_table(empty)
    node = FakeNode(tmp_path, cgroup)
    web, running = node.add(), daemon(kubernetes=node.section, fleet=empty.section)
    running.crash(build("simple.c"), cgroup=web.cgroup)
    eventually(lambda: empty.rows("id"), "it is shipped")
    assert "first run: faulttrace crashes init" in upkeep(empty, "expire", "--until=1d", status=1)
    wanted = ["--label", "k8s.namespace.name=shop", "--new", "--since", "1h"]
    for upgraded in (False, True):
        assert list(top(empty, from_summary=upgraded).values()) == running.ask("top")
        assert empty.ask("top", *wanted) == running.ask("top")
        assert [crash["labels"] for crash in empty.ask("list", *wanted)] == [web.labels]
        upkeep(empty, "init")


def test_row_of_each_version_goes_into_the_new_table(empty):
    """The first release's daemon sent the one, with no leave to skip unknown columns."""
    upkeep(empty, "init")
    first, second = (
        json.loads((FIXTURES / f"fleet-row-version-{version}.json").read_text())
        for version in (1, 2)
    )
    insert(empty, first, second)
    (group,) = top(empty).values()
    assert (group["count"], group["images"]) == (2, [second["image"]])
    labels = {crash["id"]: crash["labels"] for crash in empty.ask("list")}
    assert labels == {first["id"]: {}, second["id"]: json.loads(second["labels"])}
