"""Expressions over a group's symbols: how to parse, evaluate and print them. They mean what they mean in C.

They come in three spellings:

    _FPA_S0GE1024ll_BPA_    in a kernel's name
    ((S0 * 8ll) / 4096ll)   in a host function
    Mul(S0, 8)              in a shape

A reproducer script carries this module, so it uses only the standard library.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

MAX_DEPTH = 90
_LONGEST_SOURCE = 2000
_LONGEST_PYTHON = 100_000
_ATOM = re.compile(r"(true|false)|(NEG)?([0-9]{1,20})(?:ll)?|S[0-9]+")
_OPERATOR = re.compile("ADD|SUB|MUL|DIV|MOD|EQ|NE|LT|LE|GT|GE|AND|OR|MAX|MIN")
_AST_OPERATORS = {
    ast.Add: "ADD",
    ast.Sub: "SUB",
    ast.Mult: "MUL",
    ast.Div: "DIV",
    ast.FloorDiv: "DIV",
    ast.Mod: "MOD",
}
DIM_FUNCTIONS = ("Add", "Mul", "Div", "Min", "Max", "Broadcast")


class Operation(NamedTuple):
    operator: str  # as in a kernel's name: "ADD", "NOT"
    operands: tuple["Expr", ...]


Expr: TypeAlias = Operation | str | int  # a symbol is a str; `true` and `false` are bools


def _divide(a: int, b: int) -> int:
    """Rounds toward zero, where Python's `//` rounds down."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_COMPARISON = 4
# For each operator: its function, its spelling, and how tightly it binds.
_OPERATORS: dict[str, tuple[Callable[..., int], str, int]] = {
    "OR": (any, " or ", 1),
    "AND": (all, " and ", 2),
    "NOT": (operator.not_, "not ", 3),
    "EQ": (operator.eq, " == ", _COMPARISON),
    "NE": (operator.ne, " != ", _COMPARISON),
    "LT": (operator.lt, " < ", _COMPARISON),
    "LE": (operator.le, " <= ", _COMPARISON),
    "GT": (operator.gt, " > ", _COMPARISON),
    "GE": (operator.ge, " >= ", _COMPARISON),
    "ADD": (operator.add, " + ", 5),
    "SUB": (operator.sub, " - ", 5),
    "MUL": (operator.mul, "*", 6),
    "DIV": (_divide, "//", 6),
    "MOD": (lambda a, b: a - b * _divide(a, b), "%", 6),
    "NEG": (operator.neg, "-", 7),
    "MAX": (max, "max", 8),
    "MIN": (min, "min", 8),
    "BROADCAST": (max, "max", 8),
}


class _UnknownConstructError(ValueError):
    pass


@lru_cache(maxsize=4096)
def parse_predicate(mangled: str) -> Expr | None:
    """Parses the condition in a kernel's name. None for anything outside its grammar, such as a call.

    expr := "_FPA_" expr OP expr "_BPA_" | "NOT" expr | "NEG" expr | "true" | "false" | int | symbol
    """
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


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Expr | None:
    """Parses a launch size, a dim, or a size that this module printed. The text is never run.

    None for anything but arithmetic on numbers and symbols.
    """
    if len(text) > _LONGEST_SOURCE or not re.fullmatch(r"[\w\s()+*/%,>=-]+", text, re.ASCII):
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
        case ast.Call(ast.Name(id=name), [_, *_] as operands) if name in DIM_FUNCTIONS:
            return Operation(name.upper(), tuple(map(_convert, operands)))
        case ast.Call(ast.Name(id="int32" | "int64"), [operand]) | ast.IfExp(body=operand):
            return _convert(operand)
    raise ValueError(node)


def parts_of(expr: Expr) -> Iterator[Expr]:
    """The expression, and all that are inside it."""
    yield expr
    if isinstance(expr, Operation):
        for operand in expr.operands:
            yield from parts_of(operand)


def symbols_of(expr: Expr) -> set[str]:
    return {part for part in parts_of(expr) if isinstance(part, str)}


def evaluate(expr: Expr, sizes: Mapping[str, int]) -> int:
    """The value that the host function computes. May raise ZeroDivisionError."""
    if not isinstance(expr, Operation):
        return sizes[expr] if isinstance(expr, str) else expr
    function = _OPERATORS[expr.operator][0]
    values = (evaluate(operand, sizes) for operand in expr.operands)
    if expr.operator in ("AND", "OR"):
        return function(values)
    if expr.operator in ("NOT", "NEG"):
        return function(*values)
    return reduce(function, values)


def _may_be_negative(expr: Expr) -> bool:
    """A symbol is a size, so it is never negative."""
    return any(
        part.operator in ("SUB", "NEG") if isinstance(part, Operation) else isinstance(part, int) and part < 0
        for part in parts_of(expr)
    )


def to_text(expr: Expr, binding: int = 0) -> str:
    """For people, in parentheses if it binds less tightly than `binding`.

    It is Python, except that a division that could be negative is written with C's `/`.
    """
    return _spell(expr, binding, as_python=False)


def to_python(expr: Expr) -> str | None:
    """A Python expression with the same value. None if that would be too long to be of use."""
    try:
        return _spell(expr, 0, as_python=True)
    except OverflowError:
        return None


def _spell(expr: Expr, binding: int, *, as_python: bool) -> str:
    if not isinstance(expr, Operation):
        return str(expr)

    def spell(operand: Expr, binding: int) -> str:
        return _spell(operand, binding, as_python=as_python)

    _, spelling, precedence = _OPERATORS[expr.operator]
    if spelling.isalpha():
        return f"{spelling}({', '.join(spell(operand, 0) for operand in expr.operands)})"
    if expr.operator in ("NOT", "NEG"):
        text = spelling + spell(expr.operands[0], max(precedence, _COMPARISON + 1))
    else:
        # Python would chain two comparisons; `and` and `or` group either way.
        left = spell(expr.operands[0], precedence + (precedence == _COMPARISON))
        rest = [spell(operand, precedence + (precedence >= _COMPARISON)) for operand in expr.operands[1:]]
        text = spelling.join([left, *rest])
        if expr.operator in ("DIV", "MOD") and _may_be_negative(expr):
            if as_python:
                return _rounding_to_zero(left, spelling, rest[0])
            text = spelling[0].join([left, *rest])
    return f"({text})" if precedence < binding else text


def _rounding_to_zero(left: str, spelling: str, right: str) -> str:
    """Python's `//` and `%` agree with C's only if both operands have the same sign."""
    if len(left) + len(right) > _LONGEST_PYTHON:
        raise OverflowError
    otherwise = f"-({left}//-{right})" if spelling == "//" else f"{left}%-{right}"
    return f"({left}{spelling}{right} if {left}*{right} >= 0 else {otherwise})"
