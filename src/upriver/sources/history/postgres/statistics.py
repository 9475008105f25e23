"""Reads pg_stat_statements, which counts statements and knows neither their times nor their connections."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from upriver.model import dbt_names
from upriver.model.errors import InputError
from upriver.model.facets import StatedGap
from upriver.model.items import Item, Problem, ReadOptions, Skipped
from upriver.model.times import to_micros
from upriver.sources.files import InputFile
from upriver.sources.history.events import Events
from upriver.sources.history.exports.cells import Row, as_number, as_whole, text
from upriver.sources.history.exports.tables import EMPTY_EXPORT, read_table
from upriver.sources.history.queries import Context, Origin, Query
from upriver.sources.history.replay.statements import Kind, Statement, statements_of
from upriver.sources.history.replay.writes import Step, Write, script_of
from upriver.sql.dialects import DIALECTS
from upriver.sql.fingerprint import fingerprint
from upriver.sql.strip import Stripper
from upriver.sql.stripping.pieces import STRING

ORIGIN = "pg_stat_statements"

_DIALECT = DIALECTS["postgres"]
_USER, _DATABASE = ("usename", "rolname", "username", "user_name", "user"), ("datname", "database", "dbname")
_TIME = ("total_exec_time", "total_time")
_COLUMNS = ("query", "calls", "rows", "toplevel", *_USER, *_DATABASE, *_TIME)
# It puts a placeholder even where only a string may stand.
_TYPED_PLACEHOLDER = re.compile(r"\b(interval|date|time|timestamp|timestamptz|zone)(\s+)\$\d+", re.IGNORECASE)
_HIDDEN = "<insufficient privilege>"
_UNORDERED = StatedGap(
    "unordered-statistics",
    "pg_stat_statements has no order, so its renames and drops are left out, with the writes that read a temp table "
    "which was made in several ways. Ingest the server's log to see them.",
)


class _Entry(NamedTuple):
    query: Query
    statement: Statement
    nested: bool


def fits(names: Iterable[str]) -> bool:
    found = set(names)
    return {"query", "calls"} <= found and not found.isdisjoint(("queryid", "userid", "mean_exec_time", *_TIME))


def read_statistics(file: InputFile, origin: Origin, options: ReadOptions) -> Iterator[Item]:
    events = Events(origin, options)
    events.is_log, events.has_variables = False, True
    entries: dict[tuple[object, ...], _Entry] = {}
    problems = list(_gather(file, to_micros(options.at or options.now), entries))
    yield from problems if problems or entries else [Skipped(file.label, EMPTY_EXPORT)]
    fillers = _temp_fillers(entries.values())
    # Before version 17, the query within COPY or CREATE TABLE AS is counted as nested, under the whole text.
    outer = {(e.query.database, fingerprint(e.statement.text)) for e in entries.values() if not e.nested}
    for entry in entries.values():
        events.days.cover(entry.query).reads |= entry.statement.kind is Kind.READ
        repeats = entry.nested and entry.statement.kind is not Kind.READ
        if not (repeats and (entry.query.database, fingerprint(entry.statement.text)) in outer):
            _account_for(entry, fillers[entry.query.database, entry.query.user], events)
    yield from events.finish()


def _gather(file: InputFile, time: int, entries: dict[tuple[object, ...], _Entry]) -> Iterator[Problem]:
    """One statement has several rows: another for each length of a list, and whenever its table is rebuilt."""
    strip, hidden = Stripper(_DIALECT).strip, 0
    try:
        for found in read_table(file, _COLUMNS, fits):
            if isinstance(found, Problem):
                yield found
                continue
            line, row = found
            sql = text(row, ("query",)) or ""
            hidden += sql == _HIDDEN
            nested = (text(row, ("toplevel",)) or "t").lower() in ("f", "false", "0", "no")
            stripped = _TYPED_PLACEHOLDER.sub(rf"\1\2{STRING}", strip(sql if sql != _HIDDEN else ""))
            for statement in statements_of(stripped, _DIALECT):
                statement = statement.inner or statement
                query = Query(time, statement.text, None, text(row, _USER), text(row, _DATABASE), calls=0)
                query.path, query.line = file.label, line
                key = (query.database, query.user, nested, statement.text)
                _add(entries.setdefault(key, _Entry(query, statement, nested)).query, row)
    except InputError as error:
        yield Problem(file.label, None, str(error))
    if hidden:
        yield Problem(file.label, None, f"{hidden} rows hide their query; export as a member of pg_read_all_stats")


def _add(query: Query, row: Row) -> None:
    query.calls = (query.calls or 0) + (as_whole(text(row, ("calls",))) or 1)
    if (milliseconds := as_number(text(row, _TIME))) is not None:
        query.seconds = round((query.seconds or 0) + milliseconds / 1000, 6)
    if (rows := as_whole(text(row, ("rows",)))) is not None:
        query.rows = (query.rows or 0) + rows


_Fillers = dict[str, dict[str, Statement]]


def _temp_fillers(entries: Iterable[_Entry]) -> dict[tuple[str | None, str | None], _Fillers]:
    """For each database and user, the different statements that make or fill each temp table."""
    found: dict[tuple[str | None, str | None], _Fillers] = defaultdict(dict)
    for query, statement, _ in sorted(entries, key=lambda entry: (not entry.statement.temporary, entry.statement.text)):
        fillers = found[query.database, query.user]
        name = statement.targets[0] if statement.targets else ()
        fills = statement.kind in (Kind.INSERT, Kind.CHANGE) and len(name) == 1 and name[0] in fillers
        if name and (statement.temporary or fills):
            fillers.setdefault(name[-1], {}).setdefault(fingerprint(statement.text), statement)
    return found


def _chain(statement: Statement, fillers: _Fillers, passed: set[str]) -> list[Statement] | None:
    """The statement after those that fill its temp tables, or None if it cannot be told which those were."""
    chain: list[Statement] = []
    for name in statement.tables:
        if len(name) == 1 and name[0] in fillers and name[0] not in passed:
            passed.add(name[0])
            if sum(filler.temporary for filler in fillers[name[0]].values()) > 1:
                return None
            for filler in fillers[name[0]].values():
                if (before := _chain(filler, fillers, passed)) is None:
                    return None
                chain += before
    return [*chain, statement]


def _account_for(entry: _Entry, fillers: _Fillers, events: Events) -> None:
    query, statement, nested = entry
    kind, context = statement.kind, Context(query.database)
    if kind in (Kind.DROP_SCHEMA, Kind.UNFOLLOWED):
        events.gaps = (_UNORDERED,)
    if kind is not Kind.READ and kind is not Kind.DEFINE and not kind.writes:
        return
    if any(name and _DIALECT.is_catalog(name) for name in statement.targets):  # The extension's own script.
        return
    temporary = kind.writes and any(len(name) == 1 and name[0] in fillers for name in statement.targets)
    if temporary and not (statement.tables and kind in (Kind.CREATE, Kind.INSERT)):
        return
    chain = None if kind in (Kind.RENAME, Kind.SWAP, Kind.DROP) else _chain(statement, fillers, set())
    if chain is None:
        events.gaps = (_UNORDERED,)
        return
    if temporary and not statement.temporary:
        chain.insert(0, next(iter(fillers[statement.targets[0][-1]].values())))
    elif kind.writes and not temporary and not any(dbt_names.STAGING.search(part.text) for part in chain[:-1]):
        chain[-1] = replace(statement, text=dbt_names.STAGING.sub("", statement.text))
    steps = [Step(position, part, context) for position, part in enumerate(chain)]
    if kind is Kind.READ or temporary:
        events.read(query, script_of(steps) if len(steps) > 1 or temporary else statement, context, 0)
        return
    identity = f"{ORIGIN}/{query.database}/{query.user}/{nested}/{query.time}/{statement.text}"
    node = next((part.node for part in reversed(chain) if part.node), None)
    write = Write(steps[-1], query, identity, query.time, frozenset(steps), node)
    if kind is Kind.DEFINE:
        events.define(write)
    else:
        events.write(write, supplement=not nested, nested=nested)
