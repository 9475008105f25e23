import json
import random
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.events import DB, data, day, edges, gap_kinds, posted, ran, send, timeless, write
from upriver import StoreError, Workspace
from upriver.service import Service
from upriver.store import migrations
from upriver.store.store import Store

UPRIVER = [sys.executable, "-m", "upriver"]


def test_a_question_does_not_make_a_store(location):
    with Workspace(location) as up, pytest.raises(StoreError, match="upriver ingest"):
        up.graph()
    assert not Path(location).exists()


@pytest.mark.parametrize(("folder", "is_ignored"), [(".upriver", True), ("shared", False)])
def test_only_our_own_folder_is_hidden_from_git(tmp_path, folder, is_ignored):
    with Workspace(tmp_path / folder / "store.db") as up:
        send(up, ran("load", [data("a")], [data("b")], day(1)))
    assert [file.read_text() for file in tmp_path.rglob(".gitignore")] == ["*\n"] * is_ignored


def test_a_newer_format_is_refused_and_left_alone(location, monkeypatch):
    def add_table(db):
        db.create("CREATE TABLE later (id INTEGER)")

    with Workspace(location) as up:
        send(up, ran("j", ["a"], ["b"], day(1)))
    with monkeypatch.context() as newer:
        newer.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, add_table])
        with Workspace(location) as up:
            up.rebuild()
            assert edges(up.graph()) == {"a>b"}
    with Workspace(location) as up, pytest.raises(StoreError, match=r"from a newer upriver.*Upgrade"):
        up.ingest()


def test_a_migration_that_fails_changes_nothing(location, monkeypatch):
    def half_done(db):
        db.execute("DELETE FROM spans")
        db.execute("DELETE FROM no_such_table")

    with Workspace(location) as up:
        send(up, ran("j", ["a"], ["b"], day(1)))
    with monkeypatch.context() as newer, pytest.raises(StoreError, match="no_such_table"):
        newer.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, half_done])
        Store(location, upgrade=True)
    with Workspace(location) as up:
        assert edges(up.graph()) == {"a>b"}


def test_a_file_that_is_no_store_is_not_touched():
    with closing(sqlite3.connect("app.db")) as other:
        other.execute("CREATE TABLE meta (x)")
        other.execute("CREATE TABLE events (x)")
    for path in Path("app.db"), write("notes.txt", "Not a database, and long enough to have a header. " * 9):
        before = path.read_bytes()
        with pytest.raises(StoreError, match="not an upriver store"):
            Workspace(path).ingest()
        assert path.read_bytes() == before


def test_a_password_is_never_shown(postgres_url):
    url = postgres_url.replace("postgres@", "nobody_here:s3cr%40t@")
    with pytest.raises(StoreError, match=r"nobody_here:\*\*\*@.*does not exist") as caught:
        Workspace(url).graph()
    assert "s3cr" not in str(caught.value)


def test_a_workspace_outlives_its_connection(postgres_url):
    import psycopg

    with Workspace(postgres_url) as up, psycopg.connect(postgres_url) as admin:
        send(up, ran("j", ["a"], ["b"], day(1)))
        others = "FROM pg_stat_activity WHERE application_name = 'upriver' AND datname = current_database()"
        assert admin.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}").fetchall() == [(True,)]
        assert edges(up.graph()) == {"a>b"}


def test_the_log_gives_back_every_byte(up):
    rng = random.Random(1)
    sizes = [3, 40, 40, 41, 3, 900, 40, 60_000]  # Deltas, new bases, and one too large for either.
    events = [
        json.dumps(
            ran("j", ["a"], [data("t", columns=[f"c{rng.random() if n % 2 else i}" for i in range(size)])], day(n))
        )
        for n, size in enumerate(sizes, 1)
    ]
    for event in events:
        send(up, event)
    assert [body.decode() for body in up.export()] == events


def test_a_repeated_event_costs_little(location):
    rng = random.Random(1)
    wide = data("t", columns=[f"column_{rng.getrandbits(64):x}" for _ in range(200)])
    with Workspace(location) as up:
        send(up, *(ran("j", ["a"], [wide], day(n)) for n in range(1, 29)))
    with closing(Store(location)) as store, store.reading():
        [(bases,)], [(largest,)] = (
            store._db.query(f"SELECT {what}") for what in ("count(*) FROM bases", "max(length(body)) FROM events")
        )
    assert bases == 1
    assert largest < 100


def test_writers_and_readers_at_once_give_the_graph_of_one_writer(new_location):
    rng = random.Random(2)
    events = [
        ran(f"j{job}", [f"s{rng.randrange(9)}"], [f"t{job}"], day(n, time), state, run=f"r{n}")
        for job in range(40)
        for n in range(1, 11)
        for time, state in (("01:00:00", "START"), ("02:00:00", "COMPLETE"))
    ]
    rng.shuffle(events)
    shared, alone = new_location(), new_location()
    files = [write(f"{n}.jsonl", "\n".join(map(json.dumps, events[n::3] + events[:50]))) for n in range(3)]
    writers = [
        subprocess.Popen([*UPRIVER, "ingest", file, "--store", shared], stdout=subprocess.DEVNULL) for file in files
    ]

    def write_and_read(part):
        with Workspace(shared) as up:
            for event in events[part:40:2]:
                send(up, json.dumps(event))
                assert up.runs(event["outputs"][0]["name"]).runs or "pending" in gap_kinds(up.graph())

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write_and_read, range(2)))
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    with Workspace(shared) as together, Workspace(alone) as single:
        send(single, *events)
        assert len(list(together.export())) == len(events)
        for as_of in None, day(5):
            assert timeless(together.graph(as_of=as_of)) == timeless(single.graph(as_of=as_of))


_KILLED = """
import os, sys, upriver
def die(doing, done, total):
    if doing == "Deriving lineage":
        os._exit(9)
workspace = upriver.Workspace(sys.argv[1])
workspace.ingest(sys.argv[2], progress=die) if sys.argv[2:] else workspace.rebuild(progress=die)
"""


def test_a_rebuild_that_is_killed_leaves_the_old_graph(up, location):
    send(up, ran("j", ["a"], ["b"], day(1)))
    before = timeless(up.graph())
    assert subprocess.run([sys.executable, "-c", _KILLED, location], check=False).returncode == 9
    assert timeless(up.graph()) == before
    assert up.rebuild().events == 1


def test_readers_see_the_old_graph_during_a_rebuild(up, location):
    send(up, ran("j", ["a"], ["b"], day(1)))
    seen = []
    with Workspace(location) as reader:
        up.rebuild(progress=lambda *_: seen.append(timeless(reader.graph())))
    assert seen
    assert all(answer == timeless(up.graph()) for answer in seen)


def killed_ingest(location):
    file = write("events.json", json.dumps(ran("j", ["a"], ["b"], day(1))))
    assert subprocess.run([sys.executable, "-c", _KILLED, location, file], check=False).returncode == 9


def test_a_question_finishes_what_a_killed_ingest_left_unless_another_is_at_it(up, location):
    killed_ingest(location)
    with closing(Store(location)) as other, other.deriving():
        assert gap_kinds(up.graph()) == ["pending"]
    assert (edges(up.graph()), up.graph().gaps) == ({"a>b"}, [])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [("", "a>b"), ('[aliases]\n"{0}::dw.core.b" = "{0}::dw.core.c"', "a>c"), ("[fold]\nkeep = ['b']", "a>b")],
    ids=["plain", "aliases", "fold"],
)
def test_a_question_finishes_what_a_new_store_took_before_anything_was_derived(location, settings, expected):
    write("upriver.toml", settings.format(DB))
    with Service(location) as server:
        server.prepare()
        [receipt] = server.take([posted(ran("j", ["a"], ["b"], day(1)))])
        assert (receipt.received, receipt.failed) == (1, [])
    with Workspace(location) as up:
        graph = up.graph()
    assert (edges(graph), graph.gaps) == ({expected}, [])


@pytest.mark.parametrize("limit", ["_FEW_STEPS", "_FEW_SECONDS"])
def test_much_that_is_left_waits_for_the_next_ingest(up, location, monkeypatch, limit):
    monkeypatch.setattr(f"upriver.actions.log.{limit}", 0)
    killed_ingest(location)
    assert gap_kinds(up.graph()) == ["pending"]
    up.ingest()
    assert (edges(up.graph()), up.graph().gaps) == ({"a>b"}, [])


def test_a_question_neither_outwaits_a_writer_nor_ends_its_turn(up, location, monkeypatch):
    monkeypatch.setattr("upriver.actions.log._FEW_SECONDS", 0.3)
    killed_ingest(location)
    with closing(Store(location)) as other, other.writing():
        assert gap_kinds(up.graph()) == ["pending"]
        assert other.work.count() > 0
    up.ingest()
    assert (edges(up.graph()), up.graph().gaps) == ({"a>b"}, [])


def test_a_question_does_not_take_on_rules_for_a_long_log(location, monkeypatch):
    monkeypatch.setattr("upriver.actions.log._FEW_STEPS", 5)
    with Service(location) as server:
        server.prepare()
        server.take([posted(ran("j", ["a"], ["b"], day(number))) for number in range(1, 9)])
    with Workspace(location) as up:
        assert gap_kinds(up.graph()) == ["pending"]


def test_one_who_may_only_read_is_told_what_is_left(postgres_server, postgres_url):
    import psycopg

    killed_ingest(postgres_url)
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute("CREATE ROLE onlooker IN ROLE pg_read_all_data")
    with Workspace(postgres_url + "?options=-crole%3Donlooker") as reader:
        assert gap_kinds(reader.graph()) == ["pending"]
