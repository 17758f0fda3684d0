"""Reader for nsys's SQLite export."""

import os
import sqlite3
from contextlib import closing
from urllib.parse import quote

from cinncache.readers.profiles.launches import Profile, Row, Tally

START = b"SQLite format 3\0"
_KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
_COPIES = ("CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET")
_DETAILS = ("globalPid", "registersPerThread", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ")
_TIME = 'CAST(total("end" - start) AS INTEGER)'


def read_export(path: str) -> Profile | None:
    """None if it has no launches. The file is never written, and nothing is put beside it.

    A row's number stands for its line. Raises sqlite3.Error if the file is damaged.
    """
    uri = f"file:{quote(os.fsencode(os.path.abspath(path)))}?mode=ro&immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        tables = {
            name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        }
        if not tables >= {_KERNELS, "StringIds"}:
            return None
        columns = {row[1] for row in connection.execute(f"PRAGMA table_info({_KERNELS})")}
        details = ", ".join(f"CAST({name if name in columns else 'NULL'} AS INTEGER)" for name in _DETAILS)
        name = "demangledName" if "demangledName" in columns else "shortName"
        query = f"""
            SELECT min(k.rowid), (SELECT CAST(value AS TEXT) FROM StringIds WHERE id = k.{name}), {_TIME},
                count(*), {details}
            FROM {_KERNELS} AS k GROUP BY k.{name}, 5, 6, 7, 8, 9, 10, 11, 12 ORDER BY 1"""
        tally = Tally()
        for row, kernel, time, launches, global_pid, registers, *size in connection.execute(query):
            pid = None if global_pid is None else global_pid >> 24 & 0xFFFFFF
            tally.add(Row(row, kernel or "", time, launches, registers, tuple(size), pid))
        for table in tables.intersection(_COPIES):
            tally.add_copy(connection.execute(f"SELECT {_TIME} FROM {table}").fetchone()[0])
    return tally.profile()
