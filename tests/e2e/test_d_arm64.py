"""What is arm64's alone in D and in probes: its instructions, tags and newer system calls."""

import pytest

from d_harness import aggregated, command, run_d
from harness import build, parse_records, trace

pytestmark = pytest.mark.only_on("aarch64")

RESULTS = "2 5 7 d65f03c0 42 12 3\n"


def program():
    return build("arm64_code.c", "-mbranch-protection=standard")


def run_program(tmp_path, script):
    """The records and the notices. The program's own results must be as they are without probes."""
    result = run_d("--json", "-o", tmp_path / "out", "-n", script, *command(program()))
    assert result.out == RESULTS
    records = parse_records((tmp_path / "out").read_bytes())
    assert [record for record in records if record["type"] == "error"] == []
    return records, result.err


def test_each_form_of_function_returns_once_and_no_probe_harms_it(tmp_path):
    records, notices = run_program(
        tmp_path,
        """pid$target::form_*:entry { @depth[probefunc] = sum(1); }
        pid$target::form_*:return { @depth[probefunc] = sum(-1); @[probefunc, arg0] = sum(arg1); }
        pid$target::form_exclusive:, pid$target::form_constant: /strlen(probename) < 3/ {
            @at[probefunc, probename] = count(); }""",
    )
    assert set(aggregated(records, "@depth").values()) == {0}
    assert aggregated(records) == {
        ("form_landing_pad", 8): 2 + 12,
        ("form_exclusive", 28): 5,
        ("form_page", 12): 7,
        ("form_constant", 8): 0xD65F03C0,
        ("form_switch", 24): 42,
        ("form_tail_call", 12): 11,
    }
    assert set(aggregated(records, "@at")) == {
        *(("form_exclusive", offset) for offset in ("0", "4", "8", "14", "18", "1c")),
        *(("form_constant", offset) for offset in ("0", "8")),
    }
    assert "leaving out 1 " in notices


def test_signed_return_addresses_registers_and_tagged_pointers(tmp_path):
    records, _ = run_program(
        tmp_path,
        """pid$target::signed_inner:entry, pid$target::signed_inner:4,
        pid$target::signed_inner:return, pid$target:libc:getppid:entry {
            @[probefunc, probename, ustack()] = count(); }
        pid$target::signed_inner:entry, pid$target::signed_inner:return {
            @callers[ufunc(ucaller)] = count(); }
        pid$target::signed_inner:entry {
            printf("%d %d %d %d", uregs[R_X0], uregs[R_R0], uregs[R_LR] == ucaller,
                uregs[R_FP] == uregs[R_X29] && uregs[R_SP] <= uregs[R_FP]); }
        test$target:::tagged { this->copy = alloca(4); copyinto(arg0 + 7, 4, this->copy);
            printf("%x %s %s %c", arg0 >> 56, copyinstr(arg0), stringof(copyin(arg0, 3)),
                *(char *)this->copy); }
        test$target:::in_memory { printf("%d", arg0); }""",
    )
    texts = [record["text"] for record in records if record["type"] == "printf"]
    assert texts == ["1 1 1 1", "5a tagged text tag t", "-77"]
    assert aggregated(records, "@callers") == {"arm64_code`signed_outer": 2}
    assert len(aggregated(records)) == 4
    for function, name, stack in aggregated(records):
        names = [frame.split("`")[-1].split("+")[0] for frame in stack]
        callers = names[function != "signed_inner" :][:3]
        assert callers == ["signed_inner", "signed_outer", "main"], (function, name, stack)


def test_a_probes_tagged_pointers_are_followed():
    specs = ["--probe", "test:tagged(strn,int,str)", "--probe", "test:in_memory"]
    result = trace(program(), options=specs)
    assert result.args("tagged") == [["tagged", 6, "tagged text"]]
    assert result.args("in_memory") == [[-77]]


def test_what_the_kernel_does_not_tell_is_said():
    script = """vminfo:::cow_fault, vminfo:::prot_fault, vminfo:::kernel_asflt { @ = count(); }
        syscall::open:entry, syscall::openat:return, syscall::gtime:entry { }"""
    error = run_d("-evn", script).err
    for name in ("cow_fault", "prot_fault", "kernel_asflt"):
        assert error.count(f"vminfo:::{name} never fires: on aarch64") == 1
    assert "open is left to the clauses for openat" in error
    assert "gtime is not Linux's on aarch64" in error
