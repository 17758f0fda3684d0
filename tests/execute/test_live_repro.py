"""The scripts that `repro` writes, on a CPU wheel. A planted fault stands in for CINN.

CINN_LOGS may name a folder with more logs than `data/compiled` has, in `b/` and `b_g3/`.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import cinncache
from tests.conftest import COMPILED, DATA, SAMPLES, save
from tests.execute.op_cases import CASES, group_log
from tests.execute.test_reference import assert_within_bounds
from tests.execute.written import group_of

pytestmark = pytest.mark.paddle

ROUNDTRIP = sorted(path.stem for path in (DATA / "roundtrip").glob("*.log"))
STAND_IN = """
import os
import numpy as np
real_description = program.describe_paddle
def describe_paddle():
    return real_description()[0], True, False, False

def apply_cinn(program):
    for op in list(program.global_block().ops):
        if op.name() == "pd_op.{op}":
            with paddle.static.program_guard(program):
                paddle.pir.set_insertion_point_after(op)
                x = op.operand_source(0)
                op.result(0).replace_all_uses_with({new})
    return {kernels}, []

program.apply_cinn = apply_cinn
sys.modules["repro.execute.runner.main"].describe_paddle = describe_paddle

"""
ROW = "f32[S0,768]"
LONG = [
    f"{i} | pd_op.{op} | {ROW}"
    for i, op in enumerate(["sin", "abs", "sqrt", "cos", "tanh", "exp", "sin", "erf"])
]
SUM = [f"0 | pd_op.sin | {ROW}", "1 | cinn_op.reduce_sum {axis:[1],keepdim:false} | f32[S0]"]


def python(*arguments):
    return subprocess.run([os.environ["PADDLE_PYTHON"], *map(str, arguments)], capture_output=True, text=True)


def run_many(scripts):
    done = python(Path(__file__).with_name("in_paddle.py"), *scripts)
    assert done.returncode == 0, done.stderr[-2000:]
    return [json.loads(Path(f"{script}.json").read_text()) for script in scripts]


def planted(ops, op, new, *options, kernels=1):
    script = cinncache.read(save("a.log", group_log([ROW], ops))).repro("1234567", shape={"S0": 256}).script
    stand_in = STAND_IN.format(op=op, new=new, kernels=kernels)
    return python(save("r.py", script.replace("if __name__ ==", stand_in + "if __name__ ==")), *options)


@pytest.mark.parametrize("name", ROUNDTRIP)
def test_script_gives_the_recorded_outputs(name):
    build, recorded = cinncache.read(DATA / "roundtrip" / f"{name}.log"), DATA / "roundtrip" / f"{name}.npz"
    build.repro(build.entries()[0].hash, "r.py")
    done = python("r.py", "--inputs", recorded, "--save", "got.npz")
    assert done.returncode == 125, done.stdout + done.stderr
    assert "CINN did not run" in done.stdout, done.stdout + done.stderr
    expected, got = np.load(recorded), np.load("got.npz")
    assert sorted(got) == sorted(expected)
    casts_badly = "Paddle 3.0.0 " in done.stdout and "-f16-" in name  # that wheel does not round to nearest
    for key in expected:
        assert got[key].dtype == expected[key].dtype
        np.testing.assert_allclose(got[key], expected[key], *[3e-3 if casts_badly else 1e-6] * 2)


def test_real_groups_build_and_run_with_their_symbols_tied():
    folder, scripts, refused = Path(os.environ.get("CINN_LOGS", COMPILED)), {}, {}
    for log in sorted([*folder.glob("b/*.log*"), *folder.glob("b_g3/*.log*")]):
        build = cinncache.read(log)
        for entry in build.entries():
            if entry.fingerprint and entry.fingerprint not in scripts | refused:
                try:
                    scripts[entry.fingerprint] = build.repro(entry.hash, f"{entry.fingerprint}.py").file
                except cinncache.Error as error:
                    refused[entry.fingerprint] = error.message
    outcomes = dict(zip(scripts, run_many(scripts.values()), strict=True))
    failed = {key: why for key, why in refused.items() if "only constants" not in why}
    failed |= {key: own for key, own in outcomes.items() if not (own.get("finite") and own["right_shapes"])}
    print(f"{len(scripts)} scripts, {len(refused)} refused, {len(failed)} failed: {failed}")
    assert len(scripts) > 100
    assert len(failed) <= 0.05 * len(scripts)
    for own in (own for key, own in outcomes.items() if key not in failed):
        shapes = zip(own["logged"], own["inferred"], strict=True)
        pairs = {pair for dims in shapes for pair in zip(*dims, strict=True)}
        assert len(pairs) == len({logged for logged, _ in pairs}) == len({inferred for _, inferred in pairs})


def test_each_op_gives_what_numpy_gives():
    scripts = [
        cinncache.read(save("a.log", group_log(inputs, ops))).repro("1234567", f"{name}.py").file
        for name, (inputs, ops, _) in CASES.items()
    ]
    outcomes = dict(zip(CASES, run_many(scripts), strict=True))
    assert {name: own["error"] for name, own in outcomes.items() if "error" in own} == {}
    for name, (inputs, _, function) in CASES.items():
        values = np.load(f"{name}.py.npz")
        expected = function(*(values[f"in{number}"] for number in range(len(inputs))))
        assert outcomes[name]["finite"] is True, name
        assert values["out0"].shape == np.shape(expected), name
        np.testing.assert_allclose(values["out0"], expected, 2e-6, 2e-6, err_msg=name)
        assert_within_bounds(group_of(inputs, CASES[name][1]), f"{name}.py.npz")


def test_wrong_op_is_called_wrong_and_shrinks_to_it():
    done = planted(LONG, "tanh", "C.sin(x)", "--reduce", "small.py")
    assert done.returncode == 1, done.stdout + done.stderr
    assert "Verdict: CINN is wrong" in done.stdout, done.stdout + done.stderr
    assert re.findall(r'(?m)^    \("v\d.*lambda.*C\.(\w+)', Path("small.py").read_text()) == ["tanh"]
    assert [python("small.py", *options).returncode for options in ([], ["--inputs", "small.py.npz"])] == [
        1,
        1,
    ]


def test_reordered_sum_is_called_rounding_with_the_tolerance_that_passes():
    backwards = "C.slice(paddle.cumsum(C.flip(x, [1]), 1), [1], [767], [768], [1], [1])"
    done = planted(SUM, "sum", backwards, "--save", "s.npz")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Verdict: only rounding" in done.stdout, done.stdout + done.stderr
    assert "do not clear the kernel" in done.stdout
    tolerance, saved = float(re.search(r"rtol_fp32=(\S+)", done.stdout)[1]), np.load("s.npz")
    assert 1e-6 < tolerance < 1e-3
    assert np.allclose(np.sin(saved["in0"])[:, ::-1].cumsum(1)[:, -1], saved["out0"], *[2 * tolerance] * 2)


def test_sum_that_drops_one_term_is_wrong():
    assert (
        planted(SUM, "sum", "C.sum(C.slice(x, [1], [1], [768], [1], []), [1], None, False)").returncode == 1
    )


@pytest.mark.parametrize("fault", ["os.abort()", "C.reshape(x, [-1, -1])"], ids=["crash", "exception"])
def test_failure_to_compile_is_survived_and_shrinks(fault):
    done = planted(LONG[:4], "sqrt", fault, "--reduce", "small.py")
    assert done.returncode == 1, done.stdout + done.stderr
    assert "failed to compile or run" in done.stdout, done.stdout + done.stderr
    assert "Wrote 1 of the 4 ops" in done.stdout


@pytest.mark.parametrize(
    ("kernels", "status", "words"), [(0, 125, "made no kernel"), (2, 0, "made 2 kernels")]
)
def test_no_kernel_is_no_pass_and_other_groups_are_named(kernels, status, words):
    done = planted(SUM, "none", "x", kernels=kernels)
    assert done.returncode == status
    assert words in done.stdout


def test_collision_holds_both_groups_and_options_choose_the_inputs():
    cinncache.read(SAMPLES / "collision.log.xz").repro("fn_elementwise_mul_subtract_yield_store_", "r.py")
    assert python("r.py", "--save", "s.npz").returncode == 125
    got = np.load("s.npz")
    np.testing.assert_allclose(got["out0"], got["in0"] * got["in1"] - got["in0"], 1e-5, 1e-6)
    np.testing.assert_allclose(got["out1"], got["in2"] * got["in3"] - got["in3"], 1e-5, 1e-6)

    cinncache.read(SAMPLES / "failed-check").repro("fn_exp_add__0", "r.py")
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        python("r.py", "--shape", "S0=5", "--seed", seed, "--save", f"{name}.npz")
    a, b, c = (np.load(f"{name}.npz")["in0"] for name in "abc")
    assert a.shape == (5, 768)
    assert (a == b).all()
    assert not (a == c).any()
    for options in (["--shape", "S7=1"], ["--inputs", "s.npz"], ["--device", "gpu"], ["--what"]):
        done = python("r.py", *options)
        assert done.returncode == 125
        assert "Traceback" not in done.stderr


NO_HEADER = """(os.write(2, b'a.h(9): catastrophic error: cannot open source file "b.h"'), os.abort())"""


@pytest.mark.parametrize(
    ("op", "fault", "words"),
    [
        ("sin", "os.abort()", "even on a trivial group"),
        ("sqrt", "np.empty(1 << 50)", "MemoryError"),
        ("sqrt", "os.kill(os.getpid(), 9)", "SIGKILL"),
        ("sqrt", NO_HEADER, "cannot open source file"),
        ("sqrt", "C.no_such_op(x)", "AttributeError"),
        ("sqrt", "x if os.path.exists('again') else (os.mkdir('again'), os.abort())", "failed once"),
    ],
    ids=["broken CINN", "out of memory", "killed", "missing header", "bug in the script", "not again"],
)
def test_failure_that_is_not_the_groups_gives_no_verdict(op, fault, words):
    done = planted([f"0 | pd_op.abs | {ROW}", f"1 | pd_op.sqrt | {ROW}"], op, fault)
    assert done.returncode == 125, done.stdout + done.stderr
    assert words in done.stdout


def test_reduce_does_not_say_that_nothing_fails_without_cinn():
    cinncache.read(SAMPLES / "failed-check").repro("fn_exp_add__0", "r.py")
    for _ in range(2):  # its own file may be written again
        assert (
            "There is no verdict, so nothing" in python("r.py", "--reduce", "s.py", "--save", "s.npz").stdout
        )
