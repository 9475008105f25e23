"""Tells what each statement of a text does, from its tokens alone."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from zlib import crc32

from upriver.sources.history.replay.tables import Mentions, mentions
from upriver.sql.dialects import Dialect, words
from upriver.sql.text.lexer import Cursor, Fragment, Name, lexicon


class Kind(Enum):
    NOTHING = auto()
    UNKNOWN = auto()
    """It is not SQL, as far as its first word shows."""
    READ = auto()
    CREATE = auto()
    INSERT = auto()
    EMPTY = auto()
    """TRUNCATE."""
    DELETE = auto()
    CHANGE = auto()
    """Any other write, whose targets may be unknown."""
    CALL = auto()
    RENAME = auto()
    """Its targets are pairs of an old and a new name."""
    SWAP = auto()
    DROP = auto()
    DEFINE = auto()
    """It stores code without running it."""
    UNDEFINE = auto()
    DROP_SCHEMA = auto()
    """A target whose last part is empty is a whole database."""
    UNFOLLOWED = auto()
    """It moves tables, or undoes something, in a way that cannot be followed."""
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    SAVEPOINT = auto()
    ROLLBACK_TO = auto()
    PREPARE = auto()
    EXECUTE = auto()
    SETTING = auto()
    """It may change where names are looked for."""

    @property
    def writes(self) -> bool:
        return Kind.CREATE.value <= self.value <= Kind.DROP.value


@dataclass(frozen=True, eq=False, slots=True)
class Statement:
    kind: Kind
    text: str
    targets: tuple[Name, ...] = ()
    tables: tuple[Name, ...] = ()
    """Those that it may read."""
    temporary: bool = False
    is_ddl: bool = False
    chains: bool = False
    """A new transaction follows the one that it ends."""
    inner: "Statement | None" = None
    """What it prepares."""
    node: str | None = None
    tool: str | None = None
    checksum: int = 0
    variants: tuple[str | None, ...] = ()
    """For each target that is code, what tells it from others of its name: its arguments' number, or its table."""


_QUERIES = words("SELECT WITH VALUES TABLE FROM ( PIVOT UNPIVOT")
_SILENT = words(
    "SHOW DESC DESCRIBE GRANT REVOKE DENY COMMENT ANALYZE ANALYSE VACUUM LOCK UNLOCK LISTEN UNLISTEN NOTIFY CHECKPOINT "
    "CLUSTER REINDEX FETCH MOVE CLOSE DEALLOCATE RELEASE LIST LS PUT GET REMOVE RM UNSET OPTIMIZE MSCK REASSIGN "
    "SECURITY CANCEL KILL PRAGMA FLUSH UNCACHE ASSERT IDENTIFY_SYSTEM START_REPLICATION TIMELINE_HISTORY BASE_BACKUP "
    "CREATE_REPLICATION_SLOT DROP_REPLICATION_SLOT READ_REPLICATION_SLOT RETURN RAISE LET"
)
_OTHER_VERBS = words(
    "INSERT UPDATE DELETE MERGE REPLACE UPSERT TRUNCATE COPY UNLOAD EXPORT IMPORT LOAD BULK REFRESH RESTORE "
    "CACHE EXCHANGE CALL DO EXEC EXECUTE"
)
_RELATIONS = words("TABLE VIEW STREAM")
_CODE = words("PROCEDURE PROC FUNCTION TRIGGER TASK PIPE RULE PACKAGE MACRO")
_OTHER_OBJECTS = words(
    "INDEX ROLE USER GROUP SCHEMA DATABASE CATALOG EXTENSION SEQUENCE TYPE DOMAIN POLICY WAREHOUSE STAGE FORMAT "
    "SESSION SYSTEM PRIVILEGES PUBLICATION SUBSCRIPTION SERVER STATISTICS TAG INTEGRATION ACCOUNT TABLESPACE "
    "VOLUME SHARE OWNED CAST OPERATOR AGGREGATE COLLATION LANGUAGE MONITOR SECRET"
)
WITHOUT_SCHEMAS = frozenset({"mysql", "hive", "spark", "databricks", "clickhouse", "athena"})
_DEFINING = words("CREATE ALTER DROP RENAME")
_TEMPORARY = words("TEMP TEMPORARY VOLATILE")
_TRANSACTION_MODES = words("; TRANSACTION TRAN WORK ISOLATION READ NAME DEFERRABLE NOT DEFERRED IMMEDIATE") | {""}
_BRANCHES = words("IF FOR WHILE LOOP REPEAT CASE")
_BLOCKS = _BRANCHES | {"BEGIN", "DECLARE"}
_TURNS = _BRANCHES | {"RETURN", "RAISE", "EXCEPTION"}
_JOB_COMMENT = re.compile(r'/\* (\{"[^*]*"\}) \*/')
_CURSOR = re.compile(r"\bcursor\b", re.IGNORECASE)


def statements_of(text: str, dialect: Dialect) -> tuple[Statement, ...]:
    """The statements of a stripped text. A comment that names a job counts for all of them."""
    job: dict[str, str] = {}
    for comment in _JOB_COMMENT.findall(text):
        try:
            job |= json.loads(comment)
        except ValueError:
            continue
    node, tool = job.get("node_id"), job.get("app") or job.get("application")
    found = [_classify(part, dialect) for part in _split(text, dialect)]
    return tuple(replace(each, node=node, tool=tool, checksum=crc32(each.text.encode())) for each in found)


def sure_to_run(script: str, dialect: Dialect) -> Iterator[Statement]:
    """The statements before its first condition, loop or procedure."""
    cursor = Cursor(Fragment(script, 1), dialect)
    while not cursor.done:
        cursor.skip(("BEGIN", ";"))
        if cursor.key in _TURNS or cursor.peek().key == ":":
            return
        statement = _classify(cursor.until(()).text, dialect)
        if statement.kind is Kind.DEFINE and _holds_statements(statement.text, dialect):
            return
        yield statement


def _split(text: str, dialect: Dialect) -> Iterator[str]:
    cursor = Cursor(Fragment(text, 1), dialect)
    while not cursor.done:
        if cursor.accept("\\", "."):  # It ends the data of a COPY.
            continue
        start = cursor.consumed
        match = lexicon(dialect).statement.match(text, cursor.token.start)
        assert match is not None  # It matches the empty string.
        end = match.end()
        if end < len(text) and (text[end] != ";" or _holds_statements(text[start:end], dialect)):
            end = len(text)
        if cursor.key not in (";", "\\"):
            yield text[start:end].strip().rstrip(";")
        cursor.seek(min(end + 1, len(text)))


def _holds_statements(start: str, dialect: Dialect) -> bool:
    """Whether a semicolon after this lies within a block. Only the engine can tell where a block ends."""
    cursor = Cursor(Fragment(start, 1), dialect)
    if cursor.key == "CREATE":
        is_code = _object(cursor)[0] in _CODE
        cursor.until(("BEGIN", "DECLARE"))
        return is_code and not cursor.done
    return _opens_block(cursor)


def _opens_block(cursor: Cursor) -> bool:
    if cursor.key == "BEGIN":
        return cursor.peek().key not in _TRANSACTION_MODES
    return cursor.key in _BLOCKS and (cursor.dialect.bare_blocks or not _CURSOR.search(cursor.text))


def _classify(text: str, dialect: Dialect) -> Statement:
    cursor = Cursor(Fragment(text, 1), dialect)
    verb = cursor.key
    if _opens_block(cursor):
        return Statement(Kind.CALL, text)
    if control := _transaction_control(cursor):
        return control
    cursor.seek(0)
    if verb in ("EXPLAIN", "DECLARE", "PREPARE"):
        return _wrapping(cursor)
    if verb in ("SET", "RESET", "USE", "DISCARD"):
        reads = verb == "SET" and mentions(text, dialect).tables
        return Statement(Kind.READ, text, tables=reads) if reads else Statement(Kind.SETTING, text)
    if verb == "UNDROP":
        return Statement(Kind.UNFOLLOWED, text)
    if verb in _SILENT or (verb == "LOAD" and cursor.peek().kind == "string"):
        return Statement(Kind.NOTHING, text)
    if verb not in _QUERIES and verb not in _OTHER_VERBS and verb not in _DEFINING:
        return Statement(Kind.UNKNOWN, text)
    found = mentions(text, dialect)
    if verb in _DEFINING:
        return replace(_definition(cursor), tables=found.tables, is_ddl=True)
    if verb in _QUERIES and not found.changed:
        return _query(cursor, found)
    return replace(_change(cursor, found), tables=found.tables)


def _transaction_control(cursor: Cursor) -> Statement | None:
    text, verb = cursor.text, cursor.advance().key
    if verb == "BEGIN" or (verb == "START" and cursor.key == "TRANSACTION"):
        return Statement(Kind.BEGIN, text)
    if verb == "SAVEPOINT":
        return Statement(Kind.SAVEPOINT, text, (cursor.name(),))
    if verb == "PREPARE" and cursor.key == "TRANSACTION":  # Nearly all that are prepared are then committed.
        return Statement(Kind.COMMIT, text)
    if verb not in ("COMMIT", "END", "ROLLBACK", "ABORT"):
        return None
    if (verb, cursor.key) == ("ROLLBACK", "PREPARED"):
        return Statement(Kind.UNFOLLOWED, text)
    cursor.skip(("WORK", "TRANSACTION", "TRAN"))
    if cursor.accept("TO"):
        cursor.accept("SAVEPOINT")
        return Statement(Kind.ROLLBACK_TO, text, (cursor.name(),))
    kind = Kind.COMMIT if verb in ("COMMIT", "END") else Kind.ROLLBACK
    return Statement(kind, text, chains=cursor.accept("AND", "CHAIN"))


def _wrapping(cursor: Cursor) -> Statement:
    """EXPLAIN ANALYZE and a cursor run the statement within them, and PREPARE keeps it."""
    verb = cursor.advance().key
    if verb == "EXPLAIN":
        options = cursor.group().text if cursor.key == "(" else " ".join(cursor.skip(("ANALYZE", "ANALYSE", "VERBOSE")))
        if not re.search(r"analy[sz]e(?!\s+(false|off))", options, re.IGNORECASE):
            return Statement(Kind.NOTHING, cursor.text)
    else:
        name = cursor.name()
        cursor.until(("FOR",) if verb == "DECLARE" else ("AS", "FROM"))
        cursor.advance()
    if cursor.done or cursor.key in ("EXPLAIN", "DECLARE", "PREPARE"):
        return Statement(Kind.NOTHING, cursor.text)
    inner = _classify(cursor.string() if cursor.token.kind == "string" else cursor.rest().text, cursor.dialect)
    return Statement(Kind.PREPARE, cursor.text, (name,), inner=inner) if verb == "PREPARE" else inner


def _query(cursor: Cursor, found: Mentions) -> Statement:
    text = cursor.text
    if found.into is not None:
        made = Statement(Kind.CREATE, text, (found.into,), found.tables, is_ddl=True)
        return _marked(made, found.into_temporary) if found.into else Statement(Kind.CHANGE, text, (), found.tables)
    if found.invokes:
        return Statement(Kind.CALL, text)
    if found.opaque or not all(cursor.dialect.is_catalog(table) for table in found.outside):
        return Statement(Kind.READ, text, tables=found.tables)
    return Statement(Kind.SETTING if "'search_path'" in text.lower() else Kind.NOTHING, text)


def _change(cursor: Cursor, found: Mentions) -> Statement:
    text, verb = cursor.text, cursor.advance().key
    if verb in ("CALL", "DO", "EXEC") or (verb == "EXECUTE" and cursor.key in ("IMMEDIATE", "TASK")):
        return Statement(Kind.CALL, text)
    if verb == "EXECUTE":
        return Statement(Kind.EXECUTE, text, (cursor.name(),))
    if verb == "TRUNCATE":
        cursor.skip(("TABLE", "ONLY", "IF", "EXISTS"))
        return Statement(Kind.EMPTY, text, _names(cursor))
    if verb == "REFRESH" and cursor.key != "MATERIALIZED":
        return Statement(Kind.NOTHING, text)
    if verb == "COPY":
        into, name = cursor.accept("INTO"), cursor.name()
        cursor.until(("FROM", "TO"))
        if cursor.key == "FROM" and name and not name[0].startswith("@"):
            return Statement(Kind.INSERT, text, (name,))
        is_own_business = not into and found.tables and all(cursor.dialect.is_catalog(t) for t in found.tables)
        return Statement(Kind.NOTHING if is_own_business else Kind.CHANGE, text)
    verbs = {verb for verb, _ in found.changed}
    kind = Kind.INSERT if verbs == {"INSERT"} else Kind.DELETE if verbs == {"DELETE"} else Kind.CHANGE
    return Statement(kind, text, tuple(dict.fromkeys(name for _, name in found.changed)))


def _object(cursor: Cursor) -> tuple[str, set[str]]:
    """Passes the words up to a definition's name. Gives the kind of object, and the words before it."""
    passed: set[str] = set()
    while not cursor.done and len(passed) < 16:
        key = cursor.advance().key
        if key == "TABLE" and cursor.key == "FUNCTION":
            continue
        if key in _RELATIONS or key in _CODE or key in _OTHER_OBJECTS:
            if not cursor.accept("IF", "EXISTS"):
                cursor.accept("IF", "NOT", "EXISTS")
            return key, passed
        passed.add(key)
    return "", passed


def _definition(cursor: Cursor) -> Statement:
    text, verb = cursor.text, cursor.key
    what, modifiers = _object(cursor)
    if what in _CODE:
        return _code(cursor, verb, what)
    if what in _OTHER_OBJECTS:
        if what in ("SCHEMA", "DATABASE", "CATALOG") and (whole := _of_all_tables(cursor, verb, what, modifiers)):
            return whole
        matters = "search_path" in text.lower() or (verb, what) == ("CREATE", "SCHEMA")
        return Statement(Kind.SETTING if matters else Kind.NOTHING, text)
    if not what:
        return Statement(Kind.CHANGE, text)
    if verb == "DROP":
        return Statement(Kind.DROP, text, _names(cursor))
    cursor.accept("ONLY")
    name = cursor.name()
    if verb == "CREATE":
        return _marked(Statement(Kind.CREATE, text, (name,)), not _TEMPORARY.isdisjoint(modifiers))
    if cursor.accept("SWAP", "WITH"):
        return Statement(Kind.SWAP, text, (name, cursor.name()))
    pairs: list[Name] = []
    while cursor.accept("RENAME", "TO") or (verb == "RENAME" and cursor.accept("TO")):
        new = cursor.name()
        pairs += [name, name[: -len(new)] + new]  # A new name without a schema stays in the old one.
        name = cursor.name() if cursor.accept(",") else ()
    if pairs:
        return Statement(Kind.RENAME, text, tuple(pairs))
    return Statement(Kind.NOTHING, text) if cursor.key == "OWNER" else Statement(Kind.CHANGE, text, (name,))


def _code(cursor: Cursor, verb: str, what: str) -> Statement:
    if verb not in ("CREATE", "DROP"):
        return Statement(Kind.NOTHING, cursor.text)
    found: list[tuple[Name, str | None]] = []
    while not found or (verb == "DROP" and cursor.accept(",")):
        name, variant = cursor.name(), "" if verb == "CREATE" else None
        if cursor.key == "(":
            taken = [item for item in cursor.items() if Cursor(item, cursor.dialect).key != "OUT"]
            variant = str(len(taken) or "")
        elif what in ("TRIGGER", "RULE") and cursor.dialect.name == "postgres":
            cursor.until(("TO",) if (verb, what) == ("CREATE", "RULE") else ("ON",))
            cursor.advance()
            variant = "".join(cursor.name()[-1:])
        found.append((name, variant))
    names, variants = zip(*found, strict=True)
    return Statement(Kind.DEFINE if verb == "CREATE" else Kind.UNDEFINE, cursor.text, names, variants=variants)


def _of_all_tables(cursor: Cursor, verb: str, what: str, modifiers: set[str]) -> Statement | None:
    """A statement on a schema or a database that bears on the tables within."""
    names = _names(cursor)
    if cursor.key == "CLONE":
        return Statement(Kind.CHANGE, cursor.text)
    if cursor.key in ("SWAP", "RENAME"):
        return Statement(Kind.UNFOLLOWED, cursor.text)
    if verb != "DROP" and "REPLACE" not in modifiers:
        return None
    holds_tables = what == "SCHEMA" or (what == "DATABASE" and cursor.dialect.name in WITHOUT_SCHEMAS)
    return Statement(
        Kind.DROP_SCHEMA, cursor.text, tuple(name if holds_tables else (*name, "") for name in names if name)
    )


def _marked(made: Statement, temporary: bool) -> Statement:
    name = made.targets[0]
    by_name = bool(name) and (name[-1].startswith("#") or name[0].lower() in ("pg_temp", "_session"))
    return replace(made, temporary=temporary or by_name)


def _names(cursor: Cursor) -> tuple[Name, ...]:
    names = [cursor.name()]
    while cursor.accept(","):
        names.append(cursor.name())
    return tuple(names)
