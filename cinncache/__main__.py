"""The `cinncache` command."""

import gc
import sys


def main() -> None:
    # Imports and facts make many objects and few cycles: collecting them as often as usual costs a
    # third of a lookup, and freeing them at exit is wasted too.
    gc.set_threshold(1_000_000, 50, 100)
    try:
        from cinncache.cli.app import run_app

        status = run_app()
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
