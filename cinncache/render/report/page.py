"""Fills the templates. What the page shows only on a click is kept compressed."""

import base64
import hashlib
import json
import re
import zlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from cinncache.analysis.report import Report
from cinncache.model.builds import total_seconds
from cinncache.model.entries import Entry, Kernel
from cinncache.names.buckets import bucket_of
from cinncache.pir import listing
from cinncache.render import (
    accuracy,
    compile_times,
    diff,
    errors,
    layout,
    lookup,
    misses,
    ranks,
    summary,
    top,
    totals,
    trace,
)
from cinncache.render.privacy import for_sharing
from cinncache.render.report import dataflow, entry_table, side_by_side
from cinncache.render.report.highlighting import highlight
from cinncache.safe_files import with_digest
from cinncache.version import VERSION
from cinncache.words import plural

FIRST_ROWS = 200
_VIEWS_IN_A_PACK = 50
_CODE = re.compile(r"`([^`]+)`|((?:\b(?:FLAGS|GLOG|CUDA)_\w+(?:='[^']*'|=[\w.]*\w)?)|(?<!\S)--[a-z][\w-]+)")


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates").joinpath(name).read_text(encoding="utf-8"))


def _safe_to_share(value: object) -> object:
    """Every value passes through here on its way into the page."""
    if isinstance(value, (Markup, int, float)) or value is None:
        return value
    return layout.inert(for_sharing(str(value)))


def _coded(sentence: str) -> Markup:
    """With its commands and settings as code."""
    parts = enumerate(_CODE.split(layout.inert(for_sharing(sentence))))
    return Markup().join(Markup("<code>{}</code>").format(p) if at % 3 else escape(p) for at, p in parts if p)


def _packs(views: list[str]) -> list[Markup]:
    packs = (views[at : at + _VIEWS_IN_A_PACK] for at in range(0, len(views), _VIEWS_IN_A_PACK))
    return [Markup(base64.b64encode(zlib.compress(json.dumps(pack).encode(), 9)).decode()) for pack in packs]


def _first_to_show(entry: Entry) -> Kernel:
    """The one that took most time, or else the first that some size can reach."""
    return max(
        entry.kernels, key=lambda k: (k.total_ns or 0, not bucket_of(k.name).never_runs, bool(k.source))
    )


def page(report: Report) -> str:
    """The whole report as one HTML document."""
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
        "repro": lambda entry: report.entries[numbers[entry.id] - 1].repro,
        "coded": _coded,
        "duration": layout.duration,
        "first_to_show": _first_to_show,
        "highlight": highlight,
        "plural": plural,
        "seconds": layout.seconds,
        "shorten": lambda text, room: layout.shorten(for_sharing(text), room),
    }
    helpers = (
        accuracy,
        compile_times,
        dataflow,
        diff,
        entry_table,
        errors,
        listing,
        lookup,
        misses,
        ranks,
        side_by_side,
        summary,
        top,
        totals,
        trace,
    )
    environment.globals |= {module.__name__.rpartition(".")[2]: module for module in helpers}

    entry, change = (environment.get_template(name) for name in ("entry.html", "change.html"))
    views = [entry.render(item=item) for item in report.entries]
    views += [change.render(change=item) for item in report.diff.changed] if report.diff else []
    script = _asset("views.js") + _asset("table.js")
    html = environment.get_template("report.html").render(
        report=report,
        compile_seconds=total_seconds(report.summary.programs),
        version=VERSION,
        first_rows=FIRST_ROWS,
        packs=_packs(views),
        pack_size=_VIEWS_IN_A_PACK,
        style=_asset("report.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return with_digest(html, "<!-- {} -->")
