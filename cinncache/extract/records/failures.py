"""Readers for a failure's records and for the Python traceback that ends it."""

import re
from itertools import islice

from cinncache.extract.notes import Notes, text_of
from cinncache.extract.records.messages import one_line
from cinncache.extract.run_facts import Crash, InstructionFailed, Mismatch, Raised
from cinncache.logs.records import Record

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
_HEADING = re.compile(rb"(?:C\+\+ )?Traceback \(most recent call last\):")
_FRAME = re.compile(r'\s*File "([^"]*)", line ([0-9]+)')
_PADDLE_ERROR = re.compile(r"\s*(?:\w+Error: (?!In \w+ code:)\S|\([A-Z]\w+\) [A-Z])")
_OPENS_USER_CODE = re.compile(r"\s*\w+Error:(?: In \w+ code:| *$)")
_EAGER_ERROR = re.compile(r"\w+: \(\w+\) ")
_OTHER_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception|Interrupt|Exit)\b")
_LIBRARY = re.compile(r"(?:site|dist)-packages|/lib/python[0-9.]*/|^<")

read_mismatch = one_line(
    r"failed between ?(\S+) and (\S+) at index= ?(\d{1,19})",
    lambda line, actual, expected, index: Mismatch(line, actual, expected, int(index)),
    "mismatch",
)
read_instruction_failed = one_line(
    r"OP id: (\d{1,9}), Ir OP id(?:: (\d{1,18})| is null), (\S+) raises an",
    lambda line, index, origin_id, name: InstructionFailed(
        line, int(index), origin_id and int(origin_id), name
    ),
    "failed instruction",
)
read_bare_instruction_failed = one_line(
    r"^(\S+) raises an", lambda line, name: InstructionFailed(line, None, None, name)
)
read_crash = one_line(r"(FatalError: `.*)", Crash)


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
    return Raised(line, message, in_traceback, name, index, frame, may_be_cut)


def _wrapped_rest(record: Record, line: int) -> str | None:
    """The end of a check's name, if a terminal broke the line: all up to its hint, if one follows."""
    rest = ""
    for raw in islice((raw for number, raw in record.following() if number > line), 50):
        text = text_of(raw)
        if text.lstrip().startswith("[Hint:"):
            return rest.rstrip() if not rest.strip() or _ENDS_A_NAME.fullmatch(rest.rstrip()) else None
        if not _REST_OF_NAME.fullmatch(text):
            break
        rest += text
    return None


def read_error(record: Record, notes: Notes) -> Raised | None:
    """An error logged by `op_call_stack.cc`, or a failed check's sentence wherever it stands."""
    if notes.is_claimed("error", record):
        return None
    notes.claim("error", record, record.line)
    if sentence := _SENTENCE.search(record.message):
        record.starts_at(sentence.start())
    message = text_of(record.message[:_MAX_MESSAGE_BYTES])
    raised = _raised(record.line, message, record, in_traceback=False)
    return raised if raised.check or (record.thread is not None and _PADDLE_ERROR.match(message)) else None


def read_traceback(record: Record, notes: Notes) -> Raised | None:
    """A Python traceback that ends in the error of one of Paddle's ops."""
    heading = _HEADING.search(record.message)
    if not heading or heading[0].startswith(b"C++"):
        return None
    record.starts_at(heading.start())
    place = code = error = None
    previous = ""
    in_user_code = in_own_frame = False
    for line, raw in islice(record.following(), _MAX_TRACEBACK_LINES):
        text = text_of(raw[:_MAX_MESSAGE_BYTES])
        if frame := _FRAME.match(text):
            if in_own_frame := not _LIBRARY.search(frame[1]):
                place, code = f"{frame[1]}:{frame[2]}", None
        elif _PADDLE_ERROR.match(text):
            python_line = f"{place}: {code}" if code else place
            error = _raised(line, text, record, in_traceback=True, frame=python_line)
            break
        elif _OPENS_USER_CODE.match(text):
            in_user_code, in_own_frame = True, False
        elif text.startswith("Traceback (most") or (not in_user_code and _OTHER_EXCEPTION.match(text)):
            break
        elif in_own_frame and text.endswith("<--- HERE"):  # to_static quotes the lines round it too
            code = previous.strip()
        elif in_own_frame and _FRAME.match(previous) and text[:1].isspace():
            code = text.strip()
        previous = text
    if not error or not (in_user_code or error.check or _EAGER_ERROR.match(error.message)):
        return None
    notes.claim("error", record, error.line)
    return error
