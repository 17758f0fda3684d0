"""The Python API. Each command is a call to it.

Each function imports what it needs when it runs, so that no question pays for another's libraries.
"""

from cinncache.api.build import Build, decode, diff, read
from cinncache.api.catalog import Catalog

__all__ = ["Build", "Catalog", "decode", "diff", "read"]
