"""When did this computation change?"""

from collections import defaultdict
from datetime import datetime
from itertools import groupby
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection

from cinncache import advice
from cinncache.advice import Setting
from cinncache.catalog import search
from cinncache.catalog.keys import ParsedKey, parse_keys, resolve
from cinncache.catalog.views import BuildView
from cinncache.commands.diff.changes import short_diff
from cinncache.commands.lookup import look_up_in_all, no_match_lines
from cinncache.commands.options import Key
from cinncache.compare.differ import Change, diff_sides
from cinncache.compare.sides import Side, part
from cinncache.compare.units import units_of
from cinncache.errors import Error
from cinncache.ir.differences import Difference, Explained
from cinncache.ir.names import hash_in
from cinncache.model.entries import Entry
from cinncache.output.answers import TableAnswer
from cinncache.output.layout import Cell, Table, columns, labelled, paragraphs, remarks, width, wrap
from cinncache.output.results import TableResult, table_for, text_for
from cinncache.public import Internal, public
from cinncache.sources import Store

_MOST_DETAILS = 6
_MOST_CLAUSES = 12


class Step(Explained, frozen=True):
    """The computation in one build. `change` is None if the inputs cannot tell."""

    build: str
    date: str
    commit: str | None
    change: Literal["first", "same", "changed", "absent"] | None
    check_failed: bool | None
    entry: Entry | None
    model: str | None = None
    back_to: str | None = None  # the earlier build whose state it has again
    code: Internal[Change | None] = None  # if it is the code that changed
    remark: Internal[str | None] = None

    @property
    @public
    def source_diff(self) -> str | None:
        return self.code.source_diff if self.code else None

    @property
    @public
    def details(self) -> list[str]:
        return super().details + ([self.remark] if self.remark else [])


class History(TableResult, Struct):
    """The answer of `history`."""

    key: Internal[str]
    builds: list[Step] = []  # the oldest first; none if no build has the key
    anchor: Internal[Entry | None] = None  # what the key was taken to mean
    nearest: list[str] = []
    hints: list[str] = []


class _Found(Struct, frozen=True):
    """What a build has of the computation."""

    entries: list[Entry] = []
    is_known: bool = True  # if there are no entries: it is certain that the build lacks it
    remark: str | None = None


def follow(views: list[BuildView], text: str) -> History:
    views = sorted(views, key=lambda view: (datetime.fromisoformat(view.date), view.id))
    key = parse_keys(text)[0]
    result, follower = History(key.text), _Follower(views[0].connection)
    start, entries = _anchor(views, key, follower.having(key.text) if key.kind == "fingerprint" else {})
    if not entries:
        nothing = look_up_in_all(views, key.text)
        return History(key.text, nearest=nothing.nearest, hints=nothing.hints)
    result.anchor = entries[0]
    models: defaultdict[str | None, list[BuildView]] = defaultdict(list)
    for view in views:
        models[view.model].append(view)
    for own in models.values():
        if views[start] in own:
            at, held = own.index(views[start]), entries
        else:
            at, held = _in_another_model(own, key, follower.having(_structure(entries)), entries)
        result.builds += _steps(own, follower.places(own, at, held)) if held else []
    order = {view.name: position for position, view in enumerate(views)}
    result.builds.sort(key=lambda step: order[step.build])
    if key.kind == "name" and not hash_in(key.text.partition("_COND_")[0]) and len(views) > 1:
        result.hints.append(
            f"a name can mean another group in another build. This is the one of {views[start].name}, "
            "the newest that has it"
        )
    if any(step.change is None for step in result.builds):
        result.hints += advice.OPS.worded((), "some builds do not show enough to find or compare it")
    return result


def _anchor(
    views: list[BuildView], key: ParsedKey, having: dict[int, list[Entry]]
) -> tuple[int, list[Entry]]:
    """The newest build that has the key for certain, and its entries for it.

    `having` are those of a fingerprint.
    """
    if own := [at for at, view in enumerate(views) if view.id in having]:
        return own[-1], having[views[own[-1]].id]
    doubtful: list[Entry] = []
    for at in reversed(range(len(views))):
        matches = resolve(views[at], key) if views[at].totals.entries is not None else []
        sure = [match.entry for match in matches if match.certainty != "candidate"]
        entries = sure or [match.entry for match in matches]
        views[at].load_sources(entry for entry in entries if not entry.outline)
        units = units_of(entry for entry in entries if entry.outline) or units_of(entries)
        if len(units) == 1 and (sure or not matches[0].by_stem):
            return at, units[0].entries
        doubtful = doubtful or [unit.entry for unit in units]
    if doubtful:
        choices = (
            f"{e.fingerprint or e.key}: {e.description or 'its ops are unknown'}" for e in doubtful[:8]
        )
        raise Error(f"which computation {key.text} means is unknown: give one of these as KEY", *choices)
    return 0, []


def _in_another_model(
    views: list[BuildView], key: ParsedKey, having: dict[int, list[Entry]], entries: list[Entry]
) -> tuple[int, list[Entry]]:
    """As `_anchor`. Where the ops are unknown, only a name with its hash can show the same computation."""
    if any(view.id in having for view in views):
        return _anchor(views, key, having)
    if not _structure(entries) and hash_in(entries[0].title):
        return _anchor(views, ParsedKey("name", entries[0].title), {})
    return 0, []


def _structure(entries: list[Entry]) -> str | None:
    return entries[0].outline.structure if entries[0].outline else None


class _Follower:
    """A build that has the same fingerprint needs no `diff`, and most have."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._having: dict[str | None, dict[int, list[Entry]]] = {None: {}}
        self._structures: dict[int, dict[int, str | None]] = {}
        self._lacking: dict[object, _Found] = {}

    def places(self, views: list[BuildView], start: int, entries: list[Entry]) -> list[_Found]:
        """One for each build. Each is found from the nearest one on the way from `start` that had it."""
        places = {start: _Found(self._equal(entries, views[start]) or entries)}
        for way in (range(start + 1, len(views)), range(start - 1, -1, -1)):
            last = start
            for at in way:
                view, held = views[at], places[last].entries
                equal = self._equal(entries, view) or self._equal(held, view)
                places[at] = _Found(equal) if equal else self._by_diff(views[last], held, view)
                last = at if places[at].entries else last
        return [places[at] for at in range(len(views))]

    def having(self, structure: str | None) -> dict[int, list[Entry]]:
        """By the id of their build."""
        if structure not in self._having:
            self._having[structure] = search.entries_with_structure(self._connection, structure or "")
        return self._having[structure]

    def _equal(self, entries: list[Entry], view: BuildView) -> list[Entry]:
        return self.having(_structure(entries)).get(view.id, [])

    def _structures_of(self, view: BuildView) -> dict[int, str | None]:
        if view.id not in self._structures:
            self._structures[view.id] = search.structures_of(self._connection, view.id)
        return self._structures[view.id]

    def _by_diff(self, known: BuildView, entries: list[Entry], view: BuildView) -> _Found:
        """What both builds have cannot be its partner, so that is not even loaded."""
        if view.totals.entries is None:
            return _Found(is_known=False, remark="this build has no cache records")
        own, others = self._structures_of(known), self._structures_of(view)
        question = (entries[0].id, frozenset(others.values()))
        if question in self._lacking:
            return self._lacking[question]
        shared = (set(own.values()) & set(others.values())) - {None}
        sides = [
            part(side.name, side, side.by_id([i for i, structure in ids.items() if structure not in shared]))
            for side, ids in ((known, own), (view, others))
        ]
        result, wanted = diff_sides(*sides), entries[0].id
        ours = next(unit for unit in sides[0].units if any(entry.id == wanted for entry in unit.entries))
        if partner := next((new for old, new in result.pairs if old is ours), None):
            return _Found(partner.entries)
        if regrouping := next((item for item in result.regrouped if ours.entry in item.old), None):
            titles = ", ".join(entry.fingerprint or entry.short_title for entry in regrouping.new)
            place = _Found(remark=f"regrouped: its ops are in {titles}")
        elif ours.entry in result.removed:
            place = _Found()
        else:
            namesakes = (unit for unit in sides[1].units if {*unit.hashed_hosts} & {*ours.hashed_hosts})
            return _Found(next((unit.entries for unit in namesakes), []), is_known=False)
        if None not in others.values():
            self._lacking[question] = place
        return place


def _steps(views: list[BuildView], places: list[_Found]) -> list[Step]:
    connection, entries = views[0].connection, [entry for place in places for entry in place.entries]
    views[0].load_sources(entries)
    failed = search.failed_checks(connection, [entry.id for entry in entries])
    stopped = search.builds_with_errors(connection)
    steps: list[Step] = []
    before: Side | None = None
    states: list[Side] = []  # each that it has had
    for view, place in zip(views, places, strict=True):
        differences: list[Difference] = []
        change: Literal["first", "same", "changed", "absent"] | None = "absent" if place.is_known else None
        entry, check, remark = next(iter(place.entries), None), None, place.remark
        code = back_to = None
        if entry:
            side = part(view.name, view, place.entries)
            result = diff_sides(before, side) if before else None
            if not result:
                change = "first"
            elif result.changed:
                change, code = "changed", result.changed[0]
                differences, entry = code.differences, code.new
            else:
                change = "same" if result.same else "changed" if result.has_changes else None
            # A build without source must not hide a change to the code.
            shows_less = change == "same" and before and _shown(side) < _shown(before)
            if change in ("first", "changed"):
                back_to = next((old.name for old in states[:-1] if _is_same_state(old, side)), None)
                states.append(side)
            before = before if shows_less or not change else side
            if entry.state == "unfinished":
                remark = "its compilation never finished"
            links = [failed[own.id] for own in place.entries if own.id in failed]
            has_passed = Setting.ACCURACY_PASS in view.totals.settings and view.id not in stopped
            check = True if any(links) else False if has_passed else None
        steps.append(
            Step(
                differences,
                view.name,
                view.date,
                view.commit,
                change,
                check,
                entry,
                view.model,
                back_to,
                code,
                remark,
            )
        )
    return steps


def _shown(side: Side) -> tuple[bool, bool]:
    return side.units[0].has_code, bool(side.units[0].launches)


def _is_same_state(old: Side, new: Side) -> bool:
    if old.units[0].structure != new.units[0].structure or _shown(old) != _shown(new):
        return False
    return not diff_sides(old, new).differs


def _span(steps: list[Step], key: str) -> str | None:
    first, last = (getattr(step, key) for step in (steps[0], steps[-1]))
    if key == "date":
        first, last = first[:10], last[:10]
    return first if first == last else f"{first or '?'} to {last or '?'}"


def _change(step: Step) -> str:
    if step.kinds:
        return f"{' and '.join(step.kinds)} changed" + (
            f" back to that of {step.back_to}" if step.back_to else ""
        )
    return step.change or "unknown"


def _runs(steps: list[Step], *, by_check: bool) -> list[list[Step]]:
    """Builds in a row with nothing between them. A change is a run by itself."""

    def key(step: Step) -> object:
        if step.change == "changed" or (by_check and step.change == "first"):
            return step.build, None
        return "same" if step.change == "first" else step.change, by_check and step.check_failed

    return [list(run) for _, run in groupby(steps, key)]


def _failures(steps: list[Step]) -> list[str]:
    having = [step for step in steps if step.entry]
    runs = [list(run) for failed, run in groupby(having, key=lambda step: step.check_failed) if failed]
    return [
        f"check fails since {run[0].build}"
        if run[-1] is having[-1]
        else f"check failed in {_span(run, 'build')}"
        for run in runs
    ]


def headline(steps: list[Step]) -> str:
    """`n01 to n17 same; n18 source changed; check fails since n18`"""
    clauses = [f"{_span(run, 'build')} {_change(run[-1])}" for run in _runs(steps, by_check=False)]
    if len(clauses) > _MOST_CLAUSES:
        clauses[1:-_MOST_CLAUSES] = ["..."]
    return "; ".join(clauses + _failures(steps)[-3:])


@text_for(History)
def text(result: History) -> str:
    if not result.anchor:
        return paragraphs(no_match_lines(result.key, result.nearest), remarks("hint", result.hints))
    models: defaultdict[str | None, list[Step]] = defaultdict(list)
    for step in result.builds:
        models[step.model].append(step)
    blocks = [
        block
        for model, steps in models.items()
        for block in _model_blocks(steps, f"{model or 'no model'}: " if len(models) > 1 else "")
    ]
    return paragraphs(labelled(result.anchor, ""), *blocks, remarks("hint", result.hints))


def _model_blocks(steps: list[Step], lead: str) -> list[list[str]]:
    checks = {True: "failed", False: "no failure", None: None}
    runs = _runs(steps, by_check=True)
    cells: dict[str, list[Cell]] = {
        "build": [_span(run, "build") for run in runs],
        "date": [_span(run, "date") for run in runs],
        "commit": [(_span(run, "commit") or "").replace(" to ", "..") for run in runs],
        "change": [_change(run[0]) for run in runs],
        "check": [checks[run[0].check_failed] for run in runs],
    }
    cells = {header: column for header, column in cells.items() if any(column)}
    blocks = []
    for step in (step for run in runs if (step := run[0]).details):
        details = step.details[:_MOST_DETAILS] + ["..." for _ in step.details[_MOST_DETAILS:][:1]]
        blocks.append(
            [
                *(labelled(step.entry, f"{step.build}: ") if step.entry else [f"{step.build}:"]),
                *(line for detail in details for line in wrap(detail, "  ", "    ")),
                *(
                    f"  {line}"
                    for line in (short_diff(step.code, width() - 2) if step.code and step.code.code else ())
                ),
            ]
        )
    flexible = [at for at, header in enumerate(cells) if header in ("build", "commit")]
    listing = columns(Table(list(cells), list(zip(*cells.values(), strict=True))), flexible)
    return [wrap(lead + headline(steps)), listing, *blocks]


@table_for(History)
def table(result: History) -> Table:
    rows = [
        (
            step.build,
            step.date,
            step.commit,
            step.change,
            " ".join(step.kinds),
            "; ".join(step.details),
            None if step.check_failed is None else str(step.check_failed).lower(),
            *((step.entry.host_function, step.entry.fingerprint) if step.entry else (None, None)),
            step.model,
        )
        for step in result.builds
    ]
    headers = (
        "build",
        "date",
        "commit",
        "change",
        "kinds",
        "details",
        "check_failed",
        "host_function",
        "fingerprint",
        "model",
    )
    return Table(headers, rows)


def command(store: Store, key: Key) -> TableAnswer:
    """When did this computation change?

    Follows it by date through the stored builds of each model that ever had it.
    Exits with 1 if no build has the key.

    \b
    Example:
      cinncache history fn_exp_add__0
    """
    with store.open() as views:
        result = follow(views, key)
    return TableAnswer(result, fails=not result.builds)
