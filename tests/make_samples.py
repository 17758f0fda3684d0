"""Renders samples/failed-check, as no real log has a failed check: `python -m tests.make_samples`."""

from pathlib import Path

from tests.groups import Style, chain
from tests.logs import LARGE, SMALL, Log, kernel_name, module, profile

SAMPLES = Path(__file__).parent.parent / "samples"
EXP_ADD, GATE = chain("exp", "add"), chain("tanh", "multiply")
NORM = chain("multiply", "reduce_sum", "scale", "rsqrt", "multiply", scale=0.2)


def with_launch(source):
    """States each kernel's grid and block, as real code does, so that `verify` can run it."""
    for threads, axes in ((1, {"blockIdx": "(S0 * 768)"}), (256, {"blockIdx": "(S0 * 3)", "threadIdx": 256})):
        first = f"  int32_t index = (((int)blockIdx.x * {threads})"
        stated = "".join(f"  __builtin_assume(((int){axis}.x < {size}));\n" for axis, size in axes.items())
        source = source.replace(first, stated + first)
    return source


def failed_check():
    log = Log()
    log.say("Enable CINN Accuracy Check Pass", "add_cinn_pass.cc:225")
    served = log.program([EXP_ADD, GATE, EXP_ADD, NORM, EXP_ADD], order=[4, 1, 0, 3, 2])
    other = log.program([GATE], Style(symbol_offset=3))
    log.dump_checks(served)
    log.fail(served[2].name, origin_id=102)
    hosts = [served[position].host for position in (0, 1, 3)]
    gate = "cinn_nvgpu_tanh_fp32(x) * y"
    norm = "cinn_nvgpu_rsqrt_fp32((0.20000000f * cinn_block_reduce_sum_fp32((x * y)))) * y"
    source = with_launch(module(hosts[0]) + module(hosts[1], gate)) + module(hosts[2], norm)
    source += with_launch(module(other[0].host, gate)).replace("S0", "S3")
    rows = [(kernel_name(hosts[0], LARGE), 5200), (kernel_name(hosts[1], LARGE), 4900)] * 3
    rows += [(kernel_name(hosts[2], LARGE), 21400), (kernel_name(hosts[0], SMALL), 2100)]
    rows += [("void phi::funcs::Gemm<float, 128>(float*)", 48000)]
    return {"train.log": str(log), "kernels.cu": source, "profile.csv": profile(rows)}


def rendered():
    return {f"failed-check/{name}": text for name, text in failed_check().items()}


if __name__ == "__main__":
    for name, text in rendered().items():
        (SAMPLES / name).parent.mkdir(exist_ok=True)
        (SAMPLES / name).write_text(text)
