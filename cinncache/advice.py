"""Paddle's settings: which of them gives which answer."""

from collections.abc import Container
from dataclasses import dataclass, replace
from enum import Enum

GPU_TIME = (
    "for GPU time, ingest a `paddle.profiler` trace, nsys's SQLite export, "
    "or the CSV from `nsys stats --report cuda_gpu_trace --format csv`"
)


class Setting(str, Enum):
    """Each value is what a user sets. Catalogs store these values."""

    CACHE_RECORDS = "GLOG_vmodule='*compil*=5'"
    PRINT_IR = "FLAGS_print_ir=1"
    ACCURACY_PASS = "FLAGS_enable_cinn_accuracy_check=1"
    SOURCE_DUMP = "FLAGS_cinn_source_code_save_path=kernels.cu"
    CACHE_OFF = "FLAGS_enable_cinn_compile_cache=0"
    LAUNCHES = "GLOG_vmodule='cinn_jit*=6'"
    EXECUTOR = "GLOG_v=2"
    PARAMETERS = "GLOG_v=6"
    TRACE_MODE = "FLAGS_enable_pir_in_executor_trace_run=1"
    KERNEL_KEYS = "GLOG_vmodule='pd_op_to_k*=8'"


@dataclass(frozen=True)
class Hint:
    """A goal, and the settings that reach it. `otherwise` is for a log that had them all on."""

    goal: str
    settings: tuple[Setting, ...]
    run: str | None = None  # the options with which `cinncache run` sets them
    otherwise: "Hint | str | None" = None

    def worded(self, on: Container[Setting] = (), problem: str = "") -> list[str]:
        """One sentence or none. It starts with `problem`, and names no setting that is on."""
        missing = [setting.value for setting in self.settings if setting not in on]
        if missing:
            command = " ".join(filter(None, ("cinncache run", self.run)))
            remedy = f"{self.goal}, set {' and '.join(missing)}"
            if self.run is not None:
                remedy += f" (`{command}` does)"
        elif isinstance(self.otherwise, Hint):
            return self.otherwise.worded(on, problem)
        else:
            remedy = self.otherwise or ""
        sentence = "; ".join(filter(None, (problem, remedy)))
        return [sentence] if sentence else []


CACHE_RECORDS = Hint(
    "to log the cache records", (Setting.CACHE_RECORDS,), "", "ingest the whole log, from its start"
)
OPS = Hint(
    "to see each group's ops",
    (Setting.CACHE_RECORDS,),
    "",
    Hint("to get the ops of a group whose record is cut or missing", (Setting.PRINT_IR,), "--accuracy"),
)
IR_DUMPS = Hint(
    "Paddle 3.3 and later link a group's name to its kernel only in the IR dumps on stdout. To get them",
    (Setting.PRINT_IR, Setting.ACCURACY_PASS),
    "--accuracy",
    "no check in the IR dumps has this name. A group with no outputs gets no check",
)
CACHE_HITS = Hint("to see the ops of cache hits in the IR dumps", (Setting.PRINT_IR,), "--accuracy")
CACHE_OFF = Hint("to compile and print every group for itself", (Setting.CACHE_OFF,), "--cache-off")
CACHE_HITS_OR_OFF = replace(CACHE_HITS, otherwise=CACHE_OFF)
ACCURACY_PASS = Hint("to turn the checks on", (Setting.ACCURACY_PASS,), "--accuracy")
CHECK_COUNTS = Hint("to count the checks that ran", (Setting.EXECUTOR,), "--trace")
COMPILE_THREADS = Hint(
    "to log which thread compiles which group, and for how long",
    (Setting.CACHE_RECORDS,),
    "",
    "the log has no `End to compile module` record that a `Begin to lowering` leads to",
)
REAL_SIZES = Hint("to take the real sizes from the log", (Setting.PRINT_IR, Setting.EXECUTOR), "--trace")
FAILED_GROUP = Hint("to see which group it was", (Setting.CACHE_RECORDS,), "")
FAILED_KERNEL = Hint("to see which kernel it was", (Setting.PRINT_IR,), "--trace")
CHECK_NAME = Hint("to have the IR dumps name it", (Setting.PRINT_IR,), "--accuracy")
VALUES = Hint("to log the first differing values of a run on a CPU", (Setting.EXECUTOR,), "--trace")
TOLERANCE = Hint("to see the tolerance and the output number", (Setting.PRINT_IR,), "--accuracy")
SOURCE = Hint(
    "to write the kernels' code to a file that you can ingest with the log",
    (Setting.SOURCE_DUMP,),
    "",
    "the source dump does not have it whole: ranks that share one dump overwrite each other, and a hit in "
    "the disk cache writes nothing",
)
LAUNCHES = Hint("for launch counts alone", (Setting.LAUNCHES,))
EXECUTOR = Hint("to log the executor", (Setting.PRINT_IR, Setting.EXECUTOR), "--trace")
SOURCE_IDS = Hint("to see source ops and their ids on stdout", (Setting.PRINT_IR,), "--trace")
RUN_COUNTS = Hint("to see instructions, run counts and tensor shapes", (Setting.EXECUTOR,), "--trace")
RUN_NAMES = Hint("to have each run named", (Setting.TRACE_MODE, Setting.PARAMETERS))
KERNEL_KEYS = Hint("to see why each kernel key was chosen", (Setting.KERNEL_KEYS,), "--kernel-keys")
PARAMETER_NAMES = Hint("to see the parameter names of inputs and outputs", (Setting.PARAMETERS,))
FEWER_LEAVES = (
    "a group gets a broadcast leaf for each way in which its dynamic dims may be equal or 1. Where you know "
    "a size, give it in the `InputSpec`"
)


WHY_NO_CINN = [  # the likeliest first
    "this Paddle may have no CINN or no CUDA (see `paddle.is_compiled_with_cinn()`), or the device was not "
    "a GPU when to_static was applied",
    "ENABLE_CINN_IN_DY2ST=0 turns it off. On Paddle 3.0.0, to_static needs `backend='CINN'`",
    "CINN compiles only under `paddle.jit.to_static`, `config.enable_cinn()` or FLAGS_use_cinn. "
    "to_static runs a graph of under 10 ops eagerly, unless MIN_GRAPH_SIZE=0",
    "it may have run and printed nothing: `config.disable_glog_info()` ends all records, and PaddleX calls "
    "that unless PADDLE_PDX_DEBUG is set",
]
