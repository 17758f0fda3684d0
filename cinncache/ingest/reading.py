"""Reads the inputs under some paths."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack

from msgspec import Struct

from cinncache import advice
from cinncache.errors import Error
from cinncache.ingest.files import Unread
from cinncache.ingest.workers import read_all
from cinncache.link.inputs import Input
from cinncache.link.processes.ranks import job_of
from cinncache.model.builds import Notice
from cinncache.readers.disk_cache import is_cache_folder
from cinncache.readers.logs.discovery import Discovery
from cinncache.readers.logs.file_names import printable
from cinncache.words import plural

# Takes the total size in bytes, and gives a function to call with each number of bytes read.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None] | None]]


class NothingRecognisedError(Error):
    pass


class IsBaselineError(Error):
    def __init__(self, label: str, text: str) -> None:
        super().__init__(f"{label} is a baseline", "only `diff` and `report --against` take one")
        self.label, self.text = label, text


class Gathered(Struct, frozen=True):
    inputs: list[Input]
    skipped: int  # files in folders that are none of ours
    ignored: list[Notice]  # inputs that should have been read, and hold nothing


def without_copies(inputs: list[Input]) -> list[Input]:
    first: dict[tuple[str, str], Input] = {}
    for item in inputs:
        first.setdefault((item.digest, item.path if item.is_same_in_every_rank else ""), item)
    return list(first.values())


def read_paths(
    paths: Sequence[str],
    jobs: int | None = None,
    progress: Progress | None = None,
    meanwhile: Callable[[], None] = lambda: None,
    *,
    is_suite: bool = False,
) -> Gathered:
    """`meanwhile` is the caller's own work, done while other processes read, or else first.

    In a suite, equal inputs are all kept, and an archive at the first level of a folder is opened.
    """
    if not paths:
        raise Error("there is nothing to read: name a file or a folder")
    with ExitStack() as stack:
        discovery = Discovery(is_cache_folder, stack)
        if is_suite and len(paths) == 1 and os.path.isdir(paths[0]):
            found = discovery.find_at_first_level(paths[0])
        else:
            found = discovery.find(paths)
        advance = stack.enter_context(progress(sum(item.size for item in found))) if progress else None
        results = read_all(found, jobs, advance, meanwhile)
    if len(results) == 1 and isinstance(results[0], Unread) and results[0].baseline:
        raise IsBaselineError(printable(found[0].path), results[0].baseline)
    inputs: list[Input] = []
    ignored = [
        Notice(printable(path), None, f"the archive is damaged, and its later files are missing: {reason}")
        for path, reason in discovery.damaged.items()
    ]
    skipped = discovery.passed_over
    jobs_seen = {job_of(result) for result in results if isinstance(result, Input) and not result.is_silent}
    for item, result in zip(found, results, strict=True):
        if isinstance(result, Input):
            inputs.append(result)
        elif result.silent_log and job_of(result.silent_log) in jobs_seen:
            inputs.append(result.silent_log)
        elif item.named or result.is_fault:
            ignored.append(Notice(printable(item.path), None, f"nothing recognised ({result.reason})"))
        else:
            skipped += 1
    if not inputs:
        cause = f"nothing recognised in {plural(skipped, 'file')}" if skipped else "there is no file in it"
        raise NothingRecognisedError(
            "; ".join(map(str, ignored[:5])) or f"{', '.join(map(printable, paths))}: {cause}",
            "cinncache reads Paddle logs, CINN source dumps, disk-cache folders and profiles",
            *advice.CACHE_RECORDS.worded(),
        )
    return Gathered(inputs if is_suite else without_copies(inputs), skipped, ignored)
