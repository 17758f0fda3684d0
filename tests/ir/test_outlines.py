"""How a group is described in one line."""

import pytest

from cinncache.ir.outlines import outlines_of
from tests.groups import Style, chain, print_group


def description(text):
    return outlines_of({"": text})[""].description


@pytest.mark.parametrize("style", [Style(), Style("G1", old=True)], ids=["stated", "yield_store"])
@pytest.mark.parametrize(("ops", "words"), [(["exp"], "exp: 1 op"), (["exp", "scale"], "exp, scale: 2 ops")])
def test_description_names_and_counts_the_ops_that_compute(style, ops, words):
    assert description(print_group(chain(*ops), style)) == f"{words} on f32[S0, 768]"


def test_cinn_op_beside_a_decomposed_op_counts_as_part_of_it():
    text = print_group(chain("erf", "scale", "sin"))
    text = text.replace("{stop_gradient", '{comp_op_name:"pd_op.gelu",stop_gradient', 1)
    assert description(text) == "gelu, sin: 3 ops on f32[S0, 768]"
