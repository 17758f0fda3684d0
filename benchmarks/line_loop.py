"""The baseline: read a file as bytes, line by line, and match one glog-header regex on each."""

import re
import sys


def main(path: str) -> None:
    header = re.compile(rb"([IWEF])(\d\d)(\d\d) (\d\d:\d\d:\d\d\.\d{6}) +(\d+) ([^ :]+):(\d+)\] ")
    with open(path, "rb") as file:
        for line in file:
            header.match(line)


if __name__ == "__main__":
    main(sys.argv[1])
