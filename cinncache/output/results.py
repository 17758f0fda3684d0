"""A question's result: its text and its table, and what it shows of them in Python and in a notebook."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any, ClassVar, TypeVar

from cinncache.output.layout import Cell, Table, escape_controls, shorten
from cinncache.public import Record
from cinncache.words import plural

_Text = TypeVar("_Text", bound=Callable[..., str])
_Table = TypeVar("_Table", bound=Callable[..., Table])
_TEXTS: dict[type, Callable[[Any], str]] = {}
_TABLES: dict[type, Callable[[Any], Table]] = {}
_REPR_LINES, _HTML_LINES, _HTML_ROWS = 6, 60, 20
_LONGEST_LINE, _LONGEST_WORDS, _LONGEST_NAME = 120, 70, 36


def text_for(kind: type["Result"]) -> Callable[[_Text], _Text]:
    """Marks the function that words this kind of result."""

    def register(function: _Text) -> _Text:
        _TEXTS[kind] = function
        return function

    return register


def table_for(kind: type["TableResult"]) -> Callable[[_Table], _Table]:
    """Marks the function that gives its rows, for CSV, Markdown and `rows()`."""

    def register(function: _Table) -> _Table:
        _TABLES[kind] = function
        return function

    return register


def text_of(result: "Result") -> str:
    return _TEXTS[type(result)](result)


def table_of(result: "TableResult") -> Table:
    return _TABLES[type(result)](result)


class Result(Record):
    __slots__ = ()

    def __str__(self) -> str:
        """What its command prints."""
        return escape_controls(text_of(self))

    def __repr__(self) -> str:
        lines = [line for line in _shown(str(self)).split("\n") if line]
        first = [shorten(line, _LONGEST_LINE) for line in lines[:_REPR_LINES]]
        return "\n".join([*first, *_rest(lines[_REPR_LINES:], "line", "print()")])

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """Without this, IPython prints each item of a result that is a list."""
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        lines = str(self).split("\n")
        return _block(_pre([*lines[:_HTML_LINES], *_rest(lines[_HTML_LINES:], "line", "print()")]))


class TableResult(Result):
    __slots__ = ()

    def rows(self) -> list[dict[str, Cell]]:
        """The rows of its CSV, as `pandas.DataFrame` takes them."""
        table = table_of(self)
        return [dict(zip(table.headers, row, strict=True)) for row in table.rows]


class ListResult(TableResult):
    """A result that is mainly a list, so a notebook shows its table."""

    __slots__ = ()
    HAS_HEADLINE: ClassVar[bool] = False  # its text starts with a sentence about all its rows
    WIDE_COLUMNS: ClassVar[tuple[str, ...]] = ()  # that would push the rest off the screen

    def _repr_html_(self) -> str:
        table = table_of(self)
        if not table.rows:
            return super()._repr_html_()
        rows = table.rows[:_HTML_ROWS]
        narrow = (at for at, header in enumerate(table.headers) if header not in self.WIDE_COLUMNS)
        filled = [at for at in narrow if any(row[at] not in (None, "") for row in rows)]
        head = "".join(f"<th>{table.headers[at]}</th>" for at in filled)
        body = "".join(f"<tr>{''.join(_cell(row[at]) for at in filled)}</tr>" for row in rows)
        notes = _rest(table.rows[_HTML_ROWS:], "row", "rows()")
        notes += [f"hint: {hint}" for hint in getattr(self, "hints", ())]
        return _block(
            _pre(str(self).partition("\n\n")[:1] if self.HAS_HEADLINE else ())
            + f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            + _pre(notes)
        )


def _shown(text: str) -> str:
    """A notebook keeps what it shows, and is often shared."""
    from cinncache.output.privacy import mask_credentials  # its patterns take long to compile

    return escape_controls(mask_credentials(text))


def _rest(items: Sequence[object], noun: str, how: str) -> list[str]:
    return [f"... and {plural(len(items), f'more {noun}')}; {how} shows them"] if items else []


def _cell(value: Cell) -> str:
    if isinstance(value, str):
        text = shorten(_shown(value), _LONGEST_WORDS if " " in value else _LONGEST_NAME)
        return f'<td style="text-align: left">{escape(text)}</td>'
    return f"<td>{'' if value is None else round(value, 3)}</td>"


def _pre(lines: Sequence[str]) -> str:
    text = escape(_shown("\n".join(lines)))
    return f'<pre style="font-family: monospace; white-space: pre-wrap">{text}</pre>' if lines else ""


def _block(html: str) -> str:
    """These classes keep MathJax from reading `$` in a log's text."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
