"""Damages logs whose right answers are known, and lists each answer that is then wrong."""

import re
from dataclasses import dataclass
from functools import cache
from random import Random

import cinncache
from tests import damage
from tests.conftest import real_text, truth
from tests.groups import Style, chain
from tests.logs import Log

REAL = {
    "B": ["b/collide", "b/control_acc", "b/floats", "b/transformer", "b_g3/control", "b_g3/transformer"],
    "C": ["c/collide", "c/collide_acc", "c/collide_ir", "c/control_acc", "c/transformer", "c/twice"],
}
COUNTS = ("processes", "groups", "entries", "hits")


@dataclass
class Rank:
    lines: list[str]
    groups: set[tuple]  # name, hash, host function and ops
    failed: str | None = None


def _rendered(random, era, thread):
    """Ranks give one name to other groups, as they do when their shapes or their order of walking differ."""
    log = Log(era, thread, salt=str(random.randint(0, 1)))
    log.say("Please NOTE: device: 0, GPU Compute Capability: 8.0", "gpu_resources.cc:119", level="W")
    kinds = [("exp",), ("exp", "add"), ("tanh", "multiply", "scale"), ("exp", "exp", "add", "sin", "rsqrt")]
    form, groups, served = "G3" if era == "C" else random.choice(["G2", "G3"]), set(), []
    for _ in range(random.randint(1, 3)):
        chosen = [random.choice(kinds) for _ in range(random.randint(1, 14))]
        program = [chain(*ops, dims=("S0", random.choice([96, 768]))) for ops in chosen]
        served = log.program(program, Style(form), random.sample(range(len(program)), len(program)))
        groups |= {(s.name, s.fusion_hash, s.host, ops) for s, ops in zip(served, chosen, strict=True)}
    if era == "C" or random.random() < 0.5:
        log.dump_checks(served)
    position = random.randrange(len(served))
    if fails := random.random() < 0.6:
        log.fail(served[position].name, 100 + position)
    return Rank(str(log).splitlines(), groups, served[position].name if fails else None)


@cache
def _recorded(name):
    groups = {(g["name"], g["hash"], g["host"], tuple(map(_bare, g["ops"]))) for g in truth(name)}
    return real_text(name), groups


def _real(random, era, thread):
    text, groups = _recorded(random.choice(REAL[era]))
    threads = {}
    text = re.sub(
        r"(?m)^([IWEF]\d{4} [\d:.]{15}) +(\d+) ",
        lambda found: f"{found[1]} {threads.setdefault(found[2], thread + len(threads)):5} ",
        text,
    )
    return Rank(text.splitlines(), groups)


def _bare(op):
    return op.rpartition(".")[2]


def _is(entry, fusion_hash, host):
    return entry.hash == fusion_hash if entry.hash else entry.host_function in (None, host)


def _read(path, lines, end="\n"):
    path.write_text("\n".join(lines) + end)
    return cinncache.read(path)


def _unless_refused(ask):
    try:
        return ask()
    except cinncache.Error:
        return []


def run_trial(seed, path):
    """What was done to the log that is left at `path`, how many answers were sure, and the wrong ones."""
    random = Random(seed)
    is_real = random.random() < 0.3
    era = random.choice("BC" if is_real else "ABBCC")
    layout = random.choice(["alone", "alone", "appended", "prefixed", "prefixed", "records", "lines"])
    share_ids = layout in ("appended", "prefixed") and not is_real and random.random() < 0.5
    count = 1 if layout == "alone" else random.randint(2, 3)
    make = _real if is_real else _rendered
    ranks = [make(random, era, 7 if share_ids else 1000 * number + 4242) for number in range(count)]
    clean = [_read(path, rank.lines) for rank in ranks]

    logs = [rank.lines for rank in ranks]
    if layout in ("alone", "appended"):
        lines = [line for log in logs for line in log]
    else:
        writer = random.choice(damage.WRITERS) if layout == "prefixed" else None
        lines = damage.merge(random, logs, by_line=layout != "records", writer=writer)
    damages = random.sample(damage.DAMAGES, random.choice([0, 1, 1, 2, 3]))
    for apply in damages:
        lines = apply(random, lines) or [""]
    story = [era, "real" if is_real else "rendered", layout, *(apply.__name__ for apply in damages)]
    try:
        build = _read(path, lines, "" if damages[-1:] == [damage.lose_tail] else "\n")
    except cinncache.Error:
        return story, 0, [] if damages else ["refused"]
    is_whole = set(damages) <= {damage.repeat_lines, damage.other_output}
    judge = _Judge(ranks, clean, build)
    judge.answers(has_every_header=is_whole)
    judge.findings(may_look_crashed=not is_whole)
    judge.counts(must_be_equal=not damages and layout in ("alone", "appended", "prefixed"))
    return story, judge.sure, judge.wrong


class _Judge:
    def __init__(self, ranks, clean, build):
        self.ranks, self.clean, self.build = ranks, clean, build
        self.sure, self.wrong = 0, []
        self.fingerprints = [{(e.hash, e.fingerprint) for e in one.entries().entries} for one in clean]

    def _fitting(self, match, name):
        """The ranks for which the match is true."""
        claims = (match.hash, match.host_function, match.ops and tuple(map(_bare, match.ops)))
        return {
            number
            for number, rank in enumerate(self.ranks)
            for own_name, *facts in rank.groups
            if name in (None, own_name, facts[1])
            and all(claim in (None, fact) for claim, fact in zip(claims, facts, strict=True))
            and (
                not match.fingerprint
                or {(facts[0], match.fingerprint), (facts[0], None)} & self.fingerprints[number]
            )
        }

    def answers(self, has_every_header):
        """Where headers are lost, two runs may read as one, and each answer must still be true of one."""
        entries = _unless_refused(lambda: self.build.entries().entries)
        keys = {
            name for entry in entries for name in (*entry.groups, entry.host_function, entry.hash) if name
        }
        for entry in entries:  # `list` shows no certainty, so each name in it must be true
            own = {name for rank in self.ranks for name, *facts, _ in rank.groups if _is(entry, *facts)}
            self.wrong += [f"list: {name} in {entry.key}" for name in entry.groups if name not in own]
        could_be = {}  # all the sure answers of one process are true of one rank
        for key in sorted(keys):
            for match in self.build.lookup(key).matches:
                if match.certainty != "candidate":
                    self.sure += 1
                    fitting = self._fitting(match, None if key.isdecimal() else key)
                    could_be[match.process] = fitting & could_be.get(match.process, fitting)
                    if not (could_be[match.process] if has_every_header else fitting):
                        how = "another rank's" if fitting else "false"
                        self.wrong.append(f"{how}: {key} runs as {match.host_function} in {match.process}")
        for failure in _unless_refused(lambda: self.build.accuracy().failures):
            for match in (match for match in failure.matches if match.certainty != "candidate"):
                self.sure += 1
                if not any(self.ranks[n].failed == failure.name for n in self._fitting(match, failure.name)):
                    self.wrong.append(f"accuracy {failure.name}: {match.host_function} in {match.process}")

    def findings(self, may_look_crashed):
        """A log that has lost the end of a compilation cannot be told from a crash."""

        def found(build):
            return {(found.kind, found.hash) for found in _unless_refused(lambda: build.audit().findings)}

        true = set().union(*map(found, self.clean))
        false = [
            pair for pair in found(self.build) - true if not (may_look_crashed and pair[0] == "unfinished")
        ]
        self.wrong += [f"audit: {kind} of {fusion_hash}" for kind, fusion_hash in false]

    def counts(self, must_be_equal):
        summary, true = self.build.summary(), [one.summary() for one in self.clean]
        for key in COUNTS:
            value, most = getattr(summary, key) or 0, sum(getattr(one, key) or 0 for one in true)
            if value > most or (must_be_equal and value != most):
                self.wrong.append(f"summary: {value} {key}, not {most}")
