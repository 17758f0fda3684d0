"""How many trials `bisect` needs, and that it is not fooled. A function stands in for the program."""

import itertools
import random
from contextlib import suppress

import pytest

from cinncache.commands.bisect.search import NotFailingError, Outcome, Search

OPS = [f"op{number:02}" for number in range(30)]


def searched(fault_of, blamed=(), kind="accuracy", own=None, ops=OPS):
    """`fault_of` gets the denied ops and the run's number. Returns the cure and the number of runs."""
    runs = []

    def run(env, _):
        runs.append(env)
        denied = set(env.get("FLAGS_deny_cinn_ops", "").split(";"))
        if "ENABLE_CINN_IN_DY2ST" in env or "FLAGS_enable_fusion_fallback" in env:
            denied = {"all", *OPS}
        fault = fault_of(denied, len(runs))
        shown = frozenset(ops(denied) if callable(ops) else ops)
        return Outcome((fault,), kind, tuple(blamed), shown) if fault else Outcome(ops=shown)

    return Search(run, own or {}).find(), len(runs)


def unless(*needed):
    return lambda denied, _: not set(needed) <= denied and "crash"


@pytest.mark.parametrize("kind", ["compile", "accuracy"])
@pytest.mark.parametrize("size", range(1, 16))
def test_one_op_of_the_blamed_group_takes_at_most_8_runs(size, kind):
    for op in OPS[:size]:
        cure, runs = searched(unless(op), OPS[:size], kind)
        assert (cure.ops, runs <= 8) == ((op,), True)


@pytest.mark.parametrize("blamed", [(), OPS[:3], OPS[10:22]], ids=len)
def test_two_ops_among_30_take_at_most_25_runs(blamed):
    for pair in itertools.combinations(OPS, 2):
        cure, runs = searched(unless(*pair), blamed)
        assert (cure.ops, runs <= 25) == (pair, True)


@pytest.mark.parametrize("seed", range(30))
def test_no_denied_op_could_be_left_out(seed):
    rng = random.Random(seed)
    cures = [set(rng.sample(OPS, rng.randint(1, 4))) for _ in range(2)]
    cure, _ = searched(
        lambda denied, _: not any(own <= denied for own in cures) and "crash", rng.sample(OPS, 4)
    )
    assert set(cure.ops) in cures


def test_second_fault_behind_the_first_is_cured_too():
    cure, _ = searched(
        lambda denied, _: "first" if "op03" not in denied else "op20" not in denied and "second", OPS[:5]
    )
    assert cure.ops == ("op03", "op20")


def test_op_that_only_a_later_run_shows_is_tried():
    cure, _ = searched(
        unless("op03", "op20"), OPS[:5], ops=lambda denied: OPS if "op03" in denied else OPS[:5]
    )
    assert cure.ops == ("op03", "op20")


@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize("blamed", [(), OPS[:8]], ids=len)
@pytest.mark.parametrize(("needed", "harmful"), [("op02", "op01"), ("op02", "op25"), ("op20", "op03")])
def test_op_whose_denial_breaks_the_program_is_no_cure_and_hides_none(needed, harmful, blamed, is_hidden):
    def fault_of(denied, _):
        faults = [
            harmful in denied and "all" not in denied and "left unlowered",
            needed not in denied and "crash",
        ]
        return next(filter(None, reversed(faults) if is_hidden else faults), None)

    assert searched(fault_of, blamed)[0].ops == (needed,)


@pytest.mark.parametrize("blamed", [(), OPS[:1], OPS[:3], OPS[:8]], ids=len)
@pytest.mark.parametrize("kind", ["compile", "accuracy"])
@pytest.mark.parametrize(
    "pattern", ["FP", "FPP", "FFP", "FPPP", "FFFP", "F" + "P" * 40, "FF" + "P" * 40, "FFFF" + "P" * 40]
)
def test_fault_that_comes_and_goes_gets_no_cure(pattern, kind, blamed):
    cure = None
    with suppress(NotFailingError):
        cure, _ = searched(lambda _, run: pattern[(run - 1) % len(pattern)] == "F" and "crash", blamed, kind)
    assert cure is None


def test_users_own_deny_list_is_kept():
    cure, _ = searched(unless("op02"), OPS[:3], own={"FLAGS_deny_cinn_ops": "mine;op01"})
    assert cure.env == {"FLAGS_deny_cinn_ops": "mine;op01;op02"}
