"""Gathers the records of one failure: mismatch, logged error, warnings and traceback."""

from msgspec.structs import replace

from cinncache.link.inputs import Incident
from cinncache.readers.records.exceptions import InstructionFailed, Mismatch, Raised

CHECK_OP = "pd_op.accuracy_check"
_MAX_OPEN = 64


class Incidents:
    """Each `add_` takes a blank Incident that says where the record stood, for a failure that is new."""

    def __init__(self) -> None:
        self.all: list[Incident] = []
        self._merge_at = _MAX_OPEN
        self._before_warning: dict[int | None, Incident] = {}  # by thread
        self._before_traceback: list[Incident] = []
        self._assertions: dict[object, Incident] = {}

    def _keep(self, incident: Incident) -> None:
        """A program that catches an error may meet it at every step. Those that are over become a count."""
        if len(self.all) >= self._merge_at:
            waiting = {id(other) for other in (*self._before_traceback, *self._before_warning.values())}
            distinct: dict[object, Incident] = {}
            for other in self.all:
                first = distinct.setdefault(
                    id(other) if id(other) in waiting else _without_lines(other), other
                )
                if first is not other:
                    first.count += other.count
            self.all = list(distinct.values())
            self._merge_at = 2 * len(self.all) + _MAX_OPEN
        self.all.append(incident)

    def add_alarm(self, incident: Incident) -> None:
        """Each thread of the GPU prints a failed assertion, with its own values."""
        if incident.alarm and incident.alarm.is_from_device:
            key = (assertion_site(incident.alarm.message), incident.quoted_rank, *incident.suspects)
            if (first := self._assertions.setdefault(key, incident)) is not incident:
                first.count += 1
                return
        self._keep(incident)

    def add_mismatch(self, mismatch: Mismatch, thread: int | None, blank: Incident) -> None:
        blank.mismatch = mismatch
        self._before_warning[thread] = blank
        self._keep(blank)

    def add_error(self, raised: Raised, thread: int | None, blank: Incident) -> None:
        """The error's text in a record comes before the warning; without a header, usually after it."""
        if thread is None and self._completes_warning(raised, blank):
            return
        incident = self._before_warning.get(thread)
        if not incident or incident.raised:
            incident = self._before_warning[thread] = blank
            self._keep(blank)
        incident.raised = raised

    def add_warning(self, failed: InstructionFailed, thread: int | None, blank: Incident) -> Incident | None:
        """Returns the incident, unless the instruction merely encloses one that failed."""
        incident = self._before_warning.pop(thread, None)
        unsigned = self._before_warning.pop(None, None)
        if not incident and unsigned and failed.name == CHECK_OP and not _has_traceback(unsigned):
            incident = unsigned
        if failed.name.endswith("_instruction") and self._before_traceback:
            inner = self._before_traceback[-1]
            if _message(incident) in (None, _message(inner)):
                inner.enclosing.append(failed.name)
                if incident:
                    incident.count = 0
                return None
        if not incident:
            self._keep(incident := blank)
        incident.failed = failed
        self._before_traceback = [*self._before_traceback[-_MAX_OPEN:], incident]
        return incident

    def _completes_warning(self, raised: Raised, blank: Incident) -> bool:
        waiting = [*self._before_traceback, *self._before_warning.values()]
        waiting = [incident for incident in waiting if incident.quoted_rank == blank.quoted_rank]
        fitting = [incident for incident in waiting if _message(incident) == raised.message]
        if not fitting:
            fitting = [incident for incident in waiting if _could_raise(incident, raised)]
            if len({(i.failed.instruction, i.failed.origin_id) for i in fitting if i.failed}) > 1:
                return False  # several instructions failed at once, and only one error is printed
        if not fitting:
            return False
        incident = fitting[-1]
        if not incident.raised or raised.in_traceback:
            incident.raised = raised
        self._before_traceback = [other for other in self._before_traceback if other is not incident]
        self._before_warning = {
            t: other for t, other in self._before_warning.items() if other is not incident
        }
        return True


def _without_lines(incident: Incident) -> tuple[object, ...]:
    if incident.alarm:  # each may be in another group, or a result of another cause
        return (id(incident),)
    records = (record and replace(record, line=0) for record in (incident.failed, incident.raised))
    return tuple(incident.suspects), incident.quoted_rank, *records


def _message(incident: Incident | None) -> str | None:
    return incident.raised.message if incident and incident.raised else None


def _has_traceback(incident: Incident) -> bool:
    return bool(incident.raised and incident.raised.in_traceback)


def _could_raise(incident: Incident, raised: Raised) -> bool:
    if incident.raised:
        return raised.check is not None and (incident.raised.check, incident.raised.index) == (
            raised.check,
            raised.index,
        )
    if incident.mismatch:
        return raised.check is not None and raised.index in (None, incident.mismatch.index)
    return (incident.failed is not None and incident.failed.name == CHECK_OP) == (raised.check is not None)


def assertion_site(message: str) -> str:
    """The place and the condition, without the values."""
    return message.partition("` failed")[0]
