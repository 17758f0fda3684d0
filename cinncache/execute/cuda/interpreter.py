"""Runs a kernel's statements over a whole launch, or over a sample of its blocks and loop turns."""

import math
import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cinncache.execute.cuda.arithmetic import convert
from cinncache.execute.cuda.expressions import Evaluator, Observer, Variable
from cinncache.execute.cuda.memory import Buffer, DynamicShared, Local, Pointer, Shared
from cinncache.execute.cuda.reductions import SEMAPHORE, has_grid_barrier
from cinncache.execute.cuda.syntax import Node, Program
from cinncache.execute.cuda.threads import SAME_BLOCK, SAME_WARP, Launch, Threads, Triple
from cinncache.execute.cuda.values import BOOL, UINT, Array, CType, Value, constant, type_named
from cinncache.model.verdicts import LimitError, NoVerdictError

MOST_TURNS = 1 << 17  # of all loops, counted once for each part of the launch
MOST_THREAD_TURNS = 1 << 30
MOST_THREADS = 1 << 27
MOST_SECONDS = 120  # for one launch
_MOST_ARRAY_ELEMENTS = 1 << 20
_THREADS_AT_ONCE = 1 << 16
_MOST_THREADS_AT_ONCE = 1 << 20
_SAMPLED_TURNS = 2  # at each end of a loop
_AXES = ("x", "y", "z")
_ASSUME = "__builtin_assume"


def _symbols(threads: Threads, program: Program, sizes: Mapping[str, int]) -> dict[str, Variable]:
    variables: dict[str, Variable] = {"true": constant(True, BOOL), "false": constant(False, BOOL)}
    for name, declared in program.parameters.items():
        if name in sizes and not declared.is_pointer:
            variables[name] = convert(
                threads, constant(sizes[name], type_named("int64")), type_named(declared.name)
            )
    return variables


def stated_launch(program: Program, sizes: Mapping[str, int]) -> tuple[Triple, Triple]:
    """The grid and block that its `__builtin_assume` lines state. An axis with no line is 1."""
    threads = Threads(Launch((1, 1, 1), (1, 1, 1)), np.zeros(1, np.int64))
    evaluator = Evaluator(threads, _symbols(threads, program, sizes), None, False)
    stated = {}
    for statement in program.body.parts:
        if statement.text == _ASSUME and [part.text for part in statement.parts] == ["<"]:
            axis, size = statement.parts[0].parts
            stated["".join(axis.names)] = evaluator.uniform(size, "the size of a launch")
    grid, block = (
        (stated.get(f"{name}.x", 1), stated.get(f"{name}.y", 1), stated.get(f"{name}.z", 1))
        for name in ("blockIdx", "threadIdx")
    )
    return grid, block


def _parts_of(launch: Launch, program: Program) -> Iterator[Array]:
    """The numbers of the blocks that run together."""
    width, height, depth = launch.grid
    if launch.is_sample:
        xs, ys, zs = (sorted({0, min(1, n - 1), n // 2, max(n - 2, 0), n - 1}) for n in launch.grid)
        yield np.array([(z * width + x) * height + y for z in zs for x in xs for y in ys])
        return
    count = width * height * depth
    if count * launch.threads > MOST_THREADS or count > MOST_THREADS >> 1:
        raise LimitError(f"its launch is past the limit of {MOST_THREADS:,} threads")
    together = count if has_grid_barrier(program.text) else height if SEMAPHORE in program.text else 1
    if together * launch.threads > _MOST_THREADS_AT_ONCE:
        raise LimitError(f"more than {_MOST_THREADS_AT_ONCE:,} of its threads wait for each other")
    step = max(_THREADS_AT_ONCE // launch.threads // together, 1) * together
    for first in range(0, count, step):
        yield np.arange(first, min(first + step, count))


def run(
    program: Program,
    launch: Launch,
    buffers: Mapping[str, Buffer],
    sizes: Mapping[str, int],
    observer: Observer | None = None,
) -> None:
    """Changes the buffers, and adds to the launch's findings. Raises NoVerdictError."""
    deadline = time.monotonic() + MOST_SECONDS
    with np.errstate(all="ignore"):
        for blocks in _parts_of(launch, program):
            threads = Threads(launch, blocks)
            variables = _symbols(threads, program, sizes) | _indices(threads)
            variables |= {name: Pointer(name, buffer, buffer.type) for name, buffer in buffers.items()}
            evaluator = Evaluator(threads, variables, observer, has_grid_barrier(program.text))
            _Statements(evaluator, deadline).run(program.body)


def _indices(threads: Threads) -> dict[str, Variable]:
    """In a sample, the range of a block's index is that of the whole grid."""
    launch = threads.launch
    variables: dict[str, Variable] = {}
    own = launch.thread_index(np.arange(launch.threads).reshape(1, -1))
    for name, size_name, sizes, indices in (
        ("blockIdx", "gridDim", launch.grid, launch.block_index(threads.blocks)),
        ("threadIdx", "blockDim", launch.block, own),
    ):
        for axis, size, index in zip(_AXES, sizes, indices, strict=True):
            low, high = int(index.min()), int(index.max())
            variables[f"{name}.{axis}"] = Value(low if low == high else index, UINT, low, high, is_data=False)
            variables[f"{size_name}.{axis}"] = constant(size, UINT)
    return variables


class _Statements:
    def __init__(self, evaluator: Evaluator, deadline: float) -> None:
        self._evaluator, self._threads, self._launch = evaluator, evaluator.threads, evaluator.threads.launch
        self._deadline = deadline
        self._repeats = 1  # how often the enclosing loops run this statement

    def run(self, node: Node) -> None:
        threads = self._threads
        threads.line, threads.undefined, threads.cause = node.line, None, None
        if time.monotonic() > self._deadline:
            raise NoVerdictError(f"one launch is past the limit of {MOST_SECONDS} seconds")
        getattr(self, f"_{node.kind}")(node)

    def _block(self, node: Node) -> None:
        variables = self._evaluator.variables
        outer = {p.text: variables.get(p.text) for p in node.parts if p.kind in ("let", "array", "shared")}
        for statement in node.parts:
            self.run(statement)
        for name, variable in outer.items():
            self._evaluator.bind(name, variable)

    def _size(self, node: Node) -> int:
        size = self._evaluator.uniform(node.parts[0], "the size of an array")
        if size > _MOST_ARRAY_ELEMENTS and not self._launch.is_sample:
            raise LimitError(
                f"the array {node.text[:60]} is past the limit of {_MOST_ARRAY_ELEMENTS:,} elements"
            )
        return max(size, 0)

    @staticmethod
    def _element_type(node: Node) -> CType:
        assert node.type
        if node.type.is_pointer:
            raise NoVerdictError(f"the array of pointers {node.text[:60]} is not modelled")
        return type_named(node.type.name)

    def _array(self, node: Node) -> None:
        kind = self._element_type(node)
        self._evaluator.bind(node.text, Pointer(node.text, Local(node.text, kind, self._size(node)), kind))

    def _shared(self, node: Node) -> None:
        kind = self._element_type(node)
        buffer: Buffer = DynamicShared(node.text, kind, self._launch.shared_bytes)
        if node.parts:
            buffer = Shared(node.text, kind, self._size(node))
        elif not buffer.size_is_known:
            self._launch.notes[
                "The size of its shared memory was not checked: only the host module has it."
            ] = None
        self._evaluator.bind(node.text, Pointer(node.text, buffer, kind))

    def _delete(self, node: Node) -> None:
        self._evaluator.bind(node.text, None)

    def _let(self, node: Node) -> None:
        assert node.type
        evaluator, kind = self._evaluator, type_named(node.type.name)
        value = evaluator.cast(evaluator.evaluate(node.parts[0]), node.type) if node.parts else None
        if isinstance(value, Pointer):
            evaluator.bind(node.text, Pointer(node.text, value.buffer, value.type, value.offset))
        elif value and not kind.is_vector and self._threads.undefined is None:
            evaluator.bind(node.text, value)
        else:
            local = (
                Local(node.text, kind.parts[0], len(kind.parts))
                if kind.is_vector
                else Local(node.text, kind, 1)
            )
            evaluator.bind(node.text, local)
            if value:
                evaluator.store(Pointer(node.text, local, kind), constant(0), value)

    def _store(self, node: Node) -> None:
        value = self._evaluator.value(node.parts[1])
        self._evaluator.store(*self._evaluator.place(node.parts[0]), value)

    def _action(self, node: Node) -> None:
        threads = self._threads
        if node.text in ("__syncthreads", "__syncwarp") and not node.parts:
            threads.barrier(SAME_BLOCK if node.text == "__syncthreads" else SAME_WARP)
        elif node.text != _ASSUME or len(node.parts) != 1:
            raise NoVerdictError(f"the call {node.text[:80]} is not modelled")
        elif (
            bad := threads.active(np.logical_not(self._evaluator.condition(node.parts[0]).data))
        ) is not None:
            message = "the launch has a thread for which this assumption is false"
            threads.report(threads.finding("out-of-bounds", message, threads.first(bad, threads.ids)))

    def _branch(self, node: Node) -> None:
        condition = self._evaluator.condition(node.parts[0])
        self._threads.require_defined()
        for body, wanted in zip(node.parts[1:], (True, False), strict=False):
            if condition.low != condition.high:
                self._launch.may_have_missed_a_store = True
                if (
                    active := self._threads.active(
                        condition.data if wanted else np.logical_not(condition.data)
                    )
                ) is not None:
                    with self._threads.only(active):
                        self.run(body)
            elif condition.data == wanted:
                self.run(body)

    def _loop(self, node: Node) -> None:
        evaluator, threads = self._evaluator, self._threads
        start, step = (evaluator.uniform(node.parts[at], "a loop's start or step") for at in (0, 2))
        kind = type_named(node.type.name) if node.type else evaluator.value(node.parts[2]).type
        if step < 1 or kind.is_float or kind.parts or not kind.low <= start <= kind.high:
            raise NoVerdictError(f"the loop over {node.text[:60]} does not count upwards")
        outer, repeats, mask = evaluator.variables.get(node.text), self._repeats, threads.mask
        count, is_uniform = self._count_turns(node, kind, start, step)
        if start + count * step > kind.high:
            message = f"the loop's counter passes {kind.high:,}, the most that its type holds"
            threads.report(
                threads.finding("overflow", message, threads.first(np.ones((1, 1), bool), threads.ids))
            )
            return
        last = start + (count - 1) * step
        for turn in self._turns(count):
            at = start + turn * step
            low, high = (start, last) if self._launch.is_sample else (at, at)
            evaluator.bind(node.text, Value(at, kind, low, high, is_data=False))
            if not is_uniform:
                threads.line = node.line
                if (active := threads.active(evaluator.condition(node.parts[1]).data)) is None:
                    break
                threads.mask = None if active.all() else active
            self.run(node.parts[3])
        evaluator.bind(node.text, outer)
        self._repeats, threads.mask = repeats, mask

    def _count_turns(self, node: Node, kind: CType, start: int, step: int) -> tuple[int, bool]:
        """The most that any thread makes, and whether all make as many."""
        evaluator, threads, test = self._evaluator, self._threads, node.parts[1]
        if test.kind == "binary" and test.text in ("<", "<=") and test.parts[0].text == node.text:
            limit = None if node.text in test.parts[1].names else evaluator.integer(test.parts[1])
            threads.require_defined()
            if limit and isinstance(limit.data, int):
                self._launch.may_have_missed_a_store |= limit.low != limit.high
                return max(-((start - limit.data - (test.text == "<=")) // step), 0), True

        def has_ended(turn: int) -> bool:
            """A trial beyond the end may overflow. That is no finding."""
            found, self._launch.findings = self._launch.findings, {}
            evaluator.bind(node.text, constant(start + turn * step, kind))
            ended = threads.active(evaluator.condition(test).data) is None or bool(self._launch.findings)
            self._launch.findings = found
            return ended

        self._launch.may_have_missed_a_store = True
        most = (kind.high - start) // step + 1
        end = next(
            (1 << bits for bits in range(62) if 1 << bits < most and has_ended(1 << bits)), min(most, 1 << 62)
        )
        count = bisect_left(range(end), True, key=has_ended)
        # One more turn, if there is room for it, tests the condition that ends the loop with its checks on.
        return count + (count + 1 < most), False

    def _turns(self, count: int) -> Sequence[int]:
        launch = self._launch
        turns: Sequence[int] = range(count)
        if launch.is_sample and count > 2 * _SAMPLED_TURNS + 1:
            turns = [*turns[:_SAMPLED_TURNS], *turns[-_SAMPLED_TURNS - 1 :]]
        self._repeats *= max(len(turns), 1)
        launch.turns += len(turns)
        launch.longest_loop = max(launch.longest_loop, self._repeats)
        everyone = math.prod(self._threads.shape if launch.is_sample else (*launch.grid, launch.threads))
        if max(launch.turns, self._repeats) > MOST_TURNS or self._repeats * everyone > MOST_THREAD_TURNS:
            raise LimitError(
                f"its loops are past the limit of {MOST_TURNS:,} turns, "
                f"or {MOST_THREAD_TURNS:,} for all threads"
            )
        return turns
