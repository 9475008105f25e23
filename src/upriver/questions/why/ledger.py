"""What has been done to assets: the runs that wrote them and the checks that were made of them, newest first."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from upriver.model.claims import Claim
from upriver.model.graph import Ref, Run
from upriver.model.records import Check, Membership, Note, Portion, RunFacts, Seen, Span
from upriver.model.times import ALWAYS, DAY, HOUR
from upriver.questions.descriptions import properties_of
from upriver.questions.links import CLOCK_SKEW, fullest_account, portion_of, run_of
from upriver.questions.runs import is_tick, name_of_test, reporter_of
from upriver.questions.scripts import claims_of
from upriver.questions.upkeep import tending
from upriver.questions.view import FAILED_STATES, RUN_EVIDENCE, View
from upriver.questions.why.periods import (
    Period,
    hours_between,
    may_be_pruned,
    period_of,
    period_of_run,
    spaced,
    spacing_of,
    tells_hour,
    undated,
)

PAGE = 64
"""Runs of a job that are read at first: nine weeks of a daily one."""

_RESULTS, _MOST_RESULTS, _MOST_SHAPES = 16, 1024, 20
_AFTERMATH = 7 * DAY


class Write(Struct, eq=False, gc=False):
    """One attempt of one run, as it stood at the time asked about."""

    span: Span
    seen: Seen
    portion: Portion
    started: int
    ended: int | None
    ok: bool
    series: object
    """Runs of one job, or executions of one statement, are compared with each other."""
    period: Period | None
    twins: tuple[Seen, ...] = ()
    """Other accounts of the same run."""

    @property
    def rows(self) -> int | None:
        execution = self.seen.facts.execution
        return execution.rows if execution and self.portion.rows is None else self.portion.rows

    @property
    def version(self) -> str | None:
        return self.portion.code_version or self.seen.facts.code_version

    @property
    def job(self) -> Ref | None:
        return self.span.job

    def run(self, time: int) -> Run:
        return fullest_account([(run_of(seen, self.portion, time), seen.facts) for seen in (self.seen, *self.twins)])


class Result(NamedTuple):
    time: int
    check: Check
    period: Period | None
    share: tuple[str, ...] = ()
    """The partitions that it saw and that are no dates, such as a country."""
    reporter: Ref | None = None
    """The job whose own check it is. With none, it is a word on every job's check of that name."""


def _period(portion: Portion, facts: RunFacts) -> Period | None:
    if portion.partitions:
        return period_of(portion.partitions)
    return period_of_run(facts.parameters, facts.logical_time) if facts.parameters or facts.logical_time else None


def _merged(one: Write, other: Write) -> Write:
    """dbt's events and its artifacts each tell a part."""
    a, b, facts = one.portion, other.portion, one.seen.facts
    portion = Portion(a.partitions or b.partitions, b.rows if a.rows is None else a.rows, a.version or b.version)
    portion.code_version, portion.checks = one.version or other.version, a.checks or b.checks
    portion.size = b.size if a.size is None else a.size
    seen = replace(one.seen, facts=replace(facts, parameters=facts.parameters or other.seen.facts.parameters))
    return replace(one, seen=seen, portion=portion, period=_period(portion, seen.facts), twins=(*one.twins, other.seen))


def _distinct(writes: list[Write]) -> list[Write]:
    """Oldest first. A query that a run sent is that run."""
    emitted: dict[object, Write] = {}
    for write in sorted((w for w in writes if w.span.evidence == "emitted"), key=lambda w: not w.seen.facts.parent):
        facts = write.seen.facts
        key = write.series, facts.invocation or (facts.id, write.started), facts.attempt
        emitted[key] = _merged(emitted[key], write) if key in emitted and facts.invocation else write
    runs = list(emitted.values())
    queries = {(w.seen.facts.id, w.started): w for w in writes if w.span.evidence == "observed"}.values()
    apart = [
        q for q in queries if not any(r.started - CLOCK_SKEW <= q.started <= r.seen.seen + CLOCK_SKEW for r in runs)
    ]
    return sorted([*runs, *apart], key=lambda write: (write.started, write.seen.facts.attempt, write.ok))


class Ledger:
    """That of one asset."""

    def __init__(self, books: "Books", asset: int) -> None:
        self._books, self.asset, self.view = books, asset, books.view
        self.spans: list[Span] = []
        """Into it, the ended ones too."""
        self.checkers: list[Span] = []
        self.schemas: list[Note] = []
        self.properties: dict[str, Any] = {}
        self.silent: list[tuple[int, Span]] = []
        """Shapes in which its jobs named no output, as a run that fails early does; each with a span of that job."""
        self._writes: list[Write] = []
        self._timeline: list[Write] = []
        self._pruned_until = ALWAYS
        self._page = 0
        self._whole = False
        self._focus: Period | None = None
        self._spacing: int | None = None

    @property
    def ref(self) -> Ref:
        return self.view.records[self.asset].ref

    @cached_property
    def kind(self) -> str:
        return self.view.records[self.asset].kind_at(self.view.time)

    @cached_property
    def _by_shape(self) -> dict[int, list[Span]]:
        found = defaultdict(list)
        ran = [span for span in self.spans if span.evidence in RUN_EVIDENCE and span.effect == "writes"]
        for span in sorted(ran, key=lambda span: -span.since):
            if not span.only_partitions:
                found[span.shape].append(span)
        return found

    def _write(self, span: Span, seen: Seen) -> Write:
        ended = seen.ended if seen.ended is not None and seen.ended <= self.view.time else None
        ok = ended is not None and seen.facts.state not in FAILED_STATES
        series = span.unit if span.evidence == "observed" else span.job
        portion = portion_of(seen, span.names)
        return Write(span, seen, portion, seen.started, ended, ok, series, _period(portion, seen.facts))

    def _newest(self, shape: int, time: int, most: int) -> list[Seen]:
        """Pruned ones too."""
        store = self.view.store
        found = store.runs.newest_of(shape, time, most)
        since = found[-1].started if len(found) == most else ALWAYS
        if self.view.pruned_until == ALWAYS or self.view.pruned_until < since:
            return found
        return sorted([*found, *store.ticks.newest_of(shape, time, most, since)], key=lambda s: -s.started)[:most]

    def _load(self, most: int) -> None:
        runs, time = self.view.store.runs, self.view.time
        top = min(self._focus.end + _AFTERMATH, time) if self._focus else time
        writes: list[Write] = []
        cut, idle = ALWAYS, tending(self.spans)
        for shape, spans in self._by_shape.items():
            found = self._newest(shape, top, most)
            if (shape, self.asset) in idle and not any(portion_of(seen, spans[0].names).rows for seen in found):
                # Its success gives no rows, so it is no rebuild and mends no other job's failure.
                writes += takewhile(lambda write: not write.ok, (self._write(spans[0], seen) for seen in found))
                continue
            cut = max(cut, found[-1].started) if len(found) == most else cut
            found += runs.holding(shape, top, time, *self._focus) if self._focus and top < time else ()
            first, last = min(span.first_start or span.since for span in spans), max(span.last_start for span in spans)
            for seen in found:
                if first <= seen.started <= last:
                    span = (
                        spans[0] if len(spans) == 1 else next((s for s in spans if s.since <= seen.started), spans[-1])
                    )
                    writes.append(self._write(span, seen))
        for shape, span in self.silent:
            writes += [w for seen in self._newest(shape, top, most) if not (w := self._write(span, seen)).ok]
        # Before the oldest run of a job that has more, the others' runs would seem to be all that there were.
        self._writes = self._timeline = _distinct([write for write in writes if write.started >= cut])
        self._space(self._timeline)
        pruned = [write for write in self._timeline if write.seen.facts.pruned]
        self._pruned_until = max((write.started for write in pruned if write.ok), default=ALWAYS)
        if pruned:  # Likewise the few that a prune has left among those that it removed.
            self.view.pruned.add(self.asset)
            self._writes = [w for w in self._timeline if w.started > self._pruned_until and not w.seen.facts.pruned]
        self._page, self._whole = most, cut == ALWAYS

    def _space(self, writes: list[Write]) -> None:
        """Gives each write the whole of its period, which only those around it show."""
        by_series: dict[object, list[tuple[Write, Period]]] = defaultdict(list)
        scheduled: dict[object, list[tuple[Write, int]]] = defaultdict(list)
        for write in writes:
            period, logical = write.period, write.seen.facts.logical_time
            if period and write.portion.partitions:
                by_series[write.series].append((write, period))
            elif period and logical is not None and period.start <= logical < period.end:
                scheduled[write.series].append((write, logical))
        for named in sorted(by_series.values(), key=lambda named: named[-1][0].started):
            self._spacing = spacing = spacing_of((period, write.started) for write, period in named)
            for write, _ in named if spacing else ():
                write.period = spaced(write.portion.partitions, spacing)
        for own in scheduled.values():
            if step := hours_between(time for _, time in own):
                for write, time in own:
                    write.period = Period(time - time % step, time - time % step + step)

    def period_in(self, partitions: tuple[str, ...]) -> Period | None:
        """What some of its partitions stand for, as a reader or a person names them."""
        period = period_of(partitions)
        if period is None or not tells_hour(partitions):
            return period
        if not self._page:
            self.focus(period)
            self.timeline()
        return spaced(partitions, self._spacing) if self._spacing and self._spacing < DAY else period

    def focus(self, period: Period | None) -> None:
        """On a period long past, so that of the runs since then only those for it are read. None reads them all."""
        if not self._page and period and len(self._by_shape) < _MOST_SHAPES:
            found = (
                seen for shape in self._by_shape for seen in self.view.store.runs.newest_of(shape, self.view.time, 1)
            )
            last = max(found, key=lambda seen: seen.started, default=None)
            own = last and period_of(portion_of(last, self._by_shape[last.shape][0].names).partitions)
            self._focus = period if own and own.start > period.end + 4 * _AFTERMATH else None
        elif self._focus and period != self._focus:
            self._focus, self._page = None, 0

    def writes(self, until: int | None = None, before: int = 0) -> list[Write]:
        """Oldest first, up to now. With `until`, they reach back to that time and that many runs before it.

        They begin after the last success that was pruned.
        """
        self.timeline(until, before)
        return self._writes

    def timeline(self, until: int | None = None, before: int = 0) -> list[Write]:
        """As `writes`, with the pruned ones too. Of those only the times and the outcomes are known."""
        if not self._page:
            self._load(PAGE)
        while until is not None and not self._whole:
            if len(self._timeline) > before and self._timeline[before].started <= until:
                break
            self._load(self._page * 6)
        return self._timeline

    def may_lack(self, period: Period | None) -> bool:
        """Whether a pruned run may have written it, or with none, any partition."""
        first = next((write.period.start for write in self.writes() if write.period), None)
        return may_be_pruned(period.start if period else ALWAYS, self._pruned_until, first)

    def forget(self) -> None:
        self._writes, self._timeline, self._page = [], [], 0

    def _needs_earlier(self, found: list[Seen]) -> bool:
        """Whether a job that checks partitions in turn has not come round in these runs, or may be in a backfill."""
        named = [part.partitions for seen in found if (part := self.read_by(seen)) and part.checks and part.partitions]
        shares = list(map(undated, named))
        is_round = set(shares) == set(shares[: (len(shares) + 1) // 2])
        return bool(named) and not (is_round and found[0].started - found[-1].started > DAY)

    def _round_of(self, shape: int, until: int, most: int) -> list[Seen]:
        found = self._newest(shape, until, most)
        while len(found) == most < _MOST_RESULTS and self._needs_earlier(found):
            found = self._newest(shape, until, most := most * 4)
        return found

    def _checks(self, until: int, most: int) -> Iterator[tuple[Span, Seen]]:
        """The latest runs of each job that checks it. One from before a pruned run would pass for a later word."""
        spans = {span.shape: span for span in self.checkers}.values()
        found = [(span, seen) for span in spans for seen in self._round_of(span.shape, until, most)]
        pruned: dict[int, int] = {}
        for span, seen in found:
            if seen.facts.pruned and seen.seen <= until:
                self.view.pruned.add(self.asset)
                pruned[span.unit] = max(seen.started, pruned.get(span.unit, ALWAYS))
        return (
            (span, seen) for span, seen in found if not is_tick(seen) and seen.started >= pruned.get(span.unit, ALWAYS)
        )

    def results(self, until: int) -> Iterator[Result]:
        """The latest few of each job that checks it."""
        until = min(until, self.view.time)
        for span, seen in self._checks(until, _RESULTS):
            if seen.seen <= until:
                checks, partitions = self.checked_by(span, seen)
                for check in checks:
                    period = self.period_in(partitions)
                    yield Result(seen.seen, check, period, undated(partitions), self.reporter(span, seen))
        for write in self.writes():
            for check in (*write.portion.checks, *write.seen.facts.checks) if write.seen.seen <= until else ():
                reporter = self.reporter(write.span, write.seen)
                yield Result(write.seen.seen, check, write.period, undated(write.portion.partitions), reporter)

    def ended_at(self, time: int) -> list[Seen]:
        """The runs that said something of it at that moment."""
        checkers = sorted((seen for _, seen in self._checks(time, _RESULTS)), key=lambda seen: seen.shape)
        return [seen for seen in (*checkers, *(write.seen for write in self.writes())) if seen.seen == time]

    @cached_property
    def _live_jobs(self) -> set[Ref | None]:
        return {span.job for span in (*self.checkers, *self.spans) if span.until > self.view.time}

    def reporter(self, span: Span, seen: Seen) -> Ref | None:
        """A retired job will never pass again, so another's pass has to do."""
        read = (self._books.member(name, seen) for name in seen.facts.read)
        return reporter_of(span, seen, read, self.view.time) if span.job in self._live_jobs else None

    def checked_by(self, span: Span, seen: Seen) -> tuple[tuple[Check, ...], tuple[str, ...]]:
        """What a run found in this asset, and in which of its partitions."""
        portion, facts = self.read_by(seen), seen.facts
        checks = portion.checks if portion else ()
        if not checks and not any(other.checks for other in facts.read.values()):
            checks = facts.checks
            if not checks and span.effect == "tests" and span.job and len(span.feeds) == 1 and facts.state != "RUNNING":
                checks = (Check("test", facts.state == "COMPLETE", name=name_of_test(span.job), actual=facts.error),)
        return checks, portion.partitions if portion else ()

    def sizes(self, until: int) -> list[tuple[int, int]]:
        """(time, rows in the whole asset), oldest first, from whoever counted them."""
        until = min(until, self.view.time)
        found = {w.seen.seen: w.portion.size for w in self.writes() if w.ok}
        for _, seen in self._checks(until, PAGE):
            if (portion := self.read_by(seen)) and not portion.partitions:
                found[seen.seen] = portion.size
        return sorted((time, size) for time, size in found.items() if size is not None and time <= until)

    def read_by(self, seen: Seen) -> Portion | None:
        """What a run says that it read of this asset."""
        return next(
            (part for name, part in seen.facts.read.items() if self._books.asset_of(name, seen) == self.asset), None
        )

    def spans_at(self, time: int) -> list[Span]:
        """The graph as it was then. What no run has done, but only been declared later, is the best that is known."""
        time = min(time, self.view.time)
        spans = [span for span in self.spans if span.since <= time < span.until and span.feeds]
        if any(span.evidence == "observed" for span in spans):
            done = [w for w in self.timeline() if w.started <= time and w.ok]
            rebuilt = max((w.started for w in done if w.span.replaces), default=ALWAYS)
            recent = {w.span.shape for w in done if w.started >= rebuilt - CLOCK_SKEW}
            if rebuilt != ALWAYS:
                spans = [span for span in spans if span.evidence != "observed" or span.shape in recent]
        later = min((span.since for span in self.spans if span.feeds and span.evidence not in RUN_EVIDENCE), default=0)
        return spans or [
            span for span in self.spans if span.since == later > time and span.evidence not in RUN_EVIDENCE
        ]

    def claim(self, span: Span) -> Claim:
        return self._books.claims([span.unit], [span.shape])[span.shape]


class Books:
    """Opens ledgers, many at a time."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._ledgers: dict[int, Ledger] = {}
        self._claims: dict[int, Claim] = {}
        self._members: dict[int, Membership | None] = {}

    def __getitem__(self, asset: int) -> Ledger:
        self.open([asset])
        return self._ledgers[asset]

    def claims(self, units: Collection[int], shapes: Collection[int]) -> dict[int, Claim]:
        if missing := {shape for shape in shapes if shape not in self._claims}:
            self._claims |= claims_of(self.view, units, missing)
        return self._claims

    def member(self, name: int, seen: Seen) -> Membership | None:
        if name not in self._members:
            self._members |= dict.fromkeys(seen.facts.read) | self.view.store.assets.memberships(seen.facts.read)
        return self._members[name]

    def asset_of(self, name: int, seen: Seen) -> int | None:
        return member.at(seen.started).asset if (member := self.member(name, seen)) else None

    def open(self, assets: Collection[int]) -> None:
        new = {asset: Ledger(self, asset) for asset in assets if asset not in self._ledgers}
        if not new:
            return
        view, edges = self.view, self.view.store.edges
        self._ledgers |= new
        view.load(new)
        for span in edges.ever_into(new, view.time):
            new[span.target].spans.append(span)
        for span in edges.ever_out_of(new, ALWAYS, view.time, readers_only=True):
            for feed in span.feeds if span.evidence == "emitted" else ():
                if feed.source in new:
                    new[feed.source].checkers.append(span)
        for note in edges.notes(new, ("schema", "alteration")):
            new[note.asset].schemas += [note] if note.since <= view.time else []
        for asset, properties in properties_of(view, new).items():
            new[asset].properties = properties
        self._find_silent(list(new.values()))

    def _find_silent(self, ledgers: Sequence[Ledger]) -> None:
        jobs = [(g, {s.unit: s for s in g.spans if s.evidence == "emitted" and s.effect == "writes"}) for g in ledgers]
        units = {unit for _, spans in jobs for unit in spans}
        known = {span.shape for ledger in ledgers for span in ledger.spans}
        others = {shape: unit for shape, unit in self.view.store.runs.shape_units(units).items() if shape not in known}
        claims = self.claims(set(others.values()), others)
        silent: dict[int, list[int]] = defaultdict(list)
        for shape, unit in others.items():
            silent[unit] += [shape] if claims[shape].is_run and not claims[shape].outputs else []
        for ledger, spans in jobs:
            ledger.silent = [(shape, span) for unit, span in spans.items() for shape in silent.get(unit, ())]


def duration(micros: int) -> str:
    """
    >>> duration(90 * 60_000_000), duration(DAY), duration(3 * DAY)
    ('1.5 hours', '24 hours', '3 days')
    """
    unit, size = next((u, s) for u, s, least in _UNITS if micros >= least)
    number = f"{micros / size:.1f}".removesuffix(".0") if micros < 10 * size else f"{micros / size:,.0f}"
    return f"{number} {unit}" + "s" * (number != "1")


_UNITS = (("day", DAY, 2 * DAY), ("hour", HOUR, HOUR), ("minute", DAY // 1440, ALWAYS))
