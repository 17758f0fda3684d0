import math
import random

import pytest

from cinncache.ir.dispatch import UnknownDispatchError, bucket_of, launched
from cinncache.ir.expr import Operation, evaluate, parse_predicate, parse_size, to_python, to_text
from tests.conftest import save
from tests.groups import chain
from tests.logs import LARGE, SMALL, Log, kernel_name


def random_size(rng, depth):
    """A predicate, its mangled form, and its Python with every bracket."""
    if depth <= 0 or rng.random() < 0.2:
        number = rng.randrange(1, 40)
        symbol = f"S{rng.choice([0, 1, 10])}"
        return rng.choice([(number, f"{number}{rng.choice(['', 'll'])}", str(number)), (symbol,) * 3])
    spellings = {"ADD": "({}+{})", "MUL": "({}*{})", "MAX": "max({},{})", "MIN": "min({},{})"}
    spellings |= {"DIV": "({}//{})", "MOD": "({}%{})"}
    return binary(rng, spellings, random_size(rng, depth - 1), random_size(rng, depth - 1))


def binary(rng, spellings, left, right):
    operator = rng.choice(list(spellings))
    return (
        Operation(operator, (left[0], right[0])),
        f"_FPA_{left[1]}{operator}{right[1]}_BPA_",
        spellings[operator].format(left[2], right[2]),
    )


def random_condition(rng, depth):
    choice = rng.random()
    if depth <= 0 or choice < 0.3:
        left = binary(
            rng,
            {"SUB": "({}-{})"},
            random_size(rng, 2),
            binary(rng, {"SUB": "({}-{})"}, random_size(rng, 1), (-3, "NEG3", "(-3)")),
        )
        signs = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
        right = rng.choice([random_size(rng, 2), (-1, "NEG1ll", "(-1)")])
        return binary(rng, {name: f"({{}}{sign}{{}})" for name, sign in signs.items()}, left, right)
    if choice < 0.45:
        inner = random_condition(rng, depth - 1)
        return Operation("NOT", (inner[0],)), f"NOT{inner[1]}", f"(not {inner[2]})"
    if choice < 0.5:
        return rng.choice([(True, "true", "True"), (False, "false", "False")])
    spellings = {"AND": "({} and {})", "OR": "({} or {})", "EQ": "({}=={})"}
    return binary(rng, spellings, random_condition(rng, depth - 1), random_condition(rng, depth - 1))


@pytest.mark.parametrize("seed", range(10))
def test_predicates_round_trip_through_their_mangled_form(seed):
    rng = random.Random(seed)
    compared = 0
    for _ in range(60):
        predicate, mangled, python = random_condition(rng, 3)
        assert parse_predicate(mangled) == predicate
        sizes = {symbol: rng.randrange(1, 30) for symbol in ("S0", "S1", "S10")}
        try:
            expected = eval(python, dict(sizes))
        except ZeroDivisionError:
            continue
        assert eval(to_python(predicate), dict(sizes)) == expected == evaluate(predicate, sizes)
        compared += 1
    assert compared > 20


@pytest.mark.parametrize(
    ("condition", "phrase"),
    [
        ("true", "any shape"),
        (
            f"_FPA_{SMALL}AND_FPA__FPA_S0MUL768_BPA_LE2147483647_BPA__BPA_",
            "1 <= S0*768 <= 1023, 32-bit index",
        ),
        (
            f"_FPA_{SMALL}ANDNOT_FPA__FPA_S0MUL768_BPA_LE2147483647_BPA__BPA_",
            "1 <= S0*768 <= 1023, 64-bit index, never runs",
        ),
        ("_FPA__BCALL_ABS_R_S0_ECALL_GE1_BPA_", "_FPA__BCALL_ABS_R_S0_ECALL_GE1_BPA_"),
        (
            "_FPA__FPA_S2LE512_BPA_AND_FPA__FPA_S2MUL96_BPA_GT2147483647_BPA__BPA_",
            "S2 <= 512, 64-bit index, never runs",
        ),
        ("_FPA__FPA_S2LE512_BPA_AND_FPA__FPA_S2MULS3_BPA_GT2147483647_BPA__BPA_", "S2 <= 512, 64-bit index"),
        ("_FPA__FPA_S0GE1_BPA_AND_FPA__FPA_8GE2_BPA_AND_FPA_8LE256_BPA__BPA__BPA_", "S0 >= 1"),
        ("_FPA_trueAND_FPA_64llGE1ll_BPA__BPA_", "any shape"),
        ("_FPA_1GE2_BPA_", "1 >= 2, never runs"),
        ("NOT_FPA__FPA_S0LE2147483647_BPA_AND_FPA_S1LE2147483647_BPA__BPA_", "64-bit index"),
        ("_FPA__FPA_S0LE2147483647_BPA_AND_FPA_S1LE2147483647_BPA__BPA_", "32-bit index"),
        ("_FPA_" * 5000, "_FPA_" * 5000),
        ("NOT" * 5000 + "true", "NOT" * 5000 + "true"),
    ],
    ids=range(13),
)
def test_phrases_and_unknown_constructs(condition, phrase):
    assert bucket_of(kernel_name("fn_a_", condition)).phrase == phrase


@pytest.mark.parametrize(
    ("name", "host", "fusion_hash"),
    [
        ("fn_a___COND_true__kernel", "fn_a_", None),
        ("fn_a__COND_true__kernel", "fn_a_", None),
        ("fn_a__3__COND_true__kernel", "fn_a__3", None),
        (
            "fn_a__17594470531925998404_cloned_2_COND_true__kernel",
            "fn_a__17594470531925998404",
            "17594470531925998404",
        ),
        ("fn_divide_1_kernel", "fn_divide_1", None),
    ],
)
def test_host_of_a_kernel(cli, name, host, fusion_hash):
    (kernel,) = cli.json("decode", name)["kernels"]
    assert kernel["host_function"] == host
    assert kernel["hash"] == fusion_hash


def test_known_host_settles_the_underscore(cli):
    log = Log()
    log.program([chain("cos")])
    cli("ingest", save("a.log", str(log).replace("fn_cos_", "fn_cos")))
    assert cli.json("decode", "fn_cos__COND_true__kernel")["kernels"][0]["host_function"] == "fn_cos"


def test_filter_leaves_every_other_byte_untouched(cli):
    before, after = b"\xff\x1b[1m fn_a__7 my_fn_b_COND_true__kernel,", b"(x)\r\nno newline"
    outcome = cli("decode", stdin=before + kernel_name("fn_a_", LARGE).encode() + after)
    assert (
        outcome.out.encode(errors="surrogateescape")
        == before + b"fn_a_ [S0*768 >= 1024, 32-bit index]" + after
    )


@pytest.mark.parametrize("seed", range(30))
def test_bucket_that_is_said_never_to_run_holds_no_size(seed):
    rng = random.Random(seed)
    sizes = [
        "S0",
        "S1",
        "_FPA_S0MULS1_BPA_",
        "_FPA_S0MUL3_BPA_",
        "_FPA__FPA_S0MUL2_BPA_MULS1_BPA_",
        "_FPA_S0ADD2_BPA_",
    ]
    dead = []
    while len(dead) < 5:
        terms = [
            f"_FPA_{rng.choice(sizes)}{rng.choice(['GE', 'GT', 'LE', 'LT'])}{rng.randrange(9)}_BPA_"
            for _ in range(3)
        ]
        bucket = bucket_of(kernel_name("fn_a_", f"_FPA__FPA_{terms[0]}AND{terms[1]}_BPA_AND{terms[2]}_BPA_"))
        dead += [bucket.predicate] if bucket.never_runs else []
    shapes = [{"S0": a, "S1": b} for a in range(12) for b in range(12)]
    assert not any(evaluate(predicate, shape) for predicate in dead for shape in shapes)


@pytest.mark.parametrize("operator", ["DIV", "MOD"])
@pytest.mark.parametrize(
    "divisor", [4, -4, Operation("SUB", ("S1", 7)), Operation("MUL", ("S1", 2))], ids=str
)
def test_printed_division_means_what_c_computes(operator, divisor):
    expr = Operation("ADD", (Operation(operator, (Operation("SUB", ("S0", 5)), divisor)), 1))
    for size in range(20):
        sizes = {"S0": size, "S1": 3}
        a, b = size - 5, evaluate(divisor, sizes)
        expected = 1 + int(a / b if operator == "DIV" else math.fmod(a, b))
        assert evaluate(expr, sizes) == expected
        assert eval(to_python(expr), sizes) == expected
        assert evaluate(parse_size(to_python(expr)), sizes) == expected
        assert evaluate(parse_size(to_text(expr)), sizes) == expected


def test_shape_and_the_predicate_agree_on_a_negative_division(cli):
    name = "fn_a__COND__FPA__FPA__FPA_S0SUB5ll_BPA_DIV4ll_BPA_GE0ll_BPA___kernel"
    path = save("k.cu", f"__global__\nvoid {name}(int64_t S0)\n{{\n}}\n")
    (kernel,) = cli.json("source", "fn_a_", path, "--shape", "S0=3")["kernels"]
    assert eval(kernel["predicate"], {"S0": 3}) is True
    assert eval(kernel["predicate"], {"S0": 1}) is False
    assert bucket_of(name).phrase == "(S0 - 5)/4 >= 0"


def test_deeply_nested_division_has_no_python_form():
    expr = "S0"
    for _ in range(40):
        expr = Operation("DIV", (Operation("SUB", (expr, 1)), 2))
    assert to_python(expr) is None


def test_last_kernel_whose_condition_holds_is_launched():
    small, large = (f"fn_a__COND__FPA_S0{test}8ll_BPA___kernel" for test in ("LE", "GE"))
    assert [launched([small, large], {"S0": size}) for size in (7, 8)] == [small, large]
    assert launched([small], {"S0": 9}) is None
    assert launched(["fn_a__kernel"], {}) == "fn_a__kernel"
    with pytest.raises(UnknownDispatchError):
        launched([small], {})
