"""The files in which `paddle.distributed.launch` copies the whole environment, secrets included."""

import os
import re

_NAME = re.compile(r"(?:envlog\.(?:init\.)?\d+|backup_env\.\d+\.json)(?:\.(?:gz|xz|bz2|zst))?")
START = b"environ({"  # of `<job>.<pod>.log`, whose name a user's own log may have too
REMARK = "a launcher's copy of the environment, which is never read"


def has_secret_name(path: str) -> bool:
    return bool(_NAME.fullmatch(os.path.basename(path)))
