"""Contracts against what the store knows, through time, and what they mean to other questions."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.contracts import breaches, column, rules, saved, statuses
from tests.events import DB, SHOP, data, day, described, dropped, edges, effects, gap_kinds, ran, read_sql, send, write
from upriver import UsageError

ID = column("id", logicalType="integer", required=True, unique=True)


def stored(up, *properties, at=None, **more):
    assert up.ingest(saved(*properties, **more), at=at or day(1, "00:00:00")).problems == []


def checked(name, at, *assertions, **facets):
    results = {"dataQualityAssertions": {"assertions": list(assertions)}} | facets
    return ran("tests", [data(name) | {"inputFacets": results}], [], at)


def test_with_no_evidence_nothing_passes(up):
    stored(up, ID, quality=[{"metric": "rowCount", "mustBe": 1}], sla=[{"property": "latency", "value": "1d"}])
    partial = data("orders", columns={"id": "int"}, upriver_asset={"partial_schema": True})
    send(up, described(partial, day(1)))
    for _ in range(2):  # Nor do its own results count the second time.
        answer = up.check()
        assert set(statuses(answer).values()) == {"unchecked"}
        assert all(rule.reason for rule in rules(answer).values())
        assert answer.fails()


def test_columns_and_types_are_held_against_the_schema_and_others_are_allowed(up):
    stored(up, ID, column("TOTAL", physicalType="decimal(10,2)"), column("note", logicalType="string"), "gone")
    columns = {"id": "text", "total": "numeric(10, 2)", "note": None, "extra": "int"}
    send(up, ran("load", [], [data("orders", columns=columns)], day(2)))
    answer = up.check("orders")
    assert breaches(answer) == {"type(id)": "text", "column(gone)": "missing"}
    assert (statuses(answer)["type(TOTAL)"], statuses(answer)["type(note)"]) == ("passed", "unchecked")
    assert up.show("orders", column="note").columns[0].type is None


def test_a_dropped_table_is_a_breach(up):
    stored(up, ID)
    send(up, ran("load", [], [data("orders", columns=["id"])], day(2)), ran("drop", [], [dropped("orders")], day(3)))
    assert breaches(up.check()) == {"table": "missing"}


def test_results_are_checks_of_a_test_job_and_no_lineage(up):
    stored(up, ID, column("gone", {"metric": "nullValues", "mustBe": 0, "severity": "warning"}))
    send(up, ran("load", ["raw"], [data("orders", columns={"id": "int"})], day(2)))
    up.check()
    checks = {r.check.name: r.check for r in up.show("orders").checks}
    gone = checks["column(gone)"]
    assert (gone.success, gone.column, gone.severity, gone.expected) == (False, "gone", "error", "present")
    assert (checks["type(id)"].success, checks["unique(id)"].success) == (True, None)
    assert checks["null_values(gone)"].severity == "warn"
    assert [run.job.namespace for run in up.job_runs("contract.sales.orders").runs] == ["upriver"]
    assert edges(up.graph()) == {"raw>orders"}


def test_an_export_and_a_rebuild_keep_contracts(up, new_workspace):
    stored(up, ID, "gone")
    send(up, ran("load", [], [data("orders", columns={"id": "int"})], day(2)))
    before, other = up.check(as_of=day(3)).to_dict(), new_workspace()
    other.ingest_events(reversed(list(up.export())))
    up.rebuild()
    assert other.check(as_of=day(3)).to_dict() == up.check(as_of=day(3)).to_dict() == before


def test_another_tools_test_counts_until_the_next_write(up):
    stored(up, ID, column("a", {"metric": "nullValues", "mustBeLessThan": 9}), column("b", required=True))
    results = [
        {"assertion": "not_null", "column": "ID", "success": True},
        {"assertion": "unique", "column": "id", "success": False, "actual": "3"},
        {"assertion": "not_null", "column": "a", "success": False},
        {"assertion": "not_null", "column": "b", "success": True, "actual": "4"},
    ]
    send(up, ran("load", [], ["orders"], day(2)), checked("orders", day(2, "03:00:00"), *results))
    send(up, ran("load", [], ["orders"], day(9)))
    names = ("not_null(id)", "unique(id)", "null_values(a)", "not_null(b)")
    assert [statuses(up.check(as_of=day(8)))[name] for name in names] == ["passed", "breached", *["unchecked"] * 2]
    assert {statuses(up.check())[name] for name in names} == {"unchecked"}


def test_where_writes_are_not_seen_a_pass_lasts_a_day(up):
    stored(up, ID)
    send(up, checked("orders", day(2), {"assertion": "not_null", "column": "id", "success": True}))
    assert statuses(up.check(as_of=day(2, "20:00:00")))["not_null(id)"] == "passed"
    assert statuses(up.check(as_of=day(4)))["not_null(id)"] == "unchecked"


def test_a_row_count_needs_a_size_and_not_the_rows_of_one_write(up):
    stored(up, quality=[{"metric": "rowCount", "mustBeGreaterThan": 100}])
    send(up, ran("load", [], [data("orders", out={"outputStatistics": {"rowCount": 5}})], day(2)))
    send(up, checked("orders", day(3), dataQualityMetrics={"rowCount": 70}))
    assert statuses(up.check(as_of=day(2, "12:00:00")))["row_count"] == "unchecked"
    assert breaches(up.check()) == {"row_count": "70"}
    rebuilt = data("orders", out={"outputStatistics": {"rowCount": 80}})
    rebuilt["facets"]["upriver_asset"] = {"properties": {"materialization": "table"}}
    send(up, ran("load", [], [rebuilt], day(4)))
    assert breaches(up.check()) == {"row_count": "80"}


@pytest.mark.parametrize(("rows", "status"), [(1000, "passed"), (150, "unchecked"), (10, "breached"), (0, "unchecked")])
def test_an_estimate_counts_only_far_from_the_limit(up, rows, status):
    stored(up, quality=[{"metric": "rowCount", "mustBeGreaterThan": 100}])
    send(up, described(data("orders", upriver_asset={"properties": {"rows": rows}}), day(2)))
    assert statuses(up.check(as_of=day(2, "12:00:00")))["row_count"] == status


def test_the_last_write_can_breach_the_age_of_a_column_and_cannot_keep_it(up):
    sla = [{"property": "latency", "value": 6, "unit": "h"}, {"property": "frequency", "value": 1, "unit": "d"}]
    stored(up, "seen", sla=[*sla, sla[0] | {"element": "orders.seen"}])
    send(up, ran("load", [], ["orders"], day(2)))

    def at(time):
        return [statuses(up.check(as_of=time))[name] for name in ("freshness", "freshness(seen)", "frequency")]

    assert at(day(2, "05:00:00")) == ["passed", "unchecked", "passed"]
    assert at(day(3, "05:00:00")) == ["breached", "breached", "passed"]
    assert at(day(4)) == ["breached"] * 3
    assert up.show("orders").properties["max_age_seconds"] == 6 * 3600


def test_a_new_version_replaces_the_last_and_the_past_keeps_the_old(up):
    send(up, ran("load", [], [data("orders", columns=["id"])], day(1)))
    stored(up, "id")
    Path("contracts/orders.yaml").unlink()
    stored(up, "id", "total", version="2.0.0", at=day(5), path="moved/sales.yaml")
    events = len(list(up.export()))
    [old] = up.check(as_of=day(3)).contracts
    assert (old.version, old.recorded, len(list(up.export()))) == ("1.0.0", False, events)
    assert ([c.version for c in up.check().contracts], breaches(up.check())) == (
        ["2.0.0"],
        {"column(total)": "missing"},
    )


@pytest.mark.parametrize("ending", ["retired", "deleted", "renamed"])
def test_a_contract_that_ends_takes_its_results_with_it(up, ending):
    send(up, ran("load", [], [data("orders", columns=["id"])], day(1)))
    saved("id", table="other", id="other", path="contracts/other.yaml")
    path = saved("gone", team=[{"username": "ana"}])
    assert up.check("contracts").fails()
    if ending == "deleted":
        path.unlink()
    else:
        saved("gone", **({"status": "retired"} if ending == "retired" else {"table": "sales"}))
    up.ingest("contracts" if ending == "deleted" else path, at=datetime.now(UTC) + timedelta(seconds=1))
    shown = up.show("orders")
    assert (shown.checks, shown.owners, shown.properties) == ([], [], {})
    with pytest.raises(UsageError, match="No contract is in force"):
        up.check("orders")


def test_a_damaged_file_ends_nothing(up):
    saved("id", table="other", id="other", path="contracts/other.yaml")
    path = saved("id")
    up.ingest("contracts", at=day(1))
    path.write_text(path.read_text() + "  oops: [")
    assert len(up.ingest("contracts").problems) == 1
    path.write_text("")
    up.ingest("contracts")
    assert len(up.check().contracts) == 2


def test_a_draft_is_checked_and_binds_nobody(up):
    send(up, ran("load", [], [data("orders", columns=["id"])], day(1)))
    stored(up, "id", "gone", status="draft")
    assert breaches(up.check()) == {"column(gone)": "missing"}
    assert (up.show("orders").checks, up.show("orders").properties, up.impact("orders.id").contracts) == ([], {}, [])


def test_two_contracts_on_one_table_both_count(up):
    for name, hours in ("a", 1), ("b", 9):
        sla = [{"property": "latency", "value": hours, "unit": "h"}]
        stored(up, name, id=name, path=f"{name}.yaml", team=[{"username": name}], sla=sla, at=day(hours))
    assert [result.id for result in up.check("orders").contracts] == ["a", "b"]
    assert (up.show("orders").owners, up.show("orders").properties["max_age_seconds"]) == (["a", "b"], 3600)
    assert [result.id for result in up.check("b.yaml").contracts] == ["b"]


def test_a_contract_for_a_server_of_another_name_says_so(up):
    send(up, ran("load", [], [data("orders", columns=["id"])], day(1)))
    path = saved("id", servers=[{"server": "x", "type": "postgres", "host": "far", "database": "dw", "schema": "core"}])
    assert gap_kinds(up.check(path)) == ["unmatched-contract"]
    assert set(statuses(up.check(path, namespace=DB)).values()) == {"passed"}


def test_a_name_that_fits_two_tables_is_not_checked(up):
    send(up, *(described(data(name, columns=["id"]), day(1)) for name in ("dw.a.orders", "dw.b.orders")))
    answer = up.check(saved("id"))
    assert (gap_kinds(answer), answer.counts["passed"]) == (["ambiguous-name"], 0)


def test_wrong_calls_are_refused(up):
    with pytest.raises(UsageError, match="holds no ODCS contract"):
        up.check(write("folder/notes.txt", "none").parent)
    with pytest.raises(UsageError, match="--as-of"):
        up.check(saved("id"), as_of=day(1))
    with pytest.raises(UsageError, match="--database") as refused:
        up.check("postgresql://ana:secret@db/shop")
    assert "secret" not in str(refused.value)
    assert "no such file" in up.check("absent.yaml").problems[0].message


def test_impact_holds_a_star_to_the_promised_columns_and_fails_no_job(up):
    read_sql(up, raw="create table raw (id int, note text)", orders="create view orders as select * from raw")
    stored(up, column("id", logicalType="integer"))

    def broken(column, **change):
        return [contract.reason for contract in up.impact(f"raw.{column}", **change).contracts]

    assert broken("id") == broken("id", change="rename") == ["the contract sales promises id"]
    assert broken("id", change="retype", to="text") == ["the contract sales promises id as integer"]
    assert broken("id", change="retype", to="bigint") == broken("note") == broken("new", change="add") == []
    assert (effects(up.impact("raw.id")), up.impact("raw.id").risk) == ({"orders": "changes"}, "HIGH")
    assert (up.impact("raw.note").risk, up.impact("raw.new", change="add").jobs) == (None, [])
    up.check()
    assert (up.impact("raw.note").risk, up.impact("raw.id", change="retype", to="bigint").risk) == (None, None)
    assert (up.impact("raw.id").jobs, up.impact("raw.id").checks) == ([], [])
    assert [contract.reason for contract in up.impact("orders").contracts] == ["the contract sales promises it"]


def test_the_shops_duplicates_breach_a_key_and_lead_to_their_load(up):
    up.ingest(SHOP / "events", SHOP / "artifacts")
    path = saved(
        column("customer_id", primaryKey=True), table="dim_customer", quality=[{"metric": "rowCount", "mustBe": 9}]
    )
    answer = up.check(path)
    assert breaches(answer) == {"primary_key(customer_id)": "40", "row_count": "245"}
    assert rules(answer)["primary_key(customer_id)"].cause.asset.name == "shop.raw.customers"


@pytest.mark.parametrize("is_retired", [False, True])
def test_upkeep_makes_a_table_no_fresher(up, is_retired):
    stored(up, "id", sla=[{"property": "latency", "value": 6, "unit": "h"}])
    send(up, ran("load", [], ["orders"], day(2)), ran("tend", [], ["orders"], day(4), sql="analyze core.orders"))
    if is_retired:
        up.retire("load", at=day(3))
    assert statuses(up.check(as_of=day(4, "05:00:00")))["freshness"] == "breached"
