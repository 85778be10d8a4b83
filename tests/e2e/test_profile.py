"""What `faulttrace profile` samples, and whether its stacks are right."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from conftest import closing
from harness import IN_GUEST, POSTGRES, build, copy, faulttrace, run
from profiles import RATE, Profiler, busy, margin_of_chance, nearly_all, profile

kernel = pytest.mark.kernel


@pytest.fixture
def profiler():
    yield from closing(Profiler)


def due(milliseconds, rate=RATE):
    """The fewest samples that we accept. A virtual CPU misses ticks while it waits its turn."""
    return rate * milliseconds / 1000 / 8


def plugin(name, directory):
    return copy(busy("-shared", "-fPIC", f"-DPLUGIN={name}"), directory, f"{name}.so")


@pytest.mark.parametrize("mode", ["split", pytest.param("big", marks=kernel), "huge"])
def test_time_is_split_as_it_was_spent_and_stacks_reach_main(mode):
    result = profile(busy(), mode, 2100, rate=1999)
    while (work := result.count("split")) < 4000:
        more = profile(busy(), mode, 1000, rate=1999)
        assert more.count("split"), more
        result.stacks += more.stacks
        result.total += more.total
    margin = (
        0.1 if IN_GUEST else margin_of_chance(work)
    )  # an emulated CPU's time does not go by its steps
    most = result.count("split", "three_quarters", "churn")
    assert most / work == pytest.approx(0.75, abs=margin)
    quarter = result.count("split", "one_quarter", "inlined_quarter", "churn")
    assert quarter / work == pytest.approx(0.25, abs=margin)
    assert nearly_all(result.count("_start", "main", mode, "churn"), result.count("churn")), result
    assert result.complete() >= 0.995


def test_the_number_of_samples_is_the_cpu_time_at_the_default_rate():
    result = faulttrace("profile", "--", busy(), "split", 1000)
    samples = re.search(rb"(\d+) samples in .* at 99 Hz", result.stderr)
    # On a CPU that is shared, which process a tick finds is a matter of chance.
    assert samples and due(1000, 99) < int(samples[1]) < 200, result.stderr


def test_threads_that_throw_have_complete_stacks():
    result = profile(build("throwing.cpp", "-fomit-frame-pointer"), 3, 400)
    assert result.complete() >= 0.99, result
    assert result.share("orders::serve") > 0.95
    assert result.share("orders::serve", "orders::Book::check", "__cxa_throw") > 0.1


def test_postgresql_under_pgbench_has_complete_stacks(postgres, profiler):
    pid, connection = postgres
    run(f"{POSTGRES}/pgbench", "-i", *connection)
    sampling = profiler("-p", pid)
    run(f"{POSTGRES}/pgbench", "-c", "2", "-t", "1500", *connection)
    result = sampling.finish(signal.SIGINT)
    assert result.total > 200 and result.complete() >= 0.99, result
    assert result.share("PostmasterMain") >= 0.99
    assert (
        result.share("PostmasterMain", "PostgresMain", "PortalRun", "standard_ExecutorRun") > 0.05
    )


@kernel
def test_the_vdso_and_the_kernel_are_on_top_of_their_callers():
    result = profile("sh", "-c", f"{busy()} read_clock 300; {busy()} read_zeroes 300")

    def in_vdso(stack):
        prefixes = ("__vdso_", "__kernel_clock_", "[vdso]")
        return stack[0] == "busy" and any(name.startswith(prefixes) for name in stack)

    assert result.where(lambda stack: in_vdso(stack) and "main" in stack) > due(300), result
    called = result.where(lambda stack: in_vdso(stack) and "clock_us" in stack)
    assert nearly_all(called, result.where(in_vdso)), result
    assert result.count("main", "read_zeroes", "read", "vfs_read_[k]") > due(300), result
    for stack, _ in result.stacks:
        in_kernel = [name.endswith("_[k]") for name in stack]
        assert in_kernel == sorted(in_kernel), stack


def test_a_signal_handler_is_on_top_of_what_it_interrupted():
    result = profile(busy(), "take_signal", 200)
    assert result.count("main", "take_signal", "raise", "on_signal", "in_handler") > due(
        200
    ), result


@pytest.mark.parametrize("given", ["pid", pytest.param("tid", marks=kernel)])
def test_every_thread_is_sampled_whichever_id_is_given(start, profiler, given):
    target = start(busy(), "threads", 200)
    worker = max(
        int(tid) for tid in os.listdir(f"/proc/{target.pid}/task") if tid != str(target.pid)
    )
    sampling = profiler("-p", target.pid if given == "pid" else worker)
    target.go()
    result = sampling.finish()
    assert f"pid {target.pid} (busy)" in result.stderr
    for name in ("early-1", "early-2", "late"):
        assert result.count(name, "start_thread", "worker", "in_worker") > due(200), result


def test_a_child_that_outlives_its_parent_is_followed(start, profiler):
    target = start(busy(), "orphan", 200)
    sampling = profiler("-p", target.pid)
    target.go()
    assert sampling.finish().count("main", "orphan", "in_child") > due(200)


@kernel
def test_frames_are_named_after_fork_exec_dlclose_and_exit(start, profiler, tmp_path):
    """The profiler reads nothing until all is over. Both programs are at one fixed address."""
    second = busy("-no-pie", "-O1", "-Dplugins=second_plugins", name="second")
    libraries = [plugin(name, tmp_path) for name in ("first_spin", "other_spin")]
    target = start(busy("-no-pie"), "wait", "family", 150, second, "plugins", 150, *libraries)
    for library in libraries:
        os.link(library, f"{library}.link")
    sampling = profiler("-p", target.pid)
    sampling.pause()
    places = target.step()
    assert target.finish() == 0 and len(set(places)) == 1, "both were loaded at one address"
    for library in libraries:
        os.link(f"{library}.link", library)
    result = sampling.finish()
    assert result.count("busy", "main", "family", "in_child") > due(150), result
    assert result.count("busy", "main", "family", "before_exec") > due(150), result
    for name in ("first_spin", "other_spin"):
        assert result.count("second", "main", "second_plugins", "plugin_run", name) > due(
            150
        ), result


def test_a_library_that_is_deleted_once_it_is_loaded_is_named(tmp_path):
    result = profile(busy(), "plugins", 100, plugin("first_spin", tmp_path))
    assert result.count("main", "plugin_run", "first_spin") > due(100), result


def test_a_file_that_has_been_replaced_lends_no_names(start, profiler, tmp_path):
    library = plugin("first_spin", tmp_path)
    target = start(busy(), "wait", "plugins", 100, library)
    sampling = profiler("-p", target.pid)
    sampling.pause()
    target.step()
    assert target.finish() == 0
    shutil.move(plugin("other_spin", tmp_path), library)
    result = sampling.finish()
    unnamed = [(stack, count) for stack, count in result.stacks if "first_spin.so+0x" in stack[-1]]
    assert sum(count for _, count in unnamed) > due(100), result
    assert all({"[cut short]", "[guessed]"} & set(stack) for stack, _ in unnamed), result
    assert not result.count("other_spin") and not result.count("first_spin")
    assert "first_spin.so could not be opened, so its frames have no names" in result.stderr


def test_processes_that_are_shorter_than_the_period_are_sampled():
    result = profile("sh", "-c", f"for i in $(seq 200); do {busy()} split 2; done", rate=199)
    assert result.count("busy", "main", "split") > due(400, 199), result
    assert nearly_all(result.count("main", "churn"), result.count("churn")), result


def test_a_sample_in_the_middle_of_an_exec_has_no_frames_of_the_wrong_program():
    result = profile("sh", "-c", "for i in $(seq 300); do /bin/true; done", rate=9999)
    assert result.count("load_elf_binary_[k]") > 10
    assert not result.where(lambda stack: any("[unknown]" in name for name in stack)), result


@pytest.mark.parametrize("how", ["mapped", "protected", "moved", "crowded"])
def test_generated_code_is_named_by_a_map_that_is_written_at_the_end(how):
    """In a container of its own, where its pid and its /tmp are not ours."""
    script = f"exec 3<{busy()}; mount -t tmpfs none /tmp; exec /proc/self/fd/3 jit 700 {how}"
    result = profile("unshare", "-mpf", "--mount-proc", "sh", "-c", script)
    assert result.count("main", "jit", "Script::loop") > due(700), result


def test_a_stripped_function_is_one_frame_named_by_its_start(tmp_path):
    stripped = copy(busy(), tmp_path)
    run("strip", stripped)
    address = int(re.search(r"(\w+) t churn\n", run("nm", busy()))[1], 16)
    result = profile(stripped, "split", 200)
    churn = f"busy+{address:#x}"
    assert result.where(lambda stack: stack[-1] == churn) > due(200), result
    assert nearly_all(result.count("__libc_start_main", churn), result.count(churn)), result

    directory = tmp_path / "debug" / ".build-id"
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", stripped))[1]
    (directory / build_id[:2]).mkdir(parents=True)
    run("objcopy", "--only-keep-debug", busy(), directory / build_id[:2] / f"{build_id[2:]}.debug")
    result = profile(stripped, "split", 100, options=["--debug-dir", tmp_path / "debug"])
    assert result.count("main", "split", "churn") > due(100), result


def test_a_c_library_with_no_tables_does_not_cut_stacks_short():
    result = profile(busy("-static", compiler="musl-gcc"), "split", 200)
    assert result.count("main", "split", "churn") > due(200) and result.complete() > 0.95, result


def test_a_stack_that_is_too_deep_is_marked():
    result = profile(busy(), "deep", 200, 3000, rate=499)
    assert result.count("spin") > due(200, 499)
    assert nearly_all(result.count("busy", "[cut short]", "recurse", "spin"), result.count("spin"))
    shown = float(re.search(r"([\d.]+)% of stacks complete", result.stderr)[1])
    assert shown == pytest.approx(100 * result.complete(), abs=0.11)


def test_samples_that_do_not_fit_are_counted(start, profiler):
    target = start(busy(), "wait", "deep", 500, 500)
    sampling = profiler("-p", target.pid, "--buffer", "512k")
    sampling.pause()
    target.step()
    result = sampling.finish(signal.SIGINT)
    assert 0 < result.total < result.lost
    assert due(500) < result.total + result.lost < RATE
    assert f"lost {result.lost} samples to a full buffer: give a larger --buffer" in result.stderr


def test_lost_mappings_are_reported_and_read_again(start, profiler):
    flood = f"echo waiting; read; for i in $(seq 300); do /bin/true {'x' * 8000}; done"
    target = start("bash", "-c", f"{flood}; exec {busy()} wait split 300")
    sampling = profiler("-p", target.pid)
    sampling.pause()
    target.step()
    sampling.resume()
    target.step()
    result = sampling.finish(signal.SIGINT)
    assert re.search(r"lost \d+ records of forks, execs and mappings", result.stderr)
    assert result.count("main", "split", "churn") > due(300), result


@kernel
def test_a_cgroup_is_sampled_and_a_bystander_is_not(start, profiler, cgroup):
    inside, outside = (start(busy(), "wait", "named", 200, name) for name in ("inside", "outside"))
    sampling = profiler("--cgroup", cgroup)
    (cgroup / "cgroup.procs").write_text(str(inside.pid))
    outside.step()
    inside.step()
    result = sampling.finish(signal.SIGTERM)
    assert result.count("inside", "main", "spin") > due(200), result
    assert not result.count("outside")


@pytest.mark.guest_only
def test_the_whole_host_is_sampled(start, profiler):
    target = start(busy(), "wait", "split", 300)
    sampling = profiler("--all", rate=199)
    target.step()
    result = sampling.finish(signal.SIGINT)
    assert result.count("busy", "main", "split") > due(300, 199), result
    assert not result.where(lambda stack: stack[0].startswith("swapper"))


@pytest.mark.guest_only
def test_a_cpu_that_returns_is_sampled_again(start, profiler):
    target = start(busy(), "wait", "split", 1500)
    sampling = profiler("-p", target.pid, rate=199)
    for state in "01":
        Path("/sys/devices/system/cpu/cpu1/online").write_text(state)
    os.sched_setaffinity(target.pid, {1})
    target.step()
    assert sampling.finish(signal.SIGINT).count("busy", "main", "split") > due(700, 199)


def test_the_target_is_neither_traced_nor_signalled(start, profiler):
    target = start(busy(), "wait", "split", 200)
    proc = Path(f"/proc/{target.pid}")

    def state():
        return re.findall(r"(?:TracerPid|Threads|Sig[A-P]...?):.*", (proc / "status").read_text())

    before = state(), (proc / "maps").read_text()
    sampling = profiler("-p", target.pid)
    target.step()
    assert state() == before[0]
    code = [re.findall(r".* r-xp .*", text) for text in (before[1], (proc / "maps").read_text())]
    assert code[0] == code[1]
    sampling.close()
    assert target.finish() == 0
