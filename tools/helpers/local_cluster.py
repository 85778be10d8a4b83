"""Two ClickHouse shards on loopback, for tools/cluster, the tests and the benchmark."""

import functools
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FAULTTRACE = ROOT / "build" / "faulttrace"
NAME = "crashes"
START_SECONDS = 60
# Besides the default user, who has no password.
WRITER = "writer:pass:w0rd"
READER = "reader:looking"

CONFIG = """<yandex>
<logger><level>warning</level><log>{home}/log</log></logger>
<listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
<path>{home}/</path><tmp_path>{home}/tmp/</tmp_path><users_config>users.xml</users_config>
<mark_cache_size>268435456</mark_cache_size><timezone>UTC</timezone>
<remote_servers><{name}>{shards}</{name}></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
USERS = """<yandex>
<profiles><default><connect_timeout_with_failover_ms>2000</connect_timeout_with_failover_ms>
</default><reading><readonly>1</readonly></reading></profiles>
<users>{}</users><quotas><default/></quotas>
</yandex>"""
USER = """<{0}><password>{1}</password><profile>{2}</profile><quota>default</quota>
<networks><ip>127.0.0.1</ip></networks></{0}>"""


def free_ports(count: int) -> list[int]:
    """Below the range that connections take theirs from, so they stay free across a restart."""
    ports: list[int] = []
    with ExitStack() as stack:
        while len(ports) < count:
            port = 10000 + int.from_bytes(os.urandom(2), "little") % 20000
            try:
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
                ports.append(port)
            except OSError:
                continue
    return ports


@functools.cache
def server_command() -> list[str]:
    """The installed server; or else Debian 12's, with its libraries: later releases have none."""
    if server := shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin"):
        return [server]
    unpack = [str(ROOT / "tools" / "debian-root"), "bookworm", "clickhouse-server"]
    root = Path(subprocess.check_output(unpack, text=True).strip())
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux-*"))
    server = f"{root}/usr/sbin/clickhouse-server"
    return [str(loader), "--library-path", str(loader.parent), server]


class Shard:
    def __init__(self, home: Path, http: int, tcp: int, all_tcp: list[int]) -> None:
        self.home, self.url = home, f"http://127.0.0.1:{http}"
        self.process: subprocess.Popen[bytes] | None = None
        users = [("default:", "default"), (WRITER, "default"), (READER, "reading")]
        shards = "".join(map(SHARD.format, all_tcp))
        home.mkdir(parents=True, exist_ok=True)
        (home / "config.xml").write_text(
            CONFIG.format(home=home, http=http, tcp=tcp, name=NAME, shards=shards)
        )
        (home / "users.xml").write_text(
            USERS.format("".join(USER.format(*who.split(":", 1), how) for who, how in users))
        )

    def query(self, sql: str, settings: str = "") -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"{self.url}/?{settings}", sql.encode()) as answer:
                return str(answer.read().decode())
        except urllib.error.HTTPError as error:
            raise RuntimeError(error.read().decode(errors="replace")) from None

    def start(self) -> None:
        with open(self.home / "output", "ab") as output:
            self.process = subprocess.Popen(
                [*server_command(), f"--config-file={self.home}/config.xml"],
                cwd=self.home,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.query("SELECT 1")
                return
            except OSError:
                time.sleep(0.02)
        logs = [path.read_text() for path in self.home.glob("[lo][ou][gt]*")]
        raise SystemExit("clickhouse-server did not start:\n" + "".join(logs)[-2000:])

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class Cluster:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        kept = directory / "ports.json"
        ports = json.loads(kept.read_text()) if kept.exists() else free_ports(4)
        kept.write_text(json.dumps(ports))
        self.shards = [
            Shard(directory / f"shard-{n + 1}", ports[n], ports[2 + n], ports[2:]) for n in (0, 1)
        ]
        self.url = self.shards[0].url

    def start(self) -> None:
        for shard in self.shards:
            shard.start()

    def create_table(self, database: str = "faulttrace") -> None:
        servers = [f"--fleet={shard.url}" for shard in self.shards]
        command = [str(FAULTTRACE), "crashes", "init", "--cluster", NAME, "--database", database]
        subprocess.run(command + servers, check=True, stdout=subprocess.DEVNULL)

    def stop(self) -> None:
        for shard in self.shards:
            shard.kill()
