"""A fusion group as CINN prints it, from the line after its heading.

Input is 1          <- this line, the next and the last two: only in later builds
%0
(%1) = "pd_op.exp" (%0) ...
Output is 1
%1

A group's region in an IR dump is read too: its op lines, the last of them `cf.yield`.
"""

import re
from functools import lru_cache

from isal import isal_zlib
from msgspec import Struct

from cinncache.ir.brackets import STRING, PirSyntaxError
from cinncache.ir.ops import NULL_VALUE, Attributes, Op, parse_op
from cinncache.ir.tensors import Tensor

YIELD = "cf.yield"

_COUNT = re.compile(r"(?:Input|Output) is ([0-9]{1,9})")
_VALUE = re.compile(r"%[^\s{]+|<<NULL VALUE>>")


_WORD = re.compile(r"[\w.]+")
_STRING = re.compile(STRING)
_FOREIGN = re.compile(r"[%|#\r]|\w \w|^ ")  # no attribute has these outside its strings
_TYPE = re.compile(r"[a-z]{1,2}[0-9]{0,3}(?:e[0-9]m[0-9]\w*)?|index|vec\[[\w,]*\]|<<NULL TYPE>>")


class Group(Struct, frozen=True):
    ops: tuple[Op, ...]
    taken: tuple[Tensor, ...]  # its inputs in order of first use, with the symbols that the kernels use
    outputs: tuple[str, ...] | None  # None where the print does not state them
    is_region: bool = False  # of an IR dump, which has no symbolic shapes
    inputs: tuple[str, ...] | None = None  # as its `Input` line has them


def unpack_print(packed: bytes) -> str:
    """A print is compressed with zlib when it is first read, and is sent and stored in that form."""
    return isal_zlib.decompress(packed).decode()


def parse_group(text: str) -> Group:
    """Parse a whole group print, or raise PirSyntaxError."""
    lines = list(filter(None, map(str.strip, text.split("\n"))))
    if not lines:
        raise PirSyntaxError("the group has no ops")
    if not lines[0].startswith("Input is"):
        ops = tuple(map(parse_op, lines))
        if "} -> {" in lines[0] and not lines[-1].endswith("}"):
            raise PirSyntaxError("its last line is cut")
        _check_text(ops)
        if ops[-1].name == YIELD and len(ops) > 1:
            return Group(ops[:-1], tuple(_values_of(ops[:-1])[0].values()), ops[-1].operands, is_region=True)
        return Group(ops, tuple(_values_of(ops)[0].values()), None)
    inputs, lines = _read_values(lines)
    end = next((i for i in reversed(range(len(lines))) if lines[i].startswith("Output is")), None)
    if end is None:
        raise PirSyntaxError("the group's outputs are missing")
    if "..." in lines[:end]:
        raise PirSyntaxError("ops were elided")
    # Other output may have come between the lines. A lost op shows below, as an undefined value.
    ops = tuple([parse_op(line) for line in lines[:end] if line.startswith(("(%", "() ="))])
    outputs, _ = _read_values(lines[end:])
    taken, mentioned = _values_of(ops)
    if undefined := set(outputs).difference(mentioned).union(taken).difference(inputs):
        raise PirSyntaxError(f"no op defines {min(undefined)[:40]}")
    if not ops:
        raise PirSyntaxError("the group has no ops")
    _check_text(ops)
    return Group(ops, tuple(taken.values()), outputs, inputs=inputs)


def _values_of(ops: tuple[Op, ...]) -> tuple[dict[str, Tensor], set[str]]:
    """Those that come from outside, and all. Each of the others must be defined once, and before any use."""
    taken: dict[str, Tensor] = {}
    seen = {NULL_VALUE}
    for op in ops:
        if op.opens_region:
            raise PirSyntaxError(f"{op.name[:40]} opens a region inside a group")
        for value in op.operands:
            if value not in seen:
                taken[value] = op.operand_types[op.operands.index(value)]
                seen.add(value)
        for value in op.results:
            if value in seen:
                raise PirSyntaxError("one of its lines is repeated or out of place")
            seen.add(value)
    return taken, seen


def _check_text(ops: tuple[Op, ...]) -> None:
    dtypes = {tensor.dtype for op in ops for tensor in op.operand_types + op.result_types}
    if not (
        all(map(_is_well_formed, [op.name for op in ops], [op.attributes for op in ops]))
        and all(map(_TYPE.fullmatch, dtypes))
    ):
        raise PirSyntaxError("other text has landed inside one of its lines")


@lru_cache(maxsize=8192)
def _is_well_formed(name: str, attributes: Attributes) -> bool:
    return bool(_WORD.fullmatch(name)) and all(
        _WORD.fullmatch(key) and not _FOREIGN.search(_STRING.sub("", value)) for key, value in attributes
    )


def _read_values(lines: list[str]) -> tuple[tuple[str, ...], list[str]]:
    """Read `Input is N` or `Output is N` and its values. Returns them and the remaining lines."""
    count = _COUNT.fullmatch(lines[0])
    if count and int(count[1]) == 0:
        return (), lines[1:]
    values = tuple(_VALUE.findall(lines[1])) if len(lines) > 1 else ()
    if not count or len(values) != int(count[1]):
        raise PirSyntaxError(f"the values after {lines[0][:20]!r} are missing")
    return values, lines[2:]
