"""`summary` and `ingest`."""

from collections import Counter
from collections.abc import Sequence

from cinncache.analysis.summary import Summary
from cinncache.render.formats import table_of
from cinncache.render.layout import Table, columns, fields, known, paragraphs, plural, remarks

_MOST_WARNINGS = 10
_MOST_PROGRAMS = 12
_INPUT_NOUNS = {"log": "log", "source": "source dump", "profile": "profile", "cache": "disk-cache folder"}


def warning_sentences(warnings: Sequence[object]) -> list[str]:
    """The first few."""
    sentences = list(map(str, warnings[:_MOST_WARNINGS]))
    if len(warnings) > _MOST_WARNINGS:
        sentences.append(
            f"and {len(warnings) - _MOST_WARNINGS:,} more; `summary --format json` lists them all"
        )
    return sentences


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


def text(result: Summary) -> str:
    failures = {"accuracy check": result.failed_checks, "op": result.failed_ops}
    failed = [plural(count, noun) for noun, count in failures.items() if count]
    programs = [
        (
            number,
            known(program.groups),
            "unknown" if program.compile_seconds is None else f"{program.compile_seconds} s",
        )
        for number, program in enumerate(result.programs, 1)
    ]
    program_lines = []
    if any(program.compile_seconds is not None for program in result.programs):
        program_lines = columns(
            Table(("program", "groups", "compile time"), programs[:_MOST_PROGRAMS]), right=(0, 1, 2)
        )
        if len(programs) > _MOST_PROGRAMS:
            program_lines.append(f"and {len(programs) - _MOST_PROGRAMS:,} more")
    rows = [
        ("inputs", inputs_phrase(result)),
        *totals(result),
        ("programs", f"{len(programs):,}" if programs else None),
    ]
    rows += [
        ("failed", ", ".join(failed) or None),
        ("warnings", f"{len(result.warnings):,}" if result.warnings else None),
    ]
    return paragraphs(
        [f"Build {result.build}" + (f": {result.outcome}" if result.outcome else "")],
        fields(rows),
        [f"  {line}" for line in program_lines],
        remarks("hint", result.hints),
    )


def table(result: Summary) -> Table:
    return table_of([result], ("build", "processes", "groups", "entries", "hits", "kernels"))
