"""Makes the inputs and catalogs that show how the work grows: `python -m benchmarks.growth_inputs FOLDER`."""

import lzma
import random
import re
import shutil
import sys
from pathlib import Path

from cinncache import Catalog
from tests.groups import chain
from tests.logs import Log, module

COMPILED = Path(__file__).parent.parent / "tests" / "data" / "compiled"
BUILDS, ENTRIES, NIGHTS = 100, 300, 30


def real(name: str) -> str:
    return lzma.decompress((COMPILED / f"{name}.xz").read_bytes()).decode()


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
        text = re.sub(r"(?<=_fused_)\d+", lambda found: str(int(found[0]) + 100 * night), text)
        (folder / f"llama.{suffix}").write_text(text)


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
    for name in ("stem", "night"):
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
    (folder / "print-ir.log").write_text(real("c/llama_acc.log") * 10)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
