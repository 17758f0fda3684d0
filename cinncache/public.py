"""Which attributes of a result are public. Those are the keys of its JSON, and later releases keep them.

A field is public unless its type is `Internal[...]`. A property is public if it has `@public`.
"""

import math
import reprlib
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, get_origin, get_type_hints

from msgspec import Struct

_T = TypeVar("_T")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_MOST_SHOWN = 4
_SHORT = reprlib.Repr()
_SHORT.maxstring = 64


class Shows:
    """In a field's annotation: the field is internal, and these of its attributes are public in its place."""

    def __init__(self, *keys: str, everything: bool = False) -> None:
        self.keys, self.everything = keys, everything


Internal = Annotated[_T, Shows()]
Merged = Annotated[_T, Shows(everything=True)]  # all its public attributes, unless it is None


def public(function: _Function) -> _Function:
    vars(function)["is_public"] = True
    return function


@cache
def _layout(kind: type) -> tuple[tuple[str, ...], dict[str, Shows]]:
    """The type's own keys, and the fields that lend it more."""
    annotations = get_type_hints(kind, include_extras=True)
    marks = {
        name: getattr(hint, "__metadata__", [None])[0]
        for name, hint in annotations.items()
        if name[0] != "_" and get_origin(hint) is not ClassVar
    }
    members = (member for base in reversed(kind.__mro__) for member in vars(base).items())
    properties = [name for name, value in members if hasattr(getattr(value, "fget", None), "is_public")]
    own = dict.fromkeys([*(name for name, mark in marks.items() if not mark), *properties])
    return tuple(own), {name: mark for name, mark in marks.items() if mark and (mark.keys or mark.everything)}


def own_keys(kind: type) -> tuple[str, ...]:
    return _layout(kind)[0]


def keys_of(result: object) -> tuple[str, ...]:
    """Empty for a value that is no result, such as a plain list."""
    kind: type = type(result)
    own, lenders = _layout(kind)
    lent = (key for name, mark in lenders.items() for key in mark.keys or keys_of(getattr(result, name)))
    return tuple(dict.fromkeys([*lent, *own])) if lenders else own


def to_document(value: Any) -> Any:
    """A result as JSON's values. An object's keys are its public attributes."""
    if value is None or isinstance(value, (str, int)):
        return value
    if keys := keys_of(value):
        return {key: to_document(getattr(value, key)) for key in keys}
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: to_document(item) for key, item in value.items()}
    return [to_document(item) for item in value]


class Record:
    """A result, or a large part of one, such as an entry."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Its JSON."""
        return dict(to_document(self))

    def __repr__(self) -> str:
        values = ((key, getattr(self, key)) for key in keys_of(self))
        shown = [f"{key}={_SHORT.repr(v)}" for key, v in values if v and isinstance(v, (str, int, float))]
        return f"<{type(self).__name__} {' '.join(shown[:_MOST_SHOWN])}>"


class View(Record, Struct):
    """A result that has attributes of one of its fields, as `Shows` or `Merged` says."""

    def __getattr__(self, key: str) -> Any:
        for name, mark in _layout(type(self))[1].items():
            if key in (mark.keys or keys_of(getattr(self, name))):
                return getattr(getattr(self, name), key)
        raise AttributeError(key)
