"""Time and memory on large bad inputs, each between two good records: `python -m benchmarks.bad_input`."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tabulate import tabulate

from benchmarks.timing import CINNCACHE, measure
from tests.groups import chain
from tests.logs import Log

MOST_MEBIBYTES = 1024
MEGABYTE = 10**6
OP = b'    (%1) = "pd_op.exp" (%0) {} : (tensor<f32>) -> tensor<f32>\n'
HEADER = b"I0610 09:00:00.000100  9 a.cc:1] "


def repeated(unit: bytes) -> Callable[[], bytes]:
    return lambda: unit * (MEGABYTE // len(unit))


# What opens it, about a megabyte of it, and how many of those.
CASES: dict[str, tuple[bytes, Callable[[], bytes], int]] = {
    "random bytes": (b"", lambda: os.urandom(MEGABYTE), 1000),
    "no newline": (b"", repeated(b"x"), 1000),
    "no newline, inside a record": (
        HEADER + b"Construct FusionInfo: FusionInfo - 1{\n",
        repeated(b"("),
        1000,
    ),
    "an IR dump that never closes": (b"IR after lowering = {\n", repeated(OP), 1000),
    "a kernel that never closes": (b"__global__\nvoid fn_a_kernel()\n{\n", repeated(b"  x = 1;\n"), 1000),
    "a traceback that never ends": (
        b"Traceback (most recent call last):\n",
        repeated(b"x" * 10**5 * 9 + b"\n"),
        1000,
    ),
    "nested brackets": (b'IR after lowering = {\n(%1) = "a.b" () {k:', repeated(b"[("), 3),
}


def main() -> int:
    first, last = Log(thread=1), Log(thread=2)
    first.program([chain("exp")])
    last.program([chain("sin")])
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (opening, megabyte, count) in CASES.items():
            with (path := Path(folder, "bad.log")).open("wb") as file:
                file.write(str(first).encode() + opening)
                file.writelines(megabyte() for _ in range(count))
                file.write(f"\n{last}".encode())
            got = measure([CINNCACHE, "list", path.name], Path(folder))
            kept = "fn_exp_" in got.output and "fn_sin_" in got.output
            rows.append(
                (
                    name,
                    round(path.stat().st_size / MEGABYTE),
                    round(got.seconds, 1),
                    round(got.mebibytes),
                    kept,
                )
            )
    print(tabulate(rows, ("input", "MB", "seconds", "MiB", "good records kept")))
    return int(not all(kept and mebibytes < MOST_MEBIBYTES for *_, mebibytes, kept in rows))


if __name__ == "__main__":
    sys.exit(main())
