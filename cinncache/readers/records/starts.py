"""The records with which a process or a launcher begins."""

from cinncache.readers.facts import Event, Fact, Notes, reads, reads_line
from cinncache.readers.logs import glog
from cinncache.readers.logs.records import Record

# Markers of a Start.
GLOG_START = "glog"
CINN_START = "Compiling subgraph"
EXECUTOR_START = "executor"  # and then the call site


class Start(Event, frozen=True, tag="start"):
    """A message that a process prints once.

    A second one on the same thread is a new process only if it is `decisive`.
    """

    marker: str
    decisive: bool
    thread: int | None = None  # for a message without a header of its own


class LauncherNote(Fact, frozen=True, tag="launcher note"):
    """`paddle.distributed.launch` started its ranks, or is about to quote a failed one's log."""

    failed_rank: int | None


reads_line(rb" Run Pod: ", "", lambda line: LauncherNote(line, None))
reads_line(
    rb"Container rank \d+ status failed",
    r"Container rank (\d{1,9}) ",
    lambda line, rank: LauncherNote(line, int(rank)),
)
reads_line(
    rb"Compiling subgraph with CINN|Init commandline|, GPU Compute Capability",
    r"(Compiling subgraph|Init commandline|NOTE: device: \d+, GPU Compute)",
    lambda line, marker: Start(line, marker, decisive=True),
)


@reads(glog.FIRST_WORDS)
def read_glog_start(record: Record, notes: Notes) -> Start | None:
    """glog's own warning, which has no header and comes just before a process's first record."""
    record.starts_at(record.message.find(b"WARNING: Logging"))
    first = glog.HEADER.search(record.next_line())
    if not (first):
        return None
    return Start(record.line, GLOG_START, decisive=False, thread=int(first[2]))


@reads(rb"New Executor is Running")
def read_executor_start(record: Record, notes: Notes) -> Start:
    """`New Executor is Running`, printed once by each of several call sites."""
    return Start(record.line, f"{EXECUTOR_START} {record.site}", decisive=False)
