"""An OOM kill says what ran out, what held the memory, and whose allocation set it off."""

import os
import re
from pathlib import Path

import pytest

from harness import build, faulttrace, functions, parse_records, trace, trace_text

pytest_plugins = ["daemon_fixtures"]

MIB = 1 << 20
LIMIT = 32 * MIB
# The file keeps Python smaller than the limit, so that the killer does prefer the other process.
SCRIPT = """def load(rows):
    while len(rows) < 20000:
        rows += [b"x" * len(rows)]
import os
os.write(os.memfd_create("file"), bytes(12 << 20))
load([])"""


def hungry(cgroup, *words):
    return f"(echo 0 >{cgroup}/cgroup.procs; exec {build('hungry.c')} {' '.join(words)})"


def until_asleep(name):
    """Until then the last background job is still loading, and allocates memory of its own."""
    return f'until grep -q "({name}) S" /proc/$!/stat; do :; done'


def kills(*scripts):
    """By the victim's name, in order."""
    found = {}
    for crash in trace("sh", "-c", "; ".join(scripts), options=["--no-probes"]).of("crash"):
        assert (crash["cause"]["kind"], crash["signal_code"]) == ("oom-kill", "SI_KERNEL")
        found.setdefault(crash["comm"], []).append(crash)
    return found


def triggers_functions(crash):
    return [frame["function"] for frame in crash["memory"]["trigger_frames"]]


def check_leak(crash, cgroup):
    memory, me = crash["memory"], {"pid": crash["pid"], "comm": "hungry"}
    assert memory["cgroup"].endswith(cgroup.name) and memory["limit"] == LIMIT
    assert cgroup.name in crash["cause"]["summary"] and "32 MiB" in crash["cause"]["summary"]
    assert LIMIT - MIB < memory["usage"] <= LIMIT and memory["shmem"] < MIB
    assert 24 * MIB < memory["anon"] <= LIMIT and 24 * MIB < memory["rss"] < LIMIT + 4 * MIB
    assert memory["trigger"] == me and me.items() < memory["largest"][0].items()
    assert "grow_cache" in functions(crash) and "This process held" in crash["cause"]["next_step"]


def check_innocent(victim, culprit):
    memory = victim["memory"]
    assert 3 * MIB < memory["rss"] < 5 * MIB and memory["trigger"]["pid"] == culprit["pid"]
    assert [process["comm"] for process in memory["largest"]] == ["hungry", "idle"]
    assert triggers_functions(victim)[:3] == ["grow_cache", "leak", "main"]
    assert "grow_cache() at hungry.c" in victim["cause"]["evidence"][0]
    assert f"hungry[{culprit['pid']}] held most of it" in victim["cause"]["next_step"]


@pytest.mark.kernel
def test_leak_innocent_victim_and_full_tmpfs_are_told_apart(memory_cgroup):
    file = Path("/dev/shm") / memory_cgroup.name
    try:
        ways = [["thread"], ["beside-idle"], ["fill", str(file)]]
        found = kills(*(hungry(memory_cgroup, *way) for way in ways))
    finally:
        file.unlink(missing_ok=True)
    (leak, culprit, writer), (victim,) = found["hungry"], found["idle"]
    check_leak(leak, memory_cgroup)
    assert leak["tid"] != leak["pid"]
    check_innocent(victim, culprit)
    assert "oom_score_adj of 1000" in victim["cause"]["evidence"][-1]
    memory = writer["memory"]
    assert memory["shmem"] > 28 * MIB and memory["anon"] + memory["file"] < 2 * MIB
    assert memory["rss"] < 3 * MIB and "fill_file" in functions(writer)
    assert "tmpfs" in writer["cause"]["next_step"] and "charged" not in str(writer["cause"])


def test_resident_size_above_the_limit_is_explained(memory_cgroup):
    with open(os.memfd_create("shared"), "wb", buffering=0) as shared:
        shared.write(bytes(8 * MIB))
        path = f"/proc/{os.getpid()}/fd/{shared.fileno()}"
        (crash,) = kills(hungry(memory_cgroup, "share", path))["hungry"]
    assert crash["memory"]["rss"] > LIMIT + 4 * MIB
    assert "charged to other cgroups" in crash["cause"]["evidence"][1]


def test_stack_of_a_trigger_that_is_not_dumpable_is_not_copied(memory_cgroup):
    (victim,) = kills(hungry(memory_cgroup, "beside-idle-undumpable"))["idle"]
    assert victim["memory"]["trigger"]["comm"] == "hungry" and triggers_functions(victim) == []


def test_sleep_is_told_the_line_of_the_script_that_grew(memory_cgroup, tmp_path):
    script = tmp_path / "app.py"
    script.write_text(SCRIPT)
    command = f"""echo 0 >{memory_cgroup}/cgroup.procs
        choom -n 1000 sleep 600 &
        {until_asleep("sleep")}
        /usr/bin/python3 {script}"""
    saved = tmp_path / "saved"
    text = trace_text("sh", "-c", command, options=["--crashes-only", "--save", saved])
    report = " ".join(text.split("CRASH")[1].split())
    assert re.search(r"^sleep.* python3\[\d+\] set off the kill by an allocation, in load", report)
    assert re.search(r"which set off the kill:.* load .*app.py:3", report)
    shown = [faulttrace("crashes", "show", path, "--json").stdout for path in saved.iterdir()]
    (victim,) = [crash for crash in parse_records(b"".join(shown)) if crash["comm"] == "sleep"]
    assert 0 < victim["memory"]["rss"] < 3 * MIB and "load" in triggers_functions(victim)


def test_store_and_fleet_keep_the_figures(daemon, fleet, memory_cgroup):
    running = daemon(fleet=fleet.section)
    running.crash("sh", "-c", hungry(memory_cgroup, "beside-idle") + "; true", count=2)
    running.wait_for("shipped_crashes_total", 2)
    culprit, victim = sorted(running.ask("list"), key=lambda crash: crash["comm"])
    check_innocent(victim, culprit)
    assert fleet.ask("show", victim["id"])[0]["memory"] == victim["memory"]


@pytest.mark.guest_only
def test_group_kill_lowered_limit_and_whole_host(memory_cgroup, cgroup):
    huge_pages = Path("/proc/sys/vm/nr_hugepages")
    available = int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1])
    total = int(re.search(r"MemTotal: +(\d+)", Path("/proc/meminfo").read_text())[1]) << 10
    lower = f"""cp /bin/sleep /tmp/lowered
        (echo 0 >{memory_cgroup}/cgroup.procs; exec /tmp/lowered 600) &
        {until_asleep("lowered")}
        echo 0 >{memory_cgroup}/memory.max; wait"""
    try:
        found = kills(
            f"echo 1 >{memory_cgroup}/memory.oom.group",
            hungry(memory_cgroup, "beside-idle"),
            lower,
            # Reserving most of the memory is much quicker than touching it.
            f"echo {(available - (300 << 10)) >> 11} >{huge_pages}",
            f"echo 1G >{cgroup}/memory.max",
            hungry(cgroup, "leak"),
        )
    finally:
        huge_pages.write_text("0")
    (culprit, leak), (victim,), (lowered,) = found["hungry"], found["idle"], found["lowered"]
    check_innocent(victim, culprit)
    check_leak(culprit, memory_cgroup)
    assert all("memory.oom.group" in crash["cause"]["evidence"][-1] for crash in (victim, culprit))
    assert "from outside the cgroup" in lowered["cause"]["evidence"][0]
    memory = leak["memory"]
    assert "the host" in leak["cause"]["summary"] and memory["cgroup"] is None
    assert memory["limit"] == total and memory["anon"] > memory["rss"] > 100 * MIB
    assert memory["largest"][0]["pid"] == leak["pid"] and len(memory["largest"]) == 5
    assert os.getpid() in [process["pid"] for process in memory["largest"]]
