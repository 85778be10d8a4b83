"""A daemon that watches a cgroup of our own, for the benchmarks and tools/soak."""

import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Iterator

from local_cluster import free_ports
from measure import FAULTTRACE


class Host:
    """A cgroup of our own, and a daemon's configuration for it."""

    def __init__(self, directory: Path, cgroup: Path, program: str = FAULTTRACE + "d") -> None:
        self.directory, self.cgroup, self.program = directory, cgroup, program
        self.store, self.config, self.log = directory, directory / "conf", directory / "log"
        self.listen = f"127.0.0.1:{free_ports(1)[0]}"
        self.enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(cgroup)]

    def run(self, *command: str) -> str:
        return subprocess.run([*self.enter, *command], capture_output=True, errors="replace").stdout

    def configure(self, fleet: str = "", watch: str = "", store: str = "") -> None:
        self.config.write_text(
            f"[watch]\ncgroup = {self.cgroup}\n{watch}\n[store]\npath = {self.store}\n{store}\n"
            f"[metrics]\nlisten = {self.listen}\n[fleet]\n{fleet}\n"
        )

    @contextmanager
    def daemon(self, fleet: str = "", watch: str = "", store: str = "") -> Iterator[int]:
        self.store = Path(tempfile.mkdtemp(dir=self.directory))
        self.configure(fleet, watch, store)
        command, log = [self.program, "--config", str(self.config)], self.log
        with open(log, "w") as errors, subprocess.Popen(command, stderr=errors) as process:
            try:
                while "watching" not in log.read_text():
                    if process.poll() is not None:
                        raise SystemExit(log.read_text())
                    time.sleep(0.01)
                yield process.pid
            finally:
                process.terminate()

    def ask(self, query: str) -> tuple[float, ...]:
        with closing(sqlite3.connect(f"file:{self.store}/crashes.db?mode=ro", uri=True)) as store:
            return tuple(store.execute(query).fetchone())

    def await_count(self, count: int, shipped: bool = False) -> None:
        counted = "total(delivered) FROM exporters" if shipped else "total(count) FROM crashes"
        deadline = time.monotonic() + 120
        while self.ask(f"SELECT {counted}")[0] < count:
            if time.monotonic() > deadline:
                raise SystemExit(f"tools/bench: the daemon did not get to {count} crashes")
            time.sleep(0.05)


@contextmanager
def own_cgroup() -> Iterator[Path]:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    parent = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
    path = Path(tempfile.mkdtemp(prefix="faulttrace-bench-", dir=parent))
    try:
        yield path
    finally:
        path.rmdir()


def status_number(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


def mebibytes(pid: int, field: str) -> float:
    return status_number(pid, field) / 1024
