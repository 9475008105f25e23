"""One side of a diff: what its graph says of each asset, under the ids of the old side."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from upriver.model.claims import Claim
from upriver.model.graph import Ref
from upriver.model.keys import name_key
from upriver.model.names import split_name
from upriver.model.profiles import ColumnList
from upriver.model.records import GapRow, Span
from upriver.model.times import FOREVER
from upriver.questions.descriptions import columns_of, properties_of
from upriver.questions.impact.ties import RecentView
from upriver.questions.scripts import claims_of

_CODE = ("declared", "parsed")
_MERGING = ("unique_key", "incremental_strategy", "snapshot_strategy", "event_time", "batch_size")


class Code(NamedTuple):
    """What tells one version of a job from another."""

    job: Ref | None
    sql: str | None
    version: str | None = None
    """Only where there is no SQL."""


@dataclass
class Built:
    spans: list[Span] = field(default_factory=list)
    """Of each job that builds it: its code, or else its runs. A source has none."""
    inputs: set[int] = field(default_factory=set)

    @property
    def writes(self) -> list[Span]:
        """Without what only declares its columns."""
        return [span for span in self.spans if span.effect == "writes" or span.feeds]

    @property
    def is_declared(self) -> bool:
        return len(self.writes) < len(self.spans)

    @property
    def statements(self) -> set[str]:
        return {statement for span in self.spans for statement in span.statements}


class Side(NamedTuple):
    view: RecentView
    scope: Mapping[str, str] | None = None
    """Where a store is compared with files: by their source keys, how the names of those begin."""
    jobs: Collection[Ref] | None = None
    """For files: all of theirs, whether or not the view needs them."""


class Version:
    """A store with a scope is narrowed to the jobs in it or, if it has none, to those that build the `rivals`."""

    def __init__(self, side: Side, ids: Mapping[int, int], rivals: Collection[int] = ()) -> None:
        self.view, self.ids, self.scope, self.is_store = side.view, ids, side.scope, side.jobs is None
        view = side.view
        known = [own for own in view.records.keys() - view.temporary if view.records[own].first_seen <= view.time]
        self.own = {ids.get(own, own): own for own in known}
        self.jobs = set(side.jobs or ())
        self._columns: dict[int, ColumnList] = {}
        self._files: list[Claim] | None = None
        self.built = self._find_built([own for own in known if not view.is_dropped(own)], rivals)
        self._by_leaf: dict[str, list[tuple[tuple[str, ...], int]]] = defaultdict(list)
        for asset, own in self.own.items():
            parts = split_name(view.records[own].ref.name.lower())
            self._by_leaf[parts[-1]].append((parts, asset))

    def has_in_scope(self, claim: Claim) -> bool:
        prefix = (self.scope or {}).get(claim.reading.source if claim.source else "")
        return prefix is not None and (claim.reading.member or "").startswith(prefix)

    def _find_built(self, present: list[int], rivals: Collection[int]) -> dict[int, Built]:
        view, built = self.view, {own: Built() for own in present if self.scope is None}
        spans = [span for span in view.spans_into(present) if span.effect in ("writes", "describes")]
        if self.scope is not None:
            view.load_claims(spans)
            own = [span for span in spans if self.has_in_scope(view.claim(span))]
            spans = own or [span for span in spans if self.ids.get(span.target, span.target) in rivals]
        coded = {span.target for span in spans if span.evidence in _CODE and span.job}
        spans = [span for span in spans if span.evidence in _CODE or span.target not in coded]
        for span in spans:
            built.setdefault(span.target, Built()).spans += [span] * bool(span.job or span.feeds)
        kept = {(span.unit, span.shape, span.target) for span in spans}
        for hop in view.hops(list(built), upstream=True):
            if (hop.span.unit, hop.span.shape, hop.target) in kept:
                built[hop.target].inputs.add(self.ids.get(hop.source, hop.source))
        return {self.ids.get(own, own): found for own, found in built.items()}

    def is_made(self, asset: int) -> bool:
        """Its code here creates it, so it lasts only as long as that code."""
        spans = self.built[asset].spans if asset in self.built else []
        return any(span.job and span.evidence in _CODE and span.operation in (None, "create") for span in spans)

    @property
    def outputs(self) -> set[int]:
        return {asset for asset, found in self.built.items() if found.spans}

    def load_columns(self, assets: Collection[int]) -> None:
        found = columns_of(self.view, [self.own[a] for a in assets if a in self.own and a not in self._columns])
        self._columns |= {self.ids.get(own, own): columns for own, columns in found.items()}

    def merging(self, assets: Collection[int]) -> dict[int, dict[str, str]]:
        """The settings by which dbt joins each one's new rows to its old, where it has any."""
        found = {}
        for own, properties in properties_of(self.view, [self.own[asset] for asset in assets]).items():
            if "dbt_id" in properties and properties.get("materialization") in ("incremental", "snapshot"):
                values = {name: value for name in _MERGING if (value := properties.get(name))}
                found[self.ids.get(own, own)] = {
                    name: ", ".join(sorted(map(str, value if isinstance(value, list | tuple) else [value]))).lower()
                    for name, value in values.items()
                }
        return found

    def materializations(self, assets: Collection[int]) -> dict[int, str]:
        """Of those that dbt builds."""
        return {
            self.ids.get(own, own): str(properties["materialization"]).replace("_", " ")
            for own, properties in properties_of(self.view, [self.own[asset] for asset in assets]).items()
            if "dbt_id" in properties and properties.get("materialization")
        }

    def form(self, asset: int) -> str | None:
        """What its SQL last creates it as, which tells a view from a materialized one."""
        spans = sorted(self.built[asset].spans, key=lambda span: (span.since, span.location or ""))
        form = next((span.form for span in reversed(spans) if span.form), "")
        return form if form.endswith(self.kind(asset)) else None

    def name_then(self, asset: int) -> str:
        """An asset is shown by its last name, which a rename may have given it since."""
        view, record = self.view, self.view.records[self.own[asset]]
        assets = view.store.assets
        names = {name_key(view.env, ref): ref.name for ref, _, _ in assets.spellings([record.id])[record.id].names}
        left = [
            (epoch.vacated, -len(names[name]), names[name])
            for name, member in assets.memberships(names).items()
            for epoch in member.epochs
            if epoch.asset == record.id and view.time < epoch.vacated < FOREVER
        ]
        return min(left)[2] if left else record.ref.name

    def ref(self, asset: int) -> Ref:
        return self.view.records[self.own[asset]].ref

    def kind(self, asset: int) -> str:
        return self.view.records[self.own[asset]].kind_at(self.view.time)

    def columns(self, asset: int) -> ColumnList:
        if asset not in self._columns:
            self.load_columns([asset])
        return self._columns.get(asset, ColumnList({}, False))

    def shapes(self, asset: int) -> set[tuple[int, int]]:
        """Where these are equal, so is its code."""
        return {(span.unit, span.shape) for span in self.built[asset].spans}

    def files(self) -> list[Claim]:
        """Those that build nothing too. A store has none."""
        if self._files is None:
            runs, env = self.view.store.runs, self.view.env
            units = set() if self.is_store else {unit for unit, job in runs.jobs(env) if job.namespace != "dbt"}
            self._files = list(claims_of(self.view, units, runs.shapes(units)).values())
        return self._files

    def code(self, span: Span) -> Code:
        if sql := self.view.claim(span).sql:
            return Code(span.job, sql)
        [seen] = self.view.sightings([span])
        return Code(span.job, None, seen.facts.code_version if seen else None)

    def tells_columns(self, span: Span) -> bool:
        """By its SQL or, as a seed's header does, by a complete list."""
        claim = self.view.claim(span)
        return bool(claim.sql) or any(side.schema and side.schema_quality == "complete" for side in claim.outputs)

    def find(self, name: tuple[str, ...], among: Collection[int]) -> int | None:
        """The asset that a name in SQL means. One of `among` wins."""
        fitting = [a for parts, a in self._by_leaf.get(name[-1], ()) if parts[-len(name) :] == name[-len(parts) :]]
        fitting = [asset for asset in fitting if asset in among] or fitting
        return fitting[0] if len(fitting) == 1 else None

    def in_schema(self, schema: tuple[str, ...]) -> set[int]:
        named = (item for items in self._by_leaf.values() for item in items)
        return {asset for parts, asset in named if parts[:-1][-len(schema) :] == schema}

    def gaps(self, asset: int) -> list[GapRow]:
        rows = self.view.store.edges.gaps([self.own[asset]], self.view.time) if asset in self.own else []
        return [row for row in rows if not row.downstream]

    def location(self, asset: int) -> str | None:
        spans = self.built[asset].spans if asset in self.built else []
        return min((span.location for span in spans if span.location), default=None)
