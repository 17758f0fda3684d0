"""The verdict on one kernel: which sizes and inputs to try, and what the trials then allow us to say."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec import Struct

from cinncache.execute.binding import Binding
from cinncache.execute.bounds import Array
from cinncache.execute.buckets import USUAL_ELEMENTS, BucketSearch
from cinncache.execute.cuda.arithmetic import literal
from cinncache.execute.cuda.interpreter import stated_launch
from cinncache.execute.cuda.syntax import parse_kernel
from cinncache.execute.cuda.threads import Launch
from cinncache.execute.draws import Draw, draw_inputs, draws_for
from cinncache.execute.meanings import BadInputsError
from cinncache.execute.reference import Reference, require_known_ops
from cinncache.execute.sizes import Shapes, Sizes
from cinncache.execute.trial import Trial, launch_fault
from cinncache.ir.dims import SYMBOL
from cinncache.ir.dispatch import UnknownDispatchError, bucket_of, launched, without_index_width
from cinncache.ir.expr import evaluate, parse_size, symbols_of
from cinncache.ir.groups import Group
from cinncache.model.verdicts import MOST_ELEMENTS, KernelVerdict, LimitError, NoVerdictError, Rounding

LEAST_JUDGED = 0.5  # of the elements of each output, at each size
_MOST_INPUT_ELEMENTS = 1 << 28
_HALF_SUM = re.compile(r"_reduce_sum_(fp16|bf16)")


class Job(Struct):
    """One kernel, and all that judging it needs. It can be sent to another process."""

    name: str
    source: str
    compiled: Group  # the group, or broadcast leaf, that it was compiled for
    own: Group  # the group whose ops it must compute
    siblings: list[str] = []  # the names of its leaf's kernels, in source order
    launch: list[str] | None = None  # the grid and block in the host module
    shared_bytes: str | None = None
    swaps: dict[str, str] = {}  # see Binding
    sizes: list[Sizes] = []  # to try before those that are searched for
    only_these_sizes: bool = False
    inputs: dict[str, Array] = {}  # by the compiled group's values. The others are drawn
    seed: int = 0


def symbols_in_shapes(group: Group) -> set[str]:
    tensors = (tensor for op in group.ops for tensor in (*op.operand_types, *op.result_types))
    return set(SYMBOL.findall(" ".join(dim for tensor in tensors for dim in tensor.dims)))


def symbols_to_size(group: Group, source: str) -> set[str]:
    """Every small integer input has symbols as its data. Those count only if the kernel uses them."""
    held = " ".join(item for op in group.ops for tensor in op.operand_types for item in tensor.data)
    used = set(SYMBOL.findall(source.partition("{")[2])) | set(
        re.findall(r"S[0-9]+", source.partition("_COND_")[2].partition("(")[0])
    )
    return symbols_in_shapes(group) | (set(SYMBOL.findall(held)) & used)


def judge(job: Job) -> KernelVerdict:
    result = KernelVerdict(job.name, "unknown")
    if bucket_of(job.name).never_runs:
        result.verdict = "unreachable"
        return result
    try:
        _Judging(job, result).run()
    except NoVerdictError as error:
        result.reason = str(error)
    except RecursionError:
        result.reason = "its code is nested too deep"
    except MemoryError:
        result.reason = "there was not enough memory to run it"
    if result.findings:
        result.verdict, result.reason = "wrong", None
    return result


class _Judging:
    def __init__(self, job: Job, result: KernelVerdict) -> None:
        self._job, self._result = job, result
        require_known_ops(job.compiled)
        self._program = program = parse_kernel(job.source)
        numbers = (literal(node.text) for node in program.expressions if node.kind == "number")
        self._literals = [value.data.item() if value.type.is_float else value.data for value in numbers]
        self._reference = Reference(job.own, self._literals)
        self._binding = Binding(program, job.compiled, job.own, job.swaps)
        self._rounding: dict[str, tuple[float, float]] = {}

    def run(self) -> None:
        result = self._result
        whole, sampled = self._choose_sizes()
        if result.verdict == "unreachable":
            return
        if half := _HALF_SUM.search(self._job.source):
            result.notes.append(
                f"It adds up in {half[1]}, so precision is lost there. "
                "It was judged by the wide bound of such a sum."
            )
        refusal: NoVerdictError | None = None
        for sizes in whole:
            try:
                self._run_whole(sizes)
            except LimitError as error:
                refusal = error
                sampled.append(sizes)
            if result.findings:
                return
        for sizes in sampled:
            self._run_sample(sizes, is_needed=not result.sizes)
            if result.findings:
                return
        if not result.sizes:
            limit = f"a tensor is past the limit of {MOST_ELEMENTS:,} elements"
            raise NoVerdictError(f"{refusal or limit}, so only some addresses were checked")
        result.verdict = "agrees"
        binding = self._binding
        for name, value in binding.outputs.items():
            if name not in binding.inputs:
                result.rounding.append(
                    Rounding(name, binding.types[value].dtype, *self._rounding.get(name, (0, 0)))
                )

    def _launches(self, sizes: Sizes) -> bool:
        try:
            return launched(self._job.siblings or [self._job.name], sizes) == self._job.name
        except UnknownDispatchError as error:
            raise NoVerdictError(str(error)) from None

    def _choose_sizes(self) -> tuple[list[Sizes], list[Sizes]]:
        """Those at which to run it whole, and those at which to check some addresses."""
        job, result = self._job, self._result
        if any("-1" in tensor.dims for tensor in self._binding.types.values()):
            raise NoVerdictError("the print of its group has no symbolic shapes, so its sizes are unknown")
        symbols = symbols_to_size(job.compiled, job.source)
        if not symbols and not self._launches({}):
            result.verdict = "unreachable"
        if not symbols or job.only_these_sizes:
            return job.sizes or [{}], []
        shapes, predicate = Shapes([job.compiled], symbols), bucket_of(job.name).predicate
        self._launches(dict.fromkeys(symbols, 1))  # raises if a condition cannot be evaluated
        predicate = True if predicate is None else predicate
        try:
            search = BucketSearch(shapes, predicate, self._launches)
            given = (found[0] for sizes in job.sizes if (found := next(shapes.valid(sizes), None)))
            whole, sampled = search.to_run(), search.to_sample()
            whole += [sizes for sizes in given if self._launches(sizes) and sizes not in whole]
            narrow = without_index_width(predicate)
            if not whole and (
                whole := BucketSearch(shapes, narrow, lambda own: bool(evaluate(narrow, own))).to_run()
            ):
                result.is_repeatable_by_size = False
                result.notes.append(
                    "It has 64-bit indices. It ran whole at smaller sizes than those that launch it."
                )
        except (ArithmeticError, KeyError):
            raise NoVerdictError("its bucket or a dim of its group cannot be evaluated") from None
        if search.plain is None:
            raise NoVerdictError("no sizes were found that fit the group's shapes and launch it")
        return whole, sampled

    def _launch_at(self, sizes: Sizes, *, is_sample: bool = False, seed: int = 0) -> Launch:
        job, program = self._job, self._program
        numbers = [_evaluated(text, sizes) for text in job.launch or ()]
        if len(known := [number for number in numbers if number is not None]) == 6:
            grid, block = (known[0], known[1], known[2]), (known[3], known[4], known[5])
        else:
            grid, block = stated_launch(program, sizes)
            states_none = "__builtin_assume" not in job.source and re.search(
                r"Idx\.. (?!== 0)|Idx\..[^ ]", job.source
            )
            if states_none or (program.most_threads or math.prod(block)) != math.prod(block):
                raise NoVerdictError(
                    "its code does not state its grid and block, and the log has no host module"
                )
        return Launch(grid, block, _evaluated(job.shared_bytes, sizes), is_sample, seed)

    def _draws(self, sizes: Sizes, judged: Mapping[str, float]) -> Iterator[Draw]:
        """All at the first size. At a later one, only as many as are needed to judge each output."""
        job = self._job
        is_small = self._elements(sizes) <= USUAL_ELEMENTS >> 4
        for at, draw in enumerate(draws_for(job.own)):
            if at and set(job.inputs) >= set(self._binding.inputs.values()):
                return
            if not self._result.sizes or at <= is_small or min(judged.values()) < LEAST_JUDGED:
                yield draw

    def _elements(self, sizes: Sizes) -> int:
        """Of its largest tensor."""
        binding = self._binding
        values = [
            value
            for value, tensor in binding.types.items()
            if value in binding.names.numbers or value in binding.inputs.values()
        ]
        return max(math.prod(binding.shape(value, sizes)) for value in values)

    def _run_whole(self, sizes: Sizes) -> None:
        job, binding, result = self._job, self._binding, self._result
        counts = [
            math.prod(binding.shape(value, sizes)) for value in (binding.outputs | binding.inputs).values()
        ]
        if self._elements(sizes) > MOST_ELEMENTS or sum(counts) > _MOST_INPUT_ELEMENTS:
            raise LimitError(
                f"a tensor is past the limit of {MOST_ELEMENTS:,} elements, "
                f"or all together past {_MOST_INPUT_ELEMENTS:,}"
            )
        if not all(counts):
            raise NoVerdictError("one of its tensors is empty")
        judged, bad_inputs = dict.fromkeys(binding.outputs, 0.0), ""
        for at, draw in enumerate(self._draws(sizes, judged)):
            inputs = draw_inputs(job.compiled, sizes, draw, job.seed, self._literals) | job.inputs
            trial = Trial(self._program, binding, sizes, self._launch_at(sizes, seed=job.seed + at))
            try:
                trial.judge(inputs, self._reference, keeps_ties=draw.has_ties)
            except BadInputsError as error:
                bad_inputs = f"; {error}"
                continue
            if self._take_findings(trial, sizes, "from the file" if job.inputs else draw.name):
                return
            judged |= {name: max(share, judged[name]) for name, share in trial.judged.items()}
            for name, own in trial.rounding.items() if not draw.only_for else ():
                known = self._rounding.get(name, own)
                self._rounding[name] = max(known[0], own[0]), max(known[1], own[1])
        name = min(judged, key=judged.__getitem__)
        if judged[name] < LEAST_JUDGED:
            raise NoVerdictError(
                f"only {judged[name]:.0%} of {name} could be judged{_at(sizes)}: the rest is not finite, "
                f"or rounding may move it too far{bad_inputs}"
            )
        if judged[name] < 1:
            left_out = round((1 - judged[name]) * math.prod(binding.shape(binding.outputs[name], sizes)))
            result.notes.append(f"{left_out:,} of the elements of {name} could not be judged{_at(sizes)}.")
        result.sizes.append(sizes)

    def _run_sample(self, sizes: Sizes, *, is_needed: bool) -> None:
        """A size that we only added is left out if it has too many blocks, or passes a limit."""
        launch = self._launch_at(sizes, is_sample=True)
        if not is_needed and launch_fault(launch, self._program):
            return
        with suppress(LimitError):
            trial = Trial(self._program, self._binding, sizes, launch)
            trial.run({}, None)
            self._result.address_sizes.append(sizes)
            if self._take_findings(trial, sizes, None):
                self._result.is_repeatable_by_size = True

    def _take_findings(self, trial: Trial, sizes: Sizes, inputs: str | None) -> bool:
        result, lines = self._result, self._job.source.split("\n")
        result.notes += [note for note in trial.launch.notes if note not in result.notes]
        result.findings = trial.findings
        for finding in result.findings:
            finding.size, finding.inputs, finding.code = sizes, inputs, lines[finding.offset].strip()
        if result.findings and inputs:
            result.sizes.append(sizes)
        return bool(result.findings)


def _evaluated(text: str | None, sizes: Sizes) -> int | None:
    size = parse_size(text) if text else None
    with suppress(ZeroDivisionError):
        return evaluate(size, sizes) if size is not None and symbols_of(size) <= sizes.keys() else None
    return None


def _at(sizes: Sizes) -> str:
    return f" at {', '.join(f'{symbol}={size}' for symbol, size in sizes.items())}" if sizes else ""
