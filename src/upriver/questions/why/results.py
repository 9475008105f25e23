"""Which of a check's results is its last word: a pass on other rows mends nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from upriver.questions.why.ledger import Result
from upriver.questions.why.periods import Period

CheckKey = tuple[str | None, str]


def check_of(result: Result) -> CheckKey:
    return result.check.name or result.check.assertion, (result.check.column or "").lower()


def _up_to(results: list[Result], period: Period | None) -> list[Result]:
    """Without the last ones that are for other periods. If none is asked about, without a backfill's passes."""
    end = len(results)
    if period:
        while end and (own := results[end - 1].period) and not own.meets(period):
            end -= 1
        return results[:end]
    newest = max((result.period.start for result in results if result.period), default=0)
    while end and results[end - 1].check.success and (own := results[end - 1].period) and own.end <= newest:
        end -= 1
    return results[:end] if end and not results[end - 1].check.success else results


def _strands(results: list[Result]) -> Iterator[list[Result]]:
    """One check's, for each job and each of its shares."""
    for job in dict.fromkeys(result.reporter for result in results if result.reporter) or [None]:
        own = [result for result in results if result.reporter in (job, None)]
        for share in dict.fromkeys(result.share for result in own if result.share) or [()]:
            yield [result for result in own if result.share in (share, ())]


def histories(results: Iterable[Result], period: Period | None = None) -> Iterator[list[Result]]:
    """One for each check, oldest first. Of several countries or jobs, that of one where it fails, if any does."""
    by_check: dict[CheckKey, list[Result]] = defaultdict(list)
    for result in sorted(
        results, key=lambda r: (r.time, r.check.success is False, str(r.check), r.share, str(r.reporter))
    ):
        if result.check.success is not None:
            by_check[check_of(result)].append(result)
    for own in by_check.values():
        each = (_up_to(strand, period) for strand in _strands(own))
        if found := max(filter(None, each), key=lambda kept: (not kept[-1].check.success, kept[-1].time), default=None):
            yield found


def last_words(results: Iterable[Result]) -> dict[CheckKey, Result]:
    return {check_of(history[-1]): history[-1] for history in histories(results)}
