"""What `diff` concludes from entries that show ops, code, both or neither."""

import pytest

from cinncache.compare.differ import diff_sides
from cinncache.compare.gate import Rules, diff_builds
from cinncache.compare.sides import Side, counted
from cinncache.compare.units import units_of
from cinncache.ir.computation import normalise
from cinncache.ir.groups import parse_group
from cinncache.ir.outlines import outlines_of
from cinncache.model.entries import Entry, Group, Kernel
from cinncache.model.links import Evidence, Link
from tests.groups import Style, chain, print_group

LINK = Link("exact", [Evidence("log", 1, "hash")])


def entry(ops=None, code=None, *, form="G3", outputs=1, groups=1, width=8, program=1):
    """Its name is always that of `exp, sin`."""
    text = ops and print_group(chain(*ops.split(), dims=(width,)), Style(form))
    made = Entry("p", None, "fn_exp_sin_", "compiled", LINK, outline=text and outlines_of({text: text})[text])
    made.served, made.groups_complete = [Group(None, LINK, True) for _ in range(groups)], bool(groups)
    made.hash, made.program = str(made.id), program
    if code:
        parameters = ", ".join(f"float* out{number}" for number in range(outputs))
        source = f"void fn_exp_sin__kernel({parameters}) {{ out0[0] = {code}; }}"
        made.kernels = [Kernel("fn_exp_sin__kernel", None, LINK, source, source)]
    return made


def side(*entries):
    def load(texts):
        return {text: normalise(parse_group(text)) for text in texts if text}

    return counted(Side("side", units_of(entries), load))


def counts(old, new):
    result = diff_sides(side(*old), side(*new))
    lists = {key: len(getattr(result, key)) for key in ("changed", "added", "removed", "unknown")}
    return {key: count for key, count in {"same": result.same, **lists}.items() if count}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([entry("exp sin")], [entry(None, "1")], {"unknown": 2}),
        ([entry("exp sin", "1")], [entry(None, "1")], {"same": 1}),
        ([entry("exp sin", "1")], [entry(None, "2")], {"changed": 1}),
        ([entry("exp sin", "1")], [entry("cos", "2")], {"added": 1, "removed": 1}),
        ([entry("exp sin", "1")], [entry("exp sin", "1"), entry(None, "1")], {"same": 1}),
        ([entry("exp sin", "1")], [entry("exp sin", "1"), entry(None, "2")], {"same": 1, "added": 1}),
        ([entry("exp sin", form="G2")], [entry("exp sin"), entry("exp sin", form="G1")], {"same": 1}),
    ],
)
def test_pairing(old, new, expected):
    assert counts(old, new) == expected


def test_unknown_entries_are_a_difference_without_being_a_change():
    result = diff_sides(side(entry()), side(entry()))
    assert (result.differs, result.has_changes) == (True, False)


@pytest.mark.parametrize(("old", "new", "notes"), [(1, 2, 1), (2, 2, 0), (0, 2, 0), (2, 0, 0)])
def test_reuse_is_noted_only_if_both_counts_are_known_and_differ(old, new, notes):
    result = diff_sides(side(entry("exp sin", groups=old)), side(entry("exp sin", groups=new)))
    assert len(result.reuse) == notes


@pytest.mark.parametrize(
    ("second", "outputs", "count"), [({}, 2, 1), ({}, 1, 2), ({"width": 9}, 2, 2), ({"program": 2}, 2, 2)]
)
def test_entries_count_once_only_if_shuffled_outputs_can_explain_them(second, outputs, count):
    totals = side(*(entry("exp sin", "1", form="G1", outputs=outputs, **own) for own in ({}, second))).totals
    assert (totals.entries, totals.kernels) == (count, count)


@pytest.mark.parametrize(
    ("ops", "form", "groups", "may_vary"),
    [
        ("exp sin", "G1", 2, True),
        ("exp sin", "G1", 1, False),
        ("exp", "G1", 2, False),
        ("exp sin", "G3", 2, False),
    ],
)
def test_count_may_vary_only_where_the_order_of_outputs_is_hidden(ops, form, groups, may_vary):
    assert side(entry(ops, form=form, groups=groups)).totals.may_vary == may_vary


def test_limit_on_kernels_says_when_a_count_is_not_sure():
    whole = [entry("exp sin", "1")]
    partial = [*whole, entry("exp sin", form="G1", groups=2, width=9)]
    hints = diff_builds(side(*whole), side(*partial), Rules({"kernels": 0})).hints
    assert [hint.split(":")[0].split(",")[0] for hint in hints] == [
        "the number of kernels may vary from run to run",
        "side does not show every entry's kernels",
    ]
