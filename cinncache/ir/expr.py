"""The predicate in a kernel's name: parsing, evaluation and its Python form.

expr := "_FPA_" expr OP expr "_BPA_" | "NOT" expr | "NEG" expr | "true" | "false" | int | symbol
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

MAX_DEPTH = 90
_ATOM = re.compile(r"(true|false)|(NEG)?([0-9]{1,20})(?:ll)?|S[0-9]+")
_OPERATOR = re.compile("ADD|SUB|MUL|DIV|MOD|EQ|NE|LT|LE|GT|GE|AND|OR|MAX|MIN")
_COMPARISON = 4
_PYTHON = {  # operator: (spelling, precedence)
    "OR": (" or ", 1),
    "AND": (" and ", 2),
    "NOT": ("not ", 3),
    "EQ": (" == ", _COMPARISON),
    "NE": (" != ", _COMPARISON),
    "LT": (" < ", _COMPARISON),
    "LE": (" <= ", _COMPARISON),
    "GT": (" > ", _COMPARISON),
    "GE": (" >= ", _COMPARISON),
    "ADD": (" + ", 5),
    "SUB": (" - ", 5),
    "MUL": ("*", 6),
    "DIV": ("//", 6),
    "MOD": ("%", 6),
    "NEG": ("-", 7),
}
_LONGEST = 2000
_AST_OPERATORS = {
    ast.Add: "ADD",
    ast.Sub: "SUB",
    ast.Mult: "MUL",
    ast.Div: "DIV",
    ast.FloorDiv: "DIV",
    ast.Mod: "MOD",
}


class Operation(Struct, frozen=True):
    operator: str  # as mangled: "ADD", "NOT"
    operands: tuple["Expr", ...]


Expr: TypeAlias = Operation | str | int  # a symbol is a str; `true` and `false` are bools


class _UnknownConstructError(ValueError):
    pass


@lru_cache(maxsize=4096)
def parse_predicate(mangled: str) -> Expr | None:
    """None for anything outside the grammar, such as a call."""
    try:
        predicate, end = _parse(mangled, 0, 0)
    except _UnknownConstructError:
        return None
    return predicate if end == len(mangled) else None


def _parse(text: str, at: int, depth: int) -> tuple[Expr, int]:
    if depth > MAX_DEPTH:
        raise _UnknownConstructError
    if atom := _ATOM.match(text, at):
        if atom[3]:
            return -int(atom[3]) if atom[2] else int(atom[3]), atom.end()
        return atom[1] == "true" if atom[1] else atom[0], atom.end()
    if text.startswith(("NOT", "NEG"), at):
        operand, end = _parse(text, at + 3, depth + 1)
        return Operation(text[at : at + 3], (operand,)), end
    if text.startswith("_FPA_", at):
        left, end = _parse(text, at + 5, depth + 1)
        if infix := _OPERATOR.match(text, end):
            right, end = _parse(text, infix.end(), depth + 1)
            if text.startswith("_BPA_", end):
                return Operation(infix[0], (left, right)), end + 5
    raise _UnknownConstructError


def symbols_of(predicate: Expr) -> set[str]:
    if isinstance(predicate, Operation):
        return set().union(*map(symbols_of, predicate.operands))
    return {predicate} if isinstance(predicate, str) else set()


def _divide(a: int, b: int) -> int:
    """C's division, which rounds toward zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_FUNCTIONS: dict[str, Callable[..., int]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "DIV": _divide,
    "MOD": lambda a, b: a - b * _divide(a, b),
    "EQ": operator.eq,
    "NE": operator.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
    "MAX": max,
    "MIN": min,
    "NOT": operator.not_,
    "NEG": operator.neg,
}


def evaluate(predicate: Expr, sizes: Mapping[str, int]) -> int:
    """The value that the host function computes. May raise ZeroDivisionError."""
    if not isinstance(predicate, Operation):
        return sizes[predicate] if isinstance(predicate, str) else predicate
    values = (evaluate(operand, sizes) for operand in predicate.operands)
    if predicate.operator in ("AND", "OR"):
        return all(values) if predicate.operator == "AND" else any(values)
    return _FUNCTIONS[predicate.operator](*values)


def to_python(predicate: Expr, binding: int = 0) -> str:
    """A Python expression, in parentheses if it binds less tightly than `binding`."""
    if not isinstance(predicate, Operation):
        return str(predicate)
    if predicate.operator in ("MAX", "MIN"):
        return f"{predicate.operator.lower()}({', '.join(map(to_python, predicate.operands))})"
    spelling, precedence = _PYTHON[predicate.operator]
    if len(predicate.operands) == 1:
        text = spelling + to_python(predicate.operands[0], max(precedence, _COMPARISON + 1))
    else:
        left, right = predicate.operands
        # Python would chain two comparisons; `and` and `or` group either way.
        text = to_python(left, precedence + (precedence == _COMPARISON))
        text += spelling + to_python(right, precedence + (precedence >= _COMPARISON))
    return f"({text})" if precedence < binding else text


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Expr | None:
    """None for anything but arithmetic on numbers and symbols. The text is parsed, and never run."""
    if len(text) > _LONGEST or not re.fullmatch(r"[\w\s()+*/%,-]+", text, re.ASCII):
        return None
    try:
        return _convert(ast.parse(re.sub(r"(?<=[0-9])ll\b", "", text.strip()), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _convert(node: ast.expr) -> Expr:
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=symbol) if re.fullmatch("S[0-9]+", symbol):
            return symbol
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return Operation("NEG", (_convert(operand),))
        case ast.BinOp(left, operator, right) if type(operator) in _AST_OPERATORS:
            return Operation(_AST_OPERATORS[type(operator)], (_convert(left), _convert(right)))
        case ast.Call(ast.Name(id="max" | "min" | "cinn_max" | "cinn_min" as name), [left, right]):
            return Operation(name[-3:].upper(), (_convert(left), _convert(right)))
        case ast.Call(ast.Name(id="int32" | "int64"), [operand]):
            return _convert(operand)
    raise ValueError(node)
