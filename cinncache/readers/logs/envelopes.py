"""Logs that are kept inside JSON: Docker's json-file format, and the outputs of a notebook."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import MsgspecError, Struct, json

from cinncache.errors import Error

MAX_NOTEBOOK_BYTES = 256 << 20
_MAX_DOCKER_LINE_BYTES = 4 << 20

_DOCKER = re.compile(rb'(?:\A|\n)(?:\xef\xbb\xbf)?\{ ?"log": ?"[^\n]*"stream": ?"')
_NOTEBOOK = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat)\w*"\s*:.*?"cell_type"', re.S)
_NEVER_ESCAPED = re.compile(r"[ !#-%(-.0-;=?-\[\]-~]{0,200}")

# Some text, and the line of the file that holds it. With None, its lines are those of the file.
Piece = tuple[bytes, int | None]


class _DockerLine(Struct):
    log: str
    stream: str = ""


class _Output(Struct):
    text: str | list[str] = []
    traceback: list[str] = []


class _Cell(Struct):
    outputs: list[_Output] = []


class _Notebook(Struct):
    cells: list[_Cell]


def unwrap(path: str, chunks: Iterable[bytes]) -> Iterator[Piece]:
    """The text of a file."""
    rest = iter(chunks)
    first = next(rest, b"")
    head, whole = first[: 256 << 10], chain((first,), rest)
    if _DOCKER.search(b"\n".join(head.split(b"\n", 2)[:2])):  # `tail -c` may have cut the first line
        return _docker(whole)
    if _NOTEBOOK.match(head):
        return _notebook(path, whole)
    return ((chunk, None) for chunk in whole)


def _docker(chunks: Iterable[bytes]) -> Iterator[Piece]:
    """Docker splits a line of over 16 KB, and the other stream may come between the halves."""
    decoder = json.Decoder(_DockerLine)
    begun: dict[str, tuple[str, int]] = {}
    number, unfinished = 0, b""
    for chunk in chain(chunks, (b"\n",)):
        *lines, unfinished = (unfinished[-_MAX_DOCKER_LINE_BYTES:] + chunk).split(b"\n")
        for line in lines:
            number += 1
            try:
                entry = decoder.decode(line.decode("utf-8-sig", errors="replace"))
            except (MsgspecError, RecursionError):
                continue
            before, start = begun.pop(entry.stream, ("", number))
            text = before[-_MAX_DOCKER_LINE_BYTES:] + entry.log
            if text.endswith("\n"):
                yield text.encode(), start
            else:
                begun[entry.stream] = text, start
    yield from ((text.encode(), start) for text, start in begun.values())


def _notebook(path: str, chunks: Iterable[bytes]) -> Iterator[Piece]:
    raw = bytearray()
    for chunk in chunks:
        raw += chunk
        if len(raw) > MAX_NOTEBOOK_BYTES:
            raise Error(
                f"{path} is a notebook of more than {MAX_NOTEBOOK_BYTES >> 20} MiB: save its output as text"
            )
    document = raw.decode("utf-8-sig", errors="replace")
    try:
        notebook = json.decode(document, type=_Notebook)
    except (MsgspecError, RecursionError) as error:
        raise Error(f"{path} is a notebook that is cut or damaged: {error}") from error
    position, number = 0, 1
    for cell in notebook.cells:
        for output in cell.outputs:
            texts = [output.text] if isinstance(output.text, str) else output.text
            for text in (*texts, *(f"{line}\n" for line in output.traceback)):
                plain = _NEVER_ESCAPED.match(text)
                at = document.find(f'"{plain[0]}', position) if plain and plain[0] else -1
                if at >= 0:
                    number, position = number + document.count("\n", position, at), at + 1
                yield text.encode(), number
