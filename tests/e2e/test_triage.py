"""--new, --not-kind, --label, and builds and images: in a store, a folder and the fleet."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from conftest import cgroup_mount, remove_cgroup
from daemons import Daemon, Fleet, crashers, crashes, enter
from fake_node import FakeNode
from harness import ROOT, build, copy, faulttrace, trace

pytest_plugins = ["daemon_fixtures"]

FIXTURES = ROOT / "tests" / "fixtures"
ODD_IMAGE = "x',\"k8s.pod.name\":\"web-1\"}\\<script>é%"
NULL, ASSERTION = "null-dereference", "assertion"


@pytest.fixture(scope="module")
def deploy(whole_cluster, tmp_path_factory):
    """One bug crashes before a deploy and after it. Two others begin after it."""
    directory, fleet = tmp_path_factory.mktemp("deploy"), Fleet(whole_cluster)
    whole_cluster.create_table(fleet.database)
    cgroup = Path(tempfile.mkdtemp(prefix="faulttrace-test-", dir=cgroup_mount("cgroup2")))
    node, folder = FakeNode(directory, cgroup), directory / "saved"
    running = Daemon(directory, cgroup, kubernetes=node.section, fleet=fleet.section)
    try:
        before = node.add(pod="web-1", image="example.com/web:1")
        after = node.add(pod="web-2", image="example.com/web:2")
        odd = node.add(namespace="bank", pod="odd", image=ODD_IMAGE)
        running.start()
        for number, (place, *command) in enumerate(
            [
                (before.cgroup, build("simple.c")),
                (after.cgroup, build("simple.c", "-O1")),
                (odd.cgroup, crashers(), "say", "name", "text"),
                (after.cgroup, copy(build("simple.c"), directory, "other")),
            ]
        ):
            trace(*enter(place), *command, options=["--no-probes", "--save", folder])
            running.wait_for("crashes_total", number + 1)
        running.wait_for("outbox_crashes", 0)
    finally:
        running.close()
        remove_cgroup(cgroup)
    return SimpleNamespace(
        store=["--store", running.store],
        folder=["--store", folder],
        fleet=fleet.options,
        containers=[after, odd, after, before],
    )


@pytest.fixture(params=["store", "folder", "fleet"])
def source(request, deploy):
    return getattr(deploy, request.param)


@pytest.fixture(params=["store", "fleet"])
def labelled(request, deploy):
    return getattr(deploy, request.param)


def said(*arguments):
    result = faulttrace("crashes", *arguments)
    assert result.returncode == 0, result.stderr
    return (result.stdout + result.stderr).decode()


@cache
def whole_list(*source):
    return crashes("list", *source)


def check_matches(source, options, wanted, html=False):
    """`wanted` has the places of the crashes in the whole list, the newest first."""
    listed = whole_list(*source)
    assert crashes("list", *source, *options) == [listed[n] for n in wanted], options
    groups = crashes("top", *source, *options)
    assert sum(group["count"] for group in groups) == len(wanted), options
    if not html:
        return
    page = said("top", "--html", *source, *options)
    for crash in listed:
        shown = any(group["signature"] == crash["signature"] for group in groups)
        assert (f'id="{crash["signature"]}"' in page) == shown, options


def test_new_goes_by_the_first_crash_whatever_the_other_filters(deploy, source):
    times = [crash["time"] for crash in crashes("list", *source)]
    new = ["--new", "--since", times[2]]
    check_matches(source, new, [0, 1], html=True)
    check_matches(source, [*new, "--pod", deploy.containers[2].uid], [0])
    check_matches(source, [*new, "--until", times[0]], [1])
    check_matches(source, ["--new", "--since", times[3]], [0, 1, 2, 3])
    assert "No crash from before" not in said("top", *source, *new)
    for form in (["top"], ["top", "--json"], ["top", "--html"], ["list"]):
        assert "so every group is new" in said(*form, *source, "--new", "--since", times[3])


def test_not_kind_leaves_out_each_kind(source):
    check_matches(source, ["--not-kind", "Assertion"], [0, 2, 3], html=True)
    check_matches(source, ["--not-kind", NULL, "--not-kind", "killed"], [1])
    check_matches(source, ["--not-kind", NULL, "--not-kind", ASSERTION], [])


def test_crash_must_have_each_label_whole(labelled):
    for labels, wanted in [
        (["k8s.namespace.name=shop"], [0, 2, 3]),
        (["k8s.namespace.name=shop", "container.image.name=example.com/web:2"], [0, 2]),
        (["k8s.pod.name=web-1"], [3]),
        ([f"container.image.name={ODD_IMAGE}"], [1]),
        (["k8s.pod.name=web"], []),
        (["pod.name=web-1"], []),
        (["comm=simple"], []),
    ]:
        check_matches(labelled, [f"--label={label}" for label in labels], wanted)


def test_folder_has_the_labels_that_a_cgroup_shows(deploy, source):
    odd = deploy.containers[1]
    wanted = [f"--label=container.id={odd.id}", f"--label=k8s.pod.uid={odd.uid}"]
    check_matches(source, wanted, [1], html=True)
    labels = crashes("list", *deploy.folder)[1]["labels"]
    assert labels == {"container.id": odd.id, "k8s.pod.uid": odd.uid}


def test_crash_shows_its_container(deploy, labelled):
    listed, web = crashes("list", *labelled), deploy.containers[0]
    assert [crash["labels"] for crash in listed] == [each.labels for each in deploy.containers]
    assert "  shop/web-2/server  example.com/web:2" in said("list", *labelled)
    report, page = (said("show", listed[0]["id"], *labelled, *form) for form in ([], ["--html"]))
    for name, value in [
        ("namespace", "shop"),
        ("pod", f"web-2 ({web.uid})"),
        ("container", f"server ({web.id})"),
        ("image", "example.com/web:2"),
    ]:
        assert f"  {name:11}{value}\n" in report and f"{name}</dt><dd><code>{value}<" in page
    assert "<script>" not in said("list", "--html", *labelled)


def test_group_has_its_builds_and_images_the_latest_first(deploy, source):
    listed, groups = crashes("list", *source), crashes("top", *source)
    builds = [listed[2]["build_id"], listed[3]["build_id"]]
    images = [] if source is deploy.folder else ["example.com/web:2", "example.com/web:1"]
    assert (groups[0]["builds"], groups[0]["images"]) == (builds, images)
    later = crashes("top", *source, "--since", listed[2]["time"])[-1]
    assert (later["builds"], later["images"]) == (builds[:1], images[:1])
    text, page = said("top", *source), said("top", "--html", *source)
    assert f"builds     {builds[0][:12]}, {builds[1][:12]}\n" in text
    assert (f"images     {', '.join(images)}\n" in text) == bool(images)
    assert all(f'title="{name}, from ' in page for name in builds + images)


def test_fleet_and_store_give_the_same_groups(deploy):
    for options in ([], ["--since", "1h"]):
        assert crashes("top", *deploy.fleet, *options) == crashes("top", *deploy.store, *options)


def changed_store(deploy, tmp_path, script):
    store = shutil.copytree(deploy.store[1], tmp_path / "store")
    with closing(sqlite3.connect(store / "crashes.db")) as database:
        database.executescript(script)
    return ["--store", store]


def test_tally_that_began_earlier_is_not_new(deploy, tmp_path):
    fold = f"UPDATE crashes SET count = 9, first = 5 WHERE kind = '{ASSERTION}'"
    store = changed_store(deploy, tmp_path, fold)
    check_matches(store, ["--new", "--since", "1h"], [0, 2, 3])


def test_new_says_that_evicted_groups_may_have_come_back(deploy, tmp_path):
    evict = "INSERT INTO gaps VALUES ('evicted', 7e9, 9e9, 4); UPDATE totals SET evicted = 4"
    store = changed_store(deploy, tmp_path, evict)
    for form in (["top"], ["top", "--html"], ["list"]):
        assert "the store has lost 4 crashes" in said(*form, *store, "--new", "--since", "1h")
    assert "has lost" not in said("top", *store, "--new", "--since", "@6")


def test_new_follows_a_signature_through_an_upgrade(daemon, tmp_path):
    """The fixture has crashes of simple.c under the first method's signature."""
    store = shutil.copytree(FIXTURES / "store-version-1", tmp_path / "store")
    with closing(sqlite3.connect(store / "crashes.db")) as database:
        database.executescript("UPDATE crashes SET time = seq, first = seq")
    running, new = daemon(store={"path": store}), ["--new", "--since", "1h", "--store", store]
    running.crash(build("simple.c"))
    assert len(running.ask("top", "--since", "1h")) == 1
    assert crashes("top", *new) == crashes("list", *new) == []

    # The first method took this for the same bug, so either may be the old one.
    running.crash(copy(build("simple.c"), tmp_path, "other"))
    both = sorted(group["signature"] for group in crashes("top", *new))
    assert len(both) == 2 and f"{', '.join(both)} may be older" in said("top", *new)
