"""Reads all the inputs under some paths."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from msgspec import Struct

from cinncache import advice
from cinncache.errors import CannotAnswerError
from cinncache.extract.disk_cache import is_cache_folder
from cinncache.ingest.reading import printable
from cinncache.ingest.workers import read_all
from cinncache.link.model import Notice
from cinncache.link.readings import Reading
from cinncache.logs.discovery import discover

# Takes the total size in bytes, and gives a function to call with each number of bytes read.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None] | None]]


class NothingRecognisedError(CannotAnswerError):
    pass


class Inputs(Struct, frozen=True):
    readings: list[Reading]
    skipped: int  # files in folders that are none of ours
    ignored: list[Notice]  # inputs that should have been read, and hold nothing


def read_inputs(
    paths: Sequence[str],
    jobs: int | None = None,
    progress: Progress | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Inputs:
    """`meanwhile` is the caller's own work, done while other processes read, or else first."""
    found, passed_over = discover(paths, is_cache_folder)
    with progress(sum(item.size for item in found)) if progress else nullcontext() as advance:
        results = read_all(found, jobs or os.cpu_count() or 1, advance, meanwhile)
    readings: dict[str, Reading] = {}
    ignored: list[Notice] = []
    skipped = len(passed_over)
    for item, result in zip(found, results, strict=True):
        if isinstance(result, Reading):
            readings.setdefault(result.digest, result)
        elif item.named or result.startswith(("damaged", "cannot read")):
            ignored.append(Notice(printable(item.path), None, f"nothing recognised ({result})"))
        else:
            skipped += 1
    if not readings:
        causes = [f"{notice.file}: {notice.message}" for notice in ignored]
        raise NothingRecognisedError(
            "; ".join(causes[:5])
            or f"{', '.join(map(printable, paths))}: nothing recognised in {skipped:,} files",
            "cinncache reads Paddle logs, CINN source dumps, disk-cache folders and nsys CSVs",
            advice.CACHE_RECORDS,
        )
    return Inputs(list(readings.values()), skipped, ignored)
