"""Reads the definitions of procedures, functions, triggers, packages and tasks."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from upriver.sql.dialects import Dialect, words
from upriver.sql.text.boundaries import simple_statement
from upriver.sql.text.lexer import Cursor, Fragment, Name, string_value
from upriver.sql.text.steps import Branch, Condition, Routine, Statement, Step, Unread

if TYPE_CHECKING:
    from upriver.sql.text.blocks import Reader

ROUTINES = frozenset({"PROCEDURE", "PROC", "FUNCTION", "MACRO", "TRIGGER", "PACKAGE", "TASK", "EVENT", "PIPE", "ALERT"})
_OTHER_OBJECTS = words(
    "TABLE VIEW STREAM SYNONYM MODEL RULE DICTIONARY INDEX SCHEMA DATABASE SEQUENCE TYPE ROLE USER STAGE FORMAT "
    "POLICY EXTENSION DOMAIN CAST OPERATOR PUBLICATION SUBSCRIPTION SERVER CATALOG WAREHOUSE INTEGRATION STATISTICS"
)
_OUTPUT = re.compile(r"\b(?:out|inout|output)\b", re.IGNORECASE)
_AGGREGATE = re.compile(r"create\s++(?:or\s++replace\s++)?aggregate\s++(?!function\b)", re.IGNORECASE)
_SUPPORT_FUNCTION = re.compile(r"\b\w*func\s*+=\s*+([\w.\"]++)", re.IGNORECASE)
_MODES = frozenset({"IN", "OUT", "INOUT", "VARIADIC"})
_TABLE_TYPE = re.compile(r"\S++\s++(?:table\s*+<|any\s++table\b)", re.IGNORECASE)
_SQL_LANGUAGES = frozenset({"", "SQL", "PLPGSQL"})
_AFTER_SETTING = words("AS LANGUAGE SET BEGIN RETURN SECURITY")
_BODY_WORDS = words(
    "BEGIN DECLARE RETURN SELECT INSERT UPDATE DELETE REPLACE MERGE CALL SET IF WITH TRUNCATE CREATE DROP"
)


def object_kind(cursor: Cursor) -> tuple[str, set[str]]:
    """Passes CREATE, ALTER or DROP and the kind of object. Returns that kind, and the words around it."""
    words: set[str] = set()
    cursor.advance()
    for _ in range(24):
        if cursor.done or cursor.key in (";", "AS", "ON"):
            break
        key = cursor.advance().key
        if key == "TABLE" and cursor.key == "FUNCTION" and cursor.peek().key not in ("(", "AS"):
            continue
        if key in ROUTINES or key in _OTHER_OBJECTS:
            if cursor.accept("IF", "NOT", "EXISTS") or cursor.accept("IF", "EXISTS"):
                words.add("IF")
            return key, words
        words.add(key)
    return "", words


def definition(reader: Reader) -> list[Step] | None:
    """Passes a statement that defines a routine. None if it is some other CREATE or ALTER."""
    cursor = reader.cursor
    start, verb = cursor.token.start, cursor.key
    if _AGGREGATE.match(cursor.text, start):
        return _aggregate(cursor)
    kind, modifiers = object_kind(cursor)
    if kind == "TYPE" and cursor.key == "BODY":
        kind = "PACKAGE"
    if kind == "FUNCTION" and not modifiers.isdisjoint(("PARTITION", "EXTERNAL", "METRIC")):
        return None
    if kind == "RULE" and verb == "CREATE" and not reader.tsql:
        return _rule(reader, start)
    if (
        kind not in ROUTINES
        or (verb == "ALTER" and not reader.tsql and kind not in ("TASK", "EVENT"))
        or cursor.key in ("TRIGGER", "SESSION", "TABLE")
    ):
        return None
    outer, reader.procedural = reader.procedural, True
    try:
        if kind == "PACKAGE":
            return _package(reader)
        if kind == "ALERT":
            cursor.until(("IF",))
            cursor.accept("IF")
            test = Condition(cursor.until(("THEN",)))
            return [test, Branch(reader.statement())] if cursor.accept("THEN") else []
        if kind in ("TASK", "PIPE", "EVENT"):
            cursor.until(("AS", "DO"))
            if cursor.accept("AS", "USER"):
                cursor.until(("AS",))
            return [Branch(reader.statement())] if cursor.skip(("AS", "DO")) else []
        return _routine(reader, kind, start)
    finally:
        reader.procedural = outer


def nested(reader: Reader) -> list[Step]:
    """A procedure or a function among declarations."""
    start = reader.cursor.token.start
    return _routine(reader, reader.cursor.advance().key, start)


def for_one_call(reader: Reader) -> list[Step]:
    """Snowflake's `WITH p AS PROCEDURE … CALL p()`, which is an anonymous block with a name."""
    cursor = reader.cursor
    start = cursor.token.start
    cursor.until(("PROCEDURE",))
    cursor.advance()
    return _routine(reader, "PROCEDURE", start)


def anonymous(reader: Reader) -> list[Step]:
    cursor = reader.cursor
    start = cursor.advance().start
    steps: list[Step] = []
    language = code = ""
    while cursor.token.kind == "string" or cursor.key == "LANGUAGE":
        if cursor.accept("LANGUAGE"):
            language = cursor.advance().key.strip("'\"").upper()
        else:
            code = string_value(cursor.key, cursor.dialect)
            steps += reader.quoted_body()
    if language not in _SQL_LANGUAGES:
        return [_foreign("block", language, cursor.line_at(start), code)]
    return [Routine((), [], steps, cursor.fragment(start), [])]


def _aggregate(cursor: Cursor) -> list[Step]:
    """An aggregate reads only what the functions that it is made of read."""
    whole = simple_statement(cursor)
    header = Cursor(whole, cursor.dialect)
    header.skip(("CREATE", "OR", "REPLACE", "AGGREGATE"))
    name = header.name()
    signature = header.group().text.lower()
    calls = [Fragment(f"RETURN {function}()", whole.line) for function in _SUPPORT_FUNCTION.findall(whole.text)]
    return [Routine(name, [], [Statement(call) for call in calls], whole, [], is_function=True, signature=signature)]


def _rule(reader: Reader, start: int) -> list[Step]:
    """A PostgreSQL rule, which is a trigger in all but name."""
    cursor = reader.cursor
    name = cursor.name()
    cursor.until(("TO",))
    cursor.accept("TO")
    table = cursor.name()
    cursor.until(("DO",))
    cursor.skip(("DO", "INSTEAD", "ALSO", "NOTHING"))
    steps: list[Step] = []
    if cursor.accept("("):
        while not cursor.done and not cursor.accept(")"):
            steps.append(Statement(cursor.until((")",))))
            cursor.accept(";")
    else:
        steps.append(Statement(simple_statement(cursor)))
    return [Routine(name, [], steps, cursor.fragment(start), [], fired_by=table)]


def _package(reader: Reader) -> list[Step]:
    cursor = reader.cursor
    cursor.accept("BODY")
    package = cursor.name()
    cursor.until(("IS", "AS"))
    cursor.skip(("IS", "AS"))
    steps = reader.declarations()
    return [step._replace(name=package + step.name) if isinstance(step, Routine) else step for step in steps]


def _routine(reader: Reader, kind: str, start: int) -> list[Step]:
    cursor = reader.cursor
    line = cursor.line_at(start)
    name = cursor.name()
    if reader.tsql and cursor.key == ";" and cursor.peek().kind == "number":
        cursor.seek(cursor.peek().end)
    listed = cursor.items() if cursor.key == "(" else []
    parameters = [word.lower() for word in _first_words(listed, cursor.dialect)]
    outputs = {word for word, item in zip(parameters, listed, strict=True) if _OUTPUT.search(item.text)}
    returns: list[str] = []
    fired_by: Name = ()
    changed_rows: tuple[str, ...] = ()
    rows_of: Name = ()
    result = language = search_path = code = ""
    steps: list[Step] | None = None
    while not cursor.done and cursor.key != ";":
        key = cursor.key
        if cursor.accept("LANGUAGE"):
            language = cursor.advance().key.strip("'\"").upper()
        elif cursor.accept("SET", "SEARCH_PATH"):
            cursor.skip(("TO", "="))
            search_path = "" if cursor.key == "FROM" else cursor.until(_AFTER_SETTING).text
        elif steps is not None or cursor.accept("EXECUTE", "AS") or cursor.accept("EXEC", "AS"):
            cursor.advance()
        elif key == "ON" and kind == "TRIGGER" and not fired_by:
            cursor.advance()
            fired_by = cursor.name()
        elif kind == "TRIGGER" and cursor.accept("REFERENCING"):
            changed_rows = _referenced(cursor)
        elif key == "RETURNS":
            cursor.advance()
            rows_of = cursor.name() if cursor.accept("SETOF") else ()
            result = cursor.advance().key.lower() if cursor.key.startswith("@") else ""
            returns = _returned_columns(cursor) if cursor.accept("TABLE") else []
        elif key.startswith("@") and reader.tsql:
            parameters.append(cursor.advance().key.lower())
            cursor.accept("AS")
        elif key in ("OUT", "OUTPUT") and parameters:
            cursor.advance()
            outputs.add(parameters[-1])
        elif _begins_body(cursor, kind):
            cursor.skip(("AS", "IS"))
            if cursor.token.kind != "string":
                steps = _body(reader)
                break
            code = string_value(cursor.key, cursor.dialect)
            steps = reader.quoted_body(may_be_expression=kind == "FUNCTION")
            if cursor.dialect.blocks != "pl":  # There a string names a class, or holds another language.
                language = language or "EXTERNAL"
        elif key == "(":
            cursor.group()
        else:
            cursor.advance()
    if language not in _SQL_LANGUAGES:
        reads_tables = kind == "PROCEDURE" or (language.startswith("PL") and "execute" in cursor.fragment(start).text)
        steps = [_foreign(kind.lower(), language, line, code)] if reads_tables else []
    if steps is None:
        return []
    text = cursor.fragment(start)
    routine = Routine(name, parameters, steps, text, returns, result, fired_by, frozenset(outputs), search_path)
    signature = " ".join(",".join(item.text for item in listed).lower().split())
    tables = tuple(word for word, item in zip(parameters, listed, strict=False) if _TABLE_TYPE.match(item.text))
    routine = routine._replace(is_function=kind == "FUNCTION", returns_rows_of=rows_of, table_parameters=tables)
    return [routine._replace(signature=signature, changed_rows=changed_rows)]


def _returned_columns(cursor: Cursor) -> list[str]:
    return _first_words(cursor.items(), cursor.dialect) if cursor.key == "(" else []


def _referenced(cursor: Cursor) -> tuple[str, ...]:
    names: list[str] = []
    while cursor.key in ("OLD", "NEW", "PARENT"):
        cursor.advance()
        cursor.skip(("TABLE", "ROW", "AS"))
        names += cursor.name()
    return tuple(names)


def _begins_body(cursor: Cursor, kind: str) -> bool:
    key, dialect = cursor.key, cursor.dialect
    if kind == "TRIGGER" and dialect.blocks != "tsql":
        if cursor.accept("FOR", "EACH", "ROW") and cursor.key in ("FOLLOWS", "PRECEDES"):
            cursor.seek(cursor.peek().end)
        if dialect.name == "duckdb" and (cursor.key != key or cursor.accept("FOR", "EACH", "STATEMENT")):
            if cursor.key == "WHEN":
                cursor.until(_BODY_WORDS)
            return True
        if cursor.key != key and dialect.name == "mysql":
            return True
        return cursor.key in ("BEGIN", "DECLARE", "EXECUTE", "COMPOUND")
    if key == "AS" or (key == "IS" and dialect.name == "oracle"):
        return True
    if dialect.name == "mysql":
        return (
            key in _BODY_WORDS and cursor.peek().kind != "end" and not _is_charset(cursor)
        ) or cursor.peek().key == ":"
    return key == "BEGIN" or (key == "RETURN" and dialect.name != "oracle")


def _is_charset(cursor: Cursor) -> bool:
    return cursor.key == "SET" and cursor.text[: cursor.consumed][-9:].upper() == "CHARACTER"


def _body(reader: Reader) -> list[Step]:
    cursor = reader.cursor
    if cursor.key in ("LANGUAGE", "EXTERNAL", "COMPOUND"):
        text, line = simple_statement(cursor)
        return [_foreign("routine", text.split()[0], line)]
    if reader.tsql:
        steps: list[Step] = []
        while not cursor.done and not _begins_routine(cursor):
            steps += reader.statement()
        return steps
    if cursor.dialect.name == "oracle" and cursor.key != "DECLARE":
        return reader.declarations()
    if cursor.key == "EXECUTE" or cursor.key in _BODY_WORDS or cursor.peek().key == ":":
        return reader.statement() or ([] if cursor.done or cursor.key != "BEGIN" else reader.statement())
    cursor.accept("TABLE")
    text, line = simple_statement(cursor)
    return [Statement(Fragment("RETURN " + text, line))]


def _begins_routine(cursor: Cursor) -> bool:
    """A routine runs to the end of its batch, but scripts are often joined without their GO."""
    if cursor.key not in ("CREATE", "ALTER"):
        return False
    start = cursor.token.start
    kind, _ = object_kind(cursor)
    cursor.seek(start)
    return kind in ("PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "VIEW")


def _first_words(items: list[Fragment], dialect: Dialect) -> list[str]:
    names = []
    for item in items:
        inner = Cursor(item, dialect)
        inner.skip(_MODES)
        names.append((inner.name() or ("",))[-1])
    return names


def _foreign(what: str, language: str, line: int, code: str = "") -> Unread:
    message = (
        f"The {what} is not written in SQL ({language.lower()}). Supply the query history, or declare its lineage."
    )
    return Unread("foreign-routine", message, line, code)
