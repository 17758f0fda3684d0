"""The command that runs a program with the right logging on."""

import errno
import os
import shlex
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from cinncache import Catalog, Error
from cinncache.api.catalog import checked_name, checked_place
from cinncache.cli.arguments import warn
from cinncache.cli.options import (
    DEFAULT_CATALOG,
    BuildCommit,
    BuildDate,
    BuildName,
    CatalogPath,
)
from cinncache.cli.output import Screen, output_may_fail, progress, say, write

if TYPE_CHECKING:
    from cinncache.capture.environment import Wanted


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
    cache_off: Annotated[
        bool, typer.Option("--cache-off", help="Compile every group for itself, with the disk cache off too.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the settings, as shell lines.")
    ] = False,
    date: BuildDate = None,
    commit: BuildCommit = None,
    catalog: CatalogPath = DEFAULT_CATALOG,
) -> None:
    """Run a program with the right logging on, and ingest it.

    The log and the source dump go to a new folder in cinncache-runs/. Under paddle.distributed.launch, so
    does each rank's log. Exits with the program's status.

    \b
    Example:
      cinncache run --accuracy --dry-run -- python train.py
    """
    from cinncache.capture import folders
    from cinncache.capture.child import CannotStartError, Program
    from cinncache.capture.environment import DUMP_PATH, Wanted, causes_of_silence, plan_environment
    from cinncache.capture.launcher import RankLogs, is_launcher

    wanted = Wanted(accuracy, executor, kernel_keys, cache_off)
    name = folders.timestamped_name() if build is None else checked_name(build)
    place = checked_place(date, commit)
    if dry_run:
        _print_settings(wanted, folders.file_name(name), command)
        return

    asked, (name, folder) = name, folders.create_run_folder(name, _stored_names(catalog))
    if build and name != asked:
        say("warning", f"{asked} is an earlier run's name, so this one is {name}")
    log, rank_logs = os.path.join(folder, folders.LOG), RankLogs(command, os.environ, folder)
    plan = plan_environment(wanted, os.path.abspath(os.path.join(folder, folders.DUMP)), os.environ)
    say("warning", *plan.notices)
    say("logging to", log)
    environment = {"PYTHONUNBUFFERED": "1", **os.environ, **plan.settings, **rank_logs.settings}
    started = time.time()
    with Program(Screen()) as program:
        try:
            status = program.run(command, environment, log)
        except CannotStartError as error:
            say("error", f"cannot run {command[0]}: {error.strerror}")
            raise typer.Exit(127 if error.errno == errno.ENOENT else 126) from error
        try:  # nothing that goes wrong from here on changes the program's exit status
            paths = rank_logs.collect()
            if paths:
                say("note", f"each rank's log is in {rank_logs.folder}")
            paths += (
                [] if paths and is_launcher(command) else [log]
            )  # its console only repeats parts of those
            dump = environment[DUMP_PATH]
            if os.path.isfile(dump) and os.path.getsize(dump) and os.path.getmtime(dump) >= started - 1:
                paths.append(os.path.relpath(dump))
            with output_may_fail():
                _report_run(paths, name, place, Catalog(catalog), causes_of_silence(environment, status))
        except Error as error:
            say("warning", f"nothing was stored, and the log is {log}: {error.message}")
            say("hint", *error.hints)
        except Exception as error:
            say("warning", f"the ingest failed, and the log is {log}: {type(error).__name__}: {error}")
    raise typer.Exit(status)


def _print_settings(wanted: "Wanted", name: str, command: list[str]) -> None:
    from cinncache.capture.environment import plan_environment
    from cinncache.capture.launcher import LOG_FOLDER, is_launcher

    plan = plan_environment(wanted, f"{name}.cu", os.environ)
    say("warning", *plan.notices)
    write(
        "\n".join(f"export {key}={shlex.quote(value)}" for key, value in (plan.kept | plan.settings).items())
    )
    if is_launcher(command):
        say("hint", f"the launcher appends to its logs: set {LOG_FOLDER} to a new folder, and ingest that")
    else:
        say("hint", f"keep stdout and stderr together: {shlex.join(command)} > {name}.log 2>&1")


def _stored_names(catalog: str) -> set[str]:
    try:
        return {build.name for build in Catalog(catalog).builds()}
    except Error as error:
        say("warning", f"the run will be logged but not stored: {error.message}")
        return set()


def _report_run(
    paths: list[str],
    name: str,
    place: tuple[str | None, str | None],
    catalog: Catalog,
    causes_of_silence: list[str],
) -> None:
    from cinncache.analysis.accuracy import RUN_AGAIN
    from cinncache.ingest.paths import NothingRecognisedError
    from cinncache.render import accuracy, ranks, summary
    from cinncache.render.layout import wrap

    silence = ["No cache records appeared. These are the usual causes:"]
    silence += [line for cause in causes_of_silence for line in wrap(cause, "  - ")]
    try:
        result = catalog.ingest(*paths, build=name, progress=progress, date=place[0], commit=place[1])
    except NothingRecognisedError:
        say("warning", f"nothing was stored, since {paths[0]} has nothing of Paddle's")
        write("\n".join(silence), sys.stderr)
        return
    warn(result.warnings)
    was_compiling = any(failure.kind == "compile" for failure in result.failures)
    if result.entries is None:
        result.gaps = []
    result.pointers = [text for text in result.pointers if "`cinncache accuracy " not in text]  # it follows
    write("\n" + summary.text(result))
    if result.entries is None and not was_compiling:
        write("\n".join(["", *silence]))
    elif (result.processes or 0) > 1:
        with suppress(Error):
            write("\n".join(["", *wrap(ranks.headline(catalog.build(name).ranks()), "ranks: ")]))
    if any(failure.is_check for failure in result.failures):
        checks = catalog.build(name).accuracy()
        # Advice to run it so would repeat the command that has just ended.
        checks.advice[:] = [hint for hint in checks.advice if "`cinncache run` does" not in hint]
        for check in (check for check in checks.failures if check.next == RUN_AGAIN):
            check.next = ""
        write("\n" + accuracy.text(checks))
