"""Chooses the trials. Each takes minutes, so it infers what it can."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import dropwhile
from typing import Literal, Protocol

from msgspec import Struct

from cinncache.health.workarounds import ALLOW, DENY, NO_CACHE, NO_CINN, NO_DISK_CACHE, NO_KERNELS

Stage = Literal["disk-cache", "cache", "ops", "kernels", "passes"]
Env = dict[str, str]
_FEW_RUNS = 8  # up to this many, it spends more runs on ruling out chance
_MOST_HARMFUL_OPS = 3
_NO_OP = "none"  # an empty allow list would allow all


class Outcome(Struct, frozen=True):
    """Of one trial. It passed if it has no faults."""

    faults: tuple[Hashable, ...] = ()  # the first cause first
    kind: str | None = None  # of the first, as `check` has it
    blamed: tuple[str, ...] = ()  # the ops of its group
    ops: frozenset[str] = frozenset()  # of all groups


class Runner(Protocol):
    def __call__(self, env: Env, why: str) -> Outcome: ...


class Cure(Struct, frozen=True):
    stage: Stage
    env: Env
    ops: tuple[str, ...] = ()


class NotFailingError(Exception):
    """The program does not fail, or not each time."""


class Search:
    """`own` is the user's environment."""

    def __init__(self, run: Runner, own: Mapping[str, str]) -> None:
        self._run = run
        self._allowed, self._denied = (
            own.get(name, "").split(";") if own.get(name) else [] for name in (ALLOW, DENY)
        )
        self._history: list[Outcome] = []
        self._known: dict[frozenset[tuple[str, str]], Outcome] = {}
        self.best: Cure | None = None  # the narrowest setting that has passed so far

    def find(self) -> Cure | None:
        """A confirmed cure, or None if nothing helps."""
        first = self._try({}, "as it is")
        if not first.faults:
            raise NotFailingError("The program does not fail.")
        # A cache cannot be ruled out by denying ops, since that also changes the hashes.
        steps = [self._caches, self._one_blamed_op]
        if first.kind == "compile":
            steps.reverse()
        if (
            not first.blamed
            and first.kind not in ("collision", "incomplete-cache")
            and not self._without_cinn()
        ):
            return None
        for step in (*steps, self._any_ops, self._without_kernels, self._without_cinn):
            if cure := step():
                self._confirm(cure)
                return cure
        return None

    def _try(self, env: Env, why: str, *, again: bool = False) -> Outcome:
        key = frozenset(env.items())
        if again or key not in self._known:
            self._known[key] = self._run(env, why)
            self._history.append(self._known[key])
        return self._known[key]

    def _has_the_fault(self, outcome: Outcome) -> bool:
        return self._history[0].faults[0] in outcome.faults

    def _cures(self, cure: Cure, why: str) -> Cure | None:
        if self._try(cure.env, why).faults:
            return None
        is_wider = (
            self.best
            and self.best.stage == "ops"
            and (cure.stage != "ops" or len(cure.ops) > len(self.best.ops))
        )
        self.best = self.best if is_wider else cure
        return cure

    def _without_cinn(self) -> Cure | None:
        return self._cures(Cure("passes", NO_CINN), "is it in CINN?")

    def _without_kernels(self) -> Cure | None:
        return self._cures(Cure("kernels", NO_KERNELS), "is it in any kernel?")

    def _caches(self) -> Cure | None:
        """One run rules out both."""
        why, kind = "is it in a cache?", self._history[0].kind
        disk, memory = Cure("disk-cache", NO_DISK_CACHE), Cure("cache", NO_CACHE)
        if kind in ("collision", "incomplete-cache") and (
            cure := self._cures(memory if kind == "collision" else disk, why)
        ):
            return cure
        both = self._cures(Cure("cache", NO_CACHE | NO_DISK_CACHE), why)
        return both and (self._cures(disk, "in which?") or self._cures(memory, "in which?") or both)

    def _denying(self, ops: Sequence[str]) -> Cure:
        """CINN ignores the deny list if there is an allow list, so then the ops are taken out of that."""
        names = tuple(sorted(ops))
        if self._allowed:
            return Cure(
                "ops", {ALLOW: ";".join(op for op in self._allowed if op not in names) or _NO_OP}, names
            )
        return Cure("ops", {DENY: ";".join([*filter(None, self._denied), *names])}, names)

    def _deniable(self, ops: Sequence[str]) -> list[str]:
        return [
            op
            for op in dict.fromkeys(ops)
            if (op in self._allowed if self._allowed else op not in self._denied)
        ]

    def _outcome(self, ops: Sequence[str], why: str = "which ops?") -> Outcome:
        if not ops:
            return self._history[0]
        self._cures(cure := self._denying(ops), why)
        return self._try(cure.env, why)

    def _one_blamed_op(self) -> Cure | None:
        def among(ops: list[str]) -> list[str]:
            """If one half does not help, the op is taken to be in the other, with no run to show that."""
            half = ops[: (len(ops) + 1) // 2]
            outcome = self._outcome(half, "an op of the blamed group?")
            if len(ops) == 1:
                return [] if outcome.faults else ops
            if not outcome.faults:
                return among(half)
            return ([] if self._has_the_fault(outcome) else among(half)) or among(ops[len(half) :])

        blamed = self._deniable(self._history[0].blamed)
        return self._denying(found) if blamed and (found := among(blamed)) else None

    def _all_ops(self) -> list[str]:
        """A run that gets further shows more of them."""
        blamed = [op for outcome in self._history for op in outcome.blamed]
        return self._deniable([*blamed, *sorted(op for outcome in self._history for op in outcome.ops)])

    def _any_ops(self) -> Cure | None:
        ops = list(self.best.ops) if self.best and self.best.ops else self._ops_that_help()
        if ops:
            self._outcome(self._fewest(ops, lambda outcome: not outcome.faults))
        return self.best if ops else None

    def _ops_that_help(self) -> list[str]:
        """All that were compiled, less any whose denial breaks the program. Empty if they do not help."""
        harmful: list[str] = []
        ops: list[str] = []
        while (more := [op for op in self._all_ops() if op not in harmful]) and set(more) != set(ops):
            outcome = self._outcome(ops := more, "is it in some ops?")
            if not outcome.faults:
                return ops
            is_new = not self._has_the_fault(outcome)
            if is_new and set(self._all_ops()) <= {*ops, *harmful} and len(harmful) < _MOST_HARMFUL_OPS:
                # The first fault may hide the new one, and then the cure is among these too.
                suspects = self._fewest(ops, lambda own, fault=outcome.faults[0]: fault in own.faults)  # type: ignore[misc]
                without = ((op, self._outcome([other for other in ops if other != op])) for op in suspects)
                harmful += next(([op] for op, own in without if not self._has_the_fault(own)), [])
        return []

    def _fewest(self, ops: list[str], holds: Callable[[Outcome], bool]) -> list[str]:
        """Delta debugging: the shortest start of the list with which it holds ends in a needed op."""
        needed: list[str] = []
        while ops and not holds(self._outcome(needed)):
            sizes = range(1, len(ops))
            last = bisect_left(sizes, True, key=lambda size: holds(self._outcome([*needed, *ops[:size]])))
            needed, ops = [*needed, ops[last]], ops[:last]
        return needed

    def _confirm(self, cure: Cure) -> None:
        """A fault that comes and goes could give these results too. So it must go and come as expected."""
        history = self._history
        room = _FEW_RUNS - len(history)
        # Whether each run should pass, in order of need. Two passes in a row rule out an alternating fault.
        passes = [True, True, False, False] if history[-1].faults else [True, False, True, False]
        passes = passes[:room] if room > 0 else passes
        if all(passes) and not any(map(self._has_the_fault, dropwhile(lambda own: own.faults, history))):
            passes[1:] = [False]  # it may have gone for good
        for should_pass in sorted(passes, reverse=True):
            env, why = (cure.env, "to confirm") if should_pass else ({}, "does it still fail?")
            if bool(self._try(env, why, again=True).faults) == should_pass:
                raise NotFailingError("The fault comes and goes: one setting both passed and failed.")
