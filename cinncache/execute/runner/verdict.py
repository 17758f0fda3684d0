"""Judges CINN's error against plain Paddle's, both from the float64 result. No fixed tolerance could."""

import math
from dataclasses import dataclass

import numpy as np

from ...ir.dtypes import EPSILONS
from .graph import Array, widened

ROUNDING, UNCLEAR, WRONG = "rounding", "unclear", "wrong"  # the worst last
MOST_ROUNDING = 16  # times the noise
LEAST_WRONG = 64  # times the noise, and more for a long sum
GROSS_ERROR = 0.1
RARE_SHARE = 0.001  # of the elements: so many may flip at a comparison


@dataclass(frozen=True)
class Judgement:
    plain_error: float  # the largest absolute one
    cinn_error: float | None = None
    state: str | None = None
    tolerance: float = 0  # the least rtol = atol at which CINN's result passes against plain Paddle's
    detail: str = ""


def errors_from(result: Array, exact: Array) -> Array:
    """Equal values have no error, infinite or not. Any other that is not finite has an infinite one."""
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(np.abs(result.astype(np.float64) - exact), nan=np.inf, posinf=np.inf)
    if result.dtype.kind != "f":  # float64 cannot tell large integers apart
        errors = np.maximum(errors, result != exact)
    return np.where((result == exact) | (np.isnan(result) & np.isnan(exact)), 0, errors).ravel()


def judge(
    kind: str, cinn: Array | None, plain: Array, exact: Array, moved: Array, terms: int, has_steps: bool
) -> Judgement:
    """`moved` is the float64 result of nudged inputs, and `terms` the most that a sum can have.

    `has_steps` says that the group compares or rounds, so that a rounding can change an element by much.
    """
    plain = widened(plain, kind)
    plain_errors = errors_from(plain, exact)
    plain_error = float(plain_errors.max(initial=0))
    if cinn is None:
        return Judgement(plain_error)
    if cinn.shape != plain.shape:
        return Judgement(
            plain_error, math.inf, WRONG, detail=f"its shape is {list(cinn.shape)}, not {list(plain.shape)}"
        )
    cinn = widened(cinn, kind)
    errors, magnitudes = errors_from(cinn, exact), np.abs(exact.astype(np.float64)).ravel()
    judged = np.isfinite(plain_errors) & ~np.isnan(magnitudes)
    if not judged.any():
        return Judgement(plain_error, float(errors.max(initial=0)), UNCLEAR, detail="no element is a number")

    # Relative to each element, or to a usual one where it is small.
    finite = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    scale = np.nan_to_num(magnitudes[judged], posinf=0) + (np.median(finite) if finite.size else 1)
    noise = np.maximum(plain_errors, np.nan_to_num(errors_from(moved, exact), posinf=0))[judged] / scale
    noise = np.maximum(
        noise, max(np.quantile(noise, 1 - RARE_SHARE, method="lower"), EPSILONS.get(kind, 1e-30))
    )
    relative = errors[judged] / scale
    excess = relative / noise
    bad = excess > MOST_ROUNDING
    if not bad.any():
        with np.errstate(all="ignore"):
            needed = errors_from(cinn, plain)[judged] / (1 + np.abs(plain.astype(np.float64)).ravel()[judged])
        return Judgement(
            plain_error, float(errors.max()), ROUNDING, float(np.nan_to_num(needed, posinf=0).max())
        )

    worst = int(np.flatnonzero(judged)[excess.argmax()])
    detail = f"{bad.sum():,} of {errors.size:,} elements are off; element {worst} is "
    detail += f"{cinn.ravel()[worst]:.8g}, not {exact.ravel()[worst]:.8g}"
    is_large = excess.max() > max(LEAST_WRONG, 2 * math.sqrt(terms)) or relative[bad].max() > GROSS_ERROR
    may_be_flips = has_steps and bad.mean() <= RARE_SHARE and np.isfinite(relative).all()
    return Judgement(
        plain_error, float(errors.max()), WRONG if is_large and not may_be_flips else UNCLEAR, 0, detail
    )


def rounded_up(tolerance: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(tolerance))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= tolerance)
