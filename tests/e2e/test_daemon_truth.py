"""faulttraced counts exactly, says what it lacks, and keeps no secret that it was asked not to."""

import json
import os
import re
import shutil
import signal
import zlib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from daemons import crashers, enter, run_in
from harness import ROOT, build, copy, eventually, faulttrace, functions, run, stop_all_threads
from harness import trace
from proxies import proxy

pytest_plugins = ["daemon_fixtures"]

KINDS = {
    "range": "uncaught-exception",
    "logic": "uncaught-exception",
    "left": "assertion",
    "right": "assertion",
    "wild": "wild-pointer",
    "text": "text-as-pointer",
}


@contextmanager
def stopped(pid):
    stop_all_threads(pid)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def tally(running, *fields):
    found = Counter()
    for crash in running.ask("list"):
        flat = {**crash, "kind": crash["cause"]["kind"]}
        found[tuple(flat[field] for field in fields)] += crash["count"]
    return found


def top(running, *options):
    result = faulttrace("crashes", "top", "--store", running.store, *options)
    return (result.stdout + result.stderr).decode()


@pytest.fixture
def unit(cgroup):
    (cgroup / "shop.service").mkdir()
    return cgroup / "shop.service"


@pytest.mark.parametrize("how,count", [("together", 1002), ("in-turn", 3000)])
def test_storm_is_counted_exactly_by_unit_signature_kind_and_name(daemon, unit, how, count):
    running, fields = daemon(analysis={"timeout": "10m"}), ("unit", "signature", "kind", "comm")
    running.crash(build("storm.cpp"), "in-turn", 6, count=6, cgroup=unit)
    calm = tally(running, *fields)
    assert {comm: kind for _, _, kind, comm in calm} == KINDS and len(running.ask("top")) == 5
    # On a host with many CPUs, neither keeps up.
    with stopped(running.process.pid if how == "together" else running.worker()):
        run_in(unit, build("storm.cpp"), how, count)
    running.wait_for("crashes_total", count + 6)
    assert running.stop() == 0
    assert tally(running, *fields) == dict.fromkeys(calm, count // 6 + 1)
    lines = [line for line in running.log().splitlines() if " crashed: " in line]
    stood_for = [int((re.findall(r"stands for (\d+)", line) or [1])[0]) for line in lines]
    assert len(lines) < 120 and sum(stood_for) == count + 6


def test_crash_that_did_not_fit_in_the_buffer_has_no_invented_field(daemon, unit):
    running = daemon(watch={"buffer": "1m"})
    with stopped(running.process.pid):
        run_in(unit, crashers(), "loop", 300, 300)
    running.wait_for("crashes_total", 300)
    found = tally(running, "unit", "signal_code", "kind")
    assert found["shop.service", "SEGV_MAPERR", "null-dereference"] > 100
    assert found[None, None, "unknown"] > 0
    assert {key[1:] for key in found} == {("SEGV_MAPERR", "null-dereference"), (None, "unknown")}


def test_smallest_tallies_keep_kinds_apart_and_claim_no_name(daemon):
    running = daemon(store={"max_size": "256k"})
    running.crash(build("storm.cpp"), "in-turn", 120, count=120)
    for number in range(40):
        running.crash(crashers(), "say", f"name-{number}", "same")
    running.crash(crashers(), "bugs", 15, count=15)
    found = tally(running, "kind", "comm")
    assert (found["wild-pointer", "wild"], found["text-as-pointer", "text"]) == (20, 20)
    named = [count for (_, comm), count in found.items() if (comm or "").startswith("name-")]
    assert set(named) == {1} and found["assertion", None] == 40 - len(named) > 0


def stored_bytes(running):
    """Every blob, inflated. Two LEB128 numbers come before its stream."""
    blobs = running.sql("SELECT brief FROM crashes UNION ALL SELECT crash FROM samples")
    heads = re.compile(rb"([\x80-\xff]*[\x00-\x7f]){2}")
    return b"".join(zlib.decompress(blob[heads.match(blob).end() :]) for (blob,) in blobs)


@pytest.mark.kernel
def test_process_that_is_not_dumpable_leaves_frames_and_no_memory(daemon, cgroup, start):
    command = [crashers(), "secret", "hunter2"]
    target = start(*enter(cgroup), *command)
    running = daemon(watch={"probes": "test:text(str)"})
    target.finish()
    running.wait_for("crashes_total", 1)
    (crash,) = running.ask("show", running.ask("list")[0]["id"])
    assert crash["cause"]["kind"] == "assertion" and "fail" in functions(crash)
    assert "was not dumpable" in crash["notes"][-1] and not any(crash["registers"].values())
    assert b"hunter2" not in stored_bytes(running) and "hunter2" not in running.log()
    refused = faulttrace("crashes", "export", crash["id"], "--store", running.store)
    assert refused.returncode == 1 and b"none of its memory was kept" in refused.stderr

    running.crash(crashers(), "say", "open", "dumpable")
    assert "dumpable" in running.ask("list")[0]["cause"]["message"]
    running.reload(store={"keep_undumpable": "yes"})
    running.crash(*command)
    whole = running.ask("list")[0]
    assert "hunter2" in whole["cause"]["message"] and whole["signature"] == crash["signature"]
    assert b"hunter2" in stored_bytes(running)


def test_exception_of_a_process_that_is_not_dumpable_leaves_no_words(daemon):
    running = daemon(watch={"output": "true"})
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0); raise KeyError('hunter' + '2')"
    running.crash("/usr/bin/python3", "-c", script)
    (crash,) = running.ask("show", running.ask("list")[0]["id"])
    assert (crash["cause"]["kind"], functions(crash)[0]) == ("uncaught-exception", "<module>")
    assert (crash["signal_code"], crash["last_output"]) == (None, None)
    assert b"hunter2" not in stored_bytes(running) and "hunter2" not in running.log()


def test_watch_shows_all_of_a_process_that_is_not_dumpable():
    assert "hunter2" in trace(crashers(), "secret", "hunter2").crash["cause"]["message"]


def test_withheld_address_stays_unknown_in_the_store(daemon):
    running = daemon(analysis={"timeout": "10m", "queue": "1m"})
    running.crash(crashers(), "loop")
    with stopped(running.worker()):
        run_in(running.cgroup, "sh", "-c", 'for _ in $(seq 400); do "$0"; done', build("jit.c"))
    running.wait_for("crashes_total", 401)
    (duplicate,) = running.ask("list", "--limit", 1)
    assert "it came in a storm" in duplicate["notes"][-1]
    assert {frame["address"] for frame in duplicate["frames"] if not frame["module"]} == {None}


def test_code_that_was_generated_into_a_file_is_named_from_the_perf_map(daemon, tmp_path):
    running = daemon()
    running.crash(build("jit.c"), "on-disk", tmp_path / "code")
    (crash,) = running.ask("list")
    Path(f"/tmp/perf-{crash['pid']}.map").unlink()
    assert functions(crash)[:2] == ["called_from_jit", "Script::inner"]


@pytest.mark.parametrize("removed", ["", "crashes.db*", "crashes.db", "crashes.db-*"])
def test_store_that_is_removed_is_made_again(daemon, fleet, removed):
    running, kept = daemon(fleet=fleet.section), 2 if removed == "crashes.db-*" else 0
    running.crash(crashers(), "loop", 2, count=2)
    running.wait_for("shipped_crashes_total", 2)
    with stopped(running.process.pid):
        for path in running.store.glob(removed or "*"):
            path.unlink()
        if not removed:
            running.store.rmdir()
    running.crash(crashers(), "loop", 3, count=3)
    running.wait_for("shipped_crashes_total", 5)
    assert "was removed" in running.log() and running.metric("store_removals_total") == (not kept)
    running.close()
    assert running.total() == kept + 3
    assert kept or re.search("The store was removed at .*, with its 2 crashes", top(running))


def test_store_that_cannot_be_made_again_is_an_error_until_it_can(daemon):
    running = daemon()
    with stopped(running.process.pid):
        shutil.rmtree(running.store)
        running.store.touch()
    eventually(lambda: "cannot keep a store" in running.log(), "it has noticed, with no crash")
    running.crash(crashers(), "loop")
    assert running.metric("store_errors_total") and running.metric("unstored_crashes") == 1
    eventually(lambda: "not on disk yet" in running.log(), "the log says where the crash is")
    running.store.unlink()
    running.wait_for("unstored_crashes", 0)
    assert running.total() == 1


def test_top_says_when_crashes_were_evicted(daemon):
    running = daemon(store={"max_size": "256k"})
    running.crash(crashers(), "bugs", 120, count=120)
    words = f"Not counted: {120 - running.total()} crashes from 2"
    assert all(words in top(running, *form) for form in ([], ["--json"], ["--html"]))
    assert "Not counted" not in top(running, "--until", "1h")


def test_top_says_when_the_daemon_was_down(daemon):
    running = daemon()
    running.crash(crashers(), "loop")
    assert "down" not in top(running)
    running.close()
    assert "The daemon is down" in top(running) and "is down" in top(running, "--since", "now")
    assert running.start().stop() == 0
    running.start()
    assert top(running).count("The daemon was down") == 2 and "is down" not in top(running)
    assert "down" not in top(running, "--since", "now")


def test_empty_200_of_a_proxy_is_no_acknowledgement(daemon, fleet):
    def swallow_inserts(body, forward):
        return (200, b"") if body.startswith(b"{") else forward()

    for meddle in (lambda body, forward: (200, b""), swallow_inserts):
        with proxy(fleet.cluster.url, meddle) as url:
            running = daemon(fleet={**fleet.section, "url": url})
            running.crash(crashers(), "loop")
            eventually(lambda: "does not have the rows" in running.log(), "it has checked")
            assert running.metric("outbox_crashes") == 1
            running.close()
    with proxy("", lambda body, forward: (200, b"")) as url:
        for verb in ("top", "list"):
            result = faulttrace("crashes", verb, "--fleet", url)
            assert result.returncode == 1 and b"does not answer as ClickHouse" in result.stderr


def test_exe_matches_through_a_link(daemon, fleet, tmp_path, monkeypatch):
    link = tmp_path / "shop-server"
    link.symlink_to(copy(crashers(), tmp_path, "shop-check"))
    running = daemon(fleet=fleet.section)
    running.crash(link, "loop")
    running.crash(build("simple.c"))
    running.wait_for("outbox_crashes", 0)
    assert len(running.ask("list", "--exe", link.name)) == 1
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for source in (running, fleet):
        assert [len(source.ask("list", "--exe", exe)) for exe in (link, link.name)] == [1, 1]


@pytest.mark.parametrize("text,size", [("1.5G", 3 << 29), ("256Mi", 1 << 28), ("0.5 MiB", 1 << 19)])
def test_size_may_have_a_fraction_or_be_written_as_for_kubernetes(daemon, text, size):
    assert daemon(store={"max_size": text}).metric("store_max_bytes") == size


def test_alerts_fire_on_what_the_daemon_emits(daemon, tmp_path):
    """Scrapes are a minute apart. Between two of them, five crashes and a bad reload happen."""

    def scrape():
        return dict(re.findall(r"^(faulttrace_.*) (\d+)$", running.get("/metrics")[1], re.M))

    running = daemon()
    before = scrape()
    running.crash(crashers(), "loop", 5, count=5)
    running.config.write_text("bad")
    running.reload()
    after = {**scrape(), "faulttrace_start_time_seconds": 0}
    before["faulttrace_start_time_seconds"] = 0
    program = {"exe": Path(crashers()).name}

    def case(quiet, earlier, minute, name, labels, summary):
        values = {key: [earlier.get(key, "_")] * quiet + [after[key]] * 30 for key in after}
        series = [{"series": k, "values": " ".join(map(str, v))} for k, v in values.items()]
        alerts = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}] if labels else []
        check = {"eval_time": f"{minute}m", "alertname": name, "exp_alerts": alerts}
        return {"interval": "1m", "input_series": series, "alert_rule_test": [check]}

    loop = "CrashLoop", {"severity": "page", **program}, f"{program['exe']} keeps crashing on "
    ticket = {"severity": "ticket"}
    new = "NewKindOfCrash", ticket, " had a crash that it has not had before"
    rejected = "FaulttraceConfigRejected", ticket, " still runs its old configuration"
    cases = [case(20, before, 21, *loop), case(20, before, 21, *new)]
    cases += [case(20, before, 35, *rejected), case(20, before, 35, "CrashLoop", None, None)]
    # The crashes came before the first scrape; and long before it.
    cases += [case(1, {}, 2, *loop), case(1, {}, 2, *new), case(20, {}, 21, "CrashLoop", None, "")]
    rules = [str(ROOT / "deploy" / "alerts.yml")]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": rules, "tests": cases}))
    run("promtool", "test", "rules", tmp_path / "test.yml")
