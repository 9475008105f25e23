"""What a prune removes from the store, and how it fares beside writers, interruptions and late events."""

import json
import random
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from tests.events import data, day, edges, gap_kinds, ran, send, timeless, write
from upriver import Workspace
from upriver.actions import prune as action
from upriver.actions import tallying
from upriver.fold.record import Recorder
from upriver.store.database import connect
from upriver.store.store import Store

LATER = "2026-04-01"


def noise(seed, length):
    return random.Random(seed).randbytes(length).hex()


def load(number, inputs=("a",), job="load", **facets):
    run = f"run-{number:02}"
    return [
        ran(job, inputs, [], day(number), "START", run=run, run_facets=facets),
        ran(job, inputs, ["b"], day(number, "03:00:00"), run=run, run_facets=facets),
    ]


def loads(numbers=range(1, 21)):
    return [event for number in numbers for event in load(number)]


def numbers(answer):
    return sorted(int(run.id[-2:]) for run in answer.runs)


def query(location, sql):
    with closing(connect(location, create=False)) as db, db.reading():
        return db.query(sql)


def bases(location):
    return b"".join(zstandard.decompress(body) for (body,) in query(location, "SELECT body FROM bases"))


def record(recorder, events):
    return recorder.record([recorder.open(json.dumps(event).encode()) for event in events])


def test_it_keeps_the_first_the_changes_the_unfinished_and_the_last(up):
    send(up, *(e for n in range(1, 31) for e in load(n, ["a"] if n < 10 else ["c"])[: 1 if n == 15 else 2]))
    planned, before = up.prune(day(28), dry_run=True), list(up.export())
    assert len(before) == 59
    done = up.prune(day(28))
    assert numbers(up.runs("b")) == [1, 9, 10, 16, 25, 26, 27, 28, 29, 30]
    assert (done.runs, done.events, done.recent) == (19, 38, 3)
    assert done.kept == {"changes": 3, "latest": 4, "unfinished": 1}
    unsized = dict.fromkeys(["as_of", "dry_run", "bytes_after"])
    assert planned.to_dict() | unsized == done.to_dict() | unsized
    assert b"run-05" not in b"".join(up.export())


def test_digests_stay_so_a_file_that_is_ingested_again_adds_nothing(up, location):
    send(up, *loads())
    digests = set(query(location, "SELECT id, digest FROM events"))
    up.prune(LATER)
    assert digests < set(query(location, "SELECT id, digest FROM events"))
    assert (send(up, *loads()).events, numbers(up.runs("b"))) == (0, [1, *range(15, 21)])


def test_a_second_prune_changes_nothing_and_a_daily_one_does_not_grow_the_log(up):
    send(up, *loads())
    up.prune(LATER)
    log = list(up.export())
    assert (up.prune(LATER).events, list(up.export())) == (0, log)
    for number in range(21, 25):
        send(up, *load(number))
        assert up.prune(LATER).runs == 1
    [tally] = [json.loads(body) for body in up.export() if b"upriver_tally" in body]
    assert len(tally["job"]["facets"]["upriver_tally"]["runs"]) == 17


def test_the_horizon_survives_a_rebuild_and_an_export_into_another_environment(up, new_location):
    send(up, *loads())
    up.prune("2026-03-10")
    up.rebuild()
    with Workspace(new_location(), env="staging") as copy:
        send(copy, *up.export())
        for workspace in up, copy:
            [gap] = workspace.runs("b").gaps
            assert (gap.kind, gap.asset.name) == ("pruned", "dw.core.b")
            assert "before 2026-03-10T00:00:00Z" in gap.message
            assert (
                workspace.graph(as_of=day(5, "12:00:00")).edges[0].last_seen.isoformat() == "2026-03-05T03:00:00+00:00"
            )


def test_the_file_shrinks():
    with Workspace("store.db") as up:
        send(
            up,
            *(e for n in range(1, 31) for job in "jklm" for e in load(n, job=job, x={"y": noise(f"{n}{job}", 9000)})),
        )
        answer = up.prune(LATER)
    assert Path("store.db").stat().st_size == answer.bytes_after < answer.bytes_before - 300_000


def test_a_pruned_event_does_not_stay_as_the_base_of_others_or_return_from_a_servers_cache(up, location):
    def wide(number):
        return load(number, plan={"text": noise(1, 2000)})

    with closing(Store(location, create=True)) as served:
        recorder = Recorder(served)
        record(recorder, [*loads(range(1, 5)), *(event for number in range(5, 20) for event in wide(number))])
        assert b"run-05" in bases(location)
        before = [body for body in up.export() if json.loads(body)["run"]["runId"] >= "run-14"]
        up.prune(LATER)
        assert b"run-05" not in bases(location)
        assert record(recorder, wide(20)) == 2
    assert b"run-05" not in bases(location)
    assert set(before) < set(up.export())
    up.rebuild()
    assert numbers(up.runs("b")) == [1, *range(14, 21)]


def test_unused_shapes_and_claims_go_and_come_back_when_a_run_needs_them(up, location):
    def statement(state):
        parent = {"parent": {"run": {"runId": "p"}, "job": {"namespace": "etl", "name": "task"}}}
        sql = "insert into dw.core.y select * from dw.core.x"
        return ran("task.query.1", [], [], day(1, "02:10:00"), state, run="c", run_facets=parent, sql=sql)

    def counts():
        return query(location, "SELECT (SELECT count(*) FROM shapes), (SELECT count(*) FROM claims)")[0]

    send(up, ran("task", ["a"], ["b"], day(1), "START", run="p"), statement("FAIL"))
    send(up, ran("task", ["a"], ["b"], day(1, "03:00:00"), run="p"))
    assert (counts(), edges(up.graph())) == ((2, 2), {"a>b"})
    up.prune(LATER)
    assert counts() == (1, 1)
    send(up, ran("task", ["a"], ["b"], day(1, "04:00:00"), "FAIL", run="p"))
    assert "x>y" in edges(up.graph())


def test_a_streams_old_progress_goes_while_it_runs(up):
    reports = [
        ran("stream", ["a"], ["b"], day(1 + n // 10, f"0{n % 10}:00:00"), "RUNNING", run="s") for n in range(200)
    ]
    send(up, *reports)
    before = timeless(up.graph())
    assert up.prune(day(11, "00:00:00"), dry_run=True).events == up.prune(day(11, "00:00:00")).events == 99
    assert up.rebuild().events == 102
    assert timeless(up.graph()) == before


LATE = {
    "a note": [ran("load", [], [], day(30), "OTHER", run="run-05")],
    "another input": [ran("load", ["x"], [], day(5, "02:30:00"), "RUNNING", run="run-05")],
    "an earlier start": [ran("load", ["x"], [], day(5, "01:00:00"), "START", run="run-05")],
    "an end that names less": [ran("load", [], ["b"], day(5, "03:00:01"), run="run-05")],
    "a failure": [ran("load", [], [], day(5, "04:00:00"), "FAIL", run="run-05")],
    "a silent retry": [ran("load", [], [], day(5, "05:00:00"), state, run="run-05") for state in ("START", "COMPLETE")],
    "another run": [ran("load", ["x"], ["b"], day(5, "05:00:00"))],
}


@pytest.mark.parametrize("late", LATE)
def test_a_late_event_does_what_it_would_have_done(new_workspace, late):
    def graphs(workspace):
        times = [None, day(5, "01:30:00"), day(5, "04:30:00"), day(5, "12:00:00"), day(6, "12:00:00")]
        found = (workspace.graph(as_of=time) for time in times)
        return [([(e.source, e.first_seen, e.last_seen) for e in graph.edges], graph.assets) for graph in found]

    whole, pruned = new_workspace(), new_workspace()
    send(whole, *loads(), *LATE[late])
    send(pruned, *loads())
    pruned.prune(LATER)
    send(pruned, *LATE[late])
    assert graphs(pruned) == graphs(whole)
    assert pruned.why("b", as_of=day(20, "12:00:00")).suspects == []
    pruned.prune(LATER)
    pruned.rebuild()
    assert graphs(pruned) == graphs(whole)


def test_an_event_that_comes_while_its_run_is_being_pruned_is_not_lost(up, location, monkeypatch):
    send(up, *loads())
    plan = tallying._plan

    def plan_and_be_overtaken(*arguments):
        planned = plan(*arguments)
        with Workspace(location) as other:
            send(other, *LATE["another input"])
        return planned

    monkeypatch.setattr(tallying, "_plan", plan_and_be_overtaken)
    assert up.prune(LATER).runs == 12
    up.rebuild()
    assert edges(up.graph(as_of=day(5, "12:00:00"))) == {"a>b", "x>b"}


def test_a_run_that_is_pruned_before_it_is_derived_still_counts(up, location, monkeypatch):
    send(up, *loads([1]))
    with closing(Store(location)) as served:
        record(Recorder(served), [e for n in range(2, 21) for e in load(n, ["x" if n in (4, 5, 6) else "a"])])
    monkeypatch.setattr(action, "catch_up", lambda *_: None)
    up.prune(LATER)
    up.ingest()
    assert [edges(up.graph(as_of=day(n, "12:00:00"))) for n in (3, 5, 7)] == [{"a>b"}, {"x>b"}, {"a>b"}]


def test_an_interrupted_prune_leaves_a_whole_store_and_the_next_goes_on(up, monkeypatch):
    send(up, *loads())
    before, add, added = timeless(up.graph()), tallying.add_tally, []

    def add_twice(*arguments):
        added.append(add(*arguments))
        if len(added) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(action, "_BATCH_EVENTS", 8)
    monkeypatch.setattr(tallying, "add_tally", add_twice)
    with pytest.raises(KeyboardInterrupt):
        up.prune(LATER)
    up.rebuild()
    assert (numbers(up.runs("b")), gap_kinds(up.runs("b"))) == ([1, *range(6, 21)], ["pruned"])
    assert up.prune(LATER).runs == 9
    assert timeless(up.graph()) == before


def test_new_rules_that_would_need_the_pruned_names_are_a_gap(location):
    with Workspace(location) as up:
        send(up, *(ran("load", ["a"], [data(f"ga.events_202603{n:02}")], day(n)) for n in range(1, 21)))
        up.prune(LATER)
    for rule, gaps in ("other", []), ("events", ["pruned"]):
        write("upriver.toml", f'[fold]\nkeep = ["{rule}"]\n')
        with Workspace(location) as up:
            up.ingest()
            assert gap_kinds(up.graph()) == gaps


@pytest.mark.parametrize(
    "tally",
    [
        {"sample": [], "runs": [[0, 0, "0" * 16, "COMPLETE", True]]},
        {"sample": [{}], "runs": [[0, 0, "0" * 16, "COMPLETE", True]]},
        {"sample": load(1), "runs": []},
        {"sample": load(1), "runs": [[2**63, 0, "0" * 16, "COMPLETE", True]]},
        {"sample": load(1), "runs": [[0, 0, "run", "COMPLETE", True]]},
    ],
)
def test_a_malformed_tally_is_refused(tally):
    with Workspace("store.db") as up:
        event = {"eventTime": day(1), "job": {"name": "upriver.pruned", "facets": {"upriver_tally": tally}}}
        [problem] = up.ingest_events([event]).problems
        assert "`upriver_tally`" in problem.message
        assert list(up.export()) == []
