"""A file or folder for each command: its result, question, text, table and options.

Each is imported at its first use, so that no command pays for another's libraries.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # those that api.py reaches as attributes
    from cinncache.commands import (
        accuracy,
        audit,
        baseline,
        builds,
        check,
        decode,
        errors,
        forget,
        graph,
        history,
        listing,
        lookup,
        misses,
        ranks,
        source,
        summary,
        top,
        trace,
        verify,
    )


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
