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
# Most lists of types and shapes are like these, and are split without looking at each bracket.
_PLAIN_TYPE, _PLAIN_SHAPE = r"tensor<[\w-]*\w>", r"<shape\[[\w, ]*\], data\[NULL\]>"
_PLAIN_TYPES = re.compile(rf"{_PLAIN_TYPE}(?:, {_PLAIN_TYPE})*")
_PLAIN_SHAPES = re.compile(rf"{_PLAIN_SHAPE}(?:,{_PLAIN_SHAPE})*")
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
    # Ops share their values and attributes far more often than their types, so each part has its own cache.
    end = line.rfind("} : (") + 1
    call, rest = line[:end], line[end:]
    if not end or '"' in rest:
        call, rest = line, ""
    name, op_id, results, operands, attributes, unread = _parse_call(call)
    if line[-1] == "{":
        return Op(name, op_id, results, operands, attributes, (), (), True)
    operand_types, result_types = _parse_signature(unread + rest)
    if len(operands) != len(operand_types) or len(results) != len(result_types):
        raise PirSyntaxError(f"{name[:40]} does not have one type for each value")
    return Op(name, op_id, results, operands, attributes, operand_types, result_types, False)


@lru_cache(maxsize=16384)
def _parse_call(text: str) -> tuple[str, int | None, tuple[str, ...], tuple[str, ...], Attributes, str]:
    """The first fields of an Op, and the text after its attributes."""
    head = _HEAD.match(text)
    if not head:
        raise PirSyntaxError(f"cut, or not an op: {text[:40]!r}")
    results_text, name, op_id, operands_text = head.groups()
    results = tuple(results_text.split(", ")) if results_text else ()
    operands, rest = _parse_operands(operands_text), text[head.end() :]
    attributes, rest = _parse_attributes(rest) if rest.startswith(" {") and rest != " {" else ((), rest)
    return name, int(op_id) if op_id else None, results, operands, attributes, rest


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


@lru_cache(maxsize=4096)
def _parse_attributes(text: str) -> tuple[Attributes, str]:
    """Parse ` {k:v,...}`. Returns the text after it too."""
    items, end = read_list(text, 1)
    attributes: list[tuple[str, str]] = []
    for item in items:
        name, colon, value = item.partition(":")
        if colon:
            attributes.append((name, _OLD_SPELLING.sub(r"\1", value) if "(" in value else value))
        elif attributes:  # some attribute types print bare commas
            attributes[-1] = (attributes[-1][0], f"{attributes[-1][1]},{item}")
        else:
            raise PirSyntaxError(f"not an attribute: {item[:40]!r}")
    return tuple(attributes), text[end:]


@lru_cache(maxsize=2048)
def _parse_signature(text: str) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    """Parse ` : (<types>) -> <types>` and what follows."""
    if not text.startswith(" : ("):
        raise PirSyntaxError("the op's types are missing")
    end = text.find(") ->") + 1
    if not (end and text.count("(", 0, end) == 1 == text.count(")", 0, end)):
        _, end = read_list(text, 3)
    if not text.startswith(" ->", end):
        raise PirSyntaxError("the op's result types are missing")
    result_types, brace, shapes = text[end + 3 :].partition(" {")
    operand_shapes = result_shapes = ""
    if brace and not _PROGRAM_ANNOTATION.match(shapes):
        operand_shapes, arrow, after = shapes.partition("} -> {")
        if not arrow or not after.endswith("}"):
            raise PirSyntaxError("the op's shapes are cut")
        result_shapes = after[:-1]
    operands = _parse_tensors(text[4 : end - 1], operand_shapes)
    return operands, _parse_tensors(result_types.lstrip(), result_shapes)


@lru_cache(maxsize=1024)
def _parse_tensors(types_text: str, shapes_text: str) -> tuple[Tensor, ...]:
    """Each text is a list without its brackets."""
    if _PLAIN_TYPES.fullmatch(types_text) and _PLAIN_SHAPES.fullmatch(shapes_text):
        types, shapes = types_text.split(", "), shapes_text[1:-1].split(">,<")
    else:
        types, shapes = read_whole_list(f"({types_text})"), read_whole_list(f"({shapes_text})")
    return tuple(map(parse_tensor, types, shapes + [""] * (len(types) - len(shapes))))
