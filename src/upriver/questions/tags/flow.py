"""Carries tags along the column edges by which values flow."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import get_args

from msgspec import Struct

from upriver.model.analysis import Flow
from upriver.model.graph import ColumnRef
from upriver.model.profiles import WHOLE, ColumnList, DatedEdit, OwnTags
from upriver.model.sensitivity import flows, is_denial, is_sensitive, marks
from upriver.model.tags import CarriedTag, Form
from upriver.questions.column_edges import flows_under
from upriver.questions.descriptions import columns_of, profiles_of
from upriver.questions.links import Link, links_of
from upriver.questions.tags.holding import HoldingView
from upriver.questions.view import Hop, View
from upriver.questions.walks import walk_hops

CLEAR, HASHED, POSSIBLE, AGGREGATED = range(4)
ANY = "*"

_FORMS: tuple[Form, ...] = get_args(Form)
_PICKS = re.compile(r"\b(m(in|ax)|first|last|any|collect|mode|\w*(agg|concat))\w*\s*\(", re.IGNORECASE)
_NO_NUMBER = re.compile(r"char|text|string|array|list|json|struct|map|\[\]", re.IGNORECASE)


class Held(Struct, gc=False):
    """One tag on one column."""

    asset: int
    column: str
    tag: str
    form: int
    before: "Held | None" = None
    path: tuple[ColumnRef, ...] = ()


Holdings = dict[str, dict[str, Held]]
"""By column and by tag, both in lower case."""
_Carriers = dict[str, list[tuple[Link, Flow]]]
"""The column edges by which values flow out of one asset, by their source in lower case."""


def _carriers(links: Iterable[tuple[Link, Sequence[Flow] | None]]) -> _Carriers:
    found: _Carriers = defaultdict(list)
    for link, known in links:
        for flow in known or ():
            if flow.type == "DIRECT":
                found[flow.source.lower()].append((link, flow))
    return found


def _tagged(view: View, wanted: Callable[[str], bool]) -> dict[int, OwnTags]:
    """The tags of each asset that a person has edited, or that has ever had a wanted one."""
    edges = view.store.edges
    notes = [*edges.notes_with_tag(cache(lambda tag: wanted(tag) or is_denial(tag))), *edges.all_notes(["edit"])]
    assets = view.store.assets.within(view.env, {note.asset for note in notes if note.since <= view.time})
    return {asset: profile.tags() for asset, profile in profiles_of(view, assets, "tags").items()}


class Spread:
    """Every column that has a wanted tag, by its own right or from upstream, each in the fullest form that reaches it.

    Assets that were dropped pass tags on, so `held` has them too. With `toward`, it is whole only for those assets.
    """

    def __init__(
        self,
        view: View,
        wanted: Callable[[str], bool] = flows,
        *,
        classes: Collection[str] = (),
        toward: Collection[int] | None = None,
    ) -> None:
        self.view = HoldingView(view)
        self.held: dict[int, Holdings] = {}
        self.news: list[Held] = []
        """Each that told of a new place or of a fuller form, in the order in which they were found."""
        self.links: dict[int, list[tuple[Link, Sequence[Flow] | None]]] = {}
        """Out of each asset in `held`, with their column edges if those are known."""
        self.fed: set[tuple[int, str, str]] = set()
        """(asset, column, tag) for the tags that came from another asset too, though a column had them as its own."""
        self.stopped: dict[tuple[int, str, str], DatedEdit] = {}
        """Likewise for those that reached a column where a person has ended them."""
        self._hops: dict[int, list[Hop]] | None = None
        self._carriers: dict[int, _Carriers] = {}
        self._columns: dict[int, ColumnList] = {}
        if toward is None:
            self.own = _tagged(view, wanted)
        else:
            profiles = profiles_of(view, self._upstream(toward), "tags")
            self.own = {asset: profile.tags() for asset, profile in profiles.items()}
        renames = self.view.renames
        renames.among([asset for asset, own in self.own.items() if own.held or own.stops])
        self._stops = {
            asset: {renames.name_now(asset, column).lower(): ended for column, ended in own.stops.items()}
            for asset, own in self.own.items()
            if own.stops
        }
        said = [
            (asset, column, tag)
            for asset, own in self.own.items()
            for stated, tags in own.held.items()
            for column in renames.all_meant(asset, stated)
            for tag in sorted(tags)
            if wanted(tag) and flows(tag)
        ]
        self.view.load(asset for asset, _, _ in said)
        said = sorted((each for each in said if each[0] in self.view.records), key=self._by_name)
        self.add(Held(asset, column, tag, CLEAR) for asset, column, tag in said if column != WHOLE)
        # A tag on a whole table only sums up its columns' tags, unless none of those has one.
        whole = [(asset, tag) for asset, column, tag in said if column == WHOLE and is_sensitive(tag, classes)]
        self.add([Held(asset, ANY, tag, POSSIBLE) for asset, tag in whole if not self._has_kind_of(asset, tag)])

    def _by_name(self, said: tuple[int, str, str]) -> tuple[str, str, str]:
        return str(self.view.records[said[0]].ref), said[1], said[2]

    def _has_kind_of(self, asset: int, tag: str) -> bool:
        found = (held for tags in self.held.get(asset, {}).values() for held in tags.values() if held.form < POSSIBLE)
        return any(marks(tag, held.tag) or marks(held.tag, tag) for held in found)

    def _upstream(self, assets: Collection[int]) -> set[int]:
        self._hops = defaultdict(list)
        self.view.load(assets)
        depths, hops = walk_hops(self.view, assets, upstream=True)
        for hop in hops:
            self._hops[hop.source].append(hop)
        return set(depths)

    def stop_at(self, asset: int, column: str, tag: str) -> DatedEdit | None:
        """The edit that ends a tag on this column, which is in lower case, or on its whole asset."""
        stops = self._stops.get(asset, {})
        ended = (*stops.get(column, {}).items(), *stops.get(WHOLE, {}).items())
        return next((edit for general, edit in ended if marks(general, tag)), None)

    def add(self, seeds: Iterable[Held]) -> bool:
        """Follows them to the end. Gives whether any was news."""
        frontier = first = self._admitted(seeds)
        while frontier:
            self.news += frontier
            self._load({held.asset for held in frontier} - self.links.keys())
            frontier = self._admitted(self._carry(frontier, self._carriers))
        return bool(first)

    def _admitted(self, offers: Iterable[Held]) -> list[Held]:
        """Those that tell of a new place, or of a fuller form there."""
        admitted, everywhere, stops = [], self.held, self._stops
        for held in offers:
            asset, column, tag = held.asset, held.column.lower(), held.tag.lower()
            if asset in stops and held.before and (stop := self.stop_at(asset, column, tag)):
                self.stopped[asset, column, tag] = stop
            elif (columns := everywhere.get(asset)) is None:
                everywhere[asset] = {column: {tag: held}}
                admitted.append(held)
            elif (tags := columns.get(column)) is None:
                columns[column] = {tag: held}
                admitted.append(held)
            elif (known := tags.get(tag)) is None or held.form < known.form:
                tags[tag] = held
                admitted.append(held)
            elif known.before is None and held.before and _origin(held) is not known:
                self.fed.add((asset, column, tag))
        return admitted

    def _load(self, assets: Collection[int]) -> None:
        if self._hops is None:
            hops = self.view.hops(assets, upstream=False)
        else:
            hops = [hop for asset in assets for hop in self._hops.get(asset, ())]
        links = links_of(hops)
        links.sort(key=lambda link: link[0].target)  # So that equal paths are chosen alike on every store.
        self.links |= {asset: [] for asset in assets}
        for link, known in zip(links, flows_under(self.view, links), strict=True):
            self.links[link[0].source].append((link, known))
        self._carriers |= {asset: _carriers(self.links[asset]) for asset in assets}

    def across(self, link: Link, known: Sequence[Flow] | None, helds: Iterable[Held]) -> list[Held]:
        """What one edge, which need not be current, makes of some of its source's tags by the `known` column edges."""
        if known is None:
            return [Held(link[0].target, ANY, held.tag, max(held.form, POSSIBLE), held) for held in helds]
        return list(self._carry(helds, {link[0].source: _carriers([(link, known)])}))

    def _carry(self, helds: Iterable[Held], by_asset: Mapping[int, _Carriers]) -> Iterator[Held]:
        for held in helds:
            carriers = by_asset[held.asset]
            if held.column == ANY:
                ways: Iterable[tuple[Link, Flow]] = chain.from_iterable(carriers.values())
            elif ANY in carriers:
                ways = (*carriers.get(held.column.lower(), ()), *carriers[ANY])
            else:
                ways = carriers.get(held.column.lower(), ())
            for link, flow in ways:
                target, column, form = link[0].target, flow.target or ANY, held.form
                if flow.aggregated and self._sums(link, flow):
                    form = AGGREGATED
                elif held.column == ANY != flow.source:
                    form = max(form, POSSIBLE)
                elif flow.hashed:
                    form = max(form, HASHED)
                if column == ANY == flow.source:
                    column = self._starred(target, held.column)
                yield Held(target, column, held.tag, form, held)

    def has(self, asset: int, column: str, tag: str) -> bool:
        """Whether that class is known to be there, under this tag or a like one."""
        found = self.held.get(asset, {}).get(column.lower(), {})
        return any(marks(tag, other) or marks(other, tag) for other in found)

    def load_columns(self, assets: Iterable[int]) -> None:
        self._columns |= columns_of(self.view, set(assets).difference(self._columns))

    def columns(self, asset: int) -> ColumnList:
        if asset not in self._columns:
            self.load_columns([asset])
        return self._columns[asset]

    def _starred(self, target: int, column: str) -> str:
        """A star keeps a column's name, unless it fills a table that has other names."""
        known = self.columns(target)
        return column if known.get(column) or not known.complete else ANY

    def _sums(self, link: Link, flow: Flow) -> bool:
        """A producer calls `max` and `collect_list` aggregations too, though single values can be read off them."""
        if any(hop.span.statements for hop in link):
            return True
        column = self.columns(link[0].target).get(flow.target or "")
        return not (_PICKS.search(flow.expression or "") or (column and _NO_NUMBER.search(column.type or "")))

    def _path(self, held: Held) -> tuple[ColumnRef, ...]:
        """Each step keeps its own, for the paths that go on from it."""
        waiting, step = [held], held.before
        while step is not None and not step.path:
            waiting.append(step)
            step = step.before
        path = step.path if step else ()
        for each in reversed(waiting):
            ref = self.view.records[each.asset].ref
            each.path = path = (*path, ColumnRef(ref.namespace, ref.name, each.column))
        return path

    def carried(self, asset: int) -> list[CarriedTag]:
        return [
            CarriedTag(held.column, held.tag, _FORMS[held.form], held.path or self._path(held))
            for _, tags in sorted(self.held.get(asset, {}).items())
            for held in tags.values()
        ]


def _origin(held: Held) -> Held:
    while held.before:
        held = held.before
    return held


def tags_on(view: View, assets: Collection[int], classes: Collection[str] = ()) -> Mapping[int, list[CarriedTag]]:
    """All the tags of these assets' columns, their own and those that they inherit."""
    spread = Spread(view, classes=classes, toward=assets)
    found = {}
    for asset in assets:
        ref = spread.view.records[asset].ref
        standing = [
            CarriedTag(column, tag, "clear", (ColumnRef(ref.namespace, ref.name, column),))
            for column, tags in spread.own[asset].held.items()
            for tag in sorted(tags)
            if column != WHOLE and not flows(tag)
        ]
        found[asset] = [each for each in spread.carried(asset) if each.column != ANY or each.is_inherited] + standing
    return found
