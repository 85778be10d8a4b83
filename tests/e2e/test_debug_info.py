"""Every place that debug info can be in, and files that vanish or are damaged."""

import os
import random
import re
import select
import signal
import socket

import pytest

from harness import ROOT, TARGETS, TIMEOUT, UNSANITIZED, build, copy, functions, run, trace

SOURCE = (TARGETS / "simple.c").read_text().splitlines()


def line_of(marker):
    return next(number for number, line in enumerate(SOURCE, 1) if marker in line)


def assert_full_frames(crash):
    assert [
        (frame["function"], os.path.basename(frame["file"] or ""), frame["line"], frame["inlined"])
        for frame in crash["frames"][:3]
    ] == [
        ("read_y", "simple.c", line_of("fault line"), True),
        ("measure", "simple.c", line_of("inline line"), False),
        ("main", "simple.c", line_of("call line"), False),
    ]


def crash_of(*command, options=(), **popen):
    return trace(*command, options=["--no-probes", *options], **popen).crash


def split(program, directory):
    """Returns a stripped copy and its debug file, which nothing links yet."""
    stripped, debug = copy(program, directory), directory / "elsewhere" / "symbols"
    debug.parent.mkdir()
    run("objcopy", "--only-keep-debug", stripped, debug)
    run("strip", stripped)
    return stripped, debug


def build_id_path(program, tree):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program)).group(1)
    path = tree / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    path.parent.mkdir(parents=True)
    return path


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5", "-gz", "-gsplit-dwarf", "-flto"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_dwarf_of_every_kind_gives_lines_and_inlined_frames(compiler, flag):
    linker = ["-fuse-ld=lld"] if (compiler, flag) == ("clang", "-flto") else []
    assert_full_frames(crash_of(build("simple.c", flag, *linker, compiler=compiler)))


def test_stripped_program_gets_offsets_and_no_borrowed_names(tmp_path):
    program, _ = split(build("plugin.c", "-shared", "-fPIC"), tmp_path)
    crash = crash_of(build("plugin_host.c"), program, "load", "crash")
    assert functions(crash)[:3] == [None, "plugin_crash", "run_step"]
    assert crash["frames"][0]["module"] == str(program) and crash["frames"][0]["offset"]


def test_build_id_tree_of_the_targets_own_system(tmp_path):
    program, debug = split(build("simple.c"), tmp_path)
    debug.rename(build_id_path(program, tmp_path / "tree"))
    assert_full_frames(
        crash_of(
            program,
            wrapper=[
                "unshare",
                "-m",
                "sh",
                "-c",
                f'mount --bind {tmp_path}/tree /usr/lib/debug; exec "$@"',
                "-",
            ],
        )
    )


@pytest.mark.parametrize("layout", ["tree", "flat"])
def test_debug_dir(tmp_path, layout):
    program, debug = split(build("simple.c"), tmp_path)
    debug.rename(
        build_id_path(program, debug.parent) if layout == "tree" else debug.parent / "simple.debug"
    )
    assert functions(crash_of(program))[0] is None
    assert_full_frames(crash_of(program, options=["--debug-dir", debug.parent]))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink_is_used_only_if_it_matches(tmp_path, build_id):
    program, debug = split(build("simple.c", f"-Wl,--build-id={build_id}"), tmp_path)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    (tmp_path / ".debug").mkdir()
    debug = debug.rename(tmp_path / ".debug" / debug.name)
    assert_full_frames(crash_of(program))
    run("objcopy", "--only-keep-debug", build("simple.c", "-O0"), debug)
    assert functions(crash_of(program))[0] is None


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_other_ways_to_compress_debug_info(tmp_path, method):
    program = copy(build("simple.c"), tmp_path)
    run("objcopy", f"--compress-debug-sections={method}", program)
    assert_full_frames(crash_of(program))


def test_mini_debug_info(tmp_path):
    program, debug = split(build("simple.c"), tmp_path)
    run("strip", "--strip-debug", debug)
    run("xz", debug)
    run("objcopy", "--add-section", f".gnu_debugdata={debug}.xz", program)
    crash = crash_of(program)
    assert functions(crash)[:2] == ["measure", "main"] and crash["frames"][0]["line"] is None


@pytest.mark.parametrize("link", ["absolute", "relative"])
def test_dwz(tmp_path, link):
    program, twin = copy(build("simple.c"), tmp_path), copy(
        build("simple.c", "-O1"), tmp_path, "twin"
    )
    shared = tmp_path / "shared.debug"
    run("dwz", "-m", shared, *(["-r"] if link == "relative" else []), program, twin)
    assert_full_frames(crash_of(program))
    shared.unlink()
    assert functions(crash_of(program))[:2] == ["measure", "main"]


def test_debuginfod(tmp_path):
    program, debug = split(build("simple.c"), tmp_path)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program)).group(1)
    # This server cannot be told an address, so it gets a network that has only loopback.
    script = f"""
        /usr/bin/python3 -c "{BRING_UP_LOOPBACK}"
        debuginfod -p 8002 -d :memory: -F {debug.parent} 2>/dev/null &
        export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH={tmp_path}/probe
        until debuginfod-find debuginfo {build_id} >/dev/null 2>&1; do
            rm -rf {tmp_path}/probe; sleep 0.1
        done
        DEBUGINFOD_CACHE_PATH={tmp_path}/cache "$@"
        kill $!
    """
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    assert_full_frames(
        crash_of(program, wrapper=["unshare", "-n", "sh", "-c", script, "-"], env=environment)
    )


BRING_UP_LOOPBACK = (
    "import fcntl, socket, struct; "
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)


def test_debuginfod_that_is_away_costs_only_the_names(tmp_path):
    program, _ = split(build("simple.c"), tmp_path)
    environment = {
        "DEBUGINFOD_URLS": "http://127.0.0.1:8002",
        "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
    }
    result = trace(
        program, options=["--no-probes"], wrapper=["/usr/bin/unshare", "-n"], env=environment
    )
    assert result.crash["stack_complete"] and "debuginfod failed" in result.stderr


@pytest.mark.kernel
def test_program_that_deletes_itself_and_dies_at_once(tmp_path):
    script = f"cp {build('simple.c')} {tmp_path}/gone; {tmp_path}/gone unlink; true"
    # It is a race, which another CPU can win for the target now and then.
    crashes = (trace("sh", "-c", script, tracer=UNSANITIZED).crash for _ in range(3))
    assert_full_frames(next(crash for crash in crashes if crash["frames"][0]["function"]))


@pytest.mark.kernel
@pytest.mark.parametrize("steps", [["load", "unlink"], ["memfd"]])
def test_library_that_has_no_name_by_the_time_of_the_crash(tmp_path, steps):
    library = copy(build("plugin.c", "-shared", "-fPIC"), tmp_path)
    crash = crash_of(build("plugin_host.c"), library, *steps, "crash")
    assert functions(crash)[:4] == ["plugin_fault", "plugin_crash", "run_step", "main"]


@pytest.mark.kernel
@pytest.mark.parametrize("renamed", ["before we attach", "after we attach"])
def test_library_that_was_renamed_over_keeps_its_own_names(tmp_path, start, watch, renamed):
    library = copy(build("plugin.c", "-shared", "-fPIC"), tmp_path)
    other = copy(build("plugin.c", "-shared", "-fPIC", "-DSECOND"), tmp_path, "new")
    target = start(build("plugin_host.c"), library, "load", "wait", "tick", "crash")
    if renamed.startswith("before"):
        other.rename(library)
    watcher = watch("-p", target.pid)
    if renamed.startswith("after"):
        other.rename(library)
    target.go()
    crash = watcher.finish().crash
    assert functions(crash)[:2] == ["plugin_fault", "plugin_crash"]
    assert crash["cause"]["kind"] == "null-dereference"


def test_damaged_module_costs_only_its_own_frames(tmp_path):
    library = copy(build("plugin.c", "-shared", "-fPIC"), tmp_path)
    contents = bytearray(library.read_bytes())
    for name in (".eh_frame_hdr", ".eh_frame"):
        offset, size = section_place(library, name)
        contents[offset : offset + size] = b"\xff" * size
    contents[0x28:0x30] = (1 << 40).to_bytes(8, "little")  # e_shoff
    library.write_bytes(contents)
    crash = crash_of(build("plugin_host.c"), library, "load", "callback")
    assert functions(crash)[:4] == ["host_fault", None, "run_step", "main"]
    assert crash["frames"][1]["module"] == str(library)
    assert any(str(library) in note for note in crash["notes"])


def section_place(path, name):
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path))
    return int(found.group(1), 16), int(found.group(2), 16)


@pytest.mark.parametrize("seed", range(20))
def test_random_damage_to_debug_info_never_costs_the_report(tmp_path, seed):
    chance = random.Random(seed)
    library = copy(build("plugin.c", "-shared", "-fPIC", f"-ffile-prefix-map={ROOT}=."), tmp_path)
    contents = bytearray(library.read_bytes())
    start, _ = section_place(library, ".comment")
    for _ in range(40):
        contents[chance.randrange(start, len(contents))] = chance.randrange(256)
    library.write_bytes(contents)
    crash = trace(build("plugin_host.c"), library, "load", "callback").crash
    assert functions(crash)[0] == "host_fault" and "run_step" in functions(crash)


@pytest.fixture
def slow_server(tmp_path):
    """Takes requests on loopback and sends nothing. Gives the environment that leads to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        yield server, ["env", "-i", f"DEBUGINFOD_URLS={url}", f"DEBUGINFOD_CACHE_PATH={tmp_path}/c"]


def test_debuginfod_that_never_answers_is_asked_once(tmp_path, slow_server):
    server, environment = slow_server
    program, _ = split(build("simple.c"), tmp_path)
    result = trace(program, wrapper=[*environment, "DEBUGINFOD_TIMEOUT=1"])
    assert result.crash["stack_complete"] and "debuginfod failed" in result.stderr
    server.accept()[0].close()
    assert select.select([server], [], [], 0)[0] == [], "it tried again"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_signal_ends_a_slow_download(tmp_path, slow_server, start, watch, stop):
    server, environment = slow_server
    program, _ = split(build("probes.c"), tmp_path)
    target = start(program, "wait", "crash")
    watcher = watch("-p", target.pid, wrapper=[*environment, "DEBUGINFOD_TIMEOUT=1000"])
    target.finish()
    with server.accept()[0] as connection:
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n\x7fELF")
        result = watcher.finish(stop)
    assert result.crash["stack_complete"] and result.status == 0
    assert "a signal ended a download" in result.stderr
    assert list(tmp_path.glob("c/*/debuginfo")) == [], "the next run would not ask again"
