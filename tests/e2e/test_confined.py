"""With less than root on a current kernel: few capabilities, an old kernel, or lockdown."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import AS_NOBODY, FAULTTRACE, ROOT, TIMEOUT, UNSANITIZED, Trace, build, copy
from harness import functions, parse_records, run

LEAST = "+bpf,+perfmon"


@pytest.fixture
def with_only(public_dir):
    """Gives the command that runs faulttrace as nobody, with some capabilities."""
    program = copy(Path(FAULTTRACE), public_dir)
    return lambda caps: [*AS_NOBODY, f"--inh-caps={caps}", f"--ambient-caps={caps}", program]


def test_two_capabilities_are_enough_for_ones_own_programs(with_only, public_dir):
    program, tracer = copy(build("probes.c"), public_dir), with_only(LEAST)
    result = subprocess.run(
        [*tracer, "--json", "--", program, "fire=3", "crash"], capture_output=True, timeout=TIMEOUT
    )
    watched = Trace(parse_records(result.stdout), result.returncode, result.stderr)
    assert watched.args("count") == [[0], [1], [2]] and "main" in functions(watched.crash)
    script = 'test$target:::count { @ = count() } END { printa("%@d", @) }'
    assert run(*tracer, "-qn", script, "-c", f"{program} fire=3").strip() == "3"
    profile = public_dir / "profile"
    options = ["-F", "999", "--format", "folded", "-o", profile]
    run(*tracer, "profile", *options, "--", program, "fire=30000000")
    assert ";run_step;fire " in profile.read_text()


def test_counting_needs_only_one(with_only):
    output = run(*with_only("+perfmon"), "stat", "--json", "-e", "task-clock", "--", "true")
    assert parse_records(output.encode())[1]["value"] > 0


@pytest.mark.parametrize("caps", ["+bpf", "+perfmon"])
def test_either_alone_is_refused_by_name(with_only, caps):
    result = subprocess.run([*with_only(caps), "--", "true"], capture_output=True, timeout=TIMEOUT)
    assert result.returncode == 125 and b"CAP_BPF and CAP_PERFMON" in result.stderr


def watch_anothers(tracer, target):
    command = [*tracer, "--json", "-p", str(target.pid)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
    ready = process.stdout.readline()
    target.go()
    output, errors = process.communicate(timeout=TIMEOUT)
    return Trace(parse_records(ready + output), process.returncode, errors.decode())


def test_anothers_process_takes_ptrace_and_its_lack_is_said(with_only, public_dir, start):
    command = [copy(build("probes.c"), public_dir), "wait", "fire=1", "crash"]
    result = watch_anothers(with_only(LEAST), start(*command))
    assert "CAP_SYS_PTRACE" in result.stderr and result.args("count") == []
    assert result.crash["signal"] == "SIGSEGV"
    result = watch_anothers(with_only(f"{LEAST},+sys_ptrace"), start(*command))
    assert result.stderr == "" and result.args("count") == [[0]]
    assert "main" in functions(result.crash)


def test_private_deleted_program_takes_two_more(with_only, tmp_path, start):
    program = copy(build("probes.c"), tmp_path)
    program.chmod(0o700)
    target = start(program, "wait", "fire=1", "crash")
    program.unlink()
    caps = f"{LEAST},+sys_ptrace,+dac_read_search,+checkpoint_restore"
    result = watch_anothers(with_only(caps), target)
    assert result.args("count") == [[0]] and "main" in functions(result.crash)


COMMANDS = {
    "doctor": "doctor",
    "watch": "-- true",
    "profile": "profile -- true",
    "script": "-qn 'tick-10ms { trace(ppid); exit(0); }'",
    "stat": "stat -e task-clock -- true",
    "list": "-l --file /usr/bin/python3",
    "show": "crashes show tests/fixtures/version-1.crash",
}
LOCK_DOWN = """mount -t securityfs none /sys/kernel/security
    echo confidentiality > /sys/kernel/security/lockdown; umount /sys/kernel/security"""


@pytest.mark.release_only
@pytest.mark.parametrize(
    "series, prelude, cause, lacking",
    [
        ("5.10", "", "this kernel has no bpf_loop()", "bpf_loop()"),
        ("6.1", LOCK_DOWN, "lockdown forbids reading kernel memory", "reading kernel memory"),
    ],
    ids=["5.10", "lockdown"],
)
def test_kernel_that_cannot_trace_says_why_and_does_the_rest(series, prelude, cause, lacking):
    script = [f'{UNSANITIZED} {words} 2>&1; echo "=== $?"' for words in COMMANDS.values()]
    output = run(
        ROOT / "tools/guest", series, "bash", "-c", "\n".join([prelude, *script]), cwd=ROOT
    )
    results = dict(zip(COMMANDS, re.findall(r"(.*?)=== (\d+)\n", output, re.S)))
    for name, words, status in (
        ("doctor", f"NO       {lacking}", "1"),
        ("watch", cause, "125"),
        ("profile", cause, "125"),
        ("script", cause, "1"),
        ("stat", "task-clock", "0"),
        ("list", "gc-start", "0"),
        ("show", "NULL pointer dereference", "0"),
    ):
        assert words in results[name][0] and results[name][1] == status, (name, results[name])
