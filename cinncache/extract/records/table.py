"""The table of readers, and the loop that runs them over a file."""

from collections.abc import Iterator

from cinncache.extract.notes import Notes
from cinncache.extract.records import (
    alarms,
    cache_records,
    executor,
    failures,
    host_functions,
    ir_dumps,
    kernel_keys,
    messages,
    profiles,
    source,
)
from cinncache.extract.records.messages import Reader
from cinncache.extract.run_facts import Extracted
from cinncache.logs import glog
from cinncache.logs.blocks import MAX_LINE_BYTES, BlockReader
from cinncache.logs.records import Record
from cinncache.logs.scanner import Scanner

# A trigger is a regular expression that stays within a line. Match on the message, or on the source
# file, and never on the source line: it moves between builds. Hyperscan's speed depends on the whole
# set, by a factor of two or more, so run the benchmark after a change.
READERS: list[tuple[bytes, Reader]] = [
    # The compilation cache.
    (rb"Construct FusionInfo:", cache_records.read_construct),
    (rb"Insert new compiled result", cache_records.read_insert),
    (rb", host func name: ", cache_records.read_host_line),
    (rb"Begin to lowering group:|BucketLower Group :", cache_records.read_lowering),
    (rb"CompilerCache hashKey", messages.read_hash_key),
    (rb"CompilerCache FuncName", messages.read_func_name),
    (rb" new groups parsed ", messages.read_batch),
    (rb"End to compile module into", messages.read_module_end),
    (rb"Successfully loaded metadata", messages.read_disk_hit),
    (rb"FusionOp count before", messages.read_group_count),
    (rb"Time of lowering and compiling", messages.read_compile_time),
    (rb"Enable CINN Accuracy Check Pass", messages.read_checks_enabled),
    (rb"source code will writing into", messages.read_dump_path),
    # Kernels.
    (rb"\[CUDA\] C:|\[HIP\]:|\[CustomDevice\] Source:", source.read_source_record),
    (rb"__global__", source.read_module),
    (rb"kernel_args_num, ", host_functions.read_host_function),
    (rb"Start Run: ", messages.read_launch),
    # Where processes begin.
    (rb"Compiling subgraph with CINN|Init commandline|, GPU Compute Capability", messages.read_start),
    (glog.FIRST_WORDS, messages.read_glog_start),
    (rb"New Executor is Running", messages.read_executor_start),
    (rb" Run Pod: ", messages.read_launcher_start),
    (rb"Container rank \d+ status failed", messages.read_failed_rank),
    # IR dumps.
    (rb"IRPrinting on ", ir_dumps.read_banner),
    (rb"Program before lowering:", ir_dumps.read_cinn_program),
    (rb"IR (before|after) lowering = \{|= The network executed by", ir_dumps.read_program),
    (rb'= "?(cinn_runtime\.jit_kernel|cinn_op\.fusion|(pd_op\.)?accuracy_check)', ir_dumps.read_from_kernel),
    # The executor.
    (rb"\] PirInterpreter\(\): ", messages.read_interpreter),
    (rb"= The instruction executed by", executor.read_instruction_list),
    (rb"(begin|done): RunInstructionBase", executor.read_step),
    (rb"\] Place\(", executor.read_late_tensors),
    (rb"\] Run InstructionBase ", messages.read_next_op),
    (rb"\] \(%0\) = |\] \(%0, %1[%\d, ]*\) = |\] \(\) = ", executor.read_printed_op),
    (rb"\] Variable: \(", executor.read_parameters),
    (rb"pd_op_to_kernel", kernel_keys.read_key_note),
    (rb"Disable kernel backend:|promote kernel DataType:", kernel_keys.read_key_note),
    (rb": thread_id=", messages.read_kernel_run),
    # Failures.
    (rb"Accuracy check failed between", failures.read_mismatch),
    (rb"Accuracy check failed, kernel name|op_call_stack", failures.read_error),
    (rb"\] Instruction OP id: ", failures.read_instruction_failed),
    (rb" raises an (EnforceNotMet )?exception", failures.read_bare_instruction_failed),
    (rb"Traceback \(most recent call last\):", failures.read_traceback),
    (
        rb"During handling of the above|The above exception was the|Exception ignored ",
        failures.read_chain_note,
    ),
    (
        rb"E\d{4,8} [\d:.]{15} +\d+ multi_threading\.cc:\d+\]|NVRTC compilation failed",
        alarms.read_compile_error,
    ),
    (rb"F\d{4,8} [\d:.]{15} +\d+ [^\s:]+:\d+\]", alarms.read_fatal_record),
    (rb"terminate called (after|without|recursively)", alarms.read_terminate),
    (rb" Assertion `", alarms.read_assertion),
    (rb"C\+\+ Traceback ", alarms.read_cpp_traceback),
    (rb"FatalError: `", alarms.read_crash),
]


class FactScanner:
    """Yields each fact of a file with the record that stated it."""

    def __init__(self, reader: BlockReader, notes: Notes) -> None:
        self.profile = profiles.ProfileReader(notes)
        self._readers = [*READERS, (profiles.TRIGGER, self.profile.read_header)]
        self.scanner = Scanner(reader, [trigger for trigger, _ in self._readers], self.profile.read_rows)
        self._notes = notes

    def __iter__(self) -> Iterator[tuple[Extracted, Record]]:
        notes = self._notes
        for trigger, record in self.scanner:
            if record.known is not None:
                yield record.known, record
                continue
            extracted = self._readers[trigger][1](record, notes)
            if isinstance(extracted, list):
                for fact in extracted:
                    yield fact, record
            elif extracted is not None:
                yield extracted, record
        if self.scanner.long_line:
            limit = f"{MAX_LINE_BYTES >> 20} MiB"
            notes.warn(self.scanner.long_line, f"this line is longer than {limit}; only its end was read")
        if self.scanner.escaped:
            notes.warn(self.scanner.escaped, "the records in a quoted string, as here, are not read")
