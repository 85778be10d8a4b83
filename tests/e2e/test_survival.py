"""Whatever happens to the tracer, the target goes on unharmed and what was saved stays whole."""

import fcntl
import json
import os
import random
import re
import signal
import struct
import subprocess
import termios
import time

import pytest

from harness import FAULTTRACE, TIMEOUT, UNSANITIZED, build, eventually, faulttrace, parse_records
from harness import copy, run

IN_PID_NAMESPACE = ["unshare", "-pf", "--mount-proc", "--kill-child"]


def start_tracer(*arguments, **options):
    return subprocess.Popen([FAULTTRACE, *map(str, arguments)], **options)


def is_released(target):
    """The target prints its semaphore at each step."""
    return target.step() == ["0"]


def stepper(start, *first_steps):
    return start(build("probes.c"), "wait", *first_steps, *["semaphore", "wait"] * 7000)


@pytest.mark.parametrize("command", [[], ["profile"], ["stat"]], ids=["watch", "profile", "stat"])
def test_sigkill_at_random_moments_leaves_a_busy_target_alone(start, command):
    chance = random.Random(1)
    target = start(build("probes.c"), "wait", *["threads=200", "semaphore", "wait"] * 7000)
    for _ in range(10):
        tracer = start_tracer(*command, "-p", target.pid, "-o", os.devnull)
        end = time.monotonic() + chance.uniform(0, 0.2)
        while time.monotonic() < end:
            assert target.step() in (["0"], ["1"])
            time.sleep(0.002)
        tracer.kill()
        assert tracer.wait() == -signal.SIGKILL
        eventually(lambda: is_released(target), "the semaphore is down")
    assert target.process.poll() is None


def test_sigkill_at_random_moments_runs_a_command_whole_or_not_at_all():
    chance = random.Random(2)
    script = f"echo begun; {build('probes.c')} fire=20000; echo ended $?"
    for _ in range(15):
        tracer = start_tracer("-o", os.devnull, "--", "sh", "-c", script, stdout=subprocess.PIPE)
        time.sleep(chance.uniform(0, 0.2))
        tracer.kill()
        assert tracer.communicate(timeout=TIMEOUT)[0] in (b"", b"begun\nended 0\n")


def test_sigkill_at_random_moments_leaves_every_reported_crash_saved(tmp_path, start, watch):
    chance = random.Random(3)
    loop = f"echo waiting; read go; while :; do {build('simple.c')}; done"
    target = start("sh", "-c", loop, stderr=subprocess.DEVNULL)
    target.go()
    reported = set()
    for _ in range(5):
        watcher = watch("-p", target.pid, "--no-probes", "--save", tmp_path)
        watcher.wait_for("crash")
        time.sleep(chance.uniform(0, 0.02))
        watcher.close()
        reported |= {record["id"] for record in watcher.records if record["type"] == "crash"}
    target.close()
    saved = sorted(tmp_path.glob("*.crash"), key=os.path.getmtime)
    assert reported <= {path.stem for path in saved}
    for path in chance.sample(saved, 3) + saved[-3:]:
        assert parse_records(faulttrace("crashes", "show", "--json", path).stdout)[0]["frames"]


def test_full_disk_ends_the_watch_and_not_the_command(tmp_path):
    program, small = copy(build("probes.c"), tmp_path), tmp_path / "small"
    mount = f'mkdir {small} && mount -t tmpfs -o size=16k none {small} && exec "$@"'
    options = ["--json", "--prearm", program, "--probe", "test:count", "-o", small / "out"]
    command = ["sh", "-c", f"{program} fire=5000; echo ended $? >&2"]
    result = faulttrace(*options, "--", *command, wrapper=["unshare", "-m", "sh", "-c", mount, "-"])
    assert b"ended 0\n" in result.stderr and result.returncode == 125
    assert b"No space left on device" in result.stderr and b"make room" in result.stderr


def test_full_disk_costs_a_saved_crash_but_not_its_report_or_the_earlier_ones(tmp_path):
    crash = f"{build('simple.c')} || :"
    script = f"""mount -t tmpfs -o size=1m none {tmp_path}
        {FAULTTRACE} --save {tmp_path} -o /dev/null -- sh -c '{crash}'
        cat /dev/zero > {tmp_path}/filler 2> /dev/null
        {FAULTTRACE} --save {tmp_path} --json -- sh -c '{crash}'
        echo $? $(ls -A {tmp_path} | wc -l) >&2
        {FAULTTRACE} crashes show --json {tmp_path}/*.crash"""
    result = subprocess.run(["unshare", "-m", "sh", "-c", script], capture_output=True)
    crashes = [record for record in parse_records(result.stdout) if record["type"] == "crash"]
    assert [crash["cause"]["kind"] for crash in crashes] == ["null-dereference"] * 2
    assert b"No space left on device" in result.stderr and result.stderr.endswith(b"125 2\n")


def waiting_bytes(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


def test_sigterm_ends_a_watch_whose_reader_has_stalled(start):
    target = stepper(start, "fire=5000")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0, "pipesize": 8192}
    tracer = start_tracer("--json", "-p", target.pid, "--probe", "test:*", **pipes)
    tracer.stdout.readline()
    assert target.step() == ["1"]
    eventually(lambda: waiting_bytes(tracer.stdout) > 4096, "the pipe is full")
    tracer.terminate()
    assert tracer.wait(TIMEOUT) == 1 and b"nothing was reading it" in tracer.stderr.read()
    eventually(lambda: is_released(target), "the semaphore is down")


def test_too_few_descriptors_to_start_is_explained_at_every_limit():
    outcomes = set()
    for limit in range(6, 200, 3):
        command = ["prlimit", f"--nofile={limit}", UNSANITIZED, "--json", "--", build("simple.c")]
        result = subprocess.run(command, capture_output=True, timeout=TIMEOUT)
        outcomes.add(result.returncode)
        if b'"function":"measure"' in result.stdout and b'"type":"probe"' in result.stdout:
            break
        assert b"ulimit -n" in result.stderr, (limit, result.stderr)
    else:
        pytest.fail("it never had enough")
    assert outcomes == {125, 128 + signal.SIGSEGV}


def test_running_out_of_descriptors_is_said_and_passes(start, watch):
    program = build("probes.c")
    pause = "echo waiting; read go"
    script = f"{pause}; {program} crash; {pause}; {program} wait fire=1 crash"
    target = start("sh", "-c", script, stderr=subprocess.DEVNULL)
    watcher = watch("-p", target.pid)
    run("prlimit", "-p", watcher.process.pid, "--nofile=3:")
    target.step()
    assert watcher.wait_for("crash")["frames"][0]["module"].endswith("probes")
    assert "ulimit -n" in watcher.stderr()
    run("prlimit", "-p", watcher.process.pid, "--nofile=1000:")
    target.step()
    watcher.wait_for("armed")
    target.go()
    watcher.wait_for("probe", name="count")
    assert watcher.wait_for("crash")["frames"][0]["function"] == "run_step"


def in_own_pid_namespace(tmp_path, script):
    """The script has `as_pid N COMMAND...` and `await WORDS`, and leaves its records in $out."""
    prelude = f"""set -u; out={tmp_path}/out; cd {tmp_path}; mkfifo go; exec 3<> go; : > $out
        as_pid() {{
            until
                echo $(($1 - 1)) > /proc/sys/kernel/ns_last_pid
                {{ [ $BASHPID = $1 ] && exec "${{@:2}}"; }} <&3 > /dev/null &
                [ $! = $1 ]
            do sleep 0.01; done
        }}
        await() {{ until grep -q "$1" ${{2:-$out}}; do sleep 0.01; done; }}
        """
    command = [*IN_PID_NAMESPACE, "bash", "-c", prelude + script]
    subprocess.run(command, check=True, timeout=TIMEOUT, stderr=subprocess.DEVNULL)
    return parse_records((tmp_path / "out").read_bytes())


def test_reused_pid_carries_nothing_over_and_a_stranger_with_it_is_not_watched(tmp_path):
    probes, simple = build("probes.c"), build("simple.c")
    records = in_own_pid_namespace(
        tmp_path,
        f"""(read <&3; as_pid 500 {probes} wait fire=3; wait; echo > first; read <&3
             as_pid 500 {simple}; wait) &
        parent=$!
        {FAULTTRACE} --json -p $parent > $out &
        await '"ready"'; echo >&3; await '"armed"'; echo >&3; await '^' first
        as_pid 500 {probes} fire=2 crash; echo $! > stranger; wait $!
        echo >&3; wait""",
    )
    (crash,) = [record for record in records if record["type"] == "crash"]
    assert (tmp_path / "stranger").read_text() == "500\n"
    assert crash["pid"] == 500 and crash["exe"] == str(simple)
    assert [record["args"] for record in records if record.get("name") == "count"] == [
        [0],
        [1],
        [2],
    ]
    assert "count" not in json.dumps([event.get("name") for event in crash["timeline"]])


@pytest.mark.parametrize("script", ["", "-n 'tick-1h {}'"], ids=["watch", "d"])
def test_pid_that_is_reused_while_the_tracer_starts_is_not_watched(tmp_path, script):
    call = "bpf" if script else "memfd_create"
    pause = f"strace -o stops -e trace={call} -e inject={call}:signal=STOP:when=1"
    records = in_own_pid_namespace(
        tmp_path,
        f"""as_pid 500 sleep 600; : > stops
        {pause} {UNSANITIZED} --json {script} -p 500 > $out &
        tracer=$!
        await 'stopped by' stops; sleep 0.02; kill 500; wait 500
        as_pid 500 sleep 600; echo $! > stranger
        pkill -CONT -P $tracer; wait $tracer""",
    )
    assert (tmp_path / "stranger").read_text() == "500\n"
    assert [record["type"] for record in records] == ["ready", "summary"]


@pytest.mark.kernel
def test_one_of_two_tracers_is_killed_and_the_other_misses_nothing(start, watch):
    steps = ["fire=50", "wait", "fire=50", "guarded", "crash"]
    target = start(build("probes.c"), "wait", *steps)
    doomed, survivor = (watch("-p", target.pid, "--probe", "test:[cg]*") for _ in range(2))
    target.step()
    doomed.close()
    target.go()
    result = survivor.finish()
    assert result.args("count") == [[n] for n in range(100)] and result.args("guarded") == [[]]
    assert result.crash["stack_complete"] and result.summary["lost"] == 0


MANY_ROUTINES = """test$target:::text {
    trace(strjoin(basename(copyinstr(arg0)), lltostr(strlen(dirname(cwd)))));
    trace(cleanpath(execname)); trace(strstr(execname, "a")); trace(inet_ntoa(alloca(4)));
    trace(strtok(execname, "a")); trace(substr(execname, 1)); trace(toupper(execname));
    trace(progenyof(1)); trace(curpsinfo->pr_psargs); ustack();
    @a = stddev(1); @b = llquantize(arg0, 10, 0, 3, 10); @c = quantize(arg0); }"""


@pytest.mark.parametrize(
    "name, options", [("on_probe", []), ("d_clauses", ["-n", MANY_ROUTINES])], ids=["watch", "d"]
)
def test_probe_programs_keep_off_the_stack_that_hits_on_one_cpu_would_share(name, options):
    result = faulttrace(*options, "-c", build("probes.c"), env={"FAULTTRACE_DEBUG": "1"})
    account = result.stderr.decode().split(f"{name} was loaded:")[1].split("\n\n")[0]
    frames = re.findall(r"(?:stack depth |\+|stack )(\d+)", account)
    assert len(frames) > 3 and max(map(int, frames)) <= 48, account
