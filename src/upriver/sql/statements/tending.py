"""Tells the statements that only look after tables, and give them no rows."""

from upriver.sql.dialects import words
from upriver.sql.text.lexer import Cursor
from upriver.sql.text.routines import object_kind

_VERBS = words(
    "ANALYZE ANALYSE VACUUM OPTIMIZE REINDEX CLUSTER GRANT REVOKE COMMENT BEGIN START COMMIT END LOCK SET RESET USE"
)
_BRINGING_ROWS = words("PARTITION PARTITIONS SUBPARTITION ATTACH REFRESH LOCATION")


def may_only_tend(cursor: Cursor) -> bool:
    """By its first words. It may still turn out to read or write a table, as `ALTER TABLE … SWAP` does."""
    verb = cursor.key
    if verb not in ("CREATE", "ALTER", "DROP"):
        return not verb or verb in _VERBS or (verb, cursor.peek().key) == ("UPDATE", "STATISTICS")
    kind, modifiers = object_kind(cursor)
    if (verb, kind) == ("ALTER", "TABLE"):
        cursor.until(_BRINGING_ROWS)
        return cursor.key not in _BRINGING_ROWS or cursor.peek().key == "BY"
    return kind in ("INDEX", "STATISTICS") or ((verb, kind) == ("CREATE", "TABLE") and "IF" in modifiers)
