"""The files under the paths that a user names."""

import os
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from cinncache.errors import Error
from cinncache.logs.blocks import STDIN


class Found(Struct, frozen=True):
    path: str
    named: bool  # by the user, rather than met in a folder
    is_folder: bool = False
    size: int = 0


def discover(
    paths: Sequence[str], is_unit: Callable[[Collection[str]], bool]
) -> tuple[list[Found], list[str]]:
    """Files to read, in a fixed order, and the paths passed over.

    A folder whose file names satisfy `is_unit` is returned whole. Hidden names, pipes and devices
    inside a folder are passed over, and no folder is entered twice.
    """
    found: list[Found] = []
    passed_over: list[str] = []
    entered: set[str] = set()
    for path in dict.fromkeys(paths):
        if path != STDIN and not os.path.exists(path):
            raise Error(f"{path} does not exist")
        if path == STDIN or not os.path.isdir(path):
            found.append(Found(path, named=True, size=0 if path == STDIN else os.path.getsize(path)))
            continue
        walk = os.walk(path, followlinks=True, onerror=lambda error: passed_over.append(error.filename))
        for folder, subfolders, names in walk:
            real = os.path.realpath(folder)
            if real in entered:
                subfolders.clear()
                continue
            entered.add(real)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            if is_unit(names):
                found.append(Found(os.path.normpath(folder), named=folder == path, is_folder=True))
                continue
            for name in sorted(names):
                file = os.path.normpath(os.path.join(folder, name))
                if os.path.isfile(file) and not name.startswith("."):
                    found.append(Found(file, named=False, size=os.path.getsize(file)))
                else:
                    passed_over.append(file)
    return found, passed_over
