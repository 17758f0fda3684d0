"""Reads all the inputs under some paths."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack

from msgspec import Struct

from cinncache import advice
from cinncache.errors import Error
from cinncache.extract.files.disk_cache import is_cache_folder
from cinncache.ingest.files import printable
from cinncache.ingest.workers import read_all
from cinncache.logs.discovery import Discovery
from cinncache.logs.files import STDIN
from cinncache.model.builds import Notice
from cinncache.model.inputs import Input

# Takes the total size in bytes, and gives a function to call with each number of bytes read.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None] | None]]

_EXTENSIONS = re.compile(r"(?<=.)(?:\.(?:[A-Za-z][A-Za-z0-9]{0,4}|[0-9]+(?=\.(?:gz|xz|bz2|zst)$|$)))+$")


class NothingRecognisedError(Error):
    pass


class Gathered(Struct, frozen=True):
    inputs: list[Input]
    skipped: int  # files in folders that are none of ours
    ignored: list[Notice]  # inputs that should have been read, and hold nothing


def default_name(path: str) -> str:
    """The path's last part, less its extensions."""
    if path == STDIN:
        return "stdin"
    name = printable(os.path.basename(os.path.abspath(path))) or "root"
    return (name if os.path.isdir(path) else _EXTENSIONS.sub("", name)).lstrip("@")


def read_paths(
    paths: Sequence[str],
    jobs: int | None = None,
    progress: Progress | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Gathered:
    """`meanwhile` is the caller's own work, done while other processes read, or else first."""
    if not paths:
        raise Error("there is nothing to read: name a file or a folder")
    with ExitStack() as stack:
        discovery = Discovery(is_cache_folder, stack)
        found = discovery.find(paths)
        advance = stack.enter_context(progress(sum(item.size for item in found))) if progress else None
        results = read_all(found, jobs or os.cpu_count() or 1, advance, meanwhile)
    inputs: dict[tuple[str, str], Input] = {}
    ignored = [
        Notice(printable(path), None, f"the archive is damaged, and its later files are missing: {reason}")
        for path, reason in discovery.damaged.items()
    ]
    skipped = discovery.passed_over
    for item, result in zip(found, results, strict=True):
        if isinstance(result, Input):
            inputs.setdefault((result.digest, result.path if result.is_same_in_every_rank else ""), result)
        elif item.named or result.is_fault:
            ignored.append(Notice(printable(item.path), None, f"nothing recognised ({result.reason})"))
        else:
            skipped += 1
    if not inputs:
        raise NothingRecognisedError(
            "; ".join(map(str, ignored[:5]))
            or f"{', '.join(map(printable, paths))}: nothing recognised in {skipped:,} files",
            "cinncache reads Paddle logs, CINN source dumps, disk-cache folders and nsys CSVs",
            *advice.CACHE_RECORDS.worded(),
        )
    return Gathered(list(inputs.values()), skipped, ignored)
