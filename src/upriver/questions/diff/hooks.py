"""Finds the dbt hooks that differ between two versions and that one of them could not read."""

from collections.abc import Iterator

from upriver.model.graph import Gap
from upriver.model.records import UNPLACED, GapRow
from upriver.questions.diff.versions import Version

_MESSAGE = "A hook that could not be read is new, edited or gone, so what that changes is not known. Review it."


def _unread(version: Version, other: Version) -> dict[tuple[int, str], GapRow]:
    """By asset and the hook's version. Most of the project's own hooks stand on no asset."""
    assets = {version.own[asset]: asset for asset in version.built} | {UNPLACED: UNPLACED}
    return {
        (assets[row.asset], row.hook): row
        for row in version.view.store.edges.gaps(assets, version.view.time)
        if row.hook and not row.downstream
        if version.scope is None or row.asset != UNPLACED or row.job in other.jobs
    }


def unread_hooks(old: Version, new: Version) -> Iterator[Gap]:
    """Not those of a model that is itself added or removed."""
    before, after = _unread(old, new), _unread(new, old)
    rows = {(key[0], row.job): row for key, row in (before | after).items() if (key in before) != (key in after)}
    for (asset, job), row in rows.items():
        if asset == UNPLACED:
            yield Gap("unknown-change", _MESSAGE, None, job, row.location)
        elif asset in old.built and asset in new.built:
            yield Gap("unknown-change", _MESSAGE, new.ref(asset), job, row.location)
