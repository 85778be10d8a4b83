"""D's limits on size, nesting and rate: past one, a quick refusal that names it."""

import re

import pytest

from d_harness import begin, command, run_d
from harness import build, faulttrace_capped


def chain(first, link, count):
    return first + "".join(link.format(n=n, next=n + 1) for n in range(count))


WORK = "more than 2000000 operations"

PAST_A_LIMIT = {
    "size": ("/*" + " " * (5 << 20) + "*/", "at most 4 MiB"),
    "parentheses": ("BEGIN { x = " + "(" * 100_000 + "; }", "nested more than 1000 deep"),
    "statements": ("BEGIN { " + "if (1) " * 100_000 + "; }", "nested more than 1000 deep"),
    "operators": ("BEGIN { x = 1; x = x" + " + x" * 10_000 + "; }", "1000 operators deep"),
    "pointers": ("int " + "*" * 100_000 + "p;", "at most 100 pointers"),
    "typedefs": (chain("typedef int t0;", "typedef t{n} *t{next};", 500), "at most 100 pointers"),
    "anonymous members": (
        chain("union u0 { int x; };", "union u{next} {{ union u{n}; union u{n}; }};", 60),
        "at most 4096 members",
    ),
    "name": ("BEGIN { " + "x" * 2000 + " = 1; }", "at most 1023 characters"),
    "inlines": (
        chain("inline int a0 = pid;", "inline int a{next} = a{n} + a{n};", 60),
        WORK,
    ),
    "translator": (
        "struct s { int m; }; translator struct s < int i > {"
        " m = xlate <struct s> (i).m + xlate <struct s> (i).m; };",
        "1000 operators deep",
    ),
    "joined strings": ("BEGIN { trace(" + f'"{"x" * 10_000}"' * 400 + "); }", WORK),
    "shared operands": (
        "inline int f[int x] = x + x; BEGIN { trace(" + "f[" * 60 + "pid" + "]" * 60 + "); }",
        "more than 400000 instructions",
    ),
    "descriptions": ("BEGIN, " * 10_000 + "END { }", "at most 10000 probe descriptions"),
    "matches": ("syscall::: { }" * 500, "more than 250000 probes"),
    "fbt": ("fbt:::entry { }", "more than 2000 fbt probes"),
    "timers": (chain("", "tick-{next}s {{ }}", 101), "at most 100 timers"),
    "rate": ("tick-2000000000hz { }", "at most 5000 times a second"),
    "total rate": (chain("", "tick-499{n} {{ }}", 6), "25000 times a second in all"),
    "variable": ("char big[2000000000]; BEGIN { }", "may take 16 MiB"),
    "width": ('BEGIN { printf("%99999999999d", 1); }', "width or precision above 65536"),
    "strsize": ("#pragma D option strsize=33k", "from 2 to 32k"),
    "bufsize": ("#pragma D option bufsize=9999999999999999999g", "from 0 to 1g"),
    "kernel memory": (
        "#pragma D option dynvarsize=2g\nBEGIN { a[1] = b[1, 1] = c[1, 1, 1] = 1; exit(0); }",
        "may have 4 GiB",
    ),
    "interrupts off": (
        "#pragma D option ustacksize=1m\nsched:::off-cpu /0 == pid - pid - 1/ { ustack(); }",
        "could keep interrupts off",
    ),
}


def refusal(*arguments):
    result = faulttrace_capped(*arguments)
    assert result.returncode == 1, result.stderr
    return result.stderr.decode()


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_script_past_a_limit_is_refused(limit, tmp_path):
    script, words = PAST_A_LIMIT[limit]
    (tmp_path / "big.d").write_text(script)
    compile_only = [] if limit == "kernel memory" else ["-e"]
    assert words in refusal(*compile_only, "-s", tmp_path / "big.d")


def test_a_table_with_a_case_for_each_system_call_is_within_the_limits():
    names = chain("inline string name[int n] =", ' n == {n} ? "call {n}" :', 470) + '"other";'
    assert begin("n = 469; trace(name[n])", names) == "call 469"


def test_the_preprocessor_is_limited_in_output_time_and_memory(tmp_path):
    script, stand_in = tmp_path / "script.d", tmp_path / "cpp"
    first = f'#define M0 "{"x" * 10_000}"\n'
    script.write_text(chain(first, "#define M{next} M{n} M{n}\n", 40) + "M40\n")
    assert "at most 4 MiB, after -C too" in refusal("-eCs", script)
    stand_in.write_text(
        '#!/bin/sh\necho "BEGIN { trace(\\"$(ulimit -t) $(ulimit -d)\\"); exit(0); }"\n'
    )
    stand_in.chmod(0o755)
    assert run_d("-x", f"cpppath={stand_in}", "-qCs", script).out == f"10 {512 << 10}\n"


def test_print_stops_in_a_type_with_too_many_members():
    unions = chain("union u0 { int x; };", "union u{next} {{ union u{n} a, b; }};", 60)
    script = unions + "BEGIN { p = alloca(4); *(int *)p = 1; print((union u60 *)p); exit(0); }"
    result = faulttrace_capped("-qn", script)
    assert result.returncode == 0 and b" ...\n" in result.stdout


@pytest.mark.kernel
def test_a_firing_with_interrupts_off_ends_when_its_budget_is_spent(cgroup):
    text, part = "a" * 1000, "a" * 500 + "b"
    search = f'{{ printf("%d ", index("{text}", "{part}")); }}'
    result = run_d(
        "-qn",
        f"""proc:::signal-send {{ printf("first "); }} proc:::signal-send {search}
        proc:::signal-send {{ printf("never "); }} END {search}""",
        *("-x", "strsize=1k", "--cgroup", cgroup),
        *command(build("functions.c"), "signal"),
    )
    assert set(result.out.split()[:-1]) == {"first"} and result.out.split()[-1] == "-1"
    assert re.search(r"dt_clause_1 .*signal-send\): too much work for one firing", result.err)
