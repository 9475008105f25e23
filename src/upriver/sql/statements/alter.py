"""Reads the statements that rename, empty, reshape and drop tables."""

import re

from upriver.model.analysis import Alteration, Partitioning
from upriver.sql.dialects import words
from upriver.sql.limits import GapError
from upriver.sql.query.relations import Relation, Table
from upriver.sql.query.resolver import Change, Resolver
from upriver.sql.statements import comments, rows, schemas, transfer, upkeep
from upriver.sql.statements.constraints import foreign_keys
from upriver.sql.statements.create import column_definition, is_followed_by_type
from upriver.sql.text.lexer import Cursor, Fragment, Name, is_templated, written_name
from upriver.sql.text.routines import object_kind

_MOVING_ROWS = words("SWITCH EXCHANGE REPLACE MOVE ATTACH")
_LOCATION = re.compile(r"(?:\)|\bset)\s*+location\s*+['\"]", re.IGNORECASE)
_NOT_COLUMNS = words(
    "CONSTRAINT PRIMARY FOREIGN UNIQUE CHECK PARTITION SUBPARTITION ROW DEFAULT DISTKEY SORTKEY DISTSTYLE ALL ORDER"
)
_MAYBE_COLUMNS = words(
    "INDEX KEY SEARCH CLUSTERING PERIOD FULLTEXT SPATIAL PROJECTION SUPPLEMENTAL COMPOUND FEATURE TTL SETTING CLUSTER "
    "DATA AGGREGATION"
)


def drop(r: Resolver, cursor: Cursor) -> None:
    kind, modifiers = object_kind(cursor)
    if kind in ("TABLE", "VIEW"):
        for name in _names(cursor):
            r.session.catalog.drop(name, not modifiers.isdisjoint(("TEMP", "TEMPORARY")), "IF" in modifiers)
    elif kind in schemas.KINDS and cursor.key != "LINK":
        schemas.drop(r, kind, _names(cursor), cursor.key)


def truncate(r: Resolver, cursor: Cursor) -> None:
    cursor.skip(("TRUNCATE", "TABLE", "IF", "EXISTS", "ONLY"))
    names = _names(cursor)
    for name in names:
        r.session.empty(r.table(name), r.fragment, wholly=cursor.key != "PARTITION")


def refresh(r: Resolver, cursor: Cursor) -> None:
    """REFRESH MATERIALIZED VIEW. REFRESH TABLE only clears a cache."""
    if cursor.accept("REFRESH", "MATERIALIZED", "VIEW"):
        cursor.accept("CONCURRENTLY")
        refreshed(r, cursor.name(), "view")
    elif cursor.accept("REFRESH", "STREAMING", "TABLE"):
        refreshed(r, cursor.name(), "table")


def refreshed(r: Resolver, name: Name, kind: str) -> None:
    """Notes a write that names no inputs, and so keeps those of the table's definition."""
    table = r.table(name)
    if table.content is None and not table.created:
        table.kind = kind
        r.changes.append(Change(table, "update", Relation([])))


def rename(r: Resolver, cursor: Cursor) -> None:
    """RENAME TABLE a TO b, and ClickHouse's EXCHANGE TABLES a AND b."""
    catalog = r.session.catalog
    cursor.skip(("RENAME", "EXCHANGE", "TABLE", "TABLES", "OBJECT", "::"))
    while old := cursor.name():
        if cursor.accept("AND"):
            catalog.swap(old, cursor.name())
        elif cursor.accept("TO") and (new := cursor.name()):
            catalog.rename(old, new if r.dialect.name in ("mysql", "clickhouse") else _beside(old, new))
        if not cursor.accept(","):
            break


def rename_by_procedure(r: Resolver, arguments: list[str]) -> None:
    """T-SQL's sp_rename."""
    old, new = (written_name(text, r.dialect) for text in arguments[:2])
    if is_templated(".".join((*old, *new))):
        r.doubt("dynamic-sql", "What is renamed is chosen at run time. Supply the query history, or declare it.")
    kind = arguments[2].upper() if len(arguments) > 2 else "OBJECT"
    if kind == "COLUMN" and len(old) > 1:
        table = r.table(old[:-1])
        r.session.alter(table, Alteration(table.ref, "rename", old[-1], new[-1]))
    elif kind == "OBJECT":
        r.session.catalog.rename(old, _beside(old, new[-1:]))


def alter(r: Resolver, cursor: Cursor) -> bool:
    """Returns False for ALTER VIEW … AS, which is a definition."""
    kind, modifiers = object_kind(cursor)
    if kind in schemas.KINDS:
        schemas.alter(r, kind, cursor)
    if kind not in ("TABLE", "VIEW"):
        return True
    cursor.accept("ONLY")
    start = cursor.token.start
    name = cursor.name()
    written = cursor.fragment(start).text
    if cursor.accept("ON", "CLUSTER"):
        cursor.advance()
    if kind == "VIEW" and cursor.key in ("AS", "(", "WITH") and cursor.peek().key != "SCHEMA":
        return False
    if name and cursor.key in ("REFRESH", "REBUILD") and _fills_itself(kind, modifiers, cursor):
        refreshed(r, name, kind.lower())
        return True
    if cursor.accept("MODIFY", "QUERY"):
        raise GapError("unsupported", "Which table this view's new query fills is not known. Supply its definition.")
    if cursor.key == "EXECUTE" and cursor.peek().key.startswith("ADD_FILES"):
        raise GapError("unsupported", "Which files are added to the table is not followed. Declare that lineage.")
    verb = ""
    while name and not cursor.done and cursor.key != ";":
        if cursor.key in ("UPDATE", "DELETE") and r.dialect.name == "clickhouse":
            _mutation(r, cursor, name)
            break
        action = Cursor(whole := cursor.until((",",)), r.dialect)
        cursor.accept(",")
        r.session.foreign_keys += [(r.table(name), key) for key in foreign_keys(r, action.rest())]
        if not (comments.of_table(r, whole, name) or _whole_table(r, action, name)):
            verb = _columns(r, action, name, written, verb)
            comments.of_columns(r, whole, name)
    return True


def restore(r: Resolver, cursor: Cursor) -> None:
    """ClickHouse's RESTORE … AS, which fills a table from the backup of another. Any other RESTORE moves nothing."""
    cursor.advance()
    while r.dialect.name == "clickhouse" and not cursor.done and cursor.key != "FROM":
        kinds = cursor.skip(("TEMPORARY", "TABLE", "VIEW", "DICTIONARY", "DATABASE"))
        source = cursor.name()
        if cursor.accept("AS") and (target := cursor.name()) != source:
            if "DATABASE" in kinds or not (source and target):
                raise GapError("unsupported", "The tables that this RESTORE copies are not known. Declare them.")
            _move_rows(r, source, target)
        cursor.until((",", "FROM"))
        if not cursor.accept(","):
            break


def _fills_itself(kind: str, modifiers: set[str], cursor: Cursor) -> bool:
    """Whether REFRESH or REBUILD runs a stored query. With options, Oracle's only says when it will."""
    return "DYNAMIC" in modifiers or (kind == "VIEW" and cursor.peek().kind == "end")


def _mutation(r: Resolver, cursor: Cursor, name: Name) -> None:
    table = ".".join(f"`{part}`" for part in name)
    head = f"UPDATE {table} SET " if cursor.advance().key == "UPDATE" else f"DELETE FROM {table} "
    text, line = cursor.rest()
    rows.run(r, Fragment(head + text, line))


def _whole_table(r: Resolver, cursor: Cursor, name: Name) -> bool:
    catalog = r.session.catalog
    if cursor.accept("RENAME", "TO") or cursor.accept("RENAME", "AS"):
        if new := cursor.name():
            catalog.rename(name, new if r.dialect.name == "mysql" and len(new) > 1 else _beside(name, new))
    elif cursor.accept("SET", "SCHEMA"):
        catalog.rename(name, (*name[:-2], *cursor.name(), name[-1]))
    elif cursor.accept("SET", "("):
        upkeep.keep_history(r, name, cursor.rest())
    elif cursor.accept("SWAP", "WITH"):
        catalog.swap(name, cursor.name())
    elif cursor.accept("APPEND", "FROM"):
        _move_rows(r, cursor.name(), name)
    elif r.dialect.name == "postgres" and cursor.accept("ATTACH", "PARTITION"):
        _move_rows(r, partition := cursor.name(), name, "to_parent")
        _move_rows(r, name, partition, "to_partition")
    elif cursor.accept("INHERIT"):
        _move_rows(r, name, cursor.name())
    elif r.dialect.name in ("hive", "spark", "databricks", "athena", "redshift") and _names_files(cursor):
        transfer.relocate(r, cursor, name)
    elif cursor.key in _MOVING_ROWS and cursor.peek().key in ("TO", "PARTITION", "SUBPARTITION"):
        cursor.until(("TO", "WITH", "FROM"))
        outward = cursor.advance().key == "TO"
        cursor.accept("TABLE")
        if cursor.key not in ("DISK", "VOLUME") and (other := cursor.name()):
            _move_rows(r, *((name, other) if outward else (other, name)))
    else:
        return False
    return True


def _names_files(cursor: Cursor) -> bool:
    return cursor.key in ("ADD", "SET", "PARTITION") and _LOCATION.search(cursor.text) is not None


def _move_rows(r: Resolver, source: Name, target: Name, partitioning: Partitioning | None = None) -> None:
    r.changes.append(Change(r.table(target), "append", r.read(r.table(source)), partitioning=partitioning))


def _columns(r: Resolver, cursor: Cursor, name: Name, written: str, previous: str) -> str:
    """Applies one action on columns. Returns its verb, which some dialects do not repeat after a comma."""
    verb = cursor.advance().key if cursor.key in ("ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE") else ""
    if not verb and r.dialect.name in ("tsql", "snowflake") and previous in ("ADD", "DROP"):
        verb = previous
    explicit = cursor.skip(("COLUMN", "COLUMNS"))
    cursor.skip(("IF", "NOT", "EXISTS"))
    if not verb or (
        not explicit
        and (not _is_column(cursor, verb) or ((verb, r.dialect.name) == ("DROP", "tsql") and previous != verb))
    ):
        return ""
    table = r.table(name)
    for item in cursor.items() if cursor.key == "(" else [cursor.rest()]:
        definition = Cursor(item, r.dialect)
        if definition.peek(2).key == "EXPRESSION" and definition.peek().key == "SET":
            column = definition.name()
            if formula := upkeep.formula(definition):
                upkeep.generate(r, table, written, dict.fromkeys(column, formula))
            continue
        for alteration in _alterations(r, definition, table, verb, name):
            r.session.alter(table, alteration)
            if alteration.action in ("add", "retype") and (formula := upkeep.formula(definition)):
                upkeep.generate(r, table, written, {alteration.column: formula})
    return verb


def _is_column(cursor: Cursor, verb: str) -> bool:
    """Whether a column follows a verb, where the word COLUMN is left out. ClickHouse never leaves it out."""
    if cursor.key not in _MAYBE_COLUMNS:
        return cursor.key not in _NOT_COLUMNS
    if cursor.dialect.name == "clickhouse":
        return False
    following = cursor.peek().key
    if verb in ("DROP", "RENAME"):
        return following in ("", "CASCADE", "RESTRICT", "TO")
    if verb == "ALTER":
        return following in ("TYPE", "SET")
    return is_followed_by_type(cursor)


def _alterations(r: Resolver, cursor: Cursor, table: Table, verb: str, name: Name) -> list[Alteration]:
    ref = table.ref
    if verb == "ADD":
        added = column_definition(cursor)
        return [Alteration(ref, "add", added[0], added[1] or None)] if added else []
    start = cursor.token.start
    path = cursor.name()
    if verb == "RENAME" and path and cursor.done:  # MySQL's RENAME needs no TO.
        r.session.catalog.rename(name, _beside(name, path))
        return []
    if len(path) != 1:
        return []
    if verb == "DROP":
        return [Alteration(ref, "drop", path[0])]
    if verb == "RENAME":
        return [Alteration(ref, "rename", path[0], new[-1])] if cursor.accept("TO") and (new := cursor.name()) else []
    if verb == "CHANGE" and (changed := column_definition(cursor)):
        renamed = [Alteration(ref, "rename", path[0], changed[0])] if changed[0].lower() != path[0].lower() else []
        return [*renamed, Alteration(ref, "retype", changed[0], changed[1])]
    cursor.accept("SET", "DATA")
    if cursor.key in ("SET", "DROP", "ADD", "UNSET", "RESET", "RESTART"):
        return []
    if cursor.key != "TYPE":  # Otherwise that word stands where a definition has its name.
        cursor.seek(start)
    retyped = column_definition(cursor)
    return [Alteration(ref, "retype", path[0], retyped[1])] if retyped and retyped[1] else []


def _names(cursor: Cursor) -> list[Name]:
    names = [cursor.name()]
    while cursor.accept(","):
        names.append(cursor.name())
    return [name for name in names if name]


def _beside(old: Name, new: Name) -> Name:
    """A new name, in the old one's schema unless it states its own."""
    return (*old[: max(0, len(old) - len(new))], *new)
