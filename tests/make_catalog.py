"""Writes the fixture of a catalog format: `python -m tests.make_catalog NNNN PROGRAM`.

PROGRAM is the `cinncache` command of the release that writes format NNNN. The fixture is its catalog of
inputs that hold every kind of fact, and the answers that it then gave.
"""

import gzip
import json
import lzma
import os
import shutil
import sqlite3
import struct
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.conftest import DATA, SAMPLES, real_text, save
from tests.groups import Style, chain
from tests.logs import Log, module

HOST = "fn_exp_add__12345678901234567890"


def era_a():
    log = Log("A")
    served = log.program(
        [chain("exp", "add")] * 2 + [chain("sin")], Style(form="G2", old=True), order=[1, 0, 2]
    )
    log.fail(served[0].name, values=("nan", "1"))
    log.program([chain("cos")], Style(form="G2", old=True), crash=True)
    return str(log)


def era_c():
    log = Log("C")
    log.say('The CINN auto generated source code will writing into file: "out/k.cu"', "compiler.cc:222")
    (hit,) = log.program([chain("abs")])
    log.records[-2] = log.records[-2].partition("Begin")[0] + "Successfully loaded metadata.\n"
    log.say("Time of lowering and compiling program: ***** [ 3 ] ***** seconds.", "add_cinn_pass.cc:372")
    served = log.program([chain("exp", "add"), chain("exp", "add", dtype="f16")])
    log.say(f"[CUDA] C:\n{module(served[0].host)}", "compiler.cc:650")
    log.say("Construct FusionInfo: FusionInfo - cut")
    log.dump_checks(served)
    for _ in range(3):
        log.say(f"Start Run: {hit.host}", "cinn_jit_instruction.cc:110")
    log.records.append("run matmul: thread_id=140, backend=Place(gpu:0), use_cudnn=false, stream=0x7\n")
    log.fail(served[1].name, origin_id=101)
    return str(log)


def write_inputs():
    """Returns the paths of each build."""
    shutil.copytree(SAMPLES / "failed-check", "cinn")
    for name in ("gather-fail.log", "accuracy.log"):
        save(f"executor/{name}", (SAMPLES / "executor" / name).read_bytes())
    for name in ("3.0.0-while-fail", "3.0.0-gather-fail-v6"):
        save(f"executor/{name}.log", gzip.decompress((DATA / f"{name}.log.gz").read_bytes()))
    stopped = gzip.decompress((DATA / "3.0.0-train-v2.log.gz").read_bytes()).decode()
    stopped = stopped[: stopped.rindex("\nI", 0, stopped.rindex("done: RunInstructionBase"))]
    save("stopped.log", stopped + "\nFatalError: `Segmentation fault` is detected by the operating system.\n")
    for folder, meta in (("0/" + HOST, struct.pack("<QqQ4i", 1, 64, 1, 3, 0, 1, 2)), ("0/77", b"")):
        save(f"cache/{folder}/cinn_cache.so", b"\x7fELF")
        save(f"cache/{folder}/cinn_cache.meta", meta)
    save(f"cache/0/{HOST}/cinn_cuda_kernel.cu", module(HOST))
    for rank, dtype in enumerate(["f32", "f16"]):
        log = Log(thread=100 + rank)
        log.program([chain("exp", "add", dtype=dtype)])
        save(f"ranks/workerlog.{rank}", log)
    save("ranks/k.cu", module("fn_exp_add_"))
    quoted = Log(thread=7)
    quoted.fail("fn_exp_add_")
    save("ranks/launch.out", f"LAUNCH INFO Run Pod: x\nContainer rank 2 status failed cmd\n{quoted}")
    return {
        "cinn": "cinn",
        "executor": "executor",
        "stopped": "stopped.log",
        "cache": "cache",
        "ranks": "ranks",
        "era-a": save("era-a.log", era_a()),
        "era-c": save("era-c.log", era_c()),
        "shuffled": save("shuffled.log", real_text("b_g3/transformer")),
        "collision": save("collision.log", real_text("full_b/collide")),
        "dumps": save("dumps.log", real_text("c/collide_acc")),
    }


def record_answers(program, builds):
    answers = []

    def ask(*words):
        done = subprocess.run([program, *words, "--format", "json"], capture_output=True, text=True)
        answers.append({"run": words, "status": done.returncode, "json": json.loads(done.stdout or "null")})
        return answers[-1]["json"] or {}

    ask("builds")
    ask("diff", "@cinn", "@era-a")
    for build in builds:
        for command in ("summary", "accuracy", "audit", "misses", "top", "trace", "graph"):
            ask(command, f"@{build}")
        entries = ask("list", f"@{build}").get("entries", [])
        for entry in entries:
            kernels = [kernel["name"] for kernel in entry["kernels"][:1]]
            keys = (
                [entry["fingerprint"]]
                if len(entries) > 9
                else [entry["hash"], entry["fingerprint"], *entry["groups"], *kernels]
            )
            for key in filter(None, keys):
                ask("lookup", key, f"@{build}")
            if kernels:
                ask("source", kernels[0], f"@{build}")
    return answers


def main(revision, program):
    os.environ.pop("CINNCACHE_CATALOG", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        builds = write_inputs()
        for name, path in builds.items():
            subprocess.run([program, "ingest", path, "--build", name], check=True, capture_output=True)
        with closing(sqlite3.connect("cinncache.db")) as connection:
            assert connection.execute("SELECT version_num FROM alembic_version").fetchall() == [(revision,)]
        answers = record_answers(program, builds)
        (DATA / f"catalog-{revision}.db.xz").write_bytes(lzma.compress(Path("cinncache.db").read_bytes()))
        (DATA / f"catalog-{revision}.answers.json.xz").write_bytes(
            lzma.compress(json.dumps(answers).encode())
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
