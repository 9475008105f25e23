"""What is known of assets themselves at a moment: owners, last writes, columns, tags."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, get_args

from upriver.model.graph import Asset
from upriver.model.profiles import COLUMN_NOTES, ColumnList, Profile, current
from upriver.model.records import Note, NoteKind
from upriver.model.times import to_datetime
from upriver.questions.links import portion_of
from upriver.questions.upkeep import tending
from upriver.questions.view import RUN_EVIDENCE, View


def _notes(view: View, assets: Collection[int], *kinds: NoteKind) -> dict[int, list[Note]]:
    found = defaultdict(list)
    for note in view.store.edges.notes(assets, kinds):
        if note.since <= view.time:
            found[note.asset].append(note)
    return found


def current_notes(view: View, asset: int, kind: NoteKind) -> list[Note]:
    return current(_notes(view, [asset], kind)[asset])


def profiles_of(view: View, assets: Collection[int], *kinds: NoteKind) -> dict[int, Profile]:
    """From the notes of these kinds, or of all."""
    notes = _notes(view, assets, *(kinds or get_args(NoteKind)), "edit")
    return {asset: Profile(notes.get(asset, [])) for asset in assets}


def properties_of(view: View, assets: Collection[int]) -> dict[int, dict[str, Any]]:
    return {asset: Profile(notes).properties() for asset, notes in _notes(view, assets, "properties").items()}


def labels_of(view: View, assets: Collection[int]) -> dict[int, set[str]]:
    notes = _notes(view, assets, "tags", "properties", "edit")
    return {asset: Profile(notes[asset]).labels() if asset in notes else set() for asset in assets}


def columns_of(view: View, assets: Collection[int]) -> dict[int, ColumnList]:
    known = {} if view.columns is None else view.columns
    profiles = profiles_of(view, [asset for asset in assets if asset not in known], *COLUMN_NOTES)
    known.update((asset, profile.columns()) for asset, profile in profiles.items())
    return {asset: known[asset] for asset in assets}


def _writes(view: View, assets: Collection[int]) -> tuple[dict[int, int], dict[int, tuple[str, ...]]]:
    """When each was last written, and who owns the jobs that write it."""
    spans, time = [span for span in view.spans_into(assets) if span.effect == "writes"], view.time
    writes: dict[int, int] = {}
    owners: dict[int, tuple[str, ...]] = {}
    idle: set[tuple[int, int]] = set()
    if tended := {span.target for span in spans if span.tends}:
        # The job that filled it may be retired, and the table is no fresher for being analysed since.
        ever = view.store.edges.ever_into(tended, time)
        idle = tending(ever)
        spans += [span for span in ever if span.until <= time and span.effect == "writes"]
    for span, seen in zip(spans, view.sightings(spans), strict=True):
        target = span.target
        if span.owners and span.until > time:
            owners[target] = tuple(sorted({*owners[target], *span.owners})) if target in owners else span.owners
        if seen and span.evidence in RUN_EVIDENCE:
            if (span.shape, target) in idle and not portion_of(seen, span.names).rows:
                continue
            ended = seen.ended
            if ended is None or ended > time or seen.facts.state != "COMPLETE":
                ended = success.ended if (success := view.last_success(span, seen)) else None
            if ended is not None and (target not in writes or ended > writes[target]):
                writes[target] = ended
    return writes, owners


def in_order(view: View, depths: Mapping[int, int | None]) -> list[int]:
    """By depth, then by name."""
    ranks = view.ranks()
    order = {asset: (depth or 0) << 32 | ranks[asset] for asset, depth in depths.items()}
    return sorted(order, key=order.__getitem__)


def summaries(view: View, depths: Mapping[int, int | None]) -> dict[int, Asset]:
    """Where nobody is named as an asset's owner, the owners of its jobs are."""
    writes, owners = _writes(view, depths)
    for asset, notes in _notes(view, depths, "owners", "edit").items():
        named = notes[0].value if len(notes) == 1 and notes[0].kind == "owners" else Profile(notes).owners()
        if named:
            owners[asset] = tuple(named)
    records, time = view.records, view.time
    return {
        asset: Asset(
            (record := records[asset]).ref.namespace,
            record.ref.name,
            record.kind_at(time) if record.earlier_kinds else record.kind,
            depth,
            owners.get(asset, ()),
            to_datetime(writes[asset]) if asset in writes else None,
            record.ever_dropped and view.is_dropped(asset),
        )
        for asset, depth in depths.items()
    }


def describe(view: View, depths: Mapping[int, int | None]) -> list[Asset]:
    """By depth, then by name."""
    found = summaries(view, depths)
    return [found[asset] for asset in in_order(view, depths)]
