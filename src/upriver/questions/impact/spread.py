"""Follows changes downstream, column by column, to what breaks, what changes and what cannot be ruled out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from upriver.model.analysis import Flow
from upriver.model.graph import BI_KINDS
from upriver.model.names import split_name
from upriver.questions.impact.lending import lent_fields, lent_onward
from upriver.questions.impact.rehearsal import captured, fault_of, keeps_names, mentions
from upriver.questions.impact.seeds import Seed
from upriver.questions.impact.stars import fate_of
from upriver.questions.impact.terrain import Terrain
from upriver.questions.impact.ties import ABOUT_COLUMNS, READER, Tie
from upriver.questions.links import only_leads

_TABLES = ("table", "view", "file", "topic")
_COPIED = ("IDENTITY",)


class Step(Struct, frozen=True):
    """How the change came to a column or, with no column, to an asset."""

    asset: int
    column: str | None
    tie: Tie | None = None
    before: "Step | None" = None


class Failure(NamedTuple):
    step: Step
    reason: str
    seed: Seed | None = None
    """The change to the tie's source that it fails on."""
    stops: bool = True
    """False where only some fields of a BI tool's dataset fail, and the rest go on working."""
    needs_edit: bool = True


class News(Struct, gc=False):
    """What has reached an asset. Columns are in lower case."""

    values: dict[str, Step] = {}
    shapes: dict[str, Seed] = {}
    """Columns that are dropped, added, renamed or retyped. Each is in `values` too."""
    rows: Step | None = None
    gone: Seed | None = None
    errs: Step | None = None
    """It is in a BI tool and shows only an error, as then does all that is built on it there."""


class Reach(News, gc=False):
    depth: int = 0
    first: Step | None = None
    """The first step to it from another asset."""
    failures: list[Failure] = []
    doubt: Step | None = None
    may_break: bool = False


def is_copy(flow: Flow) -> bool:
    return flow.type == "DIRECT" and flow.subtypes in (_COPIED, ()) and not flow.expression


def is_starred(flow: Flow) -> bool:
    """A star brings the column through under its own name."""
    return not flow.named and flow.type == "DIRECT" and flow.source.lower() == (flow.target or "").lower()


def fails_on(flow: Flow, seed: Seed) -> str | None:
    if not flow.named or flow.source == "*":
        return None
    if seed.removes_name:
        return f"names {seed.column}"
    if seed.changes_family and flow.type != "REFERENCE" and not (is_copy(flow) or flow.cast):
        return f"uses {seed.column} as {seed.was}"
    return None


def is_in_doubt(tie: Tie, columns: Collection[str]) -> bool:
    """Whether a gap may hide its use of these columns."""
    if any(doubt.kind not in ABOUT_COLUMNS for doubt in tie.doubts) or "*" in columns or not tie.hops:
        return True
    known = {flow.source.lower() for flow in tie.flows or ()}
    return any(mentions(claim.sql, name) for _, claim in tie.claims() for name in columns if name not in known)


class Spread:
    """`failing` has the jobs that are known to fail for other reasons than a name, with those reasons."""

    def __init__(self, terrain: Terrain, seeds: Sequence[Seed], failing: Mapping[Tie, str]) -> None:
        self._terrain, self.failing = terrain, failing
        self.reached: dict[int, Reach] = {}
        self._news: dict[int, News] = {}
        self._depth = 0
        self._mendable: set[Seed] = set()
        """Broken fields that an edit further up brings back."""
        for seed in seeds:
            self._plant(seed)
        while self._news:
            news, self._news = self._news, {}
            self._depth += 1
            terrain.expand(news)
            terrain.trace([asset for asset, new in news.items() if new.values])
            for asset, new in news.items():
                for tie in terrain.ties[asset]:
                    if tie.target != READER:
                        self._cross(tie, new)
                        if new.errs:
                            self._pass_error(tie, new.errs)

    def shapes(self, asset: int) -> Mapping[str, Seed]:
        return self.reached[asset].shapes if asset in self.reached else {}

    def add_fault(self, tie: Tie, reason: str) -> None:
        """For a job that fails by itself, whatever else changes."""
        if tie.target not in self.reached or not self.reached[tie.target].failures:
            self._depth = 0
            self._fail(Step(tie.target, None, tie, Step(tie.source, None)), reason, None)

    def _plant(self, seed: Seed) -> None:
        step = Step(seed.asset, seed.column)
        reach = self._reach(step)
        if seed.change == "unknown":
            reach.doubt, reach.may_break = step, True
        elif seed.change == "orphan":
            reach.failures.append(Failure(step, "nothing else writes it"))
        elif seed.change == "reorder":
            self._reshape(step, seed)
        elif seed.column is None and seed.removes_name:
            reach.gone = self._new(seed.asset).gone = seed
            if seed.change == "drop":  # Its columns go with it, and are followed as any dropped column's values are.
                reach.values["*"] = self._new(seed.asset).values["*"] = step
        elif seed.change == "values":
            self._change(step)
        else:
            self._reshape(step, seed)

    def _reach(self, step: Step) -> Reach:
        reach = self.reached.get(step.asset)
        if reach is None:
            reach = self.reached[step.asset] = Reach(depth=self._depth)
        if reach.first is None and step.tie and step.tie.source != step.asset:
            reach.first, reach.depth = step, reach.depth or self._depth
        return reach

    def _new(self, asset: int) -> News:
        news = self._news.get(asset)
        if news is None:
            news = self._news[asset] = News()
        return news

    def _change(self, step: Step) -> None:
        reach = self._reach(step)
        if step.column is None:
            if reach.rows is None:
                reach.rows = self._new(step.asset).rows = step
        elif (key := step.column.lower()) not in reach.values:
            reach.values[key] = self._new(step.asset).values[key] = step

    def _reshape(self, step: Step, seed: Seed) -> None:
        reach = self._reach(step)
        if seed.key not in reach.shapes:
            news = self._new(step.asset)
            reach.shapes[seed.key] = news.shapes[seed.key] = seed
            news.values[seed.key] = reach.values.setdefault(seed.key, step)

    def _fail(self, step: Step, reason: str, seed: Seed | None, *, stops: bool = True, needs_edit: bool = True) -> None:
        failures = self._reach(step).failures
        if not any(known.step.tie is step.tie and known.seed == seed for known in failures):
            failures.append(Failure(step, reason, seed, stops, needs_edit))

    def _err(self, step: Step) -> None:
        if (reach := self._reach(step)).errs is None:
            reach.errs = self._new(step.asset).errs = step

    def _pass_error(self, tie: Tie, before: Step) -> None:
        if tie.may_not_read:
            self._suspect(Step(tie.target, None, tie, before), may_break=True)
        elif fields := lent_fields(self._terrain, tie):
            step = Step(tie.target, None, tie, before)
            if not self._reach(step).failures:
                self._fail(
                    step, f"is built on {self._terrain.ref(tie.source).name}", None, stops=False, needs_edit=False
                )
            for field in fields:
                self._mendable.add(lost := Seed(tie.target, "drop", field))
                self._reshape(Step(tie.target, field, tie, before), lost)
        elif tie.target != tie.source and self._terrain.kind(tie.target) in BI_KINDS:
            step = Step(tie.target, None, tie, before)
            if not any(failure.step.tie is tie for failure in self._reach(step).failures):
                self._fail(step, f"is built on {self._terrain.ref(tie.source).name}", None, needs_edit=False)
            self._err(step)

    def _fails_by_field(self, tie: Tie) -> bool:
        """A BI tool writes a query for each chart, from just the fields that it shows."""
        return self._terrain.kind(tie.target) in BI_KINDS and not any(tie.claims())

    def _break_fields(self, tie: Tie, seed: Seed, before: Step, failed: Sequence[tuple[Flow, str]]) -> None:
        kind, (first, reason) = self._terrain.kind(tie.target), failed[0]
        whole = {flow.type for flow, _ in failed if flow.target is None}
        step = Step(tie.target, first.target, tie, before)
        if tie.source != tie.target or not self._reach(step).failures:
            needs_edit = kind != "dashboard" and seed not in self._mendable
            self._fail(step, reason, seed, stops=bool(whole) or kind == "chart", needs_edit=needs_edit)
        if kind == "chart" or whole == {"INDIRECT"}:  # An import that fails keeps its old rows.
            self._err(step)
        self._lose(tie, before, failed, is_mendable=seed.change != "drop" or seed in self._mendable)

    def _break_query(self, tie: Tie, before: Step, failed: Sequence[tuple[Flow, str]]) -> None:
        """What is built on custom SQL breaks as it would on the tool's own fields and filters."""
        if any(flow.target is None and flow.type == "INDIRECT" for flow, _ in failed):
            self._err(Step(tie.target, None, tie, before))
        self._lose(tie, before, failed, is_mendable=True)

    def _lose(self, tie: Tie, before: Step, failed: Sequence[tuple[Flow, str]], *, is_mendable: bool) -> None:
        for field in dict.fromkeys(flow.target for flow, _ in failed if flow.target):
            lost = Seed(tie.target, "drop", field)
            self._mendable.update([lost] * is_mendable)
            self._reshape(Step(tie.target, field, tie, before), lost)

    def _doubt(self, tie: Tie, new: News) -> None:
        seeds = new.shapes.values()
        harmless = {seed.key for seed in seeds if seed.change in ("add", "reorder")}
        # A dashboard picks its columns by name, so it takes no notice of a new one.
        if new.values.keys() <= harmless and self._terrain.kind(tie.target) not in _TABLES:
            return
        self._suspect(Step(tie.target, None, tie, next(iter(new.values.values()))), may_break=bool(seeds))

    def _suspect(self, step: Step, *, may_break: bool) -> None:
        reach = self._reach(step)
        reach.doubt = reach.doubt or step
        reach.may_break |= may_break

    def _follows(self, tie: Tie, seed: Seed) -> bool:
        """Its new code has given up a table's old name."""
        if seed.change != "rename" or not tie.rewritten:
            return False
        view, own = next(self._terrain.homes(seed.asset))
        old = split_name(view.records[own].ref.name)[-1]
        return not any(mentions(claim.sql, old) for _, claim in tie.claims())

    def _cross(self, tie: Tie, new: News) -> None:
        target, values = tie.target, new.values
        if new.gone and target != tie.source and not self._follows(tie, new.gone):
            step = Step(target, None, tie, Step(tie.source, None))
            if tie.may_not_read:
                self._suspect(step, may_break=True)
            elif only_leads(tie.hops, "to_parent"):
                self._change(step)
            else:
                self._fail(step, f"reads {self._terrain.ref(tie.source).name}", new.gone)
        if new.rows and tie.may_not_feed:
            self._suspect(Step(target, None, tie, new.rows), may_break=False)
        elif new.rows:
            fields: Sequence[str | None] = lent_fields(self._terrain, tie)
            for field in fields or [None]:
                self._change(Step(target, field, tie, new.rows))
        if not values:
            return
        if tie.flows is None or (tie.doubts and is_in_doubt(tie, values)):
            self._doubt(tie, new)
        if new.shapes:
            self._cross_shapes(tie, new)
            values = {k: step for k, step in values.items() if k not in new.shapes or new.shapes[k].change != "add"}
            values.pop("", None)
        anything = values.get("*")
        for flow in tie.flows or ():
            source = flow.source
            if source == "*":
                same_names = flow.target == "*" and not tie.positional
                for step in values.values():
                    self._change(Step(target, step.column if same_names else flow.target, tie, step))
            elif (before := values.get(source.lower(), anything)) and flow.type != "REFERENCE":
                self._change(Step(target, flow.target, tie, before))
            if flow.decides_rows:
                cause = next(iter(values.values()), None) if source == "*" else values.get(source.lower(), anything)
                if cause:
                    self._change(Step(target, None, tie, cause))

    def _cross_shapes(self, tie: Tie, new: News) -> None:
        flows = tie.flows or ()
        is_told = tie.rewritten and self._terrain.columns_ahead(tie.target).complete
        for key, seed in new.shapes.items():
            before = new.values[key]
            own = [flow for flow in flows if flow.source == "*" or flow.source.lower() == key]
            failed = [(flow, why) for flow in own if (why := fails_on(flow, seed))]
            if failed and self._fails_by_field(tie):
                self._break_fields(tie, seed, before, failed)
            elif failed and tie.source != tie.target:
                self._fail(Step(tie.target, failed[0][0].target, tie, before), failed[0][1], seed)
                if self._terrain.kind(tie.target) in BI_KINDS:
                    self._break_query(tie, before, failed)
            elif tie in self.failing and (seed.moves_columns or seed.new_name):
                self._fail(Step(tie.target, None, tie, before), self.failing[tie], seed)
            elif seed.change == "add" and not is_told:
                self._cross_added(tie, seed, before, flows)
            elif not is_told and tie.source != tie.target:
                for flow in own:
                    if is_starred(flow) or (seed.change == "retype" and is_copy(flow) and flow.target):
                        self._pass(tie, seed, seed.column if flow.target == "*" else flow.target, before)
            for target in () if failed or tie in self.failing else captured(self._terrain, tie, seed):
                self._change(Step(tie.target, target, tie, before))

    def _cross_added(self, tie: Tie, seed: Seed, before: Step, flows: Iterable[Flow]) -> None:
        """A new column goes wherever a star takes the others."""
        starred = [flow for flow in flows if not flow.named]
        if any(map(is_starred, starred)) and tie.source != tie.target:
            self._pass(tie, seed, seed.column, before)
        for target in dict.fromkeys(flow.target for flow in starred if not is_copy(flow) and flow.target != "*"):
            self._change(Step(tie.target, target, tie, before))
        if any(flow.decides_rows for flow in starred):
            self._change(Step(tie.target, None, tie, before))

    def _pass(self, tie: Tie, seed: Seed, column: str | None, before: Step) -> None:
        step, passed = Step(tie.target, column, tie, before), seed._replace(asset=tie.target, column=column)
        if passed.key in self.shapes(tie.target):
            self._reach(step)
            return
        if seed.change == "rename" and tie.positional and keeps_names(self._terrain, tie, seed):
            return
        fate = fate_of(self._terrain, tie, passed)
        if fate.failure:
            self._fail(step, fate.failure, seed)
        elif fate.passes:
            self._reshape(step, passed)


def spread(terrain: Terrain, seeds: Sequence[Seed]) -> Spread:
    """Whether a star fails depends on all its inputs together, so that is judged once they are known, and then the
    change is followed again, stopping at those that do.
    """
    failing: dict[Tie, str] = {}
    judged: set[tuple[Tie, frozenset[Seed]]] = set()
    while True:
        found = Spread(terrain, seeds, failing)
        broken = {failure.step.tie for reach in found.reached.values() for failure in reach.failures}
        inputs: dict[int, set[Seed]] = {}
        suspects = []
        for asset, reach in found.reached.items():
            for tie in terrain.ties[asset] if reach.shapes else ():
                if tie.target not in (READER, asset) and tie not in broken and tie.flows is not None:
                    inputs.setdefault(tie.target, set()).update(reach.shapes.values())
                    suspects += [] if (tie.rewritten and not tie.was_positional) or tie in failing else [tie]
        fresh = [tie for tie in suspects if (tie, frozenset(inputs[tie.target])) not in judged]
        judged.update((tie, frozenset(inputs[tie.target])) for tie in fresh)
        faults = {tie: fault for tie in fresh if (fault := fault_of(terrain, tie, found.shapes))}
        if not faults:
            return found
        failing |= faults


def behind(
    terrain: Terrain, starts: Mapping[int, tuple[Step, int]], *, surely: bool = False
) -> dict[int, tuple[Step, int]]:
    """Every asset downstream of these, whatever its columns, each with the way to it and its depth.

    Only what a BI tool builds without joining the view on the way is left out. With `surely`, so is what only
    may read them.
    """
    found: dict[int, tuple[Step, int]] = {}
    frontier: list[tuple[int, tuple[Step, int], list[Tie] | None]] = [(a, way, None) for a, way in starts.items()]
    whole, lent = set(starts), set[Tie]()
    while frontier:
        terrain.expand([asset for asset, *_ in frontier])
        following = []
        for asset, (step, depth), only in frontier:
            ties = terrain.ties[asset] if only is None else only
            may_lend = bool(ties) and terrain.kind(asset) == "bi_dataset"
            for tie in ties:
                target = tie.target
                if target in (READER, asset) or (target in found and target in whole) or tie in lent:
                    continue
                if surely and tie.may_not_read:
                    continue
                way = Step(target, None, tie, step), depth + 1
                found.setdefault(target, way)
                if target not in whole:
                    onward = lent_onward(terrain, tie) if may_lend else None
                    if onward is None:
                        whole.add(target)
                    else:
                        lent.add(tie)
                    following.append((target, way, onward))
        frontier = following
    return found
