"""Reading sources into the store."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from typing import Any

from upriver.model.answers import Report
from upriver.model.facets import DEFAULT_ENV
from upriver.model.items import Progress
from upriver.workspace.base import Base, PathName, Time, as_time

_Event = Mapping[str, Any] | bytes | str


class Loading(Base):
    def ingest(
        self,
        *paths: PathName,
        dialect: str | None = None,
        namespace: str | None = None,
        source: str | None = None,
        at: Time = None,
        timezone: str | None = None,
        force: bool = False,
        progress: Progress | None = None,
    ) -> Report:
        """Reads files, folders and URLs. Bad input raises nothing: the report lists it, and the rest is stored."""
        from upriver.sources.read import read_paths

        options = self._options(dialect, namespace, source, at, timezone)
        names, reading = [os.fspath(path) for path in paths], progress and partial(progress, "Reading")
        return self._ingest(read_paths(names, options, reading, namespace_is_default=not namespace), force, progress)

    def sync(self, *, force: bool = False, progress: Progress | None = None) -> Report:
        """Reads every source that `upriver.toml` lists, as one ingest."""
        from upriver.actions.sync import read_sources

        items = read_sources(self._settings, self._options(None, None, None, None), progress)
        return self._ingest(items, force, progress)

    def ingest_events(self, events: _Event | Iterable[_Event]) -> Report:
        """Stores one OpenLineage event or several, as dicts or JSON."""
        from upriver.sources.read import read_events

        several = [events] if isinstance(events, Mapping | bytes | str) else events
        return self._ingest(read_events(several, self._options(None, None, None, None)), False, None)

    def _recorder(self) -> Callable[[Iterable[bytes]], Report]:
        """Stores a tracked job's redacted events, and spares the job their deriving, which the next question does.

        All that it needs is imported now, so that the job can fork safely afterwards.
        """
        from upriver.actions.ingest import record
        from upriver.sources.openlineage import read_in_memory

        kind = "postgres" if "://" in self._location() else "sqlite"
        for module in ("upriver.actions.edits", "upriver.store.log", f"upriver.store.{kind}", "zstandard"):
            import_module(module)

        def take(events: Iterable[bytes]) -> Report:
            with self._turn:
                with (store := self._store(create=True)).reading():
                    is_new = store.meta("engine") is None
                if is_new:  # It takes on the aliases and fold rules of upriver.toml.
                    self._ingest([], False, None)
                return record(store, read_in_memory(events, self._options(None, None, None, None)), force=False)[0]

        return take

    def retire(self, job: str, *, at: Time = None) -> Report:
        """Ends the edges of a job that will not run again."""
        from upriver.actions.edits import retire

        with self._turn:
            return retire(self._store(), self._env or DEFAULT_ENV, job, as_time(at) or datetime.now(UTC))
