"""faulttrace profile --wall."""

import os
import re

import pytest

from harness import build, eventually, faulttrace, run
from profiles import Profiler, profile
from test_stacks import settle, switches, task_files

RATE = 199


def thread_samples(folded, name):
    return folded.where(lambda stack: stack[0] == name)


@pytest.mark.kernel
def test_each_thread_gets_the_same_share_whether_it_runs_or_waits(start):
    pid = start(build("stuck.c"), "mixed").pid
    eventually(lambda: {"spinner\n", "napper\n"} < set(task_files(pid, "comm")), "both have begun")
    folded = Profiler("--wall", "-d", 1, "-p", pid, rate=RATE).finish()
    for name in "stuck", "spinner", "napper":
        assert thread_samples(folded, name) / folded.total == pytest.approx(1 / 3, abs=0.1), folded
    assert folded.count("main") == thread_samples(folded, "stuck")
    assert folded.count("nap", "long_nap") > folded.count("nap", "short_nap") > 0


def test_time_spent_waiting_for_a_cpu_is_marked(start):
    cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    pids = [start(*cpu, build("stuck.c"), "mixed").pid for _ in range(2)]
    folded = Profiler("--wall", "-d", 0.5, "-p", pids[0], "-p", pids[1], rate=RATE).finish()
    assert folded.count("spin", "[waiting for a CPU]_[k]") > 0.2 * folded.count("spin"), folded


def test_launched_command_and_its_children_are_sampled_as_they_wait():
    folded = profile("sh", "-c", "sleep 0.5; :", options=["--wall"], rate=RATE)
    assert folded.count("sh", "do_wait_[k]") > 0.25 * RATE, folded
    assert folded.count("sleep", "hrtimer_nanosleep_[k]") > 0.25 * RATE, folded


def test_script_has_its_frames_as_it_waits():
    script = "import time\ndef rest(): time.sleep(0.5)\nrest()"
    folded = profile("/usr/bin/python3", "-c", script, options=["--wall"], rate=RATE)
    assert folded.where(lambda s: any(re.match(r"rest\b", f) for f in s)) > 0.25 * RATE, folded


def test_deadlock_is_in_every_format_and_no_thread_wakes(start, tmp_path):
    pid = start(build("stuck.c"), "mutexes").pid
    settle(pid, 3)
    before = switches(pid)
    for name in "top", "wall.html", "wall.pb.gz":
        result = faulttrace("profile", "--wall", "-d", 0.1, "-p", pid, "-o", tmp_path / name)
        assert result.returncode == 0, result.stderr
    for name in "top", "wall.html":
        assert re.search(r"(?s)wall-clock samples.*backward", (tmp_path / name).read_text())
    top = run("go", "tool", "pprof", "-top", tmp_path / "wall.pb.gz")
    assert "Type: wall" in top and "backward" in top
    assert switches(pid) == before


def test_empty_cpu_profile_points_to_stacks_and_wall(start):
    pid = start(build("stuck.c"), "mutexes").pid
    settle(pid, 3)
    result = faulttrace("profile", "-d", 0.1, "-p", pid)
    said = " ".join((result.stdout + result.stderr).decode().split())
    assert "faulttrace stacks" in said and "faulttrace profile --wall" in said
