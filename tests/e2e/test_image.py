"""The archive that `make image` gives: what is in it, and how it does in a container."""

import json
import re
import tempfile
from pathlib import Path

import pytest

import record_schema
from harness import ROOT, build, copy, faulttrace, functions, run
from in_containers import NEW, OLD, POD
from test_stacks import TWO_MUTEXES, cycle_of

pytestmark = pytest.mark.shipping
ARCHIVE = ROOT / "build/faulttrace-image.tar"


def version():
    return faulttrace("--version").stdout.decode().split()[1]


@pytest.fixture(scope="module")
def folder():
    """With the image unpacked in bundle/. It is where a guest can see it."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as path:
        run("skopeo", "copy", f"oci-archive:{ARCHIVE}", f"oci:{path}/layout:latest")
        run("umoci", "unpack", "--image", f"{path}/layout:latest", f"{path}/bundle")
        yield Path(path)


@pytest.fixture(scope="module")
def rootfs(folder):
    return folder / "bundle/rootfs"


@pytest.mark.parametrize("transport", ["oci-archive", "docker-archive"])
def test_archive_is_small_and_has_its_name_in_both_formats(transport):
    name = f"{transport}:{ARCHIVE}:localhost/faulttrace:{version()}"
    image = json.loads(run("skopeo", "inspect", name))
    assert image["Architecture"] == run("dpkg", "--print-architecture").strip()
    assert ARCHIVE.stat().st_size < 20 << 20


def test_both_programs_run_in_it(rootfs):
    assert run("chroot", rootfs, "faulttrace", "--version").split()[1] == version()
    check = ["faulttraced", "--check", "--config", "/etc/faulttrace/faulttraced.conf"]
    assert "is valid" in run("chroot", rootfs, *check)


def test_every_library_that_is_loaded_on_first_use_is_there_with_what_it_needs(rootfs):
    sources = "".join(path.read_text() for path in (ROOT / "user").rglob("*.c"))
    names = set(re.findall(r'(?:library_load\(|define LIBRARY )"(lib[^"]+)"', sources))
    assert {"libsqlite3.so.0", "libdebuginfod.so.1"} <= names
    (loader,) = rootfs.glob("usr/lib/*-linux-gnu/ld-linux*")
    inside = "/" / loader.relative_to(rootfs)
    for name in names:
        assert "libc.so.6" in run("chroot", rootfs, inside, "--list", inside.parent / name)


def test_authorities_are_there_for_https(rootfs):
    bundle = rootfs / "etc/ssl/certs/ca-certificates.crt"
    listed = run("openssl", "storeutl", "-noout", "-certs", bundle)
    assert listed.count(": Certificate") == bundle.read_text().count("BEGIN CERTIFICATE") > 50


def test_each_package_is_listed_with_its_licence(rootfs):
    query = ["dpkg-query", f"--admindir={rootfs}/var/lib/dpkg", "-Wf", "${Package}\n"]
    packages = set(run(*query).split())
    assert {"libc6", "libbpf1", "ca-certificates"} <= packages
    licences = rootfs.glob("usr/share/doc/*/copyright")
    assert {path.parent.name for path in licences} == packages | {"faulttrace"}


def documented_capabilities():
    (names,) = re.findall(r"--cap-add=\{(.*?)\}", (ROOT / "docs/deployment.md").read_text())
    return [f"CAP_{name}" for name in names.split(",")]


@pytest.fixture(scope="module")
def seen(folder):
    """One of the programs is stripped, and has its debug file in its own container."""
    app, debug = folder / "app/app", folder / "app/usr/lib/debug/app"
    app.mkdir(parents=True)
    debug.mkdir(parents=True)
    copy(build("stuck.c"), app)
    copy(build("simple.c", "-O0"), app, "new")
    run("objcopy", "--only-keep-debug", build("simple.c"), debug / "old.debug")
    run("objcopy", "-S", f"--add-gnu-debuglink={debug}/old.debug", build("simple.c"), app / "old")
    run("chmod", "-R", "a+rX", folder / "app")
    script = ["/usr/bin/python3", "-IB", Path(__file__).with_name("in_containers.py")]
    output = run(ROOT / "tools/guest", "6.1", *script, folder, *documented_capabilities())
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize("exe", ["/app/old", "/app/new"])
def test_crash_in_another_container_is_named_and_labelled(seen, exe):
    """One was there before the daemon. The other crashed at once, and was removed."""
    (crash,) = [crash for crash in seen["crashes"] if crash["exe"] == exe]
    container = OLD if exe == "/app/old" else NEW
    record_schema.check(crash)
    assert functions(crash)[:3] == ["read_y", "measure", "main"] and crash["stack_complete"]
    assert crash["frames"][0]["line"] and crash["cause"]["kind"] == "null-dereference"
    assert (crash["container"], crash["pod"], crash["host"]) == (container, POD, seen["host"])


def test_daemon_starts_with_no_warning_and_ends_well(seen):
    assert re.fullmatch(r".*watching the whole host; .*\n", seen["start"])
    assert seen["status"] == 0


def test_stacks_finds_a_deadlock_in_another_container(seen):
    (record,) = seen["stacks"]
    assert cycle_of(record) == TWO_MUTEXES and record["exe"] == "/app/stuck"


def test_daemon_without_the_hosts_pid_namespace_says_so(seen):
    assert "--pid=host" in seen["alone"] and "watching this PID namespace" in seen["alone"]
