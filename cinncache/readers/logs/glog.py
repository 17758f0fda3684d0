"""The frame that glog puts around a message."""

import re

# Severity, date and time; thread; source file and line. There is no process id and no level.
HEADER_PATTERN = rb"[IWEF](\d{4,8} \d\d:\d\d:\d\d\.\d{6}) +(\d{1,20}) [^\s:\]]{1,200}:(\d{1,9})\]"
HEADER = re.compile(HEADER_PATTERN + rb" ?")
TIME_BYTES = len("I0102 03:04:05.000006")
SHORTEST_TO_FILE_NAME = len("I0102 03:04:05.000006 7 ")
EMPTY_RECORD = re.compile(HEADER_PATTERN + rb" ?$")

# A header's end. It starts with a literal, which makes searching for it several times faster.
HEADER_END = re.compile(rb"\.[a-z]{1,3}:\d+\](?!\S)")

# glog cuts a long record with no marker. These are the lengths that remain, header and LF included.
CUT_LENGTHS = (29998, 29999)

# glog's own line, just before the first record of a process.
FIRST_WORDS = b"WARNING: Logging before InitGoogle"
