"""What every part of the workspace stands on: its settings, its store, and how a question is put to that."""

import os
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from threading import RLock
from typing import TYPE_CHECKING, Self, TypeVar

from upriver.collector import collection_paused
from upriver.config.settings import Settings, load_settings
from upriver.model.answers import Report
from upriver.model.errors import NotFoundError, UsageError
from upriver.model.facets import DEFAULT_ENV
from upriver.model.graph import Answer, Gap, Ref
from upriver.model.items import Item, Progress, ReadOptions
from upriver.model.times import known_zone, parse_time
from upriver.questions.view import View
from upriver.store.store import Store

if TYPE_CHECKING:
    from upriver.model.exchange import Recalled

A = TypeVar("A", bound=Answer)
S = TypeVar("S", bound=str)
Time = datetime | str | None
PathName = str | os.PathLike[str]

_PENDING = "Some stored events are not in the graph yet, so ask again shortly."
_STALE_SETTINGS = Gap(
    "stale-settings",
    "The aliases or fold rules in upriver.toml are not those of the graph. `upriver ingest` applies them.",
)


def as_time(value: Time) -> datetime | None:
    try:
        return None if value is None else parse_time(value if isinstance(value, str) else value.isoformat())
    except ValueError:
        raise UsageError(f"{value!r} is not a time. Write it like 2026-03-14 or 2026-03-14T02:00:00Z.") from None


def several(names: S | Iterable[S]) -> tuple[S, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class _Past:
    """It is asked only once reading has begun, by when the store exists."""

    def __init__(self, workspace: "Base") -> None:
        self._workspace = workspace

    def handover(self, env: str, origin: str, namespace: str | None, time: int) -> bytes | None:
        text = self._workspace._handover(env, origin, namespace, time).text
        return None if text is None else text.encode()

    def definition(self, env: str, procedure: Ref, time: int) -> str | None:
        return self._workspace._definition(env, procedure, time).text


class Base:
    def __init__(self, store: PathName | None = None, *, env: str | None = None) -> None:
        self._set_up(load_settings(store), env)

    def _set_up(self, settings: Settings, env: str | None) -> None:
        self._settings, self._env = settings, env or None
        self._opened: Store | None = None
        self._turn = RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            if self._opened is not None:
                self._opened.close()
                self._opened = None

    def _author(self, stated: str | None) -> str:
        """Who is recorded as having done something."""
        from upriver.actions.authors import local_author

        return (stated or "").strip() or local_author()

    def _location(self) -> str:
        return self._settings.store

    def _store(self, *, create: bool = False, upgrade: bool = False) -> Store:
        if self._opened is None:
            self._opened = Store(self._location(), create=create, upgrade=upgrade)
        return self._opened

    def _options(
        self, dialect: str | None, namespace: str | None, source: str | None, at: Time, timezone: str | None = None
    ) -> ReadOptions:
        from upriver.sql.dialects import normal_dialect

        settings = self._settings
        dialect = dialect or settings.dialect
        return ReadOptions(
            now=datetime.now(UTC),
            at=as_time(at),
            dialect=dialect and normal_dialect(dialect),
            namespace=namespace or settings.namespace,
            source=source,
            env=self._env,
            env_rules=settings.env_rules,
            timezone=timezone and known_zone(timezone),
            past=_Past(self),
            variables=settings.variables,
        )

    def _handover(self, environment: str, origin: str, namespace: str | None, time: int) -> "Recalled":
        """The connections that were open where a stored query history ends."""
        from upriver.actions.past import handover
        from upriver.model.exchange import Recalled

        return Recalled(handover(self._store(), environment, origin, namespace, time))

    def _definition(self, environment: str, procedure: Ref, time: int) -> "Recalled":
        """The stored definition of a procedure that a query history calls."""
        from upriver.actions.past import definition
        from upriver.model.exchange import Recalled

        return Recalled(definition(self._store(), environment, procedure, time))

    def _ingest(self, items: Iterable[Item], force: bool, progress: Progress | None) -> Report:
        from upriver.actions.edits import log_settings
        from upriver.actions.ingest import ingest

        with self._turn:
            log_settings(self._store(create=True), self._settings.graph)
            return ingest(self._store(), items, force=force, progress=progress)

    def _finish_leftovers(self) -> None:
        with self._turn:
            with (store := self._store()).reading():
                steps = store.work.count()
            if steps:
                from upriver.actions.log import finish_leftovers

                finish_leftovers(store, steps)

    def _ask(self, question: Callable[[View], A], as_of: Time) -> A:
        moment = as_time(as_of)
        self._finish_leftovers()
        with self._turn, (store := self._store()).reading(), store.suspecting_damage(), collection_paused():
            try:
                answer = question(View(store, self._env or DEFAULT_ENV, moment))
            except NotFoundError as error:  # An error has no gaps to say this in.
                if not store.work.count():
                    raise
                raise NotFoundError(f"{_PENDING} {error.reason}", error.candidates) from None
            if self._settings.graph is not None and self._settings.graph != store.applied_settings():
                answer.gaps.insert(0, _STALE_SETTINGS)
        return answer
