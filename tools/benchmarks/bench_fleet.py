"""`crashes top` over a large fleet, beside a bare count by signature on the same servers."""

import json
import resource
import subprocess
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Callable

from local_cluster import Cluster
from measure import FAULTTRACE, Samples, show, show_ratio, take_turns

ROWS = 5_000_000
HOSTS = 100_000
BUGS = 2000
BUILDS = 10
SPAN_NS = 30 * 86400 * 10**9
TARGET = 1.5
# A few bugs make most of the crashes. `top` reads no report.
SYNTHETIC_ROWS = """INSERT INTO faulttrace.crashes_shard (time, time_ns, id, version, first_ns,
  count, signature, kind, host, exe, unit, build_id, image, function)
SELECT toDateTime(intDiv(ns, 1000000000)), ns, lower(hex(intHash64(number))), 2, ns, 1,
  concat('v2-', lower(hex(intHash64(bug)))), 'null-dereference',
  concat('host-', toString(intHash32(number) % {hosts}), '.example.com'),
  concat('/usr/bin/program-', toString(bug % 300)), concat(toString(bug % 300), '.service'),
  lower(hex(SHA1(concat(toString(bug % 300), ':', release)))),
  concat('registry.example.com/program-', toString(bug % 300), ':', release),
  concat('function_', toString(bug))
FROM (SELECT number, toUInt64({start} + number * {step}) AS ns,
  toUInt64(pow({bugs} + 1, (intHash64(number) % 100000) / 100000)) AS bug,
  toString(intDiv(number, {rows_a_build})) AS release
  FROM numbers({rows}) WHERE number % 2 = {shard})"""
BARE_COUNT = "SELECT signature, count() FROM faulttrace.crashes FINAL GROUP BY signature"
TRUTH = (
    "SELECT signature, sum(count), uniqExact(host), uniqExact(build_id), uniqExact(image) "
    "FROM faulttrace.crashes FINAL GROUP BY signature"
)
PEER = "a bare count"
QUESTIONS: dict[str, list[str]] = {
    "top": [],
    "top --json": ["--json"],
    "top --since 1d": ["--since", "1d"],
    "top --since 1d --new": ["--since", "1d", "--new"],
    "top --since 31d": ["--since", "31d"],
}


def fill(cluster: Cluster) -> None:
    cluster.create_table()
    sizes = {"rows": ROWS, "hosts": HOSTS, "bugs": BUGS, "rows_a_build": ROWS // BUILDS}
    start = time.time_ns() - SPAN_NS
    for number, shard in enumerate(cluster.shards):
        shard.query(SYNTHETIC_ROWS.format(start=start, step=SPAN_NS // ROWS, shard=number, **sizes))


def top(cluster: Cluster, *options: str) -> bytes:
    command = [FAULTTRACE, "crashes", "top", "--fleet", cluster.url, *options]
    return subprocess.run(command, check=True, capture_output=True).stdout


def check_answer(cluster: Cluster) -> None:
    found = {
        f"{g['signature']}\t{g['count']}\t{g['hosts']}\t{len(g['builds'])}\t{len(g['images'])}"
        for g in map(json.loads, top(cluster, "--json").splitlines())
    }
    if found != set(cluster.shards[0].query(TRUTH).splitlines()):
        raise SystemExit("tools/bench: top's counts are not exact")


def cpu_seconds(cluster: Cluster) -> float:
    """Of the servers, with their threads that have ended, and of the commands that have."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    # What clock_getcpuclockid() gives, which Python lacks.
    clocks = [~shard.process.pid << 3 | 2 for shard in cluster.shards if shard.process]
    return commands.ru_utime + commands.ru_stime + sum(map(time.clock_gettime, clocks))


def measure(cluster: Cluster, work: Callable[[], object], cpu: list[float]) -> float:
    start, cpu_before = time.monotonic(), cpu_seconds(cluster)
    work()
    cpu.append(cpu_seconds(cluster) - cpu_before)
    return time.monotonic() - start


def compare_all(cluster: Cluster, rounds: int) -> None:
    works: dict[str, Callable[[], object]] = {
        name: partial(top, cluster, *options) for name, options in QUESTIONS.items()
    }
    works[PEER] = partial(cluster.shards[0].query, BARE_COUNT)
    cpu: Samples = defaultdict(list)
    sides = {name: partial(measure, cluster, work, cpu[name]) for name, work in works.items()}
    elapsed = take_turns(sides, rounds)
    print(f"{ROWS} rows of {HOSTS} hosts and {BUGS} signatures, each in {BUILDS} builds")
    for title, samples in (("Elapsed", elapsed), ("CPU, of the servers and the command", cpu)):
        show(title, samples, "ms", 1000)
        for name, options in QUESTIONS.items():
            show_ratio(samples, name, PEER, None if "--since" in options else TARGET)


def run(directory: Path, rounds: int) -> None:
    cluster = Cluster(directory)
    try:
        cluster.start()
        fill(cluster)
        check_answer(cluster)
        compare_all(cluster, rounds)
    finally:
        cluster.stop()
