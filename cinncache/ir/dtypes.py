"""The element types that CINN takes. A reproducer script carries this module."""

from typing import NamedTuple


class Dtype(NamedTuple):
    name: str  # in Paddle
    in_code: str  # in generated code
    epsilon: float | None = None  # of a float
    flag: str | None = None  # the suffix of the accuracy check's flags for it
    tolerance: float = 0  # the default of those flags

    @property
    def in_numpy(self) -> str:
        """NumPy has no bfloat16, so Paddle takes and gives its bits."""
        return "uint16" if self.name == "bfloat16" else self.name


# By the name in PIR text.
DTYPES = {
    "f32": Dtype("float32", "float", 2.0**-23, "fp32", 1e-6),
    "f16": Dtype("float16", "float16", 2.0**-10, "fp16", 1e-3),
    "bf16": Dtype("bfloat16", "bfloat16", 2.0**-7, "bf16", 1e-3),
    "f64": Dtype("float64", "double", 2.0**-52),
    "b": Dtype("bool", "bool"),
    "u8": Dtype("uint8", "uint8_t"),
    **{f"i{bits}": Dtype(f"int{bits}", f"int{bits}_t") for bits in (8, 16, 32, 64)},
}
SHORT_NAMES = {dtype.name: short for short, dtype in DTYPES.items()}
EPSILONS = {short: dtype.epsilon for short, dtype in DTYPES.items() if dtype.epsilon}
