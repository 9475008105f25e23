"""The graph of one environment at one moment, read a frontier at a time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from upriver.model.names import split_name
from upriver.model.profiles import ColumnList
from upriver.model.records import TEMPORARY, AssetRecord, Feed, Seen, Span
from upriver.model.times import ALWAYS, FOREVER, parse_time, to_micros
from upriver.questions.renames import Renames
from upriver.questions.windows import Windows
from upriver.store.store import Store

RUN_EVIDENCE = ("emitted", "observed")
PINNED_TIME = "as_of"
"""An example's store has a present of its own, under this name, until something else is ingested."""
FAILED_STATES = ("FAIL", "ABORT")
ADDING = ("append", "merge", "update")
"""The operations that leave earlier rows in place."""
_MOST_ROUTES = 8


class Hop(Struct, gc=False):
    """One piece of evidence for an edge."""

    source: int
    target: int
    span: Span
    feed: Feed
    seen: Seen
    """The latest run or declaration that showed it."""
    earlier: tuple[Feed, ...] = ()
    """Where it passes through temporary tables, the feeds of those, from the source on."""

    @property
    def moments(self) -> tuple[int | None, ...]:
        """When its target took the first and the last of the rows that it gave. Code alone has no moment."""
        if self.span.evidence not in RUN_EVIDENCE:
            return (None,)
        adds = self.span.operation in ADDING and not self.span.replaces
        return (self.feed.first_seen, self.seen.started) if adds else (self.seen.started,)


class View:
    """Use it inside one `store.reading()`."""

    def __init__(self, store: Store, env: str, as_of: datetime | None) -> None:
        self.store, self.env = store, env
        if as_of is None and (pinned := store.meta(PINNED_TIME)):
            as_of = parse_time(pinned)
        # With no time given everything counts, so that a producer's fast clock hides nothing.
        self.time = FOREVER - 1 if as_of is None else to_micros(as_of)
        self.asked_as_of, self.as_of = as_of, as_of or datetime.now(UTC)
        self.windows = Windows(store.runs.windows(env), self.time)
        self.renames = Renames(store, self.time)
        self.records: dict[int, AssetRecord] = {}
        self.temporary: set[int] = set()
        self.passed: set[int] = set()
        """The temporary tables that edges have passed through."""
        self.dead_ends: list[Hop] = []
        """Edges from temporary tables that nothing is known to fill."""
        self.maybe_dropped: set[int] = set()
        self.pruned: set[int] = set()
        """The assets of which the answer would tell more, had their runs not been pruned."""
        self.columns: dict[int, ColumnList] | None = None
        """If given, where the views of one moment keep the columns that they have worked out."""
        self._edges = store.edges.sharing_spans()
        self._into: dict[int, list[Span]] = {}
        self._ranks: dict[int, int] = {}
        self._latest: dict[int, Seen] = {}
        self._drops: dict[int, tuple[int, bool]] = {}

    def load(self, assets: Iterable[int]) -> None:
        if unknown := set(assets).difference(self.records):
            self.adopt(self.store.assets.get(unknown))

    def adopt(self, records: Iterable[AssetRecord]) -> None:
        histories: dict[int, list[tuple[Span, Seen | None]]] = {}
        for record in records:
            self.records[record.id] = record
            if (record.kind_at(self.time) if record.earlier_kinds else record.kind) == TEMPORARY:
                self.temporary.add(record.id)
            elif record.ever_dropped or (self.windows.all and self.windows.drop_of(record.ref) != ALWAYS):
                histories[record.id] = []
        if histories:
            spans = self._edges.ever_into(histories, self.time)
            for span, seen in zip(spans, self.sightings(spans), strict=True):
                histories[span.target].append((span, seen))
            for asset, history in histories.items():
                self._find_drop(self.records[asset], history)

    def by_name(self, assets: Iterable[int]) -> list[int]:
        records = self.records
        labels = {asset: f"{(ref := records[asset].ref).name}\0{ref.namespace or ''}" for asset in assets}
        return sorted(labels, key=labels.__getitem__)

    def ranks(self) -> dict[int, int]:
        """Each loaded asset's place in the order of names."""
        if len(self._ranks) < len(self.records):
            self._ranks = {asset: rank for rank, asset in enumerate(self.by_name(self.records))}
        return self._ranks

    def spans_into(self, assets: Collection[int]) -> list[Span]:
        known = self._into
        if unknown := [asset for asset in assets if asset not in known]:
            for asset in unknown:
                known[asset] = []
            for span in self._edges.into(unknown, self.time):
                known[span.target].append(span)
        return [span for asset in assets for span in known[asset]]

    def spans_out_of(self, assets: Collection[int]) -> list[Span]:
        return self._edges.out_of(assets, self.time)

    def counts(self, span: Span, seen: Seen) -> bool:
        """Whether a query's edge counts although the table has been rebuilt since."""
        return False

    def sightings(self, spans: Collection[Span]) -> list[Seen | None]:
        """The latest behind each span. It is missing only while the span waits to be derived again."""
        latest, time, runs = self._latest, self.time, self.store.runs
        if unknown := {span.shape for span in spans if span.last_start >= time}.difference(latest):
            for seen in runs.latest(unknown, time):
                latest[seen.shape] = seen
        found = [
            latest.get(s.shape) if s.last_start >= time else next(iter(runs.latest([s.shape], s.last_start)), None)
            for s in spans
        ]
        found = [  # A statement that failed did nothing, unlike a job.
            self.last_success(span, seen)
            if span.evidence == "observed" and seen and seen.facts.state in FAILED_STATES
            else seen
            for span, seen in zip(spans, found, strict=True)
        ]
        if self.pruned_until != ALWAYS:
            for span, last in zip(spans, found, strict=True):
                if last and last.facts.pruned and span.until > time:
                    self.note_pruned(span)
        return found

    @cached_property
    def pruned_until(self) -> int:
        """When the last pruned run ended."""
        return self.store.ticks.until()

    def note_pruned(self, span: Span) -> None:
        self.pruned.update([span.target] if span.target else (feed.source for feed in span.feeds))

    def credited(self, pairs: Iterable[tuple[Span, Seen | None]]) -> list[tuple[Span, Seen | None]]:
        """A query belongs to the run that gave its id, even if that run said nothing else of it."""
        found = list(pairs)
        asked = [
            (place, span, seen)
            for place, (span, seen) in enumerate(found)
            if span.evidence == "observed" and seen and seen.facts.query_ids
        ]
        senders = self.store.runs.senders(self.env, {seen.facts.query_ids[0] for _, _, seen in asked}) if asked else {}
        for place, span, seen in asked:
            if (sender := senders.get(seen.facts.query_ids[0])) and sender.started <= self.time:
                facts = replace(sender.facts, execution=seen.facts.execution, query_ids=seen.facts.query_ids)
                job = span.job if span.job and span.job.namespace == "dbt" else facts.job
                found[place] = replace(span, job=job), Seen(seen.shape, sender.started, sender.ended, seen.seen, facts)
                if facts.pruned:
                    self.note_pruned(span)
        return found

    def last_success(self, span: Span, seen: Seen | None) -> Seen | None:
        if seen is None or span.evidence not in RUN_EVIDENCE:
            return seen
        if seen.ended is not None and seen.ended <= self.time and seen.facts.state in ("COMPLETE", "RUNNING"):
            return seen
        earlier = self.store.runs.latest_success(span.shape, min(span.last_start, self.time), self.time)
        return earlier if earlier and earlier.started >= (span.first_start or span.since) else None

    def _held_since(self, span: Span, seen: Seen) -> int:
        return max(min(seen.seen, self.time), span.since)

    def _find_drop(self, record: AssetRecord, history: list[tuple[Span, Seen | None]]) -> None:
        """When its rows were last thrown away, by a drop or a swap, and whether it has been made again since."""
        swapped = max((time for time in record.swaps if time <= self.time), default=ALWAYS)
        dropped = self.windows.drop_of(record.ref, any(span.evidence == "observed" for span, _ in history))
        doubted, made = ALWAYS, swapped
        for span, seen in history:
            sources = {feed.source for feed in span.feeds}
            if span.conditional or (span.guessed and len(split_name(record.ref.name)) > 1):
                doubted = max(doubted, seen.started if seen else ALWAYS)
            elif span.effect == "drops":
                success = self.last_success(span, seen)
                dropped = max(dropped, success.ended or success.started) if success else dropped
            elif seen and (span.effect == "writes" or span.operation or sources):
                done = self.last_success(span, seen) if seen.facts.state in FAILED_STATES else seen
                made = max(made, self._held_since(span, done)) if done else made
                if span.since == swapped and sources and record.id not in sources:
                    dropped = max(dropped, swapped)
        if doubted > max(made, dropped):
            self.maybe_dropped.add(record.id)
        if dropped != ALWAYS:
            self._drops[record.id] = dropped, made < dropped

    def dropped(self) -> dict[int, int]:
        """The loaded assets that are gone, and since when."""
        return {asset: time for asset, (time, still) in self._drops.items() if still}

    def is_dropped(self, asset: int) -> bool:
        return asset in self._drops and self._drops[asset][1]

    def _ended_by_drop(self, span: Span, seen: Seen) -> bool:
        """What was declared of a table holds again once it is made again; what runs did to the old one does not."""
        dropped, still = self._drops[span.target]
        return self._held_since(span, seen) < dropped and (still or span.evidence in RUN_EVIDENCE)

    def _rebuilds(self, assets: Collection[int]) -> dict[int, int]:
        """When a query last replaced all of each one's rows, which ends what anyone's earlier queries had added."""
        spans = [span for span in self.spans_into(assets) if span.evidence == "observed" and span.effect == "writes"]
        writes = [(seen, span) for span, seen in zip(spans, self.sightings(spans), strict=True) if seen]
        times: dict[int, int] = {}
        following: dict[int, Span] = {}
        for seen, span in sorted(writes, key=lambda write: (write[0].started, bool(write[1].feeds)), reverse=True):
            after, following[span.target] = following.get(span.target), span
            # A table that is emptied, and filled from a temp copy of itself, still holds what it was given.
            restored = not span.feeds and after and any(feed.source == span.target for feed in after.feeds)
            if span.replaces and seen.ended is not None and not restored:
                times.setdefault(span.target, seen.started)
        return times

    def _direct(self, assets: Collection[int], upstream: bool) -> list[Hop]:
        if upstream:
            spans = [span for span in self.spans_into(assets) if span.feeds]
            self.load([feed.source for span in spans for feed in span.feeds])
            wanted: Collection[int] = self.records
        else:
            spans = [span for span in self.spans_out_of(assets) if span.target]
            self.load([span.target for span in spans])
            wanted = set(assets)
        records, drops = self.records, self._drops
        pairs: Iterable[tuple[Span, Seen | None]] = zip(spans, self.sightings(spans), strict=True)
        rebuilt = {}
        if queried := {span.target for span in spans if span.evidence == "observed"}:
            rebuilt, pairs = self._rebuilds(queried), self.credited(pairs)
        return [
            Hop(feed.source, span.target, span, feed, seen)
            for span, seen in pairs
            if seen and span.target in records and not (span.target in drops and self._ended_by_drop(span, seen))
            if not (span.evidence == "observed" and max(seen.seen, span.since) < rebuilt.get(span.target, ALWAYS))
            or self.counts(span, seen)
            for feed in span.feeds
            if feed.source in wanted
        ]

    def hops(self, assets: Collection[int], *, upstream: bool) -> list[Hop]:
        """The evidence of all edges into these assets, or out of them."""
        hops = self._direct(assets, upstream)
        return self._through_temporary(hops, upstream) if self.temporary else hops

    def lasting(self, outputs: set[int]) -> set[int]:
        """With what is made from each temporary table in its place."""
        self.load(outputs)
        temporary = outputs & self.temporary
        return outputs - temporary | {hop.target for hop in self.hops(temporary, upstream=False)}

    def _through_temporary(self, hops: list[Hop], upstream: bool) -> list[Hop]:
        done: list[Hop] = []
        routes: Counter[tuple[int, int, int]] = Counter()
        while hops:
            waiting: dict[int, list[Hop]] = defaultdict(list)
            for hop in hops:
                far = hop.source if upstream else hop.target
                (waiting[far] if far in self.temporary else done).append(hop)
            self.passed |= waiting.keys()
            further = self._direct(waiting, upstream) if waiting else []
            if upstream:
                filled = {hop.target for hop in further}
                self.dead_ends += [hop for table, group in waiting.items() if table not in filled for hop in group]
            hops = []
            for step in further:
                for hop in waiting[step.target if upstream else step.source]:
                    first, last = (step, hop) if upstream else (hop, step)
                    routes[route := (first.source, last.target, last.span.shape)] += 1
                    if first.source != first.target and last.source != last.target and routes[route] <= _MOST_ROUTES:
                        # Past a few routes, as in a cycle, the edge stands and its columns count as unknown.
                        known = (
                            first.feed if routes[route] < _MOST_ROUTES else Feed(first.source, first.feed.first_seen)
                        )
                        earlier = (*first.earlier, known, *last.earlier)
                        hops.append(Hop(first.source, last.target, last.span, last.feed, last.seen, earlier))
        return done
