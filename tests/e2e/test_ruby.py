"""What is particular to Ruby's frames. test_scripts.py has the rest."""

import re

import pytest

from harness import contains_in_order, functions, run, trace
from shop import QUIET, Shop
from versions import release, releases

DEBIAN = "/usr/bin/ruby"


@pytest.fixture(params=releases("ruby", DEBIAN, "bin/ruby", ["ruby-2.7"]))
def shop(request, tmp_path):
    return Shop(request.param, tmp_path)


def test_frames_are_those_of_rubys_own_report(shop):
    result = trace(*shop.command("rescued"), options=QUIET, env=shop.env)
    report = result.stderr.split("Ruby level backtrace information")[1].split("\n\n")[0]
    told = re.findall(r"^(.*?):(\d+):in [`'](?:[\w:]+[#.])?(.*)'$", report, re.M)
    expected = [(file, int(line), name) for file, line, name in reversed(told)]
    assert shop.frames(result.crash) == expected
    order = ["write_nowhere", "poke", "block in callback", "call_back", "with_block", "callback"]
    assert contains_in_order(functions(result.crash), order)


@pytest.mark.parametrize("lines", [4, 9, 700])
def test_lines_are_right_however_far_into_a_method(shop, lines):
    assert ("long.rb", lines + 2) in [frame[:2] for frame in shop.frames(shop.crash("long", lines))]


def test_api_without_the_gvl_is_the_cause(shop):
    def summary(how):
        return shop.crash(how)["cause"]["summary"]

    assert "called without the GVL: rb_protect()" in summary("without_gvl")
    assert "a thread that is not Ruby's: rb_protect()" in summary("on_own_thread")
    assert "Ruby's API" not in summary("with_gvl_again")


def test_thread_of_another_ractor_has_frames(shop):
    crash = shop.crash("ractor")
    if "ruby-4.0" in shop.program:
        assert shop.names(crash) == [] and "Ruby frames are missing" in str(crash["notes"])
    else:
        assert shop.names(crash) == ["poke", "block in ractor"]


@pytest.mark.parametrize("ruby", [release("ruby-3.4", "bin/ruby")])
def test_stripped_release_that_exports_no_root_gives_a_note(ruby, tmp_path):
    library = ruby.replace("bin/ruby", "lib/libruby.so.3.4")
    run("strip", "-o", tmp_path / "libruby.so.3.4", library)
    command = ["env", f"LD_PRELOAD={tmp_path}/libruby.so.3.4", ruby, "--disable-gems", "-e"]
    crash = trace(*command, "Process.kill(:SEGV, $$); sleep", options=QUIET).crash
    assert not [frame for frame in crash["frames"] if "language" in frame]
    assert [note for note in crash["notes"] if "is a Ruby 3.4 that was stripped" in note]
