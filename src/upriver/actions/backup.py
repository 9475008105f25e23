"""Copies a whole store to a file, and from such a file into an empty store."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from upriver.model.errors import StoreError, UsageError
from upriver.model.graph import Gap
from upriver.model.items import Progress
from upriver.model.upkeep import Copied
from upriver.store.database import is_url
from upriver.store.migrations import OlderFormatError
from upriver.store.store import Store
from upriver.store.witness import Witness

_JOURNALS = ("-wal", "-journal")
_COMPANIONS = ("", *_JOURNALS, "-shm", "-queue", "-derive", "-prune", "-count", "-draft")
_DRAFTS = ".upriver-backup-"
_ABANDONED_SECONDS = 60


def _file(path: str) -> Path:
    if is_url(path) or path in ("", "-"):
        raise UsageError("A backup is a file. Give its path, like lineage.db, and name the store with --store.")
    return Path(os.path.realpath(Path(path).expanduser()))


def _is_part_of(store: Store, file: Path) -> bool:
    own = [Path(f"{store.file}{ending}") for ending in _COMPANIONS] if store.file else []
    return file in own or (file.exists() and any(other.exists() and file.samefile(other) for other in own))


def _exists(path: str) -> UsageError:
    return UsageError(f"{path} exists already. Name another file, or add --force to replace it.")


def _check_target(store: Store, path: str, file: Path, force: bool) -> None:
    if _is_part_of(store, file):
        raise UsageError(f"{path} belongs to the store itself. Name another file for the backup.")
    if file.exists() and not file.is_file():
        raise UsageError(f"{path} is a folder or a device. Name a file for the backup, like lineage.db.")
    if file.exists() and not force:
        raise _exists(path)
    for ending in _JOURNALS:  # SQLite would apply the old file's journal to the new one.
        if Path(f"{file}{ending}").exists():
            raise UsageError(
                f"{path}{ending} shows that a store there is in use, or was not closed. Name another file."
            )


def _copy(source: Store, target: Store, progress: Progress | None) -> Copied:
    with source.reading():
        source.check()  # Or a damaged copy might replace the last good one.
        waiting, answer = source.work.count(), Copied(source=source.label, target=target.label, as_of=datetime.now(UTC))
        rows = source.copy_to(target, progress and partial(progress, "Copying"))
    answer.events, answer.rows = rows["events"], sum(rows.values())
    if waiting:
        message = "Some of the copy's events are not in its graph yet. The next ingest or server on it finishes them."
        answer.gaps.append(Gap("pending", message))
    return answer


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _publish(draft: Path, file: Path, path: str, force: bool) -> None:
    draft.chmod(0o600)
    _sync(draft, os.O_RDWR)
    if force:
        draft.replace(file)
    else:
        try:
            os.link(draft, file)  # Unlike a rename, it fails if another has taken the name meanwhile.
        except FileExistsError:
            raise _exists(path) from None
        except OSError:  # Not every file system has links.
            draft.rename(file)
    with suppress(OSError):  # Nor can every one sync a folder.
        _sync(file.parent, os.O_RDONLY)


def _remove_abandoned(beside: Path) -> None:
    """The drafts of backups that were killed. One that is at work holds its lock, or is about to take it."""
    from upriver.store.sqlite import is_deriving

    for draft in beside.glob(f"{_DRAFTS}*/draft"):
        with suppress(OSError, StoreError):
            if time.time() - draft.parent.stat().st_mtime > _ABANDONED_SECONDS and not is_deriving(draft):
                shutil.rmtree(draft.parent)


def backup(store: Store, path: str, *, force: bool, progress: Progress | None) -> Copied:
    """The file appears whole or not at all."""
    try:
        file = _file(path)
        _check_target(store, path, file, force)
        _remove_abandoned(file.parent)
        with tempfile.TemporaryDirectory(prefix=_DRAFTS, dir=file.parent) as folder, ExitStack() as held:
            draft = Path(folder, "draft")
            with closing(Store.draft(draft, label=path)) as target:
                held.enter_context(target.deriving())
                with target.writing():
                    answer = _copy(store, target, progress)
            _check_target(store, path, file, force)
            answer.bytes = draft.stat().st_size
            _publish(draft, file, path, force)
            Witness(file, path).forget()  # That of a store which it has replaced.
    except OSError as error:
        raise UsageError(f"The backup cannot be written to {path}: {error.strerror}. Name another place.") from error
    return answer


@contextmanager
def _upgraded(file: Path, path: str) -> Iterator[Store]:
    """A copy, so that the release which wrote a backup can still restore it."""
    with tempfile.TemporaryDirectory(prefix="upriver-restore-") as folder:
        for ending in "", *_JOURNALS:
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{file}{ending}", Path(folder, f"copy{ending}"))
        with closing(Store(str(Path(folder, "copy")), upgrade=True)) as store:
            store.label = path
            yield store


def _open_backup(path: str) -> AbstractContextManager[Store]:
    file = _file(path)
    if not os.path.isfile(file):  # noqa: PTH113 (that raises where it may not look)
        raise UsageError(f"There is no file at {path}. Name one that `upriver backup` wrote.")
    try:
        return closing(Store(path))
    except OlderFormatError:
        return _upgraded(file, path)
    except StoreError as error:
        raise StoreError(f"{path} cannot be restored. For an export, use `upriver ingest`.\n{error}") from error


def restore(location: str, path: str, *, progress: Progress | None) -> Copied:
    """One transaction, so a restore that fails leaves the store empty."""
    with _open_backup(path) as source, closing(Store(location, create=True)) as target:
        if _is_part_of(target, _file(path)):
            raise UsageError(f"{path} is the store itself. Name an empty store with --store.")
        with target.writing(is_long=True):
            if not target.is_empty():
                raise UsageError(
                    f"The store at {target.label} is not empty, and a restore replaces nothing. "
                    "Name a new file or an empty database with --store."
                )
            answer = _copy(source, target, progress)
            target.refresh_statistics()
            answer.bytes = target.size()
    return answer
