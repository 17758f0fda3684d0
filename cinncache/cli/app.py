"""The table of commands, and how they end.

Each command imports what it needs when it runs, so that none pays for another's libraries.
"""

import os
from collections.abc import Callable
from typing import Annotated

import typer

from cinncache import __version__
from cinncache.cli import builds, changes, entries, kernels, programs
from cinncache.cli.output import say, write
from cinncache.errors import Error

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

COMMANDS: dict[str, Callable[..., None]] = {
    "lookup": entries.lookup,
    "accuracy": entries.accuracy,
    "summary": entries.summary,
    "list": entries.list_entries,
    "graph": entries.graph,
    "diff": changes.diff,
    "misses": changes.misses,
    "audit": changes.audit,
    "report": changes.report,
    "decode": kernels.decode,
    "source": kernels.source,
    "top": kernels.top,
    "trace": programs.trace,
    "ingest": builds.ingest,
    "builds": builds.builds,
    "forget": builds.forget,
}
for name, function in COMMANDS.items():
    app.command(name)(function)
app.command("run", context_settings={"allow_interspersed_args": False})(programs.run)


def _show_version(asked: bool) -> None:
    if asked:
        write(f"cinncache {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Inspect the compilation cache of CINN, PaddlePaddle's kernel compiler.

    \b
    Example:
      cinncache run --accuracy -- python train.py
      cinncache accuracy train.log
    """


def run_app() -> int:
    try:
        app(prog_name="cinncache")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else 0
    except Error as error:
        say("error", error.message)
        say("hint", *error.hints)
    except OSError as error:
        say("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("CINNCACHE_DEBUG"):
            raise
        say("error", f"internal error: {type(error).__name__}: {error}")
        say("hint", "please report it; CINNCACHE_DEBUG=1 shows where it happened")
    return 2
