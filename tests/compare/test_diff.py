import random
import re
from dataclasses import replace

import pytest

from cinncache.ir.brackets import PirSyntaxError
from cinncache.ir.computation import normalise
from cinncache.ir.differences import compare, kinds_of
from cinncache.ir.groups import parse_group
from tests.conftest import save
from tests.groups import Step, Style, chain, change, print_group, random_group, with_step
from tests.logs import Log, save_two_releases

KINDS = ["dtype", "shape", "attribute", "wiring", "ops"]
LISTS = ("changed", "regrouped", "added", "removed", "unknown")


def build(name, groups, era="B", style=None, order=None):
    log = Log(era, salt=name)
    served = log.program(groups, style or Style(), order)
    save(name, log)
    return [item.host for item in served]


def differences(old, new):
    found = compare(*(normalise(parse_group(text)) for text in (old, new)))
    return kinds_of(found), [difference.text for difference in found]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(12))
def test_a_random_change_comes_back_as_that_change(cli, seed, kind):
    rng = random.Random(seed)
    groups = [random_group(rng) for _ in range(6)]
    old = build("old", groups)
    new = build("new", [change(rng, groups[0], kind), *groups[1:]], "C", order=rng.sample(range(6), 6))
    answer = cli.json("diff", "old", "new", status=1)
    (found,) = answer["changed"]
    assert found["old"]["host_function"] == old[0]
    assert found["new"]["host_function"] == new[0]
    assert found["kinds"] == [kind]
    assert answer["same"] == 5
    assert [answer[key] for key in LISTS[1:]] == [[]] * 4


@pytest.mark.parametrize("seed", range(12))
def test_a_reshuffled_build_is_no_change(cli, seed):
    rng = random.Random(seed)
    groups = [random_group(rng) for _ in range(8)]
    build("old", groups, "A", Style("G2", old=True))
    build("new", rng.sample(groups * 2, 16), rng.choice("BC"), Style(symbol_offset=5, first_id=1))
    answer = cli.json("diff", "old", "new")
    assert answer["same"] == 8
    assert [answer[key] for key in LISTS] == [[]] * 5


@pytest.mark.parametrize("kind", ["dtype", "batch"])
def test_hundreds_of_siblings_each_find_their_own_partner(cli, kind):
    groups = [chain("exp", "add", dims=(8, width)) for width in range(100, 400)]
    changed = [
        replace(g, dtype="f16") if kind == "dtype" else replace(g, dims=(16, g.dims[1])) for g in groups
    ]
    old, new = build("old", groups), build("new", changed[::-1])[::-1]
    pairs = {
        (c["old"]["host_function"], c["new"]["host_function"])
        for c in cli.json("diff", "old", "new", status=1)["changed"]
    }
    assert pairs == set(zip(old, new, strict=True))


def test_changes_across_two_releases(cli):
    builds = save_two_releases()
    answer = cli.json("diff", *builds, status=1)
    assert [found["details"][0] for found in answer["changed"]] == [
        "op 4 cinn_op.scale: scale 0.2 -> 0.166667",
        "input 0: f32 -> f16",
    ]
    assert [(len(item["old"]), len(item["new"])) for item in answer["regrouped"]] == [(1, 2)]
    assert [
        (len(item["old"]), len(item["new"]))
        for item in cli.json("diff", *builds[::-1], status=1)["regrouped"]
    ] == [(2, 1)]
    assert "-in0: f32[S0, 768]\n" in cli("diff", *builds, "--verbose").out
    assert cli("diff", *builds, "--format", "markdown").out.startswith("**1 same, 2 changed, 1 regrouped")


def test_half_the_ops_in_common_is_no_pair(cli):
    build("old", [chain("exp", "sin", "cos", "abs")])
    build("new", [chain("exp", "sin", "log", "erf")])
    answer = cli.json("diff", "old", "new", status=1)
    assert [len(answer[key]) for key in LISTS] == [0, 0, 1, 1, 0]


def test_weak_likeness_to_two_groups_is_no_pair(cli):
    build("old", [chain("exp", "sin", "cos", "abs", "log")])
    build("new", [chain("exp", "sin", "cos", "erf", "tanh"), chain("sqrt", "floor", "cos", "abs", "log")])
    answer = cli.json("diff", "old", "new", status=1)
    assert [len(answer[key]) for key in LISTS] == [0, 0, 2, 1, 0]


def test_change_in_reuse_is_noted_and_is_no_difference(cli):
    build("old", [chain("exp")])
    build("new", [chain("exp")] * 3)
    outcome = cli("diff", "old", "new")
    assert outcome.status == 0
    assert "1 -> 3" in outcome.out


def test_group_whose_partner_may_be_a_cut_record_is_unknown_and_not_removed(cli):
    long = chain(*["exp"] * 170, dims=(8,))
    build("old", [chain("sin"), long], style=Style(annotate_static=False))
    build("new", [chain("sin"), long], style=Style(bookkeeping=f'struct_name:"{"x" * 200}"'))
    answer = cli.json("diff", "old", "new", status=1)
    assert answer["same"] == 1
    assert [len(answer[key]) for key in LISTS] == [0, 0, 0, 0, 2]


def test_equal_hashes_without_ops_cannot_be_compared(cli):
    log = Log("C")
    log.program([chain("exp")])
    save("a.log", "".join(record for record in log.records if "lowering group" not in record))
    assert "GLOG_vmodule" in cli.error("diff", "a.log", "a.log")


def test_inserted_op_is_no_change_of_its_twins_attribute_or_of_wiring():
    old = chain("exp", "scale", "add")
    new = with_step(chain("exp", "scale", "scale", "add"), 1, Step("scale", (2,), 3))
    assert differences(print_group(old), print_group(new)) == (["ops"], ["op 1 cinn_op.scale: added"])


def test_swapped_operands_of_other_shapes_are_wiring():
    text = '(%0) = "pd_op.divide" (%1, %2) {{}} : (tensor<{}xf32>, tensor<{}xf32>) -> tensor<8xf32>'
    assert differences(text.format(8, 1), text.format(1, 8))[0] == ["wiring"]


def test_other_axis_is_an_attribute_although_shapes_follow():
    text = '(%0) = "cinn_op.reduce_sum" (%1) {{axis:[{}]}} : (tensor<8x4xf32>) -> tensor<{}xf32>'
    assert differences(text.format(0, 4), text.format(1, 8))[0] == ["attribute"]


def test_new_rank_is_a_shape_although_the_last_axis_has_another_number():
    old, new = (print_group(chain("reduce_sum", dims=dims)) for dims in [(8, 64), (2, 4, 64)])
    assert differences(old, new)[0] == ["shape"]


@pytest.mark.parametrize(
    ("text", "values", "kind"),
    [
        (
            '(%0) = "pd_op.cast" (%1) {{dtype:{0}}} : (tensor<8xf32>) -> tensor<8x{0}>',
            ("f16", "bf16"),
            "dtype",
        ),
        ('(%0) = "pd_op.full" () {{shape:[{0}]}} : () -> tensor<{0}xf32>', (4, 8), "shape"),
    ],
)
def test_change_that_starts_inside_the_group(text, values, kind):
    assert differences(*(text.format(value) for value in values))[0] == [kind]


@pytest.mark.parametrize("seed", range(60))
def test_several_changes_come_back_as_all_their_causes(seed):
    rng = random.Random(seed)
    kinds = [kind for kind in KINDS[:4] if rng.random() < 0.6]
    old = new = random_group(rng)
    for kind in kinds:
        new = change(rng, new, kind)
    assert differences(print_group(old), print_group(new))[0] == kinds


@pytest.mark.parametrize("seed", range(20))
def test_any_edit_of_a_print_is_a_difference_exactly_if_it_changes_the_fingerprint(seed):
    rng = random.Random(seed)
    text = print_group(random_group(rng, 5), Style("G2"))
    old = normalise(parse_group(text))
    for token in re.finditer(r"%\d|S\d|f32|bf16|\d+", text):
        other = {"%": f"%{rng.randrange(5)}", "S": f"S{rng.randrange(3)}", "f": "f64", "b": "f64"}.get(
            token[0][0], "7"
        )
        try:
            new = normalise(parse_group(text[: token.start()] + other + text[token.end() :]))
        except PirSyntaxError:  # a value is now defined twice, or after its use
            assert token[0].startswith("%") or text[token.start() - 1] == "%"
            continue
        assert bool(compare(old, new)) == (old.fingerprint() != new.fingerprint()), (old.lines(), new.lines())


def test_operands_of_two_shapes_that_swap_places_are_a_change_of_wiring():
    row, matrix = "tensor<8xf32>", "tensor<4x8xf32>"
    line = '(%2) = "pd_op.subtract" (%0, %1) {{}} : ({}, {}) -> tensor<4x8xf32>\n'
    assert differences(line.format(row, matrix), line.format(matrix, row))[0] == ["wiring"]
