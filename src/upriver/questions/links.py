"""Joins the pieces of evidence for one job's dependency into one edge."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, TypeVar, get_args

from upriver.model.analysis import Partitioning
from upriver.model.disjoint import DisjointSets
from upriver.model.graph import BI_KINDS, Edge, Evidence, Ref, Run
from upriver.model.records import Portion, RunFacts, Seen, Span
from upriver.model.times import ALWAYS, DAY, to_datetime, to_micros
from upriver.questions.logic import logic_of
from upriver.questions.view import RUN_EVIDENCE, Hop, View

R = TypeVar("R", bound=Run)
Link = list[Hop]
"""All the evidence of one edge, the most telling first."""

DORMANT_AFTER = 35 * DAY
_PERIODS = 3
_ORDER = {evidence: place for place, evidence in enumerate(get_args(Evidence))}
_NAMING = {"emitted": 0, "declared": 1, "parsed": 2, "observed": 3}
CLOCK_SKEW = 5_000_000
"""How far the clocks of a job and of the database that logs its queries may differ."""
_NOTHING = Portion()


def only_leads(link: Link, way: Partitioning) -> bool:
    """Whether nothing but the tie between a table and its partition makes the edge."""
    return bool(link) and all(hop.feed.partitioning == way for hop in link)


def portion_of(seen: Seen, names: Iterable[int]) -> Portion:
    written = seen.facts.written
    for name in names:
        if name in written:
            return written[name]
    return _NOTHING


def run_of(seen: Seen, portion: Portion, time: int) -> Run:
    """A run as it stood at that time."""
    facts, ended, execution = seen.facts, seen.ended, seen.facts.execution
    over = ended is not None and ended <= time
    return Run(
        facts.id,
        facts.state if over else "RUNNING",
        facts.job or Ref(None, ""),
        to_datetime(seen.started),
        to_datetime(ended) if ended is not None and over and facts.state != "RUNNING" else None,
        portion.code_version or facts.code_version,
        portion.partitions,
        facts.tool,
        facts.log_url,
        portion.version if over or ended is None else None,
        (execution.rows if execution and portion.rows is None else portion.rows) if over or ended is None else None,
        facts.attempt,
        execution.user if execution else None,
    )


def fullest_account(twins: Iterable[tuple[R, RunFacts]]) -> R:
    """One run from what dbt's events and its artifacts each tell of it. Only the events know its real id."""
    run, *others = (run for run, _ in sorted(twins, key=lambda twin: (twin[1].parent is None, twin[1].id)))
    for other in others:
        for field in run.__struct_fields__:
            if field != "ended_at" and getattr(run, field) in (None, (), {}):
                setattr(run, field, getattr(other, field))
    return run


def happened_during(query: Run, run: Run) -> bool:
    skew = timedelta(microseconds=CLOCK_SKEW)
    return run.started_at - skew <= query.started_at <= (run.ended_at or query.started_at) + skew


def _by_job(hops: list[Hop]) -> list[Link]:
    """Jobs are one where they share a name, a statement or a query id."""
    same: DisjointSets[object] = DisjointSets()
    for hop in hops:
        for shared in (*hop.span.statements, *hop.seen.facts.query_ids):
            same.join(shared, hop.span.job)
    by_job: dict[object, Link] = {}
    for hop in hops:
        by_job.setdefault(same.find(hop.span.job), []).append(hop)
    links = list(by_job.values())
    if len(links) == 2 and any(all(hop.span.job is None for hop in link) for link in links):
        links = [hops]  # What is declared with no job, such as a view's lineage, is the one job's that there is.
    for link in links:
        link.sort(key=lambda hop: (_ORDER[hop.span.evidence], -hop.seen.started, hop.seen.facts.id, str(hop.span.job)))
    return links


def links_of(hops: Iterable[Hop]) -> list[Link]:
    pairs: dict[tuple[int, int], list[Hop]] = {}
    shared = []
    for hop in hops:
        group = pairs.setdefault((hop.source, hop.target), [])
        group.append(hop)
        if len(group) == 2:
            shared.append((hop.source, hop.target))
    several = [link for pair in shared for link in _by_job(pairs.pop(pair))]
    return [*pairs.values(), *several]


def is_opaque(link: Link) -> bool:
    """Whether its columns are unknown."""
    return not any(all(feed.flows for feed in (*hop.earlier, hop.feed)) for hop in link)


def job_of(link: Link) -> Ref | None:
    """The job that runs it, ahead of the file that holds its SQL, ahead of the user who sent it."""
    if len(link) == 1:
        return link[0].span.job
    ranked = sorted(link, key=lambda hop: _NAMING[hop.span.evidence])
    return next((hop.span.job for hop in ranked if hop.span.job), None)


class _Edges:
    def __init__(self, view: View) -> None:
        self._view = view
        self._newest: dict[Evidence, int | None] = {}
        self._periods: dict[int, int] = {}
        self._dates: dict[int, datetime] = {}

    def _period(self, unit: int) -> int:
        if unit not in self._periods:
            starts = self._view.store.runs.recent_starts(unit, self._view.time, 9)
            waits = sorted(later - earlier for later, earlier in pairwise(starts))
            self._periods[unit] = waits[len(waits) // 2] if waits else 0
        return self._periods[unit]

    def _is_dormant(self, span: Span, last_seen: int) -> bool:
        view = self._view
        if span.evidence not in self._newest:
            present = min(view.time, to_micros(view.as_of) + DAY)  # One event from a wrong clock must not age the rest.
            self._newest[span.evidence] = view.store.runs.newest(view.env, span.evidence, present)
        idle = (self._newest[span.evidence] or last_seen) - last_seen
        if idle <= DORMANT_AFTER or view.records[span.target].kind_at(view.time) == "view":
            return False
        return bool(idle > _PERIODS * self._period(span.unit))

    def edges(self, hops: Iterable[Hop]) -> list[Edge]:
        """One for each hop. A span's hops come together, and share all but their feed."""
        records, time, dates = self._view.records, self._view.time, self._dates
        edges = []
        span = None
        for hop in hops:
            if hop.span is not span:
                span, seen = hop.span, hop.seen
                last = seen.seen if seen.seen <= time else seen.started
                ran = span.evidence in RUN_EVIDENCE
                run = run_of(seen, portion_of(seen, span.names), time) if ran and span.effect == "writes" else None
                target, evidence = records[span.target].ref, (span.evidence,)
                last_seen = (run.ended_at if run and last == seen.ended else None) or to_datetime(last)
                version = run.code_version if run else seen.facts.code_version
                dormant = ran and self._is_dormant(span, last)
            feed = hop.feed
            if (first_seen := dates.get(feed.first_seen)) is None:
                same = run.started_at if run and feed.first_seen == seen.started else None
                first_seen = dates[feed.first_seen] = same or to_datetime(feed.first_seen)
            inferred = feed.inferred or (any(step.inferred for step in hop.earlier) if hop.earlier else False)
            source = records[hop.source].ref
            edges.append(
                Edge(
                    source,
                    target,
                    span.job,
                    evidence,
                    run,
                    inferred,
                    first_seen,
                    last_seen,
                    span.operation,
                    version,
                    span.location,
                    dormant,
                )
            )
        return edges

    def merged(self, link: Link) -> Edge:
        parts = self.edges(link)
        emitted = [part.run for part in parts if part.run and part.evidence == ("emitted",)]
        ran = [
            (part.run, hop.seen.facts)
            for part, hop in zip(parts, link, strict=True)
            if part.run and not (part.evidence == ("observed",) and any(happened_during(part.run, r) for r in emitted))
        ]
        ran.sort(key=lambda item: (item[0].started_at, item[0].id), reverse=True)
        twins = [(run, facts) for run, facts in ran if facts.invocation and facts.invocation == ran[0][1].invocation]
        run = fullest_account(twins) if twins else ran[0][0] if ran else None
        return Edge(
            parts[0].source,
            parts[0].target,
            job_of(link),
            tuple(dict.fromkeys(part.evidence[0] for part in parts)),
            run,
            all(part.inferred for part in parts),
            min(part.first_seen for part in parts if part.first_seen),
            max(part.last_seen for part in parts if part.last_seen),
            next((part.operation for part in parts if part.operation), None),
            (run and run.code_version) or next((p.code_version for p in parts if p.code_version and not p.run), None),
            next((part.location for part in parts if part.location), None),
            all(part.dormant for part in parts),
        )


def _add_logic(view: View, edges: Sequence[Edge], hops: Sequence[Hop]) -> None:
    records = view.records
    if found := [(edge, hop) for edge, hop in zip(edges, hops, strict=True) if records[hop.target].kind in BI_KINDS]:
        stored = view.store.edges.flows({hop.feed.flows for _, hop in found})
        for edge, hop in found:
            edge.logic = logic_of(stored.get(hop.feed.flows, ()))


def edges_of(view: View, links: Sequence[Link]) -> list[Edge]:
    """In the order of their targets' names, then their sources', then their jobs'."""
    maker = _Edges(view)
    single, shared = [link[0] for link in links if len(link) == 1], [link for link in links if len(link) > 1]
    edges = maker.edges(single) + [maker.merged(link) for link in shared]
    for edge in edges if view.pruned_until != ALWAYS else ():
        if edge.run and not edge.run.id:  # It was pruned. Until here it stood in, so that no older run was shown.
            edge.run = None
    _add_logic(view, edges, [*single, *(link[0] for link in shared)])
    ranks = view.ranks()
    keys: list[Any] = [ranks[hop.target] << 32 | ranks[hop.source] for hop in (*single, *(link[0] for link in shared))]
    if len(set(keys)) < len(keys):
        keys = [(key, str(edge.job)) for key, edge in zip(keys, edges, strict=True)]
    return [edges[place] for place in sorted(range(len(edges)), key=keys.__getitem__)]
