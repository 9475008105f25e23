"""Tells the jobs that fill a table from those that list it as an output and only look after it."""

from collections import defaultdict
from collections.abc import Iterable

from upriver.model.records import Span
from upriver.questions.view import RUN_EVIDENCE


def tending(spans: Iterable[Span]) -> set[tuple[int, int]]:
    """Each shape whose runs only look after an asset, with that asset.

    Only where another job fills it. Otherwise these may do so in some way that their SQL does not show.
    """
    ran = [span for span in spans if span.evidence in RUN_EVIDENCE and span.effect == "writes"]
    fillers: dict[int, set[int]] = defaultdict(set)
    for span in ran:
        if not span.tends:
            fillers[span.target].add(span.unit)
    return {(span.shape, span.target) for span in ran if span.tends and fillers[span.target] - {span.unit}}
