"""Tables, and the values and relations that are made from their columns."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct
from sqlglot import exp

from upriver.model.analysis import Form
from upriver.model.graph import Ref
from upriver.sql.query.effects import COMPUTED, COPIED, LOOSE, MOVED, READ, SAME_NAME, chain
from upriver.sql.text.lexer import Fragment

STAR = "*"
ROWS = ""
COLUMNS = "\0"

Origin = tuple["Table", str]
"""A column of a table: STAR for those that are not known, and ROWS for the table as such."""
Flows = dict[Origin, int]
"""The effect that each origin has."""


class Doubt(NamedTuple):
    """A gap whose target is not known yet."""

    kind: str
    message: str
    line: int
    tables: tuple["Table", ...] = ()
    columns: tuple[str, ...] = ()
    """Those that it is about. Its message may have COLUMNS where all with the same cause will be named."""


class Table(Struct, eq=False):
    """One table, from its creation to its drop, whatever it is called on the way."""

    ref: Ref
    columns: Mapping[str, str] | None = None
    """Its columns' names, in order, keyed as `column` looks them up. None if they are not known."""
    kind: str | None = None
    form: Form | None = None
    created: bool = False
    dropped: bool = False
    guarded: bool = False
    """The statement that made it under this name, or that dropped it, has IF [NOT] EXISTS."""
    written: bool = False
    scratch: bool = False
    """Its definition lasts, but its rows end with the session."""
    external: bool = False
    """It is a catalog or has no known name, so that no edge leads to or from it."""
    content: "Content | None" = None
    """What a temp table or a variable holds. A lasting table has none: it is itself an origin."""
    defined: bool = False
    """The script itself says what its columns are."""
    generated: frozenset[str] = frozenset()
    """Columns that an INSERT without a list passes over."""
    computed: dict[str, list[str]] = {}
    """The generated columns of a temp table, each with the names in its formula."""
    types: dict[str, str] = {}
    starred: tuple["Table", ...] = ()
    spellings: dict[str, str] = {}
    _stored: "Relation | None" = None

    def set_columns(self, names: Sequence[str]) -> None:
        self._stored = None
        self.columns = _keyed(tuple(names))

    def column(self, name: str) -> str | None:
        """The known column of this name. Case matters only between two that differ in nothing else."""
        if self.columns is None:
            return None
        return self.columns.get(name + "\0") or self.columns.get(name.lower())

    def spell(self, name: str) -> str:
        """One spelling for a column, whether it is known or not."""
        return self.column(name) or self.spellings.setdefault(name.lower(), name)

    def relation(self) -> "Relation":
        if self.content is not None:
            return self.content.relation
        if self._stored is None:
            self._stored = Relation([Field(STAR, NOTHING)]) if self.external else Stored(self)
        return self._stored


@lru_cache(maxsize=1024)
def _keyed(names: tuple[str, ...]) -> Mapping[str, str]:
    columns: dict[str, str] = {}
    for name in names:
        key = name.lower()
        columns[name + "\0" if key in columns else key] = name
    return columns


class Site(Struct):
    """The expression that gave a value."""

    node: exp.Expr
    line: int


class Value(Struct, eq=False):
    """Where an expression's value comes from. Never changed once it is shared."""

    flows: Flows
    site: Site | None = None
    members: "Relation | None" = None
    """The fields of a struct or a row, or of an array's elements, where the statement builds them."""
    parts: Sequence["Value"] = ()
    """The values of which this is the union, each with its own site."""
    is_row: bool = False
    """It is the one column of a value table in BigQuery, so if it is a struct its fields pass for columns."""

    def through(self, effect: int) -> "Value":
        flows: Flows = {}
        add_flows(flows, self.flows, effect)
        return Value(flows, self.site, self.members, self.parts)


NOTHING = Value({})


class Field(NamedTuple):
    """A column of a relation or, under the name STAR, a run of unknown columns."""

    name: str
    value: Value
    without: frozenset[str] = frozenset()
    """Names that the unknown columns cannot have."""

    def take(self, name: str) -> Value:
        """The one of these unknown columns that has a name."""
        flows: Flows = {}
        for (table, column), effect in self.value.flows.items():
            origin = (table, table.spell(name) if column == STAR and effect & SAME_NAME else column)
            flows[origin] = flows.get(origin, 0) | effect
        return Value(flows)


class Relation:
    """The columns of a query or a table, and what decides its rows."""

    __slots__ = ("_fields", "_index", "keys", "positional", "rows", "starred", "unknown")

    def __init__(
        self,
        fields: list[Field],
        rows: Flows | None = None,
        starred: tuple[Table, ...] = (),
        positional: bool = False,
    ) -> None:
        self._fields = fields
        self._index: dict[str, Field] | None = None
        self.keys: Container[str] | None = None
        """Its columns' names in lower case, where those are at hand, so that a search can pass it by."""
        self.unknown = [field for field in fields if field.name == STAR] if fields else []
        self.rows = {} if rows is None else rows
        self.starred = starred
        """Tables whose known columns a star has listed here."""
        self.positional = positional
        """A star's columns were matched by position on the way here."""

    @property
    def fields(self) -> list[Field]:
        return self._fields

    def find(self, name: str) -> Field | None:
        """The known column of this name."""
        if self._index is None:
            self._index = {}
            for field in self._fields:
                key = field.name.lower()
                if self._index.setdefault(key, field).name != field.name:
                    self._index.setdefault(field.name + "\0", field)
        return self._index.get(name + "\0") or self._index.get(name.lower())

    def with_fields(self, fields: list[Field]) -> "Relation":
        return Relation(fields, self.rows, self.starred, self.positional)

    def whole(self) -> Value:
        """A row as one value."""
        flows: Flows = {}
        for _, value, _ in self.fields:
            add_flows(flows, value.flows, COMPUTED)
        return Value(flows, members=self)

    def renamed(self, names: Sequence[str], exactly: bool = False) -> "Relation":
        """With new names for its first columns, or `exactly` for all, so that the last count from the end."""
        fields = self.fields
        placed = next((at for at, field in enumerate(fields) if field.name == STAR), len(fields))
        named = [Field(name, field.value) for name, field in zip(names, fields[:placed], strict=False)]
        positional = self.positional or bool(self.starred or self.unknown)
        if placed >= len(names) or not self.unknown:
            return Relation(named + fields[len(named) :], self.rows, self.starred, positional)
        loose, rest = fields[placed:], [Field(name, NOTHING) for name in names[placed:]]
        for at in reversed(range(len(rest) if exactly else 0)):
            if loose[-1].name == STAR:
                break
            rest[at] = Field(rest[at].name, loose.pop().value)
        rows = dict(self.rows)
        for _, value, _ in loose:
            add_flows(rows, value.flows, LOOSE)
        return Relation(named + rest, rows, self.starred, positional)


class Stored(Relation):
    """A lasting table. Most queries name few of its columns, so each is made when it is asked for."""

    __slots__ = ("_columns", "_made", "_table")

    def __init__(self, table: Table) -> None:
        known = table.columns is not None
        fields = [] if known else [Field(STAR, Value({(table, STAR): COPIED}))]
        super().__init__(fields, {(table, ROWS): READ}, (table,) if known else ())
        self._table = table
        self.keys = self._columns = table.columns or {}
        self._made: dict[str, Field] = {}

    @property
    def fields(self) -> list[Field]:
        if not self._fields:
            self._fields = [Field(name, Value({(self._table, name): MOVED})) for name in self._columns.values()]
        return self._fields

    def find(self, name: str) -> Field | None:
        if name in self._made:
            return self._made[name]
        column = self._columns.get(name.lower())
        if column is None:
            return None
        if column != name:
            column = self._columns.get(name + "\0", column)
        made = self._made[name] = Field(column, Value({(self._table, column): MOVED}))
        return made


class Content(Struct, eq=False):
    """What a temp table or a variable holds, and all that a statement which reads it takes over."""

    relation: Relation
    branch: tuple[int, ...] = ()
    named: dict[Origin, int] = {}
    doubts: dict[Doubt, None] = {}
    view: "View | None" = None


class View(NamedTuple):
    """A temp view's query, which gives other rows once a temp table that it reads has changed."""

    query: Fragment
    read: dict[Content, Relation]
    """What each such table held when the view was made."""


def add_flows(into: Flows, flows: Flows, then: int = COPIED) -> None:
    """Adds flows to others, after one more step."""
    if not into and then == COPIED:
        into.update(flows)
        return
    for origin, effect in flows.items():
        if then != COPIED:
            effect = chain(effect, then)
        if effect:
            into[origin] = into.get(origin, 0) | effect


def either(values: Sequence[Value]) -> Value:
    """A value that may be any one of several."""
    present = [value for value in values if value.flows]
    if len(present) <= 1:
        return (present or values or [NOTHING])[0]
    flows: Flows = {}
    for value in present:
        add_flows(flows, value.flows)
    shapes = [value.members for value in present if value.members is not None]
    names = {tuple(field.name.lower() for field in shape.fields) for shape in shapes}
    alike = len(shapes) == len(present) and len(names) == 1
    return Value(flows, members=stack_by_name(shapes) if alike else None, parts=present)


def stack_by_name(relations: Sequence[Relation]) -> Relation:
    """The rows of several relations together, with columns matched by name."""
    names: dict[str, str] = {}
    rows: Flows = {}
    twins = set()  # Columns of the first that differ only in case stay apart.
    for relation in relations:
        add_flows(rows, relation.rows)
        for name, _, _ in relation.fields:
            if names.setdefault(name.lower(), name) != name and relation is relations[0]:
                names[name + "\0"] = name
                twins.add(name.lower())
    fields = []
    for name in names.values():
        key = name.lower()
        if name == STAR:
            runs = [run for relation in relations for run in relation.unknown]
            without = frozenset.intersection(*(run.without for run in runs))
            fields.append(Field(STAR, either([run.value for run in runs]), without))
            continue
        values = []
        for relation in relations:
            if (found := relation.find(name)) and (found.name == name or key not in twins):
                values.append(found.value)
            else:
                values.extend(run.take(name) for run in relation.unknown if key not in run.without)
        fields.append(Field(name, either(values)))
    return Relation(fields, rows, starred_in(relations), any(relation.positional for relation in relations))


def starred_in(relations: Iterable[Relation]) -> tuple[Table, ...]:
    return tuple({table: None for relation in relations for table in relation.starred})
