"""The settings of Paddle that decide what a log can tell."""

from enum import Enum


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
