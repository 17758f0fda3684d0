"""Calls functions in a child process, so that a crash is a result, and says what a failure may be due to."""

import atexit
import multiprocessing
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, TypeVar

Result = TypeVar("Result")
CRASH_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP")  # any other came from outside
# What Paddle, CUDA and NVRTC say when the machine or the installation is at fault.
MACHINE_FAULT = re.compile(
    r"(?im)^.*?(?:out.of.memory|ResourceExhausted|MemoryError|bad_alloc|cannot allocate memory|ALLOC_FAILED"
    r"|busy or unavailable|DEVICE_?S?_?UNAVAILABLE|no CUDA-capable device|driver version is insufficient"
    r"|CUDA error\((?:2|3|35|46|100|209|214|222|802|803|804|999)\)|uncorrectable ECC|no kernel image"
    r"|(?:cannot|could not) open source file|cannot open shared object|is not configured correctly"
    r"|failed to open \S*nvrtc-builtins|unsupported (?:PTX|toolchain|gpu arch)|invalid value for --gpu-arch"
    r"|\.(?:h|hpp|cuh)(?:: No such file|\(\d+\): (?:catastrophic )?error)|command not found|nvcc: not found"
    r"|No space left|Disk quota|Permission denied|Too many open files|Resource temporarily unavailable).*"
)
# Python raises these for a wrong use of Paddle. Paddle's own errors name their place in its C++ code.
SCRIPT_FAULTS = (AttributeError, ImportError, KeyError, NameError, TypeError, AssertionError, MemoryError)
CPP_PLACE = re.compile(r"\(at \S+:\d+\)")
parent: list[Connection] = []  # in a child: the way back


class RunError(Exception):
    """`in_paddle` says that Paddle failed as it compiled or ran a program, with no sign of another cause."""

    def __init__(self, message: str, in_paddle: bool = False) -> None:
        super().__init__(message)
        self.in_paddle = in_paddle


@contextmanager
def inside_paddle() -> Iterator[None]:
    """In a child: only a failure inside this block can be CINN's."""
    for connection in parent:
        connection.send(("inside", True))
    yield
    for connection in parent:
        connection.send(("inside", False))


def serve(connection: Connection, stderr_path: str) -> None:
    parent.append(connection)
    os.dup2(os.open(stderr_path, os.O_WRONLY | os.O_APPEND), 2)
    while connection.poll(None):
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send(("result", function(*arguments)))
        except Exception as error:
            if isinstance(error, SCRIPT_FAULTS) and not CPP_PLACE.search(str(error)):
                connection.send(("inside", False))
            connection.send(("error", (type(error).__name__, str(error))))


class Child:
    """It starts when it is first asked, and again after a failure."""

    def __init__(self) -> None:
        self._process: Any = None
        atexit.register(self.close)  # Paddle's handler of SIGTERM, which Python would send, can hang

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if not self._process:
            self._start()
        state: dict[str, Any] = {}
        try:
            self._connection.send((function, arguments))
            while not state.keys() & {"result", "error"}:
                state.update([self._connection.recv()])
        except (EOFError, OSError):
            self._process.join()
        printed = self._stderr.read().decode(errors="replace")
        sys.stderr.write(printed)
        if "result" in state:
            result: Result = state["result"]
            return result
        status = self._process.exitcode
        self.close()  # after an error on a GPU, every later call fails
        raise run_error(state.get("error"), status, printed, state.get("inside", False))

    def _start(self) -> None:
        """Its standard error is kept: an error in a compile thread shows its cause only there."""
        context = multiprocessing.get_context("spawn")
        self._stderr = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, self._stderr.name), daemon=True)
        self._process.start()
        theirs.close()

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._stderr.close()
        self._process = None


def run_error(raised: tuple[str, str] | None, status: int, printed: str, was_inside: bool) -> RunError:
    """For an exception's type and text, or else for the end of the process with this status."""
    if raised:
        lines = [line.strip() for line in raised[1].split("\n")]
        paddles = [line for line in lines if "Error: " in line or line.startswith("(")]
        message = f"{raised[0]}: {(paddles or lines)[-1][:400]}"
    elif status < 0 and signal.Signals(-status).name not in CRASH_SIGNALS:
        return RunError(f"its process was ended by {signal.Signals(-status).name}, as when memory runs out")
    else:
        message = "its process crashed"
    errors = re.sub(r"(?m)^[IW]\d{4,8} .*", "", printed)  # a working Paddle warns of libraries that it lacks
    if cause := MACHINE_FAULT.search("\n".join([*(raised or ()), errors])):
        return RunError(message if MACHINE_FAULT.search(message) else cause[0].strip()[:400])
    return RunError(message, was_inside)
