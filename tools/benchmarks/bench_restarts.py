"""How many crashes faulttraced reports when it is restarted among them, with and without a pin."""

import resource
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from daemon_host import Host, own_cgroup
from measure import build_target, read_until, running

CRASHES = 800
RESTARTS = 5
PAUSE_SECONDS = 0.005
# Prints a line for each crash.
LOOP = f'for n in $(seq {CRASHES}); do "$0" loop 1; echo; sleep {PAUSE_SECONDS}; done'
# The pins end with this shell's mount namespace.
BPFFS = 'mount -t bpf -o mode=700 bpf "$0" && echo up && read -r _'


def start(host: Host, wrapper: list[str]) -> subprocess.Popen[bytes]:
    with open(host.log, "w") as log:
        command = [*wrapper, host.program, "--config", str(host.config)]
        daemon = subprocess.Popen(command, stderr=log)
    while "watching" not in host.log.read_text():
        if daemon.poll() is not None:
            raise SystemExit(host.log.read_text())
        time.sleep(0.01)
    return daemon


def count(host: Host, crashers: str, wrapper: list[str], watch: str, stop: int) -> str:
    host.store = Path(tempfile.mkdtemp(dir=host.directory))
    host.configure(watch=watch)
    daemon = start(host, wrapper)
    try:
        with running(*host.enter, "sh", "-c", LOOP, crashers) as (_, lines):
            for made, _ in enumerate(lines, 1):
                if made % (CRASHES // (RESTARTS + 1) + 1) == 0:
                    daemon.send_signal(stop)
                    daemon.wait()
                    daemon = start(host, wrapper)
    finally:
        daemon.terminate()
        daemon.wait()
    total, named = host.ask(
        "SELECT total(count), total(count * (function = 'looping_bug')) FROM crashes"
    )
    return f"{total:.0f} reported, {named:.0f} with their function"


def run(directory: Path, rounds: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    crashers, place = build_target(directory, "crashers"), directory / "bpf"
    place.mkdir()
    holder = ["unshare", "--mount", "--propagation=slave", "sh", "-c", BPFFS, str(place)]
    print(f"{CRASHES} crashes, {PAUSE_SECONDS * 1000:.0f} ms apart, through {RESTARTS} restarts")
    with own_cgroup() as cgroup:
        for stop in (signal.SIGTERM, signal.SIGKILL):
            for name, watch in (("no pin", ""), ("pin", f"pin = {place}/pin")):
                with running(*holder) as (shell, output):
                    read_until(output, "up")
                    wrapper = ["nsenter", f"--mount=/proc/{shell.pid}/ns/mnt"]
                    result = count(Host(directory, cgroup), crashers, wrapper, watch, stop)
                print(f"  {stop.name}, {name}: {result}")
