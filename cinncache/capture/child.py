"""Runs the program with its output in a log file, passes signals on to it, and follows that file."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, Protocol, TypeVar

from cinncache.capture import relay
from cinncache.capture.console import CompileStatus, ConsoleFilter
from cinncache.capture.witness import Witness

_Program = TypeVar("_Program", bound="Program")
_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 3
_LOOK_SECONDS = 0.5
_PIPE_BYTES = 1 << 20  # a record that fits in the pipe is not mixed with another process's
_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_WARNING = ("SIGUSR1", "SIGUSR2", "SIGXCPU")  # schedulers send these before a time limit


class Screen(Protocol):
    def show(self, output: bytes) -> None: ...
    def status(self, text: str) -> None: ...
    def note(self, sentence: str) -> None: ...


class CannotStartError(OSError):
    """The command does not exist, or may not be run."""


def _signals(*names: str) -> list[int]:
    """Those that this system has."""
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


def _owns_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


class Program:
    """A user's program. Inside its `with` block, no signal that is meant for it ends this process."""

    _stdin: int | None = None

    def __init__(self, screen: Screen) -> None:
        self._screen, self.witness = screen, Witness()
        # At a terminal the program shares our process group, so that it can read the keyboard and gets
        # Ctrl-C directly. Elsewhere it has a group of its own, so that it gets each signal once, from us.
        self._shares_group = os.name != "posix" or _owns_terminal()
        self._child: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        self._asked_to_end: tuple[int, float] | None = None  # the signal, and when

    def __enter__(self: "_Program") -> "_Program":
        ignored = {n for n in _signals("SIGHUP") if signal.getsignal(n) == signal.SIG_IGN}  # under nohup
        numbers = set(_signals(*_ENDING, *_WARNING)) - ignored
        self._handlers = {number: signal.signal(number, self._pass_on) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def run(self, command: Sequence[str], environment: Mapping[str, str], log_path: str) -> int:
        """Returns the exit status as a shell would give it. After that, only Ctrl-C stops this process."""
        console = ConsoleFilter()
        with open(log_path, "xb") as log, open(log_path, "rb") as follower:
            with _pipe_to(log) as (pipe, copier):
                child = self._start(command, environment, pipe)
            self._follow(child, follower, console)
            self._wait_for_log(copier, log_path)
            end = os.fstat(follower.fileno()).st_size
            while follower.tell() < end and (chunk := follower.read(1 << 20)):
                self._screen.show(console.feed(chunk))
        self._screen.show(console.finish())
        signal.signal(signal.SIGINT, self._handlers[signal.SIGINT])
        return 128 - child.returncode if child.returncode < 0 else child.returncode

    def _start(
        self, command: Sequence[str], environment: Mapping[str, str], pipe: int
    ) -> "subprocess.Popen[bytes]":
        new_group = None if self._shares_group else os.setpgrp
        try:
            self._child = subprocess.Popen(
                command, env=environment, stdin=self._stdin, stdout=pipe, stderr=pipe, preexec_fn=new_group
            )
        except OSError as error:
            raise CannotStartError(error.errno, error.strerror) from error
        for number in self._early:
            self._pass_on(number)
        return self._child

    def _pass_on(self, number: int, _frame: object = None) -> None:
        ends = number in _signals(*_ENDING)
        if ends and not self._asked_to_end:
            self._asked_to_end = number, time.monotonic()
        if self._child is None:
            self._early.append(number)
        elif ends and not self._shares_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)
        elif number != signal.SIGINT:
            self._child.send_signal(number)  # its helpers have no handler for a warning, and would die

    def _follow(self, child: "subprocess.Popen[bytes]", log: BinaryIO, console: ConsoleFilter) -> None:
        compiling, screen = CompileStatus(), self._screen
        while child.poll() is None:
            if chunk := log.read(1 << 20):
                compiling.feed(chunk)
                screen.show(console.feed(chunk))
            else:
                screen.show(console.pause())
                time.sleep(_POLL_SECONDS)
            screen.status(compiling.text)
            self._watch(child)
        screen.status("")

    def _watch(self, child: "subprocess.Popen[bytes]") -> None:
        self.witness.look_at(child.pid)
        if (asked := self._asked_to_end) and time.monotonic() - asked[1] > _PATIENCE_SECONDS:
            self._screen.note(
                f"waiting for process {child.pid}, which has not ended on {signal.Signals(asked[0]).name}. "
                f"`kill -KILL {child.pid}` ends it, and its log is still ingested"
            )
            self._asked_to_end = None

    def _wait_for_log(self, copier: "subprocess.Popen[bytes]", path: str) -> None:
        try:
            if status := copier.wait(_PATIENCE_SECONDS):
                cause = os.strerror(status) if status > 0 else "the process that wrote it was killed"
                self._screen.note(f"{path} lacks some of the program's output: {cause}")
        except subprocess.TimeoutExpired:
            self._screen.note(f"a process that the program started is still running, and may add to {path}")


class TrialProgram(Program):
    """One of several runs. It reads no input, and none of its processes outlives it."""

    _stdin = subprocess.DEVNULL

    def __init__(self, screen: Screen, timeout: float | None) -> None:
        super().__init__(screen)
        self._shares_group = False
        self._deadline = time.monotonic() + timeout if timeout else math.inf
        self._descendants: set[Any] = set()  # a launcher gives each rank a process group of its own
        self._next_look = 0.0
        self.timed_out = False

    @property
    def signal_received(self) -> int | None:
        return self._asked_to_end[0] if self._asked_to_end else None

    def _follow(self, child: "subprocess.Popen[bytes]", log: BinaryIO, console: ConsoleFilter) -> None:
        try:
            super()._follow(child, log, console)
        finally:
            self._end_all(child, signal.SIGKILL)

    def _watch(self, child: "subprocess.Popen[bytes]") -> None:
        """Asks it to end at the deadline. If it does not do so, or does not after a signal, it is killed."""
        import psutil

        now = time.monotonic()
        if now > min(self._next_look, self._deadline):
            self._next_look = now + _LOOK_SECONDS
            with suppress(psutil.Error):
                self._descendants.update(psutil.Process(child.pid).children(recursive=True))
        asked_at = self._asked_to_end[1] if self._asked_to_end else math.inf
        if now > min(self._deadline, asked_at) + _PATIENCE_SECONDS:
            self._end_all(child, signal.SIGKILL)
        elif now > self._deadline and not self.timed_out:
            self.timed_out = True
            self._end_all(child, signal.SIGTERM)

    def _end_all(self, child: "subprocess.Popen[bytes]", number: int) -> None:
        import psutil

        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)
        for process in self._descendants:
            with suppress(psutil.Error):
                process.send_signal(number)


@contextmanager
def _pipe_to(log: BinaryIO) -> Iterator[tuple[int, "subprocess.Popen[bytes]"]]:
    """The end of a pipe whose content goes to the log, and the process that copies it."""
    source, sink = os.pipe()
    try:
        with suppress(ImportError, AttributeError, OSError):  # only Linux lets a pipe grow
            import fcntl

            fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        command = [sys.executable, "-I", "-S", relay.__file__]
        yield (
            sink,
            subprocess.Popen(
                command, stdin=source, stdout=log, stderr=subprocess.DEVNULL, start_new_session=True
            ),
        )
    finally:
        os.close(source)
        os.close(sink)
