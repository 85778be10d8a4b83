"""
What test_containerd.py runs in a guest: containerd with the DaemonSet's pod, and pods that crash.
It prints one JSON object. Usage: under_containerd.py FOLDER

FOLDER has containerd in bin/, the images in *.tar, and the manifests' parts in plan.json.
"""

import faulthandler
import json
import os
import subprocess
import sys
import time
from pathlib import Path

APP_IMAGE = "registry.example.com/shop/web:1.4.2"
NODE = "node-7"
UID = "0f6c2a1e-7b3d-4c59-9a10-5d8e2f4b6c71"
SOCKET = "/run/containerd/containerd.sock"
TASKS = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
SETTINGS = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{APP_IMAGE}"
cni.conf_dir = "/run/cni"
"""


def run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)


def wait_until(condition):
    while not condition():
        time.sleep(0.1)


def start_containerd(folder):
    for place in ("/var/lib", "/var/log", "/opt"):
        run("mount", "-t", "tmpfs", "none", place)
    run("mount", "-t", "bpf", "bpf", "/sys/fs/bpf")
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    Path("/run/containerd.toml").write_text(SETTINGS)
    with open("/run/containerd.log", "w") as log:
        subprocess.Popen(["containerd", "--config", "/run/containerd.toml"], stdout=log, stderr=log)


def import_images(runtime, folder, names):
    runtime.call("Version", {})
    for archive in folder.glob("*.tar"):
        run("ctr", "-n", "k8s.io", "images", "import", archive)
    wait_until(lambda: all(runtime.has_image(name) for name in names))


def mounts_for(plan):
    """Makes the volumes as a kubelet would."""
    places = {}
    for volume in plan["pod"]["volumes"]:
        path = Path(volume.get("hostPath", {}).get("path", f"/run/volumes/{volume['name']}"))
        path.mkdir(parents=True, exist_ok=True)
        for name, text in plan["files"].items() if "configMap" in volume else ():
            (path / name).write_text(text)
        places[volume["name"]] = path
    mounts = plan["pod"]["containers"][0]["volumeMounts"]
    return [(each["mountPath"], places[each["name"]], "readOnly" in each) for each in mounts]


def main(folder):
    start_containerd(folder)
    import cri  # slowly, so while containerd starts

    plan, runtime = json.loads((folder / "plan.json").read_text()), cri.Runtime(SOCKET)
    (spec,), seen = plan["pod"]["containers"], {}
    import_images(runtime, folder, [APP_IMAGE, spec["image"]])
    own = cri.Pod(runtime, "faulttrace", "faulttraced-1", "1", "/own", plan["pod"]["hostPID"])
    environment = {variable["name"]: NODE for variable in spec["env"]}

    def start_daemon(name):
        daemon = own.start(spec | {"name": name}, environment, mounts_for(plan))
        wait_until(lambda: "watching" in own.log(name) or runtime.has_exited(daemon))
        assert not runtime.has_exited(daemon), own.log(name)
        return daemon

    def crash(name):
        app = {"name": name, "image": APP_IMAGE, "command": ["/simple"]}
        seen[name] = shop.start(app | {"securityContext": {"runAsUser": 1000}})
        wait_until(lambda: runtime.has_exited(seen[name]))
        runtime.remove(seen[name])
        assert not (TASKS / seen[name]).exists()

    daemon = start_daemon("first")
    shop = cri.Pod(runtime, "shop", "web-1", UID, f"/kubepods/burstable/pod{UID}")
    crash("brief")
    wait_until(lambda: "crashed" in own.log("first"))
    seen["status"] = runtime.stop(daemon)
    crash("in-the-gap")
    daemon = start_daemon("second")
    wait_until(lambda: "crashed" in own.log("second"))
    listed = runtime.execute(daemon, "faulttrace", "crashes", "list", "--json")
    seen["crashes"] = [json.loads(line) for line in listed.splitlines()]
    shop.stop()
    runtime.stop(daemon)
    seen["log"] = own.log("first") + own.log("second")
    print(json.dumps(seen), flush=True)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(800, exit=True)
    try:
        main(Path(sys.argv[1]))
    except Exception:
        run("tail", "-n20", "/run/containerd.log")
        raise
