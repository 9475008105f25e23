"""Reads CREATE TABLE, CREATE VIEW and their kin. Their options are many, so only the query goes to the parser."""

import re

from msgspec import Struct, field

from upriver.model.analysis import Form
from upriver.model.facets import ForeignKey
from upriver.sql.dialects import words
from upriver.sql.limits import GapError
from upriver.sql.parsing import unparsed
from upriver.sql.query import naming
from upriver.sql.query.relations import NOTHING, STAR, Field, Relation, Table, View
from upriver.sql.query.resolver import Change, Resolver
from upriver.sql.statements import comments, engines, rows, schemas, transfer, upkeep
from upriver.sql.statements.constraints import foreign_keys
from upriver.sql.text.lexer import Cursor, Fragment, Name, is_templated
from upriver.sql.text.routines import object_kind

_KINDS = {"TABLE": "table", "MODEL": "table", "VIEW": "view", "STREAM": "view", "SYNONYM": "view"}
_TEMPORARY = frozenset({"TEMP", "TEMPORARY", "VOLATILE"})
_NOT_COLUMNS = frozenset({"CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK"})
_INDEXES = words("KEY INDEX FULLTEXT SPATIAL PROJECTION")
# Any of these words may name a column, unless one of some others follows it.
_CLAUSES = {"EXCLUDE": ("USING", "("), "PERIOD": ("FOR",), "SUPPLEMENTAL": ("LOG",)}
_OF_TYPES = words("ARRAY MAP ROW STRUCT OBJECT VECTOR GEOMETRY GEOGRAPHY ENUM")
_AFTER_INDEX = words("USING CLUSTERED NONCLUSTERED")
_INDEX_TYPE = re.compile(r"\stype\s|\(\s*+(?:select|with)\s", re.IGNORECASE)
_AFTER_TYPE = words(
    "NOT NULL DEFAULT PRIMARY UNIQUE REFERENCES CHECK CONSTRAINT COMMENT COLLATE GENERATED IDENTITY AUTO_INCREMENT "
    "AUTOINCREMENT ENCODE DISTKEY SORTKEY OPTIONS AS CODEC MATERIALIZED ALIAS TTL MASKING TAG MASK CHARSET ON "
    "ROWGUIDCOL SPARSE FIRST AFTER USING ,"
)
_TYPE_WORD = re.compile(
    r"\w*(?:int\d*|char\d?|text|date|time\w*|num\w+|decimal|string|bool\w*|float\d*|uuid|[bc]lob|binary|serial|range)"
    r"|integer|character|jsonb?|variant|super|bytea|double|real|xml|bit|money|interval|hstore|tsvector",
    re.IGNORECASE,
)
_TRAILING = re.compile(
    r"(?:\s++with\s++(?:(?:no\s++)?data|no\s++schema\s++binding|read\s++only|(?:cascaded\s++|local\s++)?check\s++option)"
    r"(?:\s++constraint\s++\w++)?|\s++distributed\s++(?:randomly|replicated|by\s*+\([^()]*+\)))++\s*+\Z",
    re.IGNORECASE,
)
_SELECT = re.compile(r"\bselect\b", re.IGNORECASE)
_AFTER_WITH = words("SCHEMABINDING ENCRYPTION VIEW_METADATA OIDS ROWID")
_CLONE = re.compile(r"\sclone\s", re.IGNORECASE)
_COMMENT = re.compile(r"\bcomment\s++'[^']*+'\s*+\Z", re.IGNORECASE)
_FILLED_BY_ENGINE = re.compile(r"\b(?:identity|as|rowversion|materialized|alias|ephemeral)\b", re.IGNORECASE)


class Layout(Struct):
    """The columns that a definition lists or borrows."""

    names: list[str] = []
    types: dict[str, str] = {}
    generated: set[str] = set()
    formulas: dict[str, Fragment] = {}
    borrowed: list[Table] = []
    complete: bool = True
    foreign_keys: list[ForeignKey] = []
    comments: dict[str, str | None] = {}

    def read(self, r: Resolver, items: list[Fragment], only_typed: bool = False) -> None:
        for item in items:
            cursor = Cursor(item, r.dialect)
            self.foreign_keys += foreign_keys(r, item)
            if cursor.accept("LIKE"):
                self.borrow(r.table(cursor.name()))
            elif (column := column_definition(cursor)) and column[0].lower() not in self.types:
                name, type_ = column
                if only_typed and (not type_ or type_.startswith("(")):
                    continue
                self.names.append(name)
                self.comments[name] = comments.clause(r, cursor.rest())
                if type_:
                    self.types[name.lower()] = type_
                if _FILLED_BY_ENGINE.search(item.text):
                    self.generated.add(name.lower())
                if formula := upkeep.formula(cursor):
                    self.formulas[name] = formula

    def borrow(self, table: Table) -> None:
        relation = table.relation()
        self.names += [field.name for field in relation.fields if field.name != STAR]
        self.types |= table.types
        self.borrowed += relation.starred
        self.complete = self.complete and not relation.unknown

    def apply(self, table: Table) -> None:
        table.types, table.generated = self.types, frozenset(self.generated)
        if table.content is not None:
            names = self.names if self.complete and self.names else [*self.names, STAR]
            table.content.relation = Relation([Field(name, NOTHING) for name in names], None, tuple(self.borrowed))
        elif self.complete and self.names:
            table.set_columns(self.names)
            table.defined, table.starred = True, tuple(self.borrowed)


def column_definition(cursor: Cursor) -> tuple[str, str] | None:
    """Passes a column's name and type. None if it is a constraint or an index that stands there."""
    if cursor.key in _NOT_COLUMNS or _is_clause(cursor):
        return None
    name = cursor.name()
    if not name:
        return None
    start = cursor.token.start
    angles = 0
    while not cursor.done and (angles or not _ends_type(cursor, start)):
        angles += {"<": 1, ">": -1, ">>": -2}.get(cursor.key, 0)
        _ = cursor.group() if cursor.key == "(" else cursor.advance()
    return name[-1], re.sub(r"\[(\w+)\]", r"\1", " ".join(cursor.fragment(start).text.split()))


def _ends_type(cursor: Cursor, start: int) -> bool:
    if cursor.key == "WITH":
        return cursor.peek().key not in ("TIME", "LOCAL")
    return cursor.key in _AFTER_TYPE or (cursor.key == "CHARACTER" and cursor.token.start > start)


def _is_clause(cursor: Cursor) -> bool:
    """Whether a word that may name a column begins an index or the like."""
    if cursor.key in _CLAUSES:
        return cursor.peek().key in _CLAUSES[cursor.key]
    if cursor.key not in _INDEXES:
        return False
    if cursor.dialect.name == "clickhouse":
        return cursor.key in ("INDEX", "PROJECTION") and _INDEX_TYPE.search(cursor.text, cursor.token.end) is not None
    following = cursor.peek().key
    if is_followed_by_type(cursor) or following in _OF_TYPES or cursor.key == "PROJECTION":
        return False
    lists_columns = following in ("(", "KEY", "INDEX") or cursor.peek(2).key in ("(", "USING")
    return lists_columns or (cursor.dialect.name in ("mysql", "tsql") and cursor.key in ("KEY", "INDEX"))


def is_followed_by_type(cursor: Cursor) -> bool:
    following = cursor.peek()
    return following.kind == "end" or (
        _TYPE_WORD.fullmatch(following.key) is not None
        and cursor.peek(2).key not in _AFTER_INDEX
        and cursor.peek(3).kind != "quoted"
        and (cursor.peek(2).key != "(" or cursor.peek(3).kind == "number" or cursor.peek(3).key == "MAX")
    )


class _Header(Struct):
    layout: Layout = field(default_factory=Layout)
    body: Fragment | None = None
    copied: Name = ()
    parents: list[Table] = []
    is_partition: bool = False
    locations: list[str] = []
    options: Fragment | None = None
    remote: bool = False
    """Its rows are in another system."""
    feeds: Name = ()
    """The table that a ClickHouse materialized view writes to."""
    backfill: Name = ()
    """The table from which a Snowflake dynamic table takes its first rows."""


def create(r: Resolver, cursor: Cursor) -> None:
    if cursor.key == "CACHE":
        cursor.skip(("CACHE", "LAZY", "TABLE"))
        kind, words = "TABLE", {"TEMP"}
        if not _SELECT.search(cursor.text):
            return
    else:
        kind, words = object_kind(cursor)
    if "WIDGET" in words:
        return
    if kind == "DICTIONARY" or "FLOW" in words or (not kind and _SELECT.search(cursor.text)):
        raise GapError("unsupported", "What this kind of object reads is not followed. Declare its lineage.")
    if kind in ("SCHEMA", "DATABASE") and _CLONE.search(cursor.text):
        raise GapError(
            "unsupported", f"The tables that a clone of a {kind.lower()} copies are not known. Declare them."
        )
    if kind in schemas.KINDS:
        schemas.create(r, cursor.name())
    if kind not in _KINDS or cursor.accept("LOG", "ON"):
        return
    start = cursor.token.start
    name = cursor.name()
    if not name:
        raise unparsed(r.dialect, "no name follows CREATE")
    written = cursor.fragment(start).text
    start = cursor.token.start
    header = _header(r, cursor, kind)
    comment = comments.clause(r, cursor.fragment(start, cursor.token.start))
    if header.body and r.dialect.name == "clickhouse" and (last := _COMMENT.search(header.body.text)):
        comment = comments.clause(r, Fragment(last[0], header.body.line))
    result = None
    if header.body is not None:
        result = _defined_by_query(r, header, "RECURSIVE" in words, name)
    elif header.copied:
        result = r.read(r.table(header.copied))
    elif header.locations:
        result = transfer.loaded(r, header.locations, header.layout.names)
    elif header.remote or "FOREIGN" in words:
        r.doubt("remote-table", f"The rows of {name[-1]} come from a place that it does not name. Declare that input.")
        result = Relation([Field(column, NOTHING) for column in header.layout.names or [STAR]])
    elif _KINDS[kind] == "view":
        raise unparsed(r.dialect, "the view has no query")
    if header.feeds and result is not None:
        r.changes.append(Change(r.table(header.feeds), "append", result))
        return
    # Oracle's global temporary tables last: only their rows are temporary.
    lasts = "GLOBAL" in words and r.dialect.name == "oracle"
    table = r.create(name, _KINDS[kind], bool(words & _TEMPORARY) and not lasts)
    table.scratch, table.form, table.guarded = lasts, _form(kind, words), "IF" in words
    header.layout.apply(table)
    r.session.foreign_keys += [(table, key) for key in header.layout.foreign_keys]
    for column, text in ((None, comment), *header.layout.comments.items()):
        comments.note(r, table, column, text)
    if kind == "VIEW" and table.content is not None and header.body is not None and r.temps:
        table.content.view = View(header.body, r.temps)
    if result is not None:
        r.changes.append(Change(table, "create", result))
        if header.backfill:
            r.changes.append(Change(table, "append", r.read(r.table(header.backfill))))
    elif header.options:
        upkeep.keep_history(r, name, header.options)
    if not header.locations:  # An external table's formulas pick fields out of its files.
        upkeep.generate(r, table, written, header.layout.formulas)
    for parent in header.parents:  # Whoever reads a parent reads its partitions and heirs too.
        inherited = [field for field in r.read(table).fields if parent.columns is None or parent.column(field.name)]
        rows = Relation(inherited, table.relation().rows)
        r.changes.append(Change(parent, "append", rows, partitioning="to_parent" if header.is_partition else None))
        if header.is_partition:  # What is written to a parent lands in its partitions, but never in an heir.
            r.changes.append(Change(table, "append", r.read(parent), partitioning="to_partition"))


def _form(kind: str, modifiers: set[str]) -> Form:
    if _KINDS[kind] == "view":
        return "materialized view" if "MATERIALIZED" in modifiers else "view"
    return "dynamic table" if "DYNAMIC" in modifiers else "streaming table" if "STREAMING" in modifiers else "table"


def _header(r: Resolver, cursor: Cursor, kind: str) -> _Header:
    header = _Header()
    layout = header.layout
    if cursor.accept("ON", "CLUSTER"):
        cursor.advance()
    if cursor.key == "(" and not _begins_query(cursor):
        layout.read(r, cursor.items())
    while not cursor.done and cursor.key != ";":
        if cursor.key == "SELECT" or _begins_with_cte(cursor) or (cursor.key == "(" and _begins_query(cursor)):
            header.body = cursor.rest()
            break
        key = cursor.advance().key
        if key == "AS" and cursor.key in rows.QUERY_WORDS:
            header.body = cursor.rest()
            break
        if key == "AS" and cursor.key == "EXECUTE":
            raise GapError("dynamic-sql", "The table is made by a prepared statement. Declare its lineage.")
        if key == "AS" and cursor.key in ("SUMMARIZE", "DESCRIBE", "SHOW"):
            raise GapError("unsupported", f"What {cursor.key} gives is not followed. Declare the table's lineage.")
        if key == "AS" and is_templated(cursor.key):
            raise GapError("templated-name", "A template writes this table's query. Supply the compiled SQL.")
        if key == "BACKFILL" and cursor.accept("FROM"):
            header.backfill = cursor.name()
        if (key == "AS" and cursor.done) or (key == "FROM" and not header.parents and cursor.key != "("):
            raise unparsed(r.dialect, "what follows its name is not a query")
        if key == "TEMPLATE" and cursor.key == "(":  # This query only describes the columns.
            cursor.group()
        elif (
            key in ("CLONE", "REPLICA")
            or (key == "COPY" and r.dialect.name == "bigquery")
            or (key, kind) == ("FOR", "SYNONYM")
        ):
            cursor.skip(("OF", "AS"))
            header.copied = cursor.name()
        elif key == "TO" and kind == "VIEW" and r.dialect.name == "clickhouse":
            if cursor.key not in ("DISK", "VOLUME"):
                header.feeds = cursor.name()
        elif key == "ENGINE" or (key == "USING" and r.dialect.name in ("spark", "databricks")):
            read, path, header.remote = engines.backing(cursor)
            header.copied = read or header.copied
            header.locations += [path] if path else []
        elif key == "EXTERNAL" and cursor.key == "(":  # Oracle's, whose clauses are within the parentheses.
            inner = Cursor(cursor.group(), r.dialect)
            inner.until(("LOCATION",))
            header.locations += transfer.locations(inner) if inner.accept("LOCATION") else []
            header.remote = True
        elif key == "ON" and kind == "STREAM":
            cursor.skip(("TABLE", "VIEW", "EXTERNAL", "DYNAMIC", "STAGE"))
            header.copied = cursor.name()
        elif key == "AS" and r.dialect.name == "clickhouse" and cursor.peek().key == "(":
            header.body = Fragment("SELECT * FROM " + cursor.rest().text, cursor.rest().line)
            break
        elif key == "LIKE" or (key == "AS" and r.dialect.name == "clickhouse"):
            layout.borrow(r.table(cursor.name()))
        elif key == "PARTITIONED" and cursor.accept("BY") and cursor.key == "(":
            layout.read(r, cursor.items(), only_typed=True)
        elif key == "PARTITION" and cursor.accept("OF"):
            _inherit(r, header, [cursor.name()])
            header.is_partition = True
        elif key == "INHERITS" and cursor.key == "(":
            _inherit(r, header, [Cursor(item, r.dialect).name() for item in cursor.items()])
        elif key == "LOCATION":
            cursor.accept("=")
            header.locations += transfer.locations(cursor)
        elif key in ("OPTIONS", "WITH") and cursor.key == "(":
            start = cursor.token.start
            header.locations += transfer.locations_in_options(cursor)
            header.options = cursor.fragment(start)
        elif key == "(":
            _pass_options(cursor)
    return header


def _pass_options(cursor: Cursor) -> None:
    if cursor.key in ("INSERT", "MERGE"):
        raise GapError("unsupported", "The statement that refreshes this table is not followed. Declare its lineage.")
    cursor.until((")",))


def _begins_with_cte(cursor: Cursor) -> bool:
    return (
        cursor.key == "WITH"
        and cursor.peek(2).key == "AS"
        and cursor.peek(3).key == "("
        and (cursor.peek().key not in _AFTER_WITH)
    )


def _inherit(r: Resolver, header: _Header, names: list[Name]) -> None:
    own, header.layout.names = header.layout.names, []
    for name in names:
        header.parents.append(r.table(name))
        header.layout.borrow(header.parents[-1])
    header.layout.names = list(dict.fromkeys(header.layout.names + own))


def _begins_query(cursor: Cursor) -> bool:
    ahead = next((n for n in range(1, 20) if cursor.peek(n).key != "("), 1)
    return cursor.peek(ahead).key in ("SELECT", "WITH")


def _defined_by_query(r: Resolver, header: _Header, recursive: bool, name: Name) -> Relation:
    assert header.body is not None
    text, line = header.body
    tail = text[-300:].lower()
    if ("with" in tail or "distributed" in tail) and (trailing := _TRAILING.search(text, len(text) - len(tail))):
        text = text[: trailing.start()]
    names = header.layout.names
    if r.dialect.name == "clickhouse":
        text = _COMMENT.sub("", text)
    if recursive and names:
        text = f"WITH RECURSIVE {name[-1]} ({', '.join(names)}) AS ({text}\n) SELECT * FROM {name[-1]}"
    result = naming.numbered(r, rows.query(r, Fragment(text, line)))
    if not names:
        return result
    if header.layout.types and r.dialect.name in ("mysql", "clickhouse"):  # These match the list by name.
        return result.with_fields([Field(n, NOTHING) for n in names if not result.find(n)] + result.fields)
    if header.layout.types and r.dialect.name in ("hive", "spark", "databricks") and len(names) != len(result.fields):
        return result
    return result.renamed(names)
