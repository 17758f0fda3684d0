"""Reads and writes many rows at once, and derives a table's columns from the fields of a type."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import count, groupby, islice
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from msgspec import Struct, json
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Executable,
    Float,
    Select,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
)

from cinncache.model.links import CERTAINTIES, Certainty

Row = Sequence[Any]
_Key = TypeVar("_Key")
_PARAMETERS_AT_ONCE = 900  # old releases of SQLite take 999 parameters
KEYS: Any = bindparam("keys", expanding=True)
_ENCODER = json.Encoder(order="deterministic")
_NUMBER_OF = {False: 0, True: 1}
_Thing = TypeVar("_Thing", bound=Struct)
_COLUMN_TYPES: dict[object, Any] = {bool: Boolean, int: BigInteger, float: Float, str: Text, Literal: Text}


class DamagedError(Exception):
    """A stored value is not one that cinncache writes."""


@lru_cache(maxsize=256)
def _insert_text(table: Table, keys: tuple[str, ...], dialect: Dialect) -> str:
    # A fault rolls back the whole transaction, so SQLite need not keep a way to undo just this statement.
    statement = insert(table).prefix_with("OR FAIL", dialect="sqlite")
    return str(statement.compile(dialect=dialect, column_keys=list(keys)))


def insert_columns(connection: Connection, table: Table, columns: Iterable[Iterable[Any]]) -> None:
    """Takes the values of each column, in the table's order. One statement takes many rows."""
    named = dict(zip(table.c.keys(), map(list, columns), strict=True))
    # SQLite's driver is several times slower to bind None or a bool than a number.
    named = {key: values for key, values in named.items() if not _is_all_null(values)}
    if not named:
        return
    if not connection.dialect.positional:  # such a driver batches by itself
        rows = zip(*named.values(), strict=True)
        connection.execute(insert(table), [dict(zip(named, row, strict=True)) for row in rows])
        return
    flat: list[Any] = [None] * sum(map(len, named.values()))
    for at, (key, values) in enumerate(named.items()):
        flat[at :: len(named)] = map(_NUMBER_OF.get, values) if type(table.c[key].type) is Boolean else values
    head, _, one_row = _insert_text(table, tuple(named), connection.dialect).partition(" VALUES ")
    step = _PARAMETERS_AT_ONCE // len(named) * len(named)
    for size, batches in groupby((tuple(flat[at : at + step]) for at in range(0, len(flat), step)), key=len):
        statement = f"{head} VALUES {', '.join([one_row] * (size // len(named)))}"
        connection.exec_driver_sql(statement, list(batches))


def _is_all_null(values: list[Any]) -> bool:
    return values[:1] in ([], [None]) and values.count(None) == len(values)


def insert_rows(connection: Connection, table: Table, rows: Iterable[Row]) -> None:
    """Each row has its values in the order of the table's columns."""
    if rows := list(rows):
        insert_columns(connection, table, zip(*rows, strict=True))


def insert_lists(connection: Connection, table: Table, lists: Iterable[tuple[int, Iterable[Row]]]) -> None:
    """Each list is given as its owner's id and its items."""
    rows = ((owner, position, *item) for owner, items in lists for position, item in enumerate(items))
    insert_rows(connection, table, rows)


def delete_rows(connection: Connection, table: Table, condition: ColumnElement[bool]) -> None:
    """Delete the rows and all that they own."""
    for child in table.metadata.tables.values():
        for key in child.foreign_keys:
            if key.ondelete and key.references(table):
                delete_rows(connection, child, key.parent.in_(select(table.c.id).where(condition)))
    connection.execute(delete(table).where(condition))


def first_free_id(connection: Connection, table: Table) -> int:
    """All later ones are free too. The caller holds the write lock."""
    return int(connection.scalar(select(func.max(table.c.id))) or 0) + 1


def new_ids(connection: Connection, table: Table, keys: Iterable[_Key]) -> dict[_Key, int]:
    """A free id for each key."""
    return dict(zip(dict.fromkeys(keys), count(first_free_id(connection, table))))


def rows_for(connection: Connection, query: Executable, keys: Collection[Any]) -> Iterator[Any]:
    """The rows of a query that has the parameter KEYS, for any number of keys."""
    remaining = iter(keys)
    while batch := list(islice(remaining, _PARAMETERS_AT_ONCE)):
        yield from connection.execute(query, {"keys": batch}).all()


def lists_for(connection: Connection, table: Table, owners: Collection[int]) -> Mapping[int, list[Row]]:
    """The items that `insert_lists` stored for these owners."""
    lists: defaultdict[int, list[Row]] = defaultdict(list)
    for row in rows_for(connection, _list_query(table), owners):
        lists[row[0]].append(row[2:])
    return lists


@cache
def _list_query(table: Table) -> Select[Any]:
    owner, position = table.primary_key
    return select(table).where(owner.in_(KEYS)).order_by(owner, position)


def ids_of(connection: Connection, column: Column[str], values: Collection[Any]) -> dict[Any, int]:
    """The id of each value that this unique column holds."""
    if not values or not connection.execute(select(column.table.c.id).limit(1)).first():
        return {}
    return dict(rows_for(connection, select(column, column.table.c.id).where(column.in_(KEYS)), values))


def json_texts(values: Iterable[object]) -> list[str]:
    """Each value as JSON."""
    return _ENCODER.encode_lines(values).decode().split("\n")[:-1]


def certainty_from(stored: str) -> Certainty:
    for certainty in CERTAINTIES:
        if stored == certainty:
            return certainty
    raise DamagedError(f"{stored!r} is not a certainty")


class Fields(Generic[_Thing]):
    """Each field gets a column of its name. One that is no plain value, such as a list, is stored as JSON.

    The table stores the fields in `without` in a way of its own, or not at all. `as_json` is for a number
    that may not fit in 64 bits, and `stored_as` for a column with another name.
    """

    def __init__(
        self,
        kind: type[_Thing],
        without: str = "",
        as_json: Collection[str] = (),
        stored_as: Mapping[str, str] = {},
        may_be_null: bool = False,
    ) -> None:
        hints = get_type_hints(kind)
        self._kind, self._names = (
            kind,
            [name for name in kind.__struct_fields__ if name not in without.split()],
        )
        self._json: dict[str, json.Decoder[Any]] = {}
        self.columns: list[Column[Any]] = []
        for name in self._names:
            hint = hints[name]
            first, *others = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
            column_type = _COLUMN_TYPES.get(get_origin(first) or first)
            if not column_type or name in as_json:
                column_type, self._json[name] = Text, json.Decoder(hint)
            nullable = may_be_null or (NoneType in others and name not in self._json)
            self.columns.append(Column(stored_as.get(name, name), column_type, nullable=nullable))

    def by_column(self, things: Sequence[_Thing]) -> list[Iterable[Any]]:
        """The values of each of `columns`, as `insert_columns` takes them."""
        columns = {name: map(attrgetter(name), things) for name in self._names}
        return [json_texts(values) if name in self._json else values for name, values in columns.items()]

    def load(self, row: Sequence[Any], **others: Any) -> _Thing:
        """From a row that ends in `columns`, and from the other fields."""
        others.update(zip(self._names, row[-len(self._names) :], strict=True))
        for name, decoder in self._json.items():
            others[name] = decoder.decode(others[name] or "")
        return self._kind(**others)
