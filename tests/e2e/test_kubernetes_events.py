"""Events of crashes in pods, in a real API server, written with the shipped account's rights."""

import itertools
import json
import os
import re
import shutil
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from daemons import FAULTTRACED, HOSTILE_NAME, HOSTILE_TEXT, Daemon, crashers, free_ports
from fake_node import FakeNode
from harness import TIMEOUT, build, eventually
from local_kubernetes import Kubernetes

pytest_plugins = ["daemon_fixtures"]

OWN_ENVIRONMENT = ["env", "-u", "KUBERNETES_SERVICE_HOST", "-u", "KUBERNETES_SERVICE_PORT"]
OWN_ENVIRONMENT += ["no_proxy=*"]
EVENTS = "/apis/events.k8s.io/v1/namespaces/{}/events"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    made = Kubernetes(tmp_path_factory.mktemp("kubernetes"))
    try:
        made.start()
        made.install()
        made.token = made.daemon_token()
        eventually(lambda: may_patch(made), "the binding has taken effect")
        yield made
    finally:
        made.stop()


def may_patch(cluster):
    return cluster.send("PATCH", EVENTS.format("default") + "/a", b"{}", cluster.token)[0] == 404


@pytest.fixture
def space(cluster):
    name = f"shop-{os.urandom(4).hex()}"
    cluster.add_namespace(name)
    return name


@pytest.fixture
def node(public_dir, cgroup):
    return FakeNode(public_dir, cgroup)


@pytest.fixture
def sending(daemon, node, tmp_path):
    """Starts a daemon that sends Events there."""

    def start(url, token, **more):
        (tmp_path / "token").write_text(token + "\n")
        keys = {"events": "true", "url": url, "credentials_file": tmp_path / "token"}
        keys |= {"interval": "10ms", **node.section, **more}
        return daemon(wrapper=OWN_ENVIRONMENT, kubernetes=keys)

    return start


class RelayHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        relay, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        token = self.headers["Authorization"].removeprefix("Bearer ")
        relay.times.append(time.monotonic())

        def forward():
            return *relay.cluster.send(self.command, self.path, body, token), {}

        interfere = relay.script.pop(0) if relay.script and body != b"{}" else None
        status, text, headers = interfere(forward) if interfere else forward()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(text), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text)

    do_PATCH = do_POST

    def log_message(self, *_):
        pass


def serving(cluster):
    """A relay. Each function of its script is given one write, as a function that forwards it."""
    made = ThreadingHTTPServer(("127.0.0.1", 0), RelayHandler)
    made.cluster, made.script, made.times = cluster, [], []
    made.url = f"http://127.0.0.1:{made.server_port}"
    threading.Thread(target=made.serve_forever, args=(0.01,)).start()
    yield made
    made.shutdown()
    made.server_close()


@pytest.fixture
def relay(cluster):
    yield from serving(cluster)


def settled(running):
    eventually(lambda: running.metric("export_waiting_crashes") == 0, "the queue is empty")


def loop(running, container, count):
    running.crash(crashers(), "loop", count, count=count, cgroup=container.cgroup)


def make_older(running, minutes):
    with closing(sqlite3.connect(running.store / "crashes.db")) as store, store:
        store.execute("UPDATE crashes SET time = time - ?", [minutes * 60 * 10**9])


def add_pod(cluster, space, name, annotations={}):
    spec = {"nodeName": "node-1", "containers": [{"name": "server", "image": "web"}]}
    pod = {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
    return cluster.call("POST", f"/api/v1/namespaces/{space}/pods", pod)["metadata"]["uid"]


def described_events(cluster, space, pod):
    return cluster.kubectl("describe", "pod", "-n", space, pod).partition("\nEvents:")[2]


@pytest.mark.shipping
def test_daemon_in_a_pod_finds_the_server_and_describe_shows_one_event_for_a_loop(
    cluster, space, node, daemon, tmp_path
):
    (tmp_path / "token").write_text("expired-SECRET")
    shutil.copy(cluster.ca_file, tmp_path / "ca.crt")
    place = "/var/run/secrets/kubernetes.io/serviceaccount"
    mount = f'mount -t tmpfs none /run; mkdir -p {place}; mount --bind "$0" {place} && exec "$@"'
    environment = ["KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={cluster.port}"]
    running = daemon(
        wrapper=[*OWN_ENVIRONMENT, *environment, "unshare", "-m", "sh", "-c", mount, tmp_path],
        kubernetes={"events": "true", "interval": "10ms", **node.section},
    )
    uid = add_pod(cluster, space, "web-1")
    running.crash(build("simple.c"), cgroup=node.add(space, "web-1", uid=uid).cgroup)
    (first,) = running.ask("list")
    eventually(lambda: "answered 401" in running.log(), "the old token is refused")
    (tmp_path / "token").write_text(cluster.token)
    settled(running)
    for _ in range(2):
        # The kubelet starts a new container after each crash.
        running.crash(build("simple.c"), cgroup=node.add(space, "web-1", uid=uid).cgroup)
        settled(running)
        assert running.stop() == 0
        assert "SECRET" not in running.log() and cluster.token not in running.log()
        running.start()
    (line,) = described_events(cluster, space, "web-1").strip().splitlines()[2:]
    assert re.fullmatch(
        r" *Warning +Crashed +\w+ \(x3 over \w+\) +faulttraced +simple in container server "
        r"crashed with SIGSEGV: null-dereference in read_y\. Top frame: read_y at \S+/simple.c:12\."
        rf" On its node: faulttrace crashes show {first['id']}",
        line,
    )


@pytest.mark.shipping
def test_account_may_only_create_and_patch_events(cluster):
    def rights(account):
        user = f"--as=system:serviceaccount:faulttrace:{account}"
        lines = cluster.kubectl("auth", "can-i", "--list", user).splitlines()
        return {" ".join(line.split()) for line in lines}

    assert rights("faulttraced") - rights("other") == {"events.events.k8s.io [] [] [create patch]"}


@pytest.mark.shipping
def test_static_pod_and_the_longest_names(cluster, space, node, sending):
    name, kubelets_hash = "a" * 235 + "-" + "b" * 17, os.urandom(16).hex()
    add_pod(cluster, space, name, {"kubernetes.io/config.mirror": kubelets_hash})
    container = node.add(space, "too-long-for-a-log", "c" * 63, uid=kubelets_hash)
    container.config.write_text(container.config.read_text().replace("too-long-for-a-log", name))
    running = sending(cluster.url, cluster.token, ca_file=cluster.ca_file)
    loop(running, container, 1)
    settled(running)
    assert "in looping_bug" in described_events(cluster, space, name)


@pytest.mark.shipping
def test_memory_is_sent_only_if_included_and_stays_text(cluster, space, node, sending):
    running = sending(cluster.url, cluster.token, ca_file=cluster.ca_file)
    command = [crashers(), "say", HOSTILE_NAME, HOSTILE_TEXT + "é".encode() * 2000]
    running.crash(*command, cgroup=node.add(space, "a").cgroup)
    settled(running)
    running.reload(kubernetes={"include": "message"})
    running.crash(*command, cgroup=node.add(space, "b").cgroup)
    settled(running)
    bare, full = cluster.events(space)
    assert "assertion in fail" in bare["note"] and "DROP" not in json.dumps(bare)
    assert "DROP TABLE" in full["note"] and "Top frame: fail at" in full["note"]
    assert full["note"].isprintable() and "\ufffd" not in full["note"]


@pytest.mark.shipping
def test_write_whose_answer_is_lost_counts_once(cluster, space, node, sending, relay):
    running, web = sending(relay.url, cluster.token), node.add(space)

    def lose_answer(forward):
        assert forward()[0] < 300
        return 504, b"", {}

    def kill_daemon(forward):
        answer = forward()
        running.process.kill()
        return answer

    for total in (1, 2):
        relay.script.append(lose_answer)
        loop(running, web, 1)
        settled(running)
        assert cluster.counts(space) == [total] and not relay.script
    stored = threading.Event()
    relay.script += [lambda _: (stored.wait(TIMEOUT), (503, b"", {}))[1], lambda f: f()]
    relay.script.append(kill_daemon)
    loop(running, web, 1)
    eventually(lambda: len(relay.script) == 2, "the first crash is on its way")
    loop(running, web, 20)
    stored.set()
    running.process.wait(TIMEOUT)
    settled(running.start())
    assert cluster.counts(space) == [23]


@pytest.mark.shipping
def test_event_that_changes_or_expires_under_a_write(cluster, space, node, sending, relay):
    running, web = sending(relay.url, cluster.token), node.add(space)
    loop(running, web, 2)
    settled(running)
    (event,) = cluster.events(space)
    path = f"{EVENTS.format(space)}/{event['metadata']['name']}"
    change, expiry = ("PATCH", path, {"series": {"count": 10}}), ("DELETE", path)
    for meanwhile, total in [(change, 11), (expiry, 1)]:
        relay.script.append(lambda forward: (cluster.call(*meanwhile), forward())[1])
        loop(running, web, 1)
        settled(running)
        assert cluster.counts(space) == [total]
    assert "warning" not in running.log()


@pytest.mark.shipping
def test_crashes_that_can_have_no_event_hold_up_no_other(cluster, space, node, sending):
    running = sending(cluster.url, cluster.token, ca_file=cluster.ca_file)
    cluster.add_namespace(f"{space}-ending")
    cluster.call("DELETE", f"/api/v1/namespaces/{space}-ending")

    def refuses():
        event = json.dumps({"metadata": {"name": "a"}}).encode()
        return cluster.send("POST", EVENTS.format(f"{space}-ending"), event)[0] == 403

    eventually(refuses, "the namespace is closed")
    (running.cgroup / "outside").mkdir()
    running.crash(crashers(), "loop", cgroup=running.cgroup / "outside")
    for namespace in (f"{space}-gone", f"{space}-ending", space):
        loop(running, node.add(namespace), 1)
    settled(running)
    assert cluster.counts(space) == [1] and cluster.counts(f"{space}-ending") == []
    assert running.metric("export_discarded_crashes_total") == 2


@pytest.mark.shipping
def test_account_without_rights_is_waited_for_but_not_for_ever(cluster, space, node, sending):
    cluster.kubectl("create", "serviceaccount", "-n", space, "idle")
    token = cluster.kubectl("create", "token", "-n", space, "idle").strip()
    running = sending(cluster.url, token, ca_file=cluster.ca_file)
    loop(running, node.add(space), 1)
    eventually(lambda: "apply deploy/kubernetes/rbac.yaml" in running.log(), "it says what to do")
    assert running.metric("export_waiting_crashes") == 1 and running.stop() == 0
    make_older(running, 6)
    settled(running.start())
    assert running.metric("export_discarded_crashes_total") == 1


class Canned:
    """Stands in for a cluster that has no Events and takes any."""

    def __init__(self):
        self.created = []

    def send(self, method, path, body, token):
        if method == "POST":
            self.created.append(json.loads(body))
            return 201, body
        return 404, json.dumps({"kind": "Status", "details": {"kind": "events"}}).encode()


@pytest.fixture
def canned():
    yield from serving(Canned())


def test_retry_after_is_obeyed_and_no_wrong_answer_counts(node, sending, canned):
    echo = json.dumps({"kind": "Status", "message": "slow down, SECRET"}).encode()
    canned.script += [lambda _: (429, echo, {"Retry-After": 2}), lambda _: (200, b"<html>", {})]
    running = sending(canned.url, "SECRET")
    loop(running, node.add(), 1)
    settled(running)
    assert len(canned.cluster.created) == 1 and canned.times[2] - canned.times[1] >= 2
    assert "answered 429" in running.log() and "SECRET" not in running.log()


def test_many_events_are_paced(node, sending, canned):
    running, began = sending(canned.url, "token"), time.monotonic()
    running.crash(crashers(), "bugs", 32, count=32, cgroup=node.add().cgroup)
    settled(running)
    assert len(canned.cluster.created) == 32 and canned.times[-1] - began >= (32 - 25) / 5


def test_crash_in_a_pod_with_no_name_is_counted_as_discarded(node, sending, canned):
    running = sending(canned.url, "token")
    nameless, _ = node.place("containerd", "cgroupfs", os.urandom(16).hex(), os.urandom(32).hex())
    nameless.mkdir(parents=True)
    running.crash(crashers(), "loop", cgroup=nameless)
    settled(running)
    assert running.metric("export_discarded_crashes_total") == 1 and canned.times == []
    assert "needs the pod's name" in running.log()


def test_full_store_keeps_pods_apart_until_their_events_are_written(node, sending, canned):
    pods = {name: node.add(pod=name) for name in ("a", "b")}
    running = sending(f"http://127.0.0.1:{free_ports(1)[0]}", "token")
    running.reload(store={"max_size": "512k"})
    (outside := running.cgroup / "outside").mkdir()
    bugs = itertools.count(step=10)

    def fill_store():
        before = running.metric("evicted_crashes_total")
        while running.metric("evicted_crashes_total") == before:
            running.crash(crashers(), "bugs", 10, next(bugs), count=10, cgroup=outside)

    fill_store()
    for container in [*pods.values()] * 2:
        loop(running, container, 3)
    fill_store()
    running.reload(kubernetes={"url": canned.url})
    settled(running)
    counts = Counter()
    for event in canned.cluster.created:
        counts[event["regarding"]["name"]] += event.get("series", {}).get("count", 1)
    assert counts == {"a": 6, "b": 6}


def test_stale_backlog_makes_no_events(node, sending, canned):
    running = sending(f"http://127.0.0.1:{free_ports(1)[0]}", "token")
    loop(running, node.add(pod="old"), 3)
    eventually(lambda: "cannot reach" in running.log(), "it has tried")
    assert running.stop() == 0
    make_older(running, 61)
    running.configure(kubernetes={"url": canned.url})
    loop(running.start(), node.add(pod="new"), 1)
    settled(running)
    assert [event["regarding"]["name"] for event in canned.cluster.created] == ["new"]
    assert running.metric("export_discarded_crashes_total") == 3


@pytest.mark.parametrize(
    "keys, why",
    [
        ({}, "outside a pod, give [kubernetes] url"),
        ({"credentials_file": "conf"}, "must hold one line, a token"),
    ],
)
def test_bad_settings_stop_the_start(public_dir, cgroup, keys, why):
    config = Daemon(public_dir, cgroup, kubernetes={"events": "true", **keys}).config
    command = [*OWN_ENVIRONMENT, FAULTTRACED, "--config", config]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 1 and why in result.stderr
