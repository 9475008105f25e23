"""What is this asset, or this job?"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from upriver.model.answers import AssetDetail, CheckResult, ColumnDetail, JobDetail, RunDetail
from upriver.model.claims import merge_claims
from upriver.model.graph import BI_KINDS, Column, ColumnEdge, Ref
from upriver.model.names import normal_namespace
from upriver.model.profiles import WHOLE, ColumnList, Profile
from upriver.model.records import Span
from upriver.model.tags import CarriedTag
from upriver.model.times import to_datetime, to_micros
from upriver.questions.access import visible_to
from upriver.questions.descriptions import describe, profiles_of
from upriver.questions.edits import logged
from upriver.questions.gaps import gaps_on, misnamed, not_yet_known, ordered, pending, pruned_gap, stored_gaps
from upriver.questions.inheritance import Described, descriptions_of
from upriver.questions.links import job_of, links_of
from upriver.questions.lookup import find_asset, find_job
from upriver.questions.provenance import provenance, trust_of
from upriver.questions.runs import checks_of, distinct_runs, is_tick, ran_as_job, reporter_of, runs_behind
from upriver.questions.scripts import claims_of
from upriver.questions.tags.flow import ANY, tags_on
from upriver.questions.trace import all_columns
from upriver.questions.usage import usage_of
from upriver.questions.view import RUN_EVIDENCE, View
from upriver.questions.walks import known_column
from upriver.questions.why.ledger import Result
from upriver.questions.why.results import check_of, last_words


def _sorted(refs: Iterable[Ref | None]) -> list[Ref]:
    return sorted({ref for ref in refs if ref}, key=lambda ref: (ref.name, ref.namespace or ""))


def _latest_checks(view: View, asset: int) -> list[CheckResult]:
    spans = [*view.spans_into([asset]), *view.store.edges.out_of([asset], view.time)]
    found = [
        (span, seen, result.check)
        for span, seen in zip(spans, view.sightings(spans), strict=True)
        if seen
        for about, result in checks_of(view, seen)
        if about == asset
    ]
    members = view.store.assets.memberships({name for _, seen, _ in found for name in seen.facts.read})
    results = [
        Result(seen.seen, check, None, reporter=reporter_of(span, seen, map(members.get, seen.facts.read), view.time))
        for span, seen, check in found
    ]
    undecided = {check_of(result): result for result in sorted(results, key=lambda r: (r.time, str(r.check)))}
    ref = view.records[asset].ref
    return sorted(
        (CheckResult(r.check, ref, to_datetime(r.time)) for r in (undecided | last_words(results)).values()),
        key=lambda r: (r.check.success is not False, r.check.column or "", r.check.assertion, r.check.name or ""),
    )


def column_details(
    known: ColumnList, edges: Sequence[ColumnEdge], carried: Sequence[CarriedTag], lent: Mapping[str, Described]
) -> list[ColumnDetail]:
    columns = list(known.by_name.values())
    if not known.complete:
        named = [edge.target.column for edge in edges] + sorted(each.column for each in carried)
        columns += {n.lower(): Column(n) for n in named if n and n != "*" and not known.get(n)}.values()
    sources: dict[str, list[ColumnEdge]] = {}
    for edge in edges:
        sources.setdefault((edge.target.column or "").lower(), []).append(edge)
    tags: dict[str, list[CarriedTag]] = {}
    for each in carried:
        tags.setdefault(each.column.lower(), []).append(each)
    details = []
    for column in columns:
        own, held = sources.get(column.name.lower(), []), tags.get(column.name.lower(), [])
        details.append(
            ColumnDetail(
                column.name,
                column.type or next((edge.to_type for edge in own if edge.to_type), None),
                column.description,
                sorted({each.label for each in held}),
                next((e.expression for e in own if e.expression and {"FILTER", "JOIN"}.isdisjoint(e.subtypes)), None),
                own,
                [each for each in held if each.is_inherited],
            )
        )
    for detail in details:
        if found := lent.get(detail.name) or lent.get(detail.name.lower()):
            detail.description, detail.described_by = found
    return details


def whole_tags(profile: Profile, carried: Sequence[CarriedTag]) -> list[str]:
    return sorted(profile.tags().of(WHOLE) | {each.label for each in carried if each.column == ANY})


def _last_run(view: View, writers: Sequence[Span]) -> RunDetail | None:
    """None where it was pruned, and not an earlier one."""
    pairs = view.credited(zip(writers, view.sightings(writers), strict=True))
    last = next(iter(runs_behind(view, pairs)), None)
    pruned = (seen.started for span, seen in pairs if seen and is_tick(seen) and span.evidence in RUN_EVIDENCE)
    return None if last and any(time > to_micros(last.ended_at or last.started_at) for time in pruned) else last


def show_asset(view: View, text: str, column: str | None = None, classes: Collection[str] = ()) -> AssetDetail:
    asset, column = find_asset(view, text, column)
    column = column and known_column(view, asset, column)
    record, [summary] = view.records[asset], describe(view, {asset: None})
    inbound, outbound = (links_of(view.hops([asset], upstream=upstream)) for upstream in (True, False))
    profile, carried = profiles_of(view, [asset])[asset], tags_on(view, [asset], classes)[asset]
    known, labels, properties = profile.columns(), profile.labels(), profile.properties()
    further = View(view.store, view.env, view.asked_as_of)
    further.load([asset])
    columns = column_details(known, all_columns(view, inbound)[0], carried, descriptions_of(further, [asset])[asset])
    came = provenance(further, asset, column)
    trust, doubts = trust_of(further, asset, column)
    view.pruned |= further.pruned
    writers = [span for span in view.spans_into([asset]) if span.effect == "writes"]
    spelled = {
        (normal_namespace(r.namespace), r.name): r for r, _, _ in view.store.assets.spellings([asset])[asset].names
    }
    own = {record.ref} if summary.kind in BI_KINDS else set()  # Its calculations read its own fields.
    listed = {end for link in (*inbound, *outbound) for end in (link[0].source, link[0].target)}
    doubts += [*came.gaps, *misnamed(view, listed), *not_yet_known(view, asset)]
    return AssetDetail(
        as_of=view.as_of,
        namespace=summary.namespace,
        name=summary.name,
        kind=summary.kind,
        description=profile.description(),
        owners=list(summary.owners),
        tags=whole_tags(profile, carried),
        properties=properties,
        other_names=_sorted(
            ref
            for (namespace, name), ref in spelled.items()
            if namespace not in (None, normal_namespace(summary.namespace))
            or not f".{summary.name}".endswith(f".{name}")
        ),
        first_seen=to_datetime(record.first_seen),
        last_write=summary.last_write,
        dropped=summary.dropped,
        last_run=_last_run(view, writers),
        jobs=_sorted([*map(job_of, inbound), *(span.job for span in writers if not span.feeds)]),
        inputs=_sorted({view.records[link[0].source].ref for link in inbound} - own),
        consumers=_sorted({view.records[link[0].target].ref for link in outbound} - own),
        columns=[detail for detail in columns if column is None or detail.name.lower() == column.lower()],
        columns_complete=known.complete,
        usage=[use for use in usage_of(view, [asset]).get(asset, []) if column is None or use.reads_column(column)],
        checks=[
            r for r in _latest_checks(view, asset) if column is None or (r.check.column or "").lower() == column.lower()
        ],
        origins=came.origins,
        transformations=came.transformations,
        visible_to=visible_to(properties, [column or ANY]),
        certified="certified" in labels,
        deprecated="deprecated" in labels,
        trust=trust,
        edits=[
            logged(view, asset, *dated)
            for dated in reversed(profile.edits)
            if column is None or (dated.edit.column or column).lower() == column.lower()
        ],
        gaps=ordered([*gaps_on(view, [asset], [asset]), *doubts]),
    )


def show_job(view: View, text: str) -> JobDetail:
    units, names = find_job(view, text)
    store = view.store
    spans = [span for span in store.edges.of_units(units, view.time) if span.job in names]
    inputs = {feed.source for span in spans for feed in span.feeds}
    outputs = {span.target for span in spans if span.target}
    view.load(inputs | outputs)
    shapes = store.runs.shapes(units)
    latest = sorted(store.runs.latest(shapes, view.time), key=lambda seen: (seen.started, seen.shape))
    by_shape = claims_of(view, units, {seen.shape for seen in latest})
    claims = [by_shape[seen.shape] for seen in latest]
    said = merge_claims(claims) if claims else None
    ran = [ran_as_job(names[0], seen) for seen, claim in zip(latest, claims, strict=True) if claim.is_run]
    gaps = [*stored_gaps(view, store.edges.gaps_of_units(units, view.time)), *pending(view)]
    last = max(ran, key=lambda each: each.seen.started, default=None)
    if last and last.seen.facts.pruned:
        gaps.append(pruned_gap(view, [names[0].name], job=names[0]))
    ran = [] if last and is_tick(last.seen) else [each for each in ran if not is_tick(each.seen)]
    lasting = view.records.keys() - view.temporary
    return JobDetail(
        as_of=view.as_of,
        namespace=names[0].namespace,
        name=names[0].name,
        description=(said and said.description) or None,
        owners=list((said and said.owners) or ()),
        tags=list((said and said.tags) or ()),
        other_names=names[1:],
        location=said.location if said else None,
        sql=said.sql if said else None,
        last_run=next(iter(distinct_runs(view, ran)), None),
        inputs=describe(view, dict.fromkeys(inputs & lasting)),
        outputs=describe(view, dict.fromkeys(outputs & lasting)),
        gaps=ordered([*gaps, *misnamed(view, (inputs | outputs) & lasting)]),
    )
