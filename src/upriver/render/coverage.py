"""Coverage and waste as terminal text."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TypeVar

from upriver.model.coverage import Coverage, Drift, HistorySpan, Shares, Unused, Verdict
from upriver.model.graph import Edge, Ref
from upriver.model.prose import counted, cut_short
from upriver.render.page import Page, Piece, moment, shortened
from upriver.render.phrases import about_cost

T = TypeVar("T")

_MOST = 15


def percent(share: float | None) -> str:
    """Never rounded to all or to nothing."""
    return "unknown" if share is None else f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _section(
    page: Page, title: str, items: Sequence[T], part: str, pieces: Callable[[T], Sequence[Piece]], most: int = _MOST
) -> None:
    if items:
        page.heading(f"{title} ({len(items):,})")
    for item in page.folded(items, most, part):
        page.line(*pieces(item), first="  ", rest="    ")


def _names(refs: Sequence[Ref]) -> str:
    return cut_short([ref.name for ref in refs], 4)


def _history(page: Page, spans: Sequence[HistorySpan]) -> None:
    if not spans:
        page.field("history", "none has been ingested")
    for place, span in enumerate(spans[:_MOST]):
        time = (
            f"{moment(span.since)} to {moment(span.until)}" if span.since < span.until else f"at {moment(span.until)}"
        )
        page.field(
            "" if place else "history",
            span.database or span.namespace,
            span.origin,
            time,
            "writes only" * (not span.reads),
        )


def _edge(edge: Edge) -> list[Piece]:
    user = edge.run.user if edge.run else None
    job = edge.job.name if edge.job else None
    who = " as ".join(dict.fromkeys(filter(None, [job, user])))
    return [
        f"{edge.source.name} → {edge.target.name}",
        who and f"by {who}",
        (moment(edge.last_seen), "dim") if edge.last_seen else None,
    ]


def _trend(page: Page, label: str, text: str, answer: Coverage, share: Callable[[Shares], float | None]) -> None:
    earlier = [f"{percent(share(then))} on {then.time.date()}" for then in answer.trend if share(then) is not None]
    page.field(label, f"{percent(share(answer.shares))} {text}", *((was, "dim") for was in earlier))


def _write_drift(page: Page, drift: Drift) -> None:
    total = drift.confirmed + len(drift.stale) + len(drift.unconfirmed)
    page.heading(f"{drift.location}: other sources confirm {drift.confirmed:,} of its {counted(total, 'edge')}")
    for label, edges in ("stale", drift.stale), ("missing", drift.missing), ("unconfirmed", drift.unconfirmed):
        page.listing(label, list(dict.fromkeys(f"{edge.source.name} → {edge.target.name}" for edge in edges)), _MOST)


def write_coverage(page: Page, answer: Coverage) -> None:
    if answer.recall is None:
        page.line(("Recall is unknown", "bold"), "no query history shows one table feeding another", page.as_of(answer))
    else:
        known = round(answer.recall * answer.observed_pairs)
        said = f"{known:,} of the {counted(answer.observed_pairs, 'pair')} of tables that ran have other evidence too"
        page.line((f"Recall {percent(answer.recall)}", "bold"), said, page.as_of(answer))
    page.blank()
    _history(page, answer.history)
    if answer.recall is not None and answer.trend:
        _trend(page, "recall", "now", answer, lambda shares: shares.recall)
    _trend(
        page,
        "inbound",
        f"of {counted(answer.shares.assets, 'asset')} have an inbound edge",
        answer,
        lambda s: s.with_inbound,
    )
    _trend(page, "columns", "of those have column lineage on every one", answer, lambda shares: shares.with_columns)
    page.listing("gaps", [f"{number:,} {kind}" for kind, number in answer.gap_counts.items()])
    for drift in answer.drift:
        _write_drift(page, drift)
    _section(page, "Ran, and nothing declares them", answer.undeclared, "undeclared", _edge)
    if not any(gap.kind == "no-runs" for gap in answer.gaps):  # Otherwise that is every edge.
        _section(page, "Declared, and never seen to run", answer.never_ran, "never_ran", lambda edge: _edge(edge)[:2])
    _section(
        page,
        "Orphans: no inbound edge, and not marked as a source",
        answer.orphans,
        "orphans",
        lambda asset: [asset.name],
    )
    old = [age for age in answer.ages if age.days >= 1]
    _section(
        page, "Newest edge over a day old", old, "ages", lambda age: [age.asset.name, counted(int(age.days), "day")], 5
    )
    _section(
        page,
        "Hops from source to consumer",
        answer.depths,
        "depths",
        lambda d: [d.asset.name, f"{d.shortest} to {d.longest}" if d.shortest < d.longest else str(d.longest)],
        5,
    )
    for twins in answer.twins[:5]:
        page.heading(f"Likely twins: {counted(len(twins.names), 'name')} in two namespaces")
        page.line(f"Such as {twins.names[0]}. If they are one, add to [aliases] in upriver.toml:", first="  ")
        page.verbatim(twins.alias, 1)
    for family in answer.families[:5]:
        page.heading(f"A growing family of {len(family.names):,} {family.kind}")
        page.line(f"Such as {family.names[-1]}. If they are one, add to [fold] in upriver.toml:", first="  ")
        page.verbatim(family.rule, 1)
    page.gaps(answer.gaps, 5)
    first = answer.undeclared[0].target.exact if answer.undeclared else None
    page.commands("Next:", [("show", first) if first else ("unused",) if answer.history else ("ingest", "HISTORY")])


def _verdict(verdict: Verdict) -> Piece:
    return ("cannot tell", "yellow") if verdict == "cannot-tell" else None


def _time_watched(answer: Unused) -> str:
    """How much of the days that were asked for has any reads in history. It may be far less."""
    spans = sorted((span for span in answer.history if span.reads), key=lambda span: span.since)
    reached, seconds = max(span.until for span in spans) - timedelta(min(answer.days, 36_500)), 0.0
    for span in spans:
        seconds += max(0, (span.until - max(span.since, reached)).total_seconds())
        reached = max(reached, span.until)
    units = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
    length = next((counted(round(seconds / size), unit) for unit, size in units if seconds >= size), None)
    return f"in the {length} that the history covers" if length else "as far as the history tells"


def write_unused(page: Page, answer: Unused) -> None:
    unread = [asset for asset in answer.assets if asset.verdict == "unread"]
    unsure = [asset for asset in answer.assets if asset.verdict != "unread"]
    columns = [group for group in answer.columns if group.verdict == "unread"]
    if any(span.reads for span in answer.history):
        idle = counted(sum(len(group.columns) for group in columns), "other column")
        lead = f"{counted(len(unread), 'asset')} and {idle} were not read"
        page.line((lead, "bold"), _time_watched(answer), page.as_of(answer))
    else:
        page.line(
            ("Cannot tell what is unused", "bold"), "no query history with reads has been ingested", page.as_of(answer)
        )
    page.blank()
    _history(page, answer.history)
    _section(
        page,
        "Not read, and feeding nothing",
        unread,
        "assets",
        lambda asset: [
            (asset.name, "bold"),
            ", ".join(asset.owners),
            f"last read {moment(asset.last_read)}" if asset.last_read else None,
            *(about_cost(asset.cost, "write") if asset.cost else ()),
        ],
    )
    _section(
        page,
        "Columns not read",
        columns,
        "columns",
        lambda group: [(group.asset.name, "bold"), shortened(", ".join(group.columns), 200)],
    )
    _section(
        page,
        "Cannot tell: they feed nothing known",
        unsure,
        "assets",
        lambda asset: [asset.name, (asset.reason, "dim")],
    )
    _section(
        page,
        "Cannot tell: no known job uses these columns",
        [group for group in answer.columns if group.verdict != "unread"],
        "columns",
        lambda group: [group.asset.name, shortened(", ".join(group.columns), 200)],
        5,
    )
    _section(
        page,
        "Jobs that reach only deprecated or unread assets",
        answer.jobs,
        "jobs",
        lambda end: [
            (end.job.name, "bold"),
            _verdict(end.verdict),
            f"ends in {_names(end.reaches)}",
            *(about_cost(end.cost, "write") if end.cost else ()),
        ],
    )
    _section(
        page,
        "Built twice",
        answer.repeated,
        "repeated",
        lambda same: [
            (_names(same.outputs), "bold"),
            f"from {_names(same.inputs)}",
            (same.reason, "dim"),
            *(about_cost(same.cost, "write") if same.cost else ()),
        ],
    )
    _section(
        page,
        "Worth materializing",
        answer.materialize,
        "materialize",
        lambda item: [
            (item.asset.name if item.asset else shortened(item.sql or "", 150), "bold"),
            (item.reason, "dim"),
            *about_cost(item.cost, "execution"),
        ],
    )
    page.gaps(answer.gaps, 5)
    page.commands("Next:", [("show", answer.assets[0].ref.exact) if answer.assets else ("coverage",)])
