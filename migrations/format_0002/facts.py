"""Rewrites an input's facts from the class and field names of format 0001 to tags and positions."""

import json
import zlib
from typing import Any

import xxhash

# For each type of format 0001: its tag in 0002, and its fields in their order there.
# `name:Type` holds that type, `name:[Type]` a list of it, and `name=json` gives the value of an absent field.
_LAYOUTS: dict[str, tuple[str | None, str]] = {
    "Problem": ("problem", "line message"),
    "Start": ("start", "line marker decisive thread"),
    "Construct": ("construct", "line fusion_hash name group_id digest cache_off"),
    "HashKey": ("hash key", "line fusion_hash"),
    "FuncName": ("func name", "line host_function"),
    "Batch": ("batch", "line new walked"),
    "Lowering": ("lowering", "line name digest"),
    "DiskHit": ("disk hit", "line"),
    "Insert": ("insert", "line fusion_hash host_function may_be_cut"),
    "GroupCount": ("group count", "line groups"),
    "CompileTime": ("compile time", "line seconds"),
    "ChecksEnabled": ("checks enabled", "line"),
    "DumpPath": ("dump path", "line path"),
    "CheckSite": ("check site", "line name origin_id rtol atol output host_function kernel_line"),
    "KernelCall": ("kernel call", "line host_function"),
    "KernelCode": ("kernel code", "line name source"),
    "Module": ("module", "line kernels:[KernelCode] complete"),
    "KernelTime": ("kernel time", "line name launches total_ns registers"),
    "Profile": (None, "is_summary total_ns kernels:[KernelTime]"),
    "SymbolSource": (None, "is_element input index"),
    "CacheFolder": (
        None,
        "fusion_hash host_function device has_library meta_problem symbols:[SymbolSource] code_file "
        "modules:[Module]",
    ),
    "Variable": (None, "name dtype place dims list_length parameter"),
    "Tensors": (None, "place inputs:[Variable] outputs:[Variable]"),
    "KernelRun": ("kernel run", "op place use_cudnn thread stream"),
    "Mismatch": ("mismatch", "line actual expected index"),
    "InstructionFailed": ("instruction failed", "line instruction origin_id name"),
    "Raised": ("raised", "line message in_traceback check index python_line may_be_cut"),
    "Operand": (None, "type producer parameter"),
    "Seen": (None, "tensors:Tensors count"),
    "TracedOp": (
        None,
        "op line depth=0 opens source_id origin_id executed_as instruction kernel backend layout dtype "
        "reasons=[] inputs:[Operand] outputs:[Operand] host_function check runs finished=0 threads=[] "
        "before:[Seen] after:[Seen] more_states=false",
    ),
    "Program": (None, "line ops:[TracedOp] printed listed"),
    "Unfinished": (None, "line instruction name thread tensors:Tensors"),
    "CountedRun": (None, "run:KernelRun count"),
    "Trace": (None, "programs:[Program] runs unfinished:[Unfinished] kernel_runs:[CountedRun] crash"),
    "ProcessLog": (
        None,
        "thread first_line last_line records first_time last_times interleaved events:[Event] "
        "modules:[Module] launches trace:Trace",
    ),
    "Incident": (
        None,
        "line suspects certain mismatch:Mismatch failed:InstructionFailed raised:Raised enclosing "
        "tensors:Tensors op_line quoted_rank count",
    ),
    "Reading": ("sorted", "processes:[ProcessLog] incidents:[Incident] modules:[Module] from_launcher"),
}
# The linker now decides this one, since another input may have the module whole.
_DROPPED_PROBLEM = "this generated source is cut or never closes"


class Converted:
    """One input of format 0001. Its facts were stored already sorted into processes, and so they stay."""

    def __init__(self, blob: bytes) -> None:
        old = json.loads(zlib.decompress(blob))
        self.label: str = old["label"]
        self.kind: str = old["kind"]
        self.lines: int = old["lines"]
        self.sources: dict[str, bytes] = {}  # by digest
        problems = [p for p in old["problems"] if not p["message"].startswith(_DROPPED_PROBLEM)]
        self.facts = _pack(
            [
                [self._convert("Problem", problem) for problem in problems],
                [],
                self._convert("Profile", old["profile"]),
                self._convert("CacheFolder", old["cache"]),
                [],
            ]
        )
        self.chunk = _pack([[[self._convert("Reading", old), None, None, None, ""]], [0], [0]])

    def _convert(self, kind: str, old: Any) -> Any:
        if old is None:
            return None
        if kind == "CountedRun":
            old = {"run": old[0], "count": old[1]}
        elif kind == "KernelCode" and old["source"] is not None:
            code = old["source"].replace(old["name"], "\0", 1).encode()
            old = {**old, "source": xxhash.xxh3_128_hexdigest(code)}
            self.sources[old["source"]] = code
        tag, layout = _LAYOUTS[old["type"] if kind == "Event" else kind]
        return ([tag] if tag else []) + [self._field(spec, old) for spec in layout.split()]

    def _field(self, spec: str, old: dict[str, Any]) -> Any:
        name, _, kind = spec.partition(":")
        if kind.startswith("["):
            return [self._convert(kind[1:-1], item) for item in old.get(name, [])]
        if kind:
            return self._convert(kind, old[name])
        name, _, absent = name.partition("=")
        return old.get(name, json.loads(absent or "null"))


def _pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode())
