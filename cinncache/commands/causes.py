"""A problem in words, as `check`, `diff`, `errors` and `summary` show it."""

import re

from cinncache.health.causes import Cause
from cinncache.health.workarounds import Workaround
from cinncache.ir.names import short_name
from cinncache.model.matches import Match
from cinncache.model.problems import Problem
from cinncache.output.layout import fields, labelled, namer, shorten, some, wrap

_HEADINGS = {
    "compile": "CINN failed to compile",
    "kernel": "A CINN kernel failed",
    "op": "An op failed",
    "accuracy": "An accuracy check failed",
    "fatal": "The process failed",
    "collision": "The cache served the wrong kernel",
    "unfinished": "A compilation never finished",
    "incomplete-cache": "A folder of the disk cache is incomplete",
    "silent-rank": "A rank is silent",
    "wrong-kernel": "A kernel does not compute its group's ops",
}
BISECT = "To confirm a setting, or find a narrower one: cinncache bisect -- python train.py"
_MOST_GROUPS = 3
_MOST_NOTES = 4
_LONGEST_MESSAGE = 400


def heading(failure: Problem) -> str:
    if failure.kind == "op" and failure.op:
        return f"{failure.op} failed"
    return _HEADINGS[failure.kind]


def _brief(message: str) -> str:
    """A long name would leave no room for the rest. Shortened, it is still a key."""
    return shorten(re.sub(r"fn_\w+", lambda name: short_name(name[0]), message), _LONGEST_MESSAGE)


def brief_lines(failure: Problem, *, show_process: bool) -> list[str]:
    """What it is, where, and in which group."""
    where = f" in {some(failure.processes, 4)}" if show_process and failure.processes else ""
    where = where if failure.process_is_known else where.replace(", ", " or ")
    lines = wrap(f"{heading(failure)}{where} ({failure.evidence[0]})")
    lines += wrap(_brief(failure.headline), "  ")
    if len(failure.matches) == 1 and failure.matches[0].certainty != "candidate":
        lines += labelled(failure.matches[0].entry, "  ran as " if failure.is_check else "  in ")
    return lines


def distinct_groups(matches: list[Match]) -> list[Match]:
    """The matches, less those that are the same group in another process."""
    first: dict[str, Match] = {}
    for match in matches:
        first.setdefault(match.entry.outline.structure if match.entry.outline else match.entry.title, match)
    return list(first.values())


def workaround_lines(workaround: Workaround | None) -> list[str]:
    """The setting stays on one line, so that it can be pasted."""
    if not workaround:
        return []
    return [f"  {'try':<12}{workaround.line}", *fields([("", f"Not confirmed. With it, {workaround.cost}.")])]


def title_of(cause: Cause, ranks: list[str]) -> str:
    """What it is, and in which processes if there are several."""
    own = [process for process in cause.processes if process in ranks]
    if not own or len(ranks) < 2:
        return heading(cause.problem)
    if len(own) == 1:
        return f"{heading(cause.problem)} ({own[0]})"
    if not cause.problem.process_is_known:
        return f"{heading(cause.problem)} in one of {some(own, 4)}"
    which = f"all {len(own):,} processes" if len(own) == len(ranks) else f"processes {namer(ranks)(own)}"
    return f"{heading(cause.problem)} in {which}"


def cause_lines(cause: Cause, ranks: list[str]) -> list[str]:
    lines = wrap(f"{cause.kind}: {title_of(cause, ranks)}", "", "  ")
    lines += fields([("cause", _brief(cause.problem.headline)), ("python", cause.python_line)])
    distinct = distinct_groups(cause.matches)
    for match in distinct[:_MOST_GROUPS]:
        lines += labelled(match.entry, f"  {'could be' if match.certainty == 'candidate' else 'group':<12}")
    more = len(distinct) - _MOST_GROUPS
    return (
        lines
        + fields(
            [
                ("", f"and {more:,} more" if more > 0 else None),
                (
                    "group",
                    "unknown" if not distinct and cause.kind in ("compile", "kernel", "accuracy") else None,
                ),
                *(("on the CPU", f.message) for f in cause.findings[:1] if cause.kind != "wrong-kernel"),
                *(("code", shorten(f.code, _LONGEST_MESSAGE)) for f in cause.findings[:1]),
                *(("note", _brief(note)) for note in cause.notes[:_MOST_NOTES]),
                ("evidence", some([str(item) for item in cause.evidence], 2)),
            ]
        )
        + workaround_lines(cause.workaround)
        + ([f"  {'next':<12}{cause.next}"] if cause.next else [])
    )
