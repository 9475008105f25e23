"""All that the store needs of a database, so that its SQL is written once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

Row = tuple[Any, ...]

WIPE_SECONDS = 30

_URL = re.compile(r"postgres(ql)?://", re.IGNORECASE)


class Database(Protocol):
    """Statements mark parameters with `?`. `IN ?` and `FROM ? AS x` (one column, `value`) take a list of ints.

    Failures are raised as `StoreError` when they leave a transaction.
    """

    label: str
    """Where it is, without any password."""
    file: Path | None
    deadline: float
    """The monotonic time after which a turn to write is no longer waited for, and is a `StoreError`."""

    def query(self, sql: str, *parameters: object) -> list[Row]: ...

    def stream(self, sql: str) -> Iterator[Row]:
        """For more rows than fit in memory. Use it inside a transaction, one at a time."""

    def execute(self, sql: str, *parameters: object) -> None: ...

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None: ...

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None: ...

    def create(self, statement: str) -> None:
        """Runs DDL written in SQLite's words."""

    def tables(self) -> set[str]: ...

    def columns(self, table: str) -> list[str]: ...

    def reading(self) -> AbstractContextManager[None]:
        """One consistent snapshot, which no writer waits for. Inside another transaction it is that one."""

    def writing(self, *, is_long: bool = False) -> AbstractContextManager[None]:
        """One durable transaction. Writers take turns. Inside another it is that one.

        Unless it `is_long`, a turn that has stood still for a minute may be ended by a writer that waits for it.
        """

    def deriving(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """The sole right to change the derived graph, which ends with the process. It holds up no reader or writer.

        Without `wait`, it is a `StoreError` if another process has it.
        """

    def pruning(self) -> AbstractContextManager[None]:
        """Likewise the sole right to remove from the log."""

    def refresh_statistics(self) -> None: ...

    def reclaim(self) -> None:
        """Frees the room of deleted rows, holding up no writer for long. Call it outside a transaction."""

    def wipe(self) -> bool:
        """Writes the tables anew, so that deleted rows leave their files. Call it outside a transaction.

        False if it could not, as when a reader that may see those rows does not end within `WIPE_SECONDS`.
        """

    def structural_fault(self) -> str | None:
        """What the database's own check of its pages and indexes finds."""

    def size(self) -> int:
        """Bytes on disk."""

    def close(self) -> None: ...


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def connect(location: str, *, create: bool) -> Database:
    if is_url(location):
        from upriver.store.postgres import Postgres

        return Postgres(location)
    from upriver.store.sqlite import Sqlite

    return Sqlite(location, "create" if create else "open")
