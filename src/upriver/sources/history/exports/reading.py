"""Recognises an export, and replays the rows of those that belong together in the order of time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from upriver.model.errors import InputError
from upriver.model.items import Item, Problem, ReadOptions, Skipped
from upriver.model.names import platform_of
from upriver.model.times import to_micros
from upriver.sources.files import InputFile
from upriver.sources.history.clock import Clock
from upriver.sources.history.events import Events
from upriver.sources.history.exports import bigquery, databricks, generic, mysql, redshift, snowflake
from upriver.sources.history.exports.cells import Row, text
from upriver.sources.history.exports.layout import SEQUENCE, Layout, Strip
from upriver.sources.history.exports.pieces import joined
from upriver.sources.history.exports.tables import EMPTY_EXPORT, column_names, has_fixed_columns, read_table
from upriver.sources.history.ordering import in_order, with_start
from upriver.sources.history.queries import Origin, Query
from upriver.sources.history.replay.sessions import replay
from upriver.sources.history.replay.statements import WITHOUT_SCHEMAS, Kind, statements_of
from upriver.sql.detect import likely_dialects
from upriver.sql.dialects import DIALECTS, Dialect, find_dialect
from upriver.sql.strip import Stripper

_VENDORS = (
    snowflake.ACCESS_HISTORY,
    snowflake.QUERY_HISTORY,
    bigquery.JOBS,
    databricks.QUERY_HISTORY,
    redshift.SYS_QUERY_TEXT,
    redshift.STL_TEXT,
    redshift.QUERY_HISTORY,
    redshift.STL_QUERY,
    mysql.GENERAL_LOG,
)
_NO_STATEMENTS = (
    "holds no statements: its rows have no text, or only the server's own business; check the export's filter"
)
_SAMPLE = 200


class Export(NamedTuple):
    file: InputFile
    layout: Layout


def _fits(names: Collection[str]) -> bool:
    return any(layout.fits(names) for layout in (*_VENDORS, generic.ANY_TABLE))


def recognise(file: InputFile) -> Export | None:
    names = column_names(file, _fits)
    if names is None:
        return None
    vendor = next((layout for layout in _VENDORS if layout.fits(names)), None)
    plain = generic.layout_for(names)
    if vendor is None:
        return Export(file, plain) if _holds_sql(Export(file, plain)) else None
    return Export(file, vendor.completed_by(plain, names))


def _holds_sql(export: Export) -> bool:
    """A column called `query` may just as well hold what people searched for."""
    try:
        rows = list(islice(_preview(export), _SAMPLE))
    except InputError:
        return export.file.named
    starts = [row for row in rows if text(row, (SEQUENCE,)) == "0"] or rows  # A later piece begins anywhere.
    texts = [sql for row in starts if (sql := text(row, export.layout.sql))]
    if not texts and any(isinstance(row.get(name), dict | list) for row in rows for name in export.layout.sql):
        return False
    kinds = [statement.kind for sql in texts for statement in statements_of(sql[:2000], DIALECTS["postgres"])[:1]]
    known = [kind for kind in kinds if kind is not Kind.UNKNOWN]
    if export.file.named:
        return bool(known) or not kinds
    return len(known) * 2 > max(len(kinds), 0 if export.layout.time else 2) and any(
        kind is not Kind.NOTHING for kind in known
    )


def _preview(export: Export) -> Iterator[Row]:
    """The rows, without using the file up. Of a pipe, only the first can be had."""
    rows = read_table(export.file.again(), {*export.layout.columns(), SEQUENCE}, _fits)
    return (found[1] for found in rows if not isinstance(found, Problem))


def dialect_of(export: Export, options: ReadOptions) -> str | None:
    """`--dialect` may be meant for the SQL files of the same call, so a vendor's own dialect comes first."""
    return export.layout.dialect or options.dialect or platform_of(options.namespace).dialect


def read_exports(exports: Sequence[Export], env: str, options: ReadOptions) -> Iterator[Item]:
    """Snowflake's two views are read as one, under the name of the one that has the text."""
    stated = dialect_of(exports[0], options)
    dialect = find_dialect(stated) or _likely_dialect(exports[0])
    events = Events(Origin(max(export.layout.origin for export in exports), stated, env), options)
    strip = Stripper(dialect).strip
    if stated and dialect.name in WITHOUT_SCHEMAS:
        exports = [Export(file, generic.without_schemas(layout)) for file, layout in exports]
    notes: list[Problem | Skipped] = []
    start, queries = with_start(in_order(_queries(export, strip, events, options, notes) for export in exports))
    yield from replay(queries, start, dialect, events, options.past)
    yield from notes


def _likely_dialect(export: Export) -> Dialect:
    """Only for telling values from names, and for the rules of transactions: the engine makes its own choice."""
    texts = []
    with suppress(InputError):
        texts = [text(row, export.layout.sql) or "" for row in islice(_preview(export), _SAMPLE)]
    return likely_dialects(";\n".join(sql[:5000] for sql in texts))[0]


def _queries(
    export: Export, strip: Strip, events: Events, options: ReadOptions, notes: list[Problem | Skipped]
) -> Iterator[Query | Problem]:
    """If nothing comes of the file, `notes` gets the reason."""
    has_rows = has_told = False
    for found in _read(export, strip, events, options):
        has_rows = True
        if found is not None:
            has_told = has_told or isinstance(found, Problem) or any((found.text, found.inputs, found.outputs))
            yield found
    if has_rows and not has_told and export.file.named and export.layout.has_text:
        notes.append(Problem(export.file.label, None, _NO_STATEMENTS))
    elif not has_told:
        notes.append(Skipped(export.file.label, EMPTY_EXPORT))


def _read(export: Export, strip: Strip, events: Events, options: ReadOptions) -> Iterator[Query | Problem | None]:
    """None stands for a row that the layout leaves out."""
    file, layout = export
    label, names = file.label, column_names(file, _fits) or ()
    dated = any(name in names for name in layout.time)
    if has_fixed_columns(file):
        layout = layout.within(names)
    if not dated:
        events.is_log = False
    clock = Clock(options.timezone, lambda: (row.get(name) for row in _preview(export) for name in layout.time))
    undated = to_micros(options.at or options.now)
    try:
        rows = read_table(file, {*layout.columns(), SEQUENCE}, _fits)
        if SEQUENCE in names and layout.sql:
            rows = joined(rows, layout, label, (lambda row: _time(row, layout.time, clock)) if dated else None)
        for found in rows:
            if isinstance(found, Problem):
                yield found
                continue
            line, row = found
            try:
                undated += 1
                query = layout.query(row, _time(row, layout.time, clock) if dated else undated - 1, strip)
            except ValueError as error:
                yield Problem(label, line, f"the row is left out, since {error}; mend it, or export it again")
                continue
            if query is not None:
                query.path, query.line, query.calls = label, line, None if dated else 1
                if query.seconds is None and dated and layout.end:
                    query.seconds = _seconds_until(row, layout.end, clock, query.time)
            yield query
    except InputError as error:
        yield Problem(label, None, str(error))


def _time(row: Row, names: tuple[str, ...], clock: Clock) -> int:
    for name in names:
        if (value := row.get(name)) is not None and value != "":
            try:
                return clock.read(value)
            except ValueError:  # The cell is not quoted, since a row that has slipped may have SQL there.
                raise ValueError(f"its {name} is no time that can be read") from None
    raise ValueError("it has no time")


def _seconds_until(row: Row, names: tuple[str, ...], clock: Clock, start: int) -> float | None:
    try:
        return max(0, _time(row, names, clock) - start) / 1e6
    except ValueError:
        return None
