"""The little that most questions need of a group's print, worked out once."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import chain, compress
from operator import not_
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from cinncache.ir.brackets import PirSyntaxError
from cinncache.ir.computation import YIELD_STORE, Computation, Form, arithmetic_attributes, normalise
from cinncache.ir.groups import parse_group
from cinncache.ir.ops import Attributes, unquoted
from cinncache.ir.tensors import Tensor

# These only move or shape data, so they say little about a group.
_PLUMBING = frozenset(
    {"reshape", "broadcast", "expand", "generate_shape", "full", "full_int_array", "squeeze", "unsqueeze"}
)
_MOST_WORDS = 4
_USUAL_DYNAMIC_DIM = 64
_Given = TypeVar("_Given")
_Made = TypeVar("_Made")


class OutlinedOps(Struct, frozen=True, gc=False):
    """Each field has one value for each op."""

    names: tuple[str, ...] = ()
    dtypes: tuple[str | None, ...] = ()  # of its first result
    shapes: tuple[str | None, ...] = ()
    origins: tuple[str | None, ...] = ()  # the op that it was decomposed from
    layers: tuple[str | None, ...] = ()


class Outline(Struct, frozen=True, tag=True):
    digest: str  # of the print's text, less its op ids
    form: Form
    ops: OutlinedOps
    main_shape: str  # the type of its largest tensor
    structure: str  # the fingerprint's digest of what this print shows
    ordered: str  # the same, with the outputs in the printed order
    # Digests of what every form of print shows: the ops with their types and attributes, and their operands.
    static: str
    wiring: str
    is_definite: bool  # false for a region that may hide symbols, whose fingerprint is then unknown
    dtypes: str  # of its inputs and results, each between spaces
    is_dynamic: bool
    description: str = ""  # `batch_norm, relu: 26 ops on f32[8, 16, 14, 14], near Linear_1`

    @property
    def fingerprint(self) -> str | None:
        return self.structure if self.is_definite else None

    @property
    def op_names(self) -> tuple[str, ...]:
        return self.ops.names

    @property
    def origins(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.ops.origins)))

    @property
    def layers(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.ops.layers)))

    @property
    def gist(self) -> str:
        """`batch_norm, relu`: what the ops were decomposed from, then the other ops that compute."""
        origins = [_bare(origin).replace("__grad", "_grad").rstrip("_") for origin in self.origins]
        names = dict.fromkeys(compress(self.ops.names, map(not_, self.ops.origins)))
        names.pop(YIELD_STORE, None)
        # CINN's own ops never carry an origin, so beside one they are probably part of it.
        own = [_bare(name) for name in names if not (origins and name.startswith("cinn_op."))]
        words = list(dict.fromkeys(origins + [name for name in own if name not in _PLUMBING] or own))
        return ", ".join(words[:_MOST_WORDS]) + (", ..." if len(words) > _MOST_WORDS else "")

    @property
    def op_count(self) -> int:
        """As `diff` numbers them: `yield_store` only marks an output."""
        return len(self.ops.names) - self.ops.names.count(YIELD_STORE)

    @property
    def nearest_layer(self) -> str | None:
        """The innermost name of its first layer."""
        return next((layer.strip("/").rpartition("/")[2] or None for layer in self.layers), None)


def _described(outline: Outline) -> Outline:
    layer, count = outline.nearest_layer, outline.op_count
    near = f", near {layer}" if layer else ""
    size = f"{count} op{'' if count == 1 else 's'} on {outline.main_shape}"
    return replace(outline, description=f"{outline.gist}: {size}{near}")


@lru_cache(maxsize=1024)
def _bare(op_name: str) -> str:
    return op_name.rpartition(".")[2]


class Unparsed(Struct, frozen=True, tag=True):
    """Why a print has no outline."""

    reason: str


def outlines_of(texts: Mapping[str, str]) -> dict[str, Outline | Unparsed]:
    """By digest. Taking each step for a few dozen prints at once keeps its code in the processor's cache."""
    outlines: dict[str, Outline | Unparsed] = {}

    def each(step: Callable[[_Given], _Made], given: Mapping[str, _Given]) -> dict[str, _Made]:
        made = {}
        for digest, value in given.items():
            try:
                made[digest] = step(value)
            except PirSyntaxError as error:
                outlines[digest] = Unparsed(str(error))
        return made

    groups = each(parse_group, texts)
    for digest, computation in each(normalise, groups).items():
        ops = [(op.name, op.attributes, op.result_types) for op in groups[digest].ops]
        outlines[digest] = _assemble(digest, computation, groups[digest].taken, ops)
    return outlines


def outline_computation(computation: Computation) -> Outline:
    """For one whose print is gone. Its fingerprint stands for the print's digest."""
    ops = [(node.name, node.attributes, node.results) for node in computation.nodes]
    return _assemble(computation.fingerprint(), computation, computation.inputs, ops)


def _assemble(
    digest: str,
    computation: Computation,
    inputs: tuple[Tensor, ...],
    ops: list[tuple[str, Attributes, tuple[Tensor, ...]]],
) -> Outline:
    names, attributes, results = _by_column(ops)
    tensors = dict.fromkeys(chain(inputs, *results))
    main = max(tensors, key=_prominence, default=Tensor("nothing"))
    structure = computation.fingerprint()
    in_op_order = computation.output_order == computation.outputs
    hides_symbols = computation.form == "region" and (
        any("-1" in tensor.static_dims for tensor in tensors) or any(map(_may_hold_data, inputs))
    )
    dtypes, shapes, types = _by_column(map(_describe_results, results))
    origins, layers, arithmetic = _by_column(map(_describe_attributes, names, attributes))
    outline = Outline(
        digest,
        computation.form,
        OutlinedOps(names, dtypes, shapes, origins, layers),
        f"{main.dtype}[{', '.join(main.dims)}]",
        structure,
        ordered=structure if in_op_order else computation.ordered_fingerprint(),
        static=_digest("\n".join(map(" ".join, zip(names, types, arithmetic, strict=True)))),
        wiring=_digest(";".join([" ".join(node.operands) for node in computation.nodes])),
        is_definite=not hides_symbols,
        dtypes=f" {' '.join(sorted({tensor.dtype for tensor in tensors}))} ",
        is_dynamic=any(not dim.isdecimal() and dim != "|" for tensor in tensors for dim in tensor.dims),
    )
    return _described(outline)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _by_column(rows: Iterable[tuple[Any, Any, Any]]) -> list[tuple[Any, ...]]:
    return list(zip(*rows, strict=True)) or [(), (), ()]


@lru_cache(maxsize=8192)
def _describe_results(results: tuple[Tensor, ...]) -> tuple[str | None, str | None, str]:
    types = str([(tensor.dtype, tensor.static_dims) for tensor in results])
    if results:
        return (results[0].dtype, f"[{', '.join(results[0].dims)}]", types)
    return (None, None, types)


@lru_cache(maxsize=8192)
def _describe_attributes(name: str, attributes: Attributes) -> tuple[str | None, str | None, str]:
    labels = {key: unquoted(value) for key, value in attributes if key in ("comp_op_name", "struct_name")}
    return labels.get("comp_op_name"), labels.get("struct_name"), str(arithmetic_attributes(name, attributes))


@lru_cache(maxsize=4096)
def _prominence(tensor: Tensor) -> tuple[int, bool]:
    """A mask is as large as the values that it selects, and says less."""
    return _size(tensor), "f" in tensor.dtype


def _size(tensor: Tensor) -> int:
    return math.prod(int(dim[:19]) if dim.isdecimal() else _USUAL_DYNAMIC_DIM for dim in tensor.dims)


def _may_hold_data(tensor: Tensor) -> bool:
    """Paddle tracks the values of scalars and of integer vectors, and a group's own print shows them."""
    return _size(tensor) == 1 or (len(tensor.dims) == 1 and tensor.dtype.startswith("i"))
