import subprocess
import sys

import pytest

from tests.conftest import save

PROGRAM = """
import os, signal, sys, time
from cinncache.errors import Error
from cinncache.processes import workers

def work(victim, number, _):
    time.sleep(0.2)
    os.kill(victim or os.getpid(), number)
    time.sleep(600)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    victim = (0, signal.SIGKILL) if sys.argv[1] == "worker killed" else (os.getpid(), signal.SIGINT)
    try:
        with workers(1, Error("worker killed")) as pool:
            tasks = [pool.submit(work, *victim, bytes(1 << 20)) for _ in range(5)]
            tasks[0].result()
    except Error as error:
        print(error.message)
    except KeyboardInterrupt:
        print("Ctrl-C")
"""


@pytest.mark.parametrize("cause", ["worker killed", "Ctrl-C"])
def test_pool_ends_quietly_while_large_tasks_wait_to_be_sent(cause):
    command = [sys.executable, save("program.py", PROGRAM), cause]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == (f"{cause}\n", "")
