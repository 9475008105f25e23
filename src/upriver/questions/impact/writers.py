"""What a change to a table means for the jobs that write it."""

from collections.abc import Iterator

from upriver.model.analysis import Write
from upriver.model.impact import CodeEdit
from upriver.questions.column_edges import flows_of, place_of, stored_flows
from upriver.questions.impact.rehearsal import BY_POSITION, Rehearsal, Shapes, rehearsals
from upriver.questions.impact.seeds import Seed
from upriver.questions.impact.terrain import Terrain
from upriver.questions.impact.ties import Tie

_DEFINES = "defines it"
_FILLS_DEFAULTS = ("postgres", "redshift")
"""There an INSERT may give fewer values than the table has columns."""


def _fault(rehearsal: Rehearsal, write: Write, seed: Seed) -> str | None:
    if seed.column is None and seed.removes_name:
        return "writes it"
    flows = [flow for source in write.inputs for flow in source.flows]
    named = [*write.columns, *(f.source for s in write.inputs if s.table == write.target for f in s.flows if f.named)]
    if seed.key in map(str.lower, named):
        return f"writes {seed.column}" if seed.removes_name or seed.changes_family else None
    if write.columns or write.operation in ("update", "delete"):
        return None
    if seed.changes_family and any(f.type == "DIRECT" and (f.target or "").lower() == seed.key for f in flows):
        return f"writes {seed.column}"
    starred = [flow for flow in flows if not flow.named and flow.type == "DIRECT"]
    if starred and not write.positional and all(flow.source != "*" for flow in starred):
        by_name = any(flow.source.lower() == seed.key for flow in starred)
        return f"writes {seed.column}" if by_name and seed.removes_name else None
    if not seed.moves_columns:
        return None
    if write.positional and all("*" not in (flow.source, flow.target) for flow in flows):
        return rehearsal.fault()
    is_short = seed.change == "add" and rehearsal.before.dialect in _FILLS_DEFAULTS and not starred
    return None if is_short else BY_POSITION


def _places(tie: Tie, column: str) -> tuple[str, ...]:
    """Where its code fills the column."""
    view, units = tie.view, {hop.span.unit for hop in tie.hops}
    hops = [hop for hop in view.hops([tie.hops[0].target], upstream=True) if hop.span.unit in units]
    stored = stored_flows(view, hops)
    found = {
        (flow.line, place)
        for hop in hops
        for flow in flows_of(hop, stored) or ()
        if (flow.target or "").lower() == column and (place := place_of(hop.span, flow)) != hop.span.location and place
    }
    return tuple(place for _, place in sorted(found)[:1]) or tuple(filter(None, [tie.location]))


def _leaves_out(tie: Tie, seed: Seed) -> bool:
    """Its own account of its output lacks the column."""
    sides = [side for hop in tie.hops for side in tie.view.claim(hop.span).outputs]
    complete = [side.schema for side in sides if side.schema and side.schema_quality == "complete"]
    return bool(seed.column and complete) and all(c.name.lower() != seed.key for cs in complete for c in cs)


def _edit(terrain: Terrain, tie: Tie, seed: Seed, shapes: Shapes) -> tuple[str, bool] | None:
    """Why a writer must change, and whether it would fail."""
    tried = [r for r in rehearsals(terrain, tie, shapes) if r.writes(r.before) or r.defines()]
    is_model = any(hop.span.job and hop.span.job.namespace == "dbt" for hop in tie.hops) and not tried
    if is_model or any(r.defines() for r in tried) or all(hop.span.effect == "describes" for hop in tie.hops):
        is_code = any(hop.span.evidence != "observed" for hop in tie.hops)
        return (_DEFINES, False) if is_code else None
    if tried:
        faults = (_fault(r, w, seed) for r in tried for w in r.writes(r.before) if not w.partitioning)
        return next(((fault, True) for fault in faults if fault), None)
    if not any(tie.claims()) and all(hop.span.alters for hop in tie.hops):
        return None  # It renamed or altered the table once.
    if terrain.ahead and terrain.ahead.view.store is tie.view.store:
        return None  # Between two times of one store, the change has been made, and most likely by this job.
    if seed.change == "add" or not _leaves_out(tie, seed):
        return "writes it, and its code is not known", seed.removes_name
    return None


def writer_edits(terrain: Terrain, seed: Seed, shapes: Shapes) -> Iterator[CodeEdit]:
    for tie in terrain.writers(seed.asset):
        if not tie.rewritten and (found := _edit(terrain, tie, seed, shapes)):
            reason, fails = found
            asset, places = terrain.ref(seed.asset), _places(tie, seed.key)
            yield CodeEdit(
                "defines" if reason == _DEFINES else "writes", tie.job, asset, reason, places, tie.owners, fails
            )
