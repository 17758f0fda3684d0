"""Makes the inputs and catalogs that show how the work grows: `python -m benchmarks.growth_inputs FOLDER`."""

import lzma
import random
import re
import shutil
import sys
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from cinncache import Catalog
from tests.groups import chain
from tests.logs import Log, module
from tests.readers.test_profile_formats import trace

COMPILED = Path(__file__).parent.parent / "tests" / "data" / "compiled"
BUILDS, ENTRIES, NIGHTS, RANKS, MODELS, YEAR = 100, 300, 30, 256, 200, 365
SMALL_MODELS = ("full_b/control", "full_b/reshapes", "full_b/broadcast")


@cache
def real(name: str) -> str:
    return lzma.decompress((COMPILED / f"{name}.xz").read_bytes()).decode()


def shifted(numbers: str, step: int, text: str) -> str:
    return re.sub(numbers, lambda found: str(int(found[0]) + step), text)


def write_one_stem(folder: Path, number: int) -> None:
    """Rendered: every entry has the same ops, on another shape."""
    log = Log(salt=str(number))
    served = log.program([chain("exp", "add", dims=("S0", width)) for width in range(1, ENTRIES + 1)])
    (folder / "train.log").write_text(str(log))
    (folder / "k.cu").write_text(
        "".join(module(item.host, f"x * {i}", counter=f"_{number}") for i, item in enumerate(served))
    )


def write_night(folder: Path, night: int) -> None:
    """One of two real runs, with new hashes and new counters on its loop variables, as each night has."""
    rng = random.Random(night)
    hashes: dict[str, str] = {}
    for suffix in ("log", "cu"):
        text = real(f"full_b/llama{'_run2' if night % 2 else ''}.{suffix}")
        text = re.sub(
            r"(?<=FusionInfo - )\d+",
            lambda found: hashes.setdefault(found[0], str(rng.getrandbits(64))),
            text,
        )
        text = shifted(r"(?<=_fused_)\d+", 100 * night, text)
        (folder / f"llama.{suffix}").write_text(text)


def write_suite(folder: Path, run: int) -> None:
    """Real logs with their source.

    No two models share a shape, and in the second run each tenth has changed.
    """
    for model in range(MODELS):
        name = ("full_b/llama_run2" if run else "full_b/llama") if model % 4 == 0 else SMALL_MODELS[model % 3]
        for suffix in ("log", "cu"):
            text = shifted(
                r"(?<![0-9_.:%])(?<!\[ )(?<!from )(?:16|8)(?![0-9.:])", 100 * model, real(f"{name}.{suffix}")
            )
            text = shifted(r"(?<=_fused_)\d+", 100 * run, text)
            (folder / f"m{model}.{suffix}").write_text(
                text.replace("xf32", "xf16") if run and model % 10 == 0 else text
            )


def write_year(folder: Path) -> None:
    """Nightly builds whose code changes on day 100, whose types change on day 200, and which lack it
    from day 300.
    """
    catalog, night = Catalog(folder / "year.db"), folder / "night"
    for day in range(YEAR):
        write_night(night, day)
        for path in night.iterdir():
            text = real(f"full_b/control{path.suffix}") if day >= 300 else path.read_text()
            text = text.replace("rsqrt_fp32", "rsqrt_fast_fp32") if day >= 100 else text
            path.write_text(text.replace("xf32", "xf16") if day >= 200 else text)
        catalog.ingest(night, build=f"n{day}", date=date(2026, 1, 1) + timedelta(day))
    (key, *_) = (entry.fingerprint for entry in catalog.build("n0").entries(op="rsqrt"))
    (folder / "year.key").write_text(key or "")


def write_trace(path: Path) -> None:
    """Rendered: a million launches, and a host call for each."""
    head, _, rest = trace([("fn_a__COND_true__kernel", 1500, 8)], indent=1).partition("[\n")
    events = rest[: rest.index('  {\n   "name": "MEMCPY"')]
    with path.open("w") as file:
        file.writelines([head, "[\n", *[events] * 1_000_000, rest])


def failed_runs(count: int) -> str:
    """Rendered: runs appended to one log, each with a failed check on a cache hit."""
    logs = []
    for number in range(count):
        log = Log(thread=1000 + 100 * number, salt=str(number))
        served = log.program([chain("exp", "add"), chain("tanh", "multiply"), chain("exp", "add")])
        log.fail(served[2].name)
        logs.append(str(log))
    return "".join(logs)


def main(parent: Path) -> None:
    folder = parent / "growth"
    shutil.rmtree(folder, ignore_errors=True)  # the catalogs must be this code's
    for name in ("stem", "night", "ranks", "suite/old", "suite/new"):
        (folder / name).mkdir(parents=True)
    for number in range(BUILDS):
        write_one_stem(folder / "stem", number)
        Catalog(folder / "hundred.db").ingest(folder / "stem", build=f"b{number}")
        if number == BUILDS // 2:
            Catalog(folder / "alone.db").ingest(folder / "stem", build=f"b{number}")
    for night in range(NIGHTS):
        write_night(folder / "night", night)
        for name in ("nights.db", "night.db") if night == 0 else ("nights.db",):
            Catalog(folder / name).ingest(folder / "night", build=f"n{night}")
    for count in (1, 80, 800):
        (folder / "failed.log").write_text(failed_runs(count))
        Catalog(folder / f"failed-{count}.db").ingest(folder / "failed.log")
    for rank in range(RANKS):  # each with thread ids of its own, and one with another element type
        write_night(folder / "night", rank)
        log = (folder / "night" / "llama.log").read_text()
        log = re.sub(r"(?m)^([IW]\d{4} [\d:.]+ +\d+) ", rf"\g<1>{rank:03} ", log)
        (folder / "ranks" / f"workerlog.{rank}").write_text(log.replace("xf32", "xf16") if rank == 5 else log)
    for run, side in enumerate(("old", "new")):
        write_suite(folder / "suite" / side, run)
    write_year(folder)
    write_trace(folder / "trace.json")
    (folder / "print-ir.log").write_text(real("c/llama_acc.log") * 10)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
