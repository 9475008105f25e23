"""Which table each name means, as a script creates, renames and drops them."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager

from upriver.model import dbt_names
from upriver.model.graph import Ref
from upriver.model.names import join_name, location_ref, split_name
from upriver.sql import catalog_names
from upriver.sql.dialects import Dialect
from upriver.sql.query.relations import NOTHING, STAR, Content, Field, Relation, Table
from upriver.sql.text.lexer import Name, is_templated, written_name

Schemas = Callable[[Ref], Sequence[str] | None]

_STILL_CATALOGS = catalog_names.POSTGRES | {"dual"}


class Catalog:
    def __init__(self, dialect: Dialect, schemas: Schemas, target: Ref | None, listed: Container[str] = ()) -> None:
        self._listed = listed
        """In lower case, the tables that are known to exist, where the caller can list them."""
        self.dialect = dialect
        self._shares_schemas = dialect.name in ("snowflake", "mysql")
        """Its temp tables are in ordinary schemas."""
        self.schemas = schemas
        self.target = target
        self.database: str | None = None
        self.schema: str | None = None
        self.path: tuple[str, ...] = ()
        """The schemas that are searched, if there are several."""
        self._homes: dict[Table, str] = {}
        """The schema that each table made under such a path is in. Until the end it goes by its bare name."""
        self.branch: tuple[int, ...] = ()
        """The conditional blocks that the script is in."""
        self.live: dict[Ref, Table] = {}
        self.temps: dict[Name, Table] = {}
        self._temp_names: set[str] = set()
        """The last part of every name that a temp table has had, so that other names need no search."""
        self.namesakes: set[Ref] = set()
        """Qualified names that are a temp table's, if the current schema, which is not known, is theirs."""
        self.found: dict[Table, Ref] = {}
        """Tables that were there before the script, under the names that they had then."""
        self.made: list[Table] = []
        self._outer: list[dict[Ref, Table]] = []
        self._born: dict[Table, tuple[int, ...]] = {}
        """The branch in which each table was made: a drop that may not run does not make it a temp table."""
        self._own_names: set[Ref] = set()
        self.renames: list[tuple[Ref, Ref]] = []
        self.drops: list[Ref] = []
        self.dropped_in_branch: list[Table] = []
        self.swaps: list[tuple[Table, Ref]] = []
        """Each table that only traded names with another, and the name that it had."""
        self.met: dict[Ref, None] = {}

    def ref(self, name: Name) -> Ref:
        """A lasting table's name, with the qualifiers that the script has set."""
        if len(name) == 1 and name[0].isidentifier() and not self.schema and self.target is None:
            return Ref(None, name[0])
        if len(name) == 2 and name[0].lower() == "live" and self.dialect.name == "databricks":
            name = name[1:]  # Not a schema: it only says that the table is in the same pipeline.
        templated = [at for at, part in enumerate(name) if "__" in part and is_templated(part)]
        if templated and templated[-1] < len(name) - 1:
            name = name[templated[-1] + 1 :]
        elif not templated:
            if len(name) == 1 and self.schema:
                name = (self.schema, *name)
            if len(name) == 2 and self.database:
                name = (self.database, *name)
        if "" in name:  # `db..t` is in the default schema.
            name = tuple(
                part or ("dbo" if self.dialect.name == "tsql" else self.dialect.fold("public")) for part in name
            )
        text = name[0] if len(name) == 1 and "." not in name[0] else join_name(name)
        if self.target is not None and text.lower() == join_name(split_name(self.target.name)).lower():
            return self.target
        return Ref(None, text)

    def table(self, name: Name) -> Table:
        if self.temps and (temp := self.temp(name)):
            return temp
        if not name or is_templated(name[-1]):
            return Table(Ref(None, ".".join(name)), external=True)
        if _is_named_as_temp(name):
            return Table(Ref(None, name[-1]), kind="temp", external=True)
        ref = self.ref(name)
        if self._shares_schemas and (name[-1].lower(),) in self.temps and self._key(ref) not in self.live:
            self.namesakes.add(ref)
        if self.path and len(name) == 1 and self._key(ref) not in self.live:
            qualified = (self.ref((schema, *name)) for schema in self.path)
            ref = next((found for found in qualified if found.name.lower() in self._listed), ref)
        return self.live.get(self._key(ref)) or (
            Table(ref, external=True) if self.dialect.is_catalog(name) else self.lasting(ref)
        )

    def claim(self, name: Name) -> None:
        """Notes a write. Only PostgreSQL's and SQLite's catalogs take one, so any other of their names is a user's."""
        is_alike = len(name) == 1 and self.dialect.is_catalog(name) and name[0].lower() not in _STILL_CATALOGS
        if is_alike and self.dialect.name != "sqlite" and not self.temp(name):
            self.lasting(self.ref(name))

    def columns_of(self, name: Name) -> Sequence[str]:
        """The known columns of what may be a table or only a type, so that asking does not make it a table."""
        ref = self.ref(name)
        known = (live[self._key(ref)] for live in (self.live, *reversed(self._outer)) if self._key(ref) in live)
        table = next(known, None)
        return list(table.columns.values()) if table and table.columns else self.schemas(ref) or ()

    def file(self, location: str) -> Table:
        if location.startswith("@"):
            stage, slash, path = location[1:].rstrip("/").partition("/")
            ref = Ref("stage", join_name(written_name(stage, self.dialect)) + slash + path)
        else:
            ref = location_ref(location)
        if is_templated(ref.namespace or "") or is_templated(ref.name.split("/")[0]):
            return Table(ref, external=True)
        if is_templated(ref.name):  # The folder above the part that varies is still certain.
            ref = Ref(ref.namespace, ref.name[: ref.name.lower().index("__tpl_")].rpartition("/")[0] or "/")
        table = self.lasting(ref)
        table.kind = "file"
        return table

    def lasting(self, ref: Ref) -> Table:
        key = self._key(ref)
        table = self.live.get(key)
        if table is None:
            table = self.live[key] = self._new(ref)
            self.found[table] = ref
            if self._outer and (known := next((live[key] for live in reversed(self._outer) if key in live), None)):
                table.ref, table.columns, table.generated = known.ref, known.columns, known.generated
        return table

    def create(self, name: Name, kind: str, temporary: bool) -> Table:
        if temporary or _is_named_as_temp(name):
            existing = self.temp(name)
            if existing is not None and not self.replaces(existing):
                return existing
            self._own_names.add(self._key(self.ref(name)))
            self._temp_names.add(name[-1].lower())
            table = self.temps[self._temp_key(name)] = Table(Ref(None, name[-1]), kind="temp")
            table.content = Content(Relation([Field(STAR, NOTHING)]), self.branch)
            return table
        if is_templated(name[-1]):
            return self.table(name)
        ref = self.ref(name)
        old = self.live.get(self._key(ref))
        table = self.live[self._key(ref)] = self._new(old.ref if old else ref)
        table.created, table.kind = True, kind
        self.made.append(table)
        self._born[table] = self.branch
        if self.path and len(name) == 1:
            self._homes[table] = self.path[0]
        self._own_names.add(self._key(ref))
        return table

    def replaces(self, holder: Table) -> bool:
        """Whether what is put in a temp table or a variable now is sure to run after all that filled it."""
        return holder.content is not None and holder.content.branch[: len(self.branch)] == self.branch

    def drop(self, name: Name, only_temp: bool = False, guarded: bool = False) -> None:
        if only_temp and not self.temp(name):
            return
        table = self.table(name)
        if table.content is not None:
            if self.replaces(table):
                self.temps = {key: temp for key, temp in self.temps.items() if temp is not table}
        elif not table.external and self._born.get(table, self.branch)[: len(self.branch)] == self.branch:
            table.dropped, table.guarded = True, guarded
            self.dropped_in_branch += [table] if self.branch else []
            del self.live[self._key(table.ref)]

    def rename(self, old: Name, new: Name) -> None:
        table = self.table(old)
        if table.content is not None:
            self.temps = {key: temp for key, temp in self.temps.items() if temp is not table}
            self.temps[self._temp_key(new)] = table
            self._temp_names.add(new[-1].lower())
        elif not table.external and not is_templated(new[-1]):
            del self.live[self._key(table.ref)]
            self._move(table, self.ref(new))
            self._own_names.add(self._key(table.ref))

    def swap(self, one: Name, other: Name) -> None:
        first, second = self.table(one), self.table(other)
        if not any(table.external or table.content for table in (first, second)):
            refs = first.ref, second.ref
            self._move(first, refs[1])
            self._move(second, refs[0])

    @contextmanager
    def passing(self, arguments: Mapping[str, str]) -> Iterator[None]:
        """Lets T-SQL's table variables go by the names of the parameters that they are passed for."""
        passed: dict[Name, Table | None] = {
            (name,): self.temps.get((text.lower(),)) for name, text in arguments.items() if text[:1] == "@"
        }
        outer = self.temps
        if any(passed.values()):
            self.temps = outer | {key: table for key, table in passed.items() if table}
        try:
            yield
        finally:
            if any(passed.values()):
                self.temps = {key: table for key, table in self.temps.items() if not passed.get(key)} | outer

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Follows a routine that is only being defined: no table is really made, dropped or renamed."""
        state = self.live, self.found, self.database, self.schema, self.path
        self._outer.append(self.live)
        self.live, self.found = {}, {}
        try:
            yield
        finally:
            self.settle(really=False)
            self._outer.pop()
            self.live, self.found, self.database, self.schema, self.path = state

    def settle(self, really: bool = True) -> None:
        """Gives each table the name that its edges go by, and works out what became of those that were there."""
        finals = {table: table.ref for table in self.found}
        for table, first in self.found.items():
            if table.ref is first and not table.dropped:
                self.met[first] = None
                continue
            heir = self.live.get(self._key(first))
            moved = self._key(table.ref) != self._key(first)
            # Scripts drop their own work tables first, in case an earlier run left them behind.
            leftover = first.name.lower().endswith(dbt_names.LEFTOVER_SUFFIXES) or self._key(first) in self._own_names
            if not (leftover and table.dropped) or heir is not None:
                self.met[first] = None
            if table.dropped:
                table.ref = first
                if heir is None and really and not leftover:
                    self.drops.append(first)
            elif moved and heir is None:
                if really:
                    self.renames.append((first, table.ref))
            elif moved and heir is not None and not table.written:
                if heir in self.found and not heir.written and self.found[heir] == finals[table]:
                    self.swaps.append((table, finals[table]))
                table.ref = first  # It made way for a rebuild.
        for table, schema in self._homes.items() if really else ():
            if table.ref is not self.target and len(parts := split_name(table.ref.name)) == 1:
                table.ref = Ref(None, join_name((schema, *parts)))

    def _move(self, table: Table, ref: Ref) -> None:
        table.ref, table.guarded = ref, False
        self.live[self._key(ref)] = table

    def _new(self, ref: Ref) -> Table:
        table = Table(ref)
        if (columns := self.schemas(ref)) is not None:
            table.set_columns(columns)
        return table

    def _key(self, ref: Ref) -> Ref:
        return ref if self.dialect.exact_names or ref.namespace else Ref(None, ref.name.lower())

    def temp(self, name: Name) -> Table | None:
        if not name:
            return None
        found = self.temps.get(self._temp_key(name))
        if found is None and self._shares_schemas and name[-1].lower() in self._temp_names:
            key = self._temp_key(name)
            # One that was made by a bare name, in a schema that is not known, is not taken for `other.name`.
            fitting = (t for k, t in self.temps.items() if len(k) > 1 and k[-len(key) :] == key[-len(k) :])
            found = next(fitting, None)
        return found

    def _temp_key(self, name: Name) -> Name:
        if self.schema and len(name) == 1 and self._shares_schemas:
            name = (self.schema, *name)
        key = tuple(part.lower() for part in name)
        in_pipeline = key[0] == "live" and self.dialect.name in ("databricks", "spark")
        return key[-1:] if key[0] in self.dialect.temp_schemas or in_pipeline or _is_named_as_temp(key) else key


def _is_named_as_temp(name: Name) -> bool:
    return name[-1].startswith(("#", "@")) or (len(name) > 1 and name[-2].lower() in ("pg_temp", "_session"))
