"""A cache entry, the groups that it served, and the kernels that its host function launches.

group --link--> entry --link--> host function --link--> kernel
"""

from typing import Literal

from msgspec import Struct, field

from cinncache.ir.code import declared_parameters
from cinncache.ir.dispatch import bucket_of
from cinncache.ir.names import split_leaf, stem_of
from cinncache.ir.outlines import Outline
from cinncache.model.links import Certainty, Evidence, Link, each_line_once, new_id
from cinncache.public import Internal, Record, public

# compiled: here. disk: loaded from the disk cache. earlier: a hit on a compilation before the log starts.
# unfinished: begun and never inserted. seen: named by an input, with no cache record.
State = Literal["compiled", "disk", "earlier", "unfinished", "seen"]
# Whose print an entry's ops come from: the group that was compiled, one of its broadcast leaves (whose
# shapes are specialised), or some group that it served.
OpsSource = Literal["own", "leaf", "served"]
# How far its compilation came. waiting: no thread took it. done: its module was compiled.
Stage = Literal["waiting", "begun", "done"]
_LONGEST_SHORT_TITLE = 60


class LaunchSize(Struct, frozen=True, array_like=True):
    """The launches of one kernel with one grid and block."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    launches: int
    total_ns: int | None


class Group(Struct, gc=False):
    name: str | None
    link: Link  # to its entry
    has_record: bool  # a Construct record printed it, and not only an IR dump
    digest: str | None = None  # of that record's print
    region: str | None = None  # the digest of its region in an IR dump
    differs: bool = False  # it computes something else than its entry's ops
    id: int = field(default_factory=new_id)

    @property
    def own_print(self) -> str | None:
        """The digest of the best print of its own ops."""
        return self.digest or self.region

    @property
    def title(self) -> str:
        return self.name or f"the group at {self.link.evidence[0]}"


class Kernel(Record, Struct):
    """A device kernel: the code for one bucket of shapes."""

    name: str
    leaf: Internal[int | None]
    link: Internal[Link]  # from its host function
    source_digest: Internal[str | None] = None
    source: Internal[str | None] = None  # loaded only for the questions that need it
    grid: list[str] | None = None
    block: list[str] | None = None
    shared_bytes: Internal[str | None] = None
    output_shapes: Internal[str | None] = None  # what its host's shape function sets
    launches: int | None = None
    total_ns: int | None = None
    registers: int | None = None
    sizes: list[LaunchSize] = []  # the grids and blocks that a profile shows, the slowest first
    leaf_print: Internal[str | None] = None  # the digest of its broadcast leaf's own print
    id: Internal[int] = field(default_factory=new_id)

    @property
    def source_at(self) -> Evidence | None:
        """The first line of its code."""
        return next((item for item in reversed(self.link.evidence) if item.role == "source"), None)

    @property
    @public
    def certainty(self) -> Certainty:
        """That its host function launches this code."""
        return self.link.certainty

    @property
    @public
    def predicate(self) -> str | None:
        """When it is launched, as a Python expression over the symbols."""
        return bucket_of(self.name).python

    @property
    def bucket(self) -> str:
        """The same in words."""
        return (f"leaf {self.leaf}: " if self.leaf else "") + bucket_of(self.name).phrase


class Entry(Record, Struct):
    """One compiled result in one process's cache."""

    process: str
    hash: str | None
    host_function: str | None
    state: State
    link: Internal[Link]  # to its host function
    build: str = ""
    outline: Internal[Outline | None] = None
    ops_source: Internal[OpsSource] = "own"
    served: Internal[list[Group]] = []
    groups_complete: Internal[bool] = False  # `served` has every group
    program: Internal[int | None] = None
    thread: Internal[int | None] = None
    cache_off: Internal[bool] = False
    kernels: list[Kernel] = []
    kernels_complete: Internal[bool] = True  # no record that lists them was cut
    contested: Internal[bool] = False  # its kernels could be those of several processes' entries
    launches: int | None = None
    total_ns: int | None = None
    stage: Internal[Stage | None] = None  # None without the records of the compile threads
    compile_seconds: float | None = None
    symbol_sources: Internal[list[str]] = []  # from the disk cache, in parameter order
    notes: Internal[list[str]] = []
    leaf_prints: Internal[dict[int, str]] = {}  # only the linker has these; it gives them to the kernels
    id: Internal[int] = field(default_factory=new_id)

    def __repr__(self) -> str:
        return f"<Entry {self.short_title!r}: {self.description!r}>"

    @property
    @public
    def fingerprint(self) -> str | None:
        if self.outline and self.ops_source != "served":
            return self.outline.fingerprint
        return None

    @property
    @public
    def description(self) -> str | None:
        """What it computes, in a few words."""
        return self.outline.description if self.outline else None

    @property
    @public
    def groups(self) -> list[str]:
        """The names of the groups that it served, as far as the inputs prove them."""
        return [group.name for group in self.served if group.name and group.link.certainty != "candidate"]

    @property
    @public
    def ops(self) -> list[str] | None:
        return list(self.outline.op_names) if self.outline else None

    @property
    @public
    def origins(self) -> list[str] | None:
        """The ops that its own were decomposed from."""
        return self.outline.origins if self.outline else None

    @property
    @public
    def layers(self) -> list[str] | None:
        """The layers that Paddle names on its ops. They are hints: a name can be wrong."""
        return self.outline.layers if self.outline else None

    @property
    @public
    def evidence(self) -> list[Evidence]:
        return each_line_once(self.link.evidence)

    @property
    def digest(self) -> str | None:
        """Of the print that gave its ops."""
        return self.outline.digest if self.outline else None

    @property
    def region(self) -> str | None:
        """The digest of an IR dump's print of what it computes.

        That states the outputs, as old records do not.
        """
        return next((group.region for group in self.served if group.region and not group.differs), None)

    @property
    def is_listed(self) -> bool:
        """A compilation that left nothing is no result, so only `lookup` and `audit` speak of it."""
        return self.state != "unfinished" or bool(self.kernels)

    @property
    def is_collision(self) -> bool:
        return any(group.differs for group in self.served)

    @property
    def has_code(self) -> bool:
        """Whether the source of every kernel is known."""
        is_known = all(k.source_digest and k.link.certainty != "candidate" for k in self.kernels)
        return bool(self.kernels) and self.kernels_complete and is_known

    @property
    def leaves(self) -> int:
        """How many broadcast leaves its kernels are of; 0 if it has none."""
        return len({kernel.leaf for kernel in self.kernels} - {None})

    @property
    def parameters(self) -> list[str]:
        """As its kernels declare them, if their code is loaded and is surely that of its ops."""
        kernels = [k for k in self.kernels if k.source and k.link.certainty != "candidate"]
        kernels = [k for k in kernels if (k.leaf is not None) == (self.ops_source == "leaf")]
        if kernels:
            return declared_parameters(min(kernels, key=lambda k: k.leaf or 0).source or "")
        return []

    @property
    def open_stem(self) -> str | None:
        """Its host's stem, if it may have served a group of that stem that the inputs do not name."""
        if not self.host_function:
            return None
        all_named = self.groups_complete and all(group.name for group in self.served)
        is_leaf = split_leaf(self.host_function)[1] is not None  # early builds cache each leaf by itself
        return stem_of(self.host_function) if is_leaf or not all_named else None

    @property
    def title(self) -> str:
        """The best name that it has."""
        unnamed = f"hash {self.hash}" if self.hash else f"the group at {self.link.evidence[0]}"
        return self.host_function or next(iter(self.groups), None) or unnamed

    @property
    def key(self) -> str:
        """What to type as KEY to get it."""
        return (
            self.hash or self.host_function or next(iter(self.groups), None) or self.fingerprint or self.title
        )

    @property
    def short_title(self) -> str:
        """A key that fits in a line: the names of real groups run to hundreds of characters."""
        if self.hash and len(self.title) > _LONGEST_SHORT_TITLE:
            return f"hash {self.hash}"
        return self.title
