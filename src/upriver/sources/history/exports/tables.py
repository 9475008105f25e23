"""Reads a table from CSV, JSON Lines, a JSON array or Parquet."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import islice

from upriver.model.items import Problem
from upriver.sources.delimited import column_name, find_header, read_cells
from upriver.sources.files import InputFile
from upriver.sources.history.exports import parquet
from upriver.sources.history.exports.cells import Row
from upriver.sources.history.exports.layout import SEQUENCE
from upriver.sources.json_stream import split_objects
from upriver.sources.json_values import decode

Fits = Callable[[Collection[str]], bool]

EMPTY_EXPORT = "an export without statements"

_OPENS_AS_JSON = re.compile(rb'[\s\[]*\{\s*"')
_SIGN = re.compile(rb'"[\w ]*(?:query|sql|statement|_objects_|sequence|argument)[\w ]*"\s*:', re.IGNORECASE)
_SAMPLE = 50
_ENVELOPES = frozenset({"data", "rows", "results", "records", "queries", "res", "items", "QueryExecutions"})
_MOST_ENVELOPE_FIELDS = 6


def column_names(file: InputFile, fits: Fits) -> Collection[str] | None:
    """The names of the columns, if the file is a table in which they fit."""
    if parquet.is_parquet(file):
        names: Collection[str] = [column_name(name) for name in parquet.column_names(file)]
    elif _is_json(file):
        names = {column_name(key) for row in _first_objects(file) for key in _flat(row)}  # It may leave out a null.
    else:
        header = find_header(file, fits)
        return header.names if header else None
    return names if fits(names) else None


def read_table(file: InputFile, wanted: Collection[str], fits: Fits) -> Iterator[tuple[int, Row] | Problem]:
    """The rows with their lines, and with only the columns that are wanted. Raises InputError."""
    if parquet.is_parquet(file):
        names = {name: column_name(name) for name in parquet.column_names(file) if column_name(name) in wanted}
        return enumerate(parquet.read_rows(file, names), 1)
    return _json_rows(file, wanted) if _is_json(file) else _delimited_rows(file, wanted, fits)


def has_fixed_columns(file: InputFile) -> bool:
    """In JSON, a later row may have a key that the first ones leave out."""
    return not _is_json(file)


def _is_json(file: InputFile) -> bool:
    """A file that was cut at its start has whole rows from its second line on."""
    return bool(_OPENS_AS_JSON.match(file.head) or re.match(rb'[^\n]*\}\n\{"', file.head))


def _first_objects(file: InputFile) -> list[Row]:
    if not _SIGN.search(file.head):
        return []
    bodies = [piece.body for piece in islice(split_objects([file.head]), _SAMPLE) if not piece.fault]
    if not bodies:  # A single row may be longer than the head.
        bodies = [piece.body for piece in islice(split_objects(file.again().chunks()), 2) if not piece.fault]
    return [row for body in bodies for row in _unwrapped(decode(body), file)]


def _unwrapped(value: Row, file: InputFile) -> list[Row]:
    """An API's answer has its rows in a field. In a folder, that could as well be any tool's saved queries."""
    if file.named and len(value) <= _MOST_ENVELOPE_FIELDS:
        for key in _ENVELOPES.intersection(value):
            if isinstance(rows := value[key], list):
                return [row for row in rows if isinstance(row, dict)]
    return [value]


def _flat(row: Row) -> Row:
    """The fields of an object within a row are columns too, as in `status.state`."""
    if dict not in map(type, row.values()):
        return row
    inner = ((key, value) for key, value in row.items() if isinstance(value, dict))
    return row | {f"{key}.{name}": cell for key, value in inner for name, cell in value.items()}


def _json_rows(file: InputFile, wanted: Collection[str]) -> Iterator[tuple[int, Row] | Problem]:
    @lru_cache(maxsize=256)
    def chosen(keys: tuple[str, ...]) -> list[tuple[str, str]]:
        return [(key, name) for key in keys if (name := column_name(key)) in wanted]

    for line, body, fault in split_objects(file.chunks()):
        if fault:
            yield Problem(file.label, line, fault)
        else:
            for row in map(_flat, _unwrapped(decode(body), file)):
                yield line, {name: row[key] for key, name in chosen(tuple(row))}


def _delimited_rows(file: InputFile, wanted: Collection[str], fits: Fits) -> Iterator[tuple[int, Row] | Problem]:
    header = find_header(file, fits)
    assert header is not None
    places = [(name, header.names.index(name)) for name in dict.fromkeys(header.names) if name in wanted]
    for found in read_cells(file, header._replace(keeps_spaces=SEQUENCE in header.names)):
        yield found if isinstance(found, Problem) else (found[0], {name: found[1][at] for name, at in places})
