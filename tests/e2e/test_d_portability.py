"""What scripts that were written for other systems' DTrace count on."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from d_harness import aggregated, begin, command, in_cgroup, output_of, printed, records_of, run_d
from go_programs import build_go
from harness import MACHINE, build, run


@pytest.fixture
def confined(cgroup):
    def run_steps(script, *steps):
        records = records_of(script, "--cgroup", cgroup, *command(build("activity.c"), *steps))
        assert [record for record in records if record["type"] == "error"] == []
        return records

    return run_steps


def test_a_variable_that_starts_as_a_constant_can_hold_64_bits():
    script = """BEGIN { a = b = 0; self->t = 0; c[""] = 0; small = 0; cut = (int)0; }
        BEGIN { printf("%d ", a); a = b; b = self->t = c["x"] = 1L << 40; a = b; cut = b; small++;
            printf("%d %d %d %d %d", a, self->t, c["x"], cut, sizeof(small)); exit(0); }"""
    assert output_of(script).split() == ["0", *[str(1 << 40)] * 3, "0", "4"]


def test_an_int_can_hold_a_timestamp_and_is_otherwise_cut():
    statements = "self->last = timestamp; n = 1L << 40; trace(timestamp - self->last + n)"
    assert begin(statements, "self int last; int n;") == "0"


def test_macro_arguments_lose_their_quotes_and_an_unset_target_is_0():
    assert begin('printf("%s %s %d", $1, $$1, $target)', "", '"a b"') == "a b a b 0"
    assert "give -p PID" in run_d("-n", "pid$target:::entry { }", status=1).err


def test_a_branch_that_a_constant_rules_out_is_not_compiled():
    statements = """ON ? @a[1, 2] = count() : 1; !ON ? @a[7] = count() : 1;
        ON ? @b["x"] = sum(1) : 1; ON ? unset = 1 : 1;
        printa("%d %@d", @a); printa("%s %@d", @b); printf(" %d", unset)"""
    assert begin(statements, "inline int ON = 0;") == "7 1 0"


def test_an_array_can_be_read_above_its_first_assignment():
    assert output_of('BEGIN /!seen["a"]/ { trace(1); } BEGIN { seen["a"]++; exit(0); }') == "1"


def test_an_empty_string_equals_null_unless_a_search_found_it():
    statements = """s = ""; t = "x";
        printf("%d %d %d %d", $$1 == NULL, NULL == s, t == NULL, strchr(t, 0) == NULL)"""
    assert begin(statements, "", "-x", "defaultargs") == "1 1 0 0"


def test_a_script_may_have_its_own_use_for_another_systems_name():
    statements = """tcp_state_string[1] = "up"; curproc = 2;
        printf("%s %d %d %d", tcp_state_string[1], curproc, machtimestamp, sizeof(proc_t))"""
    assert begin(statements, "inline int machtimestamp = 3; typedef int proc_t;") == "up 2 3 4"


def test_a_pointer_to_a_processs_name_is_kept_as_its_text():
    script = """BEGIN { name[1] = (char *)curpsinfo->pr_psargs; }
        BEGIN { x = strjoin("other", "text"); trace(name[1] == curpsinfo->pr_psargs); exit(0); }"""
    assert output_of(script) == "1"


@pytest.mark.kernel
def test_a_copy_outlasts_its_clause_and_has_room_for_a_nul(confined):
    records = confined(
        """pid$target::look_at:entry { this->text = (char *)copyin(arg0, 8); this->text[8] = 0; }
        pid$target::look_at:entry { this->rest = (char *)copyin(arg0 + 8, 2);
            printf("%s %s", stringof(this->text), stringof(this->rest)); }
        pid$target::look_at:entry { this->large = alloca(8000); }
        pid$target::look_at:entry { this->large = alloca(8000); size = 1 << 20; }
        pid$target::look_at:entry { printf("%.3s", stringof(copyin(arg0, size))); }""",
        "look=0123456789",
    )
    assert printed(records)[0] == ["01234567", "89"] and printed(records)[1][0].startswith("012")


def two_libraries():
    return [
        build("activity.c", "-shared", "-fPIC", f"-DFUNCTION=in_{name}", name=f"{name}.so")
        for name in "ab"
    ]


def test_an_address_is_named_by_what_was_mapped_at_the_time(confined):
    first, second = two_libraries()
    records = confined(
        """pid$target:libc:getppid:entry {
            @[ufunc(ucaller), umod(ucaller)] = count(); @addresses[ucaller] = count(); }""",
        *(f"load={first}", f"load={second}", f"load={second}"),
    )
    assert aggregated(records) == {("a.so`in_a", "a.so"): 1, ("b.so`in_b", "b.so"): 2}
    assert len(aggregated(records, "@addresses")) == 1


def test_code_whose_mapping_was_lost_gets_no_other_codes_name(cgroup, watch, tmp_path):
    caller = {"x86_64": "*(long *)copyin(uregs[R_SP], 8)", "aarch64": "uregs[R_LR]"}[MACHINE]
    script = watch(
        *("--cgroup", cgroup, "-n"),
        f"syscall::getppid:entry {{ @[self->calls++ % 2, umod({caller})] = count(); }}",
    )
    deep = tmp_path.joinpath(*["long" * 60] * 12)  # so that few records fill the buffer
    deep.mkdir(parents=True)
    steps = [f"load={shutil.copy(library, deep)}" for library in two_libraries()]
    script.pause()
    run(*in_cgroup(cgroup, build("activity.c"), "repeat=1000", *steps))
    script.resume()
    script.process.send_signal(signal.SIGINT)
    script.wait_for("summary")
    assert "came too fast" in script.stderr()
    named = {key for key in aggregated(script.records) if key[1].endswith(".so")}
    assert named == {(0, "a.so"), (1, "b.so")}
    assert sum(aggregated(script.records).values()) == 2000


def test_printa_names_a_bare_address_by_the_target():
    script = """pid$target::look_at:entry { @[uregs[R_PC]] = count(); }
        END { printa("%A %@d", @); }"""
    assert output_of(script, f"-c {build('activity.c')} look=x") == "activity`look_at 1"


def test_a_pid_may_be_in_the_same_argument_as_its_flag():
    assert begin("trace($target)", "", f"-p {os.getpid()}") == str(os.getpid())


def test_a_named_function_has_a_probe_on_each_instruction(confined):
    names = printed(confined('pid$target::look_at: { printf("%s", probename); }', "look=x"))
    assert [names[0], names[1], names[-1]] == [["entry"], ["0"], ["return"]] and len(names) == 4


def test_every_function_of_a_program_returns_but_the_first(confined):
    script = """pid$target:a.out::entry { @[probefunc] = sum(1); }
        pid$target:a.out::return { @[probefunc] = sum(-1); }"""
    depths = aggregated(confined(script))
    assert {name for name, depth in depths.items() if depth} == {"_start"} and "_init" in depths


def test_a_go_function_is_entered_once_though_its_stack_grows():
    program = build_go("growing_stack.go")
    output = output_of("pid$target::main.descend:entry { @ = count(); }", "-c", program)
    assert output.split() == ["depth", "1000", "1001"]


@pytest.mark.kernel
def test_other_systems_calls_are_linuxs_with_their_arguments_in_place(confined):
    records = confined(
        """syscall::getppid:entry { self->marked = 1; }
        syscall::open:entry, syscall::open64:entry, syscall::open_nocancel:entry /self->marked/ {
            printf("open %s %d", copyinstr(arg0), arg1); }
        syscall::open*:entry /self->marked/ { printf("glob %s", copyinstr(arg0)); }
        syscall::open64:entry, syscall::openat:entry /self->marked/ { printf("%d", (int)arg0); }
        syscall::stat64:entry /self->marked/ { printf("stat %s", copyinstr(arg0)); }
        syscall::lstat64:return /self->marked/ { printf("lstat %d", arg0); }
        syscall::fstat64:entry /self->marked/ { printf("fstat %s",
            curthread->t_procp->p_user.u_finfo.fi_list[arg0].uf_file->f_vnode->v_path); }
        syscall::exec:return, syscall::exece:return, syscall:freebsd:execve:return,
        syscall::rexit:entry, syscall::forksys:entry, syscall::lwp_park:entry,
        syscall::*read_nocancel:entry,
        proc::proc_exit:exit { @[probefunc] = count(); }""",
        *("mark", "stat=/dev/null", "fork"),
    )
    assert [record["text"] for record in records if record["type"] == "printf"] == [
        "stat /dev/null",
        "lstat 0",
        "open /dev/null 0",
        "glob /dev/null",
        "-100",
        "fstat /dev/null",
    ]
    assert aggregated(records) == {"execve": 1, "clone": 1, "exit_group": 2, "": 2}


@pytest.mark.arm64
def test_linuxs_older_calls_fire_once_on_every_cpu(confined, tmp_path):
    records = confined(
        """syscall::getppid:entry { self->marked = 1; }
        syscall::mkdir:entry, syscall::creat:entry /self->marked/ {
            printf("make %s %o", copyinstr(arg0), arg1); }
        syscall::rename:entry, syscall::symlink:entry /self->marked/ {
            printf("name %s %s", copyinstr(arg0), copyinstr(arg1)); }
        syscall::lchown:entry /self->marked/ { printf("%s %d %d", copyinstr(arg0), arg1, arg2); }
        syscall::chown:entry, syscall::pause:entry { printf("never"); }
        syscall::unlink:entry /self->marked/ { printf("unlink %s", copyinstr(arg0)); }
        syscall::rmdir:return /self->marked/ { printf("rmdir %d", arg0); }
        syscall::dup2:entry /self->marked/ { printf("dup %d", arg1); }
        syscall::dup3:entry /self->marked/ { printf("dup %d", arg1); }
        syscall::poll:entry { printf("poll %d", arg1); }""",
        *("mark", f"names={tmp_path}"),
    )
    assert [record["text"] for record in records if record["type"] == "printf"] == [
        "make folder 750",
        "make file 640",
        "name file renamed",
        "name renamed link",
        "link 3 4",
        "unlink link",
        "rmdir 0",
        "dup 9",
        "poll 1",
    ]


@pytest.mark.only_on("aarch64")
def test_a_glob_that_matches_only_older_calls_is_taken_as_those(confined):
    script = """syscall::*fork*:return { @["either"] = count(); }
        syscall::fork:entry { @["fork"] = count(); }
        syscall::vfork:entry { @["vfork"] = count(); }"""
    assert aggregated(confined(script, "fork", "kernel-locks")) == {"either": 1, "fork": 1}


def test_the_name_dtrace_stands_for_the_tracer(confined):
    tests = 'printf("%d %d", execname == "dtrace", "dtrace" != execname);'
    records = confined(f"BEGIN, syscall::getppid:entry {{ {tests} }}", "mark")
    assert printed(records) == [[1, 0], [0, 1]]


def test_a_command_begins_with_its_exec(confined):
    script = 'syscall::: /seen++ < 2/ { printf("%s %s", probefunc, probename); }'
    assert printed(confined(script)) == [["execve", "entry"], ["execve", "return"]]


def test_the_threads_of_a_command_have_their_calls(confined):
    script = "syscall::munmap:entry /tid != pid && arg1 == 1 << 20/ { @ = count(); }"
    assert aggregated(confined(script, "kernel-locks")) == {(): 800}


@pytest.mark.only_on("x86_64")
def test_a_call_that_programs_no_longer_make_is_pointed_out():
    assert "open() calls openat" in run_d("-e", "-n", "syscall::open:entry").err
    assert "fork() calls clone" in run_d("-e", "-n", "syscall::*fork*:return").err
    assert run_d("-e", "-n", "syscall::open:entry, syscall::open64:entry").err == ""


def test_other_systems_names_for_the_c_library_and_the_process(confined):
    records = confined(
        """pid$target:libc.so.1:getppid:entry, pid$target:libpthread:getppid:return {
            printf("%s %s %s %d %d", probename, curproc->p_comm, curthread->td_name,
                curthread->td_proc->p_pid == $target && curproc->p_pptr->p_pid == $pid,
                *(uintptr_t *)copyin(curpsinfo->pr_envp, 8) == curthread->mm->env_start); }""",
        "mark",
    )
    assert printed(records) == [[end, "activity", "activity", 1, 1] for end in ("entry", "return")]


def test_v_says_what_was_mapped():
    script = "syscall::open64:entry, syscall::doorfs:entry, io:genunix::start { trace(`mpid); }"
    script += "vminfo:::pgrec { }"
    error = run_d("-evn", script).err
    for part in ("open64 is taken as openat", "doorfs is not Linux's", "as io:::start", "`mpid"):
        assert part in error
    assert "vminfo:::pgrec never fires" in error
    assert "does not match" in run_d("-en", "io:nfs::start { }", status=1).err


def test_variables_of_solariss_kernel():
    statements = """printf("%d %d %d %d %s", `ncpus_online, `_pagesize, `mpid > 0,
        `hp_avenrun[2] * 100 / 65536, `utsname.release)"""
    cpus, page, has_pid, load, release = begin(statements).split()
    assert (int(cpus), int(page), has_pid) == (os.cpu_count(), os.sysconf("SC_PAGESIZE"), "1")
    assert int(load) / 100 == pytest.approx(os.getloadavg()[2], abs=0.3)
    assert release == os.uname().release


def test_the_load_as_the_bsds_keep_it():
    same = "`averunnable.ldavg[2] * 65536L / `averunnable.fscale == `hp_avenrun[2]"
    assert begin(f"trace({same})") == "1"


def test_a_cpu_has_its_package_and_its_node():
    for cpu in os.sched_getaffinity(0):
        folder = Path(f"/sys/devices/system/cpu/cpu{cpu}")
        package = (folder / "topology/physical_package_id").read_text().strip()
        node = next((link.name[4:] for link in folder.glob("node[0-9]*")), "0")
        script = 'BEGIN { printf("%d %d %d", curcpu->cpu_id, chip, curcpu->cpu_lgrp); exit(0); }'
        output = output_of(script, preexec_fn=lambda: os.sched_setaffinity(0, [cpu]))
        assert output == f"{cpu} {package} {node}"


def test_swap_as_solaris_counts_it():
    total = re.search(r"SwapTotal: +(\d+)", Path("/proc/meminfo").read_text())[1]
    statements = 'printf("%d %d", `k_anoninfo.ani_max * `_pagesize / 1024, `nswapped)'
    assert begin(statements) == f"{total} 0"


def test_ports_by_name_and_addresses_as_they_are():
    statements = 'printf("%P %P %I %d", 22, 65000, "127.0.0.1", sizeof(in6_addr_t))'
    assert begin(statements) == "ssh 65000 127.0.0.1 16"


def test_a_thread_that_returns_to_its_cpu_has_its_scripts_frames(cgroup, tmp_path):
    (tmp_path / "a.py").write_text("import time\ndef nap(): time.sleep(0.02)\n" + "nap()\n" * 9)
    script = "sched:::on-cpu /pid == $target/ { @[jstack()] = count(); }"
    output = output_of(script, "--cgroup", cgroup, *command("/usr/bin/python3", tmp_path / "a.py"))
    assert "python`nap (" in output


@pytest.mark.kernel
def test_a_string_in_a_page_that_has_not_been_touched(confined):
    records = confined(
        """syscall::openat:entry /copyinstr(arg1) == "/no/file"/ { self->since = timestamp;
            printf("entry"); }
        syscall::openat:return /self->since/ { printf("%d", timestamp > self->since);
            self->since = 0; }
        proc:::exec /execname != "faulttrace"/ { printf("%s", args[0]); }""",
        *("open-untouched=/no/file", "exec-untouched=/no/program", "exec-untouched=/bin/true"),
    )
    assert printed(records) == [[], [1], ["/no/program"], ["/bin/true"]]


def test_aggregations_as_bars_and_packed():
    counts = '@["a"] = sum(1); @["b"] = sum(3)'
    bars = begin(counts, "", "-xagghist").splitlines()[-2:]
    assert [(line.split()[0], line.count("@")) for line in bars] == [("a", 10), ("b", 30)]
    zoomed = begin(counts + '; setopt("aggzoom", "4")', "", "-xagghist").splitlines()[-2:]
    assert [line.count("@") for line in zoomed] == [13, 38]
    packed = begin('@["a"] = quantize(1); @["b"] = quantize(8, 5)', "", "-xaggpack").splitlines()
    assert [re.sub(" {5,}", "~", line) for line in packed[-3:]] == [
        "~key~min .------. max~| count",
        "~a~0 : X    : 16~| 1",
        "~b~0 :    X : 16~| 5",
    ]


def test_libraries_instructions_and_the_data_model(tmp_path):
    (tmp_path / "a.d").write_text("#pragma D depends_on library z.d\ninline small_t TWO = 2;")
    (tmp_path / "z.d").write_text("typedef char small_t;")
    result = run_d("-64", "-S", "-L", tmp_path, "-qn", "BEGIN { trace(TWO); exit(0); }")
    assert result.out.strip() == "2" and re.search(r"\d+: r0 = 2\n", result.err)
    assert "-32 is not supported" in run_d("-32", "-n", "BEGIN", status=2).err
    assert "cannot read the libraries" in run_d("-L", "/none", "-n", "BEGIN", status=1).err


@pytest.mark.parametrize(
    "script, hint",
    [
        ("sycall:::entry { }", "did you mean syscall?"),
        ("mib:::tcpInSegs { }", "does not have it"),
        ("nothing:::send { trace(args[2]->ip_daddr); }", "nothing$target"),
    ],
)
def test_an_unknown_provider_is_named(cgroup, script, hint):
    for options in (["-e"], ["--cgroup", cgroup]):
        error = run_d(*options, "-n", script, status=1).err
        assert f"there is no provider {script.split(':')[0]}" in error and hint in error


def test_a_member_of_an_argument_in_a_process_is_refused_with_its_reason():
    error = run_d("-e", "-n", "iscsi*:::xfer-done { trace(args[0]->ci_remote); }", status=1).err
    assert "no provider of the kernel has this probe" in error


def test_a_probe_that_never_matched_is_named_at_the_end():
    error = run_d("-Zqn", "proc:::nonesuch { } BEGIN { exit(0); }").err
    assert "proc:::nonesuch does not match" in error
