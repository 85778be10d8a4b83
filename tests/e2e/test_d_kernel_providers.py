"""The providers of the network, files, memory, the scheduler and locks, each against known work."""

import errno
import mmap
import os
import signal

import pytest

from d_harness import aggregated, command, in_cgroup, printed, records_of, run_d, saw_returns
from harness import IN_GUEST, build, run

pytestmark = pytest.mark.kernel

PAGE = mmap.PAGESIZE


@pytest.fixture
def confined(cgroup):
    def run_steps(script, *steps):
        records = records_of(script, "--cgroup", cgroup, *command(build("activity.c"), *steps))
        assert [record for record in records if record["type"] in ("error", "lost")] == []
        return records

    return run_steps


@pytest.fixture
def loopback():
    if IN_GUEST:
        run("busybox", "ip", "link", "set", "lo", "up")


@pytest.fixture
def mounted(tmp_path):
    """A file system on a loop device of the test's own."""
    image, folder = tmp_path / "image", tmp_path / "mounted"
    folder.mkdir()
    run("/sbin/mkfs.ext4", "-q", "-b", "4096", "-O", "^has_journal", image, "8M")
    run("mount", "-o", "loop", image, folder)
    yield folder
    run("umount", folder)


@pytest.mark.parametrize("version, address", [(4, "127.0.0.1"), (6, "::1")])
def test_connections_and_datagrams(confined, loopback, version, address):
    records = confined(
        """int port;
        tcp:::send, tcp:::receive /args[2]->ip_plength > args[4]->tcp_offset/ {
            @bytes[probename, args[2]->ip_saddr, tcp_state_string[args[3]->tcps_state],
                args[1]->cs_pid == $target] = sum(args[2]->ip_plength - args[4]->tcp_offset); }
        tcp:::connect-request { port = args[4]->tcp_dport; }
        tcp:::connect-request, tcp:::connect-established, tcp:::connect-refused {
            @[probename, args[3]->tcps_raddr, args[3]->tcps_rport == port] = count(); }
        tcp:::accept-established {
            @[probename, args[2]->ip_saddr, args[4]->tcp_dport == port] = count(); }
        tcp:::state-change /args[3]->tcps_state == TCP_STATE_LISTEN/ {
            printf("%s", tcp_state_string[args[5]->tcps_state]); }
        udp:::send, udp:::receive {
            @udp[probename, args[3]->udps_laddr, args[4]->udp_length] = count(); }
        ip:::send, ip:::receive /args[4]->ipv4_protostr == "UDP" || args[5]->ipv6_nextstr == "UDP"/
        { @ip[probename, args[2]->ip_ver, args[2]->ip_plength, args[3]->if_name] = count(); }""",
        f"tcp={version}",
        f"udp={version}",
    )
    ways = ("send", "receive")
    assert aggregated(records, "@bytes") == {
        (way, address, "state-established", 1): 1030 for way in ways
    }
    assert aggregated(records) == {
        ("connect-request", address, 1): 2,
        ("connect-established", address, 1): 1,
        ("accept-established", address, 1): 1,
        ("connect-refused", address, 1): 1,
    }
    assert printed(records) == [["state-closed"]]
    assert aggregated(records, "@udp") == {(way, address, 108): 3 for way in ways}
    assert aggregated(records, "@ip") == {(way, version, 108, "lo"): 3 for way in ways}


def test_a_cgroup_has_only_the_packets_of_its_own_sockets(cgroup, watch, loopback):
    script = watch("--cgroup", cgroup, "-n", "udp:::, tcp:::accept-* { @[probename] = count(); }")
    run(build("activity.c"), "udp=4", "tcp=4", "udp=4")
    run(*in_cgroup(cgroup, build("activity.c"), "udp=4"))
    script.process.send_signal(signal.SIGINT)
    script.wait_for("summary")
    assert aggregated(script.records) == {"send": 3, "receive": 3}


@pytest.mark.guest_only
def test_the_hosts_packets_include_those_of_no_socket(loopback):
    records = records_of(
        """tcp:::accept-refused, udp:::receive { @[probename] = count(); }
        ip:::receive /args[4]->ipv4_protocol == IPPROTO_UDP/ { @[args[3]->if_name] = count(); }""",
        *command(build("activity.c"), "tcp=4", "udp=4"),
    )
    assert aggregated(records) == {"accept-refused": 1, "receive": 3, "lo": 3}


def test_requests_have_their_files_and_their_submitters(confined, mounted):
    path = mounted / "data"
    records = confined(
        """io:genunix::start /args[2]->fi_name == "data"/ {
            @[args[0]->b_flags & B_READ ? "read" : "write", args[2]->fi_pathname,
                args[2]->fi_mount, args[2]->fi_fs, args[2]->fi_offset, pid == $target]
                = sum(args[0]->b_bcount); }
        io:::done /args[2]->fi_name == "data"/ { @done[args[0]->b_error] = sum(args[0]->b_bcount); }
        io:::start /args[2]->fi_name == "data"/ {
            @kinds[args[0]->b_flags & B_PHYS ? "direct" : "cached",
                args[0]->b_flags & (B_PAGEIO | B_ASYNC)] = sum(args[0]->b_bcount); }
        io:::wait-start, io:::wait-done { @waits[probename] = count(); }
        vminfo:::fspgin, vminfo:::fspgout, vminfo:::maj_fault /self->marked/ {
            @pages[probename] = sum(arg0); }
        syscall::fadvise64:entry { self->marked = 1; }
        syscall::getppid:entry { self->marked = 0; }""",
        *(f"page={path}", "mark", f"direct={path}"),
    )
    where = (str(path), str(mounted), "ext4")
    assert aggregated(records) == {
        ("write", *where, 0, 1): 16 * PAGE,
        ("read", *where, 5 * PAGE, 1): PAGE,
        ("read", *where, -1, 1): 2 * PAGE,
    }
    assert aggregated(records, "@done") == {0: (16 + 1 + 2) * PAGE}
    assert aggregated(records, "@kinds") == {("direct", 0): 2 * PAGE, ("cached", 0x10): 17 * PAGE}
    waits = aggregated(records, "@waits")
    assert saw_returns(waits["wait-done"], waits["wait-start"])
    assert aggregated(records, "@pages") == {"fspgin": 1, "maj_fault": 1}


def test_a_cgroup_has_the_writeback_of_what_it_dirtied(cgroup, watch, mounted):
    script = watch(
        *("--cgroup", cgroup, "-n"),
        'io:::done /args[2]->fi_name != "<none>"/'
        "{ @[args[2]->fi_name] = sum(args[0]->b_bcount); }",
    )
    run(build("activity.c"), f"dirty={mounted}/theirs", f"syncfs={mounted}")
    run(*in_cgroup(cgroup, build("activity.c"), f"dirty={mounted}/ours"))
    run(build("activity.c"), f"syncfs={mounted}")
    script.process.send_signal(signal.SIGINT)
    script.wait_for("summary")
    assert aggregated(script.records) == {"ours": 3 * PAGE}


def test_statistics_of_calls_and_faults(confined):
    records = confined(
        """syscall::getppid:entry { self->marked = !self->marked; }
        sysinfo:::readch, sysinfo:::writech, sysinfo:::sysread, sysinfo:::sysfork /self->marked/ {
            @[probename] = sum(arg0); }
        fsinfo:::read, fsinfo:::write /self->marked/ {
            printf("%s %s %s %d", probename, args[0]->fi_pathname, args[0]->fi_mount, args[1]); }
        vminfo:::as_fault /self->marked/ { @faults = sum(arg0); }
        sysinfo:::trap /self->marked/ { @traps = sum(arg0); }""",
        *("mark", "pipe", "touch=300", "fork", "mark"),
    )
    assert aggregated(records) == {"readch": 1, "writech": 7, "sysread": 1, "sysfork": 1}
    assert [[name, path.split("[")[0], *rest] for name, path, *rest in printed(records)] == [
        ["write", "pipe:", "<none>", 5],
        ["read", "pipe:", "<none>", 1],
        ["write", "socket:", "<none>", 2],
    ]
    assert 300 <= aggregated(records, "@traps")[()] <= aggregated(records, "@faults")[()] < 360


def test_queues_priorities_and_the_stack_of_a_thread_that_returns(confined):
    records = confined(
        """syscall::getppid:entry { self->marked = 1; }
        sched:::enqueue, sched:::dequeue /self->marked && args[2]->cpu_id >= 0/ {
            @queued[probename] = count(); }
        sched:::change-pri { printf("%d", args[2] - args[0]->pr_pri); }
        sched:::sleep /self->marked/ { self->left = timestamp; }
        sched:::on-cpu /self->left && timestamp - self->left > 40000000/ {
            @[ustack()] = count(); self->left = 0; }
        sched:::remain-cpu { }""",
        *("nap", "mark", "nap", "nice", "nap", "nap"),
    )
    queued = aggregated(records, "@queued")
    assert saw_returns(queued["dequeue"], queued["enqueue"]) and printed(records) == [[-1]]
    stacks = aggregated(records).items()
    assert saw_returns(sum(n for stack, n in stacks if "`wait_here+" in str(stack)), 3)


def test_a_thread_that_leaves_its_cpu_is_asleep_or_runnable(confined):
    records = confined(
        """sched:::off-cpu /curlwpsinfo->pr_state != SZOMB/ {
            @[curlwpsinfo->pr_state == SSLEEP, curlwpsinfo->pr_state == SRUN,
                curlwpsinfo->pr_stype == SOBJ_CV, curthread->t_pri != -1] = count(); }""",
        "nap",
    )
    assert set(aggregated(records)) - {(0, 1, 0, 1)} == {(1, 0, 1, 1)}


def test_a_running_thread_has_ticks(cgroup):
    script = 'sched:::tick /args[1]->pr_pid == $target/ { @[args[0]->pr_clname] = count(); }'
    steps = command(build("functions.c"), "spin=200")
    assert list(aggregated(records_of(script, "--cgroup", cgroup, *steps))) == ["TS"]


def test_waits_for_the_kernels_locks(confined):
    records = confined(
        """lockstat:::rw-block /arg0 == (int64_t)&curthread->mm->mmap_lock/ { @ = min(arg1); }
        lockstat:::adaptive-*, lockstat:::*-spin { @others = count(); }""",
        "kernel-locks",
    )
    assert aggregated(records)[()] > 0


def test_locks_of_the_c_library(cgroup):
    result = run_d(
        *("--cgroup", cgroup, "-qn"),
        """plockstat$target:::mutex-acquire, plockstat$target:::mutex-release,
        plockstat$target:::mutex-block { @[probename, arg0, 0] = count(); }
        plockstat$target:::mutex-error, plockstat$target:::rw-acquire, plockstat$target:::rw-block {
            @[probename, arg0, arg1] = count(); }
        plockstat$target:::mutex-spin { }""",
        *command(build("activity.c"), "locks"),
    )
    (mutex, rwlock), *rows = (line.split() for line in result.out.splitlines() if line)
    rows = [row for row in rows if row[1] in (mutex, rwlock)]
    assert {(name, lock, int(n)): int(count) for name, lock, n, count in rows} == {
        ("mutex-acquire", mutex, 0): 2,
        ("mutex-release", mutex, 0): 2,
        ("mutex-block", mutex, 0): 1,
        ("mutex-error", mutex, errno.EBUSY): 1,
        ("rw-acquire", rwlock, 1): 1,
        ("rw-acquire", rwlock, 0): 1,
        ("rw-block", rwlock, 0): 1,
    }


def test_any_tracepoint_by_name(cgroup):
    program = build("activity.c")
    records = records_of(
        """rawtp:sched::sched_process_fork {
            printf("%s %d", stringof(args[0]->comm), args[1]->real_parent->tgid == $target); }
        sdt:sched::sched_process_exec { printf("%s %s %d", probemod, args[0], args[1] == pid); }""",
        *("--cgroup", cgroup, *command(program, "fork")),
        wrapper=["unshare", "--mount"],
    )
    assert printed(records) == [["sched", os.fspath(program), 1], ["activity", 1]]


def test_every_probe_loads_and_every_member_can_be_read(confined, loopback):
    records = confined(
        """sysinfo:::, vminfo:::, fsinfo:::, lockstat:::, sched:::, io:::, sdt:::interrupt-* {
            this->first = arg0; }
        tcp:::send, tcp:::state-change { socket = *args[3]; header = *args[4];
            @[socket.tcps_rport == header.tcp_dport || probename != "send"] = count(); }
        ip:::send { four = *args[4]; six = *args[5]; @[four.ipv4_ver + six.ipv6_ver] = count(); }
        """,
        *("tcp=4", "udp=6"),
    )
    assert set(aggregated(records)) == {1, 4, 6}
