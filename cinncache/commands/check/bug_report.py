"""The answer of `check` as Markdown, to paste into a bug report."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from cinncache.catalog.prints import shown_computations
from cinncache.catalog.views import BuildView
from cinncache.commands.causes import distinct_groups, title_of
from cinncache.commands.verify import counts_text, finding_facts
from cinncache.commands.verify.problems import verify_blamed
from cinncache.health.causes import Cause
from cinncache.health.faults import colliding_prints
from cinncache.health.workarounds import settings_text
from cinncache.ir.listing import listing
from cinncache.model.builds import Environment
from cinncache.model.entries import Entry
from cinncache.model.verdicts import LIMITS
from cinncache.output.formats import as_comment, markdown_code, markdown_text
from cinncache.output.layout import and_more, some
from cinncache.version import VERSION

if TYPE_CHECKING:
    from cinncache.commands.check import Check

_MOST_PROBLEMS = 10
_MOST_GROUPS = 3
_MOST_LINES = 60
_MOST_FINDINGS = 3
_COLLIDING = (  # where it is known which group was compiled, and where it is not
    ["The ops that the kernel was compiled for:", "The ops of the group that ran it:"],
    ["The ops of one group:", "The ops of another, which shares its kernel:"],
)


def _items(rows: Iterable[tuple[str, str | None]]) -> list[str]:
    return [f"- {label}: {markdown_text(value)}" for label, value in rows if value]


def _code(lines: list[str], language: str = "text") -> list[str]:
    return [markdown_code([*lines[:_MOST_LINES], *and_more(len(lines) - _MOST_LINES, "line")], language)]


def _op_blocks(view: BuildView, entry: Entry) -> Iterator[list[str]]:
    digests = colliding_prints(entry)[:2]
    captions = ["Its ops:"] if len(digests) == 1 else _COLLIDING[entry.ops_source == "served"]
    for caption, own in zip(captions, shown_computations(view, [(entry, d) for d in digests]), strict=True):
        if own:
            yield from ([caption], _code(listing(own)))


def _problem_blocks(view: BuildView, cause: Cause, result: "Check") -> list[list[str]]:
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
    for match in distinct_groups(cause.matches)[:_MOST_GROUPS]:
        label = "A group that it could be in" if match.certainty == "candidate" else "The group"
        blocks.append([f"{label}: {markdown_text(match.description or match.entry.short_title)}"])
        blocks.append(_items([("Hash", match.hash), ("Fingerprint", match.fingerprint)]))
        blocks += _op_blocks(view, match.entry)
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


def bug_report(view: BuildView, result: "Check", headline: str) -> str:
    counts, shown = result.kernels, result.problems[:_MOST_PROBLEMS]
    if not counts:
        verify_blamed(view, [cause for cause in shown if cause.kind == "collision"])
    return as_comment(
        [
            [f"**{markdown_text(headline)}**"],
            [f"Of the distinct kernels, {counts_text(counts)}."] if counts and any(counts.values()) else [],
            [LIMITS] if counts and counts["agrees"] else [],
            [f"Not checked: {', '.join(result.unchecked)}."] if result.unchecked else [],
            _items(("Note", note) for note in result.notes),
            *(block for cause in shown for block in _problem_blocks(view, cause, result)),
            and_more(len(result.problems) - _MOST_PROBLEMS, "problem"),
            ["### Environment"],
            *_environment_blocks(result.environment),
        ]
    )
