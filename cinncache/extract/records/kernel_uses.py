"""What a parsed IR dump shows of groups: their regions, their kernels and their checks."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from cinncache.extract.facts import CheckSite, KernelCall, KernelUses, Slot
from cinncache.extract.notes import Notes
from cinncache.pir.brackets import PirSyntaxError
from cinncache.pir.groups import YIELD
from cinncache.pir.kernel_ops import FUSION, JIT_KERNEL, float_attribute, host_function_of, integer_attribute
from cinncache.pir.programs import PlacedOp, source_name, walk

_COPY = re.compile(r"\w+\.(?:memcpy\w*|share_data_?|shadow_feed|assign_?|onednn_to_paddle_layout)")


def kernel_uses(line: int, body: list[PlacedOp], notes: Notes) -> KernelUses:
    """Follow each check's first operand, through copies, to the kernel that defines it."""
    defined_by: dict[str, tuple[PlacedOp, int]] = {}
    groups: list[PlacedOp] = []
    sites: list[CheckSite] = []
    repeated = None
    for placed in walk(body):
        op = placed.op
        origin = defined_by.get(op.operands[0]) if op.operands else None
        if is_group := op.name in (JIT_KERNEL, FUSION):
            groups.append(placed)
            if op.name == JIT_KERNEL and not defined_by.keys().isdisjoint(op.results):
                repeated = repeated or placed.line
        for position, value in enumerate(op.results):
            if is_group:
                defined_by[value] = (placed, position)
            elif origin and _COPY.fullmatch(source_name(op)):
                defined_by[value] = origin
            else:
                defined_by.pop(value, None)
        if source_name(op) == "pd_op.accuracy_check" and (name := op.attribute("fn_name")):
            sites.append(_check_site(placed, name, *origin or (None, None)))
    if repeated:
        notes.warn(repeated, "this value is defined twice: lines are repeated or mixed", is_torn=True)
        sites = [replace(site, host_function=None, kernel_line=None, output=None) for site in sites]
    checks = {site.kernel_line: site.name for site in sites}
    slots = tuple(
        Slot(
            placed.line,
            is_lowered=placed.op.name == JIT_KERNEL,
            results=_result_types(placed),
            digest=_region_digest(placed, notes),
            host_function=host_function_of(placed.op),
            check=checks.get(placed.line),
        )
        for placed in groups
    )
    calls = tuple(KernelCall(slot.line, slot.host_function) for slot in slots if slot.host_function)
    return KernelUses(line, calls, tuple(sites), slots)


def _result_types(group: PlacedOp) -> str:
    last = [inner.op for region in group.regions[:1] for inner in region[-1:]]
    return ", ".join(map(str, last[0].operand_types if last else group.op.result_types))


def _check_site(check: PlacedOp, name: str, kernel: PlacedOp | None, output: int | None) -> CheckSite:
    return CheckSite(
        check.line,
        name,
        origin_id=integer_attribute(check.op, "origin_id"),
        rtol=float_attribute(check.op, "rtol"),
        atol=float_attribute(check.op, "atol"),
        output=output,
        host_function=host_function_of(kernel.op) if kernel else None,
        kernel_line=kernel.line if kernel else None,
    )


def _region_digest(fusion: PlacedOp, notes: Notes) -> str | None:
    if not fusion.regions:
        return None
    try:
        _check_whole(fusion)
        return notes.keep_print("\n".join(inner.text for inner in fusion.regions[0]).encode())
    except PirSyntaxError as error:
        notes.warn(fusion.line, f"this group's ops are unknown: {error}", is_torn=True)
        return None


def _check_whole(fusion: PlacedOp) -> None:
    """A dump numbers its values in order, so a line that is lost or repeated breaks the count."""
    ops = [inner.op for inner in fusion.regions[0]]
    if len(ops) < 2 or ops[-1].name != YIELD or len(ops[-1].operands) != len(fusion.op.results):
        raise PirSyntaxError("its region does not end in a cf.yield of its results")
    defined = {value for op in ops for value in op.results}
    first = _numbers(value for op in (fusion.op, *ops) for value in op.results)[:1]
    own = [
        n
        for n in _numbers(v for op in (fusion.op, *ops) for v in (*op.results, *op.operands))
        if [n] >= first
    ]
    in_order = not first or own == list(range(first[0], first[0] + len(own)))
    if (
        not in_order
        or len(defined) != sum(len(op.results) for op in ops)
        or not defined.issuperset(ops[-1].operands)
    ):
        raise PirSyntaxError("a line of its region is lost or repeated")


def _numbers(values: Iterable[str]) -> list[int]:
    """Of the numbered values, in order of first appearance."""
    return [int(value[1:]) for value in dict.fromkeys(values) if value[1:].isdecimal() and len(value) < 19]
