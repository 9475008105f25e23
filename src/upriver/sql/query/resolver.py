"""The state of one statement while it is resolved: what it names, what it writes, and what is in doubt."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from sqlglot import exp

from upriver.model.analysis import Partitioning
from upriver.model.graph import Operation
from upriver.sql import vendors
from upriver.sql.dialects import words
from upriver.sql.parsing import parse
from upriver.sql.query import columns, expressions, functions, queries
from upriver.sql.query.effects import IDENTITY, KEY
from upriver.sql.query.relations import (
    ROWS,
    STAR,
    Content,
    Doubt,
    Field,
    Origin,
    Relation,
    Site,
    Table,
    Value,
    View,
    either,
    stack_by_name,
)
from upriver.sql.query.scope import Scope
from upriver.sql.text.dynamic import texts_of
from upriver.sql.text.lexer import Fragment, Name, is_templated, placeholder, written_name

if TYPE_CHECKING:
    from upriver.sql.script.session import Session

_FILE_FORMATS = frozenset({"parquet", "delta", "csv", "json", "orc", "avro", "text", "binaryfile", "iceberg"})
_FILE_ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx", ".txt")
# Clauses that say how to read or run, in words that the parser may take for columns.
_IDLE_CLAUSES = words(
    "hint hints locks settings format options sample when version system_time partition changes indexed with_fill for_"
)
_BRANCHES = frozenset(exp.EXPR_CLASSES.values()) - {exp.Identifier, exp.Literal, exp.Var, exp.DataType}
_MOST_PAIRS = 400


class Change(Struct, eq=False):
    """What a statement puts into a table, under the table's column names. With no table, a query's result."""

    table: Table | None
    operation: Operation
    relation: Relation
    listed: tuple[str, ...] = ()
    """The table's columns that the statement names."""
    total: bool = False
    """It is an UPDATE or a DELETE of every row."""
    partitioning: Partitioning | None = None


class Resolver:
    """The modules of this package call each other through it, since queries and expressions hold one another."""

    def __init__(
        self,
        session: Session,
        fragment: Fragment,
        modify: Callable[[Resolver, exp.Expr, Scope | None], Relation],
    ) -> None:
        self.session = session
        self.dialect = session.dialect
        self.budget = session.budget
        self.fragment = fragment
        self.line = fragment.line
        """The line on which the text of the tree in hand begins."""
        self.text = ""
        """That text, as it was parsed."""
        self.sets_variables = self.dialect.name == "mysql" and ":=" in fragment.text
        self._modify = modify
        self._trees: list[exp.Expr] = []
        self._returned: dict[tuple[Name, int], Value | None] = {}
        self.seen: set[int] = set()
        self.named: dict[Origin, int] = {}
        """The tables and columns that the statement cannot do without, with the line that first names each."""
        self.doubts: dict[Doubt, None] = {}
        self.joins: dict[tuple[Origin, Origin], None] = {}
        self.changes: list[Change] = []
        self.temps: dict[Content, Relation] = {}
        """What each temp table held when the statement read it."""
        self.pinned: dict[int, Value] = {}
        """By their ids, the names in the tree that mean an output and not the column of that name."""

    def query(self, node: exp.Expr, outer: Scope | None = None) -> Relation:
        self.budget.spend(20)
        return queries.query(self, node, outer)

    def resolve(self, tree: exp.Expr, line: int) -> Relation:
        """Resolves a whole tree from `parse`, whose text begins on some line, and checks that nothing was missed."""
        self._trees.append(tree)  # `seen` holds ids, which a freed tree would give up to the next.
        outer = self.line, self.text
        self.line, self.text = line, tree.meta["text"]
        result = self.modify(tree, None) if isinstance(tree, exp.MultitableInserts) else self.query(tree)
        self._check(tree)
        self.line, self.text = outer
        return result

    def quoted_query(self, literal: exp.Expr) -> Relation:
        """The result of the query that a string holds."""
        return self.resolve(parse(literal.name, self.dialect), self.line_of(literal) - literal.name.count("\n"))

    def modify(self, node: exp.Expr, outer: Scope | None) -> Relation:
        """Resolves a statement that writes, and returns the rows that it hands back."""
        return self._modify(self, node, outer)

    def value(self, node: exp.Expr, scope: Scope) -> Value:
        return expressions.value_of(self, node, scope)

    def output(self, node: exp.Expr, scope: Scope) -> Value:
        """A value that remembers its expression. A bare column keeps the expression that it was made by."""
        value = expressions.value_of(self, node, scope)
        if not value.flows or ((value.site or value.parts) and type(node) is exp.Column):
            return value
        return Value(value.flows, Site(node, self.line_of(node)), value.members)

    def column(self, path: Sequence[str], scope: Scope, node: exp.Expr) -> Value:
        return columns.resolve(self, path, scope, node)

    def shape(self, node: exp.Expr | None, scope: Scope, effect: int) -> None:
        """Notes that an expression bears on the rows of a scope."""
        if node:
            expressions.Walk(self, scope, scope.rows).run(node, effect)

    def table(self, name: Name, node: exp.Expr | None = None) -> Table:
        table = self.session.catalog.table(name)
        if table.external and is_templated(table.ref.name):
            message = f"The name {table.ref.name} is filled in at run time. Supply its value, or the compiled SQL."
            self.doubt("templated-name", message, node)
        return table

    def create(self, name: Name, kind: str, temporary: bool) -> Table:
        if is_templated(name[-1]) and not temporary:
            return self.table(name)
        twin = self.session.catalog.temp(name) if temporary and self.dialect.exact_names else None
        if twin is not None and twin.ref.name != name[-1]:
            self.doubt("unsupported", f"The temp tables {twin.ref.name} and {name[-1]} are taken for one. Rename one.")
        return self.session.catalog.create(name, kind, temporary)

    def read(self, table: Table, node: exp.Expr | None = None) -> Relation:
        """A table's rows. Whoever reads a temp table takes over all that went into it."""
        content = table.content
        if content is not None and content.view and any(c.relation is not was for c, was in content.view.read.items()):
            self._refresh(content, content.view)
        if content is not None:
            self.temps[content] = content.relation
            self.temps.update(content.view.read if content.view else {})
            self.budget.spend(len(content.named) + len(content.doubts))
            self.named = content.named | self.named
            self.doubts.update(content.doubts)
        elif not table.external:
            self.named.setdefault((table, ROWS), self.line)
        elif table.kind == "temp":
            message = f"The temp table {table.ref.name} is filled elsewhere. Analyse it with the script that fills it."
            if table.ref.name.startswith("@"):
                message = f"The caller fills {table.ref.name}. If its rows come from tables, declare that lineage."
            self.doubt("unknown-temp-table", message, node)
        return table.relation()

    def _refresh(self, content: Content, view: View) -> None:
        self.budget.spend(len(view.query.text))
        content.view = None  # Its query may read another table of its own name.
        inner = Resolver(self.session, view.query, self._modify)
        fresh = inner.resolve(parse(view.query.text, self.dialect), view.query.line)
        held = content.relation
        content.relation = fresh if held.unknown else fresh.renamed([field.name for field in held.fields])
        content.named, content.doubts, content.view = inner.named, inner.doubts, View(view.query, inner.temps)
        self.joins.update(inner.joins)

    def variable(self, name: str) -> Value | None:
        holder = self.session.variable(name)
        return None if holder is None else self.held(holder)

    def held(self, holder: Table) -> Value:
        """The value of a variable or a record, with all that chose its row."""
        relation = self.read(holder)
        rows = Value(relation.rows)
        if holder.kind == "record":
            fields = [field._replace(value=either([field.value, rows])) for field in relation.fields]
            return Relation(fields).whole()
        value = either([*(field.value for field in relation.fields), rows])
        if len(relation.fields) == 1 and (members := relation.fields[0].value.members):
            fields = [field._replace(value=either([field.value, rows])) for field in members.fields]
            return Value(value.flows, value.site, members.with_fields(fields), value.parts)
        return value

    def invoke(self, name: Name, call: exp.Expr, scope: Scope | None = None) -> Relation | None:
        """What a function returns, if its definition is known. With a scope, its arguments are followed into it."""
        session = self.session
        routines = session.called(name, len(call.expressions))
        if not routines:
            return None
        given = [(_parameter_name(item), self.value(item, scope)) for item in call.expressions] if scope else []
        line, gaps = self.line_of(call), len(session.gaps)
        results = []
        for routine in routines:
            arguments = {name or own: value for (name, value), own in zip(given, routine.parameters, strict=False)}
            if (result := session.evaluate(routine, arguments, line)) is not None:
                results.append(self._placed(result, line) if routine.elsewhere else self.read(result, call))
        self.doubts.update((doubt, None) for doubt, target in session.gaps[gaps:] if target is None)
        return stack_by_name(results) if len(results) > 1 else next(iter(results), None)

    def _placed(self, result: Table, line: int) -> Relation:
        """What a function of another file returns, with its lines moved to that of the call."""
        if content := result.content:
            content.named = dict.fromkeys(content.named, line)
            content.doubts = {doubt._replace(line=line): None for doubt in content.doubts}
        relation = self.read(result)
        return relation.with_fields(
            [f._replace(value=Value(f.value.flows, None, f.value.members)) for f in relation.fields]
        )

    def may_be_users(self, function: Name) -> bool:
        """Whether a call may be of a user's function. In some dialects a lasting one needs its schema."""
        if len(function) > 1 or self.dialect.name not in ("tsql", "bigquery"):
            return len(function) == 1 or not self.dialect.is_catalog(function)
        return bool(self.session.overloads(function, ask=False))

    def is_users(self, call: exp.Expr, qualifier: list[str]) -> bool:
        """Whether its schema or a definition shows a function to be a user's, though it is named like a built-in."""
        if type(call) is not exp.Anonymous:
            return False
        name = (*qualifier, self.dialect.fold(call.name))
        if not self.may_be_users(name):
            return False
        if vendors.is_elsewhere(self.dialect, call.name.lower()):
            return True
        is_in_users_schema = bool(qualifier) and not vendors.is_vendors(self.dialect, name)
        return is_in_users_schema or bool(self.session.overloads(name, ask=True))

    def is_undefined(self, function: Name) -> bool:
        """Whether a function is sure to be a user's, and so may read tables, but no one definition of it is known."""
        is_users = function[-1].lower() in self.session.active_functions or vendors.is_users(self.dialect, function)
        return is_users and self.may_be_users(function) and not self.session.overloads(function, ask=True)

    def returned(self, name: Name, call: exp.Expr) -> Value | None:
        """What a scalar function adds to its arguments, if its definition is known."""
        if not self.may_be_users(name):
            return None
        key = name, len(call.expressions)
        if key not in self._returned:
            result = self.invoke(name, call)
            self._returned[key] = either([result.whole(), Value(result.rows)]) if result else None
        return self._returned[key]

    def name(self, value: Value, node: exp.Expr | None) -> None:
        """Notes that the statement names the columns of which a value is a plain copy."""
        named = self.named
        for origin, effect in value.flows.items():
            if effect & IDENTITY and origin not in named and origin[1] != STAR:
                named[origin] = self.line_of(node)

    def has_named(self, run: Field, name: str) -> bool:
        """Whether the statement has shown that a run of unknown columns has one of this name."""
        key = name.lower()
        return any((table, table.spellings.get(key)) in self.named for table, _ in run.value.flows)

    def equate(self, one: Value, other: Value) -> None:
        if len(one.flows) == 1 == len(other.flows):
            ((a, first),), ((b, second),) = one.flows.items(), other.flows.items()
            if first & second & KEY and a[1] != STAR != b[1]:
                self.joins[a, b] = None
            return
        left = [origin for origin, effect in one.flows.items() if effect & KEY and origin[1] != STAR]
        right = [origin for origin, effect in other.flows.items() if effect & KEY and origin[1] != STAR]
        if len(left) * len(right) > _MOST_PAIRS:  # Linking each to the other side's first keeps them all connected.
            pairs = [(a, right[0]) for a in left] + [(left[0], b) for b in right]
        else:
            pairs = [(a, b) for a in left for b in right]
        self.joins.update(dict.fromkeys(pairs))

    def doubt(self, kind: str, message: str, node: exp.Expr | None = None, tables: Iterable[Table] = ()) -> None:
        self.doubts[Doubt(kind, message, self.line_of(node), tuple(tables))] = None

    def doubt_column(
        self, kind: str, message: str, name: str, node: exp.Expr | None, tables: Iterable[Table] = ()
    ) -> None:
        self.doubts[Doubt(kind, message, self.line_of(node), tuple(tables), (name,))] = None

    def doubt_width(self, relation: Relation, count: int, user: str, node: exp.Expr, exactly: bool = False) -> None:
        """Where a star over known schemas gives fewer columns than are taken by position, or `exactly` other."""
        if relation.starred and not relation.unknown:
            width = len(relation.fields)
            if width < count or (exactly and width > count):
                message = f"{user} needs {count} columns, and the known schemas give {width}. Refresh them."
                self.doubt("column-count", message, node, relation.starred)

    def doubt_star(self, value: Value, use: str, node: exp.Expr | None) -> None:
        for table, column in value.flows:
            if column == STAR:
                message = f"Cannot tell which columns of {table.ref.name} {use}. Supply its schema."
                self.doubt_column("unknown-schema", message, STAR, node, (table,))

    def skip(self, *nodes: exp.Expr | None) -> None:
        """Accounts for parts of the tree that hold no lineage, or whose lineage was taken in another way."""
        for node in nodes:
            if isinstance(node, exp.Expr):
                self.seen.update(map(id, node.walk()))

    def _check(self, tree: exp.Expr) -> None:
        """The safety net: any table or column that no rule accounted for is a gap."""
        missed = [node for node in _unseen(tree, self.seen) if not _is_in_idle_clause(node)]
        if missed:
            tables = [self.session.catalog.table(self.table_name(n)) for n in missed if type(n) is exp.Table and n.name]
            what = ", ".join(dict.fromkeys(node.name for node in missed[:5]))
            message = f"The statement uses {what} in a way that is not understood. Declare that lineage."
            self.doubt("unsupported", message, missed[0], tables)

    def fold(self, node: exp.Expr) -> str:
        """The name that an identifier, or anything that stands for one, is stored under."""
        if type(node) is exp.Identifier:
            args = node.args
            if len(args) > 2 and (args.get("temporary") or args.get("global_")):  # The parser takes the hashes off.
                return ("##" if args.get("global_") else "#") + node.name
            return self.dialect.fold(args["this"], args.get("quoted", False))
        if isinstance(node, (exp.Column, exp.ColumnDef, exp.Ordered, exp.Paren)) and isinstance(node.this, exp.Expr):
            return self.fold(node.this)
        return node.name

    def names(self, nodes: Iterable[exp.Expr]) -> list[str]:
        return [self.fold(node) for node in nodes]

    def path(self, column: exp.Expr) -> list[str]:
        args = column.args
        if args.get("table") is None:
            return [self.fold(args["this"])]
        return [self.fold(part) for key in ("catalog", "db", "table", "this") if (part := args.get(key))]

    def dotted(self, node: exp.Expr) -> list[str]:
        """The parts of a dotted name, however it was parsed. None if it is something else."""
        if type(node) is exp.Identifier:
            return [self.fold(node)]
        if isinstance(node, exp.Column):
            return self.path(node)
        if type(node) is exp.Dot and (left := self.dotted(node.this)) and (right := self.dotted(node.expression)):
            return left + right
        return []

    def table_name(self, node: exp.Expr) -> Name:
        this = node.args.get("this")
        bare = type(this) is exp.Identifier and not (node.args.get("db") or node.args.get("catalog"))
        if bare and "." not in (only := self.fold(node.this)):
            return (only,)
        if named := functions.naming_expression(node):
            return self.dynamic_name(named)
        if type(this) is exp.Parameter and self.dialect.name == "tsql":
            return ("@" + this.name,)
        parts: list[str] = []
        for part in (node.args.get("catalog"), node.args.get("db"), this):
            if part:
                parts.extend(self.dotted(part) or [placeholder(part.name)])
            elif parts:
                parts.append("")
        if parts and parts[-1].startswith("#"):
            return (parts[-1],)
        if self.dialect.name in ("bigquery", "hive"):
            return tuple(piece for part in parts for piece in part.split("."))
        return tuple(parts)

    def dynamic_name(self, node: exp.Expr) -> Name:
        """The name in a string, or in a variable that holds a constant one."""
        self.skip(node)
        if isinstance(node, (exp.DPipe, exp.Concat)):
            texts = texts_of(Fragment(node.sql(self.dialect.name), 1), self.dialect, self.session.texts)
        else:
            texts = [node.name] if node.is_string else self.session.texts.get(node.name.lower(), [])
        return written_name(texts[0], self.dialect) if len(texts) == 1 else (placeholder(node.name),)

    def location(self, table: exp.Expr) -> str | None:
        """The file or stage that stands where a table's name would."""
        this = table.args.get("this")
        kind = type(this)
        if kind is exp.Literal or (kind is exp.Var and table.name.startswith("@")):
            return table.name
        if kind is not exp.Identifier or not table.this.args.get("quoted"):
            return None
        name, schema = table.name, table.text("db").lower()
        if self.dialect.name == "duckdb" and not schema and ("/" in name or name.lower().endswith(_FILE_ENDINGS)):
            return name
        return name if schema in _FILE_FORMATS and ("/" in name or "." in name) else None

    def function_name(self, call: exp.Expr) -> str:
        """A function's name as the statement writes it, in lower case."""
        if isinstance(call, exp.Anonymous):
            return call.name.lower()
        if isinstance(call, exp.GenerateSeries):
            return "range" if call.args.get("is_end_exclusive") else "generate_series"
        place = call.meta_get("start"), call.meta_get("end")
        written = self.text[place[0] : place[1] + 1] if None not in place else ""
        return (written if written.isidentifier() else call.sql(self.dialect.name).partition("(")[0]).lower()

    def line_of(self, node: exp.Expr | None) -> int:
        return self.line if node is None else self.line + _position(node, "line", 1) - 1

    def offset_of(self, node: exp.Expr) -> int:
        return _position(node, "start", 0)


def _parameter_name(argument: exp.Expr) -> str:
    return argument.this.name.lower() if isinstance(argument, (exp.Kwarg, exp.PropertyEQ)) else ""


def _position(node: exp.Expr, key: str, default: int) -> int:
    # Only names and literals know their place, so the first one within the node speaks for it.
    first: Any = node
    while type(inner := first.args.get("this")) in _BRANCHES:
        first = inner
    for part in (inner,) if type(inner) is exp.Identifier else node.dfs():
        found: int | None = part.meta_get(key)
        if found is not None:
            return found
    return default


def _unseen(tree: exp.Expr, seen: set[int]) -> list[exp.Expr]:
    # Twice as fast as the parser's own walk, which visits every leaf.
    unseen = []
    nodes = [tree]
    column, table, branches = exp.Column, exp.Table, _BRANCHES
    for node in nodes:
        kind = type(node)
        if kind is column or kind is table:
            if id(node) not in seen:
                unseen.append(node)
            if kind is column:
                continue
        for part in node.args.values():
            kind = type(part)
            if kind in branches:
                nodes.append(part)
            elif kind is list:
                nodes += [item for item in part if type(item) in branches]
    return unseen


def _is_in_idle_clause(node: exp.Expr | None) -> bool:
    """A query there is not excused, since it reads tables like any other."""
    while node is not None and node.arg_key not in _IDLE_CLAUSES:
        node = None if isinstance(node, exp.Select) else node.parent
    return node is not None
