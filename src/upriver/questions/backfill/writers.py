"""The jobs that write some assets, each with all the evidence for it and its past runs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from upriver.model.graph import Ref
from upriver.model.records import Seen, Span, Task
from upriver.model.times import ALWAYS, DAY, HOUR, to_micros
from upriver.questions.backfill.habits import Habit, PastRun, habit_of
from upriver.questions.backfill.parts import parts_of
from upriver.questions.backfill.writing import Way, only_defines, selects_from, way_in_dbt, way_in_sql
from upriver.questions.descriptions import properties_of
from upriver.questions.impact.ties import NO_FEED, RecentView
from upriver.questions.links import CLOCK_SKEW, edges_of, job_of, portion_of
from upriver.questions.runs import last_pruned, stretch_of
from upriver.questions.view import RUN_EVIDENCE, Hop

_DBT_NODE = re.compile(r"(model|seed|snapshot)\.[^.]+\..+(?<!-hook)", re.DOTALL)
_MATERIALIZED = re.compile(r"\bmaterialized[\s_]+view\b", re.IGNORECASE)
_ANCESTORS = 4
_MOST_PRUNED = 10_000


@dataclass(eq=False)
class Writer:
    asset: int
    job: Ref | None
    hops: list[Hop]
    habit: Habit = field(default_factory=lambda: Habit("unrun", ()))
    way: Way | None = None
    sql: str = ""
    selects_itself: bool = False
    properties: dict[str, Any] = field(default_factory=dict)
    """The asset's."""
    one_off: bool = False
    """Only query history knows it, and has not seen it recur."""
    is_view: bool = False
    shares_rows: bool = False
    """It only stands for the ties between a table and its partitions, which pass rows on as a view does."""
    sources: set[int] = field(default_factory=set)
    """Those of its edges that are not dormant."""
    dormant: bool = False
    pruned_until: int = ALWAYS
    """When the last of its pruned runs started."""

    @property
    def node(self) -> str | None:
        """Its unique id in dbt."""
        job = self.job
        return job.name if job and job.namespace == "dbt" and _DBT_NODE.fullmatch(job.name) else None

    @property
    def task(self) -> Task | None:
        return next((run.task for run in reversed(self.habit.runs) if run.task), None)

    @property
    def inputs(self) -> set[int]:
        return {hop.source for hop in self.hops if hop.feed is not NO_FEED}

    @property
    def last_seen(self) -> int:
        return max(hop.seen.started for hop in self.hops)


def _is_users(hop: Hop) -> bool:
    """Query history credits a statement to whoever sent it, unless dbt or a query id names its job."""
    return hop.span.evidence == "observed" and (hop.span.job is None or hop.span.job.namespace == "history")


def _recurs(runs: Sequence[Seen]) -> bool:
    return len({run.started // DAY for run in runs}) > 1 or len({run.started // HOUR for run in runs}) > 2


class _Finder:
    def __init__(self, view: RecentView, assets: Collection[int], key: str) -> None:
        self._view, self._key = view, key
        self._spans: dict[tuple[int, int], list[Span]] = defaultdict(list)
        for span in view.store.edges.ever_into(assets, view.time):
            if span.effect == "writes" and span.evidence in RUN_EVIDENCE:
                self._spans[span.target, span.unit].append(span)
        self._runs: dict[tuple[int, int], list[tuple[Span, Seen]]] = {}
        self._jobs: dict[str, list[int]] | None = None
        self._parents: dict[str, dict[str, tuple[int, Seen]]] = {}
        now = min(view.time, to_micros(view.as_of))
        newest = [view.store.runs.newest(view.env, evidence, now) for evidence in ("emitted", "observed")]
        self._present = max(filter(None, newest), default=now)

    def _ran(self, asset: int, hops: Iterable[Hop]) -> list[tuple[Span, Seen]]:
        view, found = self._view, []
        for unit in {hop.span.unit for hop in hops}:
            if (asset, unit) not in self._runs:
                runs = {
                    (seen.facts.id, seen.started): (span, seen)
                    for span in self._spans[asset, unit]
                    for seen in view.store.runs.between(*stretch_of(view, span))
                }
                self._runs[asset, unit] = list(runs.values())
            found += self._runs[asset, unit]
        return sorted(found, key=lambda pair: (pair[1].started, pair[1].facts.id))

    def _stretches(self, writer: Writer) -> list[tuple[int, int, int]]:
        units = {hop.span.unit for hop in writer.hops}
        return [stretch_of(self._view, span) for unit in units for span in self._spans[writer.asset, unit]]

    def _is_one_off(self, writer: Writer) -> bool:
        if not all(map(_is_users, writer.hops)):
            return False
        runs = [seen for _, seen in self._ran(writer.asset, writer.hops)]
        for shape, since, until in self._stretches(writer) if self._view.pruned_until != ALWAYS else ():
            runs += [] if _recurs(runs) else self._view.store.ticks.newest_of(shape, until, _MOST_PRUNED, since)
        return not _recurs(runs)

    def _is_same(self, part: Writer, whole: Writer) -> bool:
        """Whether a statement, a file or a wrapper is only another account of a job."""
        marks = [{m for h in w.hops for m in (*h.span.statements, *h.seen.facts.query_ids)} for w in (part, whole)]
        within = part.inputs <= {*whole.inputs, whole.asset}
        kinds = {hop.span.evidence for hop in part.hops}
        if "emitted" in kinds:  # Two tasks that send one statement with different values are two jobs to rerun.
            ids = {hop.seen.facts.id for hop in part.hops}
            return not part.node and (
                bool(whole.node and within and part.inputs)
                or (within and any(h.seen.facts.parent in ids for h in whole.hops))
            )
        if marks[0] & marks[1] or (part.job is None and within):
            return not part.node
        if kinds == {"parsed"}:
            return within and bool(part.inputs) and any(hop.span.evidence == "emitted" for hop in whole.hops)
        if not all(map(_is_users, part.hops)):
            return False
        runs = [seen for span, seen in self._ran(whole.asset, whole.hops) if span.evidence == "emitted"]
        during = any(r.started - CLOCK_SKEW <= part.last_seen <= (r.ended or r.started) + CLOCK_SKEW for r in runs)
        # With no SQL from the job, a statement that keeps doing its work is its own, and so is that user's DELETE.
        is_its_work = bool(part.inputs - {part.asset}) or any(hop.span.job == part.job for hop in whole.hops)
        is_silent = not any(hop.span.statements for hop in whole.hops if hop.span.evidence == "emitted")
        return during or (within and is_its_work and is_silent and bool(runs) and not part.one_off)

    def group(self, asset: int, hops: Iterable[Hop]) -> list[Writer]:
        by_job: dict[object, list[Hop]] = defaultdict(list)
        for hop in hops:
            by_job[hop.span.unit if _is_users(hop) else hop.span.job].append(hop)
        parts = [Writer(asset, job_of(own), own) for own in by_job.values()]
        for part in parts:
            part.one_off = self._is_one_off(part)

        parents = {hop.seen.facts.parent for part in parts for hop in part.hops}

        def standing(part: Writer) -> tuple[object, ...]:
            kinds = {hop.span.evidence for hop in part.hops}
            is_wrapper = any(hop.seen.facts.id in parents for hop in part.hops)
            ranks = (not part.node, "emitted" not in kinds, is_wrapper, part.job is None, kinds == {"observed"})
            return (*ranks, part.inputs <= {asset}, str(part.job), part.last_seen)

        writers: list[Writer] = []
        for part in sorted(parts, key=standing):
            is_users = all(map(_is_users, part.hops))
            known = next((w for w in writers if not all(map(_is_users, w.hops)) and self._is_same(part, w)), None)
            if known is None and is_users:  # One user's DELETE and INSERT are one script.
                known = next((w for w in writers if (w.job, w.one_off) == (part.job, part.one_off)), None)
            if known:
                known.hops += part.hops
            else:
                writers.append(part)
        return writers

    def _parent(self, name: str, run: str) -> tuple[int, Seen] | None:
        runs = self._view.store.runs
        if self._jobs is None:
            self._jobs = defaultdict(list)
            for unit, job in runs.jobs(self._view.env):
                self._jobs[job.name].append(unit)
        if name not in self._parents:
            found = runs.of_units(self._jobs.get(name, ()), self._view.time)
            self._parents[name] = {seen.facts.id: (unit, seen) for unit, group in found.items() for seen in group}
        return self._parents[name].get(run)

    def _inherit(self, run: PastRun, span: Span, seen: Seen) -> None:
        """A dbt model or a Spark job is for the date of the Airflow task that started it."""
        for _ in range(_ANCESTORS):
            if run.task or not seen.facts.parent or not (job := self._view.claim(span).parent):
                return
            if (found := self._parent(job.name, seen.facts.parent)) is None:
                return
            seen = found[1]
            span = Span(found[0], 0, seen.shape, 0, 0, "emitted", None, "reads", ())
            run.task = seen.facts.task
            if run.task or run.logical_time is None:
                run.logical_time = seen.facts.logical_time or run.logical_time

    def _past_runs(self, writer: Writer) -> list[PastRun]:
        ran = self._ran(writer.asset, writer.hops)
        if not (own := [pair for pair in ran if pair[0].evidence == "emitted"]):
            own = [pair for pair in ran if any(feed.source != writer.asset for feed in pair[0].feeds)] or ran
        if wrapped := [pair for pair in own if pair[0].job == writer.job]:
            own = wrapped
        names = {name for _, seen in own for name, portion in seen.facts.read.items() if portion.partitions}
        members = self._view.store.assets.memberships(names) if names else {}
        runs: dict[object, PastRun] = {}
        for span, seen in own:
            facts, portion = seen.facts, portion_of(seen, span.names)
            run = runs.setdefault(facts.invocation or (facts.id, seen.started), PastRun(seen, portion))
            run.wrote = run.wrote or parts_of(portion.partitions)
            run.parameters = run.parameters or facts.parameters
            run.logical_time, run.task = run.logical_time or facts.logical_time, run.task or facts.task
            for name, read in facts.read.items():
                if read.partitions and name in members:
                    run.read[members[name].at(seen.started).asset] = parts_of(read.partitions)
            self._inherit(run, span, seen)
        return list(runs.values())

    def complete(self, writer: Writer, properties: dict[str, Any]) -> None:
        view, record = self._view, self._view.records[writer.asset]
        texts = {hop.span.shape: hop for hop in writer.hops if view.claim(hop.span).sql or hop.span.operation}
        ordered = sorted(texts.values(), key=lambda hop: hop.seen.started)
        by_kind = (
            [h for h in ordered if h.span.evidence == kind] for kind in ("emitted", "parsed", "observed", "declared")
        )
        told = next(filter(None, by_kind), [])
        told = told if told and all(map(_is_users, told)) else told[-1:]
        writer.sql = ";\n".join(view.claim(hop.span).sql or "" for hop in told)
        operation = told[-1].span.operation if told else None
        way = way_in_sql(writer.sql, record.ref.name, operation)
        writer.selects_itself = not writer.sql or selects_from(writer.sql, record.ref.name)
        if way is None and told and view.claim(told[-1].span).defines and not writer.node:
            way = "rebuild"
        elif way is None and record.kind_at(view.time) == "topic":
            way = "append"
        if writer.node or (properties.get("dbt_id") is None and "materialization" in properties):
            way = way_in_dbt(writer.node or "", properties, way)
        if way == "rebuild" and "*" in record.ref.name:  # It makes one shard of many.
            way = "overwrite"
        stored = _MATERIALIZED.search(f"{properties.get('materialization')} {writer.sql}")
        writer.is_view = record.kind_at(view.time) == "view" and not stored
        writer.way, writer.properties = "rebuild" if stored and way is None else way, properties
        if not writer.is_view:
            runs = self._past_runs(writer)
            in_part = (run.started for run in runs if run.seen.facts.pruned)
            writer.pruned_until = max([last_pruned(view, self._stretches(writer)), *in_part])
            rebuilds = writer.way in ("rebuild", "snapshot") or (
                way == "overwrite" and not writer.sql and not any(r.logical_time for r in runs)
            )
            writer.habit = habit_of(
                runs, rebuilds=rebuilds, properties=properties, key=self._key, present=self._present
            )


def _is_formula(view: RecentView, writer: Writer) -> bool:
    """The database keeps a generated column up to date, so the DDL that defines it is nothing to rerun."""
    is_own = all(hop.source == writer.asset and hop.span.operation == "update" for hop in writer.hops)
    return is_own and only_defines(writer.sql, view.records[writer.asset].ref.name)


def _mark_dormant(view: RecentView, writers: Sequence[Writer]) -> None:
    pieces = [(writer, hop) for writer in writers for hop in writer.hops]
    edges = edges_of(view, [[hop] for _, hop in pieces])
    live = {(edge.source, edge.target, edge.job, edge.evidence[0]) for edge in edges if not edge.dormant}
    awake = set()
    for writer, hop in pieces:
        ends = view.records[hop.source].ref, view.records[hop.target].ref
        if writer.one_off or writer.shares_rows or (*ends, hop.span.job, hop.span.evidence) in live:
            awake.add(writer)
            writer.sources.update([hop.source] * (hop.feed is not NO_FEED))
    for writer in writers:
        writer.dormant = writer not in awake


def writers_of(view: RecentView, assets: Collection[int], reached: Iterable[Hop], key: str) -> dict[int, list[Writer]]:
    """`reached` are the hops that a walk downstream took, some of which the latest runs went without."""
    hops = {(h.source, h.target, h.span.shape, h.span.since): h for h in (*view.hops(assets, upstream=True), *reached)}
    bare = [
        span
        for span in view.spans_into(assets)
        if span.loads and all(feed.source in view.temporary for feed in span.feeds)
    ]
    by_asset: dict[int, list[Hop]] = defaultdict(list)
    for hop in hops.values():
        by_asset[hop.target].append(hop)
    for span, seen in view.credited(zip(bare, view.sightings(bare), strict=True)):
        if seen:
            by_asset[span.target].append(Hop(span.target, span.target, span, NO_FEED, seen))
    view.load_claims([hop.span for group in by_asset.values() for hop in group])
    finder = _Finder(view, assets, key)
    shared = {asset: [hop for hop in by_asset[asset] if hop.feed.partitioning] for asset in assets}
    found = {a: finder.group(a, [hop for hop in by_asset[a] if hop not in shared[a]]) for a in assets}
    properties = properties_of(view, assets)
    for asset, writers in found.items():
        for writer in writers:
            finder.complete(writer, properties.get(asset, {}))
        writers[:] = [writer for writer in writers if not _is_formula(view, writer)]
        if shared[asset]:
            writers.append(Writer(asset, None, shared[asset], is_view=True, shares_rows=True))
    _mark_dormant(view, [writer for writers in found.values() for writer in writers])
    return found
