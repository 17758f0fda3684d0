"""The records of a failed op, and Python's tracebacks."""

import re
from itertools import islice

from msgspec import Struct

from cinncache.readers.facts import Fact, Notes, reads, reads_line, text_of
from cinncache.readers.logs.records import Record
from cinncache.readers.records.crashes import Alarm, whole_message

_MAX_TRACEBACK_LINES = 2000
_MAX_MESSAGE_BYTES = 20_000
# The second form is for names that do not come from CINN; `%s` and `{name}` are quoted source code.
_CHECK = re.compile(
    r"Accuracy check failed, kernel name (?:(fn_\w*)(?![^\s,.)\\\"'`])|([^\s,%{\"'][^\s,]*))"
    r"(?:, res index ([0-9]{1,19}))?"
)
_SENTENCE = re.compile(rb"(?:\b\w{1,40}Error: )?(?:\(\w{1,40}\) )?Accuracy check failed, kernel")
_REST_OF_NAME = re.compile(r"[\w, ]+")
_ENDS_A_NAME = re.compile(r"(?:\w*_\d*|\d*)(?:, res index \d+)?|[a-z ]*\d+")
_SPLICED_REST = re.compile(rb"\w*, res index|\w*_\d*\s*$")
_HEADING = re.compile(rb"(?:C\+\+ )?Traceback \(most recent call last\):")
_FRAME = re.compile(r'\s*File "([^"]*)", line ([0-9]+)')
_PADDLE_ERROR = re.compile(r"\s*(?:\w+Error: (?!In \w+ code:)\S|\([A-Z]\w+\) [A-Z])")
_OPENS_USER_CODE = re.compile(r"\s*\w+Error:(?: In \w+ code:| *$)")
_EAGER_ERROR = re.compile(r"\w+: \(\w+\) ")
_OTHER_EXCEPTION = re.compile(
    r"[\w.]+(?:Error|Exception|Interrupt|Exit)\b|(?:\w+\.)*[A-Z][a-z]+[A-Z]\w*(?:: |$)"
)
_FROM_COMPILER = re.compile(r"Parallel compile |NVRTC compilation failed")
_HANDLED = b"During handling of the above exception"
_LIBRARY = re.compile(r"(?:site|dist)-packages|/lib/python[0-9.]*/|^<")


class Mismatch(Fact, frozen=True, tag="mismatch"):
    """The first element at which an accuracy check's operands differ, as printed."""

    actual: str
    expected: str
    index: int


class InstructionFailed(Fact, frozen=True, tag="instruction failed"):
    instruction: int | None
    origin_id: int | None
    name: str


class Raised(Fact, frozen=True, tag="raised"):
    """An error's text, in a record or at the end of a Python traceback."""

    message: str
    in_traceback: bool
    check: str | None  # the group that a failed accuracy check names
    index: int | None
    python_line: str | None = None
    may_be_cut: bool = False  # the file ends in the check's name


reads_line(
    rb"Accuracy check failed between",
    r"failed between ?(\S+) and (\S+) at index= ?(\d{1,19})",
    lambda line, actual, expected, index: Mismatch(line, actual, expected, int(index)),
    "mismatch",
)
reads_line(
    rb"\] Instruction OP id: ",
    r"OP id: (\d{1,9}), Ir OP id(?:: (\d{1,18})| is null), (\S+) raises an",
    lambda line, index, origin_id, name: InstructionFailed(
        line, int(index), origin_id and int(origin_id), name
    ),
    "failed instruction",
)
reads_line(
    rb" raises an (EnforceNotMet )?exception",
    r"^(\S+) raises an",
    lambda line, name: InstructionFailed(line, None, None, name),
)


def _raised(
    line: int, message: str, record: Record, *, in_traceback: bool, frame: str | None = None
) -> Raised:
    message = message.strip()
    check = _CHECK.search(message)
    rest = _wrapped_rest(record, line) if check and check.end() == len(message) else None
    if rest:
        message += rest
        check = _CHECK.search(message)
    name = (check[1] or check[2]) if check else None
    index = int(check[3]) if check and check[3] else None
    is_open = record.ends_file_at(line) or (not rest and record.is_full_width(line))
    may_be_cut = bool(name and message.endswith(name)) and is_open
    if check and index is None:  # other text may have landed in the name, before its `, res index`
        below = islice((raw for number, raw in record.following() if number > line), 3)
        may_be_cut |= "res index" in message or any(_SPLICED_REST.match(raw) for raw in below)
    return Raised(line, message, in_traceback, name, index, frame, may_be_cut)


def _wrapped_rest(record: Record, line: int) -> str | None:
    """The end of a check's name, if a terminal broke the line: all up to its hint, if one follows."""
    rest = ""
    for raw in islice((raw for number, raw in record.following() if number > line), 50):
        text = text_of(raw)
        if text.lstrip().startswith("[Hint:"):
            if not rest.strip() or _ENDS_A_NAME.fullmatch(rest.rstrip()):
                return rest.rstrip()
            return None
        if not _REST_OF_NAME.fullmatch(text):
            break
        rest += text
    return None


@reads(rb"Accuracy check failed, kernel name|op_call_stack")
def read_error(record: Record, notes: Notes) -> Raised | None:
    """An error logged by `op_call_stack.cc`, or a failed check's sentence wherever it stands."""
    if notes.is_claimed("error", record):
        return None
    notes.claim("error", record, record.line)
    if sentence := _SENTENCE.search(record.message):
        record.starts_at(sentence.start())
    message = text_of(record.message[:_MAX_MESSAGE_BYTES])
    raised = _raised(record.line, message, record, in_traceback=False)
    if raised.check or (record.thread is not None and _PADDLE_ERROR.match(message)):
        return raised
    return None


@reads(rb"During handling of the above|The above exception was the|Exception ignored ")
def read_chain_note(record: Record, notes: Notes) -> None:
    """What Python says between two tracebacks, or above one that it ignores."""
    is_ignored = b"Exception ignored" in record.message
    notes.claim("ignored" if is_ignored else "chained", record, record.line + (1 if is_ignored else 4))


@reads(rb"Traceback \(most recent call last\):")
def read_traceback(record: Record, notes: Notes) -> Raised | Alarm | None:
    """A Python traceback. It ends in the error of one of Paddle's ops, of the compiler, or of Python code."""
    heading = _HEADING.search(record.message)
    if not heading or heading[0].startswith(b"C++") or notes.is_claimed("ignored", record):
        return None
    record.starts_at(heading.start())
    end = _end_of_traceback(record)
    if not end:
        return None
    is_chained = notes.is_claimed("chained", record)
    if end.in_compiler or _FROM_COMPILER.search(end.text):
        message, last_line = whole_message(end.text, record, end.line)
        notes.claim("error", record, last_line)
        return Alarm(end.line, "compile", message, (), end.python_line, is_chained)
    if _PADDLE_ERROR.match(end.text):
        error = _raised(end.line, end.text, record, in_traceback=True, frame=end.python_line)
        if end.in_user_code or error.check or _EAGER_ERROR.match(error.message):
            notes.claim("error", record, error.line)
            return error
    below = islice((raw for line, raw in record.following() if line > end.line), 3)
    if not end.has_frames or any(_HANDLED in raw for raw in below):
        return None
    return Alarm(end.line, "exception", end.text.strip(), (), end.python_line, is_chained)


class _End(Struct, frozen=True):
    """The line of a traceback that names its exception, and what the frames above it showed."""

    line: int
    text: str
    python_line: str | None
    has_frames: bool
    in_user_code: bool  # Paddle rewrote the traceback, as it does under to_static
    in_compiler: bool


def _end_of_traceback(record: Record) -> _End | None:
    place = code = end = None
    previous = ""
    has_frames = in_user_code = in_own_frame = in_compiler = False
    for line, raw in islice(record.following(), _MAX_TRACEBACK_LINES):
        text = text_of(raw[:_MAX_MESSAGE_BYTES])
        in_compiler |= "apply_cinn_pass" in text and text[:1].isspace()
        if frame := _FRAME.match(text):
            has_frames = True
            if in_own_frame := not _LIBRARY.search(frame[1]):
                place, code = f"{frame[1]}:{frame[2]}", None
        elif text.startswith("Traceback (most"):
            break
        elif (
            (is_last := _PADDLE_ERROR.match(text))
            or _OPENS_USER_CODE.match(text)
            or (is_last := None if in_user_code else _OTHER_EXCEPTION.match(text))
        ):
            python_line = f"{place}: {code}" if code else place
            end = _End(line, text, python_line, has_frames, in_user_code, in_compiler)
            if is_last:
                break
            in_user_code, in_own_frame = True, False
        elif in_own_frame and text.endswith("<--- HERE"):  # to_static quotes the lines around it too
            code = previous.strip()
        elif in_own_frame and _FRAME.match(previous) and text[:1].isspace():
            code = text.strip()
        previous = text
    return end
