"""What makes two groups the same computation, and what does not."""

import pytest

from cinncache.ir.brackets import MAX_DEPTH, PirSyntaxError
from cinncache.ir.computation import read_computation
from cinncache.ir.dims import Renumbering, parse_dim
from cinncache.ir.outlines import outlines_of

T = "tensor<8xf32>"


def fingerprint(*lines):
    return outlines_of({"": "\n".join(lines)})[""].fingerprint


def test_an_ops_second_result_is_not_its_first():
    def using(value):
        return fingerprint(
            f'(%1, %2) = "cinn_op.split" (%0) {{}} : (tensor<16xf32>) -> {T}, {T}',
            f'(%3) = "pd_op.exp" ({value}) {{}} : ({T}) -> {T}',
            f'(%4) = "cinn_op.yield_store" (%3) {{}} : ({T}) -> {T}',
        )

    assert using("%1") != using("%2")


@pytest.mark.parametrize(
    ("function", "commutes"),
    [("Add", True), ("Mul", True), ("Max", True), ("Min", True), ("Broadcast", True), ("Div", False)],
)
def test_order_of_a_dims_terms_matters_only_where_they_do_not_commute(function, commutes):
    def with_terms(terms):
        types = "(tensor<-1x-1xf32>) -> tensor<-1xf32>"
        shapes = f"{{<shape[S0, S1], data[NULL]>}} -> {{<shape[{function}({terms})], data[NULL]>}}"
        return fingerprint(f'(%1) = "cinn_op.reshape" (%0) {{}} : {types} {shapes}')

    assert (with_terms("S0, S1") == with_terms("S1, S0")) == commutes


@pytest.mark.parametrize(
    ("printed", "normal"),
    [
        ("-S5", "-S0"),
        ("Mul(4, S5)", "Mul(S0, 4)"),
        ("Mul(S5, 4, 1 / (8))", "Div(Mul(S0, 4), 8)"),
        ("Mul(Add(S5, 1), 1 / (8))", "Div(Add(S0, 1), 8)"),
        ("Mul(1 / (S5))", "Div(1, S0)"),
    ],
)
def test_dims_have_one_spelling(printed, normal):
    assert Renumbering().dim(parse_dim(printed)) == normal


def test_dims_may_be_nested_up_to_the_limit():
    def nested(depth):
        return parse_dim("Add(1, " * depth + "S0" + ")" * depth)

    assert nested(MAX_DEPTH)[0] == "Add"
    with pytest.raises(PirSyntaxError):
        nested(MAX_DEPTH + 1)


def test_an_inputs_data_is_part_of_the_computation():
    def with_data(data):
        shapes = f"{{<shape[1], data[{data}]>}} -> {{<shape[1], data[NULL]>}}"
        return fingerprint(f'(%1) = "pd_op.cast" (%0) {{}} : (tensor<1xi64>) -> tensor<1xf32> {shapes}')

    assert with_data("3") != with_data("4")


def test_symbols_are_renumbered_in_any_attribute():
    def with_symbol(name):
        shapes = f"{{<shape[{name}], data[NULL]>}} -> {{<shape[{name}], data[NULL]>}}"
        types = "(tensor<-1xf32>) -> tensor<-1xf32>"
        return fingerprint(f'(%1) = "pd_op.exp" (%0) {{size:["{name}"]}} : {types} {shapes}')

    assert with_symbol("S0") == with_symbol("S7")


def test_ordered_fingerprint_covers_every_op():
    def ordered(last):
        lines = [
            f'(%{i + 1}) = "pd_op.{op}" (%{i}) {{}} : ({T}) -> {T}' for i, op in enumerate(["exp", last])
        ]
        text = "\n".join(["Input is 1", "%0 ", *lines, "Output is 2", "%2 %1 "])
        return outlines_of({"": text})[""].ordered

    assert ordered("sin") != ordered("cos")


def test_attribute_with_bare_commas_is_read_back():
    lines = ["in0: f32[8]", "%0 = pd_op.exp(in0) {a=1, b=2, c=3,4} : f32[8]", "return %0"]
    assert read_computation(lines, "stated").nodes[0].attributes == (("a", "1"), ("b", "2"), ("c", "3,4"))
