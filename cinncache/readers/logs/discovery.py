"""The files under the paths that a user names, with the parts of a rotated log joined."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack

from msgspec import Struct
from msgspec.structs import replace

from cinncache.errors import Error
from cinncache.readers.logs import glog
from cinncache.readers.logs.files import STDIN, File, head_of, open_archive

_HEAD_BYTES = 64 << 10
# `train.log.2.gz` is older than `train.log.1`, and `train.log-20260102` than `train.log`.
_PART = re.compile(
    r"(.*?)(?:\.([0-9]{1,3})|[-._]([0-9]{4}-?[0-9]{2}-?[0-9]{2}[-_T0-9]*))?(?:\.(?:gz|xz|bz2|zst))?", re.S
)


class Found(Struct, frozen=True):
    """A file, the parts of a rotated log, or a folder that is read as a whole."""

    path: str
    files: tuple[File, ...]
    named: bool  # by the user, rather than met in a folder
    is_folder: bool = False

    @property
    def size(self) -> int:
        return 0 if self.is_folder else sum(file.size for file in self.files)

    @property
    def can_reopen(self) -> bool:
        """Whether another process can read it. A pipe or an open archive is ours alone."""
        return bool(self.size) and not any(file.open_member for file in self.files)


class Discovery:
    """A folder whose file names satisfy `is_unit` is found whole.

    Hidden names, pipes and devices inside a folder are passed over, and no folder is entered twice.
    """

    def __init__(self, is_unit: Callable[[Collection[str]], bool], stack: ExitStack) -> None:
        self.passed_over = 0
        self.damaged: dict[str, str] = {}  # archives whose end could not be read, and why
        self._is_unit, self._stack = is_unit, stack
        self._entered: set[str] = set()

    def find(self, paths: Sequence[str]) -> list[Found]:
        """What to read, in a fixed order."""
        found: list[Found] = []
        named: list[File] = []
        for path in dict.fromkeys(paths):
            if path != STDIN and not os.path.exists(path):
                raise Error(f"{path} does not exist")
            file = File(path, 0 if path == STDIN else os.path.getsize(path))
            if path != STDIN and os.path.isdir(path):
                found += self._walk(path)
            elif path != STDIN and (archive := open_archive(file, self._stack)):
                found += self._by_folder(archive.files)
                if archive.damage:
                    self.damaged[path] = archive.damage
            else:
                named.append(file)
        return [Found(parts[-1].path, parts, named=True) for parts in join_rotated(named)] + found

    def find_at_first_level(self, folder: str) -> list[Found]:
        """As `find` for this folder, except that an archive directly in it is opened."""
        paths = (
            os.path.normpath(os.path.join(folder, name))
            for name in sorted(os.listdir(folder))
            if name[0] != "."
        )
        found = self.find([path for path in paths if os.path.isfile(path) or os.path.isdir(path)])
        return [replace(item, named=False) for item in found]

    def _walk(self, top: str) -> list[Found]:
        def pass_over(_: OSError) -> None:
            self.passed_over += 1

        found: list[Found] = []
        for folder, subfolders, names in os.walk(top, followlinks=True, onerror=pass_over):
            real = os.path.realpath(folder)
            if real in self._entered:
                subfolders.clear()
                continue
            self._entered.add(real)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            paths = (os.path.normpath(os.path.join(folder, name)) for name in sorted(names) if name[0] != ".")
            files = [File(path, os.path.getsize(path)) for path in paths if os.path.isfile(path)]
            self.passed_over += len(names) - len(files)
            found += self._in_folder(os.path.normpath(folder), files, named=folder == top)
        return found

    def _by_folder(self, members: list[File]) -> list[Found]:
        folders: defaultdict[str, list[File]] = defaultdict(list)
        for file in members:
            folders[os.path.dirname(file.path)].append(file)
        found = [
            item for path, files in folders.items() for item in self._in_folder(path, files, named=False)
        ]
        position = {file.path: number for number, file in enumerate(members)}
        return sorted(found, key=lambda item: position[item.files[0].path])

    def _in_folder(self, folder: str, files: list[File], *, named: bool) -> list[Found]:
        if self._is_unit([os.path.basename(file.path) for file in files]):
            return [Found(folder, tuple(files), named, is_folder=True)]
        return [Found(parts[-1].path, parts, named=False) for parts in join_rotated(files)]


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
