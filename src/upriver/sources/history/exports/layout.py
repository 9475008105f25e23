"""Where an export keeps each fact about a query."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any

from upriver.model.facets import StatedGap
from upriver.sources.history.exports.cells import Row, as_number, as_whole, texts, with_line_ends
from upriver.sources.history.queries import Query, State

Names = tuple[str, ...]
Strip = Callable[[str], str]

SEQUENCE = "sequence"
"""The column that numbers the pieces of a text."""
LACKS_A_PIECE = "upriver_lacks_a_piece"
"""Only a row that was joined from pieces has this cell."""

_FACTS = (
    *("sql", "id", "session", "transaction", "user", "tool", "database", "schema"),
    *("status", "error_code", "error_message", "bytes", "rows"),
)
_RENAMED = ("time", "id", "session", "user", "database", "schema", "status")
_FAILED = (
    *("fail", "error", "cancel", "abort", "incident", "kill", "time", "exception", "false", "roll"),
    *("denied", "reject", "skip", "stop", "terminat"),
)
_UNFINISHED = (
    *("run", "queue", "pending", "blocked", "planning", "resuming", "returning"),
    *("wait", "start", "dispatch", "finishing", "compiling", "compiled", "executing", "submitted"),
)
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")
_NO_ERROR = frozenset({"0", "0.0", "00000", "-", "ok", "no", "none", "f", "false"})
_FULL_CELL = range(32_750, 32_768)
_CODE = re.compile(r"[A-Z0-9_.]{1,60}")


def truncated(advice: str) -> StatedGap:
    return StatedGap("truncated", f"The history holds only the start of this statement. {advice}")


def _as_it_is(row: Row, query: Query, strip: Strip) -> Query | None:
    return query


@dataclass(frozen=True)
class Layout:
    """Each fact has the names of the columns that may hold it. The first that is filled counts."""

    format: str
    origin: str
    dialect: str | None
    fits: Callable[[Collection[str]], bool]
    sql: Names
    time: Names
    end: Names = ()
    id: Names = ()
    session: Names = ()
    transaction: Names = ()
    user: Names = ()
    tool: Names = ()
    database: Names = ()
    schema: Names = ()
    status: Names = ()
    error_code: Names = ()
    error_message: Names = ()
    bytes: Names = ()
    rows: Names = ()
    others: Names = ()
    """Those that `amend` reads."""
    durations: Mapping[str, float] = field(default_factory=dict)
    """Each with the seconds in its unit."""
    mend_sql: Callable[[str], tuple[str, StatedGap | None]] | None = None
    """Gives the text as it was sent, and says if a part is missing."""
    amend: Callable[[Row, Query, Strip], Query | None] = _as_it_is
    """Adds the vendor's own facts, or leaves the row out. Raises ValueError, with the reason, if it is damaged."""
    has_text: bool = True
    """False where a row tells only what a query touched, which may be nothing."""

    def columns(self) -> set[str]:
        lists = (getattr(self, each.name) for each in fields(self))
        return {name for listed in lists if isinstance(listed, tuple) for name in listed} | set(self.durations)

    def within(self, names: Collection[str]) -> "Layout":
        """The same with only the columns that a file has, so that no row is searched for the others."""
        changes: dict[str, Any] = {
            each.name: tuple(name for name in listed if name in names)
            for each in fields(self)
            if isinstance(listed := getattr(self, each.name), tuple)
        }
        return replace(
            self, durations={name: unit for name, unit in self.durations.items() if name in names}, **changes
        )

    def completed_by(self, other: "Layout", names: Collection[str]) -> "Layout":
        """For each fact that a file has under none of the usual names, those of another layout."""
        lacking = [fact for fact in _RENAMED if not any(name in names for name in getattr(self, fact))]
        changes: dict[str, Any] = {fact: getattr(self, fact) + getattr(other, fact) for fact in lacking}
        return replace(self, **changes)

    @cached_property
    def _places(self) -> list[tuple[str, str]]:
        """Each column with its fact. Of those for one fact, the best comes last."""
        listed = [(name, fact) for fact in _FACTS for name in getattr(self, fact)]
        return [*listed, *((name, name) for name in self.durations)][::-1]

    def query(self, row: Row, time: int, strip: Strip) -> Query | None:
        fact = texts(row, self._places).get
        sql, gap = fact("sql", ""), None
        if self.mend_sql:
            sql, gap = self.mend_sql(sql)
        if LACKS_A_PIECE in row:  # Its length then says nothing.
            gap = truncated("Export the rows of every sequence.") if row[LACKS_A_PIECE] else None
        elif len(sql) in _FULL_CELL:
            gap = gap or truncated("A spreadsheet keeps 32,767 characters of a cell. Ingest the export as it came.")
        sql = with_line_ends(sql)
        session, transaction, id = fact("session"), fact("transaction"), fact("id")
        user, ids = fact("user"), f"{id},{session},{transaction},"
        if "+" in ids or ".0," in ids or (user and user.endswith(".0")):
            id, session, transaction, user = map(_exact, (id, session, transaction, user))
        transaction = None if transaction in ("0", "-1") else transaction
        query = Query(time, strip(sql), session, user, fact("database"), fact("tool"), transaction)
        query.id, query.schema, query.gaps = id, fact("schema"), (gap,) if gap else ()
        query.bytes, query.rows = as_whole(fact("bytes")), as_whole(fact("rows"))
        for name, unit in self.durations.items():
            # Units as small as these come in whole numbers, which settles what `1.234` is.
            if (count := (as_whole if unit < 1 and self.dialect else as_number)(fact(name))) is not None:
                query.seconds = round(count * unit * 1e6) / 1e6
                break
        code, message = fact("error_code"), fact("error_message")
        failed = (code and code.lower() not in _NO_ERROR) or (message and message.lower() not in _NO_ERROR)
        query.state = _state(fact("status"), "FAIL" if failed else "COMPLETE")
        if query.state == "FAIL" and code and _CODE.fullmatch(code):
            query.error = code
        return self.amend(row, query, strip)


def _exact(id: str | None) -> str | None:
    """A spreadsheet rounds a long number to `1.23457E+15`, which then stands for many. pandas adds `.0`."""
    return None if not id or _ROUNDED.fullmatch(id) else re.sub(r"^(-?\d+)\.0$", r"\1", id)


@lru_cache(maxsize=256)
def _state(status: str | None, otherwise: State) -> State:
    word = (status or "").lower()
    return (
        "FAIL" if word.startswith(_FAILED) or word == "f" else "RUNNING" if word.startswith(_UNFINISHED) else otherwise
    )
