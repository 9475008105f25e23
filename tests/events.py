"""Builds OpenLineage events, and reads answers, in few words."""

import json
from pathlib import Path

from upriver.actions import demo
from upriver.model.exchange import Post

SHOP = demo.SHOP

DB = "postgres://db:5432"


def day(number, time="02:00:00"):
    return f"2026-03-{number:02}T{time}Z"


def ref(name, namespace=DB):
    """A bare name is a table in dw.core."""
    return {"namespace": namespace, "name": name if "." in name or namespace != DB else f"dw.core.{name}"}


def data(name, namespace=DB, *, columns=None, lineage=None, out=None, **facets):
    """`columns` is names or {name: type}; `lineage` is {column: ["table.column"]}; `out` is the output facets."""
    if columns is not None:
        types = columns if isinstance(columns, dict) else dict.fromkeys(columns)
        facets["schema"] = {"fields": [{"name": column, "type": kind} for column, kind in types.items()]}
    if lineage is not None:
        fields = {column: {"inputFields": list(map(field, sources))} for column, sources in lineage.items()}
        facets["columnLineage"] = {"fields": fields}
    return ref(name, namespace) | {"facets": facets} | ({"outputFacets": out} if out else {})


def field(text, *transformations):
    if isinstance(text, dict):
        return text
    table, _, column = text.rpartition(".")
    steps = [dict(zip(("type", "subtype"), step.split(), strict=False)) for step in transformations]
    return ref(table) | {"field": column, "transformations": steps}


def declared(job, inputs, outputs, at, *, sql=None, **facets):
    if sql:
        facets["sql"] = {"query": sql}
    return {
        "eventTime": at,
        "job": {"namespace": "etl", "name": job, "facets": facets},
        "inputs": [data(item) if isinstance(item, str) else item for item in inputs],
        "outputs": [data(item) if isinstance(item, str) else item for item in outputs],
    }


def ran(job, inputs, outputs, at, state="COMPLETE", *, run=None, run_facets=None, **facets):
    identity = {"runId": run or f"{job}@{at}", "facets": run_facets or {}}
    return declared(job, inputs, outputs, at, **facets) | {"eventType": state, "run": identity}


def described(dataset, at):
    return {"eventTime": at, "dataset": dataset}


def renamed(old, new, at):
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": ref(old)}
    return described(data(new, lifecycleStateChange=change), at)


def dropped(name):
    return data(name, lifecycleStateChange={"lifecycleStateChange": "DROP"})


def send(workspace, *events):
    report = workspace.ingest_events(events)
    assert report.problems == []
    return report


def posted(event):
    """As a server hands it to its `Service`."""
    return Post(json.dumps(event).encode())


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def read_sql(workspace, at=None, folder="sql", force=False, **files):
    for name, text in files.items():
        write(f"{folder}/{name}.sql", text)
    return workspace.ingest(folder, dialect="postgres", at=at, force=force)


def short(named):
    return named.name.rpartition(".")[2]


def edges(graph):
    """Like {"a>b"}."""
    return {f"{short(edge.source)}>{short(edge.target)}" for edge in graph.edges}


def flows(graph, kind="DIRECT"):
    """Like {"a.x>b.y"}, or {"a.x>b"} for the whole of b."""

    def end(column):
        return ".".join(filter(None, [short(column), column.column]))

    return {f"{end(edge.source)}>{end(edge.target)}" for edge in graph.columns if edge.type == kind}


def depths(graph):
    return {short(asset): asset.depth for asset in graph.assets}


def effects(answer):
    """Like {"a": "breaks"}, with the blocked assets."""
    return {short(asset): asset.effect for asset in (*answer.affected, *answer.blocked)}


def changes(answer):
    """Like {"column-added a.x"}."""
    return {f"{c.kind} {'.'.join(filter(None, [short(c.asset), c.column]))}" for c in answer.changes}


def failing(answer):
    """The jobs that would fail. A file's is named by its stem."""
    return {Path(job.name).name.removesuffix(".sql") for job in answer.jobs}


def gap_kinds(answer):
    return sorted({gap.kind for gap in answer.gaps})


def timeless(answer):
    return answer.to_dict() | {"as_of": None}


def read_log(workspace, *statements, name="postgresql.json", database="dw", seconds=None):
    """Ingests a PostgreSQL jsonlog of (time, user, SQL), in which each user has one connection."""
    took = [] if seconds is None else [f"duration: {seconds * 1000}.000 ms"]
    lines = [(at, user, message) for at, user, sql in statements for message in (f"statement: {sql}", *took)]
    records = [
        {
            "timestamp": at.replace("T", " ").replace("Z", ".000 UTC"),
            "user": user,
            "dbname": database,
            "pid": 100,
            "session_id": f"{user}.{database}",
            "line_num": number,
            "error_severity": "LOG",
            "message": message,
            "application_name": "psql",
            "backend_type": "client backend",
        }
        for number, (at, user, message) in enumerate(lines, 1)
    ]
    report = workspace.ingest(write(name, "".join(json.dumps(record) + "\n" for record in records)))
    assert report.problems == []
    return report
