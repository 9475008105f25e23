"""Settles the changes whose meaning depends on who uses the asset."""

from collections.abc import Iterator, Sequence

from upriver.model.diff import Change
from upriver.model.records import GapRow
from upriver.questions.diff.columns import Found
from upriver.questions.impact.seeds import Seed
from upriver.questions.impact.terrain import Terrain
from upriver.questions.impact.ties import READER

_UNLISTED = "(unlisted columns)"


def undecided(doubt: GapRow) -> tuple[str, ...]:
    """Bare names that may be this table's or another's."""
    return doubt.columns if doubt.kind == "ambiguous-column" else ()


def _in_use(terrain: Terrain, start: int) -> dict[str, str]:
    """The columns of an asset that code names, there or behind stars, by their names in lower case."""
    found: dict[str, str] = {}
    seen, waiting = {start}, [(start, frozenset[str]())]
    while waiting:
        asset, made_since = waiting.pop()
        terrain.trace([asset])
        for tie in terrain.ties[asset]:
            flows = tie.flows or ()
            named = {flow.source.lower(): flow.source for flow in flows if flow.named and flow.source != "*"}
            named |= {name.lower(): name for doubt in tie.doubts for name in undecided(doubt)}
            found |= {key: name for key, name in named.items() if key not in made_since}
            if tie.target not in (READER, *seen) and any(flow.target == "*" for flow in flows):
                seen.add(tie.target)
                waiting.append((tie.target, made_since | terrain.filled(tie.target)))
    return found


def _narrowed(terrain: Terrain, change: Change, asset: int) -> Iterator[Found]:
    """A star has become a list, which lacks whatever else its users name."""
    yield Found(change, Seed(asset, "drop", _UNLISTED))
    for key, name in sorted(_in_use(terrain, asset).items()):
        if not terrain.columns_ahead(asset).get(key):
            removed = Change(change.asset, name, "column-removed", location=change.location)
            yield Found(removed, Seed(asset, "drop", name))


def settled(terrain: Terrain, found: Sequence[Found]) -> Iterator[Found]:
    for change, seed in found:
        if seed and seed.change == "narrow":
            yield from _narrowed(terrain, change, seed.asset)
        elif seed and seed.change == "orphan":  # A table that nothing reads may go stale in peace.
            terrain.expand([seed.asset])
            yield Found(change, seed if any(tie.target != seed.asset for tie in terrain.ties[seed.asset]) else None)
        else:
            yield Found(change, seed)
