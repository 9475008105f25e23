"""Snowflake's QUERY_HISTORY, and its ACCESS_HISTORY, which has tables and columns in place of text."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from upriver.model import dbt_names
from upriver.model.facets import StatedGap
from upriver.model.names import join_name, split_name
from upriver.sources.history.exports.cells import Row, objects, text
from upriver.sources.history.exports.layout import Layout, Strip, truncated
from upriver.sources.history.queries import Query, Touched

_LONGEST_TEXT = 100_000
_CUT = truncated("Snowflake keeps 100,000 characters. Ingest its ACCESS_HISTORY in the same call, or the SQL's file.")
_CUT_LIST = StatedGap("truncated", "Snowflake cut this query's list of objects short. Ingest its QUERY_HISTORY too.")
_OWN_COLUMNS = {"warehouse_name", "warehouse_size", "role_name", "query_tag", "total_elapsed_time"}
_ACCESS = ("direct_objects_accessed", "base_objects_accessed", "objects_modified", "object_modified_by_ddl")
_TAGGED = re.compile(r'"(node_id|app)"\s*:\s*"([\w.-]+)"')
_NODE = re.compile(r"(?:model|snapshot|seed|test)\.\w+\.[\w.]+")
_RELATION = re.compile(r"(?:[a-z]+[ _])*(table|view|stream)", re.IGNORECASE)


def _is_query_history(names: Collection[str]) -> bool:
    by_default_names = {"query_id", "start_time", "user_name", "execution_status"} <= set(names)
    return "query_text" in names and (by_default_names or not _OWN_COLUMNS.isdisjoint(names))


def _whole_text(sql: str) -> tuple[str, StatedGap | None]:
    # Whatever space it began or ended with is gone, and the limit may be meant in units of 1,024.
    return sql, _CUT if _LONGEST_TEXT - 200 <= len(sql) <= _LONGEST_TEXT * 1.024 else None


def _amend(row: Row, query: Query, strip: Strip) -> Query | None:
    query.is_script = row.get("query_type") == "MULTI_STATEMENT"
    if row.get("query_tag") and (tag := text(row, ("query_tag",))):
        fields = dict(_TAGGED.findall(tag))
        query.node = fields.get("node_id") or (tag if _NODE.fullmatch(tag) else None)
        query.tool = query.tool or fields.get("app")
    return query


def _amend_with_access(row: Row, query: Query, strip: Strip) -> Query | None:
    direct, base, modified, changed = (objects(row, name) for name in _ACCESS)
    if any(entry.get("objectName") == "TRUNCATED" for entry in (*direct, *modified)):
        query.gaps += (_CUT_LIST,)
    # Base objects skip the views that the query named, so they are no inputs of what it wrote.
    inputs = {table.name: table for table in _touched(base, indirect=bool(direct))}
    inputs |= {table.name: table for table in _touched(direct)}
    outputs = {table.name: table for table in _touched(modified)}
    for change in changed:
        operation = change.get("operationType")
        for table in _touched([change]):
            if operation in ("CREATE", "REPLACE") and table.kind != "file":
                known = outputs.get(table.name, table)
                outputs[table.name] = Touched(known.name, known.columns, known.sources, known.kind, rebuilt=True)
            elif not query.text and table.kind != "file":
                query.text = _as_sql(table.name, operation, change.get("properties"))
    query.inputs, query.outputs = tuple(inputs.values()), tuple(outputs.values())
    is_empty = not (query.text or query.outputs or (query.inputs and not changed))
    return None if is_empty else _amend(row, query, strip)


def _touched(entries: list[dict[str, Any]], indirect: bool = False) -> Iterator[Touched]:
    for entry in entries:
        name, domain = entry.get("objectName"), str(entry.get("objectDomain"))
        locations = entry.get("locations") or [entry.get("location")]
        if not isinstance(name, str) or name == "TRUNCATED":
            places = locations if isinstance(locations, list) else []
            yield from (Touched(place, kind="file", indirect=indirect) for place in places if isinstance(place, str))
        elif domain.lower() == "stage":
            yield Touched("@" + _name(name), kind="file", indirect=indirect)
        elif (relation := _RELATION.fullmatch(domain)) and not _is_catalog(name):
            columns = [column for column in objects(entry, "columns") if isinstance(column.get("columnName"), str)]
            sources = tuple(
                (column["columnName"], _name(source["objectName"]), source["columnName"])
                for column in columns
                for source in objects(column, "directSources")
                if isinstance(source.get("objectName"), str) and isinstance(source.get("columnName"), str)
                if _RELATION.fullmatch(str(source.get("objectDomain", "Table")))
            )
            is_view = relation[1].lower() == "view"
            kind = "temporary" if dbt_names.SCRATCH.search(_name(name)) else "view" if is_view else None
            yield Touched(
                _name(name), tuple(sorted(column["columnName"] for column in columns)), sources, kind, indirect
            )


def _name(spelled: str) -> str:
    return join_name(split_name(spelled))


def _is_catalog(name: str) -> bool:
    return name.upper().startswith("SNOWFLAKE.") or ".INFORMATION_SCHEMA." in name.upper()


def _as_sql(table: str, operation: object, properties: object) -> str:
    """A drop, a rename or a swap, which the replay and the engine already understand as statements."""

    def quoted(name: str) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' for part in split_name(name))

    if operation == "DROP":
        return f"drop table {quoted(table)}"
    for key, action in (("objectName", "rename to"), ("swapTargetName", "swap with")):
        other = properties.get(key) if isinstance(properties, dict) else None
        other = other.get("value") if isinstance(other, dict) else other
        if operation == "ALTER" and isinstance(other, str):
            return f"alter table {quoted(table)} {action} {quoted(other)}"
    return ""


QUERY_HISTORY = Layout(
    "Snowflake query history",
    "snowflake-query-history",
    "snowflake",
    _is_query_history,
    sql=("query_text",),
    time=("start_time", "query_start_time", "end_time"),
    id=("query_id",),
    session=("session_id",),
    transaction=("transaction_id",),
    user=("user_name",),
    tool=("client_application_id",),
    database=("database_name",),
    schema=("schema_name",),
    status=("execution_status",),
    error_code=("error_code",),
    bytes=("bytes_scanned",),
    rows=("rows_inserted", "rows_produced"),
    others=("query_type", "query_tag"),
    durations={"total_elapsed_time": 1e-3, "execution_time": 1e-3},
    mend_sql=_whole_text,
    amend=_amend,
)
ACCESS_HISTORY = replace(
    QUERY_HISTORY,
    format="Snowflake access history",
    origin="snowflake-access-history",
    fits=lambda names: any(name in names for name in _ACCESS[:3]),
    others=(*QUERY_HISTORY.others, *_ACCESS),
    amend=_amend_with_access,
    has_text=False,
)
