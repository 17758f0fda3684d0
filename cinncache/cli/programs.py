"""Commands about the executor, and about running a program."""

import os
import shlex
import time
from typing import Annotated

import typer

from cinncache import Catalog, Error
from cinncache.api.catalog import checked_name
from cinncache.cli.arguments import open_build, warn
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    BuildName,
    CatalogPath,
    OneBuild,
    TableFormat,
    Tabular,
)
from cinncache.cli.output import answer, progress, say, write, write_bytes

_NO_CINN = (
    "no cache records appeared. This Paddle build may have no CINN (CPU wheels have none: see "
    "paddle.is_compiled_with_cinn()), or the program compiled nothing: CINN needs paddle.jit.to_static"
)


def trace(
    build: OneBuild = None,
    op: Annotated[str | None, typer.Option(metavar="NAME", help="Show the ops of this name in full.")] = None,
    op_id: Annotated[
        int | None,
        typer.Option(
            "--id", metavar="N", help="Show in full the ops with this source id, origin_id or instruction."
        ),
    ] = None,
    form: Tabular = TableFormat.text,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """What did the executor run, and what failed?

    source op -> kernel op -> instruction

    \b
    Example:
      cinncache trace samples/executor/gather-fail.log --op gather
    """
    from cinncache.render import trace as renderer

    answer(renderer, open_build(catalog, build).trace(op, op_id), form)


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="The program and its arguments, after --.")
    ],
    build: BuildName = None,
    accuracy: Annotated[
        bool, typer.Option("--accuracy", help="Check each kernel's results, and dump the IR.")
    ] = False,
    executor: Annotated[bool, typer.Option("--trace", help="Log the executor too.")] = False,
    kernel_keys: Annotated[
        bool, typer.Option("--kernel-keys", help="As --trace, and why each kernel key was chosen.")
    ] = False,
    cache_off: Annotated[bool, typer.Option("--cache-off", help="Compile every group for itself.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the settings, as shell lines.")
    ] = False,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Run a program with the right logging on, and ingest it.

    The log and the source dump go to a new folder in cinncache-runs/. Exits with the program's status.

    \b
    Example:
      cinncache run --accuracy --dry-run -- python train.py
    """
    from cinncache.capture import folders
    from cinncache.capture.child import run_logged
    from cinncache.capture.environment import DUMP_PATH, Wanted, plan_environment

    wanted = Wanted(accuracy, executor, kernel_keys, cache_off)
    name = folders.timestamped_name() if build is None else checked_name(build)
    if dry_run:
        plan = plan_environment(wanted, f"{folders.file_name(name)}.cu", os.environ)
        say("warning", *plan.notices)
        kept = {key: os.environ[key] for key in ("GLOG_vmodule", DUMP_PATH) if key not in plan.settings}
        write(
            "\n".join(f"export {key}={shlex.quote(value)}" for key, value in (kept | plan.settings).items())
        )
        say(
            "hint",
            f"keep stdout and stderr together: {shlex.join(command)} > {folders.file_name(name)}.log 2>&1",
        )
        return

    asked, (name, folder) = name, folders.create_run_folder(name, _stored_names(catalog))
    if build and name != asked:
        say("warning", f"{asked} is an earlier run's name, so this one is {name}")
    log = os.path.join(folder, folders.LOG)
    plan = plan_environment(wanted, os.path.abspath(os.path.join(folder, folders.DUMP)), os.environ)
    say("warning", *plan.notices)
    say("logging to", log)
    environment = {"PYTHONUNBUFFERED": "1", **os.environ, **plan.settings}
    started = time.time()
    try:
        status = run_logged(command, environment, log, write_bytes)
    except OSError as error:
        say("error", f"cannot run {command[0]}: {error.strerror}")
        raise typer.Exit(127 if isinstance(error, FileNotFoundError) else 126) from error

    dump = environment[DUMP_PATH]
    is_fresh = os.path.isfile(dump) and os.path.getsize(dump) and os.path.getmtime(dump) >= started - 1
    _report_run([log, os.path.relpath(dump)] if is_fresh else [log], name, catalog)
    if ranks := folders.launcher_log_folder(command):
        say("note", "the launcher shows only rank 0, and all ranks write to one source dump, over each other")
        elsewhere = ["--catalog", catalog] if catalog != DEFAULT_CATALOG else []
        say("to add the other ranks", shlex.join(["cinncache", "ingest", ranks, "--build", name, *elsewhere]))
    raise typer.Exit(status)


def _stored_names(catalog: str) -> set[str]:
    try:
        return {build.name for build in Catalog(catalog).builds()}
    except Error as error:
        say("warning", f"the run will be logged but not stored: {error.message}")
        return set()


def _report_run(paths: list[str], name: str, catalog: str) -> None:
    """Ingest and sum up. Nothing that goes wrong here changes the program's exit status."""
    from cinncache.ingest.paths import NothingRecognisedError
    from cinncache.render import accuracy, summary

    try:
        result = Catalog(catalog).ingest(*paths, build=name, progress=progress)
        warn(result.warnings)
        if result.entries is None:
            result.gaps = [_NO_CINN]
        write("\n" + summary.text(result))
        if result.failed_checks:
            write("\n" + accuracy.text(Catalog(catalog).build(name).accuracy()))
    except Error as error:
        say("warning", f"nothing was stored, and the log is {paths[0]}: {error.message}")
        say("hint", *([_NO_CINN] if isinstance(error, NothingRecognisedError) else error.hints))
    except Exception as error:
        say("warning", f"the ingest failed, and the log is {paths[0]}: {type(error).__name__}: {error}")
