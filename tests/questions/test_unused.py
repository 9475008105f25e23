from tests.events import data, day, described, ran, read_log, read_sql, send, short


def verdicts(answer):
    return {short(asset): asset.verdict for asset in answer.assets}


def test_with_no_reads_observed_it_cannot_tell(sales):
    answer = sales.unused()
    assert verdicts(answer) == {"report": "cannot-tell"}
    assert {item.verdict for item in (*answer.columns, *answer.jobs)} == {"cannot-tell"}


def test_what_history_shows_no_read_of_is_unread_with_its_cost(up):
    send(
        up,
        described(data("dw.s.a", columns=["x", "y", "k"]), day(1)),
        ran("far", [], [data("dw.s.far", "mysql://m")], day(1)),
    )
    send(up, described(data("other.s.apart"), day(1)))
    builds = [
        (day(1), "ann", f"create table s.{name} as select x from s.a where k > {n}")
        for n, name in enumerate(["idle", "old", "used"])
    ]
    tested = "select count(*) as failures from (select x from s.idle where x is null) dbt_internal_test"
    daily = [(day(n), "bob", "select x from s.used") for n in range(3, 21)]
    reads = [(day(2), "bob", "select x from s.old"), *daily, (day(20), "dbt", tested)]
    read_log(up, *builds, *reads, seconds=3)
    answer = up.unused(days=7)
    assert verdicts(answer) == {"idle": "unread", "old": "unread", "far": "cannot-tell", "apart": "cannot-tell"}
    idle, old = answer.assets[:2]
    assert (idle.cost, idle.last_read, old.last_read.day) == (None, None, 2)
    assert "from 2026-03-13 02:00 to 2026-03-20 02:00" in idle.reason
    assert [(short(group.asset), group.columns, group.verdict) for group in answer.columns] == [("a", ["y"], "unread")]
    assert [(short(asset), asset.cost.seconds) for asset in up.unused().assets if asset.cost] == [("idle", 3)]


def test_a_hole_in_the_history_is_said(up):
    read_log(
        up,
        (day(1), "ann", "create table s.t as select x from s.a"),
        *((day(n), "bob", "table s.a") for n in (2, 9, 10)),
    )
    assert up.unused().assets[0].reason.endswith("from 2026-03-01 02:00 to 2026-03-10 02:00, which has holes")


def test_a_weekly_input_and_an_opaque_use_keep_things_in_use(up):
    inputs = [data("fresh", columns=["x", "y"]), "archive"]
    send(up, *(ran("j", inputs if n == 1 else inputs[:1], ["t"], day(n)) for n in range(1, 5)))
    read_log(up, (day(5), "bob", "select x from core.t"))
    answer = up.unused()
    assert (answer.assets, answer.columns, answer.jobs) == ([], [], [])


def test_jobs_that_reach_only_deprecated_or_unread_assets(up):
    retired = data("board", "exposure://p", tags={"tags": [{"key": "deprecated"}]})
    chains = [("a", "mid"), ("mid", "end"), ("a", "feed"), ("feed", retired), ("a", "live")]
    send(up, *(ran(f"job{n}", [source], [target], day(1)) for n, (source, target) in enumerate(chains)))
    read_log(up, (day(2), "bob", "select x from core.live"))
    found = [(end.job.name, list(map(short, end.reaches)), end.verdict) for end in up.unused().jobs]
    assert found == [(f"job{n}", [name], "unread") for n, name in enumerate(["end", "end", "board", "board"])]


def test_only_the_same_transformation_is_a_repetition(up):
    query = "select {0}.region, sum({0}.total) as {1} from s.orders {0} where {0}.status {2} group by 1"
    variants = {
        "one": ("o", "total", "= 'paid'"),
        "two": ("x", "eur", "='paid'"),
        "void": ("o", "total", "= 'void'"),
        "rest": ("o", "total", "<> 'paid'"),
    }
    files = {name: f"create table s.{name} as {query.format(*parts)}" for name, parts in variants.items()}
    read_sql(
        up, **files, copies="create table s.c1 as select id from s.orders; create table s.c2 as select id from s.orders"
    )
    assert [list(map(short, same.outputs)) for same in up.unused().repeated] == [["one", "two"]]


def test_costly_views_and_subqueries_are_worth_materializing(up):
    views = (
        "create view s.heavy as select k, sum(x) as x from s.a group by k; create view s.thin as select k from s.heavy"
    )
    read_sql(up, day(1), views=views)
    shared = "(select k, count(*) as n from s.b group by k) q"
    queries = ["select k from s.thin", f"select n from {shared}", f"select max(n) from {shared}"]
    read_log(up, *((day(n), "bob", query) for n in range(2, 12) for query in queries), seconds=7)
    found = [(item.asset and short(item.asset), item.sql, item.cost.seconds) for item in up.unused().materialize]
    assert found == [(None, shared[1:-3], 140), ("heavy", None, 70)]


def test_a_statement_that_could_read_anything_leaves_it_unable_to_tell(up):
    statements = [(day(1), "ann", "create table s.t as select x from s.a"), (day(2), "bob", "select x from s.a")]
    read_log(up, *statements)
    assert verdicts(up.unused()) == {"t": "unread"}
    read_log(up, *statements, (day(3), "bob", "call s.nightly()"))
    assert verdicts(up.unused()) == {"t": "cannot-tell"}


def test_a_read_counts_though_its_result_is_gone_or_its_column_renamed(up):
    send(up, described(data("dw.s.t", columns=["a", "b"]), day(1)), described(data("dw.s.u", columns=["x"]), day(1)))
    statements = [("ann", "create table s.copy as select x from s.u"), ("bob", "drop table s.copy")]
    statements += [("bob", "select a from s.t"), ("bob", "alter table s.t rename column a to z")]
    read_log(up, *((day(n), user, sql) for n, (user, sql) in enumerate(statements, 2)))
    answer = up.unused()
    assert (answer.assets, [group.columns for group in answer.columns]) == ([], [["b"]])
