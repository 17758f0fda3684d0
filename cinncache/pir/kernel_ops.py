"""The attributes that lowering gives an op."""

import re

from cinncache.pir.ops import Op

JIT_KERNEL = "cinn_runtime.jit_kernel"
FUSION = "cinn_op.fusion"

_FLOAT = re.compile(r"[0-9]{1,20}(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?")
_KERNEL_KEY = re.compile(r"<backend:([^|]*)\|layout:([^|]*)\|dtype:([^>]*)>")


def host_function_of(op: Op) -> str | None:
    """The name in a `jit_kernel`'s `kernel_info`. Before February 2025 it is an address."""
    info = (op.attribute("kernel_info") or "").strip("()") if op.name == JIT_KERNEL else ""
    return info if info and not info.startswith("0x") else None


def kernel_key_of(op: Op) -> tuple[str | None, ...]:
    """Backend, layout and dtype."""
    key = _KERNEL_KEY.fullmatch(op.attribute("kernel_key") or "")
    return key.groups() if key else (None, None, None)


def integer_attribute(op: Op, name: str) -> int | None:
    value = op.attribute(name) or ""
    return int(value) if value.isdecimal() and len(value) < 19 else None


def float_attribute(op: Op, name: str) -> float | None:
    value = op.attribute(name) or ""
    return float(value) if _FLOAT.fullmatch(value) else None
