import pytest

from tests.events import data, day, effects, ran, ref, send
from upriver import Workspace

RENAME = {"lifecycleStateChange": "RENAME", "previousIdentifier": ref("former")}


@pytest.mark.parametrize(
    ("output", "sql", "fills"),
    [
        (data("a", lifecycleStateChange=RENAME), None, False),
        (data("a", lifecycleStateChange={"lifecycleStateChange": "ALTER"}), None, False),
        ("a", "alter table a add column b int references c on delete cascade; create index i on a (b)", False),
        ("a", "create table if not exists a (id int); analyze a", False),
        ("a", "alter table a add partition (day = '2026-03-01')", True),
        ("a", "analyze a; insert into a values (1)", True),
        ("a", None, True),
    ],
)
def test_a_job_that_only_looks_after_a_table_is_not_one_that_fills_it(output, sql, fills):
    with Workspace("store.db") as up:
        send(up, ran("other", [], [output], day(1), sql=sql), ran("load", ["source"], ["a"], day(2)))
        assert ("other" in {step.job.name for step in up.backfill("a").waves[0]}) == fills
        assert effects(up.job_impact("load")) == {"a": "changes" if fills else "breaks"}


def test_a_jobs_own_run_without_sql_does_not_make_its_others_upkeep():
    sql = "create table if not exists a (id int)"
    with Workspace("store.db") as up:
        send(up, ran("load", [], ["a"], day(1)), *(ran("load", [], ["a"], day(n), sql=sql) for n in range(2, 9)))
        assert up.show("a").last_write.day == 8
        assert up.why("a", as_of=day(8, "12:00:00")).suspects == []


@pytest.mark.parametrize(
    ("output", "sql"),
    [
        (data("a", lifecycleStateChange=RENAME), None),
        (data("a", lifecycleStateChange={"lifecycleStateChange": "ALTER"}), None),
        ("a", "alter table core.a rename to a_old; alter table core.a_new rename to a"),
    ],
)
def test_a_rename_or_an_unseen_alteration_may_have_brought_rows(output, sql):
    with Workspace("store.db") as up:
        send(up, ran("load", [], ["a"], day(1)), ran("swap", [], [output], day(2), sql=sql))
        assert up.show("a").last_write.day == 2
