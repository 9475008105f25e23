"""Turns a job's history into dated edges and gaps."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from upriver.fold.lineage import READER, FoundGap, tidy_flows
from upriver.fold.steps import History, Lane, Step
from upriver.fold.timeline import Beat, stretches
from upriver.fold.variants import Variant, Variants
from upriver.model.analysis import Flow
from upriver.model.graph import Ref
from upriver.model.keys import key
from upriver.model.records import Feed, GapRow, Span
from upriver.model.times import FOREVER, format_time, to_datetime

_Said = tuple[Variant, int]
"""A variant, and its shape."""
_OUTDATED = "Its SQL can no longer be read, so this is the lineage of the last version that could. Mend the SQL."


@dataclass
class Derived:
    spans: list[Span] = field(default_factory=list)
    gaps: list[GapRow] = field(default_factory=list)
    flows: dict[int, tuple[Flow, ...]] = field(default_factory=dict)

    def flows_id(self, flows: set[Flow] | None) -> int:
        if flows is None:
            return 0
        tidy = tidy_flows(flows)
        self.flows[found := key(tidy)] = tidy
        return found


def _replaces_whole_job(step: Step) -> bool:
    """A declaration does, unless it is a bare event that names no data, such as one that only adds an owner."""
    claim = step.account.claim
    return not (claim.is_run or claim.is_usage) and bool(claim.source or (claim.job and step.account.names))


class _LaneSpans:
    def __init__(self, derived: Derived, history: History, lane: Lane, variants: Variants) -> None:
        self._derived, self._history, self._lane, self._variants = derived, history, lane, variants
        self._ran_at: dict[tuple[Variant, int, int], int] = {}

    def _gap(self, said: _Said, gap: FoundGap, since: int, until: int, job: Ref | None = None) -> None:
        unit, env, job = self._history.unit, said[0].account.env, job or self._history.jobs[said[1]]
        row = GapRow(unit=unit, env=env, since=since, until=until, job=job, **gap._asdict())
        self._derived.gaps += [row] if since < until else []

    def _beats(self) -> dict[tuple[int, bool], list[Beat[_Said]]]:
        """By output, and by whether they drop it: a drop neither ends a write here nor is ended by one."""
        steps = list(self._variants.along(self._lane))
        expiries, replaced = [], FOREVER
        for step, _, _ in reversed(steps):
            expiries.append(min(step.expires, replaced))
            if _replaces_whole_job(step):
                replaced = step.start
        beats: dict[tuple[int, bool], list[Beat[_Said]]] = defaultdict(list)
        for (step, variant, kept), expires in zip(steps, reversed(expiries), strict=True):
            if step.ran_at is not None:
                self._ran_at[variant, step.shape, step.start] = step.ran_at
            for target, output in variant.outputs.items():
                if step.ran_at is None or output.effect != "drops":
                    end = min(expires, variant.absorbed.get(target, FOREVER))
                    beat = Beat((variant, step.shape), step.start, step.success, output.informed, end, output.adds)
                    beats[target, output.effect == "drops"].append(beat)
            for target, said in kept.items():
                beats[target, False].append(Beat(said, step.start, step.success, True, expires))
                gap = FoundGap(target, "outdated", _OUTDATED, step.account.claim.location)
                for seen in gap.both_ways(said[0].outputs[target].sources):
                    self._gap((variant, step.shape), seen, step.start, expires)
        return beats

    def _add_stale_names(self, said: _Said, target: int, since: int, until: int) -> None:
        """For each input that the job calls by a name which a rename has taken from it."""
        variant, account = said[0], said[0].account
        for ref, name in account.names.items():
            epoch = variant.epoch(ref)
            if epoch.vacated < until and epoch.asset in variant.outputs[target].sources and ref not in account.made:
                later = (
                    e for e in self._variants.members[name].epochs if e.since > epoch.since and e.asset == epoch.asset
                )
                back = next((e.since for e in later), FOREVER)
                renamed = format_time(to_datetime(epoch.vacated))
                message = f"The job still reads {ref.name}, which was renamed on {renamed}. Have it use the new name."
                for gap in FoundGap(target, "stale-name", message, account.claim.location).both_ways([epoch.asset]):
                    self._gap(said, gap, max(since, epoch.vacated), min(until, back))

    def _span(self, said: _Said, target: int, since: int, until: int, first_seen: dict[int, int]) -> Span:
        variant, shape = said
        output, claim = variant.outputs[target], variant.account.claim
        feeds = tuple(
            Feed(
                source,
                first_seen.setdefault(source, since),
                self._derived.flows_id(flows),
                source in output.inferred,
                source in output.positional,
                output.partitioning.get(source),
            )
            for source, flows in sorted(output.sources.items())
        )
        job = output.job or self._history.jobs[shape]
        return Span(
            *(self._history.unit, target, shape, since, until, self._lane.evidence, job, output.effect, feeds),
            names=tuple(sorted(output.names)),
            last_start=variant.until if variant.until == FOREVER else variant.until - 1,
            operation=output.operation,
            location=None if output.job else claim.location,
            owners=() if output.job else claim.owners or (),
            statements=tuple(sorted(output.statements)),
            replaces=output.clears and target not in output.sources,
            first_start=self._ran_at.get((variant, shape, since)),
            untraced=output.untraced,
            guessed=output.guessed,
            conditional=output.conditional,
            documented=claim.reading.document is not None,
            joins=output.joins,
            form=output.form,
            tends=output.tends,
            alters=output.alters,
        )

    def _unparsed(self, since: int, until: int) -> Iterator[tuple[int, int]]:
        """The parts of that time in which no file gave the job's SQL."""
        steps = (step for lane in self._history.lanes if lane.evidence == "parsed" for step in lane.steps)
        for start, end in sorted((step.start, step.expires) for step in steps if step.account.claim.sql):
            yield since, min(start, until)
            since = max(since, end)
        yield since, until

    def add(self) -> None:
        for (target, _), beats in self._beats().items():
            first_seen: dict[int, int] = {}
            for said, since, until in stretches(beats):
                output = said[0].outputs[target]
                if target != READER or output.sources:
                    self._derived.spans.append(self._span(said, target, since, until, first_seen))
                for gap in output.gaps:
                    for start, end in self._unparsed(since, until) if gap.kind == "uncompiled" else [(since, until)]:
                        self._gap(said, gap, start, end, output.job)
                if said[0].renamed:
                    self._add_stale_names(said, target, since, until)


def add_spans(derived: Derived, history: History, lane: Lane, variants: Variants) -> None:
    _LaneSpans(derived, history, lane, variants).add()


def steady_state(history: History, variants: Variants) -> tuple[int, int] | None:
    """(shape, horizon), if one more success in that shape after that time would change nothing."""
    steps = [lane.steps[-1] for lane in history.lanes]
    last = max(steps, key=lambda step: step.start, default=None)
    if last is None or last.success is None or last.expires != FOREVER or last.account.renames:
        return None
    if last.account.request and last.account.request.procedures:  # The next run may call a newer definition.
        return None
    if last.account.claim.job is None and any(side.links is not None for side in last.account.sides):
        return None
    return (last.shape, last.success) if variants.at(last.account, last.start).until == FOREVER else None
