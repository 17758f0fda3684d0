"""Valid inputs: at random from a seed, or from a file."""

import io
import zipfile
from collections.abc import Mapping

import numpy as np

from ...ir.dtypes import EPSILONS
from ...safe_files import write_whole
from .graph import Array, Arrays, Graph, narrowed, size_of, widened

SAVED_MARK = b"saved by a reproducer of cinncache"
# How floats are drawn. The next is tried if the results are not finite.
DRAWS = ("normal", "between 0.1 and 0.9", "between 0.1 and 0.9, constants too")


def draw_inputs(graph: Graph, sizes: Mapping[str, int], seed: int, draw: str) -> Arrays:
    random = np.random.default_rng(seed)
    inputs = {}
    for name in graph.inputs:
        shape, kind = [size_of(text, sizes) for text in graph.dims(name)], graph.dtype(name)
        limits, held = (
            [size_of(text, sizes) for text in graph.dims(name, word)] for word in ("below", "holding")
        )
        values: Array
        if limits:  # an index
            values = np.asarray(random.integers(0, min(limits), shape))
        elif held and not (kind in EPSILONS and draw == DRAWS[-1]):  # Paddle cuts such a float to an integer
            values = np.resize(held, shape)
        elif kind in EPSILONS:
            values = np.asarray(
                random.normal(size=shape) if draw == DRAWS[0] else random.uniform(0.1, 0.9, shape)
            )
        else:
            values = np.asarray(
                random.integers(0, 2, shape) if kind == "b" else random.integers(1, 10, shape)
            )
        inputs[name] = narrowed(values, kind)
    return inputs


def load_inputs(graph: Graph, path: str) -> tuple[Arrays, dict[str, int]]:
    """The inputs that the file has, and the sizes that they show."""
    with np.load(path) as file:
        given = {
            name: file[f"in{number}"] for number, name in enumerate(graph.inputs) if f"in{number}" in file
        }
    if graph.inputs and not given:
        raise ValueError(f"{path} has none of in0, in1 and so on")
    sizes: dict[str, int] = {}
    for name, array in given.items():
        dims = graph.dims(name)
        pairs = [(text, size) for text, size in zip(dims, array.shape, strict=False) if text.isalnum()]
        wanted = [int(text) if text.isdigit() else sizes.setdefault(text, size) for text, size in pairs]
        if len(dims) != array.ndim or wanted != [size for _, size in pairs]:
            raise ValueError(
                f"in{graph.inputs.index(name)} is {list(array.shape)}, which does not fit {graph.types[name]}"
            )
    return {name: narrowed(array, graph.dtype(name)) for name, array in given.items()}, sizes


def save_arrays(graph: Graph, path: str, inputs: Arrays, outputs: Arrays | None = None) -> None:
    arrays = {f"in{number}": inputs[name] for number, name in enumerate(graph.inputs)}
    arrays |= {f"out{number}": outputs[name] for number, name in enumerate(graph.outputs)} if outputs else {}
    content = io.BytesIO()
    np.savez(content, **arrays)  # type: ignore[arg-type]
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = SAVED_MARK
    write_whole(path, content.getvalue())


def is_saved_by_us(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, io.SEEK_END) - len(SAVED_MARK), 0))
        return file.read() == SAVED_MARK


def nudged(graph: Graph, inputs: Arrays) -> Arrays:
    """Each float moved by about one rounding.

    How far the results then move is what rounding can do to them.
    """
    random = np.random.default_rng(0)
    return {
        name: np.asarray(
            widened(array, graph.dtype(name))
            * (1 + EPSILONS[graph.dtype(name)] * random.uniform(-1, 1, array.shape))
        )
        if graph.dtype(name) in EPSILONS
        else array
        for name, array in inputs.items()
    }
