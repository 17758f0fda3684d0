"""What a build's inputs cannot tell, and which setting would."""

from cinncache import advice
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.words import plural


def add_dump_command(view: BuildView, path: str) -> str:
    """The command that stores this build together with a source dump."""
    words = [*view.paths, path] if view.paths else [path, "--build", view.name]
    return view.spell("ingest", *words)


def dump_hints(view: BuildView) -> list[str]:
    """A path from a log is suggested and never opened."""
    return [
        f"the log names a source dump, {path}; add it with `{add_dump_command(view, path)}`"
        for path in view.remarks.dump_paths[:3]
    ]


def no_cache_records(view: BuildView) -> Error:
    lines = sum(item.lines for item in view.inputs)
    return Error(
        f"{view.reference} has no CINN cache records ({plural(lines, 'line')} read)",
        *view.advise(advice.CACHE_RECORDS),
        *dump_hints(view),
    )


def require_entries(view: BuildView) -> None:
    if view.totals.entries is None:
        raise no_cache_records(view)


def source_hints(view: BuildView) -> list[str]:
    """How to get the kernels' code."""
    return dump_hints(view) or view.advise(advice.SOURCE)
