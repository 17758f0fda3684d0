"""`report`: one HTML file, from templates with auto-escaping."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cinncache.analysis.report import Report
from cinncache.model.entries import Entry
from cinncache.pir.computation import BOOKKEEPING
from cinncache.render import accuracy, diff, entries, layout, lookup, misses, summary, top, trace
from cinncache.render.highlighting import highlight
from cinncache.version import VERSION

FIRST_ROWS = 200


def _asset(name: str) -> Markup:
    return Markup(files("cinncache.render.templates").joinpath(name).read_text(encoding="utf-8"))


def _inert(value: object) -> object:
    return layout.inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _search_text(entry: Entry) -> str:
    words = [entry.hash, entry.fingerprint, entry.host_function, entry.process, *entry.groups]
    words += [*(kernel.name for kernel in entry.kernels), *dict.fromkeys(entry.ops or ()), entry.description]
    return " ".join(filter(None, words)).lower()


def page(report: Report) -> str:
    """The whole report as one HTML document."""
    numbers = {view.entry.id: number for number, view in enumerate(report.entries, 1)}
    environment = Environment(
        loader=PackageLoader("cinncache.render"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_inert,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "anchor": lambda entry: f"entry-{numbers[entry.id]}",
        "attributes": lambda pairs: ", ".join(f"{k}={v}" for k, v in pairs if k not in BOOKKEEPING),
        "duration": layout.duration,
        "group_count": entries.group_count,
        "highlight": highlight,
        "plural": layout.plural,
        "search_text": _search_text,
        "shorten": layout.shorten,
    }
    environment.globals |= {
        "accuracy": accuracy,
        "diff": diff,
        "lookup": lookup,
        "misses": misses,
        "summary": summary,
        "top": top,
        "trace": trace,
    }
    script = _asset("report.js")
    return environment.get_template("report.html").render(
        report=report,
        version=VERSION,
        first_rows=FIRST_ROWS,
        style=_asset("report.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
