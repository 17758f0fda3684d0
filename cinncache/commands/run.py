"""Runs a program with the right logging on, and stores its run."""

import errno
import os
import shlex
import sys
from contextlib import suppress
from typing import Annotated

import typer
from msgspec.structs import replace

from cinncache.capture import folders
from cinncache.capture.child import CannotStartError, Program
from cinncache.capture.environment import Plan, Wanted, plan_environment, reasons_for_no_cinn
from cinncache.capture.recording import Recording
from cinncache.catalog.views import BuildView
from cinncache.commands import accuracy as checks
from cinncache.commands import check, ranks, summary
from cinncache.commands.builds import list_builds
from cinncache.commands.ingest import ingest, target_of
from cinncache.commands.options import BuildCommit, BuildDate, BuildModel, BuildName
from cinncache.errors import Error
from cinncache.ingest.reading import NothingRecognisedError
from cinncache.model.builds import Target, model_in
from cinncache.output.console import Screen, output_may_fail, progress, say, warn, write
from cinncache.output.layout import wrap
from cinncache.sources import Store


def command(
    store: Store,
    program: Annotated[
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
    model: BuildModel = None,
) -> None:
    """Run a program with the right logging on, then ingest and check it.

    The log and the source dump go to a new folder in cinncache-runs/. Under paddle.distributed.launch, so
    does each rank's log. Exits with the program's status.

    \b
    Example:
      cinncache run --accuracy --dry-run -- python train.py
    """
    wanted, target = (
        Wanted(accuracy, executor, kernel_keys, cache_off),
        target_of(build, False, date, commit, model),
    )
    asked = target.name or folders.timestamped_name()
    if dry_run:
        _print_settings(wanted, folders.file_name(asked), program)
        return
    name, folder = folders.create_run_folder(asked, _stored_names(store))
    if build and name != asked:
        say("warning", f"{asked} is an earlier run's name, so this one is {name}")
    recording = Recording(program, folder, wanted)
    log, plan, environment = recording.log, recording.plan, recording.environment
    say("warning", *plan.notices)
    say("logging to", log)
    with Program(Screen()) as child:
        try:
            status = child.run(program, environment, log)
        except CannotStartError as error:
            say("error", f"cannot run {program[0]}: {error.strerror}")
            raise typer.Exit(127 if error.errno == errno.ENOENT else 126) from error
        try:  # nothing that goes wrong from here on changes the program's exit status
            paths = recording.collect()
            if recording.has_ranks:
                say("note", f"each rank's log is in {recording.rank_logs.folder}")
            with output_may_fail():
                reasons = reasons_for_no_cinn(environment, status)
                seen = child.witness.environment(environment, [log, *paths])
                model = target.model or _model_of(build, name)
                target = replace(target, name=name, may_join=True, model=model, environment=seen)
                _store_and_report(store, paths, target, plan, reasons, status)
        except Error as error:
            say("warning", f"nothing was stored, and the log is {log}: {error.message}")
            say("hint", *error.hints)
        except Exception as error:
            say("warning", f"the ingest failed, and the log is {log}: {type(error).__name__}: {error}")
    raise typer.Exit(status)


def _model_of(asked: str | None, name: str) -> str | None:
    """A name that was taken gets a number, and that must not make it another model."""
    if asked and asked != name:
        return model_in(asked) or asked
    return None


def _print_settings(wanted: Wanted, name: str, program: list[str]) -> None:
    plan = plan_environment(wanted, f"{name}.cu", os.environ)
    say("warning", *plan.notices)
    write(
        "\n".join(f"export {key}={shlex.quote(value)}" for key, value in (plan.kept | plan.settings).items())
    )
    if folders.is_launcher(program):
        say(
            "hint",
            f"the launcher appends to its logs: set {folders.LOG_FOLDER} to a new folder, and ingest that",
        )
    else:
        say("hint", f"keep stdout and stderr together: {shlex.join(program)} > {name}.log 2>&1")


def _stored_names(store: Store) -> set[str]:
    try:
        return {build.name for build in list_builds(store)}
    except Error as error:
        say("warning", f"the run will be logged but not stored: {error.message}")
        return set()


def _store_and_report(
    store: Store, paths: list[str], target: Target, plan: Plan, reasons: list[str], status: int
) -> None:
    no_records = ["CINN is not seen to have run. These are the usual causes:"]
    no_records += [line for reason in reasons for line in wrap(reason, "  - ")]
    try:
        result = ingest(store, paths, target, progress=progress)
    except NothingRecognisedError:
        say("warning", f"nothing was stored, since {paths[0]} has nothing of Paddle's")
        write("\n".join(no_records), sys.stderr)
        return
    warn(result.warnings)
    with store.open(f"@{target.name}") as (view,):
        view.settings |= plan.turned_on  # so no hint asks for what this run has just set
        for answered in ("check", "accuracy"):
            result.pointers.pop(answered, None)
        result.gaps = summary.gaps_of(view) if view.totals.has_cinn else []
        blocks = [summary.text(result, names_problem=False)]
        if result.entries is not None and (result.processes or 0) > 1:
            with suppress(Error):
                blocks.append("\n".join(wrap(ranks.headline(ranks.compare_ranks(view)), "ranks: ")))
        if any(failure.is_check for failure in result.failures):
            blocks.append(checks.text(checks.check_accuracy(view)))
        blocks.append(_verdict(view, status) or "\n".join(no_records))
    write("\n" + "\n\n".join(blocks))


def _verdict(view: BuildView, status: int) -> str | None:
    """None if there is no problem, and CINN is not seen to have run."""
    try:
        result = check.check_build(view)
    except check.NoCinnError:
        return None
    if status and not result.problems:
        return f"The program ended with status {status}, and its log does not show why."
    return check.text(result)
