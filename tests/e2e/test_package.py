"""The Debian packages, unpacked. tools/fresh-check installs them."""

import os
import re
import subprocess

import pytest

from harness import MACHINE, ROOT, TIMEOUT, Trace, build, parse_records, run

pytest_plugins = ["daemon_fixtures", "pin_fixtures"]
pytestmark = pytest.mark.release_only

NAMES = ("faulttrace", "faulttraced")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The packages, each also unpacked in a directory of its name."""
    directory = tmp_path_factory.mktemp("deb")
    run("make", "-s", "-C", ROOT, "deb", f"DEB_DIR={directory}")
    for name in NAMES:
        run("dpkg-deb", "--raw-extract", *directory.glob(f"{name}_*.deb"), directory / name)
    return directory


def related(package, *fields):
    control = (package / "DEBIAN/control").read_text()
    lists = re.findall(rf"^(?:{'|'.join(fields)}): (.*)", control, re.M)
    return {item.split()[0] for items in lists for item in items.split(",")}


def test_lintian_finds_no_fault_and_no_lack_of_hardening(built):
    tags = run("lintian", "--no-cfg", "--no-override", "--display-info", *built.glob("*.deb"))
    assert re.findall(r"^[EW]: .*|.*hardening-.*", tags, re.M) == []


def test_packages_have_their_files_and_no_dtrace(built):
    files = {
        name: {str(path.relative_to(built / name)) for path in (built / name).rglob("*")}
        for name in NAMES
    }
    assert files["faulttrace"] >= {
        "usr/share/man/man1/faulttrace.1.gz",
        "usr/share/bash-completion/completions/faulttrace",
        "usr/share/zsh/vendor-completions/_faulttrace",
        "usr/share/fish/vendor_completions.d/faulttrace.fish",
        "usr/share/faulttrace/records.schema.json",
        "usr/lib/faulttrace/ruby/faulttrace.so",
        *(f"usr/share/faulttrace/scripts/{each.name}" for each in ROOT.glob("tools/scripts/*.d")),
        *(f"usr/share/doc/faulttrace/docs/{page.name}" for page in ROOT.glob("docs/*.md")),
    }
    assert files["faulttraced"] >= {
        "usr/share/man/man5/faulttraced.conf.5.gz",
        "usr/share/man/man8/faulttraced.8.gz",
    }
    assert not list(built.rglob("dtrace*"))
    daemon = built / "faulttraced"
    unit = next(daemon.glob("**/lib/systemd/system/faulttraced.service")).read_text()
    program, config = re.search(r"^ExecStart=/(\S+) --config /(\S+)", unit, re.M).groups()
    run(daemon / program, "--check", "--config", daemon / config)
    assert (daemon / "DEBIAN/conffiles").read_text() == f"/{config}\n"


def test_libraries_that_are_loaded_on_first_use_are_declared(built):
    def loaded(program):
        names = set(re.findall(rb"\0(lib[\w-]+)\.so\.(\d+)(?=\0)", program.read_bytes()))
        linked = run("readelf", "--dynamic", program)
        files = [f"{name.decode()}.so.{version.decode()}" for name, version in names]
        paths = [f"/usr/lib/{MACHINE}-linux-gnu/{file}" for file in files if file not in linked]
        owners = run("dpkg-query", "-S", *paths).splitlines()
        # A package that Debian 13 renamed still provides its old name.
        return {line.split(":")[0].removesuffix("t64") for line in owners}

    tracer, daemon = (built / name for name in NAMES)
    wanted = loaded(tracer / "usr/bin/faulttrace")
    assert "libcurl4" in wanted
    assert {"cpp", *wanted} <= related(tracer, "Depends", "Recommends", "Suggests")
    assert not {"libcurl4", "libdebuginfod1"} & related(tracer, "Depends", "Recommends")
    # The daemon downloads with libcurl, and so has no use for libdebuginfod.
    wanted = loaded(daemon / "usr/sbin/faulttraced") - {"libdebuginfod1"}
    assert "libsqlite3-0" in wanted and wanted <= related(daemon, "Depends")


def test_packaged_tracer_explains_a_crash(built):
    command = [built / "faulttrace/usr/bin/faulttrace", "--json", "--", build("simple.c")]
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT)
    trace = Trace(parse_records(result.stdout), result.returncode, result.stderr.decode())
    assert trace.crash["cause"]["kind"] == "null-dereference" and trace.of("probe")


def test_daemon_is_not_enabled_by_installing_and_only_a_purge_deletes_crashes(built, tmp_path):
    def script(name, *arguments):
        settings = {"DPKG_ROOT": str(tmp_path), "DPKG_MAINTSCRIPT_PACKAGE": "faulttraced"}
        run(built / "faulttraced/DEBIAN" / name, *arguments, env={**os.environ, **settings})

    run("cp", "-R", *built.glob("faulttraced/*"), tmp_path)
    script("postinst", "configure", "")
    assert not list(tmp_path.glob("etc/**/faulttraced.service"))
    store = tmp_path / "var/lib/faulttrace"
    store.mkdir(parents=True)
    for name in ("crashes.db", "crashes.db-wal", "lock", "operators-copy.db"):
        (store / name).touch()
    script("prerm", "remove")
    script("postrm", "upgrade")
    assert len(list(store.iterdir())) == 4
    cache = tmp_path / "var/cache/faulttrace"
    cache.mkdir(parents=True)
    (cache / "0123.debuginfod").touch()
    script("postrm", "purge")
    assert not cache.exists()
    assert [path.name for path in store.iterdir()] == ["operators-copy.db"]


def test_removal_takes_the_pins_and_an_upgrade_leaves_them(built, pinned, bpffs, public_dir):
    def postrm(action):
        script = built / "faulttraced/DEBIAN/postrm"
        settings = {"DPKG_ROOT": str(public_dir), "DPKG_MAINTSCRIPT_PACKAGE": "faulttraced"}
        run(*bpffs.wrapper, script, action, env={**os.environ, **settings})

    pinned().stop()
    usual = public_dir / "sys/fs/bpf/faulttraced"
    usual.mkdir(parents=True)
    config = public_dir / "etc/faulttrace/faulttraced.conf"
    config.parent.mkdir(parents=True)
    config.write_text(f'[watch]\r\n Pin = "/{bpffs.pin.relative_to(public_dir)}" ; moved\r\n')
    postrm("upgrade")
    assert bpffs.entries("*-hook-*") and usual.exists()
    postrm("remove")
    assert not bpffs.seen(bpffs.pin).exists() and not usual.exists()
