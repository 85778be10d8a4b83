"""The command line of D, its errors, and its output."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from d_harness import begin, command, output_of, records_of, run_d
from harness import FAULTTRACE, build, faulttrace_as_nobody, run

ERRORS = [
    ("BEGIN { x = 1 +; }", ";", "syntax error"),
    ("BEGIN { trace(missing); }", "missing", "failed to resolve missing"),
    ("BEGIN { total = 1; trace(totl); }", "totl", "did you mean total?"),
    ('BEGIN { x = 1; x = "s"; }', '= "s"', 'incompatible types: "int" = "string"'),
    ('BEGIN { printf("%d %d", 1); }', "printf", "missing a corresponding value"),
    ('BEGIN { printf("%d", "s"); }', '"s"', "expected an integer, got string"),
    ("BEGIN { strlen(1, 2); }", "strlen", "2 args passed, 1 expected"),
    ("BEGIN { @ = count(); @ = sum(1); }", "= sum", "aggregation redefined"),
    ("BEGIN { @ = lquantize(1, 5, 1); }", "= lq", "base must be less than its limit"),
    ("BEGIN { printa(@never); }", "@never", "nothing is assigned to @never"),
    ("BEGIN { trace(curthread->nothing); }", "nothing", "not a member of struct task_struct"),
    ("BEGIN { pid = 1; }", "= 1", "writable variable"),
    ("BEGIN { trace(1 / 0); }", "/ 0", "division by zero"),
    ("BEGIN { for (;;) x++; }", "for", "D has no loops"),
    ("BEGIN { trace($1); }", "$1", "macro argument $1 is not defined"),
    ("BEGIN { trace(args[0]); }", "[0]", "out of range for this probe"),
    ("BEGIN { stop(); }", "stop", "needs -w"),
    ("BEGIN { panic(); }", "panic", "does not have this function"),
    ("BEGIN { self->s = stack(); }", "= stack", "cannot hold a value of type stack"),
    ('BEGIN { trace("é\t" + y); }', "y)", "failed to resolve y"),
    ("syscall::nothing:entry { }", "syscall", "does not match any probes"),
    ("tick-1ns { }", "tick", "too fast"),
    ("#pragma D option nothing", "#", "Invalid option name"),
    ("#define X 1", "#", "give -C"),
    ("struct s { struct s inner; };", "inner", "incomplete struct"),
    ("struct a { struct { struct a { int x; } y; }; };", "struct a { int", "type redeclared"),
    ("struct e { }; self struct e empty;", "empty", "has no size"),
    ("BEGIN { trace((1, ufunc(2))); }", "ufunc", "cannot follow a comma"),
]


@pytest.mark.parametrize("line, place, words", ERRORS)
def test_an_error_shows_its_file_line_and_a_caret(line, place, words, tmp_path):
    script = tmp_path / "bad.d"
    script.write_text(f"/* one\n two */\n{line}\n")
    result = run_d("-s", script, status=1)
    message, source, caret = result.err.splitlines()[:3]
    assert message.startswith(f"faulttrace: {script}:3:") and words in message
    assert source.startswith("  line 3 | ") and source[caret.index("^") :].startswith(place)
    assert result.out == ""


@pytest.mark.parametrize("flags", ["-qs", "-q -s", "-qs\r", "-qCs\r", "-x strsize=1K\t-qs \r"])
def test_a_script_can_be_a_program(flags, tmp_path):
    script = tmp_path / "program.d"
    body = 'BEGIN { printf("%d %s %s %d", $1 + 1, $$1, $$2, $3); exit(0); }'
    script.write_bytes(f"#!{FAULTTRACE} {flags}\n{body}\n".encode())
    script.chmod(0o755)
    assert run(script, "41", "two words", "--", "-5") == "42 41 two words -5\n"


def test_the_preprocessor_gets_its_flags_and_keeps_line_numbers(tmp_path):
    (tmp_path / "own.h").write_text("#define BESIDE 1\n")
    script = tmp_path / "script.d"
    text = (
        '#include "own.h"\n#include <errno.h>\nBEGIN { trace(BESIDE + GIVEN + EDOM); exit(0); }\n'
    )
    script.write_text(text)
    assert run_d("-qC", "-DGIVEN=100", "-s", script).out == "134\n"
    assert f"{script}:3:" in run_d("-C", "-s", script, status=1).err


def test_exit_statuses(tmp_path):
    run_d("-n", "BEGIN { exit(42); }", status=42)
    assert run_d("-e", "-n", 'BEGIN { trace("ran"); }').out == ""
    assert "unknown option -y" in run_d("-y", "-n", "BEGIN", status=2).err
    assert "-u applies only" in run_d("-n", "BEGIN", "-u", "nobody", status=2).err
    assert "Invalid value" in run_d("-x", "strsize=big", "-n", "BEGIN", status=1).err
    assert "failed to open" in run_d("-s", tmp_path / "none.d", status=1).err
    assert "cannot run" in run_d("-n", "BEGIN", "-c", "/no/such", status=1).err
    assert "not referenced" in run_d("-n", "BEGIN", "extra", status=1).err


def test_without_privilege_a_script_still_compiles(public_dir):
    assert (
        faulttrace_as_nobody(public_dir, "-e", "-n", "syscall:::entry { @ = count(); }").returncode
        == 0
    )
    result = faulttrace_as_nobody(public_dir, "-n", "BEGIN { exit(0); }")
    assert result.returncode == 1 and b"run it as root" in result.stderr


def test_default_output_and_the_ways_to_name_a_probe():
    result = run_d("-P", 'dtrace /probename == "BEGIN"/', "-i", "1 { trace(5); exit(0); }")
    heading, first, second, last = result.out.splitlines()
    assert heading == "CPU     ID                    FUNCTION:NAME" and last == ""
    assert (first[3:], second[3:]) == (
        f"      1 {':BEGIN':>32} ",
        f"      1 {':BEGIN':>32}  {5:10}",
    )
    assert "description 'dtrace ' matched 3 probes" in result.err
    assert len(run_d("-l", "-f", "syscall::read").out.splitlines()) == 3
    assert {line.split()[1] for line in run_d("-l").out.splitlines()[1:]} == set(
        "dtrace profile syscall proc sched io ip tcp udp sysinfo vminfo fsinfo lockstat sdt".split()
    )


def test_o_appends_and_is_private(tmp_path):
    for word in ("one", "two"):
        assert begin(f'trace("{word}")', "", "-o", tmp_path / "log") == ""
    assert (tmp_path / "log").read_text() == "one\ntwo\n"
    assert (tmp_path / "log").stat().st_mode & 0o777 == 0o600


def test_a_ring_buffer_keeps_the_last_records():
    script = 'tick-1ms { printf("%d ", n++); } tick-1ms /n == 50/ { exit(0); }'
    numbers = output_of(script, "-x", "bufpolicy=ring", "-b", "200").split()
    assert 2 < len(numbers) < 10 and numbers[-1] == "49"


def test_a_ring_buffer_keeps_the_end_of_a_burst():
    script = 'BEGIN { printf("%d %s ", n++, execname); }' * 60 + "tick-1ms { exit(0); }"
    assert output_of(script, "-x", "bufpolicy=ring", "-b", "1k").split()[-2] == "59"


def test_a_command_outlives_a_script_that_exits(tmp_path):
    process = subprocess.Popen(
        [
            FAULTTRACE,
            "-qn",
            "tick-50ms { exit(0); }",
            *command(build("functions.c"), "wait", "wait"),
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert process.wait() == 0
    process.stdin.close()
    assert process.stdout.read().split() == [b"waiting", b"waiting"]


def test_a_targets_text_stays_text(cgroup):
    script = r'syscall::pwrite64:entry { printf("%s%s\n", "\033[1m", copyinstr(arg1)); }'
    arguments = ["--cgroup", cgroup, *command(build("functions.c"), "writes=1")]
    assert output_of(script, *arguments) == "\033[1msome\\x1b[2Jtext\n"
    assert output_of(script, "-x", "rawstrings", *arguments) == "\033[1msome\033[2Jtext\n"
    assert records_of(script, *arguments)[1]["args"][1] == "some\033[2Jtext"


def test_a_terminal_is_not_given_invalid_bytes_or_a_carriage_return():
    ours, theirs = pty.openpty()
    script = r'BEGIN { trace(strjoin("a\r", "\x9b")); exit(0); }'
    subprocess.run([FAULTTRACE, "-qn", script], stdout=theirs, check=True)
    assert os.read(ours, 100).rstrip() in (rb"a\r\x9b", rb"a\x0d\x9b")
    os.close(ours)
    os.close(theirs)


def test_json_has_a_record_for_each_kind_of_output():
    records = records_of(
        r"""BEGIN { } BEGIN { printf("%d %s\n", 1L << 60, "\xff"); trace(curthread);
            @q["k"] = quantize(5); }
        BEGIN { trace(*(int *)0); } BEGIN { exit(0); }"""
    )
    kinds = "ready probe printf trace error aggregation summary".split()
    assert [record["type"] for record in records] == kinds
    assert records[2]["args"] == [str(1 << 60), "\ufffd"] and records[2]["text"].endswith(
        "\ufffd\n"
    )
    assert (records[2]["provider"], records[2]["name"], records[2]["comm"]) == (
        "dtrace",
        "BEGIN",
        "faulttrace",
    )
    assert records[3]["value"].startswith("0xffff") and "invalid address" in records[4]["message"]
    assert (records[5]["keys"], records[5]["buckets"]) == (
        ["k"],
        [{"value": 4, "label": "4", "count": 1}],
    )
    assert [record["time"] for record in records] == sorted(record["time"] for record in records)


def test_a_link_named_dtrace_runs_scripts_and_hands_builds_to_systemtap(tmp_path):
    link = tmp_path / "dtrace"
    link.symlink_to(FAULTTRACE)
    environment = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    assert run(link, "-qn", "BEGIN { trace(execname); exit(0); }") == "dtrace\n"
    result = subprocess.run([link, "-n", "BEGIN { x; }"], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("dtrace: ")
    (tmp_path / "shop.d").write_text("provider shop { probe order__placed(int); };\n")
    run("dtrace", "-h", "-s", "shop.d", cwd=tmp_path, env=environment)
    run("dtrace", "-G", "-s", "shop.d", cwd=tmp_path, env=environment)
    assert (
        "SHOP_ORDER_PLACED" in (tmp_path / "shop.h").read_text() and (tmp_path / "shop.o").exists()
    )


def test_install_leaves_the_name_dtrace_alone(tmp_path):
    run("make", "-s", "-C", Path(__file__).parents[2], "install", f"DESTDIR={tmp_path}")
    names = {path.name for path in tmp_path.rglob("*")}
    assert {"faulttrace", "faulttrace.so", "signals.d"} <= names and "dtrace" not in names


def test_a_scripts_own_escape_sequences_pass_and_others_do_not():
    script = 'BEGIN { c = 27; printf("%c[1m %c %c", 27, c, c + 128); exit(0); }'
    assert output_of(script) == "\x1b[1m \\x1b \\x9b"


def test_headers_that_define_functions_can_be_included(tmp_path):
    (tmp_path / "net.d").write_text(
        "#include <arpa/inet.h>\nBEGIN { trace(sizeof(struct sockaddr_in)); exit(0); }\n"
    )
    assert run_d("-qCs", tmp_path / "net.d").out.split() == ["16"]


def test_a_floating_point_constant_is_named_as_the_error():
    assert "floating-point constants" in run_d("-n", "BEGIN { trace(1.5); }", status=1).err
