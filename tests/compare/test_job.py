"""The scripts of the job in docs/gate.md, with stand-ins for the models and for `gh`."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.conftest import COMMAND, ROOT, SAMPLES, real_text, save

pytestmark = pytest.mark.slow
PAGE = (ROOT / "docs" / "gate.md").read_text()
GATE, COMMENT = map(textwrap.dedent, re.findall(r"run: \|\n((?: {10}.*\n)+)", PAGE))
GOOD = real_text("full_b/reshapes")


def model(name, log, status=0):
    save(f"{name}.txt", log)
    save(
        f"models/{name}.py", f"import sys\nsys.stderr.write(open('{name}.txt').read())\nsys.exit({status})\n"
    )


def job():
    """Its status and its comment. GitHub runs each script with `bash -e`."""
    Path(save("bin/gh", '#!/bin/sh\ncp "$5" posted.md\n')).chmod(0o755)
    path = os.pathsep.join([os.path.abspath("bin"), os.path.dirname(COMMAND), os.environ["PATH"]])
    statuses = [
        subprocess.run(["bash", "-ec", script], env=os.environ | {"PATH": path, "NUMBER": "1"}).returncode
        for script in (GATE, COMMENT)
    ]
    assert statuses[1] == 0
    return statuses[0], Path("posted.md").read_text()


def test_first_run_gives_a_baseline_that_the_next_one_passes():
    model("a", GOOD)
    status, comment = job()
    assert status != 0
    assert "could not be compared" in comment
    os.rename("accepted.txt", "cinn-baseline.txt")
    status, comment = job()
    assert (status, comment.partition("\n")[0]) == (0, "**1 model: 1 same**")


@pytest.mark.parametrize(
    ("name", "log", "status", "words"),
    [
        ("a", GOOD + "Segmentation fault (core dumped)\n", 139, "1 same, 1 failed"),
        ("a", GOOD, 3, "a exited with status 3"),
        ("c", "trained\n", 0, "CINN is not seen to have run in c"),
        ("a", GOOD + (SAMPLES / "wrong-hit.log").read_text(), 0, "| collision |"),
    ],
    ids=["crash", "status", "no CINN", "wrong hit"],
)
def test_bad_model_fails_the_job_and_the_others_still_run(cli, name, log, status, words):
    for own in "ab":
        model(own, GOOD), save(f"before/{own}.log", GOOD)
    cli("baseline", "before", "--each", "-o", "cinn-baseline.txt")
    model(name, log, status)
    status, comment = job()
    assert status == 1
    assert words in comment
    assert re.search(r"\| b \|.*\| same \|", comment)
