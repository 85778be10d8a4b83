"""
The programs of targets/corpus. Each crashes in one way, and its first lines say what the report
must: its `cause`, and perhaps `variable`, `text`, `address`, part of its `message`, and what it
`says`. `flags` are for the compiler.

A system is a set of traits: a C library, a CPU, and perhaps `static` or `signed`.
`// only: glibc, since ...` keeps a program to the systems with that trait, and
`// message on musl: ...` does so for one line, which then takes the place of the plain ones with
its key; `none` leaves that key unchecked.
"""

import os
import re
import subprocess

from harness import TARGETS, Watcher, build

GLIBC = frozenset({"glibc", os.uname().machine})
MUSL = frozenset({"musl", os.uname().machine})
# The last command runs nothing, but its exec shows that the program's records have all come.
RUN_EACH = 'while read -r program; do "$program" </dev/null >/dev/null 2>&1; /bin/true; done'


def expectations(program, system=GLIBC):
    text = (TARGETS / "corpus" / program).read_text()
    lines = re.findall(r"^// (\w+)(?: on (\w+))?: (.*)", text, re.M)
    replaced = {key for key, trait, _ in lines if trait in system}
    return [
        (key, value)
        for key, trait, value in lines
        if (trait in system if trait else key not in replaced) and value != "none"
    ]


def programs_for(system):
    def applies(program):
        lines = expectations(program, system)
        return all(value.split(",")[0] in system for key, value in lines if key == "only")

    names = sorted(path.name for path in (TARGETS / "corpus").iterdir() if path.name[0] != ".")
    return list(filter(applies, names))


def binary_of(program, compiler, *flags, system=GLIBC):
    own_flags = dict(expectations(program, system)).get("flags", "").split()
    return build(f"corpus/{program}", *flags, *own_flags, compiler=compiler)


def check_report(program, crash, system=GLIBC):
    cause = crash["cause"]
    words = "\n".join([cause["summary"], *cause["evidence"], cause["next_step"]])
    assert cause["kind"] == dict(expectations(program, system))["cause"], words
    assert cause["summary"] and cause["evidence"] and cause["next_step"]
    for key, expected in expectations(program, system):
        if key == "says":
            assert expected in words
        elif key == "message":
            assert expected in (cause["message"] or ""), words
        elif key == "address":
            assert crash["fault_address"] == expected
        elif key in ("variable", "text"):
            assert cause[key] == expected, words


class SharedWatch:
    """One watch of a shell that runs programs in turn, which spares a start of faulttrace each."""

    def __init__(self, *options, wrapper=()):
        self.shell = subprocess.Popen(["sh", "-c", RUN_EACH], stdin=subprocess.PIPE, text=True)
        self.watcher = Watcher("--no-probes", *options, "-p", self.shell.pid, wrapper=wrapper)
        self.crashes = {}

    def crash_of(self, binary):
        if binary not in self.crashes:
            seen = len(self.watcher.records)
            print(binary, file=self.shell.stdin, flush=True)
            self.watcher.wait_for("exec", lambda record: record["exe"].endswith("/bin/true"))
            records = self.watcher.records[seen:]
            self.crashes[binary] = [record for record in records if record["type"] == "crash"]
        assert len(self.crashes[binary]) == 1, f"expected one crash: {self.crashes[binary]}"
        return self.crashes[binary][0]

    def close(self):
        self.shell.kill()
        self.shell.communicate()
        self.watcher.finish()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
