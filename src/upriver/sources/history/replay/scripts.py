"""Keeps each script until it is known whether the history has its statements as queries of their own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from upriver.sources.history.events import Events
from upriver.sources.history.queries import Query
from upriver.sources.history.replay.inheritance import key_of
from upriver.sources.history.replay.statements import Kind, Statement, sure_to_run
from upriver.sql.dialects import Dialect

Replayed = tuple[Query, tuple[Statement, ...]]


@dataclass(slots=True)
class _Script:
    query: Query
    statements: tuple[Statement, ...]
    missing: list[Statement]
    has_shown: bool = False

    @property
    def ended(self) -> float:
        return self.query.time + (self.query.seconds or 0) * 1e6

    def tick_off(self, ran: Iterable[Statement], told_by: Callable[[Statement], object]) -> bool:
        """Whether one of these was missing, which it then is no longer."""
        done = [told_by(statement) for statement in ran]
        if shown := next((each for each in self.missing if told_by(each) in done), None):
            self.missing.remove(shown)
        return shown is not None


class Scripts:
    """BigQuery's statements name their script. Snowflake's follow it in its session, and are told by their text."""

    def __init__(
        self, events: Events, statements_of: Callable[[Query], tuple[Statement, ...]], dialect: Dialect
    ) -> None:
        self._events, self._statements_of, self._dialect = events, statements_of, dialect
        self._by_id = dialect.name == "bigquery"
        self.waiting: dict[object, _Script] = {}

    def add(self, query: Query) -> Iterator[Replayed]:
        """Like the other methods, it gives the scripts that have to be replayed whole now."""
        key = query.id if self._by_id else key_of(query)
        yield from self._settle(key)
        if self._by_id:
            writes = [each for each in sure_to_run(query.text, self._dialect) if each.kind.writes and each.targets]
            self.waiting[key] = _Script(query, (Statement(Kind.CALL, query.text),), writes)
        else:
            statements = self._statements_of(query)
            self.waiting[key] = _Script(query, statements, list(statements))

    def before(self, query: Query) -> Iterator[Replayed]:
        if self._by_id:
            if query.parent and (script := self.waiting.get(query.parent)):
                script.tick_off(self._statements_of(query), lambda each: (each.kind, each.targets))
                script.has_shown = True
                if query.state != "COMPLETE" or not script.missing:  # A handler may have skipped the rest.
                    del self.waiting[query.parent]
        elif script := self.waiting.get(key := key_of(query)):
            if script.tick_off(self._statements_of(query), lambda each: each.text.split()):
                script.has_shown = True
            elif not _may_be_within(query, script):
                yield from self._settle(key)

    def older_than(self, time: int) -> Iterator[Replayed]:
        for key in [key for key, script in self.waiting.items() if script.ended < time]:
            yield from self._settle(key)

    def _settle(self, key: object) -> Iterator[Replayed]:
        if (script := self.waiting.pop(key, None)) is None:
            return
        query = script.query
        if script.has_shown:  # Those after a failure did not run.
            if query.state == "COMPLETE" and any(each.kind.writes or each.tables for each in script.missing):
                self._events.unread(query)
        elif query.state == "FAIL" or not query.text:  # Which of its statements ran is not known.
            self._events.unread(query)
        else:
            yield query, script.statements


def _may_be_within(query: Query, script: _Script) -> bool:
    """The statements of a procedure that it calls come between its own."""
    return script.has_shown and (script.query.seconds is None or query.time < script.ended)
