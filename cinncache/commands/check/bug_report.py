"""The answer of `check` as Markdown, to paste into a bug report."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from cinncache.commands.causes import distinct_groups, title_of
from cinncache.commands.verify import counts_text, finding_facts
from cinncache.health.causes import Cause
from cinncache.health.workarounds import settings_text
from cinncache.model.builds import Environment
from cinncache.model.verdicts import LIMITS
from cinncache.output.formats import as_comment, markdown_code, markdown_text
from cinncache.output.layout import and_more, some
from cinncache.version import VERSION

if TYPE_CHECKING:
    from cinncache.commands.check import Check

MOST_PROBLEMS = 10
MOST_GROUPS = 3
_MOST_LINES = 60
_MOST_FINDINGS = 3


def _items(rows: Iterable[tuple[str, str | None]]) -> list[str]:
    return [f"- {label}: {markdown_text(value)}" for label, value in rows if value]


def _code(lines: list[str], language: str = "text") -> list[str]:
    return [markdown_code([*lines[:_MOST_LINES], *and_more(len(lines) - _MOST_LINES, "line")], language)]


def _problem_blocks(cause: Cause, result: "Check") -> list[list[str]]:
    blocks = [
        [f"### {markdown_text(title_of(cause, result.ranks))}"],
        _code(cause.message.split("\n")),
        _items(
            [
                ("Kind", cause.kind),
                ("Python", cause.python_line),
                *(("Note", note) for note in cause.notes[:_MOST_LINES]),
                ("Evidence", some([f"{item} ({item.role})" for item in cause.evidence], 6)),
            ]
        ),
    ]
    for match in distinct_groups(cause)[:MOST_GROUPS]:
        label = "A group that it could be in" if match.certainty == "candidate" else "The group"
        blocks.append([f"{label}: {markdown_text(match.description or match.entry.short_title)}"])
        blocks.append(_items([("Hash", match.hash), ("Fingerprint", match.fingerprint)]))
        for caption, lines in result.listings.get(match.entry.id, ()):
            blocks += [[caption], _code(lines)]
    for finding in cause.findings[:_MOST_FINDINGS]:
        blocks += [["Run on the CPU, its code is wrong:"], _items(finding_facts(finding))]
        blocks.append(_code([finding.code], "cuda"))
    if workaround := cause.workaround:
        blocks += [
            [f"A workaround, not confirmed. With it, {workaround.cost}."],
            _code([workaround.line], "sh"),
        ]
    return blocks


def _environment_blocks(seen: Environment | None) -> list[list[str]]:
    own = [("cinncache", VERSION)]
    if not seen:
        unknown = "The Paddle version, device and flags are unknown. `cinncache run` records them."
        return [[unknown], _items(own)]
    rows = [("Paddle", seen.paddle or "unknown"), ("Commit", seen.commit), ("Built for CUDA", seen.cuda)]
    flags = [settings_text({name: value}) for name, value in seen.flags.items()]
    return [_items([*rows, ("Device", seen.device or "unknown"), *own]), _code(flags, "sh")]


def markdown(result: "Check", headline: str) -> str:
    counts = result.kernels
    return as_comment(
        [
            [f"**{markdown_text(headline)}**"],
            [f"Of the distinct kernels, {counts_text(counts)}."] if counts and any(counts.values()) else [],
            [LIMITS] if counts and counts["agrees"] else [],
            [f"Not checked: {', '.join(result.unchecked)}."] if result.unchecked else [],
            _items(("Note", note) for note in result.notes),
            *(block for cause in result.problems[:MOST_PROBLEMS] for block in _problem_blocks(cause, result)),
            and_more(len(result.problems) - MOST_PROBLEMS, "problem"),
            ["### Environment"],
            *_environment_blocks(result.environment),
        ]
    )
