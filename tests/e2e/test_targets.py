"""Each kind of target, and namespaces on either side."""

import os
import pty
import pwd
import signal
import subprocess

import pytest

from harness import (
    FAULTTRACE,
    TIMEOUT,
    UNSANITIZED,
    Trace,
    build,
    copy,
    eventually,
    faulttrace,
    functions,
    parse_records,
    trace,
)

kernel = pytest.mark.kernel
SIMPLE_FRAMES = ["read_y", "measure", "main"]


@kernel
def test_pid_includes_old_and_new_descendants_and_nothing_else(start, watch):
    simple = build("simple.c")
    target = start(
        "sh", "-c", f"sh -c '{simple} wait; true'; {simple}; exit 5", stderr=subprocess.DEVNULL
    )
    bystander = start(simple, "wait")
    watcher = watch("-p", target.pid)
    bystander.finish()
    target.go()
    result = watcher.finish()
    assert [crash["argv"] for crash in result.of("crash")] == [[str(simple), "wait"], [str(simple)]]
    assert result.of("fork")[0]["parent"] == target.pid
    assert result.of("exec")[0]["exe"] == str(simple)
    assert (result.of("exit")[-1]["pid"], result.of("exit")[-1]["status"]) == (target.pid, 5)
    assert result.status == 0


def test_several_pids_and_a_thread_id(start, watch):
    threaded, plain = start(build("threads.c"), "wait"), start(build("simple.c"), "wait")
    worker = max(os.listdir(f"/proc/{threaded.pid}/task"), key=lambda tid: int(tid) != threaded.pid)
    watcher = watch("-p", worker, "-p", plain.pid)
    threaded.finish()
    plain.finish()
    assert [crash["pid"] for crash in watcher.finish().of("crash")] == [threaded.pid, plain.pid]


def test_tracer_leaves_itself_out_of_its_parents_descendants():
    read, write = os.pipe()
    shell = subprocess.Popen(
        ["sh", "-c", '"$0" --json -p $$ </dev/null & read go', FAULTTRACE],
        stdin=read,
        stdout=subprocess.PIPE,
    )
    ready = shell.stdout.readline()
    os.write(write, b"\n")
    result = Trace(parse_records(ready + shell.communicate(timeout=TIMEOUT)[0]), 0, "")
    assert [record["pid"] for record in result.of("exit")] == [shell.pid]


@kernel
def test_cgroup_has_its_members_old_new_and_nested(cgroup, start, watch):
    simple, inner = build("simple.c"), cgroup / "inner"
    inner.mkdir()
    member, leaver, joiner, bystander = (start(simple, "wait") for _ in range(4))
    (inner / "cgroup.procs").write_text(str(member.pid))
    (inner / "cgroup.procs").write_text(str(leaver.pid))
    watcher = watch("--cgroup", cgroup)
    (cgroup.parent / "cgroup.procs").write_text(str(leaver.pid))
    (inner / "cgroup.procs").write_text(str(joiner.pid))
    watcher.wait_for("armed", pid=joiner.pid)
    for target in (leaver, bystander, member, joiner):
        target.finish()
    subprocess.run(
        ["sh", "-c", f"echo $$ >{inner}/cgroup.procs; {simple}; true"], stderr=subprocess.DEVNULL
    )
    result = watcher.finish(signal.SIGTERM)
    crashes = result.of("crash")
    assert [crash["pid"] for crash in crashes[:2]] == [member.pid, joiner.pid] and len(crashes) == 3
    assert all(functions(crash)[:3] == SIMPLE_FRAMES for crash in crashes)
    assert all(crash["cgroup"].endswith(f"/{cgroup.name}/inner") for crash in crashes)
    assert [record["pid"] for record in result.of("probe")][:2] == [member.pid, joiner.pid]
    assert result.status == 0


def test_watch_ends_when_its_cgroup_is_removed(cgroup, watch):
    watcher = watch("--cgroup", cgroup)
    cgroup.rmdir()
    assert watcher.finish().status == 0


@pytest.mark.guest_only
def test_all_sees_every_process_and_arms_none(start, watch):
    old = start(build("simple.c"), "wait")
    watcher = watch("--all")
    old.finish()
    subprocess.run([build("simple.c")])
    result = watcher.finish(signal.SIGINT)
    assert [functions(crash)[:3] for crash in result.of("crash")] == [SIMPLE_FRAMES] * 2
    assert result.of("armed") == [] and result.of("probe") == []


@pytest.mark.guest_only
def test_all_arms_a_named_probe_wherever_it_is(start, watch):
    old = start(build("simple.c"), "wait")
    watcher = watch("--all", "--probe", "test:start")
    old.finish()
    assert watcher.finish(signal.SIGINT).args("start") == [[2]]


@kernel
def test_target_in_other_pid_and_mount_namespaces_on_overlayfs(tmp_path, start, watch):
    for name in ("lower", "upper", "work", "merged"):
        (tmp_path / name).mkdir()
    copy(build("simple.c"), tmp_path / "lower")
    script = (
        "mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work merged && "
        "merged/simple wait; merged/simple; true"
    )
    target = start("unshare", "-mpf", "sh", "-c", script, cwd=tmp_path, stderr=subprocess.DEVNULL)
    watcher = watch("-p", target.pid)
    target.go()
    result = watcher.finish()
    assert [functions(crash)[:3] for crash in result.of("crash")] == [SIMPLE_FRAMES] * 2
    first = result.of("crash")[0]
    assert first["ns_pid"] < 10 < first["pid"] and result.args("start")[0] == [2]
    assert first["exe"] == first["frames"][0]["module"] == f"{tmp_path}/merged/simple"


def test_target_with_a_root_of_its_own(tmp_path):
    copy(build("simple.c", "-static"), tmp_path)
    crash = trace("chroot", tmp_path, "/simple").crash
    assert functions(crash)[:3] == SIMPLE_FRAMES and crash["exe"] == "/simple"


@kernel
def test_tracer_inside_a_pid_namespace():
    result = trace(
        "sh",
        "-c",
        f"echo $$ >&2; exec {build('simple.c')}",
        wrapper=["unshare", "-pf", "--mount-proc"],
    )
    assert result.crash["pid"] == result.crash["ns_pid"] == int(result.stderr) < 100
    assert functions(result.crash)[:3] == SIMPLE_FRAMES
    assert trace(build("simple.c"), wrapper=["unshare", "-pf", "--mount-proc"]).args("start") == [
        [1]
    ]


def test_tracer_inside_a_time_namespace():
    result = trace(build("simple.c"), wrapper=["unshare", "-Tf", "--monotonic", "-1"])
    assert result.args("start") == [[1]] and result.crash["stack_complete"]


def test_abort_in_the_first_process_of_a_namespace_is_still_its_cause():
    crash = trace("unshare", "-pf", build("corpus/assertion.c", "-O2")).of("crash")[0]
    assert crash["ns_pid"] == 1 and crash["cause"]["kind"] == "assertion"


def test_command_runs_as_the_user(public_dir):
    nobody = pwd.getpwnam("nobody")
    result = trace("sh", "-c", "id -u; id -G; echo $HOME", options=["-u", "nobody"], cwd="/")
    assert result.stderr.split() == [str(nobody.pw_uid), str(nobody.pw_gid), nobody.pw_dir]
    result = trace(copy(build("simple.c"), public_dir), options=["-u", nobody.pw_uid])
    assert result.args("start") == [[1]] and functions(result.crash)[:3] == SIMPLE_FRAMES


@pytest.mark.parametrize(
    "script,status",
    [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143), ("kill -SEGV $$", 139)],
)
def test_exit_status_is_the_commands(script, status):
    assert faulttrace("--", "sh", "-c", script).returncode == status


def test_c_splits_on_white_space_with_no_shell():
    result = faulttrace("--json", "-c", " echo  $HOME\t'a b' ")
    assert parse_records(result.stdout)[1]["argv"] == ["echo", "$HOME", "'a", "b'"]


def test_command_inherits_nothing_of_the_tracers():
    # A shell blocks every signal while it forks, so grep takes its place.
    script = "ls /proc/$$/fd; ulimit -n; exec grep -E '^Sig(Blk|Ign)' /proc/$$/status"
    wrapper = ["sh", "-c", 'ulimit -Sn 999; exec "$@"', "-"]
    alone = subprocess.run([*wrapper, "sh", "-c", script], capture_output=True)
    assert faulttrace("--", "sh", "-c", script, wrapper=wrapper).stdout == alone.stdout


def test_sigterm_is_passed_on(watch):
    watcher = watch("--", "sleep", "1000")
    watcher.wait_for("exec")
    result = watcher.finish(signal.SIGTERM)
    assert result.status == 143 and result.of("exit")[0]["sender"]["pid"] == watcher.process.pid


def test_ctrl_c_is_the_commands_to_handle():
    pid, terminal = pty.fork()
    if not pid:
        os.execv(
            FAULTTRACE,
            [
                FAULTTRACE,
                "-o",
                "/dev/null",
                "--",
                "sh",
                "-c",
                "trap 'sleep 0.2; exit 6' INT; echo up; while :; do sleep 0.05; done",
            ],
        )
    assert os.read(terminal, 100).startswith(b"up")
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 6


def test_command_survives_the_tracers_death(tmp_path, watch):
    watcher = watch(
        "--", "sh", "-c", f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; touch {tmp_path}/done"
    )
    watcher.wait_for("exec")
    watcher.close()
    (tmp_path / "go").touch()
    assert eventually((tmp_path / "done").exists, "the command has gone on")


def test_target_is_never_ptraced_or_stopped(tmp_path):
    log = tmp_path / "calls"
    faulttrace(
        "--",
        build("simple.c"),
        wrapper=[
            "strace",
            "-f",
            "-b",
            "execve",
            "-o",
            log,
            "-e",
            "trace=ptrace,kill,tkill,tgkill,process_vm_writev,bpf",
        ],
        tracer=UNSANITIZED,  # LeakSanitizer does not run under strace
    )
    calls = {
        line.split()[1].split("(")[0]
        for line in log.read_text().splitlines()
        if "(" in line.split()[1]
    }
    assert calls == {"bpf"}
