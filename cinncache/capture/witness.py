"""What a bug report needs to know of a run, and its log does not say: which Paddle, on what, and how set."""

import mmap
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cinncache.model.builds import Environment
from cinncache.output.privacy import mask_credentials

_SETTING = re.compile(
    r"(?:FLAGS|GLOG)_\w+|ENABLE_CINN_IN_DY2ST|MIN_GRAPH_SIZE|CUDA_(?:VISIBLE_DEVICES|LAUNCH_BLOCKING)"
)
_LIBRARY = re.compile(rb" (/.*/paddle)/(?:base|fluid)/libpaddle\.so$", re.MULTILINE)
_DEVICE = b"Please NOTE: device: "
_FIRST_BYTES = 64 << 20


class Witness:
    """Finds the Paddle that the program has loaded. So it is right in any venv, and imports nothing of it."""

    def __init__(self) -> None:
        self._version = ""  # the text of Paddle's own file
        self._started = self._next_look = time.monotonic()

    def look_at(self, pid: int) -> None:
        """Call it often while the program runs. It looks less often as time passes."""
        import psutil

        if self._version or (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + min((now - self._started) / 20, 10)
        with suppress(psutil.Error):
            for process in [parent := psutil.Process(pid), *parent.children(recursive=True)]:
                with suppress(OSError):
                    if found := _LIBRARY.search(Path(f"/proc/{process.pid}/maps").read_bytes()):
                        path = Path(os.fsdecode(found[1]), "version", "__init__.py")
                        self._version = path.read_text(errors="replace")

    def environment(self, variables: Mapping[str, str], logs: Iterable[str]) -> Environment:
        facts = dict(re.findall(r"(?m)^(\w+) *= '(?!False')(.+)'$", self._version))
        return Environment(
            facts.get("full_version"),
            facts.get("commit"),
            facts.get("cuda_version"),
            next(filter(None, map(_device_in, logs)), None),
            {name: _masked(name, variables[name]) for name in sorted(variables) if _SETTING.fullmatch(name)},
        )


def _masked(name: str, value: str) -> str:
    return mask_credentials(f"{name}={os.fsencode(value).decode(errors='replace')}").partition("=")[2]


def _device_in(path: str) -> str | None:
    """Paddle describes a GPU when it first uses it."""
    with (
        suppress(OSError, ValueError),  # an empty file cannot be mapped
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log,
    ):
        if (at := log.find(_DEVICE, 0, _FIRST_BYTES)) >= 0:
            line = log[at + len(_DEVICE) : at + 300].partition(b"\n")[0]
            return f"GPU {line.decode(errors='replace').strip()}"
    return None
