"""What a file's name says: the name of its build or model, and whether it holds secrets.

`paddle.distributed.launch` copies the whole environment to some of its files.
"""

import os
import re
from collections.abc import Sequence

from cinncache.readers.logs.files import STDIN

_KNOWN = (
    "log|txt|out|err|stdout|stderr|md|cu|hip|csv|tsv|json|jsonl|paddle_trace|sqlite|sqlite3|ipynb|tar|tgz|zip"
)
# A number after a known extension is that of a rotated part.
_EXTENSIONS = re.compile(rf"(?i)(?<=.)(?:(?:\.(?:{_KNOWN}))+(?:\.[0-9]{{1,3}})?)?(?:\.(?:gz|xz|bz2|zst))?$")
_OF_ONE_RUN = re.compile(
    r"(?i)(?:worker|rank|node|gpu|host|pod|default|launch|run|log|std|out|err)+\w{0,3}(?:[-_.].*|\d*)"
)
# `workerlog.3`, `rank3.err` or `rank_3/stderr.log`. The number in `rank3.log.1` is that of a rotated part.
_RANK = re.compile(
    r"(?i)(.*(?<![a-z])(?:worker(?:log)?|rank|trainer)[-_.]?)([0-9]{1,6})([^0-9/]*(?:/[^0-9/]*)?)"
)
_SECRET_NAME = re.compile(r"(?:envlog\.(?:init\.)?\d+|backup_env\.\d+\.json)(?:\.(?:gz|xz|bz2|zst))?")
SECRETS_START = b"environ({"  # of `<job>.<pod>.log`, whose name a user's own log may have too
SECRETS_REMARK = "a launcher's copy of the environment, which is never read"


def without_extensions(name: str) -> str:
    """Drops only the known ones, so that `net.fp16.log` and `net.fp32.log` keep different names."""
    return _EXTENSIONS.sub("", name, count=1)


def model_names(labels: Sequence[str], folder: str | None, build: str) -> list[str]:
    """The model of each input. Without the `folder` that was named, it is the one that they all lie in."""
    paths = [os.path.abspath(label) for label in labels]
    root = os.path.abspath(folder) if folder else os.path.commonpath([os.path.dirname(p) for p in paths])
    if not folder and os.path.basename(os.path.dirname(root)) == build:  # a suite of one model
        root = os.path.dirname(root)
    names = []
    for path in paths:
        first, _, rest = os.path.relpath(path, root).partition(os.sep)
        is_archive = re.search(r"\.(?:tar(?:\.\w+)?|tgz|zip)$", first)
        names.append(first if rest and not is_archive else without_extensions(first))
    return names


def looks_like_suite(names: Sequence[str]) -> bool:
    """Whether logs of these names are of several models, and not of one run's ranks."""
    return len({name for name in names if not _OF_ONE_RUN.fullmatch(name)}) > 1


def rank_in(path: str) -> tuple[str, int, str] | None:
    """For the log of a rank: the path before its number, the number, and the rest less any compression."""
    found = _RANK.fullmatch(re.sub(r"\.(?:gz|xz|bz2|zst)$", "", path))
    return (found[1], int(found[2]), found[3]) if found else None


def printable(path: str) -> str:
    """The path as text that is safe to store and to show on one line."""
    if path == STDIN:
        return "<stdin>"
    return os.fsencode(path).decode(errors="backslashreplace").replace("\n", "\\n")


def build_name(path: str) -> str:
    """The path's last part, less its known extensions."""
    if path == STDIN:
        return "stdin"
    name = printable(os.path.basename(os.path.abspath(path))) or "root"
    return (name if os.path.isdir(path) else without_extensions(name)).lstrip("@")


def has_secret_name(path: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(os.path.basename(path)))
