"""Does the generated code compute what the group says? Runs its text on the CPU to tell.

What needs NumPy is imported only when a kernel is run, so that `check` can show a verdict cheaply.
"""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from msgspec import Struct

from cinncache.catalog.views import BuildView
from cinncache.commands.lookup import look_up, no_match_lines, repro_command
from cinncache.commands.options import Key
from cinncache.commands.source import parse_sizes
from cinncache.errors import Error
from cinncache.model.matches import Match
from cinncache.model.verdicts import LIMITS, Finding, KernelVerdict, Verdict
from cinncache.output.answers import TableAnswer
from cinncache.output.console import verifying
from cinncache.output.layout import Table, and_more, fields, paragraphs, remarks, shorten, some, width, wrap
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.sources import Path
from cinncache.words import plural

if TYPE_CHECKING:
    from cinncache.ingest.reading import Progress

_MOST_KERNELS = 8
WORST_FIRST: tuple[Verdict, ...] = ("wrong", "unknown", "agrees", "unreachable")


class Verification(TableResult, Struct):
    """The answer of `verify`."""

    key: Internal[str]
    match: Match | None = None
    kernels: list[KernelVerdict] = []
    nearest: list[str] = []
    hints: list[str] = []
    repro: Internal[str | None] = None

    @property
    @public
    def verdict(self) -> Literal["agrees", "wrong"] | None:
        """None unless a kernel is wrong, or all that can be launched agree."""
        seen = {kernel.verdict for kernel in self.kernels} - {"unreachable"}
        if "wrong" in seen:
            return "wrong"
        return "agrees" if seen == {"agrees"} else None

    @property
    def first_finding(self) -> Finding | None:
        return next((finding for kernel in self.kernels for finding in kernel.findings), None)

    @property
    def reason(self) -> str:
        """Why there is no verdict."""
        return next(
            (kernel.reason for kernel in self.kernels if kernel.reason), "none of its kernels can be launched"
        )


def verify_group(
    view: BuildView,
    key: str,
    shape: Mapping[str, int] | None = None,
    inputs: Path | None = None,
    *,
    seed: int = 0,
    leaf: int | None = None,
    progress: "Progress | None" = None,
) -> Verification:
    """Does the generated code compute what the group says?

    With sizes or inputs, it runs only the kernel that they launch.
    """
    from cinncache.commands.repro.plan import require_one_group

    given = parse_sizes([f"{symbol}={size}" for symbol, size in (shape or {}).items()])
    if seed < 0:
        raise Error("a seed cannot be negative")
    found = look_up(view, key)
    if not found.matches:
        return Verification(found.keys[0], nearest=found.nearest, hints=found.hints)
    require_one_group(found.keys[0], found.matches)
    result = verify_matches(
        view, found.matches, given, os.fspath(inputs) if inputs else None, seed, leaf, progress
    )
    result.key = found.keys[0]
    return result


def verify_matches(
    view: BuildView,
    matches: list[Match],
    given: dict[str, int] | None = None,
    path: str | None = None,
    seed: int = 0,
    leaf: int | None = None,
    progress: "Progress | None" = None,
) -> Verification:
    """For the matches of one group, in one process or several."""
    from cinncache.commands.verify.plan import Planner, at_one_size
    from cinncache.commands.verify.running import run_tasks

    # Another rank may have the code of the same computation, and a dump of another run adds a candidate.
    matches = [match for match in matches if match.certainty != "candidate"] or matches
    matches = [match for match in matches if match.entry.has_code] or matches[:1]
    planner = Planner(view, matches, seed)
    by_match = [planner.tasks(match, leaf) for match in matches]
    if given or path:
        by_match = [at_one_size(own, given or {}, path, names_leaf=bool(leaf)) for own in by_match]
    tasks = list({(task.code, task.own_print): task for own in reversed(by_match) for task in own}.values())
    if not (given or path):
        planner.add_logged_sizes(tasks)
    kernels = run_tasks(view, tasks, progress)
    pairs = list(zip(tasks, kernels, strict=True))
    match = next((task.match for task, kernel in pairs if kernel.verdict == "wrong"), matches[0])
    hints = [hint for task, kernel in pairs if kernel.verdict == "unknown" for hint in task.hints]
    if match.collision and not (match.group and match.group.differs):
        hints.append(f"a group that computes something else also ran this code: `{view.command('audit')}`")
    repro = repro_command(view, [match])
    return Verification(match.entry.key, match, kernels, [], list(dict.fromkeys(hints)), repro)


def sizes_text(sizes: Iterable[Mapping[str, int]]) -> str:
    return "; ".join(" ".join(f"{symbol}={size}" for symbol, size in own.items()) for own in sizes if own)


def place_of(finding: Finding) -> str | None:
    return f"{finding.file}:{finding.line}" if finding.file else None


def op_text(finding: Finding) -> str | None:
    return f"op {finding.op_number}, {finding.op}" if finding.op else None


def finding_facts(finding: Finding) -> list[tuple[str, str | None]]:
    thread = None
    if finding.block and finding.thread:
        thread = f"thread {tuple(finding.thread)} of block {tuple(finding.block)}"
    seen = [sizes_text([finding.size]), finding.inputs and f"inputs {finding.inputs}"]
    return [
        (finding.kind, finding.message),
        ("first wrong", op_text(finding)),
        ("written by" if finding.kind == "value" else "in", thread),
        ("seen with", ", ".join(filter(None, seen)) or None),
        ("line", place_of(finding)),
    ]


def finding_lines(finding: Finding) -> list[str]:
    return [*fields(finding_facts(finding), label_width=15), f"{'':17}{shorten(finding.code, 4 * width())}"]


def _kernel_lines(kernel: KernelVerdict) -> list[str]:
    lines = wrap(
        f"{kernel.verdict}: the kernel for {kernel.bucket}" if kernel.bucket else kernel.verdict, "", "  "
    )
    if kernel.findings:
        first, *others = kernel.findings
        lines += finding_lines(first)
        lines += fields((("also", f"{f.kind}: {f.message} ({place_of(f)})") for f in others), label_width=15)
        return [*lines, f"  {'repeat':15}{first.command}"]
    rounding = [
        f"{own.tensor} by {own.seen:.1e} (at most {own.bound:.1e})" for own in kernel.rounding if own.bound
    ]
    rows = [
        ("because", kernel.reason),
        ("ran whole at", sizes_text(kernel.sizes) or None),
        ("addresses at", sizes_text(kernel.address_sizes) or None),
        ("rounding moves", some(rounding, 3) or None),
        *(("note", note) for note in kernel.notes[:3]),
    ]
    return lines + fields(rows, label_width=15)


def counts_text(counts: Mapping[Verdict, int]) -> str:
    words = {"agrees": ("agrees", "agree")}
    return ", ".join(
        plural(counts[verdict], *words.get(verdict, (f"is {verdict}", f"are {verdict}")))
        for verdict in WORST_FIRST
        if counts.get(verdict)
    )


@text_for(Verification)
def text(result: Verification) -> str:
    if not (match := result.match):
        return paragraphs(no_match_lines(result.key, result.nearest), remarks("hint", result.hints))
    headline = {
        "agrees": "The code agrees with the group's ops.",
        "wrong": "The code is wrong: it does not compute the group's ops.",
        None: "Whether the code is right is unknown.",
    }[result.verdict]
    group = match.group
    is_hit = group and group.differs
    kernels = sorted(result.kernels, key=lambda kernel: WORST_FIRST.index(kernel.verdict))
    kernels = [k for k in kernels if k.verdict == "wrong"] or [
        k for k in kernels if k.verdict != "unreachable"
    ]
    rows = [
        ("group", shorten(group.title, width() - 14) if group else match.entry.short_title),
        ("computes", match.description),
        ("cause", f"a wrong cache hit: it ran the code of {match.entry.short_title}" if is_hit else None),
        ("kernels", counts_text(Counter(kernel.verdict for kernel in result.kernels))),
    ]
    return paragraphs(
        [*wrap(headline), *fields(rows)],
        *map(_kernel_lines, kernels[:_MOST_KERNELS]),
        and_more(len(kernels) - _MOST_KERNELS, "kernel"),
        wrap(LIMITS) if result.verdict == "agrees" else [],
        remarks("hint", result.hints),
        [f"repro: {result.repro}"] if result.repro and result.verdict != "wrong" else [],
    )


@table_for(Verification)
def table(result: Verification) -> Table:
    rows: list[tuple[str | None, ...]] = []
    for kernel in result.kernels:
        start = (kernel.name, kernel.verdict, sizes_text(kernel.sizes))
        rows += [(*start, f.kind, f.message, f.op, place_of(f)) for f in kernel.findings]
        rows += [] if kernel.findings else [(*start, None, kernel.reason, None, None)]
    return Table(("kernel", "verdict", "sizes", "kind", "message", "op", "line"), rows)


def command(
    key: Key,
    view: BuildView,
    shape: Annotated[
        list[str] | None,
        typer.Option(metavar="S0=64", help="A symbol's size. Runs only the kernel that the host launches."),
    ] = None,
    inputs: Annotated[
        str | None, typer.Option(metavar="FILE.npz", help="Your own inputs, saved as in0, in1 and so on.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The seed of the random inputs.")] = 0,
    leaf: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only this broadcast leaf.")] = None,
) -> TableAnswer:
    """Is the kernel wrong? Runs its code on the CPU.

    Compares it with a float64 evaluation of the group's ops, and watches each access to memory. Exits with 1
    if it is wrong, and with 2 if there is no verdict.

    \b
    Example:
      cinncache verify fn_elementwise_mul_subtract_yield_store_ samples/wrong-hit.log
    """
    result = verify_group(
        view, key, parse_sizes(shape or []), inputs, seed=seed, leaf=leaf, progress=verifying
    )
    return TableAnswer(result).with_status({"agrees": 0, "wrong": 1, None: 2}[result.verdict])
