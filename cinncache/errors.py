"""The one error that reaches users."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """A question could not be answered. Each of `hints` says what to do next. A command exits with 2."""

    def __init__(self, message: str, *hints: str) -> None:
        super().__init__(message, *hints)
        self.message = message
        self.hints = list(hints)

    def __str__(self) -> str:
        return self.message


@contextmanager
def as_errors() -> Iterator[None]:
    """Turns an OSError into an Error that names the file."""
    try:
        yield
    except OSError as error:
        raise Error(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
