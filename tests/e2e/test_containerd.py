"""The pod of deploy/kubernetes/ under Debian's containerd, which a guest drives through CRI."""

import json
import tempfile
from pathlib import Path

import pytest

import record_schema
from harness import ROOT, build, copy, faulttrace, functions, run
from under_containerd import APP_IMAGE, NODE, UID

pytestmark = pytest.mark.shipping


def manifests():
    """By kind, in the order in which kubectl applies them."""
    import yaml  # only this stage has it

    paths = sorted((ROOT / "deploy/kubernetes").iterdir())
    return {each["kind"]: each for path in paths for each in yaml.safe_load_all(path.read_text())}


def test_namespace_comes_first_and_the_image_is_this_version():
    found, version = manifests(), faulttrace("--version").stdout.decode().split()[1]
    pod = found["DaemonSet"]["spec"]["template"]["spec"]
    assert next(iter(found)) == "Namespace"
    assert pod["serviceAccountName"] == found["ServiceAccount"]["metadata"]["name"]
    assert pod["containers"][0]["image"] == f"localhost/faulttrace:{version}"


def make_app_image(folder):
    """It serves as the sandbox's image too, so its command is one that waits."""
    image, files = f"{folder}/layout:latest", folder / "files"
    files.mkdir(0o755)
    copy(build("simple.c", "-static"), files)
    copy(Path("/bin/busybox"), files)
    run("umoci", "init", "--layout", folder / "layout")
    run("umoci", "new", "--image", image)
    run("umoci", "insert", "--image", image, files, "/")
    command = [f"--config.cmd={word}" for word in ("/busybox", "sleep", "1d")]
    run("umoci", "config", "--image", image, *command)
    run("skopeo", "copy", f"oci:{image}", f"docker-archive:{folder}/app.tar:{APP_IMAGE}")


@pytest.fixture(scope="module")
def seen():
    """containerd is only unpacked, since its package would start a service on this machine."""
    found = manifests()
    (name, text), *_ = found["ConfigMap"]["data"].items()
    # There is no API server here, and an emulated CPU is slow.
    text = text.replace("events = true", "") + "[analysis]\ntimeout = 5m\n"
    text = text.replace("ignore = killed", "")
    plan = {"pod": found["DaemonSet"]["spec"]["template"]["spec"], "files": {name: text}}
    unpacked = run(ROOT / "tools/helpers/unpack-debian", "bookworm", "containerd").strip()
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as path:
        folder = Path(path)
        (folder / "bin").symlink_to(f"{unpacked}/usr/bin")
        (folder / "plan.json").write_text(json.dumps(plan))
        # Without compression, which the guest would be slow to undo.
        image = f"oci-archive:{ROOT}/build/faulttrace-image.tar"
        tag = plan["pod"]["containers"][0]["image"]
        run("skopeo", "copy", image, f"docker-archive:{folder}/faulttrace.tar:{tag}")
        make_app_image(folder)
        script = ["/usr/bin/python3", "-B", Path(__file__).with_name("under_containerd.py")]
        return json.loads(run(ROOT / "tools/guest", "6.1", *script, folder).splitlines()[-1])


def crash_of(seen, name):
    (crash,) = [crash for crash in seen["crashes"] if crash["container"] == seen[name]]
    record_schema.check(crash)
    assert (crash["host"], crash["cause"]["kind"]) == (NODE, "null-dereference")
    return crash


def test_container_that_crashed_at_once_and_was_removed_has_every_name(seen):
    crash = crash_of(seen, "brief")
    assert functions(crash)[:3] == ["read_y", "measure", "main"]
    assert crash["labels"] == {
        "container.id": seen["brief"],
        "container.image.name": APP_IMAGE,
        "container.runtime.name": "containerd",
        "k8s.container.name": "brief",
        "k8s.namespace.name": "shop",
        "k8s.pod.name": "web-1",
        "k8s.pod.uid": UID,
    }


def test_crash_between_two_of_the_daemons_containers_is_reported_with_its_pod(seen):
    assert crash_of(seen, "in-the-gap")["labels"] == {
        "container.id": seen["in-the-gap"],
        "k8s.namespace.name": "shop",
        "k8s.pod.name": "web-1",
        "k8s.pod.uid": UID,
    }


def test_pod_that_is_stopped_has_not_crashed(seen):
    assert seen["log"].count(" crashed: ") == len(seen["crashes"]) == 2


def test_daemon_needs_no_more_privileges_and_ends_well(seen):
    assert "warning" not in seen["log"] and seen["log"].count("watching the whole host") == 2
    assert seen["status"] == 0
