"""The answers about the graph as a whole: how much of the truth it holds, and what in it is waste."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from upriver.model.answers import Cost
from upriver.model.graph import Answer, Asset, Edge, Ref

Verdict = Literal["unread", "cannot-tell"]


class HistorySpan(Struct):
    """A stretch of time that query history covers in one database."""

    origin: str
    namespace: str | None
    database: str | None
    since: datetime
    until: datetime
    reads: bool
    """It holds plain reads too, and not only writes."""


class Shares(Struct):
    time: datetime
    assets: int
    with_inbound: float | None
    """The share of assets with an edge from another."""
    with_columns: float | None
    """The share of those whose every inbound edge has column lineage."""
    recall: float | None


class EdgeAge(Struct):
    asset: Ref
    last_seen: datetime
    days: float


class Depth(Struct):
    """How many hops lie between a consumer and its sources."""

    asset: Ref
    shortest: int
    longest: int


class Twins(Struct):
    """Two namespaces that hold assets of the same names, and may be one."""

    namespaces: tuple[str, str]
    names: list[str]
    alias: str
    """The line for `[aliases]` in upriver.toml that would join them."""


class Family(Struct):
    """Names that differ only by a number, and keep appearing."""

    kind: Literal["assets", "jobs"]
    names: list[str]
    rule: str
    """The entry for `[fold]` in upriver.toml that would make them one."""


class Drift(Struct):
    """How a lineage file compares with what every other source knows."""

    location: str
    confirmed: int
    """Its edges that some other source has too."""
    stale: list[Edge]
    """Other sources say what feeds their targets, and do not have these."""
    missing: list[Edge]
    """It leaves these out of a table's inputs or consumers, which it lists."""
    unconfirmed: list[Edge]
    """No other source says what feeds their targets."""


class Coverage(Answer, kw_only=True):
    recall: float | None
    observed_pairs: int
    undeclared: list[Edge]
    never_ran: list[Edge]
    orphans: list[Asset]
    shares: Shares
    trend: list[Shares]
    """The same at earlier moments, oldest first."""
    ages: list[EdgeAge]
    """Oldest first."""
    depths: list[Depth]
    gap_counts: dict[str, int]
    twins: list[Twins]
    families: list[Family]
    drift: list[Drift]
    history: list[HistorySpan]


class UnusedAsset(Asset, kw_only=True, gc=False):
    verdict: Verdict
    reason: str
    last_read: datetime | None = None
    """Before the days that count."""
    cost: Cost | None = None
    """Of writing it."""


class UnusedColumns(Struct):
    asset: Ref
    columns: list[str]
    verdict: Verdict
    reason: str


class DeadEnd(Struct):
    """A job whose outputs reach only what is deprecated or unread."""

    job: Ref
    outputs: list[Ref]
    reaches: list[Ref]
    verdict: Verdict
    reason: str
    cost: Cost | None = None


class Repetition(Struct):
    """Jobs that make the same columns from the same inputs in the same way."""

    jobs: list[Ref]
    outputs: list[Ref]
    inputs: list[Ref]
    reason: str
    cost: Cost | None = None


class WorthStoring(Struct):
    """A view, or else a query, that is computed again and again."""

    asset: Ref | None
    sql: str | None
    reason: str
    cost: Cost


class Unused(Answer, kw_only=True):
    days: int
    history: list[HistorySpan]
    assets: list[UnusedAsset]
    columns: list[UnusedColumns]
    jobs: list[DeadEnd]
    repeated: list[Repetition]
    materialize: list[WorthStoring]
