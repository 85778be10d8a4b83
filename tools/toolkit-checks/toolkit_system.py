"""What each script on the kernel's providers must print for the work of known.c."""

import os
import re
from collections import Counter
from pathlib import Path

from toolkit_run import Check, Result, near, same, within

CALLS = dict(openat=5, close=3, creat=1, write=14, lseek=1, read=5, newfstatat=3, mmap=3, kill=3)
CALLS |= dict(rt_sigreturn=3, clock_nanosleep=1, setuid=1, exit_group=1)
ALL_CALLS = sum(CALLS.values())
READ, WRITTEN = 5000, 7 * 3006
FILE = "DIR/disk/file"
CHECKS: list[Check] = []


def lines(script: str, work: str, wanted: dict[str, int], reports: bool = False) -> None:
    """Each pattern is that many whole lines."""

    def judge(r: Result) -> None:
        same({pattern: len(r.rows(pattern)) for pattern in wanted}, wanted)

    CHECKS.append(Check(script, work, judge, reports))


def histogram(script: str, work: str, key: str, wanted: dict[int, int]) -> None:
    CHECKS.append(Check(script, work, lambda r: same(r.buckets(key), wanted)))


def columns(script: str, work: str, wanted: dict[str, int]) -> None:
    CHECKS.append(Check(script, work, lambda r: same(r.sums(*wanted), [*wanted.values()]), True))


def total(script: str, work: str, pattern: str, wanted: int) -> None:
    CHECKS.append(Check(script, work, lambda r: same(r.total(pattern), wanted), True))


def counted(script: str, pattern: str, reports: bool = False) -> None:
    """`pattern` has the name of a system call and its count."""

    def judge(r: Result) -> None:
        same(dict(Counter(name for name, n in r.rows(pattern) for _ in range(int(n)))), CALLS)

    CHECKS.append(Check(script, "calls", judge, reports))


def faults(script: str, pattern: str) -> None:
    CHECKS.append(Check(script, "calls", lambda r: near(r.total(pattern), r.faults, 0.01)))


def sampled(script: str, key: str, bucket: int) -> None:
    """At 1000 Hz, for one thread on CPU 1 with priority 110."""

    def judge(r: Result) -> None:
        same([*r.buckets(key)], [bucket])
        near(r.buckets(key)[bucket], r.cpu_us / 1000)

    CHECKS.append(Check(script, "spin", judge))


def procsystime(r: Result) -> None:
    elapsed, cpu = (int(row[0]) for row in r.after("Elapsed").rows(r"clock_nanosleep (\d+)")[:2])
    within(elapsed, 200e6, r.wall_us * 1000)
    within(cpu, 1, 5e6)
    counts = {name: int(n) for name, n in r.after("Syscall Counts").rows(r"(\S+) (\d+)")}
    same(counts, CALLS | {"TOTAL:": ALL_CALLS})


def hotuser(r: Result) -> None:
    near(r.total(r"known`hot (\d+) .*"), 600)
    near(r.total(r"known`warm (\d+) .*"), 200)


def hotkernel(r: Result) -> None:
    near(r.total(r"\w+`\S+ (\d+) .*"), r.cpu_us / 1000)
    within(r.total(r"\w+`\S*(?:chacha|random|copy|movs)\S* (\d+) .*"), r.cpu_us / 1500, 1e6)


def iosnoop(r: Result) -> None:
    rows = r.rows(rf"0 PID ([RW]) (\d+) (\d+) known {FILE}")
    found = [(way, int(block) - int(rows[0][1]), int(size)) for way, block, size in rows]
    wanted = [("R", 16 * i, 8192) for i in range(4)] + [("W", 1024, 16384), ("W", 1056, 16384)]
    same(found, wanted + [("R", 512 + 72 * i, 4096) for i in range(3)])


def iopending(r: Result) -> None:
    same([r.total(rf".* disk_{way}: (\d+) KB.*") for way in "rw"], [44, 32])
    same({row[0] for row in r.rows(r"(\d+) \|@* [1-9]\d*")} - {"0", "1"}, set())


def dappprof(r: Result) -> None:
    r.has("outer 1", "middle 2", "inner 6")
    within(int(r.after("ELAPSED").rows(r"inner (\d+)")[0][0]), 120e6, r.wall_us * 1000)
    near(r.after("CPU").total(r"middle (\d+)"), 62e6)


def loads(r: Result) -> None:
    for found, now in zip(r.rows(r".* load average: (\S+), (\S+), (\S+)")[0], os.getloadavg()):
        within(float(found), now * 0.8 - 0.2, now * 1.2 + 0.2)


def memory_kb(name: str) -> int:
    return int(re.findall(rf"{name}: +(\d+)", Path("/proc/meminfo").read_text())[0])


def vmstat(r: Result) -> None:
    same(r.sums("pi", "po", "sy"), [12, 0, 7])
    near(r.sums("mf")[0], 4 * r.faults, 0.01)
    near(r.sums("cs")[0], r.switches)
    near(int(r.rows(r"0 \d+ (\d+) .*")[-1][0]), memory_kb("MemFree"))


def threaded(r: Result) -> None:
    same(set(r.rows(r"P.D: (\d+) CMD: (.*)")), {(str(r.pid), "known")})
    near(r.total(r"(?:>= 128|PID) \|@* (\d+)"), r.cpu_us / 10000)


def queue_lengths(r: Result) -> None:
    buckets = r.buckets("CPU 1")
    near(sum(count for length, count in buckets.items() if length), 1200)


def weblatency(r: Result) -> None:
    count, mean, most = (int(row[0]) for row in r.rows(r"example.org (\d+)"))
    same(count, 2)
    within(mean, 100, most)
    within(most, 100, r.wall_us / 1000 - 300)


def cputimes(r: Result) -> None:
    near(r.total(r"known (\d+)"), r.cpu_us * 1000)
    seconds = len(r.rows("THREADS .*"))
    near(r.total(r"\S+ (\d+)"), seconds * (os.cpu_count() or 1) * 1e9, 0.3)


def cpudists(r: Result) -> None:
    tables = re.findall(r" known +\n.*\n((?:.*\|.*\n)*)", r.text)
    pairs = re.findall(r"(\d+) \|[@ ]* (\d+)", "".join(tables))
    least = sum(int(value) * int(count) for value, count in pairs)
    within(r.cpu_us * 1000, least * 0.9, least * 2.2)


lines("execsnoop", "execs", {r"0 \d+ PID true one two": 3, r"\d.*": 3})
lines("Proc/newproc.d", "execs", {".*exec-success true one two": 3})
lines("Apps/shellsnoop", "shell", {r"PID \d+ sh W built in": 1, r"\d+ PID echo W from a child": 1})
lines("opensnoop -e", "calls", {"0 PID known 3 0 data": 3, "0 PID known -1 2 missing": 2})
lines("opensnoop -xc", "calls", {"0 PID known -1 DIR missing": 2, r"\d.*": 2})
lines(
    "statsnoop",
    "calls",
    {"0 PID known 0 data": 1, "0 PID known -1 missing": 1, "0 PID known 0 DIR/data": 1},
)
lines(
    "rwsnoop",
    "calls",
    {"0 PID known W (6|3000) DIR/data": 14, "0 PID known R 1000 DIR/data": 5, r"\d.*": 19},
)
lines(
    "dtruss -p PID",
    "calls",
    {
        r'openat\("data(\\0)?", .* = 3 0': 3,
        r'openat\("missing(\\0)?", .* = -1 Err#2': 2,
        r'write\(0x3, "hello(\\0)?", 0x6\) = 6 0': 7,
        r'read\(0x3, ".*", 0x3E8\) = 1000 0': 5,
        r"close\(0x3\) = 0 0": 3,
        r"\w+\(.*\) = -?\d+ \S+": ALL_CALLS - 4,  # rt_sigreturn and exit_group do not return
    },
)
lines("Proc/filebyproc.d", "calls", {".* known data": 3, ".* known missing": 2})
lines("Proc/creatbyproc.d", "calls", {".* known made": 1})
lines("Proc/pathopens.d", "calls", {"3 DIR/data": 1, r"\d.*": 1})
lines("Proc/mmapfiles.d", "calls", {"2 known DIR/data": 1, r"\d.*": 1})
lines("Proc/kill.d", "calls", {"PID known 10 PID 0": 3})
lines("Proc/sigdist.d", "calls", {"known known 10 3": 1})
lines("User/setuids.d", "calls", {r"0 7 \d+ PID toolkit ./known calls": 1})
lines("Proc/readbytes.d", "calls", {f"known {READ}": 1})
lines("Proc/writebytes.d", "calls", {f"known {WRITTEN}": 1})
lines("Proc/rwbbypid.d", "calls", {f"PID known R {READ}": 1, f"PID known W {WRITTEN}": 1})
lines("Proc/syscallbyproc.d", "calls", {f"known {ALL_CALLS}": 1})
lines(
    "Proc/sysbypid.d",
    "calls",
    {f"known PID (readch {READ}|writech {WRITTEN}|sysread 5|syswrite 14)": 4},
)
lines(
    "Proc/lastwords known",
    "calls",
    {r"\d+ PID known read 3e8 0": 5, r"\d+ PID known (newfstatat ffffffff 2|setuid 0 0)": 2},
)
lines("Proc/dapptrace -F -p PID", "functions", {r"-> inner\(0x2, .*": 2, "<- inner = .*": 6})
lines("Disk/iofileb.d", "disk", {f"PID known 76 {FILE}": 1})
lines("Mem/pgpginbypid.d", "disk", {"PID known 3": 1})
lines("Mem/pgpginbyproc.d", "disk", {"known 3": 1})
lines("Mem/vmbypid.d", "disk", {"known PID (maj_fault|pgin|pgpgin|fspgin) 3": 4})
lines("System/uname-a.d", "execs", {re.escape(" ".join(" ".join(os.uname()).split())) + ".*": 1})
counted("System/syscallbysysc.d", r"(\w+) (\d+)")
counted("Proc/syscallbypid.d", r"PID known (\w+) (\d+)")
counted("System/topsyscall -C 1", r"(\w+) (\d+)", reports=True)
total("Proc/topsysproc", "calls", r"known (\d+)", ALL_CALLS)
total("Proc/pidpersec.d", "execs", r".*:\d\d [1-9]\d* (\d+)", 3)
total("rwtop -C 1", "calls", r"0 PID \d+ known R (\d+)", READ)
total("rwtop -C 1", "calls", r"0 PID \d+ known W (\d+)", WRITTEN)
total("iotop -C 1", "disk", r"0 PID \d+ known loop\d+ 7 \d+ R (\d+)", 44 * 1024)
total("iotop -C -m DIR/disk 1", "disk", r"0 PID \d+ known loop\d+ 7 \d+ W (\d+)", 32 * 1024)
histogram("Proc/readdist.d", "calls", "known", {512: 5})
histogram("Proc/writedist.d", "calls", "known", {4: 7, 2048: 7})
histogram("Proc/fddist", "calls", "known +P.D: PID", {3: 19})
histogram("Disk/bitesize.d", "disk", r"PID +\S*known.*", {4096: 3, 8192: 4, 16384: 2})
histogram("Disk/seeksize.d", "disk", r"PID +\S*known.*", {0: 4, 64: 2, 512: 2})
histogram("Disk/hotspot.d", "disk", r"Disk: loop\d+ +Major,Minor: 7,\d+", {0: 9})
histogram("Disk/diskhits DIR/disk/file", "disk", r"Size \(KB\),", {4: 3, 8: 4, 16: 2})
lines("Disk/diskhits DIR/disk/file", "disk", {r"(< 0 \S+ 6|255 \S+ 2|306 \S+ 1)": 3})
histogram("Locks/lockbydist.d", "lock", "known", {1 << 28: 1})
columns("iopattern 1", "disk", {"COUNT": 9, "KR": 44, "KW": 32})
columns("System/sar-c.d", "calls", {"scall/s": ALL_CALLS, "sread/s": 5, "wchar/s": WRITTEN})
columns("System/sar-c.d", "execs", {"fork/s": 3, "exec/s": 3})
columns("dvmstat -n known", "disk", {"maj": 12, "fpi": 12, "epi": 0, "sy": 7})
columns("Mem/xvmstat 1", "disk", {"maj": 3, "fpi": 3, "api": 0})
columns("Mem/vmstat-p.d", "disk", {"fpi": 12, "epi": 0, "api": 0})
columns("Apps/httpdstat.d", "web", {"NUM": 4, "GET": 2, "POST": 1, "HEAD": 1, "TRACE": 0})
faults("Mem/minfbypid.d", r"PID known (\d+)")
faults("Mem/minfbyproc.d", r"known (\d+)")
sampled("Cpu/cpuwalk.d", "P.D: PID +CMD: known", 1)
sampled("Kernel/priclass.d", "TS", 110)
sampled("Kernel/pridist.d", "CMD: known +P.D: PID", 110)
CHECKS += [
    Check("procsystime -a -n known", "calls", procsystime),
    Check("hotuser -p PID", "spin", hotuser),
    Check("hotkernel", "kernel", hotkernel),
    Check("iosnoop", "disk", iosnoop),
    Check("Disk/iopending 1", "disk", iopending, reports=True),
    Check(
        "Disk/iofile.d",
        "disk",
        lambda r: within(r.total(rf"PID known (\d+) {FILE}"), 1, r.wall_us - r.cpu_us),
    ),
    Check("Proc/dappprof -ceo -p PID", "functions", dappprof),
    Check("Cpu/loads.d", "execs", loads),
    Check("Mem/vmstat.d", "disk", vmstat, reports=True),
    Check("Proc/threaded.d", "spin", threaded, reports=True),
    Check("Proc/sampleproc", "spin", lambda r: near(int(r.rows(r"PID known (\d+)")[0][0]), 80)),
    Check("Cpu/dispqlen.d", "queue", queue_lengths),
    Check("Cpu/runocc.d", "queue", lambda r: near(r.total(r"1 (\d+)"), 120), reports=True),
    Check("Cpu/xcallsbypid.d", "cross-calls", lambda r: near(r.total(r"PID known (\d+)"), 1000)),
    Check("Locks/lockbyproc.d", "lock", lambda r: near(r.total(r"known (\d+)"), 300e6)),
    Check("Kernel/cswstat.d", "functions", lambda r: near(r.sums("NUM")[0], r.switches), True),
    Check("Apps/weblatency.d", "web", weblatency),
    Check("Kernel/cputimes -a 1", "spin", cputimes, reports=True, whole_host=True),
    Check("Kernel/cpudists -a 1", "spin", cpudists, reports=True, whole_host=True),
]
