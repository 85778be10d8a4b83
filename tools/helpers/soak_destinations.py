"""The places that tools/soak has crashes sent to. Each can go down, and counts what it has."""

import json
import os
import subprocess
import uuid
from abc import ABC, abstractmethod
from pathlib import Path

from local_cluster import Cluster
from local_kubernetes import Kubernetes
from receivers import Answer, Receiver

NAMESPACE = "soak"
CONTAINERD_STATE = "run/containerd/io.containerd.runtime.v2.task/k8s.io"


def top_total(reader: str, *source: str) -> int:
    command = [reader, "crashes", "top", "--json", *source]
    # It tells of evictions on stderr, each time.
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return sum(json.loads(line)["count"] for line in result.stdout.splitlines())


class Destination(ABC):
    name: str
    outages = 0

    @abstractmethod
    def section(self) -> dict[str, str]:
        """The keys that point a daemon at it."""

    @abstractmethod
    def go_down(self) -> None: ...

    @abstractmethod
    def come_back(self) -> None: ...

    @abstractmethod
    def total(self) -> int:
        """The crashes that it has."""

    def tidy(self) -> None:
        """Called often, so that it need not keep all that it is sent."""


class Fleet(Destination):
    """One shard goes down at a time: that which takes the inserts, or the other."""

    name = "fleet"

    def __init__(self, cluster: Cluster, reader: str) -> None:
        self.cluster, self.reader = cluster, reader

    def section(self) -> dict[str, str]:
        return {"url": self.cluster.url}

    def go_down(self) -> None:
        self.cluster.shards[self.outages % 2].kill()

    def come_back(self) -> None:
        self.cluster.shards[self.outages % 2].start()

    def total(self) -> int:
        return top_total(self.reader, "--fleet", self.cluster.url)


class Mock(Destination):
    """Its outages take turns: it refuses connections, hangs up, or asks for a pause."""

    def __init__(self, receiver: Receiver) -> None:
        self.receiver, self.name = receiver, receiver.name
        self.counts: dict[str, int] = {}

    def section(self) -> dict[str, str]:
        return self.receiver.section()

    def go_down(self) -> None:
        answer = [None, None, Answer(429, headers={"Retry-After": "3"})][self.outages % 3]
        self.receiver.answer = lambda _: answer
        if self.outages % 3 == 0:
            self.receiver.stop()

    def come_back(self) -> None:
        self.receiver.answer = lambda _: Answer()
        if not self.receiver.server:
            self.receiver.start()

    def take(self, keep: int) -> None:
        while len(self.receiver.requests) > keep:
            request = self.receiver.requests.pop(0)
            items = self.receiver.items(request) if request.status == 200 else []
            for crash, count in map(self.receiver.identify, items):
                if self.counts.setdefault(crash, count) != count:
                    raise SystemExit(f"tools/soak: {self.name} got {crash} with two counts")

    def tidy(self) -> None:
        """The latest requests may not have their answers yet."""
        self.take(keep=10)

    def total(self) -> int:
        self.take(keep=0)
        return sum(self.counts.values())


class Events(Destination):
    name = "kubernetes"

    def __init__(self, cluster: Kubernetes, node_root: Path) -> None:
        self.cluster, self.node_root, self.token_file = cluster, node_root, cluster.home / "token"
        cluster.install()
        cluster.add_namespace(NAMESPACE)
        self.token_file.write_text(cluster.daemon_token())

    def add_pod(self, parent: Path, name: str) -> Path:
        """Makes a container's cgroup, and the file in which containerd would name its pod."""
        container, uid = os.urandom(32).hex(), str(uuid.uuid4())
        cgroup = parent / "kubepods" / f"pod{uid}" / container
        cgroup.mkdir(parents=True)
        hierarchy = next(path for path in cgroup.parents if path.is_mount())
        names = {"sandbox-namespace": NAMESPACE, "sandbox-name": name, "sandbox-uid": uid}
        names |= {"container-name": "load", "image-name": "example.com/load:1"}
        spec = {
            "annotations": {f"io.kubernetes.cri.{key}": value for key, value in names.items()},
            "linux": {"cgroupsPath": f"/{cgroup.relative_to(hierarchy)}"},
        }
        state = self.node_root / CONTAINERD_STATE / container
        state.mkdir(parents=True)
        (state / "config.json").write_text(json.dumps(spec))
        return cgroup

    def section(self) -> dict[str, str]:
        return {
            "events": "true",
            "url": self.cluster.url,
            "ca_file": str(self.cluster.ca_file),
            "credentials_file": str(self.token_file),
            "node_root": str(self.node_root),
        }

    def go_down(self) -> None:
        self.cluster.kill()

    def come_back(self) -> None:
        self.cluster.start()

    def total(self) -> int:
        return sum(self.cluster.counts(NAMESPACE))
