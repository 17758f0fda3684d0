"""Symbolic dims: `768`, `S0`, `-S0`, `Mul(S0, 4)`, and their list form in attributes."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from cinncache.ir.brackets import MAX_DEPTH, PirSyntaxError, read_whole_list

Dim: TypeAlias = "str | tuple[str, tuple[Dim, ...]]"

SYMBOL = re.compile(r"\bS[0-9]+\b")
BETWEEN_TENSORS = "|"  # among the dims of a list of tensors
_ATOM = re.compile(r"-?[0-9]+|\w+")
_CALL = re.compile(r"([A-Z]\w*)\(")
_COMMUTATIVE = frozenset({"Add", "Mul", "Max", "Min", "Broadcast"})


class Renumbering:
    """Gives symbols the names S0, S1... in order of first use. With `keep`, it only collects them."""

    def __init__(self, *, keep: bool = False) -> None:
        self._keep = keep
        self.names: dict[str, str] = {}
        self._dims = {BETWEEN_TENSORS: BETWEEN_TENSORS}  # as printed, and as renumbered

    def symbol(self, name: str) -> str:
        return self.names.setdefault(name, name if self._keep else f"S{len(self.names)}")

    def text(self, text: str) -> str:
        return SYMBOL.sub(lambda found: self.symbol(found[0]), text)

    def shape(self, dims: tuple[str, ...]) -> tuple[str, ...]:
        for dim in dims:
            if dim not in self._dims:
                self._dims[dim] = dim if dim.isdigit() else self.dim(parse_dim(dim))
        return tuple(map(self._dims.__getitem__, dims))

    def dim(self, dim: Dim) -> str:
        if isinstance(dim, str):
            return self.symbol(dim) if SYMBOL.fullmatch(dim) else dim
        tag, operands = dim
        texts = [self.dim(operand) for operand in operands]
        # Paddle orders these by symbol name, so their order is an accident of the numbering.
        return _spell(tag, sorted(texts, key=_symbols_first) if tag in _COMMUTATIVE else texts)


def _symbols_first(text: str) -> tuple[bool, int, str]:
    return not text[:1].isalpha(), len(text), text


def _spell(tag: str, operands: list[str]) -> str:
    return f"-{operands[0]}" if tag == "Negative" else f"{tag}({', '.join(operands)})"


@lru_cache(maxsize=16384)
def parse_dim(text: str, depth: int = 0) -> Dim:
    """Parse a dim of a shape annotation."""
    if depth > MAX_DEPTH:
        raise PirSyntaxError(f"a dim is nested more than {MAX_DEPTH} deep")
    if _ATOM.fullmatch(text):
        return text
    if text.startswith("-"):
        return "Negative", (parse_dim(text[1:], depth + 1),)
    if text.startswith("1 / ("):
        tag, start = "Reciprocal", 4
    elif call := _CALL.match(text):
        tag, start = call[1], call.end() - 1
    else:
        raise PirSyntaxError(f"not a dim: {text[:40]!r}")
    return _compound(tag, [parse_dim(item, depth + 1) for item in read_whole_list(text, start)])


def parse_attribute_dim(text: str) -> Dim:
    """Parse a dim as `cinn_op.generate_shape` holds it: `4`, `"S0"` or `["Mul","S1",4]`."""
    if not text.startswith("["):
        return parse_dim(text.strip('"'))
    tag, *operands = read_whole_list(text) or [""]
    return _compound(tag.strip('"'), [parse_attribute_dim(operand) for operand in operands])


def _compound(tag: str, operands: list[Dim]) -> Dim:
    """Build a compound, rewriting the old `Mul(a, 1 / (b))` as `Div(a, b)`."""
    if not operands:
        raise PirSyntaxError(f"{tag[:40]!r} has no operands")
    if tag == "Mul":
        factors: list[Dim] = []
        divisors: list[Dim] = []
        for operand in operands:
            if isinstance(operand, tuple) and operand[0] == "Reciprocal":
                divisors.append(operand[1][0])
            else:
                factors.append(operand)
        if divisors:
            return "Div", (_product(factors), _product(divisors))
    return tag, tuple(operands)


def _product(factors: list[Dim]) -> Dim:
    return ("Mul", tuple(factors)) if len(factors) > 1 else (factors or ["1"])[0]


def in_symbol_order(symbols: Iterable[str]) -> list[str]:
    """S2 comes before S10."""
    return sorted(symbols, key=lambda symbol: (len(symbol), symbol))
