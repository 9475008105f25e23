"""The store's format, as the numbered steps that build it. A released step is never edited: add the next."""

import secrets
from collections.abc import Callable

from upriver.model.errors import StoreError
from upriver.store.damage import DamageError
from upriver.store.database import Database

# In `events` and `runs` the numbers come first, as PostgreSQL would pad each one that followed a text.
_LOG_AND_GRAPH = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE events (
    id INTEGER PRIMARY KEY, slot INTEGER NOT NULL, time INTEGER NOT NULL, base INTEGER, digest BLOB NOT NULL, body BLOB
);
CREATE INDEX events_by_slot ON events (slot);
CREATE TABLE bases (id INTEGER PRIMARY KEY, stream INTEGER NOT NULL, added INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX bases_by_stream ON bases (stream, added);
CREATE TABLE settings (event INTEGER PRIMARY KEY, time INTEGER NOT NULL, tie INTEGER NOT NULL, body BLOB NOT NULL);

CREATE TABLE claims (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE shapes (
    id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, source INTEGER, member TEXT, added INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX shapes_by_age ON shapes (added);
CREATE INDEX shapes_by_unit ON shapes (unit);
CREATE INDEX shapes_by_source ON shapes (source) WHERE source IS NOT NULL;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, env TEXT NOT NULL, namespace TEXT, name TEXT NOT NULL
);
CREATE TABLE runs (
    id INTEGER NOT NULL, shape INTEGER NOT NULL, started INTEGER NOT NULL, ended INTEGER, seen INTEGER NOT NULL,
    outcome INTEGER NOT NULL, tie INTEGER NOT NULL, month INTEGER, env TEXT NOT NULL, evidence TEXT NOT NULL,
    events BLOB NOT NULL, body BLOB NOT NULL
);
CREATE INDEX runs_by_id ON runs (id);
CREATE INDEX runs_by_shape ON runs (shape, started, month);
CREATE INDEX runs_by_time ON runs (env, evidence, seen);
CREATE TABLE tallies (
    event INTEGER PRIMARY KEY, shape INTEGER NOT NULL, env TEXT NOT NULL, evidence TEXT NOT NULL, job BLOB NOT NULL,
    refolded INTEGER NOT NULL, size INTEGER NOT NULL, until INTEGER NOT NULL
);
CREATE INDEX tallies_by_shape ON tallies (shape);
CREATE INDEX tallies_by_time ON tallies (until);
CREATE INDEX tallies_refolded ON tallies (env) WHERE refolded = 1;
CREATE TABLE ticks (
    shape INTEGER NOT NULL, started INTEGER NOT NULL, run INTEGER NOT NULL, ended INTEGER NOT NULL,
    outcome INTEGER NOT NULL, state INTEGER NOT NULL, hidden INTEGER NOT NULL, queries BLOB NOT NULL,
    PRIMARY KEY (shape, started, run)
) WITHOUT ROWID;
CREATE INDEX ticks_by_run ON ticks (run);
CREATE TABLE queries (query INTEGER NOT NULL, run INTEGER NOT NULL, PRIMARY KEY (query, run)) WITHOUT ROWID;
CREATE TABLE rosters (id INTEGER PRIMARY KEY, source INTEGER NOT NULL, time INTEGER NOT NULL, claim INTEGER NOT NULL);
CREATE INDEX rosters_by_source ON rosters (source);

CREATE TABLE windows (id INTEGER PRIMARY KEY, env TEXT NOT NULL, body BLOB NOT NULL);

CREATE TABLE journal (
    id INTEGER PRIMARY KEY, env TEXT NOT NULL, kind TEXT NOT NULL, time INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX journal_by_kind ON journal (kind, time);

CREATE TABLE watches (env TEXT PRIMARY KEY, version INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, place INTEGER NOT NULL, state TEXT NOT NULL, created INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX outbox_by_state ON outbox (state, place);

CREATE TABLE tokens (digest BLOB PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE work (
    stage INTEGER NOT NULL, id INTEGER NOT NULL, stamp INTEGER NOT NULL, since INTEGER NOT NULL, PRIMARY KEY (stage, id)
) WITHOUT ROWID;
CREATE TABLE steady (unit INTEGER PRIMARY KEY, shape INTEGER NOT NULL, horizon INTEGER NOT NULL);
CREATE TABLE analyses (id INTEGER PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE routines (id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, leaf INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX routines_by_unit ON routines (unit);
CREATE INDEX routines_by_leaf ON routines (leaf);
CREATE TABLE mentions (id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, leaf INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX mentions_by_unit ON mentions (unit);
CREATE INDEX mentions_by_leaf ON mentions (leaf);
CREATE TABLE members (name INTEGER PRIMARY KEY, leaf INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX members_by_leaf ON members (leaf);
CREATE TABLE assets (id INTEGER PRIMARY KEY, leaf INTEGER NOT NULL, env TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX assets_by_leaf ON assets (leaf);
CREATE TABLE spellings (asset INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE words (word INTEGER NOT NULL, asset INTEGER NOT NULL, PRIMARY KEY (word, asset)) WITHOUT ROWID;
CREATE INDEX words_by_asset ON words (asset);

CREATE TABLE spans (
    id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, target INTEGER NOT NULL, since INTEGER NOT NULL,
    until INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX spans_by_unit ON spans (unit);
CREATE INDEX spans_by_target ON spans (target, until, since);
CREATE TABLE feeds (source INTEGER NOT NULL, span INTEGER NOT NULL, PRIMARY KEY (source, span)) WITHOUT ROWID;
CREATE TABLE flows (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, asset INTEGER NOT NULL, kind INTEGER NOT NULL, tags INTEGER,
    body BLOB NOT NULL
);
CREATE INDEX notes_by_unit ON notes (unit);
CREATE INDEX notes_by_tags ON notes (tags) WHERE tags IS NOT NULL;
CREATE INDEX notes_by_asset ON notes (kind, asset);
CREATE TABLE gaps (
    id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, asset INTEGER NOT NULL, since INTEGER NOT NULL,
    until INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX gaps_by_unit ON gaps (unit);
CREATE INDEX gaps_by_asset ON gaps (asset, until);

CREATE TABLE job_notes (id INTEGER PRIMARY KEY, unit INTEGER NOT NULL, job INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX job_notes_by_unit ON job_notes (unit);
CREATE INDEX job_notes_by_job ON job_notes (job);
CREATE TABLE cards (
    slot INTEGER PRIMARY KEY, id INTEGER NOT NULL, env TEXT NOT NULL, changed INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX cards_by_id ON cards (id);
CREATE INDEX cards_by_change ON cards (env, changed);
CREATE TABLE ranks (block INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE postings (
    label BLOB NOT NULL, block INTEGER NOT NULL, size INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (label, block)
) WITHOUT ROWID
"""


def _create_log_and_graph(db: Database) -> None:
    for statement in _LOG_AND_GRAPH.split(";"):
        db.create(statement)
    db.insert("meta", ("name", "value"), [("product", "upriver"), ("format", "0"), ("salt", secrets.token_hex(16))])


MIGRATIONS: list[Callable[[Database], None]] = [_create_log_and_graph]
"""Step n, counted from 1, turns format n - 1 into format n."""


class OlderFormatError(StoreError):
    """The store needs an upgrade that was not asked for."""


def migrate(db: Database, *, create: bool, upgrade: bool) -> None:
    """Brings the store to this release's format, in one transaction.

    An upgrade shuts out every older upriver that shares the store, so it is never made in passing.
    """
    with db.reading():
        found = _format(db)
    if found == len(MIGRATIONS):
        return
    if found == 0 and not create:
        raise StoreError(f"There is no store at {db.label}. Make one with `upriver ingest PATH`.")
    if found and not upgrade:
        raise _older(db, found)
    with db.writing(is_long=True):
        for step in MIGRATIONS[_format(db) :]:  # Another process may have got here first.
            step(db)
        db.execute("UPDATE meta SET value = ? WHERE name = 'format'", str(len(MIGRATIONS)))


def check_format(db: Database) -> None:
    """For each transaction: a newer upriver may have upgraded the store since this one opened it."""
    rows = db.query("SELECT value FROM meta WHERE name = 'format'")
    if (found := _number(db, rows[0][0] if rows else None)) < len(MIGRATIONS):
        raise _older(db, found)


def _older(db: Database, found: int) -> OlderFormatError:
    return OlderFormatError(
        f"The store at {db.label} has format {found}, and this upriver needs format {len(MIGRATIONS)}. "
        "`upriver rebuild` or `upriver serve` upgrades it, after which older releases refuse it. It was not changed."
    )


def _format(db: Database) -> int:
    tables = db.tables()
    if not tables:
        return 0
    meta: dict[str, str] = (
        dict(db.query("SELECT name, value FROM meta")) if {"meta", "events", "bases"} <= tables else {}
    )
    if meta.get("product") != "upriver":
        raise StoreError(f"{db.label} holds tables, but is not an upriver store. Name another with --store.")
    return _number(db, meta.get("format"))


def _number(db: Database, text: object) -> int:
    if not (isinstance(text, str) and text.isdecimal()):
        raise DamageError(db.label, "its format cannot be read", may_be_derived=False)
    if (found := int(text)) > len(MIGRATIONS):
        raise StoreError(
            f"The store at {db.label} has format {found}, from a newer upriver; this one reads up to format "
            f"{len(MIGRATIONS)}. Upgrade upriver. The store was not changed."
        )
    return found
