"""`check --follow`: watches a job, and shows how far each rank is."""

import signal
import sys
import threading
import time
from collections import defaultdict

from cinncache import advice
from cinncache.catalog.views import BuildView
from cinncache.errors import Error
from cinncache.health.causes import Cause, causes_in_view
from cinncache.health.progress import clock
from cinncache.ingest.following import GrowingLog, Watcher
from cinncache.ingest.storing import build_in_memory
from cinncache.link.cache.process import seconds_between
from cinncache.link.inputs import Input
from cinncache.model.builds import Rank
from cinncache.model.entries import Entry
from cinncache.output.console import write, write_bytes
from cinncache.output.layout import Table, columns
from cinncache.readers.logs.file_names import build_name, printable

_POLL_SECONDS = 0.25
_ECHO_SECONDS = 1.0  # after a problem, for the rest of its print and for the other ranks
_PRINT_SECONDS = 30  # between two equal tables, if they do not go to a terminal
_MOST_ROWS = 16
_REST = 4  # times as long as the last verdict took


class _Job:
    """What the logs show so far. It is derived again only after a record that could change it."""

    def __init__(self, path: str) -> None:
        self.watcher, self._path = Watcher(path), path
        self.view: BuildView | None = None
        self.causes: list[Cause] = []
        self._inputs: list[Input] = []
        self._news: object = None
        self._due = 0.0

    def update(self, *, at_once: bool = False) -> None:
        news = [log.news for log in self.watcher.logs.values()]
        started = time.monotonic()
        if not at_once and (news == self._news or started < self._due):
            return
        self._news, self._inputs = news, self.watcher.inputs()
        if not all(item.is_silent for item in self._inputs):
            if self.view:
                self.view.connection.invalidate()  # frees its memory now
            self.view = build_in_memory(build_name(self._path), self._inputs, [self._path])
            self.causes = causes_in_view(self.view)
        self._due = time.monotonic() + _REST * (time.monotonic() - started)

    @property
    def has_problem(self) -> bool:
        """A compilation may still finish, and a silent rank may still speak."""
        return any(cause.kind not in ("unfinished", "silent-rank") for cause in self.causes)

    def rows(self) -> list[tuple[str | None, ...]]:
        """The ranks that have been quiet longest come first, if not all fit."""
        logs = {printable(log.path): log for log in self.watcher.logs.values()}
        entries: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in self.view.all_entries if self.view else ():
            entries[entry.process].append(entry)
        began = {
            (item.label, log.thread, work.host): work.began_at
            for item in self._inputs
            for log in item.sorted.logs
            for work in log.compilations
        }
        ranks = [rank for rank in (self.view.ranks if self.view else ()) if rank.file in logs]
        if len(ranks) > _MOST_ROWS:
            ranks = sorted(ranks, key=lambda rank: logs[rank.file].last_record or "")[:_MOST_ROWS]
        shared = len(ranks) > len({rank.file for rank in ranks})
        return [_row(rank, entries[rank.label], logs[rank.file], began, shared) for rank in ranks]


def _row(
    rank: Rank,
    entries: list[Entry],
    log: GrowingLog,
    began: dict[tuple[str, int | None, str], str],
    shared: bool,
) -> tuple[str | None, ...]:
    last = rank.last_record if shared else log.last_record
    if not (last and log.last_record and log.record_seen_at):
        return rank.label, None, None, None, "none yet"
    # The log's clock may not be ours, so only differences within each are used.
    quiet = max(time.time() - log.record_seen_at, 0)
    least = "" if log.was_watched else "over "

    def since(moment: str | None) -> str | None:
        seconds = seconds_between(moment, log.last_record or moment) if moment else None
        return None if seconds is None else f"{least}{int(seconds + quiet):,} s"

    waiting = [entry for entry in entries if entry.state == "unfinished" and entry.stage != "done"]
    begun = sorted(
        (began.get((rank.file, e.thread, e.title), ""), e.description or e.short_title)
        for e in waiting
        if e.stage == "begun"
    )
    what = begun[0][1] + (f" (and {len(begun) - 1:,} more)" if begun[1:] else "") if begun else None
    done = f"{len(entries) - len(waiting):,} of {len(entries):,}" if entries else None
    return (
        rank.label,
        done,
        what,
        since(begun[0][0]) if begun else None,
        f"{clock(last)[6:]}, {since(last) or '0 s'} ago",
    )


class _Display:
    """A table on standard error. On a terminal, each replaces the one before."""

    def __init__(self) -> None:
        self._lines, self._printed_at = 0, 0.0
        self._state: object = None

    def show(self, rows: list[tuple[str | None, ...]]) -> None:
        state, now = [row[:3] for row in rows], time.monotonic()
        if not sys.stderr.isatty() and state == self._state and now < self._printed_at + _PRINT_SECONDS:
            return
        self._state, self._printed_at = state, now
        table = Table(("process", "groups done", "under way", "for", "last record"), rows)
        lines = columns(table, flexible=(0, 2)) or ["No record of Paddle's yet."]
        if sys.stderr.isatty() and self._lines:
            write_bytes(f"\r\x1b[{self._lines}A\x1b[J".encode(), sys.stderr)
        write("\n".join(lines) + "\n", sys.stderr)
        self._lines = len(lines) + 1


def follow_job(path: str | None) -> tuple[BuildView, list[Cause]]:
    """Returns at the first problem, at the end of a pipe, or at Ctrl-C."""
    if path is None:
        raise Error("--follow needs the job's log: a file, a folder, or - for standard input")
    job, display, interrupted = _Job(path), _Display(), threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one ends it at once

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        while not (job.watcher.has_ended or interrupted.is_set()):
            job.watcher.read(_POLL_SECONDS)
            job.update()
            display.show(job.rows())
            if job.has_problem:
                job.watcher.read(_ECHO_SECONDS)
                job.update(at_once=True)
                if job.has_problem:  # else it was an exception that the program caught
                    break
    finally:
        signal.signal(signal.SIGINT, before)
    job.update(at_once=True)
    if not job.view:
        raise Error(
            f"{printable(path)} has nothing of Paddle's, so CINN is not seen to have run", *advice.WHY_NO_CINN
        )
    is_over = job.watcher.has_ended and not interrupted.is_set()
    return job.view, [cause for cause in job.causes if is_over or cause.kind != "unfinished"]
