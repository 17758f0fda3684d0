"""From builds, paths and baselines to the sides that `diff` compares and `baseline` writes."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from msgspec import Struct

from cinncache.catalog.views import BuildView
from cinncache.compare import sides
from cinncache.compare.baseline_file import WHOLE, read_baseline
from cinncache.compare.sides import Side
from cinncache.errors import Error
from cinncache.ingest.reading import Gathered
from cinncache.ir.groups import unpack_print
from cinncache.link.inputs import Input
from cinncache.model.builds import Notice
from cinncache.readers.logs.file_names import looks_like_suite, model_names
from cinncache.sources import PathSource, Source


class Opened(Struct):
    sides: dict[str, Side]  # by model; without `each`, the one side is named WHOLE
    files: set[str]  # that it was read from
    warnings: list[Notice] = []  # that nobody has seen yet
    looks_like_suite: bool = False


EACH_HINT = "this looks like a suite of models, in which one can hide a change to another: pass --each"


@contextmanager
def open_sides(source: Source, *, each: bool) -> Iterator[Opened]:
    """With `each`, a side for each model. A suite is never read as one build."""
    if isinstance(source, PathSource):
        if each and (gathered := source.gather(is_suite=True)):
            yield _suite_of_paths(source, gathered)
            return
        if not source.read() and source.baseline:
            yield _of_baseline(*source.baseline, each=each)
            return
    with source.open() as view:
        opened = _stored_suite(view) if each else _whole(view)
        opened.files.update(source.files)
        yield opened


def _whole(view: BuildView) -> Opened:
    logs = [item.file for item in view.inputs if item.kind == "log"]
    names = model_names(logs, _folder(view.paths), view.name) if logs else []
    return Opened({WHOLE: sides.whole(view)}, view.file_names(), [], looks_like_suite(names))


def _folder(paths: list[str]) -> str | None:
    return paths[0] if len(paths) == 1 and os.path.isdir(paths[0]) else None


def _of_baseline(label: str, text: str, *, each: bool) -> Opened:

    kept = read_baseline(label, text)
    if each == (WHOLE in kept):
        raise Error(
            f"{label} is a baseline of {'one build' if each else 'a suite of models'}",
            "leave out --each, or write the baseline with it" if each else "pass --each",
        )
    return Opened(kept, {label})


def _suite_of_paths(source: PathSource, gathered: Gathered) -> Opened:
    paths, inputs = source.files, gathered.inputs
    folder = _folder(paths)
    if not folder and len(paths) == 1 and not inputs[0].label.startswith(paths[0] + os.sep):
        raise Error(f"--each needs a folder of models, and {paths[0]} is one file")
    prints = {digest: packed for item in inputs for digest, packed in item.prints.items()}
    names = model_names([item.label for item in inputs], folder, source.name)
    opened = _suite(paths[0], inputs, names, lambda digests: {d: unpack_print(prints[d]) for d in digests})
    opened.warnings[:0] = gathered.ignored
    return opened


def _stored_suite(view: BuildView) -> Opened:
    from cinncache.ingest.storing import sorted_again

    inputs = sorted_again(view.connection, view.id)
    return _suite(
        view.reference, inputs, model_names([i.path for i in inputs], None, view.name), view.print_texts
    )


def _suite(
    reference: str, inputs: list[Input], names: list[str], texts: Callable[[Collection[str]], dict[str, str]]
) -> Opened:
    """Each model is derived by itself, as if it were a build."""
    from cinncache.ingest.reading import without_copies
    from cinncache.link.build import derive_build

    models: defaultdict[str, list[Input]] = defaultdict(list)
    for name, item in zip(names, inputs, strict=True):
        models[name].append(item)
    opened = Opened({}, {file for item in inputs for file in (item.label, *(s.file for s in item.stretches))})
    for name, own in models.items():
        derived = derive_build(without_copies(own))
        opened.sides[name] = sides.model(f"{name} in {reference}", derived, texts)
        opened.warnings += derived.remarks.warnings
    return opened
