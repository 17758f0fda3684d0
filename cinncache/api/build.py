"""A build, and the questions that it answers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Literal, overload

from cinncache.errors import Error

if TYPE_CHECKING:
    from cinncache.analysis.accuracy import Accuracy
    from cinncache.analysis.audit import Audit
    from cinncache.analysis.baseline.writing import Baseline
    from cinncache.analysis.errors import Errors
    from cinncache.analysis.graph import Chain
    from cinncache.analysis.lookup.answer import Lookup
    from cinncache.analysis.misses import Misses
    from cinncache.analysis.ranks import Ranks
    from cinncache.analysis.repro.plan import Repro
    from cinncache.analysis.source import Source
    from cinncache.analysis.summary import Listing, Summary
    from cinncache.analysis.top import CompileTimes, Top
    from cinncache.analysis.trace import ExecutorTrace
    from cinncache.catalog.views import BuildView
    from cinncache.ingest.paths import Progress
    from cinncache.model.builds import Notice
    from cinncache.render.files import FileKind

Path = str | os.PathLike[str]
EACH_HINT = "this looks like a suite of models, in which one can hide a change to another: pass --each"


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
        # For one that is read on the spot.
        self._paths: list[str] = []
        self._jobs: int | None = None
        self._progress: Progress | None = None
        self._ignored: list[Notice] = []
        self._baseline: tuple[str, str] | None = None  # its file and text, if that is all that it is

    def __repr__(self) -> str:
        return f"<cinncache.Build {self.name!r}>"

    @property
    def warnings(self) -> list[Notice]:
        """What is cut or malformed in its inputs."""
        if self._baseline:
            return []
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

    def errors(self) -> Errors:
        """Why did it stop, and in which group?"""
        from cinncache.analysis.errors import explain_errors

        with self._open() as view:
            return explain_errors(view)

    def ranks(self, expect: int = 1) -> Ranks:
        """Did all processes compile the same things? `expect` classes of them are by design."""
        from cinncache.analysis.ranks import compare_ranks

        with self._open() as view:
            return compare_ranks(view, expect)

    def summary(self) -> Summary:
        """How much was compiled and reused?"""
        from cinncache.analysis.summary import summarise

        with self._open() as view:
            return summarise(view)

    def entries(
        self,
        *,
        op: str | Sequence[str] = (),
        dtype: str | None = None,
        dynamic: bool = False,
        origin: str | None = None,
    ) -> Listing:
        """Every cache entry, or those that fit all the filters, as the command `list` gives them."""
        from cinncache.analysis.summary import list_entries
        from cinncache.catalog.search import Filters

        with self._open() as view:
            return list_entries(
                view, Filters([op] if isinstance(op, str) else list(op), dtype, dynamic, origin)
            )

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

    @overload
    def top(self, *, compile: Literal[False] = False) -> Top: ...
    @overload
    def top(self, *, compile: Literal[True]) -> CompileTimes: ...
    def top(self, *, compile: bool = False) -> Top | CompileTimes:
        """Which fusion groups take the GPU's time? With `compile`, the compiler's."""
        from cinncache.analysis.top import rank_compilations, rank_entries

        with self._open() as view:
            return rank_compilations(view) if compile else rank_entries(view)

    def trace(self, op: str | None = None, id: int | None = None) -> ExecutorTrace:
        """What did the executor run, and what failed? `op` and `id` choose some of its ops."""
        from cinncache.analysis.trace import trace_build

        with self._open() as view:
            return trace_build(view, op, id)

    def report(self, output: Path | None = None, against: Build | None = None, *, force: bool = False) -> str:
        """All of it as one HTML page, which is also written to `output` if that is given."""
        from cinncache.analysis.report import gather_report
        from cinncache.api.comparing import open_sides
        from cinncache.render.report.page import page

        with self._open() as view, open_sides(against, each=False) if against else nullcontext() as old:
            html = page(gather_report(view, *old.sides.values() if old else [None]))
            self._write(output, html, "report", view.file_names() | (old.files if old else set()), force)
        return html

    def repro(
        self,
        key: str,
        output: Path | None = None,
        shape: Mapping[str, int] | None = None,
        *,
        force: bool = False,
    ) -> Repro:
        """A Paddle script for this group.

        It is the result's `script`, and is written to `output` if that is given.
        """
        from cinncache.analysis.repro.plan import plan_repro
        from cinncache.render.script import script

        with self._open() as view:
            plan, inputs = plan_repro(view, key, shape or {}), view.file_names()
        if plan.match:
            plan.script, plan.file = script(plan), None if output is None else os.fspath(output)
            self._write(output, plan.script, "reproducer", inputs, force)
        return plan

    def baseline(
        self, output: Path | None = None, *, each: bool = False, times: bool = False, force: bool = False
    ) -> Baseline:
        """A text that `diff` takes in place of this build.

        It is the result's `text`, and is written to `output` if that is given.
        """
        from cinncache.analysis.baseline.writing import write_baseline
        from cinncache.api.comparing import open_sides

        with open_sides(self, each=each) as opened:
            result = write_baseline(opened.sides, times=times)
        result.file, result.warnings = None if output is None else os.fspath(output), opened.warnings
        result.hints += [EACH_HINT] if opened.looks_like_suite else []
        self._write(output, result.text, "baseline", opened.files, force)
        return result

    def _write(self, output: Path | None, text: str, kind: FileKind, inputs: set[str], force: bool) -> None:
        from cinncache.render.files import save

        if output is not None:
            with os_errors_as_ours():
                save(os.fspath(output), text, kind, {*inputs, *self._paths, self._catalog or ""}, force=force)
