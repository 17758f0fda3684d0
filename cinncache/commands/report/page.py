"""Fills the templates. What the page shows only on a click is kept compressed."""

import base64
import hashlib
import json
import re
import zlib
from functools import cache, lru_cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, is_token_subtype

from cinncache.commands import accuracy, errors, lookup, misses, ranks, summary, top, trace
from cinncache.commands.diff import changes
from cinncache.commands.report import dataflow, entry_table, side_by_side
from cinncache.commands.report.answers import Report
from cinncache.ir import listing
from cinncache.ir.dispatch import bucket_of
from cinncache.model.builds import total_seconds
from cinncache.model.entries import Entry, Kernel
from cinncache.output import layout
from cinncache.output.layout import escape_controls
from cinncache.output.privacy import for_sharing
from cinncache.safe_files import with_digest
from cinncache.version import VERSION
from cinncache.words import plural

FIRST_ROWS = 200
_VIEWS_IN_A_PACK = 50
_CODE = re.compile(r"`([^`]+)`|((?:\b(?:FLAGS|GLOG|CUDA)_\w+(?:='[^']*'|=[\w.]*\w)?)|(?<!\S)--[a-z][\w-]+)")
# Only these get an element. Pygments' own formatter gives one to every bracket, at five times the size.
_CLASSES = ((Keyword, "k"), (Number, "n"), (Comment, "c"), (Name.Builtin, "b"))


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


def _coded(sentence: str) -> Markup:
    """With its commands and settings as code."""
    parts = enumerate(_CODE.split(_shared(sentence)))
    return Markup().join(Markup("<code>{}</code>").format(p) if at % 3 else escape(p) for at, p in parts if p)


def _packs(views: list[str]) -> list[Markup]:
    packs = (views[at : at + _VIEWS_IN_A_PACK] for at in range(0, len(views), _VIEWS_IN_A_PACK))
    return [Markup(base64.b64encode(zlib.compress(json.dumps(pack).encode(), 9)).decode()) for pack in packs]


def _first_to_show(entry: Entry) -> Kernel:
    """The one that took most time, or else the first that some size can reach."""
    return max(
        entry.kernels, key=lambda k: (k.total_ns or 0, not bucket_of(k.name).never_runs, bool(k.source))
    )


def html_of(report: Report) -> str:
    """The whole report as one HTML document."""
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
        "repro": lambda entry: report.entries[numbers[entry.id] - 1].repro,
        "coded": _coded,
        "duration": layout.duration,
        "first_to_show": _first_to_show,
        "first_warnings": layout.first_warnings,
        "highlight": highlight,
        "plural": plural,
        "seconds": layout.seconds,
        "shorten": lambda text, room: layout.shorten(_shared(text), room),
    }
    helpers = (
        accuracy,
        changes,
        dataflow,
        entry_table,
        errors,
        listing,
        lookup,
        misses,
        ranks,
        side_by_side,
        summary,
        top,
        trace,
    )
    environment.globals |= {module.__name__.rpartition(".")[2]: module for module in helpers}

    entry, change = (environment.get_template(name) for name in ("entry.html", "change.html"))
    views = [entry.render(item=item) for item in report.entries]
    if report.diff:
        views += [change.render(change=item) for item in report.diff.changed]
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


@cache
def _lexer() -> Lexer:
    return get_lexer_by_name("cuda")


@lru_cache(maxsize=1 << 16)
def _word(word: str) -> str:
    parts = []
    for _, token, text in _lexer().get_tokens_unprocessed(word):
        style = next((name for kind, name in _CLASSES if is_token_subtype(token, kind)), None)
        parts.append(f'<i class="{style}">{escape(text)}</i>' if style else str(escape(text)))
    return "".join(parts)


def highlight(source: str) -> Markup:
    """Generated code has no strings or comments, and repeats few words, so each word is lexed once."""
    lines = (line.split(" ") for line in escape_controls(source).split("\n"))
    return Markup(
        "\n".join(" ".join(_word(w) if len(w) < 120 else escape(w) for w in line) for line in lines)
    )
