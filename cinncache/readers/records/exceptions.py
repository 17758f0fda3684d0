"""The records of a failed op, and Python's exceptions: in a traceback, in pytest's report, or alone."""

import re
from itertools import islice, takewhile

from msgspec import Struct

from cinncache.readers.facts import Fact, Notes, reads, reads_line, text_of
from cinncache.readers.logs.records import Record
from cinncache.readers.records.crashes import Alarm, AlarmForm, lines_below, whole_message

_MAX_TRACEBACK_LINES = 2000
_MAX_MESSAGE_BYTES = 20_000
_MOST_LINES_WITHOUT_FRAMES = 20
_MOST_TEXT_LINES = 8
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
_FROM_COMPILER = re.compile(
    r"Parallel compile |NVRTC compilation failed|\(at \S*paddle/cinn/(?!runtime/)|op \[cinn_op\.\w+\] kernel"
)
_TYPES = (
    "InvalidArgument|NotFound|OutOfRange|AlreadyExists|ResourceExhausted|PreconditionNotMet|InvalidType"
    "|PermissionDenied|ExecutionTimeout|Unimplemented|Unavailable|Fatal|External"
)
# As Python shows one of Paddle's errors, and as its C++ does.
PADDLE_ERROR = re.compile(rf"\b(?:{_TYPES})(?:Error:|\))")
_ALONE = re.compile(rf"\b(?:(\w+Error: \((?:{_TYPES})\) )|(?:{_TYPES})Error: )".encode())
_IS_QUOTED = re.compile(rb"[\"'`#]|\braise |\bexcept |(?:FAILED|ERROR) \S+.* - |(?:^|\s)E {3}")
_TEST_ERROR = re.compile(rb"(?:^|(?<=\s))E {3,}(?=assert |Failed: |[\w.]*(?:Error|Exception|Exit)(?::|\s*$))")
_TEST_SUMMARY = re.compile(rb"(?:^|(?<=\s))FAILED (\S+\.py::\S+)(?: - (.*))?$")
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
    if not heading or heading[0].startswith(b"C++"):
        return None
    record.starts_at(heading.start())
    end = _end_of_traceback(record)
    if not end or (not end.has_frames and end.line - record.line > _MOST_LINES_WITHOUT_FRAMES):
        return None
    is_chained = notes.is_claimed("chained", record)
    message, last_line = whole_message(end.text, record, end.line)
    notes.claim("exception", record, last_line)
    if notes.is_claimed("ignored", record):
        return None
    if end.in_compiler or _FROM_COMPILER.search(end.text) or _is_compilers(message):
        notes.claim("error", record, last_line)
        return Alarm(end.line, "compile", message, (), end.python_line, is_chained)
    if _PADDLE_ERROR.match(end.text):
        error = _raised(end.line, end.text, record, in_traceback=True, frame=end.python_line)
        if end.in_user_code or error.check or _EAGER_ERROR.match(error.message):
            notes.claim("error", record, error.line)
            return error
    below = islice((raw for line, raw in record.following() if line > end.line), 3)
    if any(_HANDLED in raw for raw in below):
        return None
    text = end.text.strip()
    if text.endswith(":"):  # its text starts with a newline, as that of numpy's assertions does
        text = _one_message([text, *lines_below(record, end.line)])
    return Alarm(end.line, "exception", text, (), end.python_line, is_chained)


def _is_compilers(message: str) -> bool:
    return bool(_PADDLE_ERROR.match(message) and _FROM_COMPILER.search(message))


def _one_message(lines: list[str]) -> str:
    """Its first line is never only the exception's type, if there is more."""
    first, *rest = [line.strip() for line in lines if line.strip()][:_MOST_TEXT_LINES]
    if first.endswith(":") and rest:
        first += f" {rest.pop(0)}"
    return "\n".join([first, *rest])


@reads(rb"Error: \([A-Z]|(Argument|Found|Range|Met|Unimplemented|Unavailable|Fatal|External)Error: ")
def read_exception_alone(record: Record, notes: Notes) -> Alarm | None:
    """The last line of one of Paddle's exceptions, pasted without its traceback or its header."""
    found = _ALONE.search(record.message)
    is_read = notes.is_claimed("error", record) or notes.is_claimed("exception", record)
    if (
        not found
        or is_read
        or record.thread is not None
        or _IS_QUOTED.search(record.message, 0, found.start())
    ):
        return None
    if _SENTENCE.search(record.message):
        return None
    record.starts_at(found.start())
    message, last_line = whole_message(text_of(record.message[:_MAX_MESSAGE_BYTES]), record)
    form: AlarmForm = "compile" if _FROM_COMPILER.search(message) else "exception"
    if form != "compile" and not found[1]:  # the further lines of a record have this form too
        return None
    notes.claim("error", record, last_line)
    return Alarm(record.line, form, message)


@reads(rb"E {3,12}[A-Za-z]")
def read_test_failure(record: Record, notes: Notes) -> Alarm | None:
    """`E   ValueError: ...`: pytest's print of an exception, with an `E` before each line."""
    found = _TEST_ERROR.search(record.message)
    if not found or record.thread is not None or notes.is_claimed("exception", record):
        return None
    record.starts_at(found.start())
    later = islice(record.following(), _MAX_TRACEBACK_LINES)
    rest = [raw for _, raw in takewhile(lambda pair: pair[1][:2] in (b"E", b"E "), later)]
    lines = [text_of(raw[1:_MAX_MESSAGE_BYTES]) for raw in (record.message, *rest)]
    notes.claim("exception", record, record.line + len(rest))
    if any(map(_CHECK.search, lines)):  # `read_error` takes that line
        return None
    notes.claim("error", record, record.line + len(rest))
    below = islice((raw for line, raw in record.following() if line > record.line + len(rest)), 5)
    if any(_HANDLED in raw for raw in below):
        return None
    # Under to_static, the user's frames come first.
    start = next((at for at, line in enumerate(lines) if PADDLE_ERROR.search(line)), 0)
    return Alarm(record.line, "test", _one_message(lines[start:]))


@reads(rb"FAILED \S+\.py::")
def read_test_summary(record: Record, notes: Notes) -> Alarm | None:
    """`FAILED test_a.py::test_b - ValueError: ...`, which is all that `pytest --tb=no` prints."""
    found = _TEST_SUMMARY.search(record.message.rstrip())
    if not found or notes.has_read("exception", record):
        return None
    name, text = text_of(found[1][:_MAX_MESSAGE_BYTES]), text_of((found[2] or b"")[:_MAX_MESSAGE_BYTES])
    return Alarm(record.line, "test", text or f"{name} failed")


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
