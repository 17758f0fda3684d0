"""Which files are the parts of one rotated log."""

import re
from collections import defaultdict

from cinncache.logs import glog
from cinncache.logs.files import File, head_of

_HEAD_BYTES = 64 << 10
# `train.log.2.gz` is older than `train.log.1`, and `train.log-20260102` than `train.log`.
_PART = re.compile(
    r"(.*?)(?:\.([0-9]{1,3})|[-._]([0-9]{4}-?[0-9]{2}-?[0-9]{2}[-_T0-9]*))?(?:\.(?:gz|xz|bz2|zst))?", re.S
)


def join_rotated(files: list[File]) -> list[tuple[File, ...]]:
    """Each log's parts, the oldest first. Ranks are numbered in the same way, so names are not enough."""
    families: defaultdict[str, list[tuple[tuple[int, str], File]]] = defaultdict(list)
    for file in files:
        found = _PART.fullmatch(file.path)
        stem, number, date = found.groups() if found else (file.path, None, None)
        families[stem].append(((-int(number) if number else 1, date or "~"), file))
    logs: list[tuple[File, ...]] = []
    for stem, family in families.items():
        ages = {age for age, _ in family}
        has_ranks = (0, "~") in ages or stem.endswith("workerlog")
        if len(family) == 1 or has_ranks or len(ages) < len(family):
            logs += [(file,) for _, file in family]
        else:
            logs += _chains([file for _, file in sorted(family, key=lambda pair: pair[0])])
    position = {file.path: number for number, file in enumerate(files)}
    return sorted(logs, key=lambda parts: position[parts[0].path])


def _chains(files: list[File]) -> list[tuple[File, ...]]:
    """A part continues the one before if its first record is later, and is not the first of a process."""
    chains: list[tuple[File, ...]] = []
    earlier = b""
    for file in files:
        head = head_of(file, _HEAD_BYTES) or b""
        header = glog.HEADER.search(head)
        time = header[1] if header else None
        is_later = not time or time > earlier or (earlier.startswith(b"12") and time.startswith(b"01"))
        if chains and is_later and glog.FIRST_WORDS not in head[: header.start() if header else 0]:
            chains[-1] += (file,)
        else:
            chains.append((file,))
        earlier = time or earlier
    return chains
