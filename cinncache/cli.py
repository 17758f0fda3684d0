"""The table of commands. Only the chosen one is imported.

A command's module has a function `command`, whose parameters are its options and whose docstring is its help.
The parameter `view` becomes the argument BUILD, and `store` becomes `--catalog`. A KEY of `-` is read first.
The type that it returns says which values `--format` has.
"""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Annotated, Any, Literal, get_args, get_type_hints

import typer
from typer.core import TyperGroup
from typer.main import get_command

from cinncache.commands.options import CatalogPath, OneBuild, key_text, open_sources
from cinncache.errors import Error, as_errors
from cinncache.memory import leave_to_collector
from cinncache.output.console import say, write
from cinncache.sources import DEFAULT_CATALOG, Store
from cinncache.version import VERSION

JOBS = {
    "Start here": ["run", "check", "lookup"],
    "A result is wrong": ["accuracy", "verify", "audit", "source", "repro", "graph"],
    "It crashed": ["errors", "bisect", "ranks", "trace"],
    "Something changed": ["diff", "baseline", "history"],
    "It is slow": ["top", "misses", "list", "decode"],
    "Store it, or share it": ["report", "ingest", "summary", "builds", "forget"],
}
COMMANDS = [name for names in JOBS.values() for name in names]
_MODULES = {"list": "listing"}  # the rest have their command's name
_KEYS = ("key", "around")
_READS_STDIN = (*_KEYS, "build", "old", "new", "against")


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        room = max(map(len, COMMANDS))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(n.ljust(room), (self.commands[n].help or "").partition("\n")[0]) for n in names]
                )


def _with_shared_options(command: Callable[..., Any]) -> Callable[..., None]:
    """Returns the function that typer calls: it opens the build, runs the command and prints its answer."""
    signature = inspect.signature(command)
    own = signature.parameters
    formats = getattr(signature.return_annotation, "FORMATS", None)

    def option(name: str, annotation: object, default: object) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)

    parameters = [
        option("build", OneBuild, None) if name == "view" else option(name, item.annotation, item.default)
        for name, item in own.items()
        if name != "store"
    ]
    if formats:
        flag = typer.Option("--format", help="How to print the answer.")
        parameters.append(option("form", Annotated[Literal[tuple(formats)], flag], "text"))

    def call(catalog: str, form: str | None = None, **options: Any) -> None:
        if [options.get(name) for name in _READS_STDIN].count("-") > 1:
            raise Error("standard input can be only one of the arguments, not both")
        store = Store(catalog)
        keys = {name: key_text(options[name]) for name in _KEYS if options.get(name)}
        options |= keys
        with ExitStack() as stack:
            if "view" in own:
                (source,) = open_sources(store, options.pop("build"), key=next(iter(keys.values()), None))
                options["view"] = stack.enter_context(source.open())
            answer = command(**options, **({"store": store} if "store" in own else {}))
        if answer and form:
            answer.print(form)
            leave_to_collector(answer, options)
            raise typer.Exit(answer.status)

    parameters.append(option("catalog", CatalogPath, DEFAULT_CATALOG))
    vars(call)["__signature__"] = inspect.Signature(parameters)
    call.__doc__, call.__annotations__ = command.__doc__, {item.name: item.annotation for item in parameters}
    return call


def _show_version(asked: bool) -> None:
    if asked:
        write(f"cinncache {VERSION}")
        raise typer.Exit


def _main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Inspect the compilation cache of CINN, PaddlePaddle's kernel compiler.

    \b
    Example:
      cinncache run --accuracy -- python train.py
      cinncache check
      cinncache lookup fn_add_relu__7
    """


def _converted(parameter: Any, kind: object, context: Any, value: Any) -> Any:
    """Passes on text, a valid choice and an absent value as they are, with no callback. Typer gets all else.

    It would import pydantic even for these, which takes a fifth of a lookup.
    """
    if value is None and not parameter.required:
        return None
    if isinstance(value, str) and (kind in (str, str | None) or value in get_args(kind)):
        return value
    if value and kind == list[str]:
        return list(value)
    return type(parameter).process_value(parameter, context, value)


def _app(names: list[str]) -> Any:
    app = typer.Typer(cls=_ByJob, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_main)
    for name in names:
        command = import_module(f"cinncache.commands.{_MODULES.get(name, name)}").command
        app.command(name, context_settings={"allow_interspersed_args": name not in ("run", "bisect")})(
            _with_shared_options(command)
        )
    group: Any = get_command(app)
    for command in (group, *group.commands.values()):
        kinds = get_type_hints(command.callback)
        for parameter in command.get_params(typer.Context(command)):
            parameter.process_value = partial(_converted, parameter, kinds.get(parameter.name))
    return group


def run_app() -> int:
    """Runs the command in `sys.argv`, and returns its exit status."""
    try:
        with as_errors():
            _app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)(prog_name="cinncache")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else 0
    except Error as error:
        from cinncache.output.privacy import mask_credentials

        say("error", mask_credentials(error.message))  # a URL may have been given in place of a path
        say("hint", *error.hints)
    except Exception as error:
        if os.environ.get("CINNCACHE_DEBUG"):
            raise
        say("error", f"internal error: {type(error).__name__}: {error}")
        say("hint", "please report it; CINNCACHE_DEBUG=1 shows where it happened")
    return 2
