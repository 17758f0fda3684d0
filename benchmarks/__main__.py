"""Times whole processes side by side, and prints each ratio beside its target.

    python -m benchmarks [--folder DIR] [--rounds N] [--only speed|growth]

Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tabulate import tabulate

from benchmarks import growth
from benchmarks.timing import (
    CINNCACHE,
    IMPORTS,
    LINE_LOOP,
    Measured,
    Row,
    ingest,
    measure,
    ratio,
    side_by_side,
)


def run_all(folder: Path, rounds: int) -> dict[str, Measured]:
    two_builds = ["--catalog", "two-builds.db"]
    (folder / "one-build.db").unlink(missing_ok=True)
    measure(ingest("records.log", "--catalog", "one-build.db"), folder)
    shutil.copy(folder / "one-build.db", folder / "two-builds.db")
    measure(ingest("records-changed.log", *two_builds), folder)
    with (folder / "records.log").open() as log:
        key = log.read(200_000).rpartition("func_name: ")[2].split()[0]
    commands = {
        "verbose loop": [*LINE_LOOP, "verbose.log"],
        "verbose": ingest("verbose.log"),
        "verbose tenth": ingest("verbose-tenth.log"),
        "static loop": [*LINE_LOOP, "static.log"],
        "static": ingest("static.log"),
        "one job": ingest("ranks", "--jobs", "1"),
        "two jobs": ingest("ranks", "--jobs", "2"),
    }
    if shutil.which("rg"):
        commands["rg"] = ["rg", "-c", "begin: RunInstructionBase", "verbose.log"]
    quick = {
        "records loop": [*LINE_LOOP, "records.log"],
        "records": ingest("records.log"),
        "records tenth": ingest("records-tenth.log"),
        "diff": [CINNCACHE, "diff", "records", "records-changed", *two_builds],
        "imports": IMPORTS,
        "lookup": [CINNCACHE, "lookup", key, *two_builds],
        "summary": [CINNCACHE, "summary", *two_builds],
        "check": [CINNCACHE, "check", *two_builds],
    }
    return side_by_side(commands, folder, rounds) | side_by_side(quick, folder, 4 * rounds)


def speed_rows(folder: Path, rounds: int) -> list[Row]:
    got = run_all(folder, rounds)

    def against(work: str, name: str, baseline: str, most: float | None) -> Row:
        return ratio(work, got[name].seconds, got[baseline].seconds, most)

    def memory(name: str, most: int) -> Row:
        shown = (
            f"{got[name].mebibytes:.0f} MiB (a tenth of the input: {got[f'{name} tenth'].mebibytes:.0f} MiB)"
        )
        return "  peak memory", shown, f"at most {most} MiB", got[name].mebibytes <= most

    def size(name: str) -> str:
        return f"{(folder / name).stat().st_size / 1e6:.0f} MB"

    counts = json.loads(got["records"].output)
    print(f"records: {counts['groups']:,} groups, {counts['entries']:,} entries")
    print(f"diff: {got['diff'].output.splitlines()[0]}\n")
    stored = (folder / "one-build.db").stat().st_size / 1e6
    same = got["one job"].output == got["two jobs"].output
    return [
        against(f"ingest {size('verbose.log')} of GLOG_v=10 / line loop", "verbose", "verbose loop", 0.8),
        *([against("  / rg -c", "verbose", "rg", None)] if "rg" in got else []),
        against("  / a tenth of the input", "verbose", "verbose tenth", 12),
        memory("verbose", 200),
        against(f"the same, {size('static.log')} from a static program", "static", "static loop", 0.8),
        against(f"ingest {size('records.log')} of cache records / line loop", "records", "records loop", 8),
        against("  / a tenth of the input", "records", "records tenth", 12),
        memory("records", 300),
        ("  its catalog", f"{stored:.1f} MB", "at most 16 MB", stored <= 16),
        against("check of that build / its summary", "check", "summary", 1.5),
        against("lookup / importing the libraries", "lookup", "imports", 1.1),
        against("diff, every entry changed / that ingest", "diff", "records", 2),
        against("8 ranks, --jobs 2 / --jobs 1", "two jobs", "one job", 1 / 1.5),
        ("  the same summary", "yes" if same else "no", "yes", same),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="for 4 GB of inputs")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["speed", "growth"])
    options = parser.parse_args()
    os.environ.pop("CINNCACHE_CATALOG", None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or an editable install is compiled by every command
    rows: list[Row] = []
    for part, inputs, measure_part in (
        ("speed", "inputs", speed_rows),
        ("growth", "growth_inputs", growth.rows),
    ):
        if options.only in (None, part):
            # In a process of its own: a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, "-m", f"benchmarks.{inputs}", options.folder], check=True)
            rows += measure_part(options.folder, options.rounds)
    table = [(*row[:3], "" if row[3] else "MISSED") for row in rows]
    print(tabulate(table, ("work", "measured", "target", ""), preserve_whitespace=True))
    return int(not all(row[3] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
