"""What the store knows of an asset that a contract can be held against. What anyone only declares does not count."""

from collections.abc import Iterator
from typing import NamedTuple

from upriver.model.contracts import Terms, is_contract_job
from upriver.model.records import Check, Note, Portion, Seen, Span
from upriver.model.schemas import Schema, schema_history
from upriver.model.times import DAY, to_micros
from upriver.questions.descriptions import current_notes, describe, properties_of
from upriver.questions.view import View

_EARLIER_CHECKS = 35 * DAY


class Size(NamedTuple):
    time: int
    rows: int
    exact: bool = True


class Reported(NamedTuple):
    time: int
    check: Check
    own: bool
    """It is this contract's, from the last time that it was held against the data."""


class Known(NamedTuple):
    now: int
    dropped: bool = False
    is_view: bool = False
    schema: Schema | None = None
    types: dict[str, str] = {}
    """By the column's name in lower case."""
    last_write: int | None = None
    size: Size | None = None
    reported: tuple[Reported, ...] = ()
    """Oldest first."""

    def still_true(self, time: int) -> bool:
        """A measurement lasts until the next write. Where writes cannot be seen, it lasts a day."""
        written = self.last_write
        return (written is None or written <= time) and (
            self.now - time <= DAY or not (self.is_view or written is None)
        )


def schema_notes(view: View, asset: int) -> list[Note]:
    return [note for note in view.store.edges.notes([asset], ["schema", "alteration"]) if note.since <= view.time]


def typed_history(notes: list[Note]) -> list[Schema]:
    """Without resolved SQL, which knows every column and few types, and would hide those that a producer gives."""
    return schema_history(note for note in notes if note.kind == "alteration" or not note.from_sql)


def types_in(schema: Schema | None) -> dict[str, str]:
    return {str(name).lower(): kind for name, kind, _ in (schema.columns if schema else ()) if kind}


def _portions(view: View, asset: int, seen: Seen) -> Iterator[Portion]:
    portions = [*seen.facts.read.items(), *seen.facts.written.items()]
    members = view.store.assets.memberships(name for name, _ in portions)
    yield from (p for name, p in portions if name in members and members[name].at(seen.started).asset == asset)


def _runs(view: View, asset: int, terms: Terms) -> Iterator[tuple[Span, Seen]]:
    """The latest of each job that touches it. Of contracts' runs, only those that looked at the data."""
    spans = [
        span
        for span in (*view.spans_into([asset]), *view.spans_out_of([asset]))
        if span.evidence == "emitted" or (span.target == asset and (span.evidence == "observed" or not span.feeds))
    ]
    for span, seen in zip(spans, view.sightings(spans), strict=True):
        if seen and span.job == terms.job:
            runs = view.store.runs.between(span.shape, seen.started - _EARLIER_CHECKS, view.time)
            seen = max((r for r in runs if "database" in r.facts.parameters), key=lambda r: r.started, default=None)
        elif is_contract_job(span.job) and seen and "database" not in seen.facts.parameters:
            continue
        if seen and seen.seen <= view.time:
            yield span, seen


def known_of(view: View, asset: int, terms: Terms) -> Known:
    [summary] = describe(view, {asset: None})
    notes = schema_notes(view, asset)
    schema = next((s for s in schema_history(notes)[-1:] if s.names), None)
    typed = next(reversed(typed_history(notes)), None)
    sizes = [
        Size(note.since, rows, exact=False)
        for note in current_notes(view, asset, "properties")
        if isinstance(rows := note.value.get("rows"), int) and rows > 0
    ]
    is_built_whole = properties_of(view, [asset]).get(asset, {}).get("materialization") == "table"
    reported = []
    runs = sorted(_runs(view, asset, terms), key=lambda run: run[1].seen)
    # dbt's events and its artifacts end one write at slightly different times.
    ends = {(span.job, seen.facts.invocation): seen.seen for span, seen in runs if seen.facts.invocation}
    for span, seen in runs:
        for portion in _portions(view, asset, seen):
            # What was found in one partition can breach a contract, and cannot keep it.
            checks = [c for c in portion.checks if c.success is False or (c.success and not portion.partitions)]
            reported += [Reported(seen.seen, check, span.job == terms.job) for check in checks]
            rebuilt = span.target == asset and (span.replaces or is_built_whole) and seen.facts.state == "COMPLETE"
            counted = portion.rows if portion.size is None and rebuilt else portion.size
            time = ends.get((span.job, seen.facts.invocation or ""), seen.seen)
            sizes += [Size(time, counted)] if counted is not None and not portion.partitions else []
    return Known(
        to_micros(view.as_of),
        summary.dropped,
        summary.kind == "view",
        schema,
        types_in(typed) | types_in(schema),
        to_micros(summary.last_write) if summary.last_write else None,
        max(sizes, key=lambda size: (size.exact, size.time), default=None),
        tuple(sorted(reported, key=lambda each: each.time)),
    )
