"""The store in one SQLite file."""

import math
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from upriver.model.errors import StoreError
from upriver.store.damage import DamageError
from upriver.store.database import WIPE_SECONDS, Row
from upriver.store.witness import has_journal

FILE_NAME = "store.db"
_RECLAIMED_PAGES = 1000
_WRITABLE = "The file, its folder and the files beside it that begin with its name must be writable."
_ADVICE = {
    sqlite3.SQLITE_NOTADB: "It is not an upriver store: name another file with --store, or restore a backup into one.",
    sqlite3.SQLITE_FULL: "Free some space, there or in the temporary folder, and try again. What was stored is safe.",
    # A disk that is full gives this where the -shm file must grow, and so does a quota.
    sqlite3.SQLITE_IOERR: "Its disk may be full or failing. Free some space and try again.",
    sqlite3.SQLITE_READONLY: _WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _WRITABLE,
}


@cache
def _translate(sql: str) -> str:
    return sql.replace("IN ?", "IN (SELECT value FROM json_each(?))").replace("FROM ? AS", "FROM json_each(?) AS")


def _run_when_free(connection: sqlite3.Connection, sql: str, deadline: float = math.inf) -> None:
    """Waits for as long as another process holds the lock, in short steps so that Ctrl-C is heard."""
    while True:
        try:
            connection.execute(sql)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        else:
            return


def _out_of_reach(label: str, error: OSError) -> StoreError:
    return StoreError(
        f"The store at {label} cannot be used: {error.strerror}. Mend that, or name another with --store."
    )


def file_of(location: str) -> Path:
    try:
        path = Path(location).expanduser()
        return (path / FILE_NAME if path.is_dir() else path).resolve()
    except OSError as error:
        raise _out_of_reach(location, error) from error


def _make_folder(folder: Path) -> None:
    """Our own lies among a project's files, where `git add .` would take the store."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if is_new and folder.name == ".upriver":
        (folder / ".gitignore").write_text("*\n")


@contextmanager
def _lock(file: Path, name: str, *, wait: bool = True, deadline: float = math.inf) -> Iterator[None]:
    """An empty database beside the store serves as a lock that works on every system and dies with its holder."""
    with closing(sqlite3.connect(f"{file}-{name}", timeout=0.25 * wait, isolation_level=None)) as lock:
        for sql in "PRAGMA journal_mode = OFF", "BEGIN IMMEDIATE":
            _run_when_free(lock, sql, deadline) if wait else lock.execute(sql)
        yield


def is_deriving(file: Path) -> bool:
    """Whether a process holds that lock. The file itself may be in any state."""
    try:
        with _lock(file, "derive", wait=False):
            return False
    except sqlite3.Error:
        return True


class Sqlite:
    deadline = math.inf

    def __init__(self, location: str, mode: Literal["create", "open", "look", "salvage"]) -> None:
        """To `look` changes nothing, not even on closing. To `salvage` is to look at a file that may be cut short."""
        self.label, create = location, mode == "create"
        self._writable = False
        with self._explained():
            self._path = file_of(location)
            self._find(create)
            self.file: Path | None = self._path
            # Only the last to close a file removes its -wal, and only if it may write.
            spares = mode in ("look", "salvage") and has_journal(self._path)
            uri = self._path.as_uri() + "?mode=ro" * spares
            self._connection = sqlite3.connect(uri, timeout=30, isolation_level=None, check_same_thread=False, uri=True)
            if mode == "salvage":
                self._connection.execute("PRAGMA writable_schema = ON")
            self.execute("PRAGMA cache_size = -32000")
            # A walk touches pages all over the file, and mapping it saves a copy of each.
            self.execute(f"PRAGMA mmap_size = {1 << 40 if mode == 'open' else 0}")
            if mode != "salvage" and self._ends_within_a_page():
                self._connection.close()
                raise DamageError(self.label, "the file is cut short", may_be_derived=False)

    def _ends_within_a_page(self) -> bool:
        """SQLite notices a page that is missing, but reads the rest of a part of one as zeros."""
        [(size,)] = self.query("PRAGMA page_size")
        return not has_journal(self._path) and self._path.stat().st_size % size != 0

    def _find(self, create: bool) -> None:
        try:
            if create:
                _make_folder(self._path.parent)
            elif not self._path.exists():
                raise StoreError(f"There is no store at {self.label}. Make one with `upriver ingest PATH`.")
        except OSError as error:
            raise _out_of_reach(self.label, error) from error

    def skip_journal(self) -> None:
        """For a new file that nobody else knows of, and that is thrown away if anything fails."""
        with self._explained():
            for setting in ("auto_vacuum = INCREMENTAL", "journal_mode = OFF", "synchronous = OFF"):
                self._connection.execute(f"PRAGMA {setting}")
        self._writable = True

    def query(self, sql: str, *parameters: object) -> list[Row]:
        values = [msgspec.json.encode(p).decode() if isinstance(p, list) else p for p in parameters]
        try:
            return self._connection.execute(_translate(sql), values).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self._raise_damage(error)  # At once, so that a reader may step over it and stay in its snapshot.
            raise

    def stream(self, sql: str) -> Iterator[Row]:
        with self._explained():
            cursor = self._connection.execute(sql)
            # Not `yield from`, which would close the cursor of an abandoned stream after its connection has gone.
            while row := cursor.fetchone():
                yield row

    def execute(self, sql: str, *parameters: object) -> None:
        self.query(sql, *parameters)

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        self._connection.executemany(sql, rows)

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        with self._explained():  # In a copy the innermost transaction is the other store's, which would take the blame.
            self.execute_many(sql, rows)

    def create(self, statement: str) -> None:
        self._connection.execute(statement)

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.query("SELECT name FROM pragma_table_info(?) ORDER BY cid", table)]

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction(write=False)

    def writing(self, *, is_long: bool = False) -> AbstractContextManager[None]:
        return self._transaction(write=True)

    @contextmanager
    def deriving(self, *, wait: bool = True) -> Iterator[None]:
        with self._explained(), _lock(self._path, "derive", wait=wait):
            yield

    @contextmanager
    def pruning(self) -> Iterator[None]:
        with self._explained(), _lock(self._path, "prune"):
            yield

    def reclaim(self) -> None:
        with self._explained():
            [(free,)] = self.query("PRAGMA freelist_count")
            for done in range(0, free, _RECLAIMED_PAGES):
                with self.writing():
                    for _ in range(min(free - done, _RECLAIMED_PAGES)):  # The driver runs only its first step.
                        self.execute("PRAGMA incremental_vacuum(1)")
            self.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def wipe(self) -> bool:
        with self._explained():
            with _lock(self._path, "queue"):
                _run_when_free(self._connection, "VACUUM")
            deadline = time.monotonic() + WIPE_SECONDS
            self.execute("PRAGMA busy_timeout = 250")  # Writers wait for as long as a checkpoint does.
            try:
                while (is_busy := self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]) and time.monotonic() < deadline:
                    time.sleep(0.1)
            finally:
                self.execute("PRAGMA busy_timeout = 30000")
        return not is_busy

    def refresh_statistics(self) -> None:
        """Every statement here has one fitting index, and SQLite finds it without statistics."""

    def structural_fault(self) -> str | None:
        [(found,)] = self.query("PRAGMA integrity_check(1)")
        return None if found == "ok" else str(found).splitlines()[-1]

    def definitions(self) -> set[Row]:
        return set(self.query("SELECT type, name, tbl_name, sql FROM sqlite_master"))

    @contextmanager
    def replacing(self, draft: "Sqlite") -> Iterator[None]:
        """Writers wait while the draft is filled. Then one transaction puts its pages in the place of all of these."""
        with self._explained(), _lock(self._path, "queue"):
            self._connection.execute("PRAGMA busy_timeout = 250")
            _run_when_free(self._connection, "BEGIN IMMEDIATE")  # The last writer has ended once this begins.
            self._connection.rollback()
            self._connection.execute("PRAGMA busy_timeout = 30000")
            yield
            draft._connection.backup(self._connection)

    def size(self) -> int:
        [(pages, size)] = self.query("SELECT page_count, page_size FROM pragma_page_count, pragma_page_size")
        return int(pages * size)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        with self._explained():
            try:
                if write:
                    self._begin_writing()
                else:
                    self._connection.execute("BEGIN")
                yield
                self._connection.commit()
            finally:
                self._connection.rollback()

    def _begin_writing(self) -> None:
        # SQLite's own lock is not fair: a bulk import would take it again before a waiting writer woke up.
        with _lock(self._path, "queue", deadline=self.deadline):
            self._connection.execute("PRAGMA busy_timeout = 250")
            if not self._writable:
                if self.query("PRAGMA page_count") == [(0,)]:  # Only a new file can be made able to shrink.
                    _run_when_free(self._connection, "PRAGMA auto_vacuum = INCREMENTAL")
                _run_when_free(self._connection, "PRAGMA journal_mode = WAL")
                self._connection.execute("PRAGMA synchronous = FULL")
                self._connection.execute("PRAGMA wal_autocheckpoint = 8000")
                self._connection.execute("PRAGMA journal_size_limit = 67108864")
                self._writable = True
            try:
                _run_when_free(self._connection, "BEGIN IMMEDIATE", self.deadline)
            finally:
                self._connection.execute("PRAGMA busy_timeout = 30000")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            self._raise_damage(error)
            advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
            raise StoreError(f"The store at {self.label} cannot be used: {error}. {advice}".strip()) from error

    def _raise_damage(self, error: Exception) -> None:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT:
            raise DamageError(self.label, "SQLite finds the file malformed") from error
        if str(error).startswith(("no such table", "no such column")) or " has no column named " in str(error):
            raise DamageError(self.label, f"it has {error}" if str(error).startswith("no") else str(error)) from error
        if isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode to UTF-8"):
            raise DamageError(self.label, "a text in it is not UTF-8") from error
