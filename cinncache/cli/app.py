"""The table of commands, and how they end.

Each command imports what it needs when it runs, so that none pays for another's libraries.
"""

import os
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from cinncache import __version__
from cinncache.cli import builds, changes, entries, failures, kernels, run
from cinncache.cli.output import say, write
from cinncache.errors import Error

JOBS: dict[str, dict[str, Callable[..., None]]] = {
    "Get the logs": {"run": run.run, "ingest": builds.ingest, "summary": entries.summary},
    "A check failed": {
        "accuracy": entries.accuracy,
        "lookup": entries.lookup,
        "audit": changes.audit,
        "source": kernels.source,
        "repro": failures.repro,
        "graph": entries.graph,
    },
    "It crashed": {"errors": failures.errors, "ranks": failures.ranks, "trace": failures.trace},
    "Something changed": {"diff": changes.diff, "baseline": changes.baseline, "history": changes.history},
    "It is slow": {
        "top": kernels.top,
        "misses": changes.misses,
        "list": entries.list_entries,
        "decode": kernels.decode,
    },
    "Share it, and tidy up": {"report": changes.report, "builds": builds.builds, "forget": builds.forget},
}
COMMANDS = {name: function for commands in JOBS.values() for name, function in commands.items()}


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        room = max(map(len, COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [
                        (name.ljust(room), (function.__doc__ or "").partition("\n")[0])
                        for name, function in commands.items()
                    ]
                )


app = typer.Typer(cls=_ByJob, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for name, function in COMMANDS.items():
    app.command(name, context_settings={"allow_interspersed_args": name != "run"})(function)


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
      cinncache accuracy
    """


@cache
def _command() -> Callable[..., object]:
    return get_command(app)


def run_app() -> int:
    try:
        _command()(prog_name="cinncache")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else 0
    except Error as error:
        from cinncache.render.privacy import mask_credentials

        say("error", mask_credentials(error.message))  # a URL may have been given in place of a path
        say("hint", *error.hints)
    except OSError as error:
        say("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("CINNCACHE_DEBUG"):
            raise
        say("error", f"internal error: {type(error).__name__}: {error}")
        say("hint", "please report it; CINNCACHE_DEBUG=1 shows where it happened")
    return 2
