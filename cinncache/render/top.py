"""`top`."""

from cinncache.analysis.top import Top
from cinncache.model.entries import Entry, Kernel
from cinncache.render.layout import Cell, Table, columns, duration, paragraphs, remarks


def _launched(entry: Entry) -> list[Kernel]:
    return sorted(
        (kernel for kernel in entry.kernels if kernel.launches), key=lambda kernel: -(kernel.total_ns or 0)
    )


def share(result: Top, nanoseconds: int | None) -> float | None:
    return nanoseconds / result.kernel_ns if nanoseconds is not None and result.kernel_ns else None


def headline(result: Top) -> str:
    if result.kernel_ns is None or (
        result.entries and all(entry.total_ns is None for entry in result.entries)
    ):
        return "Launches of each host function; their time is unknown."
    own = sum(entry.total_ns or 0 for entry in result.entries)
    part = f"{share(result, own) or 0:.1%}"
    return f"CINN kernels take {duration(own)} of the {duration(result.kernel_ns)} of all kernels ({part})."


def text(result: Top) -> str:
    def row(item: Entry | Kernel, label: str) -> tuple[Cell, ...]:
        part = share(result, item.total_ns)
        time = duration(item.total_ns) if item.total_ns is not None else None
        return time, None if part is None else f"{part:.1%}", f"{item.launches:,}", label

    rows = []
    for entry in result.entries:
        rows.append(row(entry, entry.short_title))
        rows += [("", "", "", f"  {entry.description}")] if entry.description else []
        rows += [row(kernel, f"  {kernel.bucket}") for kernel in _launched(entry)]
    listing = Table(("time", "share", "launches", "entry, what it computes, and buckets"), rows)
    return paragraphs([headline(result)], columns(listing, (3,), (0, 1, 2)), remarks("hint", result.hints))


def table(result: Top) -> Table:
    """A row for each bucket that ran, so that the column of times adds up."""
    rows: list[tuple[Cell, ...]] = []
    for entry in result.entries:
        ops = " ".join(entry.ops or ())
        items: list[Entry | Kernel] = [*_launched(entry)]
        for item in items or [entry]:
            bucket = item.bucket if isinstance(item, Kernel) else None
            part = share(result, item.total_ns)
            rows.append((entry.title, bucket, item.launches, item.total_ns, part and round(part, 6), ops))
    return Table(("host_function", "bucket", "launches", "total_ns", "share", "ops"), rows)
