"""Signatures group crashes as a person would."""

import pytest

from go_programs import build_go, deaths, trace_go
from harness import build, copy, functions, run, trace

PYTHON = "/usr/bin/python3"
BUGS = ["bill", "ship", "weigh", "price"]


def crash_of(*command, options=()):
    return trace(*command, options=["--no-probes", *options]).crash


def signature(*command, **options):
    return crash_of(*command, **options)["signature"]


def two_checks(*flags, logger="google"):
    return build("two_checks.cpp", f"-DLOGGER={logger}", *flags)


@pytest.mark.parametrize("logger, flags", [("google", []), ("ours", []), ("ours", ["-s"])])
def test_bugs_behind_one_logger_differ(logger, flags):
    program = two_checks(*flags, logger=logger)
    assert len({signature(program, bug) for bug in BUGS}) == len(BUGS)


@pytest.mark.parametrize("bug", ["bill", "weigh"])
def test_debug_info_makes_no_difference(bug):
    with_info, without = crash_of(two_checks(), bug), crash_of(two_checks("-g0"), bug)
    assert bug == "bill" or {"field", "pack"} <= set(functions(with_info)) - set(functions(without))
    assert with_info["signature"] == without["signature"]


def test_separate_debug_file_makes_no_difference(tmp_path):
    program = copy(two_checks(), tmp_path)
    run("objcopy", "--only-keep-debug", program, tmp_path / "info")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/info", program)
    named = crash_of(program, "weigh")
    (tmp_path / "info").unlink()
    nameless = crash_of(program, "weigh")
    assert "weigh" in functions(named) and "weigh" not in functions(nameless)
    assert named["signature"] == nameless["signature"]


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"]])
@pytest.mark.parametrize("bug", ["bill", "weigh"])
def test_stripped_program_keeps_it_across_a_rebuild(bug, flags):
    first = crash_of(two_checks("-s", *flags), bug)
    second = crash_of(two_checks("-s", "-DFILLER", *flags), bug)
    assert first["former_signatures"] != second["former_signatures"], "the code has not moved"
    assert first["signature"] == second["signature"]


def test_programs_are_told_apart_but_not_their_versions(tmp_path):
    shop, bank, release = [
        signature(copy(two_checks(), tmp_path, name), "weigh")
        for name in ("shop", "bank", "shop-1.4.2")
    ]
    assert shop == release != bank


@pytest.mark.parametrize("flags", [[], ["-Cstrip=symbols"], ["-Cstrip=symbols", "-Cpanic=abort"]])
def test_rust_panics_differ_and_outlast_a_rebuild(flags):
    program = build("two_panics.rs", "-O", *flags)
    rebuilt = build("two_panics.rs", "-O", "--cfg=filler", *flags)
    assert signature(rebuilt, "bill") == signature(program, "bill") != signature(program, "ship")


def test_go_panics_differ_and_need_no_symbols(tmp_path):
    def go_signature(program, how):
        return trace_go(program, how).crash["signature"]

    found = {how: go_signature(deaths(), how) for how in ("index", "divide", "nil", "generic")}
    assert len(set(found.values())) == len(found)
    assert go_signature(build_go("go/deaths.go"), "nil") == found["nil"]
    assert go_signature(copy(deaths(), tmp_path, "other"), "nil") != found["nil"]


def script(folder, name, text):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def test_scripts_under_libffi_differ_by_their_own_frames(tmp_path):
    text = "import ctypes\ndef {0}():\n    ctypes.string_at(8)\n{0}()\n"
    first = crash_of(PYTHON, script(tmp_path, "shop.py", text.format("bill")))
    moved = crash_of(PYTHON, script(tmp_path / "v2", "shop.py", "\n\n" + text.format("bill")))
    others = [
        crash_of(PYTHON, script(tmp_path, name, text.format(function)))
        for name, function in [("shop.py", "ship"), ("bank.py", "bill")]
    ]
    assert moved["signature"] == first["signature"]
    assert len({crash["signature"] for crash in (first, *others)}) == 3
    assert all(crash["former_signatures"] == first["former_signatures"] for crash in others)


def test_exception_goes_by_its_type_and_the_users_frames(tmp_path):
    text = "import json, sys\ndef {0}():\n    json.loads(sys.argv[1])\n{0}()\n"
    bill = script(tmp_path, "shop.py", text.format("bill"))
    ship = script(tmp_path / "other", "shop.py", text.format("ship"))
    crash = crash_of(PYTHON, bill, "x")
    assert crash["signature"] == signature(PYTHON, bill, "  y")
    assert crash["signature"] not in (signature(PYTHON, ship, "x"), signature(PYTHON, bill))
    assert crash["former_signatures"] == []


def test_killed_scripts_are_told_apart(tmp_path):
    text = "import os\nos.kill(os.getpid(), 9)\n"
    names = ["shop.py", "bank.py", "shop.py"]
    shop, bank, again = [signature(PYTHON, "-u", script(tmp_path, name, text)) for name in names]
    assert shop == again != bank
