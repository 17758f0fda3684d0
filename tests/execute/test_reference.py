"""The NumPy column of the table of ops, against NumPy itself and against Paddle's recorded results."""

import numpy as np
import pytest

import cinncache
from cinncache.catalog.prints import load_groups
from cinncache.execute.binding import types_of
from cinncache.execute.bounds import unit
from cinncache.execute.draws import DRAWS, draw_inputs, read_inputs
from cinncache.execute.inputs import input_types
from cinncache.execute.reference import Reference
from cinncache.execute.runner.graph import widened
from cinncache.ir.dtypes import EPSILONS
from tests.conftest import DATA
from tests.execute.op_cases import CASES
from tests.execute.written import BX, SHARED, TX, group_of, judged, outcome

LEAST_EXP = 3e-39  # what Paddle's CPU gives for exp(-inf)
ROUNDTRIP = sorted(path.stem for path in (DATA / "roundtrip").glob("*.log"))


def assert_within_bounds(group, path):
    """The file has inputs, and Paddle's outputs for them. Most elements must have a tight bound."""
    inputs, sizes = read_inputs(group, str(path)) if input_types(group) else ({}, {})
    results = {name: result for _, name, result in Reference(group).results(inputs, sizes)}
    for at, name in enumerate(group.outputs):
        dtype, (value, _) = types_of(group)[name].dtype, results[name]
        paddles = widened(np.load(path)[f"out{at}"], dtype)
        bound = results[name].slack + (unit(dtype) * np.abs(value) + LEAST_EXP if dtype in EPSILONS else 0)
        assert paddles.shape == value.shape
        with np.errstate(invalid="ignore"):
            assert not (np.abs(paddles.astype(np.float64) - value) > bound).any()
            assert np.mean(bound <= (1e-2 if "f16" not in dtype else 0.2) * (1 + np.abs(value))) > 0.9


@pytest.mark.parametrize("name", ROUNDTRIP)
def test_paddles_recorded_outputs_are_within_the_bounds(name):
    with cinncache.read(DATA / "roundtrip" / f"{name}.log")._source.open() as view:
        (group,) = load_groups(view, [view.all_entries[0].digest]).values()
    assert_within_bounds(group, DATA / "roundtrip" / f"{name}.npz")


@pytest.mark.parametrize("name", CASES)
def test_op_gives_numpys_result(name):
    types, ops, function = CASES[name]
    group = group_of(types, ops)
    inputs = draw_inputs(group, {"S0": 5}, DRAWS[0], 0, [])
    *_, (_, _, result) = Reference(group).results(inputs, {"S0": 5})
    expected = function(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs.values()))
    assert result.value.shape == np.shape(expected)
    np.testing.assert_allclose(result.value, expected, rtol=1e-12)


def scaled(printed, literal):
    ops = [f"0 | cinn_op.scale {{bias:0,bias_after_scale:true,scale:{printed}}} | f32[64]"]
    return judged(
        ["f32[64]"], ops, "const float* var, float* var_0", {TX: 64}, f"var_0[{TX}] = {literal} * var[{TX}];"
    )


def test_constant_has_the_digits_of_the_kernel_only_if_the_first_six_are_those_printed():
    assert outcome(scaled("0.100001", "0.100001499f")) == "agrees"
    assert outcome(scaled("0.100001", "(0.200002998f / 2.0f)")) == "agrees"
    assert outcome(scaled("0.100001", "0.100003f")) == "value"


def test_tie_with_a_threshold_tells_greater_from_greater_or_equal():
    ops = [" | pd_op.full {dtype:float32,shape:[64],value:0.3} | f32[64]", "0 1 | pd_op.greater_than | b[64]"]
    case = ["f32[64]"], ops, "const float* var_0, bool* var_1", {TX: 64}
    assert outcome(judged(*case, f"var_1[{TX}] = var_0[{TX}] > 0.300000012f;")) == "agrees"
    assert (
        judged(*case, f"var_1[{TX}] = var_0[{TX}] >= 0.300000012f;").findings[0].inputs
        == "the kernel's own numbers"
    )


def test_output_that_is_never_finite_is_not_judged():
    ops = ["0 | pd_op.abs | f32[64]", "1 | cinn_op.scale {bias:-1,bias_after_scale:true,scale:-1} | f32[64]"]
    result = judged(
        ["f32[64]"],
        [*ops, "2 | pd_op.sqrt | f32[64]"],
        "const float* var, float* var_2",
        {TX: 64},
        f"var_2[{TX}] = 0.0f;",
    )
    assert (result.verdict, result.reason[:32]) == ("unknown", "only 0% of var_2 could be judged")


@pytest.mark.parametrize(
    ("printed", "literal"), [("-inf", "__int_as_float(0xff800000)"), ("-3.40282e+38", "-3.40282347e+38f")]
)
def test_masked_softmax_is_judged(printed, literal):
    row = "f32[4,32]"
    ops = [
        f" | pd_op.full {{dtype:float32,shape:[4,32],value:{printed}}} | {row}",
        f"0 1 2 | pd_op.where | {row}",
        f"3 | pd_op.exp | {row}",
        "4 | cinn_op.reduce_sum {axis:[1],keepdim:false} | f32[4]",
    ]
    at = f"[{BX} * 32 + {TX}]"
    body = f"{SHARED.format('float')}float e = cinn_nvgpu_exp_fp32(var_0{at} ? var_1{at} : {literal});\n"
    body += f"var_4[{BX}] = cinn_block_reduce_sum_fp32(e, shm, true);"
    case = ["b[4,32]", row], ops, "const bool* var_0, const float* var_1, float* var_4", {BX: 4, TX: 32}
    assert outcome(judged(*case, body)) == "agrees"
    assert outcome(judged(*case, body.replace(literal, "-5.0f"))) == "value"


@pytest.mark.parametrize(
    ("op", "named"),
    [
        ("cinn_op.topk {k:1}", "the op cinn_op.topk is not modelled"),
        ("pd_op.exp {base:2}", "its attribute base is not"),
    ],
)
def test_op_or_attribute_that_is_not_modelled_is_named(op, named):
    source = f"var_0[{TX}] = cinn_nvgpu_exp_fp32(var[{TX}]);"
    assert (
        named
        in judged(
            ["f32[64]"], [f"0 | {op} | f32[64]"], "const float* var, float* var_0", {TX: 64}, source
        ).reason
    )
