"""`repro`: which group and sizes a script has, what is refused, and the verdict. None of it needs Paddle."""

import ast
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cinncache
from cinncache.execute import calls as literals
from cinncache.execute.ops import OPS
from cinncache.execute.runner import shrinking
from cinncache.execute.runner.children import run_error
from cinncache.execute.runner.graph import Graph, narrowed, widened
from cinncache.execute.runner.shrinking import shrink
from cinncache.execute.runner.verdict import judge
from tests.conftest import DATA, SAMPLES, real, save, truth
from tests.execute.op_cases import CASES, F, group_log
from tests.groups import chain
from tests.logs import Log


def script_of(path, key="1234567", **options):
    """The script's top, up to its runner, as a namespace."""
    names = {}
    exec(cinncache.read(path).repro(key, **options).script.partition("# The runner.")[0], names)
    return names


def test_every_row_of_the_table_has_a_case():
    assert set(OPS) <= {op.split(" | ")[1].split()[0] for _, ops, _ in CASES.values() for op in ops}


def test_script_imports_only_numpy_and_gives_no_verdict_without_paddle(cli):
    assert cli("repro", "fn_exp_add__0", SAMPLES / "failed-check", "-o", "r.py").status == 0
    top = list(ast.walk(ast.parse(Path("r.py").read_text())))
    carried = [n.value for n in top if isinstance(n, ast.Constant) and "\nimport " in str(n.value)]
    nodes = top + [node for source in carried for node in ast.walk(ast.parse(source))]
    modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    modules += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"numpy"}
    save("paddle.py", "raise ImportError('a broken build')")
    done = subprocess.run([sys.executable, "r.py"], capture_output=True, text=True)
    assert done.returncode == 125
    assert "no verdict. ImportError: a broken build" in done.stdout


def test_script_carries_each_module_unchanged():
    script = cinncache.read(SAMPLES / "failed-check").repro("fn_exp_add__0").script
    assert Path(shrinking.__file__).read_text() in script


def test_accuracy_and_errors_end_with_a_command_that_works(cli):
    for command, path, words in [("accuracy", "failed-check", "C.exp"), ("errors", "crash.log", "C.gather")]:
        label, program, *arguments = cli(command, SAMPLES / path).out.split("\n")[-2].split()
        assert label == "repro:"
        assert program == "cinncache"
        assert cli(*arguments).status == 0
        assert words in Path("repro.py").read_text()


@pytest.mark.parametrize("name", ["b/collide", "c/collide_acc"])
def test_collision_has_both_groups_with_the_keys_own_first(name):
    build = cinncache.read(real(name))
    calls = [
        re.findall(r"C\.subtract\(.*?\)", build.repro(key).script)
        for key in sorted(build.audit().findings[0].groups)
    ]
    assert calls == [
        ["C.subtract(v0, in0)", "C.subtract(w0, in3)"],
        ["C.subtract(v0, in1)", "C.subtract(w0, in2)"],
    ]


def test_there_is_a_size_for_each_bucket_that_can_be_reached():
    build = cinncache.read(SAMPLES / "transformer")
    entries = [entry for entry in build.entries() if len(entry.kernels) > 2]
    assert len(entries) > 5
    for entry in entries:
        result = build.repro(entry.hash)
        launched = [build.source(entry.hash, sizes).kernels[0].name for sizes in result.sizes]
        missed = [k for k in entry.kernels if k.name not in launched and "never runs" not in k.bucket]
        assert len(set(launched)) == len(launched)
        assert all(kernel.bucket in " ".join(result.notes) and "64-bit" in kernel.bucket for kernel in missed)


def test_sizes_keep_the_constraints_and_a_given_one_is_completed(cli):
    path = DATA / "roundtrip" / "mask-broadcast-dyn-fwd0.log"
    key = cinncache.read(path).entries()[0].hash
    tried = script_of(path, key)["SIZES"]
    assert all(1 in (s["S0"], s["S2"]) or s["S0"] == s["S2"] for s in tried)
    assert any(s["S2"] == 1 for s in tried)
    assert script_of(path, key, shape={"S0": 64})["SIZES"][0]["S2"] == 64
    assert "do not fit" in cli.error("repro", key, path, "-o", "r.py", "--shape", "S0=2,S2=3")
    assert "no symbol S9" in cli.error("repro", key, path, "-o", "r.py", "--shape", "S9=2")


def test_sizes_come_from_the_executors_records():
    log = Log()
    served = log.program([chain("exp", "add")])
    log.dump_checks(served)
    dump = log.records[-1].replace("IR after lowering = {", "")
    heading = "======================== The {} executed by pir interpreter ========================\n"
    log.say(f"\n{heading.format('network')}{{{dump}")
    log.say(
        f"\n{heading.format('instruction')}0: ( 3 )  = cinn_jit ( 1 )\n1: ( 4 )  = pd_op.accuracy_check\n"
    )
    tensors = ", ".join(f"{name}:[dtype=float;place=Place(gpu:0);dim=37, 768;lod={{}};]" for name in "ab")
    before = f"Before: Place(gpu:0) Op(cinn_jit), inputs:{{{tensors}}}"
    log.say(f"\nbegin: RunInstructionBase OP id:0 name:cinn_jit\n{before}")
    assert script_of(save("a.log", log), served[0].name)["SIZES"] == [{"S0": 37}]


@pytest.mark.parametrize(
    ("inputs", "ops", "words"),
    [
        ([F], [f"0 | cinn_op.pool2d | {F}", f"1 | pd_op.softmax | {F}"], "cinn_op.pool2d, pd_op.softmax"),
        ([], [f" | pd_op.full {{dtype:float32,shape:[3,4],value:1}} | {F}"], "only constants"),
        ([F], [f"0 | pd_op.tril | {F}"], "lacks the attribute diagonal"),
        ([F], [f"0 0 | pd_op.exp | {F}"], "2 operands"),
        (["c64[3]"], ["0 | pd_op.exp | c64[3]"], "c64"),
        (["f32[eval]"], ["0 | pd_op.exp | f32[eval]"], "input 0"),
        (["f32[Exec(S0)]"], ["0 | pd_op.exp | f32[Exec(S0)]"], "input 0"),
        ([F], [f"0 | pd_op.tril {{diagonal:__import__('os').getpid()}} | {F}"], "not an integer"),
        ([F], [f"0 | pd_op.transpose {{perm:[1,exit()]}} | {F}"], "not an integer"),
        ([F], [f'0 | pd_op.cast {{dtype:"+exit()+"}} | {F}'], "element type"),
        ([F], ['0 | cinn_op.generate_shape {output_dim_exprs:["exit"],symbol_bindings:[]} | i64[1]'], "op 0"),
    ],
)
def test_what_cannot_be_rebuilt_is_refused_by_name(cli, inputs, ops, words):
    assert words in cli.error("repro", "1234567", save("a.log", group_log(inputs, ops)), "-o", "r.py")
    assert not Path("r.py").exists()


def test_text_from_a_log_is_never_code():
    attack = "\"\"\"'''; raise SystemExit # \\ \u2028"
    ops = ["0 | pd_op.exp {struct_name:\"/'''; raise SystemExit #/\",x:'+exit()+'} | " + F]
    names = script_of(save(f"{attack}\n.log", group_log([F], ops)))
    assert attack in names["ORIGIN"][-1]
    assert "raise SystemExit" in names["ORIGIN"][1]


def test_unknown_ops_an_ambiguous_key_and_no_match(cli):
    for rank, dtype in enumerate(["f32", "f16"]):
        log = Log(thread=100 + rank)
        log.program([chain("exp", dtype=dtype)])
        save(f"log/workerlog.{rank}", log)
    assert "2 different groups" in cli.error("repro", "fn_exp_", "log", "-o", "r.py")
    assert "are unknown" in cli.error("repro", "fn_exp_", save("a.log", log.records[-1]), "-o", "r.py")
    assert cli("repro", "fn_sin_", "log", "-o", "r.py").status == 1
    assert not Path("r.py").exists()
    assert "left untouched" in cli.error("repro", "fn_exp_", "log/workerlog.0", "-o", "log/workerlog.0")


@pytest.mark.parametrize(
    "value", [0.5**0.5, -((2 / np.pi) ** 0.5), 1 / 768, 128**-0.5, 0.1, 0.044715, 1e-12, 6272.0]
)
def test_known_constant_gets_its_digits_back(value):
    assert float(literals.float_literal(f"{value:g}")) == pytest.approx(value, rel=1e-15)


def state(cinn, plain, exact, kind="f32", steps=False):
    return judge(kind, cinn, plain, exact, exact, 1, steps).state


@pytest.mark.parametrize("seed", range(20))
def test_sums_in_another_order_are_not_wrong_and_a_lost_term_is(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(random.Random(seed).choice([1, 8, 256]), 768)).astype("float32")
    wide = x.astype("float64")
    moved = (wide * (1 + 2.0**-23 * rng.uniform(-1, 1, x.shape))).sum(1)
    in_order, lost = (
        judge("f32", y, x.sum(1), wide.sum(1), moved, 768, False)
        for y in (x.cumsum(1)[:, -1], x[:, 1:].sum(1))
    )
    assert in_order.state != "wrong"
    assert lost.state == "wrong"


def test_one_bad_element_is_wrong_unless_a_comparison_could_flip_it():
    exact = np.random.default_rng(0).normal(size=5000)
    plain, bad = exact.astype("float32"), exact.astype("float32")
    bad[7] = 0
    assert [state(bad, plain, exact, steps=steps) for steps in (False, True)] == ["wrong", "unclear"]
    bad[7] = np.nan
    assert [state(bad, plain, exact, steps=True), state(plain[1:], plain, exact)] == ["wrong", "wrong"]
    assert state(plain * np.nan, plain * np.nan, exact * np.nan) == "unclear"


def test_integers_and_half_precision():
    big = np.array([2**60, 5])
    assert [state(y, big, big, "i64") for y in (big, big + np.array([0, 1]))] == ["rounding", "wrong"]
    exact = np.linspace(1, 2, 99)
    bits = narrowed(exact, "bf16")
    assert np.abs(widened(bits, "bf16") - exact).max() < 2**-7
    assert [state(y, bits, exact, "bf16") for y in (bits + 1, narrowed(-exact, "bf16"))] == [
        "rounding",
        "wrong",
    ]


@pytest.mark.parametrize("seed", range(10))
def test_shrinking_ends_at_the_faulty_ops_and_keeps_their_constants(seed):
    operands = {"c": (), **{f"v{n}": (f"v{n - 1}" if n else "in0", "c") for n in range(30)}}
    faulty = set(random.Random(seed).sample(sorted(operands)[1:], 2))
    part = shrink(Graph({}, ("in0",), operands, ("v29",)), {"c"}, lambda part: faulty <= part.operands.keys())
    assert part.operands.keys() == faulty | {"c"}
    assert set(part.outputs) <= faulty


def output_lines(build, entry):
    return build.lookup(entry.hash, ops=True).listings[0][-1]


def test_result_that_no_op_uses_is_an_output():
    build = cinncache.read(real("b/transformer"))
    checked = 0
    for entry in (entry for entry in build.entries() if (entry.ops or [""])[-1] == "cinn_op.reduce_sum"):
        last = len([op for op in entry.ops if op != "cinn_op.yield_store"]) - 1
        assert f"op {last} (" in output_lines(build, entry)
        assert f"v{last}" in script_of(real("b/transformer"), entry.hash)["OUTPUTS"]
        checked += "cinn_op.yield_store" in entry.ops
    assert checked


def test_parameters_of_the_code_name_every_output():
    build = cinncache.read(real("full_b/llama"), real("full_b/llama.cu"))
    true = {group["hash"]: group["outputs"] for group in truth("full_b/llama")}
    entries = [
        entry for entry in build.entries() if set(entry.ops or ()) - {"pd_op.full", "cinn_op.yield_store"}
    ]
    assert max(true[entry.hash] for entry in entries) >= 8
    for entry in entries:
        assert re.fullmatch(
            r"outputs: op \d+" + r", op \d+" * (true[entry.hash] - 1), output_lines(build, entry)
        )
        assert len(build.repro(entry.hash).wired.outputs) == true[entry.hash]


@pytest.mark.parametrize(
    ("raised", "status", "printed", "is_cinns"),
    [
        (("ValueError", "(InvalidArgument) No loop. (at /paddle/a.cc:1)"), None, "", True),
        (
            None,
            -signal.SIGSEGV,
            "W0610 09:00:00.000100 7 a.cc:1] libx.so: cannot open shared object file",
            True,
        ),
        (None, -signal.SIGABRT, 'default_program(9): error: identifier "x" is undefined', True),
        (None, -signal.SIGKILL, "", False),
        (("MemoryError", "Out of memory error on GPU 0."), None, "", False),
        (
            ("OSError", "(External) CUDA error(46), all CUDA-capable devices are busy or unavailable"),
            None,
            "",
            False,
        ),
        (None, -signal.SIGABRT, 'a.h(9): catastrophic error: cannot open source file "cuda_fp16.h"', False),
    ],
)
def test_failure_of_the_machine_is_not_cinns(raised, status, printed, is_cinns):
    assert run_error(raised, status, printed, True).in_paddle == is_cinns
    assert not run_error(raised, status, printed, False).in_paddle


@pytest.mark.parametrize("option", ["--save", "--reduce"])
def test_script_replaces_no_other_file(cli, option):
    cli("repro", "fn_exp_add__0", SAMPLES / "failed-check", "-o", "r.py")
    done = subprocess.run([sys.executable, "r.py", option, save("mine", "x")], capture_output=True, text=True)
    assert done.returncode == 125
    assert "--force" in done.stdout
    assert Path("mine").read_text() == "x"
