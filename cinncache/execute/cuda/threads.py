"""A launch, and the part of it that runs at one time: some whole blocks, with all their threads in step."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from cinncache.execute.cuda.values import Array
from cinncache.model.verdicts import Finding, FindingKind

Triple = tuple[int, int, int]
WARP = 32
THREAD_BITS = 10  # a thread's id is its block's number, and then its own in these bits
# How far apart two threads are. A column is the blocks with one blockIdx.x.
SAME_THREAD, SAME_WARP, SAME_BLOCK, SAME_COLUMN, SAME_GRID = range(5)


class Launch(Struct):
    """Its sizes, and what has been seen of it so far."""

    grid: Triple
    block: Triple
    shared_bytes: int | None = None
    is_sample: bool = False  # only some blocks and loop turns run, with no data
    seed: int = 0  # chooses the block that reaches a semaphore last
    findings: dict[FindingKind, Finding] = {}  # the first of each kind
    notes: dict[str, None] = {}
    clock: int = 1  # each barrier advances it
    turns: int = 0  # of all loops
    longest_loop: int = 1
    may_have_missed_a_store: bool = False  # a sample skipped code that other blocks or turns might run

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    def block_index(self, number: Any) -> tuple[Any, Any, Any]:
        """Blocks are numbered with y fastest, so that a column stays together."""
        column, y = divmod(number, self.grid[1])
        z, x = divmod(column, self.grid[0])
        return x, y, z

    def thread_index(self, number: Any) -> tuple[Any, Any, Any]:
        row, x = divmod(number, self.block[0])
        z, y = divmod(row, self.block[1])
        return x, y, z

    def place(self, thread_id: int) -> tuple[list[int], list[int]]:
        block, thread = divmod(thread_id, 1 << THREAD_BITS)
        return list(self.block_index(block)), list(self.thread_index(thread))


class Threads:
    def __init__(self, launch: Launch, blocks: Array) -> None:
        self.launch, self.blocks = launch, blocks.reshape(-1, 1)
        self.shape = (len(blocks), launch.threads)
        self.mask: Array | None = None  # the threads that run this statement; None for all
        self.line = 0
        # The threads for which this statement has read something undefined, and the first such read.
        self.undefined: Array | None = None
        self.cause: Finding | None = None
        self.effects = 0  # counts what makes a value depend on more than its variables
        # By distance: the time of each thread's last barrier with all threads that near.
        self.synced: list[Any] = [np.iinfo(np.int64).max, 0, 0, 0, 0]

    @cached_property
    def ids(self) -> Array:
        return self.blocks << THREAD_BITS | np.arange(self.shape[1])

    def active(self, condition: Any) -> Array | None:
        """The running threads for which it holds. None if there are none."""
        holds = np.atleast_2d(condition) if self.mask is None else condition & self.mask
        return holds if holds.any() else None

    @contextmanager
    def only(self, active: Array) -> Iterator[None]:
        outer, self.mask = self.mask, None if active.all() else active
        yield
        self.mask = outer

    def listed(self, data: Any) -> Array:
        """One element for each running thread."""
        whole = np.broadcast_to(data, self.shape)
        return whole.reshape(-1) if self.mask is None else whole[np.broadcast_to(self.mask, self.shape)]

    def first(self, where: Array, data: Any) -> int:
        """The value in the first thread for which `where` holds."""
        return int(np.broadcast_to(data, self.shape).flat[np.broadcast_to(where, self.shape).argmax()])

    def finding(
        self,
        kind: FindingKind,
        message: str,
        thread_id: int,
        tensor: str | None = None,
        index: int | None = None,
    ) -> Finding:
        return Finding(kind, message, self.line, tensor, index, *self.launch.place(thread_id))

    def report(self, finding: Finding) -> None:
        self.launch.findings.setdefault(finding.kind, finding)

    def spoil(self, where: Array, cause: Finding) -> None:
        """Marks this statement's value as undefined there. That is a finding only once it has an effect."""
        self.undefined = where if self.undefined is None else self.undefined | where
        self.cause = self.cause or cause

    def require_defined(self) -> None:
        if self.cause and self.undefined is not None and self.active(self.undefined) is not None:
            self.report(self.cause)

    def barrier(self, distance: int, passing: Any = None) -> None:
        """Orders the accesses before it and after it, among threads that near."""
        self.launch.clock += 1
        passing = self.mask if passing is None else passing
        for near in range(SAME_WARP, distance + 1):
            now = self.launch.clock
            self.synced[near] = now if passing is None else np.where(passing, now, self.synced[near])
        if distance >= SAME_BLOCK and self.mask is not None and (self.mask.any(1) != self.mask.all(1)).any():
            self.launch.notes[
                "Only some threads of a block reach a barrier. CUDA leaves that undefined; here they go on."
            ] = None
