"""Runs faulttraced on cgroups of the tests' own, and asks it and its store what they know."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

from harness import FAULTTRACE, ROOT, TIMEOUT, UNSANITIZED
from harness import build, eventually, faulttrace, parse_records

sys.path.append(str(ROOT / "tools" / "helpers"))
from local_cluster import READER, WRITER, Cluster, free_ports  # noqa: E402, F401
from receivers import SECRET, Answer, Collector, Hook, Sentry  # noqa: E402, F401

FAULTTRACED = FAULTTRACE + "d"
# For the tests of limits on memory, which a sanitizer's own needs would exceed.
UNSANITIZED_DAEMON = UNSANITIZED + "d"
CAPPED = ["prlimit", f"--data={256 << 20}", "--cpu=10"]
HOSTILE_NAME = b"a'\"<b>\x1b[1m\n\\\xff"
HOSTILE_TEXT = b"'); DROP TABLE crashes; -- </pre><script>alert(1)</script>\x1b]0;x\x07\n\"\\\xff"


def as_text(raw):
    return raw.decode(errors="replace")


def crashers():
    return build("crashers.c")


def enter(cgroup):
    """Goes before a command, to run it there."""
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup]


def run_in(cgroup, *command):
    words = [word if isinstance(word, bytes) else str(word) for word in (*enter(cgroup), *command)]
    quiet = subprocess.DEVNULL
    return subprocess.run(words, stdin=quiet, stdout=quiet, stderr=quiet, timeout=TIMEOUT)


def crashes(*arguments):
    result = faulttrace("crashes", *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return parse_records(result.stdout)


def counts(groups):
    return {group["signature"]: group["count"] for group in groups}


def config_text(sections):
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
        for name, settings in sections.items()
    )


def sections_for(*receivers, **settings):
    return {each.name: {**each.section(), "interval": "1ms", **settings} for each in receivers}


def fetch(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, timeout=TIMEOUT) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


class Daemon:
    def __init__(self, directory, cgroup, wrapper=(), program=FAULTTRACED, **sections):
        self.command = [*wrapper, program, "--config"]
        self.directory, self.cgroup = Path(tempfile.mkdtemp(dir=directory)), cgroup
        self.directory.chmod(0o755)
        self.config, self.log_path = self.directory / "conf", self.directory / "log"
        self.sections = {
            "watch": {"cgroup": cgroup},
            "store": {"path": self.directory / "store"},
            "metrics": {"listen": f"127.0.0.1:{free_ports(1)[0]}"},
        }
        self.process = None
        self.configure(**sections)

    def configure(self, **sections):
        for name, settings in sections.items():
            self.sections.setdefault(name, {}).update(settings)
        self.store = self.sections["store"]["path"]
        self.config.write_text(config_text(self.sections))

    def start(self):
        self.log_path.unlink(missing_ok=True)
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen([*self.command, self.config], stderr=log)
        eventually(lambda: "watching" in self.log() or self.process.poll(), "it is ready")
        assert self.process.poll() is None, self.log()
        return self

    def log(self):
        return self.log_path.read_text()

    def reload(self, **sections):
        before = self.metric("config_reloads_total")
        if sections:
            self.configure(**sections)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for("config_reloads_total", before + 1)

    def get(self, path):
        return fetch(f"http://{self.sections['metrics']['listen']}{path}")

    def metric(self, name):
        """The sum of its series."""
        found = re.findall(rf"^faulttrace_{name}(?:{{.*}})? (\d+)$", self.get("/metrics")[1], re.M)
        assert found, f"no metric {name}"
        return sum(map(int, found))

    def export_metric(self, name, destination):
        return self.metric(f'{name}{{destination="{destination}"}}')

    def wait_until_sent(self, *destinations):
        for each in destinations:
            self.wait_for(f'export_waiting_crashes{{destination="{each.name}"}}', 0)

    def wait_for(self, name, value):
        def reached():
            assert self.process.poll() is None, self.log()
            return self.metric(name) == value

        eventually(reached, f"{name} is {value}")

    def crash(self, *command, count=1, cgroup=None):
        """Runs a command that crashes that many times, and waits until the daemon has them."""
        before = self.metric("crashes_total")
        run_in(cgroup or self.cgroup, *command)
        self.wait_for("crashes_total", before + count)

    def ask(self, *arguments):
        return crashes(*arguments, "--store", self.store)

    def total(self):
        return sum(counts(self.ask("top")).values())

    def sql(self, query):
        with closing(sqlite3.connect(f"file:{self.store}/crashes.db?mode=ro", uri=True)) as store:
            return store.execute(query).fetchall()

    def size(self):
        return sum(path.stat().st_size for path in self.store.iterdir())

    def worker(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        (pid,) = [pid for task in tasks for pid in task.read_text().split()]
        return int(pid)

    def stop(self):
        self.process.terminate()
        return self.process.wait(TIMEOUT)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            assert not re.search("Sanitizer|runtime error", self.log()), self.log()


class Fleet:
    """A database of the test's own."""

    def __init__(self, cluster):
        self.cluster, self.shards = cluster, cluster.shards
        self.database = f"test_{os.urandom(4).hex()}"
        self.section = {"url": cluster.url, "database": self.database, "interval": "10ms"}
        self.options = ["--fleet", cluster.url, "--database", self.database]

    def ask(self, *arguments):
        return crashes(*arguments, *self.options)

    def rows(self, columns="*"):
        query = f"SELECT {columns} FROM {self.database}.crashes FORMAT JSONEachRow"
        return [json.loads(line) for line in self.shards[0].query(query).split("\n")[:-1]]
