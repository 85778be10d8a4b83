"""Writes the archive of `make image`. The same inputs give the same bytes.

One layer has what the programs need of Debian's packages, and another the project's own files.
"""

import argparse
import gzip
import hashlib
import io
import json
import posixpath
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

OCI = "application/vnd.oci.image"
MERGED = ("bin", "sbin", "lib", "lib64")  # links into /usr
COMMAND = ["faulttraced", "--config", "/etc/faulttrace/faulttraced.conf"]
# glibc itself loads this one, to end a thread.
LOADED_BY_LIBC = ["libgcc_s.so.1"]
DATA = ["etc/debian_version", "etc/os-release", "etc/services", "usr/share/common-licenses/*"]
AUTHORITIES = "usr/share/ca-certificates/mozilla/*.crt"
SETTINGS = {
    "etc/passwd": "root:x:0:0::/root:/nonexistent\nnobody:x:65534:65534::/:/nonexistent\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nservices: files\nhosts: files dns\n",
}
FOLDERS = {"dev": 0o755, "proc": 0o555, "sys": 0o555, "run": 0o755, "tmp": 0o1777, "root": 0o700}


@dataclass
class Entry:
    """A file, a symbolic link, or with neither data nor link a folder."""

    data: bytes | None = None
    link: str = ""
    mode: int = 0o644
    package: Path | None = None


Tree = dict[str, Entry]


def output_of(*command: str | Path) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def merged(path: str) -> str:
    path = posixpath.normpath(path).lstrip("/")
    return f"usr/{path}" if path.split("/")[0] in MERGED else path


def read_packages(folder: Path) -> Tree:
    tree = {}
    for package in sorted(folder.glob("*.deb")):
        contents = io.BytesIO(output_of("dpkg-deb", "--fsys-tarfile", package))
        with tarfile.open(fileobj=contents) as archive:
            for member in archive:
                if member.issym():
                    tree[merged(member.name)] = Entry(None, member.linkname, 0o777, package)
                elif file := archive.extractfile(member):
                    tree[merged(member.name)] = Entry(file.read(), "", member.mode, package)
    return tree


def needs(data: bytes) -> list[str]:
    """The libraries that an ELF file names, and the path of its loader."""
    if not data.startswith(b"\x7fELF"):
        return []
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        headers = output_of("env", "LC_ALL=C", "readelf", "-Wdl", file.name).decode()
    return re.findall(r"(?:Shared library: \[|program interpreter: )(.+)\]", headers)


class Selection:
    """The files that are taken from the packages."""

    def __init__(self, available: Tree) -> None:
        self.available = available
        self.tree: Tree = {}

    def take(self, path: str) -> None:
        if path in self.tree:
            return
        entry = self.tree[path] = self.available[path]
        if entry.link:
            self.take(merged(posixpath.join("/", posixpath.dirname(path), entry.link)))
        for name in needs(entry.data or b""):
            self.take_library(name)

    def take_library(self, name: str) -> None:
        pattern = merged(name) if "/" in name else f"usr/lib/*-linux-gnu/{name}"
        if not self.matching(pattern):
            sys.exit(f"make image: no package has {name}; add its -dev package to IMAGE_HEADERS")
        self.take(self.matching(pattern)[0])

    def matching(self, pattern: str) -> list[str]:
        return sorted(path for path in self.available if fnmatch(path, pattern))

    def take_authorities(self) -> None:
        """As one file, which the package would make when it is installed."""
        entries = [self.available[path] for path in self.matching(AUTHORITIES)]
        bundle = b"".join((entry.data or b"").rstrip() + b"\n" for entry in entries)
        self.tree["etc/ssl/certs/ca-certificates.crt"] = Entry(bundle, package=entries[0].package)

    def credit_packages(self) -> None:
        """Adds each one's licence, and its version where scanners for vulnerabilities look."""
        status = b""
        for package in sorted({entry.package for entry in self.tree.values() if entry.package}):
            name = package.name.split("_")[0]
            control = output_of("dpkg-deb", "--field", package)
            status += control.replace(b"\n", b"\nStatus: install ok installed\n", 1) + b"\n"
            shared = self.available.get(f"usr/share/doc/{name}")
            licence = self.available[f"usr/share/doc/{shared.link if shared else name}/copyright"]
            self.tree[f"usr/share/doc/{name}/copyright"] = licence
        self.tree["var/lib/dpkg/status"] = Entry(status)


def base_tree(packages: Path, libraries: list[str]) -> Tree:
    selection = Selection(read_packages(packages))
    for name in libraries:
        selection.take_library(name)
    for pattern in DATA:
        for path in selection.matching(pattern):
            selection.take(path)
    selection.take_authorities()
    selection.credit_packages()
    tree = selection.tree
    for name in MERGED:
        tree[name] = Entry(link=f"usr/{name}", mode=0o777)
        tree[f"usr/{name}"] = Entry(mode=0o755)
    tree.update({path: Entry(text.encode()) for path, text in SETTINGS.items()})
    tree.update({path: Entry(mode=mode) for path, mode in FOLDERS.items()})
    return tree


def own_tree(files: list[str]) -> Tree:
    tree = {"var/lib/faulttrace": Entry(mode=0o700)}
    for source, destination in (file.rsplit(":", 1) for file in files):
        mode = 0o755 if "bin/" in destination else 0o644
        tree[destination] = Entry(Path(source).read_bytes(), mode=mode)
    return tree


def pack(tree: Tree, seconds: int) -> bytes:
    parents = {str(parent) for path in tree for parent in Path(path).parents[:-1]}
    whole = {parent: Entry(mode=0o755) for parent in parents} | tree
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, entry in sorted(whole.items()):
            member = tarfile.TarInfo(path)
            member.mode, member.mtime, member.linkname = entry.mode, seconds, entry.link
            member.size = len(entry.data or b"")
            if entry.data is None:
                member.type = tarfile.SYMTYPE if entry.link else tarfile.DIRTYPE
            archive.addfile(member, io.BytesIO(entry.data or b""))
    return packed.getvalue()


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def configuration(options: argparse.Namespace, layers: list[bytes]) -> bytes:
    labels = {"title": "faulttrace", "version": options.version}
    return as_json(
        {
            "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(options.time)),
            "architecture": options.arch,
            "os": "linux",
            "config": {
                "Env": ["PATH=/usr/sbin:/usr/bin"],
                "Cmd": COMMAND,
                "Labels": {f"org.opencontainers.image.{key}": labels[key] for key in labels},
            },
            "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
            "history": [{"created_by": "make image"} for _ in layers],
        }
    )


def image_layout(options: argparse.Namespace, layers: list[bytes]) -> Tree:
    tree = {"oci-layout": Entry(as_json({"imageLayoutVersion": "1.0.0"}))}

    def blob_path(data: bytes) -> str:
        return "blobs/" + digest(data).replace(":", "/")

    def add_blob(kind: str, data: bytes) -> dict[str, object]:
        tree[blob_path(data)] = Entry(data)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(data), "size": len(data)}

    config = configuration(options, layers)
    packed = [gzip.compress(layer, 6, mtime=0) for layer in layers]
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": add_blob("config.v1+json", config),
        "layers": [add_blob("layer.v1.tar+gzip", layer) for layer in packed],
    }
    listed = add_blob("manifest.v1+json", as_json(manifest))
    listed["platform"] = {"architecture": options.arch, "os": "linux"}
    listed["annotations"] = {
        "org.opencontainers.image.ref.name": options.name,
        "io.containerd.image.name": options.name,
    }
    index = {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": [listed]}
    tree["index.json"] = Entry(as_json(index))
    # `docker load` reads this in place of the index, unless containerd keeps its images.
    for_docker = {
        "Config": blob_path(config),
        "RepoTags": [options.name],
        "Layers": [blob_path(layer) for layer in packed],
    }
    tree["manifest.json"] = Entry(as_json([for_docker]))
    return tree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--name", required=True, help="with its tag")
    parser.add_argument("--version", required=True)
    parser.add_argument("--arch", required=True)
    parser.add_argument("--time", type=int, required=True, help="of every file, in Unix seconds")
    parser.add_argument("--packages", type=Path, required=True, help="a folder of .deb files")
    parser.add_argument("--loaded", nargs="+", required=True, help="libraries loaded by name")
    parser.add_argument("--files", nargs="+", required=True, metavar="SOURCE:DESTINATION")
    options = parser.parse_args()

    own = own_tree(options.files)
    linked = [name for entry in own.values() for name in needs(entry.data or b"")]
    base = base_tree(options.packages, linked + options.loaded + LOADED_BY_LIBC)
    layers = [pack(base, options.time), pack(own, options.time)]
    options.output.write_bytes(pack(image_layout(options, layers), options.time))


if __name__ == "__main__":
    main()
