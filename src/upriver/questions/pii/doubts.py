"""Takes a spread further than tags go: to what feeds a tagged column, and across edges whose columns are unknown."""

from upriver.model.graph import ColumnRef, Gap
from upriver.model.privacy import UntaggedColumn
from upriver.questions.column_edges import flows_under
from upriver.questions.gaps import left_out, opaque, untraced
from upriver.questions.impact.ties import doubts_of
from upriver.questions.links import Link, links_of
from upriver.questions.tags.flow import ANY, CLEAR, POSSIBLE, Held, Spread


def add_sources(spread: Spread) -> list[UntaggedColumn]:
    """What is copied unchanged into a tagged column has the same data, and so have its other copies."""
    view, levels, found = spread.view, list[list[Held]](), []
    frontier = {
        (asset, column, tag): held
        for asset in spread.held
        if asset in spread.own
        for column, tags in spread.held[asset].items()
        for tag, held in tags.items()
        if held.before is None and held.form == CLEAR
    }
    seen = set(frontier)
    while frontier:
        links = links_of(view.hops({asset for asset, _, _ in frontier}, upstream=True))
        wanted: dict[int, list[tuple[str, str, Held]]] = {}
        for (asset, column, tag), held in frontier.items():
            wanted.setdefault(asset, []).append((column, tag, held))
        frontier = {}
        levels.append(seeds := [])
        for link, flows in zip(links, flows_under(view, links), strict=True):
            source = link[0].source
            copies = [flow for flow in flows or () if flow.type == "DIRECT" and flow.subtypes == ("IDENTITY",)]
            for flow, (column, tag, held) in ((flow, each) for each in wanted[link[0].target] for flow in copies):
                name = column if flow.source == ANY else flow.source
                place = source, name.lower(), tag
                if (flow.target or "").lower() != (ANY if flow.source == ANY else column) or place in seen:
                    continue
                seen.add(place)
                if not spread.has(source, name, tag) and not spread.stop_at(*place):
                    frontier[place] = held
                    ref, into = view.records[source].ref, view.records[held.asset].ref
                    reason = f"it is copied into {into.name}.{held.column}, which is tagged {held.tag}"
                    found.append(UntaggedColumn(ColumnRef(ref.namespace, ref.name, name), reason))
                    seeds.append(Held(source, name, held.tag, POSSIBLE))
    for seeds in reversed(levels):  # The furthest upstream is the origin of the others.
        spread.add(seeds)
    return found


def _fullest(spread: Spread, asset: int) -> list[Held]:
    """One column for each tag, unless only aggregates have it."""
    found: dict[str, Held] = {}
    for tags in spread.held[asset].values():
        for tag, held in tags.items():
            if held.form <= POSSIBLE and (tag not in found or held.form < found[tag].form):
                found[tag] = held
    return list(found.values())


class UnknownEdges:
    """Any of the target's columns may have the data, behind an edge whose columns are not all known."""

    def __init__(self, spread: Spread) -> None:
        self._spread = spread
        self._examined: set[int] = set()
        self._pairs: list[tuple[int, int]] = []
        self._blind: list[Link] = []
        self._partial: list[Link] = []

    def _examine(self, assets: set[int]) -> None:
        view = self._spread.view
        self._examined |= assets
        for link, flows in (pair for asset in assets for pair in self._spread.links[asset]):
            if link[0].source != link[0].target and (flows is None or left_out(link)):
                (self._blind if flows is None else self._partial).append(link)
                self._pairs.append((link[0].source, link[0].target))
        doubted = doubts_of(view, assets)
        self._pairs += [pair for pair in doubted if pair[1] in view.records and pair[1] not in view.temporary]

    def cross(self) -> None:
        spread = self._spread
        while True:
            self._examine(spread.held.keys() - self._examined)
            fullest = {source: _fullest(spread, source) for source in {source for source, _ in self._pairs}}
            offers = ((target, held) for source, target in self._pairs for held in fullest[source])
            if not spread.add(Held(target, ANY, held.tag, POSSIBLE, held) for target, held in offers):
                return

    def _is_crossed(self, link: Link) -> bool:
        tags = (held.tag.lower() for held in _fullest(self._spread, link[0].source))
        return any(not self._spread.stop_at(link[0].target, ANY, tag) for tag in tags)

    def gaps(self) -> list[Gap]:
        view = self._spread.view
        blind, partial = (list(filter(self._is_crossed, links)) for links in (self._blind, self._partial))
        return [*opaque(view, blind), *untraced(view, partial)]
