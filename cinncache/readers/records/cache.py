"""The records of `pir_compiler.cc` and of the threads that lower groups, with the group that some print."""

import re
from collections.abc import Callable

from cinncache.ir.brackets import PirSyntaxError
from cinncache.readers.facts import (
    Event,
    Extracted,
    Fact,
    Notes,
    ThreadEvent,
    one_line,
    reads,
    reads_line,
    text_of,
    without_op_ids,
)
from cinncache.readers.logs.glog import CUT_LENGTHS, REST_OF_NAME
from cinncache.readers.logs.records import MAX_BODY_BYTES, Record

CONSTRUCT_TRIGGER = rb"Construct FusionInfo:"
_CONSTRUCT = re.compile(rb"Construct FusionInfo: FusionInfo - (\d{1,20})(?:\{\s*$| for group: (.*))")
_AFTER_LONG_INFO = re.compile(rb"\n[ \t]*for group: ([^\n]*)\n")
_INSERTED = re.compile(rb"\s*FusionInfo - (\d{1,20})(\{|,|\s*\n)")
_HOST = re.compile(rb", host func name: (\S+)[ \t]*(\S[^\n]*)?\n?")
_HOST_LINE = re.compile(rb"FusionInfo - (\d{1,20}), host func name: (\S+)")
_MORE_TEXT = re.compile(rb"\s+\S")
_LOWERING = re.compile(rb"(?:Begin to lowering group:|BucketLower Group :)(.*)")
_HEADING = re.compile(rb"Group (?:id: ([^\s,]+), func_name: (\S+)[ \t]*$|(\S+) :)")
_INPUTS = re.compile(rb"\s*Input is")
_OUTPUTS = re.compile(rb"Output is[^\n]*(?:\n\s*[%<][^\n]*)?")
_OP_LINES = re.compile(rb"(?:\s*\((?:%|\) = )[^\n]*)*")
_MORE_OPS = re.compile(
    rb'\s*(?:\{<|-> )|\s*(?:\.\.\.|\xe2\x80\xa6)\s*\n|(?:[^\n]*(?<!\{)\n){1,20}?[ \t]*\(%\d+\) = "'
)
_TOO_LONG = f"its print is past the limit of {MAX_BODY_BYTES >> 10} KiB"
_CUT = "glog cut it at 30,000 bytes"


class Unreadable(ThreadEvent, frozen=True, tag="unreadable"):
    """A cache record of which only the header could be read. It still shows that its thread compiles."""


class Construct(ThreadEvent, frozen=True, tag="construct"):
    """A group was hashed (up to Paddle 3.2: every group, cached or not)."""

    fusion_hash: str
    name: str | None
    group_id: str | None
    digest: str | None
    cache_off: bool = False


class HashKey(ThreadEvent, frozen=True, tag="hash key"):
    """A hash was not in the cache (from Paddle 3.3 on)."""

    fusion_hash: str


class FuncName(ThreadEvent, frozen=True, tag="func name"):
    """The host function for the HashKey before it."""

    host_function: str


class Batch(ThreadEvent, frozen=True, tag="batch"):
    new: int
    walked: int


class Lowering(Event, frozen=True, tag="lowering"):
    """A worker thread began to compile a host function or broadcast leaf."""

    name: str
    digest: str | None


class ModuleEnd(Fact, frozen=True, tag="module end"):
    """A thread has compiled the group that it last began."""


class DiskHit(Event, frozen=True, tag="disk hit"):
    pass


class Insert(ThreadEvent, frozen=True, tag="insert"):
    """A compiled result entered the cache."""

    fusion_hash: str  # empty if the record is too damaged to tell
    host_function: str | None  # not logged before August 2024
    may_be_cut: bool = False  # the file ends in the host function
    may_be_wrapped: bool = False  # its line may go on in the next


class GroupCount(ThreadEvent, frozen=True, tag="group count"):
    """A program's fusion groups were counted, before their lowering."""

    groups: int


class CompileTime(ThreadEvent, frozen=True, tag="compile time"):
    seconds: int | float


class ChecksEnabled(ThreadEvent, frozen=True, tag="checks enabled"):
    pass


class DumpPath(Event, frozen=True, tag="dump path"):
    path: str


class Launch(Fact, frozen=True, tag="launch"):
    host_function: str


def _length(record: Record) -> int:
    return record.header_bytes + len(record.message) + 1


@reads(CONSTRUCT_TRIGGER)
def read_construct(record: Record, notes: Notes) -> Construct | Unreadable | None:
    """`Construct FusionInfo: FusionInfo - H[{ ...lines... }] for group: <group>`"""
    found = _CONSTRUCT.search(record.message)
    if not found:
        notes.malformed(record, "Construct")
        return Unreadable(record.line) if record.thread is not None else None
    record.starts_at(found.start())
    heading, body, length = found[2], record.body(), _length(record)
    cache_off = False
    if heading is None:
        cache_off = body.lstrip().startswith(b"fn_name:")
        rest = _AFTER_LONG_INFO.search(body)
        end = rest.end() if rest else len(body)
        heading, body, length = rest[1] if rest else b"", body[end:], length + end
    group_id, name, digest = read_group(record, notes, heading, body, length)
    return Construct(record.line, found[1].decode(), name, group_id, digest, cache_off)


@reads(rb"Insert new compiled result")
def read_insert(record: Record, notes: Notes) -> Insert | None:
    """`Insert new compiled result into cache, fusion_info: <info>`, later with the host function."""
    if record.thread is None:
        record.starts_at(len(record.message.partition(b"Insert new")[0].removesuffix(b"=" * 14 + b" ")))
    rest = record.message.partition(b"fusion_info:")[2]
    names_host = rest.lstrip().startswith(b"=")
    text = record.body() if names_host else rest + b"\n"
    found = _INSERTED.match(text)
    ends_line = found and found[2].isspace()
    if not found or (ends_line and (names_host or record.may_be_wrapped() or record.ends_file)):
        notes.malformed(record, "Insert")
        return Insert(record.line, "", None) if record.thread is not None else None
    if not names_host:
        return Insert(record.line, found[1].decode(), None)
    host = _HOST.search(text)
    notes.inserting[record.stream] = found[1]
    if not host or _length(record) + host.end() in CUT_LENGTHS:
        notes.warn(record.line, "this Insert record is cut before the end of its host function")
        return Insert(record.line, found[1].decode(), None)
    own_line = text[text.rfind(b"\n", 0, host.start()) + 1 : host.end()]
    may_be_wrapped = bool(host[2] or REST_OF_NAME.match(text, host.end())) or record.has_wrapped_line(
        own_line
    )
    return Insert(
        record.line, found[1].decode(), text_of(host[1]), not host[0].endswith(b"\n"), may_be_wrapped
    )


@reads(rb", host func name: ")
def read_host_line(record: Record, notes: Notes) -> Insert | None:
    """The second line of an Insert on its own, as grep leaves it."""
    found = _HOST_LINE.search(record.message)
    if not found or notes.inserting.pop(record.stream, None) == found[1]:
        return None
    goes_on = bool(_MORE_TEXT.match(record.message, found.end()))
    record.starts_at(found.start())
    return Insert(
        record.line,
        found[1].decode(),
        text_of(found[2]),
        record.ends_file,
        goes_on or record.may_be_wrapped(),
    )


@reads(rb"Begin to lowering group:|BucketLower Group :")
def read_lowering(record: Record, notes: Notes) -> Lowering | None:
    """`Begin to lowering group: <group>`, or `BucketLower Group :` with the group on the next line."""
    found = _LOWERING.search(record.message)
    if not found:
        return None
    record.starts_at(found.start())
    heading, body, length = found[1], record.body(), _length(record)
    if not heading.strip():
        heading, _, body = body.partition(b"\n")
        length += len(heading) + 1
    if record.thread is None and b"Group " not in heading:
        return None
    _, name, digest = read_group(record, notes, heading, body, length)
    return Lowering(record.line, name, digest) if name else None


def _reads_name(trigger: bytes, pattern: str, make: Callable[..., Extracted], what: str) -> None:
    """As `reads_line`, for a record whose last word could be cut and still look whole."""
    read_whole = one_line(pattern, make, what)

    @reads(trigger)
    def read(record: Record, notes: Notes) -> Extracted | list[Extracted] | None:
        if record.may_be_wrapped() or record.ends_file:
            notes.malformed(record, what)
        elif fact := read_whole(record, notes):
            return fact
        return Unreadable(record.line) if record.thread and make is not Launch else None


_reads_name(rb"CompilerCache hashKey", r"hashKey is (\d{1,20})\s*$", HashKey, "hashKey")
_reads_name(rb"CompilerCache FuncName", r"FuncName is (\S+)\s*$", FuncName, "FuncName")
reads_line(
    rb" new groups parsed ",
    r"Found (\d{1,9}) new groups parsed from (\d{1,9}) ",
    lambda line, new, walked: Batch(line, int(new), int(walked)),
    "Found",
)
reads_line(rb"Successfully loaded metadata", r"^Successfully loaded metadata", DiskHit)
reads_line(
    rb"FusionOp count before",
    r"lowering : \*+\[ (\d{1,9}) \]",
    lambda line, groups: GroupCount(line, int(groups)),
)
reads_line(
    rb"Time of lowering and compiling",
    r"program: \*+ \[ (\d{1,9}(?:\.\d+)?) \]",
    lambda line, seconds: CompileTime(line, float(seconds) if "." in seconds else int(seconds)),
)
reads_line(rb"End to compile module into", "", ModuleEnd)
reads_line(rb"Enable CINN Accuracy Check Pass", "", ChecksEnabled)
reads_line(rb"source code will writing into", r'into file: "([^"]+)"', DumpPath)
_reads_name(rb"Start Run: ", r"Start Run: (fn_\S+)", Launch, "Start Run")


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
        printed = ops_text(body, length)
        if record.has_wrapped_line(printed):
            raise PirSyntaxError("the log is hard-wrapped")
        digest = notes.keep_print(without_op_ids(printed))
    except PirSyntaxError as error:
        notes.warn(
            record.line, f"this group's ops are unknown: {error}", is_torn=str(error) not in (_CUT, _TOO_LONG)
        )
        digest = None
    return text_of(found[1] or found[3]), name, digest


def ops_text(body: bytes, length: int) -> bytes:
    """The group's own lines. Other output can follow with no header, so its grammar ends it."""
    is_at_limit = length + len(body) >= MAX_BODY_BYTES
    if _INPUTS.match(body):
        outputs = _OUTPUTS.match(body, body.find(b"Output is", body.find(b"O")))  # one byte is found faster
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
