"""Times whole processes side by side, and prints each ratio beside its target.

    python -m benchmarks [--folder DIR] [--rounds N]

Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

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


def run_all(folder: Path, rounds: int) -> dict[str, Measured]:
    two_builds = ["--catalog", "two-builds.db"]
    (folder / "two-builds.db").unlink(missing_ok=True)
    for name in ("records.log", "records-changed.log"):
        measure(ingest(name, *two_builds), folder)
    with (folder / "records.log").open() as log:
        key = log.read(200_000).rpartition("func_name: ")[2].split()[0]
    commands = {
        "verbose loop": [*LINE_LOOP, "verbose.log"],
        "verbose": ingest("verbose.log"),
        "verbose tenth": ingest("verbose-tenth.log"),
        "static loop": [*LINE_LOOP, "static.log"],
        "static": ingest("static.log"),
        "records loop": [*LINE_LOOP, "records.log"],
        "records": ingest("records.log"),
        "records tenth": ingest("records-tenth.log"),
        "diff": [CINNCACHE, "diff", "records", "records-changed", *two_builds],
        "one job": ingest("ranks", "--jobs", "1"),
        "two jobs": ingest("ranks", "--jobs", "2"),
    }
    if shutil.which("rg"):
        commands["rg"] = ["rg", "-c", "begin: RunInstructionBase", "verbose.log"]
    quick = {
        "imports": [sys.executable, "-c", "import typer, sqlalchemy, tabulate"],
        "lookup": [CINNCACHE, "lookup", key, *two_builds],
    }
    return side_by_side(commands, folder, rounds) | side_by_side(quick, folder, 7 * rounds)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="for 4 GB of inputs")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("CINNCACHE_CATALOG", None)
    # In a process of its own: a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, "-m", "benchmarks.inputs", options.folder], check=True)
    got = run_all(options.folder, options.rounds)

    def ratio(work: str, name: str, baseline: str, most: float | None) -> tuple[str, str, str, bool]:
        value = got[name].seconds / got[baseline].seconds
        shown = f"{value:.2f}x ({got[name].seconds:.2f} s / {got[baseline].seconds:.2f} s)"
        return work, shown, f"at most {most:.3g}x" if most else "", not most or value <= most

    def memory(name: str, most: int) -> tuple[str, str, str, bool]:
        shown = (
            f"{got[name].mebibytes:.0f} MiB (a tenth of the input: {got[f'{name} tenth'].mebibytes:.0f} MiB)"
        )
        return "  peak memory", shown, f"at most {most} MiB", got[name].mebibytes <= most

    def size(name: str) -> str:
        return f"{(options.folder / name).stat().st_size / 1e6:.0f} MB"

    same = got["one job"].output == got["two jobs"].output
    rows = [
        ratio(f"ingest {size('verbose.log')} of GLOG_v=10 / line loop", "verbose", "verbose loop", 1),
        *([ratio("  / rg -c", "verbose", "rg", None)] if "rg" in got else []),
        ratio("  / a tenth of the input", "verbose", "verbose tenth", 12),
        memory("verbose", 200),
        ratio(f"the same, {size('static.log')} from a static program", "static", "static loop", 1),
        ratio(f"ingest {size('records.log')} of cache records / line loop", "records", "records loop", 15),
        ratio("  / a tenth of the input", "records", "records tenth", 12),
        memory("records", 300),
        ratio("lookup / importing the libraries", "lookup", "imports", 1.3),
        ratio("diff, every entry changed / that ingest", "diff", "records", 2),
        ratio("8 ranks, --jobs 2 / --jobs 1", "two jobs", "one job", 1 / 1.5),
        ("  the same summary", "yes" if same else "no", "yes", same),
    ]
    table = [(*row[:3], "" if row[3] else "MISSED") for row in rows]
    print(tabulate(table, ("work", "measured", "target", ""), preserve_whitespace=True))
    counts = json.loads(got["records"].output)
    print(f"\nrecords: {counts['groups']:,} groups, {counts['entries']:,} entries")
    print(f"diff: {got['diff'].output.splitlines()[0]}")
    return int(not all(row[3] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
