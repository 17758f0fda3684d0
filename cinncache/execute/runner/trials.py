"""Runs a graph three ways: with CINN, without it, and in float64."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from .children import Child, RunError
from .graph import Arrays, Graph
from .inputs import DRAWS, draw_inputs, nudged
from .program import run_in_child, trivial_graph
from .verdict import ROUNDING, UNCLEAR, WRONG, Judgement, judge

FAILED = "failed"
STEP_OPS = re.compile(
    r"(?:less|greater)_\w+|(?:not_)?equal|floor\w*|ceil|round|trunc|sign|remainder|arg_extreme|isclose"
)


@dataclass
class Trial:
    plain: Arrays
    judgements: dict[str, Judgement] = field(default_factory=dict)
    cinn_failure: str | None = None
    kernels: int | None = None  # None if CINN did not run
    left_out: list[str] = field(default_factory=list)

    @property
    def state(self) -> str | None:
        states = {judgement.state for judgement in self.judgements.values()}
        if self.cinn_failure:
            return FAILED
        return next((s for s in (WRONG, UNCLEAR, ROUNDING) if s in states), None)


class Bench:
    def __init__(self, device: str, has_cinn: bool, op_names: Collection[str], plain: Child) -> None:
        self.device, self.has_cinn = device, has_cinn
        self.has_steps = any(map(STEP_OPS.fullmatch, op_names))
        self.plain, self.cinn, self.trivial = plain, Child(), trivial_graph(op_names)

    def try_trivial_group(self) -> None:
        """Raises RunError if CINN does not work here at all."""
        inputs = draw_inputs(self.trivial, {}, 0, DRAWS[0])
        try:
            self.cinn.call(run_in_child, self.trivial, inputs, "cinn", self.device)
        except RunError as error:
            raise RunError(f"CINN fails here even on a trivial group: {error}") from None

    def run_cinn(self, graph: Graph, inputs: Arrays, trial: Trial) -> Arrays:
        """A failure is the group's only if it repeats after a trivial group works. Else raises RunError."""
        try:
            arrays, trial.kernels, trial.left_out = self.cinn.call(
                run_in_child, graph, inputs, "cinn", self.device
            )
        except RunError as error:
            if not error.in_paddle:
                raise RunError(f"The run with CINN failed for a cause outside the group: {error}") from None
            if not trial.cinn_failure:
                trial.cinn_failure = str(error)
                self.try_trivial_group()
                self.run_cinn(graph, inputs, trial)
            return {}
        if trial.cinn_failure:
            raise RunError(f"The run with CINN failed once, and then passed: {trial.cinn_failure}")
        return arrays

    def run_plain(self, graph: Graph, inputs: Arrays) -> Arrays:
        return self.plain.call(run_in_child, graph, inputs, "plain", self.device)[0]

    def run_exact(self, graph: Graph, inputs: Arrays) -> Arrays:
        return self.plain.call(run_in_child, graph, inputs, "float64", "cpu")[0]

    def count_not_finite(self, graph: Graph, inputs: Arrays) -> int:
        return sum(int((~np.isfinite(array)).sum()) for array in self.run_exact(graph, inputs).values())

    def compare(self, graph: Graph, inputs: Arrays, plain: Arrays) -> Trial:
        """Raises RunError if the graph cannot run in float64, or CINN fails for another cause."""
        trial, exact, moved = (
            Trial(plain),
            self.run_exact(graph, inputs),
            self.run_exact(graph, nudged(graph, inputs)),
        )
        cinn = self.run_cinn(graph, inputs, trial) if self.has_cinn else {}
        largest = max((math.prod(array.shape) for array in inputs.values()), default=1)
        for name, array in plain.items():
            terms = largest // max(array.size, 1)
            same = moved[name] if moved[name].shape == array.shape else exact[name]
            trial.judgements[name] = judge(
                graph.dtype(name), cinn.get(name), array, exact[name], same, terms, self.has_steps
            )
        return trial
