"""The store in the schema `upriver` of a PostgreSQL database."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from upriver.model.errors import StoreError
from upriver.store.database import WIPE_SECONDS, Row

try:
    import psycopg
except ImportError as error:
    raise StoreError("A PostgreSQL store needs the `postgres` extra: install upriver[postgres].") from error

_LOCKS = 0x75707276  # Advisory locks are shared by all users of a database; this number sets ours apart.
_WRITING, _DERIVING, _PRUNING, _LONG_TURN = 1, 2, 3, 4
_HUNG_SECONDS = 60.0
_STREAMED_ROWS = 500
_PASSWORD = re.compile(r"(://[^:/@]*:)(.*)(?=@)|([?&]password=)([^&]*)")
_TYPES = {"INTEGER": "BIGINT", "BLOB": "BYTEA", "WITHOUT ROWID": ""}
# Every statement has one fitting index. Tables grow a thousandfold within one import, and a plan made from their last
# statistics would scan them whole.
_SESSION = "SET search_path = upriver; SET jit = off; SET enable_seqscan = off; SET max_parallel_workers_per_gather = 0"
_DURABLE = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
# Without keepalives, a connection to a host that has vanished would be waited on for hours.
_DEFAULTS = {"connect_timeout": "10", "application_name": "upriver", "client_encoding": "utf8"}
_DEFAULTS |= {"keepalives_idle": "10", "keepalives_interval": "5", "keepalives_count": "3", "tcp_user_timeout": "30000"}

_OLDER_SNAPSHOTS = """SELECT 1 FROM pg_stat_activity WHERE coalesce(datname, current_database()) = current_database()
    AND age(backend_xmin) >= age(?::text::xid) AND backend_type IS DISTINCT FROM 'autovacuum worker'"""
# Before version 17, none of PostgreSQL's own limits ends a session that has stopped in the middle of a COPY.
_END_HUNG_WRITER = f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND wait_event_type = 'Client'
    AND state_change < now() - make_interval(secs => ?) AND pid IN (
        SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = {_LOCKS}
        GROUP BY pid HAVING bool_or(objid = {_WRITING}) AND NOT bool_or(objid = {_LONG_TURN}))"""
_FILES = "SELECT pg_relation_filenode(tablename::text::regclass) FROM pg_tables WHERE schemaname = 'upriver'"


@cache
def _translate(sql: str) -> bytes:
    sql = sql.replace("IN ?", "= ANY(?::bigint[])")
    return re.sub(r"FROM \? AS (\w+)", r"FROM unnest(?::bigint[]) AS \1(value)", sql).replace("?", "%s").encode()


def _advice(error: psycopg.Error) -> str:
    state = error.sqlstate or ""
    if state == "42P01":
        return "If it was emptied, `upriver restore` a backup into it, or restart the server for an empty store."
    if state == "53100":
        return "Free some space on the database's disk, and try again. What was stored is safe."
    if state in ("XX001", "XX002"):
        return "PostgreSQL finds its files damaged. Restore a backup into a new database."
    if state == "25006":
        return "It is a standby, or is set to be read-only. Name the primary."
    if state == "57P01":
        return "PostgreSQL was stopped, or this process hung and lost its turn. Try again. What was stored is safe."
    if isinstance(error, psycopg.OperationalError) and "connection failed" not in str(error):
        return "Try again once PostgreSQL is back. What was stored is safe."
    return "Check its URL and that PostgreSQL is up, and try again." * isinstance(error, psycopg.OperationalError)


def _array(values: list[int]) -> str:
    """Several times faster than the driver, which looks at each item to choose a type."""
    return "{" + ",".join(map(str, values)) + "}"


class Postgres:
    file: Path | None = None
    deadline = math.inf

    def __init__(self, url: str) -> None:
        self._url = url
        self.label = _PASSWORD.sub(lambda found: f"{found[1] or found[3]}***", url)
        self._open = False
        self._held = False
        with self._explained():
            self._connection = self._connect()

    def _connect(self) -> psycopg.Connection[Row]:
        given = psycopg.conninfo.conninfo_to_dict(self._url)
        settings = {name: value for name, value in _DEFAULTS.items() if name not in given}
        connection = psycopg.connect(
            psycopg.conninfo.make_conninfo(self._url, **settings), autocommit=True, prepare_threshold=None
        )
        connection.execute(f"{_SESSION}; {_DURABLE}")
        return connection

    def query(self, sql: str, *parameters: object) -> list[Row]:
        return self._run(sql, parameters).fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        with self._explained():
            self.execute(f"DECLARE streamed NO SCROLL CURSOR FOR {sql}")
            while rows := self.query(f"FETCH {_STREAMED_ROWS} FROM streamed"):
                yield from rows
            self.execute("CLOSE streamed")

    def execute(self, sql: str, *parameters: object) -> None:
        self._run(sql, parameters)

    def _run(self, sql: str, parameters: Sequence[object]) -> psycopg.Cursor[Row]:
        values = [_array(p) if isinstance(p, list) else p for p in parameters]
        return self._connection.execute(_translate(sql), values, binary=True)

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        self._connection.cursor().executemany(_translate(sql), rows)

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        if rows:
            with self._connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN".encode()) as copy:
                for row in rows:
                    copy.write_row(row)

    def create(self, statement: str) -> None:
        if not self.query("SELECT 1 FROM pg_namespace WHERE nspname = 'upriver'"):
            self.execute("CREATE SCHEMA upriver")
        self.execute(re.sub("|".join(_TYPES), lambda word: _TYPES[word[0]], statement))

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT tablename FROM pg_tables WHERE schemaname = 'upriver'")}

    def columns(self, table: str) -> list[str]:
        return [column.name for column in self._run(f"SELECT * FROM {table} LIMIT 0", ()).description or ()]

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction(partial(self._start, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))

    def writing(self, *, is_long: bool = False) -> AbstractContextManager[None]:
        return self._transaction(partial(self._take_turn, (_WRITING, _LONG_TURN) if is_long else (_WRITING,)))

    def _take_turn(self, locks: Sequence[int]) -> None:
        """While it waits, it looks now and then whether the writer before it has hung."""
        begin = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE"
        take = "; ".join(f"SELECT pg_advisory_xact_lock({_LOCKS}, {lock})" for lock in locks)
        while True:
            seconds = max(min(_HUNG_SECONDS / 4, self.deadline - time.monotonic()), 0.01)  # Zero would be no limit.
            limit = f"SET LOCAL lock_timeout = {math.ceil(seconds * 1000)}"
            try:
                return self._start(f"{begin}; {limit}; {take}; SET LOCAL lock_timeout = DEFAULT")
            except psycopg.errors.LockNotAvailable:
                if time.monotonic() >= self.deadline:
                    raise
            self._connection.rollback()
            with suppress(psycopg.errors.InsufficientPrivilege):
                self.execute(_END_HUNG_WRITER, _HUNG_SECONDS)

    def deriving(self, *, wait: bool = True) -> AbstractContextManager[None]:
        return self._holding(_DERIVING, wait=wait)

    def pruning(self) -> AbstractContextManager[None]:
        return self._holding(_PRUNING)

    @contextmanager
    def _holding(self, lock: int, *, wait: bool = True) -> Iterator[None]:
        with self._explained():
            if wait:
                self._start(f"SELECT pg_advisory_lock({_LOCKS}, {lock})")
            elif self.query(f"SELECT pg_try_advisory_lock({_LOCKS}, {lock})") != [(True,)]:
                raise StoreError(f"Another process is at work on {self.label}.")
            self._held = True
            try:
                yield
            finally:
                self._held = False
                with suppress(psycopg.Error):  # A lost connection has released it already.
                    self.execute(f"SELECT pg_advisory_unlock({_LOCKS}, {lock})")

    def refresh_statistics(self) -> None:
        self.execute(f"ANALYZE {', '.join(sorted(self.tables()))}")

    def reclaim(self) -> None:
        # To cut a table's file short, it would lock out readers and writers.
        with self._explained():
            self._start(f"VACUUM (ANALYZE, TRUNCATE false) {', '.join(sorted(self.tables()))}")

    def wipe(self) -> bool:
        """A plain VACUUM leaves the bytes of dead rows in their pages. A full one copies those that anyone may see."""
        with self._explained():
            deadline = time.monotonic() + WIPE_SECONDS
            [(now,)] = self.query("SELECT mod(txid_current(), 4294967296)::text")
            while self.query(_OLDER_SNAPSHOTS, now):
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
            files = set(self.query(_FILES))
            self.execute(f"SET lock_timeout = '{WIPE_SECONDS}s'")
            try:
                with suppress(psycopg.errors.LockNotAvailable):
                    self.execute(f"VACUUM (FULL, ANALYZE) {', '.join(sorted(self.tables()))}")
            finally:
                self.execute("RESET lock_timeout")
            return files.isdisjoint(self.query(_FILES))  # It passes over another's table with only a warning.

    def structural_fault(self) -> str | None:
        """PostgreSQL checks each page as it reads it, if it has `data_checksums`."""
        return None

    def size(self) -> int:
        sizes = "SELECT pg_total_relation_size(tablename::text::regclass) FROM pg_tables WHERE schemaname = 'upriver'"
        return sum(size for (size,) in self.query(sizes))

    def close(self) -> None:
        self._connection.close()

    def _start(self, sql: str) -> None:
        """Connects again if the server went away while nothing was under way."""
        try:
            self._connection.execute(sql.encode())
        except psycopg.OperationalError:
            if self._held or not self._connection.closed:
                raise
            self._connection = self._connect()
            self._connection.execute(sql.encode())

    @contextmanager
    def _transaction(self, begin: Callable[[], None]) -> Iterator[None]:
        if self._open:
            yield
            return
        with self._explained():
            try:
                begin()
                self._open = True
                yield
                self._connection.commit()
            finally:
                self._open = False
                with suppress(psycopg.Error):
                    self._connection.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = " ".join((error.diag.message_primary or str(error)).split()).replace(self._url, self.label)
            cause += "" if cause.endswith((".", "?")) else "."
            raise StoreError(f"The store at {self.label} cannot be used: {cause} {_advice(error)}".strip()) from error
