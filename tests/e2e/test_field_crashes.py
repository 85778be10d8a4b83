"""The causes given for deaths of stock programs, after public bug reports: see tests/field."""

import sys

import pytest

import record_schema
from harness import ROOT

sys.path.insert(0, str(ROOT / "tests" / "field"))

import field_cases  # noqa: E402


@pytest.mark.parametrize("case", field_cases.load(), ids=lambda case: case.name)
def test_the_cause_is_never_wrong_and_stays_right(case):
    result = field_cases.score(case)
    allowed = ["right"] if case.score == "right" else ["right", "vague"]
    assert result.verdict in allowed, f"{case.truth}\n{result}"
    record_schema.check(result.crash)
