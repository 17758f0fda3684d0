"""Where rounding ends, and where a wrong result begins."""

import numpy as np
import pytest

from cinncache.execute.runner.verdict import errors_from, judge, rounded_up
from cinncache.ir.dtypes import EPSILONS

NOISE = 2 * EPSILONS["f32"]  # of an element that is 1, as all are


def judged(offsets, exact=1.0, size=1000, terms=1, has_steps=False):
    exact = np.full(size, exact)
    cinn = exact.copy()
    cinn[: len(offsets)] += offsets
    return judge("f32", cinn, exact, exact, exact, terms, has_steps)


@pytest.mark.parametrize(
    ("times", "terms", "state"),
    [
        (16, 1, "rounding"),
        (17, 1, "unclear"),
        (64, 1, "unclear"),
        (65, 1, "wrong"),
        (200, 10_000, "unclear"),
        (201, 10_000, "wrong"),
    ],
)
def test_error_is_judged_as_a_multiple_of_the_noise(times, terms, state):
    assert judged([times * NOISE], terms=terms).state == state


@pytest.mark.parametrize(("flips", "state"), [(1, "unclear"), (2, "wrong")])
def test_one_element_in_a_thousand_may_flip_at_a_comparison(flips, state):
    assert judged([1] * flips, has_steps=True).state == state


@pytest.mark.parametrize(("times", "state"), [(8, "rounding"), (9, "unclear")])
def test_output_of_zeros_is_judged_against_one(times, state):
    assert judged([times * NOISE], exact=0.0).state == state


def test_zeros_do_not_lower_the_usual_size():
    exact = np.array([0, 0, 0, 0.5])
    assert judge("f32", np.array([NOISE, 0, 0, 0.5]), exact, exact, exact, 1, False).state == "rounding"
    assert judge("f32", np.array([5 * NOISE, 0, 0, 0.5]), exact, exact, exact, 1, False).state == "unclear"


def test_needed_tolerance_is_both_relative_and_absolute():
    assert judged([4 * NOISE], exact=3.0).tolerance == pytest.approx(NOISE)


def test_exact_plain_result_has_no_error():
    assert judged([]).plain_error == 0


def test_large_integers_that_float64_joins_still_differ():
    assert errors_from(np.array([2**60 + 1, 5]), np.array([2**60, 5])).tolist() == [1, 0]


@pytest.mark.parametrize(("needed", "suggested"), [(1, 1), (1.1, 2), (2, 2), (3, 5), (6, 10)])
def test_tolerance_is_rounded_up(needed, suggested):
    assert rounded_up(needed) == suggested
