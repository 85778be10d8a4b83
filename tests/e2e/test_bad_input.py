"""Each mistake gets its cause, a remedy, and the documented exit status."""

import subprocess

import pytest

from harness import FAULTTRACE, TIMEOUT, build, copy, faulttrace, faulttrace_as_nobody, trace

WITHOUT_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "-"]


def assert_fails(result, status, cause, remedy):
    lines = result.stderr.decode().splitlines()
    assert result.returncode == status, lines
    assert lines[0].startswith("faulttrace: ") and cause in lines[0], lines
    assert any(remedy in line for line in lines[1:]), lines


@pytest.mark.parametrize(
    "arguments,cause",
    [
        ("--json", "no target"),
        ("--nosuch", "unknown option --nosuch"),
        ("-Y", "unknown option -Y"),
        ("-p", "-p needs a value"),
        ("-p 12x", "-p needs a number"),
        ("-p 0", "-p needs a number"),
        ("--json=1 -- true", "takes no value"),
        ("-p 999999 -- true", "one kind of target"),
        ("true", "unexpected argument 'true'"),
        ("--", "needs a command"),
        ("-u nobody -p 999999", "-u applies"),
        ("--buffer 8x -- true", "--buffer needs a size"),
        ("--buffer 99999999999g -- true", "--buffer needs"),
        ("--history -1 -- true", "--history needs"),
        ("--probe start -- true", "no provider"),
        ("--probe a:b(text) -- true", "unknown type"),
        ("--probe a:b(int -- true", "must end with"),
        ("--probe a:b:c:d -- true", "more than one"),
        ("--no-probes --probe a:b -- true", "contradicts"),
        ("--debug-dir /nonexistent -- true", "No such file"),
        ("-l -- true", "-l lists"),
        ("crashes", "show or export"),
        ("crashes show", "needs one FILE"),
        ("doctor now", "unexpected"),
    ],
)
def test_usage_errors(arguments, cause):
    assert_fails(faulttrace(*arguments.split()), 2, cause, "--help")


def test_no_arguments_prints_usage_and_watches_nothing():
    result = faulttrace()
    assert result.returncode == 2 and result.stderr.startswith(b"Usage:")


@pytest.mark.parametrize("command", [[], ["crashes"], ["doctor"]])
def test_help_and_version(command):
    assert faulttrace(*command, "--help").stdout.startswith(b"Usage: faulttrace")
    assert faulttrace(*command, "--version").stdout.startswith(b"faulttrace 0.")


def test_misspelt_option_gets_a_suggestion():
    assert_fails(faulttrace("--prbe", "a:b"), 2, "unknown option", "did you mean --probe?")


@pytest.mark.parametrize("size", ["64k", "64K", "1M", "1 MiB", "100kb", "65536"])
def test_sizes_as_people_write_them(size):
    assert faulttrace("--buffer", size, "--", "true").returncode == 0


def test_no_such_pid_leaves_the_output_file_alone(tmp_path):
    (tmp_path / "out").write_text("kept")
    assert_fails(
        faulttrace("-p", 2**22 + 1, "-o", tmp_path / "out"), 1, "no such process", "pgrep"
    )
    assert (tmp_path / "out").read_text() == "kept"


def test_no_such_probe_names_the_nearest(start):
    target = start(build("probes.c"), "wait")
    assert_fails(
        faulttrace("-p", target.pid, "--probe", "test:gaurded"),
        1,
        f"no probe matches test:gaurded in pid {target.pid}",
        "nearest: test:guarded",
    )
    launched = faulttrace("--probe", "test:cuont", "--", build("probes.c"), "semaphore")
    assert_fails(launched, 125, "no probe matches", "nearest: test:count")
    assert launched.stdout == b""


def test_probe_of_a_provider_that_never_loads_warns_at_the_end():
    result = trace(build("probes.c"), options=["--probe", "tset:count"])
    assert result.status == 0 and "waiting for a library" in result.stderr
    assert (
        "warning: no probe matches tset:count" in result.stderr
        and "nearest: test:count" in result.stderr
    )


def test_no_privilege(public_dir, start):
    target = start(build("simple.c"), "wait")
    for arguments, status in ((["-p", str(target.pid)], 1), (["--", "true"], 125)):
        assert_fails(faulttrace_as_nobody(public_dir, *arguments), status, "no permission", "sudo")
    doctor = faulttrace_as_nobody(public_dir, "doctor")
    assert (
        doctor.returncode == 1
        and b"NO       permission" in doctor.stdout
        and b"run as root" in doctor.stdout
    )


def test_no_btf():
    assert_fails(faulttrace("--", "true", wrapper=WITHOUT_BTF), 125, "BTF", "CONFIG_DEBUG_INFO_BTF")
    doctor = faulttrace("doctor", wrapper=WITHOUT_BTF)
    assert doctor.returncode == 1 and b"NO       the kernel's BTF" in doctor.stdout


def test_proc_of_another_namespace():
    assert_fails(
        faulttrace("--", "true", wrapper=["unshare", "-pf"]),
        125,
        "/proc is not mounted",
        "mount -t proc",
    )


def test_bad_cgroup(tmp_path):
    assert_fails(faulttrace("--cgroup", tmp_path), 1, "not a cgroup v2", "give a directory under")
    assert_fails(
        faulttrace("--cgroup", tmp_path / "no"), 1, "No such file", "give a directory under"
    )


def test_command_that_cannot_start(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/nonexistent\n")
    assert_fails(faulttrace("--", "no-such-command"), 127, "cannot run no-such-command", "PATH")
    assert_fails(faulttrace("--", script), 126, "Permission denied", "may execute")
    script.chmod(0o755)
    assert_fails(faulttrace("-o", "/dev/null", "--", script), 127, "cannot run", "interpreter")
    assert_fails(faulttrace("-u", "no-such-user", "--", "true"), 125, "no such user", "getent")


def test_unwritable_output_keeps_the_command_from_running(tmp_path):
    for option, path, cause in (
        ("-o", tmp_path / "no" / "out", "No such file"),
        ("-o", "/dev/full", "No space"),
        ("--save", tmp_path / "no" / "dir", "cannot save"),
    ):
        assert_fails(faulttrace(option, path, "--", "touch", tmp_path / "ran"), 125, cause, option)
    assert not (tmp_path / "ran").exists()


def test_closed_pipe_ends_the_watch_and_leaves_the_target(start):
    target = start(build("probes.c"), "wait", "fire=1", "wait", "fire=1")
    tracer = subprocess.Popen(
        [FAULTTRACE, "-p", str(target.pid)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    tracer.stdout.readline()
    tracer.stdout.close()
    target.step()
    assert tracer.wait(TIMEOUT) == 1 and b"Broken pipe" in tracer.stderr.read()
    assert target.finish() == 0


def test_damaged_or_foreign_file_for_a_listing(tmp_path):
    whole = build("probes.c").read_bytes()
    for contents, cause, remedy in (
        (b"#!/bin/sh\n", "not an ELF file", "give a program"),
        (whole[:100], "damaged", "reinstall"),
        (whole[:-2000], "damaged", "reinstall"),
    ):
        (tmp_path / "file").write_bytes(contents)
        assert_fails(faulttrace("-l", "--file", tmp_path / "file"), 1, cause, remedy)
    assert_fails(faulttrace("-l", "--file", tmp_path / "none"), 1, "No such file", "give a program")


def test_note_that_points_into_an_instruction_is_never_armed(tmp_path):
    program = copy(build("simple.c"), tmp_path)
    contents = bytearray(program.read_bytes())
    contents[contents.index(b"stapsdt\0") + 8] += 2
    program.write_bytes(contents)
    result = trace(program)
    assert result.of("armed") == [] and "damaged probe notes" in result.stderr
    assert result.crash["cause"]["kind"] == "null-dereference"


def test_prearm_of_a_file_with_no_probes(tmp_path):
    assert_fails(
        faulttrace("--prearm", copy(build("threads.c"), tmp_path), "--", "true"),
        125,
        "has no probes",
        "-l --file",
    )
