"""Which inputs feed which outputs in one run or declaration, and through which columns."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from upriver.fold.accounts import Account
from upriver.model.analysis import Analysis, Flow, Form, Partitioning, Write
from upriver.model.claims import PARTIAL_WRITES, Side
from upriver.model.facets import LineStart
from upriver.model.graph import Operation, Ref
from upriver.model.names import JOB_NAMESPACE, split_name
from upriver.model.records import IN_USAGE, TEMPORARY, Effect

READER = 0
"""Stands for the output of what is read and feeds nothing, and carries the gaps that belong to no output."""

_OPERATIONS: tuple[Operation, ...] = ("create", "overwrite", "merge", "append", "update", "delete")
_LIFECYCLES: dict[str | None, Operation] = {"CREATE": "create", "OVERWRITE": "overwrite", "TRUNCATE": "overwrite"}
_LIFECYCLES |= {"OVERWRITE_PART": "overwrite"}


class FoundGap(NamedTuple):
    asset: int
    kind: str
    message: str
    location: str | None
    downstream: bool = False
    columns: tuple[str, ...] = ()
    may_read: bool = False
    hook: str | None = None

    def both_ways(self, sources: Iterable[int]) -> list["FoundGap"]:
        """On its asset, and on those whose consumers it may hide."""
        own = [self] if self.asset != READER else []
        return own + [self._replace(asset=source, downstream=True) for source in sources]


@dataclass
class Output:
    effect: Effect = "writes"
    sources: dict[int, set[Flow] | None] = field(default_factory=dict)
    """Column edges by source, or None where they are unknown."""
    inferred: set[int] = field(default_factory=set)
    positional: set[int] = field(default_factory=set)
    partitioning: dict[int, Partitioning | None] = field(default_factory=dict)
    """None where any statement really moves that source's rows."""
    informed: bool = False
    names: set[int] = field(default_factory=set)
    operations: set[Operation] = field(default_factory=set)
    statements: set[str] = field(default_factory=set)
    gaps: set[FoundGap] = field(default_factory=set)
    job: Ref | None = None
    clears: bool = False
    adds: bool = False
    guessed: bool = False
    conditional: bool = False
    untraced: tuple[str, ...] | None = None
    joins: tuple[tuple[int, str, int, str], ...] = ()
    form: Form | None = None
    tends: bool = False
    alters: bool = False

    def feed(self, source: int, flows: Iterable[Flow] | None = None) -> None:
        known = self.sources.get(source)
        self.sources[source] = known if flows is None else {*(known or ()), *flows}

    @property
    def operation(self) -> Operation | None:
        if {"delete", "append"} <= self.operations and "create" not in self.operations:
            return "overwrite"
        return next((operation for operation in _OPERATIONS if operation in self.operations), None)


class _Builder:
    def __init__(
        self,
        account: Account,
        analysis: Analysis,
        asset_of: Callable[[Ref], int],
        columns_of: Callable[[int], tuple[str, ...] | None],
    ) -> None:
        self._account, self._claim, self._analysis = account, account.claim, analysis
        self._asset, self._columns = asset_of, columns_of
        self.outputs: dict[int, Output] = defaultdict(Output)
        self._extraction_failed = bool(self._claim.extraction_error and (analysis.gaps or not analysis.writes))
        self._by_sql: dict[int, bool] = {}
        """The outputs that the SQL writes, and whether it was wholly understood there."""

    def _table(self, table: Ref) -> int:
        return self._asset(self._account.places[table])

    def _output(self, ref: Ref) -> Output:
        output = self.outputs[self._asset(ref)]
        output.names.add(self._account.names[ref])
        return output

    def build(self) -> dict[int, Output]:
        account = self._account
        if self._claim.only_cost:
            return {self._table(write.target): Output("costs") for write in self._analysis.writes}
        self._add_sql()
        for side in (side for side in account.outputs if side.edit is None):  # An edit keeps no asset alive.
            self._add_stated_output(side)
        for ref in account.drops - account.made:
            self.outputs[self._asset(ref)] = drop = Output("drops", names={account.names[ref]})
            unqualified = self._claim.evidence == "observed" and len(split_name(ref.name)) == 1
            drop.guessed = unqualified and ref in map(account.places.get, self._analysis.dropped_if_there)
            drop.conditional = ref in map(account.places.get, self._analysis.conditional_drops)
        renamed = {self._asset(old) for old, _ in account.renames}
        inputs = {self._asset(side.ref) for side in account.inputs if side.lifecycle != "DROP"} - renamed
        read = {self._table(source.table) for source in self._analysis.reads}
        if self._claim.entries is None:
            self._spread(inputs, read)
        else:
            self._keep_only_entries(inputs)
        for target, output in self.outputs.items():
            output.informed |= any(source != target or source in inputs for source in output.sources)
            # What the producer could not work out may be just what this run seems to have stopped reading.
            output.informed &= not self._extraction_failed
        for definition in self._analysis.definitions:
            self.outputs.setdefault(self._table(definition.table), Output("describes", operations={"create"}))
        for consumer in self._claim.consumers:
            output = self._output(consumer.side.ref)
            output.effect, output.job, output.informed = "describes", consumer.job, True
            output.feed(self._asset(consumer.source))
        if account.export:
            self._add_reads(self._output(account.export.ref))
        fed = {source for output in self.outputs.values() for source in output.sources}
        self.outputs[READER] = reader = Output(
            "tests" if self._claim.is_test else "reads", dict.fromkeys(inputs), informed=True
        )
        self._add_reads(reader)
        reader.sources = {source: flows for source, flows in reader.sources.items() if flows or source not in fed}
        if self._claim.is_usage:
            self._add_usage_gaps(reader)
        else:
            self._add_gaps()
        if self._analysis.joins:
            self._add_joins()
        self._add_manner()
        return dict(self.outputs)

    def _add_manner(self) -> None:
        claim, places = self._claim, self._account.places
        for table, form in self._analysis.forms:
            if table in places and (output := self.outputs.get(self._table(table))):
                output.form = form
        if claim.sql:
            alters = self._analysis.only_tends and bool(self._analysis.renames)
        else:
            alters = bool(claim.outputs) and all(side.lifecycle in ("RENAME", "ALTER") for side in claim.outputs)
        for output in self.outputs.values():
            if output.effect == "writes" and not output.sources:
                output.tends, output.alters = self._analysis.only_tends and not alters, alters

    def _add_joins(self) -> None:
        places = self._account.places
        joins = {
            (self._table(join.left), join.left_column, self._table(join.right), join.right_column)
            for join in self._analysis.joins
            if join.left in places and join.right in places
        }
        for target, output in self.outputs.items():
            own = {target, *output.sources}
            output.joins = tuple(sorted(join for join in joins if join[0] in own and join[2] in own))

    def _add_reads(self, output: Output) -> None:
        output.informed = True
        for source in self._analysis.reads:
            output.feed(self._table(source.table), self._placed(source.flows))
        for side in self._account.inputs:
            if side.read_columns:
                output.feed(self._asset(side.ref), [Flow(column, None, "REFERENCE") for column in side.read_columns])

    def _add_usage_gaps(self, reader: Output) -> None:
        """A read that was not understood may use any column of the tables that it names."""
        gaps = [gap for gap in self._analysis.gaps if gap.kind != "unknown-schema"]
        reader.sources |= dict.fromkeys(self._table(table) for gap in gaps for table in gap.tables)
        reader.gaps = {FoundGap(IN_USAGE, gap.kind, gap.message, None) for gap in gaps}
        reader.gaps.update(FoundGap(IN_USAGE, gap.kind, gap.message, None) for gap in self._claim.gaps)

    def _add_sql(self) -> None:
        unlisted = {ref.name.lower() for ref in self._claim.unlisted}
        for write in self._analysis.writes:
            output, target = self._output(self._account.places[write.target]), self._table(write.target)
            self._by_sql[target] = self._by_sql.get(target, True) and write.complete
            if self._account.request and write.target != self._account.request.target:
                output.operations.add(write.operation)
            output.clears |= self._clears(write)
            output.statements.update(filter(None, [write.fingerprint]))
            for source in write.inputs:
                if source.table.name.lower() not in unlisted:
                    asset = self._table(source.table)
                    output.feed(asset, self._placed(source.flows) if source.flows or write.complete else None)
                    output.positional.update([asset] * write.positional)
                    if output.partitioning.setdefault(asset, write.partitioning) != write.partitioning:
                        output.partitioning[asset] = None

    def _line_start(self, line: int | None) -> LineStart:
        starts = self._claim.reading.lines or (LineStart(1, 1),)
        return starts[bisect_right(starts, line or 1, key=lambda start: start.sql_line) - 1]

    def _placed(self, flows: tuple[Flow, ...]) -> Iterable[Flow]:
        """With their lines in the template that the SQL was compiled from."""
        if not self._claim.reading.lines:
            return flows
        placed = []
        for flow in flows:
            start = self._line_start(flow.line)
            placed.append(replace(flow, line=start.line_of(flow.line), file=start.file) if flow.line else flow)
        return placed

    def _clears(self, write: Write) -> bool:
        ref = self._account.places[write.target]
        if self._claim.evidence != "observed" or ref.name.endswith("*"):  # One shard is not the whole.
            return False
        if write.conditional:
            return False
        if write.operation == "create":
            return write.target not in self._analysis.made_if_absent
        return write.operation == "overwrite" or (write.operation == "delete" and not write.inputs)

    def _add_stated_output(self, side: Side) -> None:
        output, target = self._output(side.ref), self._asset(side.ref)
        if self._claim.job is None:
            output.effect = "describes"
            output.informed = side.flows is not None
            if side.schema and side.schema_quality == "complete":
                output.operations.add("create")
        output.adds = side.lifecycle in PARTIAL_WRITES
        if not output.operations and (operation := _LIFECYCLES.get(side.lifecycle)):
            output.operations.add(operation)
        if side.flows and target not in self._by_sql:
            traced = {self._top(side, name).lower() for name in side.traced or ()}
            output.untraced = tuple(column.name for column in side.schema or () if column.name.lower() not in traced)
        from_sql = {source for source, flows in output.sources.items() if flows is not None}
        filled = {(flow.target or "").lower() for flows in output.sources.values() for flow in flows or ()}
        inputs = {self._asset(other.ref): other for other in self._account.inputs}
        # SQL may read a view that only its session knows, and then the producer knows better.
        overruled = self._by_sql.get(target) and from_sql <= {*inputs, target}
        for stated in self._account.stated_flows(side):
            source = self._asset(stated.table)
            flows = [
                replace(
                    f, source=self._top(inputs.get(source), f.source), target=f.target and self._top(side, f.target)
                )
                for f in stated.flows
            ]
            if source not in from_sql and not overruled:
                output.feed(source, flows or None)
            elif not self._by_sql.get(target, True):  # The producer may fill in what the SQL left open.
                flows = [f for f in flows if self._has(source, f.source) and self._has(target, f.target)]
                output.feed(source, [flow for flow in flows if (flow.target or "").lower() not in filled])

    @staticmethod
    def _top(side: Side | None, column: str) -> str:
        """A field of a struct counts as its column."""
        top = column.partition(".")[0]
        names = {known.name for known in side.schema or ()} if side and top != column else set()
        return top if top in names and column not in names else column

    def _has(self, asset: int, column: str | None) -> bool:
        columns = self._columns(asset)
        return column is None or columns is None or column.lower() in map(str.lower, columns)

    def _spread(self, inputs: set[int], read: set[int]) -> None:
        """An input that nothing ties to particular outputs feeds them all."""
        written = {target: output for target, output in self.outputs.items() if output.effect == "writes"}
        tied = {source for output in written.values() for source in output.sources}
        # SQL that was understood has the lineage of an ephemeral model inlined.
        inlined = {self._asset(side.ref) for side in self._account.inputs if side.kind == TEMPORARY}
        for target, output in written.items():
            loose = (
                inputs - inlined if self._by_sql.get(target) else inputs if target in self._by_sql else inputs | read
            )
            if target not in self._by_sql and not output.sources and (withheld := (loose & tied) - {target}):
                message = (
                    "The job's column lineage ties some inputs to other outputs and says nothing of "
                    "this one, which they may feed too. Have its producer send column lineage for every output."
                )
                output.gaps.update(FoundGap(target, "untied-output", message, self._claim.location).both_ways(withheld))
            for source in loose - tied:
                output.feed(source)
                if len(written) > 1:
                    output.inferred.add(source)

    def _keep_only_entries(self, inputs: set[int]) -> None:
        """Explicit lineage is the whole of it. Other evidence may only add columns to its edges."""
        other = {target: output.sources for target, output in self.outputs.items()}
        for output in self.outputs.values():
            output.sources = {}
        for entry in self._claim.entries or ():
            ref = self._account.place(entry.target)
            output, known = self._output(ref), other.get(self._asset(ref), {})
            output.informed = True
            for stated in entry.inputs:
                source = self._asset(self._account.place(stated.table))
                output.feed(source, stated.flows if stated.flows or stated.traced else known.get(source))
        itself = Ref(JOB_NAMESPACE, str(self._claim.job))
        if itself in self._account.names and self._asset(itself) not in self.outputs:
            self._output(itself).sources = dict.fromkeys(inputs)  # What a job reads feeds the job.

    def _add_gaps(self) -> None:
        claim, analysis = self._claim, self._analysis
        stated = [self._asset(side.ref) for side in self._account.outputs]
        targets = [target for target, output in self.outputs.items() if target != READER and output.job is None]
        for gap in analysis.gaps:
            # Only a file's SQL has the file's own line numbers.
            line = gap.line and claim.reading.evidence == "parsed" and self._line_start(gap.line).line_of(gap.line)
            location = f"{claim.location}:{line}" if claim.location and line else claim.location
            named = [self._table(table) for table in gap.tables if table in self._account.places]
            known = [self._table(gap.target)] if gap.target and gap.target in self._account.places else []
            self._attach(FoundGap(READER, gap.kind, gap.message, location, columns=gap.columns), known or stated, named)
        loose = []
        for said in claim.gaps:
            found = FoundGap(READER, said.kind, said.message, said.location or claim.location, hook=said.hook)
            if said.may_read:
                self._attach(found._replace(may_read=True), targets, [self._asset(self._account.place(said.may_read))])
            elif said.awaits is None:
                loose.append(found)
            elif self._columns(awaited := self._asset(self._account.place(said.awaits))) is None:
                self.outputs[READER].gaps |= {found, found._replace(asset=awaited)}  # Any table may be behind it.
        if self._extraction_failed:
            message = f"The job's producer could not work out all of its lineage: {claim.extraction_error}"
            loose.append(FoundGap(READER, "extraction-error", message, claim.location))
        for found in loose:
            self._attach(found, targets, [self._asset(side.ref) for side in self._account.inputs])

    def _attach(self, gap: FoundGap, targets: list[int], sources: list[int]) -> None:
        for target in targets or [READER]:
            gaps = self.outputs.get(target, self.outputs[READER]).gaps
            if target != READER or not sources:
                gaps.add(gap._replace(asset=target))
            gaps.update(gap._replace(asset=source, downstream=True) for source in sources)
            if not targets:  # Any table that it names may be the one that it writes.
                gaps.update(gap._replace(asset=source) for source in sources if gap.kind != "unknown-schema")


def lineage_of(
    account: Account,
    analysis: Analysis,
    asset_of: Callable[[Ref], int],
    columns_of: Callable[[int], tuple[str, ...] | None],
) -> dict[int, Output]:
    """By output asset. `analysis` is of the account's SQL under the schemas of the time, which `columns_of` gives."""
    return _Builder(account, analysis, asset_of, columns_of).build()


def tidy_flows(flows: Iterable[Flow]) -> tuple[Flow, ...]:
    """One edge for each pair of columns and type, and for each filter or join that is spelled out, in a fixed order."""
    merged: dict[tuple[str, str | None, str, str | None], Flow] = {}
    for flow in sorted(
        flows,
        key=lambda f: (
            f.source,
            f.target or "",
            f.type,
            f.line or 0,
            f.subtypes,
            f.expression or "",
            f.cast or "",
            f.hashed,
            f.named,
            f.file or "",
            f.inferred,
        ),
    ):
        pair = flow.source, flow.target, flow.type, flow.expression if flow.type == "INDIRECT" else None
        if (first := merged.get(pair)) is None:
            merged[pair] = flow
        else:
            merged[pair] = replace(
                first,
                subtypes=tuple(sorted({*first.subtypes, *flow.subtypes})),
                hashed=first.hashed and flow.hashed,
                aggregated=first.aggregated and flow.aggregated,
                named=first.named or flow.named,
                inferred=first.inferred and flow.inferred,
                decides_rows=first.decides_rows or flow.decides_rows,
            )
    return tuple(merged.values())
