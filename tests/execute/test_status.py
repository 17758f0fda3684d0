"""The exit status of a reproducer, for each way in which its trials can end."""

import pytest

from cinncache.execute.runner.graph import Graph
from cinncache.execute.runner.main import conclude
from cinncache.execute.runner.trials import Trial
from cinncache.execute.runner.verdict import Judgement

GRAPH = Graph({"v0": "f32[8]"}, (), {"v0": ()}, ("v0",))


def trial(state, kernels=1, failure=None, tolerance=0):
    return Trial({}, {"v0": Judgement(0, 0, state, tolerance)}, failure, kernels)


@pytest.mark.parametrize(
    ("trials", "unrun", "no_cinn", "status"),
    [
        ([trial("rounding"), trial("rounding")], [], None, 0),
        ([trial("rounding"), trial("unclear")], [], None, 125),
        ([trial("rounding"), trial(None)], [], None, 125),
        ([trial("rounding"), trial("rounding", kernels=0)], [], None, 125),
        ([trial("rounding")], ["it cannot run"], None, 125),
        ([trial("rounding")], [], "this Paddle has no CINN", 125),
        ([trial("unclear"), trial("wrong")], ["it cannot run"], None, 1),
        ([trial(None, None, "it crashed")], [], None, 1),
    ],
)
def test_only_clear_results_give_0_or_1(trials, unrun, no_cinn, status):
    assert conclude(GRAPH, trials, unrun, no_cinn)[0] == status


@pytest.mark.parametrize(
    ("needed", "words"), [(1e-6, "default tolerance for fp32"), (1.5e-6, "rtol_fp32=2e-06")]
)
def test_wider_tolerance_is_suggested_only_if_it_is_needed(needed, words):
    assert words in conclude(GRAPH, [trial("rounding", tolerance=needed)], [], None)[1]
