"""The names of a crash's pod and container, from files like those of containerd and CRI-O."""

import ctypes
import json
import os
import select
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest

from conftest import cgroup_mount, remove_cgroup
from daemons import HOSTILE_TEXT, as_text, crashers, enter, run_in
from fake_node import ANNOTATIONS, STATE, TYPE, FakeNode
from harness import TIMEOUT, build, copy, eventually, run
from test_daemon_truth import stopped
from test_store import small_disk  # noqa: F401

pytest_plugins = ["daemon_fixtures"]
IN_CLOSE_NOWRITE = 0x10
FROM_THE_PATH = ("container.id", "k8s.pod.uid")
FROM_THE_LOGS = (*FROM_THE_PATH, "k8s.namespace.name", "k8s.pod.name", "k8s.container.name")


@pytest.fixture
def cgroup():
    """Like kubepods.slice, so that it serves both cgroup drivers."""
    path = cgroup_mount("cgroup2") / f"faulttrace_test_{os.urandom(4).hex()}.slice"
    path.mkdir()
    yield path
    (path / "cgroup.kill").write_text("1")
    remove_cgroup(path)


@pytest.fixture
def node(public_dir, cgroup):
    return FakeNode(public_dir, cgroup)


def rows(running):
    """The count and the labels of each, oldest first."""
    query = """SELECT count, (SELECT json_group_object(key, value) FROM labels
               WHERE seq = c.seq AND key != 'comm') FROM crashes AS c ORDER BY seq"""
    return [(count, json.loads(labels)) for count, labels in running.sql(query)]


def labels_in(running, cgroup):
    cgroup.mkdir(parents=True, exist_ok=True)
    running.crash(build("simple.c"), cgroup=cgroup)
    return rows(running)[-1][1]


def only(keys, container):
    return {key: container.labels[key] for key in keys}


def test_both_runtimes_and_both_cgroup_drivers_give_every_name(daemon, node):
    before = node.add(pod="before")
    running = daemon(kubernetes=node.section)
    assert labels_in(running, before.cgroup) == before.labels
    assert f"simple[{running.ask('list')[0]['pid']}] of pod shop/before crashed" in running.log()
    for runtime in STATE:
        for driver in ("cgroupfs", "systemd"):
            added = node.add(pod=f"{runtime}-{driver}", runtime=runtime, driver=driver)
            # crun puts the processes one level down.
            assert labels_in(running, added.cgroup / "container") == added.labels
    assert labels_in(running, node.cgroup / "no-container") == {}
    assert "warning" not in running.log() and running.stop() == 0


def test_kubelet_with_systemd_and_a_runtime_without_it(daemon, node):
    running, added = daemon(kubernetes=node.section), node.add()
    # The name stands at the top of the hierarchy, where only the test's own slice is watched.
    triple = f"{node.cgroup.name}/kubepods-pod{added.uid}.slice:cri-containerd:{added.id}"
    spec = json.loads(added.config.read_text()) | {"linux": {"cgroupsPath": triple}}
    running.stop()
    added.config.write_text(json.dumps(spec))
    assert labels_in(running.start(), node.hierarchy / triple) == added.labels


@contextmanager
def until_read(path):
    """Ends once something has read the file."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_CLOEXEC), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(path), IN_CLOSE_NOWRITE) > 0
        yield
        assert select.select([events], [], [], TIMEOUT)[0], f"{path} was not read"


@pytest.mark.parametrize("runtime", STATE)
def test_names_are_read_at_once_and_outlive_the_container(daemon, node, runtime):
    """The runtime starts after the daemon, and writes its file in two goes."""
    running = daemon(kubernetes=node.section)
    with ExitStack() as later, stopped(running.process.pid):
        brief = node.add(runtime=runtime)
        text = brief.config.read_text()
        brief.config.write_text(text[:50])
        later.enter_context(until_read(brief.config))
    whole = node.root / "whole"
    whole.write_text(text)
    with until_read(whole):
        whole.rename(brief.config)
    brief.remove_state()
    shutil.rmtree(node.root / "var/log")
    running.reload()
    assert labels_in(running, brief.cgroup) == brief.labels


def test_container_that_was_never_seen_has_what_the_kubelets_logs_tell(daemon, node):
    missed = [node.add(pod=driver, name="a-b", driver=driver) for driver in ("cgroupfs", "systemd")]
    for each in missed:
        each.remove_state()
    running = daemon(kubernetes=node.section)
    for each in missed:
        assert labels_in(running, each.cgroup) == only(FROM_THE_LOGS, each)
    shutil.rmtree(node.root / "var/log")
    assert labels_in(running, missed[0].cgroup) == only(FROM_THE_PATH, missed[0])


def test_cgroup_that_is_named_after_another_pod_gets_none_of_its_labels(daemon, node):
    other, own, unseen = node.add(pod="other"), node.add(pod="own"), node.add(pod="unseen")
    unseen.remove_state()
    running = daemon(kubernetes=node.section)
    copied = other.cgroup.relative_to(node.hierarchy)
    assert labels_in(running, own.cgroup / copied) == own.labels
    assert running.sql("SELECT container, pod FROM crashes") == [(own.id, own.uid)]
    assert labels_in(running, unseen.cgroup / copied) == only(FROM_THE_LOGS, unseen)
    assert labels_in(running, node.cgroup / "user@1000.service" / copied) == {}
    assert [crash["pod"] for crash in running.ask("list")] == [None, unseen.uid, own.uid]

    # Of a path that is too deep or too long only the end is copied, which is then the other's.
    running.reload(watch={"cgroup": own.cgroup / copied})
    deep = ["d"] * (64 - len(copied.parts))
    spare = 4096 - 256 + 1 - len(f"/{copied}")
    long = ["x" * 199] * (spare // 200) + ["y" * (spare % 200)]
    for filler in (deep, long):
        script = 'cd "$0" && mkdir -p "$1" && cd "$1" && echo $$ >cgroup.procs && exec "$2"'
        path = copied.joinpath(*filler)
        running.crash("sh", "-c", script, own.cgroup, path, build("simple.c"), cgroup=own.cgroup)
        assert running.ask("list")[0]["cgroup"] == f"/{path}" and rows(running)[-1][1] == {}


def test_pods_own_annotations_and_bad_files_change_no_name(daemon, node):
    running = daemon(kubernetes=node.section)
    theirs = dict.fromkeys(ANNOTATIONS["containerd"], "kube-system") | {"zero": "a\0b"}
    added = node.add(runtime="cri-o", image=as_text(HOSTILE_TEXT), annotations=theirs)
    for number, text in enumerate(["", "[]", "[" * 10000, '{"annotations": 1}', None]):
        folder = node.root / STATE["containerd"] / str(number)
        folder.mkdir(parents=True)
        if text is None:
            os.mkfifo(folder / "config.json")
        else:
            (folder / "config.json").write_text(text)
    (node.root / STATE["containerd"] / "plain-file").touch()
    assert labels_in(running, added.cgroup) == added.labels
    assert "warning" not in running.log() and running.stop() == 0


def test_sigkill_that_ends_a_pods_sandbox_is_no_crash(daemon, node, start):
    sandboxes = [node.add(runtime=name, annotations={TYPE[name]: "sandbox"}) for name in TYPE]
    ordinary, unseen = node.add(pod="ordinary"), node.add()
    unseen.remove_state()
    copy(build("simple.c", "-static"), node.root, "pause")
    running = daemon(kubernetes=node.section)
    pause = start(*enter(unseen.cgroup), "chroot", node.root, "/pause", "wait")
    pause.process.kill()
    pause.process.wait()
    for container in (*sandboxes, ordinary):
        run_in(container.cgroup, "sh", "-c", "kill -KILL $$")
    run_in(sandboxes[0].cgroup, build("simple.c"))
    assert running.stop() == 0
    assert [labels for _, labels in rows(running)] == [ordinary.labels, sandboxes[0].labels]


def test_node_that_is_a_container_has_paths_that_begin_at_its_cgroup(daemon, node):
    added, alone = node.add(), ["unshare", "--pid", "--kill-child", "--mount-proc"]
    running = daemon(kubernetes=node.section, wrapper=alone)
    inside = node.cgroup / f"docker-{'a' * 64}.scope" / added.cgroup.relative_to(node.hierarchy)
    inside.mkdir(parents=True)
    join = ["nsenter", f"--pid=/proc/{running.process.pid}/ns/pid_for_children"]
    running.crash(*join, "sh", "-c", '"$0"; true', build("simple.c"), cgroup=inside)
    assert rows(running) == [(1, added.labels)]


def test_only_the_latest_exits_are_remembered(daemon, node):
    first, live = node.add(pod="first"), node.add(pod="live")
    running, text = daemon(kubernetes=node.section), live.config.read_text()
    first.remove_state()
    assert labels_in(running, first.cgroup) == first.labels
    with stopped(running.process.pid):
        others = [first.state.with_name(f"other-{number}") for number in range(1024)]
        for folder in others:
            folder.mkdir()
            (folder / "config.json").write_text(text)
    assert labels_in(running, first.cgroup) == first.labels
    for folder in others:
        shutil.rmtree(folder)
    node.add()
    assert labels_in(running, first.cgroup) == only(FROM_THE_LOGS, first)
    assert labels_in(running, live.cgroup) == live.labels


def counts_by(running, key):
    counted = Counter()
    for count, labels in rows(running):
        counted[labels.get(key)] += count
    return counted


def test_duplicates_in_a_storm_keep_their_own_labels(daemon, node):
    pods = [node.add(pod=name) for name in ("a", "b")]
    running = daemon(kubernetes=node.section, analysis={"queue": "1m", "timeout": "10m"})
    running.crash(crashers(), "loop", cgroup=pods[0].cgroup)
    with stopped(running.worker()):
        for pod in pods * 2:
            run_in(pod.cgroup, crashers(), "loop", 100)
        eventually(lambda: running.metric("watched_processes") == 0, "all are queued")
    running.wait_for("crashes_total", 401)
    assert any("in a storm" in " ".join(crash["notes"]) for crash in running.ask("list"))
    assert counts_by(running, "k8s.pod.name") == {"a": 201, "b": 200}
    assert all(labels in (pods[0].labels, pods[1].labels) for _, labels in rows(running))
    assert running.stop() == 0 and running.log().count("stands for") >= 2
    assert all(" of pod shop/" in line for line in running.log().splitlines() if "crashed" in line)


def test_tallies_keep_images_apart_and_only_the_labels_that_their_crashes_share(daemon, node):
    """Under systemd each container is a unit, and there are too many for a tally each."""
    pods = [node.add(pod=f"p{n}", image=f"web:{n % 2}", driver="systemd") for n in range(120)]
    running = daemon(kubernetes=node.section, store={"max_size": "256k"})
    for pod in pods:
        running.crash(crashers(), "loop", cgroup=pod.cgroup)
    assert counts_by(running, "container.image.name") == {"web:0": 60, "web:1": 60}
    tallies = [labels for count, labels in rows(running) if count > 1]
    assert tallies
    for labels in tallies:
        del labels["container.image.name"]
        shared = ("k8s.namespace.name", "k8s.container.name", "container.runtime.name")
        assert labels == only(shared, pods[0])


def test_labels_outlive_a_full_disk_and_sigkill(daemon, node, small_disk):  # noqa: F811
    (inside, disk), added = small_disk, node.add()
    running = daemon(kubernetes=node.section, store={"path": disk / "store"}, wrapper=inside)
    subprocess.run([*inside, "sh", "-c", f"cat /dev/zero >{disk}/filler"], capture_output=True)
    running.crash(crashers(), "loop", 5, count=5, cgroup=added.cgroup)
    assert running.metric("unstored_crashes")
    running.close()
    shutil.rmtree(node.root / "run")
    run(*inside, "rm", disk / "filler")
    running.start().wait_for("store_crashes", 5)
    assert running.stop() == 0
    running.store = node.root / "store"
    run(*inside, "cp", "-r", disk / "store", running.store)
    assert rows(running) == [(1, added.labels)] * 5
