"""Counts the wrong answers on damaged logs. `python -m benchmarks.damage [--trials N] [--first SEED]`"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.trials import run_trial


def _trial(seed: int) -> tuple[list[str], int, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        result: tuple[list[str], int, list[str]] = run_trial(seed, Path(folder, "job.log"))
        return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.trials)
    sure = failed = 0
    with ProcessPoolExecutor() as pool:
        for seed, (story, answers, wrong) in zip(seeds, pool.map(_trial, seeds, chunksize=10), strict=True):
            sure += answers
            failed += bool(wrong)
            if wrong:
                print(f"seed {seed} ({', '.join(story)}): {'; '.join(wrong[:2])}", flush=True)
    print(f"{len(seeds):,} trials, {sure:,} exact or inferred answers, {failed:,} trials with a wrong one")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
