"""Puts each class's holders, their readers, the untagged columns and the policies into one answer."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from upriver.model.answers import Reader
from upriver.model.errors import UsageError
from upriver.model.graph import OUTSIDE_KINDS, ColumnRef, Gap
from upriver.model.names import platform_of
from upriver.model.privacy import EndedFlow, Holder, Policy, SensitiveClass, SensitiveData, Stage, UntaggedColumn
from upriver.model.sensitivity import is_sensitive, marks
from upriver.model.tags import CarriedTag
from upriver.model.times import ALWAYS
from upriver.questions.access import visible_to
from upriver.questions.descriptions import properties_of, summaries
from upriver.questions.gaps import gaps_on, ordered, some, unplaced
from upriver.questions.lookup import close_matches, find_asset
from upriver.questions.pii.doubts import UnknownEdges, add_sources
from upriver.questions.pii.old_copies import OldCopies
from upriver.questions.pii.policies import judge
from upriver.questions.pii.untagged import looking_personal
from upriver.questions.tags.flow import ANY, Spread
from upriver.questions.usage import readers, uses_by_unit
from upriver.questions.view import View
from upriver.questions.windows import may_cover

_STAGES = {"enters": 0, "spreads": 1, "leaves": 2}


def stage_of(spread: Spread, asset: int, kind: str, tag: str, *, is_last: bool) -> Stage:
    own = [column for column, tags in spread.held[asset].items() if tag in tags and tags[tag].before is None]
    if any((asset, column, tag) not in spread.fed for column in own):
        return "enters"
    return "leaves" if kind in OUTSIDE_KINDS or (is_last and kind in ("file", "topic")) else "spreads"


def _read_by(view: View, assets: Collection[int]) -> dict[int, list[Reader]]:
    """A query that copies a column has read it too."""
    if not view.windows.all:
        return {}
    spans = view.store.edges.ever_out_of(assets, ALWAYS, view.time)
    spans = [span for span in spans if span.evidence == "observed" and span.effect in ("reads", "writes")]
    return readers(view, spans, uses_by_unit(view, spans))


def _classes(spread: Spread, listed: Collection[int]) -> list[SensitiveClass]:
    view, found = spread.view, dict[str, SensitiveClass]()
    properties, read_by = properties_of(view, listed), _read_by(view, listed)
    for asset, said in summaries(view, dict.fromkeys(view.by_name(listed))).items():
        by_tag: dict[str, list[CarriedTag]] = {}
        for each in spread.carried(asset):
            by_tag.setdefault(each.tag.lower(), []).append(each)
        for tag, columns in by_tag.items():
            names = [each.column for each in columns if each.form != "aggregated"]
            holder = Holder(said.namespace, said.name, said.kind, None, said.owners, said.last_write, columns=columns)
            holder.stage = stage_of(spread, asset, said.kind, tag, is_last=not spread.links[asset])
            holder.depth = min(len(each.path) for each in columns) - 1
            if asset in properties:
                holder.visible_to = visible_to(properties[asset], names)
            if asset in read_by:
                holder.readers = [r for r in read_by[asset] if ANY in names or any(map(r.reads_column, names))]
            found.setdefault(tag, SensitiveClass(columns[0].tag)).holders.append(holder)
    for (asset, column, tag), (time, edit) in sorted(spread.stopped.items(), key=lambda item: item[1].time):
        ref = view.records[asset].ref
        stop = EndedFlow(ColumnRef(ref.namespace, ref.name, edit.column or column), edit.author, time, edit.reason)
        found.get(tag, SensitiveClass(tag)).stops.append(stop)
    for each_class in found.values():
        each_class.holders.sort(key=lambda holder: (_STAGES[holder.stage], holder.depth))
    return [found[tag] for tag in sorted(found)]


def _unknown_audience(view: View, holders: Sequence[Holder]) -> Iterator[Gap]:
    is_table = [h for h in holders if h.kind in ("table", "view") and platform_of(h.namespace, h.name).style == "table"]
    if names := [holder.name for holder in is_table if holder.visible_to is None]:
        yield Gap("no-grants", f"Who can see {some(names)} is not known. Ingest the database's URL to read its grants.")
    logs = {(w.namespace, w.database): w for w in view.windows.all if w.reads}.values()
    if names := [holder.name for holder in is_table if not any(may_cover(window, holder.ref) for window in logs)]:
        yield Gap("no-history", f"Who has read {some(names)} is not known. Ingest query history that holds reads.")


def _misplaced_tags(spread: Spread, assets: Collection[int]) -> Iterator[Gap]:
    """A tag follows an ALTER, but not a column that a rebuild has given another name."""
    tagged = [asset for asset in assets if asset in spread.own]
    spread.load_columns(tagged)
    for asset in tagged:
        known = spread.columns(asset)
        for name in spread.own[asset].held if known.complete else ():
            if name and name.lower() in spread.held[asset] and not (known.get(name) or known.get(name.split(".")[0])):
                close = close_matches(name, [column.name for column in known.by_name.values()])
                advice = f"If it is now {close[0]}, tag that." if close else "If it was renamed, tag its new name."
                message = f"{name} is tagged, and its schema has no such column. {advice}"
                yield Gap("unknown-column", message, spread.view.records[asset].ref)


def _check_tags(spread: Spread, named: Collection[str]) -> None:
    """A gate on a tag that nothing has would pass whatever happened."""
    known = {tag for own in spread.own.values() for tags in own.held.values() for tag in tags}
    for general in named:
        if not any(marks(general, tag) for tag in known):
            notes = spread.view.store.edges.all_notes(["tags"])
            close = close_matches(general, known.union(tag for note in notes for _, tag in note.value or ()))
            hint = f"Did you mean {close[0]}?" if close else f"Tag a column first: upriver tag ASSET.COLUMN {general}"
            raise UsageError(f"Nothing is tagged {general!r}. {hint}")


def _merged(*groups: Sequence[UntaggedColumn]) -> list[UntaggedColumn]:
    by_column = {(each.column.asset, (each.column.column or "").lower()): each for group in groups for each in group}
    return sorted(by_column.values(), key=lambda e: (e.copy_of is not None, e.column.name, e.column.column or ""))


def pii(
    view: View, text: str | None, tags: Sequence[str], policies: Sequence[Policy], classes: Collection[str]
) -> SensitiveData:
    only, column = find_asset(view, text) if text else (None, None)
    if column:
        raise UsageError("Name an asset. Each of its tagged columns is listed, with its path.")
    named = [*tags, *filter(None, (policy.tag for policy in policies))]
    wants_all = not tags or any(policy.tag is None for policy in policies)
    wanted = cache(lambda tag: (wants_all and is_sensitive(tag, classes)) or any(marks(each, tag) for each in named))
    spread = Spread(view, wanted, classes=[*classes, *named])
    _check_tags(spread, named)
    sources = add_sources(spread)
    unknown_edges, old_copies = UnknownEdges(spread), OldCopies(spread)
    unknown_edges.cross()
    while old_copies.add():
        unknown_edges.cross()
    gaps = unknown_edges.gaps()
    walked = spread.view
    listed = [asset for asset in spread.held if only in (None, asset) and not walked.is_dropped(asset)]
    answer = SensitiveData(as_of=view.as_of, asset=None if only is None else view.records[only].ref)
    answer.classes = _classes(spread, listed)
    if answer.asset:
        sources = [each for each in sources if each.column.asset == answer.asset]
    if wants_all:
        view.adopt(view.store.assets.all(view.env) if only is None else ())
        assets = {only} if only is not None else {a for a, r in view.records.items() if r.first_seen <= view.time}
        answer.untagged = looking_personal(view, spread, assets - view.temporary)
    answer.untagged = _merged(answer.untagged, sources)
    for policy in policies:
        judge(view, answer, policy)
    gaps += gaps_on(walked, listed if only is None else [only], spread.held if only is None else ())
    gaps += _unknown_audience(view, [holder for each in answer.classes for holder in each.holders])
    answer.gaps = ordered([*answer.gaps, *gaps, *_misplaced_tags(spread, listed), *unplaced(view)])
    return answer
