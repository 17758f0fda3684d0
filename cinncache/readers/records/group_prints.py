"""The group that ends a Construct or lowering record: where it ends, and whether it is whole."""

import re

from cinncache.ir.brackets import PirSyntaxError
from cinncache.readers.facts import Notes, text_of
from cinncache.readers.logs.glog import CUT_LENGTHS
from cinncache.readers.logs.records import MAX_BODY_BYTES, Record
from cinncache.readers.logs.wraps import REST_OF_NAME

_HEADING = re.compile(rb"Group (?:id: ([^\s,]+), func_name: (\S+)[ \t]*$|(\S+) :)")
_INPUTS = re.compile(rb"\s*Input is")
_OUTPUTS = re.compile(rb"Output is[^\n]*(?:\n\s*[%<][^\n]*)?")
_OP_LINES = re.compile(rb"(?:\s*\((?:%|\) = )[^\n]*)*")
_MORE_OPS = re.compile(
    rb'\s*(?:\{<|-> )|\s*(?:\.\.\.|\xe2\x80\xa6)\s*\n|(?:[^\n]*(?<!\{)\n){1,20}?[ \t]*\(%\d+\) = "'
)
_TOO_LONG = f"its print is past the limit of {MAX_BODY_BYTES >> 10} KiB"
_CUT = "glog cut it at 30,000 bytes"


def read_group(
    record: Record, notes: Notes, heading: bytes, body: bytes, length: int
) -> tuple[str | None, str | None, str | None]:
    """Group id, function name and digest of the ops; None for each that is not certain.

    `length` is that of the record up to `body`.
    """
    found = _HEADING.search(heading)
    states_inputs = _INPUTS.match(body)
    wrapped = (
        (not states_inputs and REST_OF_NAME.match(body))
        or record.is_full_width()
        or record.has_wrapped_line(heading)
    )
    if not found or wrapped or length in CUT_LENGTHS or record.ends_file:
        reason = (
            _CUT if length in CUT_LENGTHS else "is the log cut or hard-wrapped, or other text in this line?"
        )
        notes.warn(record.line, f"this group's name and ops are unknown ({reason})", is_torn=reason != _CUT)
        return None, None, None
    name = text_of(found[2]) if found[2] else None
    try:
        printed = _ops_text(body, length)
        if record.has_wrapped_line(printed):
            raise PirSyntaxError("the log is hard-wrapped")
        digest = notes.keep_print(printed)
    except PirSyntaxError as error:
        notes.warn(
            record.line, f"this group's ops are unknown: {error}", is_torn=str(error) not in (_CUT, _TOO_LONG)
        )
        digest = None
    return text_of(found[1] or found[3]), name, digest


def _ops_text(body: bytes, length: int) -> bytes:
    """The group's own lines. Other output can follow with no header, so its grammar ends it."""
    is_at_limit = length + len(body) >= MAX_BODY_BYTES
    if _INPUTS.match(body):
        outputs = _OUTPUTS.match(body, body.find(b"Output is"))
        if not outputs and is_at_limit:
            raise PirSyntaxError(_TOO_LONG)
        if not outputs:
            raise PirSyntaxError(_CUT if _reaches_cut(body, length) else "the record ends before its outputs")
        if outputs[0].endswith(b" "):  # a space follows each value, so the last is whole
            return body[: outputs.end()]
        end = outputs.end()
    else:
        end = _OP_LINES.match(body).end()  # type: ignore[union-attr]
        if _MORE_OPS.match(body, end):
            raise PirSyntaxError("other text interrupts them (is the log elided or hard-wrapped?)")
        if body.startswith(b"(\n", end + 1):
            end += 2
    if is_at_limit and b"\n" not in body[end + 1 :]:
        raise PirSyntaxError(_TOO_LONG)
    if length + end + 1 in CUT_LENGTHS:
        raise PirSyntaxError(_CUT)
    if end == len(body) > 0:
        raise PirSyntaxError("the file ends in the middle of a line")
    return body[:end]


def _reaches_cut(body: bytes, length: int) -> bool:
    return any(body[limit - length - 1 : limit - length] == b"\n" for limit in CUT_LENGTHS)
