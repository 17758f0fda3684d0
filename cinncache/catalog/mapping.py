"""Derives a table's columns from the fields of a type, and copies the fields to a row and back."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from msgspec import Struct, json
from sqlalchemy import BigInteger, Boolean, Column, Float, Text

_Thing = TypeVar("_Thing", bound=Struct)
_COLUMN_TYPES: dict[object, Any] = {bool: Boolean, int: BigInteger, float: Float, str: Text, Literal: Text}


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
        self._get = attrgetter(*self._names)
        self._json: dict[int, Any] = {}  # by position: the field's type
        self.columns: list[Column[Any]] = []
        for position, name in enumerate(self._names):
            hint = hints[name]
            first, *others = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
            column_type = _COLUMN_TYPES.get(get_origin(first) or first)
            if not column_type or name in as_json:
                column_type, self._json[position] = Text, hint
            nullable = may_be_null or (NoneType in others and position not in self._json)
            self.columns.append(Column(stored_as.get(name, name), column_type, nullable=nullable))

    def values(self, thing: _Thing) -> list[Any]:
        """In the order of `columns`."""
        values = list(self._get(thing))
        for position in self._json:
            values[position] = json.encode(values[position], order="deterministic").decode()
        return values

    def load(self, row: Sequence[Any], **others: Any) -> _Thing:
        """From a row that ends in `columns`, and from the other fields."""
        values = list(row[-len(self._names) :])
        for position, hint in self._json.items():
            values[position] = json.decode(values[position] or "", type=hint)
        return self._kind(**dict(zip(self._names, values, strict=True)), **others)
