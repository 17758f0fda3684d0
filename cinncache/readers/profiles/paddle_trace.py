"""Reader for the chrome trace that `paddle.profiler` writes. It runs to gigabytes, so it is streamed."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert, field

from cinncache.readers.facts import Notes
from cinncache.readers.profiles.launches import Profile, Row, Tally, cinn_kernel

_START = re.compile(
    rb'\W{0,8}?(?:(?:```|//|#)[^\n{]*\n)*\s*\{\s*"(?:displayTimeUnit|schemaVersion|span_inde?x|traceEvents|deviceProperties|ExtraInfo)"'
)
_COPIES = ("Memcpy", "Memset")
_HOST_CALLS = ("CudaRuntime", "Operator", "ProfileStep")
_ROUNDED_TIME = re.compile(r"\[[0-9.]+ ?[a-z]{1,2}\]$")
_NOT_JSON = re.compile(rb'": ?-?(?:nan|NaN|inf|Infinity)\b')  # as C and Python print such a number
_MAX_EVENT_BYTES = 64 << 20


class _Arguments(Struct):
    registers: int | None = field(name="registers per thread", default=None)
    grid: list[int] = []
    block: list[int] = []


class _Event(Struct):
    name: str
    dur: Annotated[float, Meta(ge=0, le=1e15)]  # microseconds
    args: _Arguments = field(default_factory=_Arguments)


def is_trace(head: bytes) -> bool:
    return bool(_START.match(head.replace(b"\0", b"")))


class TraceReader:
    def __init__(self, notes: Notes) -> None:
        self.lines = 1  # at the start of `_text`, and in the end in all
        self.damage: str | None = None
        self._notes, self._tally = notes, Tally()
        self._text = b""  # what holds the events at hand
        self._first_lines: dict[str, int] = {}
        self._pids: set[int] = set()

    def read(self, chunks: Iterable[bytes]) -> Profile | None:
        """A trace that is cut, as when the profiled program was killed, is read up to there."""
        import ijson

        events: list[Any] = ijson.sendable_list()
        parser = ijson.items_coro(events, "traceEvents.item", use_float=True)
        last, since_an_event = b"", 0
        for raw in chunks:
            if self.damage:
                continue  # the file's digest needs the rest
            chunk = raw.translate(None, b"\0") if b"\0" in raw else raw
            chunk = chunk if last else chunk[chunk.index(b"{") :]
            self.lines += (
                self._text.count(b"\n", 0, len(self._text) - len(last))
                if last
                else raw.count(b"\n", 0, raw.index(b"{"))
            )
            self._text, last = last + chunk, chunk
            try:
                parser.send(
                    _NOT_JSON.sub(b'": null', chunk.replace(b"```", b"")).decode(errors="replace").encode()
                )
            except ijson.JSONError as error:
                self.damage = str(error).partition("\n")[0]
            since_an_event = 0 if events else since_an_event + len(chunk)
            if since_an_event > _MAX_EVENT_BYTES:
                self.damage = f"there is no event in {_MAX_EVENT_BYTES >> 20} MiB"
            for event in events:
                self._take(event)
            del events[:]
        try:
            parser.close()
        except ijson.JSONError:
            self.damage = self.damage or "it is cut"
        self.lines += self._text.count(b"\n")
        return self._tally.profile(pid=min(self._pids) if len(self._pids) == 1 else None)

    def _take(self, raw: Any) -> None:
        category = raw.get("cat") if isinstance(raw, dict) and raw.get("ph") == "X" else None
        if category in _HOST_CALLS and isinstance(raw.get("pid"), int):  # on a launch, `pid` is the device
            self._pids.add(raw["pid"])
        if category != "Kernel" and category not in _COPIES:
            return
        try:
            event = convert(raw, _Event, strict=False)
        except ValidationError as error:
            self._notes.warn(self.lines, f"a launch near here is left out: {error}")
            return
        time, name, args = round(event.dur * 1000), _ROUNDED_TIME.sub("", event.name), event.args
        if category == "Kernel":
            self._tally.add(
                Row(self._line_of(name), name, time, 1, args.registers, (*args.grid, *args.block))
            )
        else:
            self._tally.add_copy(time)

    def _line_of(self, name: str) -> int:
        if cinn_kernel(name) and name not in self._first_lines:
            at = self._text.find(name.encode(errors="replace"))
            self._first_lines[name] = self.lines + self._text.count(b"\n", 0, max(at, 0))
        return self._first_lines.get(name, self.lines)
