"""doctor loads what each command would: shown with copies of faulttrace that have a bad program."""

import re
import struct
from pathlib import Path

import pytest

from harness import FAULTTRACE, copy, faulttrace

BPF_HEADER = re.compile(rb"\x7fELF\x02\x01\x01\0{9}\x01\0\xf7\0")
SYMBOL_TABLE, GLOBAL_FUNCTION, EXIT = 2, 0x12, 0x95
WRITE_TO_FRAME_POINTER = struct.pack("<BBhi", 0xB7, 10, 0, 0)
LINES = [
    "crash capture",
    "USDT probes",
    "faulttraced",
    "D scripts",
    "D's jstack()",
    "the kernel's symbols",
    "sampling",
    "task iterators",
]


def bpf_functions(binary):
    """Each global function of the embedded objects, with its offset in the file."""
    for header in BPF_HEADER.finditer(binary):
        elf = binary[header.start():]
        table, count = struct.unpack_from("<40xQ12xH", elf)
        sections = list(struct.iter_unpack("<4xI16xQQI20x", elf[table:][: 64 * count]))
        _, start, size, names = next(each for each in sections if each[0] == SYMBOL_TABLE)
        for name, kind, section, value in struct.iter_unpack("<IBxHQ8x", elf[start:][:size]):
            if kind == GLOBAL_FUNCTION:
                text = elf[sections[names][1] + name:][:100].split(b"\0")[0].decode()
                yield text, header.start() + sections[section][1] + value


def with_bad_program(function, directory):
    """Its first exit is replaced, as no relocation applies to one."""
    tracer = copy(Path(FAULTTRACE), directory)
    binary = bytearray(tracer.read_bytes())
    (start,) = [at for name, at in bpf_functions(bytes(binary)) if name == function]
    offset = next(at for at in range(start, len(binary), 8) if binary[at] == EXIT)
    binary[offset:offset + 8] = WRITE_TO_FRAME_POINTER
    tracer.write_bytes(binary)
    return tracer


def lines_that_say(answer, report):
    return [line for line in LINES if re.search(rf"^{answer} +{re.escape(line)}", report, re.M)]


@pytest.mark.kernel
def test_every_program_loads():
    result = faulttrace("doctor")
    report = result.stdout.decode()
    assert (lines_that_say("yes", report), result.returncode) == (LINES, 0), report
    assert report.endswith("\nfaulttrace can watch processes here.\n")


@pytest.mark.release_only
@pytest.mark.parametrize(
    "function, refused, lost, command",
    [
        ("on_write", LINES[:3], "every watch", ["--", "true"]),
        ("on_probe", LINES[1:3], "a watch without --no-probes", ["--", "true"]),
        ("on_file_start", ["USDT probes"], "a watch without --no-probes", None),
        ("on_new_program", ["D scripts", "D's jstack()", "sampling"], "faulttrace profile", None),
        ("on_timer", ["sampling"], "faulttrace profile", ["profile", "--", "true"]),
        ("list_sockets", ["task iterators"], "stacks", ["profile", "--wall", "--", "true"]),
        ("find_name", ["the kernel's symbols"], "names in the kernel's stacks", None),
        ("d_strtok", ["D scripts"], "D scripts", ["-n", "BEGIN { strtok(probename, probemod) }"]),
        ("link_walker", ["D's jstack()"], "scripts that call it", None),
    ],
)
def test_program_that_is_refused_gives_no(tmp_path, function, refused, lost, command):
    tracer = with_bad_program(function, tmp_path)
    result = faulttrace("doctor", tracer=tracer)
    report = result.stdout.decode()
    assert (lines_that_say("(no|NO)", report), result.returncode) == (refused, 1), report
    assert re.search(f"will not work: .*{re.escape(lost)}", report)
    assert "faulttrace can watch" not in report
    if command:
        failure = faulttrace(*command, tracer=tracer)
        assert failure.returncode and b"faulttrace doctor" in failure.stderr, failure.stderr
