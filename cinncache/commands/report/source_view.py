"""A kernel's code as HTML: coloured, and with each line's ops and findings."""

from collections.abc import Iterable
from functools import cache, lru_cache

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, is_token_subtype

from cinncache.commands.source import LineOps
from cinncache.model.verdicts import Finding
from cinncache.output.layout import escape_controls

# Only these get an element. Pygments' own formatter gives one to every bracket, at five times the size.
_CLASSES = ((Keyword, "k"), (Number, "n"), (Comment, "c"), (Name.Builtin, "b"))


def marked(source: str, marks: Iterable[LineOps], findings: Iterable[Finding]) -> Markup:
    """Generated code has no strings or comments, and repeats few words, so each word is lexed once."""
    lines = [" ".join(map(_word, line.split(" "))) for line in escape_controls(source).split("\n")]
    for mark in marks:
        lines[mark.line - 1] = (
            f'<span data-ops="{" ".join(map(str, mark.ops))}">{lines[mark.line - 1]}</span>'
        )
    for at, kind in {finding.offset: finding.kind for finding in findings}.items():
        lines[at] = f'<mark class="finding" data-kind="{kind}">{lines[at]}</mark>'
    return Markup("\n".join(lines))


@cache
def _lexer() -> Lexer:
    return get_lexer_by_name("cuda")


@lru_cache(maxsize=1 << 16)
def _word(word: str) -> str:
    if len(word) >= 120:
        return str(escape(word))
    parts = []
    for _, token, text in _lexer().get_tokens_unprocessed(word):
        style = next((name for kind, name in _CLASSES if is_token_subtype(token, kind)), None)
        parts.append(f'<i class="{style}">{escape(text)}</i>' if style else str(escape(text)))
    return "".join(parts)
