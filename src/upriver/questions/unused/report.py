"""Finds assets, columns and jobs that nothing needs. Where reads were not seen, it says that it cannot tell."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import asdict

from upriver.model.answers import Cost
from upriver.model.coverage import DeadEnd, Unused, UnusedAsset, UnusedColumns
from upriver.model.graph import Ref
from upriver.model.times import to_datetime
from upriver.questions.coverage.depths import CONSUMER_KINDS
from upriver.questions.coverage.report import all_gaps
from upriver.questions.descriptions import columns_of, labels_of, summaries
from upriver.questions.documents import mistyped_for
from upriver.questions.gaps import ordered
from upriver.questions.links import job_of
from upriver.questions.renames import renames_in
from upriver.questions.unused.activity import Activity
from upriver.questions.unused.recomputed import worth_storing
from upriver.questions.unused.repeated import repetitions
from upriver.questions.view import View

_LISTED_ENDS = 20


def _dearest(cost: Cost | None) -> tuple[float, int]:
    return (-(cost.seconds or 0), -(cost.bytes or 0)) if cost else (0, 0)


def _assets(activity: Activity, stored: Collection[int]) -> list[UnusedAsset]:
    view = activity.view
    idle = view.by_name(a for a in stored if a not in activity.read and not activity.consumers.get(a))
    found = []
    for asset, summary in summaries(view, dict.fromkeys(idle)).items():
        (verdict, reason), last = activity.watch(asset), activity.last_read.get(asset)
        last_read, cost = None if last is None else to_datetime(last), activity.cost_of_writing([asset])
        found.append(UnusedAsset(**asdict(summary), verdict=verdict, reason=reason, last_read=last_read, cost=cost))
    return sorted(found, key=lambda asset: (asset.verdict != "unread", _dearest(asset.cost)))


def _columns(activity: Activity, stored: Collection[int]) -> Iterator[UnusedColumns]:
    view = activity.view
    used = [asset for asset in view.by_name(stored) if asset in activity.read or activity.consumers.get(asset)]
    flows = view.store.edges.flows({feed.flows for asset in used for feed in activity.feeds[asset]})
    for asset, known in columns_of(view, used).items():
        feeds = activity.feeds[asset]
        named = {flow.source.lower() for feed in feeds for flow in flows.get(feed.flows, ())}
        for _, old, new in renames_in(view.store.edges.notes([asset], ["alteration"]), view.time):
            named.update([new.lower()] if old.lower() in named else ())
        idle = [column.name for column in known.by_name.values() if column.name.lower() not in named]
        # A use whose columns are unknown may need any of them.
        if idle and "*" not in named and all(feed.flows for feed in feeds):
            yield UnusedColumns(view.records[asset].ref, idle, *activity.watch(asset))


def _feeding(activity: Activity, wanted: set[int]) -> set[int]:
    """These assets, and all that feed them."""
    inputs = defaultdict(set)
    for source, targets in activity.consumers.items():
        for target in targets:
            inputs[target].add(source)
    reached, frontier = set(wanted), wanted
    while frontier := {source for target in frontier for source in inputs[target]} - reached:
        reached |= frontier
    return reached


def _ends(activity: Activity, outputs: set[int]) -> set[int]:
    reached, frontier = set(outputs), outputs
    while frontier := {target for source in frontier for target in activity.consumers.get(source, ())} - reached:
        reached |= frontier
    return {asset for asset in reached if not activity.consumers.get(asset)} or reached


def _dead_ends(activity: Activity, kinds: Mapping[int, str]) -> list[DeadEnd]:
    view = activity.view
    current = {asset for asset, labels in labels_of(view, activity.assets).items() if "deprecated" not in labels}
    needed = _feeding(activity, {a for a in current if a in activity.read or kinds[a] in CONSUMER_KINDS})
    unwatched = _feeding(activity, {a for a in current - needed if activity.watch(a)[0] == "cannot-tell"})
    outputs: dict[Ref, set[int]] = defaultdict(set)
    for link in activity.links:
        if (job := job_of(link)) and any(hop.span.effect == "writes" for hop in link):
            # A person's statements have nothing to do with each other, and are not a job to stop.
            outputs[job].update([link[0].target] if job.namespace != "history" else ())
    found = []
    for job, written in outputs.items():
        if written and written.isdisjoint(needed):
            ends = _ends(activity, written)
            old, unsure = len(ends - current), not written.isdisjoint(unwatched)
            counts = {"deprecated": old, "that nothing known reads": len(ends) - old}
            reason = " and ".join(f"{number} {what}" for what, number in counts.items() if number)
            found.append(
                DeadEnd(
                    job,
                    [view.records[asset].ref for asset in view.by_name(written)],
                    [view.records[asset].ref for asset in view.by_name(ends)[:_LISTED_ENDS]],
                    "cannot-tell" if unsure else "unread",
                    f"the assets that it ends in are {reason}"
                    + ("; not all their reads can be seen" if unsure else ""),
                    activity.cost_of_writing(written),
                )
            )
    return sorted(found, key=lambda end: (end.verdict != "unread", _dearest(end.cost), str(end.job)))


def unused(view: View, days: int) -> Unused:
    activity = Activity(view, days)
    gaps = ordered([*all_gaps(view, activity.assets), *mistyped_for(view, activity.assets)])
    activity.doubt(gaps)
    kinds = {asset: view.records[asset].kind_at(view.time) for asset in activity.assets}
    stored = [asset for asset, kind in kinds.items() if kind not in CONSUMER_KINDS and not view.is_dropped(asset)]
    return Unused(
        as_of=view.as_of,
        days=days,
        history=activity.history,
        assets=_assets(activity, stored),
        columns=sorted(_columns(activity, stored), key=lambda columns: columns.verdict != "unread"),
        jobs=_dead_ends(activity, kinds),
        repeated=sorted(repetitions(activity), key=lambda repetition: _dearest(repetition.cost)),
        materialize=sorted(worth_storing(activity), key=lambda item: (_dearest(item.cost), -item.cost.executions)),
        gaps=gaps,
    )
