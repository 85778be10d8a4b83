"""A bpffs of a test's own, and daemons that pin there. Name it in pytest_plugins."""

from pathlib import Path

import pytest

from harness import Target


class Bpffs:
    """In a mount namespace that ends with this process, and takes its pins along."""

    def __init__(self, place):
        place.mkdir()
        script = 'mount -t bpf -o mode=700 bpf "$0" && echo waiting && read -r _'
        self.holder = Target("unshare", "--mount", "--propagation=slave", "sh", "-c", script, place)
        self.wrapper = ["nsenter", f"--mount=/proc/{self.holder.pid}/ns/mnt"]
        self.place, self.pin = place, place / "pin"

    def seen(self, path):
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def entries(self, glob="*", folder=None):
        return sorted(self.seen(folder or self.pin).glob(glob))

    def sets(self, folder=None):
        return {path.name.split("-")[1] for path in self.entries("faulttrace-*-*", folder)}


@pytest.fixture
def bpffs(public_dir):
    made = Bpffs(public_dir / "bpf")
    yield made
    made.holder.close()


@pytest.fixture
def pinned(bpffs, daemon):
    def start(watch={}, **sections):
        sections.setdefault("analysis", {"timeout": "5m"})
        return daemon(wrapper=bpffs.wrapper, watch={"pin": bpffs.pin, **watch}, **sections)

    return start
