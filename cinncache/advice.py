"""Which setting gives which answer: the sentences that stand in for a missing one."""

CACHE_RECORDS = (
    "log the cache records with `cinncache run -- python train.py`, or set GLOG_vmodule='*compil*=5'"
)
OPS = "to see each group's ops, set GLOG_vmodule='*compil*=5' (`cinncache run` does)"
IR_DUMPS = (
    "Paddle 3.3 and later link a group's name to its kernel only in the IR dumps: set FLAGS_print_ir=1 "
    "and FLAGS_enable_cinn_accuracy_check=1, and keep stdout in the log (`cinncache run --accuracy` does)"
)
ACCURACY_PASS = (
    "turn the checks on with FLAGS_enable_cinn_accuracy_check=1, "
    "or use `cinncache run --accuracy -- python train.py`"
)
VALUES = "a CPU run logs the first differing values with GLOG_v=2 or GLOG_vmodule='accuracy*=2'"
TOLERANCE = "the tolerance and the output number are in the IR dumps: set FLAGS_print_ir=1"
SOURCE = (
    "for kernels and their code, set FLAGS_cinn_source_code_save_path=kernels.cu and ingest that file "
    "with the log (`cinncache run` does)"
)
PROFILE = (
    "for GPU time, ingest the CSV from `nsys stats --report cuda_gpu_trace --format csv`; "
    "for launch counts alone, set GLOG_vmodule='cinn_jit*=6'"
)
CACHE_OFF = (
    "run with FLAGS_enable_cinn_compile_cache=0 (`cinncache run --cache-off`): "
    "every group is then printed and compiled for itself"
)
EXECUTOR = (
    "log the executor with `cinncache run --trace -- python train.py`, or set FLAGS_print_ir=1 and GLOG_v=2"
)
SOURCE_IDS = "source ops and their ids are in the lowering dumps: set FLAGS_print_ir=1 and keep stdout"
RUN_COUNTS = "instructions, run counts and tensor shapes need GLOG_v=2"
KERNEL_KEYS = (
    "to see why each kernel key was chosen, set GLOG_vmodule='pd_op_to_k*=8' (`cinncache run --kernel-keys`)"
)
PARAMETER_NAMES = "the parameter names of inputs and outputs need GLOG_v=6"
