"""A PostgreSQL of the benchmark's own, on a Unix socket."""

import glob
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import running, time_run

POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default="/usr/lib/postgresql/missing")
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


@contextmanager
def postgres(directory: Path) -> Iterator[tuple[int, list[str]]]:
    """Gives the server's pid, and the command that runs pgbench on it."""
    home = directory / "postgres"
    home.mkdir()
    home.chmod(0o777)
    directory.chmod(0o711)
    data, connection = str(home / "data"), ["-h", str(home), "-U", "bench"]
    time_run(*AS_NOBODY, f"{POSTGRES}/initdb", "-N", "-U", "bench", data)
    options = ["-F", "-D", data, "-k", str(home), "-h", ""]
    with running(*AS_NOBODY, f"{POSTGRES}/postgres", *options) as (server, _):
        while subprocess.run([f"{POSTGRES}/pg_isready", "-q", *connection]).returncode:
            if server.poll() is not None:
                raise SystemExit("tools/bench: PostgreSQL did not start")
            time.sleep(0.1)
        pgbench = [f"{POSTGRES}/pgbench", *connection, "postgres"]
        time_run(*pgbench, "-i", "-s4")
        yield server.pid, pgbench
        server.send_signal(signal.SIGQUIT)
