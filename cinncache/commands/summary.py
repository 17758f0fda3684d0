"""How much was compiled and reused, and what the inputs cannot tell."""

from collections import Counter

from msgspec import Struct

from cinncache import advice
from cinncache.catalog.gaps import dump_hints, source_hints
from cinncache.catalog.views import BuildView
from cinncache.commands.causes import brief_lines
from cinncache.health.causes import Cause, causes_in_view
from cinncache.model.builds import InputSummary, Notice, ProgramCount
from cinncache.model.problems import Problem, first_cause_first
from cinncache.output.answers import TableAnswer
from cinncache.output.console import warn
from cinncache.output.formats import table_with
from cinncache.output.layout import Table, columns, fields, known, paragraphs, remarks, seconds
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.words import plural

_MOST_PROGRAMS = 12
_INPUT_NOUNS = {"log": "log", "source": "source dump", "profile": "profile", "cache": "disk-cache folder"}


class Summary(TableResult, Struct):
    """The answer of `summary` and `ingest`. A count is None where the inputs do not tell."""

    build: str
    processes: int | None
    groups: int | None
    entries: int | None
    hits: int | None
    kernels: int | None
    programs: list[ProgramCount]
    inputs: list[InputSummary]
    warnings: list[Notice]
    failures: Internal[list[Problem]]  # the likeliest first cause first
    causes: Internal[list[Cause]]  # as `check` finds them
    pointers: Internal[dict[str, str]]  # for each command that would explain more, a hint
    gaps: Internal[list[str]]
    outcome: Internal[str | None] = None  # of an ingest
    skipped: int | None = None

    @property
    @public
    def errors(self) -> int | None:
        logs = [item for item in self.inputs if item.kind == "log"]
        is_known = logs and (self.failures or not any(item.lacks_errors for item in logs))
        return len(self.failures) if is_known else None

    @property
    @public
    def problems(self) -> int | None:
        """How many `check` finds."""
        return len(self.causes) if self.causes or self.errors is not None else None

    @property
    @public
    def hints(self) -> list[str]:
        return [*self.pointers.values(), *self.gaps]


def summarise(view: BuildView) -> Summary:
    totals, causes = view.totals, causes_in_view(view)
    return Summary(
        view.name,
        totals.processes,
        totals.groups,
        totals.entries,
        totals.hits,
        totals.kernels,
        programs=view.totals.programs,
        inputs=view.inputs,
        warnings=view.remarks.warnings,
        failures=first_cause_first(view.failures),
        causes=causes,
        pointers=_pointers(view, causes),
        gaps=gaps_of(view),
    )


def _pointers(view: BuildView, causes: list[Cause]) -> dict[str, str]:
    kinds, totals = {problem.kind for problem in view.failures}, view.totals
    reasons = {
        "errors": (kinds - {"accuracy"}, "why it stopped"),
        "accuracy": ("accuracy" in kinds, "which kernel ran for the failed check"),
        "check": (causes, "each problem, and a way round it"),
        "ranks": (len(view.ranks) > 1 and totals.entries, "whether all processes compiled the same"),
        "trace": (totals.has_trace and totals.entries is None and not kinds, "what the executor ran"),
    }
    unfinished = {} if "compile" in kinds else dict(zip(["audit"], unfinished_hints(view), strict=False))
    return unfinished | {
        name: f"see {what}: `{view.command(name)}`" for name, (holds, what) in reasons.items() if holds
    }


def gaps_of(view: BuildView) -> list[str]:
    """What the inputs cannot tell, and which setting would."""
    return view.unread_errors + view.remarks.notes + _missing_records(view)


def _missing_records(view: BuildView) -> list[str]:
    totals = view.totals
    if not totals.has_cinn and view.has_log:
        absent = f"CINN is not seen to have run; `{view.command('check')}` gives the usual causes"
        return view.advise(advice.CACHE_RECORDS, "there are no cache records") + (
            [] if view.failures else [absent]
        )
    if totals.entries is None:
        return view.advise(advice.CACHE_RECORDS, "there are no cache records") + dump_hints(view)
    gaps = []
    if totals.hits is None:
        gaps += view.advise(advice.CACHE_RECORDS, "how many groups shared a kernel is unknown")
    elif totals.without_ops:
        gaps += view.advise(
            advice.OPS, f"the ops of {plural(totals.without_ops, 'entry', 'entries')} are unknown"
        )
    if totals.kernels is None:
        return gaps + source_hints(view)
    return gaps + dump_hints(view) if view.remarks.warnings else gaps  # the dump has what glog cut


def unfinished_hints(view: BuildView) -> list[str]:
    if not view.totals.unfinished:
        return []
    return [f"{plural(view.totals.unfinished, 'compilation')} never finished: `{view.command('audit')}`"]


def inputs_phrase(result: Summary) -> str:
    kinds = Counter(item.kind for item in result.inputs)
    phrase = ", ".join(plural(kinds[kind], noun) for kind, noun in _INPUT_NOUNS.items() if kinds[kind])
    return phrase + (f"; {plural(result.skipped, 'other file')} skipped" if result.skipped else "")


def totals(result: Summary) -> list[tuple[str, str | None]]:
    share = f" ({result.hits / result.groups:.0%} of groups)" if result.hits and result.groups else ""
    return [
        ("processes", known(result.processes)),
        ("groups", known(result.groups)),
        ("entries", known(result.entries)),
        ("cache hits", known(result.hits) + share),
        ("kernels", known(result.kernels)),
    ]


def program_lines(programs: list[ProgramCount]) -> list[str]:
    if all(program.compile_seconds is None for program in programs):
        return []
    rows = [
        (n, known(p.groups), seconds(p.compile_seconds)) for n, p in enumerate(programs[:_MOST_PROGRAMS], 1)
    ]
    more = [f"and {len(programs) - _MOST_PROGRAMS:,} more"] if len(programs) > _MOST_PROGRAMS else []
    return columns(Table(("program", "groups", "compile time"), rows), right=(0, 1, 2)) + more


@text_for(Summary)
def text(result: Summary, *, names_problem: bool = True) -> str:
    kinds = Counter(failure.kind for failure in result.failures)
    rows = [
        ("inputs", inputs_phrase(result)),
        *totals(result),
        ("programs", f"{len(result.programs):,}" if result.programs else None),
        ("problems", f"{len(result.causes):,}" if result.causes else None),
        ("errors", ", ".join(f"{count:,} {kind}" for kind, count in kinds.items()) or None),
        ("warnings", f"{len(result.warnings):,}" if result.warnings else None),
    ]
    return paragraphs(
        *(
            brief_lines(first.problem, show_process=(result.processes or 0) > 1)
            for first in result.causes[:1]
            if names_problem
        ),
        [f"Build {result.build}" + (f": {result.outcome}" if result.outcome else "")],
        fields(rows),
        [f"  {line}" for line in program_lines(result.programs)],
        remarks("hint", result.hints),
    )


@table_for(Summary)
def table(result: Summary) -> Table:
    return table_with(
        [result], ("build", "processes", "groups", "entries", "hits", "kernels", "errors", "problems")
    )


def command(view: BuildView) -> TableAnswer:
    """How much was compiled and reused?

    Also says what the inputs cannot tell, and which setting would.

    \b
    Example:
      cinncache summary samples/transformer
    """
    result = summarise(view)
    if not view.paths:  # a path's warnings were printed as it was read
        warn(result.warnings)
    return TableAnswer(result)
