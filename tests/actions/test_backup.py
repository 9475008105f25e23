import json
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.events import day, edges, gap_kinds, ran, send, timeless, write
from tests.pipelines import daily
from upriver import StoreError, UsageError, Workspace
from upriver.fold.record import Recorder
from upriver.store.database import connect
from upriver.store.store import Store

WRITER = """
import itertools, sys
from tests.events import day, ran, send
from upriver import Workspace
with Workspace(sys.argv[1]) as up:
    for n in itertools.count():
        send(up, ran(f"j{n}", ["a"], [f"t{n}"], day(1)), ran(f"k{n}", [f"t{n}"], ["z"], day(1)))
        print(n, flush=True)
"""


def rows(location):
    with closing(connect(location, create=False)) as db, db.reading():
        return {table: sorted(db.query(f"SELECT * FROM {table}"), key=repr) for table in db.tables()}


def test_a_backup_and_its_restore_hold_every_row(up, location, new_location):
    send(up, *daily())
    up.prune("2026-03-20")
    up.create_token("ci", ["ingest"])
    answer = up.backup("copy.db")
    assert (answer.target, answer.bytes, answer.gaps) == ("copy.db", Path("copy.db").stat().st_size, [])
    assert stat.S_IMODE(Path("copy.db").stat().st_mode) == 0o600
    assert [path.name for path in Path().glob("*") if "copy" in path.name or "backup" in path.name] == ["copy.db"]
    original = rows(location)
    assert original["tokens"] and original["ticks"]
    assert (answer.events, answer.rows) == (len(original["events"]), sum(map(len, original.values())))
    assert rows("copy.db") == original
    with Workspace("copy.db") as opened, Workspace(empty := new_location()) as restored:
        assert timeless(opened.graph()) == timeless(up.graph())
        assert restored.restore("copy.db").events == answer.events
        assert rows(empty) == original
        assert send(restored, *daily()).events == 0
        send(restored, ran("new", ["revenue"], ["report"], day(23)))
        assert "revenue>report" in edges(restored.graph())


def test_it_is_one_moment_of_a_store_that_another_process_writes_to(up, location):
    send(up, ran("first", ["a"], ["b"], day(1)))
    command = [sys.executable, "-c", WRITER, location]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as writer:
        try:
            written = [int(writer.stdout.readline())]
            # Between any two tables the backup waits for the writer, which would never end if that waited for it.
            answer = up.backup("copy.db", progress=lambda *_: written.append(int(writer.stdout.readline())))
        finally:
            writer.kill()
    assert answer.events % 2 == 1 and 3 <= answer.events < 2 * written[-1]
    with Workspace("copy.db") as copy:
        copy.ingest()
        pairs = {edge for n in range(answer.events // 2) for edge in (f"a>t{n}", f"t{n}>z")}
        assert edges(copy.graph()) == {"a>b", *pairs}
        assert copy.rebuild().events == answer.events
        assert edges(copy.graph()) == {"a>b", *pairs}


def test_work_that_waits_is_copied_and_told_of(up, location):
    send(up, ran("j", ["a"], ["b"], day(1)))
    with closing(Store(location)) as store:
        recorder = Recorder(store)
        recorder.record([recorder.open(json.dumps(ran("k", ["b"], ["c"], day(2))).encode())])
    assert gap_kinds(up.backup("copy.db")) == ["pending"]
    with Workspace("copy.db") as copy:
        assert edges(copy.graph()) == {"a>b", "b>c"}


def test_a_file_is_replaced_only_by_force_and_only_by_a_whole_backup(up):
    send(up, ran("j", ["a"], ["b"], day(1)))
    old = write("out/copy.db", "last week's")
    with pytest.raises(UsageError, match="--force"):
        up.backup(old)

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        up.backup(old, force=True, progress=interrupt)
    assert (old.read_text(), list(old.parent.iterdir())) == ("last week's", [old])
    assert up.backup(old, force=True).events == 1
    assert stat.S_IMODE(old.stat().st_mode) == 0o600
    with pytest.raises(UsageError, match="--force"):
        up.backup("late.db", progress=lambda *_: write("late.db", "another's"))
    assert Path("late.db").read_text() == "another's"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("live.db", "the store itself"),
        ("live.db-wal", "the store itself"),
        ("soft.db", "the store itself"),
        ("hard.db", "the store itself"),
        ("other.db", "in use"),
        (".", "a folder"),
        ("nowhere/copy.db", "cannot be written"),
        ("postgresql:///db", "is a file"),
        ("-", "is a file"),
    ],
)
def test_even_force_refuses(path, message):
    with Workspace("live.db") as up, Workspace("other.db") as other:
        for workspace in up, other:
            send(workspace, ran("j", ["a"], ["b"], day(1)))
        Path("soft.db").symlink_to("live.db")
        Path("hard.db").hardlink_to("live.db")
        with pytest.raises(UsageError, match=message):
            up.backup(path, force=True)
        assert edges(up.graph()) == {"a>b"}


def test_a_restore_refuses_a_store_that_holds_anything(up, location):
    with Workspace("old.db") as old:
        send(old, ran("j", ["a"], ["b"], day(1)))
        old.backup("copy.db")
    up.ingest()
    up.create_token("ci", ["read"])
    before = rows(location)
    with pytest.raises(UsageError, match="not empty"):
        up.restore("copy.db")
    assert rows(location) == before
    with Workspace("copy.db") as itself, pytest.raises(UsageError, match="the store itself"):
        itself.restore("copy.db")


def test_a_restore_that_fails_leaves_the_store_empty_and_an_open_one_takes_the_salt(up, location):
    with Workspace("old.db") as old:
        send(old, *daily())
        old.backup("copy.db")
    with closing(sqlite3.connect("copy.db")) as db:
        [(page, size)] = db.execute(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'runs'"
        )
    damaged = bytearray(Path("copy.db").read_bytes())
    damaged[(page - 1) * size : page * size] = b"\xff" * size
    Path("damaged.db").write_bytes(damaged)
    with pytest.raises(StoreError, match=r"damaged\.db is damaged"):
        up.restore("damaged.db")
    with pytest.raises(StoreError, match="upriver ingest"):
        up.restore(write("export.jsonl", json.dumps(daily()[0])))
    with pytest.raises(UsageError, match="no file"):
        up.restore("absent.db")
    with closing(Store(location)) as served:
        recorder = Recorder(served)
        recorder.record([])
        up.restore("copy.db")
        assert recorder.record([recorder.open(next(up.export()))]) == 0
