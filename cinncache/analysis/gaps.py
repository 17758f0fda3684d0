"""What a build's inputs cannot tell, and which setting would."""

import shlex

from cinncache import advice
from cinncache.catalog.queries import BuildView
from cinncache.errors import CannotAnswerError


def command(*words: str) -> str:
    return shlex.join(["cinncache", *words])


def add_dump_command(view: BuildView, path: str) -> str:
    if view.is_stored:
        return command("ingest", path, "--build", view.name)
    return command("ingest", view.reference, path)


def dump_hints(view: BuildView) -> list[str]:
    """A path from a log is suggested and never opened."""
    return [
        f"the log names a source dump, {path}; add it with `{add_dump_command(view, path)}`"
        for path in view.overview.dump_paths[:3]
    ]


def no_cache_records(view: BuildView) -> CannotAnswerError:
    lines = sum(item.lines for item in view.overview.inputs)
    return CannotAnswerError(
        f"{view.reference} has no CINN cache records ({lines:,} lines read)",
        advice.CACHE_RECORDS,
        *dump_hints(view),
    )


def require_entries(view: BuildView) -> None:
    if view.overview.entries is None:
        raise no_cache_records(view)


def source_hints(view: BuildView) -> list[str]:
    return dump_hints(view) or [advice.SOURCE]
