"""The settings that make Paddle log what a question needs."""

from collections.abc import Mapping

from msgspec import Struct

from cinncache.advice import WHY_NO_CINN, Setting

DUMP_PATH = "FLAGS_cinn_source_code_save_path"
DISK_CACHE = "FLAGS_enable_cinn_kernel_cache"
_CHECKS = "FLAGS_enable_cinn_accuracy_check"
_REPEATED_WRITES = (
    "Paddle's accuracy check repeats in-place writes, so batch norm updates its running statistics twice in "
    "each step. Do not keep a checkpoint from this run"
)
# A longer GLOG_* value corrupts the heap in released wheels. Hence the odd patterns below.
LONGEST_GLOG_VALUE = 15
_DIVERTING = {"GLOG_log_dir": "", "GLOG_minloglevel": "0", "GLOG_logtostderr": "1"}  # with the harmless value


class Wanted(Struct, frozen=True):
    accuracy: bool = False
    trace: bool = False
    kernel_keys: bool = False
    cache_off: bool = False


class Plan(Struct, frozen=True):
    settings: dict[str, str]  # to set, over the user's environment
    kept: dict[str, str]  # the user's own, in place of a default
    notices: list[str]

    @property
    def turned_on(self) -> set[Setting]:
        """Those of Paddle's settings that hints name, and that this plan sets."""
        lines = {f"{name}={value}" for name, value in self.settings.items()}
        by_name = {"GLOG_vmodule": Setting.CACHE_RECORDS, DUMP_PATH: Setting.SOURCE_DUMP}
        return {s for s in Setting if s.value in lines} | {by_name[n] for n in by_name if n in self.settings}


def plan_environment(wanted: Wanted, dump_path: str, own: Mapping[str, str]) -> Plan:
    """An option that the user passed wins over their environment; a default does not. Both are said."""
    trace = wanted.trace or wanted.kernel_keys
    if wanted.kernel_keys:
        vmodule = "*mpil*=5,pd_*=8"
    elif wanted.accuracy and not trace:  # GLOG_v=2 covers the mismatch record too
        vmodule = "*mpil*=5,acc*=2"
    else:
        vmodule = "*compil*=5"
    # In later releases the lines on each program's groups and time need the last of these. It only logs.
    defaults = {"GLOG_vmodule": vmodule, DUMP_PATH: dump_path, "FLAGS_cinn_debug": "1"}
    asked = {}
    if wanted.accuracy:
        asked[_CHECKS] = "1"
    if wanted.accuracy or trace:
        asked["FLAGS_print_ir"] = "1"
    if trace and not (own.get("GLOG_v", "").isdecimal() and int(own["GLOG_v"]) > 2):
        asked["GLOG_v"] = "2"
    if wanted.cache_off:
        asked |= {"FLAGS_enable_cinn_compile_cache": "0", DISK_CACHE: "0"}

    has_checks = wanted.accuracy or own.get(_CHECKS, "").lower() in ("1", "true")
    settings, notices = {}, [_REPEATED_WRITES] if has_checks else []
    for name, value in defaults.items():
        if own.get(name, "") in ("", value):
            settings[name] = value
        else:
            notices.append(f"keeping your {name}={own[name]}; without it, cinncache would set {value}")
    for name, value in asked.items():
        settings[name] = value
        if own.get(name, value) != value:
            notices.append(f"your options need {name}={value}, which replaces your {name}={own[name]}")
    for name, value in own.items():
        if name.startswith("GLOG_") and len(value) > LONGEST_GLOG_VALUE:
            notices.append(
                f"your {name} is over {LONGEST_GLOG_VALUE} characters, which can crash or hang Paddle"
            )
        if name in _DIVERTING and value not in ("", _DIVERTING[name]):
            notices.append(f"your {name}={value} may keep records out of the log")
    return Plan(settings, {name: own[name] for name in defaults if name not in settings}, notices)


def reasons_for_no_cinn(environment: Mapping[str, str], status: int) -> list[str]:
    """Why a run with the right settings may show nothing of CINN, the likeliest first."""
    known = []
    if status:
        known.append(f"the program ended with status {status}, perhaps before it compiled anything")
    if environment.get("ENABLE_CINN_IN_DY2ST", "").lower() in ("0", "false"):
        known.append("your environment has turned CINN off with ENABLE_CINN_IN_DY2ST")
    return known + WHY_NO_CINN
