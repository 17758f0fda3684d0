"""Evaluates a kernel's expressions for all running threads."""

from collections import defaultdict
from typing import Any, Protocol

import numpy as np

from cinncache.execute.cuda.arithmetic import binary, common_type, construct, convert, literal, unary
from cinncache.execute.cuda.intrinsics import call_scalar
from cinncache.execute.cuda.memory import DynamicShared, Local, Pointer
from cinncache.execute.cuda.reductions import Reducer, is_reduction
from cinncache.execute.cuda.syntax import Declared, Node
from cinncache.execute.cuda.threads import Threads
from cinncache.execute.cuda.values import BOOL, LONG, CType, Value, constant, select, type_named, zero
from cinncache.model.verdicts import NoVerdictError

Variable = Value | Pointer | Local  # the last for one that is assigned later, or may be undefined
_LANES = "xyzwvuts"
_SMALL_ARRAY = 1 << 11  # such a value is cached even if it is used once, since a loop may not change it


class Observer(Protocol):
    def stored(self, threads: Threads, name: str, value: Value) -> None: ...
    def computed(self, threads: Threads, node: Node, value: Value) -> None: ...


class Evaluator:
    """For each kind of node it has a method of that name."""

    def __init__(
        self,
        threads: Threads,
        variables: dict[str, Variable],
        observer: Observer | None,
        has_grid_barrier: bool,
    ) -> None:
        self.threads, self.variables, self._observer = threads, variables, observer
        self._has_grid_barrier = has_grid_barrier
        self._cached: dict[Node, Value] = {}  # the same indices recur many times
        self._users: defaultdict[str, list[Node]] = defaultdict(list)

    def bind(self, name: str, variable: Variable | None) -> None:
        """None ends the variable."""
        for node in self._users.pop(name, ()):
            self._cached.pop(node, None)
        if variable is None:
            self.variables.pop(name, None)
        else:
            self.variables[name] = variable

    def evaluate(self, node: Node) -> Value | Pointer:
        if (known := self._cached.get(node)) is not None:
            return known
        effects = self.threads.effects
        result: Value | Pointer = getattr(self, f"_{node.kind}")(node)
        if isinstance(result, Value) and node.parts:
            if self._observer and node.kind != "element":
                self._observer.computed(self.threads, node, result)
            is_index = not result.is_data and effects == self.threads.effects
            if is_index and (node.uses > 1 or getattr(result.data, "size", 1) <= _SMALL_ARRAY):
                self._cached[node] = result
                for name in node.names:
                    self._users[name].append(node)
        return result

    def value(self, node: Node) -> Value:
        result = self.evaluate(node)
        if isinstance(result, Pointer):
            raise NoVerdictError(f"arithmetic on the pointer {result.name[:60]} is not modelled")
        return result

    def condition(self, node: Node) -> Value:
        return convert(self.threads, self.value(node), BOOL)

    def integer(self, node: Node) -> Value:
        value = self.value(node)
        if value.type.is_float or value.type.parts:
            raise NoVerdictError(f"a {value.type.name} is used as an index or a size")
        return convert(self.threads, value, LONG) if value.type is BOOL else value

    def uniform(self, node: Node, what: str) -> int:
        """An integer that is the same in all threads."""
        if not isinstance(number := self.integer(node).data, int):
            raise NoVerdictError(f"{what} that differs between threads is not modelled")
        return number

    def _variable(self, name: str) -> Variable:
        if name not in self.variables:
            raise NoVerdictError(f"{name[:60]} is not declared, or is a symbol that the group's print lacks")
        return self.variables[name]

    def _name(self, node: Node) -> Value | Pointer:
        variable = self._variable(node.text)
        return self._element(node) if isinstance(variable, Local) else variable

    def _number(self, node: Node) -> Value:
        return literal(node.text)

    def _binary(self, node: Node) -> Value:
        return binary(self.threads, node.text, self.value(node.parts[0]), self.value(node.parts[1]))

    def _unary(self, node: Node) -> Value:
        return unary(self.threads, node.text, self.value(node.parts[0]))

    def _cast(self, node: Node) -> Value | Pointer:
        return self.cast(self.evaluate(node.parts[0]), node.type)

    def _element(self, node: Node) -> Value:
        return self.load(*self.place(node))

    _member = _element

    def _under(self, condition: Any, node: Node) -> Value | None:
        """Evaluates it in the threads for which the condition holds. None if there are none."""
        self.threads.effects += 1
        if (active := self.threads.active(condition)) is None:
            return None
        with self.threads.only(active):
            return self.value(node)

    def _logic(self, node: Node) -> Value:
        left, is_and = self.condition(node.parts[0]), node.text == "&&"
        if left.low == left.high:
            return self.condition(node.parts[1]) if left.data == is_and else left
        if (right := self._under(left.data if is_and else np.logical_not(left.data), node.parts[1])) is None:
            return left
        right = convert(self.threads, right, BOOL)
        data = left.data & right.data if is_and else left.data | right.data
        return Value(data, BOOL, 0, 1, left.is_data or right.is_data)

    def _choice(self, node: Node) -> Value:
        condition = self.condition(node.parts[0])
        holds = condition.data, np.logical_not(condition.data)
        sides = [self._under(own, part) for own, part in zip(holds, node.parts[1:], strict=True)]
        a, b = sides[0] or sides[1] or zero(BOOL), sides[1] or sides[0] or zero(BOOL)
        kind = a.type if a.type is b.type else common_type(a.type, b.type)
        a, b = convert(self.threads, a, kind), convert(self.threads, b, kind)
        result = a if a is b else select(condition.data, a, b)
        if condition.low == condition.high or kind.is_float or kind.parts:
            return result
        is_data = result.is_data or condition.is_data
        # The side that no running thread took is unknown, so the range is too.
        low, high = (result.low, result.high) if all(sides) else (kind.low, kind.high)
        return Value(result.data, kind, low, high, is_data)

    def cast(self, value: Value | Pointer, declared: Declared | None) -> Value | Pointer:
        assert declared
        kind = type_named(declared.name)
        if isinstance(value, Value) and not declared.is_pointer:
            return convert(self.threads, value, kind)
        if isinstance(value, Pointer) and declared.is_pointer:
            return self._pointing_at(value, kind)
        raise NoVerdictError("a conversion between a pointer and a number is not modelled")

    @staticmethod
    def _pointing_at(pointer: Pointer, kind: CType) -> Pointer:
        buffer, offset = pointer.buffer, pointer.offset
        if isinstance(buffer, DynamicShared) and (not offset or isinstance(offset.data, int)):
            return Pointer(pointer.name, buffer.array_at(offset.data if offset else 0, kind), kind)
        if kind is buffer.type or (kind.is_vector and kind.parts[0] is buffer.type):
            return Pointer(pointer.name, buffer, kind, offset)
        if isinstance(buffer, Local) and not offset:
            return Pointer(pointer.name, buffer.as_type(kind), kind)
        raise NoVerdictError(f"the use of {pointer.name[:60]} as {kind.name} is not modelled")

    def _construct(self, node: Node) -> Value:
        assert node.type
        return construct(self.threads, type_named(node.type.name), [self.value(part) for part in node.parts])

    def place(self, node: Node) -> tuple[Pointer, Value]:
        """The pointer and index of an element, a variable or a lane of a vector."""
        if node.kind == "element" and isinstance(pointer := self.evaluate(node.parts[0]), Pointer):
            return pointer, self.integer(node.parts[1])
        owner = node.parts[0] if node.kind == "member" else node
        if owner.kind == "name" and isinstance(local := self._variable(owner.text), Local):
            if owner is node:
                kind = (
                    local.type
                    if local.size == 1
                    else type_named(f"{local.type.name.removesuffix('_t')}{local.size}")
                )
                return Pointer(owner.text, local, kind), constant(0)
            if local.size > 1 and node.text in tuple(_LANES):
                return Pointer(owner.text, local, local.type), constant(_LANES.index(node.text))
        raise NoVerdictError(
            f"this use of {', '.join(sorted(node.names))[:60] or 'a number'} is not modelled"
        )

    def _indices(self, pointer: Pointer, index: Value) -> list[Value]:
        """In its buffer: one, or one for each lane of a vector."""
        threads = self.threads
        threads.effects += 1
        if pointer.type is pointer.buffer.type and not pointer.offset:
            return [index]
        lanes = 1 if pointer.type is pointer.buffer.type else len(pointer.type.parts)
        first = binary(threads, "*", index, constant(lanes, LONG))
        first = binary(threads, "+", first, pointer.offset) if pointer.offset else first
        if lanes > 1 and (bad := threads.active(first.data % lanes != 0)) is not None:
            at, name = threads.first(bad, first.data), pointer.buffer.name
            message = f"a {pointer.type.name} at element {at:,} of {name} is not aligned"
            threads.report(
                threads.finding("out-of-bounds", message, threads.first(bad, threads.ids), name, at)
            )
        return [binary(threads, "+", first, constant(lane)) for lane in range(lanes)]

    def load(self, pointer: Pointer, index: Value) -> Value:
        parts = [pointer.buffer.load(self.threads, pointer.name, at) for at in self._indices(pointer, index)]
        return parts[0] if pointer.type is pointer.buffer.type else Value(tuple(parts), pointer.type)

    def store(self, pointer: Pointer, index: Value, value: Value) -> None:
        value = convert(self.threads, value, pointer.type)
        parts = [value] if pointer.type is pointer.buffer.type else value.data
        for at, part in zip(self._indices(pointer, index), parts, strict=True):
            pointer.buffer.store(self.threads, pointer.name, at, part)
            if self._observer:
                self._observer.stored(self.threads, pointer.name, part)

    def _address(self, node: Node) -> Pointer:
        pointer, index = self.place(node.parts[0])
        return Pointer(pointer.name, pointer.buffer, pointer.type, self._indices(pointer, index)[0])

    def _call(self, node: Node) -> Value:
        threads = self.threads
        if not is_reduction(node.text):
            return call_scalar(threads, node.text, [self.value(part) for part in node.parts])
        threads.effects += 1
        # Only what is undefined in its own arguments passes to other threads.
        outer, threads.undefined = threads.undefined, None
        reducer = Reducer(threads, self.load, node.text, has_grid_barrier=self._has_grid_barrier)
        result = reducer.call([self.evaluate(part) for part in node.parts])
        if outer is not None and threads.cause:
            threads.spoil(outer, threads.cause)
        return result
