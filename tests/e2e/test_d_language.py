"""What D's expressions, variables and declarations do, and what a fault does to a clause."""

import os
import re

import pytest

from d_harness import begin, output_of, run_d
from harness import IN_GUEST

pytestmark = pytest.mark.kernel

POINT = "struct point { int x; char tag[4]; long y; unsigned low : 3; int high : 9; };"


def test_variables_of_each_scope_hold_scalars_strings_and_structs():
    output = begin(
        """g = 1; self->t = 2; this->c = 3; gs = "g"; self->ts = "t"; this->cs = "c";
        p.x = 4; p.low = 13; p.high = -200; self->p = p; self->p.y = 5; this->p = self->p;
        a[1, "k"] = this->p; a[1, "k"].tag[g] = 'z'; a[2, "k"].x = 6;
        printf("%d %d %d %s %s %s|", g, self->t, this->c, gs, self->ts, this->cs);
        printf("%d %d %d %d|", this->p.x, this->p.y, this->p.low, this->p.high);
        printf("%c %d %d %d", a[1, "k"].tag[1], a[2, "k"].x, a[2, "k"].y, a[3, "k"].x)""",
        POINT + "struct point p; self struct point p; this struct point p;",
    )
    assert output == "1 2 3 g t c|4 5 5 -200|z 6 0 0"


def test_structs_are_laid_out_as_c_lays_them_out():
    sizes = 'printf("%d %d %d", sizeof(struct point), offsetof(struct point, y), sizeof(u_t))'
    assert begin(sizes, POINT + "typedef union { char c[9]; int i; } u_t;") == "24 8 12"


def test_storing_zero_frees_a_dynamic_variable():
    churn = "".join(
        f"a[{n}] = 1; self->s[{n}] = 1; a[{n}] = 0; self->s[{n}] = 0;" for n in range(99)
    )
    assert begin(churn + "trace(a[5])", "", "-x", "dynvarsize=1k") == "0"
    filled = "".join(f"a[{n}] = 1;" for n in range(20))
    result = run_d("-qn", f"BEGIN {{ {filled} exit(0); }}", "-x", "dynvarsize=1k")
    assert result.err == "faulttrace: 4 dynamic variable drops\n"


def test_a_string_that_was_never_set_is_null():
    statements = """self->s = "x"; self->s = 0; g = NULL;
        printf("%d %d %d %d", self->s == NULL, g == NULL, strchr("a", 'b') == NULL,
            self->s == "")"""
    assert begin(statements, "string g;") == "1 1 1 1"


def test_pointers_reach_scratch_arrays_and_the_kernel():
    output = begin(
        """p = (int *)alloca(12); p[2] = 7; *(p + 1) = p[2] + 1; q = &numbers[1]; *q = 9;
        t = (char *)alloca(8); bcopy("abcdef", t, 3); i = 2; grid[i][i - 1] = 5;
        printf("%d %d %d %d %s %d|", p[0], p[1], numbers[1], &p[2] - p, stringof(t), grid[2][1]);
        printf("%d %s", curthread->tgid == curthread->group_leader->pid, curthread->comm)""",
        "int numbers[3]; short grid[3][2];",
    )
    assert output == "0 8 9 2 abc 5|1 faulttrace"


def test_inlines_enums_typedefs_and_translators():
    declarations = """enum { FIRST = 3, SECOND }; typedef unsigned char byte_t;
        inline int twice[int n] = 2 * n; inline string me = execname;
        struct from { int a; }; struct to { long b; string c; }; struct from f; struct to whole;
        translator struct to < struct from s > { b = s.a + 1; c = s.a ? "set" : "unset"; };"""
    output = begin(
        """f.a = twice[SECOND]; whole = xlate <struct to> (f);
        printf("%d %s %d %d %s", xlate <struct to *> (f)->b, whole.c, (byte_t)300,
            PIDTYPE_SID, me)""",
        declarations,
    )
    assert output == "9 set 44 3 faulttrace"


def test_if_records_only_what_ran():
    script = """BEGIN { n = 2; if (n == 1) printf("one"); else if (n == 2) { printf("two"); } }
        BEGIN { if (n == 1) { printf("never"); } } BEGIN { n ? trace("chosen") : 1; exit(0); }"""
    lines = run_d("-n", script).out.splitlines()
    assert [line.split()[2:] for line in lines[1:-1]] == [[":BEGIN", "two"], [":BEGIN", "chosen"]]


def test_an_action_inside_an_expression_records_only_if_it_is_evaluated():
    statements = 'n = 0; n && (printf("%s", "never"), 1); n || (trace("ran"), sizeof(trace(1), 1))'
    assert begin(statements) == "ran"


def test_a_variable_can_be_read_above_its_assignment():
    script = """END /self->name != NULL/ { trace(self->name); } BEGIN /!seen/ {
        seen = 1; self->name = "later"; exit(0); }"""
    assert output_of(script) == "later"


def test_built_in_variables_describe_the_tracer_in_begin(tmp_path):
    output = output_of(
        """BEGIN { printf("%d %d %d %d %s %s:%s:%s:%s %d %d %s",
            pid == $pid, tid == pid, ppid, uid, cwd,
            probeprov, probemod, probefunc, probename, progenyof(ppid), progenyof(-1),
            substr(curpsinfo->pr_psargs, 0, 1)); exit(walltimestamp < timestamp); }""",
        cwd=tmp_path,
    )
    assert output == f"1 1 {os.getpid()} 0 {tmp_path} dtrace:::BEGIN 1 0 /"


def test_pids_are_those_of_the_tracers_namespace():
    script = 'BEGIN { printf("%d %d %d %d", pid, tid, $pid, progenyof(1)); exit(0); }'
    assert output_of(script, wrapper=["unshare", "-pf", "--mount-proc"]) == "1 1 1 1"


def test_numbers_and_addresses_as_text():
    output = begin(
        """p = (uint32_t *)alloca(16); p[0] = htonl(0x20010db8); p[3] = htonl(0x0a000001);
        printf("%s %s %s ", inet_ntoa(p + 3), inet_ntop(AF_INET6, p), link_ntop(ARPHRD_ETHER, p));
        printf("%s %s %d %x ", lltostr(-42), lltostr(255, 16), strtoll("-0x1f", 16), ntohs(0x1234));
        printf("%s %s", cleanpath("/a/./b//../c/"), cleanpath("a/../../b"))"""
    )
    assert output == "10.0.0.1 2001:db8::a00:1 20:01:0d:b8:00:00 -42 0xff -31 3412 /a/c ../b"


def test_printf_conversions():
    output = begin(
        r"""printf("%5d|%-5d|%05d|%+d|%u|%x|%#o|%hhd|%c|%%|", 1, 2, 3, 4, -1, -1L, 8, 257, 65);
        printf("%*s|%-4s|%.2s|%S|%p|%?d|", 3, "a", "b", "cde", "\t\1", 255, 7);
        d = (double *)alloca(8); *(long *)d = 0x3ff8000000000000;
        printf("%.2f|%d|%Y", *d, (uint64_t)-1, 86400L * 180 * 1000000000)"""
    )
    assert re.fullmatch(
        re.escape(
            r"    1|2    |00003|+4|4294967295|ffffffffffffffff|010|1|A|%|  a|b   |cd|\t\001|ff|"
        )
        + r" {15}7\|1\.50\|18446744073709551615\|1970 Jun \d\d \d\d:\d\d:00",
        output,
    )


def test_tracemem_and_print():
    output = begin(
        "p = (struct point *)alloca(24); p->x = 0x41424344; p->high = -1;"
        "tracemem(p, 24, 4); print(p)",
        POINT,
    )
    assert "         0: 44 43 42 41" + " " * 38 + "DCBA\n" in output
    assert re.findall(r"\.\w+ = .*", output) == [".x = (int)1094861636,", ".high = (int)-1,"]


def test_a_fault_aborts_only_its_clause_and_fires_error():
    faults = {
        "trace(*(int *)16)": "invalid address (0x10)",
        "trace(1 / zero)": "divide-by-zero",
        "numbers[zero + 3] = 1": "index out of bounds (3)",
        "*(int *)curthread = 1": "invalid address (0x",
        "((char *)alloca(8))[zero + 8] = 1": "invalid address (0x",
        "alloca(zero + 100000)": "out of scratch space",
        'bcopy("abc", alloca(8), 9)': "invalid size (0x9)",
        "trace(copyinstr(zero))": "invalid address (0x0)",
    }
    clauses = "".join(f'BEGIN {{ printf("lost"); {fault}; }}\n' for fault in faults)
    result = run_d(
        "-qn",
        f"int zero, numbers[3];\n{clauses} "
        'ERROR { printf("%d:%d ", arg2, arg4); } BEGIN { exit(7); }',
        status=7,
    )
    assert result.out == "0:1 1:4 2:11 3:1 4:1 5:5 6:10 7:1 \n"
    lines = result.err.splitlines()
    assert len(lines) == len(faults)
    for number, (line, words) in enumerate(zip(lines, faults.values())):
        start = f"faulttrace: error in dt_clause_{number} for probe ID 1 (dtrace:::BEGIN): {words}"
        assert line.startswith(start) and line.endswith(f", line {number + 2}")


def test_speculations_print_only_when_committed():
    result = run_d(
        "-qn",
        """BEGIN { a = speculation(); b = speculation(); c = speculation(); }
        BEGIN { speculate(a); printf("a "); } BEGIN { speculate(b); printf("b "); }
        BEGIN { speculate(c); printf("c "); } BEGIN { printf("first "); }
        BEGIN { discard(a); commit(b); } BEGIN { trace(speculation()); exit(0); }""",
        "-x",
        "nspec=2",
    )
    assert result.out == "first b 1\n"
    assert result.err == "faulttrace: 1 failed speculation (no speculative buffer available)\n"


def test_a_clause_longer_than_a_bpf_jump_runs():
    count = 30 if IN_GUEST else 700  # an emulated verifier takes a minute over that many
    statements = "".join(f"self->n += {n};" for n in range(count))
    assert begin(statements + "trace(self->n)") == str(sum(range(count)))


def test_ticks_fire_in_order_of_their_times_until_exit():
    script = """tick-20ms { slow++; } tick-5ms /++fast == 18/ { exit(0); }
        END { printf("%d %d", fast, slow); }"""
    assert output_of(script) == "18 4"
