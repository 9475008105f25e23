"""What becomes of a table when a star brings it a column that is dropped, added, renamed or retyped."""

from typing import NamedTuple

from upriver.model.column_types import types_differ
from upriver.questions.impact.seeds import UNNAMED, Seed
from upriver.questions.impact.terrain import Terrain
from upriver.questions.impact.ties import Tie
from upriver.questions.links import only_leads

_LOADS = ("append", "overwrite", "merge", "update")


class Fate(NamedTuple):
    passes: bool = False
    """The table's own column changes in the same way."""
    failure: str | None = None


def breach(terrain: Terrain, seed: Seed) -> str | None:
    """How a change goes against its asset's contract, if it does."""
    promised = terrain.promised(seed.asset)
    if promised is None:
        return None
    if seed.column is None:
        return "a contract promises it" if seed.removes_name else None
    if seed.removes_name and (seed.key in promised or not promised):
        return f"its contract promises {seed.column}"
    if seed.change == "retype" and seed.key in promised and (not seed.to or types_differ(promised[seed.key], seed.to)):
        return f"its contract promises {seed.column} as {promised[seed.key] or 'it is'}"
    if (name := seed.new_name) and name.lower() not in promised:
        return "its contract lists every column" if name == UNNAMED else f"its contract does not list {name}"
    return None


def _of_dbt_table(on_change: str, seed: Seed) -> Fate:
    """An incremental model keeps its columns, unless `on_schema_change` says otherwise."""
    if on_change == "sync_all_columns":
        return Fate(passes=True)
    if on_change == "append_new_columns":
        return Fate(passes=seed.change == "add")
    if on_change == "fail" or seed.removes_name:
        return Fate(failure=f"is incremental, and on_schema_change is {on_change}")
    return Fate()


def is_load(terrain: Terrain, tie: Tie) -> bool:
    """It fills a table whose columns were fixed elsewhere."""
    return tie.hops[0].span.operation in _LOADS and terrain.kind(tie.target) == "table"


def fate_of(terrain: Terrain, tie: Tie, seed: Seed) -> Fate:
    """`seed` is the change as it would be on the tie's target."""
    said = terrain.properties(tie.target)
    if failure := breach(terrain, seed):
        return Fate(failure=failure)
    if said.get("materialization") in ("incremental", "snapshot"):
        default = "ignore" if said["materialization"] == "incremental" else "append_new_columns"
        return _of_dbt_table(said.get("on_schema_change") or default, seed)
    if only_leads(tie.hops, "to_partition"):
        return Fate(passes=True)
    if is_load(terrain, tie):
        if seed.change == "retype":
            return Fate(failure=f"loads it into a column of type {seed.was}" if seed.changes_family else None)
        return Fate(failure=None if tie.positional else "loads it by name, through a star")
    name = seed.new_name
    if name and (seed.change == "add" or name.lower() != seed.key) and terrain.columns(tie.target).get(name):
        return Fate(failure=f"would have two columns named {name}")
    return Fate(passes=True)
