"""What a process wrote to its standard error, and the cause's message that is taken from it."""

import os
import pty
import socket
import subprocess

import pytest

from harness import AS_NOBODY, FAULTTRACE, TIMEOUT
from harness import build, faulttrace, parse_records, trace, trace_text

QUIET = ["--no-probes"]
WORDS = "cannot open the journal\n"


def crash_after(mode, text, *options):
    return trace(build("last_words.c"), mode, text, options=[*QUIET, *options]).crash


@pytest.mark.parametrize(
    "mode", ["plain", "bytes", pytest.param("vectors", marks=pytest.mark.kernel), "duplicate"]
)
def test_message_before_an_abort_is_the_causes(mode):
    crash = crash_after(mode, "starting\n" + WORDS)
    assert crash["last_output"] == "starting\n" + WORDS
    assert (crash["cause"]["kind"], crash["cause"]["message"]) == ("abort", WORDS.strip())


@pytest.mark.parametrize("where", ["terminal", "file", "socket"])
def test_standard_error_may_be_anything(tmp_path, where):
    if where == "terminal":
        ends = pty.openpty()
    elif where == "socket":
        ends = [end.detach() for end in socket.socketpair()]
    else:
        ends = [os.open(tmp_path / "log", os.O_WRONLY | os.O_CREAT)]
    target = [build("last_words.c"), "plain", WORDS]
    command = [FAULTTRACE, "--json", "-o", tmp_path / "out", "--", *target]
    subprocess.run(command, stderr=ends[-1], stdout=subprocess.DEVNULL, timeout=TIMEOUT)
    for end in ends:
        os.close(end)
    records = parse_records((tmp_path / "out").read_bytes())
    assert [record["last_output"] for record in records if record["type"] == "crash"] == [WORDS]


@pytest.mark.parametrize("mode", ["plain", "bytes"])
def test_only_the_last_4_kib_are_kept(mode):
    text = "".join(f"line {number}\n" for number in range(3000))
    assert crash_after(mode, text)["last_output"] == text[-4096:]


@pytest.mark.parametrize("mode", ["fault", "thread", "later"])
def test_words_that_need_not_be_about_the_death_are_no_message(mode):
    crash = crash_after(mode, WORDS)
    assert (crash["last_output"], crash["cause"]["message"]) == (WORDS, None)


def test_what_is_not_recorded():
    crash = crash_after("plain", WORDS, "--no-output")
    assert (crash["last_output"], crash["cause"]["message"]) == (None, None)
    quiet = ["sh", "-c", 'exec "$@" >/dev/null', "-", build("last_words.c"), "stdout", WORDS]
    assert trace(*quiet, options=QUIET).crash["last_output"] is None
    assert crash_after("secret", "key")["last_output"] == "???"


NODE_ASSERTION = "node[7]: ../src/a.cc:68:void node::Start(): Assertion `n' failed."
GLIBC_ASSERTION = "shop[7]: child: a.c:68: start: Assertion `n' failed."
MESSAGES = {
    "dump": ("plain", "FATAL: no lock\nstate: up\nBacktrace:\n #0 f\n", "abort", "FATAL: no lock"),
    "earlier": ("plain", "a non-fatal error\ngiving up\n", "abort", "giving up"),
    "colours": ("trap", "\033[1;31mERROR\033[0m: no schema\n\n", "trap", "ERROR: no schema"),
    "check": ("plain", "Check failed: n\n*** stack trace: ***\n", "assertion", "Check failed: n"),
    "node-18": ("plain", NODE_ASSERTION + "\n", "assertion", NODE_ASSERTION),
    "quoted": ("plain", GLIBC_ASSERTION + "\n", "abort", GLIBC_ASSERTION),
    "frames": ("plain", "no lock\n 1: 0xcb Assert()\n10: 0xbb _start\n", "abort", "no lock"),
    "numbered": ("plain", "-- stack trace --\n1: f (a.js:1:9)\n2: a.js:3:1\n", "abort", None),
    "only-frames": ("plain", "/bin/shop(abort+0x12)[0x4011]\n" * 200, "abort", None),
    "source": ("plain", 'no lock\n  File "a", line 1\n    os.abort()\n', "abort", "no lock"),
    "heading": ("plain", "ready\nFATAL: bad settings:\n  port\n", "abort", "FATAL: bad settings:"),
    "level": ("plain", "[INFO] listening\n", "abort", None),
    "slow-logger": ("later", "FATAL: no lock\n", "abort", "FATAL: no lock"),
    "buried": ("handler", WORDS, "abort", WORDS.strip()),
    "memory": ("plain", "unable to alloc 9 bytes\n", "out-of-memory", "unable to alloc 9 bytes"),
}


@pytest.mark.parametrize("case", MESSAGES)
def test_choice_of_the_message(case):
    mode, text, *expected = MESSAGES[case]
    cause = crash_after(mode, text)["cause"]
    assert [cause["kind"], cause["message"]] == expected


def test_fatal_error_of_stock_python():
    script = "import ctypes; ctypes.pythonapi.Py_FatalError(b'deallocating None')"
    cause = trace("/usr/bin/python3", "-c", script, options=QUIET).crash["cause"]
    assert cause["message"] == "Fatal Python error: deallocating None"


def test_fatal_message_of_glib():
    script = "import ctypes; ctypes.CDLL('libglib-2.0.so.0').g_log(b'Shop', 4, b'no schema')"
    cause = trace("/usr/bin/python3", "-c", script, options=QUIET).crash["cause"]
    assert cause["message"].endswith("no schema") and "__builtin_trap" not in cause["next_step"]


def test_assertion_of_node_before_its_backtrace():
    no_threads = [*AS_NOBODY, "prlimit", "--nproc=1", "node", "-e", "1"]
    cause = trace(*no_threads, options=QUIET).crash["cause"]
    assert cause["kind"] == "assertion" and "uv_thread_create" in cause["message"], cause


def test_failed_allocation_of_tcl():
    script = b"while 1 {append text [string repeat x 9999999]}\n"
    limited = ["prlimit", "--as=100000000", "tclsh"]
    cause = trace(*limited, options=QUIET, input=script, stdin=None).crash["cause"]
    assert cause["kind"] == "out-of-memory" and "unable to" in cause["message"], cause


def test_output_stays_text_and_is_saved(tmp_path):
    text = "\033]0;title\a\x9b2J\n"
    shown = trace_text(build("last_words.c"), "plain", text, options=[*QUIET, "--save", tmp_path])
    assert "\\x1b]0;title" in shown and not set(shown) & set("\033\a\x9b")
    (saved,) = parse_records(faulttrace("crashes", "show", "--json", *tmp_path.iterdir()).stdout)
    assert saved["last_output"] == text
