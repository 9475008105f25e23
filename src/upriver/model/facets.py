"""upriver's own OpenLineage facets, for what the standard has no place for.

They are part of the log's format: a field may be added, but never removed or given another meaning.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from upriver.model.graph import Ref, RunState

DEFAULT_ENV = "prod"


class StatedGap(Struct, frozen=True, omit_defaults=True):
    kind: str
    message: str
    location: str | None = None
    awaits: Ref | None = None
    """The gap is in this asset, and closes once any source gives the asset's columns."""
    may_read: Ref | None = None
    """An asset that the job may read, beside its inputs."""
    hook: str | None = None
    """The version of the dbt hook that was not read. The gap is all that tells of an edit to it."""


class LineStart(Struct, frozen=True, array_like=True):
    """Where a stretch of compiled SQL comes from. It lasts until the next one starts."""

    sql_line: int
    line: int
    """0 where it is not known."""
    file: str = ""
    """Empty for the job's own."""
    steady: bool = False
    """The whole stretch comes from that one line."""

    def line_of(self, sql_line: int) -> int:
        return self.line if self.steady else self.line + sql_line - self.sql_line


class Expected(Struct, frozen=True, array_like=True):
    """An asset or a column that a lineage file takes some other source to know."""

    ref: Ref
    line: int
    column: str | None = None


class Document(Struct, frozen=True, omit_defaults=True):
    """Where in a lineage file something is said, and how much that is meant to cover."""

    line: int
    expected: tuple[Expected, ...] = ()
    lists_inputs: bool = False
    lists_consumers: bool = False
    """These two say that it means to list them all."""


class Reading(Struct, frozen=True, omit_defaults=True):
    """`upriver_reading`: how an event was read. A job facet, or a dataset facet on a dataset event."""

    env: str = DEFAULT_ENV
    source: str = ""
    """The source key. A job or dataset event replaces the last one of its job or dataset from the same source."""
    member: str | None = None
    """The name by which the source's rosters list this job or dataset."""
    evidence: Literal["declared", "parsed", "observed"] = "declared"
    """A run is `emitted` unless this says `observed`."""
    dialect: str | None = None
    """For SQL that names no dialect of its own."""
    namespace: str | None = None
    """Where the tables that the SQL names are."""
    location: str | None = None
    """The file that a person would edit."""
    defines: Ref | None = None
    """The table that the SQL's bare query builds."""
    adds_columns: tuple[str, ...] = ()
    """Columns that the framework adds to those of that query."""
    unreadable: bool = False
    """This reading failed, so the last one's lineage stays, with `gaps`."""
    uncompiled: bool = False
    """This reading has table edges and no SQL, so the last SQL still gives the column lineage, with `gaps`."""
    gaps: tuple[StatedGap, ...] = ()
    database: str | None = None
    """The database of the SQL's `schema.table` names, on a platform whose names have three parts."""
    search_path: tuple[str, ...] = ()
    """The schemas in which its unqualified tables are looked for, in order. It creates them in the first."""
    supplement: bool = False
    """It is from statistics that know no transactions, so it gives edges only where no log covers `database`."""
    lines: tuple[LineStart, ...] = ()
    """Where the SQL was compiled from a template: the places that its lines come from, in order."""
    only: tuple[str, ...] | None = None
    """The last parts of the tables that it writes. The rest of its SQL ran earlier, and only fills temp tables here."""
    temporaries: tuple[str, ...] = ()
    """The tables of a procedure that are temp tables of its caller."""
    nested: bool = False
    """Its SQL is from within a routine, so a name that is no column is one of that routine's variables."""
    from_client: bool = False
    """Its namespaces are from a client's settings, which may spell a server otherwise than the server's own jobs do."""
    lenders: tuple[Ref, ...] = ()
    """Inputs whose rows bear only on the columns that are stated to use them."""
    document: Document | None = None
    shared: bool = False
    """Other members of its source may hold the same job, which lasts while any of them does."""
    placed: bool = False
    """Its source and member are named after where its file lies, so a copy elsewhere has others."""

    @property
    def voice(self) -> str:
        """Who speaks, and so whose next reading replaces this one. Each lineage file of a source speaks for itself."""
        return f"{self.source}:{self.location}" if self.document else self.source


class FlowDetail(Struct, frozen=True, omit_defaults=True):
    """`upriver`, in a transformation of column lineage. A transformation that has it is taken just as it is stated."""

    reference: bool = False
    inferred: bool = False
    starred: bool = False
    cast: str | None = None
    line: int | None = None
    file: str | None = None


class Roster(Struct, frozen=True, omit_defaults=True):
    """`upriver_roster`: a job facet that closes the reading of a whole source.

    Members of that source which start with `prefix`, were read earlier and are not listed here end at its time.
    """

    members: tuple[str, ...] = ()
    prefix: str = ""
    yields: bool = False
    """Another source now speaks for what it leaves out, so that is no loss."""


class ForeignKey(Struct, frozen=True, omit_defaults=True):
    columns: tuple[str, ...]
    table: str
    """The parent's name, which may be partial."""
    references: tuple[str, ...] = ()
    """The parent's columns. With none, its primary key."""
    on_delete: str | None = None
    """`cascade`, or `set null` for any rule that keeps the row."""


class AssetFacts(Struct, frozen=True, omit_defaults=True):
    """`upriver_asset`: a dataset facet."""

    kind: str | None = None
    aliases: tuple[str, ...] = ()
    """Other words that users would type for it, such as a dbt model's name."""
    spelling: Literal["catalog", "code"] | None = None
    """Who spelled the name: the database itself, or the code that creates it."""
    partial_schema: bool = False
    """The `schema` facet beside this one lists only some columns."""
    read_columns: tuple[str, ...] = ()
    """On an input: the columns that the engine says were read."""
    properties: dict[str, Any] = {}
    """Shown as they are: `materialization`, `url`, `maturity`, `freshness` and the like."""
    foreign_keys: tuple[ForeignKey, ...] = ()


Editable = Literal["owners", "description", "tags"]


class Edit(Struct, frozen=True, omit_defaults=True):
    """`upriver_edit`: a dataset facet with one change by a person. It overrules all sources, earlier and later."""

    author: str
    column: str | None = None
    reason: str | None = None
    resets: tuple[Editable, ...] = ()
    """What the sources decide again. This applies first."""
    owners: tuple[str, ...] | None = None
    description: str | None = None
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    """Tags that it does not have of its own, whatever a source says."""
    stopped: tuple[str, ...] = ()
    """Tags that it neither has nor inherits, and so does not pass on."""


class Execution(Struct, frozen=True, omit_defaults=True):
    """`upriver_execution`: a run facet of an observed write."""

    user: str | None = None
    tool: str | None = None
    seconds: float | None = None
    bytes: int | None = None
    """Scanned, or billed."""
    rows: int | None = None
    calls: int | None = None
    """Where it stands for many executions: how many so far. The costs are then their totals."""
    part: bool = False
    """Another run tells of it, as of a temp table's filling. It is no run, whatever a shorter history made of it."""


class Reads(Struct, frozen=True, omit_defaults=True):
    """One user's executions of a query through one tool, as parallel lists. A read is its time and its id."""

    user: str | None = None
    tool: str | None = None
    times: list[int] = []
    """Microseconds since the midnight, in UTC, before the event's time."""
    ids: list[int] = []
    milliseconds: list[int] = []
    """Empty where the history has no durations; likewise `bytes`."""
    bytes: list[int] = []
    total: Execution | None = None
    """In place of the lists, from statistics that only count: the totals as of the event's time."""


class Usage(Struct, frozen=True, omit_defaults=True):
    """`upriver_usage`: a job facet with one day's executions of a query that writes nothing. They merge by union."""

    origin: str
    """The kind of history. Two kinds may tell of the same reads, so their counts are not added together."""
    reads: list[Reads] = []


class DroppedSchema(Struct, frozen=True):
    """A schema that went with all its tables, or a whole database."""

    time: datetime
    database: str | None
    schema: str | None


class Window(Struct, frozen=True, omit_defaults=True):
    """`upriver_window`: a job facet that says which time, up to the event's own, a history covers in one database."""

    origin: str
    since: datetime
    database: str | None = None
    reads: bool = False
    """It holds plain reads too, and not only writes."""
    log: bool = True
    """It tells of single statements, unlike statistics."""
    dropped: tuple[DroppedSchema, ...] = ()
    followed: datetime | None = None
    """Since when connections have been followed without a break, through earlier histories too."""
    unfinished: datetime | None = None
    """When the oldest connection began that still has a temp table or a search path of its own."""
    handover: dict[str, Any] | None = None
    """What the next history needs to know of the connections that are still open."""


class Deploy(Struct, frozen=True):
    """`upriver_deploy`: a job facet that says when some code went live."""

    commit: str
    time: datetime
    author: str | None = None
    link: str | None = None
    message: str | None = None
    jobs: tuple[str, ...] = ()
    """Shell-style patterns for the jobs that it bears on. With none it may bear on any."""


class Prune(Struct, frozen=True, omit_defaults=True):
    """`upriver_prune`: a job facet that says which bodies one step of a prune removed."""

    before: datetime
    """What it took for old."""
    places: tuple[int, ...] = ()
    """Where they are in the log: in turn, how many events to pass over and how many to take."""
    digest: str = ""
    """A hash of their digests, so that in another log it accounts for nothing."""


class TalliedRun(Struct, frozen=True, array_like=True, order=True, gc=False):
    """One attempt of a pruned run, or one pruned declaration. Times are in microseconds."""

    started: Annotated[int, Meta(ge=-62_135_596_800_000_000, le=253_402_300_799_999_999)]
    took: Annotated[int, Meta(ge=-(2**59), le=2**59)]
    run: Annotated[str, Meta(pattern="^[0-9a-f]{16}$", max_length=16)]
    """A hash of its job and id, by which late events find it."""
    state: RunState
    succeeded: bool
    queries: tuple[str, ...] = ()
    """Their ids, which make jobs of different sources one."""


class Tally(Struct, frozen=True):
    """`upriver_tally`: a job facet in the place of pruned runs that all said the same of their job and datasets."""

    sample: Annotated[tuple[Raw, ...], Meta(min_length=1)]
    """The events of one run that said so too. They tell what the others said, and are not a run themselves."""
    runs: Annotated[tuple[TalliedRun, ...], Meta(min_length=1)]
    attempt: Annotated[int, Meta(ge=1)] = 1
    """Which of the sample's."""
    folded: tuple[str, ...] = ()
    """The names that rules made of the sample's. The other runs' own spellings of them are lost."""


class Alias(Struct, frozen=True):
    """Two namespaces, or two names, that mean the same. An empty name stands for the whole namespace."""

    alias: Ref
    target: Ref


class FoldRule(Struct, frozen=True):
    """A regular expression whose matches leave a name; named groups become partitions."""

    pattern: str
    replace: str = ""


class GraphSettings(Struct, frozen=True, omit_defaults=True):
    """`upriver_settings`: a job facet with the settings that shape the graph. The latest acts on all history."""

    aliases: tuple[Alias, ...] = ()
    fold_assets: tuple[FoldRule, ...] = ()
    fold_jobs: tuple[FoldRule, ...] = ()
    keep: tuple[str, ...] = ()
    """Regular expressions for names of assets and jobs that no rule may fold."""
