"""The file that `make static` gives, alone in a root directory, against the ordinary build."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from corpus import binary_of, check_report
from daemons import crashers, crashes
from harness import BUILD, ROOT, TARGETS, Trace, build, copy, faulttrace, functions
from harness import parse_records, run
from profiles import Folded, busy, nearly_all
from test_corpus import PROGRAMS, builds_of
from test_stacks import TWO_MUTEXES, cycle_of, settle, stacks

pytest_plugins = ["daemon_fixtures"]
pytestmark = pytest.mark.shipping
STATIC = BUILD / "static/faulttrace"
TIME = re.compile(r"[\d.]+ (us|ms|s|min)\b|\d{4}-[\d-]+T[\d:.]+")
SIMPLE_FRAMES = ["read_y", "measure", "main"]


class Root:
    """A directory with nothing but the file."""

    def __init__(self, path):
        self.path = path
        copy(STATIC, path)
        # The shift drops the ordinary program, which a Watcher puts first.
        self.wrapper = ["sh", "-c", 'shift; exec chroot "$0" /faulttrace "$@"', path]

    def add(self, program):
        return f"/{copy(program, self.path).name}"

    def write(self, name, text):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text(text)

    def run(self, *arguments, user="0:0", **options):
        wrapper = ["chroot", f"--userspec={user}", self.path]
        return faulttrace(*arguments, wrapper=wrapper, tracer="/faulttrace", **options)

    def output(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def refusal(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode > 0, result.stdout
        return result.stderr.decode()

    def trace(self, *arguments, **options):
        result = self.run(*arguments, **options)
        return Trace(parse_records(result.stdout), result.returncode, result.stderr.decode())


@pytest.fixture
def root(public_dir):
    return Root(public_dir)


def simple(*flags):
    return build("simple.c", "-static", *flags)


def analysis(crash):
    """Less its times, since each tracer reads the clock for itself."""
    cause = TIME.sub("TIME", json.dumps(crash["cause"]))
    return cause, crash["signature"], crash["frames"], crash["stack_complete"]


def test_file_is_small_and_needs_no_other():
    assert STATIC.stat().st_size < 10 << 20
    assert not re.search("NEEDED|INTERP", run("readelf", "-Wdl", STATIC))


@pytest.mark.parametrize("half", [0, 1])
def test_causes_and_frames_are_those_of_the_ordinary_build(root, start, watch, half):
    """Both watch the very same crashes, of programs outside the root."""
    shell = start("sh", "-c", 'echo waiting; while read -r line; do eval "$line"; done')
    target = ["--no-probes", "--crashes-only", "-p", shell.pid]
    ours, ordinary = watch(*target, wrapper=root.wrapper), watch(*target)
    assert os.readlink(f"/proc/{ours.process.pid}/exe") == f"{root.path}/faulttrace"
    for program in PROGRAMS[half::2]:
        binary = shlex.quote(str(binary_of(program, *builds_of(program)[1])))
        print(f"{binary} </dev/null >/dev/null 2>&1", file=shell.process.stdin, flush=True)
        crash = ours.wait_for("crash")
        assert analysis(crash) == analysis(ordinary.wait_for("crash", pid=crash["pid"])), program
        check_report(program, crash)


def test_interpreter_has_the_frames_that_the_ordinary_build_gives(root, start, watch):
    target = start("/usr/bin/python3", TARGETS / "python/shop.py", "later")
    options = ["--no-probes", "-p", target.pid]
    ours, ordinary = watch(*options, wrapper=root.wrapper), watch(*options)
    target.go()
    crash = ours.wait_for("crash")
    assert "later" in functions(crash)
    assert analysis(crash) == analysis(ordinary.wait_for("crash"))


def test_command_is_watched_and_saved_and_anyone_can_show_it_with_no_proc(root):
    result = root.trace("--json", "--save", "/saved", "--", root.add(simple()))
    assert functions(result.crash)[:3] == SIMPLE_FRAMES and result.args("start") == [[1]]
    assert (result.status, result.stderr) == (128 + signal.SIGSEGV, "")
    run("chmod", "-R", "a+rX", root.path / "saved")
    (saved,) = (root.path / "saved").iterdir()
    for question in (["show", f"/saved/{saved.name}"], ["list", "/saved"]):
        (shown,) = parse_records(root.output("crashes", *question, "--json", user="65534:65534"))
        assert analysis(shown) == analysis(result.crash)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_debug_info_is_read(root, method):
    run("objcopy", f"--compress-debug-sections={method}", simple(), root.path / "packed")
    assert functions(root.trace("--json", "--", "/packed").crash)[:3] == SIMPLE_FRAMES


def test_d_runs_with_probes_kernel_types_and_stacks(root):
    script = """test$target:::start { printf("%d %s\\n", arg0, stringof(curthread->comm)); }
        pid$target::measure:entry { ustack(2); }"""
    output = root.run("-qn", script, "-c", root.add(simple())).stdout.decode()
    assert re.match(r"1 simple\s+simple`measure\S*\s+simple`main", output), output


def test_profile_has_whole_stacks(root):
    command = [root.add(busy("-static")), "split", 300]
    result = root.run("profile", "--format=folded", "-F", 1999, "--", *command)
    profile = Folded(result.stdout, result.stderr.decode())
    assert nearly_all(profile.count("_start", "main", "split", "churn"), profile.count("churn"))


def test_stat_counts(root):
    command = [root.add(simple()), "memory", 0]
    root.run("stat", "--json", "-o", "/counts", "-e", "page-faults", "--", *command)
    records = parse_records((root.path / "counts").read_bytes())
    (counter,) = [record for record in records if record["type"] == "counter"]
    assert counter["event"] == "page-faults" and counter["value"] > 0


def test_stacks_are_those_of_the_ordinary_build(root, start):
    pid = start(build("stuck.c"), "mutexes").pid
    settle(pid, 3)
    (record,) = parse_records(root.output("stacks", "--json", "-p", pid))
    assert cycle_of(record) == TWO_MUTEXES
    for ours, ordinary in zip(record["threads"], stacks(pid)["threads"], strict=True):
        assert (ours["frames"], ours["waits_for"]) == (ordinary["frames"], ordinary["waits_for"])


def test_store_is_read(root, daemon):
    recorder = daemon()
    recorder.crash(crashers(), "loop", 2, count=2)
    recorder.stop()
    shutil.copytree(recorder.store, root.path / "store")
    groups = parse_records(root.output("crashes", "top", "--json", "--store", "/store"))
    assert groups == crashes("top", "--store", recorder.store) and groups[0]["count"] == 2


@pytest.mark.parametrize("folder", [".", "inner"], ids=["mount", "folder"])
def test_its_mounts_reach_nobody_else(tmp_path, folder):
    script = f"""mount -t tmpfs none "$0" && mount --make-shared "$0" && cd "$0" &&
        mkdir -p {folder} && cp "$1" "$2" {folder} &&
        chroot {folder} /faulttrace --json -- /simple | grep -c read_y
        grep -c " $0" /proc/mounts"""
    assert run("unshare", "-m", "sh", "-c", script, tmp_path, STATIC, simple()) == "1\n1\n"


def test_help_and_questions_leave_the_root_as_it_was(root):
    for arguments in (["--version"], ["--help"], ["crashes", "top", "/"]):
        root.output(*arguments)
    assert os.listdir(root.path) == ["faulttrace"]


@pytest.mark.parametrize("folder, remedy", [("proc", "-t proc"), ("sys", "-t sysfs")])
def test_folder_with_files_is_not_covered_and_the_remedy_is_given(root, start, folder, remedy):
    root.write(f"{folder}/other", "")
    pid = start(simple(), "wait").pid
    for arguments in (["-p", pid], ["profile", "-p", pid], ["stacks", "-p", pid]):
        assert f"mount {remedy}" in root.refusal(*arguments)
    assert f"mount {remedy}" in root.refusal("-qn", "BEGIN { exit(0); }")


def test_users_groups_and_services_come_from_files_and_no_module_is_loaded(root):
    assert "only the users in /etc/passwd" in root.refusal("-u", "shop", "--", "/faulttrace")
    port = ["-qn", 'BEGIN { printf("%P %P", 7001, 7002); exit(0); }']
    assert root.output(*port).split() == [b"7001", b"7002"]
    root.write("etc/nsswitch.conf", "passwd: ldap\ngroup: ldap\nservices: ldap\n")
    root.write("etc/passwd", "root:x:0:0::/:\nshop:x:700:701::/:\n")
    root.write("etc/group", "staff:x:702:other,shop\nwheel:x:703:other\n")
    root.write("etc/services", "# old 7002/tcp\n\ntill\t7001/tcp alias # words\n")
    assert root.output(*port).split() == [b"till", b"7002"]
    busybox = root.add(Path("/bin/busybox"))
    for user in ("shop", 700):
        status = root.output("-u", user, "--", busybox, "cat", "/proc/self/status").decode()
        ids = re.findall(r"^(?:Uid|Gid|Groups):\s(.*)", status, re.M)
        assert [set(line.split()) for line in ids] == [{"700"}, {"701"}, {"701", "702"}]


def test_on_a_full_system_it_opens_no_library(tmp_path):
    environment = {**os.environ, "LC_ALL": "C.UTF-8", "DEBUGINFOD_URLS": f"file://{tmp_path}"}
    strace = ["strace", "-f", "-e", "trace=openat,open", "-o", tmp_path / "calls"]
    run("strip", "-o", tmp_path / "stripped", simple())
    faulttrace("--save", tmp_path / "saved", "--", tmp_path / "stripped")
    for arguments, said in (
        (["-u", "no-such-user", "--", "true"], "no such user"),
        (["-qn", 'BEGIN { printf("%P %Y", 22, walltimestamp); exit(0); }'], "ssh"),
        (["crashes", "show", *(tmp_path / "saved").iterdir()], "leaves debuginfod out"),
        (["crashes", "top", "--fleet", "http://127.0.0.1:1"], "ordinary build for the fleet"),
    ):
        result = faulttrace(*arguments, wrapper=strace, tracer=STATIC, env=environment)
        assert said in (result.stdout + result.stderr).decode()
        assert not re.search(r'\.so[."]|gconv', (tmp_path / "calls").read_text()), arguments


def test_missing_preprocessor_and_shell_are_named(root):
    root.write("script.d", "BEGIN { exit(0); }")
    assert "package cpp" in root.refusal("-Cs", "/script.d")
    result = root.run("-wqn", 'BEGIN { system("true"); exit(0); }')
    assert b"cannot run /bin/sh" in result.stderr


def test_missing_package_is_named_with_the_remedy(tmp_path):
    command = ["make", "-s", f"BUILD={tmp_path}", "STATIC_ARCHIVES=absent:libabsent-dev"]
    command.append(f"{tmp_path}/static/packages-found")
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode and ": libabsent-dev\n" in result.stderr
    assert "sudo tools/setup static" in result.stderr


def test_doctor_says_what_the_ordinary_build_does_but_for_debuginfod(tmp_path):
    def verdicts(tracer):
        environment = {**os.environ, "DEBUGINFOD_URLS": f"file://{tmp_path}"}
        output = faulttrace("doctor", tracer=tracer, env=environment).stdout.decode()
        return set(re.findall(r"^yes +(.*)", output, re.M))

    assert verdicts(STATIC) ^ verdicts(None) == {"debuginfod"}
