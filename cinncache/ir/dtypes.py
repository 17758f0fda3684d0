"""The element types that CINN takes. A reproducer script carries this module."""

from msgspec import Struct


class Dtype(Struct, frozen=True):
    """The other names of an element type."""

    name: str  # in Paddle and NumPy
    in_code: str  # in generated code


DTYPES = {
    "f16": Dtype("float16", "float16"),
    "bf16": Dtype("bfloat16", "bfloat16"),
    "f32": Dtype("float32", "float"),
    "f64": Dtype("float64", "double"),
    "b": Dtype("bool", "bool"),
    **{f"i{bits}": Dtype(f"int{bits}", f"int{bits}_t") for bits in (8, 16, 32, 64)},
    "u8": Dtype("uint8", "uint8_t"),
}
