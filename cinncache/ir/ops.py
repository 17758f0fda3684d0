"""The op line.

    (%2) = "pd_op.add" [id:12] (%1, %0) {k:v,...} : (<types>) -> <types> {<shapes>} -> {<shapes>}

The id and the shapes are optional. An op with a region has its own tail and ends in `{`.
Each part of a line is cached by its text, since a log repeats the same few types and attributes.
"""

import re
from functools import lru_cache

from msgspec import Struct

from cinncache.ir.brackets import STRING, PirSyntaxError, read_list, read_whole_list
from cinncache.ir.tensors import Tensor, parse_tensor

Attributes = tuple[tuple[str, str], ...]

NULL_VALUE = "<<NULL VALUE>>"
OP_START = re.compile(
    r'\(((?:%[^\s(),]+(?:, %[^\s(),]+)*)?)\) = "?([^\s"]+)"?(?: \[id:([0-9]{1,18})\])? (?=\()'
)
# A block argument brings its attributes, in braces, into the operand list.
_IN_BRACES = rf'\{{[^{{}}"]*(?:{STRING}[^{{}}"]*)*\}}'
_HEAD = re.compile(rf"{OP_START.pattern}(\([^(){{}}]*(?:{_IN_BRACES}[^(){{}}]*)*\))")
_VALUE = re.compile(r"(?:\w+=)?(%[^\s{]+|<<NULL VALUE>>)(?: \{.*\})?|\w+=")
# A dump's ops end in ` { (shape[...], data[...]) }`, or with no results in ` {  }`.
_PROGRAM_ANNOTATION = re.compile(r"\s*(?:\(|nullptr|\}$)")
_OLD_SPELLING = re.compile(rf"({STRING})|(?<![\w)])\((?:[A-Z]\w*|pd_op\.\w+)\)(?=[^,\]])")


class Op(Struct, frozen=True, gc=False):
    name: str
    op_id: int | None
    results: tuple[str, ...]
    operands: tuple[str, ...]
    attributes: Attributes
    operand_types: tuple[Tensor, ...]
    result_types: tuple[Tensor, ...]
    opens_region: bool

    def attribute(self, name: str) -> str | None:
        """The value of an attribute, without the quotes of a string."""
        for key, value in self.attributes:
            if key == name:
                return unquoted(value)
        return None


def unquoted(value: str) -> str:
    return value[1:-1].replace('\\"', '"') if value.startswith('"') else value


def parse_op(line: str) -> Op:
    """Parse one op line, or raise PirSyntaxError."""
    line = line.strip()
    head = _HEAD.match(line)
    if not head:
        raise PirSyntaxError(f"cut, or not an op: {line[:40]!r}")
    results_text, name, op_id, operands_text = head.groups()
    results = tuple(results_text.split(", ")) if results_text else ()
    operands = _parse_operands(operands_text)
    attributes, operand_types, result_types, opens_region = _parse_tail(line[head.end() :])
    if not opens_region and (len(operands) != len(operand_types) or len(results) != len(result_types)):
        raise PirSyntaxError(f"{name[:40]} does not have one type for each value")
    number = int(op_id) if op_id else None
    return Op(name, number, results, operands, attributes, operand_types, result_types, opens_region)


@lru_cache(maxsize=4096)
def _parse_operands(text: str) -> tuple[str, ...]:
    operands = []
    for item in read_whole_list(text):
        value = _VALUE.fullmatch(item)
        if not value:
            raise PirSyntaxError(f"not a value: {item[:40]!r}")
        if value[1]:
            operands.append(value[1])
    return tuple(operands)


@lru_cache(maxsize=32768)
def _parse_tail(text: str) -> tuple[Attributes, tuple[Tensor, ...], tuple[Tensor, ...], bool]:
    attributes: Attributes = ()
    if text.startswith(" {") and text != " {":
        # Ops share their attributes far more often than their types, so each part has a cache of its own.
        end = text.rfind("} : (") + 1
        items, end = _read_attributes(text[:end] if end and '"' not in text[end:] else text)
        attributes, text = _parse_attributes(items), text[end:]
    if text.endswith("{"):
        return attributes, (), (), True
    return attributes, *_parse_signature(text), False


@lru_cache(maxsize=4096)
def _read_attributes(text: str) -> tuple[tuple[str, ...], int]:
    items, end = read_list(text, 1)
    return tuple(items), end


@lru_cache(maxsize=4096)
def _parse_attributes(items: tuple[str, ...]) -> Attributes:
    attributes: list[tuple[str, str]] = []
    for item in items:
        name, colon, value = item.partition(":")
        if colon:
            attributes.append((name, _OLD_SPELLING.sub(lambda found: found[1] or "", value)))
        elif attributes:  # some attribute types print bare commas
            attributes[-1] = (attributes[-1][0], f"{attributes[-1][1]},{item}")
        else:
            raise PirSyntaxError(f"not an attribute: {item[:40]!r}")
    return tuple(attributes)


@lru_cache(maxsize=16384)
def _parse_signature(text: str) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    """Parse ` : (<types>) -> <types>` and what follows."""
    if not text.startswith(" : ("):
        raise PirSyntaxError("the op's types are missing")
    end = text.find(") ->") + 1
    if end and text.count("(", 0, end) == 1 == text.count(")", 0, end):  # the usual case, which is cached
        operand_types = _parse_list(text[4 : end - 1])
    else:
        operand_types, end = read_list(text, 3)
    if not text.startswith(" ->", end):
        raise PirSyntaxError("the op's result types are missing")
    results, brace, shapes = text[end + 3 :].partition(" {")
    result_types = _parse_list(results)
    operand_shapes: list[str] = []
    result_shapes: list[str] = []
    if brace and not _PROGRAM_ANNOTATION.match(shapes):
        before, arrow, after = shapes.partition("} -> {")
        if not arrow or not after.endswith("}"):
            raise PirSyntaxError("the op's shapes are cut")
        operand_shapes, result_shapes = _parse_list(before), _parse_list(after[:-1])
    return _annotate(operand_types, operand_shapes), _annotate(result_types, result_shapes)


@lru_cache(maxsize=4096)
def _parse_list(text: str) -> list[str]:
    return read_whole_list(f"({text})")


def _annotate(types: list[str], shapes: list[str]) -> tuple[Tensor, ...]:
    return tuple(map(parse_tensor, types, shapes + [""] * (len(types) - len(shapes))))
