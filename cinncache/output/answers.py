"""What a command returns: its result, and how to print that in each format."""

import sys
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from cinncache.output.console import say, write, write_bytes
from cinncache.output.formats import as_csv, as_json, as_markdown
from cinncache.output.results import TableResult, table_of, text_of
from cinncache.public import Record, to_document

_Result = TypeVar("_Result")
_Tabular = TypeVar("_Tabular", bound=TableResult)
_Answer = TypeVar("_Answer", bound="Answer")


class Answer:
    """`text` replaces the result's own. `fails` makes the exit status 1. `own` has more formats."""

    FORMATS: ClassVar[tuple[str, ...]] = ("text", "json")
    ESCAPED: ClassVar[tuple[str, ...]] = ("json",)  # the formats that escape control characters themselves

    def __init__(
        self,
        result: _Result,
        text: Callable[[_Result], str] | None = None,
        *,
        fails: bool = False,
        **own: Callable[[_Result], str],
    ) -> None:
        self.result: Any = result
        self.status, self.stream = int(fails), sys.stdout
        self._formats: dict[str, Callable[[Any], str]] = {"text": text or text_of, "json": _json, **own}

    def with_status(self: "_Answer", status: int) -> "_Answer":
        self.status = status
        return self

    def beside(self, output: str) -> "Answer":
        """Moves the answer to standard error if the file of `-o` has gone to standard output."""
        if output == "-":
            write_bytes(b"")
            self.stream = sys.stderr
        return self

    def print(self, form: str) -> None:
        write(self._formats[form](self.result), self.stream, trusted=form in self.ESCAPED)
        if form in ("csv", "markdown"):
            say("hint", *getattr(self.result, "hints", ()))


class TableAnswer(Answer):
    FORMATS = (*Answer.FORMATS, "csv", "markdown")

    def __init__(
        self,
        result: _Tabular,
        text: Callable[[_Tabular], str] | None = None,
        *,
        fails: bool = False,
        markdown: Callable[[_Tabular], str] | None = None,
    ) -> None:
        markdown = markdown or (lambda result: as_markdown(table_of(result)))
        super().__init__(
            result, text, fails=fails, csv=lambda result: as_csv(table_of(result)), markdown=markdown
        )


def _json(result: object) -> str:
    return as_json(result.to_dict() if isinstance(result, Record) else to_document(result))
