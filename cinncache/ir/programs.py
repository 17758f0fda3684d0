"""A program dump: op lines, nested by the braces of ops with regions, and what lowering adds to them."""

from __future__ import annotations

import re

from msgspec import Struct

from cinncache.ir.brackets import MAX_DEPTH, PirSyntaxError
from cinncache.ir.ops import OP_START, Op, parse_op

# Block arguments, the keyword arguments of a backward program, and the dump's own first line.
_PREAMBLE = re.compile(r"\^|%\S+( \{.*\})?$|\{$")
JIT_KERNEL = "cinn_runtime.jit_kernel"
FUSION = "cinn_op.fusion"
GROUP = "cinn_op.group"
_FLOAT = re.compile(r"[0-9]{1,20}(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?")
_KERNEL_KEY = re.compile(r"<backend:([^|]*)\|layout:([^|]*)\|dtype:([^>]*)>")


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


def host_function_of(op: Op) -> str | None:
    """The name in a `jit_kernel`'s `kernel_info`. Before February 2025 it is an address."""
    info = (op.attribute("kernel_info") or "").strip("()") if op.name == JIT_KERNEL else ""
    return info if info and not info.startswith("0x") else None


def kernel_key_of(op: Op) -> tuple[str | None, ...]:
    """Backend, layout and dtype."""
    key = _KERNEL_KEY.fullmatch(op.attribute("kernel_key") or "")
    return key.groups() if key else (None, None, None)


def integer_attribute(op: Op, name: str) -> int | None:
    value = op.attribute(name) or ""
    return int(value) if value.isdecimal() and len(value) < 19 else None


def float_attribute(op: Op, name: str) -> float | None:
    value = op.attribute(name) or ""
    return float(value) if _FLOAT.fullmatch(value) else None


def plain_name(name: str) -> str:
    """One spelling for an op and its instruction, before and after the inplace pass."""
    bare = name.rpartition(".")[2].removesuffix("_instruction").removeprefix("builtin_").rstrip("_")
    return "jit_kernel" if bare == "cinn_jit" else bare
