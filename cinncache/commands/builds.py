"""What is stored?"""

from msgspec import Struct

from cinncache.catalog.views import stored_builds
from cinncache.output.answers import TableAnswer
from cinncache.output.formats import table_with
from cinncache.output.layout import Table, columns, paragraphs
from cinncache.output.results import ListResult, table_for, text_for
from cinncache.public import own_keys, public
from cinncache.sources import Store


class StoredBuild(Struct, frozen=True):
    name: str
    entries: int | None
    groups: int | None
    inputs: int
    ingested_at: str
    date: str
    commit: str | None
    model: str | None


class StoredBuilds(ListResult, list[StoredBuild]):
    """The answer of `builds`: a list, the latest last."""

    @property
    @public
    def builds(self) -> list[StoredBuild]:
        return list(self)


def list_builds(store: Store) -> StoredBuilds:
    with store.database.reading() as connection:
        return StoredBuilds(
            StoredBuild(
                v.name,
                v.totals.entries,
                v.totals.groups,
                len(v.inputs),
                v.ingested_at,
                v.date,
                v.commit,
                v.model,
            )
            for v in stored_builds(connection)
        )


@table_for(StoredBuilds)
def table(result: StoredBuilds) -> Table:
    return table_with(result, own_keys(StoredBuild))


@text_for(StoredBuilds)
def text(result: StoredBuilds) -> str:
    keys = [
        "name",
        "entries",
        "groups",
        "inputs",
        "date",
        *(key for key in ("commit", "model") if any(getattr(build, key) for build in result)),
    ]
    listing = paragraphs(columns(table_with(result, keys), right=(1, 2, 3)))
    return listing or "No builds are stored. Add one with `cinncache ingest PATH`."


def command(store: Store) -> TableAnswer:
    """List the stored builds, the latest last.

    \b
    Example:
      cinncache builds
    """
    return TableAnswer(list_builds(store))
