"""Sends each query of a history to its connection, in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from upriver.model.graph import Ref
from upriver.model.items import Event, Item, Past, Problem
from upriver.model.names import join_name
from upriver.model.times import FOREVER
from upriver.sources.history.events import Events
from upriver.sources.history.memo import Memo
from upriver.sources.history.queries import Disconnection, Query
from upriver.sources.history.replay.handover import Connection, Handover
from upriver.sources.history.replay.holding import Holding
from upriver.sources.history.replay.inheritance import Inheritance, key_of
from upriver.sources.history.replay.scripts import Replayed, Scripts
from upriver.sources.history.replay.server import Server
from upriver.sources.history.replay.session import Session
from upriver.sources.history.replay.statements import Kind, Statement, statements_of
from upriver.sql.dialects import Dialect
from upriver.sql.text.lexer import Name

_SWEEP_EVERY = 20_000
_MOST_WEIGHT = 100_000


def replay(
    history: Iterable[Query | Disconnection | Problem], start: int, dialect: Dialect, events: Events, past: Past | None
) -> Iterator[Item]:
    """The events of a history that begins at `start`, and whose queries are in order within each connection."""
    origin = events.origin

    def stored(routine: Name) -> str | None:
        return past.definition(origin.env, Ref(events.namespace, join_name(routine)), start) if past else None

    server = Server(dialect, events, stored)
    body = past.handover(origin.env, origin.name, events.namespace, start) if past and events.is_log else None
    sessions = _Sessions(server, Inheritance(Handover.decode(body), start, server.defaults))
    for count, entry in enumerate(history, 1):
        if type(entry) is Query:
            sessions.run(entry)
        elif isinstance(entry, Disconnection):
            sessions.disconnect(entry)
        elif isinstance(entry, Problem):
            yield entry
        if not count % _SWEEP_EVERY:
            sessions.sweep()
        if events.ready:
            yield from events.take()
    handover = sessions.handover()
    yield from sessions.close_all()
    yield from events.finish(handover)


class _Sessions:
    def __init__(self, server: Server, inheritance: Inheritance) -> None:
        self._server, self._dialect, self._events = server, server.dialect, server.events
        self._inheritance, self._cover = inheritance, server.events.days.cover
        self._statements = Memo(partial(statements_of, dialect=server.dialect))
        self._open: dict[object, Session] = {}
        self._holdings: dict[object, Holding] = {}
        self._scripts = Scripts(self._events, self._statements_of, server.dialect)
        self._swept = self._time = 0

    def run(self, query: Query) -> None:
        day = self._cover(query)
        self._time = query.time
        if query.is_script:
            self._run_whole(self._scripts.add(query))
            return
        if self._scripts.waiting:
            self._run_whole(self._scripts.before(query))
        if self._inheritance.waiting and (kept := self._inheritance.claim(query)) and self._resume(kept, query):
            return
        statements = self._statements_of(query)
        if not day.reads:
            day.reads = _shows_that_reads_are_kept(query, statements)
        (self._open.get(query.session or (query.user,)) or self._session(query)).run(query, statements)

    def _statements_of(self, query: Query) -> tuple[Statement, ...]:
        statements = self._statements[query.text]
        return (
            _as_the_engine_saw(query, statements) if query.gaps or query.destination or not query.text else statements
        )

    def _resume(self, kept: Connection, query: Query | None = None) -> bool:
        """Goes on from where an earlier history left a connection. Tells if `query` is only its last one's error."""
        key = key_of(kept.last)
        if key in self._open and self._open[key].since <= kept.since:  # This history has seen all of it too.
            return False
        self.close(key, disconnected=False)
        session = self._session(kept.last)
        session.resume(kept)
        last = kept.unsettled[-1] if kept.unsettled else None
        failed = bool(last and query and query.unlogged and query.text == last.text and last.seconds is None)
        if last and query and failed:
            last.state, last.error = "FAIL", query.error
        for earlier in kept.unsettled:
            session.run(earlier, self._statements_of(earlier))
        return failed

    def _session(self, query: Query) -> Session:
        key = key_of(query)
        if key not in self._open:
            # BigQuery has no connections, and each script of one piece of work is a session of its own.
            owner = (query.user,) if self._dialect.name == "bigquery" else key
            holding = self._holdings.get(owner) or self._holdings.setdefault(owner, Holding(self._server.emit))
            self._open[key] = Session(query, self._server, holding)
        return self._open[key]

    def disconnect(self, end: Disconnection) -> None:
        for kept in self._inheritance.ended_by(end):
            self._resume(kept)
        for key in [end.session] if end.session else list(self._open):
            self.close(key, disconnected=True)

    def handover(self) -> Handover:
        return self._inheritance.passed_on(self._open.values(), self._events.days.until)

    def _run_whole(self, scripts: Iterable[Replayed]) -> None:
        for script, statements in scripts:
            self._session(script).run(script, statements)

    def close(self, key: object, disconnected: bool) -> None:
        if key in self._open:
            self._open.pop(key).close(disconnected)
        if key in self._holdings and self._dialect.name != "bigquery":
            self._holdings.pop(key).release()

    def close_all(self) -> Iterator[Event]:
        self._run_whole(self._scripts.older_than(FOREVER))
        for key in list(self._open):
            self.close(key, disconnected=False)
            yield from self._events.take()
        for holding in self._holdings.values():
            holding.release()
            yield from self._events.take()

    def sweep(self) -> None:
        """Few histories say that a connection has ended, so an idle one goes if it holds nothing, or if it must."""
        self._run_whole(self._scripts.older_than(self._swept))
        weights = {key: session.weight + self._held_by(key) for key, session in self._open.items()}
        excess = sum(weights.values()) - _MOST_WEIGHT
        for key in sorted(weights, key=lambda key: self._open[key].last.time):
            if self._open[key].last.time < self._swept and (not weights[key] or excess > 0):
                excess -= weights[key]
                self.close(key, disconnected=False)
        self._swept = self._time

    def _held_by(self, key: object) -> int:
        return len(self._holdings[key].held) if key in self._holdings else 0


def _shows_that_reads_are_kept(query: Query, statements: tuple[Statement, ...]) -> bool:
    """A log of writes alone still has the reads that failed, were slow, or came together with a write."""
    kinds = {statement.kind for statement in statements}
    return Kind.READ in kinds and query.state != "FAIL" and not query.slow and not any(kind.writes for kind in kinds)


def _as_the_engine_saw(query: Query, statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
    """Text that is missing or cut short may not show what a query did, and no text shows a destination."""
    last = statements[-1] if statements else Statement(Kind.NOTHING, query.text)
    if query.destination:
        # Whether it replaced the table's rows is not known, and to take it so would end the edges of other queries.
        text = f"INSERT INTO `{query.destination}` BY NAME\n{last.text}"
        written = replace(last, kind=Kind.INSERT, text=text, targets=(tuple(query.destination.split(".")),))
        return (written,) if last.kind is Kind.READ and len(statements) == 1 else statements
    if query.outputs and last.kind in (Kind.NOTHING, Kind.READ):
        return (Statement(Kind.CHANGE, query.text),)
    if last.kind is Kind.NOTHING and (query.inputs or query.gaps):
        return (Statement(Kind.READ, query.text),)
    return statements or (Statement(Kind.UNKNOWN, ""),) * (query.id is not None)
