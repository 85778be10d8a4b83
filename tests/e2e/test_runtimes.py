"""Debian's own Ruby, Python, PHP, Java and PostgreSQL."""

import os
import signal

import pytest

from debugger import assert_same_frames, gdb_at_fault
from harness import (
    JDK,
    POSTGRES,
    TARGETS,
    build,
    faulttrace,
    functions,
    run,
    trace,
    trace_text,
)
from java_programs import compile_java

JAVA = f"{JDK}/bin"
RUBY_BAD_STRLEN = """require "fiddle"
strlen = Fiddle::Function.new(Fiddle::Handle::DEFAULT["strlen"], [Fiddle::TYPE_VOIDP], 0)
strlen.call("Libr".unpack1("L"))"""


@pytest.mark.debian_12("Ruby's probes")
def test_ruby_object_counts_are_exact():
    result = trace(
        "/usr/bin/ruby",
        "-e",
        "class Widget; end; 100_000.times { Widget.new }",
        options=["--probe", "ruby:object__create"],
    )
    assert result.args("object-create").count(["Widget", "-e", 1]) == 100_000
    assert result.summary["lost"] == 0


@pytest.mark.debian_12("Ruby's probes")
def test_ruby_probes_that_can_crash_it_are_armed_only_by_name():
    ruby = ["/usr/bin/ruby", "--disable-gems", "-e", "1.gcd(2)"]
    armed = [name for record in trace(*ruby).of("armed") for name in record["probes"]]
    assert "ruby:method-entry" in armed and not any("cmethod" in name for name in armed)
    named = faulttrace("--verbose", "--probe", "ruby:cmethod-entry", "--", *ruby)
    assert b"is not safe" in named.stderr and b'method="gcd"' in named.stderr


@pytest.mark.debian_12("Ruby's probes")
def test_ruby_script_is_armed_through_env(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/usr/bin/env ruby\nraise IOError rescue nil\n")
    script.chmod(0o755)
    result = trace(script, options=["--probe", "ruby:raise"])
    assert ["IOError", str(script), 2] in result.args("raise")
    assert result.records[1]["reason"] == "before its first instruction"


@pytest.mark.debian_12("a Ruby whose handler ends in abort()")
def test_ruby_crash_is_the_first_fault_and_not_its_handlers_abort():
    command = ["/usr/bin/ruby", "-e", RUBY_BAD_STRLEN]
    crash = trace(*command).crash
    assert (crash["signal"], crash["exit_signal"]) == ("SIGSEGV", "SIGABRT")
    assert (crash["cause"]["kind"], crash["cause"]["text"]) == ("text-as-pointer", "Libr")
    assert_same_frames(crash, gdb_at_fault(*command)[0])
    lines = trace_text(*command).split("CRASH")[1].splitlines()
    assert "SIGSEGV, then SIGABRT" in lines[0] and '"Libr"' in lines[1]


@pytest.mark.debian_12("Python's function probes")
def test_python_function_counts_are_exact():
    script = "def leaf(): pass\ndef branch():\n leaf(); leaf()\nfor _ in range(5000): branch()"
    result = trace("/usr/bin/python3", "-c", script, options=["--probe", "python:function-entry"])
    calls = [args[1] for args in result.args("function-entry") if args[0] == "<string>"]
    assert (calls.count("branch"), calls.count("leaf")) == (5000, 10000)
    assert {record["name"] for record in result.of("probe")} == {"function-entry"}
    assert "python:line" in result.stderr


@pytest.mark.debian_12("PHP's probes")
def test_php_strings_print_as_strings():
    result = trace(
        "/usr/bin/php",
        "-r",
        "function greet() {} greet();",
        options=["--probe", "php:function-entry"],
        env={"USE_ZEND_DTRACE": "1"},
    )
    assert result.args("function-entry") == [["greet", "Command line code", 1, "", ""]]


def test_cpp_exceptions_are_in_the_timeline():
    crash = trace(build("corpus/exception_caught_then_abort.cpp", "-O2")).crash
    assert [record["name"] for record in crash["timeline"] if record["type"] == "probe"] == [
        "throw",
        "catch",
    ]


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    directory = tmp_path_factory.mktemp("java")
    classes = compile_java(TARGETS / "Churn.java")
    return [f"{JAVA}/java", f"-XX:ErrorFile={directory}/hs_err.log", "-cp", classes, "Churn"]


def test_jvm_own_faults_are_no_crash(churn, start, watch):
    # The JVM is a library that is loaded late, so its first threads can start before it is armed.
    target = start(churn[0], "-Dwait", *churn[1:])
    watcher = watch("-p", target.pid)
    watcher.wait_for("armed", lambda record: "libjvm" in str(record))
    assert target.finish() == 3
    result = watcher.finish()
    assert result.of("crash") == []
    assert result.summary["recovered_faults"] > 1
    assert {"churn-0", "churn-1", "churn-2"} <= {args[0] for args in result.args("thread-start")}


def test_jvm_crash_has_the_native_frames_of_its_real_fault(churn):
    crash = trace(*churn, build("churn_native.c", "-shared", "-fPIC")).crash
    assert (crash["signal"], crash["fault_address"], crash["exit_signal"]) == (
        "SIGSEGV",
        "0x10",
        "SIGABRT",
    )
    assert functions(crash)[:2] == ["add_sample", "Java_Churn_record"]
    assert "JavaCalls::call_helper" in functions(crash) and crash["stack_complete"]
    assert crash["cause"]["variable"] == "samples"


def test_postgresql_under_pgbench_shows_its_queries(postgres, watch):
    pid, connection = postgres
    run(f"{POSTGRES}/pgbench", "-i", *connection)
    watcher = watch("-p", pid, "--probe", "postgresql:query-start")
    run(f"{POSTGRES}/pgbench", "-c", "2", "-T", "2", "-R", "200", *connection)
    result = watcher.finish(signal.SIGINT)
    updates = [
        record
        for record in result.of("probe")
        if record["args"][0].startswith("UPDATE pgbench_accounts SET abalance")
    ]
    assert len(updates) > 100 and len({record["pid"] for record in updates}) == 2


def test_postgresql_backend_that_is_killed_shows_its_last_query(postgres, watch, start):
    pid, connection = postgres
    watcher = watch("-p", pid)
    client = start(
        f"{POSTGRES}/psql",
        "-At",
        "-c",
        "select pg_backend_pid()",
        "-c",
        r"\echo waiting",
        "-c",
        r"\! read go",
        "-c",
        "select 'the last one'",
        "-c",
        r"\echo waiting",
        "-c",
        r"\! read go",
        *connection,
    )
    backend = int(client.output[0])
    watcher.wait_for("armed", pid=backend)
    client.step()
    os.kill(backend, signal.SIGSEGV)
    crash = watcher.wait_for("crash", pid=backend)
    client.finish()
    assert ["select 'the last one'"] in [record.get("args") for record in crash["timeline"]]
    assert crash["sender"]["pid"] == os.getpid() and "PostgresMain" in functions(crash)
    assert watcher.finish(signal.SIGINT).summary["crashes"] == 1
