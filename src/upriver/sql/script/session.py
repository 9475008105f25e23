"""What a script has done so far: its tables, variables and routines, and a ledger of its writes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from upriver.model.analysis import Alteration
from upriver.model.facets import ForeignKey
from upriver.model.graph import Ref
from upriver.sql.dialects import Dialect
from upriver.sql.limits import Budget
from upriver.sql.query.relations import (
    NOTHING,
    ROWS,
    STAR,
    Content,
    Doubt,
    Field,
    Origin,
    Relation,
    Table,
    Value,
    either,
    stack_by_name,
)
from upriver.sql.query.resolver import Change, Resolver
from upriver.sql.script.catalog import Catalog
from upriver.sql.script.doubts import folded
from upriver.sql.text.blocks import read_script
from upriver.sql.text.dynamic import capped
from upriver.sql.text.lexer import Fragment, Name
from upriver.sql.text.steps import Routine


class Entry(Struct, eq=False):
    """One statement's change to a lasting table, or a query's result."""

    change: Change
    fragment: Fragment
    named: dict[Origin, int]
    """What the statement names and no other of its changes accounts for."""
    doubts: Sequence[Doubt]
    bare: bool = False
    """It is a query that stands by itself, outside any routine."""
    called_at: int | None = None
    superseded: bool = False
    """It is a TRUNCATE that the next INSERT turns into an overwrite."""
    conditional: bool = False


class Session:
    def __init__(
        self,
        catalog: Catalog,
        budget: Budget,
        procedures: Mapping[Ref, str],
        evaluate: Callable[[Routine, dict[str, Value], int], Table | None],
    ) -> None:
        self.catalog = catalog
        self.dialect = catalog.dialect
        self.budget = budget
        self.evaluate = evaluate
        """Runs a function, and gives what it returns."""
        self._given = procedures
        self.routines: dict[Name, dict[str, Routine]] = {}
        """By name and then by signature."""
        self.routines_running: list[Routine] = []
        self.idle: set[Name] = set()
        """Routines that were found to touch no table, so that calls need not be followed into them."""
        self.active_functions: set[str] = set()
        self.changed_rows: set[str] = set()
        """What the script's triggers call the rows that fired them."""
        self.defining = 0
        self.variables: dict[str, Table] = {}
        self.texts: dict[str, list[str]] = {}
        self._displaced: list[dict[str, list[str]]] = []
        """For each open branch, the texts that variables had before it set them."""
        self.cursors: dict[Table, tuple[list[str], Fragment]] = {}
        """The parameters and the query of each."""
        self.ledger: list[Entry] = []
        self.gaps: list[tuple[Doubt, Table | None]] = []
        """Doubts that belong to no entry."""
        self.emptied: dict[str, Doubt] = {}
        """Schemas that were dropped with their tables. Each is a gap unless the script makes it again."""
        self.joins: dict[tuple[Origin, Origin], None] = {}
        self.alterations: list[tuple[Table, Alteration]] = []
        self.foreign_keys: list[tuple[Table, ForeignKey]] = []
        self.comments: dict[tuple[Table, str | None], tuple[str | None, str]] = {}
        """Each column's spelling and comment, by its name in lower case. None is the table itself."""
        self.procedures: dict[Ref, str] = {}
        self.calls: dict[Ref, None] = {}
        self.only_tends: bool | None = None
        """Whether every statement so far may only look after a table. None before the first."""
        self._truncations: dict[Table, Entry] = {}

    def variable(self, name: str) -> Table | None:
        return self.variables.get(name.lower()) if self.variables else None

    def is_record(self, name: str) -> bool:
        holder = self.variable(name)
        return holder is not None and holder.kind == "record"

    def declare(self, name: str, kind: str) -> Table:
        """The holder of a variable or a record, made if need be."""
        holder = self.variables.get(name.lower())
        if holder is None:
            empty = Relation([Field(STAR if kind == "record" else name, NOTHING)])
            holder = self.variables[name.lower()] = Table(Ref(None, name), content=Content(empty, self.catalog.branch))
        holder.kind = kind
        return holder

    def bind(self, name: str, value: Value) -> Table:
        """A new variable that holds an argument, and hides any other of its name."""
        self.variables.pop(name.lower(), None)
        holder = self.declare(name, "variable")
        holder.content, holder.written = Content(Relation([Field(name, value)]), self.catalog.branch), bool(value.flows)
        return holder

    @contextmanager
    def keeping_texts(self) -> Iterator[None]:
        """Within a branch a variable has the text that was last set. After it, any that it had on the way."""
        self._displaced.append({})
        try:
            yield
        finally:
            for key, earlier in self._displaced.pop().items():
                if key in self.texts:
                    self.texts[key] = capped(self.texts[key] + earlier)

    def displace(self, variable: str, texts: list[str]) -> None:
        for displaced in self._displaced[-1:]:
            displaced[variable] = capped(texts + displaced.get(variable, []))

    def define(self, routine: Routine) -> None:
        overloads = self.routines.setdefault(tuple(part.lower() for part in routine.name), {})
        if self.dialect.blocks != "pl":
            overloads.clear()
        overloads[routine.signature] = routine
        self.changed_rows.update(routine.changed_rows)
        if routine.name and routine.name not in self.idle:
            self.active_functions.add(routine.name[-1].lower())

    def overloads(self, name: Name, ask: bool) -> list[Routine]:
        """The routines of a name. With `ask`, one that the script does not define is sought outside it."""
        key = tuple(part.lower() for part in name)
        fitting = [key] if key in self.routines else [n for n in self.routines if n[-len(key) :] == key[-len(n) :]]
        if len(fitting) > 1 and self.routines_running:  # A package's routines call each other by their bare names.
            package = tuple(part.lower() for part in self.routines_running[-1].name[:-1])
            fitting = [known for known in fitting if known[:-1] == package]
        if len(fitting) == 1 or not ask:
            return list(self.routines[fitting[0]].values()) if len(fitting) == 1 else []
        ref = self.catalog.ref(name)
        self.calls[ref] = None
        return _defined_in(self._given[ref], self.dialect) if ref in self._given else []

    def called(self, name: Name, arguments: int) -> list[Routine]:
        """The routines that a call may mean. Types are not known, so only the number of arguments tells them apart."""
        overloads = self.overloads(name, ask=True)
        if len(overloads) < 2:
            return overloads
        exact = [routine for routine in overloads if len(routine.parameters) == arguments]
        return exact or [routine for routine in overloads if len(routine.parameters) > arguments] or overloads

    @property
    def trigger(self) -> Routine | None:
        """The trigger that is running, if one is."""
        return next((routine for routine in reversed(self.routines_running) if routine.fired_by), None)

    def commit(self, r: Resolver, bare: bool = False) -> None:
        """Applies a statement's changes. They wait until now since all its parts read the tables as they were."""
        self.joins.update(r.joins)
        if r.doubts:
            r.doubts = folded(r.doubts)
        if not r.changes:
            self.gaps += [(doubt, None) for doubt in r.doubts]
        flowing = [_origins(change) for change in r.changes] if len(r.changes) > 1 else []
        for at, change in enumerate(r.changes):
            named = r.named
            if flowing:
                others = set().union(*flowing) - flowing[at]
                last = at == len(flowing) - 1
                named = {o: line for o, line in named.items() if o in flowing[at] or (last and o not in others)}
            table = change.table
            if table is not None and table.content is not None:
                self._fill(table, change, named, r)
            elif table is not None and table.external:
                self.ledger.append(Entry(Change(None, "create", change.relation), r.fragment, named, list(r.doubts)))
            else:
                entry = Entry(change, r.fragment, named, list(r.doubts), bare and table is None)
                if table is not None:
                    entry.conditional = bool(self.catalog.branch) or self._truncations.get(table, entry).conditional
                    self._mark_written(table, change)
                self.ledger.append(entry)

    def _mark_written(self, table: Table, change: Change) -> None:
        table.written = True
        if table in self._truncations and change.operation == "append":
            change.operation = "overwrite"
            self._truncations.pop(table).superseded = True
        self._truncations.pop(table, None)
        relation = change.relation
        if change.operation == "create" and relation.fields:
            table.defined = not relation.unknown
            if table.defined:
                table.set_columns([field.name for field in relation.fields])
                table.starred = relation.starred

    def _fill(self, table: Table, change: Change, named: dict[Origin, int], r: Resolver) -> None:
        content, relation = table.content, change.relation
        assert content is not None
        self.budget.spend(len(named) + len(content.relation.fields) + len(content.relation.rows))
        fresh = change.operation == "create" and not table.written
        if fresh or (change.operation in ("create", "overwrite") and self.catalog.replaces(table)):
            content.relation, content.named, content.doubts = relation, {}, {}
            content.branch = self.catalog.branch
        elif table.kind == "variable" and relation.fields:
            value = either([field.value for field in (*content.relation.fields, *relation.fields)])
            content.relation = Relation(
                [Field(table.ref.name, value)], stack_by_name([content.relation, relation]).rows
            )
        else:
            held = content.relation
            if change.total and self.catalog.replaces(table):
                held = _cleared(held, change)
            if change.operation in ("create", "overwrite") and not table.written:
                held = held.with_fields([field for field in held.fields if field.name != STAR])
            content.relation = stack_by_name([held, *(Relation([field]) for field in _repeats(relation)), relation])
        if table.computed:
            content.relation = _with_computed(content.relation, table.computed)
        table.written = True
        content.named = content.named | named
        content.doubts = content.doubts | r.doubts
        # If nothing lasting ever reads it, what it read and what was in doubt must still show.
        if named or r.doubts or table.kind == "temp":
            self.ledger.append(Entry(Change(table, change.operation, relation), r.fragment, named, list(r.doubts)))

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Follows statements that are rolled back. They change nothing, but they still read what they name."""
        catalog = self.catalog
        entries, made, altered = len(self.ledger), len(catalog.made), len(self.alterations)
        temps = dict(catalog.temps)
        contents = [(table, replace(table.content)) for table in temps.values() if table.content]
        self.budget.spend(len(temps))
        with catalog.rehearsal():
            yield
        catalog.temps = temps
        for table, content in contents:
            table.content = content
        del self.alterations[altered:]
        for table in catalog.made[made:]:
            table.dropped = True
        for entry in self.ledger[entries:]:
            if (written := entry.change.table) and written.content is None and not written.created:
                entry.change = Change(None, "create", entry.change.relation)

    def touched_tables(self, entries: int, gaps: int) -> bool:
        """Whether anything since some entry and some gap bears on a table."""
        return len(self.gaps) > gaps or any(
            entry.named
            or entry.doubts
            or (entry.change.table and entry.change.table.kind not in ("variable", "record"))
            for entry in self.ledger[entries:]
        )

    def move_to_line(self, line: int, entries: int, gaps: int) -> None:
        """Places all since some entry and some gap at a call, as their own lines are in another text."""
        for entry in self.ledger[entries:]:
            entry.called_at = line
        self.gaps[gaps:] = [(doubt._replace(line=line), table) for doubt, table in self.gaps[gaps:]]

    def empty(self, table: Table, fragment: Fragment, wholly: bool) -> None:
        """TRUNCATE."""
        content = table.content
        if content is not None:
            if wholly and self.catalog.replaces(table):
                content.relation = Relation([Field(field.name, NOTHING) for field in content.relation.fields])
                content.named, content.doubts = {}, {}
        elif not table.external:
            self.ledger.append(Entry(Change(table, "delete", Relation([])), fragment, {}, ()))
            self.ledger[-1].conditional = bool(self.catalog.branch)
            if wholly:
                self._truncations[table] = self.ledger[-1]

    def alter(self, table: Table, alteration: Alteration) -> None:
        """Adds, drops, renames or retypes a column, so that later statements see the new shape."""
        if table.external:
            return
        key, action, value = alteration.column.lower(), alteration.action, alteration.value or ""

        def reshaped(name: str) -> str | None:
            return name if name.lower() != key else {"drop": None, "rename": value}.get(action, name)

        if action in ("drop", "rename") and (said := self.comments.pop((table, key), None)) and action == "rename":
            self.comments[table, value.lower()] = value, said[1]
        if table.content is not None:
            fields = [f._replace(name=new) for f in table.content.relation.fields if (new := reshaped(f.name))]
            if action == "add" and not table.content.relation.find(key):
                fields.append(Field(alteration.column, NOTHING))
            table.content.relation = table.content.relation.with_fields(fields)
            return
        if table.columns is not None and not (action == "rename" and table.column(value)):
            names = [new for name in table.columns.values() if (new := reshaped(name))]
            table.set_columns([*names, alteration.column] if action == "add" and not table.column(key) else names)
        if action == "rename" and key in table.types:
            table.types[value.lower()] = table.types.pop(key)
        elif action in ("add", "retype") and value:
            table.types[key] = value
        if table.created and action in ("drop", "rename"):
            self._follow_column(table, reshaped)
        elif not table.created and not self.defining:
            self.alterations.append((table, alteration))

    def _follow_column(self, table: Table, reshaped: Callable[[str], str | None]) -> None:
        for entry in self.ledger:
            if entry.change.table is table:
                relation = entry.change.relation
                fields = [field._replace(name=new) for field in relation.fields if (new := reshaped(field.name))]
                entry.change.relation = relation.with_fields(fields)


@lru_cache(maxsize=512)  # Many scripts call one routine, and each is analysed several times.
def _defined_in(text: str, dialect: Dialect) -> list[Routine]:
    """The latest of each overload, among the definitions that another file gives."""
    latest: dict[object, Routine] = {}
    for step in read_script(Fragment(text, 1), dialect, procedural=True):
        if isinstance(step, Routine):
            key = (step.name, step.fired_by) if step.fired_by else step.signature if dialect.blocks == "pl" else None
            latest[key] = step._replace(elsewhere=True)
    return list(latest.values())


def _cleared(held: Relation, change: Change) -> Relation:
    """What is left in a temp table of its earlier values, once every row has been changed."""
    deleted = change.operation == "delete"
    fields = [
        field._replace(value=NOTHING) if deleted or change.relation.find(field.name) else field for field in held.fields
    ]
    return Relation(fields, None if deleted else held.rows, held.starred)


def _with_computed(held: Relation, computed: Mapping[str, list[str]]) -> Relation:
    for name, sources in computed.items():
        value = Relation([field for source in sources if (field := held.find(source))]).whole()
        held = held.with_fields([Field(name, Value(value.flows)) if f.name == name else f for f in held.fields])
    return held


def _origins(change: Change) -> set[Origin]:
    origins = set(change.relation.rows).union(*(field.value.flows for field in change.relation.fields))
    return origins | {(table, ROWS) for table, _ in origins}


def _repeats(relation: Relation) -> list[Field]:
    """Fields whose name another has too, as when both arms of a MERGE fill a column."""
    counts = Counter(field.name.lower() for field in relation.fields)
    return [field for field in relation.fields if field.name != STAR and counts[field.name.lower()] > 1]
