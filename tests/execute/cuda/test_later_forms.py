"""Forms of code that no real log here has. Each is written from Paddle's source, right and then broken."""

import pytest

from tests.execute.written import BX, BY, SHARED, TX, TY, judged, outcome

IN_OUT = "const float* __restrict__ var, float* __restrict__ var_0"
SUM = "0 | cinn_op.reduce_sum {axis:[1],keepdim:false} | "
ROW_SUM = f"""{SHARED.format("float")}float total[1];
total[0] = 0.0f;
for (int32_t k = 0; k < ((S0 / 64) + 1); k += 1) {{
  int64_t k_strided = (k * 64ll);
  CINN_ENTAIL_LOOP_CONDITION(k_strided, (({TX} + ((int32_t)(k_strided))) < S0), 64);
  total[0] = (total[0] + var[(({TX} + k_strided) + (S0 * {BX}))]);
}};
var_0[{BX}] = cinn_block_reduce_sum_fp32(total[0], shm, false);"""
ARG_MAX = f"""{SHARED.format("argidx_fp32_i64")}argidx_fp32_i64 best[1];
best[0] = argidx_fp32_i64(-3.40282347e+38f, 0ll);
for (int32_t k = 0; k < 4; k += 1) {{
  best[0] = max(best[0], argidx_fp32_i64(var[(({BX} * 256) + (k * 64)) + {TX}], (k * 64) + {TX}));
}};
best[0] = cinn_block_reduce_max_argidx_fp32_i64(best[0], shm, false);
if ({TX} == 0) {{ var_0[{BX}] = ((int64_t)(best[0])); }};"""
WELFORD = f"""{SHARED.format("welford_fp32")}welford_fp32 state[1];
state[0] = welford_fp32(0.0f, 0.0f, 0.0f);
for (int32_t k = 0; k < 5; k += 1) {{
  state[0] = (state[0] + ((welford_fp32)(var[(((({BY} * 5) + k) * 8 + {TY}) * 32) + {TX}])));
}};
var_0_rf[({BY} * 32) + {TX}] = cinn_discrete_reduce_sum_welford_fp32(state[0], shm);
state[0] = cinn_grid_reduce_sum_welford_fp32(var_0_rf, 32, {TX});
if ({BY} == 0) {{ var_0[{TX}] = ((float)(state[0])); }};"""
TRANSPOSE = f"""{SHARED.format("float")}for (int32_t i = 0; i < 4; i += 1) {{
  shm[(((i * 8) + {TY}) * 32) + {TX}] = var[((((i * 8) + {TY}) * 64) + ({BX} * 32)) + {TX}];
}};
__syncthreads();
for (int32_t i = 0; i < 4; i += 1) {{
  var_0[(((({BX} * 32) + (i * 8)) + {TY}) * 32) + {TX}] = shm[({TX} * 32) + ((i * 8) + {TY})];
}};"""


def vector_body(vector, scalar, lanes):
    at = f"({TX} * {len(lanes)})"
    return (
        f"{vector} vectorized_var_0 = (({vector}*)(&(var[{at}])))[0];\n"
        f"{vector}* vectorized_var_0_1_ptr = (({vector}*)(&(var_0[{at}])));\n{vector} vectorized_var_0_1;\n"
        + "".join(
            f"vectorized_var_0_1.{lane} = cinn_nvgpu_exp_{scalar}(vectorized_var_0.{lane});\n"
            for lane in lanes
        )
        + "vectorized_var_0_1_ptr[0] = vectorized_var_0_1;"
    )


def exp_of(dtype, size):
    return [f"{dtype}[{size}]"], [f"0 | pd_op.exp | {dtype}[{size}]"]


ROWS = ["f32[3,100]"], [SUM + "f32[3]"]
# The group, the parameters, the launch and the body. Then each edit that breaks it, and what that gives.
FORMS = {
    "the loop macro": (
        (
            ["f32[3,S0]"],
            [SUM + "f32[3]"],
            f"{IN_OUT}, int32_t S0",
            {BX: 3, TX: 64},
            ROW_SUM,
            "_FPA_S0LE99999_BPA_",
        ),
        {("< S0), 64)", "< S0), 128)"): "value", ("< S0), 64)", "<= S0), 64)"): "out-of-bounds"},
    ),
    "argidx": (
        (
            ["f32[5,256]"],
            ["0 | cinn_op.argmax {axis:[1],dtype:int64,keepdim:false} | i64[5]"],
            "const float* var, int64_t* var_0",
            {BX: 5, TX: 64},
            ARG_MAX,
        ),
        {
            ("max(best[0], argidx", "min(best[0], argidx"): "value",
            ("-3.40282347e+38f", "0.0f"): "value",
            (
                f"max(best[0], argidx_fp32_i64(var[(({BX} * 256) + (k * 64)) + {TX}], (k * 64) + {TX}))",
                f"max(argidx_fp32_i64(var[(({BX} * 256) + (k * 64)) + {TX}], (k * 64) + {TX}), best[0])",
            ): "value",
        },
    ),
    "Welford, with a barrier of the grid": (
        (
            ["f32[160,32]"],
            ["0 | pd_op.variance {axis:[0],keepdim:false} | f32[32]"],
            f"{IN_OUT}, welford_fp32* var_0_rf",
            {BY: 4, TX: 32, TY: 8},
            WELFORD,
        ),
        {
            ("k < 5", "k < 4"): "value",
            (f"cinn_grid_reduce_sum_welford_fp32(var_0_rf, 32, {TX})", f"var_0_rf[96 + {TX}]"): "race value",
        },
    ),
    "a transpose through shared memory": (
        (
            ["f32[32,64]"],
            ["0 | pd_op.transpose {perm:[1,0]} | f32[64,32]"],
            IN_OUT,
            {BX: 2, TX: 32, TY: 8},
            TRANSPOSE,
        ),
        {
            ("__syncthreads();", ""): "race",
            ("i < 4; i += 1) {\n  shm", "i < 3; i += 1) {\n  shm"): "uninitialized",
        },
    ),
    "float4": (
        (*exp_of("f32", 128), IN_OUT, {TX: 32}, vector_body("float4", "fp32", "xyzw")),
        {
            ("(vectorized_var_0.w)", "(vectorized_var_0.z)"): "value",
            ("vectorized_var_0_1.y =", "vectorized_var_0_1.x ="): "uninitialized",
            (f"(var[({TX} * 4)]", f"(var[({TX} * 2)]"): "out-of-bounds",
        },
    ),
    "eight halves": (
        (
            *exp_of("f16", 256),
            IN_OUT.replace("float", "float16"),
            {TX: 32},
            vector_body("float168", "fp16", "xyzwvuts"),
        ),
        {("(vectorized_var_0.s)", "(vectorized_var_0.t)"): "value"},
    ),
    "four bfloats": (
        (
            *exp_of("bf16", 128),
            IN_OUT.replace("float", "bfloat16"),
            {TX: 32},
            vector_body("bfloat164", "bf16", "xyzw"),
        ),
        {("exp_bf16(vectorized_var_0.x)", "tanh_bf16(vectorized_var_0.x)"): "value"},
    ),
    "an array of symbolic size": (
        (
            ["f32[S0]"],
            ["0 | cinn_op.reverse {axis:[0]} | f32[S0]"],
            f"{IN_OUT}, int64_t S0",
            {TX: 1},
            "float *kept = new float[ S0 ];\nfor (int32_t i = 0; i < S0; i += 1) { kept[i] = var[i]; };\n"
            "for (int32_t i = 0; i < S0; i += 1) { var_0[i] = kept[(S0 - 1) - i]; };\ndelete [] kept;",
            "_FPA_S0LE40_BPA_",
        ),
        {("float[ S0 ]", "float[ (S0 - 1) ]"): "out-of-bounds"},
    ),
    "a buffer that two types share": (
        (
            *exp_of("f32", 32),
            IN_OUT,
            {TX: 32},
            f"float both[ 1 ];\nint32_t* index = (int32_t*)both;\nindex[0] = {TX};\nint32_t at = index[0];\n"
            "both[0] = var[at];\nvar_0[at] = cinn_nvgpu_exp_fp32(both[0]);",
        ),
        {("var_0[at]", "var_0[index[0]]"): "index is read after its bytes were written as another type"},
    ),
    "a warp's reduction of a range": (
        (*ROWS, IN_OUT, {BX: 3, TX: 32}, f"var_0[{BX}] = cinn_warp_reduce_sum_fp32(var, ({BX} * 100), 100);"),
        {("100), 100)", "100), 99)"): "value"},
    ),
    "a block's reduction of a range": (
        (
            *ROWS,
            IN_OUT,
            {BX: 3, TX: 64},
            f"var_0[{BX}] = cinn_block_reduce_sum_fp32(var, ({BX} * 100), 100);",
        ),
        {("100), 100)", "100), 101)"): "out-of-bounds"},
    ),
    "a partial warp": (
        (
            ["f32[3,20]"],
            [SUM + "f32[3]"],
            IN_OUT,
            {BX: 3, TX: 20},
            SHARED.format("float")
            + f"float total = cinn_block_reduce_sum_fp32(var[({BX} * 20) + {TX}], shm, true);\n"
            f"if ({TX} == 0) {{ var_0[{BX}] = total; }};",
        ),
        {(f"{TX} == 0", f"{TX} == 1"): "uninitialized"},
    ),
    "a half infinity": (
        (
            ["f16[32]"],
            [
                " | pd_op.full {dtype:float16,shape:[32],value:-inf} | f16[32]",
                "0 1 | pd_op.maximum | f16[32]",
            ],
            "const float16* var_0, float16* var_1",
            {TX: 32},
            f"var_1[{TX}] = max(var_0[{TX}], cinn::common::raw_uint16_to_float16(0xfc00));",
        ),
        {("0xfc00", "0x7c00"): "value"},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_right_kernel_agrees(form):
    assert outcome(judged(*FORMS[form][0])) == "agrees"


@pytest.mark.parametrize(
    ("form", "edit"), [(form, edit) for form, (_, edits) in FORMS.items() for edit in edits]
)
def test_broken_kernel_gives_its_finding(form, edit):
    (*head, body), edits = FORMS[form][0][:5], FORMS[form][1]
    assert body.count(edit[0]) == 1
    assert outcome(judged(*head, body.replace(*edit), *FORMS[form][0][5:])) == edits[edit]


def test_later_block_reduction_is_a_race_on_two_rows_and_the_earlier_one_is_right():
    body = f"{SHARED.format('float')}var_0[{TY}] = cinn_{{}}(var[({TY} * 64) + {TX}], shm, false);"
    case = ["f32[2,64]"], [SUM + "f32[2]"], IN_OUT, {TX: 64, TY: 2}
    assert outcome(judged(*case, body.format("block_reduce_sum_fp32"))) == "race"
    assert outcome(judged(*case, body.format("partial_block_reduce_sum_fp32_internal_shm"))) == "agrees"


def test_shared_memory_is_checked_against_the_host_module():
    case = FORMS["a transpose through shared memory"][0]
    assert outcome(judged(*case, shared_bytes="4096")) == "agrees"
    assert outcome(judged(*case, shared_bytes="4092")).startswith("out-of-bounds")
    assert "shared memory was not checked" in judged(*case).notes[0]


WIDE = "_FPA__FPA_S0MUL256ll_BPA_GT2147483647ll_BPA_"
WIDE_BODY = f"var_0[({BX} * 256ll) + {TX}] = cinn_nvgpu_exp_fp32(var[({BX} * 256ll) + {TX}]);"


def test_64_bit_kernel_runs_at_small_sizes_and_has_its_addresses_checked_at_large_ones():
    case = *exp_of("f32", "S0,256"), f"{IN_OUT}, int64_t S0", {BX: "S0", TX: 256}
    right, narrow = judged(*case, WIDE_BODY, WIDE), judged(*case, WIDE_BODY.replace("ll", ""), WIDE)
    assert (right.verdict, right.sizes[0]) == ("agrees", {"S0": 3})
    assert min(size["S0"] for size in right.address_sizes) * 256 > 2**31
    assert outcome(narrow).startswith("overflow")
    assert narrow.findings[0].size["S0"] * 256 > 2**31
