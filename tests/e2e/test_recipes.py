"""Types the commands of docs/recipes.md into a shell, and compares their output with the page."""

import re
import signal
import subprocess

import pytest

from daemons import enter
from fake_node import FakeNode
from go_programs import STRIPPED, build_go
from harness import ROOT, TIMEOUT, build, eventually, run
from local_kubernetes import Kubernetes
from test_stacks import settle
from typed_commands import CRASH_ID, Terminal, steps_of

pytest_plugins = ["daemon_fixtures"]
pytestmark = pytest.mark.release_only


@pytest.fixture
def terminal(public_dir):
    made = Terminal(public_dir)
    yield made
    made.close()


def test_crash_in_python(terminal):
    assert terminal.follow(steps_of("A crash in Python")) == [128 + signal.SIGSEGV]


def test_go_panic(terminal, start):
    ((command, shown),) = steps_of("A Go panic")
    server = start(build_go("recipes/server.go", STRIPPED), stderr=subprocess.DEVNULL, env={})
    terminal.type(command, PID=server.pid)
    terminal.wait_for("watching")
    server.go()
    assert terminal.finish(shown) == 0


def test_exit_137(terminal, cgroup, memory_cgroup, start):
    ((command, shown),) = steps_of("Exit 137")
    # With cgroup v1's memory controller, a service is in two hierarchies.
    watched = memory_cgroup if (memory_cgroup / "cgroup.controllers").exists() else cgroup
    program = [*enter(watched), "/usr/bin/python3", terminal.folder / "report.py"]
    hungry, idle = start(*enter(memory_cgroup), *program), start(*program)
    terminal.type(command, CGROUP=watched)
    terminal.wait_for("watching")
    hungry.go()
    terminal.wait_for("CRASH")
    run("sh", "-c", f"kill -9 {idle.pid}")
    terminal.wait_for("CRASH", 2)
    terminal.interrupt()
    assert terminal.finish(shown) == 0


def test_hang(terminal, start):
    pid = start(build("stuck.c"), "mutexes").pid
    settle(pid, 3)
    assert terminal.follow(steps_of("A hang"), PID=pid) == [0]


def test_flaky_test_in_ci(terminal):
    assert terminal.follow(steps_of("A flaky test in CI")) == [1, 0, 0, 0]


def test_dtrace_script(terminal, cgroup):
    ((command, shown),) = steps_of("A DTrace script")
    assert "--cgroup $CGROUP" in command, "it would trace the whole host"
    terminal.type(command, CGROUP=cgroup)
    terminal.wait_for("Tracing")
    names = ["shop.conf", "prices.csv", "shop.py", "shop.conf"]
    cat = [*enter(cgroup), "/bin/cat", *(terminal.folder / name for name in names)]
    subprocess.run(cat, env={}, capture_output=True, timeout=TIMEOUT)
    terminal.interrupt()
    assert terminal.finish(shown) == 0


@pytest.fixture
def cluster(tmp_path):
    made = Kubernetes(tmp_path)
    try:
        made.start()
        yield made
    finally:
        made.stop()


@pytest.mark.shipping
def test_cluster(terminal, cluster, daemon, public_dir, cgroup):
    """With no kubelet, the test starts the daemon, and `exec` runs its command beside that."""
    install, describe, (show, report) = steps_of("A cluster")
    terminal.add_command(
        "kubectl",
        f'[ "$3 $5" = "exec --" ] || exec {cluster.programs}/kubectl "$@"\n'
        'shift 5; exec "$@" --store "$STORE"',
    )
    terminal.variables["KUBECONFIG"] = cluster.home / "kubeconfig"
    (terminal.folder / "deploy").symlink_to(ROOT / "deploy")
    assert terminal.follow([install]) == [0]

    cluster.add_namespace("shop")
    spec = {"nodeName": "node-1", "containers": [{"name": "server", "image": "web"}]}
    pod = {"metadata": {"name": "web-1"}, "spec": spec}
    uid = cluster.call("POST", "/api/v1/namespaces/shop/pods", pod)["metadata"]["uid"]
    token, node = cluster.home / "token", FakeNode(public_dir, cgroup)
    token.write_text(cluster.daemon_token())
    keys = {"url": cluster.url, "ca_file": cluster.ca_file, "credentials_file": token}
    running = daemon(wrapper=["env", "-i"], kubernetes={"events": "true", **keys, **node.section})
    running.crash(build("simple.c"), cgroup=node.add("shop", "web-1", uid=uid).cgroup)
    eventually(lambda: cluster.events("shop"), "the pod has an Event")
    assert terminal.follow([describe]) == [0]

    (crash_id,) = re.findall(CRASH_ID, terminal.screen.read_text())
    step = re.sub(CRASH_ID, crash_id, show), report
    assert terminal.follow([step], POD="faulttraced-1", STORE=running.store) == [0]
