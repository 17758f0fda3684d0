"""A grid or block size as a host function spells it: `(((S0 * 8ll) / 4096ll) + 1ll)`."""

import ast
import re
from functools import lru_cache

from cinncache.names.predicates import Operation, Predicate

_LONGEST = 2000
_OPERATORS = {
    ast.Add: "ADD",
    ast.Sub: "SUB",
    ast.Mult: "MUL",
    ast.Div: "DIV",
    ast.FloorDiv: "DIV",
    ast.Mod: "MOD",
}


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Predicate | None:
    """None for anything but arithmetic on numbers and symbols. The text is parsed, and never run."""
    if len(text) > _LONGEST or not re.fullmatch(r"[\w\s()+*/%,-]+", text, re.ASCII):
        return None
    try:
        return _convert(ast.parse(re.sub(r"(?<=[0-9])ll\b", "", text.strip()), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _convert(node: ast.expr) -> Predicate:
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=symbol) if re.fullmatch("S[0-9]+", symbol):
            return symbol
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return Operation("NEG", (_convert(operand),))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Operation(_OPERATORS[type(operator)], (_convert(left), _convert(right)))
        case ast.Call(ast.Name(id="max" | "min" | "cinn_max" | "cinn_min" as name), [left, right]):
            return Operation(name[-3:].upper(), (_convert(left), _convert(right)))
        case ast.Call(ast.Name(id="int32" | "int64"), [operand]):
            return _convert(operand)
    raise ValueError(node)
