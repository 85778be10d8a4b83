"""Scripts as editors, web pages and people leave them: the same result, or the cause by name."""

import pytest

from d_harness import output_of, run_d

CLEAN = """#!/usr/bin/faulttrace -s
#pragma D option quiet
#pragma D option strsize=4
// a comment
BEGIN
{
    trace("ab\\
cdef"); /* another */
    exit(0);
}
"""

ALIKE = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(" ", "\t"),
    "no last line end": CLEAN.rstrip(),
    "capitals": CLEAN.replace("option quiet", "OPTION Quiet=YES"),
    "spaces and quotes": CLEAN.replace("strsize=4", "strsize = '4' ;"),
    "comments": CLEAN.replace("quiet", "quiet // as in /usr/*").replace("=4", "=4 /* é\n */"),
    "hash comment": CLEAN.replace("=4", '="4" # bytes'),
}

NAMED = {
    "no-break space": (CLEAN.replace("    exit", "\xa0exit"), ":9:1: U+00A0 is a no-break space"),
    "in a pragma": (CLEAN.replace("D option q", "D\xa0option q"), ":2:10: U+00A0"),
    "quotes": (CLEAN.replace("exit(0)", "trace(“x”)"), "U+201C is a typographic quote"),
    "dash": (CLEAN.replace("exit(0)", "exit(–1)"), "U+2013 is a typographic dash"),
    "joined files": (CLEAN + "\ufeff" + CLEAN, "U+FEFF is a byte order mark"),
    "Windows-1252": (CLEAN.replace("(0)", "(“x”)").encode("cp1252"), "byte 0x93 is not ASCII"),
    "UTF-16": (CLEAN.encode("utf-16"), "save it again as UTF-8"),
    "hash comment": (CLEAN.replace("/* another */", "# another"), "a comment begins with /*"),
    "pragma with no D": (CLEAN.replace("D option q", "option q"), "write #pragma D option"),
    "misspelt option": (CLEAN.replace("strsize", "str_size"), "did you mean strsize?"),
    "fraction": (CLEAN.replace("=4", "=1.5k"), "give a whole number from 2 to 32k"),
    "two options": (CLEAN.replace("=4", "=4; quiet"), "one NAME=VALUE a line"),
}


def save(directory, text):
    (directory / "saved.d").write_bytes(text if isinstance(text, bytes) else text.encode())
    return directory / "saved.d"


@pytest.mark.parametrize("variant", ALIKE)
def test_a_variant_gives_the_same_result(variant, tmp_path):
    script = save(tmp_path, ALIKE[variant])
    assert run_d("-s", script).out == run_d("-Cs", script).out == "abcd\n"


@pytest.mark.parametrize("variant", NAMED)
def test_a_variant_is_refused_with_its_cause(variant, tmp_path):
    text, words = NAMED[variant]
    assert words in run_d("-s", save(tmp_path, text), status=1).err


@pytest.mark.parametrize("size", ["2k", "2K", "2 KiB", '"2 kB"', "0x800", " 2048\r"])
def test_a_size_can_be_spelled_in_many_ways(size):
    script = "BEGIN { trace(sizeof(string)); exit(0); }"
    assert output_of(script, "-x", f"strsize={size}") == "2048"
    assert output_of(f"#pragma D option strsize={size}\n{script}") == "2048"


def test_rates_policies_and_large_sizes_take_any_case():
    options = ["switchrate=10 Hz", "bufpolicy=Ring", "bufsize=256M", "aggsize=256 MiB"]
    pragmas = "".join(f"#pragma D option {option}\n" for option in options)
    assert output_of(pragmas + "BEGIN { trace(1); exit(0); }") == "1"
