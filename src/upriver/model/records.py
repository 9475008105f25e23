"""What the fold derives from the log, the store keeps, and questions read.

These are stored as arrays, so a field may only be added at the end, with a default.
"""

from enum import IntEnum
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct

from upriver.model.analysis import Form, Partitioning
from upriver.model.facets import DroppedSchema, Execution, StatedGap, TalliedRun
from upriver.model.graph import Evidence, Operation, Ref, RunState
from upriver.model.times import FOREVER

TEMPORARY = "temporary"
"""The kind of a name that is no asset: edges pass through it."""


UNPLACED, IN_USAGE = 0, 1
"""In place of an asset: a gap that could touch any, and one in a plain read, which hides no edge."""


TIE_BITS = 0xFFFFFF
"""Those of a run's key that order it among the runs of the same moment."""


class Outcome(IntEnum):
    OPEN = 0
    SUCCESS = 1
    FAILURE = 2


class Check(Struct, frozen=True, gc=False, omit_defaults=True):
    """The result of one assertion about an asset."""

    assertion: str
    success: bool | None = None
    column: str | None = None
    name: str | None = None
    severity: str | None = None
    actual: str | None = None
    expected: str | None = None


class Portion(Struct, array_like=True, gc=False):
    """What one run read of an asset, or wrote to it."""

    partitions: tuple[str, ...] = ()
    rows: int | None = None
    version: str | None = None
    code_version: str | None = None
    checks: tuple[Check, ...] = ()
    size: int | None = None
    """The rows in the whole asset, where they were counted."""


class Use(Struct, frozen=True, array_like=True, gc=False):
    """One user's executions of a query through one tool, on one day."""

    origin: str
    user: str | None
    tool: str | None
    count: int
    first: int
    last: int
    seconds: float | None = None
    bytes: int | None = None
    cumulative: bool = False
    """It counts from some earlier reset, so it replaces those of earlier days."""


class Task(Struct, frozen=True, array_like=True, gc=False):
    """The Airflow task that a run is an instance of."""

    dag: str
    id: str
    version: str | None = None
    """Airflow's."""
    trigger_rule: str | None = None
    group: str | None = None
    depends_on_past: bool = False
    wait_for_downstream: bool = False


class RunFacts(Struct, array_like=True, gc=False):
    """What varies from one run of a job to the next. Portions are keyed by `keys.name_key`."""

    id: str
    job: Ref | None
    state: RunState = "RUNNING"
    attempt: int = 1
    written: dict[int, Portion] = {}
    code_version: str | None = None
    tool: str | None = None
    parent: str | None = None
    logical_time: int | None = None
    read: dict[int, Portion] = {}
    log_url: str | None = None
    parameters: dict[str, str] = {}
    error: str | None = None
    invocation: str | None = None
    """Two runs of one job with the same invocation are one run, reported by two sources."""
    query_ids: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    execution: Execution | None = None
    uses: tuple[Use, ...] = ()
    task: Task | None = None
    pruned: bool = False
    """Its detail is gone, and so is its id unless a late event has brought that back."""


class Sighting(NamedTuple):
    """One attempt of a run, or one declaration: a moment at which a shape was seen."""

    shape: int
    started: int
    ended: int | None
    seen: int
    outcome: int
    tie: int

    @classmethod
    def of_tick(cls, run: int, shape: int, started: int, ended: int, outcome: int) -> Self:
        return cls(shape, started, ended, ended, outcome, run & TIE_BITS)


class RunRow(NamedTuple):
    id: int
    env: str
    evidence: Evidence
    sighting: Sighting
    facts: RunFacts
    events: tuple[int, ...]
    """The ids in the log of the events that it is the merge of."""


class Tick(NamedTuple):
    """What a prune leaves of an attempt or a declaration, which is all that the graph takes from one."""

    run: int
    shape: int
    started: int
    ended: int
    outcome: int
    state: RunState
    queries: tuple[str, ...]

    @classmethod
    def of_row(cls, row: RunRow) -> Self:
        """It must have ended."""
        shape, started, _, ended, outcome, _ = row.sighting
        return cls(row.id, shape, started, ended, outcome, row.facts.state, row.facts.query_ids)

    @classmethod
    def of_note(cls, shape: int, note: TalliedRun) -> Self:
        run = int.from_bytes(bytes.fromhex(note.run), signed=True)
        outcome = Outcome.SUCCESS if note.succeeded else Outcome.FAILURE
        return cls(run, shape, note.started, note.started + note.took, int(outcome), note.state, note.queries)

    @property
    def note(self) -> TalliedRun:
        run, succeeded = self.run.to_bytes(8, signed=True).hex(), self.outcome == Outcome.SUCCESS
        return TalliedRun(self.started, self.ended - self.started, run, self.state, succeeded, self.queries)

    @property
    def sighting(self) -> Sighting:
        return Sighting.of_tick(*self[:5])


class Seen(Struct, gc=False):
    """A sighting as questions need it."""

    shape: int
    started: int
    ended: int | None
    seen: int
    facts: RunFacts


class Shape(Struct, frozen=True, array_like=True):
    """What a run or declaration said of its job and datasets, less what varies by run: ids of claims, in order."""

    unit: int
    claims: tuple[int, ...]
    statements: tuple[int, ...] = ()
    job: Ref | None = None


class Feed(Struct, frozen=True, array_like=True, gc=False):
    source: int
    first_seen: int
    flows: int = 0
    """The id of its column edges; 0 where they are unknown."""
    inferred: bool = False
    positional: bool = False
    """Its statement matches a star's columns by position."""
    partitioning: Partitioning | None = None


Effect = Literal["writes", "drops", "describes", "reads", "tests", "costs"]
"""`tests` is a read that is no use of the data. `costs` tells only what a write, known from elsewhere, has cost."""


class Span(Struct, frozen=True, array_like=True, gc=False):
    """A stretch of time in which one shape of one job gave one asset these inputs. Readers have the target 0."""

    unit: int
    target: int
    shape: int
    since: int
    until: int
    evidence: Evidence
    job: Ref | None
    effect: Effect
    feeds: tuple[Feed, ...]
    names: tuple[int, ...] = ()
    """The keys of the names by which the job called the target."""
    last_start: int = FOREVER
    """Later sightings of the shape belong to another span."""
    operation: Operation | None = None
    location: str | None = None
    owners: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()
    """Fingerprints. Jobs that write an asset with the same statement are one job."""
    replaces: bool = False
    """It leaves none of the target's earlier rows."""
    first_start: int | None = None
    """Where its run is older than the span: the run built another table, which was renamed to the target."""
    untraced: tuple[str, ...] | None = None
    """Where only the producer gives column lineage: the columns of the target that it is known to leave out."""
    guessed: bool = False
    """It is a DROP IF EXISTS that names no schema, under a search path that is not known."""
    conditional: bool = False
    """It is a drop in a branch that may not have run."""
    documented: bool = False
    """It is from a lineage file."""
    joins: tuple[tuple[int, str, int, str], ...] = ()
    """The columns of its assets that its SQL equates: (asset, column, asset, column)."""
    form: Form | None = None
    """Where its SQL creates the target."""
    tends: bool = False
    """It lists the target as an output, and its SQL only alters, indexes or analyses tables."""
    alters: bool = False
    """It only renames tables, or alters them with no SQL to show how. That may bring rows, as a swap does."""

    @property
    def loads(self) -> bool:
        """Whether running its job again is a way to give the target rows."""
        return self.effect == "writes" and not (self.tends or self.alters)

    @property
    def only_partitions(self) -> bool:
        """So its runs wrote no rows."""
        return self.operation == "append" and bool(self.feeds) and all(feed.partitioning for feed in self.feeds)

    @property
    def ends(self) -> list[int]:
        return [self.target, *(feed.source for feed in self.feeds)]


NoteKind = Literal[
    "schema",
    "alteration",
    "columns",
    "owners",
    "tags",
    "description",
    "properties",
    "contract",
    "edit",
    "foreign_keys",
    "comments",
    "documented",
]
"""A note's kind is stored as its place here, so a new one goes at the end."""


class Note(Struct, frozen=True, array_like=True, gc=False):
    """What one job or source says of an asset from some time on. No value withdraws what it said before."""

    unit: int
    asset: int
    kind: NoteKind
    since: int
    source: str
    value: Any
    rank: int = 0
    """Decides between notes of the same moment."""
    from_sql: bool = False
    restated: bool = False
    """It repeats the job's last note, after another's had displaced it."""


class GapRow(Struct, frozen=True, array_like=True):
    """A gap over a stretch of time. Walks show it on `asset`."""

    unit: int
    env: str
    asset: int
    since: int
    until: int
    kind: str
    message: str
    job: Ref | None
    location: str | None
    downstream: bool = False
    """It hides consumers of the asset, not its inputs."""
    columns: tuple[str, ...] = ()
    """As in `SqlGap`."""
    may_read: bool = False
    """Nothing names the table whose consumers it hides: that is only one which the job may read."""
    hook: str | None = None
    """As in `StatedGap`."""


class Rival(Struct, frozen=True, array_like=True):
    """A partial name that fits several assets; or a client's name for a table that is known under another host."""

    asset: int
    name: Ref
    candidates: tuple[Ref, ...]
    is_twin: bool = False


class AssetRecord(Struct, frozen=True, array_like=True, gc=False):
    id: int
    ref: Ref
    first_seen: int
    kind: str
    earlier_kinds: tuple[tuple[int, str], ...] = ()
    """(until, kind), oldest first."""
    ever_dropped: bool = False
    rivals: tuple[Rival, ...] = ()
    swaps: tuple[int, ...] = ()
    """When another table was renamed into its place."""
    renamed: bool = False
    """Its name has not always stood for it."""

    def kind_at(self, time: int) -> str:
        for until, kind in self.earlier_kinds:
            if time < until:
                return kind
        return self.kind


class Spellings(Struct, frozen=True, array_like=True):
    """All that finds an asset."""

    names: tuple[tuple[Ref, int, int], ...]
    """(name, since, until)"""
    aliases: tuple[str, ...] = ()


class Epoch(Struct, frozen=True, array_like=True):
    since: int
    asset: int
    vacated: int = FOREVER
    """When the asset was renamed to something else."""
    absorbed: bool = False
    """It ended then, by taking the place of another asset."""


class Membership(Struct, frozen=True, array_like=True):
    """The assets that one name has stood for, oldest first."""

    name: int
    leaf: int
    epochs: tuple[Epoch, ...]
    renamed_at: tuple[int, ...] = ()

    def at(self, time: int) -> Epoch:
        return next((epoch for epoch in reversed(self.epochs) if epoch.since <= time), self.epochs[0])


class Mention(Struct, frozen=True, array_like=True):
    """All that one job has said of one name which bears on its identity."""

    unit: int
    name: int
    leaf: int
    env: str
    ref: Ref
    first_seen: int
    trust: int = 0
    """How likely its spelling is to be the database's own."""
    catalog: str | None = None
    """The source key of the catalog that spelled it."""
    kinds: tuple[tuple[int, str], ...] = ()
    aliases: tuple[str, ...] = ()
    links: tuple[tuple[Ref, int], ...] = ()
    """Each with when it was stated."""
    unlinked: int | None = None
    """When it withdrew every link that anyone had stated."""
    renamed_from: tuple[tuple[int, Ref], ...] = ()
    uses: tuple[int, ...] = ()
    """The job's first write to the name after each time that a rename vacated it."""
    related: tuple[int, ...] = ()
    """Leaves of the names that it is linked to, in either direction."""
    link_only: bool = False
    dropped: bool = False
    needs_schema: bool = False
    """The job's SQL is resolved against its schema."""
    states_schema: bool = False
    from_client: bool = False
    made_from: tuple[Ref, ...] = ()
    """Names with the same last part that it is created from, and so cannot stand for."""


class Routine(Struct, frozen=True, array_like=True):
    """A job's definition of a procedure, from some time on; or, with no definition, its call of one."""

    unit: int
    leaf: int
    ref: Ref
    since: int = 0
    definition: str | None = None


class Covered(Struct, frozen=True, array_like=True):
    """A stretch of time that some query history covers in one database."""

    origin: str
    namespace: str | None
    database: str | None
    since: int
    until: int
    reads: bool
    log: bool
    gaps: tuple[StatedGap, ...] = ()
    dropped: tuple[DroppedSchema, ...] = ()
    followed: int = FOREVER
    unfinished: int = FOREVER
    """These two are as in `facets.Window`."""
    handover: int = 0
    """The id under which that is kept among the claims."""
