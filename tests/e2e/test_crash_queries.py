"""crashes top, list, show and export, which a store and the fleet must answer alike."""

import os
import shutil
import subprocess
import tempfile
from datetime import datetime, timedelta, timezone
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import pytest

from daemons import HOSTILE_NAME, HOSTILE_TEXT, Daemon, Fleet, as_text, crashers, crashes
from debugger import assert_same_frames, gdb_on_core
from conftest import cgroup_mount, remove_cgroup
from harness import ROOT, TIMEOUT, build, copy, faulttrace, functions, run

pytest_plugins = ["daemon_fixtures"]

EVERYTHING = "argv timeline registers message variables"


@pytest.fixture(scope="module")
def history(whole_cluster, tmp_path_factory):
    """One bug in two builds, units and hosts; a loop of 18; and a crash full of hostile text."""
    directory, fleet = tmp_path_factory.mktemp("history"), Fleet(whole_cluster)
    whole_cluster.create_table(fleet.database)
    cgroup = Path(tempfile.mkdtemp(prefix="faulttrace-test-", dir=cgroup_mount("cgroup2")))
    web, odd = cgroup / "web.service", cgroup / "o'<i>.service"
    hostile = os.fsencode(directory) + b"/" + HOSTILE_NAME
    os.link(copy(crashers(), directory), hostile)
    running = Daemon(
        directory,
        cgroup,
        watch={"probes": "test:text(str)"},
        store={"host": "alpha"},
        fleet={**fleet.section, "include": EVERYTHING},
    )
    try:
        web.mkdir()
        odd.mkdir()
        running.start().crash(build("simple.c"), cgroup=web)
        running.crash(crashers(), "loop", 18, count=18, cgroup=web)
        running.reload(store={"host": "beta"})
        running.crash(build("simple.c", "-O1"))
        running.crash(hostile, "say", HOSTILE_NAME, HOSTILE_TEXT, cgroup=odd)
        running.wait_for("outbox_crashes", 0)
    finally:
        running.close()
        remove_cgroup(cgroup)
    return SimpleNamespace(
        store=["--store", running.store], fleet=fleet.options, hostile=hostile, rows=fleet.rows()
    )


@pytest.fixture(params=["store", "fleet"])
def source(request, history):
    return getattr(history, request.param)


def build_id(program):
    return run("readelf", "-n", program).split("Build ID: ")[1].split()[0]


def test_top_says_what_since_when_and_in_which_build(source):
    loop, simple, hostile = crashes("top", *source)
    assert [group["count"] for group in (loop, simple, hostile)] == [18, 2, 1]
    assert (simple["type"], simple["kind"], simple["hosts"]) == ("group", "null-dereference", 2)
    assert simple["first"] < loop["first"] < loop["last"] < simple["last"] < hostile["first"]
    assert (simple["first_host"], simple["first_seen"]) == ("alpha", simple["first"])
    assert simple["first_build_id"] == build_id(build("simple.c"))
    assert simple["last_build_id"] == build_id(build("simple.c", "-O1"))
    (later,) = crashes("top", "--host", "beta", "--exe", "simple", *source)
    assert (later["count"], later["first"]) == (1, simple["last"])
    assert later["first_build_id"] == simple["first_build_id"]
    text = faulttrace("crashes", "top", "--limit", 2, *source).stdout.decode()
    assert f"in build {simple['first_build_id'][:12]} of simple" in text
    assert "21 crashes in 3 groups; --limit 0" in text


def test_fleet_and_store_give_the_same_records(history):
    assert crashes("top", *history.fleet) == crashes("top", *history.store)
    shipped, kept = (crashes("list", *where) for where in (history.fleet, history.store))
    # Each invalid byte of a name takes three once it is replaced, and a name has fifteen.
    assert len(kept) == 21 and shipped[1:] == kept[1:]
    assert {**shipped[0], "comm": 0, "timeline": 0} == {**kept[0], "comm": 0, "timeline": 0}


def test_filters(source):
    listed = crashes("list", *source)
    times = [crash["time"] for crash in listed]
    assert times == sorted(times, reverse=True)
    signature = listed[1]["signature"]
    local = datetime.fromisoformat(times[0]).astimezone(timezone(timedelta(hours=5, minutes=30)))
    for options, count in [
        (["--exe", "simple"], 2),
        (["--exe", build("simple.c")], 1),
        (["--exe", "imple"], 0),
        (["--unit", "web"], 19),
        (["--unit", "web.service", "--exe", "crashers"], 18),
        (["--host", "beta"], 2),
        (["--kind", "assertion"], 1),
        (["--signature", signature], 2),
        (["--signature", signature[3:9].upper()], 2),
        (["--since", times[1]], 2),
        (["--until", times[1]], 19),
        (["--since", times[5], "--until", times[2]], 3),
        (["--since", local.isoformat()], 1),
        (["--since", "1h"], 21),
        (["--until", "2 hours ago"], 0),
        (["--since", "yesterday", "--until", "now"], 21),
        (["--exe", "x' OR 1=1 --"], 0),
        (["--host", "%"], 0),
        (["--unit", "\\"], 0),
    ]:
        assert len(crashes("list", *options, *source)) == count, options
        assert sum(group["count"] for group in crashes("top", *options, *source)) == count, options


def test_show_takes_a_unique_prefix_or_a_signature(source):
    listed = crashes("list", *source)
    wanted = listed[-1]
    assert crashes("show", wanted["id"][:8].upper(), *source) == [wanted]
    assert crashes("show", wanted["signature"][:12], *source)[0]["id"] == listed[1]["id"]
    assert "kept in brief" in crashes("show", listed[2]["id"], *source)[0]["notes"][-1]
    text = faulttrace("crashes", "show", wanted["id"], *source).stdout.decode()
    assert "point is NULL" in text and "unit       web.service" in text

    initials = [crash["id"][0] for crash in listed]
    for subject, words in [
        (max(initials, key=initials.count), "more than one id begins with"),
        ("v2-", "more than one signature"),
        ("f" * 16, "has no crash"),
    ]:
        result = faulttrace("crashes", "show", subject, *source)
        assert result.returncode == 1 and words in result.stderr.decode()


def test_export_gives_gdb_a_sample_and_says_where_else_to_look(history, tmp_path):
    listed, core = crashes("list", *history.store), tmp_path / "core"
    assert (
        faulttrace("crashes", "export", listed[-1]["id"], "-o", core, *history.store).stderr == b""
    )
    assert_same_frames(listed[-1], gdb_on_core(build("simple.c"), core)[0])
    whole = core.read_bytes()
    for crash, where, words in [
        (listed[2], history.store, f"export {listed[2]['signature']}"),
        (listed[-1], history.fleet, f"on alpha, run: faulttrace crashes export {listed[-1]['id']}"),
    ]:
        result = faulttrace("crashes", "export", crash["id"], "-o", core, *where)
        assert result.returncode == 1 and words in result.stderr.decode()
    assert core.read_bytes() == whole


def test_hostile_text_stays_text(history, source):
    (crash,) = crashes("list", "--exe", os.fsdecode(HOSTILE_NAME), "--unit", "o'<i>", *source)
    assert crash["argv"][1:] == ["say", as_text(HOSTILE_NAME), as_text(HOSTILE_TEXT)]
    assert crash["exe"] == as_text(history.hostile) and crash["comm"] == as_text(HOSTILE_NAME)
    assert "DROP TABLE crashes; -- </pre><script>" in crash["cause"]["message"]
    assert as_text(history.hostile) in [row["exe"] for row in history.rows]
    for question in (["list"], ["top"], ["show", crash["id"], "--verbose"]):
        text = faulttrace("crashes", *question, *source).stdout.decode()
        assert "<b>\\x1b[1m\\n" in text and "\x1b" not in text and "\x07" not in text


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


def in_chromium(path):
    """The document as the browser has understood it."""
    options = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update""".split()
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    browser = shutil.which("chromium")
    assert browser, "chromium is not on PATH"
    command = [browser, *options, f"--user-data-dir={path}.profile", path.as_uri()]
    return Page(subprocess.run(command, capture_output=True, timeout=TIMEOUT).stdout.decode())


def test_page_has_groups_trends_and_reports_and_nothing_active(source, tmp_path):
    assert faulttrace("crashes", "top", "--html", "-o", tmp_path / "p.html", *source).stderr == b""
    page = in_chromium(tmp_path / "p.html")
    assert "21crashes3groups" in page.text and len(page.all("svg")) == 4
    assert len(page.all("rect")) >= 4 and "point is NULL" in page.text
    assert "</pre><script>alert(1)</script>\\x1b" in page.text and "o'<i>.service" in page.text
    assert not page.all("script") and not page.all("i") and not page.all("link")
    names = {name for _, attributes in page.elements for name in attributes}
    assert not any(name == "src" or name.startswith("on") for name in names)
    targets = {"#" + attributes.get("id", "") for _, attributes in page.elements}
    assert len(page.all("a")) == 3 and {link["href"] for link in page.all("a")} <= targets

    listed = Page(faulttrace("crashes", "list", "--html", *source).stdout.decode())
    assert len(listed.all("pre")) == 21
    assert (
        "No crashes" in faulttrace("crashes", "top", "--html", "--host=x", *source).stdout.decode()
    )


def test_saved_file_can_be_a_page_too():
    saved = ROOT / "tests" / "fixtures" / "version-1.crash"
    assert "read_y" in Page(faulttrace("crashes", "show", saved, "--html").stdout.decode()).text


@pytest.mark.parametrize(
    "arguments,status,words",
    [
        ("", 2, "needs top, list, init, show or export"),
        ("top extra", 2, "unexpected argument 'extra'"),
        ("show", 2, "needs one FILE or ID"),
        ("top --since 2026", 2, "--since needs a time"),
        ("top --since 1h --until 2h", 2, "is not after --since"),
        ("top --kind null-deref", 2, "did you mean null-dereference?"),
        ("top --exe a --exe b", 2, "only once"),
        ("top --json --html", 2, "not both"),
        ("top --store . --fleet http://127.0.0.1:1", 2, "not both"),
        ("top --fleet 127.0.0.1", 2, "must begin with http://"),
        ("top --new", 2, "--new needs --since"),
        ("list --not-kind killed --not-kind kiled", 2, "--not-kind needs a kind of cause"),
        ("top --label k8s.pod.name", 2, "--label needs KEY=VALUE"),
        ("top --label =web", 2, "--label needs KEY=VALUE"),
        ("top --label k8s.pod.name=", 2, "--label needs KEY=VALUE"),
        ("top --dry-run", 2, "is for expire"),
        ("expire --until 90d", 2, "needs --fleet URL"),
        ("expire --fleet http://127.0.0.1:1", 2, "needs --until"),
        ("expire --fleet http://127.0.0.1:1 --until 1d --host a", 2, "no other filter"),
        ("expire --fleet http://127.0.0.1:1 --until 2200-01-01", 2, "in the future"),
        ("init", 2, "needs --fleet URL"),
        ("top --store .", 1, "there is no store in ."),
    ],
)
def test_bad_question_gets_a_clear_error(tmp_path, arguments, status, words):
    result = faulttrace("crashes", *arguments.split(), cwd=tmp_path)
    assert result.returncode == status and words in result.stderr.decode()


def test_output_cannot_overwrite_the_store(history):
    result = faulttrace("crashes", "top", *history.store, "-o", history.store[1] / "crashes.db")
    assert result.returncode == 2 and functions(crashes("list", *history.store)[-1])[0] == "read_y"
