"""
What test_image.py runs in a guest: the image under runc, beside containers that crash. It prints
one JSON object. Usage: in_containers.py FOLDER CAPABILITY...

FOLDER has the image's bundle in bundle/, and the other containers' own files in app/.
"""

import faulthandler
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

POD = "0f6c2a1e-7b3d-4c59-9a10-5d8e2f4b6c71"
OLD, NEW, STUCK = "a1" * 32, "b2" * 32, "c3" * 32
WORK = Path("/run/containers")
STORE = WORK / "store"


def prepare(name, change, *layers):
    """A root on overlayfs, as engines make it. Returns the command that runs the container."""
    bundle = WORK / name
    for part in ("rootfs", "upper", "work"):
        (bundle / part).mkdir(parents=True)
    lower = ":".join(str(WORK / layer) for layer in layers)
    options = f"lowerdir={lower},upperdir={bundle}/upper,workdir={bundle}/work"
    subprocess.run(["mount", "-t", "overlay", "-o", options, "none", bundle / "rootfs"], check=True)
    config = json.loads((FOLDER / "bundle/config.json").read_text())
    config["process"]["terminal"] = False
    config["root"]["readonly"] = True
    change(config)
    (bundle / "config.json").write_text(json.dumps(config))
    return ["runc", "run", "--bundle", bundle, "--pid-file", bundle / "pid", name]


def application(name, *command):
    """With every namespace of its own, and a user that is not root."""

    def change(config):
        config["process"].update(args=command, user={"uid": 1000, "gid": 1000}, capabilities={})
        config["linux"]["namespaces"].append({"type": "cgroup"})
        config["linux"]["cgroupsPath"] = f"/kubepods/besteffort/pod{POD}/{name}"

    pipe = subprocess.PIPE
    return subprocess.Popen(prepare(name, change, "app", "image"), stdin=pipe, stdout=pipe)


def waiting(name, *command):
    process = application(name, *command)
    assert process.stdout.readline() == b"waiting\n"
    return process


def remove(name, process):
    process.stdin.close()
    process.wait()
    subprocess.run(["umount", "--lazy", WORK / name / "rootfs"], check=True)


def recorder(name, private):
    """With the image's own command, and of namespaces only those named."""

    def change(config):
        sets = ("bounding", "effective", "permitted")
        config["process"]["capabilities"] = {each: CAPABILITIES for each in sets}
        config["linux"]["namespaces"] = [{"type": kind} for kind in private]
        del config["hostname"]
        store = {"destination": "/var/lib/faulttrace", "source": str(STORE), "options": ["bind"]}
        config["mounts"].append(store)

    return subprocess.Popen(prepare(name, change, "image"), stderr=subprocess.PIPE, text=True)


def read_until(process, words):
    text = ""
    while words not in text:
        line = process.stderr.readline()
        assert line, f"no '{words}' in: {text}"
        print(line, end="", file=sys.stderr, flush=True)
        text += line
    return text


def faulttrace(*arguments):
    command = ["runc", "exec", "faulttrace", "faulttrace", *arguments]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def stop(process):
    process.send_signal(signal.SIGTERM)
    process.stderr.read()
    return process.wait()


def wait_until_asleep(pid, threads):
    tasks = Path(f"/proc/{pid}/task")
    while [") S " in path.read_text() for path in tasks.glob("*/stat")] != [True] * threads:
        time.sleep(0.05)


def main():
    seen = {"host": os.uname().nodename}
    STORE.mkdir(0o700, parents=True)
    subprocess.run(["cp", "-a", FOLDER / "bundle/rootfs", WORK / "image"], check=True)
    subprocess.run(["cp", "-a", FOLDER / "app", WORK], check=True)
    with open(WORK / "image/etc/faulttrace/faulttraced.conf", "a") as config:
        config.write("[analysis]\ntimeout = 5m\n")  # an emulated CPU, on a busy machine
    old = waiting(OLD, "/app/old", "wait")
    daemon = recorder("faulttrace", ["mount", "ipc", "network"])
    seen["start"] = read_until(daemon, "watching")
    remove(OLD, old)
    remove(NEW, application(NEW, "/app/new"))
    read_until(daemon, f"of container {NEW} crashed")
    seen["crashes"] = faulttrace("crashes", "list", "--json")

    waiting(STUCK, "/app/stuck", "mutexes")
    pid_file = WORK / STUCK / "pid"
    while not pid_file.exists():
        time.sleep(0.05)
    wait_until_asleep(pid_file.read_text(), 3)
    seen["stacks"] = faulttrace("stacks", "--json", "-p", pid_file.read_text())
    seen["status"] = stop(daemon)

    alone = recorder("alone", ["mount", "ipc", "network", "pid"])
    seen["alone"] = read_until(alone, "watching")
    stop(alone)
    print(json.dumps(seen))
    subprocess.run(["runc", "kill", STUCK, "KILL"], check=True)


if __name__ == "__main__":
    FOLDER, CAPABILITIES = Path(sys.argv[1]), sys.argv[2:]
    faulthandler.dump_traceback_later(800, exit=True)
    main()
