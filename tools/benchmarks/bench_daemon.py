"""What faulttraced costs a host, how it takes a storm, and the fleet's rows and inserts."""

import json
import os
import re
import resource
import time
from pathlib import Path

from bench_memory import WORKER_LINGER_SECONDS, show_memory
from daemon_host import Host, mebibytes, own_cgroup
from local_cluster import Cluster
from measure import FAULTTRACE, ROOT, build_target, compare, read_until, running

IDLE_SECONDS = 20
SLEEPERS = 300
SPAWNS = 300
SPAWN_ROUNDS = 5  # times as many: a difference of a few percent needs them
STORM = 10_000


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def idle(host: Host, crashers: str, cluster: Cluster) -> None:
    print(f"Idle over {SLEEPERS} processes, after a crash has been analysed, stored and shipped")
    script = (
        f"exec 3<&0; for n in $(seq {SLEEPERS}); do cat <&3 & done; echo up; trap '' TERM; wait"
    )
    with running(*host.enter, "sh", "-c", script) as (_, started), host.daemon(
        f"url = {cluster.url}"
    ) as daemon:
        read_until(started, "up")
        host.run(crashers, "loop")
        host.await_count(1, shipped=True)
        time.sleep(WORKER_LINGER_SECONDS)
        with running(FAULTTRACE, "--json", "--cgroup", str(host.cgroup)) as (watch, output):
            read_until(output, '"ready"')
            sides = {"faulttraced": daemon, "faulttrace --cgroup": watch.pid}
            before = {name: cpu_seconds(pid) for name, pid in sides.items()}
            time.sleep(IDLE_SECONDS)
            for name, pid in sides.items():
                share = (cpu_seconds(pid) - before[name]) / IDLE_SECONDS
                print(f"  {name:28} {share:8.3%} of a core")
                show_memory("  MiB", pid)


def spawn(host: Host, crashers: str) -> float:
    host.run(crashers, "spawn", "20")
    return int(host.run(crashers, "spawn", str(SPAWNS))) / 1e9


def spawn_watched(host: Host, crashers: str) -> float:
    with host.daemon():
        return spawn(host, crashers)


def storm(host: Host, crashers: str) -> None:
    print(f"A storm of {STORM} crashes")
    for at_once in (1, 16):
        start = time.monotonic()
        host.run(crashers, "loop", str(STORM), str(at_once))
        unwatched = time.monotonic() - start
        with host.daemon() as daemon:
            start = time.monotonic()
            host.run(crashers, "loop", str(STORM), str(at_once))
            made = time.monotonic() - start
            host.await_count(STORM)
            stored, peak = time.monotonic() - start, mebibytes(daemon, "VmHWM")
        count, groups = host.ask("SELECT total(count), count(*) FROM groups")
        print(
            f"  {at_once:2} at once: {count:.0f} counted in {groups} group(s); made in "
            f"{made:.1f} s ({unwatched:.1f} s unwatched), stored by {stored:.1f} s; "
            f"peak {peak:.1f} MiB resident",
            flush=True,
        )


def row_sizes(host: Host, cluster: Cluster) -> None:
    """Each program crashes once, so that repeats do not flatter the compression."""
    sources = sorted((ROOT / "tests" / "targets" / "corpus").glob("*.c"))
    foreign = re.compile(rf"^// only: (?!glibc|{os.uname().machine})", re.M)
    sources = [source for source in sources if not foreign.search(source.read_text())]
    programs = [build_target(host.directory, f"corpus/{source.stem}") for source in sources]
    print(f"Bytes a crash, over the corpus's {len(programs)} C programs")
    for database, include in (("bare", ""), ("whole", "argv timeline registers message variables")):
        cluster.create_table(database)
        with host.daemon(f"url = {cluster.url}\ndatabase = {database}\ninclude = {include}"):
            for program in programs:
                host.run(program)
            host.await_count(len(programs), shipped=True)
        sums = [0, 0, 0]
        for shard in cluster.shards:
            shard.query(f"OPTIMIZE TABLE {database}.crashes_shard FINAL")
            parts = shard.query(
                "SELECT sum(rows), sum(data_uncompressed_bytes), sum(bytes_on_disk) FROM "
                f"system.parts WHERE active AND database = '{database}' AND table = 'crashes_shard'"
            )
            sums = [total + int(more) for total, more in zip(sums, parts.split())]
        print(
            f"  fleet, include = {include or 'nothing'}: {sums[1] / sums[0]:.0f} plain, "
            f"{sums[2] / sums[0]:.0f} on disk"
        )
    brief, sample = host.ask(
        "SELECT avg(length(brief)), avg(length(crash)) FROM crashes JOIN samples USING (seq)"
    )
    print(f"  store: {brief:.0f} for a brief, {sample:.0f} more for a sample", flush=True)


def insert_rates(cluster: Cluster) -> None:
    print("Inserts of those rows, one after another through one shard")
    lines = cluster.shards[0].query("SELECT * FROM bare.crashes FORMAT JSONEachRow").splitlines()
    rows = [json.loads(line) for line in lines]
    cluster.create_table("rates")
    for size, count in ((1, 1000), (500, 40)):
        seconds = 0.0
        for number in range(count):
            batch = [
                {**rows[(number + n) % len(rows)], "id": os.urandom(8).hex()} for n in range(size)
            ]
            body = "\n".join(map(json.dumps, batch))
            start = time.monotonic()
            cluster.shards[0].query(
                f"INSERT INTO rates.crashes FORMAT JSONEachRow {body}", "insert_distributed_sync=1"
            )
            seconds += time.monotonic() - start
        rate = count / seconds
        print(f"  {size:3} a batch: {rate:.0f} batches/s, {size * rate:.0f} rows/s")


def run(directory: Path, rounds: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    (directory / "corpus").mkdir()
    crashers, cluster = build_target(directory, "crashers"), Cluster(directory / "cluster")
    with own_cgroup() as cgroup:
        host = Host(directory, cgroup)
        compare(
            f"{SPAWNS} forks and execs of /bin/true, watched by faulttraced",
            lambda: spawn_watched(host, crashers),
            "with no daemon",
            lambda: spawn(host, crashers),
            SPAWN_ROUNDS * rounds,
        )
        storm(host, crashers)
        try:
            cluster.start()
            cluster.create_table()
            idle(host, crashers, cluster)
            row_sizes(host, cluster)
            insert_rates(cluster)
        finally:
            cluster.stop()
