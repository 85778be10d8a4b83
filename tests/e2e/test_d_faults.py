"""What goes wrong around a script: it says so or ends, and its target goes on unharmed."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from d_harness import command
from harness import FAULTTRACE, TIMEOUT, UNSANITIZED, build, eventually

LEAF = 'pid$target:a.out:leaf:entry { printf("%100d\\n", arg0); }'


@pytest.fixture
def tracer():
    started = []

    def start(*arguments, wrapper=()):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = map(str, (*wrapper, FAULTTRACE, *arguments))
        started.append(subprocess.Popen(list(words), text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdin.close()


def is_stopped(pid):
    return re.search(r"\) T ", Path(f"/proc/{pid}/stat").read_text())


def test_a_closed_pipe_ends_tracing(start, tracer):
    target = start(build("functions.c"), "wait", "calls=100", "wait", "calls=100")
    process = tracer("-n", LEAF, "-p", target.pid)
    assert "matched 1 probe" in process.stderr.readline()
    process.stdout.close()
    target.step()
    assert process.wait(TIMEOUT) == 1
    assert "cannot write to standard output: Broken pipe" in process.stderr.read()
    assert target.finish() == 0


def test_a_full_disk_ends_tracing(start, tracer, tmp_path):
    target = start(build("functions.c"), "wait", "calls=1000", "wait", "calls=100")
    mount = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=8k none "$0" && exec "$@"']
    process = tracer("-n", LEAF, "-p", target.pid, "-o", tmp_path / "o", wrapper=[*mount, tmp_path])
    assert "matched 1 probe" in process.stderr.readline()
    target.step()
    assert process.wait(TIMEOUT) == 1
    assert f"cannot write to {tmp_path}/o: No space left on device" in process.stderr.read()
    assert target.finish() == 0


def test_with_too_few_descriptors_a_script_says_so_or_runs(start):
    target = start(build("functions.c"), "wait")
    script = "tick-1ms { @ = sum(sizeof(struct task_struct) > 0); exit(0); }"
    for limit in range(4, 100):
        limited = ["prlimit", f"--nofile={limit}", UNSANITIZED, "-qn", script, f"-p{target.pid}"]
        result = subprocess.run(limited, capture_output=True, text=True, timeout=TIMEOUT)
        if result.returncode == 0:
            break
        assert result.returncode == 1 and "Too many open files" in result.stderr, limit
    assert limit > 4 and result.stdout.split() == ["1"]
    assert target.finish() == 0


def test_an_interrupt_does_not_wait_for_the_commands_of_system(tracer):
    script = 'BEGIN { system("echo began; read line"); system("echo one"); system("echo two"); }'
    process = tracer("-wqn", script + 'END { system("echo end"); }')
    assert process.stdout.readline() == "began\n"
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == 0
    output, errors = process.communicate()
    assert output.split() == ["end"] and "2 commands of system() did not run" in errors


@pytest.mark.parametrize("launched", [False, True])
def test_a_stopped_process_outlives_a_killed_tracer_and_can_go_on(launched, start, tracer):
    words = [build("functions.c"), "wait", "calls=100", "wait"]
    target = None if launched else start(*words)
    script = (
        'pid$target:a.out:leaf:entry /arg0 == 1/ { stop(); } BEGIN { printf("%d\\n", $target); }'
    )
    process = tracer("-wqn", script, *(command(*words) if launched else ["-p", target.pid]))
    pid = int(process.stdout.readline())
    ends = process if launched else target.process
    ends.stdin.write("\n")
    ends.stdin.flush()
    eventually(lambda: is_stopped(pid), "the target has stopped")
    process.kill()
    process.wait()
    assert is_stopped(pid)
    os.kill(pid, signal.SIGCONT)
    ends.stdin.close()
    assert ends.stdout.read().split() == ["waiting"] * (2 if launched else 1)
