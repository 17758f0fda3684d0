"""Which of a group's values a kernel's variables hold, and so which ops each of its lines computes.

CINN calls the values `var`, `var_0`, `var_1` and so on, in the order in which the print first mentions them.
"""

import re

from cinncache.ir.computation import YIELD_STORE
from cinncache.ir.groups import Group
from cinncache.ir.ops import NULL_VALUE

_NAME = re.compile(r"\b(?:vectorized_)?var(?:_([0-9]{1,9}))?((?:_\w*)?)\b")
_WHOLE = re.compile(r"(?:_loopalign_[0-9]+)*")
_ASSIGNMENT = re.compile(r"\s*(?:\w+ )?(\w+)(?:\[.*?\]|\.\w)? = (?!\(\w+ ?\*\))(.*)")


class Names:
    def __init__(self, group: Group) -> None:
        mentioned = (value for op in group.ops for value in (*op.operands, *op.results))
        self._values = list(dict.fromkeys(value for value in mentioned if value != NULL_VALUE))
        self.makers = {value: op for op in group.ops for value in op.results}
        computing = [op for op in group.ops if op.name != YIELD_STORE]
        # As `lookup --ops` numbers the ops. A yield_store has the number of the op whose result it stores.
        self.numbers = {value: number for number, op in enumerate(computing) for value in op.results}
        self._reads_input: dict[str, bool] = {}
        for op in group.ops:
            for value in op.results:
                if op.name == YIELD_STORE and op.operands and op.operands[0] in self.numbers:
                    self.numbers[value] = self.numbers[op.operands[0]]
                own = (self._reads_input.get(operand, True) for operand in op.operands)
                self._reads_input[value] = any(own) and not op.name.endswith("generate_shape")

    def value_in(self, variable: str) -> str | None:
        """The value that a variable holds, or holds a part of."""
        found = _NAME.fullmatch(variable)
        position = (int(found[1]) + 1 if found[1] else 0) if found else len(self._values)
        return self._values[position] if position < len(self._values) else None

    def whole_value_in(self, variable: str) -> str | None:
        """As `value_in`, but not for a copy, or a partial result of a reduction."""
        found = _NAME.fullmatch(variable)
        return self.value_in(variable) if found and _WHOLE.fullmatch(found[2]) else None

    def fit(self, parameters: list[str]) -> bool:
        """Whether a kernel with these declared parameters names the group's inputs as this print does."""
        named = {self.value_in(part.rpartition(" ")[2]) for part in parameters}
        return set(self._values) - self.makers.keys() <= named

    def upstream(self, value: str, stops: frozenset[str] = frozenset()) -> set[str]:
        """It, and the values that it is computed from. The search does not go on from one of `stops`."""
        found, pending = {value}, [value]
        while pending:
            maker = self.makers.get(pending.pop())
            for operand in maker.operands if maker else ():
                if operand not in found:
                    found.add(operand)
                    pending += [] if operand in stops else [operand]
        return found

    def ops_by_line(self, source: str) -> dict[int, list[int]]:
        """For each line that computes, counted from 0, the numbers of its ops."""
        lines = {}
        for at, line in enumerate(source.split("\n")):
            found = _ASSIGNMENT.match(line[:100_000])
            target = self.value_in(found[1]) if found else None
            if found and target and target in self.numbers:
                lines[at] = self._ops_between(target, found[2], starts=found[1].endswith("reduce_init"))
        return lines

    def _ops_between(self, target: str, text: str, *, starts: bool) -> list[int]:
        """Most ops have no variable: they are part of the expression that the next variable gets."""
        read = {self.value_in(found[0]) for found in _NAME.finditer(text)}
        others = frozenset(value for value in read if value and value != target)
        if starts or (read and not others):
            return [self.numbers[target]]
        inside = self.upstream(target, others) - others
        used = {v for v in inside if not self._reads_input.get(v, True) or self.upstream(v, others) & others}
        return sorted({self.numbers[value] for value in used | {target} if value in self.numbers})
