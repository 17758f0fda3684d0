"""The `cinncache` command."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def _replace_closed_streams() -> None:
    """A file that we open later would otherwise get the descriptor of a closed stream, and its output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDONLY)  # so writing to it still fails
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


def _end_at_once(status: int) -> None:
    """Python would first free each module and object, which only takes time."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def main() -> None:
    _replace_closed_streams()
    # Imports and facts make many objects and few cycles: collecting them as often as usual costs a
    # third of a lookup.
    gc.set_threshold(1_000_000, 50, 100)
    status = 1  # Python's own, after a traceback
    atexit.register(lambda: _end_at_once(status))  # the first to be registered runs last
    try:
        from cinncache.cli import run_app

        status = run_app()
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


if __name__ == "__main__":
    main()
