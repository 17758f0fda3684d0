"""Judges kernels, each distinct one once and on all cores, and places each finding in its file."""

import copy
import math
import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import as_completed
from contextlib import nullcontext
from weakref import WeakKeyDictionary

from cinncache.catalog.keys import key_for
from cinncache.catalog.views import BuildView
from cinncache.commands.verify.plan import Task
from cinncache.errors import Error
from cinncache.execute.judging import Job, judge
from cinncache.ingest.reading import Progress
from cinncache.ir.dispatch import bucket_of
from cinncache.model.verdicts import KernelVerdict
from cinncache.processes import usable_cores, workers

_WORTH_A_POOL = 6  # kernels
_LARGE_ELEMENTS = 1 << 22
_LARGE_AT_ONCE = 2  # each may take gigabytes
# A view serves one command, with one seed and one file of inputs. That may ask about a kernel several times.
_KNOWN: WeakKeyDictionary[BuildView, dict[Hashable, KernelVerdict]] = WeakKeyDictionary()


def _is_large(job: Job) -> bool:
    tensors = (tensor for op in job.compiled.ops for tensor in (*op.operand_types, *op.result_types))
    return any(
        math.prod(int(dim) for dim in own.dims if dim.isdecimal()) > _LARGE_ELEMENTS for own in tensors
    )


def _judge(job: Job) -> KernelVerdict:
    """A fault of ours in one kernel must not hide the rest of what `check` has found."""
    try:
        return judge(job)
    except Exception as error:
        if os.environ.get("CINNCACHE_DEBUG"):
            raise
        reason = f"of an internal error, which CINNCACHE_DEBUG=1 shows: {type(error).__name__}: {error}"
        return KernelVerdict(job.name, "unknown", reason=reason[:300])


def _judge_all(jobs: dict[Hashable, Job], advance: Callable[[int], None]) -> dict[Hashable, KernelVerdict]:
    cores = usable_cores() if len(jobs) >= _WORTH_A_POOL else 1
    large = {key: job for key, job in jobs.items() if cores > _LARGE_AT_ONCE and _is_large(job)}
    usual = {key: job for key, job in jobs.items() if key not in large}
    verdicts = {}
    killed = Error("a process that was verifying a kernel was killed; it may have run out of memory")
    for own, count in ((usual, min(cores, len(usual))), (large, min(_LARGE_AT_ONCE, len(large)))):
        if count < 2:
            for key, job in own.items():
                verdicts[key] = _judge(job)
                advance(1)
            continue
        with workers(count, killed) as pool:
            futures = {pool.submit(_judge, job): key for key, job in own.items()}
            for future in as_completed(futures):
                verdicts[futures[future]] = future.result()
                advance(1)
    return verdicts


def run_tasks(
    view: BuildView, tasks: Sequence[Task], progress: Progress | None = None
) -> list[KernelVerdict]:
    """A verdict for each."""
    keys = [(task.code, task.own_print, str(task.job and task.job.sizes)) for task in tasks]
    verdicts = _KNOWN.setdefault(view, {})
    pairs = zip(keys, tasks, strict=True)
    jobs: dict[Hashable, Job] = {key: task.job for key, task in pairs if task.job and key not in verdicts}
    with progress(len(jobs)) if progress else nullcontext() as advance:
        verdicts |= _judge_all(jobs, advance or (lambda _: None))
    return [
        _placed(view, task, verdicts.get(key) if task.job else None)
        for key, task in zip(keys, tasks, strict=True)
    ]


def _placed(view: BuildView, task: Task, shared: KernelVerdict | None) -> KernelVerdict:
    kernel, entry = task.kernel, task.match.entry
    result = copy.deepcopy(shared) or KernelVerdict("", "unknown")
    result.name, result.bucket = (kernel.name, kernel.bucket) if kernel else (entry.title, "")
    if kernel and bucket_of(kernel.name).never_runs:
        result.verdict = "unreachable"
    elif task.reason and (not shared or shared.verdict == "agrees"):
        result.verdict, result.reason = "unknown", task.reason
    for finding in result.findings:
        assert kernel and kernel.source and task.job
        if start := kernel.source_at:
            finding.file, finding.line = start.file, start.line + finding.offset
        finding.code = kernel.source.split("\n")[finding.offset].strip()
        group = task.match.group
        key = key_for(view, group.name) if group and group.name and task.own_print else entry.key
        options = ["--leaf", str(kernel.leaf)] if kernel.leaf else []
        if finding.size and result.is_repeatable_by_size and not task.job.inputs:
            options += ["--shape", ",".join(f"{symbol}={size}" for symbol, size in finding.size.items())]
        options += ["--seed", str(task.job.seed)] if task.job.seed else []
        options += ["--inputs", task.inputs_file] if task.inputs_file else []
        finding.command = view.command("verify", key, options=options)
    return result
