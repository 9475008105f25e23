"""Keeps the graph in step with the log, the settings and the engine; and derives it all again."""

from upriver.fold.events.marks import EventReading
from upriver.fold.record import Recorder
from upriver.fold.settle import Progress, Settler
from upriver.model.facets import GraphSettings
from upriver.model.volatile import Folder
from upriver.sql.version import ENGINE_VERSION
from upriver.store.store import Store
from upriver.store.work import Stage

_BATCH_EVENTS, _BATCH_BYTES = 1000, 8 << 20


def catch_up(store: Store, progress: Progress | None = None, *, wait: bool = True) -> None:
    """Without `wait`, it is a `StoreError` if another process is deriving."""
    with store.deriving(wait=wait), store.suspecting_damage():
        with store.writing():
            old, new = store.applied_settings(), store.log.settings()
            # Names are folded as events are recorded, so new rules for that need the events again.
            refold = (old.fold_assets, old.fold_jobs, old.keep) != (new.fold_assets, new.fold_jobs, new.keep)
            if old != new and not refold:
                store.apply_settings(new)
                store.work.add(Stage.IDENTITY, store.assets.leaves())
            if store.meta("engine") != ENGINE_VERSION:
                store.set_meta("engine", ENGINE_VERSION)
                store.work.add(Stage.NAMES, store.runs.units())
        if refold:
            replay(store, progress, progress)
        else:
            Settler(store).settle(progress)


def index_settings(store: Store) -> None:
    """Copies the settings from their events again."""
    for event, body in store.log.bodies(store.log.take_settings()):
        if (mark := EventReading(body, Folder(GraphSettings())).mark).settings is not None:
            store.log.add_settings(event, mark.time, mark.tie, mark.settings)


def rebuild(store: Store, reading: Progress | None = None, settling: Progress | None = None) -> int:
    """Gives the number of events. Readers see the old graph until it has ended, and writers wait."""
    with store.deriving():
        return replay(store, reading, settling)


def replay(store: Store, reading: Progress | None, settling: Progress | None) -> int:
    """Call it while holding `store.deriving()`."""
    with store.writing(is_long=True):
        store.clear_derived()
        store.apply_settings(store.log.settings())
        store.set_meta("engine", ENGINE_VERSION)
        recorder, last = Recorder(store), store.log.last_id()
        batch: list[tuple[int, bytes]] = []
        count = size = 0
        for event, body in store.log.scan():
            batch.append((event, body))
            count, size = count + 1, size + len(body)
            if len(batch) == _BATCH_EVENTS or size > _BATCH_BYTES:
                recorder.replay(batch)
                batch, size = [], 0
                if reading:
                    reading(event, last)
        recorder.replay(batch)
        Settler(store).settle(settling)
    return count
