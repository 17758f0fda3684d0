"""Measures `verify` on the real kernels: `python -m benchmarks.kernels [--each N] [--seed N] [--show]`.

Exits with 1 if a target is missed.
"""

import argparse
import difflib
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabulate import tabulate

from benchmarks.timing import CINNCACHE, Row, ratio
from cinncache.execute.judging import Job, judge
from cinncache.execute.reference import Reference
from cinncache.execute.trial import Trial
from tests.kernels import FAULTS, MODELS, jobs_of, with_fault

KNOWN_WRONG = {"ints": 1, "grid_reduce": 1}  # see docs/verifying.md
_QUICK_SECONDS = 2  # faults are planted in the kernels that take less


def timed_verdict(job: Job) -> tuple[str, float, float, float]:
    """The verdict, and the seconds in all, in the interpreter's whole launches, and in the reference."""
    spent: Counter[str] = Counter()
    run, results_of = Trial.run, Reference._results_of

    def timed(name: str, function: Any) -> Any:
        def call(owner: Any, *arguments: Any) -> Any:
            start = time.perf_counter()
            try:
                return function(owner, *arguments)
            finally:
                is_sample = isinstance(owner, Trial) and owner.launch.is_sample
                spent[name] += 0 if is_sample else time.perf_counter() - start  # type: ignore[assignment]

        return call

    Trial.run, Reference._results_of = timed("run", run), timed("reference", results_of)  # type: ignore[method-assign]
    start = time.perf_counter()
    verdict = judge(job).verdict
    Trial.run, Reference._results_of = run, results_of  # type: ignore[method-assign]
    return verdict, time.perf_counter() - start, spent["run"], spent["reference"]


def planted_rows(pool: ProcessPoolExecutor, jobs: list[Job], options: argparse.Namespace) -> list[Row]:
    """Every fault that is not caught counts as a miss, even one that changes nothing."""
    rng = random.Random(options.seed)
    planted = []
    for kind in FAULTS:
        edited = ((job, with_fault(job, kind, rng)) for job in rng.sample(jobs, len(jobs)))
        planted += [(kind, job, faulty) for job, faulty in edited if faulty][: options.each]
    verdicts = [result.verdict for result in pool.map(judge, [faulty for _, _, faulty in planted])]
    missed = [(*own, verdict) for own, verdict in zip(planted, verdicts, strict=True) if verdict != "wrong"]
    for kind, job, faulty, verdict in missed if options.show else ():
        lines = difflib.unified_diff(job.source.split("\n"), faulty.source.split("\n"), n=0, lineterm="")
        print(f"\n{kind}: {verdict}", job.name[-150:], *(line[:400] for line in list(lines)[2:5]), sep="\n")
    print("not caught:", dict(Counter(f"{kind} ({verdict})" for kind, _, _, verdict in missed)))
    share = 1 - len(missed) / len(planted)
    shown = f"{share:.1%} ({len(planted) - len(missed)} of {len(planted)})"
    return [(f"planted faults of {len(FAULTS)} kinds, caught", shown, "at least 95%", share >= 0.95)]


def peak_mebibytes(command: list[str]) -> float:
    """The most that the command and its workers hold together. Pages that they share count once."""
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(OSError, IndexError):
            tasks = Path(f"/proc/{process.pid}/task").iterdir()
            children = [pid for task in tasks for pid in (task / "children").read_text().split()]
            texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (process.pid, *children))
            peak = max(peak, sum(int(text.split("Pss:")[1].split()[0]) for text in texts))
        time.sleep(0.01)
    if process.returncode or not peak:
        sys.exit(f"{' '.join(command)} failed, or its memory could not be read")
    return peak / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=30, help="faults of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print each fault that is not caught")
    options = parser.parse_args()
    jobs = [(model, job) for model in MODELS for job in jobs_of(model)]
    with ProcessPoolExecutor() as pool:
        verdicts, *times = zip(*pool.map(timed_verdict, [job for _, job in jobs]), strict=True)
        counts = Counter(verdicts)
        wrong = Counter(
            model for (model, _), verdict in zip(jobs, verdicts, strict=True) if verdict == "wrong"
        )
        ran = [at for at, verdict in enumerate(verdicts) if verdict == "agrees"]
        whole, run, reference = ([own[at] for at in ran] for own in times)
        shown = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        is_right = wrong == KNOWN_WRONG and not counts["unknown"]
        rows: list[Row] = [
            (f"{len(jobs)} untouched kernels", shown, "no unknown or false alarm", is_right),
            (
                "  the time for one",
                f"median {statistics.median(whole):.2f} s, at most {max(whole):.1f} s",
                "",
                True,
            ),
            ratio("the interpreter / the reference, all kernels", sum(run), sum(reference), 2.5),
            (
                "  the median kernel",
                f"{statistics.median(a / b for a, b in zip(run, reference, strict=True)):.2f}x",
                "",
                True,
            ),
        ]
        rows += planted_rows(pool, [jobs[at][1] for at in ran if times[0][at] < _QUICK_SECONDS], options)
    start = time.perf_counter()
    peak = peak_mebibytes([CINNCACHE, "check", "--kernels", str(MODELS["transformer"])])
    shown = f"{peak:.0f} MiB ({time.perf_counter() - start:.0f} s)"
    rows.append(("check --kernels of the transformer", shown, "under 1,024 MiB", peak < 1024))
    print(
        tabulate([(*row[:3], "" if row[3] else "MISSED") for row in rows], ("work", "measured", "target", ""))
    )
    return int(not all(row[3] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
