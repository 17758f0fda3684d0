"""Readers for the records of `pir_compiler.cc` and of the threads that lower groups."""

import re

from cinncache.extract.facts import Construct, Insert, Lowering, Unreadable
from cinncache.extract.notes import Notes, text_of
from cinncache.extract.records.group_prints import read_group
from cinncache.logs.glog import CUT_LENGTHS
from cinncache.logs.records import Record
from cinncache.logs.wraps import REST_OF_NAME

_CONSTRUCT = re.compile(rb"Construct FusionInfo: FusionInfo - (\d{1,20})(?:\{\s*$| for group: (.*))")
_AFTER_LONG_INFO = re.compile(rb"\n[ \t]*for group: ([^\n]*)\n")
_INSERTED = re.compile(rb"\s*FusionInfo - (\d{1,20})(\{|,|\s*\n)")
_HOST = re.compile(rb", host func name: (\S+)[ \t]*(\S[^\n]*)?\n?")
_HOST_LINE = re.compile(rb"FusionInfo - (\d{1,20}), host func name: (\S+)")
_MORE_TEXT = re.compile(rb"\s+\S")
_LOWERING = re.compile(rb"(?:Begin to lowering group:|BucketLower Group :)(.*)")


def _length(record: Record) -> int:
    return record.header_bytes + len(record.message) + 1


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
