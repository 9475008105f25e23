"""Stores the events of many requests in one transaction, so that each request's faults stay its own."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upriver.actions.rights import check_rights
from upriver.fold.record import Opened, Recorder
from upriver.model.errors import InputError, StoreError
from upriver.model.exchange import FailedEvent, Post, Receipt
from upriver.model.items import ReadOptions
from upriver.questions.view import PINNED_TIME
from upriver.sources.posts import read_one, split_batch
from upriver.store.store import Store

# Other requests wait for the store while a transaction lasts.
_GROUP_EVENTS, _GROUP_BYTES = 250, 4 << 20


class _Waiting(NamedTuple):
    receipt: Receipt
    place: int
    event: Opened


class Intake:
    """It leaves the graph to be derived. One thread may use it at a time."""

    def __init__(self, store: Callable[[], Store], options: ReadOptions) -> None:
        self._store, self._options = store, options
        self._recorder: Recorder | None = None

    def _ready(self) -> Recorder:
        if self._recorder is None:
            with (store := self._store()).writing():
                store.set_meta(PINNED_TIME, "")
            self._recorder = Recorder(store)
        return self._recorder

    def take(self, posts: Sequence[Post]) -> list[Receipt]:
        """When it returns, all that its receipts do not speak against is durable."""
        receipts = [Receipt() for _ in posts]
        group: list[_Waiting] = []
        size = 0
        try:
            if posts:
                self._store()  # It raises if the store is no longer the one that the recorder holds.
            for post, receipt in zip(posts, receipts, strict=True):
                for waiting in self._opened(post, receipt):
                    group.append(waiting)
                    size += len(waiting.event[0])
                    if len(group) >= _GROUP_EVENTS or size > _GROUP_BYTES:
                        self._record(group)
                        group, size = [], 0
            self._record(group)
        except StoreError as error:
            self._recorder = None  # The store may come back from a backup, which its caches would not fit.
            for receipt in receipts:
                receipt.store_error = str(error)
        for receipt in receipts:
            receipt.failed.sort(key=lambda failed: failed.index)
        return receipts

    def _opened(self, post: Post, receipt: Receipt) -> Iterator[_Waiting]:
        options = replace(self._options, env=post.env) if post.env else self._options
        try:
            bodies = split_batch(post.body) if post.is_batch else [post.body]
        except InputError as error:
            receipt.unreadable = str(error)
            return
        receipt.received = len(bodies)
        for place, body in enumerate(bodies):
            recorder = self._ready()
            try:
                event = check_rights(recorder.open(read_one(body, options).body), post.may_edit)
            except InputError as error:
                receipt.failed.append(FailedEvent(place, str(error).partition(". If it is one, --at")[0]))
            except Exception as error:
                receipt.failed.append(FailedEvent(place, _bug(error)))
            else:
                yield _Waiting(receipt, place, event)

    def _record(self, group: list[_Waiting], *, is_retry: bool = False) -> None:
        """Halves a group that fails, until the event that causes it stands alone. That too has had two tries."""
        if not group:
            return
        recorder = self._ready()
        try:
            recorder.record([waiting.event for waiting in group])
            recorder.touched.clear()
        except Exception as error:
            self._recorder = None
            recorder = self._ready()  # Raises if the fault is the store's.
            if len(group) > 1 or not is_retry:
                group = [waiting._replace(event=recorder.open(waiting.event[0])) for waiting in group]
                self._record(group[: len(group) // 2], is_retry=True)
                self._record(group[len(group) // 2 :], is_retry=True)
            elif isinstance(error, StoreError):
                group[0].receipt.store_error = str(error)
            else:
                group[0].receipt.failed.append(FailedEvent(group[0].place, _bug(error)))


def _bug(error: Exception) -> str:
    return f"upriver could not store it, and that is a bug: {error!r}. Please report it with the event"
