import logging
import random
import re
import subprocess
import sys

import pytest

from tests.sql.case_files import load
from upriver.model.analysis import Alteration, Flow, Join, Request
from upriver.model.graph import Column, Ref
from upriver.sql.dialects import DIALECTS
from upriver.sql.engine import analyze
from upriver.sql.text.repairs import repaired


def ref(name):
    return Ref(None, name)


def run(sql, dialect="postgres", target=None, procedures=(), **schemas):
    known = tuple((ref(name), tuple(columns.split())) for name, columns in schemas.items())
    return analyze(Request(sql, dialect, target, known, procedures))


def flows(analysis):
    return {(flow.source, flow.target): flow for source in analysis.writes[0].inputs for flow in source.flows}


def writes(analysis):
    return [(w.target.name, w.operation, sorted(source.table.name for source in w.inputs)) for w in analysis.writes]


def test_an_edge_carries_its_expression_line_and_cast():
    found = flows(run("-- top\ncreate view v as\nwith c as (select a::int as x,\nb from t)\nselect x, b from c"))
    assert found["a", "x"] == Flow("a", "x", "DIRECT", ("TRANSFORMATION",), "CAST(a AS INT)", 3, "INT")
    assert found["b", "b"] == Flow("b", "b", "DIRECT", ("IDENTITY",), None, 4)


def test_each_branch_of_a_union_keeps_its_own_expression():
    found = flows(run("create view v as select a + 1 as x from t union all select b * 2 from t"))
    assert (found["a", "x"].expression, found["b", "x"].expression) == ("a + 1", "b * 2")


@pytest.mark.parametrize(
    ("expression", "subtypes", "hashed", "aggregated"),
    [
        ("upper(md5(a))", ("TRANSFORMATION",), True, False),
        ("md5(a) || a", ("TRANSFORMATION",), False, False),
        ("round(sum(a))", ("AGGREGATION",), False, True),
        ("max(a)", ("AGGREGATION",), False, False),
        ("lag(a) over ()", ("TRANSFORMATION",), False, False),
    ],
)
def test_a_value_is_hashed_or_summed_up_only_if_it_is_on_every_path(expression, subtypes, hashed, aggregated):
    flow = flows(run(f"create view v as select {expression} as x from t"))["a", "x"]
    assert (flow.subtypes, flow.hashed, flow.aggregated) == (subtypes, hashed, aggregated)


def test_indirect_edges_say_how():
    sql = "create view v as select case when a then rank() over (order by b) end as x from t join u on t.c = u.c "
    found = flows(run(sql + "where d group by a, b order by e", t="a b c d e", u="c"))
    assert {key: flow.subtypes for key, flow in found.items()} == {
        ("a", "x"): ("CONDITIONAL",),
        ("b", "x"): ("WINDOW",),
        ("a", None): ("GROUP_BY",),
        ("b", None): ("GROUP_BY",),
        ("c", None): ("JOIN",),
        ("d", None): ("FILTER",),
        ("e", None): ("SORT",),
    }


def test_joins_are_found_through_ctes_casts_and_in():
    sql = "with c as (select lower(a) as k, b from t) select 1 from c join u on c.k = u.x::text "
    analysis = run(sql + "where b in (select y from w) and c.b + 1 = u.z", t="a b", u="x z", w="y")
    assert analysis.joins == (Join(ref("t"), "a", ref("u"), "x"), Join(ref("t"), "b", ref("w"), "y"))


def test_operations():
    analysis = run(
        "create table a as select x from s; insert into b (x) select x from s;"
        "truncate c; insert into c (x) values (1);"
        "merge into d using s on d.x = s.x when matched then delete; update e set x = 1; delete from f; truncate g"
    )
    assert writes(analysis) == [
        ("a", "create", ["s"]),
        ("b", "append", ["s"]),
        ("c", "overwrite", []),
        ("d", "merge", ["d", "s"]),
        ("e", "update", []),
        ("f", "delete", []),
        ("g", "delete", []),
    ]
    assert analysis.writes[4].columns == ("x",)


def test_a_star_over_a_known_table_names_no_column_and_may_be_positional():
    analysis = run("insert into u select * from t", t="A b", u="x Y")
    assert {key: flow.named for key, flow in flows(analysis).items()} == {("A", "x"): False, ("b", "Y"): False}
    assert analysis.writes[0].positional
    (definition,) = run("create view v as select * from t", t="A b").definitions
    assert (definition.columns, definition.kind, definition.starred) == (
        (Column("A"), Column("b")),
        "view",
        (ref("t"),),
    )


def test_a_star_over_an_unknown_table_is_a_gap_and_defines_nothing():
    analysis = run("create table v as select * from t")
    (gap,) = analysis.gaps
    assert (gap.kind, gap.target, gap.tables) == ("unknown-schema", ref("v"), (ref("t"),))
    assert list(flows(analysis)) == [("*", "*")] and not analysis.definitions and not analysis.writes[0].complete


def test_a_list_of_columns_is_a_definition_and_no_write():
    analysis = run(
        'create table t (id bigint primary key, "At" timestamp with time zone, key numeric(9, 2), unique (id))'
    )
    assert analysis.definitions[0].columns == (
        Column("id", "bigint"),
        Column("At", "timestamp with time zone"),
        Column("key", "numeric(9, 2)"),
    )
    assert not analysis.writes


@pytest.mark.parametrize(
    ("dialect", "written", "stored"),
    [
        ("postgres", 'S."Mixed"', "s.Mixed"),
        ("postgres", '"a.b"', '"a.b"'),
        ("snowflake", 's."Mixed"', "S.Mixed"),
        ("redshift", 'S."Mixed"', "s.mixed"),
        ("bigquery", "my-project.D.Mixed", "my-project.D.Mixed"),
        ("tsql", "Db..[Mixed Up]", "Db.dbo.Mixed Up"),
    ],
)
def test_a_name_is_the_same_whether_it_is_read_or_created(dialect, written, stored):
    assert run(f"select 1 from {written}", dialect).tables == (ref(stored),)
    assert run(f"create table {written} (a int)", dialect).tables == (ref(stored),)


def test_a_target_is_defined_by_the_last_query_which_may_read_it():
    target = Ref("postgres://db:5432", "Shop.Facts")
    analysis = run("select 1 from w; select a from t where a > (select max(a) from shop.facts)", target=target)
    (write,) = analysis.writes
    assert (write.target, write.operation) == (target, "create")
    assert {source.table for source in write.inputs} == {ref("t"), target}
    assert analysis.definitions[0].columns == (Column("a"),)
    assert [source.table for source in analysis.reads] == [ref("w")]


def test_an_unreadable_statement_names_its_evident_tables():
    (gap,) = run(
        "select 1;\ninsert into s.a with c as (select ) from s.b) select extract(day from x) from c join d"
    ).gaps
    assert (gap.kind, gap.line, gap.target, gap.tables) == ("unparsed", 2, ref("s.a"), (ref("s.b"), ref("d")))
    assert run("select ) from t", target=ref("m")).gaps[0].target == ref("m")


def test_a_build_and_swap_is_only_a_write():
    analysis = run(
        "drop table if exists s.x__dbt_tmp; begin; create table s.x__dbt_tmp as (select a from s.t);"
        "alter table s.x rename to x__dbt_backup; alter table s.x__dbt_tmp rename to x; grant select on s.x to r;"
        "commit; drop table if exists s.x__dbt_backup cascade"
    )
    assert writes(analysis) == [("s.x", "create", ["s.t"])]
    assert analysis.tables == (ref("s.t"), ref("s.x"))
    assert (analysis.renames, analysis.drops, analysis.gaps) == ((), (), ())


def test_work_tables_are_not_among_the_tables():
    analysis = run(
        "drop table if exists w; create table w as select a from t; create temp table p as select a from w;"
        "insert into u (a) select a from p; drop table w"
    )
    assert (analysis.tables, analysis.drops) == ((ref("t"), ref("u")), ())


def test_rows_that_a_log_cut_short_are_no_gap():
    analysis = run('insert into "t" ("a", "b") values (%s,%s),(%s,%s),(%s ...')
    assert (writes(analysis), analysis.gaps) == ([("t", "append", [])], ())


def test_changes_to_tables_that_were_there_before():
    analysis = run(
        "alter table s.a rename to b; drop view c, d; alter table e add column x int, drop y, alter z type text,"
        "add constraint k unique (x), alter x set not null; alter table e rename column p to q"
    )
    assert (analysis.renames, analysis.drops) == (((ref("s.a"), ref("s.b")),), (ref("c"), ref("d")))
    assert analysis.alterations == (
        Alteration(ref("e"), "add", "x", "int"),
        Alteration(ref("e"), "drop", "y"),
        Alteration(ref("e"), "retype", "z", "text"),
        Alteration(ref("e"), "rename", "p", "q"),
    )


def test_two_tables_that_trade_names_feed_each_other():
    assert sorted(writes(run("alter table a swap with b", "snowflake"))) == [
        ("A", "overwrite", ["B"]),
        ("B", "overwrite", ["A"]),
    ]


def test_a_procedure_is_followed_where_it_is_called_once_its_definition_is_given():
    text = (
        "create procedure s.p() language plpgsql as $$ begin\ninsert into u (a) select a from t; drop table z; end $$"
    )
    defined = run(text)
    assert (defined.procedures, defined.drops) == (((ref("s.p"), text),), ())
    unknown = run("\n\n\ncall s.p()")
    assert (unknown.calls, unknown.gaps[0].kind) == ((ref("s.p"),), "unknown-procedure")
    called = run("\n\n\ncall s.p()", procedures=defined.procedures)
    assert (writes(called), called.writes[0].line, called.drops) == ([("u", "append", ["t"])], 4, (ref("z"),))


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [
        ("select a from t", "postgres"),
        ("select top 1 a into #t from dbo.t", "tsql"),
        ("select a from `p.d.t`", "bigquery"),
        ("create function d.f(x any type) as (x[offset(0)])", "bigquery"),
        ("create procedure Warehouse.p @n int with execute as owner as select a from t", "tsql"),
        ("select iff(a, 1, 2) from t, lateral flatten(b)", "snowflake"),
        ("select a from t lateral view explode(b) e as c", "databricks"),
    ],
)
def test_a_dialect_is_chosen_where_none_is_known(sql, dialect):
    assert run(sql, None).dialect == run(sql, "some-engine").dialect == dialect


@pytest.mark.parametrize(
    "query",
    [
        "select a from (" * 499 + "select a from t" + ") x" * 499,
        "select " + "f(" * 499 + "a" + ")" * 499 + " as a from t",
        "select " + " + ".join(["a"] * 5000) + " as a from t",
        " union all ".join(["select a from t"] * 1500),
    ],
    ids=["queries", "calls", "sums", "unions"],
)
def test_deep_statements_are_resolved(query):
    limit = sys.getrecursionlimit()
    analysis = run(f"create view v as {query}")
    assert (list(flows(analysis)), analysis.gaps, sys.getrecursionlimit()) == ([("a", "a")], (), limit)


@pytest.mark.parametrize(
    "query",
    [
        "select " + "(" * 600 + "a" + ")" * 600 + " from t",
        "select " + "not " * 5000 + "a from t",
        "select " + "array[" * 60 + "a" + "]" * 60 + " from t",
        "with c as (select a from t) " + "select *, * from (" * 40 + "table c" + ") x" * 40,
        "select '" + "x" * 11 * 2**20 + "' from t",
    ],
    ids=["deep", "prefixes", "backtracking", "wide", "long"],
)
def test_a_statement_past_a_limit_costs_only_itself(query):
    analysis = run(f"create view v as {query}; create view w as select a from t")
    assert [(gap.kind, gap.target) for gap in analysis.gaps] == [("limit", ref("v"))]
    assert writes(analysis) == [("w", "create", ["t"])]


def test_damaged_scripts_never_fail_as_a_whole_and_nothing_is_logged(caplog):
    caplog.set_level(logging.DEBUG)
    chance = random.Random(0)
    cases = list(load())
    spares = [token for case in cases for token in re.findall(r"\w+|\S", case.sql)]
    for _ in range(1000):
        case = chance.choice(cases)
        tokens = re.findall(r"\s+|\w+|\S", case.sql)
        for _ in range(3):
            tokens[chance.randrange(len(tokens))] = chance.choice(["", f" {chance.choice(spares)} "])
        analysis = run("".join(tokens), chance.choice([case.dialect, chance.choice(list(DIALECTS))]))
        assert not any(gap.message.startswith("The script") for gap in analysis.gaps), "".join(tokens)
    assert not caplog.records


def test_the_light_modules_do_not_import_the_parser():
    modules = "upriver.sql.dialects, upriver.sql.fingerprint, upriver.sql.version, upriver.fold.workers"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'sqlglot' not in sys.modules"], check=True)


def test_a_scalar_function_is_followed_once_its_definition_is_given():
    defined = run(
        "create function s.f(p int) returns int as $$\n\nselect a from t $$ language sql;"
        "create function s.f(p int, q int) returns int as $$ select b from u $$ language sql"
    )
    caller = "\ncreate view v as select s.f(x) as y from w"
    assert run(caller).calls == (ref("s.f"),)
    called = run(caller, procedures=defined.procedures)
    assert writes(called) == [("v", "create", ["t", "w"])]
    assert (flows(called)["a", "y"].line, called.gaps) == (2, ())


def test_what_a_function_leaves_open_is_a_gap_of_its_caller():
    analysis = run(
        "create function f(t text) returns int as $$ declare n int; begin execute t into n; return n; end $$ "
        "language plpgsql; create view v as select f(x) as y from w"
    )
    assert ("dynamic-sql", ref("v")) in {(gap.kind, gap.target) for gap in analysis.gaps}


def test_a_routine_of_a_package_can_be_given_by_itself():
    body = "create package body k as procedure p is begin insert into u (a) select a from t; end p; end k;"
    called = run("begin k.p; end;", "oracle", procedures=run(body, "oracle").procedures)
    assert (writes(called), called.gaps) == ([("U", "append", ["T"])], ())


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [
        ("refresh materialized view concurrently s.v", "postgres"),
        ("alter materialized view s.v rebuild", "hive"),
        ("alter dynamic table s.v refresh", "snowflake"),
        ("begin dbms_mview.refresh('s.v', 'C'); end;", "oracle"),
        ("call bq.refresh_materialized_view('s.v')", "bigquery"),
    ],
)
def test_a_refresh_is_a_write_that_names_no_inputs(sql, dialect):
    analysis = run(sql, dialect)
    assert [(name.lower(), *rest) for name, *rest in writes(analysis)] == [("s.v", "update", [])]
    assert not analysis.gaps


def test_the_fields_of_a_struct_are_not_columns():
    [made] = run("create table t (a struct<x int64, y array<struct<p int64, q bool>>>, b bool)", "bigquery").definitions
    assert made.columns == (Column("a", "struct<x int64, y array<struct<p int64, q bool>>>"), Column("b", "bool"))


def test_a_name_that_may_be_an_alias_or_a_column_is_not_guessed():
    sql = "create view v as select old_id as id, id as new_id from t"
    assert [gap.kind for gap in run(sql, "duckdb").gaps] == ["ambiguous-column"]
    assert set(flows(run(sql, "duckdb", t="id old_id"))) == {("old_id", "id"), ("id", "new_id")}


@pytest.mark.parametrize(
    ("dialect", "expression", "columns"),
    [
        ("postgres", "make_date(year, month, day)", "year month day"),
        ("postgres", "date_bin('1h', minute, second)", "minute second"),
        ("clickhouse", "toDate(day)", "day"),
        ("mysql", "timediff(hour, minute)", "hour minute"),
        ("duckdb", "date_sub('day', week, month)", "week month"),
        ("tsql", "date_bucket(week, 1, day)", "day"),
        ("oracle", "trunc(day)", "day"),
    ],
)
def test_a_column_may_be_named_like_a_unit_of_time(dialect, expression, columns):
    analysis = run(f"create view v as select {expression} as d from t", dialect)
    assert {source.lower() for source, _ in flows(analysis)} == set(columns.split())


def test_case_in_a_text_gives_the_arms_that_may_be_taken():
    analysis = run(
        """declare @extra sysname = 'v'
        exec ('insert o (k' + case when coalesce(@extra, '') <> '' then ', ' + @extra else '' end
          + ') select k, v from ' + case when @unknown = 'a' then 'one'
          when @extra = 'w' then 'never' else 'other' end)""",
        "tsql",
    )
    assert (writes(analysis), analysis.gaps) == ([("o", "append", ["one"]), ("o", "append", ["other"])], ())


def test_a_long_list_of_rows_keeps_each_row_that_has_lineage_on_its_line():
    rows = ["(1, N'a (b', 0x1f, @now)"] * 300
    rows[200] = "(2, (select max(b) from t), 0x2f, @now)"
    analysis = run("insert o (a, b, c, d) values\n" + ",\n".join(rows), "tsql")
    assert ([(key, flow.line) for key, flow in flows(analysis).items()], analysis.gaps) == ([(("b", "b"), 202)], ())


def test_an_output_list_with_no_name_in_it_does_not_fail_within():
    analysis = run("delete t output deleted.a, deleted.b into log (a, 1)", "tsql")
    assert not any("IndexError" in gap.message for gap in analysis.gaps)
    assert ("log", "append", ["t"]) in writes(analysis)


def test_repairs_stop_at_a_comment_that_is_never_closed():
    """Going on would search the rest of the text again from each `/*` in it."""
    assert repaired("select %s /* /* %s", DIALECTS["mysql"]) == "select NULL /* /* %s"


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("tsql", "declare @s nvarchar(max) = 'insert into o (k) select ' + quotename('a b') + ' from t'; exec (@s)"),
        ("postgres", "do $$ begin execute format('insert into o (k) select %I from t', 'a b'); end $$"),
    ],
)
def test_a_name_that_dynamic_sql_quotes_stays_whole(dialect, sql):
    [write] = analyze(Request(sql, dialect)).writes
    assert [(flow.source, flow.target) for flow in write.inputs[0].flows] == [("a b", "k")]


@pytest.mark.parametrize(
    ("dialect", "sql", "tends"),
    [
        ("postgres", "begin; vacuum t; create unique index i on t (a); grant select on t to bi; commit", True),
        ("postgres", "create table if not exists t (a int); alter table t add column b text", True),
        ("postgres", "alter table u rename to t", True),
        ("hive", "analyze table t partition (day = '2026-03-01') compute statistics", True),
        ("mysql", "alter table t partition by hash (a)", True),
        ("tsql", "update statistics t", True),
        ("postgres", "-- analyze t", False),
        ("postgres", "create table t (a int)", False),
        ("postgres", "create table if not exists t as select 1", False),
        ("postgres", "analyze t; call fill()", False),
        ("postgres", "analyze t; what now", False),
        ("postgres", "alter table t attach partition u default", False),
        ("snowflake", "alter table t swap with u", False),
        ("snowflake", "alter external table t refresh", False),
        ("hive", "alter table t recover partitions", False),
        ("hive", "alter table t set location ?", False),
        ("clickhouse", "alter table t delete where a = 1", False),
    ],
)
def test_a_script_that_only_looks_after_tables_is_known_for_that(dialect, sql, tends):
    assert analyze(Request(sql, dialect)).only_tends is tends


def test_a_table_has_the_form_that_the_script_leaves_it_in():
    sql = """
        create view a as select 1; drop view a; create /* slow */ materialized view a as select 1;
        create or replace transient dynamic table b lag = '1 day' as select 'create view b';
        create table draft (x int); alter table draft rename to c; create temp table d (x int)"""
    forms = {table.name.lower(): form for table, form in analyze(Request(sql, "snowflake")).forms}
    assert forms == {"a": "materialized view", "b": "dynamic table", "c": "table"}


@pytest.mark.parametrize(
    ("dialect", "call", "sums"),
    [
        ("sqlite", "total(a)", True),
        ("duckdb", "mean(a)", True),
        ("postgres", "total(a)", False),
        ("tsql", "dbo.count_big(a)", False),
        ("bigquery", "hll_count.init(a)", True),
    ],
)
def test_a_users_function_is_no_aggregate_for_being_named_like_one(dialect, call, sums):
    (flow,) = analyze(Request(f"create view v as select {call} as b from t", dialect)).writes[0].inputs[0].flows
    assert flow.aggregated is sums


def test_if_exists_is_noted_for_the_name_that_follows_it():
    sql = """
        select 1 from Old; drop table if exists old, older; drop table gone; create table if not exists kept (a int);
        create table if not exists draft as select 1; drop table t; alter table draft rename to t"""
    analysis = analyze(Request(sql, "tsql"))
    assert (analysis.made_if_absent, analysis.dropped_if_there) == ((ref("kept"),), (ref("Old"), ref("older")))
