"""Folds a statement's doubts about single columns into one for each cause."""

from collections.abc import Iterable

from upriver.sql.query.relations import COLUMNS, Doubt

_MOST_NAMED = 20


def folded(doubts: Iterable[Doubt]) -> dict[Doubt, None]:
    """Each is placed at the first of its columns.

    >>> [doubt.message for doubt in folded(Doubt("kind", f"No {COLUMNS}.", 1, (), (name,)) for name in "aba")]
    ['No columns a, b.']
    """
    causes: dict[Doubt, list[Doubt]] = {}
    for doubt in doubts:
        causes.setdefault(doubt._replace(line=0, columns=()) if COLUMNS in doubt.message else doubt, []).append(doubt)
    return dict.fromkeys(cause if cause in alike else _together(cause, alike) for cause, alike in causes.items())


def _shown(name: str) -> str:
    return name if name.isidentifier() else f'"{name}"'


def _together(cause: Doubt, alike: list[Doubt]) -> Doubt:
    names = tuple(dict.fromkeys(name for doubt in alike for name in doubt.columns))
    listed = ("column " if len(names) == 1 else "columns ") + ", ".join(map(_shown, names[:_MOST_NAMED]))
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    message, line = cause.message.replace(COLUMNS, listed), min(doubt.line for doubt in alike)
    return cause._replace(message=message, line=line, columns=names)
