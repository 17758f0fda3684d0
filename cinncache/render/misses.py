"""`misses`."""

from cinncache.analysis.misses import Misses
from cinncache.render.entries import labelled
from cinncache.render.layout import Table, columns, paragraphs, plural, remarks, shorten, width, wrap

_MOST_DETAILS = 6


def headline(result: Misses) -> str:
    compilations = plural(result.compilations, "compilation")
    if not result.misses:
        return f"None of {compilations} repeated the ops of an earlier one in its process."
    return f"{len(result.misses):,} of {compilations} repeated the ops of an earlier one in their process."


def text(result: Misses) -> str:
    blocks = []
    for miss in result.misses:
        details = miss.details
        if len(details) > _MOST_DETAILS:
            details[_MOST_DETAILS:] = [f"and {len(details) - _MOST_DETAILS} more"]
        blocks.append(
            [
                f"{' + '.join(miss.kinds)} ({miss.entry.evidence[0]})",
                *labelled(miss.entry, "  compiled "),
                "  nearest  " + shorten(miss.nearest.short_title, width() - 11),
                *(line for detail in details for line in wrap(detail, "    ", "      ")),
            ]
        )
    return paragraphs(
        wrap(headline(result)),
        columns(Table(("cause", "compilations"), list(result.causes.items())), right=(1,)),
        [line for saving in result.savings for line in wrap(saving, "- ")],
        *blocks,
        remarks("hint", result.hints),
    )


def table(result: Misses) -> Table:
    rows = [
        (
            m.entry.process,
            m.entry.title,
            m.nearest.title,
            " ".join(m.kinds),
            "; ".join(m.details),
        )
        for m in result.misses
    ]
    return Table(("process", "entry", "nearest", "kinds", "details"), rows)
