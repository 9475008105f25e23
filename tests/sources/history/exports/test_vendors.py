import io
import json

import pytest

from tests.sources.history.histories import History, as_csv, execution, jsonlog, pairs, reading, sql, timed, usage
from tests.sources.reading import facet


def as_parquet(rows):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    names, file = dict.fromkeys(name for row in rows for name in row), io.BytesIO()
    parquet.write_table(arrow.table({name: [row.get(name) for row in rows] for name in names}), file)
    return file.getvalue()


@pytest.fixture(params=[as_csv, jsonlog, json.dumps, as_parquet])
def form(request):
    return request.param


def numbered(rows, text, id, fixed):
    rows = ({text: row} if isinstance(row, str) else row for row in rows)
    return [{id: f"q-{number}", **fixed, **row} for number, row in enumerate(rows)]


def snowflake(*rows):
    fixed = {"SESSION_ID": 7, "USER_NAME": "ANN", "DATABASE_NAME": "DW", "SCHEMA_NAME": "S", "WAREHOUSE_NAME": "W"}
    fixed |= {"EXECUTION_STATUS": "SUCCESS", "TOTAL_ELAPSED_TIME": 1500, "BYTES_SCANNED": 2048, "TRANSACTION_ID": 0}
    return timed(numbered(rows, "QUERY_TEXT", "QUERY_ID", fixed), "START_TIME", "%Y-%m-%d %H:%M:%S.000 -0800")


def test_snowflake(form):
    rows = snowflake(
        "create or replace temporary view dw.s.o__dbt_tmp as select x from a where y = 'Secret'",
        {"QUERY_TEXT": "insert into o select x from o__dbt_tmp", "QUERY_TAG": '{"node_id": "model.shop.o"}'},
        "begin",
        "insert into p select x from a",
        {"QUERY_TEXT": "insert into q select x from a", "EXECUTION_STATUS": "FAIL", "ERROR_CODE": "100038"},
        "create table n as select x from b",
        "rollback",
        "alter table n swap with r",
        "drop table n",
        "select x from o",
        "show tables",
    )
    history = History(form(rows))
    assert (history.formats, history.problems) == (["Snowflake query history"], [])
    assert history.edges() == {"a > o", "a > p", "b > r"}
    first = history.runs[0]
    assert (first["eventTime"], first["job"]["name"]) == ("2026-03-01T10:00:01Z", "model.shop.o")
    assert facet(first["run"], "externalQuery")["externalQueryId"] == "q-1"
    assert execution(first) == {"user": "ANN", "seconds": 1.5, "bytes": 2048}
    assert (reading(first)["database"], reading(first)["search_path"]) == ("DW", ["S"])
    [reads] = usage(history.usage[0])
    assert (reads["times"], reads["milliseconds"], reads["bytes"]) == ([36_009_000_000], [1500], [2048])


def test_snowflake_without_autocommit():
    rows = [{"QUERY_TEXT": text, "TRANSACTION_ID": 5} for text in ("delete from a", "rollback")]
    assert History(as_csv(snowflake("delete from b", *rows))).writes == [
        ("COMPLETE", "delete from b"),
        ("ABORT", "delete from a"),
    ]


def test_text_that_snowflake_cut_short_is_a_gap():
    text = ("insert into o select x from a where y in (" + "'Secret', " * 20_000)[:100_000]
    history = History(as_csv(snowflake(text)))
    assert history.gaps == {"truncated"}
    assert "Secret" not in sql(history.runs[0])


def accessed(name, *columns, domain="Table", **more):
    return {"objectDomain": domain, "objectName": name, "columns": [{"columnName": c, **more} for c in columns]}


def access(*rows):
    fixed = {"USER_NAME": "ANN", "DIRECT_OBJECTS_ACCESSED": [], "BASE_OBJECTS_ACCESSED": [], "OBJECTS_MODIFIED": []}
    return timed(numbered(rows, "", "QUERY_ID", fixed), "QUERY_START_TIME", "%Y-%m-%d %H:%M:%S.000 -0800")


THROUGH_A_VIEW = {
    "DIRECT_OBJECTS_ACCESSED": [
        accessed("DW.S.V", "X", domain="View"),
        {"objectDomain": "FUNCTION", "objectName": "F"},
    ],
    "BASE_OBJECTS_ACCESSED": [accessed("DW.S.A", "RAW_X")],
}
SOURCES = {
    "directSources": [{"objectDomain": "View", "objectName": "DW.S.V", "columnName": "X"}],
    "baseSources": [{"objectDomain": "Table", "objectName": "DW.S.A", "columnName": "RAW_X"}],
}
WRITTEN = {**THROUGH_A_VIEW, "OBJECTS_MODIFIED": [accessed("DW.S.O", "Y", **SOURCES)]}


def test_access_history(form):
    unload = {
        "DIRECT_OBJECTS_ACCESSED": [accessed("DW.S.O", "Y")],
        "OBJECTS_MODIFIED": [{"location": "s3://lake/out/"}],
    }
    history = History(form(access(WRITTEN, THROUGH_A_VIEW, unload, {})))
    assert (history.formats, history.problems, history.gaps) == (["Snowflake access history"], [], set())
    graph = history.graph(columns=True)
    assert pairs(graph) == {"v > o", "o > out"}
    assert [(edge.source.column, edge.target.column) for edge in graph.columns] == [("X", "Y")]
    [event] = history.usage
    read = {table["name"]: facet(table, "upriver_asset")["read_columns"] for table in event["inputs"]}
    assert read == {"DW.S.V": ["X"], "DW.S.A": ["RAW_X"]}


def test_objects_that_are_each_text_are_read_and_other_values_are_not_passed_over():
    as_text = {name: list(map(json.dumps, listed)) for name, listed in WRITTEN.items()}
    history = History(jsonlog(access(as_text, {**WRITTEN, "OBJECTS_MODIFIED": [7]})))
    assert history.edges() == {"v > o"}
    assert ["other than JSON objects" in said for _, said in history.problems] == [True]


def test_access_history_has_views_and_renames_only_as_ddl():
    def ddl(name, operation, domain="Table", **properties):
        change = {"objectDomain": domain, "objectName": name, "operationType": operation, "properties": properties}
        return {"OBJECT_MODIFIED_BY_DDL": change}

    view = {**ddl("DW.S.V", "CREATE", "View"), "DIRECT_OBJECTS_ACCESSED": [accessed("DW.S.A", "RAW_X")]}
    rows = access(view, WRITTEN, ddl("DW.S.O", "ALTER", objectName={"value": "DW.S.P"}), ddl("DW.S.T", "CREATE", "Tag"))
    assert History(as_csv(rows)).edges() == {"a > v", "v > p"}


def test_both_of_snowflakes_views_tell_of_the_same_runs():
    queries, accesses = as_csv(snowflake("insert into o select * from v")), as_csv(access(WRITTEN))
    assert History(queries).runs[0]["run"]["runId"] == History(accesses).runs[0]["run"]["runId"]
    [run] = History(accesses, queries).runs
    assert (sql(run), [table["name"] for table in run["inputs"]]) == ("insert into o select * from v", ["DW.S.V"])


def table(name):
    return dict(zip(("project_id", "dataset_id", "table_id"), name.split("."), strict=True))


def bigquery(*rows):
    fixed = {"project_id": "p", "user_email": "ann@example.com", "job_type": "QUERY", "state": "DONE"}
    return timed(numbered(rows, "query", "job_id", fixed), "creation_time", "%Y-%m-%d %H:%M:%S.%f UTC")


@pytest.mark.parametrize(
    ("rest", "lacks"),
    [
        ("insert d.b select 1", True),
        ("begin insert d.b select 1; end", True),
        ("if n > 0 then insert d.b select 1; end if", False),
        ("select 1", False),
        ("insert other.a select 1", True),
        ("insert d.a select 2", True),
        ("create temp function f() as (1); insert d.b select f()", True),
        ("create procedure d.p() begin select 1; insert d.b select 1; end", False),
    ],
)
def test_a_bigquery_script_that_lacks_some_of_its_children(rest, lacks):
    rows = bigquery(
        {"query": f"declare n int64; insert d.a select 1; {rest}", "statement_type": "SCRIPT"},
        {"query": "insert d.a select 1", "parent_job_id": "q-0"},
    )
    assert ("unread-queries" in History(as_csv(rows)).gaps) == lacks


def test_bigquery(form):
    rows = bigquery(
        {"query": "create temp table t as select x from d.a; insert d.o select x from t", "statement_type": "SCRIPT"},
        {"query": "create temp table t as select x from d.a", "parent_job_id": "q-0"},
        {"query": "insert d.o select x from t", "parent_job_id": "q-0", "destination_table": table("p.d.o")},
        {"query": "declare n int64; insert d.lone select x from d.a", "statement_type": "SCRIPT"},
        {
            "query": "select x from d.v",
            "destination_table": table("p.d.saved"),
            "referenced_tables": [table("p.d.beneath")],
        },
        {"query": 'select x from d.o where y = "Secret"', "destination_table": table("p._0a1b.anon77")},
        {"query": "insert d.failed select x from d.a", "error_result": {"reason": "invalidQuery", "message": "Secret"}},
        {"job_type": "LOAD", "destination_table": table("p.d.a")},
        {"job_type": "EXTRACT", "referenced_tables": [table("p.d.o")]},
        {"query": "create temp table t as select x from d.b", "session_info": {"session_id": "one"}},
        {"query": "insert d.kept select x from _SESSION.t", "session_info": {"session_id": "one"}},
    )
    history = History(form(rows))
    assert (history.formats, history.problems, history.gaps) == (["BigQuery jobs"], [], {"unknown-source"})
    graph = history.graph()
    exports = {pair for pair in pairs(graph) if pair.startswith("o > ")}
    assert (pairs(graph) - exports, len(exports)) == ({"a > o", "a > lone", "v > saved", "b > kept"}, 1)
    assert {asset.namespace for asset in graph.assets if asset.kind == "table"} == {"bigquery"}
    assert history.reads == {"select x from d.o where y = '?'": 1}
    assert b"Secret" not in b"".join(history.bodies)


def test_dbt_on_bigquery_fills_a_real_table_and_reads_it_from_a_script():
    rows = bigquery(
        "create or replace table `p`.`d`.`o__dbt_tmp` as select x from d.a",
        {"query": "declare n int64; …", "statement_type": "SCRIPT"},
        {"query": "insert `p`.`d`.`o` select x from `p`.`d`.`o__dbt_tmp`", "parent_job_id": "q-1"},
        {"query": "drop table if exists `p`.`d`.`o__dbt_tmp`", "parent_job_id": "q-1"},
    )
    assert History(as_csv(rows)).edges() == {"a > o"}


def test_two_queries_may_fill_one_destination():
    rows = [
        {"query": f"with c as (select x from d.{name}) select x from c", "destination_table": table("p.d.o")}
        for name in "ab"
    ]
    graph = History(as_csv(bigquery(*rows))).graph(columns=True)
    assert pairs(graph) == {"a > o", "b > o"}
    assert {(edge.source.column, edge.target.column) for edge in graph.columns} == {("x", "x")}


def test_bigquerys_console_has_a_column_for_each_field():
    flat = {f"destination_table.{part}": value for part, value in table("p.d.o").items()}
    assert History(as_csv(bigquery({"query": "select x from d.a", **flat}))).edges() == {"a > o"}


def test_redshift(form):
    fixed = {"user_id": 100, "session_id": 9, "database_name": "dw   ", "status": "success   ", "elapsed_time": 250_000}
    rows = [
        {"query_text": r"insert into o -- Ann's\r\nselect x\nfrom a", "transaction_id": 1},
        {"query_text": "insert into p select x from a", "transaction_id": 2},
        {"query_text": "insert into q select x from a", "transaction_id": 2, "status": "failed"},
        {"query_text": ("insert into r select x from b where " + "x = y and " * 500)[:4000], "transaction_id": 3},
        {"query_text": "unload ('select x from o') to 's3://lake/out' iam_role 'Secret'", "transaction_id": 4},
        {"query_text": "select count(*) from a", "transaction_id": 5, "user_id": 1},
    ]
    history = History(form(timed(numbered(rows, "query_text", "query_id", fixed), "start_time")))
    assert (history.formats, history.gaps, history.reads) == (["Redshift query history"], {"truncated"}, {})
    assert [state for state, _ in history.writes] == ["COMPLETE", "ABORT", "FAIL", "COMPLETE", "COMPLETE"]
    assert history.edges() - {"b > r"} == {"a > o", "o > out"}
    assert (execution(history.runs[0])["seconds"], reading(history.runs[0])["database"]) == (0.25, "dw")


def test_redshifts_history_of_transactions_tells_which_were_rolled_back():
    rows = [
        {"query_text": f"delete from {name}", "transaction_id": id, "transaction_status": status, "elapsed_time": 1}
        for id, (name, status) in enumerate([("a", "committed "), ("b", "rolledback"), ("c", "")], 1)
    ]
    assert [state for state, _ in History(as_csv(timed(rows, "start_time"))).writes] == [
        "COMPLETE",
        "ABORT",
        "COMPLETE",
    ]


def test_databricks(form):
    fixed = {"session_id": "s-1", "executed_by": "ann", "execution_status": "FINISHED", "client_application": "Tableau"}
    rows = [
        "use catalog main",
        "use mart",
        "create temporary view t as select x from raw.a",
        "insert overwrite o select x from t",
        {"statement_text": "delete from o", "execution_status": "FAILED", "error_message": "[NO_ACCESS] for Secret"},
        "<REDACTED>",
        'display(spark.table("Secret"))',
    ]
    history = History(form(timed(numbered(rows, "statement_text", "statement_id", fixed), "start_time")))
    assert (history.formats, history.gaps) == (["Databricks query history"], {"unread-queries"})
    assert [(edge.source.name, edge.target.name) for edge in history.graph().edges] == [("main.raw.a", "main.mart.o")]
    assert execution(history.runs[0]) == {"user": "ann", "tool": "Tableau"}
    assert history.runs[1]["run"]["facets"]["errorMessage"]["message"] == "Error NO_ACCESS"


def test_overlapping_exports_count_once_and_the_finished_row_wins():
    rows = snowflake("select x from a", "select x from a", "delete from a")
    early = [rows[0] | {"EXECUTION_STATUS": "RUNNING"}, *rows[1:]]
    assert History(as_csv(early)).gaps == {"unfinished"}
    assert History(as_csv(early), jsonlog(rows[:2])).bodies == History(as_csv(rows)).bodies
