"""A build, and the questions that it answers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from cinncache.errors import Error

if TYPE_CHECKING:
    from cinncache.analysis.accuracy import Accuracy
    from cinncache.analysis.audit import Audit
    from cinncache.analysis.decode import Decodings
    from cinncache.analysis.diff.results import Diff
    from cinncache.analysis.graph import Chain
    from cinncache.analysis.lookup.answer import Lookup
    from cinncache.analysis.misses import Misses
    from cinncache.analysis.source import Source
    from cinncache.analysis.summary import Listing, Summary
    from cinncache.analysis.top import Top
    from cinncache.analysis.trace import ExecutorTrace
    from cinncache.catalog.views import BuildView
    from cinncache.ingest.paths import Progress
    from cinncache.model.builds import Notice

Path = str | os.PathLike[str]


@contextmanager
def os_errors_as_ours() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error


class Build:
    """The inputs of one run. Get one from `cinncache.read` or `Catalog.build`."""

    def __init__(
        self,
        name: str,
        open_view: Callable[[], AbstractContextManager[BuildView]],
        catalog: str | None = None,
    ) -> None:
        self.name = name
        self._open, self._catalog = open_view, catalog
        self._ignored: list[Notice] = []

    def __repr__(self) -> str:
        return f"<cinncache.Build {self.name!r}>"

    @property
    def warnings(self) -> list[Notice]:
        """What is cut or malformed in its inputs."""
        with self._open() as view:
            return self._ignored + view.remarks.warnings

    def lookup(self, key: str, *, ops: bool = False) -> Lookup:
        """Which kernel did this compile to? With `ops`, the result also has `listings`."""
        from cinncache.analysis.lookup.answer import look_up

        with self._open() as view:
            return look_up([view], key, ops=ops)

    def accuracy(self) -> Accuracy:
        """Which checks failed, and which kernel really ran?"""
        from cinncache.analysis.accuracy import check_accuracy

        with self._open() as view:
            return check_accuracy(view)

    def summary(self) -> Summary:
        """How much was compiled and reused?"""
        from cinncache.analysis.summary import summarise

        with self._open() as view:
            return summarise(view)

    def entries(self) -> Listing:
        """Every cache entry, as the command `list` gives them."""
        from cinncache.analysis.summary import list_entries

        with self._open() as view:
            return list_entries(view)

    def graph(self, around: str | None = None) -> Chain:
        """The chain from checks to kernels, as a `networkx.DiGraph`."""
        from cinncache.analysis.graph import build_graph

        with self._open() as view:
            return build_graph(view, around)

    def misses(self) -> Misses:
        """Why was this compiled again?"""
        from cinncache.analysis.misses import explain_misses

        with self._open() as view:
            return explain_misses(view)

    def audit(self) -> Audit:
        """Did, or could, the cache serve the wrong kernel?"""
        from cinncache.analysis.audit import audit_build

        with self._open() as view:
            return audit_build(view)

    def source(self, key: str, shape: Mapping[str, int] | None = None) -> Source:
        """The generated code. With a shape such as `{"S0": 64}`, only the kernel that is launched."""
        from cinncache.analysis.source import find_source

        with self._open() as view:
            return find_source(view, key, shape or {})

    def top(self) -> Top:
        """Which fusion groups take the GPU's time?"""
        from cinncache.analysis.top import rank_entries

        with self._open() as view:
            return rank_entries(view)

    def trace(self, op: str | None = None, id: int | None = None) -> ExecutorTrace:
        """What did the executor run, and what failed? `op` and `id` choose some of its ops."""
        from cinncache.analysis.trace import trace_build

        with self._open() as view:
            return trace_build(view, op, id)

    def report(self, output: Path | None = None, against: Build | None = None) -> str:
        """All of it as one HTML page, which is also written to `output` if that is given."""
        from cinncache.analysis.report import gather_report
        from cinncache.render.report import page

        with self._open() as view, against._open() if against else nullcontext() as other:
            inputs = [item.file for one in (view, other) if one for item in one.inputs]
            for path in filter(None, [self._catalog, against._catalog if against else None, *inputs]):
                if (
                    output
                    and os.path.exists(path)
                    and os.path.exists(output)
                    and os.path.samefile(path, output)
                ):
                    raise Error(
                        f"{output} is an input of this report, and was left untouched",
                        "name another file with -o",
                    )
            html = page(gather_report(view, other))
        if output is not None:
            with os_errors_as_ours(), open(output, "wb") as file:
                file.write(html.encode(errors="backslashreplace"))
        return html


def read(*paths: Path, jobs: int | None = None, progress: Progress | None = None) -> Build:
    """Read files and folders as one build, which is stored nowhere."""
    from cinncache.ingest.paths import default_name, read_paths

    names = [os.fspath(path) for path in paths]
    with os_errors_as_ours():
        gathered = read_paths(names, jobs, progress, meanwhile=_import_the_catalog)

    from cinncache.ingest.builds import build_in_memory

    view = build_in_memory(default_name(names[0]), gathered.inputs, names)
    build = Build(view.name, lambda: nullcontext(view.afresh()))
    build._ignored = gathered.ignored
    return build


def _import_the_catalog() -> None:
    import cinncache.ingest.builds  # noqa: F401  # it takes as long as reading 100 MB


def diff(old: Build, new: Build) -> Diff:
    """What changed between two builds?"""
    from cinncache.analysis.diff.differ import diff_builds

    with old._open() as before, new._open() as after:
        return diff_builds(before, after)


def decode(*names: str) -> Decodings:
    """What do these kernel names say?"""
    from cinncache.analysis.decode import decode_names

    return decode_names(names)
