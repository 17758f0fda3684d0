"""What the text of an error shows, in the words of Paddle, CUDA and NVRTC."""

import re
from collections.abc import Iterable

from msgspec import Struct

_WRAPPER = re.compile(r"Parallel compile (?:Paddle enforce error|std::exception|unknown? exception)")
# After one of these, every later call to CUDA fails with it too.
_STICKY = re.compile(
    r"(?i)CUDA error\((?:70[02]|71[04-9])\)|unspecified launch failure|illegal memory access"
    r"|device-side assert|misaligned address|illegal instruction was|hipError(?:IllegalAddress|LaunchFailure)"
)
_PADDLES = re.compile(
    r"\b(?:InvalidArgument|NotFound|OutOfRange|AlreadyExists|ResourceExhausted|PreconditionNotMet|InvalidType"
    r"|PermissionDenied|ExecutionTimeout|Unimplemented|Unavailable|Fatal|External)(?:Error:|\))"
)
_RUNS_KERNEL = re.compile(
    r"cinn_jit|CinnJit|jit_kernel|cuLaunch\w*Kernel|cinn_call_\w+_kernel|cinn::runtime::"
)
_IN_CINN = re.compile(r"\bcinn::|apply_cinn|paddle/cinn/")
_AT_EXIT = re.compile(r"cuModuleUnload|CompilationCache::Clear")
_DIAGNOSTIC = re.compile(r"(\S+)\(\d+\): (?:catastrophic )?error.*(?:\n[ \t]+(\S.*)\n[ \t]*\^)?")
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


def is_paddles(message: str) -> bool:
    return bool(_PADDLES.search(message))


def is_sigterm(message: str) -> bool:
    return "`Termination signal`" in message


def runs_kernel(texts: Iterable[str]) -> bool:
    return any(map(_RUNS_KERNEL.search, texts))


def lies_in_cinn(texts: Iterable[str]) -> bool:
    return any(map(_IN_CINN.search, texts))


def is_at_exit(texts: Iterable[str]) -> bool:
    """CINN frees its modules as the process ends, and that fails if the GPU has failed before."""
    return any(map(_AT_EXIT.search, texts))
