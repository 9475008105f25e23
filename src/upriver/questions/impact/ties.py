"""The dependencies that a change can travel along: current edges, recent ones, readers, and what gaps may hide."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from upriver.model.analysis import Flow
from upriver.model.claims import Claim
from upriver.model.graph import Ref
from upriver.model.records import Feed, GapRow, Seen, Span
from upriver.model.times import DAY, to_micros
from upriver.questions.column_edges import best_accounts, flows_of, has_renames, place_of, renamed, stored_flows
from upriver.questions.links import Link, job_of, links_of
from upriver.questions.scripts import claims_of
from upriver.questions.view import RUN_EVIDENCE, Hop, View
from upriver.store.store import Store

READER = 0
"""The target of a job or a query that reads an asset and writes nothing from it."""

ABOUT_COLUMNS = ("ambiguous-column", "unknown-column")
NO_FEED = Feed(0, 0)

_DBT_NODE = re.compile(r'"node_id": "([\w.-]+)"')
_FAITHFUL_GAPS = ("unknown-schema", "stale-name", "guessed-name", "uncompiled", "python-model", "split-history")
"""These hide no use of a column: a star stands for it, or the edge has no column lineage to begin with."""


class RecentView(View):
    """Also counts the edges that a run or a query has used within some days, though a later one went without."""

    def __init__(self, store: Store, env: str, as_of: datetime | None, days: int) -> None:
        super().__init__(store, env, as_of)
        self.recent = min(self.time, to_micros(self.as_of)) - days * DAY
        self.reads: dict[int, list[Span]] = defaultdict(list)
        """For each asset that a walk has left, the spans that read it and write nothing."""
        self._rebuilt_since: set[tuple[int, int]] = set()
        self._claims: dict[int, Claim] = {}

    def spans_out_of(self, assets: Collection[int]) -> list[Span]:
        spans = self._edges.ever_out_of(assets, self.recent, self.time)
        if ended := [span for span in spans if span.until <= self.time]:
            spans = [span for span in spans if span.until > self.time] + self._still_used(ended)
        for span in spans:
            for feed in () if span.target else span.feeds:
                self.reads[feed.source] += [span] if feed.source in assets else []
        return spans

    def _still_used(self, ended: list[Span]) -> list[Span]:
        """Not those of a retired job, nor those that were only read again under a newer schema."""
        ended = [span for span in ended if span.evidence in RUN_EVIDENCE]
        live = self.store.edges.of_units({span.unit for span in ended}, self.time) if ended else []
        units, reread = {span.unit for span in live}, {(span.shape, span.target) for span in live}
        ended.sort(key=lambda span: span.since)
        last = {(s.shape, s.target): s for s in ended if s.unit in units and (s.shape, s.target) not in reread}
        spans = list(last.values())
        return [s for s, seen in zip(spans, self.sightings(spans), strict=True) if seen and seen.seen >= self.recent]

    def counts(self, span: Span, seen: Seen) -> bool:
        self._rebuilt_since.add((span.shape, span.target))
        return seen.seen >= self.recent

    def is_current(self, span: Span) -> bool:
        return span.until > self.time and (span.shape, span.target) not in self._rebuilt_since

    def load_claims(self, spans: Iterable[Span]) -> None:
        if missing := [span for span in spans if span.shape not in self._claims]:
            self._claims |= claims_of(self, {span.unit for span in missing}, {span.shape for span in missing})

    def claim(self, span: Span) -> Claim:
        self.load_claims([span])
        return self._claims[span.shape]


class Tie(Struct, eq=False, gc=False):
    """One job's use of an asset. `source` and `target` are the walk's ids, and those in `hops` are the view's."""

    source: int
    target: int
    view: RecentView
    hops: Link
    flows: Sequence[Flow] | None
    """None where its use of columns is not known."""
    doubts: Sequence[GapRow] = ()
    """Gaps that may hide some of its use. With no `hops` they are all that tells of it."""
    rewritten: bool = False
    """Its code is part of the change, so what becomes of its own columns is known from elsewhere."""
    was_positional: bool = False
    """Its old code took the source's columns by position."""
    implied: Sequence[Flow] = ()
    """Uses that only its old code shows for what they are."""

    @property
    def may_not_read(self) -> bool:
        """Nothing names the source. A gap only says that it may be one of the tables that the job reads."""
        return not self.hops and all(row.may_read for row in self.doubts)

    @property
    def may_not_feed(self) -> bool:
        """Also where the job does read the source, but perhaps only for its other outputs."""
        return self.may_not_read or (not self.hops and all(row.kind == "untied-output" for row in self.doubts))

    @property
    def job(self) -> Ref | None:
        return job_of(self.hops) if self.hops else self.doubts[0].job

    @property
    def location(self) -> str | None:
        if len(self.hops) == 1:
            return self.hops[0].span.location
        return next((h.span.location for h in self.hops if h.span.location), None) or next(
            (doubt.location for doubt in self.doubts), None
        )

    @property
    def owners(self) -> tuple[str, ...]:
        """Those of its job; or, where only query history knows it, whoever sent it."""
        if all(hop.span.evidence == "observed" for hop in self.hops):
            sent = [hop.seen.facts.execution for hop in self.hops]
            return tuple(dict.fromkeys(execution.user for execution in sent if execution and execution.user))
        return tuple(dict.fromkeys(owner for hop in self.hops for owner in hop.span.owners))

    @property
    def positional(self) -> bool:
        return any(feed.positional for hop in self.hops for feed in (*hop.earlier, hop.feed))

    def claims(self) -> Iterator[tuple[Span, Claim]]:
        """Each distinct SQL text behind it."""
        texts: set[str | None] = {None, ""}
        for hop in self.hops:
            if (claim := self.view.claim(hop.span)).sql not in texts:
                texts.add(claim.sql)
                yield hop.span, claim

    def places(self, column: str | None) -> tuple[str, ...]:
        """Where its code names a column; or else just its file."""
        if column is None or not self.location:
            return tuple(filter(None, [self.location]))
        stored = stored_flows(self.view, self.hops)
        found = {
            (flow.file or "", flow.line or 0): place
            for hop in self.hops
            for flow in flows_of(hop, stored) or ()
            if flow.source.lower() in (column, "*")
            if (place := place_of(hop.span, flow)) and place != hop.span.location
        }
        return tuple(found[key] for key in sorted(found)) or (self.location,)


def _merged_flows(link: Link, stored: Mapping[int, tuple[Flow, ...]]) -> Sequence[Flow] | None:
    """Whatever any version of the job uses counts."""
    if len(link) == 1 and not link[0].earlier:
        return stored.get(link[0].feed.flows)
    known = best_accounts(link, stored)
    return [flow for _, flows in known for flow in flows] if known else None


def _renamed_flows(view: View, link: Link, stored: Mapping[int, tuple[Flow, ...]]) -> Sequence[Flow] | None:
    """Code that names a renamed column counts under the old name too, which its next run will look for."""
    known, found = best_accounts(link, stored), list[Flow]()
    for hop, flows in known:
        found += renamed(view, hop, flows)
        found += (replace(f, target=f.target and view.renames.name_now(hop.target, f.target)) for f in flows)
    return list(dict.fromkeys(found)) if known else None


def _reader_links(view: RecentView, assets: Collection[int]) -> list[Link]:
    """A query is one of its own, unless dbt sent it for a node. The evidence of one job is one."""
    pairs = [(asset, span) for asset in assets for span in dict.fromkeys(view.reads.get(asset, ()))]
    view.load_claims([span for _, span in pairs if span.evidence == "observed"])
    links: dict[object, Link] = {}
    for (asset, span), seen in zip(pairs, view.sightings([span for _, span in pairs]), strict=True):
        feed = next(feed for feed in span.feeds if feed.source == asset)
        if span.evidence == "observed":
            node = _DBT_NODE.search(view.claim(span).sql or "")
            span = replace(span, job=Ref("dbt", node[1]) if node else None)
        if seen and (span.evidence != "observed" or seen.seen + DAY >= view.recent):
            links.setdefault((asset, span.job or span.unit), []).append(Hop(asset, READER, span, feed, seen))
    return [sorted(link, key=lambda hop: hop.span.evidence == "observed") for link in links.values()]


def _may_hide(row: GapRow) -> bool:
    """A natural join uses columns that neither a name nor a star stands for."""
    return row.kind not in _FAITHFUL_GAPS or "*" in row.columns


def doubts_of(view: View, assets: Collection[int]) -> dict[tuple[int, int], list[GapRow]]:
    """By source and target, the gaps that may hide a use of the source."""
    edges, found = view.store.edges, defaultdict(list)
    rows = [row for row in edges.gaps(assets, view.time) if row.downstream and _may_hide(row)]
    targets: dict[tuple[object, ...], set[int]] = defaultdict(set)
    for row in edges.gaps_of_units({row.unit for row in rows}, view.time) if rows else ():
        if not row.downstream:
            targets[row.unit, row.kind, row.message, row.location].add(row.asset)
    for row in rows:
        said = targets[row.unit, row.kind, row.message, row.location]
        # A gap that knows no target stands on every table that it names.
        for target in {READER} if row.asset in said or not said else said:
            found[row.asset, target].append(row)
    view.load({target for _, target in found if target})
    return found


def ties_out_of(view: RecentView, assets: Collection[int]) -> list[Tie]:
    """Only the readers come with their flows. Most edges of a long walk never need theirs."""
    ties = [Tie(link[0].source, link[0].target, view, link, ()) for link in links_of(view.hops(assets, upstream=False))]
    readers = (
        [Tie(link[0].source, READER, view, link, ()) for link in _reader_links(view, assets)] if view.reads else []
    )
    ties += readers
    if doubts := doubts_of(view, assets):
        ties += _with_doubts(view, ties, doubts)
    load_flows(view, readers)
    return ties


def load_flows(view: RecentView, ties: Iterable[Tie]) -> None:
    ties = [tie for tie in ties if tie.hops]
    stored = stored_flows(view, (hop for tie in ties for hop in tie.hops)) if ties else {}
    renames = has_renames(view, (tie.hops for tie in ties))
    for tie in ties:
        is_renamed = renames and has_renames(view, [tie.hops])
        tie.flows = _renamed_flows(view, tie.hops, stored) if is_renamed else _merged_flows(tie.hops, stored)
        if tie.flows is None and tie.doubts and all(row.kind in ABOUT_COLUMNS for row in tie.doubts):
            tie.flows = ()  # It uses no columns but those that are in doubt.
        if tie.implied:
            tie.flows = [*(tie.flows or ()), *tie.implied]


def _with_doubts(view: RecentView, ties: Iterable[Tie], doubts: dict[tuple[int, int], list[GapRow]]) -> list[Tie]:
    """Gives the ties that only gaps tell of."""
    left: dict[tuple[int, int, int], list[GapRow]] = defaultdict(list)
    for (source, target), rows in doubts.items():
        for row in rows:
            left[source, target, row.unit].append(row)
    known = set()
    for tie in ties:
        keys = {(tie.source, tie.target, hop.span.unit) for hop in tie.hops}
        tie.doubts = [row for key in keys for row in left.get(key, ())]
        known |= keys
    return [
        Tie(source, target, view, [], None, rows)
        for (source, target, unit), rows in left.items()
        if (source, target, unit) not in known and target not in view.temporary
    ]


def writers_of(view: RecentView, asset: int) -> list[Tie]:
    """One tie, from the asset to itself, for each job that writes or defines it, with inputs or without."""
    spans = [s for s in view.spans_into([asset]) if s.effect == "writes" or (s.effect == "describes" and s.job)]
    pairs = view.credited(zip(spans, view.sightings(spans), strict=True))
    hops = [
        Hop(asset, asset, span, NO_FEED, seen)
        for span, seen in pairs
        if seen and (span.evidence != "observed" or seen.seen >= view.recent)
    ]
    return [Tie(asset, asset, view, link, None) for link in links_of(hops)]
