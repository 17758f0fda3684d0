"""Tells a server's address from a path, and keeps its password out of every message."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cinncache.errors import Error

if TYPE_CHECKING:
    from sqlalchemy import URL

_SECRET_OPTION = re.compile(r"(?i)(?:^|[\s;?&\"'])\w*(?:password|passwd|pwd|secret|token)\s*=")
_PLAIN_PATH = re.compile(r"\.{0,2}/(?!/)|[A-Za-z]:[\\/](?!/)")
# What people write for a server: a scheme, `user:password@host`, or libpq's keywords.
_LIKE_A_SERVER = re.compile(
    r"(?i)\W*(?:\w+=\W?)?(?:(?:jdbc|odbc|postgres|pg|mysql|sqlite)[\w+-]*:|//|[^/]*:.*@|\w+//.*:.*@"
    r"|\w+\s*=[^/]*[\s;]\w[\w ]*=)"
    r"|\W*(?:host|hostaddr|dbname|service|user)\s*=[^/]*$"
)
_SCHEME = re.compile(r"postgres(?:ql)?(?:\+(?:psycopg(?:2|2cffi|_async)?|pg8000|asyncpg))?://")
_SHOWN_OPTIONS = (
    "host",
    "hostaddr",
    "port",
    "user",
    "dbname",
    "service",
    "options",
    "sslmode",
    "sslrootcert",
)
_HOW = "give a file's path, or postgresql://USER@HOST/DATABASE with the password in PGPASSWORD"


def is_server(address: str) -> bool:
    """Whether it is meant for a server, even if it is no valid URL. Such a text never names a file."""
    if "://" in address or _SECRET_OPTION.search(address):
        return True
    return bool(not _PLAIN_PATH.match(address) and _LIKE_A_SERVER.match(address))


def parse_url(address: str) -> URL:
    """Raises Error with no part of the address: in a malformed one, any part could be the password."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    address = address.strip()
    if not _SCHEME.match(address):
        cause = (
            "it is in quotes" if address.startswith(("'", '"')) else "it does not start with postgresql://"
        )
        raise Error(
            f"the catalog's address is refused: {cause}", _HOW, "if it is a file, write ./ before its name"
        )
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    # A part of a password that was not escaped would be taken for the host or the database.
    if (
        not url
        or re.search(r"[@=;&#\s]", f"{url.host}{url.database}")
        or ":" in (url.database or "")
        or "=" in (url.username or "")
        or _SECRET_OPTION.search(url.password or "")
        or any(not name.isidentifier() for name in url.query)
        or any(_SECRET_OPTION.search(str(value)) for value in url.query.values())
    ):
        raise Error(
            "the catalog's address is refused: it is not a valid URL",
            "in a password, write @ as %40 and / as %2F; or leave it out, and set PGPASSWORD",
        )
    return url


def shown(address: str) -> str:
    """The address without its password, and with only the options that cannot be secret."""
    if not is_server(address):
        return address
    try:
        url = parse_url(address)
    except Error:
        return "<an address that is refused>"
    options = {name: value for name, value in url.query.items() if name in _SHOWN_OPTIONS}
    return url.create(
        url.drivername, url.username, None, url.host, url.port, url.database, options
    ).render_as_string()
