"""A tag's spread in SQLite. `python -m benchmarks.tags [ASSETS [STORE]]` keeps the store, if one is named."""

import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.events import NAMESPACE
from benchmarks.measure import milliseconds, report, run
from benchmarks.walks import LAYERS, graph_events, table_name, table_sources
from upriver import Workspace

_TAGGED = 9


def _tagging(table: int) -> str:
    tags = [{"key": "pii", "value": "true", "field": f"column_{column}"} for column in range(_TAGGED)]
    dataset = {"namespace": NAMESPACE, "name": table_name(table), "facets": {"tags": {"tags": tags}}}
    return json.dumps({"eventTime": "2026-01-01T00:00:00Z", "dataset": dataset})


def measure(assets: int, folder: str, store: str) -> None:
    if not Path(store).exists():
        with Path(folder, "events.jsonl").open("w") as file:
            file.writelines(event + "\n" for event in graph_events(table_sources(assets)))
            file.writelines(_tagging(table) + "\n" for table in range(assets // LAYERS))
        run("ingest", file.name, "--store", store)
    with Workspace(store) as workspace:
        spread = partial(workspace.pii, tag="pii")
        [found] = spread().classes
        size = f"{sum(len(holder.columns) for holder in found.holders):,} columns of {len(found.holders):,} assets"
        del found
        took = statistics.median(milliseconds(spread) for _ in range(5))
        report(f"A tag's spread over {size}: median ms", f"{took:,.0f}", "2,000")
        report("The same, with the search for untagged columns: ms", f"{milliseconds(workspace.pii):,.0f}")
        shown = [milliseconds(partial(workspace.show, table_name(table))) for table in range(assets - 9, assets)]
        report(f"show of an asset {LAYERS} layers deep: median ms", f"{statistics.median(shown):,.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        given = sys.argv[1:]
        measure(int(given[0]) if given else 6_000, scratch, given[1] if given[1:] else f"{scratch}/store.db")
