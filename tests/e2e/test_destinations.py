"""OTLP, Sentry and the webhook: what each is sent, and how each one's answers are taken."""

import base64
import json
import re
import threading
import time
from email.utils import formatdate

import pytest

from daemons import HOSTILE_NAME, HOSTILE_TEXT, SECRET, Answer, Hook, crashers, enter, sections_for
from harness import eventually, functions, run

pytest_plugins = ["daemon_fixtures"]


def answer_in_turn(receiver, *answers):
    """These, and from then on success."""
    left = list(answers)
    receiver.answer = lambda _: left.pop(0) if left else Answer()


def stored_counts(running):
    return {crash["id"]: crash["count"] for crash in running.ask("list")}


def test_each_gets_the_crash_in_its_own_form(daemon, receivers):
    collector, sentry, hook = receivers
    sections = sections_for(*receivers)
    sections["otlp"]["environment"] = sections["sentry"]["environment"] = "staging"
    running = daemon(**sections, store={"host": "web-1"})
    running.crash(crashers(), "loop", 1)
    running.wait_for("exported_crashes_total", 3)
    (crash,) = running.ask("list")
    top = crash["frames"][0]
    assert [len(each.requests) for each in receivers] == [1, 1, 1]
    assert [running.export_metric("exported_crashes_total", r.name) for r in receivers] == [1] * 3

    (record,), request = collector.accepted(), collector.requests[0]
    assert (request.path, request.headers["Content-Type"]) == ("/v1/logs", "application/json")
    assert record["body"] == {"stringValue": "crashers crashed: null-dereference in looping_bug"}
    assert {
        "log.record.uid": crash["id"],
        "faulttrace.signature": crash["signature"],
        "exception.type": "null-dereference",
        "process.pid": str(crash["pid"]),
        "code.line.number": str(top["line"]),
        "host.name": "web-1",
        "service.name": "crashers",
        "deployment.environment.name": "staging",
    }.items() <= record.items()
    assert record["exception.stacktrace"].startswith(f"#0 looping_bug at {top['file']}:")
    assert functions(json.loads(record["faulttrace.report"])) == functions(crash)

    (event,), request = sentry.accepted(), sentry.requests[0]
    assert request.path == "/api/7/envelope/" and "Authorization" not in request.headers
    assert f"sentry_key={SECRET}" in request.headers["X-Sentry-Auth"]
    assert event["fingerprint"] == [crash["signature"]] and event["environment"] == "staging"
    (exception,) = event["exception"]["values"]
    frames = exception["stacktrace"]["frames"][::-1]
    assert [frame.get("function") for frame in frames] == functions(crash)
    assert (frames[0]["lineno"], frames[0]["in_app"]) == (top["line"], True)
    assert exception["mechanism"]["meta"]["signal"]["name"] == "SIGSEGV"
    assert top["build_id"] in [image["code_id"] for image in event["debug_meta"]["images"]]

    (message,), request = hook.accepted(), hook.requests[0]
    assert request.path == f"/hooks/{SECRET}?thread=1"
    assert request.headers["Idempotency-Key"] == f'"{crash["id"]}"'
    assert re.match(r"New crash of `crashers`.* on `web-1`\n```\nnull-deref", message["text"])
    assert "#0 looping_bug at" in message["text"] and crash["id"] in message["text"]
    assert message["new"] and functions(message["crash"]) == functions(crash)


def test_one_that_hangs_or_is_down_delays_no_other_and_loses_nothing(daemon, receivers):
    collector, sentry, hook = receivers
    released = threading.Event()
    collector.answer = lambda _: Answer() if released.is_set() else released.wait() and None
    sentry.stop()
    running = daemon(**sections_for(*receivers))
    try:
        running.crash(crashers(), "bugs", 5, count=5)
        running.wait_until_sent(hook)
        eventually(lambda: collector.requests and "cannot reach" in running.log(), "both fail")
        assert running.export_metric("export_waiting_crashes", "otlp") == 5
        assert running.export_metric("export_waiting_crashes", "sentry") == 5
        running.close()
    finally:
        released.set()
    sentry.start()
    running.start().wait_until_sent(*receivers)
    for each in receivers:
        assert each.counts() == stored_counts(running) and len(each.accepted()) == 5
    assert collector.requests[1].body == collector.requests[0].body


def test_loop_that_is_folded_while_they_are_down_arrives_with_its_counts(daemon, receivers):
    for each in receivers:
        each.stop()
    running = daemon(**sections_for(*receivers), store={"max_size": "256k"})
    running.crash(crashers(), "loop", 300, count=300)
    for each in receivers:
        each.start()
    running.reload()
    running.wait_until_sent(*receivers)
    for each in receivers:
        assert sum(each.counts().values()) == 300 and len(each.counts()) < 300


@pytest.mark.parametrize("failure", [None, 429, 502, 503, 504, 307, "page"])
def test_request_is_repeated_as_it_was_after_a_passing_failure(daemon, receivers, failure):
    answer = Answer(200, b"<html>Log in") if failure == "page" else None
    if isinstance(failure, int):
        answer = Answer(failure, headers={"X-Sentry-Rate-Limits": "0.1:error:key"})
    # A hook may answer with anything.
    tried = receivers[:2] if failure == "page" else receivers
    for each in tried:
        answer_in_turn(each, answer)
    running = daemon(**sections_for(*tried))
    running.crash(crashers(), "loop", 1)
    running.wait_until_sent(*tried)
    for each in tried:
        first, second = each.requests
        assert first.body == second.body
        assert running.export_metric("export_errors_total", each.name) == 1
    eventually(lambda: running.log().count("shipping to http") == len(tried), "it says so")


@pytest.mark.parametrize("status", [400, 401, 404, 413, 500])
def test_refused_crash_blocks_no_other_and_waits_for_a_reload(daemon, receivers, status):
    # Only OTLP forbids repeating what got a 500.
    tried = receivers[:1] if status == 500 else receivers
    for each in tried:
        answer_in_turn(each, Answer(status, b'{"message": "not today"}'))
    running = daemon(**sections_for(*tried))
    running.crash(crashers(), "bugs", 1)
    running.wait_for("export_refused_crashes", len(tried))
    running.crash(crashers(), "loop", 1)
    running.wait_for("exported_crashes_total", len(tried))
    assert [len(each.requests) for each in tried] == [2] * len(tried)
    said = f"answered {status}{'' if status == 401 else ': not today'}\n"
    assert running.log().count(said) == len(tried) == running.log().count("is set aside")
    running.reload()
    running.wait_until_sent(*tried)
    for each in tried:
        assert each.counts() == stored_counts(running) and len(each.requests) == 3


def test_otlp_batch_is_halved_if_too_large_and_never_repeated_if_taken_in_part(daemon, receivers):
    collector = receivers[0]
    partly = {"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": "too old"}}
    collector.stop()
    collector.answer = lambda request: (
        Answer(413) if len(collector.ids(request)) > 2 else Answer(body=json.dumps(partly).encode())
    )
    running = daemon(**sections_for(collector, url=collector.url + "/prefix/v1/logs/"))
    running.crash(crashers(), "loop", 9, count=9)
    collector.start()
    running.reload()
    running.wait_until_sent(collector)
    statuses = [request.status for request in collector.requests]
    assert 413 in statuses and len(collector.accepted()) == len(collector.counts()) == 9
    assert running.metric("export_discarded_crashes_total") == statuses.count(200)
    notice = f"1 of the crashes for {collector.url} had to be discarded: too old"
    assert running.log().count(notice) == 1
    assert {request.path for request in collector.requests} == {"/prefix/v1/logs"}


def test_pause_that_a_server_asks_for_is_kept_through_a_reload(daemon, receivers):
    collector, sentry, hook = receivers
    later = []

    def throttle_until_a_date(_):
        if later:
            return Answer()
        later.append(True)
        return Answer(503, headers={"Retry-After": formatdate(time.time() + 3, usegmt=True)})

    collector.answer = throttle_until_a_date
    limits = "3600:transaction;session:key, 1.5:default;error:project:quota"
    answer_in_turn(sentry, Answer(200, headers={"x-sentry-rate-limits": limits}))
    answer_in_turn(hook, Answer(429, headers={"Retry-After": "2"}))
    running = daemon(**sections_for(*receivers))
    running.crash(crashers(), "bugs", 2, count=2)
    eventually(lambda: all(each.requests for each in receivers), "each has answered")
    running.reload()
    running.wait_until_sent(*receivers)
    for each in receivers:
        assert each.requests[1].time - each.requests[0].time >= 1.5, each.name
        assert each.counts() == stored_counts(running) and len(each.accepted()) == 2


def test_hook_is_told_of_each_new_signature_once_and_not_of_the_past(daemon, receivers):
    hook = receivers[2]
    running = daemon()
    running.crash(crashers(), "bugs", 1, 100)
    answer_in_turn(hook, Answer(503))
    running.reload(webhook={"url": hook.url, "text_only": "true", "interval": "1ms"})
    running.crash(crashers(), "loop", 20, count=20)
    running.wait_until_sent(hook)
    assert running.stop() == 0
    running.start().crash(crashers(), "loop", 2, count=2)
    running.crash(crashers(), "bugs", 2, 100, count=2)
    running.wait_until_sent(hook)
    loop, bug = hook.accepted()
    assert list(loop) == ["text"] and "looping_bug" in loop["text"]
    assert running.ask("list")[0]["id"] in bug["text"]
    running.wait_for("exported_crashes_total", 1)


def test_queue_follows_a_corrected_url_and_ends_with_its_section(daemon, receivers):
    collector, sentry, _ = receivers
    collector.stop()
    running = daemon(otlp={"url": collector.url}, webhook={"url": collector.url})
    running.crash(crashers(), "loop", 1)
    del running.sections["webhook"]
    running.reload(otlp={"url": sentry.url})
    running.wait_until_sent(collector)
    assert collector.ids(sentry.requests[0]) == list(stored_counts(running))
    assert "[webhook] is no longer configured, so it will not get the 1 crash " in running.log()
    assert running.sql("SELECT name FROM exporters") == [("otlp",)]


def test_memory_stays_on_the_host_unless_it_is_included(daemon, receivers, start):
    watch = {"probes": "test:text(str)", "output": "true"}
    running = daemon(watch=watch, **sections_for(*receivers))
    # Only a group's first five are samples, which alone have the output.
    parts = ["none", "output", "argv", "timeline", "message", "registers"]
    for history, include in enumerate(parts):
        target = start(*enter(running.cgroup), crashers(), "say", "name", "in-message", "in-argv")
        # The probe is armed some time after the exec; a reload arms it before it returns.
        running.reload(watch={"history": history + 8}, **sections_for(*receivers, include=include))
        target.finish()
        running.wait_for("crashes_total", history + 1)
        running.wait_until_sent(*receivers)
        crash = running.ask("show", running.ask("list")[0]["id"])[0]
        secrets = {
            "argv": "in-argv",
            "timeline": '"args":["in-message"]',
            "registers": crash["registers"]["rsp"],
        }
        for each in receivers:
            sent = each.requests[-1].body.decode().replace('\\"', '"')
            assert [part for part, word in secrets.items() if word in sent] == [include] * (
                include in secrets
            ), each.name
            assert ("in-message" in sent) == (include not in ("none", "registers")), include


def test_keys_are_sent_and_never_logged(daemon, tmp_path, receivers):
    collector, sentry, _ = receivers
    pem, login, headers = (tmp_path / name for name in ("server.pem", "login", "headers"))
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-keyout", pem, "-out", pem)
    receivers.append(hook := Hook(certificate=pem))
    login.write_text("me:my-password\n")
    headers.write_bytes("\ufeff# ours\r\nX-Key:  my-api-key \r\n\r\nX-Team=a=b\r\n".encode())
    echoes = {
        collector: lambda request: request.headers["X-Key"],
        sentry: lambda request: request.headers["X-Sentry-Auth"],
        hook: lambda request: f"Cannot POST {request.path}",
    }
    for each, echo in echoes.items():
        each.answer = lambda request, echo=echo: Answer(400, echo(request).encode())
    sections = sections_for(*echoes)
    sections["otlp"]["headers_file"] = headers
    sections["webhook"].update(credentials_file=login, ca_file=pem)
    running = daemon(**sections)
    running.crash(crashers(), "loop", 1)
    running.wait_for("export_refused_crashes", 3)
    for each in echoes:
        each.stop()
    running.reload()
    eventually(lambda: running.log().count("cannot reach") == 3, "each has failed")
    sent = collector.requests[0].headers
    assert (sent["X-Key"], sent["X-Team"]) == ("my-api-key", "a=b")
    assert base64.b64decode(hook.requests[0].headers["Authorization"][6:]) == b"me:my-password"
    told = running.log() + running.get("/metrics")[1]
    assert told.count("answered 400\n") == 3 and not re.search(f"{SECRET}|my-pass|my-api", told)


def test_text_from_a_target_stays_text(daemon, receivers):
    collector, sentry, hook = receivers
    chat = b"```\n<!channel> <http://x|y> @all " + HOSTILE_TEXT + "é".encode() * 3000
    running = daemon(**sections_for(*receivers, include="message argv"))
    running.crash(crashers(), "say", HOSTILE_NAME, chat)
    running.wait_until_sent(*receivers)
    assert "<!channel>" in collector.accepted()[0]["exception.message"]
    assert "<!channel>" in sentry.accepted()[0]["extra"]["message"]
    text = hook.accepted()[0]["text"]
    before, block, after = text.split("```")
    assert "‹!channel›" in block and "@" not in before + after and before.count("`") % 2 == 0
    assert not re.search("[<>\0-\t\x0b-\x1f]", text) and len(text) < 2000


def test_ignored_kind_is_counted_but_neither_stored_nor_sent(daemon, receivers):
    running = daemon(watch={"ignore": "Assertion, trap"}, **sections_for(*receivers))
    running.crash(crashers(), "bugs", 2, count=2)
    running.crash(crashers(), "loop", 1)
    running.wait_until_sent(*receivers)
    (kept,) = running.ask("list")
    assert kept["cause"]["kind"] == "null-dereference" and "assertion" not in running.log()
    assert all(each.counts() == {kept["id"]: 1} for each in receivers)
    assert running.metric("ignored_crashes_total") == 2
    metrics = running.get("/metrics")[1]
    by_kind = re.findall(r'by_kind_total{exe="crashers",.*kind="(.*)"} (\d+)', metrics)
    assert by_kind == [("null-dereference", "1"), ("assertion", "2")]
    assert running.metric("program_crashes_total") == 3
    running.reload(watch={"ignore": "trap"})
    running.crash(crashers(), "bugs", 1)
    assert running.total() == 2
