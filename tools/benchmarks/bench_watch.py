"""What it costs to watch a process: starting, arming, and the delay to a death."""

import json
import signal
import time
from datetime import datetime
from pathlib import Path

from measure import BPFTRACE, BPFTRACE_READY, FAULTTRACE, JDK
from measure import (
    build_target,
    compare,
    read_until,
    running,
    show,
    show_ratio,
    time_until,
    with_spread,
)

JAVA = f"{JDK}/bin/java"
LIBJVM = f"{JDK}/lib/server/libjvm.so"
IDLE_JAVA = """class Idle { public static void main(String[] a) throws Exception {
    System.out.println("waiting"); System.in.read(); } }"""


def arm_and_release(pid: int, *options: str) -> float:
    start = time.monotonic()
    with running(FAULTTRACE, "--json", "-p", str(pid), *options) as (tracer, output):
        read_until(output, '"ready"')
        tracer.send_signal(signal.SIGINT)
        armed = [record for record in map(json.loads, output) if record["type"] == "armed"]
        tracer.wait()
    if not options and sum(len(record["probes"]) for record in armed) < 400:
        raise SystemExit(
            "tools/bench: not all of the JVM's probes were armed; see faulttrace doctor"
        )
    return time.monotonic() - start


def bpftrace_arm_and_release(pid: int) -> float:
    start = time.monotonic()
    script = f"usdt:{LIBJVM}:* {{ @ = count(); }} {BPFTRACE_READY}"
    limits = ["env", "BPFTRACE_MAX_PROBES=2000", "BPFTRACE_MAX_BPF_PROGS=2000"]
    with running(*limits, *BPFTRACE, "-p", str(pid), "-e", script) as (tracer, output):
        read_until(output, "ready")
        tracer.send_signal(signal.SIGINT)
        output.read()
        tracer.wait()
    return time.monotonic() - start


def time_death(program: str, mebibytes: int, traced: bool, tracer: str = FAULTTRACE) -> float:
    """From just before the fault until waitpid() returns."""
    script = f"ulimit -c 0; echo waiting; read go; exec {program} memory {mebibytes}"
    with running("sh", "-c", script) as (target, output):
        read_until(output, "waiting")
        watcher = [tracer, "--json", "--no-probes", "-p", str(target.pid)]
        with running(*(watcher if traced else ["echo", '"ready" "crash"\n' * 2])) as (_, records):
            read_until(records, '"ready"')
            assert target.stdin
            target.stdin.close()
            target.wait()
            end = time.monotonic_ns()
            read_until(records, '"crash"')
        return (end - int(output.readline())) / 1e9


def time_arming(ticker: str, prearm: bool) -> float:
    """By the records' own times, for a program that does nothing but fire a probe."""
    options = ["--json", "--probe", "test:count", *(["--prearm", ticker] if prearm else [])]
    with running(FAULTTRACE, *options, "--", "env", ticker, f"fire={10**11}") as (tracer, output):
        times = [
            datetime.fromisoformat(json.loads(read_until(output, words))["time"])
            for words in (f'"exe":"{ticker}"', '"type":"probe"')
        ]
        tracer.terminate()
        output.read()
    return (times[1] - times[0]).total_seconds()


def run(directory: Path, rounds: int) -> None:
    program, ticker = build_target(directory, "simple"), build_target(directory, "probes")
    (directory / "Idle.java").write_text(IDLE_JAVA)

    with running(program, "wait") as (target, output):
        read_until(output, "waiting")
        pid = str(target.pid)
        script = f"usdt:{program}:test:start {{ @ = count(); }} " + BPFTRACE_READY
        compare(
            "Start until ready, on a process with one probe",
            lambda: time_until('"ready"', FAULTTRACE, "--json", "-p", pid),
            "bpftrace",
            lambda: time_until("ready", *BPFTRACE, "-p", pid, "-e", script),
            rounds,
        )
    with running(JAVA, str(directory / "Idle.java")) as (jvm, output):
        read_until(output, "waiting")
        samples = compare(
            "Start, arm all of a JVM's probes, release them and exit",
            lambda: arm_and_release(jvm.pid),
            "faulttrace --no-probes",
            lambda: arm_and_release(jvm.pid, "--no-probes"),
            rounds,
        )
        samples["bpftrace"] = [bpftrace_arm_and_release(jvm.pid)] * rounds
        show("The same by bpftrace, once", {"bpftrace": samples["bpftrace"]}, "s")
        show_ratio(samples, "faulttrace", "bpftrace", 1 / 200)
    compare(
        "Exec of a program until its first probe event is seen",
        lambda: time_arming(ticker, False),
        "with --prearm",
        lambda: time_arming(ticker, True),
        rounds,
    )
    for size in (1, 2048):
        samples = compare(
            f"Fault until waitpid(), {size} MiB resident",
            lambda: time_death(program, size, True),
            "untraced",
            lambda: time_death(program, size, False),
            rounds,
        )
        delays = [1000 * (ours - alone) for ours, alone in zip(*samples.values())]
        print(f"  delay: {with_spread(delays)} ms; target 1")
