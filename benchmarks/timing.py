"""Times whole processes, and compares the results with their targets."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CINNCACHE = str(Path(sys.executable).with_name("cinncache"))
LINE_LOOP = [sys.executable, str(Path(__file__).with_name("line_loop.py"))]


@dataclass(frozen=True)
class Measured:
    seconds: float
    mebibytes: float
    output: str


def measure(command: list[str], folder: Path, status: int = 0) -> Measured:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output)
        _, outcome, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(outcome) != status:
            sys.exit(f"{' '.join(command)} failed")
        output.seek(0)
        unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
        return Measured(seconds, usage.ru_maxrss / unit, output.read(100_000))


def side_by_side(commands: dict[str, list[str]], folder: Path, rounds: int) -> dict[str, Measured]:
    """The median time and the highest memory of each, taking turns. Every ingest starts a new catalog."""
    runs: dict[str, list[Measured]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            (folder / "cinncache.db").unlink(missing_ok=True)
            runs[name].append(measure(command, folder, status=int("diff" in command)))
    return {
        name: Measured(
            statistics.median(r.seconds for r in own), max(r.mebibytes for r in own), own[0].output
        )
        for name, own in runs.items()
    }


def ingest(*arguments: str) -> list[str]:
    return [CINNCACHE, "ingest", *arguments, "--format", "json"]


IMPORTS = [sys.executable, "-c", "import typer, sqlalchemy, tabulate"]
Row = tuple[str, str, str, bool]  # the work, what was measured, the target, and whether it is met


def ratio(work: str, seconds: float, baseline: float, most: float | None) -> Row:
    shown = f"{seconds / baseline:.2f}x ({seconds:.2f} s / {baseline:.2f} s)"
    return work, shown, f"at most {most:.3g}x" if most else "", not most or seconds / baseline <= most
