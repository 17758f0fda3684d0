"""What changed between two builds or suites, and is that within the limits?"""

from collections.abc import Mapping
from fractions import Fraction
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from cinncache import advice
from cinncache.compare.differ import Diff, diff_sides
from cinncache.compare.sides import Side
from cinncache.compare.totals import LIMITS, BothTotals, SideTotals, is_exceeded, summed
from cinncache.errors import Error
from cinncache.health.causes import Cause
from cinncache.model.builds import Notice
from cinncache.output.results import TableResult
from cinncache.public import Internal, Merged, View

_TOTALS = {"gpu": "GPU time", "compile": "compile time", "kernels": "number of kernels"}


class Rules(Struct, frozen=True):
    limits: dict[str, Fraction] = {}  # in percent
    allow_unknown: bool = False


class Model(View):
    name: str
    state: Literal["same", "changed", "added", "removed", "unknown", "failed"]
    old: Internal[SideTotals | None]
    new: Internal[SideTotals | None]
    fails: Internal[bool] = True
    problems: list[Cause] = []  # those of NEW that OLD lacks
    gap: Internal[str | None] = None  # why it has no `diff`, although both sides have it
    diff: Merged[Diff | None] = None


class SuiteDiff(TableResult, Struct):
    """The answer of `diff --each`."""

    models: list[Model]
    totals: BothTotals  # of the models that both sides have
    exceeded: list[str]  # by any model
    hints: list[str]
    warnings: Internal[list[Notice]] = []

    @property
    def fails(self) -> bool:
        return any(model.fails for model in self.models)


def diff_builds(old: Side, new: Side, rules: Rules) -> Diff:
    signs = map(attrgetter, ("has_ops", "has_code", "cost"))
    if not (
        rules.allow_unknown or any(any(map(sign, old.units)) and any(map(sign, new.units)) for sign in signs)
    ):
        raise Error(
            f"{old.name} and {new.name} have neither ops nor source code in common to compare",
            *dict.fromkeys(
                hint for side in (old, new) for hint in side.advise(advice.OPS) + side.source_hints
            ),
        )
    return _judged(old, new, rules)


def _judged(old: Side, new: Side, rules: Rules) -> Diff:
    exceeded = [
        name
        for name, percent in sorted(rules.limits.items())
        if is_exceeded(_total(old, name), _total(new, name), percent, _allowance(new, name))
    ]
    result = diff_sides(old, new)
    result.limits, result.exceeded, result.allows_unknown = rules.limits, exceeded, rules.allow_unknown
    result.problems = _new_problems(old, new)
    result.hints[:0] = [
        f"the run of {side.name} had a problem: {cause.problem.headline[:200]} ({cause.evidence[0]})"
        for side in (old, new)
        for cause in side.problems[:1]
        if cause not in result.problems
    ] + new.unread_errors
    if "kernels" in rules.limits:
        if old.totals.may_vary or new.totals.may_vary:
            result.hints.append(
                "the number of kernels may vary from run to run: CINN compiles equal groups again if it has "
                "shuffled their outputs, and these inputs do not show which"
            )
        for side in (side for side in (old, new) if side.totals.lacks_kernels):
            problem = f"{side.name} does not show every entry's kernels, so its count may be too low"
            result.hints += side.advise(advice.SOURCE, problem)
    return result


def _new_problems(old: Side | None, new: Side) -> list[Cause]:
    known = old.known_problems if old else set()
    return [cause for cause in new.problems if not cause.marks <= known]


def _allowance(new: Side, limit: str) -> int:
    """Paddle prints each program's compile time in whole seconds."""
    return new.totals.programs if limit == "compile" else 0


def _total(side: Side, limit: str) -> float:
    value: float | None = getattr(side.totals, LIMITS[limit])
    if value is not None:
        return value
    if side.is_baseline and limit != "kernels":
        hints = ["a baseline has times only if it is written with --times, from inputs that show them"]
    elif limit == "gpu":
        hints = [advice.GPU_TIME]
    else:
        hints = side.advise(advice.SOURCE if limit == "kernels" else advice.COMPILE_THREADS)
    raise Error(f"--limit {limit} cannot be checked: {side.name} does not show its {_TOTALS[limit]}", *hints)


def diff_suites(old: Mapping[str, Side], new: Mapping[str, Side], rules: Rules) -> SuiteDiff:
    """Each limit holds for each model by itself."""
    models = [_model(name, old.get(name), new.get(name), rules) for name in sorted(old.keys() | new.keys())]
    diffs = [model.diff for model in models if model.diff]
    totals = BothTotals(summed([d.totals.old for d in diffs]), summed([d.totals.new for d in diffs]))
    hints = []
    if not old.keys() & new.keys():
        hints.append("no model has the same name on both sides. A model is a first-level file or folder")
    if (
        any(model.state == "unknown" and model.diff and model.fails for model in models)
        and not rules.allow_unknown
    ):
        hints.append("--allow-unknown lets the entries pass that cannot be compared")
    return SuiteDiff(models, totals, sorted({name for d in diffs for name in d.exceeded}), hints)


def _model(name: str, old: Side | None, new: Side | None, rules: Rules) -> Model:
    model = Model(name, "unknown", old.totals if old else None, new.totals if new else None)
    if not (old and new):
        model.state = "added" if new else "removed"
    elif blind := [side for side in (old, new) if not side.has_records]:
        (model.gap,) = blind[-1].advise(advice.CACHE_RECORDS, f"{blind[-1].name} has no CINN cache records")
    else:
        model.diff = result = _judged(old, new, rules)
        model.fails = result.fails
        if result.has_changes or not result.unknown:
            model.state = "changed" if result.has_changes else "same"
    model.problems = _new_problems(old, new) if new else []
    if model.problems:
        model.state = "failed"
    return model
