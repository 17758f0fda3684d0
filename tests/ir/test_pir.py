import contextlib
import random

import pytest

from cinncache.ir.brackets import PirSyntaxError, read_list
from cinncache.ir.computation import normalise
from cinncache.ir.dims import Renumbering, parse_attribute_dim, parse_dim
from cinncache.ir.groups import parse_group
from cinncache.ir.ops import parse_op
from tests.groups import Style, chain, print_group, random_group


def test_op_line_with_everything():
    op = parse_op(
        r'(%2, %3) = "pd_op.x" [id:12] (%arg_0 {stop_gradient:true}, <<NULL VALUE>>) '
        r'{key:<a:CPU|b:Undefined(Any)>,name:"a, \"b\" -> {(Int64)",n:[(Int64)1,(Int64)2],'
        r"p:(pd_op.Place)Place(cpu)} : (builtin.tensor<-1x4xf32>, <<NULL TYPE>>) -> "
        r"tensor<b>, vec[gpu_tensor<2xf16>,gpu_tensor<3xf16>] {<shape[Mul(S0, 2), 4], data[NULL]>,} -> {,}"
    )
    assert op.name == "pd_op.x"
    assert op.op_id == 12
    assert op.results == ("%2", "%3")
    assert op.operands == ("%arg_0", "<<NULL VALUE>>")
    assert op.attribute("name") == 'a, "b" -> {(Int64)'
    assert [op.attribute(key) for key in ("key", "n", "p")] == [
        "<a:CPU|b:Undefined(Any)>",
        "[1,2]",
        "Place(cpu)",
    ]
    assert str(op.operand_types[0]) == "f32[Mul(S0, 2), 4]"
    assert list(map(str, op.result_types)) == ["b[]", "vec[f16,f16][2, |, 3]"]


@pytest.mark.parametrize(
    ("line", "operands", "opens_region"),
    [
        ('() = "cf.yield" (%1) {} : (tensor<2xf32>) -> ', ("%1",), False),
        ('() = "cf.yield" (%1) {} : (tensor<2xf32>) ->', ("%1",), False),
        (r'() = "a.b" (%1) {path:"C:\"} : (tensor<2xf32>) ->', ("%1",), False),
        ('(%1) = "a.b" () {} : () -> tensor<2xf32> { (shape[2], data[NULL]) }', (), False),
        ('() = "a.b" (%1) {} : (tensor<2xf32>) ->  {  }', ("%1",), False),
        ('(%4, %5) = "pd_op.while" [id:29] (cond=%3, inputs=%1, %0) { ', ("%3", "%1", "%0"), True),
        ('(%14) = "pd_op.if" (%13) {stop_gradient:[true]} -> tensor<2x3xf32> {', ("%13",), True),
        (" (%1) = cinn_op.group () -> pd_op.tensor<64x128xf32> {", (), True),
    ],
)
def test_other_op_forms(line, operands, opens_region):
    op = parse_op(line)
    assert op.operands == operands
    assert op.opens_region == opens_region


def test_division_has_one_spelling():
    dims = [
        parse_dim("Mul(S4, 1 / (2))"),
        parse_dim("Div(S9, 2)"),
        parse_attribute_dim('["Mul","S1",["Reciprocal",2]]'),
    ]
    assert [Renumbering().dim(dim) for dim in dims] == ["Div(S0, 2)"] * 3


def random_item(rng, depth=0):
    if depth > 5 or rng.random() < 0.4:
        return rng.choice(["a", "-1", "x -> y", '"q,(]"', r'"\""', "1e-06"])
    opener, closer = rng.choice(["()", "[]", "{}", "<>"])
    return opener + ",".join(random_item(rng, depth + 1) for _ in range(rng.randrange(3))) + closer


@pytest.mark.parametrize("seed", range(5))
def test_lists_split_only_on_their_own_commas(seed):
    rng = random.Random(seed)
    for _ in range(200):
        items = [random_item(rng) for _ in range(rng.randrange(5))]
        text = f"({', '.join(items)})"
        assert read_list(text + " rest)") == (items, len(text))


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_print_never_parses_as_a_whole_one(seed):
    text = print_group(random_group(random.Random(seed), 4))
    for end in range(text.rindex("%") + 1):
        with pytest.raises(PirSyntaxError):
            parse_group(text[:end])


@pytest.mark.parametrize("seed", range(5))
def test_damaged_prints_raise_only_syntax_errors(seed):
    rng = random.Random(seed)
    parsed = 0
    for _ in range(300):
        text = list(print_group(random_group(rng)))
        text[rng.randrange(len(text))] = rng.choice(
            ['"', "(", "]", "{", ">", ",", "%", "-", "\n", "", "\u00b2"]
        )
        with contextlib.suppress(PirSyntaxError):
            parsed += bool(normalise(parse_group("".join(text))).fingerprint())
    assert 0 < parsed < 300


@pytest.mark.parametrize("nest", ["[" * 9000 + "]" * 9000, "(" * 9000, '"' + "\\" * 9000, "<[" * 4000])
def test_deep_nesting_is_refused(nest):
    with pytest.raises(PirSyntaxError):
        parse_op(f'(%1) = "a.b" () {{k:{nest}}} : () -> tensor<f32>')


@pytest.mark.parametrize("dim", ["-" * 9000 + "S0", "Add(1, " * 3000 + "1" + ")" * 3000])
def test_deep_dims_are_refused(dim):
    with pytest.raises(PirSyntaxError):
        parse_op(f'(%1) = "a.b" () {{}} : () -> tensor<-1xf32> {{}} -> {{<shape[{dim}], data[NULL]>}}')


@pytest.mark.parametrize("form", ["G2", "G3"])
@pytest.mark.parametrize(
    ("clean", "damaged"),
    [
        ("cinn_op.scale", "cinn_op.sc45%|ale"),
        ("bias_after", "bias_loss 3after"),
        ("scale:0.5", "scale:0.step 105"),
        ("-> tensor<", "-> tenloss 3sor<"),
    ],
)
def test_other_text_inside_an_op_line_is_refused(form, clean, damaged):
    with pytest.raises(PirSyntaxError, match="other text"):
        parse_group(print_group(chain("scale"), Style(form)).replace(clean, damaged))


@pytest.mark.parametrize(("results", "operands"), [("%1, %2", "%0"), ("%1", "%0, %2")])
def test_value_without_a_type_is_refused(results, operands):
    with pytest.raises(PirSyntaxError, match="one type for each value"):
        parse_op(f'({results}) = "a.b" ({operands}) {{}} : (tensor<2xf32>) -> tensor<2xf32>')


def test_value_that_is_used_before_its_op_is_no_input():
    first, second = print_group(chain("exp", "sin"), Style("G2")).splitlines()
    with pytest.raises(PirSyntaxError, match="out of place"):
        parse_group(f"{second}\n{first}")


def test_text_in_a_string_is_not_taken_for_the_types():
    op = parse_op('(%1) = "pd_op.if" (%0) {note:"a} : (b"} -> tensor<2xf32> {')
    assert op.attribute("note") == "a} : (b"


def test_comma_inside_a_type_does_not_end_it():
    types = "(vec[tensor<2xf32>, tensor<3xf32>]) -> tensor<5xf32>"
    op = parse_op(f'(%1) = "a.b" (%0) {{}} : {types} {{<shape[2], data[NULL]>}} -> {{}}')
    assert [tensor.dtype for tensor in op.operand_types] == ["vec[f32,f32]"]
