"""The daemon's names for stripped programs, from debuginfod servers that are good and bad."""

import base64
import os
import re
import struct
import subprocess
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from daemons import FAULTTRACED, Daemon, free_ports, run_in
from harness import TIMEOUT, build, copy, eventually, functions, run, trace
from own_network import own_network
from test_debug_info import assert_full_frames, section_place, split

pytest_plugins = ["daemon_fixtures"]

DIRECT = ["env", "no_proxy=*"]


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("eu-readelf", "-n", path)).group(1)


class Stripped:
    def __init__(self, program, directory):
        self.path, self.debug = split(program, directory)
        self.id = build_id_of(self.path)


@pytest.fixture
def program(tmp_path):
    return Stripped(build("simple.c"), tmp_path)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if server.build_id not in self.path:
            return self.send_error(404)
        server.requests.append(self)
        server.gate.wait()
        with suppress(OSError):
            self.send_response(server.status)
            for name, value in {"Content-Length": len(server.body), **server.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(program):
    """Starts one that knows only the program, and answers for it once its gate is open."""
    started = []

    def start(body=None, status=200, headers={}, held=False):
        made = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        made.build_id, made.requests, made.gate = program.id, [], threading.Event()
        made.body = program.debug.read_bytes() if body is None else body
        made.status, made.headers = status, headers
        made.url = f"http://127.0.0.1:{made.server_port}"
        if not held:
            made.gate.set()
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        started.append(made)
        return made

    yield start
    for each in started:
        each.gate.set()
        each.shutdown()
        each.server_close()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def asking(daemon, cache):
    """Starts a daemon that asks those servers. By default it waits longer than any test does."""

    def start(*urls, timeout="10m", analysis={}, **more):
        keys = {"debuginfod": " ".join(urls), "debuginfod_cache": cache, "timeout": timeout}
        return daemon(wrapper=DIRECT, analysis={**keys, **analysis}, **more)

    return start


def crash(running, program):
    """The report of one more crash, as it was stored."""
    running.crash(program.path)
    return running.ask("list")[0]


def test_real_server_gives_names_and_lines_and_the_cache_outlives_it(asking, program, cache):
    # As in distributions, a part is in a second file, which the worker's user cannot open.
    twin = copy(program.debug, program.debug.parent, "twin")
    run("dwz", "-m", program.debug.parent / "shared", program.debug, twin)
    with own_network():
        url = "http://127.0.0.1:8002"
        command = ["debuginfod", "-p", "8002", "-d", ":memory:", "-F", program.debug.parent]
        real = subprocess.Popen(command, stderr=subprocess.DEVNULL)

        def has_scanned(path):
            with suppress(OSError), closing(HTTPConnection("127.0.0.1", 8002)) as connection:
                connection.request("GET", f"/buildid/{build_id_of(path)}/debuginfo")
                return connection.getresponse().status == 200

        try:
            for path in program.debug, program.debug.parent / "shared":
                eventually(lambda: has_scanned(path), f"debuginfod has {path}")
            running = asking(url)
            first = crash(running, program)
        finally:
            real.kill()
            real.wait()
        assert_full_frames(first)
        assert first["notes"] == [] and "warning" not in running.log()
        assert cache.stat().st_mode & 0o777 == 0o700 and len(list(cache.glob("*.debuginfod"))) >= 2
        assert running.stop() == 0
        assert_full_frames(crash(running.start(), program))


def test_environment_alone_does_not_turn_it_on(daemon, program, server, cache):
    good = server()
    environment = [*DIRECT, f"DEBUGINFOD_URLS={good.url}"]
    running = daemon(wrapper=environment, analysis={"debuginfod_cache": cache})
    assert functions(crash(running, program))[0] is None
    assert good.requests == [] and not cache.exists()


def test_late_file_names_later_crashes_under_the_same_signature(asking, program, server):
    slow = server(held=True)
    running = asking(slow.url, timeout="12s")
    running.crash("sh", "-c", f"{program.path}; {program.path}; {program.path}", count=3)
    early = running.ask("list")[0]
    assert functions(early)[0] is None and early["stack_complete"]
    assert any(f"{program.path} was analysed before debuginfod" in n for n in early["notes"])
    slow.gate.set()
    eventually(lambda: functions(crash(running, program))[0], "a crash has names")
    assert_full_frames(running.ask("list")[0])
    (group,) = running.ask("top")
    assert group["signature"] == early["signature"]
    assert len(slow.requests) == 1 and running.metric("worker_failures_total") == 0


def test_sigterm_ends_the_wait_and_the_download(asking, program, server, cache):
    silent = server(held=True)
    running = asking(silent.url)
    run_in(running.cgroup, program.path)
    eventually(lambda: silent.requests, "it has asked")
    assert running.stop() == 0
    assert running.ask("list")[0]["stack_complete"]
    assert list(cache.iterdir()) == []


def test_reload_without_the_server_ends_the_wait(asking, program, server):
    silent = server(held=True)
    running = asking(silent.url)
    run_in(running.cgroup, program.path)
    eventually(lambda: silent.requests, "it has asked")
    running.reload(analysis={"debuginfod": server().url})
    running.wait_for("crashes_total", 1)
    assert_full_frames(crash(running, program))


def test_missing_file_is_asked_for_once_until_a_reload(asking, program, server):
    lacking = server(status=404)
    running = asking(lacking.url)
    assert [crash(running, program)["notes"] for _ in range(2)] == [[], []]
    os.kill(running.worker(), 9)
    crash(running, program)
    assert len(lacking.requests) == 1 and "warning" not in running.log()
    lacking.status = 200
    running.reload()
    assert_full_frames(crash(running, program))


def test_bad_servers_are_passed_over_and_their_secrets_kept(asking, program, server, cache):
    good = server()
    bad = {
        "it answered 500": server(b"SECRET", status=500),
        "its answer is not an ELF file": server(b"<html>SECRET"),
        "its file is larger than": server(headers={"Content-Length": 2 << 30}),
        "Transferred a partial file": server(b"\x7fELF", headers={"Content-Length": 99}),
        "it answered 302": server(status=302, headers={"Location": f"file://{program.debug}"}),
    }
    moved = server(status=302, headers={"Location": f"{good.url}/{program.id}"})
    away = f"http://127.0.0.1:{free_ports(1)[0]}"
    urls = [away, *(each.url for each in bad.values()), moved.url]
    running = asking(*(url.replace("//", "//me:SECRET@") + "/SECRET" for url in urls))
    assert_full_frames(crash(running, program))
    log = running.log()
    for why, each in bad.items():
        assert f"{each.server_port} gave no debug file for build {program.id}: {why}" in log
    assert log.count(away.removeprefix("http://") + " ") == 1 and "SECRET" not in log
    assert b"SECRET" not in Path(f"/proc/{running.worker()}/cmdline").read_bytes()
    (request,) = moved.requests
    assert request.path == f"/SECRET/buildid/{program.id}/debuginfo"
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:SECRET").decode()
    assert "Authorization" not in good.requests[0].headers
    assert [path.name for path in cache.iterdir()] == [f"{program.id}.debuginfod"]


def test_file_of_another_build_is_neither_used_nor_kept(asking, program, server, cache):
    wrong = server(build("simple.c", "-O0").read_bytes())
    running = asking(wrong.url)
    for report in crash(running, program), crash(running, program):
        assert functions(report)[0] is None
        assert any("could not be looked up in debuginfod" in note for note in report["notes"])
    assert len(wrong.requests) == 1 and list(cache.iterdir()) == []


def with_symbols_repeated(path, times):
    """The file's bytes, with a symbol table that has that many copies of its last symbol."""
    contents = bytearray(path.read_bytes())
    offset, size = section_place(path, ".symtab")
    last = contents[offset + size - 24 : offset + size]
    last[6:8] = struct.pack("H", 1)  # st_shndx: it is defined
    place = contents.rindex(struct.pack("QQ", offset, size))
    contents[place : place + 16] = struct.pack("QQ", len(contents), 24 * times)
    return contents + last * times


@pytest.mark.release_only
def test_file_that_defeats_the_worker_costs_only_its_names(asking, program, server):
    huge = server(with_symbols_repeated(program.debug, 1100000))
    running = asking(huge.url, analysis={"memory": "64m"})
    expected = trace(program.path, options=["--no-probes"]).crash["signature"]
    for report in crash(running, program), crash(running, program):
        assert report["stack_complete"] and report["signature"] == expected
    assert running.log().count("was analysed without the files from debuginfod") == 1
    assert len(huge.requests) == 1


def test_cache_drops_what_was_used_longest_ago(asking, program, server, cache):
    cache.mkdir(0o700)
    names = ["notes.txt", "aa.debuginfod.Xy12ab", "bb.debuginfod", "cc.debuginfod", "dd.debuginfod"]
    for age, name in enumerate(names):
        with open(cache / name, "w") as sparse:
            sparse.truncate(400 << 20)
        os.utime(cache / name, (age, age))
    assert_full_frames(crash(asking(server().url), program))
    kept = {path.name for path in cache.iterdir()}
    assert kept == {"notes.txt", "cc.debuginfod", "dd.debuginfod", f"{program.id}.debuginfod"}


@pytest.mark.parametrize(
    "place, why",
    [
        (".", "others than root may write"),
        ("no/parent", "No such file or directory"),
        ("/dev/null", "Not a directory"),
    ],
)
def test_bad_cache_is_refused(public_dir, cgroup, place, why):
    keys = {"debuginfod": "http://127.0.0.1:1", "debuginfod_cache": public_dir / place}
    command = [FAULTTRACED, "--check", "--config", Daemon(public_dir, cgroup, analysis=keys).config]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 1 and why in result.stderr and "debuginfod_cache" in result.stderr
