"""The `cinncache` command."""

import gc
import os
import sys


def _replace_closed_streams() -> None:
    """A file that we open later would otherwise get the descriptor of a closed stream, and its output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDONLY)  # so writing to it still fails
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


def main() -> None:
    _replace_closed_streams()
    # Imports and facts make many objects and few cycles: collecting them as often as usual costs a
    # third of a lookup, and freeing them at exit is wasted too.
    gc.set_threshold(1_000_000, 50, 100)
    try:
        from cinncache.cli import run_app

        status = run_app()
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
