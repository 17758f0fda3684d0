"""Groups and kernels that are written for a test, and not printed by CINN."""

from cinncache.execute.judging import Job, judge
from cinncache.ir.groups import parse_group
from tests.execute.op_cases import group_log

BX, BY, TX, TY = (f"(int){axis}" for axis in ("blockIdx.x", "blockIdx.y", "threadIdx.x", "threadIdx.y"))
SHARED = "extern __shared__ uint8_t dyn_shared_buffer[];\n{0} *shm = ({0}*)&dyn_shared_buffer[ 0 ];\n"


def group_of(inputs, ops):
    return parse_group("\n".join(group_log(inputs, ops).split("\n")[1:-2]))


def kernel_text(parameters, launch, body, condition="true"):
    """`launch` has the size of each axis that is not 1, by its name."""
    stated = "".join(f"__builtin_assume(({axis} < {size}));\n" for axis, size in launch.items())
    return f"__global__\nvoid fn_test__COND_{condition}__kernel({parameters})\n{{\n{stated}{body}\n}}"


def judged(inputs, ops, parameters, axes, body, condition="true", **options):
    group, source = group_of(inputs, ops), kernel_text(parameters, axes, body, condition)
    return judge(Job(f"fn_test__COND_{condition}__kernel", source, group, group, **options))


def outcome(result):
    """The kinds of its findings, else the reason for no verdict, else its verdict."""
    return " ".join(finding.kind for finding in result.findings) or result.reason or result.verdict
