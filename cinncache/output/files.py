"""The rules of `-o`: which file a command may replace."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import Literal

from cinncache.errors import Error, as_errors
from cinncache.safe_files import DIGEST_LINE, digests_match, holds_data, read_if_it_starts, write_whole

STDOUT = "-"
FileKind = Literal["report", "baseline", "reproducer"]
_STARTS: dict[FileKind, str] = {
    "report": "<!doctype html>\n",
    "baseline": "cinncache baseline ",
    "reproducer": '"""A fusion group of CINN, rebuilt from a log by cinncache ',
}
# Releases up to 0.3 wrote no digest. Their reports and baselines are known by their form.
_EARLY_REPORT = re.compile(r" - cinncache</title>\n.*read by cinncache 0\.[1-3]\.0<.*</html>\s*\Z", re.DOTALL)
_EARLY_BASELINE_LINE = re.compile(r"$|(?:model|total|remark|computation) |  [a-z%]")


@as_errors()
def save(
    path: str | os.PathLike[str] | None, text: str, kind: FileKind, inputs: Iterable[str], *, force: bool
) -> None:
    """Writes the text to the file, or for `-` to standard output. With no path it does nothing."""
    if path is None:
        return
    output = os.fspath(path)
    content = text.encode(errors="backslashreplace")
    if output == STDOUT:
        with suppress(BrokenPipeError):  # the reader has seen enough, as `head` does
            sys.stdout.flush()
            sys.stdout.buffer.write(content) if hasattr(sys.stdout, "buffer") else print(text, end="")
        return
    refuse_input(output, inputs)
    if holds_data(output) and not force and (reason := _reason_to_keep(output, kind)):
        raise Error(
            f"{output} {reason}, and was left untouched",
            "name another file with -o, or pass --force to replace it",
        )
    write_whole(output, content)


def refuse_input(output: str, inputs: Iterable[str]) -> None:
    """Raises Error if the output is one of these files, or an archive that holds one."""
    if output == STDOUT or not os.path.isfile(output):
        return
    for path in {str(path) for file in inputs for path in (file, *PurePath(file).parents)}:
        if os.path.exists(path) and os.path.samefile(path, output):
            raise Error(
                f"{output} is the catalog or an input of this command, and was left untouched",
                "name another file with -o; even --force does not replace this one",
            )


def _reason_to_keep(path: str, kind: FileKind) -> str | None:
    text = read_if_it_starts(path, _STARTS[kind])
    if text is None:
        return f"is not a {kind} of cinncache"
    if kind == "baseline":
        text = text.partition("\n")[2].rstrip().removesuffix("\nend")
    if DIGEST_LINE.search(text):
        if digests_match(text):
            return None
        return "has been edited since cinncache wrote it"
    if kind == "report" and _EARLY_REPORT.search(text):
        return None
    if kind == "baseline" and all(map(_EARLY_BASELINE_LINE.match, text.split("\n"))):
        return None
    return f"is not an unedited {kind} of cinncache"
