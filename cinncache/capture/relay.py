"""Copies standard input to standard output, as a process of its own between a program and its log file.

A program that held the file itself would empty it with `echo done > /dev/stderr`. This process outlives
`run`, and reads on when the disk is full, so the program never waits and never gets SIGPIPE.
It exits with the errno of a write that failed, or with 0.
"""

import os
import signal
import sys


def relay() -> int:
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU"):
        if hasattr(signal, name):  # a scheduler signals every process of a job
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    failure = 0
    while chunk := os.read(0, 1 << 20):
        try:
            while chunk:
                chunk = chunk[os.write(1, chunk) :]
        except OSError as error:
            failure = error.errno or 1
    return failure


if __name__ == "__main__":
    sys.exit(relay())
