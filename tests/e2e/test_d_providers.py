"""The kernel's providers. On the host they are confined to a cgroup of the test's own."""

import errno
import os
import signal

import pytest

from d_harness import aggregated, command, in_cgroup, output_of, printed, records_of, run_d
from d_harness import saw_returns
from harness import CROSS_ROOT, IN_GUEST, MACHINE, ROOT, build, faulttrace, parse_records, run

pytestmark = pytest.mark.kernel


@pytest.fixture
def confined(cgroup):
    def run_steps(script, *steps, options=()):
        return records_of(
            script, "--cgroup", cgroup, *options, *command(build("functions.c"), *steps)
        )

    return run_steps


def test_system_calls_have_their_arguments_and_errors(confined):
    records = confined(
        """syscall::pwrite64:entry { self->text = arg1; @sum = sum(arg3);
            printf("%s %d %d %s", probefunc, (int)arg0, args[2], copyinstr(arg1, 4)); }
        syscall::pwrite64:return /self->text/ { printf("%d %d %d", arg0, errno, errno == EBADF); }
        syscall:::entry { @[probefunc] = count(); }""",
        "writes=3",
    )
    assert printed(records) == [["pwrite64", -1, 12, "some"], [-1, errno.EBADF, 1]] * 3
    assert aggregated(records)["pwrite64"] == 3 and aggregated(records)["exit_group"] == 1
    assert aggregated(records, "@sum") == {(): 3}
    assert {record["comm"] for record in records if record["type"] == "printf"} == {"functions"}


def test_cgroup_leaves_out_other_processes(cgroup, watch):
    program = build("functions.c")
    (cgroup / "inner").mkdir()
    script = watch("--cgroup", cgroup, "-n", "syscall::pwrite64:entry { @ = count(); }")
    run(program, "writes=100")
    run(*in_cgroup(cgroup / "inner", program, "writes=7"))
    script.process.send_signal(signal.SIGINT)
    assert script.wait_for("aggregation")["value"] == 7


def test_processes_threads_and_signals(confined):
    records = confined(
        """proc:::create, proc:::start, proc:::lwp-create, proc:::lwp-start, proc:::lwp-exit {
            @[probename] = count(); }
        proc:::exec /execname == "functions"/ { printf("%s %s", probename, args[0]); }
        proc:::exec-failure { printf("%s %d", probename, args[0]); }
        proc:::exec-success /pid != $target/ {
            printf("%s %d", curpsinfo->pr_psargs, ppid == $target); }
        proc:::signal-send /args[2] == SIGUSR1/ { printf("%s %s", probename, args[1]->pr_fname); }
        proc:::signal-handle /args[0] == SIGUSR1/ { printf("%d", args[1]->si_signo); }
        proc:::exit { printf("%s %d", execname, args[0]); }""",
        "signal",
        "child",
    )
    assert printed(records) == [
        ["signal-send", "functions"],
        [signal.SIGUSR1],
        ["exec", "/no/such/program"],
        ["exec-failure", errno.ENOENT],
        ["exec", "/bin/sh"],
        ["sh -c kill -KILL $$", 1],
        ["sh", os.CLD_KILLED],
        ["functions", os.CLD_EXITED],
    ]
    of_threads = {"lwp-create": 2, "lwp-start": 2, "lwp-exit": 3}
    assert aggregated(records) == {"create": 1, "start": 1, **of_threads}


def test_a_thread_keeps_its_variables_and_its_clock_across_a_sleep(confined):
    records = confined(
        """syscall::clock_nanosleep:entry { self->wall = timestamp; self->cpu = vtimestamp; }
        sched:::sleep /self->wall/ { self->left = timestamp; }
        sched:::on-cpu /self->left/ {
            @[execname, pid == $target] = count();
            self->away = timestamp - self->left; self->left = 0; }
        syscall::clock_nanosleep:return /self->away/ {
            printf("%d %d %d", self->away, timestamp - self->wall, vtimestamp - self->cpu); }
        syscall::clock_nanosleep:return { self->wall = self->left = self->away = 0; }""",
        *["nap=200"] * 3,
    )
    assert list(aggregated(records)) == [("functions", 1)] and saw_returns(len(printed(records)), 3)
    # A virtual CPU can be held up between the probe and the switch, which both clocks then count.
    for away, wall, cpu in printed(records):
        assert wall >= 200_000_000 and 0 < cpu <= wall - away + 50_000_000 and away > 150_000_000


def test_profile_samples_have_both_stacks(confined):
    records = confined(
        """profile-997 /arg1 && self->in_main/ {
            @[ufunc(arg1)] = count(); @modules[umod(arg1)] = count();
            @stacks[ustack(3)] = count(); }
        syscall::clock_nanosleep:return { @user[ustack()] = count(); self->in_main = 1; }
        sched:::sleep { @kernel[stack()] = count(); }""",
        "nap=1",
        "spin=200",
    )
    hottest = {
        name: max(aggregated(records, name).items(), key=lambda entry: entry[1])[0]
        for name in ("@", "@modules", "@stacks")
    }
    assert (hottest["@"], hottest["@modules"]) == ("functions`spin", "functions")
    assert [frame.split("+")[0] for frame in hottest["@stacks"][:2]] == [
        "functions`spin",
        "functions`main",
    ]
    (user,) = aggregated(records, "@user")
    names = [frame.split("+")[0] for frame in user]
    assert names[names.index("functions`nap") :][:2] == ["functions`nap", "functions`main"]
    assert "(cut short)" not in user
    sleep = next(
        stack for stack in aggregated(records, "@kernel") if "nanosleep" in " ".join(stack)
    )
    assert sleep[0].startswith("vmlinux`") and "bpf" not in " ".join(sleep)


def test_the_stack_of_a_command_that_has_already_ended_has_names(confined):
    (stack,) = aggregated(confined("syscall::exit_group:entry { @[ustack()] = count(); }"))
    assert any(frame.startswith("libc.so.6`exit+") for frame in stack)


def test_descriptors_have_paths(cgroup, tmp_path):
    (tmp_path / "data").write_text("x")
    script = """syscall::read:entry /fds[arg0].fi_name == "data"/ { @[fds[arg0].fi_pathname,
        fds[arg0].fi_dirname, fds[arg0].fi_oflags & O_ACCMODE, fds[99].fi_name] = count(); }"""
    records = records_of(script, "--cgroup", cgroup, *command("cksum", tmp_path / "data"))
    assert list(aggregated(records)) == [(f"{tmp_path}/data", str(tmp_path), os.O_RDONLY, "<none>")]


def test_the_cpu_option_leaves_out_the_others(cgroup):
    script = "profile-1ms { @[cpu] = count(); }"
    cpu = max(os.sched_getaffinity(0))
    steps = command("taskset", "-c", cpu, build("functions.c"), "spin=50")
    assert list(aggregated(records_of(script, "--cgroup", cgroup, "-x", f"cpu={cpu}", *steps))) == [
        cpu
    ]


def test_dropped_records_are_counted(cgroup):
    records = records_of(
        'syscall::pwrite64:entry { printf("%d", arg3); if (!arg3) system("sleep 0.3"); }',
        *("-w", "--cgroup", cgroup, "-b", "4k", *command(build("functions.c"), "writes=20000")),
    )
    assert len(printed(records)) + records[-1]["lost"] == 20000
    assert (
        sum(record["count"] for record in records if record["type"] == "lost")
        == records[-1]["lost"]
        > 0
    )


def test_destructive_actions_need_w(cgroup, tmp_path):
    script = f"""syscall::pwrite64:entry {{
            system("echo %d > {tmp_path}/ran", arg2); raise(SIGTERM); }}
        proc:::exit {{ trace(args[0] == CLD_KILLED); }}"""
    arguments = ["--cgroup", cgroup, *command(build("functions.c"), "writes=1", "nap=50000")]
    assert "system( ) needs -w" in run_d("-n", script, *arguments, status=1).err
    assert not (tmp_path / "ran").exists()
    assert "another process" in run_d("-wen", "sched:::on-cpu { stop(); }", status=1).err
    assert output_of(script, "-w", *arguments) == "1"
    assert (tmp_path / "ran").read_text() == "12\n"


def test_fbt_fires_or_says_why_not(cgroup):
    function, third = {
        "x86_64": ("__x64_sys_pwrite64", "dx"),
        "aarch64": ("__arm64_sys_pwrite64", "regs[2]"),
    }[MACHINE]
    script = f"""fbt::{function}:entry {{ self->in = 1;
            @[probefunc, (long)args[0]->{third}] = count(); }}
        fbt::{function}:return /self->in/ {{ @[probename, args[1]] = count(); }}"""
    steps = command(build("functions.c"), "writes=2")
    result = faulttrace("--json", "-n", script, "--cgroup", cgroup, *steps)
    if result.returncode == 0:
        expected = {(function, 12): 2, ("return", -errno.EBADF): 2}
        assert aggregated(parse_records(result.stdout)) == expected
    else:
        assert b"needs fentry programs" in result.stderr
    if not CROSS_ROOT:  # where doctor takes as long as ten tests
        assert (result.returncode == 0) == (b"yes      D's fbt" in faulttrace("doctor").stdout)


@pytest.mark.guest_only
def test_scripts_run_unconfined(watch):
    has_fbt = not faulttrace("-n", "fbt::do_nanosleep:entry { } BEGIN { exit(0); }").returncode
    functions = """fbt::vfs_rea[d]*:entry /execname == "functions"/ { @reads = count(); }
        fbt::do_nanosleep:entry /execname == "functions"/ { @callers[func(caller)] = count(); }"""
    script = watch(
        "-n",
        """syscall::pwrite64:entry /arg2 == 12/ { @[execname, ustack(2)] = count(); }
        tick-1ms /!arg0 == !arg1/ { @odd = count(); } tick-1ms { @ticks = count(); }"""
        + functions * has_fbt,
    )
    run(build("functions.c"), "writes=5", "nap=1")
    script.process.send_signal(signal.SIGINT)
    script.wait_for("summary")
    (((name, stack), count),) = aggregated(script.records).items()
    assert (name, count) == ("functions", 5) and stack[1].startswith("functions`main+")
    assert aggregated(script.records, "@ticks")[()] > 0
    assert aggregated(script.records, "@odd") == {}
    if MACHINE == "x86_64" or has_fbt:
        assert aggregated(script.records, "@reads")[()] > 0
        assert aggregated(script.records, "@callers") == {"vmlinux`hrtimer_nanosleep": 1}


@pytest.fixture
def disk(tmp_path):
    """A loop device of the test's own."""
    image = tmp_path / "image"
    image.write_bytes(bytes(1 << 20))
    device = run("losetup", "--find", "--show", image).strip()
    yield device
    run("losetup", "--detach", device)


def test_io_requests_start_and_end(cgroup, disk):
    # Some kernels hand a loop device its requests from a worker, which is in no cgroup of ours.
    scope = [] if IN_GUEST else ["--cgroup", cgroup]
    steps = command(
        "dd", "if=/dev/zero", f"of={disk}", "bs=8k count=3 seek=1 oflag=direct status=none"
    )
    records = records_of(
        """io:::start, io:::done /args[0]->b_flags & B_WRITE && args[0]->b_bcount/ {
            @[probename, args[1]->dev_pathname, args[0]->b_blkno] = sum(args[0]->b_bcount); }""",
        *(*scope, *steps),
    )
    assert aggregated(records) == {
        (name, disk, block): 8192 for name in ("start", "done") for block in (16, 32, 48)
    }
    text = run_d(*scope, "-s", ROOT / "tools/scripts/disk-latency.d", *steps).out
    assert os.path.basename(disk) in text and "write" in text and "Distribution" in text
