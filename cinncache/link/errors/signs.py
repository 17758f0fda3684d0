"""What the text of an error shows, in the words of Paddle, CUDA and NVRTC."""

import re
from collections.abc import Iterable

from msgspec import Struct

from cinncache.readers.records.exceptions import PADDLE_ERROR

_WRAPPER = re.compile(r"Parallel compile (?:Paddle enforce error|std::exception|unknown? exception)")
# After one of these, every later call to CUDA fails with it too.
_STICKY = re.compile(
    r"(?i)CUDA error\((?:70[02]|71[04-9])\)|unspecified launch failure|illegal memory access"
    r"|device-side assert|misaligned address|illegal instruction was|hipError(?:IllegalAddress|LaunchFailure)"
)
# A library's call fails in this way after any kernel has broken the GPU's context.
_MAY_BE_LATE = re.compile(
    r"CU(?:DNN|BLAS|SOLVER|SPARSE)_STATUS_(?:EXECUTION_FAILED|INTERNAL_ERROR|MAPPING_ERROR)"
)
_MISSING_FILE = re.compile(
    r"failed to open lib|cannot open shared object|(?:cannot|could not) open source file|undefined symbol"
    r"|dynamic library .* is not configured|\.(?:h|cuh|hpp|so[.\d]*)\W+(?:No such file|(?:is )?not found)"
    r"|(?i:can ?n[o']t (?:find|open|load)) [^\n]{0,200}\.(?:h|cuh|hpp|so)\b"
)
_LOST_PEER = re.compile(
    r"(?i)\bnccl|\bgloo\b|connection (?:reset|closed|refused)|broken pipe"
    r"|tcp_?(?:store|utils)|TCP (?:send|rec)"
)
_RUNS_KERNEL = re.compile(
    r"cinn_jit|CinnJit|jit_kernel|cuLaunch\w*Kernel|cinn_call_\w+_kernel|cinn::runtime::"
)
_IN_CINN = re.compile(r"\bcinn::|apply_cinn|paddle/cinn/|op \[cinn_op\.|NVRTC|default_program\(")
_AT_EXIT = re.compile(r"cuModuleUnload|CompilationCache::Clear")
_DIAGNOSTIC = re.compile(
    r"(\S+)\(\d+\): (?:catastrophic )?error.*(?:(?:\n[ \t]+\S.*){0,8}?\n[ \t]+(\S.*)\n[ \t]*\^)?"
)
GENERATED = "default_program"


class Diagnostic(Struct, frozen=True):
    """One of NVRTC's errors."""

    file: str
    quoted: str | None


def diagnostics(message: str) -> list[Diagnostic]:
    return [Diagnostic(file, quoted.strip() or None) for file, quoted in _DIAGNOSTIC.findall(message)]


def is_wrapper(message: str) -> bool:
    """It says that a compile thread failed, and nothing of why."""
    return bool(_WRAPPER.search(message))


def is_sticky(message: str) -> bool:
    return bool(_STICKY.search(message))


def may_be_late(message: str) -> bool:
    """Whether an earlier kernel may be its cause."""
    return is_sticky(message) or bool(_MAY_BE_LATE.search(message))


def is_installations(message: str) -> bool:
    """A library or header is missing, or NVRTC failed in a header."""
    files = {diagnostic.file for diagnostic in diagnostics(message)}
    return lacks_file(message) or bool(files and GENERATED not in files)


def lacks_file(message: str) -> bool:
    return bool(_MISSING_FILE.search(message))


def is_lost_peer(message: str) -> bool:
    """Whether it is an error of the kind that a rank has when another has stopped."""
    return bool(_LOST_PEER.search(message))


def is_paddles(message: str) -> bool:
    return bool(PADDLE_ERROR.search(message))


def is_sigterm(message: str) -> bool:
    return "`Termination signal`" in message


def runs_kernel(texts: Iterable[str]) -> bool:
    return any(map(_RUNS_KERNEL.search, texts))


def lies_in_cinn(texts: Iterable[str]) -> bool:
    return any(map(_IN_CINN.search, texts))


def is_at_exit(texts: Iterable[str]) -> bool:
    """CINN frees its modules as the process ends, and that fails if the GPU has failed before."""
    return any(map(_AT_EXIT.search, texts))
