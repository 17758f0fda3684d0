"""What a dying process prints: compile errors, failed CHECKs, aborts, signals and assertions."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import Literal

from cinncache.readers.facts import Fact, Notes, reads, text_of
from cinncache.readers.logs import glog
from cinncache.readers.logs.records import Record

# compile: an exception in the compiler. check: an F record. terminate: an exception that C++ did not catch.
# assertion: one that failed on the device. exception: Python's, from no op. signal: made from a Crash.
# test: the exception of a failed test. sanitizer: a fault that compute-sanitizer found.
AlarmForm = Literal["compile", "check", "terminate", "assertion", "exception", "signal", "test", "sanitizer"]
_MOST_LINES_READ = 400
_MOST_LINES_KEPT = 60
_MOST_FRAMES = 40
_LONGEST_LINE = 2000
_LONGEST_FRAME = 300
_THROWN_AT = re.compile(r"\(at \S+:\d+\)\s*$")
_OTHER_OUTPUT = re.compile(
    r"terminate called|Traceback \(most|\*\*\* Check failure|Aborted|LAUNCH |```|[-=]{20,}\s*$"
)
_SUMMARY = "Error Message Summary:"
_NVRTC = re.compile(rb"(?:\w{1,40}Error: )?(?:\(Fatal\) )?NVRTC compilation failed")
_CPP_FRAME = re.compile(r"\s*(?:\d{1,4} +|@ +0x[0-9a-f]+ +)(\S.*)")
_SIGNAL = re.compile(rb"FatalError: `[^`]+` is detected.*")
_PID = re.compile(rb"received by PID (\d{1,18})")
_ASSERTION = re.compile(rb"Error: \S+:\d+ Assertion `.*")
_DIAGNOSTIC = re.compile(r"\S+\(\d+\): (?:catastrophic )?(?:error|warning)|nvrtc: error")
_SANITIZER = re.compile(
    rb"={9} ((?:Invalid|Uninitialized|Misaligned|Barrier|Illegal|Out-of-range|Error: Race) .*)"
)
_SANITIZER_PLACE = re.compile(rb"\bat (?:0x[0-9a-f]+ in )?(?:\S+:\d+:)?(?:void )?([A-Za-z_][\w:]*)")
_SHELL = re.compile(
    rb"((?:Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception)"
    rb" +\(core dumped\))|: line \d+: +\d+ (Killed) "
)
_WHAT = re.compile(r"\s*what\(\): *(.*)")


class Crash(Fact, frozen=True, tag="crash"):
    """A signal ended the process."""

    message: str
    frames: tuple[str, ...] = ()  # of C++, the innermost last
    pid: int | None = None


class Alarm(Fact, frozen=True, tag="alarm"):
    """An error that the executor did not report. It may be only a result of another."""

    form: AlarmForm
    message: str  # it may have several lines
    frames: tuple[str, ...] = ()
    python_line: str | None = None
    is_chained: bool = False  # Python raised it because of the exception above it
    pid: int | None = None

    @property
    def is_from_device(self) -> bool:
        """Each thread of the GPU prints it, and on stdout."""
        return self.form in ("assertion", "sanitizer")


def whole_message(first: str, record: Record, after: int = 0) -> tuple[str, int]:
    """The text of an exception that starts with `first`, in line `after`, and the number of its last line."""
    rest = ((line, raw) for line, raw in record.following() if line > after)
    kept: list[str] = []
    last, in_stack = max(after, record.line), not first.strip()
    for line, raw in chain([(last, first.encode())], islice(rest, _MOST_LINES_READ)):
        text = text_of(raw[:_LONGEST_LINE]).rstrip()
        if line > last and glog.HEADER_END.search(raw):
            break
        if in_stack:  # FLAGS_call_stack_level=2 puts a C++ traceback before the message
            in_stack = text.strip() != _SUMMARY
            continue
        if _OTHER_OUTPUT.match(text.lstrip()):
            if kept:
                break
            continue
        kept.append(text)
        last = line
        if _THROWN_AT.search(text_of(raw[-_LONGEST_LINE:])):
            return _joined(kept), last
    # Nothing closed it, so what follows its first line may be the program's own output.
    is_nvrtc = bool(kept) and "NVRTC" in kept[0]
    if is_nvrtc:
        return (_joined(kept), last)
    return (_joined(kept[:1]), max(after, record.line))


def lines_below(record: Record, after: int) -> list[str]:
    """The lines after this one, up to the next record or other known output."""
    rest = (raw for line, raw in record.following() if line > after)
    lines = []
    for raw in islice(rest, _MOST_LINES_KEPT):
        text = text_of(raw[:_LONGEST_LINE]).rstrip()
        if glog.HEADER_END.search(raw) or _OTHER_OUTPUT.match(text.lstrip()):
            break
        lines.append(text)
    return lines


def _joined(lines: list[str]) -> str:
    """NVRTC may warn at length before its first error, and that must not be what is left out."""
    lines = [line for line in lines if line]
    first_error = next((at for at, line in enumerate(lines) if "error: " in line), 0)
    if first_error > _MOST_LINES_KEPT // 2:
        lines[1:first_error] = ["..."]
    if len(lines) > _MOST_LINES_KEPT:
        lines[_MOST_LINES_KEPT - 2 : -1] = ["..."]
    return "\n".join(lines).strip()


@reads(rb"E\d{4,8} [\d:.]{15} +\d+ multi_threading\.cc:\d+\]|NVRTC compilation failed")
def read_compile_error(record: Record, notes: Notes) -> Alarm | None:
    """The E record of `multi_threading.cc`, or NVRTC's text that was pasted without it."""
    if notes.is_claimed("error", record):
        return None
    if record.thread is None:
        if not (found := _NVRTC.search(record.message)) or record.message[found.end() :][:1] != b":":
            return None
        record.starts_at(found.start())
    message, last_line = whole_message(text_of(record.message), record)
    notes.claim("error", record, last_line)
    return Alarm(record.line, "compile", message or "a compilation failed, and its message is missing")


@reads(rb"F[012]\d{3,7} [\d:.]{15} +\d+ [^\s:]+:\d+\]")  # with F\d, every search takes a third longer
def read_fatal_record(record: Record, notes: Notes) -> Alarm | None:
    """`F... Check failed: ...`, and any frames that glog prints after it."""
    if record.thread is None:
        return None
    lines = [text_of(raw) for _, raw in islice(record.following(), _MOST_FRAMES)]
    frames = _frames_in(line for line in lines if line.lstrip().startswith("@"))
    message = text_of(record.message[:_LONGEST_LINE]).strip() or "a fatal record with no message"
    below = lines_below(record, record.line)
    if any(map(_DIAGNOSTIC.search, (message, *below[:3]))):  # NVRTC's log
        message = _joined([message, *below])
    return Alarm(record.line, "check", message, frames[::-1])


@reads(rb"terminate called (after|without|recursively)")
def read_terminate(record: Record, notes: Notes) -> Alarm:
    """`terminate called ...`, and the exception's text if a `what():` follows."""
    record.starts_at(max(record.message.find(b"terminate called"), 0))
    message = text_of(record.message[:_LONGEST_LINE]).strip()
    for line, raw in islice(record.following(), 3):
        if what := _WHAT.match(text_of(raw)):
            text, last_line = whole_message(what[1], record, line)
            notes.claim("error", record, last_line)
            return Alarm(record.line, "terminate", text or message)
    return Alarm(record.line, "terminate", message)


@reads(rb" Assertion `")
def read_assertion(record: Record, notes: Notes) -> Alarm | None:
    found = _ASSERTION.search(record.message)
    if not (found):
        return None
    return Alarm(record.line, "assertion", text_of(found[0][:_LONGEST_LINE]).strip())


@reads(rb"======== (Invalid|Uninitialized|Misaligned|Barrier|Illegal|Out-of-range|Error: Race) ")
def read_sanitizer(record: Record, notes: Notes) -> Alarm | None:
    """`========= Invalid __global__ read of size 4 bytes`, and below it `at <kernel>+0x1a0`."""
    if not (found := _SANITIZER.search(record.message)):
        return None
    fault = found[1][:_LONGEST_LINE]
    record.starts_at(found.start())
    lines = (fault, *(raw for _, raw in islice(record.following(), 2)))
    place = next(filter(None, map(_SANITIZER_PLACE.search, lines)), None)
    where = f" in {text_of(place[1])}" if place else ""
    what = text_of(fault.partition(b" at ")[0]).strip()
    return Alarm(record.line, "sanitizer", f"compute-sanitizer: {what}{where}")


@reads(rb"\(core dumped\)|\d Killed ")
def read_shells_report(record: Record, notes: Notes) -> Alarm | None:
    """What the shell says of a process that a signal ended. Paddle prints nothing of SIGKILL."""
    if record.thread is not None or not (found := _SHELL.search(record.message)):
        return None
    return Alarm(record.line, "signal", " ".join(text_of(found[1] or found[2]).split()))


@reads(rb"C\+\+ Traceback ")
def read_cpp_traceback(record: Record, notes: Notes) -> None:
    """Keeps its frames for the signal that may follow."""
    record.starts_at(max(record.message.find(b"C++ Traceback"), 0))
    lines = []
    for line, raw in islice(record.following(), _MOST_LINES_READ):
        lines.append(text_of(raw[:_LONGEST_LINE]))
        if _SUMMARY in lines[-1]:
            notes.frames[record.stream] = _frames_in(lines)
            notes.claim("frames", record, line + _MOST_FRAMES)
            return


@reads(rb"FatalError: `")
def read_crash(record: Record, notes: Notes) -> Crash | None:
    """``FatalError: `Segmentation fault` is detected by the operating system.``"""
    if not (found := _SIGNAL.search(record.message)):
        return None
    record.starts_at(found.start())
    frames = notes.frames.pop(record.stream, ()) if notes.is_claimed("frames", record) else ()
    pid = next(filter(None, (_PID.search(raw) for _, raw in islice(record.following(), 3))), None)
    return Crash(record.line, text_of(found[0][:_LONGEST_LINE]).strip(), frames, int(pid[1]) if pid else None)


def _frames_in(lines: Iterable[str]) -> tuple[str, ...]:
    frames = [found[1].rstrip()[:_LONGEST_FRAME] for found in map(_CPP_FRAME.match, lines) if found]
    return tuple(frames[-_MOST_FRAMES:])
