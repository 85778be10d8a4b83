#!/usr/bin/python3 -B
"""Scores the causes that $FAULTTRACE, or else build/faulttrace, gives for the cases. Run as root.

It exits with 1 if any is wrong.
"""

import argparse
import re
import statistics
import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import field_cases  # noqa: E402


def record(table, verdicts):
    text = table.read_text()
    for name, verdict in verdicts.items():
        row = rf'(^\[cases\.{re.escape(name)}\]$.*?^score = )"\w+"'
        text = re.sub(row, rf'\1"{verdict}"', text, count=1, flags=re.MULTILINE | re.DOTALL)
    table.write_text(text)


def score_all(cases):
    verdicts, totals = {}, defaultdict(Counter)
    for case in cases:
        result = field_cases.score(case)
        verdicts[case.name] = result.verdict
        totals[case.set][result.verdict] += 1
        print(f"{result.verdict}  {case.name} ({case.source})")
        if result.verdict != "right":
            print(f"       truth: {case.truth}")
        print(textwrap.indent(str(result), " " * 7), flush=True)
    print()
    for name, count in totals.items():
        print(
            f"{name}: {count['right']} right, {count['vague']} vague, {count['wrong']} wrong, "
            f"of {count.total()} ({count['right'] / count.total():.0%} right)"
        )
    return verdicts


def is_steady(case, runs):
    """Whether it dies as labelled 19 times in 20, usually within 2 s, and always within 300 MB."""
    with field_cases.prepared(case) as new_folder:
        ends, times, sizes = zip(*(field_cases.run_bare(case, new_folder()) for _ in range(runs)))
    end, count = Counter(ends).most_common(1)[0]
    seconds = statistics.median(times)
    steady = end in case.ends and count >= 0.95 * runs and seconds < 2 and max(sizes) < 300e6
    print(
        f"{'steady' if steady else 'UNSTEADY':8} {case.name:28} {end!s:8} {count}/{runs}  "
        f"{seconds:.2f} s (at most {max(times):.2f})  {max(sizes) / 1e6:.0f} MB",
        flush=True,
    )
    return steady


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help="only these cases")
    parser.add_argument("--table", type=Path, default=field_cases.TABLE, help="another table")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record", action="store_true", help="write the verdicts into the table")
    mode.add_argument(
        "--bare", type=int, metavar="RUNS", help="check that the cases die, without faulttrace"
    )
    options = parser.parse_args()
    cases = field_cases.load(options.table)
    if unknown := set(options.names) - {case.name for case in cases}:
        parser.error(f"{options.table} has no case {', '.join(sorted(unknown))}")
    cases = [case for case in cases if not options.names or case.name in options.names]
    if options.bare:
        return not all([is_steady(case, options.bare) for case in cases])
    verdicts = score_all(cases)
    if options.record:
        record(options.table, verdicts)
    return "wrong" in verdicts.values()


if __name__ == "__main__":
    sys.exit(main())
