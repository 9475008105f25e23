"""Derives the graph from the log: all of it again, or what waits."""

import time
from contextlib import suppress
from functools import partial

from upriver.actions.edits import log_settings
from upriver.actions.ingest import add_gaps
from upriver.fold import rebuild as fold
from upriver.model.answers import Report
from upriver.model.errors import StoreError
from upriver.model.facets import GraphSettings
from upriver.model.items import Progress
from upriver.sql.version import ENGINE_VERSION
from upriver.store.damage import DamageError
from upriver.store.store import Store

_FEW_STEPS, _FEW_SECONDS = 5000, 5


def _derive_draft(draft: Store) -> None:
    with draft.writing():
        fold.index_settings(draft)
    fold.rebuild(draft)


def _mend(store: Store) -> None:
    """Puts right what deriving would trip over, or raises where that cannot be done."""
    with store.deriving():
        store.mend_file(_derive_draft)
    with store.writing():
        store.check_originals()
        fold.index_settings(store)


def rebuild(store: Store, settings: GraphSettings | None, progress: Progress | None = None) -> Report:
    stages = [progress and partial(progress, stage) for stage in ("Reading the log", "Deriving lineage")]
    try:
        _mend(store)
        log_settings(store, settings)
        events = fold.rebuild(store, *stages)
    except DamageError as error:  # Its advice may be to rebuild.
        raise DamageError(store.label, error.cause, may_be_derived=False) from error
    with store.reading():
        units = store.runs.units()
    return add_gaps(store, Report(store=store.label, events=events), units)


def _has_same_rules(store: Store) -> bool:
    return store.meta("engine") == ENGINE_VERSION and store.applied_settings() == store.log.settings()


def derive(store: Store) -> None:
    """Brings the graph up to date. When it is so already, this takes no lock and writes nothing."""
    with store.reading():
        if _has_same_rules(store) and not store.work.count():
            return
    fold.catch_up(store)


def finish_leftovers(store: Store, steps: int) -> None:
    """Derives the `steps` that a killed server or ingest has left, if they are few and nobody else is at it.

    Otherwise, and for a user who may only read, the answer has its `pending` gap.
    """
    deadline = time.monotonic() + _FEW_SECONDS

    def stop_in_time(*_: int) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    with suppress(StoreError, TimeoutError), store.waiting_until(deadline):
        with store.reading():
            # Taking on other rules may mean reading the whole log. A store that was never derived has none yet.
            is_young = store.meta("engine") is None and store.log.last_id() <= _FEW_STEPS
            is_little = steps <= _FEW_STEPS and (is_young or _has_same_rules(store))
        if is_little:
            fold.catch_up(store, stop_in_time, wait=False)
