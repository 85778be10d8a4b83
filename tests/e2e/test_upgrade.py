"""Groups from before signatures changed. The first release wrote the fixtures, of simple.c."""

import json
import shutil

import pytest

from daemons import Fleet, counts, crashes
from harness import ROOT, build, copy, eventually, faulttrace, trace

pytest_plugins = ["daemon_fixtures"]

FIXTURES = ROOT / "tests" / "fixtures"
OLD = "v1-747115af3ab790ba"
FIRST_COLUMNS = (
    "time DateTime, time_ns UInt64, id String, version UInt8, first_ns UInt64, count UInt64, "
    "sample UInt8, signature String, kind String, signal String, host String, boot String, "
    "exe String, unit String, container String, pod String, module String, build_id String, "
    "function String, report String"
)


def check_one_group(ask, before):
    """After one new crash of the old bug."""
    (group,) = ask("top")
    new = ask("list")[0]
    assert new["former_signatures"] == [OLD] and new["signature"].startswith("v2-")
    assert (group["signature"], group["count"]) == (new["signature"], before["count"] + 1)
    (recent,) = ask("top", "--since", new["time"])
    assert recent["count"] == 1
    for key in ("first_seen", "first_host", "first_build_id"):
        assert group[key] == recent[key] == before[key]
    for wanted in (OLD, OLD[3:9], new["signature"], new["signature"][3:9]):
        assert ask("top", "--signature", wanted) == [group]
        assert ask("list", "--signature", wanted) == ask("list")
    assert ask("show", OLD)[0]["id"] == new["id"]


def check_mix_stays_apart(ask, before):
    """After another program's crash, which the old method took for the same bug."""
    found = counts(ask("top"))
    assert found.pop(OLD) == before["count"] and list(found.values()) == [1, 1]
    assert ask("list", "--signature", OLD) == ask("list")
    assert all(len(ask("list", "--signature", signature)) == 1 for signature in found)
    assert len(ask("show", OLD)) == 1


def test_store_goes_on_with_a_group_until_it_proves_a_mix(daemon, tmp_path):
    store = shutil.copytree(FIXTURES / "store-version-1", tmp_path / "store")
    (before,) = crashes("top", "--store", store, "--signature", OLD)
    running = daemon(store={"path": store})
    running.crash(build("simple.c"))
    eventually(lambda: running.total() == before["count"] + 1, "it is stored")
    check_one_group(running.ask, before)
    assert running.metric("new_groups_total") == 0
    assert b"v2-" in faulttrace("crashes", "top", "--html", "--store", store).stdout

    running.crash(copy(build("simple.c"), tmp_path, "other"))
    running.wait_for("new_groups_total", 1)
    check_mix_stays_apart(running.ask, before)


@pytest.mark.parametrize("init", ["never", "before", "after"])
def test_fleet_does_so_too_with_the_old_table_or_the_new(daemon, whole_cluster, tmp_path, init):
    fleet = Fleet(whole_cluster)
    server, table = fleet.shards[0], f"{fleet.database}.crashes"
    server.query(f"CREATE DATABASE {fleet.database}")
    server.query(
        f"CREATE TABLE {table} ({FIRST_COLUMNS}) ENGINE = ReplacingMergeTree "
        "PARTITION BY toYYYYMM(time) ORDER BY (time_ns, id)"
    )
    fleet.section["url"] = fleet.options[1] = server.url
    row = json.loads((FIXTURES / "fleet-row-version-1.json").read_text())
    # It must be older than the crashes to come, whatever the clock says.
    row.update(time=1700000000, time_ns=1700000000 * 10**9, first_ns=1700000000 * 10**9)
    if init == "before":
        assert faulttrace("crashes", "init", *fleet.options).returncode == 0
    server.query(f"INSERT INTO {table} FORMAT JSONEachRow\n{json.dumps(row)}")
    (before,) = fleet.ask("top")

    running = daemon(fleet=fleet.section)
    running.crash(build("simple.c"))
    eventually(lambda: len(fleet.rows("id")) == 2, "it is shipped")
    if init == "after":
        assert faulttrace("crashes", "init", *fleet.options).returncode == 0
    check_one_group(fleet.ask, before)
    assert b"v2-" in faulttrace("crashes", "top", "--html", *fleet.options).stdout

    running.crash(copy(build("simple.c"), tmp_path, "other"))
    eventually(lambda: len(fleet.rows("id")) == 3, "it is shipped")
    check_mix_stays_apart(fleet.ask, before)


def test_folder_does_so_too(tmp_path):
    shutil.copy(FIXTURES / "version-1.crash", tmp_path)
    (before,) = crashes("top", tmp_path)
    trace(build("simple.c"), options=["--save", tmp_path])
    (group,) = crashes("top", tmp_path, "--signature", OLD)
    assert (before["signature"], group["count"]) == (OLD, 2)
