"""Slots and remembered stacks save D time. What does not fit them must come out the same."""

import pytest

from d_harness import aggregated, command, records_of
from harness import build


@pytest.mark.kernel
def test_string_keys_stay_apart_whatever_their_length():
    names = ["x" * length + end for length in range(29, 34) for end in "ab"]
    updates = "".join(f'@["{name}"] = sum({n});' for n, name in enumerate(names))
    records = records_of(f"BEGIN {{ {updates} {updates} exit(0); }}")
    assert aggregated(records) == {name: 2 * n for n, name in enumerate(names)}


def test_each_of_more_threads_than_slots_has_its_own_variables():
    records = records_of(
        """alike$target:::set { self->a = arg0; self->b = -arg0; }
        alike$target:::get { @[self->a == arg0, self->b == -arg0, execname] = count(); }
        alike$target:::get { self->a = 0; self->b += arg0; }""",
        *command(build("look_alikes.c"), "threads"),
    )
    assert aggregated(records) == {(1, 1, "look_alikes"): 3000}


def test_each_of_more_sites_and_keys_than_slots_is_itself():
    records = records_of(
        "alike$target:::site { @[arg0, probename] = count(); }",
        *command(build("look_alikes.c"), "sites"),
    )
    assert aggregated(records) == {(n, "site"): 2 for n in range(1280)}


@pytest.mark.kernel
def test_stacks_with_one_pc_and_stack_pointer_keep_their_own_callers():
    records = records_of(
        "alike$target:::leaf { @[copyinstr(arg0), ustack()] = count(); }",
        *command(build("look_alikes.c"), "stacks"),
    )
    seen = [
        (caller, [frame.split("`")[1].split("+")[0] for frame in stack[:4]], count)
        for (caller, stack), count in aggregated(records).items()
    ]
    assert sorted(seen) == [
        (name, ["leaf", "level", name, "stacks"], 100) for name in ("deep", "first", "second")
    ]
