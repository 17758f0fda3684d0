"""Where a run's files go, and how each rank's log gets there from `paddle.distributed.launch`.

The launcher shows only a part of rank 0, and appends to the logs of earlier runs.
"""

import glob
import os
import re
import shutil
import time
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from itertools import count, dropwhile

from cinncache.readers.logs.file_names import SECRETS_START, has_secret_name

RUNS = "cinncache-runs"
LOG = "run.log"
DUMP = "kernels.cu"
LOG_FOLDER = "PADDLE_LOG_DIR"  # it overrides --log_dir
_RANK_LOG = re.compile(r"(?:worker|server|heter|coordinator)log\.\d+")
_MARK_BYTES = 4096


def timestamped_name(word: str = "run") -> str:
    return time.strftime(f"{word}-%Y%m%d-%H%M%S")


def file_name(build: str) -> str:
    return re.sub(r"[^\w.-]|^\.", "_", build)[:100]


def create_run_folder(name: str, stored: Container[str]) -> tuple[str, str]:
    """A build name and a folder that no earlier run has used."""
    os.makedirs(RUNS, exist_ok=True)
    for number in count(1):
        suffix = f"-{number}" if number > 1 else ""
        folder = os.path.join(RUNS, file_name(name) + suffix)
        if name + suffix not in stored:
            try:
                os.mkdir(folder)
            except FileExistsError:
                continue
            break
    return name + suffix, folder


def is_launcher(command: Sequence[str]) -> bool:
    return any(map(_names_launcher, command))


def _names_launcher(word: str) -> bool:
    return word.endswith("paddle.distributed.launch") or os.path.basename(word) == "fleetrun"


def _users_folder(command: Sequence[str], environment: Mapping[str, str]) -> str | None:
    """Where the user has told the launcher to write its logs.

    Each of its options takes one value, and may be shortened. What follows the script's name is the script's.
    """
    words = dropwhile(lambda word: not _names_launcher(word), command)
    next(words, None)
    folder = None
    while (word := next(words, "")).startswith("-") and word != "--":
        option, equals, value = word.partition("=")
        value = value if equals else next(words, "")
        if option in ("--log_d", "--log_di", "--log_dir"):
            folder = value
    return environment.get(LOG_FOLDER) or folder


class RankLogs:
    """Make one before the program starts. It is for any command, since a script may start the launcher."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], run_folder: str) -> None:
        self.folder = os.path.join(run_folder, "log")
        self._users = _users_folder(command, environment)
        self.settings = {} if self._users else {LOG_FOLDER: os.path.abspath(self.folder)}
        self._before = {path: _end_of(path) for path in _logs_in(self._users)} if self._users else {}

    def collect(self) -> list[str]:
        """What each rank wrote in this run, as files in the run's folder. Call once the program has ended."""
        if self._users:
            for path in _logs_in(self._users):
                self._copy_new_part(path)
        else:
            self._delete_secrets()
        paths = _logs_in(self.folder)
        return paths if any(map(os.path.getsize, paths)) else []  # an empty one is a silent rank's

    def _copy_new_part(self, path: str) -> None:
        size, mark = self._before.get(path, (0, b""))
        with open(path, "rb") as log:
            log.seek(size - len(mark))
            if log.read(len(mark)) != mark:  # --log_overwrite emptied it
                log.seek(0)
            if log.peek(1) or path not in self._before:
                os.makedirs(self.folder, exist_ok=True)
                with open(os.path.join(self.folder, os.path.basename(path)), "wb") as copy:
                    shutil.copyfileobj(log, copy)

    def _delete_secrets(self) -> None:
        """People attach a run's folder to bug reports."""
        for path in glob.glob(os.path.join(glob.escape(self.folder), "*")):
            with suppress(OSError), open(path, "rb") as file:
                if has_secret_name(path) or file.read(len(SECRETS_START)) == SECRETS_START:
                    os.remove(path)


def _logs_in(folder: str) -> list[str]:
    paths = glob.glob(os.path.join(glob.escape(folder), "*log.*"))
    return sorted(
        path for path in paths if _RANK_LOG.fullmatch(os.path.basename(path)) and os.access(path, os.R_OK)
    )


def _end_of(path: str) -> tuple[int, bytes]:
    """Its size and its last bytes."""
    with open(path, "rb") as log:
        size = log.seek(0, os.SEEK_END)
        log.seek(max(size - _MARK_BYTES, 0))
        return size, log.read(min(size, _MARK_BYTES))
