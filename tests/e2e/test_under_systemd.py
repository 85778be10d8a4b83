"""The unit that make install gives, in a guest whose first process becomes systemd."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from daemons import HOSTILE_NAME, HOSTILE_TEXT, crashers, crashes, fetch
from harness import FAULTTRACE, ROOT, eventually, functions, run

UNITS = Path("/run/units")
# Only these units, and no generators: the guest's root is the host's, with all its services.
INIT = f"""#!/bin/sh
export SYSTEMD_UNIT_PATH={UNITS} SYSTEMD_GENERATOR_PATH=/run/none
exec /lib/systemd/systemd --unit=basic.target
"""


def boot_systemd():
    UNITS.mkdir()
    (UNITS / "sysinit.target").write_text("[Unit]\nWants=systemd-journald.service\n")
    (UNITS / "basic.target").write_text("[Unit]\nWants=sysinit.target\nAfter=sysinit.target\n")
    for name in ("systemd-journald.service", "systemd-journald.socket"):
        shutil.copy(f"/lib/systemd/system/{name}", UNITS)
    for place in ("/var/cache", "/var/lib", "/var/log", "/var/tmp"):
        run("mount", "-t", "tmpfs", "-o", "mode=755", "none", place)
    Path("/run/init").write_text(INIT)
    Path("/run/init").chmod(0o755)
    os.kill(1, signal.SIGUSR1)
    eventually(Path("/run/systemd/journal/stdout").exists, "the journal is up")


def install():
    """The unit as it is shipped, but for where the program and its configuration are."""
    shutil.copy(FAULTTRACE + "d", "/run/faulttraced")
    more = "[watch]\nprobes = test:text\n[analysis]\ntimeout = 3m\n[store]\ngroup = adm\n"
    Path("/run/faulttraced.conf").write_text((ROOT / "deploy/faulttraced.conf").read_text() + more)
    unit = (ROOT / "deploy" / "faulttraced.service").read_text()
    for place in ("/usr/local/sbin/", "/etc/faulttrace/"):
        unit = unit.replace(place, "/run/")
    (UNITS / "faulttraced.service").write_text(unit)

    words = (HOSTILE_NAME, HOSTILE_TEXT)
    quoted = " ".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"' for word in words)
    shutil.copy(crashers(), "/run/shop")
    (UNITS / "shop.service").write_text(
        f"[Service]\nExecStart=/run/shop say {quoted}\nUser=daemon\nPrivateTmp=yes\n"
    )


def journal(*matches):
    lines = run("journalctl", "--output=json", "--quiet", *matches).splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.guest_only
def test_unit_watches_the_whole_host_and_names_the_crashing_service(start):
    boot_systemd()
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    install()
    started = subprocess.run(["systemctl", "start", "faulttraced"])
    assert started.returncode == 0, run("journalctl", "--unit=faulttraced")
    assert fetch("http://127.0.0.1:9465/healthz")[0] == 200

    run("systemctl", "start", "shop")
    eventually(lambda: 'exe="shop"' in fetch("http://127.0.0.1:9465/metrics")[1], "it is stored")
    (entry,) = eventually(lambda: journal("FAULTTRACE_UNIT=shop.service"), "it is in the journal")
    (crash,) = crashes("list", "--unit", "shop")
    assert (crash["unit"], crash["cause"]["kind"]) == ("shop.service", "assertion")
    assert "fail" in functions(crash) and crash["stack_complete"] and crash["notes"] == []
    assert entry["FAULTTRACE_ID"] == crash["id"] and entry["_SYSTEMD_UNIT"] == "faulttraced.service"
    assert entry["MESSAGE"].startswith(r"""a'"<b>\x1b[1m\n\\xff[""")
    assert "DROP TABLE" not in str(entry)

    daemon = run("systemctl", "show", "--value", "--property=MainPID", "faulttraced").strip()
    late = start("/run/shop", "say", "late", "words")
    eventually(lambda: has_breakpoint(late.pid) and has_probe_link(daemon), "its probe is armed")
    late.finish()
    run("systemctl", "reload", "faulttraced")
    reloaded = "faulttrace_config_reloads_total 1\n"
    eventually(lambda: reloaded in fetch("http://127.0.0.1:9465/metrics")[1], "it has reloaded")
    good = Path("/run/faulttraced.conf").read_text()
    Path("/run/faulttraced.conf").write_text("bad")
    assert subprocess.run(["systemctl", "reload", "faulttraced"]).returncode
    rejected = "faulttrace_config_last_reload_successful 0\n"
    eventually(lambda: rejected in fetch("http://127.0.0.1:9465/metrics")[1], "it has refused it")
    store = Path("/var/lib/faulttrace")
    assert (store.group(), store.stat().st_mode & 0o777) == ("adm", 0o750)
    run("systemctl", "stop", "faulttraced")
    assert run("systemctl", "show", "--property=Result", "faulttraced") == "Result=success\n"
    assert "text" in [event.get("name") for event in crashes("list", "--exe=shop")[0]["timeline"]]
    assert Path("/var/lib/faulttrace/crashes.db").group() == "adm"
    assert Path("/proc/sys/kernel/core_pattern").read_text() == pattern
    Path("/run/faulttraced.conf").write_text(good)
    check_death_while_stopped()


def check_death_while_stopped():
    run("systemctl", "start", "shop")
    failed = ["systemctl", "is-failed", "--quiet", "shop"]
    eventually(lambda: subprocess.run(failed).returncode == 0, "it has crashed again")
    run("systemctl", "start", "faulttraced")
    hooks = Path("/sys/fs/bpf/faulttraced")
    eventually(lambda: not list(hooks.glob("faulttrace-1-*")), "the old hooks are read and gone")
    late, early = crashes("list", "--unit", "shop")
    assert late["signature"] == early["signature"] and "fail" in functions(late)


def has_breakpoint(pid):
    """A breakpoint makes a page of the program's code its own."""
    code = Path(f"/proc/{pid}/smaps").read_text().split(" r-xp ")[1]
    return code.split("Anonymous:")[1].split()[0] != "0"


def has_probe_link(pid):
    """A perf event sets its breakpoint before a link gives it its program."""
    links = subprocess.run(
        ["grep", "-rqsE", r"^link_type:\s+(perf|uprobe_multi)$", f"/proc/{pid}/fdinfo"]
    )
    return links.returncode == 0
