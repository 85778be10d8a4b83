"""The JSON Schema of the records. parse_records() holds every test's output to it as well."""

import copy
import json
import os
import re
import shutil
import signal

import pytest

from harness import ROOT, UNSANITIZED, Target, Watcher, build, parse_records, run, trace
from record_schema import PUBLISHED, STRICT, shape, validator

TYPES = PUBLISHED["properties"]["type"]["examples"]
SCRIPT = """BEGIN { printf("%d", 1); trace(-1ULL); @["key"] = quantize(5); }
    BEGIN { trace(*(int *)0); } BEGIN { exit(0); } END"""


def output_of(*arguments):
    return parse_records(run(UNSANITIZED, *arguments).encode())


def watched(steps, options, until):
    """What a watch writes of probes.c, which goes through the steps while the watch is stopped."""
    target = Target(build("probes.c"), "wait", *steps)
    watcher = Watcher("-p", target.pid, *options)
    try:
        watcher.pause()
        target.step()
        watcher.resume()
        target.go()
        watcher.wait_for(until)
        return watcher.finish(signal.SIGINT).records
    finally:
        watcher.close()
        target.close()


@pytest.fixture(scope="module")
def plain_build():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harness.FAULTTRACE", UNSANITIZED)
        yield


@pytest.fixture(scope="module")
def records(tmp_path_factory, plain_build):
    store = shutil.copytree(
        ROOT / "tests/fixtures/store-version-1", tmp_path_factory.mktemp("schema") / "store"
    )
    return [
        *trace("sh", "-c", "trap '' USR1; kill -USR1 $$; /bin/true; :").records,
        *trace(build("simple.c")).records,
        *watched(["fire=5000", "wait", "wait"], ["--probe", "test:*", "--buffer", "4k"], "lost"),
        *watched(["wait", f"hot={1 << 40}"], [], "disarmed"),
        *output_of("--json", "-n", SCRIPT),
        *output_of("--json", "-l", "--file", build("simple.c")),
        *output_of("--json", "-l", "-n", "BEGIN"),
        *output_of("stacks", "--json", "-p", os.getpid()),
        *output_of("stat", "--json", "--", "true"),
        *output_of("crashes", "top", "--json", "--store", store),
        *output_of("crashes", "list", "--json", "--store", store),
    ]


def altered(records, kind, path, value):
    """A real record with one field set to a value, or left out for an ellipsis."""
    record = copy.deepcopy(next(record for record in records if record["type"] == kind))
    holder = record
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    if value is ...:
        del holder[path[-1]]
    return record


def test_every_type_of_record_is_written_and_valid(records):
    validator(PUBLISHED).check_schema(PUBLISHED)
    samples = {shape(record): record for record in records}.values()
    assert {record["type"] for record in samples} == set(TYPES)
    for record in samples:
        validator(PUBLISHED).validate(record)
        validator(STRICT).validate(record)


@pytest.mark.parametrize(
    "kind, path, value",
    [
        ("ready", ["type"], ...),
        ("ready", ["time"], "2026-03-01T14:00:00Z"),
        ("exec", ["pid"], "12"),
        ("exit", ["status"], 256),
        ("signal", ["signal"], 10),
        ("signal", ["sender", "comm"], ...),
        ("probe", ["args"], [{}]),
        ("crash", ["signature"], ...),
        ("crash", ["fault_address"], 24),
        ("crash", ["registers", "rip"], "401000"),
        ("crash", ["frames", 0, "line"], "13"),
        ("crash", ["timeline", 0, "pid"], "12"),
        ("crash", ["count"], 1),
        ("counter", ["running"], 1.5),
        ("listed", ["sites"], ...),
        ("aggregation", ["buckets", 0, "count"], "1"),
    ],
)
def test_wrong_record_is_refused(records, kind, path, value):
    assert not validator(PUBLISHED).is_valid(altered(records, kind, path, value))


@pytest.mark.parametrize(
    "kind, path",
    [
        ("ready", ["type"]),
        ("summary", ["new"]),
        ("lost", ["stream"]),
        ("group", ["kind"]),
        ("crash", ["cause", "kind"]),
        ("crash", ["frames", 0, "new"]),
        ("crash", ["timeline", 0, "new"]),
    ],
)
def test_addition_passes_for_a_consumer_and_fails_the_tests(records, kind, path):
    record = altered(records, kind, path, "from-a-later-release")
    validator(PUBLISHED).validate(record)
    with pytest.raises(AssertionError, match="schema.json refuses"):
        parse_records(json.dumps(record).encode() + b"\n")


def test_manual_has_the_schemas_types_and_kinds_and_no_other_field():
    def quoted(text):
        return set(re.findall(r"`([a-z][a-z_-]*)`", text))

    def first_column(page):
        return quoted("".join(re.findall(r"^\|[^|]*", page, re.M)))

    page = (ROOT / "docs/json.md").read_text()
    parts = PUBLISHED["$defs"]
    names = {name for part in parts.values() for name in part.get("properties", ())} | set(TYPES)
    assert set(TYPES) - first_column(page) == set()
    assert first_column(page) - names == set()
    kinds = first_column((ROOT / "docs/causes.md").read_text()) | {"unknown"}
    assert kinds == set(parts["cause_kind"]["examples"])
