"""Which group a key means, and all that its script needs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from cinncache import advice
from cinncache.catalog.prints import load_groups, shown_computations
from cinncache.catalog.views import BuildView
from cinncache.commands.lookup import look_up
from cinncache.commands.source import parse_sizes
from cinncache.errors import Error
from cinncache.execute.sizes import MOST_ELEMENTS, Shapes, Sizes
from cinncache.execute.wiring import Wired, wire
from cinncache.ir.computation import Computation
from cinncache.ir.dims import SYMBOL
from cinncache.ir.forms import states_outputs
from cinncache.ir.groups import Group
from cinncache.ir.ops import NULL_VALUE
from cinncache.ir.programs import JIT_KERNEL
from cinncache.model.matches import Match
from cinncache.model.traces import TracedOp
from cinncache.output.results import Result
from cinncache.public import Internal

_MOST_STEPS = 10_000
_MOST_SIZES = 8


class Repro(Result, Struct):
    """The answer of `repro`. With no match, it has no script."""

    key: Internal[str]
    match: Match | None = None
    wired: Internal[Wired | None] = None
    sizes: list[Sizes] = []
    sizes_source: Internal[str] = ""
    groups: Internal[int] = 1
    notes: list[str] = []  # the script prints them too
    nearest: list[str] = []
    hints: list[str] = []
    file: str | None = None
    script: Internal[str | None] = None


def plan_repro(view: BuildView, key: str, shape: Mapping[str, int]) -> Repro:
    given = parse_sizes([f"{symbol}={size}" for symbol, size in shape.items()])
    found = look_up(view, key)
    if not found.matches:
        return Repro(found.keys[0], nearest=found.nearest, hints=found.hints)
    match = _only_match(view, found.keys[0], found.matches)
    (groups, has_all_outputs), wired = _groups_of(view, match), Wired()
    for group, prefix in zip(groups, "vw", strict=False):
        wire(group, wired, prefix)
    plan = Repro(found.keys[0], match, wired, groups=len(groups), notes=_notes(match, groups, wired))
    if not has_all_outputs:
        plan.notes.append(
            "The print does not state the group's outputs. These are the results that yield_store marks or "
            "that no op uses, and it may have had more."
        )
        plan.hints += view.advise(advice.SOURCE, "the kernel's parameters would name all outputs")
    _choose_sizes(view, plan, groups, given)
    return plan


def _own_digest(match: Match) -> str | None:
    """A region has no symbols, so it stands in only where it shows something else than the entry's print."""
    group, entry = match.group, match.entry
    if group and (group.digest or (group.region and (group.differs or entry.ops_source == "served"))):
        return group.own_print
    return entry.digest


def _only_match(view: BuildView, key: str, matches: list[Match]) -> Match:
    """Ranks that compiled the same computation are one answer."""
    known = [match for match in matches if _own_digest(match)]
    if not known:
        raise Error(f"the ops of {key} are unknown, so it cannot be rebuilt", *view.advise(advice.OPS))
    require_one_group(key, matches)
    return next((match for match in known if match.collision), known[0])


def require_one_group(key: str, matches: list[Match]) -> None:
    known = [match for match in matches if _own_digest(match)]
    structures = {
        match.entry.outline.structure if match.entry.outline else match.entry.id for match in matches
    }
    if len(structures) > 1 and (len(known) > 1 or any(match.certainty == "candidate" for match in matches)):
        choices = (
            f"{m.entry.key} in {m.process}: {m.description or 'its ops are unknown'}" for m in matches[:8]
        )
        raise Error(f"{key} could be {len(matches):,} different groups: give one of these as KEY", *choices)


def _groups_of(view: BuildView, match: Match) -> tuple[list[Group], bool]:
    """The group itself, and whether all its outputs are known.


    For a collision also one that it shared a kernel with, or the wrong hit would not recur.
    """
    entry, digests = match.entry, [_own_digest(match)]
    colliding = next((group.own_print for group in entry.served if group.differs), None)
    if colliding and match.group and match.group.differs:
        digests.append(entry.digest)
    elif colliding:
        digests.insert(1 if match.group else 0, colliding)
    loaded = load_groups(view, [*digests, entry.digest])
    groups = [_with_symbols(loaded[digest], loaded.get(entry.digest or "")) for digest in digests if digest]
    if any(
        "-1" in tensor.dims
        for group in groups
        for op in group.ops
        for tensor in (*op.operand_types, *op.result_types)
    ):
        raise Error(
            "this group has dynamic dims, and its print does not say which of them are equal",
            *view.advise(advice.OPS),
            *view.advise(advice.CACHE_OFF),
        )
    shown = list(filter(None, shown_computations(view, [(entry, digest) for digest in digests])))
    return list(map(_with_outputs, groups, shown)), states_outputs(shown[0])


def _with_outputs(group: Group, shown: Computation) -> Group:
    """Outputs that the print does not state are in op order."""
    if group.outputs is not None:
        return group
    values = dict.fromkeys(v for op in group.ops for v in (*op.operands, *op.results) if v != NULL_VALUE)
    last = {
        label: (position, value)
        for position, (label, value) in enumerate(zip(shown.numbered, values, strict=False))
    }
    return replace(group, outputs=tuple(value for _, value in sorted(last[label] for label in shown.outputs)))


def _with_symbols(group: Group, compiled: Group | None) -> Group:
    """Groups with one hash have the same ops on the same types.

    So a region takes the symbols of the print.
    """
    if not (
        group.is_region and compiled and [op.name for op in group.ops] == [op.name for op in compiled.ops]
    ):
        return group
    pairs = zip(group.ops, compiled.ops, strict=True)
    return replace(
        group,
        ops=tuple(replace(a, operand_types=b.operand_types, result_types=b.result_types) for a, b in pairs),
    )


def _notes(match: Match, groups: list[Group], wired: Wired) -> list[str]:
    notes = []
    if len(groups) > 1:
        notes.append(
            "The cache gave two groups one kernel. Both are here, as v and w, so that it happens again."
        )
    if match.start == "candidate" or match.group_certainty == "candidate":
        notes.append("The log does not prove that the key means this group. It is the only candidate.")
    if match.entry.ops_source == "leaf" and _own_digest(match) == match.entry.digest:
        notes.append(
            "The log has only the group's broadcast leaves. This is the first, whose shapes are specialised."
        )
    if wired.parts > len(groups):
        notes.append(
            "No value connects some parts of this group. CINN will probably make other kernels, one for each."
        )
    return notes


def _choose_sizes(view: BuildView, plan: Repro, groups: list[Group], given: Sizes) -> None:
    assert plan.wired and plan.match
    symbols = plan.wired.symbols
    if unknown := sorted(given.keys() - symbols):
        raise Error(
            f"this group has no symbol {unknown[0]}",
            f"it has {', '.join(sorted(symbols)) or 'only static shapes'}",
        )
    if not symbols:
        plan.sizes, plan.sizes_source = [{}], "static"
        return
    shapes = Shapes(groups, symbols)
    wanted = [given] if given else logged_sizes(view, plan.match, groups[0])
    plan.sizes = [found[0] for sizes in wanted if (found := next(shapes.valid(sizes), None))]
    plan.sizes_source = "from --shape" if given else "as the executor printed them"
    if not plan.sizes and not given:
        kernels = plan.match.kernels
        plan.sizes, missed = shapes.for_buckets(kernels)
        plan.sizes_source = (
            "one for each bucket" if kernels else "small and large, since the buckets are unknown"
        )
        if missed:
            plan.notes.append(
                f"No size of up to {MOST_ELEMENTS:,} elements was found for these buckets: "
                f"{'; '.join(missed)}."
            )
        plan.hints += view.advise(advice.REAL_SIZES)
    if not plan.sizes:
        raise Error(
            "these sizes do not fit the group's shapes"
            if given
            else "no sizes were found that fit the group's shapes",
            "a Div must be exact, the dims of a Broadcast equal or 1, and a reshape must keep the size",
            f"see the shapes with `{view.command('lookup', plan.match.entry.key, '--ops')}`, and "
            f"pass --shape",
        )


def logged_sizes(view: BuildView, match: Match, group: Group) -> list[Sizes]:
    """The latest first: a failure ends the run. The log does not give tensors in operand order."""
    shapes = [tensor.dims for tensor in group.taken if SYMBOL.search(str(tensor.dims))]
    found: list[tuple[tuple[str, int], ...]] = []
    if shapes and view.totals.has_trace:
        for op in _kernel_ops(view, match):
            for seen in reversed(op.before):
                dims = [variable.dims for variable in seen.inputs if variable.dims is not None]
                ways = {
                    tuple(sorted(sizes.items()))
                    for sizes in _fitting_sizes(shapes, dims, {}, iter(range(_MOST_STEPS)))
                }
                if len(ways) == 1:
                    found += ways
    return [dict(sizes) for sizes in islice(filter(None, dict.fromkeys(found)), _MOST_SIZES)]


def _kernel_ops(view: BuildView, match: Match) -> list[TracedOp]:
    """The op whose result this group's check takes, else every op that calls its host function."""
    programs = [
        p for t in view.traces() if t.process == match.process and not t.interleaved for p in t.trace.programs
    ]
    checked = [
        program.ops[op.inputs[0].producer]
        for program in programs
        for op in program.ops
        if match.group
        and op.check
        and op.check == match.group.name
        and op.inputs
        and op.inputs[0].producer is not None
    ]
    calling = (
        op
        for program in programs
        for op in program.ops
        if op.host_function and op.host_function == match.host_function
    )
    return [op for op in checked if op.op == JIT_KERNEL] or list(calling)


def _fitting_sizes(
    shapes: Sequence[tuple[str, ...]], tensors: list[tuple[int, ...]], sizes: Sizes, steps: Iterator[int]
) -> Iterator[Sizes]:
    """Each way to give every shape a tensor of its own.

    Past the last step it yields two, so that none is taken.
    """
    if next(steps, None) is None:
        yield from ({"": 0}, {"": 1})
        return
    if not shapes:
        yield sizes
    if shapes:
        for dims in dict.fromkeys(tensors):
            own, pairs = (
                dict(sizes),
                [pair for pair in zip(shapes[0], dims, strict=False) if pair[0].isalnum()],
            )
            if len(dims) == len(shapes[0]) and all(
                size == (int(dim) if dim.isdigit() else own.setdefault(dim, size)) for dim, size in pairs
            ):
                rest = list(tensors)
                rest.remove(dims)
                yield from _fitting_sizes(shapes[1:], rest, own, steps)
