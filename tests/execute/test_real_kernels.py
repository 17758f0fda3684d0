"""The kernels that CINN's own code printed: untouched, and with planted faults."""

import random
import re
from collections import Counter

import pytest
from msgspec.structs import replace

from cinncache.execute.judging import judge
from tests.execute.written import outcome
from tests.kernels import FAULTS, jobs_of, with_fault

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("model", "verdicts"),
    [
        ("acts", {"agrees": 24}),
        ("control", {"agrees": 14}),
        ("control_acc-3.3", {"agrees": 14}),
        ("index", {"agrees": 28}),
        ("moe", {"agrees": 14}),
        ("reshapes", {"agrees": 4}),
        ("resnet", {"agrees": 11}),
        pytest.param("ints", {"agrees": 30, "wrong": 1}, marks=slow),
        pytest.param("amp_bf16", {"agrees": 38, "unreachable": 11}, marks=slow),
    ],
)
def test_untouched_kernels_have_a_verdict_and_no_false_alarm(model, verdicts):
    assert Counter(judge(job).verdict for job in jobs_of(model)) == verdicts


@pytest.mark.parametrize("at", [3, 61])
def test_symbol_that_is_expanded_to_another_and_scalar_of_a_leaf_get_sizes(at):
    assert outcome(judge(jobs_of("lstm_dyn")[at])) == "agrees"


def test_kernel_for_four_billion_elements_writes_nothing():
    result = judge(jobs_of("ints")[-1])
    assert (outcome(result), result.sizes, result.findings[0].tensor) == ("unwritten", [], "var_2")


def test_kernel_too_large_to_run_whole_never_agrees():
    job = jobs_of("ints")[-1]
    result = judge(replace(job, source=job.source.replace("-2097152ll", "2097152ll")))
    assert (result.verdict, "only some addresses were checked" in result.reason) == ("unknown", True)


@slow
def test_variance_over_a_grid_reads_its_partial_sums_before_it_computes_them():
    (finding,) = judge(jobs_of("grid_reduce")[1]).findings
    assert (finding.kind, finding.tensor) == ("uninitialized", "var_6_loopalign_4_rf_0")


@slow
@pytest.mark.parametrize(("at", "dtype"), [(6, "fp16"), (13, "bf16")])
def test_sum_in_a_half_type_agrees_with_a_note(at, dtype):
    result = judge(jobs_of("half_ops")[at])
    assert (result.verdict, f"adds up in {dtype}, so precision is lost" in result.notes[0]) == (
        "agrees",
        True,
    )


@pytest.mark.parametrize("kind", FAULTS)
def test_planted_fault_is_caught(kind):
    rng = random.Random(0)
    jobs = (job for model in ("control", "index", "resnet", "moe") for job in jobs_of(model))
    planted = [faulty for job in jobs if (faulty := with_fault(job, kind, rng))]
    assert judge(planted[-1]).verdict == "wrong"


CROSS_ENTROPY = "var_20[(((int)blockIdx.x * 8) + (int)threadIdx.y)] = cinn_partial"


@pytest.mark.parametrize(
    ("old", "new", "op", "line"),
    [
        ("cinn_nvgpu_log_fp32", "cinn_nvgpu_sqrt_fp32", "pd_op.log", "var_20_rf[0] = (var_20_rf[0] +"),
        (
            "var_14_rf__reduce_init[0] = 0.",
            "var_14_rf__reduce_init[0] = 1.",
            "cinn_op.reduce_sum",
            "var_14[0] = cinn",
        ),
        ("_reduce_max_fp32", "_reduce_min_fp32", "cinn_op.reduce_max", "var_8[0] = cinn"),
        (
            "var_2_local[0]))) * (",
            "var_2_local[0]))) + (",
            "pd_op.multiply",
            "var_20_rf[0] = (var_20_rf[0] +",
        ),
    ],
)
def test_wrong_value_names_the_first_op_that_differs_and_its_line(old, new, op, line):
    (job,) = (job for job in jobs_of("index") if CROSS_ENTROPY in job.source)
    (finding,) = judge(replace(job, source=job.source.replace(old, new))).findings
    assert (finding.op, finding.code[: len(line)]) == (op, line)


def test_wrong_reduction_is_found_though_no_output_shows_it():
    job = next(job for job in jobs_of("control") if "greater_than" in job.name and "reduce_sum" in job.source)
    source = re.sub(r"(reduce_init\[0l*\] = )0\.", r"\g<1>0.01", job.source)
    (finding,) = judge(replace(job, source=source.replace("> 0.00000000f", "> 0.0f"))).findings
    assert (finding.kind, finding.op) == ("value", "cinn_op.reduce_sum")
