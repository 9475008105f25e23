"""Finds the copies that were made of a table while it held tagged values, which it has since lost to a rebuild."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from upriver.model.analysis import Flow
from upriver.model.records import Feed, Seen, Span
from upriver.model.times import ALWAYS, FOREVER
from upriver.questions.column_edges import flows_under
from upriver.questions.tags.flow import Held, Spread
from upriver.questions.view import ADDING, RUN_EVIDENCE, Hop


class _Stay(NamedTuple):
    """A time in which an asset held some tags."""

    asset: int
    since: int
    until: int


class _Way(NamedTuple):
    """An edge that is or was."""

    hop: Hop
    flows: Sequence[Flow] | None
    is_current: bool


_Stays = dict[_Stay, list[Held]]
_Key = tuple[int, int, int]


def _keys(hops: Iterable[Hop]) -> set[_Key]:
    return {(hop.source, hop.target, hop.span.shape) for hop in hops}


class OldCopies:
    def __init__(self, spread: Spread) -> None:
        self._spread, self._view = spread, spread.view
        self._ended: dict[int, list[_Way]] = {}
        """Out of each of today's holders, the edges of runs that have ended."""
        self._offered = 0
        """How much of the spread's news has been tried on those."""
        self._ways: dict[int, list[_Way]] = {}
        self._clearings: dict[int, list[tuple[Span, Seen]]] = {}
        self._followed: set[tuple[_Stay, str, str, int]] = set()

    def add(self) -> bool:
        """Adds them to the spread. Gives whether any was news."""
        stays, kept = self._ended_stays(), list[Held]()
        while stays := {stay: new for stay, helds in stays.items() if (new := list(self._unfollowed(stay, helds)))}:
            stays = self._follow(stays, kept)
        return self._spread.add(kept)

    def _feeds(self, assets: Collection[int]) -> list[tuple[Span, Feed]]:
        spans = self._view.store.edges.ever_out_of(assets, ALWAYS, self._view.time) if assets else ()
        feeds = ((span, feed) for span in spans if span.target for feed in span.feeds)
        return [(span, feed) for span, feed in feeds if feed.source in assets and feed.source != span.target]

    def _by_source(self, feeds: Sequence[tuple[Span, Feed]], current: Collection[_Key]) -> dict[int, list[_Way]]:
        view, found = self._view, defaultdict(list)
        view.load(span.target for span, _ in feeds)
        hops = [
            Hop(feed.source, span.target, span, feed, seen)
            for (span, feed), seen in zip(feeds, view.sightings([span for span, _ in feeds]), strict=True)
            if seen and span.target in view.records
        ]
        for hop, flows in zip(hops, flows_under(view, [[hop] for hop in hops]), strict=True):
            found[hop.source].append(_Way(hop, flows, (hop.source, hop.target, hop.span.shape) in current))
        return found

    def _current(self, assets: Collection[int]) -> set[_Key]:
        links = self._spread.links
        known = _keys(hop for asset in assets for link, _ in links.get(asset, ()) for hop in link)
        others = [asset for asset in assets if asset not in links]
        return known | _keys(self._view.hops(others, upstream=False) if others else ())

    def _ended_stays(self) -> _Stays:
        """Where runs once put tags of today's holders, and no longer do."""
        spread, view = self._spread, self._view
        current = self._current(new := spread.held.keys() - self._ended.keys())
        ended = [
            (span, feed)
            for span, feed in self._feeds(new)
            if span.evidence in RUN_EVIDENCE and (feed.source, span.target, span.shape) not in current
        ]
        self._ended |= {asset: [] for asset in new} | self._by_source(ended, current)
        given = []
        for asset, offered in self._unoffered().items():
            for hop, flows, _ in (way for way in self._ended[asset] if way.hop.target not in view.temporary):
                if helds := list(filter(self._is_news, spread.across([hop], flows, offered))):
                    given.append((hop, helds))
        self._load_clearings(hop.target for hop, _ in given)
        stays: _Stays = defaultdict(list)
        for hop, helds in given:
            stays[_Stay(hop.target, hop.span.since, min(hop.span.until, self._lost(hop, view.time)))] += helds
        return stays

    def _unoffered(self) -> dict[int, list[Held]]:
        """By asset with an ended edge, its tags that have come, or taken a fuller form, since it was last asked."""
        news, found = self._spread.news, defaultdict(list)
        for held in news[self._offered :]:
            if self._ended[held.asset]:
                found[held.asset].append(held)
        self._offered = len(news)
        return found

    def _is_news(self, held: Held) -> bool:
        column, tag = held.column.lower(), held.tag.lower()
        known = self._spread.held.get(held.asset, {}).get(column, {}).get(tag)
        return not (known and known.form <= held.form) and not self._spread.stop_at(held.asset, column, tag)

    def _unfollowed(self, stay: _Stay, helds: Iterable[Held]) -> Iterator[Held]:
        for held in filter(self._is_news, helds):
            if (key := (stay, held.column.lower(), held.tag.lower(), held.form)) not in self._followed:
                self._followed.add(key)
                yield held

    def _follow(self, stays: _Stays, kept: list[Held]) -> _Stays:
        """What was copied during these stays goes in `kept` if it is still there. The rest makes the next stays."""
        view, new = self._view, {stay.asset for stay in stays} - self._ways.keys()
        onward: _Stays = defaultdict(list)
        self._ways |= {asset: [] for asset in new} | self._by_source(self._feeds(new), self._current(new))
        self._load_clearings(way.hop.target for asset in new for way in self._ways[asset])
        for stay, helds in stays.items():
            for hop, flows, is_current in self._ways[stay.asset]:
                span = hop.span
                if hop.target in view.temporary or view.records[hop.target].kind_at(view.time) == "view":
                    if span.until > stay.since:
                        there = _Stay(hop.target, stay.since, min(stay.until, span.until))
                        onward[there] += self._spread.across([hop], flows, helds)
                elif span.evidence in RUN_EVIDENCE and span.since < stay.until and hop.seen.started >= stay.since:
                    given, until = self._spread.across([hop], flows, helds), self._lost(hop, stay.until - 1)
                    if is_current and (until > view.time or hop.seen.started < stay.until):
                        kept += given
                    else:
                        onward[_Stay(hop.target, max(span.since, stay.since), until)] += given
        return onward

    def _load_clearings(self, assets: Iterable[int]) -> None:
        """The spans that throw away each one's rows."""
        view, new = self._view, set(assets) - self._clearings.keys()
        self._clearings |= {asset: [] for asset in new}
        ever = view.store.edges.ever_into(new, view.time) if new else ()
        spans = [span for span in ever if span.replaces or span.effect == "drops"]
        for span, seen in zip(spans, view.sightings(spans), strict=True):
            self._clearings[span.target] += [(span, seen)] if seen else []

    def _next_run(self, span: Span, last: Seen, time: int) -> int:
        """Its first after that time. Of pruned runs, only the last is known."""
        if span.since > time:
            return span.since
        if last.started <= time:
            return FOREVER
        runs = self._view.store.runs.between(span.shape, time + 1, last.started)
        return min((seen.started for seen in runs), default=last.started)

    def _lost(self, hop: Hop, time: int) -> int:
        """When the rows that an edge had given by that time were gone."""
        time, span = min(time, hop.seen.started), hop.span
        ends = [self._next_run(*clearing, time) for clearing in self._clearings[hop.target]]
        if span.operation not in ADDING:
            ends += self._next_run(span, hop.seen, time), span.until
        return min(ends, default=FOREVER)
