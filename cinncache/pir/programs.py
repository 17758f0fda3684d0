"""A program dump: op lines, nested by the braces of ops with regions."""

from __future__ import annotations

import re

from msgspec import Struct

from cinncache.pir.brackets import MAX_DEPTH, PirSyntaxError
from cinncache.pir.ops import OP_START, Op, parse_op

# Block arguments, the keyword arguments of a backward program, and the dump's own first line.
_PREAMBLE = re.compile(r"\^|%\S+( \{.*\})?$|\{$")


class PlacedOp(Struct, frozen=True):
    op: Op
    line: int
    regions: list[list[PlacedOp]]
    text: str = ""


class ProgramParser:
    """Takes a dump line by line. Indents are ignored: prefixes and editors change them."""

    def __init__(self) -> None:
        self.body: list[PlacedOp] = []
        self.lines: list[tuple[int, str]] = []  # those that gave the body
        self.closed = False
        self._open = [self.body]

    def feed(self, text: str, line: int) -> bool:
        """Take a line and say whether it is IR. Raises PirSyntaxError for a damaged op."""
        text = text.strip()
        if OP_START.match(text):
            placed = PlacedOp(parse_op(text), line, [], text)
            self._open[-1].append(placed)
            if placed.op.opens_region:
                self._open_region(placed)
        elif text.startswith("}"):
            self._open.pop()
            self.closed = not self._open
            if text.endswith("{") and self._open:  # `} else {`
                self._open_region(self._open[-1][-1])
        else:
            return bool(_PREAMBLE.match(text))
        self.lines.append((line, text))
        return True

    def _open_region(self, owner: PlacedOp) -> None:
        if len(self._open) > MAX_DEPTH:
            raise PirSyntaxError(f"regions are nested more than {MAX_DEPTH} deep")
        owner.regions.append([])
        self._open.append(owner.regions[-1])


def walk(block: list[PlacedOp]) -> list[PlacedOp]:
    """Every op in program order, entering regions where they stand."""
    ops = []
    for placed in block:
        ops.append(placed)
        for region in placed.regions:
            ops += walk(region)
    return ops


def source_name(op: Op) -> str:
    """`pd_op.add` for both the source op and its `add(phi_kernel)`."""
    return op.attribute("op_name") or op.name
