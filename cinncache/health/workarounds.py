"""The settings that get round a fault: which one to suggest for a problem, and what it costs."""

import re
import shlex
from collections.abc import Iterable, Mapping

from msgspec import Struct

from cinncache.catalog.search import count_groups_with
from cinncache.catalog.views import BuildView
from cinncache.link.errors import signs
from cinncache.model.problems import Problem
from cinncache.words import plural

DENY, ALLOW = "FLAGS_deny_cinn_ops", "FLAGS_allow_cinn_ops"
NO_DISK_CACHE = {"FLAGS_enable_cinn_kernel_cache": "0"}
NO_CACHE = {"FLAGS_enable_cinn_compile_cache": "0"}
NO_KERNELS = {"FLAGS_enable_fusion_fallback": "1"}
NO_CINN = {"ENABLE_CINN_IN_DY2ST": "0"}
CINNS_KINDS = ("compile", "kernel", "accuracy", "wrong-kernel")
_COSTS = (
    (NO_CINN, "`to_static` does not use CINN at all"),
    (NO_KERNELS, "no kernel is made, and every group runs as plain Paddle ops"),
    (NO_CACHE, "every group is compiled for itself, on one thread. The kernels run as fast as before"),
    (NO_DISK_CACHE, "every run compiles its kernels again"),
)
# The deny list takes the name of the Paddle op. One of CINN's own names would break the program.
_DENIED_AS = {f"reduce_{name}": name for name in ("sum", "max", "min", "prod")} | {"reverse": "flip"}
_DENIED_AS |= {name: name for name in ("scale", "slice", "concat", "gather", "reshape")}
_DENIED_AS |= {name: name for name in ("argmax", "argmin", "arange", "isclose")}
_HELPERS = ("full", "full_int_array", "expand")
_NAME = re.compile(r"\w+", re.ASCII)
_PYTHONS = re.compile(r"\w+Error: \(")


class Workaround(Struct):
    env: dict[str, str]
    confirmed: bool = False
    other_groups: int | None = None  # of those in the log, how many more a deny list would split

    @property
    def line(self) -> str:
        """To paste into a shell."""
        return f"export {settings_text(self.env)}"

    @property
    def cost(self) -> str:
        if known := next((cost for env, cost in _COSTS if env.items() <= self.env.items()), None):
            return known
        if self.other_groups is None:
            return "these ops run as plain Paddle, and every group that has one is split"
        if not self.other_groups:
            return "these ops run as plain Paddle, and no other group in the log is split"
        others = plural(self.other_groups, "other group")
        return f"these ops run as plain Paddle, which also splits {others} in the log"


def settings_text(env: Mapping[str, str]) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in env.items())


def names_to_deny(ops: Iterable[str]) -> list[str]:
    """For ops as a group's print spells them. Helpers, and broadcasts that CINN adds, cannot be denied."""
    parts = (op.partition(".") for op in ops)
    names = (name if dialect == "pd_op" else _DENIED_AS.get(name) for dialect, _, name in parts)
    return sorted({name for name in names if name and name not in _HELPERS and _NAME.fullmatch(name)})


def printed_names(denied: Iterable[str]) -> list[str]:
    """The ops of a print that these names deny."""
    names = set(denied)
    return [f"pd_op.{name}" for name in names] + [
        f"cinn_op.{op}" for op, name in _DENIED_AS.items() if name in names
    ]


def blamed_ops(problem: Problem) -> list[str]:
    """The names that deny the ops of its groups. Empty unless the groups and all their ops are known."""
    sure = [match.entry for match in problem.matches if match.certainty != "candidate"]
    return names_to_deny(op for entry in sure for op in entry.ops or ()) if all(e.ops for e in sure) else []


def suggest(
    problem: Problem, view: BuildView | None = None, wrong_op: str | None = None
) -> Workaround | None:
    """The narrowest setting that is likely to help. It is a guess until the program has run with it."""
    message, sure = (
        problem.message or problem.headline,
        [m for m in problem.matches if m.certainty != "candidate"],
    )
    if problem.kind in ("compile", "kernel") and signs.is_installations(message):
        return None
    if problem.kind == "collision" or (problem.is_check and any(m.group and m.group.differs for m in sure)):
        return Workaround(dict(NO_CACHE))
    if problem.kind == "incomplete-cache" or any(match.state == "disk" for match in sure):
        return Workaround(dict(NO_DISK_CACHE))
    if problem.kind not in CINNS_KINDS:
        return None
    if names := names_to_deny([wrong_op or ""]) or blamed_ops(problem):
        return Workaround({DENY: ";".join(names)}, other_groups=count_others(view, problem, names))
    is_lowering = bool(problem.matches or signs.is_wrapper(message) or signs.diagnostics(message))
    is_lowering = is_lowering or (signs.is_paddles(message) and not _PYTHONS.match(message))
    return Workaround(dict(NO_CINN if problem.kind == "compile" and not is_lowering else NO_KERNELS))


def count_others(view: BuildView | None, problem: Problem, denied: Iterable[str]) -> int | None:
    """In the process of its first group. None if some group's ops are unknown."""
    if not view or not problem.matches or view.totals.without_ops:
        return None
    own = {match.entry.id for match in problem.matches}
    counts = count_groups_with(view.connection, view.id, problem.matches[0].process, printed_names(denied))
    return sum(count for entry_id, count in counts.items() if entry_id not in own)
