"""Aggregations: their values, dtrace's layout, and that none of their counts is lost."""

import statistics

import pytest

from d_harness import aggregated, begin, command, printed, records_of, run_d
from harness import IN_GUEST, build

pytestmark = pytest.mark.kernel

DELAY = "this->path = strjoin(probefunc, lltostr(timestamp));"  # long enough for a hit

HEADING = "           value  ------------- Distribution ------------- count    "


def rows(output):
    """A histogram's labels and counts."""
    return [(line[:16].strip(), int(line[59:])) for line in output.splitlines() if "|" in line]


def test_each_function_gives_its_value():
    values = [-7, 3, 5_000_000_000, -(2**40), 12]
    functions = ["sum", "avg", "min", "max", "stddev"]
    updates = "".join(f"@{f} = {f}({value});" for value in values for f in functions)
    records = records_of(f"BEGIN {{ {updates} @count = count(); exit(0); }}")
    assert [aggregated(records, f"@{name}")[()] for name in functions + ["count"]] == [
        sum(values),
        int(sum(values) / 5),
        min(values),
        max(values),
        int(statistics.pstdev(values)),
        1,
    ]


def test_default_layout_is_dtraces():
    assert begin(
        '@a["x", 5] = sum(7); @a["y", -6] = sum(2); @b = quantize(5, 3); @b = quantize(0)'
    ) == (
        f"\n  {'y':50}       -6{2:17}\n  {'x':50}        5{7:17}\n\n{HEADING}\n"
        f"              -1 |{'':40} 0        \n"
        f"               0 |{'@' * 10:40} 1        \n"
        f"               1 |{'':40} 0        \n"
        f"               2 |{'':40} 0        \n"
        f"               4 |{'@' * 30:40} 3        \n"
        f"               8 |{'':40} 0        \n"
    )


def test_linear_and_log_linear_buckets():
    linear = "".join(f"@ = lquantize({n}, -10, 20, 10);" for n in (-11, -10, -1, 19, 20, 99))
    assert rows(begin(linear)) == [("< -10", 1), ("-10", 2), ("0", 0), ("10", 1), (">= 20", 2)]
    log_linear = "".join(f"@ = llquantize({n}, 4, 1, 2, 2);" for n in (3, 4, 7, 8, 33, 64))
    assert rows(begin(log_linear)) == [
        ("-4", 0),
        ("abs() < 4", 1),
        ("4", 2),
        ("8", 1),
        ("16", 0),
        ("32", 1),
        (">= 64", 1),
    ]


def test_printa_joins_sorts_and_normalizes():
    output = begin(
        """@a["p"] = sum(30); @a["q"] = sum(10); @b["p"] = max(1); @b["r"] = max(2);
        printa("%s:%@d:%@d ", @a, @b); setopt("aggsortpos", "1"); printa("%s ", @a, @b);
        setopt("aggsortkey"); setopt("aggsortrev"); normalize(@a, 10); printa("%s=%@d ", @a)"""
    )
    assert output == "r:0:2 q:10:0 p:30:1 q p r q=1 p=3 "


def test_printa_clear_and_trunc_act_at_their_place_in_the_script():
    output = begin(
        """@[1] = sum(1); @[2] = sum(2); @[3] = sum(3); printa("%d=%@d ", @); trunc(@, 2);
        @[2] = sum(5); printa("%d=%@d ", @); clear(@); @[3] = sum(1); printa("%d=%@d ", @);
        trunc(@, -1); printa("%d=%@d ", @); trunc(@); printa("%d=%@d ", @)"""
    )
    assert output == "1=1 2=2 3=3 3=3 2=7 2=0 3=1 2=0 "


@pytest.mark.parametrize(
    "reset",
    [
        f"{DELAY} trunc(@);",
        f"}} tick-2ms, END {{ {DELAY} clear(@);",
        f"{DELAY} @[9] = count(); @own = count(); trunc(@own); trunc(@);",
    ],
    ids=["one clause", "two clauses", "own counts"],
)
def test_no_count_falls_between_printa_and_its_reset(reset):
    hits = 1000 if IN_GUEST else 50_000
    records = records_of(
        f"test$target:::count {{ @[arg0 & 3] = count(); }} tick-2ms, END {{ printa(@); {reset} }}",
        *command(build("probes.c"), f"threads={hits}"),
    )
    counts = [record["value"] for record in records if record["type"] == "aggregation"]
    assert sum(counts) == 4 * hits and records[-1]["lost"] == 0


def test_aggregations_by_user_stack_keep_their_place_between_actions():
    update, show = "@[ustack(1)] = sum({});".format, 'printa("%@d ", @);'
    assert begin(f"{update(1)} {show} {update(2)} {show} clear(@); {update(4)} {show}") == "1 3 4 "


def test_keys_beyond_the_kernels_table_are_kept_or_counted():
    result = run_d(
        "-qn",
        "BEGIN { " + "".join(f"@[{n}] = count();" for n in range(20)) + "exit(0); }",
        "-x",
        "aggsize=64",
    )
    assert len(result.out.split()) == 2 * 16 and "4 aggregation drops on CPU" in result.err
    records = records_of(
        'tick-1ms { @[n++] = count(); } tick-1ms /n == 500/ { exit(0); } END { printf("%d", n); }',
        "-x",
        "aggsize=64",
    )
    assert printed(records) == [[500]]
    assert len(aggregated(records)) + records[-1]["lost"] == 500 and len(aggregated(records)) > 16


def test_printa_in_every_firing_sees_each_total_in_turn():
    hits = 200 if IN_GUEST else 20_000
    script = 'test$target:::count { @ = count(); printa("%@d\\n", @); }'
    output = run_d("-qn", script, *command(build("probes.c"), f"fire={hits}")).out
    assert output.split() == [str(n + 1) for n in range(hits)]
