"""The Python API. It asks the same functions as the commands do."""

from __future__ import annotations

import datetime
import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, Generic, Literal, ParamSpec, TypeVar, overload

from cinncache import commands
from cinncache.sources import Path, PathSource, Source, Store, StoredSource

if TYPE_CHECKING:
    from cinncache.catalog.views import BuildView
    from cinncache.commands.repro.plan import Repro
    from cinncache.compare.baseline_file import Baseline
    from cinncache.compare.differ import Diff
    from cinncache.compare.gate import SuiteDiff
    from cinncache.ingest.reading import Progress
    from cinncache.model.builds import Notice

_Options = ParamSpec("_Options")
_Result = TypeVar("_Result")


class _Question(Generic[_Options, _Result]):
    """A method of Build. It opens the build, and passes it to a function of a command."""

    def __init__(self, find: Callable[[], Callable[Concatenate[BuildView, _Options], _Result]]) -> None:
        self._find = find

    def __get__(self, build: Build, _owner: object = None) -> Callable[_Options, _Result]:
        question = self._find()

        @wraps(question)
        def ask(*arguments: _Options.args, **options: _Options.kwargs) -> _Result:
            with build._source.open() as view:
                return question(view, *arguments, **options)

        _, *parameters = (signature := inspect.signature(question)).parameters.values()
        vars(ask)["__signature__"] = signature.replace(parameters=parameters)
        return ask


class Build:
    """The inputs of one run. Get one from `cinncache.read` or `Catalog.build`."""

    def __init__(self, source: Source) -> None:
        self.name, self._source = source.name, source

    def __repr__(self) -> str:
        return f"<cinncache.Build {self.name!r}>"

    @property
    def warnings(self) -> list[Notice]:
        """What is cut or malformed in its inputs."""
        return self._source.warnings()

    accuracy = _Question(lambda: commands.accuracy.check_accuracy)
    audit = _Question(lambda: commands.audit.audit_build)
    check = _Question(lambda: commands.check.check_build)
    entries = _Question(lambda: commands.listing.list_entries)
    errors = _Question(lambda: commands.errors.explain_errors)
    graph = _Question(lambda: commands.graph.build_graph)
    lookup = _Question(lambda: commands.lookup.look_up)
    misses = _Question(lambda: commands.misses.explain_misses)
    ranks = _Question(lambda: commands.ranks.compare_ranks)
    source = _Question(lambda: commands.source.find_source)
    summary = _Question(lambda: commands.summary.summarise)
    verify = _Question(lambda: commands.verify.verify_group)
    trace = _Question(lambda: commands.trace.trace_build)

    @overload
    def top(self, *, compile: Literal[False] = False, limit: int | None = None) -> commands.top.Top: ...
    @overload
    def top(self, *, compile: Literal[True], limit: int | None = None) -> commands.top.CompileTimes: ...
    def top(
        self, *, compile: bool = False, limit: int | None = None
    ) -> commands.top.Top | commands.top.CompileTimes:
        """Which fusion groups take the GPU's time? With `compile`, the compiler's."""
        with self._source.open() as view:
            if compile:
                return commands.top.rank_compilations(view, limit)
            return commands.top.rank_entries(view, limit)

    def report(
        self,
        output: Path | None = None,
        against: Build | None = None,
        *,
        kernels: bool = False,
        force: bool = False,
    ) -> str:
        """All of it as one HTML page, which is also written to `output` if that is given."""
        from cinncache.commands.report import write_report

        return write_report(self._source, output, against._source if against else None, force, kernels)

    def repro(
        self,
        key: str,
        output: Path | None = None,
        shape: Mapping[str, int] | None = None,
        *,
        force: bool = False,
    ) -> Repro:
        """A Paddle script for this group. It is the result's `script`, and is written to any `output`."""
        from cinncache.commands.repro import write_repro

        return write_repro(self._source, key, output, shape or {}, force)

    def baseline(
        self, output: Path | None = None, *, each: bool = False, times: bool = False, force: bool = False
    ) -> Baseline:
        """A text that `diff` takes in place of this build. It is also written to any `output`."""
        return commands.baseline.write_baseline(self._source, output, each=each, times=times, force=force)


class Catalog:
    """Stored builds, in a file or in PostgreSQL. Only `ingest` creates it."""

    def __init__(self, path: Path | None = None) -> None:
        self._store = Store(path)
        self.path = self._store.path

    def __repr__(self) -> str:
        return f"<cinncache.Catalog {self.path!r}>"

    def __enter__(self) -> Catalog:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees what is kept in memory for a read-only catalog of an older release."""
        vars(self._store).pop("database", None)

    def ingest(
        self,
        *paths: Path,
        build: str | None = None,
        replace: bool = False,
        strict: bool = False,
        jobs: int | None = None,
        progress: Progress | None = None,
        date: str | datetime.date | None = None,
        commit: str | None = None,
        model: str | None = None,
    ) -> commands.summary.Summary:
        """Stores files and folders as one build. Only with `build` may they join one that exists."""
        from cinncache.commands.ingest import ingest, target_of

        return ingest(
            self._store, paths, target_of(build, replace, date, commit, model), strict, jobs, progress
        )

    def build(self, name: str | None = None) -> Build:
        """The stored build of this name; with none, the latest."""
        return Build(StoredSource(self._store, name))

    def builds(self) -> commands.builds.StoredBuilds:
        """What is stored, the latest last."""
        return commands.builds.list_builds(self._store)

    def lookup(self, key: str, *, ops: bool = False) -> commands.lookup.Lookup:
        """As `Build.lookup`, in every stored build."""
        with self._store.open() as views:
            return commands.lookup.look_up_in_all(views, key, ops=ops)

    def history(self, key: str) -> commands.history.History:
        """This computation in every stored build, by date."""
        with self._store.open() as views:
            return commands.history.follow(views, key)

    def forget(self, name: str) -> None:
        """Removes a stored build. Its inputs stay where they are."""
        commands.forget.forget(self._store, name)


def read(*paths: Path, jobs: int | None = None, progress: Progress | None = None) -> Build:
    """Reads files and folders as one build, without storing it. For `diff`, it may be a baseline."""
    source = PathSource(paths, jobs, progress)
    source.read()
    return Build(source)


Limits = Mapping[str, float]


@overload
def diff(
    old: Build,
    new: Build,
    *,
    each: Literal[False] = False,
    limit: Limits | None = None,
    allow_unknown: bool = False,
    key: str | None = None,
) -> Diff: ...
@overload
def diff(
    old: Build, new: Build, *, each: Literal[True], limit: Limits | None = None, allow_unknown: bool = False
) -> SuiteDiff: ...
def diff(
    old: Build,
    new: Build,
    *,
    each: bool = False,
    limit: Limits | None = None,
    allow_unknown: bool = False,
    key: str | None = None,
) -> Diff | SuiteDiff:
    """What changed between two builds? With `each`, in each of their models?

    `limit` is the growth that a total may have in percent, such as `{"gpu": 5}`.
    `key` narrows the answer to one group.
    """
    from cinncache.commands.diff import diff_sources

    limits = [f"{name}={percent:.12f}" for name, percent in (limit or {}).items()]
    return diff_sources(old._source, new._source, each, limits, allow_unknown, key)


def decode(*names: str) -> commands.decode.Decodings:
    """What do these kernel names say?"""
    return commands.decode.decode_names(names)
