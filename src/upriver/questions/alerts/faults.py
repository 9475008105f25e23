"""The faults that assets have now, by the rules of `health`."""

from collections.abc import Collection, Iterator
from functools import cache

from msgspec.structs import replace

from upriver.model.alerts import Watched
from upriver.model.contracts import is_contract_job
from upriver.model.records import Portion
from upriver.model.times import FOREVER, to_datetime, to_micros
from upriver.questions.health.states import own_states
from upriver.questions.links import run_of
from upriver.questions.view import View
from upriver.questions.why.ledger import Books, Ledger, Result
from upriver.questions.why.results import CheckKey, last_words
from upriver.questions.why.visits import Clue


def last_written(ledger: Ledger) -> int:
    return max((write.ended or 0 for write in ledger.writes() if write.ok), default=0)


def last_results(ledger: Ledger) -> dict[CheckKey, Result]:
    return last_words(ledger.results(FOREVER))


def _is_retired(ledger: Ledger, clue: Clue) -> bool:
    if clue.finding.kind != "failed-run" or clue.write is None:
        return False
    return not any(span.job == clue.write.job and span.until > ledger.view.time for span in ledger.spans)


def fault_of(ledger: Ledger, clue: Clue) -> Watched:
    view, finding, write = ledger.view, clue.finding, clue.write
    time = to_micros(finding.time or view.as_of)
    fault = Watched(subject=ledger.ref, kind=ledger.kind, finding=finding, time=time, since=time)
    fault.column, fault.written = None if clue.is_about_rows else finding.column, last_written(ledger)
    fault.run = write.run(view.time) if write else None
    fault.is_silence = finding.kind == "stale" or (finding.kind == "failed-run" and not (write and write.ended))
    accounts = [write.seen, *write.twins] if write and finding.kind == "failed-run" else []
    if finding.kind == "failed-check":
        accounts = ledger.ended_at(time)
        contracts = [seen for seen in accounts if is_contract_job(seen.facts.job)]
        fault.run = next((run_of(seen, Portion(), view.time) for seen in contracts or accounts), None)
        fault.finding = replace(finding, kind="breach") if contracts else finding
    fault.runs = tuple(seen.facts.id for seen in accounts)
    fault.parents = tuple(seen.facts.parent for seen in accounts if seen.facts.parent)
    return fault


class Inspector:
    """Looks at assets as they are, and as they were at earlier times by what is known today."""

    def __init__(self, books: Books, horizon: int) -> None:
        self._books, self._horizon = books, horizon
        view = books.view
        self._books_at = cache(lambda time: Books(View(view.store, view.env, to_datetime(time))))

    def _clues_at(self, asset: int, time: int) -> list[Clue]:
        return [clue for clue in own_states(self._books_at(time), [asset])[asset].clues if clue.weight]

    def _is_feed_behind(self, ledger: Ledger) -> bool:
        """Query history comes in batches, and shows no lack of a write beyond its own end."""
        view, writes = ledger.view, [write for write in ledger.writes() if write.ok]
        if not writes or writes[-1].span.evidence != "observed":
            return False
        end = min(view.store.runs.newest(view.env, "observed", view.time) or 0, to_micros(view.as_of))
        return all(clue.finding.kind != "stale" for clue in self._clues_at(ledger.asset, end))

    def _overtaken(self, asset: int, failed: dict[CheckKey, int], clues: Collection[Clue]) -> Iterator[Clue]:
        """A check that failed stays failed until it passes, although the asset may be written every minute."""
        standing = {(clue.finding.check, (clue.finding.column or "").lower()) for clue in clues}
        for time in sorted({time for check, time in failed.items() if check not in standing}):
            for clue in self._clues_at(asset, time):
                check = clue.finding.check, (clue.finding.column or "").lower()
                if check not in standing and failed.get(check) == time:
                    yield clue

    def faults(self, asset: int) -> list[Watched]:
        ledger = self._books[asset]
        results = last_results(ledger).items()
        failed = {check: r.time for check, r in results if not r.check.success and r.time >= self._horizon}
        clues = own_states(self._books, [asset])[asset].clues
        clues = [clue for clue in (*clues, *self._overtaken(asset, failed, clues)) if clue.weight]
        clues = [clue for clue in clues if not _is_retired(ledger, clue)]
        if any(clue.finding.kind == "stale" for clue in clues) and self._is_feed_behind(ledger):
            clues = [clue for clue in clues if clue.finding.kind != "stale"]
        found = [fault_of(ledger, clue) for clue in clues]
        ledger.forget()
        return found

    def was_so(self, asset: int, fault: Watched, time: int) -> bool:
        """Whether a silence had begun by an earlier time."""
        ledger = self._books[asset]
        if fault.finding.kind == "stale" and (done := [w for w in ledger.writes() if w.ok]):
            # History that shows a silence only now may end before that time.
            time = min(time, self._horizon) if done[-1].span.evidence == "observed" else time
        return any(
            clue.finding.kind == fault.finding.kind and clue.finding.time == fault.finding.time
            for clue in self._clues_at(asset, time)
        )
