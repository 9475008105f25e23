"""What would break if this column, this asset or this job changed?"""

from upriver.model.errors import UsageError
from upriver.model.impact import CHANGE_KINDS, ChangeKind, Impact, ImpactSettings
from upriver.questions.descriptions import describe
from upriver.questions.gaps import not_yet_known, stored_gaps, unknown_column
from upriver.questions.impact.report import work_out
from upriver.questions.impact.seeds import UNNAMED, Seed
from upriver.questions.impact.terrain import Layer, Terrain
from upriver.questions.impact.ties import RecentView, writers_of
from upriver.questions.lookup import find_asset, find_job
from upriver.questions.view import View
from upriver.questions.walks import known_column


def _recent(view: View, settings: ImpactSettings) -> RecentView:
    return RecentView(view.store, view.env, view.asked_as_of, settings.recent_days)


def _seed(terrain: Terrain, view: View, asset: int, column: str | None, change: ChangeKind, to: str | None) -> Seed:
    columns, name = terrain.columns(asset), view.records[asset].ref.name
    if to and change not in ("rename", "retype"):
        raise UsageError("--to gives a new name or type, so it goes with --change rename or --change retype.")
    if change == "retype" and column is None:
        raise UsageError(f"Say which column of {name} gets another type, as ASSET.COLUMN or with --column.")
    taken = column if change == "add" else to if change == "rename" and column else None
    if taken and columns.get(taken) and (change == "add" or taken.lower() != (column or "").lower()):
        raise UsageError(f"{name} has a column named {taken} already. Choose another name.")
    if change == "add":
        return Seed(asset, "add", column or UNNAMED)
    if column and not columns.get(column):
        terrain.trace([asset])
        named = (flow.source for tie in terrain.ties[asset] for flow in tie.flows or ())
        column = next((n for n in named if n.lower() == (column or "").lower()), None) or known_column(
            view, asset, column
        )
    known = columns.get(column) if column else None
    return Seed(asset, change, known.name if known else column, to, known.type if known else None)


def impact_of_asset(
    view: View, text: str, column: str | None, change: ChangeKind, to: str | None, settings: ImpactSettings
) -> Impact:
    if change not in CHANGE_KINDS:
        raise UsageError(f"{change!r} is no kind of change. Choose one of: {', '.join(CHANGE_KINDS)}.")
    asset, column = find_asset(view, text, column)
    terrain = Terrain([Layer(_recent(view, settings))])
    seed = _seed(terrain, view, asset, column, change, to)
    [said] = describe(view, {asset: 0})
    column = None if seed.column == UNNAMED else seed.column
    answer = Impact(as_of=view.as_of, asset=said.ref, column=column, change=change, to=to, owners=said.owners)
    answer.gaps += not_yet_known(view, asset)
    terrain.trace([asset])
    is_used = any(flow.source.lower() == seed.key for tie in terrain.ties[asset] for flow in tie.flows or ())
    if column and change != "add" and not is_used and not terrain.columns(asset).get(column):
        answer.gaps.append(unknown_column(said.ref, column))
    work_out(answer, terrain, [seed], settings, listing="never")
    return answer


def impact_of_job(view: View, text: str, settings: ImpactSettings) -> Impact:
    """An output that other jobs write too only loses this one's rows."""
    units, names = find_job(view, text)
    recent = _recent(view, settings)
    spans = [span for span in view.store.edges.of_units(units, view.time) if span.job in names and span.target]
    outputs = recent.lasting({span.target for span in spans if span.effect in ("writes", "describes")})
    seeds = []
    for asset in sorted(outputs):
        writers = [tie for tie in writers_of(recent, asset) if any(hop.span.loads for hop in tie.hops)]
        is_shared = any(all(hop.span.job not in names for hop in tie.hops) for tie in writers)
        seeds.append(Seed(asset, "values" if is_shared else "orphan"))
    owners = tuple(dict.fromkeys(owner for span in spans for owner in span.owners))
    answer = Impact(as_of=view.as_of, job=names[0], owners=owners)
    answer.gaps += stored_gaps(view, view.store.edges.gaps_of_units(units, view.time))
    work_out(answer, Terrain([Layer(recent)]), seeds, settings, listing="always")
    return answer
