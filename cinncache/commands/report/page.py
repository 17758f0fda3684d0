"""Fills the templates. What the page shows only on a click is kept compressed."""

import base64
import hashlib
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import lru_cache, partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from cinncache.commands import lookup, misses, summary, top, trace, verify
from cinncache.commands.diff import changes
from cinncache.commands.report import dataflow, entry_table, side_by_side, source_view
from cinncache.commands.report.answers import EntryView, Report
from cinncache.ir import listing
from cinncache.ir.dispatch import bucket_of
from cinncache.model.builds import total_seconds
from cinncache.model.entries import Kernel
from cinncache.output import layout
from cinncache.output.layout import escape_controls
from cinncache.output.privacy import for_sharing
from cinncache.safe_files import with_digest
from cinncache.version import VERSION
from cinncache.words import plural

FIRST_ROWS = 200
_VIEWS_IN_A_PACK = 50
_WHOLE_COMMAND = re.compile(r"cinncache \w+ (?!HASH|KEY|PATH)")
_CODE = re.compile(r"`([^`]+)`|((?:\b(?:FLAGS|GLOG|CUDA)_\w+(?:='[^']*'|=[\w.+-]*\w)?)|(?<!\S)--[a-z][\w-]+)")


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates").joinpath(name).read_text(encoding="utf-8"))


def _safe_to_share(value: object) -> object:
    """Every value passes through here on its way into the page."""
    if isinstance(value, (Markup, int, float)) or value is None:
        return value
    return _shared(str(value))


@lru_cache(maxsize=1 << 16)
def _shared(text: str) -> str:
    """Most values of a page repeat. A path depends on the current folder, so each page clears this."""
    return escape_controls(for_sharing(text))


def _coded(own_commands: Container[str], sentence: str) -> Markup:
    """With its commands and settings as code. One of our own that lacks nothing gets a button."""

    def code(text: str) -> Markup:
        if text in own_commands and _WHOLE_COMMAND.match(text):
            return Markup('<code class="command">{}</code> <button class="copy">Copy</button>').format(text)
        return Markup("<code>{}</code>").format(text)

    parts = enumerate(_CODE.split(_shared(sentence)))
    return Markup().join(code(part) if at % 3 else escape(part) for at, part in parts if part)


def _packs(views: list[str]) -> list[Markup]:
    packs = (views[at : at + _VIEWS_IN_A_PACK] for at in range(0, len(views), _VIEWS_IN_A_PACK))
    return [Markup(base64.b64encode(zlib.compress(json.dumps(pack).encode(), 9)).decode()) for pack in packs]


def _first_to_show(item: EntryView) -> Kernel:
    """One that is wrong, or the one that took most time, or else the first that some size can reach."""

    def rank(k: Kernel) -> tuple[int, ...]:
        return (
            bool(item.findings_in(k.name)),
            k.total_ns or 0,
            not bucket_of(k.name).never_runs,
            bool(k.source),
        )

    return max(item.entry.kernels, key=rank)


def html_of(report: Report, place: str | None, own_commands: Iterable[str]) -> str:
    """The whole report as one HTML document. Its commands read the file or folder `place`."""
    _shared.cache_clear()
    numbers = {view.entry.id: number for number, view in enumerate(report.entries, 1)}
    environment = Environment(
        loader=PackageLoader(str(__package__)),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_safe_to_share,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "anchor": lambda entry: f"entry-{numbers[entry.id]}",
        "coded": partial(_coded, set(map(_shared, own_commands))),
        "duration": layout.duration,
        "first_to_show": _first_to_show,
        "first_warnings": layout.first_warnings,
        "plural": plural,
        "seconds": layout.seconds,
        "shorten": lambda text, room: layout.shorten(_shared(text), room),
    }
    helpers = [changes, dataflow, entry_table, listing, lookup, misses, side_by_side, source_view]
    helpers += [summary, top, trace, verify]
    environment.globals |= {module.__name__.rpartition(".")[2]: module for module in helpers}

    entry, change = (environment.get_template(name) for name in ("entry.html", "change.html"))
    problems = defaultdict(list)
    for number, card in enumerate(report.attention.cards, 1):
        for match in card.cause.matches:
            problems[match.entry.id].append((number, card))
    views = [entry.render(item=item, problems=problems[item.entry.id]) for item in report.entries]
    if report.diff:
        views += [change.render(change=item) for item in (*report.diff.changed, *report.diff.replaced)]
    old_views = {digest: number for number, digest in enumerate(report.old_ops, len(views))}
    for computation in report.old_ops.values():
        views.append(Markup("<pre>{}</pre>").format(_shared("\n".join(listing.listing(computation)))))
    script = _asset("views.js") + _asset("marks.js") + (_asset("table.js") if report.entries else "")
    html = environment.get_template("report.html").render(
        report=report,
        place=place,
        old_views=old_views,
        compile_time=layout.compile_time(
            total_seconds(report.summary.programs), len(report.summary.programs)
        ),
        version=VERSION,
        first_rows=FIRST_ROWS,
        packs=_packs(views),
        pack_size=_VIEWS_IN_A_PACK,
        style=_asset("report.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return with_digest(html, "<!-- {} -->")
