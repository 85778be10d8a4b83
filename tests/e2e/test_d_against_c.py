"""Seeded random expressions have the values in D that gcc gives them."""

import random
from pathlib import Path

import pytest

from d_harness import output_of
from harness import CROSS_ROOT, IN_GUEST, ROOT, build, run

pytestmark = pytest.mark.kernel

TYPES = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
BINARY = "+ - * & | ^ < <= > >= == != && ||".split()
C_PRELUDE = r"""
#define _GNU_SOURCE
#include <ctype.h>
#include <libgen.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
char *format(const char *f, const char *a, const char *b) {
    char *s; asprintf(&s, f, a, b); return s; }
char *strjoin(char *a, char *b) { return strndup(format("%s%s", a, b), 256); }
char *substr(char *s, int at, int n) { return strndup(s + (at > strlen(s) ? strlen(s) : at), n); }
char *each(int (*f)(int), char *s) { for (char *c = s = strdup(s); *c; c++) *c = f(*c); return s; }
char *lltostr(long long n) { char *s; asprintf(&s, "%lld", n); return s; }
int find(char *s, char *part) { return strstr(s, part) ? strstr(s, part) - s : -1; }
int find_last(char *s, char *part) {
    for (int at = strlen(s); at >= 0; at--) if (!strncmp(s + at, part, strlen(part))) return at;
    return -1;
}
#define index find
#define rindex find_last
#undef toupper
#undef tolower
#undef basename
#define toupper(s) each(toupper, s)
#define tolower(s) each(tolower, s)
#define basename(s) __xpg_basename(strdup(s))
#define dirname(s) dirname(strdup(s))
#define strtok(s, d) strtok(strdup(s), d)
#define COMPARE(a, op, b) (strcmp(a, b) op 0)
"""


def integer(rng, depth):
    """What C leaves undefined is avoided, but for the overflow that -fwrapv defines."""
    if not depth or rng.random() < 0.1:
        if rng.random() < 0.8:
            return f"v{rng.randrange(2 * len(TYPES))}"
        return rng.choice([str(rng.randrange(90)), "0x80000000", "7u", "3L", "-1UL", "'a'"])
    a, b, c = (integer(rng, depth - 1) for _ in range(3))
    return rng.choice(
        [f"({a} {rng.choice(BINARY)} {b})"] * 5
        + [
            f"({a} {rng.choice('/%')} ({b} % 100 {rng.choice(['+ 102', '- 102'])}))",
            f"(({a} ^ v0) {rng.choice(['<<', '>>'])} ({b} & 31))",
            f"({rng.choice('-~!+')} {a})",
            f"(({rng.choice(TYPES)}){a})",
            f"({a} ? {b} : {c})",
        ]
    )


def integer_statements(rng, count):
    for _ in range(count):
        expression = integer(rng, 3)
        yield f'printf("%lld %d\\n", (long long){expression}, (int)sizeof({expression}));'
        variable = f"v{rng.randrange(2 * len(TYPES))}"
        operator = rng.choice(["=", "+=", "-=", "*=", "^=", "|="])
        yield f"{variable} {operator} {integer(rng, 1)} * 77;"
        yield f'printf("%lld\\n", (long long){rng.choice(["{}++", "--{}"]).format(variable)});'


def literal(rng, longest):
    text = "".join(rng.choice("ab/.B ") for _ in range(rng.randrange(longest)))
    return '"' + text + '"'


def string(rng, depth):
    if not depth:
        return literal(rng, 12)
    a, b = string(rng, depth - 1), string(rng, depth - 1)
    search = rng.choice(
        [f"strstr({a}, {literal(rng, 3)})", f"strchr({a}, 'b')", f"strrchr({a}, '/')"]
        + [f"strtok({a}, {literal(rng, 4)})"]
    )
    return rng.choice(
        [
            f"strjoin({a}, {b})",
            f"substr({a}, {rng.randrange(6)}, {rng.randrange(12)})",
            f"{rng.choice(['toupper', 'tolower', 'basename'])}({a})",
            f'dirname(strjoin("{rng.choice(["", "/"])}x", {a}))',
            f"lltostr({rng.randrange(-(2**63) + 1, 2**63) >> rng.randrange(64)}LL)",
            f'({search} == NULL ? "none" : {search})',
        ]
    )


def string_statements(rng, count):
    for _ in range(count):
        a, b = string(rng, 2), string(rng, 1)
        yield f'printf("%s\\n", {a});'
        yield (
            f'printf("%d %d %d %d\\n", (int)strlen({b}), index({a}, {literal(rng, 3)}), '
            f"rindex({a}, {literal(rng, 3)}), COMPARE({a}, {rng.choice(['<', '==', '>='])}, {b}));"
        )


def by_gcc(name, declarations, statements):
    """A guest finds what the host built, or has the host build it for its own CPU."""
    folder = Path("/var/tmp/faulttrace") if CROSS_ROOT else ROOT / "build" / "targets"
    source = folder / f"{name}.c"
    text = f"{C_PRELUDE}{declarations}\nint main(void) {{\n" + "\n".join(statements) + "}\n"
    if CROSS_ROOT or not IN_GUEST:
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
    assert source.read_text() == text
    return run(build(source, "-O0", "-fwrapv", "-fsigned-char")).splitlines()


def by_d(directory, declarations, statements):
    script = directory / "random.d"
    clauses = "".join(f"BEGIN {{ {statement} }}\n" for statement in statements)
    script.write_text(f"#define COMPARE(a, op, b) (a op b)\n{declarations}\n{clauses}")
    return output_of("BEGIN { }", "-C", "-s", script, "-n", "BEGIN { exit(0); }").splitlines()


@pytest.mark.parametrize("seed", range(1 if IN_GUEST else 4))
def test_integer_expressions(seed, tmp_path):
    rng = random.Random(seed)
    declarations = "".join(f"{kind} v{n};" for n, kind in enumerate(TYPES * 2))
    statements = [f"v{n} = {rng.getrandbits(rng.choice([4, 32, 64]))}UL;" for n in range(16)]
    statements += integer_statements(rng, 150)
    expected = by_gcc(f"integers-{seed}", declarations, statements)
    assert len(expected) == 300 and by_d(tmp_path, declarations, statements) == expected


@pytest.mark.parametrize("seed", range(1 if IN_GUEST else 4))
def test_string_expressions(seed, tmp_path):
    statements = list(string_statements(random.Random(seed), 60))
    expected = by_gcc(f"strings-{seed}", "", statements)
    assert len(expected) == 120 and by_d(tmp_path, "", statements) == expected
