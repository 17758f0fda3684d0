"""The inputs on which a kernel is tried: drawn from a seed, or read from a file."""

import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from cinncache.errors import Error
from cinncache.execute.bounds import Array, numpy_type
from cinncache.execute.inputs import index_limits, input_types
from cinncache.execute.runner.graph import widened
from cinncache.execute.sizes import size_of
from cinncache.ir.dims import SYMBOL
from cinncache.ir.dtypes import EPSILONS
from cinncache.ir.groups import Group
from cinncache.model.verdicts import MOST_ELEMENTS

_Random = np.random.Generator
_Shape = tuple[int, ...]
_LARGEST_THRESHOLD = 1e4


class Draw(Struct, frozen=True):
    name: str
    floats: Callable[[_Random, _Shape, Array], Any]  # the array has the kernel's own numbers
    integers: tuple[int, int]  # the lowest and the highest
    only_for: str = ""  # a pattern: only a group with such an op is tried on it
    has_ties: bool = False
    true_share: float = 0.5


def _uniform(low: float, high: float) -> Callable[[_Random, _Shape, Array], Any]:
    return lambda random, shape, _: low + (high - low) * random.random(shape, np.float32)


_STEPS = r"equal|_than|close|max|min|\.sign|round|floor|ceil|trunc|remainder|\.cast|abs"
DRAWS = [
    Draw("between 0.1 and 0.9", _uniform(0.1, 0.9), (1, 9)),
    Draw("normal", lambda random, shape, _: random.standard_normal(shape, np.float32), (-9, 9)),
    Draw(
        "multiples of 0.5",
        lambda random, shape, _: random.integers(-4, 5, shape) / 2,
        (0, 2),
        _STEPS,
        True,
        0.02,
    ),
    Draw(
        "the kernel's own numbers",
        lambda random, shape, own: random.choice(own, shape),
        (0, 1),
        _STEPS,
        True,
        0.98,
    ),
    # A wrong start of a maximum shows only here, since a softmax hides it until `exp` underflows.
    Draw("below -2000", _uniform(-2008, -2000), (-2008, -2000), "reduce_max|argmax"),
    Draw("above 2000", _uniform(2000, 2008), (2000, 2008), "reduce_min|argmin"),
]


def draws_for(group: Group) -> list[Draw]:
    """A cast is a step only where it makes integers or booleans."""
    ops = [op for op in group.ops if not (op.name == "pd_op.cast" and op.result_types[0].dtype in EPSILONS)]
    names = " ".join(op.name for op in ops)
    has_integers = any(tensor.dtype not in EPSILONS for tensor in input_types(group).values())
    return [draw for draw in DRAWS if re.search(draw.only_for, names) or (draw.has_ties and has_integers)]


def draw_inputs(
    group: Group, sizes: Mapping[str, int], draw: Draw, seed: int, literals: Iterable[int | float]
) -> dict[str, Array]:
    """Each has its own dtype. An index is within range, and an integer that gives a symbol has its size."""
    random = np.random.default_rng([seed, DRAWS.index(draw)])
    own = sorted({abs(number) for number in literals if abs(number) < _LARGEST_THRESHOLD} | {0, 1})
    numbers = np.outer([1, -1, 1, -1, 1.5, -1.5], own).ravel()
    limits = index_limits(group)
    inputs = {}
    for name, tensor in input_types(group).items():
        shape = tuple(size_of(dim, sizes) for dim in tensor.dims)
        symbols = set(SYMBOL.findall(" ".join(tensor.data)))
        values: Any
        if tensor.dtype in EPSILONS and not symbols & sizes.keys() and not limits[name]:
            values = draw.floats(random, shape, numbers)
        elif tensor.data and symbols <= sizes.keys():
            values = np.resize([size_of(item, sizes) for item in tensor.data], shape)
        elif limits[name]:
            values = random.integers(0, min(size_of(dim, sizes) for dim in limits[name]), shape)
        elif tensor.dtype == "b":
            values = random.random(shape) < draw.true_share
        else:
            values = random.integers(draw.integers[0], draw.integers[1] + 1, shape)
        inputs[name] = array = np.asarray(values).astype(numpy_type(tensor.dtype))
        for at, item in enumerate(tensor.data[: array.size]):
            if item in sizes:
                array.flat[at] = sizes[item]
    return inputs


def read_inputs(group: Group, path: str) -> tuple[dict[str, Array], dict[str, int]]:
    """The inputs that the file has as `in0`, `in1` and so on, and the sizes that they show."""
    types = input_types(group)
    try:
        with zipfile.ZipFile(path) as archive:
            sizes_in_file = [item.file_size for item in archive.infolist() if item.filename.startswith("in")]
        if max(sizes_in_file, default=0) > 8 * MOST_ELEMENTS + 4096:
            raise Error(f"an input in {path} is past the limit of {MOST_ELEMENTS:,} elements")
        with np.load(path, allow_pickle=False) as file:
            given = {name: file[f"in{at}"] for at, name in enumerate(types) if f"in{at}" in file}
    except (zipfile.BadZipFile, ValueError, EOFError, MemoryError) as error:
        raise Error(f"{path} is not a file of arrays, as `numpy.savez` writes it ({error})") from None
    if not given:
        raise Error(
            f"{path} has none of in0, in1 and so on", "save them with numpy.savez(FILE, in0=..., in1=...)"
        )
    sizes: dict[str, int] = {}
    for name, array in given.items():
        tensor, label = types[name], f"in{list(types).index(name)}"
        if array.dtype.kind not in "biuf":
            raise Error(f"{label} of {path} holds {array.dtype}, and not numbers")
        if not solve(tensor.dims, array.shape, sizes):
            raise Error(f"{label} of {path} is {list(array.shape)}, which does not fit {tensor}")
        with np.errstate(all="ignore"):
            given[name] = widened(array, tensor.dtype).astype(numpy_type(tensor.dtype))
        if tensor.dtype not in EPSILONS and (given[name] != array).any():
            raise Error(f"{label} of {path} has values that {tensor.dtype} does not hold")
        if tensor.dtype not in EPSILONS and len(tensor.data) == array.size:
            solve(tensor.data, given[name].ravel().tolist(), sizes)
    return given, sizes


def solve(dims: tuple[str, ...], shape: Iterable[int], sizes: dict[str, int]) -> bool:
    """Adds the size of each symbol that is a whole dim. False if the shape contradicts the dims."""
    shape = tuple(shape)
    if {dims, shape} in ({(), (1,)}, {("1",), ()}):  # a leaf's print gives a scalar one dim
        return True
    pairs = [(dim, size) for dim, size in zip(dims, shape, strict=False) if dim.isalnum()]
    wanted = [int(dim) if dim.isdigit() else sizes.setdefault(dim, size) for dim, size in pairs]
    return len(dims) == len(shape) and wanted == [size for _, size in pairs]
