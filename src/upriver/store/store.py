"""One open store: the door to its parts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from upriver.model.facets import GraphSettings
from upriver.model.records import Routine
from upriver.store.assets import Assets
from upriver.store.blobs import Blobs
from upriver.store.bodies import DamagedRow
from upriver.store.copying import copy_tables, is_empty
from upriver.store.damage import DamageError, damaged_table, find_damage
from upriver.store.database import Database
from upriver.store.edges import Edges
from upriver.store.journal import Journal
from upriver.store.migrations import check_format
from upriver.store.opening import open_database
from upriver.store.owned import Owned
from upriver.store.runs import Runs
from upriver.store.tables import DERIVED
from upriver.store.ticks import Ticks
from upriver.store.witness import Witness, state_of
from upriver.store.work import Work

if TYPE_CHECKING:
    from upriver.store.aging import Aging
    from upriver.store.log import Log
    from upriver.store.outbox import Outbox
    from upriver.store.search import SearchIndex
    from upriver.store.tokens import TokenTable


class Store:
    """Its parts are used inside `reading()` or `writing()`, by one thread at a time."""

    def __init__(
        self, location: str | Database, *, create: bool = False, upgrade: bool = False, searchable: bool = True
    ) -> None:
        """Only a throwaway store can do without the search index, which nothing but a rebuild would make up for."""
        self.searchable = searchable
        self._db = db = open_database(location, create=create, upgrade=upgrade)
        is_kept = searchable and isinstance(location, str)
        self._witness = Witness(db.file, db.label) if db.file and is_kept else None
        self._inside = [False]
        """Whether a transaction is open. Copies of this object share it."""
        self.label, self.file = db.label, db.file
        self.deriving, self.pruning, self.reclaim = db.deriving, db.pruning, db.reclaim
        self.size, self.refresh_statistics, self.close = db.size, db.refresh_statistics, db.close
        self.runs, self.assets, self.edges, self.work = Runs(db), Assets(db), Edges(db), Work(db)
        self.routines = Owned(db, "routines", Routine, ("unit", "leaf"), lambda routine: (routine.unit, routine.leaf))
        self.journal, self.ticks = Journal(db), Ticks(db)
        self.claims, self.analyses = Blobs(db, "claims"), Blobs(db, "analyses")

    @classmethod
    def draft(cls, path: Path, *, label: str) -> Self:
        """A new SQLite store that is quick to fill, and worthless unless that succeeds."""
        from upriver.store.sqlite import Sqlite

        db = Sqlite(str(path), "create")
        db.label = label
        db.skip_journal()
        return cls(db, create=True)

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction(write=False)

    def writing(self, *, is_long: bool = False) -> AbstractContextManager[None]:
        """One that `is_long` grows with the store, and is never taken to have hung."""
        return self._transaction(write=True, is_long=is_long)

    @contextmanager
    def waiting_until(self, deadline: float) -> Iterator[None]:
        """Inside it, a turn to write that has not come by that monotonic time is a `StoreError`."""
        before, self._db.deadline = self._db.deadline, deadline
        try:
            yield
        finally:
            self._db.deadline = before

    @contextmanager
    def _transaction(self, *, write: bool, is_long: bool = False) -> Iterator[None]:
        if self._inside[0]:
            yield
            return
        db, witness = self._db, self._witness if write else None
        try:
            with db.writing(is_long=is_long) if write else db.reading():
                self._inside[0] = True
                check_format(db)
                yield
                state = witness and state_of(db)
        except DamagedRow as error:
            raise DamageError(self.label, str(error)) from None
        finally:
            self._inside[0] = False
        if witness and state:
            witness.note(state)

    @contextmanager
    def suspecting_damage(self) -> Iterator[None]:
        """A row that has lost its key fails no checksum. It fails whatever looks for it, which looks like a bug."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, AssertionError, OverflowError) as error:
            if cause := self.damage():
                raise DamageError(self.label, cause) from error
            raise

    def damage(self) -> str | None:
        """The first that is found, outside the log's bodies. It reads the whole store."""
        return find_damage(self._db)

    def check(self) -> None:
        """Raises if anything is damaged. It reads the whole store."""
        for _ in self.log.scan():
            pass
        if cause := self.damage():
            raise DamageError(self.label, cause)

    def check_originals(self) -> None:
        """Raises if the tokens or the alerts are damaged, which nothing can derive again."""
        if cause := damaged_table(self._db, derived=False):
            raise DamageError(self.label, cause, may_be_derived=False)

    def mend_file(self, fill: Callable[["Store"], object]) -> None:
        """If a SQLite file's pages or indexes are damaged, writes it anew. `fill` derives what the log gives."""
        if self.file:
            from upriver.store.mending import mend_file

            mend_file(self._db, lambda draft: fill(Store(draft)))

    @cached_property
    def log(self) -> "Log":
        from upriver.store.log import Log

        return Log(self._db)

    @cached_property
    def aging(self) -> "Aging":
        from upriver.store.aging import Aging

        return Aging(self._db)

    @cached_property
    def outbox(self) -> "Outbox":
        from upriver.store.outbox import Outbox

        return Outbox(self._db)

    @cached_property
    def search(self) -> "SearchIndex":
        from upriver.store.search import SearchIndex

        return SearchIndex(self._db)

    @cached_property
    def tokens(self) -> "TokenTable":
        from upriver.store.tokens import TokenTable

        return TokenTable(self._db)

    def meta(self, name: str) -> str | None:
        rows = self._db.query("SELECT value FROM meta WHERE name = ?", name)
        return rows[0][0] if rows else None

    def set_meta(self, name: str, value: str) -> None:
        self._db.execute("DELETE FROM meta WHERE name = ?", name)
        self._db.insert("meta", ("name", "value"), [(name, value)])

    def applied_settings(self) -> GraphSettings:
        """Those that the graph was derived under."""
        try:
            return msgspec.json.decode(self.meta("settings") or "{}", type=GraphSettings)
        except msgspec.DecodeError:
            raise DamageError(self.label, "its settings cannot be read") from None

    def apply_settings(self, settings: GraphSettings) -> None:
        self.set_meta("settings", msgspec.json.encode(settings).decode())

    def horizon(self) -> int | None:
        """The latest time before which a prune took runs for old."""
        return int(time) if (time := self.meta("horizon")) else None

    def move_horizon(self, time: int) -> None:
        self.set_meta("horizon", str(max(time, self.horizon() or time)))

    def is_empty(self) -> bool:
        return is_empty(self._db)

    def copy_to(self, target: "Store", progress: Callable[[int, int], None] | None = None) -> dict[str, int]:
        """Gives each table's number of rows."""
        return copy_tables(self._db, target._db, progress)

    def clear_derived(self) -> None:
        """Leaves only the log. Not TRUNCATE, which would empty the tables for readers of the old snapshot too."""
        for table in DERIVED:
            self._db.execute(f"DELETE FROM {table}")
