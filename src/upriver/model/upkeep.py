"""What a prune, a backup and a restore have done."""

from datetime import datetime

from upriver.model.graph import Answer


class Pruned(Answer, kw_only=True):
    """In a dry run, what a prune would do."""

    store: str
    before: datetime
    """What ended before this time was old."""
    dry_run: bool = False
    runs: int = 0
    """Those removed, with each attempt counted. A write in query history is a run."""
    declarations: int = 0
    read_days: int = 0
    """Each is one query's reads on one day."""
    events: int = 0
    """Those whose bodies were removed. Their digests stay."""
    kept: dict[str, int] = {}
    """The old runs, declarations and days that stay, by reason: `changes`, `latest`, `unfinished` or `other`."""
    recent: int = 0
    """Those that stay because they are not old."""
    removed_bytes: int = 0
    """The stored size of the bodies and of the runs' detail."""
    bytes_before: int = 0
    bytes_after: int = 0
    """Bytes on disk. PostgreSQL keeps most of the space, for new rows."""


class Copied(Answer, kw_only=True):
    """`as_of` is the moment of the snapshot, or of the restore."""

    source: str
    target: str
    events: int = 0
    """Pruned ones too."""
    rows: int = 0
    bytes: int = 0
    """The target's, on disk."""
