"""
What each script on a runtime's probes must print. In each language, outer() calls middle() twice,
which computes for 30 ms and calls inner() three times, which sleeps for 20 ms.
"""

import re
from dataclasses import dataclass

from toolkit_run import HERE, Check, Judge, Result, near, same, within

CALLS = {"outer": 1, "middle": 2, "inner": 6}
MIDDLE = [("->", "middle", 1), *[("->", "inner", 2), ("<-", "inner", 2)] * 3, ("<-", "middle", 1)]
FLOW = [("->", "outer", 0), *MIDDLE * 2, ("<-", "outer", 0)]
CHECKS: list[Check] = []


def having(*patterns: str) -> Judge:
    return lambda r: r.has(*patterns)


@dataclass
class Language:
    work: str
    prefix: str  # of its scripts' paths
    file: str
    owner: str  # what comes before a function's name
    arguments: str = ""  # for the scripts that print only the top few

    def add(self, script: str, judge: Judge, arguments: str = "", reports: bool = False) -> None:
        CHECKS.append(Check(f"{self.prefix}_{script}.d {arguments}", self.work, judge, reports))

    def value(self, r: Result, name: str) -> int:
        return int(r.rows(rf"(?:{self.file}|PID) \w+ {self.owner}{name} (\d+)")[0][0])

    def counts(self, r: Result) -> None:
        same({name: self.value(r, name) for name in CALLS}, CALLS)

    def times(self, r: Result) -> dict[str, int]:
        self.counts(r)
        inclusive = {name: self.value(r.after("nclusive"), name) for name in CALLS}
        own = self.value(r.after("xclusive"), "outer")
        within(inclusive["outer"] - inclusive["middle"] - own, -2, 2)
        return inclusive

    def calltime(self, r: Result) -> None:
        times = self.times(r)
        within(times["inner"], 120000, times["middle"] - 59000)
        within(times["outer"], 180000, r.wall_us)

    def cputime(self, r: Result) -> None:
        times = self.times(r)
        within(times["inner"], 1, 15000)
        near(times["middle"] - times["inner"], 62000)

    def distributions(self, r: Result) -> dict[str, dict[int, int]]:
        found = {name: r.after("nclusive").buckets(f", {self.owner}{name}") for name in CALLS}
        same({name: sum(found[name].values()) for name in CALLS}, CALLS)
        return found

    def calldist(self, r: Result) -> None:
        found = self.distributions(r)
        same(min(found["inner"]), 16384)
        within(min(found["outer"]), 131072, r.wall_us)

    def cpudist(self, r: Result) -> None:
        found = self.distributions(r)
        within(max(found["inner"]), 0, 4096)
        within(min(found["outer"]), 32768, 65536)

    def flow(self, r: Result) -> None:
        pattern = rf"(?m)(?:^.*[^ ])( +)(->|<-) {self.owner}(outer|middle|inner)$"
        found = [(m[2], m[3], m.start(2) - m.start()) for m in re.finditer(pattern, r.text)]
        same([step[:2] for step in found], [step[:2] for step in FLOW])
        same([(step[2] - found[0][2]) // 2 for step in found], [step[2] for step in FLOW])

    def timed_flow(self, r: Result, delta: str) -> None:
        """`delta` finds the microseconds since the line before."""
        self.flow(r)
        inside = r.after("outer\n")
        inside.text = inside.text.rsplit("outer\n", 1)[0]
        within(inside.total(delta), 175000, r.wall_us)

    def flowtime(self, r: Result) -> None:
        self.timed_flow(r, r".* (\d+) (?:->|<-) .*")

    def flowinfo(self, r: Result) -> None:
        self.timed_flow(r, r"\d+ PID\S* (\d+) .*")
        source = (HERE / self.file).read_text().splitlines()
        first = next(n for n, line in enumerate(source, 1) if " inner" in line)
        r.has(rf".* {self.file}:({first}|{first + 1}) \w+ -> {self.owner}inner", times=6)

    def syscolors(self, r: Result) -> None:
        thread = r.rows(r"\d+ (PID\S*) .*-> \S*outer")[0][0]
        r.text = "".join(line for line in r.text.splitlines(True) if f" {thread} " in line)
        self.timed_flow(r, r"\d+ PID\S* (\d+) .*")
        sleeps = r"-> \S*inner\n(?:(?!.*inner).*\n)*.*-> (?:clock_nanosleep|futex|ppoll)\n"
        same(len(re.findall(sleeps, r.text)), 6)

    def syscalls(self, r: Result) -> None:
        same({n: r.total(rf".* {self.owner}{n} (\d+)") for n in CALLS}, CALLS)
        sleeps = r.total(r".* syscall (?:clock_nanosleep|futex|ppoll) (\d+)")
        within(sleeps, 6, 200 if self.work == "java" else 6)


PYTHON = Language("python", "Python/py", "known.py", "")
PHP = Language("php", "Php/php", "known.php", "")
RUBY = Language("ruby", "Ruby/rb", "known.rb", "Object::")
JAVA = Language("java", "Java/j", "Known.java", r"shop/Known\.", "1000")

for each in PYTHON, PHP, RUBY, JAVA:
    for judge in each.calltime, each.cputime, each.calldist, each.cpudist:
        each.add(judge.__name__, judge, each.arguments)
    each.add("flow", each.flow)
    each.add("flowtime", each.flowtime)
    each.add("syscolors", each.syscolors, "-p PID")
    each.add("syscalls", each.syscalls, "" if each is PHP else "-p PID")
    if each is not JAVA:
        each.add("flowinfo", each.flowinfo)
        rows = [f"{each.file} (Object )?{name} {count}" for name, count in CALLS.items()]
        each.add("funccalls", having(*rows))
for each in PYTHON, PHP:
    each.add("who", having(f"PID 0 9 {HERE / each.file}"))


def python_stacks(r: Result) -> None:
    for line in 21, 22:
        stack = rf"inner .*:8\)\n.*`middle .*:17\)\n.*`outer .*:{line}\)\n(?:.*`.*\n)*"
        same(r.buckets(stack), {524288: 3})


def profile(r: Result, rate: int) -> None:
    stacks = re.findall(r"(?s)(.*?)\n +(\d+)\n", r.after("sampled stacks").text)
    in_middle = sum(int(count) for frames, count in stacks if "middle" in frames)
    within(in_middle, 0.06 * rate * 0.4, 0.06 * rate * 1.7)


def ruby_calls(r: Result) -> None:
    RUBY.counts(r)
    r.has("known.rb obj-new Thing 6", ". obj-free Thing 6", ". gc begin 1")
    r.has("known.rb raise ArgumentError 1", "known.rb rescue - 1")


def ruby_lines(r: Result) -> None:
    same([r.total(rf"known.rb:{line} (\d+)") for line in (5, 6, 7, 11, 21)], [6, 6, 6, 2, 1])


def ruby_stat(r: Result) -> None:
    same(r.sums("METHOD/s", "RAIS/s", "RESC/s", "GC/s"), [12, 1, 1, 1])  # two methods of GC
    within(r.sums("OBJNEW/s")[0], 12, 15)


def java_calls(r: Result) -> None:
    JAVA.counts(r)
    r.has("PID oalloc shop/Thing 6", "PID cload shop/Late 1", "PID thread helper 1")


def java_stat(r: Result) -> None:
    same(r.sums("THREAD/s", "GC/s"), [1, 1])
    within(r.sums("EXCP/s")[0], 50, 55)  # the class loader asks too


PYTHON.add("malloc", lambda r: same(r.buckets("py, inner, .*")[524288], 6), "-p PID")
PYTHON.add("mallocstk", python_stacks, "-p PID")
PYTHON.add("profile", lambda r: profile(r, 1001), "-p PID")
RUBY.add("calls", ruby_calls)
RUBY.add("lines", ruby_lines)
RUBY.add("who", lambda r: within(r.total(rf"PID 0 (\d+) {HERE}/known.rb"), 29, 30))
RUBY.add("malloc", lambda r: same(r.buckets("known.rb, objnew, String")[524288], 6), "-p PID")
RUBY.add("objnew", having("known.rb Thing 6", "known.rb String 6"))
RUBY.add("objcpu", lambda r: same(sum(r.buckets("Thing").values()), 6))
RUBY.add("stat", ruby_stat, reports=True)
JAVA.add("calls", java_calls)
JAVA.add("classflow", JAVA.flow, "shop/Known")
JAVA.add("methodcalls", having(*(f"PID {n} shop/Known.{name}" for name, n in CALLS.items())))
JAVA.add("package", having("PID 1 shop"))
JAVA.add("profile", lambda r: profile(r, 101), "-p PID")
JAVA.add("thread", having(r".* PID/\d+ => helper", r".* PID/\d+ <= helper"))
JAVA.add("who", having("PID 0 5 java -Xint .*"))
JAVA.add(
    "events",
    having("PID thread-sleep-begin 6", "PID gc-begin 1", "PID CallStaticVoidMethod-entry 5"),
)
JAVA.add("stat", java_stat, reports=True)
