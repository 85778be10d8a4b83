"""gdb's opinion of a stack, and its comparison with ours."""

import json
import os
import re

from harness import run

SCRIPT = """
import json
stacks = []
for thread in [gdb.selected_thread(), *gdb.selected_inferior().threads()]:
    thread.switch()
    frames, frame = [], gdb.newest_frame()
    while frame and len(frames) < 200:
        place = frame.find_sal()
        frames.append({"function": frame.name(), "line": place.line or None,
                       "file": place.symtab and place.symtab.filename,
                       "tail_call": frame.type() == gdb.TAILCALL_FRAME,
                       "signal_frame": frame.type() == gdb.SIGTRAMP_FRAME})
        frame = frame.older()
    stacks.append({"tid": thread.ptid[1], "frames": frames})
print("STACKS", json.dumps(stacks))
"""


def gdb_stacks(*arguments):
    """The stack of the thread that stopped, and then that of every thread."""
    output = run(
        "gdb",
        "-nx",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
        "-iex",
        "set auto-load off",
        "-iex",
        "set backtrace past-main on",
        *arguments[:-1],
        "-ex",
        f"python exec({SCRIPT!r})",
        *arguments[-1],
    )
    return json.loads(re.search(r"^STACKS (.*)", output, re.M).group(1))


def gdb_at_fault(*command):
    return gdb_stacks("-ex", "run", ["--args", *command])


def gdb_on_core(program, core):
    return gdb_stacks([program, core])


def last_name(function):
    """Without scopes, template arguments, parameters, or the prefixes of glibc's own aliases."""
    if function is None:
        return None
    function = function.replace("operator()", "call").replace("{{closure}}", "closure")
    function = re.sub(r"\{closure#\d+\}", "closure", function)
    while re.search(r"<[^<>]*>|\([^()]*\)", function):
        function = re.sub(r"<[^<>]*>|\([^()]*\)", "", function)
    function = re.sub(r"::h[0-9a-f]{16}$| const$|::$|\.part.*|_impl$", "", function)
    return re.sub(r"^(__GI_)?_*(libc_)?", "", function.split("::")[-1].split(" ")[-1])


def place_of(frame):
    if frame.get("signal_frame"):
        return "<signal>"
    if not frame["line"]:
        return last_name(frame["function"])
    return last_name(frame["function"]), os.path.basename(frame["file"]), frame["line"]


def assert_same_frames(ours, theirs):
    """
    Besides a script's, we may show two kinds of frame that gdb does not. It hides an inlined
    function at its very first instruction, and it gives up on some tail calls that we can follow.
    """
    expected = [place_of(frame) for frame in theirs["frames"]]
    frames = [frame for frame in ours["frames"] if frame.get("language") in (None, "go")]
    while frames[0]["inlined"] and place_of(frames[0]) != expected[0]:
        del frames[0]
    found = [
        place_of(frame)
        for frame in frames
        if not frame.get("tail_call") or place_of(frame) in expected
    ]
    assert found == expected, f"ours:  {found}\ngdb's: {expected}"
