"""One run of a program in a folder of its own: the settings that it gets, and the files that it leaves."""

import os
import time
from collections.abc import Mapping, Sequence

from cinncache.capture import folders
from cinncache.capture.environment import DUMP_PATH, Wanted, plan_environment


class Recording:
    """Make one just before the program starts. `changes` are set over the user's environment."""

    def __init__(
        self, program: Sequence[str], folder: str, wanted: Wanted, changes: Mapping[str, str] = {}
    ) -> None:
        self._program, self._started = program, time.time()
        self.folder, self.log = folder, os.path.join(folder, folders.LOG)
        self.rank_logs = folders.RankLogs(program, os.environ, folder)
        self.plan = plan_environment(wanted, os.path.abspath(os.path.join(folder, folders.DUMP)), os.environ)
        settings = {**self.plan.settings, **self.rank_logs.settings, **changes}
        self.environment = {"PYTHONUNBUFFERED": "1", **os.environ, **settings}
        self.has_ranks = False

    def collect(self) -> list[str]:
        """The files to read, the logs first. Call it once the program has ended."""
        paths = self.rank_logs.collect()
        self.has_ranks = bool(paths)
        if not (paths and folders.is_launcher(self._program)):  # its console only repeats parts of those
            paths.append(self.log)
        dump = self.environment[DUMP_PATH]
        if os.path.isfile(dump) and os.path.getsize(dump) and os.path.getmtime(dump) >= self._started - 1:
            paths.append(os.path.relpath(dump))
        return paths
