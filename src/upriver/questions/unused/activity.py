"""What has lately read and written each asset, and whether its reads could have been seen at all."""

from collections import defaultdict
from collections.abc import Iterable

from upriver.model.answers import Cost
from upriver.model.coverage import HistorySpan, Verdict
from upriver.model.graph import Gap, Ref
from upriver.model.names import normal_namespace, platform_of
from upriver.model.records import IN_USAGE, UNPLACED, Feed, Span, Use
from upriver.model.times import ALWAYS, DAY, to_datetime, to_micros
from upriver.questions.graph import everything
from upriver.questions.history import history_spans
from upriver.questions.links import only_leads
from upriver.questions.usage import cost_of, uses_by_unit
from upriver.questions.view import RUN_EVIDENCE, View
from upriver.questions.windows import database_of, may_cover

_HIDES_NO_READER = ("unknown-schema", "unknown-column", "ambiguous-column", "column-count", "no-column-lineage")


class Activity:
    """The days that count run back from the newest history, so that an old export does not make all look unread."""

    def __init__(self, view: View, days: int) -> None:
        self.view = view
        self.assets, self.links = everything(view)
        self.history = history_spans(view)
        runs = view.store.runs
        newest = [runs.newest(view.env, evidence, view.time) for evidence in ("observed", "emitted")]
        ends = [to_micros(span.until) for span in self.history if span.reads] or [time for time in newest if time]
        self.since = max(max(ends, default=0) - days * DAY, ALWAYS)
        self._watched = [span for span in self.history if span.reads and to_micros(span.until) >= self.since]

        self.consumers: dict[int, set[int]] = defaultdict(set)
        self.read: set[int] = set()
        """Assets that a query or a job reads without writing anything."""
        self.feeds: dict[int, list[Feed]] = defaultdict(list)
        """Every use of each asset, for the columns that it names."""
        self.last_read: dict[int, int] = {}
        self._queried: set[int] = set()
        spans = view.store.edges.ever_out_of(view.records, self.since, view.time)
        self.reads = [span for span in spans if span.effect == "reads" and span.evidence == "observed"]
        self.uses = uses_by_unit(view, [*self.reads, *view.spans_into(self.assets)], self.since)
        self._add(spans)
        self._homes = {(span.namespace, span.database): self._places_seen(span) for span in self._watched}
        self._hidden: dict[int, str] = {}
        self._caveat = ""

    def _add(self, spans: list[Span]) -> None:
        view = self.view
        for link in self.links:
            self.consumers[link[0].source].add(link[0].target)
        for span, seen in zip(spans, view.sightings(spans), strict=True):
            ran = span.evidence in RUN_EVIDENCE
            if seen is None or span.effect == "tests" or (span.until <= view.time and not ran):
                continue
            last = min(seen.seen, view.time)
            tested = bool(seen.facts.checks) or any(portion.checks for portion in seen.facts.read.values())
            for feed in span.feeds:
                if span.evidence == "observed":
                    self._queried.update((feed.source, span.target))
                if span.target:  # An edge that has ended counts if it ran lately: a weekly job must not look gone.
                    if span.until > view.time or last >= self.since:
                        if span.target in self.assets:
                            self.consumers[feed.source].add(span.target)
                        elif ran and last >= self.since:  # What it made is gone, but it was read.
                            self.read.add(feed.source)
                        self.feeds[feed.source].append(feed)
                elif tested:
                    continue
                elif ran and last < self.since:
                    self.last_read[feed.source] = max(last, self.last_read.get(feed.source, last))
                else:
                    self.read.add(feed.source)
                    self.feeds[feed.source].append(feed)
        for asset, consumers in self.consumers.items():
            consumers.discard(asset)
        self._leave_out_idle_partitions()

    def _leave_out_idle_partitions(self) -> None:
        """A partition that is only read through its parent is no use of that parent."""
        for link in self.links:
            parent, partition = link[0].source, link[0].target
            is_idle = partition not in self.read and self.consumers.get(partition) == {parent}
            if is_idle and only_leads(link, "to_partition"):
                self.consumers[parent].discard(partition)
                for hop in link:
                    if hop.feed in self.feeds[parent]:
                        self.feeds[parent].remove(hop.feed)

    def _places_seen(self, span: HistorySpan) -> tuple[set[str | None], set[str | None]]:
        refs = [
            ref
            for asset in self._queried & self.view.records.keys()
            if may_cover(span, ref := self.view.records[asset].ref)
        ]
        return {normal_namespace(ref.namespace) for ref in refs}, set(map(database_of, refs))

    def _is_home(self, span: HistorySpan, ref: Ref) -> bool:
        """A history that names no host or database is of those where the tables that it names are."""
        namespaces, databases = self._homes[span.namespace, span.database]
        on_host = span.namespace or ref.namespace is None or normal_namespace(ref.namespace) in namespaces
        return bool(on_host and (span.database or span.namespace or database_of(ref) in databases))

    def doubt(self, gaps: Iterable[Gap]) -> None:
        """Takes note of the gaps that may hide a reader of an asset."""
        view = self.view
        for row in view.store.edges.gaps(self.assets, view.time):
            if row.downstream and row.kind not in _HIDES_NO_READER:
                self._hidden[row.asset] = f"a job that names it was not understood ({row.kind})"
        unplaced = [row for row in view.store.edges.gaps([UNPLACED, IN_USAGE], view.time) if row.env == view.env]
        if opaque := len({row.unit for row in unplaced if row.kind not in _HIDES_NO_READER}):
            self._caveat = f", but what {opaque:,} of its statements or jobs read is not known"
        if any(gap.kind == "ambiguous-name" for gap in gaps):
            rivalled = (asset for asset in self.assets if view.records[asset].rivals)
            self._hidden |= dict.fromkeys(rivalled, "an ambiguous name may mean it")

    def watch(self, asset: int) -> tuple[Verdict, str]:
        """What it means that nothing was seen to read an asset, and why."""
        ref = self.view.records[asset].ref
        spans = [span for span in self._watched if may_cover(span, ref) and self._is_home(span, ref)]
        if platform_of(ref.namespace, ref.name).style != "table":
            return "cannot-tell", "it lies outside any database, where query history does not see all reads"
        if not spans:
            return "cannot-tell", "no query history shows the reads of its database"
        if asset in self._hidden:
            return "cannot-tell", self._hidden[asset]
        dated = sorted([span for span in spans if span.until > span.since] or spans, key=lambda span: span.since)
        since, until = to_datetime(max(to_micros(dated[0].since), self.since)), max(span.until for span in dated)
        holes = any(later.since > max(span.until for span in dated[:n]) for n, later in enumerate(dated) if n)
        reason = f"no read in query history from {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M}"
        if dated[0].since == dated[0].until:
            reason = f"no read in {dated[-1].origin} as of {until:%Y-%m-%d %H:%M}"
        return "cannot-tell" if self._caveat else "unread", reason + ", which has holes" * holes + self._caveat

    def uses_of(self, spans: Iterable[Span]) -> list[Use]:
        return [use for unit in {span.unit for span in spans} for use in self.uses.get(unit, ())]

    def cost_of_writing(self, assets: Iterable[int]) -> Cost | None:
        uses = self.uses_of(span for span in self.view.spans_into(list(assets)) if span.effect in ("writes", "costs"))
        return cost_of(uses) if uses else None
