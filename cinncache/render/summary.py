"""`summary` and `ingest`."""

from collections import Counter

from cinncache.analysis.summary import Summary
from cinncache.link.model import Notice
from cinncache.render.formats import Document
from cinncache.render.layout import Table, columns, fields, known, paragraphs, plural, remarks

_MOST_WARNINGS = 10
_MOST_PROGRAMS = 12
_INPUT_NOUNS = {"log": "log", "source": "source dump", "profile": "profile", "cache": "disk-cache folder"}


def warning_sentences(warnings: list[Notice]) -> list[str]:
    places = (f"{w.file}:{w.line}" if w.line else w.file for w in warnings)
    sentences = [f"{place}: {w.message}" for place, w in zip(places, warnings[:_MOST_WARNINGS], strict=False)]
    if len(warnings) > _MOST_WARNINGS:
        sentences.append(
            f"and {len(warnings) - _MOST_WARNINGS:,} more; `summary --format json` lists them all"
        )
    return sentences


def inputs_phrase(result: Summary) -> str:
    kinds = Counter(item.kind for item in result.overview.inputs)
    phrase = ", ".join(plural(kinds[kind], noun) for kind, noun in _INPUT_NOUNS.items() if kinds[kind])
    return phrase + (f"; {plural(result.skipped, 'other file')} skipped" if result.skipped else "")


def totals(result: Summary) -> list[tuple[str, str | None]]:
    overview = result.overview
    share = f" ({overview.hits / overview.groups:.0%} of groups)" if overview.hits and overview.groups else ""
    return [
        ("processes", known(overview.processes)),
        ("groups", known(overview.groups)),
        ("entries", known(overview.entries)),
        ("cache hits", known(overview.hits) + share),
        ("kernels", known(overview.kernels)),
    ]


def text(result: Summary) -> str:
    overview = result.overview
    failed = [plural(result.failed_checks, "accuracy check")] * bool(result.failed_checks)
    failed += [plural(result.failed_ops, "op")] * bool(result.failed_ops)
    programs = [
        (
            number,
            known(program.groups),
            "unknown" if program.compile_seconds is None else f"{program.compile_seconds} s",
        )
        for number, program in enumerate(overview.programs, 1)
    ]
    program_lines = []
    if any(program.compile_seconds is not None for program in overview.programs):
        program_lines = columns(
            Table(("program", "groups", "compile time"), programs[:_MOST_PROGRAMS]), right=(0, 1, 2)
        )
        program_lines += [f"and {len(programs) - _MOST_PROGRAMS:,} more"] * (len(programs) > _MOST_PROGRAMS)
    rows = [
        ("inputs", inputs_phrase(result)),
        *totals(result),
        ("programs", f"{len(programs):,}" if programs else None),
    ]
    rows += [
        ("failed", ", ".join(failed) or None),
        ("warnings", f"{len(overview.warnings):,}" if overview.warnings else None),
    ]
    return paragraphs(
        [f"Build {result.build}" + (f": {result.outcome}" if result.outcome else "")],
        fields(rows),
        [f"  {line}" for line in program_lines],
        remarks("hint", result.hints),
    )


def _counts(result: Summary) -> dict[str, int | None]:
    return {
        name: getattr(result.overview, name) for name in ("processes", "groups", "entries", "hits", "kernels")
    }


def document(result: Summary) -> Document:
    overview = result.overview
    return {
        "build": result.build,
        **_counts(result),
        "programs": [{"groups": p.groups, "compile_seconds": p.compile_seconds} for p in overview.programs],
        "inputs": [{"file": item.file, "kind": item.kind} for item in overview.inputs],
        "skipped": result.skipped,
        "warnings": [{"file": w.file, "line": w.line, "message": w.message} for w in overview.warnings],
        "hints": result.hints,
    }


def table(result: Summary) -> Table:
    counts = _counts(result)
    return Table(("build", *counts), [(result.build, *counts.values())])
