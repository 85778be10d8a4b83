"""How faulttrace's own time and memory grow, from a usual amount of work to ten times it."""

import json
import subprocess
from functools import partial
from pathlib import Path

from measure import FAULTTRACE, ROOT, read_until, running, show_ratio, take_turns, with_spread

SOURCE = ROOT / "tools" / "benchmarks" / "growth.c"
MOST_ROUNDS = 3
USUAL = {
    "threads": 100,
    "mappings": 6000,
    "sites": 500,
    "processes": 50,
    "keys": 20_000,
    "functions": 2000,
    "crashes": 100,
}
# These two are a matter of what the program is built from.
REPEATED = {
    "sites": "void f{n}(long a) {{ DTRACE_PROBE1(bench, site{n}, a); }}\n",
    "functions": "struct s{n} {{ long a, b; }}; long f{n}(struct s{n} *p) {{ return p->b; }}\n",
}
COUNT_KEYS = ["-x", "aggsize=16m", "-n", "bench$target:::key { @[arg0] = count(); }"]


def build(directory: Path, kind: str, count: int) -> str:
    program = directory / f"{kind}-{count}"
    extra = "".join(REPEATED[kind].format(n=n) for n in range(count)) if kind in REPEATED else ""
    source = SOURCE.read_text() + extra
    command = ["cc", "-g", "-pthread", "-o", str(program), "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return str(program)


def work_done(kind: str, records: list[dict[str, list[object]]]) -> int | None:
    """None where no record shows the amount."""
    of = {name: [r for r in records if str(r["type"]) == name] for name in ("crash", "armed")}
    if kind == "keys":
        return sum("keys" in record for record in records)
    if not of["crash"]:
        return 0
    return {
        "threads": len(of["crash"][0]["threads"]),
        "sites": sum(len(record["probes"]) for record in of["armed"]) - 1,
        "processes": len(of["armed"]) - 1,
        "crashes": len(of["crash"]),
    }.get(kind)


def trace(program: str, kind: str, count: int) -> tuple[float, float]:
    """The tracer's CPU seconds and peak MiB, from its start until the target has gone."""
    usage = Path(f"{program}.usage")
    with running("prlimit", "--core=0", program, kind, str(count)) as (target, output):
        read_until(output, "waiting")
        command = ["/usr/bin/time", "-f", "%U %S %M", "-o", str(usage), FAULTTRACE, "--json"]
        command += ["-p", str(target.pid), *(COUNT_KEYS if kind == "keys" else [])]
        if kind == "processes":
            children = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text()
            command += [f"-p{pid}" for pid in children.split()]
        with running(*command) as (tracer, lines):
            read_until(lines, '"ready"')
            assert target.stdin
            target.stdin.close()
            done = work_done(kind, [json.loads(line) for line in lines])
            tracer.wait()
    if done not in (None, count):
        raise SystemExit(f"tools/bench: {done} of {count} {kind} were reported")
    user, system, peak = map(float, usage.read_text().split())
    return user + system, peak / 1024


def measure(directory: Path, kind: str, usual: int, rounds: int) -> None:
    peaks: dict[str, list[float]] = {}

    def side(count: int) -> float:
        seconds, peak = trace(programs[count], kind, count)
        peaks.setdefault(str(count), []).append(peak)
        return 1000 * seconds

    programs = {count: build(directory, kind, count) for count in (usual, 10 * usual)}
    times = take_turns({str(count): partial(side, count) for count in programs}, rounds)
    print(f"Growth with {kind}: CPU time, then peak memory")
    for name in times:
        print(f"  {name:28} {with_spread(times[name], 0)} ms, {with_spread(peaks[name], 0)} MiB")
    for samples in (times, peaks):
        show_ratio(samples, str(10 * usual), str(usual), 10)


def run(directory: Path, rounds: int) -> None:
    for kind, usual in USUAL.items():
        measure(directory, kind, usual, min(rounds, MOST_ROUNDS))
