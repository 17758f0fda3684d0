"""Which entries does the cache have?"""

from collections.abc import Sequence
from typing import Annotated

import typer

from cinncache import advice
from cinncache.catalog.gaps import require_entries
from cinncache.catalog.search import Filters, structures_of
from cinncache.catalog.views import BuildView
from cinncache.commands.options import Limit
from cinncache.commands.summary import unfinished_hints
from cinncache.ir.code import symbol_parameters
from cinncache.ir.dims import SYMBOL
from cinncache.model.entries import Entry
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import Table, columns, group_count, head, paragraphs, past_limit, remarks, width
from cinncache.output.results import ListResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.words import plural

_ROWS_OF_TEXT = 50
_COUNTS = ("groups", "kernels", "ops")


class Listing(ListResult, list[Entry]):
    """The answer of `list`: a list of entries, with `hints`."""

    WIDE_COLUMNS = ("fingerprint", "groups", "ops")
    hints: list[str]
    more: int  # that the limit left out
    limit: Internal[int | None]
    is_filtered: Internal[bool] = False

    def __init__(self, entries: list[Entry], hints: list[str], limit: int | None) -> None:
        super().__init__(head(entries, limit))
        self.hints, self.more, self.limit = hints, len(entries) - len(self), limit

    @property
    @public
    def entries(self) -> list[Entry]:
        return list(self)


def list_entries(
    view: BuildView,
    *,
    op: str | Sequence[str] = (),
    dtype: str | None = None,
    dynamic: bool = False,
    origin: str | None = None,
    limit: int | None = None,
) -> Listing:
    """Every cache entry, or those that fit all the filters."""
    require_entries(view)
    filters = Filters([op] if isinstance(op, str) else list(op), dtype, dynamic, origin)
    conditions, hints = filters.conditions(), unfinished_hints(view)
    if conditions and (blind := sum(not entry for entry in structures_of(view.connection, view.id).values())):
        hints += view.advise(
            advice.OPS,
            f"the ops of {plural(blind, 'entry', 'entries')} are unknown, and could not be searched",
        )
    elif view.totals.without_ops:
        hints += view.advise(advice.OPS)
    entries = view.entries_where(conditions)
    if dynamic and len(conditions) == 1 and view.totals.without_ops:
        entries = [entry for entry in view.listed_entries if _is_dynamic(view, entry)]
    listing = Listing(entries, hints, limit)
    listing.is_filtered = bool(conditions)
    return listing


def _is_dynamic(view: BuildView, entry: Entry) -> bool:
    """Where its ops are unknown, a kernel that takes a symbol shows it."""
    if entry.outline:
        return entry.outline.is_dynamic
    view.load_sources([entry])
    return any(symbol_parameters(k.source or "") or SYMBOL.search(k.predicate or "") for k in entry.kernels)


def _columns(entries: list[Entry]) -> dict[str, list[str | None]]:
    outlines = [entry.outline for entry in entries]
    cells: dict[str, list[str | None]] = {
        "hash": [entry.hash for entry in entries],
        "host function": [entry.host_function for entry in entries],
        "at": [None if entry.hash or entry.host_function else str(entry.evidence[0]) for entry in entries],
        "groups": [group_count(entry) for entry in entries],
        "kernels": [str(len(entry.kernels)) if entry.kernels else None for entry in entries],
        "ops": [str(outline.op_count) if outline else None for outline in outlines],
        "computes": [outline.gist if outline else None for outline in outlines],
        "on": [outline.main_shape if outline else None for outline in outlines],
        "near": [outline.nearest_layer if outline else None for outline in outlines],
    }
    cells = {header: column for header, column in cells.items() if any(column)}

    def fits() -> bool:
        sizes = (
            max(len(header) + 2, *(len(cell or "") for cell in column)) for header, column in cells.items()
        )
        return sum(size + 2 for size in sizes) - 2 <= width()

    # A name cut to fit says nothing. A hash is a key too, and the ops say more than the name.
    if not fits() and all(entry.hash and entry.outline for entry in entries):
        cells.pop("host function", None)
    if not fits():
        cells.pop("near", None)
    return cells


@text_for(Listing)
def text(result: Listing) -> str:
    processes: dict[str, list[Entry]] = {}
    shown = head(result, result.limit, _ROWS_OF_TEXT)
    more = result.more + len(result) - len(shown)
    for entry in shown:
        processes.setdefault(entry.process, []).append(entry)
    blocks, notes = [], []
    for process, entries in processes.items():
        cells = _columns(entries)
        listing = Table(list(cells), list(zip(*cells.values(), strict=True)))
        flexible = [i for i, header in enumerate(cells) if header in ("host function", "computes", "at")]
        counts = [i for i, header in enumerate(cells) if header in _COUNTS]
        blocks += [
            [f"{process}: {plural(len(entries), 'entry', 'entries')}{' shown' if more else ''}"],
            columns(listing, flexible, counts),
        ]
        if "host function" not in cells and any(entry.host_function for entry in entries):
            notes = [
                "the host functions' names do not fit; `cinncache lookup HASH` and --format csv give them"
            ]
    nothing = "No entry fits." if result.is_filtered else "No compilation finished."
    return paragraphs(
        *blocks or [[nothing]], past_limit(more, "entry", "entries"), remarks("hint", notes + result.hints)
    )


@table_for(Listing)
def table(result: Listing) -> Table:
    rows = [
        (
            e.process,
            e.hash,
            e.fingerprint,
            e.host_function,
            " ".join(e.groups),
            len(e.kernels) or None,
            " ".join(e.ops or ()),
            e.description,
            e.compile_seconds,
            e.launches,
            e.total_ns,
        )
        for e in result
    ]
    headers = "process hash fingerprint host_function groups kernels ops description"
    return Table((*headers.split(), "compile_seconds", "launches", "total_ns"), rows)


def command(
    view: BuildView,
    op: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only entries with this op. It may repeat.")
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(metavar="TYPE", help="Only those with an input or result of this type, such as f16."),
    ] = None,
    dynamic: Annotated[bool, typer.Option("--dynamic", help="Only those with a dynamic dim.")] = False,
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Only those from an op, or in a layer, whose name holds this text."
        ),
    ] = None,
    limit: Limit = None,
) -> TableAnswer:
    """List the cache entries, or search them by what they compute.

    \b
    Example:
      cinncache list samples/transformer --op reduce_sum --dynamic
    """
    return TableAnswer(
        list_entries(view, op=op or (), dtype=dtype, dynamic=dynamic, origin=origin, limit=limit)
    )
