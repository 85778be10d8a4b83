"""What the daemon sends, as read by OpenTelemetry's and Sentry's own libraries."""

import json
import subprocess
import uuid
from pathlib import Path

import pytest

from daemons import HOSTILE_NAME, HOSTILE_TEXT, crashers, sections_for
from harness import build
from versions import FOLDER

pytest_plugins = ["daemon_fixtures"]
pytestmark = pytest.mark.versions

EVERYTHING = "argv timeline registers message variables output"


def read_as(protocol, request):
    command = [FOLDER / "protocols/bin/python", Path(__file__).with_name("protocol_checks.py")]
    result = subprocess.run([*command, protocol], input=request.body, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return json.loads(result.stdout)


@pytest.mark.parametrize("include", ["none", EVERYTHING])
def test_logs_are_canonical_otlp_with_conventional_names(daemon, receivers, include):
    collector = receivers[0]
    running = daemon(**sections_for(collector, include=include, environment="test"))
    running.crash(crashers(), "say", HOSTILE_NAME, HOSTILE_TEXT)
    running.crash(crashers(), "threaded", 3, count=3)
    running.wait_until_sent(collector)
    assert len(collector.accepted()) == 4
    for request in collector.requests:
        read = read_as("otlp", request)
        assert read["canonical"] == json.loads(request.body)
        assert {name.split(".")[0] for name in read["unconventional"]} == {"faulttrace"}


@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-Wl,--build-id=0x0123456789abcdef"])
def test_sentry_names_the_frames_from_the_debug_images(daemon, receivers, linking):
    sentry = receivers[1]
    running = daemon(**sections_for(sentry, include=EVERYTHING))
    running.crash(build("crashers.c", linking), "say", HOSTILE_NAME, HOSTILE_TEXT)
    running.wait_until_sent(sentry)
    read = read_as("sentry", sentry.requests[0])
    assert read["event"] == sentry.accepted()[0] and uuid.UUID(read["event"]["event_id"])
    ours = [name for name in read["names"] if name in ("abort", "fail", "main", "_start")]
    assert ours[-3:] == ["fail", "main", "_start"], read["names"]
