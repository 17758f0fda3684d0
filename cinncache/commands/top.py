"""Which fusion groups take the GPU's time, or the compiler's?"""

from typing import Annotated

import typer
from msgspec import Struct

from cinncache import advice
from cinncache.catalog.views import BuildView
from cinncache.commands.options import Limit
from cinncache.commands.summary import program_lines
from cinncache.errors import Error
from cinncache.model.builds import ProgramCount, total_seconds
from cinncache.model.entries import Entry, Kernel, LaunchSize
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import (
    Cell,
    Table,
    columns,
    compile_time,
    duration,
    head,
    paragraphs,
    past_limit,
    remarks,
    seconds,
    wrap,
)
from cinncache.output.results import ListResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.words import plural

_MOST_SIZES = 5
_ENTRIES_IN_TEXT = 15


class _Ranking(ListResult, Struct, frozen=True):
    HAS_HEADLINE = True
    ranked: Internal[list[Entry]]  # slowest first
    limit: Internal[int | None]

    @property
    @public
    def entries(self) -> list[Entry]:
        return head(self.ranked, self.limit)

    @property
    @public
    def more(self) -> int:
        """How many the limit left out."""
        return len(self.ranked) - len(self.entries)

    @property
    def page(self) -> list[Entry]:
        return head(self.ranked, self.limit, _ENTRIES_IN_TEXT)


class Top(_Ranking, frozen=True):
    """The answer of `top`."""

    total_ns: int | None  # of all the profile's rows; None with launch counts alone
    hints: list[str]
    kernel_ns: Internal[int | None]  # of the rows that are kernels: what a share is of


def rank_entries(view: BuildView, limit: int | None = None) -> Top:
    """The entries that were launched, slowest first."""
    totals = view.totals
    how = [advice.GPU_TIME, *view.advise(advice.LAUNCHES)]
    entries = [entry for entry in view.all_entries if entry.launches is not None]
    if not entries and totals.profile_ns is None:
        raise Error(f"{view.reference} has no profile and no launch records", *how)
    hints = list(view.remarks.notes)
    if totals.profile_ns is None:
        hints.append(advice.GPU_TIME)
    elif not entries:
        hints.append("the profile has no CINN kernel: their names start with fn_")
    if any(entry.ops is None for entry in entries):
        hints += view.advise(
            advice.OPS, "the ops of some entries are unknown: ingest the run's own log with it"
        )
    entries.sort(key=lambda entry: (-(entry.total_ns or 0), -(entry.launches or 0), entry.title))
    return Top(entries, limit, totals.profile_ns, hints, totals.kernel_ns)


class CompileTimes(_Ranking, frozen=True):
    """The answer of `top --compile`."""

    compile_seconds: float | None  # of all programs
    programs: list[ProgramCount]
    hints: list[str]


def rank_compilations(view: BuildView, limit: int | None = None) -> CompileTimes:
    programs = view.totals.programs
    entries = [entry for entry in view.all_entries if entry.compile_seconds is not None]
    if not entries and all(program.compile_seconds is None for program in programs):
        raise Error(
            f"{view.reference} does not show how long anything took to compile",
            *view.advise(advice.COMPILE_THREADS),
        )
    hints = []
    if untimed := sum(e.compile_seconds is None and e.state == "compiled" for e in view.all_entries):
        hints = view.advise(advice.COMPILE_THREADS, f"the time of {untimed:,} of the entries is unknown")
    elif not entries:
        hints = view.advise(advice.COMPILE_THREADS)
    entries.sort(key=lambda entry: -(entry.compile_seconds or 0))
    if any(entry.leaves > 1 for entry in entries):
        hints.append(advice.FEWER_LEAVES)
    return CompileTimes(entries, limit, total_seconds(programs), programs, hints)


def _launched(entry: Entry) -> list[Kernel]:
    return sorted(
        (kernel for kernel in entry.kernels if kernel.launches), key=lambda kernel: -(kernel.total_ns or 0)
    )


def share(result: Top, nanoseconds: int | None) -> float | None:
    if nanoseconds is not None and result.kernel_ns:
        return nanoseconds / result.kernel_ns
    return None


def headline(result: Top) -> str:
    if result.kernel_ns is None or (result.ranked and all(entry.total_ns is None for entry in result.ranked)):
        return "Launches of each host function; their time is unknown."
    own = sum(entry.total_ns or 0 for entry in result.ranked)
    part = f"{share(result, own) or 0:.1%}"
    return f"CINN kernels take {duration(own)} of the {duration(result.kernel_ns)} of all kernels ({part})."


def _rest(entry: Entry) -> tuple[int, int | None]:
    """The launches and time that are of no known kernel."""
    launches = (entry.launches or 0) - sum(kernel.launches or 0 for kernel in entry.kernels)
    return launches, entry.total_ns and entry.total_ns - sum(k.total_ns or 0 for k in entry.kernels)


def _more(result: _Ranking) -> list[str]:
    return past_limit(len(result.ranked) - len(result.page), "entry", "entries")


def size_label(size: LaunchSize) -> str:
    return f"grid {size.grid}, block {size.block}"


@text_for(Top)
def text(result: Top) -> str:
    def row(launches: int | None, nanoseconds: int | None, label: str) -> tuple[Cell, ...]:
        part = share(result, nanoseconds)
        time = duration(nanoseconds) if nanoseconds is not None else None
        return time, None if part is None else f"{part:.1%}", f"{launches:,}", label

    has_several = len({entry.process for entry in result.ranked}) > 1
    rows = []
    for entry in result.page:
        where = f" in {entry.process}" if has_several else ""
        rows.append(row(entry.launches, entry.total_ns, entry.short_title + where))
        if entry.description:
            rows.append(("", "", "", f"  {entry.description}"))
        for kernel in _launched(entry):
            rows.append(row(kernel.launches, kernel.total_ns, f"  {kernel.bucket}"))
            sizes = kernel.sizes if len(kernel.sizes) > 1 else []
            rows += [
                row(size.launches, size.total_ns, f"    {size_label(size)}") for size in sizes[:_MOST_SIZES]
            ]
            if more := len(sizes[_MOST_SIZES:]):
                rows.append(("", "", "", f"    and {plural(more, 'more size')}; --format json has all"))
        if entry.total_ns is not None and _rest(entry)[0]:
            rows.append(row(*_rest(entry), "  an unknown bucket: the profile cut its name"))
    listing = Table(("time", "share", "launches", "entry, what it computes, and buckets"), rows)
    return paragraphs(
        [headline(result)], columns(listing, (3,), (0, 1, 2)), _more(result), remarks("hint", result.hints)
    )


@table_for(Top)
def table(result: Top) -> Table:
    """A row for each bucket that ran, so that the column of times adds up."""
    rows: list[tuple[Cell, ...]] = []
    for entry in result.entries:
        parts: list[tuple[str | None, int | None, int | None]]
        parts = [(kernel.bucket, kernel.launches, kernel.total_ns) for kernel in _launched(entry)]
        if _rest(entry)[0]:
            parts.append((None, *_rest(entry)))
        for bucket, launches, nanoseconds in parts:
            part, ops = share(result, nanoseconds), " ".join(entry.ops or ())
            rows.append(
                (entry.title, bucket, launches, nanoseconds, part and round(part, 6), ops, entry.process)
            )
    return Table(("host_function", "bucket", "launches", "total_ns", "share", "ops", "process"), rows)


def compile_headline(result: CompileTimes) -> str:
    sentences = []
    if result.compile_seconds is not None:
        took = compile_time(result.compile_seconds, len(result.programs))
        sentences.append(f"Compiling {plural(len(result.programs), 'program')} took {took}.")
    if result.ranked:
        own = seconds(sum(entry.compile_seconds or 0 for entry in result.ranked))
        sentences.append(
            f"The threads, which overlap, spent {own} on {plural(len(result.ranked), 'entry', 'entries')}."
        )
    return " ".join(sentences)


@text_for(CompileTimes)
def compile_text(result: CompileTimes) -> str:
    total = sum(entry.compile_seconds or 0 for entry in result.ranked) or 1
    has_several = len({entry.process for entry in result.ranked}) > 1
    rows: list[tuple[Cell, ...]] = []
    for entry in result.page:
        own = entry.compile_seconds or 0
        rows.append(
            (
                seconds(own),
                f"{own / total:.1%}",
                entry.short_title + (f" in {entry.process}" if has_several else ""),
            )
        )
        if entry.description:
            rows.append(("", "", f"  {entry.description}"))
        if entry.leaves > 1:
            rows.append(("", "", f"  {entry.leaves} broadcast leaves, each compiled for itself"))
    return paragraphs(
        wrap(compile_headline(result)),
        program_lines(result.programs) if len(result.programs) > 1 else [],
        columns(Table(("time", "share", "entry, and what it computes"), rows), (2,), (0, 1)),
        _more(result),
        remarks("hint", result.hints),
    )


@table_for(CompileTimes)
def compile_table(result: CompileTimes) -> Table:
    rows = [
        (e.process, e.title, e.hash, e.compile_seconds, e.description, e.leaves or None)
        for e in result.entries
    ]
    return Table(("process", "host_function", "hash", "compile_seconds", "description", "leaves"), rows)


def command(
    view: BuildView,
    by_compile_time: Annotated[
        bool, typer.Option("--compile", help="Compile time in place of GPU time.")
    ] = False,
    limit: Limit = None,
) -> TableAnswer:
    """Which fusion groups take the GPU's time, or the compiler's?

    \b
    Example:
      cinncache top --compile samples/transformer
    """
    if by_compile_time:
        return TableAnswer(rank_compilations(view, limit))
    return TableAnswer(rank_entries(view, limit))
