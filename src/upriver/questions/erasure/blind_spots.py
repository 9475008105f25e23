"""What an erasure plan may be missing."""

from collections.abc import Collection, Iterator

from upriver.model.graph import Gap
from upriver.model.sensitivity import looks_personal
from upriver.questions import gaps
from upriver.questions.documents import mistyped_for
from upriver.questions.erasure.contents import Contents
from upriver.questions.erasure.keys import Keys
from upriver.questions.erasure.naming import is_other_party, stem_of
from upriver.questions.links import only_leads
from upriver.questions.ordering import components

_CLOSED_LATER = ("unknown-schema", "uncompiled", "stale-name", "outdated", "missing-node", "unreadable")
"""A later reading of the same code has told all that these hid."""


def _merged(keys: Keys) -> Iterator[Gap]:
    history = keys.history
    for mark, asset, column in keys.merges():
        message = (
            f"{mark.column} is also filled from {history.name(asset)}.{column}, which the plan leaves out. If that "
            "holds the same subjects, ask about it too. If not, rows of others may have the same value here."
        )
        yield Gap("merged-key", message, history.view.records[mark.asset].ref)
    for (asset, column), sign in keys.mixed.items():
        message = (
            f"{column} {sign}, so it may hold the ids of other things. Add a condition that keeps to the subject's "
            "rows before you delete here."
        )
        yield Gap("merged-key", message, history.view.records[asset].ref)


def _unclear_joins(keys: Keys, holders: Collection[int]) -> Iterator[Gap]:
    """A join that is neither to the subject's own rows nor plainly a lookup."""
    history, said = keys.history, set()
    given: dict[int, list[str]] = {}
    for passage in (passage for asset in keys.marks for passage in history.into[asset]):
        given.setdefault(passage.source, []).extend(flow.source for flow in passage.direct())
    for asset in history.view.by_name(asset for asset in keys.marks if keys.own_marks(asset)):
        for equality in history.equalities[asset]:
            column, other, other_column = equality
            if other in holders or other in said or keys.mark_of(asset, column):
                continue
            if history.is_lookup(equality) and is_other_party(history.name(other), keys.subject):
                continue
            named = [*(each.name for each in history.columns(other).by_name.values()), *given.get(other, ())]
            personal = [name for name in dict.fromkeys(named) if looks_personal(name)]
            is_shared = any(history.is_lookup(each) for each in history.equalities[asset] if each.column == column)
            if personal or (stem_of(column) is not None and not is_shared):
                said.add(other)
                message = (
                    f"It is joined to {history.name(asset)} on {column}"
                    + (f", and has {', '.join(personal[:3])}" if personal else "")
                    + ". The plan leaves it out, as subjects may share its rows. If they do not, ask about its "
                    f"{other_column} too, or state {column} as a dbt `unique_key`."
                )
                yield Gap("unclear-join", message, history.view.records[other].ref)


def _computed_joins(keys: Keys, holders: Collection[int]) -> Iterator[Gap]:
    """A join on an expression, such as a hash of the key, equates no columns. A guessed one is in doubt already."""
    history, said = keys.history, set()
    for asset in history.view.by_name(keys.marks):
        spans = [*history.reads[asset], *(hop.span for passage in history.out_of[asset] for hop in passage.link)]
        for span in (span for span in spans if any(feed.source not in keys.marks for feed in span.feeds)):
            equated = {end for join in history.joins_of(span) for end in (join[:2], join[2:])}
            loose = [end for end in history.joined_columns(span) if end not in equated]
            marks = (keys.mark_of(asset, column) for each, column in loose if each == asset)
            own = next((mark.column for mark in marks if mark and not mark.guessed), None)
            for other, column in loose if own else ():
                if other not in holders and other not in said:
                    said.add(other)
                    message = (
                        f"Its {column} may be joined to {history.name(asset)}.{own}, though not by a plain "
                        f"equality. If its rows are the subject's, ask about its {column} too."
                    )
                    yield Gap("unclear-join", message, history.view.records[other].ref, span.job, span.location)


def _cycles(keys: Keys, holders: Collection[int]) -> Iterator[Gap]:
    history, view = keys.history, keys.history.view
    current = {
        asset: [p.target for p in history.out_of[asset] if any(hop.span.until > view.time for hop in p.link)]
        for asset in holders
    }
    for cycle in (cycle for cycle in components(view.by_name(holders), current) if len(cycle) > 1):
        for passage in (p for asset in cycle for p in history.out_of[asset] if p.target in cycle):
            if passage.target in current[passage.source] and only_leads(passage.link, "to_partition"):
                current[passage.source].remove(passage.target)  # No job runs there.
    for cycle in components(view.by_name(holders), current):
        if len(lasting := view.by_name(set(cycle) - view.temporary)) > 1:
            names = ", ".join(map(history.name, lasting[:5]))
            message = f"{names} feed one another, so no order is safe. Pause their jobs until all are done."
            yield Gap("cycle", message, view.records[lasting[0]].ref)


def _ended(keys: Keys, holders: Collection[int]) -> list[Gap]:
    """SQL that was not understood may have made a copy, even if its job has been mended or removed since."""
    view = keys.history.view
    ended = view.store.edges.ended_gaps(holders, view.time)
    rows = [row for row in ended if row.downstream and row.kind not in _CLOSED_LATER and row.env == view.env]
    return gaps.stored_gaps(view, rows)


def blind_spots(keys: Keys, contents: Contents) -> list[Gap]:
    history, view = keys.history, keys.history.view
    holders = {asset for asset, content in contents.found.items() if content.holds != "aggregate"}
    origins = {asset for asset, marks in keys.marks.items() if any(mark.is_origin for mark in marks.values())}
    onward = [passage.link for asset in holders for passage in history.out_of[asset]]
    # An ephemeral model's SQL is part of its consumers', and so its own edges lead nowhere.
    blind = {id(p): p.link for p in contents.blind if p.target not in view.temporary or history.out_of.get(p.target)}
    return gaps.ordered(
        [
            *gaps.gaps_on(view, origins, holders),
            *gaps.opaque(view, blind.values()),
            *gaps.untraced(view, onward),
            *gaps.unplaced(view),
            *mistyped_for(view, holders),
            *_merged(keys),
            *_unclear_joins(keys, contents.found),
            *_computed_joins(keys, contents.found),
            *_cycles(keys, holders),
            *_ended(keys, holders),
        ]
    )
