"""--fail-on-crash, and questions about the folder that --save wrote."""

import shutil

import pytest

from daemons import crashers, crashes
from harness import build, faulttrace, parse_records, trace


@pytest.mark.parametrize(
    "script, plain, failing",
    [("$0; true", 0, 1), ("true", 0, 0), ("$0; exit 3", 3, 3), ("exec $0", 139, 139)],
)
def test_fail_on_crash_changes_only_a_status_of_0(script, plain, failing):
    command = ["sh", "-c", script, build("simple.c")]
    assert trace(*command).status == plain
    assert trace(*command, options=["--fail-on-crash"]).status == failing


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A folder with three crashes of one bug and one of another, and their live records."""
    folder = tmp_path_factory.mktemp("job") / "saved"
    command = ["sh", "-c", '"$0" loop 3; "$1"', crashers(), build("simple.c")]
    return folder, trace(*command, options=["--save", folder]).of("crash")


def test_top_and_list_answer_for_a_folder(job):
    folder, live = job
    groups = crashes("top", folder)
    assert [(group["count"], group["function"]) for group in groups] == [
        (3, "looping_bug"),
        (1, "read_y"),
    ]
    assert crashes("top", "--store", folder) == groups
    listed = crashes("list", folder)
    for shown, record in zip(listed, reversed(live), strict=True):
        assert {key: shown[key] for key in record} == record
    assert crashes("list", folder, "--exe", "simple") == listed[:1]
    assert crashes("list", folder, "--signature", groups[0]["signature"]) == listed[1:]
    assert crashes("show", live[0]["id"][:8], "--store", folder)[0]["frames"] == live[0]["frames"]
    assert b"looping_bug" in faulttrace("crashes", "top", folder).stdout
    assert b"looping_bug" in faulttrace("crashes", "list", folder, "--html").stdout


def test_empty_folder_has_no_crashes_and_a_missing_one_is_an_error(tmp_path):
    result = faulttrace("crashes", "top", tmp_path)
    assert result.returncode == 0 and b"no crashes in" in result.stderr
    result = faulttrace("crashes", "list", tmp_path / "missing")
    assert result.returncode == 2 and b"not a folder" in result.stderr


def test_damaged_file_is_named_and_a_copy_counts_once(job, tmp_path):
    folder = shutil.copytree(job[0], tmp_path / "saved")
    first = next(folder.iterdir())
    shutil.copy(first, folder / "copy.crash")
    (folder / "cut.crash").write_bytes(first.read_bytes()[:100])
    (folder / "notes.txt").write_text("not a crash")
    result = faulttrace("crashes", "list", folder, "--json")
    assert (result.returncode, len(parse_records(result.stdout))) == (1, 4)
    assert b"cut.crash is damaged" in result.stderr and b"notes.txt" not in result.stderr
    assert faulttrace("crashes", "list", folder, "-o", first).returncode == 2
