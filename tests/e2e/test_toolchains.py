"""A little of each command, which `tools/test toolchains` tries on its own build."""

from pathlib import Path

import pytest

import test_doctor
import test_probes
from corpus import SharedWatch, binary_of, check_report
from d_harness import aggregated, command, records_of
from harness import build, eventually, faulttrace, functions, parse_records, trace
from profiles import busy, nearly_all, profile

pytestmark = pytest.mark.toolchains


def test_every_program_loads():
    test_doctor.test_every_program_loads()


def test_probes_have_their_arguments():
    test_probes.check_arguments(build("arguments.c", "-O2"))


def test_crashes_have_their_causes():
    with SharedWatch() as watch:
        for program in ["text_overflow.c", "overflow_in_thread.c", "unloaded_code.c"]:
            check_report(program, watch.crash_of(binary_of(program, "gcc", "-O2")))


def test_crash_has_an_interpreters_frames():
    python = ["/usr/bin/python3", "-c", "import os\ndef stop(): os.abort()\nstop()"]
    crash = trace(*python, options=["--no-probes"]).crash
    assert [frame["function"] for frame in crash["frames"] if "language" in frame] == [
        "stop",
        "<module>",
    ]


def test_d_aggregates_by_a_routines_result():
    script = 'test$target:::count { @[toupper(strjoin("n", lltostr(arg0 % 2)))] = count(); }'
    records = records_of(script, *command(build("probes.c"), "fire=5"))
    assert aggregated(records) == {"N0": 3, "N1": 2}


def test_profile_has_whole_stacks():
    result = profile(busy(), "split", 500)
    assert result.count("churn"), result
    assert nearly_all(result.count("main", "split", "churn"), result.count("churn")), result


def test_stacks_of_a_waiting_process(start):
    target = start(build("simple.c"), "wait")
    eventually(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text(), "it sleeps")
    (record,) = parse_records(faulttrace("stacks", "--json", "-p", target.pid).stdout)
    assert "main" in functions(record["threads"][0])
