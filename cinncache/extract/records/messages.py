"""Readers for records of one line, each made from a pattern."""

import re
from collections.abc import Callable

from cinncache.extract import facts
from cinncache.extract.notes import Notes, text_of
from cinncache.extract.run_facts import Extracted, InterpreterCreated, KernelRun, NextOp
from cinncache.logs import glog
from cinncache.logs.records import Record
from cinncache.settings import Setting

Reader = Callable[[Record, Notes], Extracted | list[Extracted] | None]


def one_line(pattern: str, make: Callable[..., Extracted], what: str | None = None) -> Reader:
    """A reader that calls `make(line, *groups)`. With `what`, a record that does not match is a warning."""
    compiled = re.compile(pattern, re.ASCII)

    def read(record: Record, notes: Notes) -> Extracted | None:
        if found := compiled.search(text_of(record.message)):
            return make(record.line, *found.groups())
        if what:
            notes.malformed(record, what)
        return None

    return read


def ends_in_name(pattern: str, make: Callable[..., Extracted], what: str) -> Reader:
    """As `one_line`, for a record whose last word could be cut and still look whole."""
    read_whole = one_line(pattern, make, what)

    def read(record: Record, notes: Notes) -> Extracted | list[Extracted] | None:
        if record.may_be_wrapped() or record.ends_file:
            notes.malformed(record, what)
        elif fact := read_whole(record, notes):
            return fact
        return facts.Unreadable(record.line) if record.thread and make is not facts.Launch else None

    return read


read_hash_key = ends_in_name(r"hashKey is (\d{1,20})\s*$", facts.HashKey, "hashKey")
read_func_name = ends_in_name(r"FuncName is (\S+)\s*$", facts.FuncName, "FuncName")
read_batch = one_line(
    r"Found (\d{1,9}) new groups parsed from (\d{1,9}) ",
    lambda line, new, walked: facts.Batch(line, int(new), int(walked)),
    "Found",
)
read_disk_hit = one_line(r"^Successfully loaded metadata", facts.DiskHit)
read_group_count = one_line(
    r"lowering : \*+\[ (\d{1,9}) \]", lambda line, groups: facts.GroupCount(line, int(groups))
)
read_compile_time = one_line(
    r"program: \*+ \[ (\d{1,9}(?:\.\d+)?) \]",
    lambda line, seconds: facts.CompileTime(line, float(seconds) if "." in seconds else int(seconds)),
)
read_module_end = one_line("", facts.ModuleEnd)
read_checks_enabled = one_line("", facts.ChecksEnabled)
read_dump_path = one_line(r'into file: "([^"]+)"', facts.DumpPath)
read_launch = ends_in_name(r"Start Run: (fn_\S+)", facts.Launch, "Start Run")
read_launcher_start = one_line("", lambda line: facts.LauncherNote(line, None))
read_failed_rank = one_line(
    r"Container rank (\d{1,9}) ", lambda line, rank: facts.LauncherNote(line, int(rank))
)
read_start = one_line(
    r"(Compiling subgraph|Init commandline|NOTE: device: \d+, GPU Compute)",
    lambda line, marker: facts.Start(line, marker, decisive=True),
)
read_interpreter = one_line(r"^PirInterpreter\(\): ", InterpreterCreated)
_read_next_op = one_line(
    r"\[(\d{1,9})\], op id: (\d{1,18})", lambda line, index, op_id: NextOp(line, int(index), int(op_id))
)
read_kernel_run = one_line(
    r"run (\S+): thread_id=(\w+), backend=([^\s,]+)(?:, use_cudnn=(true|false), stream=(\w+))?",
    lambda _, op, thread, place, cudnn, stream: KernelRun(
        op, place, cudnn and cudnn == "true", thread, stream
    ),
)


def read_next_op(record: Record, notes: Notes) -> Extracted | list[Extracted] | None:
    notes.settings |= {Setting.TRACE_MODE, Setting.PARAMETERS}
    return _read_next_op(record, notes)


def read_glog_start(record: Record, notes: Notes) -> facts.Start | None:
    """glog's own warning, which has no header and comes just before a process's first record."""
    record.starts_at(record.message.find(b"WARNING: Logging"))
    first = glog.HEADER.search(record.next_line())
    return facts.Start(record.line, facts.GLOG_START, decisive=False, thread=int(first[2])) if first else None


def read_executor_start(record: Record, notes: Notes) -> facts.Start:
    """`New Executor is Running`, printed once by each of several call sites."""
    return facts.Start(record.line, f"{facts.EXECUTOR_START} {record.site}", decisive=False)
