"""The one comparison of two groups: every cause of a difference, and no consequence."""

import difflib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest

from msgspec import Struct

from cinncache.ir.computation import Computation, Node
from cinncache.ir.dims import SYMBOL
from cinncache.ir.forms import in_common_form, states_outputs
from cinncache.ir.listing import value_label, value_labels
from cinncache.ir.tensors import Tensor
from cinncache.public import Internal, public

KINDS = (
    "ops",
    "dtype",
    "shape",
    "attribute",
    "wiring",
    "buckets",
    "source",
    "launch",
    "symbols",
    "bookkeeping",
    "output-order",
    "identical",
)
# These change whenever dims do.
DIM_ATTRIBUTES = frozenset({"shape", "out_shape", "output_dim_exprs", "symbol_bindings", "broadcast_axes"})
_MAX_ALIGNMENT_CELLS = 250_000


class Difference(Struct, frozen=True):
    kind: str
    text: str
    attribute: str | None = None  # for the kind `bookkeeping`


def kinds_of(differences: list[Difference]) -> list[str]:
    present = {difference.kind for difference in differences}
    return [kind for kind in KINDS if kind in present]


class Explained(Struct, frozen=True):
    """An entry's differences from another, as `diff` and `misses` both give them."""

    differences: Internal[list[Difference]]

    @property
    @public
    def kinds(self) -> list[str]:
        return kinds_of(self.differences)

    @property
    @public
    def details(self) -> list[str]:
        return [difference.text for difference in self.differences]


def compare(old: Computation, new: Computation) -> list[Difference]:
    """Empty if both compute the same, as far as both their prints show."""
    return _Comparison(*in_common_form(old, new)).run()


def compare_output_order(old: Computation, new: Computation) -> list[Difference]:
    """For equal computations. Only prints of one kind can be compared in this."""
    if states_outputs(old) != states_outputs(new) or old.output_order == new.output_order:
        return []
    return [
        Difference(
            "output-order", f"outputs: {value_labels(old.output_order)} -> {value_labels(new.output_order)}"
        )
    ]


def compare_unfingerprinted(old: Computation, new: Computation) -> list[Difference]:
    """For equal computations: what else differs that CINN hashes."""
    renamed = [f"{a} -> {b}" for a, b in zip(old.symbols, new.symbols, strict=False) if a != b]
    differences = [Difference("symbols", f"symbols {', '.join(renamed)}")] if renamed else []
    for position, (a, b) in enumerate(zip(old.bookkeeping, new.bookkeeping, strict=True)):
        for name, change in _changed_attributes(a, b):
            differences.append(
                Difference("bookkeeping", f"op {position} {new.nodes[position].name}: {name} {change}", name)
            )
    return differences + compare_output_order(old, new)


@lru_cache(maxsize=4096)
def erase_symbols(tensor: Tensor) -> str:
    """The type as text, with `S` for every symbol."""
    return SYMBOL.sub("S", str(tensor))


def _changed_attributes(
    old: tuple[tuple[str, str], ...], new: tuple[tuple[str, str], ...]
) -> list[tuple[str, str]]:
    if old == new:
        return []
    a, b = dict(old), dict(new)
    return [
        (name, f"{a.get(name, 'unset')} -> {b.get(name, 'unset')}")
        for name in a | b
        if a.get(name) != b.get(name)
    ]


def align_ops(old: Sequence[Node], new: Sequence[Node]) -> list[tuple[int, int]]:
    """The longest common run of op names; of equal runs, the one that keeps most attributes and types."""
    if len(old) * len(new) > _MAX_ALIGNMENT_CELLS:
        matcher = difflib.SequenceMatcher(None, [n.name for n in old], [n.name for n in new], autojunk=False)
        return [(a + k, b + k) for a, b, size in matcher.get_matching_blocks() for k in range(size)]
    unit = 4 * (len(old) + 1)
    best = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i, a in enumerate(old, 1):
        row, above = best[i], best[i - 1]
        for j, b in enumerate(new, 1):
            row[j] = row[j - 1] if row[j - 1] > above[j] else above[j]
            if a.name == b.name:
                row[j] = max(row[j], above[j - 1] + unit + 2 * (a.attributes == b.attributes) + (a == b))
    pairs, i, j = [], len(old), len(new)
    while i and j:
        if best[i][j] == best[i - 1][j]:
            i -= 1
        elif best[i][j] == best[i][j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return pairs[::-1]


def _pair_inputs(old: tuple[Tensor, ...], new: tuple[Tensor, ...]) -> dict[int, int] | None:
    """Inputs are numbered by first use, so new wiring can reorder or drop them. None for new types."""
    olds, news = list(map(erase_symbols, old)), list(map(erase_symbols, new))
    if not (Counter(olds) <= Counter(news) or Counter(news) <= Counter(olds)):
        return None
    pairs = {i: i for i, (a, b) in enumerate(zip(olds, news, strict=False)) if a == b}
    for i, text in enumerate(olds):
        free = (j for j, other in enumerate(news) if other == text and j not in pairs.values())
        if i not in pairs and (j := next(free, None)) is not None:
            pairs[i] = j
    return pairs


class _Comparison:
    def __init__(self, old: Computation, new: Computation) -> None:
        self.old, self.new = old, new
        self.same_ops = old.op_names == new.op_names
        self.found: list[Difference] = []
        if self.same_ops:
            self.pairs = [(i, i) for i in range(len(old.nodes))]
        else:
            self.pairs = align_ops(old.nodes, new.nodes)
        self.moved = dict(self.pairs)
        self.kept = set(self.moved.values())
        self.inputs = {i: i for i in range(len(old.inputs))}
        self.in_place = self.same_ops  # no op or input has moved
        self.input_dtypes: set[tuple[str, str]] = set()  # each change of an input's element type
        self.input_dims_changed = False
        # Something already reported explains a change of dims, or of element types, further on.
        self.dims_explained = self.dtypes_explained = not self.same_ops
        # Changes that are a cause only if nothing else explains them.
        self.dims: list[Difference] = []
        self.dim_attributes: list[Difference] = []
        self.dtype_attributes: list[Difference] = []

    def run(self) -> list[Difference]:
        if not self.same_ops:
            self._compare_op_lists()
        self._compare_inputs()
        for i, j in self.pairs:
            self._compare_nodes(j, self.old.nodes[i], self.new.nodes[j])
        if self.same_ops and self._rewired(self.old.outputs, self.new.outputs):
            self._add(
                "wiring", f"outputs: {value_labels(self.old.outputs)} -> {value_labels(self.new.outputs)}"
            )
        if not self.dims_explained:
            self.found += self.dims or self.dim_attributes
        if not self.dtypes_explained:
            self.found += self.dtype_attributes
        return self.found

    def _add(self, kind: str, text: str) -> None:
        self.found.append(Difference(kind, text))

    def _compare_op_lists(self) -> None:
        old, new = self.old.nodes, self.new.nodes
        for (i0, j0), (i1, j1) in pairwise([(-1, -1), *self.pairs, (len(old), len(new))]):
            for i, j in zip_longest(range(i0 + 1, i1), range(j0 + 1, j1)):
                if j is None:
                    self._add("ops", f"op {i} {old[i].name}: removed")
                elif i is None:
                    self._add("ops", f"op {j} {new[j].name}: added")
                else:
                    self._add("ops", f"op {j}: {old[i].name} -> {new[j].name}")

    def _compare_inputs(self) -> None:
        old, new = self.old.inputs, self.new.inputs
        if old == new:
            return
        by_type = _pair_inputs(old, new)
        if by_type is not None:
            in_place = len(old) == len(new) and by_type == self.inputs
            self.inputs, self.in_place = by_type, in_place and self.same_ops
            rewired = any(
                self._rewired(self.old.nodes[i].operands, self.new.nodes[j].operands) for i, j in self.pairs
            )
            if not in_place or rewired:  # then which symbol is which may have moved too
                self.dims_explained = self.dtypes_explained = True
                return
        for position, (a, b) in enumerate(zip(old, new, strict=False)):
            if a.dtype != b.dtype:
                self._add("dtype", f"input {position}: {a.dtype} -> {b.dtype}")
                self.input_dtypes.add((a.dtype, b.dtype))
                self.dtypes_explained = True
            if a.shape != b.shape:
                self._add("shape", f"input {position}: {a.shape} -> {b.shape}")
                self.input_dims_changed = self.dims_explained = True

    def _rewired(self, old: tuple[str, ...], new: tuple[str, ...]) -> list[tuple[int, str, str]]:
        """Position and both values of each operand that is another value."""
        if old == new and self.in_place:
            return []
        pairs = enumerate(zip_longest(old, new, fillvalue="none"))
        return [(position, a, b) for position, (a, b) in pairs if self._is_another_value(a, b)]

    def _is_another_value(self, old: str, new: str) -> bool:
        if old.startswith("%"):
            node, dot, result = old[1:].partition(".")
            if int(node) not in self.moved:  # a removed op's users must read something else
                return False
            old = f"%{self.moved[int(node)]}{dot}{result}"
        elif old.startswith("in"):
            old = f"in{self.inputs.get(int(old[2:]))}"
        if new.startswith("%") and int(new[1:].partition(".")[0]) not in self.kept:
            return False
        return old != new and (self.same_ops or not (old.startswith("in") and new.startswith("in")))

    def _compare_nodes(self, position: int, old: Node, new: Node) -> None:
        where = f"op {position} {new.name}"
        before = len(self.found)
        for operand, a, b in self._rewired(old.operands, new.operands):
            a_text, b_text = value_label(a), value_label(b)
            self._add(
                "wiring",
                f"{where}: operand {operand}: " + (f"{a_text} -> {b_text}" if a != b else "another input"),
            )
        if len(old.operands) != len(new.operands) and len(self.found) == before and self.same_ops:
            self._add("wiring", f"{where}: {len(old.operands)} -> {len(new.operands)} operands")
        rewired = len(self.found) > before
        for name, change in _changed_attributes(old.attributes, new.attributes):
            difference = Difference("attribute", f"{where}: {name} {change}")
            if name == "dtype":
                self.dtype_attributes.append(difference)
            elif name in DIM_ATTRIBUTES:
                self.dim_attributes.append(difference)
            elif not self._follows_dims(name, old, new):
                self.found.append(difference)
        self.dims_explained |= rewired and any(name in DIM_ATTRIBUTES for name, _ in new.attributes)
        if old.results != new.results and self.same_ops:
            self._compare_results(where, old, new, rewired=rewired, changed=len(self.found) > before)

    def _follows_dims(self, name: str, old: Node, new: Node) -> bool:
        """A constant that spells new dims; an axis that is still the same one, counted from the end."""
        if not self.input_dims_changed:
            return False
        if name != "axis" or not old.operands or not new.operands:
            return new.name == "pd_op.full_int_array"

        def from_end(computation: Computation, node: Node) -> list[int | str]:
            rank = len((computation.type_of(node.operands[0]) or Tensor("")).dims)
            axes = dict(node.attributes).get("axis", "").strip("[]").split(",")
            return [int(axis) - rank if axis.isdecimal() and len(axis) < 9 else axis for axis in axes]

        return from_end(self.old, old) == from_end(self.new, new)

    def _compare_results(self, where: str, old: Node, new: Node, *, rewired: bool, changed: bool) -> None:
        operands = [
            (self.old.type_of(a) or Tensor(""), self.new.type_of(b) or Tensor(""))
            for a, b in zip(old.operands, new.operands, strict=False)
        ]
        if len(old.results) != len(new.results):
            self.dims.append(
                Difference("shape", f"{where}: {len(old.results)} -> {len(new.results)} results")
            )
            self.dims_explained |= changed
        for a, b in zip(old.results, new.results, strict=False):
            if a.dtype != b.dtype:
                inherited = rewired or any(x.dtype != y.dtype for x, y in operands)
                if not inherited and (a.dtype, b.dtype) not in self.input_dtypes:
                    self._add("dtype", f"{where}: result {a.dtype} -> {b.dtype}")
                self.dtypes_explained = True
            if (a.dims, a.static_dims) != (b.dims, b.static_dims):
                self.dims_explained |= changed
                if all(x.dims == y.dims for x, y in operands):
                    self.dims.append(Difference("shape", f"{where}: result {a.shape} -> {b.shape}"))
