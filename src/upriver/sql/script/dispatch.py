"""Sends each simple statement to whatever reads its kind."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from upriver.sql.limits import GapError
from upriver.sql.parsing import unparsed
from upriver.sql.query.relations import NOTHING, STAR, Field, Relation
from upriver.sql.query.resolver import Change, Resolver
from upriver.sql.script import building, calls, chains, paths, policies, variables
from upriver.sql.statements import alter, comments, create, dml, rows, tending, transfer
from upriver.sql.statements.targets import by_position
from upriver.sql.text.keywords import WITHOUT_LINEAGE
from upriver.sql.text.lexer import Cursor, Fragment, is_templated

if TYPE_CHECKING:
    from upriver.sql.script.runner import Runner

_ROW_WORDS = rows.QUERY_WORDS | {"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "UPSERT"}
_ANALYZE = re.compile(
    r"\s*+(?:analy[sz]e\b(?:\s++verbose\b)?|\([^()]*?\banaly[sz]e\b(?!\s++(?:false|off))[^()]*+\))", re.I
)
_GSET = re.compile(r"\\gset ?+(\w*+)\s*+\Z")
_HANDLERS: dict[str, Callable[[Resolver, Cursor], None]] = {
    "CREATE": create.create,
    "CACHE": create.create,
    "DEFINE": create.create,
    "COMMENT": comments.comment_on,
    "DROP": alter.drop,
    "TRUNCATE": alter.truncate,
    "REFRESH": alter.refresh,
    "RENAME": alter.rename,
    "EXCHANGE": alter.rename,
    "RESTORE": alter.restore,
    "COPY": transfer.copy,
    "UNLOAD": transfer.unload,
    "EXPORT": transfer.export,
    "IMPORT": transfer.import_,
    "LOAD": transfer.load,
    "BULK": transfer.bulk_insert,
    "USE": paths.use,
    "RESET": paths.reset,
    "SET": variables.set_,
    "LET": variables.set_,
    "APPLY": transfer.apply_changes,
    "AUTO": transfer.apply_changes,
    "FETCH": variables.fetch,
}


def dispatch(runner: Runner, r: Resolver) -> None:
    if runner.session.only_tends is not False:
        runner.session.only_tends = tending.may_only_tend(Cursor(r.fragment, runner.dialect))
    cursor = Cursor(r.fragment, runner.dialect)
    key, following = cursor.key, cursor.peek().key
    procedural = bool(runner.session.routines_running) or runner.dialect.bare_blocks
    if procedural and _assignment(runner, r, cursor):
        return
    if key == "INSERT" and runner.dialect.name == "tsql" and _insert_exec(runner, r):
        return
    if r.dialect.name == "snowflake" and "->>" in r.fragment.text and chains.run(runner, r):
        return
    if "\\gset" in r.fragment.text and (keeps := _GSET.search(r.fragment.text)):
        _keep_row(r, Fragment(r.fragment.text[: keeps.start()], r.line), keeps[1])
    elif key == "SELECT" and following[:1] == "@" and runner.dialect.name == "tsql" and _only_assigns(r):
        variables.set_(r, cursor)
    elif key == "SELECT" and following in ("SET_CONFIG", "PG_CATALOG") and paths.set_config(r):
        return
    elif key in ("SELECT", "PERFORM") and r.dialect.name == "postgres" and calls.is_for_effect(r):
        cursor.advance()
        calls.call(runner, r, cursor)
    elif key == "EXPLAIN" and (explained := _ANALYZE.match(r.fragment.text, cursor.token.end)):
        cursor.seek(explained.end())  # With ANALYZE the statement really runs.
        runner.statement(cursor.rest())
    elif (key, following) == ("USING", "EXTERNAL"):  # Athena declares the Lambda functions that a query calls.
        cursor.until(("SELECT", "WITH", "INSERT"))
        runner.statement(cursor.rest())
    elif key == "CREATE" and following == "FLOW":
        cursor.until(("AS",))
        cursor.advance()
        runner.statement(cursor.rest())
    elif key == "REPLACE" and following in ("VIEW", "TABLE"):
        create.create(r, cursor)
    elif key in _ROW_WORDS and (key, following) != ("UPDATE", "STATISTICS"):
        runner.deliver(r, rows.run(r, r.fragment))
    elif key in _HANDLERS:
        _HANDLERS[key](r, cursor)
        _expect_one_statement(runner, r, key)
    elif key == "ALTER":
        _alter(runner, r, cursor)
    elif (key, following) == ("ASYNC", "("):
        cursor.advance()
        runner.statement(cursor.group())
    elif key == "CALL":
        calls.call(runner, r, cursor)
    elif key in ("EXEC", "EXECUTE"):
        calls.execute(runner, r, cursor)
    elif key == "PREPARE":
        calls.prepare(runner, r, cursor)
    elif key in ("RETURN", "PERFORM", "OPEN", "DECLARE", "PIPE", "DO"):
        _procedural(runner, r, cursor)
    elif key in WITHOUT_LINEAGE or key == "UPDATE" or not key:
        _expect_one_statement(runner, r, key)
    elif _is_bare_call(cursor):
        calls.call(runner, r, cursor)
    elif is_templated(key):
        raise GapError("templated-name", "A template writes this statement. Supply the compiled SQL.")
    else:
        raise unparsed(runner.dialect, f"no statement begins with {key[:30]!r}")
    if key in ("CREATE", "ALTER"):
        policies.note(r)


def _keep_row(r: Resolver, query: Fragment, prefix: str) -> None:
    """psql's \\gset, which makes a variable of each column. Its colon keeps it apart from a column of that name."""
    row = rows.run(r, query) or Relation([])
    for field in row.fields:
        if field.name == STAR:
            r.doubt_star(field.value, "become variables", None)
        rows.assign(r, [f":{prefix}{field.name}"], Relation([Field("value", field.value)], row.rows))


def _expect_one_statement(runner: Runner, r: Resolver, key: str) -> None:
    """A statement that is not read to its end could hide another, if the semicolon between them is missing."""
    if not r.changes and key != "EXPLAIN" and r.dialect.blocks != "tsql":
        for part in runner.parts(r.fragment)[1:]:
            runner.statement(part, may_split=False)


def _only_assigns(r: Resolver) -> bool:
    """Whether it is `SELECT @a = …` with no clause, which is SET in all but name."""
    cursor = Cursor(r.fragment, r.dialect)
    assigns = cursor.peek(2).key == "=" or (cursor.peek(2).key, cursor.peek(3).key) == ("+", "=")
    cursor.until(("FROM", "WHERE"))
    return assigns and cursor.done


def _is_bare_call(cursor: Cursor) -> bool:
    """PL/SQL calls a procedure by its name alone, and so may the first statement of a T-SQL batch."""
    start = cursor.token.start
    name = cursor.name()
    if cursor.dialect.name == "oracle":
        found = bool(name) and cursor.key in ("(", "")
    else:
        found = cursor.dialect.name == "tsql" and bool(name) and name[-1].lower().startswith(("sp_", "usp"))
    cursor.seek(start)
    return found


def _assignment(runner: Runner, r: Resolver, cursor: Cursor) -> bool:
    """Runs `x := …`. Returns whether the statement was one."""
    start = cursor.token.start
    if cursor.key in _ROW_WORDS or cursor.key in ("SET", "RETURN"):
        return False
    declares = cursor.accept("LET")
    cursor.accept(":")
    name = cursor.name()
    if declares and name and not (cursor.accept("RESULTSET") and cursor.peek(2).key == "EXECUTE"):
        name = ()
    while name and cursor.key in ("(", "["):  # An element stands for its whole collection.
        cursor.advance()
        cursor.until((")", "]"))
        cursor.advance()
        name += cursor.name() if cursor.accept(".") else ()
    if name and (cursor.accept(":=") or (runner.dialect.blocks == "pl" and cursor.accept("="))):
        expression = Cursor(cursor.rest(), runner.dialect)
        if expression.accept("(", "EXECUTE", "IMMEDIATE"):
            building.run(runner, r, expression.until((")", "USING")), [".".join(name)])
        else:
            variables.assign(r, [".".join(name)], cursor.rest())
        return True
    cursor.seek(start)
    return False


def _alter(runner: Runner, r: Resolver, cursor: Cursor) -> None:
    start = cursor.token.start
    if cursor.accept("ALTER", "SESSION") and cursor.key == "SET":
        if cursor.peek().key == "CURRENT_SCHEMA":
            variables.set_(r, cursor)
        return
    cursor.seek(start)
    if alter.alter(r, cursor):
        _expect_one_statement(runner, r, "ALTER")
    else:
        cursor.seek(start)
        create.create(r, cursor)


def _procedural(runner: Runner, r: Resolver, cursor: Cursor) -> None:
    key = cursor.advance().key
    if key == "DECLARE":
        variables.declare(r, cursor)
    elif key == "OPEN":
        name = ".".join(cursor.name())
        if cursor.key in ("", "(", "USING") and (holder := runner.session.variable(name)) in runner.session.cursors:
            rows.assign(r, [name], variables.opened(r, holder, cursor))
        cursor.until(("FOR",))
        if cursor.accept("FOR"):
            runner.session.declare(name, "record")
            fill(runner, r, [name], cursor.rest())
    elif key in ("PERFORM", "DO"):
        text, line = cursor.rest()
        r.changes.append(Change(None, "create", rows.query(r, Fragment("SELECT " + text, line))))
    elif cursor.accept("QUERY", "EXECUTE"):
        building.run(runner, r, cursor.until(("USING",)), [])
    elif cursor.key == "NEXT" and cursor.peek().kind == "end" and runner.session.routines_running:
        routine = runner.session.routines_running[-1]  # Its row is what its output columns hold now.
        names = routine.returns or [name for name in routine.parameters if name in routine.outputs]
        runner.deliver(r, Relation([Field(name, r.variable(name) or NOTHING) for name in names]))
    else:
        cursor.skip(("QUERY", "NEXT", "ROW", "TABLE"))
        if not cursor.done:
            _return(runner, r, cursor)


def _return(runner: Runner, r: Resolver, cursor: Cursor) -> None:
    expression = cursor.rest()
    cursor.skip(("(",))
    holder = runner.session.variable(cursor.key)
    if cursor.key in ("SELECT", "WITH"):
        try:
            result = rows.query(r, expression)
        except GapError:
            result = variables.evaluate(r, expression)
    elif holder is not None and holder.kind == "record" and cursor.peek().key in ("", ")"):
        result = r.read(holder)
    else:
        result = variables.evaluate(r, expression)
    runner.deliver(r, result)


def _insert_exec(runner: Runner, r: Resolver) -> bool:
    """T-SQL's INSERT … EXEC, which stores the rows that a procedure selects."""
    cursor = Cursor(r.fragment, runner.dialect)
    cursor.skip(("INSERT", "INTO"))
    name = cursor.name()
    if cursor.accept("WITH"):
        cursor.group()
    listed = [Cursor(item, runner.dialect).name() for item in cursor.items()] if cursor.key == "(" else []
    if cursor.key not in ("EXEC", "EXECUTE"):
        return False
    with runner.collecting(r) as holder:
        inner = Resolver(r.session, r.fragment, dml.modify)  # Its rows have to be there before they are read.
        calls.execute(runner, inner, cursor)
        r.session.commit(inner)
    table, names = r.table(name), ["".join(column[-1:]) for column in listed]
    r.changes.append(Change(table, "append", by_position(r, table, names, r.read(holder)), tuple(names)))
    return True


def fill(runner: Runner, r: Resolver, names: list[str], source: Fragment) -> None:
    """Fills a cursor or a loop's variables, from a query that may be built at run time."""
    cursor = Cursor(source, runner.dialect)
    built = cursor.token.kind == "string" or cursor.key.lower() in runner.session.texts
    if cursor.accept("EXECUTE") or (built and runner.dialect.name == "oracle" and ".." not in source.text):
        building.run(runner, r, cursor.until(("USING",)), names)
    else:
        variables.fill(r, names, source)
