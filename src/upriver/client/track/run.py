"""A run as its job sees it, with the methods by which the job says what it reads and writes."""

import operator
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from upriver.client.track.databases import Database, database_of
from upriver.client.track.datasets import Shape, dataset_named, shape_of
from upriver.client.track.faults import log
from upriver.client.track.session import OTHER_PROCESS, Session
from upriver.client.track.statements import statements_in
from upriver.model.errors import UsageError
from upriver.model.graph import Ref

if TYPE_CHECKING:
    from upriver.client.track.ledger import Ledger, Use

P = ParamSpec("P")
Dataset = str | os.PathLike[str]
Lineage = Mapping[str, str | Iterable[str]]


def _harmless(method: Callable[Concatenate["TrackedRun", P], None]) -> Callable[Concatenate["TrackedRun", P], None]:
    @wraps(method)
    def call(run: "TrackedRun", /, *arguments: P.args, **keywords: P.kwargs) -> None:
        session, caller = run._session, sys._getframe(1)
        if session is None or session.is_inherited():
            return
        place = f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"
        if session.ended:
            log.warning("upriver left out run.%s() at %s, since the run has ended.", method.__name__, place)
            return
        with session.noting(f"record run.{method.__name__}()", place), session.ledger.lock:
            try:
                method(run, *arguments, **keywords)
            except TypeError as error:
                is_the_call = error.__traceback__ and error.__traceback__.tb_next is None
                raise UsageError(f"{error}." if is_the_call else "An argument is of the wrong type.") from None

    return call


def _texts(given: object, what: str) -> list[str]:
    texts = [given] if isinstance(given, str | os.PathLike) else list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(text, str | os.PathLike) and os.fspath(text) for text in texts):
        raise UsageError(f"{what} is a name or a list of names.")
    return [os.fspath(text) for text in texts if text]


def _lineage(columns: object) -> dict[str, list[str]]:
    if not isinstance(columns, Mapping):
        raise UsageError('`columns` maps each column to its sources, like {"ltv": ["orders.total"]}.')
    return {str(name): _texts(sources, f"The source of {name}") for name, sources in columns.items()}


def _partitions(partition: object) -> list[str]:
    if isinstance(partition, Mapping):
        return ["/".join(f"{key}={value}" for key, value in partition.items())]
    if isinstance(partition, list | tuple | set):
        return [text for each in partition for text in _partitions(each)]
    return [] if partition is None else [str(partition)]


class TrackedRun:
    """No method raises. A wrong argument gives a warning, and a gap in the graph."""

    def __init__(self, session: Session | None) -> None:
        self._session = session

    def __repr__(self) -> str:
        return f"<run {self.id} of {self._session.heading.name.job.name}>" if self._session else "<no run>"

    def __deepcopy__(self, _: object) -> "TrackedRun":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        """What another process tells its copy does not come back."""
        if self._session:
            self._session.ledger.gap(OTHER_PROCESS.kind, OTHER_PROCESS.message)
        return TrackedRun, (None,)

    @property
    def id(self) -> str | None:
        """None where nothing is being tracked."""
        return self._session.heading.name.id if self._session else None

    @property
    def _ledger(self) -> "Ledger":
        assert self._session is not None
        return self._session.ledger

    def _state(self, ref: Ref, written: bool) -> "Use":
        use = self._ledger.use(ref, written=written, stated=True)
        use.stated, use.quiet = True, False
        use.add(ref, Shape())
        return use

    def _describe(self, use: "Use", ref: Ref, data: object, rows: int | None, partition: object) -> None:
        use.partitions |= dict.fromkeys(_partitions(partition))
        if rows is not None and (not hasattr(rows, "__index__") or operator.index(rows) < -1):
            raise UsageError("`rows` is a count.")
        shape = shape_of(data)
        count = shape.rows if rows is None else operator.index(rows)
        if use.seen and count is not None:  # It was captured too, and must not count twice.
            use.rows[ref], count = (None, count) if rows is not None else (use.rows.get(ref) or count, None)
        use.add(ref, Shape(shape.columns, None if count == -1 else count))  # A driver's -1 means unknown.

    @_harmless
    def read(self, asset: Dataset, data: Any = None, *, rows: int | None = None, partition: object = None) -> None:
        """The job reads a table or a file. `data` is the dataframe that it got, or the names of its columns."""
        self._describe(self._state(ref := dataset_named(asset), False), ref, data, rows, partition)

    @_harmless
    def write(
        self,
        asset: Dataset,
        data: Any = None,
        *,
        rows: int | None = None,
        partition: object = None,
        columns: Lineage | None = None,
        inputs: Iterable[Dataset] | None = None,
    ) -> None:
        """The job writes a table or a file. `columns` gives columns' sources, and `inputs` all that feeds it."""
        use = self._state(ref := dataset_named(asset), True)
        self._describe(use, ref, data, rows, partition)
        if inputs is not None:
            use.inputs = list(dict.fromkeys([*(use.inputs or ()), *_texts(inputs, "`inputs`")]))
        use.lineage |= {} if columns is None else _lineage(columns)

    @_harmless
    def sql(self, text: str, data: Any = None, *, database: Any = None, dialect: str | None = None) -> None:
        """The job ran SQL that is not captured. `database` is its URL, engine or connection, and `data` its result."""
        if not isinstance(text, str):
            raise UsageError(f"SQL is text, not a {type(text).__name__}.")
        ledger, shape = self._ledger, shape_of(data)
        try:
            place = (None if database is None else database_of(database)) or Database()
        except ValueError:
            raise UsageError("`database` is a URL like postgresql://host/shop, an engine or a connection.") from None
        place = place._replace(dialect=str(dialect)) if dialect else place
        statements = [each for each in statements_in(text, place.dialect) if each.kind not in ("noise", "end")]
        for statement in statements:
            if statement.kind in ("path", "use"):
                place = (place.searching if statement.kind == "path" else place.using)(statement.setting)
            elif statement.kind == "select":
                ledger.selected(place, statement, shape if statement is statements[-1] else Shape())
            else:
                ledger.ran(place, statement, None, ledger.tick())

    @_harmless
    def model(self, name: str, *, version: object = None, features: Any = None) -> None:
        """The job trains a model. `features` is a dataframe, a list of columns, or a mapping to each one's sources."""
        if not isinstance(name, str) or not name.strip():
            raise UsageError("A model's name is text.")
        use = self._state(ref := Ref("model", name.strip()), True)
        use.version, use.replaces = None if version is None else str(version), True
        if isinstance(features, Mapping):
            use.lineage |= (stated := _lineage(features))
            use.add(ref, Shape(tuple(stated)))
        elif hasattr(type(features), "columns"):
            use.add(ref, shape_of(features, index=False))
        elif features is not None:
            known = {column for read in self._ledger.reads.values() for column in read.columns or ()}
            for text in _texts(features, "`features`"):
                column = text if text in known else text.rpartition(".")[2]
                column = text if column != text and use.lineage.get(column, [text]) != [text] else column
                use.add(ref, Shape((column,)))
                use.lineage |= {column: [text]} if "." in text and text not in known else {}

    def end(self, error: BaseException | None = None) -> None:
        """Ends a run that `start()` began: as a success, or as failed by that error."""
        if self._session:
            self._session.end(error if isinstance(error, BaseException | None) else Exception(error))
