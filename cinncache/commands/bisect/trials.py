"""Runs the program with some settings, and judges the run as `check` does."""

import os
import re
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress

from msgspec import Struct

from cinncache.capture.child import CannotStartError, TrialProgram
from cinncache.capture.environment import Wanted
from cinncache.capture.recording import Recording
from cinncache.catalog.views import BuildView
from cinncache.commands.bisect.search import Env, Outcome
from cinncache.errors import Error
from cinncache.health.causes import Cause, causes_in_view
from cinncache.health.workarounds import CINNS_KINDS, blamed_ops, names_to_deny, settings_text
from cinncache.ingest.reading import NothingRecognisedError
from cinncache.output.console import Screen, say
from cinncache.output.layout import shorten
from cinncache.sources import PathSource

_VARIES = re.compile(r"fn_\w+|0x[0-9a-f]+|[0-9]+")  # a group that is split gets another name


class Trial(Struct):
    env: dict[str, str]  # what was set, beside the logging
    status: int
    passed: bool
    seconds: float
    log: str
    timed_out: bool
    problem: str | None  # the first that it had


class InterruptedTrialError(Exception):
    def __init__(self, number: int) -> None:
        self.signal = number


class Seen(Struct):
    """What the log of one trial shows."""

    view: BuildView
    causes: list[Cause]


class _StatusOnly(Screen):
    def show(self, output: bytes) -> None:
        """The program's own output is in its log."""


class Trials:
    def __init__(self, program: Sequence[str], folder: str, wanted: Wanted, timeout: float | None) -> None:
        self._program, self._folder, self._wanted, self._timeout = program, folder, wanted, timeout
        self.done: list[Trial] = []
        self.seen: list[Seen] = []  # of the first trial, and of each that showed more ops
        self._ops: set[str] = set()

    def __call__(self, env: Env, why: str) -> Outcome:
        number = len(self.done) + 1
        os.mkdir(folder := os.path.join(self._folder, f"trial-{number}"))
        recording = Recording(self._program, folder, self._wanted, env)
        if number == 1:
            say("warning", *recording.plan.notices)
        started = time.monotonic()
        with TrialProgram(_StatusOnly(), self._timeout) as child:
            try:
                status = child.run(self._program, recording.environment, recording.log)
            except CannotStartError as error:
                raise Error(f"cannot run {self._program[0]}: {error.strerror}") from error
        seconds, paths = round(time.monotonic() - started, 2), recording.collect()
        if child.signal_received:
            raise InterruptedTrialError(child.signal_received)
        causes, ops = self._read(paths, recording)
        faults, problem = _faults_of(causes, status, hung=child.timed_out)
        log = recording.log if recording.log in paths else recording.rank_logs.folder
        self.done.append(Trial(dict(env), status, not faults, seconds, log, child.timed_out, problem))
        said = f"failed: {shorten(problem, 120)}" if problem else "passed"
        say(f"trial {number}", f"{why} {settings_text(env)}".rstrip() + f" -> {said} ({seconds:,.0f} s)")
        first = next((cause for cause in causes if cause.kind != "unfinished" or child.timed_out), None)
        has_blame = first and first.kind in (*CINNS_KINDS, "collision", "unfinished")
        blamed = tuple(blamed_ops(first.problem)) if first and has_blame else ()
        return Outcome(faults, first.kind if first else None, blamed, ops)

    def _read(self, paths: list[str], recording: Recording) -> tuple[list[Cause], frozenset[str]]:
        with suppress(NothingRecognisedError), PathSource(paths).open() as view:
            view.paths = [recording.folder if recording.log in paths else recording.rank_logs.folder]
            causes = causes_in_view(view)
            ops = frozenset(names_to_deny(op for entry in view.all_entries for op in entry.ops or ()))
            if not self.done or not ops <= self._ops:
                self.seen.append(Seen(view, causes))
            self._ops |= ops
            return causes, ops
        return [], frozenset()


def _faults_of(causes: list[Cause], status: int, *, hung: bool) -> tuple[tuple[Hashable, ...], str | None]:
    """What tells one way of failing from another, and the first in words."""
    if hung:
        return ("hang",), "it ran past the timeout"
    faults: list[Hashable] = [
        "wrong result" if cause.kind in ("accuracy", "collision") else _VARIES.sub("", cause.problem.headline)
        for cause in causes
    ]
    if causes:
        return tuple(faults), f"{causes[0].kind}: {causes[0].problem.headline}"
    return ((status,), f"it ended with status {status}") if status else ((), None)
