"""Tells of many assets at once what their nodes in a graph show."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec.structs import astuple

from upriver.model.answers import AssetTrust
from upriver.model.graph import Column, Ref
from upriver.model.keys import word_key
from upriver.model.page import Card, Cards, Inflow, Sensitivity
from upriver.model.sensitivity import is_sensitive
from upriver.questions.column_edges import column_edges, flows_under, strands_of
from upriver.questions.descriptions import columns_of, labels_of, summaries
from upriver.questions.gaps import gaps_on, ordered
from upriver.questions.health.report import health_of
from upriver.questions.links import is_opaque, links_of
from upriver.questions.pii.doubts import UnknownEdges
from upriver.questions.pii.report import stage_of
from upriver.questions.provenance import nearest_upstream
from upriver.questions.tags.flow import ANY, POSSIBLE, Held, Spread
from upriver.questions.view import View

Detail = Literal["counts", "columns", "marks"]

_MOST_TYPED = 200
"""More than that are the members of groups, whose edges are not drawn."""


def assets_named(view: View, refs: Iterable[Ref]) -> set[int]:
    """A name that is no longer an asset's is left out."""
    wanted = set(refs)
    view.load(found := view.store.assets.with_words({word_key(view.env, ref.name) for ref in wanted}))
    fitting = sorted((a for a in found if view.records[a].ref in wanted), key=lambda a: -view.records[a].first_seen)
    latest: dict[Ref, int] = {}
    if len(fitting) > len({view.records[asset].ref for asset in fitting}):  # Of two, it is the one that has it then.
        spelled = view.store.assets.spellings(fitting)
        held = {(a, ref.name) for a in fitting for ref, since, until in spelled[a].names if since <= view.time < until}
        fitting.sort(key=lambda asset: (asset, view.records[asset].ref.name) not in held)
    for asset in sorted(fitting, key=lambda asset: view.records[asset].first_seen > view.time):
        latest.setdefault(view.records[asset].ref, asset)
    return set(latest.values())


def _add_counts(view: View, cards: Mapping[int, Card]) -> None:
    for source, target in {(hop.source, hop.target) for hop in view.hops(cards, upstream=True)}:
        cards[target].inputs += source != target
    for source, target in {(hop.source, hop.target) for hop in view.hops(cards, upstream=False)}:
        cards[source].consumers += source != target
    for asset, labels in labels_of(view, cards).items():
        cards[asset].labels = sorted(labels)


def _add_columns(view: View, cards: Mapping[int, Card]) -> None:
    """Where its schema is not known, an asset has the columns that its edges name."""
    for asset, known in columns_of(view, cards).items():
        columns = dict(known.by_name)
        for upstream in () if known.complete else (True, False):
            for flows in flows_under(view, links_of(view.hops([asset], upstream=upstream))):
                for name in ((flow.target if upstream else flow.source) or ANY for flow in flows or ()):
                    if not known.get(name):
                        columns.setdefault(name.lower(), Column(name))
        cards[asset].columns = [column for column in columns.values() if column.name != ANY]


def _add_inflows(view: View, cards: Mapping[int, Card], *, with_types: bool) -> None:
    links = links_of(hop for hop in view.hops(cards, upstream=True) if hop.source in cards and hop.source != hop.target)
    inflows: dict[tuple[Ref, Ref], Inflow] = {}
    for link in links:
        source, card = cards[link[0].source].ref, cards[link[0].target]
        if (source, card.ref) not in inflows:
            card.inflows.append(inflows.setdefault((source, card.ref), Inflow(source, True)))
        inflows[source, card.ref].has_columns &= not is_opaque(link)
    if with_types:
        for edge in column_edges(view, [strand for strands in strands_of(view, links) for strand in strands or ()]):
            is_carried = edge.cast is not None or edge.subtypes == ("IDENTITY",)  # A formula has a type of its own.
            inflows[edge.source.asset, edge.target.asset].retyped += [edge] * (edge.type_changed and is_carried)


def _add_sensitivity(view: View, cards: Mapping[int, Card], classes: Collection[str]) -> None:
    spread = Spread(view, lambda tag: is_sensitive(tag, classes), classes=classes, toward=cards)
    UnknownEdges(spread).cross()
    for asset in cards.keys() & spread.held.keys():
        by_tag: dict[str, list[Held]] = defaultdict(list)
        for tags in spread.held[asset].values():
            for tag, held in tags.items():
                by_tag[tag] += [held] * (held.form <= POSSIBLE)
        card = cards[asset]
        card.sensitive = [
            Sensitivity(
                tag,
                stage_of(spread, asset, card.kind, tag, is_last=not card.consumers),
                sorted(each.column for each in found),
                any(each.form < POSSIBLE for each in found),
            )
            for tag, found in sorted(by_tag.items())
            if found
        ]


def cards_of(view: View, refs: Iterable[Ref], detail: Detail, classes: Collection[str]) -> Cards:
    assets = assets_named(view, refs)
    cards = {a: Card(*astuple(said)) for a, said in summaries(view, dict.fromkeys(view.by_name(assets))).items()}
    answer = Cards(as_of=view.as_of, cards=list(cards.values()))
    _add_counts(view, cards)
    _add_inflows(view, cards, with_types=detail == "marks" and len(cards) <= _MOST_TYPED)
    if detail == "columns":
        _add_columns(view, cards)
    if detail == "marks":
        answer.gaps = ordered(gaps_on(view, assets, assets))
        _add_sensitivity(view, cards, classes)
        judged, gaps = nearest_upstream(view, assets)
        answer.gaps += gaps
        for asset, health in health_of(view, assets, judged).items():
            cards[asset].trust = AssetTrust(health.state, health.trust, health.reason, health.source)
    return answer
