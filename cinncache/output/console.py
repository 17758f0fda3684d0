"""Standard output for results; standard error for progress, warnings and errors."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TextIO, cast

import typer

from cinncache.output.layout import escape_controls, first_warnings, remarks

_PROGRESS_FROM_BYTES = 32 << 20
_PROGRESS_FROM_KERNELS = 5


def write_bytes(raw: bytes, stream: TextIO | None = None) -> bool:
    """False if the reader has gone, as `head` does. That is no error, and changes no exit status.

    Any other failure of standard output raises OSError, once. What is written after it is dropped.
    """
    stream = stream or sys.stdout
    try:
        stream.buffer.write(raw)
        stream.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError) or stream is sys.stderr:
            return False
        raise OSError(error.errno, error.strerror, "standard output") from error
    return True


def write(text: str, stream: TextIO | None = None, *, trusted: bool = False) -> None:
    """Everything passes through here, so that no escape code from an input reaches a terminal."""
    stream = stream or sys.stdout
    if text:
        write_bytes(
            f"{text if trusted else escape_controls(text)}\n".encode(stream.encoding, "backslashreplace"),
            stream,
        )


def say(label: str, *sentences: str) -> None:
    # Wrapped for a person only: a program that reads this looks for whole sentences.
    lines = remarks(label, sentences) if sys.stderr.isatty() else [f"{label}: {text}" for text in sentences]
    write("\n".join(lines), sys.stderr)


def warn(warnings: Sequence[object]) -> None:
    say("warning", *first_warnings(warnings))


def progress(total_bytes: int) -> AbstractContextManager[Callable[[int], None] | None]:
    return _progress_bar(total_bytes if total_bytes >= _PROGRESS_FROM_BYTES else 0, "reading")


def verifying(kernels: int) -> AbstractContextManager[Callable[[int], None] | None]:
    return _progress_bar(kernels if kernels >= _PROGRESS_FROM_KERNELS else 0, "verifying")


@contextmanager
def _progress_bar(total: int, label: str) -> Iterator[Callable[[int], None] | None]:
    if not (total and sys.stderr.isatty()):
        yield None
        return
    with typer.progressbar(length=total, label=label, file=cast(TextIO, _Terminal())) as bar:
        yield bar.update
        bar.update(total - bar.pos)  # skipped files are not read to their end


class _Terminal(io.StringIO):
    """Standard error for a progress bar. A terminal that hangs up must not end the reading."""

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        write_bytes(text.encode(), sys.stderr)
        return len(text)


@contextmanager
def output_may_fail() -> Iterator[None]:
    """For `run`, whose log and program matter more than its own output."""
    try:
        yield
    except OSError as error:
        say("warning", f"{error.filename}: {error.strerror}; the rest is not shown, and the log is kept")


class Screen:
    """A program's own output, and on a terminal a status line below it."""

    def __init__(self) -> None:
        self._status = ""
        self._has_room = sys.stderr.isatty()  # and the cursor is at the start of a line

    def show(self, output: bytes) -> None:
        if output:
            self.status("")
            with output_may_fail():
                write_bytes(output)
            self._has_room = sys.stderr.isatty() and (output.endswith(b"\n") or not sys.stdout.isatty())

    def status(self, text: str) -> None:
        if self._has_room and text != self._status:
            write_bytes(f"\r{text}\x1b[K".encode(), sys.stderr)
            self._status = text

    def note(self, sentence: str) -> None:
        self.status("")
        say("note", sentence)
