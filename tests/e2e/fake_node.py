"""
A Kubernetes node's files, as its runtime and kubelet write them, for cgroups of a test's own:

    node = FakeNode(public_dir, cgroup)
    running = daemon(kubernetes=node.section)
    web = node.add(namespace="shop", pod="web-1", image="example.com/web:2")
    running.crash(build("simple.c"), cgroup=web.cgroup)      # its labels are web.labels
"""

import json
import os
import shutil
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from harness import run

STATE = {
    "containerd": "run/containerd/io.containerd.runtime.v2.task/k8s.io",
    "cri-o": "run/containers/storage/overlay-containers",
}
CONFIG = {"containerd": "config.json", "cri-o": "userdata/config.json"}
# The keys of the namespace, the pod, its UID, the container and the image.
ANNOTATIONS = {
    "containerd": [
        "io.kubernetes.cri.sandbox-namespace",
        "io.kubernetes.cri.sandbox-name",
        "io.kubernetes.cri.sandbox-uid",
        "io.kubernetes.cri.container-name",
        "io.kubernetes.cri.image-name",
    ],
    "cri-o": [
        "io.kubernetes.pod.namespace",
        "io.kubernetes.pod.name",
        "io.kubernetes.pod.uid",
        "io.kubernetes.container.name",
        "io.kubernetes.cri-o.ImageName",
    ],
}
TYPE = {
    "containerd": "io.kubernetes.cri.container-type",
    "cri-o": "io.kubernetes.cri-o.ContainerType",
}
LABELS = [
    "k8s.namespace.name",
    "k8s.pod.name",
    "k8s.pod.uid",
    "k8s.container.name",
    "container.image.name",
]


@dataclass
class Container:
    id: str
    uid: str
    cgroup: Path
    labels: dict
    state: Path
    config: Path

    def remove_state(self):
        """As containerd does when it exits."""
        shutil.rmtree(self.state)


class FakeNode:
    def __init__(self, directory, cgroup):
        self.root, self.cgroup = Path(tempfile.mkdtemp(dir=directory)), cgroup
        self.section = {"node_root": self.root}
        self.hierarchy = Path(run("stat", "-c%m", cgroup).strip())

    def place(self, runtime, driver, uid, id):
        """The container's cgroup, and what the runtime calls it."""
        if driver == "cgroupfs":
            name = id if runtime == "containerd" else f"crio-{id}"
            path = self.cgroup / "kubepods/burstable" / f"pod{uid}" / name
            return path, f"/{path.relative_to(self.hierarchy)}"
        # This driver needs the node's cgroup to be a slice at the top, with no dash in its name.
        prefix = "cri-containerd" if runtime == "containerd" else "crio"
        tier = f"{self.cgroup.stem}-burstable"
        pod = f"{tier}-pod{uid.replace('-', '_')}.slice"
        return self.cgroup / f"{tier}.slice" / pod / f"{prefix}-{id}.scope", f"{pod}:{prefix}:{id}"

    def add(
        self,
        namespace="shop",
        pod="web-6d4cf56db6-x2k9p",
        name="server",
        image="registry.example.com/shop/web:1.4.2",
        uid=None,
        runtime="containerd",
        driver="cgroupfs",
        annotations=(),
    ):
        id, uid = os.urandom(32).hex(), uid or str(uuid.uuid4())
        names = [namespace, pod, uid, name, image]
        cgroup, cgroups_path = self.place(runtime, driver, uid, id)
        cgroup.mkdir(parents=True)
        spec = {
            "process": {"rlimits": [{"type": "RLIMIT_AS", "hard": 2**64 - 1, "soft": 2**64 - 1}]},
            "annotations": dict(annotations) | dict(zip(ANNOTATIONS[runtime], names)),
            "linux": {"cgroupsPath": cgroups_path},
        }
        state = self.root / STATE[runtime] / id
        config = state / CONFIG[runtime]
        config.parent.mkdir(parents=True)
        config.write_text(json.dumps(spec))

        log = Path(f"var/log/pods/{namespace}_{pod}_{uid}/{name}/0.log")
        link = self.root / f"var/log/containers/{pod}_{namespace}_{name}-{id}.log"
        for folder in (self.root / log.parent, link.parent):
            folder.mkdir(parents=True, exist_ok=True)
        link.symlink_to("/" / log)
        labels = dict(zip(LABELS, names)) | {"container.id": id, "container.runtime.name": runtime}
        return Container(id, uid, cgroup, labels, state, config)
