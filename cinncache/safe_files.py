"""Writes a file whole or not at all, and tells whether one that we wrote has been edited since.

A reproducer script carries this module, so it uses only the standard library.
"""

import errno
import hashlib
import os
import re
import shutil
from contextlib import suppress

DIGEST_LINE = re.compile(r"(?m)^(?:#|<!--) cinncache digest ([0-9a-f]{12})(?: -->)?$")


def text_digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="backslashreplace")).hexdigest()[:12]


def with_digest(text: str, comment: str = "# {}") -> str:
    """Ends the text with a comment that holds its digest."""
    return f"{text.rstrip()}\n{comment.format(f'cinncache digest {text_digest(text)}')}\n"


def digests_match(text: str) -> bool:
    """Whether the text is made only of parts that `with_digest` gave, and none has changed."""
    *parts, rest = DIGEST_LINE.split(text)
    return bool(parts) and not rest.strip() and list(map(text_digest, parts[::2])) == parts[1::2]


def read_if_it_starts(path: str, start: str) -> str | None:
    """The file's text, if it begins with `start`. A BOM and CRLF, which git may add, are dropped."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return start + file.read() if file.read(len(start)) == start else None


def holds_data(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def write_whole(path: str, content: bytes) -> None:
    """Replaces the file in one step, so a full disk leaves the old one. An OSError names `path`."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
            with open(path, "wb") as file:
                file.write(content)
        else:
            replace_file(os.path.realpath(path), content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error


def replace_file(path: str, content: bytes) -> None:
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    temporary = os.path.join(os.path.dirname(path), f".cinncache-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if os.path.exists(path):
                shutil.copymode(path, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)
