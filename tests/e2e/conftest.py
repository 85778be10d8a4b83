"""Fixtures that end what a test started, and the rule that no test may be skipped."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import AS_NOBODY, CROSS_ROOT, FAULTTRACE, IN_GUEST, MACHINE, POSTGRES, UNSANITIZED
from harness import ON_DEBIAN_12, Target, Watcher, eventually, faulttrace, run


def pytest_addoption(parser):
    parser.addoption("--unmarked", action="store_true", help="in a guest, run the host's tests too")


def pytest_configure(config):
    config.addinivalue_line("markers", "arm64: depends on the CPU, so an arm64 guest runs it too")
    config.addinivalue_line("markers", "only_on(machine): is about that CPU alone")
    config.addinivalue_line("markers", "kernel: depends on the kernel, so the guests run it too")
    config.addinivalue_line("markers", "guest_only: watches a whole host, so only a guest runs it")
    config.addinivalue_line("markers", "versions: needs tools/packages/conda; run by -m versions")
    config.addinivalue_line("markers", "toolchains: needs Debian testing; run by -m toolchains")
    config.addinivalue_line("markers", "shipping: needs make static image; run by -m shipping")
    config.addinivalue_line("markers", "debian_12(what): needs that, which later releases lack")
    config.addinivalue_line("markers", "release_only: would show a sanitizer nothing new")
    if os.geteuid() != 0:
        pytest.exit("the tests load BPF programs: run them as root", 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    os.environ.pop("DEBUGINFOD_URLS", None)
    # A shell ignores these in a background job, and what the tests start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_collection_modifyitems(config, items):
    def belongs_here(item):
        only_on = item.get_closest_marker("only_on")
        if only_on and only_on.args != (MACHINE,):
            return False
        if item.get_closest_marker("versions"):
            return config.option.markexpr == "versions"
        if item.get_closest_marker("debian_12") and not ON_DEBIAN_12:
            return False
        if item.get_closest_marker("toolchains"):
            return config.option.markexpr == "toolchains"
        if item.get_closest_marker("shipping"):
            return config.option.markexpr == "shipping"
        if item.get_closest_marker("release_only") and FAULTTRACE != UNSANITIZED:
            return False
        if item.get_closest_marker("guest_only"):
            return IN_GUEST
        if CROSS_ROOT and (item.get_closest_marker("arm64") or only_on):
            return True
        return not IN_GUEST or config.option.unmarked or item.get_closest_marker("kernel")

    items[:] = [item for item in items if belongs_here(item)]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"


@pytest.fixture(scope="session")
def sanitizer_logs():
    directory = Path(tempfile.mkdtemp())
    directory.chmod(0o777)
    os.environ["ASAN_OPTIONS"] = f"log_path={directory}/report"
    os.environ["UBSAN_OPTIONS"] = f"log_path={directory}/report:print_stacktrace=1"
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_logs):
    """Many tests expect a failure, or never see an exit status."""
    yield
    reports = []
    for path in sanitizer_logs.iterdir():
        reports.append(path.read_text(errors="replace"))
        path.unlink()
    assert not reports, "\n".join(reports)


def closing(factory):
    started = []

    def start(*arguments, **options):
        started.append(factory(*arguments, **options))
        return started[-1]

    yield start
    for thing in started:
        thing.close()


@pytest.fixture
def start():
    yield from closing(Target)


@pytest.fixture
def watch():
    yield from closing(Watcher)


@pytest.fixture
def public_dir():
    """A directory that another user can reach."""
    path = Path(tempfile.mkdtemp())
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def postgres(public_dir):
    def as_nobody(program, *arguments):
        return [*AS_NOBODY, f"{POSTGRES}/{program}", *map(str, arguments)]

    run(*as_nobody("initdb", "-N", "-U", "test", public_dir / "data"), cwd="/")
    server = subprocess.Popen(
        as_nobody("postgres", "-F", "-D", public_dir / "data", "-k", public_dir, "-h", ""),
        cwd="/",
        stderr=subprocess.DEVNULL,
    )
    connection = ["-h", str(public_dir), "-U", "test"]
    eventually(
        lambda: subprocess.run([f"{POSTGRES}/pg_isready", "-q", *connection]).returncode == 0,
        "PostgreSQL is up",
    )
    yield server.pid, [*connection, "postgres"]
    server.send_signal(signal.SIGQUIT)
    server.wait()


@pytest.fixture(scope="session")
def has_multi_links():
    return re.search(rb"yes +fast release", faulttrace("doctor").stdout) is not None


def cgroup_mount(kind, option=None):
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, place, found, options = line.split()[:4]
        if found == kind and (not option or option in options.split(",")):
            return Path(place)
    return None


def remove_cgroup(path):
    for child in path.iterdir():
        if child.is_dir():
            remove_cgroup(child)
    eventually(lambda: not (path / "cgroup.procs").read_text(), "the cgroup is empty")
    path.rmdir()


@pytest.fixture
def cgroup():
    """A cgroup v2 of the test's own."""
    path = Path(tempfile.mkdtemp(prefix="faulttrace-test-", dir=cgroup_mount("cgroup2")))
    yield path
    if path.exists():
        (path / "cgroup.kill").write_text("1")
        remove_cgroup(path)


@pytest.fixture
def memory_cgroup():
    """A cgroup of the test's own with 32 MiB and no swap, in whichever hierarchy has memory."""
    legacy = cgroup_mount("cgroup", "memory")
    if legacy:
        own = re.search(r":memory:/(.*)", Path("/proc/self/cgroup").read_text()).group(1)
        parent = legacy / own
        settings = {"memory.limit_in_bytes": 32 << 20, "memory.swappiness": 0}
    else:
        parent = cgroup_mount("cgroup2")
        settings = {"memory.max": 32 << 20, "memory.swap.max": 0}
        if IN_GUEST:
            (parent / "cgroup.subtree_control").write_text("+memory")
    path = Path(tempfile.mkdtemp(prefix="faulttrace-test-", dir=parent))
    for name, value in settings.items():
        (path / name).write_text(str(value))
    yield path
    remove_cgroup(path)
