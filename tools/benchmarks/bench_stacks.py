"""faulttrace stacks beside eu-stack, which stops the process; and what --wall costs."""

import re
import resource
import time
from pathlib import Path

from measure import FAULTTRACE, build_target, compare, read_until, running, show, take_turns
from measure import time_run

WALL_SECONDS = 1


def statuses(pid: int) -> list[str]:
    return [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]


def switches(pid: int) -> int:
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", "".join(statuses(pid)))))


def wait_until_asleep(pid: int, threads: int) -> None:
    while sum("State:\tS" in status for status in statuses(pid)) < threads:
        time.sleep(0.01)


def count_wakings(pid: int, threads: int, command: list[str]) -> float:
    wait_until_asleep(pid, threads)
    before = switches(pid)
    time_run(*command)
    return switches(pid) - before


def share_of_a_cpu(command: list[str]) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    seconds = time_run(*command)
    return (used() - before) / seconds


def measure_process(pid: int, threads: int, rounds: int) -> None:
    ours = [FAULTTRACE, "stacks", "-p", str(pid)]
    theirs = ["eu-stack", "-s", "-i", "-p", str(pid)]
    wall = [FAULTTRACE, "profile", "--wall", "-d", str(WALL_SECONDS), "-p", str(pid)]
    work = f"The stacks of {threads} threads"
    compare(work, lambda: time_run(*ours), "eu-stack", lambda: time_run(*theirs), rounds, 1)
    verbose = [*ours, "--verbose"]
    work = "The same with the C library's lines, as eu-stack has them"
    compare(work, lambda: time_run(*verbose), "eu-stack", lambda: time_run(*theirs), rounds)
    wakings = {
        "faulttrace": lambda: count_wakings(pid, threads, ours),
        "eu-stack": lambda: count_wakings(pid, threads, theirs),
    }
    show("How often those threads were made to run; the target is 0", take_turns(wakings, 2), "")
    shares = take_turns({"profile --wall": lambda: share_of_a_cpu(wall)}, 2)
    show(f"A wall-clock profile of them for {WALL_SECONDS} s", shares, "% of a CPU", 100)


def run(directory: Path, rounds: int) -> None:
    program = build_target(directory, "stuck")
    for threads in 4, 2000:
        with running(program, "crowd", str(threads - 1)) as (process, output):
            read_until(output, "waiting")
            wait_until_asleep(process.pid, threads)
            measure_process(process.pid, threads, rounds)
