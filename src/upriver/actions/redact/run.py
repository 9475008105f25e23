"""Redacts the log, derives all else from it again, and wipes the room that the old text took.

The first two are one transaction. The wiping cannot be part of it, so every run does it, whatever it has found.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import get_args

from upriver.actions.redact.outline import outline
from upriver.actions.redact.search import Search
from upriver.actions.redact.values import Values
from upriver.fold.events.marks import EventReading
from upriver.fold.rebuild import catch_up, replay
from upriver.fold.record import Recorder
from upriver.fold.settle import Settler
from upriver.model.errors import UsageError
from upriver.model.facets import DEFAULT_ENV
from upriver.model.graph import Gap, Ref
from upriver.model.items import Progress
from upriver.model.redaction import KeptAs, Redacted
from upriver.model.redaction_log import RedactionEntry, voucher
from upriver.sources.events import journal_event
from upriver.store.store import Store

_BATCH, _VOUCHERS_IN_ENTRY = 100, 20_000
_NOT_WIPED = Gap(
    "not-wiped",
    "The value is out of every table, but may still be in the store's freed pages: another process has kept a "
    "transaction open, or this user does not own the tables. Run this again once that is mended.",
)


def _scan(store: Store, progress: Progress | None) -> Iterator[tuple[int, bytes]]:
    last = store.log.last_id()
    for event, body in store.log.scan():
        if progress and not event % 1000:
            progress("Searching the log", event, last)
        yield event, body


def _rewrite(store: Store, search: Search, changed: Iterator[tuple[int, bytes]]) -> list[str]:
    vouchers = []
    while batch := dict(islice(changed, _BATCH)):
        vouchers += [voucher(digest, batch[event]) for event, digest in sorted(store.log.digests(batch).items())]
        store.log.rewrite(batch)
        for event, body in batch.items():
            if b"upriver_settings" in body and (settings := EventReading(body, search.folder).mark.settings):
                store.log.replace_settings(event, settings)
    store.log.release_bases()
    return vouchers


def _log_itself(store: Store, author: str, reason: str, vouchers: list[str]) -> None:
    recorder, now = Recorder(store), datetime.now(UTC)
    for start in range(0, len(vouchers) or 1, _VOUCHERS_IN_ENTRY):
        entry = RedactionEntry(now, author, reason, tuple(vouchers[start : start + _VOUCHERS_IN_ENTRY]))
        recorder.record([recorder.open(journal_event(now, DEFAULT_ENV, "redaction", entry))])


def _would_change(values: Values, jobs: Iterable[Ref | None]) -> UsageError:
    names = sorted({values.masked(job.name) if job else "a dataset event" for job in jobs})
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
    return UsageError(
        f"Nothing was changed: without the value, the edges of {listed} would not be the same. It may be part of a "
        "name in their SQL, such as a file's. --dry-run shows where it is; --names removes it all the same."
    )


def _gaps(search: Search) -> Iterator[Gap]:
    named = "as a name, a key or an id. --names removes it there too, which renames what it names."
    needed = "where the event's format needs it."
    for places, advice in (search.places("name", "key", "id"), named), (search.places("structure"), needed):
        if places:
            where = f"{places[0].field} of {places[0].subject}" + " and elsewhere" * (len(places) > 1)
            yield Gap("not-redacted", f"The value stays in {where}, {advice}")


def _redact_tokens(store: Store, search: Search, *, dry_run: bool) -> None:
    """A token is often named for the person who holds it."""
    for digest, token in store.tokens.all().items():
        if (new := search.record("tokens", token)) != token and not dry_run:
            store.tokens.put(digest, new)


def redact(
    store: Store,
    texts: Iterable[str],
    *,
    reason: str | None,
    author: str,
    names: bool,
    dry_run: bool,
    progress: Progress | None,
) -> Redacted:
    """Acts on every environment."""
    values, reason = Values(texts), (reason or "").strip()
    if not reason and not dry_run:
        raise UsageError("A redaction is logged with its reason. Give one with --reason, such as a ticket's number.")
    if any(match.is_whole for match in values.matches(reason)):
        raise UsageError("The reason holds the value, and would put it back in the log. Word it without.")
    answer = Redacted(store=store.label, dry_run=dry_run, as_of=datetime.now(UTC))
    if dry_run:
        with store.reading():
            search = Search(values, store.log.settings(), names=names)
            answer.events = sum(1 for _ in search.events(_scan(store, progress)))
            answer.alerts = store.outbox.rewrite(partial(search.record, "alerts"), dry_run=True)
            _redact_tokens(store, search, dry_run=True)
    else:
        catch_up(store, deriving := progress and partial(progress, "Deriving lineage"))
        with store.pruning(), store.deriving(), store.writing(is_long=True):
            Settler(store).settle(deriving)
            search, before = Search(values, store.log.settings(), names=names), outline(store)
            vouchers = _rewrite(store, search, search.events(_scan(store, progress)))
            answer.events = len(vouchers)
            answer.alerts = store.outbox.rewrite(partial(search.record, "alerts"), dry_run=False)
            _redact_tokens(store, search, dry_run=False)
            # Even with no event changed: a cached analysis may be all that is left of a pruned one.
            replay(store, progress and partial(progress, "Reading the log"), deriving)
            if not names and (changed := before ^ outline(store)):
                raise _would_change(values, (job for job, _ in changed))
            store.log.count_redaction()
            if search.places(None):
                _log_itself(store, values.masked(author), reason, vouchers)
        if progress:
            progress("Wiping freed space", 0, None)
        answer.gaps += [] if store.log.wipe() else [_NOT_WIPED]
    answer.removed, answer.kept = search.places(None), search.places(*get_args(KeptAs))
    answer.truncated = search.truncated
    answer.gaps += _gaps(search)
    return answer
