"""A rendered group for each op that `repro` knows, and what NumPy gives for it."""

import math
import re

import numpy as np

from cinncache.ir.names import stems_for
from tests.logs import INSERT

F, N, B = "f32[3,4]", "i64[3,4]", "b[3,4]"


def _of_numpy(names, prefix="", numpys=""):
    return {prefix + name: getattr(np, numpys + name) for name in names.split()}


_UNARY = _of_numpy("abs ceil cos cosh exp floor log log2 log10 reciprocal sign sin sinh sqrt tan tanh trunc")
_UNARY |= _of_numpy("cos sin sinh tan tanh", "a", "arc") | {
    "erf": np.vectorize(math.erf),
    "rsqrt": lambda x: x**-0.5,
}
_BINARY = _of_numpy("add subtract multiply divide maximum minimum remainder")
_COMPARISONS = _of_numpy("equal not_equal less_equal greater_equal") | {
    "less_than": np.less,
    "greater_than": np.greater,
}
_REDUCE = "{axis:[1],keepdim:false}"
_SHAPE = 'cinn_op.generate_shape {{output_dim_exprs:[{}],symbol_bindings:[["ShapeSymbolBinding","SS0",0,0]]}}'

# Input types, ops and NumPy's function. An op is `operands | name {attributes} | type`. Inputs count first.
CASES = {
    **{name: ([F], [f"0 | pd_op.{name} | {F}"], f) for name, f in _UNARY.items()},
    **{name: ([F], [f"0 | pd_op.{name} | {B}"], f) for name, f in _of_numpy("isfinite isinf isnan").items()},
    **{name: ([F, F], [f"0 1 | pd_op.{name} | {F}"], f) for name, f in _BINARY.items()},
    **{name: ([N, N], [f"0 1 | pd_op.{name} | {B}"], f) for name, f in _COMPARISONS.items()},
    **{
        name: ([of, of], [f"0 1 | pd_op.{name} | {of}"], f)
        for kind, of in (("logical_", B), ("bitwise_", N))
        for name, f in _of_numpy("and or xor", kind, kind).items()
    },
    "logical_not": ([B], [f"0 | pd_op.logical_not | {B}"], np.logical_not),
    "bitwise_not": ([N], [f"0 | pd_op.bitwise_not | {N}"], np.invert),
    "acosh": (
        [F],
        [f"0 | cinn_op.scale {{bias:9,bias_after_scale:false,scale:2}} | {F}", f"1 | pd_op.acosh | {F}"],
        lambda x: np.arccosh(2 * (x + 9)),
    ),
    "atan2": ([F, F], [f"0 1 | pd_op.atan2 | {F}"], np.arctan2),
    "pow": ([F, F], [f"0 1 | pd_op.elementwise_pow | {F}"], np.power),
    "floor_divide": ([N, N], [f"0 1 | pd_op.floor_divide | {N}"], np.floor_divide),
    "integer divide": ([N, N], [f"0 1 | pd_op.divide | {N}"], np.floor_divide),
    "where": ([B, F, F], [f"0 1 2 | pd_op.where | {F}"], np.where),
    "cast": ([F], ["0 | pd_op.cast {dtype:int32} | i32[3,4]"], lambda x: x.astype("int32")),
    "round": ([F], [f"0 | pd_op.round {{decimals:0}} | {F}"], np.round),
    "transpose": ([F], ["0 | pd_op.transpose {perm:[1,0]} | f32[4,3]"], np.transpose),
    "tril": ([F], [f"0 | pd_op.tril {{diagonal:-1}} | {F}"], lambda x: np.tril(x, -1)),
    "triu": ([F], [f"0 | pd_op.triu {{diagonal:1}} | {F}"], lambda x: np.triu(x, 1)),
    "variance": ([F], [f"0 | pd_op.variance {_REDUCE} | f32[3]"], lambda x: x.var(1)),
    "assign_out_": (
        [F, F],
        [f"0 | pd_op.exp | {F}", f"2 1 | pd_op.assign_out_ | {F}"],
        lambda x, y: np.exp(x),
    ),
    "gather_nd": ([F, "i64[9,2]"], ["0 1 | pd_op.gather_nd | f32[9]"], lambda x, i: x[i[:, 0], i[:, 1]]),
    "gather": (
        [F, "i32[4,5]"],
        [
            "1 | cinn_op.reshape {shape:[-1]} | i32[20]",
            "2 | pd_op.cast {dtype:int64} | i64[20]",
            "0 3 | cinn_op.gather {axis:-1} | f32[3,20]",
        ],
        lambda x, i: x[:, i.ravel()],
    ),
    **{
        name: ([F], [f"0 | cinn_op.{name} {_REDUCE} | f32[3]"], lambda x, f=f: f(x, 1))
        for name, f in _of_numpy("sum max min prod", "reduce_").items()
    },
    "old reduce": (
        [F],
        ["0 | cinn_op.reduce_sum {dim:[],keep_dim:true} | f32[1,1]"],
        lambda x: x.sum(keepdims=True),
    ),
    "argmax": ([F], ["0 | cinn_op.argmax {axis:[],dtype:int64,keepdim:false} | i64[]"], np.argmax),
    "argmin": (
        [F],
        ["0 | cinn_op.argmin {axis:[0],dtype:int32,keepdim:false} | i32[4]"],
        lambda x: x.argmin(0),
    ),
    "broadcast": (
        ["f32[4]"],
        [f"0 | cinn_op.broadcast {{broadcast_axes:[1],out_shape:[3,4]}} | {F}"],
        lambda x: np.tile(x, (3, 1)),
    ),
    "unaligned broadcast": (
        ["f32[3]"],
        ["0 | cinn_op.broadcast {broadcast_axes:[0],out_shape:[3,3]} | f32[3,3]"],
        lambda x: np.tile(x, (3, 1)).T,
    ),
    "slice": (
        [F],
        ["0 | cinn_op.slice {axes:[1],decrease_axis:[1],ends:[99],infer_flags:[1],starts:[-1]} | f32[3]"],
        lambda x: x[:, -1],
    ),
    "concat": (
        [F, F],
        ["1 0 1 | cinn_op.concat {axis:0} | f32[9,4]"],
        lambda x, y: np.concatenate([y, x, y]),
    ),
    "split": ([F], [f"0 | cinn_op.split {{axis:1,num_or_sections:[4]}} | {F}"], lambda x: x),
    "reverse": ([F], [f"0 | cinn_op.reverse {{axis:[1]}} | {F}"], np.fliplr),
    "isclose": (
        [F, F],
        [f"0 1 | cinn_op.isclose {{atol:0.5,equal_nan:false,rtol:0.25}} | {B}"],
        lambda x, y: np.isclose(x, y, 0.25, 0.5),
    ),
    "full": (
        [F],
        [
            f" | pd_op.full {{dtype:float32,place:Place(cpu),shape:[3,4],value:-inf}} | {F}",
            f"0 1 | pd_op.maximum | {F}",
        ],
        lambda x: x,
    ),
    "arange": (
        ["i64[3]"],
        [
            *(f" | pd_op.full {{dtype:float64,shape:[1],value:{value}}} | f64[1]" for value in (1, 7, 2)),
            "1 2 3 | cinn_op.arange {dtype:int64,end:7,start:1,step:2} | i64[3]",
            "0 4 | pd_op.add | i64[3]",
        ],
        lambda x: x + np.arange(1, 7, 2),
    ),
    "dynamic slice": (
        ["f32[S0,4]"],
        [
            " | pd_op.full_int_array {dtype:int64,place:Place(cpu),value:[0]} | i64[1]",
            "0 | " + _SHAPE.format('["Div",["Add",["Max","SS0",1],["Negative",1]],2]') + " | i64[1]",
            "0 1 2 | pd_op.slice {axes:[0],decrease_axis:[],infer_flags:[-1]} | f32[Div(Add(S0, -1), 2),4]",
        ],
        lambda x: x[: (len(x) - 1) // 2],
    ),
    "dynamic reshape": (
        ["f32[S0,4]"],
        [
            "0 | " + _SHAPE.format('["Mul","SS0",2],2') + " | i64[2]",
            "0 1 | pd_op.reshape | f32[Mul(S0, 2),2]",
            "0 | " + _SHAPE.format('3,["Mul",2,["Min","SS0",99999]],2') + " | i64[3]",
            "2 3 | pd_op.expand | f32[3,Mul(S0, 2),2]",
        ],
        lambda x: np.stack([x.reshape(-1, 2)] * 3),
    ),
    "compound input": (
        ["f32[Mul(S0, 2),4]", "f32[S0,4]"],
        ["0 1 | cinn_op.concat {axis:0} | f32[Mul(S0, 3),4]"],
        lambda x, y: np.concatenate([x, y]),
    ),
}


def _printed(text):
    dtype, _, inner = text.removesuffix("]").partition("[")
    dims = re.split(",(?! )", inner) if inner else []
    static = "".join(f"{dim if dim.isdigit() else -1}x" for dim in dims)
    return f"tensor<{static}{dtype}>", f"<shape[{', '.join(dims)}], data[NULL]>"


def group_log(inputs, ops):
    """A rendered log of one group, with the hash 1234567. Its output is the last result."""
    types, lines, names = list(inputs), [], []
    for op in ops:
        operands, call, result = (part.strip() for part in op.split(" | "))
        name, _, attributes = call.partition(" ")
        own, values = [_printed(types[int(n)]) for n in operands.split()], [f"%{n}" for n in operands.split()]
        lines.append(
            f'(%{len(types)}) = "{name}" ({", ".join(values)}) {attributes or "{}"}'
            f" : ({', '.join(tensor for tensor, _ in own)}) -> {_printed(result)[0]}"
            f" {{{','.join(shape for _, shape in own)}}} -> {{{_printed(result)[1]}}}\n"
        )
        types.append(result)
        names.append(name)
    header, host = "I0610 09:00:00.000001  4242 pir_compiler.cc:159] ", min(stems_for(names)) + "_"
    return (
        f"{header}Construct FusionInfo: FusionInfo - 1234567 for group: Group id: group_, func_name: {host}\n"
        f"Input is {len(inputs)}\n{''.join(f'%{n} ' for n in range(len(inputs)))}\n"
        f"{''.join(lines)}Output is 1\n%{len(types) - 1} \n"
        f"{header}{INSERT}FusionInfo - 1234567, host func name: {host}\n"
    )
