"""How the work grows with builds, failures and IR dumps."""

import os
import statistics
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from timeit import timeit

from benchmarks.timing import CINNCACHE, IMPORTS, LINE_LOOP, Row, ingest, ratio, side_by_side


def tenfold(command: list[str], folder: Path, rounds: int) -> Row:
    """Less the same command on one run. Timed in this process: a new one varies by more than 80 runs take.

    Call it after the commands whose memory counts: a child's peak starts from its parent's.
    """
    from cinncache.cli import run_app

    def run(runs: int) -> None:
        sys.argv = ["cinncache", *command, "--catalog", str(folder / f"failed-{runs}.db")]
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            status = run_app()
        if status:
            raise SystemExit(f"{command[0]} failed")

    run(80)  # for its imports
    turns = [[timeit(partial(run, runs), number=1) for runs in (800, 80, 1)] for _ in range(rounds)]
    many, few, one = map(statistics.median, zip(*turns, strict=True))
    return ratio(f"{command[0]}, 800 failed runs / 80, less start-up", many - one, max(few - one, 0.001), 12)


def rows(parent: Path, rounds: int) -> list[Row]:
    folder = parent / "growth"
    lookup = [CINNCACHE, "lookup", "fn_exp_add__150"]
    commands = {
        "imports": IMPORTS,
        "alone": [*lookup, "b50", "--catalog", "alone.db"],
        "one of many": [*lookup, "b50", "--catalog", "hundred.db"],
        "all": [*lookup, "--catalog", "hundred.db"],
        "history": [CINNCACHE, "history", (folder / "year.key").read_text(), "--catalog", "year.db"],
        "line loop": [*LINE_LOOP, "print-ir.log"],
        "dumps": ingest("print-ir.log"),
    }
    got = side_by_side(commands, folder, 3 * rounds)
    got |= side_by_side(
        {
            "ranks": [CINNCACHE, "ranks", "ranks", "--expect", "2"],
            "check": [CINNCACHE, "check", "ranks"],
            "their ingest": ingest("ranks"),
            "each": [CINNCACHE, "diff", "--each", "suite/old", "suite/new"],
            "suite": ingest("suite"),
            "trace": ingest("trace.json"),
            "trace loop": [*LINE_LOOP, "trace.json"],
        },
        folder,
        rounds,
    )
    seconds = {name: measured.seconds for name, measured in got.items()}

    nights, night = ((folder / name).stat().st_size for name in ("nights.db", "night.db"))
    size = f"{nights / night:.1f}x ({nights / 1e6:.2f} MB / {night / 1e6:.2f} MB)"
    dumps = f"{(folder / 'print-ir.log').stat().st_size / 1e6:.0f} MB"
    return [
        ratio(
            "lookup in one build of 100 / in that build alone", seconds["one of many"], seconds["alone"], 1.2
        ),
        ratio("lookup in all 100 / importing the libraries", seconds["all"], seconds["imports"], 2),
        ratio("ranks of 256 logs / their ingest", seconds["ranks"], seconds["their ingest"], 1.5),
        ratio("check of the same / their ingest", seconds["check"], seconds["their ingest"], 1.5),
        ratio("diff --each of 200 models / ingest of both sides", seconds["each"], seconds["suite"], 1.5),
        ratio("history over 365 builds / importing the libraries", seconds["history"], seconds["imports"], 2),
        ratio(
            "ingest a trace of a million launches / line loop", seconds["trace"], seconds["trace loop"], None
        ),
        (
            "  peak memory",
            f"{got['trace'].mebibytes:.0f} MiB",
            "at most 200 MiB",
            got["trace"].mebibytes <= 200,
        ),
        tenfold(["graph"], folder, 3 * rounds),
        tenfold(["report", "-o", str(folder / "report.html")], folder, 3 * rounds),
        ("catalog of 30 nightly builds / of one", size, "at most 10x", nights <= 10 * night),
        ratio(f"ingest {dumps} of FLAGS_print_ir / line loop", seconds["dumps"], seconds["line loop"], 4),
        (
            "  peak memory",
            f"{got['dumps'].mebibytes:.0f} MiB",
            "at most 200 MiB",
            got["dumps"].mebibytes <= 200,
        ),
    ]
