"""A kernel's code with the names taken out that differ between two compilations of the same thing."""

import re
from collections.abc import Hashable
from functools import lru_cache

from msgspec import Struct

# Stands for a kernel's own name in its stored source, so that builds share the text. No input holds a NUL.
NAME_MARK = "\0"

_WORD = re.compile(r"[A-Za-z_]\w*")
_SYMBOL = re.compile(r"S[0-9]+")
_KERNEL = re.compile(r"\bfn_\w*_kernel\s*\(([^)]*)\)")
_DECLARATION = re.compile(
    r"(?:^|[;{}]|\bfor ?\() *(?!return\b|else\b)(?:[\w:]+(?:<[^<>;]*>)?[ *&]+)+?(\w+) ?(?=[=\[;])"
)
_COUNTER = re.compile(r"(_[0-9]+)\b(?!\()")
_TOKEN = re.compile(r"\w+|\S")


class NormalCode(Struct, frozen=True):
    text: str
    symbols: dict[str, str]  # as written: as renumbered, in parameter order


def named_source(stored: str, kernel_name: str) -> str:
    """A kernel's source as it was printed."""
    return stored.replace(NAME_MARK, kernel_name, 1)


def without_counters(source: str) -> Hashable:
    """Equal only for code that differs in nothing but the counters in its names, as ranks' code does.

    This is many times faster than `normalise_code`, which also sees through other differences.
    """
    parts = _COUNTER.split(source)
    names = [(before[-1:], counter) for before, counter in zip(parts[::2], parts[1::2], strict=False)]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return "\0".join(parts[::2]), tuple(map(numbers.__getitem__, names))


def output_count(source: str) -> int:
    return len(_outputs(declared_parameters(source)))


def _outputs(parameters: list[str]) -> list[str]:
    return [part for part in parameters if "*" in part and not part.startswith("const")]


def symbol_parameters(source: str) -> list[str]:
    return [name for name in _parameters(source) if _SYMBOL.fullmatch(name)]


def _parameters(source: str) -> list[str]:
    return [words[-1] for part in declared_parameters(source) if (words := _WORD.findall(part))]


def declared_parameters(source: str) -> list[str]:
    signature = _KERNEL.search(source)
    return [part.strip() for part in signature[1].split(",")] if signature else []


def _with_outputs_in_order_of_use(source: str) -> str:
    """CINN shuffles a group's outputs from run to run, which permutes the parameters that are not const."""
    parameters, signature = declared_parameters(source), _KERNEL.search(source)
    outputs = _outputs(parameters)
    if not signature or len(outputs) < 2:
        return source
    first_use = {word: at for at, word in enumerate(dict.fromkeys(_WORD.findall(source, signature.end())))}
    ordered = iter(
        sorted(outputs, key=lambda part: first_use.get(["", *_WORD.findall(part)][-1], len(source)))
    )
    parameters = [next(ordered) if part in outputs else part for part in parameters]
    return source[: signature.start(1)] + ", ".join(parameters) + source[signature.end(1) :]


@lru_cache(maxsize=4096)
def normal_tokens(source: str) -> str:
    """Equal for code that differs only in names and layout."""
    return " ".join(_TOKEN.findall(normalise_code(source).text))


@lru_cache(maxsize=16)
def normalise_code(source: str) -> NormalCode:
    """Rename the kernel, its parameters and its declared locals in order of appearance.

    Stripping digits would not do: `var_1` and `var_8` are different tensors, and a local has no
    counter at its first use in a process.
    """
    source = _with_outputs_in_order_of_use(source)
    symbols = {name: f"S{number}" for number, name in enumerate(symbol_parameters(source))}
    tensors = (name for name in _parameters(source) if name not in symbols)
    names = {name: f"arg{number}" for number, name in enumerate(tensors)} | symbols
    signature, brace, body = _KERNEL.sub(r"kernel(\1)", source, count=1).partition("{")

    def rename(text: str) -> str:
        return _WORD.sub(lambda word: names.get(word[0], word[0]), text)

    lines = [" ".join(rename(signature).split())]
    declared = 0
    for line in (brace + body).split("\n"):
        for local in _DECLARATION.findall(line[:2000]):
            names[local] = f"local{declared}"
            declared += 1
        if line.strip():
            lines.append(rename(line.rstrip()))
    return NormalCode("\n".join(lines), symbols)
