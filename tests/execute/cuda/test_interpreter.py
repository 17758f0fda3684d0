"""C's meaning, the findings, and what is refused."""

import gc
import math
import random
import re

import numpy as np
import pytest
from msgspec.structs import replace

from cinncache.execute.cuda.interpreter import run
from cinncache.execute.cuda.memory import Buffer, Global
from cinncache.execute.cuda.syntax import parse_kernel
from cinncache.execute.cuda.threads import Launch
from cinncache.execute.cuda.values import DOUBLE
from cinncache.execute.functions import erf
from cinncache.execute.judging import judge
from tests.execute.cuda.test_later_forms import FORMS
from tests.execute.written import BX, TX, judged, kernel_text, outcome
from tests.kernels import jobs_of

EXP = ["f32[64]"], ["0 | pd_op.exp | f32[64]"], "const float* var, float* var_0"
STORE = f"var_0[{TX}] = cinn_nvgpu_exp_fp32(var[{TX}]);"
KEPT = f"float kept[2];\nkept[{TX} & 1] = var[{TX}];\n"


def value_of(expression):
    """In the second of two threads, where `t` is 1. So it is computed on arrays, if it uses `t`."""
    program = parse_kernel(kernel_text("double* out", {}, f"int t = {TX};\nout[t] = (double)({expression});"))
    launch, out = Launch((1, 1, 1), (2, 1, 1)), Global("out", DOUBLE, 2)
    run(program, launch, {"out": out}, {})
    return " ".join(launch.findings) or out.data[1]


@pytest.mark.parametrize("one", ["1", "t"])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(-7 * ONE) / 2", -3),
        ("(-7 * ONE) % 2", -1),
        ("7 / (ONE - 3)", -3),
        ("(ONE + 62) & 31", 31),
        ("2 + 3 * ONE << 1", 10),
        ("(2147483646 + ONE)", 2**31 - 1),
        ("(2147483647 + ONE)", "overflow"),
        ("(2147483647ll + ONE)", 2**31),
        ("(65536 * ONE) * 32768", "overflow"),
        ("(int32_t)(4294967296ll * ONE)", "overflow"),
        ("(ONE < 0) ? (2147483647 + ONE) : 5", 5),
        ("(ONE < 0) && (2147483647 + ONE > 0)", 0),
        ("(ONE > 0) || (1 / (ONE - 1) > 0)", 1),
        ("7 / (ONE - 1)", "overflow"),
        ("(int8_t)(ONE + 199)", -56),
        ("(uint8_t)(200 * ONE) + (uint8_t)(100)", 300),
        ("(int)(-2.7f * ONE)", -2),
        ("(float)(ONE) / 3", float(np.float32(1 / 3))),
        ("ONE / 3.0", 1 / 3),
        ("(float16)(2048 * ONE) + (float16)1.0f", 2048),
        ("(bfloat16)(256.0f * ONE) + (bfloat16)1.0f", 256),
        ("!ONE + ~ONE", -2),
        ("max(__int_as_float(0x7fc00000), 2.0f * ONE)", 2),
        ("__int_as_float(0xff800000) * ONE", -math.inf),
        ("cinn_nvgpu_round_fp32(-2.5f * ONE)", -3),
        ("cinn_nvgpu_rint_fp32(2.5f * ONE)", 2),
        ("cinn_nvgpu_mod_int32(-7 * ONE, 3)", 2),
        ("cinn_nvgpu_mod_fp32(7.5f * ONE, -2.0f)", -0.5),
        ("cinn_nvgpu_pow_int32(ONE - 1, -1)", 0),
        ("cinn_nvgpu_pow_int64(3 * ONE, 4)", 81),
        ("cinn_nvgpu_clz_int32(5 * ONE)", 29),
        ("cinn_nvgpu_popc_int64(-ONE)", 64),
        ("cinn_nvgpu_logical_right_shift_int32(-ONE, 28)", 15),
        ("cinn_nvgpu_rcp_fp32(4.0f * ONE)", 0.25),
    ],
)
def test_expression_means_what_it_means_in_c(expression, expected, one):
    assert value_of(expression.replace("ONE", one)) == expected


def test_erf_is_that_of_the_standard_library():
    points = np.random.default_rng(0).normal(size=5000) * np.repeat([1e-9, 0.01, 1, 3, 30], 1000)
    np.testing.assert_allclose(erf(points), [math.erf(x) for x in points], rtol=1e-15)
    np.testing.assert_array_equal(erf(np.array([np.inf, -np.inf, np.nan])), [1, -1, np.nan])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (STORE, "agrees"),
        (
            KEPT + STORE.replace(f"var[{TX}]", f"kept[{TX} & 1]"),
            "agrees",
        ),
        (
            KEPT + STORE.replace(f"var[{TX}]", "kept[0]"),
            "uninitialized",
        ),
        (f"float unset[1];\nfloat unused = unset[0];\n{STORE}", "agrees"),
        (f"float unset[1];\nfloat copy = unset[0];\nif (copy < 1.0f) {{ {STORE} }};", "uninitialized"),
        (f"var_0[{TX}] = (var_0[{TX}] * 0.0f) + cinn_nvgpu_exp_fp32(var[{TX}]);", "uninitialized"),
        (f"if ({TX} < 63) {{ {STORE} }};", "unwritten"),
        (f"if ({TX} < 9) {{ {STORE} }} else {{ {STORE} }};", "agrees"),
        (STORE.replace(f"var[{TX}", f"var[-1 + {TX}"), "out-of-bounds"),
        (f"var_0[0] = var[{TX}];\n__syncthreads();\n{STORE}", "race"),
        (f"var_0[0] = 1.0f;\n__syncthreads();\n{STORE}", "agrees"),
        (f"var_0[0] = 1.0f;\n{STORE}", "race"),
        (f"{STORE}\nfloat other = var_0[63 - {TX}];", "race"),
        (f"{STORE}\n__syncthreads();\nfloat other = var_0[63 - {TX}];", "agrees"),
        (f"var_0[{TX}] = 0.0f;\n__syncthreads();\nfloat other = var_0[63 - {TX}];\n{STORE}", "race"),
    ],
)
def test_access_to_memory(body, expected):
    assert outcome(judged(*EXP, {TX: 64}, body)) == expected


def test_barrier_of_a_block_does_not_order_two_blocks():
    store = STORE.replace(TX, f"{BX} * 32 + {TX}")
    body = f"{store}\n__syncthreads();\nfloat other = var_0[{{}}];"
    assert outcome(judged(*EXP, {BX: 2, TX: 32}, body.format(f"{BX} * 32"))) == "agrees"
    assert outcome(judged(*EXP, {BX: 2, TX: 32}, body.format(f"32 - {BX} * 32"))) == "race"


def test_barrier_that_only_some_threads_reach_is_a_note():
    result = judged(*EXP, {TX: 64}, f"if ({TX} < 32) {{ __syncthreads(); }};\n{STORE}")
    assert (result.verdict, "reach a barrier" in result.notes[0]) == ("agrees", True)


def test_launch_that_cuda_refuses_writes_nothing():
    assert "a block of (2048, 1, 1) cannot be launched" in judged(*EXP, {TX: 2048}, STORE).findings[0].message


def test_launch_of_the_host_module_is_held_against_the_kernels_own():
    def launched(threads):
        return outcome(
            judged(*EXP, {TX: 64}, f"if ({TX} < 64) {{ {STORE} }};", launch=["1"] * 3 + [threads, "1", "1"])
        )

    assert [launched(threads) for threads in ("64", "32", "128")] == ["agrees", "unwritten", "out-of-bounds"]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (f"while (true) {{ {STORE} }}", "while (true)"),
        (f"atomicAdd(var_0, 1.0f);\n{STORE}", "the call atomicAdd is not modelled"),
        (f"int n = cinn_nvgpu_lt_num_fp32(var, 64, 1.0f, 0, 1);\n{STORE}", "not modelled"),
        (f"float8e4m3 small = (float8e4m3)var[0];\n{STORE}", "float8e4m3"),
        (f"var_0[{TX}] = var[S9];", "S9 is not declared"),
        (f"var[{TX}] = 1.0f;", "var, which is const"),
        (f"for (int32_t i = 0; i < 9; i += 0) {{ {STORE} }};", "does not count upwards"),
        (
            f"for (int64_t i = 0; i < 999999999999ll; i += 1) {{ {STORE} }};",
            "past the limit of 131,072 turns",
        ),
        (f"for (int64_t i = 0; true; i += 1) {{ {STORE} }};", "past the limit of 131,072 turns"),
        ("for (int i = 0; i < 999; i += 1) {" * 3 + STORE + "};" * 3, "past the limit of 131,072 turns"),
        (f"float large[999999999];\n{STORE}", "past the limit of 1,048,576 elements"),
        (f"var_0[{TX}] = {'-(' * 5000}1.0f{')' * 5000};", "nested more than 200 deep"),
        ("{" * 5000 + "}" * 5000, "nested more than 200 deep"),
        (STORE * 40_000, "past the limit of 1 MiB"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_not_modelled_or_past_a_limit_is_named(body, named):
    result = judged(*EXP, {TX: 64}, body)
    assert result.verdict == "unknown"
    assert named in result.reason


@pytest.mark.parametrize(("depth", "expected"), [(60, "agrees"), (190, "its code is nested too deep")])
def test_deep_code_runs_or_is_refused(depth, expected):
    deep = f"({TX} < 0 ? 0.0f : " * depth + f"var[{TX}]" + ")" * depth
    assert outcome(judged(*EXP, {TX: 64}, f"var_0[{TX}] = cinn_nvgpu_exp_fp32({deep});")) == expected


# For each kind of token, what may replace it beside the kernel's other tokens of that kind.
_KINDS = {
    r"(?<![\w.])[0-9][\w.]*": "0 -1 1ll 2147483647 9223372036854775807ll 99999999999999999999 1e999f 0.5f",
    r"\b(?:var|shm|S[0-9]|i_|k|reduce_k|best|state|vec)\w*": "var S0 true dyn_shared_buffer (&var[1])",
    r"(?<= )(?:[-+*/%&<>]|[<>=]=|&&)(?= )": "<< >> ^ | || !=",
    r"\b(?:float|bool|int|argidx|welford)\w*": "float4 welford_fp32 argidx_fp32_i32 bfloat16 uint32_t bool*",
    r"\b(?:cinn_|max|min)\w*": "max cinn_grid_reduce_sum_fp32 cinn_discrete_reduce_any cinn_nvgpu_pow_int8",
    r"(?:thread|block)Idx\.\w": "threadIdx.z blockIdx.y gridDim.x blockDim.y",
    r"[][(){};,]": "( ] ;",
}


def damaged(source, rng):
    """With a few lines moved or tokens changed. A token keeps its kind, so the text mostly still parses."""
    for _ in range(rng.randint(1, 3)):
        pattern, odd = rng.choice(list(_KINDS.items()))
        tokens = list(re.compile(pattern).finditer(source, source.find("kernel(")))
        if tokens and rng.random() < 0.9:
            token = rng.choice(tokens)
            new = rng.choice(rng.choice([odd.split(), [other[0] for other in tokens]]))
            source = source[: token.start()] + new + source[token.end() :]
        else:
            lines = source.split("\n")
            lines.insert(rng.randrange(3, len(lines)), lines.pop(rng.randrange(3, len(lines))))
            source = "\n".join(lines)
    return source


def fuzzed(seed, models=("index", "control", "acts", "reshapes")):
    """The verdict on one damaged kernel. Most are real, and some have the later forms."""
    rng = random.Random(seed)
    if seed % 4 == 0:
        case = rng.choice(list(FORMS.values()))[0]
        return judged(*case[:4], damaged(case[4] + "\n" * 4, rng), *case[5:]).verdict
    job = rng.choice(jobs_of(rng.choice(models)))
    return judge(replace(job, source=damaged(job.source, rng))).verdict


def test_damaged_kernels_get_a_verdict_or_a_reason():
    assert {fuzzed(seed) for seed in range(200)} == {"agrees", "wrong", "unknown"}


def test_memory_of_a_launch_is_freed_without_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        judge(jobs_of("control")[1])
        left = [item for item in gc.get_objects() if isinstance(item, Buffer)]
    finally:
        gc.enable()
    assert left == []
