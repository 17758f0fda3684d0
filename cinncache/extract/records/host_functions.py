"""Reader for a host function as `[CUDA] host module:` prints it, in a log or pasted alone.

function fn_a_ (kernel_args, kernel_args_num, kernel_stream)
{
  if (<predicate>) {
    cinn_call_cuda_kernel(<kernel>, kernel_args, kernel_args_num, <grid>, <block>, <shared>, kernel_stream)
  } else { ... }
}
"""

import re
from itertools import chain, islice

from cinncache.extract.facts import KernelCode, Module
from cinncache.extract.notes import Notes, text_of
from cinncache.logs import glog
from cinncache.logs.records import Record
from cinncache.names.predicates import to_python
from cinncache.names.sizes import parse_size
from cinncache.pir.brackets import PirSyntaxError, read_list

_MAX_LINES = 5000
_START = re.compile(rb"function \w+ \(kernel_args, kernel_args_num, kernel_stream\)|cinn_call_\w+_kernel\(")
_CALL = re.compile(r"cinn_call_\w+_kernel(?=\(fn_\w*_kernel,)")


def read_host_function(record: Record, notes: Notes) -> Module | None:
    """Its kernels in source order, which is the reverse of the order in which it tests them."""
    start = _START.search(record.message)
    if not start or notes.is_claimed("host function", record):
        return None
    has_heading = start[0].startswith(b"function")
    record.starts_at(start.start() if has_heading else len(record.message[: start.start()].rstrip()))
    kernels: list[KernelCode] = []
    depth = branches = 0
    closed = False
    for line, raw in chain([(record.line, record.message)], islice(record.following(), _MAX_LINES)):
        if line > record.line and (glog.HEADER_END.search(raw) or raw.lstrip().startswith(b"function ")):
            break
        notes.claim("host function", record, line)
        text = text_of(raw).strip()
        branches += text.startswith("if (")
        if kernel := _read_call(line, text):
            kernels.append(kernel)
        depth += text.count("{") - text.count("}")
        if closed := has_heading and depth == 0 and text == "}":
            break
    complete = closed and branches in (0, len(kernels))
    return Module(record.line, tuple(reversed(kernels)), complete, is_host=True) if kernels else None


def _read_call(line: int, text: str) -> KernelCode | None:
    call = _CALL.search(text)
    try:
        arguments = read_list(text, call.end())[0] if call else []
    except PirSyntaxError:
        return None
    if len(arguments) < 9:
        return None
    sizes = [parse_size(argument) for argument in arguments[3:9]]
    spelled = tuple(to_python(size) for size in sizes if size is not None)
    grid, block = (spelled[:3], spelled[3:]) if len(spelled) == 6 else (None, None)
    return KernelCode(line, arguments[0], None, grid, block)
