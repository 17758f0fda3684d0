"""The keys of each JSON object, written out. A key may be added here, and never removed or renamed."""

import pytest

from tests.conftest import DATA, SAMPLES, real, save

ENTRY = (
    "build process hash fingerprint host_function state description groups ops origins layers kernels "
    "launches total_ns compile_seconds evidence"
)
MATCH = f"{ENTRY} certainty collision"
DIFF = "same changed regrouped added removed replaced unknown problems timings totals exceeded hints"
PROBLEM = "kind message processes matches notes python_line evidence workaround next findings"
FINDING = (
    "kind message tensor index block thread op op_number actual expected bound size inputs file line code "
    "command"
)
SUMMARY = "build processes groups entries hits kernels programs inputs skipped errors problems warnings hints"
CHECK, RANKS, TRACE = SAMPLES / "failed-check", SAMPLES / "ranks", SAMPLES / "executor" / "gather-fail.log"
NIGHTS = SAMPLES / "builds" / "monday.log.xz", SAMPLES / "builds" / "tuesday.log.xz"

# For each command: the path to an object, and its keys.
CASES = [
    (["ingest", CHECK], {"": SUMMARY, "programs": "groups compile_seconds", "inputs": "file kind"}),
    (["summary", real("full_b/llama")], {"": SUMMARY, "warnings": "file line message"}),
    (["builds"], {"": "builds", "builds": "name entries groups inputs ingested_at date commit model"}),
    (
        ["check"],
        {
            "": "build problems cinn_ran notes kernels environment unchecked hints",
            "problems": PROBLEM,
            "problems.workaround": "env confirmed other_groups",
        },
    ),
    (["diff", NIGHTS[0], CHECK], {"problems": PROBLEM}),
    (["forget", "failed-check"], {"": "forgotten"}),
    (
        ["list"],
        {
            "": "entries more hints",
            "entries": ENTRY,
            "entries.evidence": "file line role",
            "entries.kernels": "name certainty predicate grid block launches total_ns registers sizes",
        },
    ),
    (["lookup", "fn_exp_add__0"], {"": "matches listings unmatched nearest hints", "matches": MATCH}),
    (
        ["accuracy"],
        {
            "": "failures checks_passed hints",
            "failures": "name index actual expected tolerance excess output matches passed not_run readings "
            "evidence hints next repro verdict rounding workaround",
            "failures.rounding": "tensor dtype seen bound",
            "failures.tolerance": "rtol atol",
            "failures.matches": MATCH,
        },
    ),
    (["repro", "fn_exp_add__0", "-o", "r.py"], {"": "file match sizes notes nearest hints", "match": MATCH}),
    (
        ["errors", SAMPLES / "crash.log"],
        {
            "": "errors ended hints",
            "errors": "kind message count process processes matches interrupted not_begun python_line frames "
            "notes evidence next repro workaround",
        },
    ),
    (
        ["ranks", RANKS],
        {
            "": "classes processes hints",
            "processes": "process file state errors ended unfinished behind last_record",
        },
    ),
    (["ranks", CHECK], {"classes": "processes computations"}),
    (
        ["diff", *NIGHTS],
        {
            "": DIFF,
            "changed": "old new kinds details source_diff",
            "changed.old": ENTRY,
            "totals": "old new",
            "totals.old": "groups entries kernels compile_seconds total_ns",
        },
    ),
    (
        ["diff", CHECK, CHECK],
        {"timings": "host_function old new", "timings.old": "launches total_ns registers"},
    ),
    (["diff", DATA / "baseline-1.txt", CHECK], {"removed": ENTRY}),
    (
        ["diff", "--each", SAMPLES / "builds", SAMPLES / "builds"],
        {"": "models totals exceeded hints", "models": f"name state {DIFF}"},
    ),
    (["baseline", NIGHTS[0], "-o", "b.txt"], {"": "file models computations unknown hints"}),
    (
        ["history", "fn_exp_add__0"],
        {
            "": "builds nearest hints",
            "builds": "build date commit change kinds details check_failed entry model back_to source_diff",
        },
    ),
    (
        ["misses"],
        {
            "": "compilations causes seconds savings misses more hints",
            "misses": "entry nearest kinds details",
        },
    ),
    (
        ["audit", SAMPLES / "wrong-hit.log"],
        {"": "findings hints", "findings": "kind hash groups description message details evidence"},
    ),
    (["decode", "fn_a__kernel"], {"": "kernels", "kernels": "name host_function hash leaf predicate bucket"}),
    (
        ["source", "fn_exp_add__0"],
        {
            "": "kernels hints",
            "kernels": "name predicate leaf grid block source host_function certainty symbols lines",
        },
    ),
    (["source", "fn_exp_add__0", "--ops"], {"kernels.lines": "line ops names"}),
    (
        ["verify", "fn_elementwise_mul_subtract_yield_store_", SAMPLES / "wrong-hit.log"],
        {
            "": "verdict match kernels nearest hints",
            "match": MATCH,
            "kernels": "name verdict sizes findings reason address_sizes rounding notes bucket",
            "kernels.findings": FINDING,
        },
    ),
    (["top", "trace.csv"], {"entries.kernels.sizes": "grid block launches total_ns"}),
    (["top"], {"": "total_ns entries more hints"}),
    (["top", "--compile", SAMPLES / "transformer"], {"": "compile_seconds entries more programs hints"}),
    (["graph"], {"": "nodes edges", "edges": "source target certainty evidence"}),
    (
        ["trace", TRACE],
        {
            "": "program_count runs ops failures unfinished kernel_runs hints",
            "ops": "op source_id origin_id instruction kernel backend layout dtype runs process program "
            "depth executed_as reasons inputs outputs before after host_function entry matched evidence",
            "ops.inputs": "parameter type",
            "ops.before": "count place inputs outputs",
            "ops.before.inputs": "name dtype place dims list_length parameter",
            "failures": "op source_id origin_id instruction message python_line enclosing processes "
            "inputs evidence",
            "failures.inputs": "parameter type producer producer_source_id producer_origin_id",
        },
    ),
    (
        ["trace", "stopped.log"],
        {
            "unfinished": "process op instruction line",
            "kernel_runs": "op place use_cudnn count threads streams",
        },
    ),
]
STOPPED = (
    "I0610 09:00:00.000100 7 pir_interpreter.cc:1] \nbegin: RunInstructionBase OP id:0 name:pd_op.exp\n"
    "run pd_op.exp: thread_id=7, backend=Place(gpu:0), use_cudnn=false, stream=0x1\n"
)


def objects_at(value, path):
    if isinstance(value, list):
        return [found for item in value for found in objects_at(item, path)]
    if value is None:
        return []
    return objects_at(value[path[0]], path[1:]) if path else [value]


@pytest.mark.parametrize(("words", "expected"), CASES, ids=[words[0] for words, _ in CASES])
def test_object_has_exactly_its_written_keys(cli, words, expected):
    cli("ingest", CHECK)
    save("stopped.log", STOPPED)
    save("trace.csv", "Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Name\n5,1,1,1,32,1,1,fn_a__kernel\n")
    answer = cli.json(*words, status=None)
    for path, keys in expected.items():
        found = {frozenset(item) for item in objects_at(answer, path.split(".") if path else [])}
        assert found == {frozenset(keys.split())}, path
