"""The arguments and options that commands share."""

from enum import Enum
from typing import Annotated

import typer

from cinncache.api.catalog import DEFAULT_PATH

DEFAULT_CATALOG = DEFAULT_PATH


class PlainFormat(str, Enum):
    text = "text"
    json = "json"


class TableFormat(str, Enum):
    text = "text"
    json = "json"
    csv = "csv"
    markdown = "markdown"


class GraphFormat(str, Enum):
    text = "text"
    json = "json"
    dot = "dot"
    mermaid = "mermaid"
    graphml = "graphml"


_FORMAT = typer.Option("--format", help="How to print the answer.")
_BUILD = "A file, a folder or - to read on the spot; or a stored build, as NAME or @NAME."

Plain = Annotated[PlainFormat, _FORMAT]
Tabular = Annotated[TableFormat, _FORMAT]
Drawn = Annotated[GraphFormat, _FORMAT]
CatalogPath = Annotated[
    str,
    typer.Option(
        "--catalog",
        envvar="CINNCACHE_CATALOG",
        metavar="FILE",
        help="The catalog: a file, or postgresql://USER@HOST/DATABASE.",
    ),
]
OneBuild = Annotated[str | None, typer.Argument(metavar="BUILD", help=f"{_BUILD} Default: the latest.")]
AnyBuild = Annotated[
    str | None, typer.Argument(metavar="BUILD", help=f"{_BUILD} Default: every stored build.")
]
OldBuild = Annotated[str, typer.Argument(metavar="OLD", help=_BUILD)]
NewBuild = Annotated[str, typer.Argument(metavar="NEW", help=_BUILD)]
Key = Annotated[
    str,
    typer.Argument(
        metavar="KEY",
        help="A fusion hash or its first six digits, a fingerprint, the name of a group, host function or "
        "kernel, or pasted text that holds one. - reads it from standard input.",
    ),
]
BuildName = Annotated[str | None, typer.Option("--build", metavar="NAME", help="The build's name.")]
BuildDate = Annotated[
    str | None,
    typer.Option(
        "--date", metavar="ISO8601", help="Its place in `history`. Default: when it was first stored."
    ),
]
BuildCommit = Annotated[
    str | None, typer.Option("--commit", metavar="TEXT", help="The commit that `history` shows.")
]


Output = Annotated[
    str, typer.Option("--output", "-o", metavar="FILE", help="The file to write, or - for standard output.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace FILE even if it was edited, or is some other kind of file.")
]
