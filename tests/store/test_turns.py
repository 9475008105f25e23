"""A writer that hangs during its turn, on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests.events import day, edges, posted, ran, send
from tests.serving import until
from upriver import StoreError, Workspace
from upriver.service import Service
from upriver.store.log import Log
from upriver.store.store import Store

HUNG_SECONDS = 0.4


@pytest.fixture(autouse=True)
def impatience(monkeypatch):
    monkeypatch.setattr("upriver.store.postgres._HUNG_SECONDS", HUNG_SECONDS)


def write(url, name):
    with closing(Store(url)) as store, store.writing():
        store.set_meta(name, "written")


def wait_long_behind(url, waiter):
    """For several times as long as a turn may stand still, while `waiter` waits for it."""
    with psycopg.connect(url, autocommit=True) as db:
        waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
        until(lambda: db.execute(waiting).fetchall())
    time.sleep(3 * HUNG_SECONDS)
    assert not waiter.done()


@pytest.mark.parametrize("where", ["between statements", "in a copy"])
def test_the_next_writer_ends_its_turn_and_it_can_write_again(postgres_url, where):
    class Rows(list):
        def __iter__(self):
            yield "first", "row"
            write(postgres_url, "other")
            yield "second", "row"

    with closing(Store(postgres_url, create=True)) as hung:
        with pytest.raises(StoreError, match="What was stored is safe"), hung.writing():
            hung.set_meta("hung", "written")
            if where == "in a copy":
                hung._db.insert("meta", ("name", "value"), Rows([None]))
            else:
                write(postgres_url, "other")
        with hung.writing():
            assert [hung.meta(name) for name in ("hung", "first", "other")] == [None, None, "written"]


def test_a_post_whose_turn_was_ended_is_stored_all_the_same(postgres_url, monkeypatch):
    append, hangs = Log.append, [lambda: write(postgres_url, "other")]

    def hang_once(log, packed):
        if hangs:
            hangs.pop()()
        return append(log, packed)

    with Service(postgres_url) as server:
        server.prepare()
        monkeypatch.setattr(Log, "append", hang_once)
        [receipt] = server.take([posted(ran("j", ["a"], ["b"], day(1)))])
    assert (hangs, receipt.store_error, receipt.failed) == ([], None, [])
    with Workspace(postgres_url) as up:
        assert edges(up.graph()) == {"a>b"}


def test_a_turn_that_waits_for_the_database_is_not_ended(postgres_url, monkeypatch):
    monkeypatch.setattr("upriver.store.postgres._HUNG_SECONDS", 2.0)
    with closing(Store(postgres_url, create=True)) as busy, ThreadPoolExecutor(1) as threads:
        with busy.writing():
            other = threads.submit(write, postgres_url, "other")
            busy._db.query("SELECT pg_sleep(4)::text")
            busy.set_meta("busy", "written")
        other.result()
        with busy.reading():
            assert busy.meta("busy") == busy.meta("other") == "written"


def test_a_writer_in_another_database_is_not_ended(new_database):
    here, elsewhere = new_database(), new_database()
    with closing(Store(here, create=True)) as hung, closing(Store(elsewhere, create=True)) as bystander:
        with bystander.writing():
            with pytest.raises(StoreError), hung.writing():
                write(here, "other")
            bystander.set_meta("bystander", "written")
        with bystander.reading():
            assert bystander.meta("bystander") == "written"


@pytest.mark.parametrize("task", ["rebuild", "redact", "restore"])
def test_a_long_turn_is_waited_for(new_database, task):
    url, others = new_database(), []

    def stand_still(*_):
        if not others:
            others.append(threads.submit(write, url, "other"))
            wait_long_behind(url, others[0])

    with Workspace(url) as up, Workspace("source.db") as source, ThreadPoolExecutor(1) as threads:
        send(source if task == "restore" else up, ran("j", ["a"], ["b"], day(1)))
        if task == "restore":
            source.backup("copy.db")
            up.restore("copy.db", progress=stand_still)
        elif task == "redact":
            up.redact("nobody@example.com", reason="asked", progress=stand_still)
        else:
            up.rebuild(progress=stand_still)
        others[0].result()
        assert edges(up.graph()) == {"a>b"}
