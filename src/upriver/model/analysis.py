"""What the SQL engine is asked, and what it finds.

A table is a `Ref` with no namespace (unless it is a file or the like), named by `names.join_name` from its parts as
the dialect would store them. Temp tables, table variables and CTEs never appear: lineage passes through them.
"""

from typing import Literal

from msgspec import Struct

from upriver.model.facets import ForeignKey
from upriver.model.graph import Column, ColumnType, Operation, Ref

Partitioning = Literal["to_parent", "to_partition"]
"""Between a PostgreSQL table and its partitions, the database moves rows with no job."""
Form = Literal["table", "dynamic table", "streaming table", "view", "materialized view"]
"""What a table or a view is created as."""


class Request(Struct, frozen=True):
    """A script, with all that its analysis depends on."""

    sql: str
    dialect: str | None = None
    target: Ref | None = None
    """The table that the script's last bare query defines, if the script does not write that table itself."""
    schemas: tuple[tuple[Ref, tuple[str, ...]], ...] = ()
    """Complete column lists, keyed exactly as `Analysis.tables` spells the tables."""
    procedures: tuple[tuple[Ref, str], ...] = ()
    """Definitions of procedures, keyed exactly as `Analysis.calls` spells them."""


class Flow(Struct, frozen=True, array_like=True, gc=False):
    """One column edge between two tables that are named elsewhere."""

    source: str
    """`*` stands for all the columns of a table whose schema is unknown."""
    target: str | None
    """None where the whole table is affected; `*` where the column's name is unknown."""
    type: ColumnType
    subtypes: tuple[str, ...] = ()
    expression: str | None = None
    line: int | None = None
    cast: str | None = None
    hashed: bool = False
    aggregated: bool = False
    named: bool = True
    """False where only a star reaches the source column, so that dropping it would not fail the statement."""
    file: str | None = None
    """Set once `line` has been traced to a template. Empty for the job's own file."""
    inferred: bool = False
    """Only the likeness of the two columns' names tells of it."""
    decides_rows: bool = False
    """The source also decides how many rows there are, as under DISTINCT, and no edge to the whole table says so."""


class Input(Struct, frozen=True, omit_defaults=True):
    table: Ref
    flows: tuple[Flow, ...] = ()
    traced: bool = False
    """In stated lineage: `flows` is empty because no column is used, and not because none is known."""


class Write(Struct, frozen=True):
    """One statement's effect on one table."""

    target: Ref
    operation: Operation
    inputs: tuple[Input, ...] = ()
    """Includes the target where the statement reads it."""
    kind: str | None = None
    """`table`, `view` or `file`, where the statement shows which."""
    line: int | None = None
    fingerprint: str | None = None
    """The same for statements that differ only in values, placeholders, comments, case and spacing."""
    positional: bool = False
    """A star's columns are matched by position, so adding or dropping one fails the statement."""
    complete: bool = True
    """False where a gap may hide some of its column edges."""
    columns: tuple[str, ...] = ()
    """The target's columns that the statement names, so that dropping one fails it even if only constants fill it."""
    conditional: bool = False
    """It lies in a branch or a loop that may not run, or the TRUNCATE before it does."""
    partitioning: Partitioning | None = None
    """It only stands for that tie, and writes no rows."""


class Definition(Struct, frozen=True):
    """The complete schema that a script leaves a table with."""

    table: Ref
    columns: tuple[Column, ...]
    kind: str | None = None
    starred: tuple[Ref, ...] = ()
    """Tables whose given schemas the column list was taken from."""


class Alteration(Struct, frozen=True):
    """A change to a column of a table that the script did not itself create."""

    table: Ref
    action: Literal["add", "drop", "rename", "retype"]
    column: str
    value: str | None = None
    """The type that is added or set, or the new name."""


class Join(Struct, frozen=True):
    """Two columns that a statement equates."""

    left: Ref
    left_column: str
    right: Ref
    right_column: str


class SqlGap(Struct, frozen=True):
    kind: str
    message: str
    line: int | None = None
    target: Ref | None = None
    """The table whose lineage is incomplete, where that is known."""
    tables: tuple[Ref, ...] = ()
    """Other tables that the statement names, whose consumers may be missing."""
    columns: tuple[str, ...] = ()
    """The names that it could not tie to a table. `*` is for columns that are used and cannot be named."""


class Analysis(Struct, frozen=True):
    dialect: str
    """The dialect that was used: the one asked for, or else the one chosen."""
    tables: tuple[Ref, ...] = ()
    """Every lasting table named anywhere in this analysis. It does not depend on the schemas given."""
    writes: tuple[Write, ...] = ()
    reads: tuple[Input, ...] = ()
    """What queries that write nothing read. Their flows' targets are the result's columns."""
    definitions: tuple[Definition, ...] = ()
    alterations: tuple[Alteration, ...] = ()
    renames: tuple[tuple[Ref, Ref], ...] = ()
    """(old, new) for tables that existed before the script. A build-and-swap is a write, not a rename."""
    drops: tuple[Ref, ...] = ()
    """Tables that existed before the script and do not after it."""
    joins: tuple[Join, ...] = ()
    procedures: tuple[tuple[Ref, str], ...] = ()
    """Procedures that the script defines, each with its defining statement."""
    calls: tuple[Ref, ...] = ()
    """Procedures that it calls and does not define."""
    gaps: tuple[SqlGap, ...] = ()
    conditional_drops: tuple[Ref, ...] = ()
    """Those of `drops` that lie in a branch or a loop that may not run."""
    foreign_keys: tuple[tuple[Ref, ForeignKey], ...] = ()
    """Each with the table that has it."""
    comments: tuple[tuple[Ref, str | None, str], ...] = ()
    """(table, column or None, text), as the script leaves them. An empty text removes an earlier comment."""
    forms: tuple[tuple[Ref, Form], ...] = ()
    """Of the tables that the script creates."""
    made_if_absent: tuple[Ref, ...] = ()
    dropped_if_there: tuple[Ref, ...] = ()
    """Like those before, they are named after IF [NOT] EXISTS, so the statement may have done nothing."""
    only_tends: bool = False
    """Every statement only looks after a table, as one that analyses, indexes or alters it does."""
