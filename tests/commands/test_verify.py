"""`verify`, and its verdicts in `check`, `accuracy` and `source`."""

import lzma
import random
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import cinncache
from tests.conftest import SAMPLES, good_run, real, real_text, save
from tests.kernels import paths_of

HIT, COMPILED = "fn_elementwise_mul_subtract_yield_store_", "fn_elementwise_mul_subtract_yield_store__0"
WRONG_HIT, CONTROL = SAMPLES / "wrong-hit.log", real("full_b/control")
MEAN = "6877017100782378743"  # in CONTROL: whether the mean of f32[S0, 8] is above 0
LEAVES = "6941310670424204580"  # in full_b/broadcast


def edited(model, old, new):
    """A folder with a real log and its dump, both with this edit."""
    for path in paths_of(model):
        text = lzma.decompress(path.read_bytes()).decode()
        assert old in text
        save(f"run/{path.stem}", text.replace(old, new))
    return "run"


def failed_check(old="", new=""):
    shutil.copytree(SAMPLES / "failed-check", "run")
    save("run/kernels.cu", Path("run/kernels.cu").read_text().replace(old, new))
    return "run"


def findings_of(answer):
    return [finding for kernel in answer["kernels"] for finding in kernel["findings"]]


def test_wrong_hit_is_judged_by_its_own_ops(cli):
    (finding,) = findings_of(cli.json("verify", HIT, WRONG_HIT, status=1))
    assert (finding["kind"], finding["op"], finding["op_number"]) == ("value", "pd_op.subtract", 1)
    assert WRONG_HIT.read_text().split("\n")[finding["line"] - 1].strip() == finding["code"]
    assert abs(finding["actual"] - finding["expected"]) > 1000 * finding["bound"]
    assert (finding["tensor"], finding["thread"]) == ("var_3", [finding["index"], 0, 0])


def test_group_that_it_was_compiled_for_agrees_and_hears_of_the_other(cli):
    answer = cli.json("verify", COMPILED, WRONG_HIT)
    assert (answer["verdict"], "also ran this code" in answer["hints"][0]) == ("agrees", True)
    assert "does not cover NVRTC" in " ".join(cli("verify", COMPILED, WRONG_HIT).out.split())


def test_hit_whose_own_ops_are_unknown_never_agrees(cli):
    lines = WRONG_HIT.read_text().split("\n")
    answer = cli.json("verify", HIT, save("cut.log", "\n".join(lines[:9] + lines[10:])), status=2)
    assert answer["verdict"] is None
    assert "this group's own ops are unknown" in answer["kernels"][0]["reason"]


@pytest.mark.parametrize(
    ("key", "build", "said"),
    [
        ("fn_no_such_", WRONG_HIT, "Nothing matches"),
        ("2217726784057672942", SAMPLES / "crash.log", "the inputs have no code for it"),
        (HIT, SAMPLES / "collision.log.xz", "FLAGS_cinn_source_code_save_path"),
    ],
)
def test_no_verdict_is_status_2(cli, key, build, said):
    outcome = cli("verify", key, build)
    assert (outcome.status, said.lower() in " ".join(outcome.out.lower().split())) == (2, True)


def test_code_of_another_run_gets_no_verdict(cli):
    save("run/train.log", re.sub(r"(?s)\[CUDA\] C:.*?(?=\nI\d{4} )", "", WRONG_HIT.read_text()))
    code = WRONG_HIT.read_text().partition("[CUDA] C:")[2].partition("\nI1225")[0]
    save("run/kernels.cu", code + code.replace(COMPILED, HIT))
    assert "do not prove" in cli.json("verify", COMPILED, "run", status=2)["kernels"][0]["reason"]


def test_each_bucket_runs_at_its_edges_and_an_open_one_past_32_bits(cli):
    kernels = {kernel["bucket"]: kernel for kernel in cli.json("verify", MEAN, CONTROL)["kernels"]}
    sizes = {bucket: sorted(size["S0"] for size in own["sizes"]) for bucket, own in kernels.items()}
    assert sizes["2049 <= S0*8 <= 262144"] == [257, 258, 32768]
    assert max(size["S0"] for size in kernels["S0*8 >= 262145"]["address_sizes"]) * 8 > 2**31


def test_finding_has_the_line_of_the_dump_and_a_command_that_repeats_it(cli):
    build = edited(
        "control", "< (S0 * 8ll))) {\n      float var_local_1", "<= (S0 * 8ll))) {\n      float var_local_1"
    )
    first = findings_of(cli.json("verify", MEAN, build, "--seed", 5, status=1))[0]
    assert (first["kind"], first["file"], first["index"]) == (
        "out-of-bounds",
        "run/control.cu",
        8 * first["size"]["S0"],
    )
    assert Path(first["file"]).read_text().split("\n")[first["line"] - 1].strip() == first["code"]
    again = cli.json(*shlex.split(first["command"])[1:], status=1)
    assert (len(again["kernels"]), findings_of(again)[0]) == (1, first)


@pytest.mark.parametrize(
    ("shape", "leaf"),
    [("S0=3,S1=5,S2=3,S3=5,S4=3", 1), ("S0=1,S1=1,S2=3,S3=5,S4=3", 11), ("S0=1,S1=1,S2=1,S3=1,S4=1", 1)],
)
def test_shape_chooses_the_broadcast_leaf(cli, shape, leaf):
    (kernel,) = cli.json("verify", LEAVES, real("full_b/broadcast"), "--shape", shape)["kernels"]
    assert (kernel["verdict"], f"_cloned_{leaf}_" in kernel["name"]) == ("agrees", True)


def test_finding_in_a_leaf_is_repeated_from_a_stored_build(cli, database):
    line = next(line for line in real_text("full_b/broadcast.cu").split("\n") if "var_7_local_2 = " in line)
    cli("ingest", edited("broadcast", line, line.replace("/ S1)", "/ S0)")))
    shutil.rmtree("run")
    first = findings_of(cli.json("verify", LEAVES, "--leaf", 1, status=1))[0]
    assert findings_of(cli.json(*shlex.split(first["command"])[1:], status=1))[0] == first


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--shape", "S7=1"], "this group has no symbol S7"),
        (["--shape", "S0=0"], "launch none of the kernels"),
        (["--leaf", "3"], "no kernel of leaf 3"),
        (["--inputs", "none.npz"], "No such file"),
        (["--inputs", str(WRONG_HIT)], "is not a file of arrays"),
    ],
)
def test_bad_option_is_named(cli, options, said):
    assert said in cli.error("verify", MEAN, CONTROL, *options)


def test_size_past_the_limit_has_only_its_addresses_checked(cli):
    (kernel,) = cli.json("verify", MEAN, CONTROL, "--shape", f"S0={2**30}", status=2)["kernels"]
    assert (kernel["sizes"], kernel["address_sizes"]) == ([], [{"S0": 2**30}])


def test_own_inputs_give_the_sizes_and_decide_the_verdict(cli):
    np.savez("mean.npz", in0=np.ones((300, 8)))
    assert cli.json("verify", MEAN, CONTROL, "--inputs", "mean.npz")["kernels"][0]["sizes"] == [{"S0": 300}]
    np.savez("equal.npz", in0=np.full((8, 8), 3), in1=np.full((8, 8), 3))
    np.savez("other.npz", in0=np.full((8, 8), 3), in1=np.full((8, 8), 5))
    assert cli("verify", HIT, WRONG_HIT, "--inputs", "equal.npz").status == 0
    (finding,) = findings_of(cli.json("verify", HIT, WRONG_HIT, "--inputs", "other.npz", status=1))
    assert (finding["actual"], finding["expected"], finding["command"][-9:]) == (10, 12, "other.npz")


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"x": np.ones((3, 8))}, "has none of in0"),
        ({"in0": np.ones((3, 9))}, "is [3, 9], which does not fit f32[S0, 8]"),
        ({"in0": np.array([["a"] * 8])}, "and not numbers"),
        ({"in0": np.array([{}])}, "is not a file of arrays"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(cli, arrays, said):
    np.savez("in.npz", **arrays)
    assert said in cli.error("verify", MEAN, CONTROL, "--inputs", "in.npz")


def test_inputs_that_are_not_numbers_get_no_verdict(cli):
    np.savez("in.npz", in0=np.full((8, 8), np.nan), in1=np.ones((8, 8)))
    assert cli("verify", COMPILED, WRONG_HIT, "--inputs", "in.npz").status == 2


def test_python_api_gives_the_same():
    result = cinncache.read(WRONG_HIT).verify(HIT)
    assert (result.verdict, result.kernels[0].findings[0].op) == ("wrong", "pd_op.subtract")
    assert cinncache.read(WRONG_HIT).check(kernels=True).kernels["wrong"] == 1


def test_check_counts_each_distinct_kernel_once(cli):
    for rank in range(3):
        save(
            f"job/workerlog.{rank}",
            re.sub(r"(?m)^(I\d{4} \S+ +)\d", rf"\g<1>{rank + 2}", real_text("full_b/control")),
        )
    answer = cli.json("check", "job", "--kernels")
    assert answer["kernels"] == {"agrees": 14, "wrong": 0, "unreachable": 0, "unknown": 0}
    assert "kernels" not in answer["unchecked"]


def test_check_without_the_option_says_that_kernels_were_not_checked(cli):
    answer = cli.json("check", CONTROL)
    assert (answer["kernels"], "--kernels" in answer["hints"][answer["unchecked"].index("kernels")]) == (
        None,
        True,
    )


def test_check_of_kernels_without_code_says_that_none_was_checked(cli):
    answer = cli.json("check", SAMPLES / "builds/monday.log.xz", "--kernels")
    assert (answer["kernels"]["agrees"], "kernels" in answer["unchecked"]) == (0, True)


def test_check_has_one_problem_for_a_wrong_kernel_and_none_more_for_a_wrong_hit(cli):
    build = edited("control", "/ ((float)((S0 * 8ll)))) > 0.", "/ ((float)((S0 * 8ll)))) < 0.")
    (problem,) = cli.json("check", build, "--kernels", status=1)["problems"]
    assert (problem["kind"], problem["findings"][0]["op"]) == ("wrong-kernel", "pd_op.greater_than")
    assert cli(*shlex.split(problem["next"])[1:]).status == 1
    (problem,) = cli.json("check", WRONG_HIT, "--kernels", status=1)["problems"]
    assert (problem["kind"], problem["findings"][0]["kind"]) == ("collision", "value")


def test_kernel_that_gets_no_verdict_stays_unchecked(cli):
    answer = cli.json("check", good_run(), "--kernels")
    assert (answer["kernels"]["unknown"], "kernels" in answer["unchecked"]) == (2, True)


def test_failed_check_of_a_wrong_kernel_says_so_first_and_suggests_no_tolerance(cli):
    build = failed_check("(var_local) + var_1", "(var_local) - var_1")
    assert cli.json("accuracy", build, status=1)["failures"][0]["verdict"] == "wrong"
    text = cli("accuracy", build).out
    assert (text.startswith("The kernel is wrong"), "FLAGS_accuracy_check" in text) == (True, False)
    (problem,) = cli.json("check", build, status=1)["problems"]
    assert (problem["kind"], problem["notes"]) == ("wrong-kernel", ["So the check of fn_exp_add__0 failed."])


def test_failed_check_of_a_kernel_that_agrees_gets_its_rounding_and_a_tolerance(cli):
    answer = cli.json("accuracy", failed_check(), status=1)
    (failure,) = answer["failures"]
    assert failure["verdict"] == "agrees"
    assert 0 < failure["rounding"]["seen"] < failure["rounding"]["bound"] < 1e-5
    assert "FLAGS_accuracy_check_rtol_fp32=5e-06" in answer["hints"][-1]


def test_failed_check_with_no_verdict_gets_no_tolerance(cli):
    answer = cli.json("accuracy", failed_check("cinn_nvgpu_exp_fp32", "my_exp"), status=1)
    assert (answer["failures"][0]["verdict"], "FLAGS_accuracy_check" in str(answer["hints"])) == (None, False)
    assert "the call my_exp is not modelled" in " ".join(cli("check", "run").out.split())


def test_source_marks_each_line_with_its_ops(cli):
    (kernel,) = cli.json("source", MEAN, CONTROL, "--ops", "--shape", "S0=3")["kernels"]
    lines = kernel["source"].split("\n")
    marks = {lines[mark["line"] - 1].split("[")[0].strip(): mark["names"] for mark in kernel["lines"]}
    assert marks.pop("var_6") == ["generate_shape", "cast", "divide", "full", "greater_than"]
    assert list(marks.values()) == [["reduce_sum"]] * 3
    assert ";  // op 0 multiply, 1 subtract\n" in cli("source", HIT, WRONG_HIT, "--ops").out


def test_damaged_prints_get_a_verdict_or_a_reason(cli):
    text, statuses = lzma.decompress(paths_of("index")[0].read_bytes()).decode(), set()
    keys = re.findall(r"Construct FusionInfo: FusionInfo - (\d+)", text)
    for seed in range(40):
        rng = random.Random(seed)
        start = text.index(f"FusionInfo - {(key := rng.choice(keys))}")
        found = rng.choice(
            list(
                re.compile(r"(?<![\w%])-?\d+|f32|true|false").finditer(
                    text, text.index("\n", start), text.index("\nI", start)
                )
            )
        )
        new = rng.choice(["0", "1", "-1", "7", "99999999999", "S0", "i8", "b", "f16", "c64", "true"])
        log = save("a.log", text[: found.start()] + new + text[found.end() :])
        statuses.add(cli("verify", key, log).status)
    assert statuses == {0, 1, 2}
