"""Drops the detail of old runs. Each step is a short transaction that leaves the store whole."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

from upriver.actions.receipts import log_prune
from upriver.actions.tallying import Runs, events_of, tally_runs
from upriver.fold.keeping import keeping_of
from upriver.fold.progress_reports import remove_reports, spare_reports
from upriver.fold.rebuild import catch_up
from upriver.model.ages import moment_before
from upriver.model.items import Progress
from upriver.model.records import RunRow
from upriver.model.times import to_micros
from upriver.model.upkeep import Pruned
from upriver.store.aging import Extent
from upriver.store.store import Store

T = TypeVar("T")

_BATCH_EVENTS, _BATCH_SHAPES = 1000, 50
_CHUNK = 250


def _chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class _Prune:
    def __init__(self, store: Store, answer: Pruned, progress: Progress | None) -> None:
        self._store, self._answer, self._progress = store, answer, progress
        self._before = to_micros(answer.before)
        self._kept: Counter[str] = Counter()

    def _log_step(self, removed: Sequence[int]) -> None:
        """In the step's own transaction, so that the log accounts for every body that an interrupted prune took."""
        log_prune(self._store, self._answer.before, removed)

    def remove_reports(self) -> None:
        store = self._store
        for reports in spare_reports(store, self._before):
            with store.reading():
                self._answer.removed_bytes += store.log.size(reports)
            if self._answer.dry_run:
                self._answer.events += len(reports)
                continue
            with store.writing():
                remove_reports(store, reports)
                if removed := store.log.without_body(reports):
                    self._log_step(removed)
            self._answer.events += len(removed)

    def _of_unit(self, unit: int, extents: Sequence[Extent]) -> Iterator[list[RunRow]]:
        store = self._store
        with store.reading():
            keeping = keeping_of(store, unit, extents, self._before)
        for extent in extents:
            page: list[tuple[int, int]] = []
            while extent.old:
                with store.reading():
                    page = store.aging.old_runs(extent.shape, self._before, page[-1] if page else None)
                    runs = store.aging.attempts(run for _, run in page)
                if not page:
                    break
                for started, run in page:
                    first = runs[run][0].sighting
                    if (first.shape, first.started) != (extent.shape, started):
                        continue  # A run is judged once, at its first attempt.
                    if reason := keeping.reason(runs[run]):
                        self._kept[reason] += sum(row.sighting.seen < self._before for row in runs[run])
                    else:
                        yield runs[run]

    def _candidates(self) -> Iterator[list[RunRow]]:
        store, done = self._store, 0
        with store.reading():
            # Jobs that run at about the same time share the log's pages, which are then written less often.
            units = store.runs.units_by_first_start()
        for chunk in _chunks(units, _CHUNK):
            with store.reading():
                found = store.aging.extents(chunk, self._before)
            for unit, extents in found.items():
                self._answer.recent += sum(extent.rows - extent.old for extent in extents)
                if any(extent.old and extent.rows > 1 for extent in extents):
                    yield from self._of_unit(unit, extents)
                else:  # Each is the first of its shape, as most statements of a query history are.
                    self._kept["changes"] += sum(extent.old for extent in extents)
                if self._progress:
                    self._progress("Pruning", done := done + 1, len(units))

    def _batches(self) -> Iterator[Runs]:
        batch: dict[int, list[RunRow]] = {}
        shapes, events = set[int](), 0
        for attempts in self._candidates():
            batch[attempts[0].id] = attempts
            shapes.update(row.sighting.shape for row in attempts)
            events += sum(len(row.events) for row in attempts)
            if events >= _BATCH_EVENTS or len(shapes) >= _BATCH_SHAPES:
                yield batch
                batch, shapes, events = {}, set(), 0
        if batch:
            yield batch

    def remove_runs(self) -> None:
        answer = self._answer
        for batch in self._batches():
            gone, size = tally_runs(self._store, batch, None if answer.dry_run else self._log_step)
            answer.events += len(events_of(gone))
            answer.removed_bytes += size
            for row in (row for attempts in batch.values() for row in attempts):
                if row.id not in gone:
                    self._kept["other"] += 1
                elif row.evidence in ("declared", "parsed"):
                    answer.declarations += 1
                elif row.facts.uses:
                    answer.read_days += 1
                else:
                    answer.runs += 1
        answer.kept = dict(sorted((+self._kept).items()))


def _sweep(store: Store) -> None:
    """Removes what nothing uses any more. It is looked for without the lock, and looked at again under it."""
    with store.reading():
        shapes = store.aging.unused_shapes()
    for some in _chunks(shapes, _BATCH_EVENTS):
        with store.writing():
            store.aging.remove_shapes(list(some))
    with store.reading():
        last, claims = store.log.last_id(), store.aging.unused_claims()
    for some in _chunks(claims, _BATCH_EVENTS):
        with store.writing():
            store.aging.remove_claims(some, last)
    store.log.release_bases()
    store.reclaim()


def prune(store: Store, older_than: str | datetime | timedelta, *, dry_run: bool, progress: Progress | None) -> Pruned:
    """Acts on every environment."""
    now = datetime.now(UTC)
    answer = Pruned(as_of=now, store=store.label, before=moment_before(older_than, now), dry_run=dry_run)
    if not dry_run:  # Which runs changed the graph is read off the graph.
        catch_up(store, progress and partial(progress, "Deriving lineage"))
    with nullcontext() if dry_run else store.pruning():
        with store.reading():
            answer.bytes_before = store.size()
        run = _Prune(store, answer, progress)
        run.remove_reports()
        run.remove_runs()
        if not dry_run:
            if progress:
                progress("Freeing space", 0, None)
            _sweep(store)
        with store.reading():
            answer.bytes_after = store.size()
    return answer
