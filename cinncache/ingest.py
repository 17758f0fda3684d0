"""Reads inputs, derives a build from them, and stores it."""

import multiprocessing
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext

from msgspec import Struct
from sqlalchemy import Connection

from cinncache import advice
from cinncache.catalog import database, store
from cinncache.catalog.queries import BuildView, stored_builds
from cinncache.errors import CannotAnswerError
from cinncache.extract.disk_cache import is_cache_folder
from cinncache.link.build import Build, derive_build
from cinncache.link.inputs import printable, read_input
from cinncache.link.model import Notice
from cinncache.link.readings import Reading
from cinncache.logs.blocks import STDIN, starts_with
from cinncache.logs.discovery import Found, discover

# Takes the total size in bytes, and gives a function to call with each number of bytes read.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None] | None]]

_WORTH_A_POOL_BYTES = 16 << 20
_EXTENSIONS = re.compile(r"(?<=.)(?:\.(?:[A-Za-z][A-Za-z0-9]{0,4}|[0-9]+(?=\.(?:gz|xz|bz2|zst)$|$)))+$")


class Inputs(Struct, frozen=True):
    readings: list[Reading]
    skipped: int  # files in folders that are none of ours
    ignored: list[Notice]  # inputs that should have been read, and hold nothing


class Target(Struct, frozen=True):
    catalog: str
    name: str
    may_join: bool  # the user named the build, so other inputs may be added to it
    replace: bool


def default_name(path: str) -> str:
    """The path's last part, less its extensions."""
    if path == STDIN:
        return "stdin"
    name = printable(os.path.basename(os.path.abspath(path))) or "root"
    return (name if os.path.isdir(path) else _EXTENSIONS.sub("", name)).lstrip("@")


def read_inputs(paths: Sequence[str], jobs: int | None = None, progress: Progress | None = None) -> Inputs:
    found, passed_over = discover(paths, is_cache_folder)
    with progress(sum(item.size for item in found)) if progress else nullcontext() as advance:
        results = _read_all(found, jobs or os.cpu_count() or 1, advance)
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
        raise CannotAnswerError(
            "; ".join(causes[:5])
            or f"{', '.join(map(printable, paths))}: nothing recognised in {skipped:,} files",
            "cinncache reads Paddle logs, CINN source dumps, disk-cache folders and nsys CSVs",
            advice.CACHE_RECORDS,
        )
    return Inputs(list(readings.values()), skipped, ignored)


def _read_all(found: list[Found], jobs: int, advance: Callable[[int], None] | None) -> list[Reading | str]:
    sizes = [item.size for item in found]
    if jobs < 2 or sum(sizes) - max(sizes, default=0) < _WORTH_A_POOL_BYTES:
        return [read_input(item, advance) for item in found]
    results: list[Reading | str] = []
    with ProcessPoolExecutor(min(jobs, len(found)), initializer=_start_worker) as pool:
        try:
            futures = [pool.submit(read_input, item) if item.size else None for item in found]
            for item, future in zip(found, futures, strict=True):
                results.append(future.result() if future else read_input(item))  # a pipe is ours alone
                if advance:
                    advance(item.size)
        except BrokenProcessPool as error:
            raise CannotAnswerError(
                "a process that was reading an input was killed", "try --jobs 1"
            ) from error
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.kill()
            raise
    return results


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def read_on_the_spot(path: str, inputs: Inputs) -> Iterator[BuildView]:
    """A build that is stored nowhere."""
    with database.in_memory() as connection:
        build_id = store.create_build(connection, default_name(path))
        store.add_inputs(connection, build_id, inputs.readings)
        store.write_derived(connection, build_id, derive_build(inputs.readings))
        (view,) = stored_builds(connection)
        view.reference = printable(path) if path != STDIN else path
        yield view


@contextmanager
def store_build(target: Target, readings: list[Reading], alone: Build) -> Iterator[tuple[BuildView, bool]]:
    """Add inputs to a build in one transaction, which commits if the `with` block ends well.

    `alone` is what they give by themselves, derived before the lock is taken. Gives the build, and
    whether it changed.
    """
    with database.writing(target.catalog) as connection:
        if target.replace:
            store.forget_build(connection, target.name)
        build_id = store.build_id_of(connection, target.name)
        if build_id is None:
            build_id, build = store.create_build(connection, target.name), alone
        elif readings := _new_readings(connection, build_id, target, readings):
            build = derive_build(store.stored_readings(connection, build_id) + readings)
        if readings:
            store.add_inputs(connection, build_id, readings)
            store.write_derived(connection, build_id, build)
        yield next(view for view in stored_builds(connection) if view.name == target.name), bool(readings)


def _new_readings(
    connection: Connection, build_id: int, target: Target, readings: list[Reading]
) -> list[Reading]:
    """The readings that the build lacks. Drops the earlier reading of each file that has grown."""
    name = target.name
    held = store.stored_inputs(connection, build_id)
    digests = {stored.digest for stored in held}
    by_path = {stored.path: stored for stored in held if stored.path != printable(STDIN)}
    afresh = f"pass --replace to start {name!r} afresh"
    new = [reading for reading in readings if reading.digest not in digests]
    for reading in new:
        if earlier := by_path.get(reading.path):
            if not starts_with(reading.path, earlier.size, earlier.digest):
                raise CannotAnswerError(
                    f"build {name!r} holds other content from {reading.label}: it was overwritten since",
                    f"{afresh}, or store this run under another name with --build NAME",
                )
            store.drop_input(connection, earlier)
        elif not target.may_join:
            raise CannotAnswerError(
                f"a build named {name!r} exists, and {reading.label} is not one of its inputs",
                f"pass --build OTHER to keep both runs, or --build {name} to add this input to it",
                f"or {afresh}",
            )
    return new
