"""Reads what lies beside a dbt project's SQL models where there is no manifest: YAML, seeds, tests and Python."""

import csv
import hashlib
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from upriver.model.errors import InputError
from upriver.model.facets import AssetFacts, ForeignKey, Reading, StatedGap
from upriver.model.graph import Column, Ref
from upriver.model.names import join_name
from upriver.sources.dbt import assets
from upriver.sources.dbt.assets import as_dict, as_list
from upriver.sources.dbt.constraints import constrained
from upriver.sources.dbt.declarations import node_job, python_gap
from upriver.sources.dbt.hooks import hook_version, moves_data, rendered_hook
from upriver.sources.dbt.project import PROJECT_FILE, Project, merged
from upriver.sources.dbt.shapes import Node, NodeColumn, shaped
from upriver.sources.dbt.snapshots import added_columns
from upriver.sources.events import Json, dataset, dataset_event, job, job_event, present, schema_facet
from upriver.sources.sql_files.models import Model, Models, doubt_gaps
from upriver.sources.templates.context import Rendered, Table, is_placeholder

_PLAIN_NAME = re.compile(r"\w+")
_CALL = re.compile(r"""\b(ref|source)\s*\(\s*(['"][^()]*)\)""")
_PYTHON_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)
_STATED = {"description", "meta", "tags", "group", "access", "deprecation_date", "constraints", "loader", "freshness"}
_STATED |= {"loaded_at_field", "external", "type", "label", "url", "maturity", "owner"}
_METRIC_GAP = StatedGap(
    "missing-node", "The exposure reads a metric, whose tables only dbt's manifest tells; ingest it."
)
_WHERE_GAP = StatedGap(
    "unsupported",
    "A test's `where` cannot be read, so it may use any column; run `dbt compile` and ingest the manifest.",
)
_SET_BESIDE_ARGUMENTS = {"enabled", "where"}


def _tests(entry: Json) -> Iterator[tuple[str, Json]]:
    for test in as_list(entry.get("data_tests") or entry.get("tests")):
        name, said = next(iter(test.items()), ("", None)) if isinstance(test, dict) else (test, None)
        yield str(name).replace(".", "_"), as_dict(said) | as_dict(as_dict(said).get("arguments"))


def _column_tests(entry: Json) -> Iterator[tuple[str, list[str], Json]]:
    """Each test's name, the columns that it is known to name, and its arguments."""
    found = [(None, test) for test in _tests(entry)]
    found += [(as_dict(c).get("name"), test) for c in as_list(entry.get("columns")) for test in _tests(as_dict(c))]
    for column, (name, said) in found:
        named = [column or said.get("column_name"), *as_list(said.get("combination_of_columns"))]
        if columns := [word for text in filter(None, named) if _PLAIN_NAME.fullmatch(word := str(text).strip('"`'))]:
            yield name, columns, said


def _filtered_by(condition: object, dialect: str | None) -> list[str] | None:
    """The columns in a test's `where`, or None if it cannot be read."""
    if not condition:
        return []
    from upriver.sql.expressions import columns_in  # The parser is slow to import.

    named = columns_in(text, dialect) if (text := _plain(str(condition))) else None
    return [parts[-1] for parts in named.columns] if named else None


def _plain(value: Any) -> Any:
    """As JSON would hold it, and without what only a run of dbt could work out."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain for plain in map(_plain, value) if plain is not None]
    if value is None or isinstance(value, bool | int | float):
        return value
    text = str(value)
    return None if "{{" in text or "{%" in text or is_placeholder(text) else text


def _lenient(fields: Json, shape: type[Any]) -> Any:
    """A field that dbt would refuse costs only itself."""
    try:
        return shaped(fields, shape)
    except InputError:
        if len(fields) == 1:
            return shape()
        return replace(shape(), **{key: getattr(_lenient({key: value}, shape), key) for key, value in fields.items()})


def _header(text: str, config: Json) -> list[str]:
    """A seed's columns, or none if its first line does not name them all."""
    try:
        rows = csv.reader([text.partition("\n")[0]], delimiter=str(config.get("delimiter") or ",")[0])
        header = [name.strip() for name in next(rows, [])]
    except (csv.Error, ValueError):
        return []
    return header if header and all(header) and (len(header) > 1 or header[0].isidentifier()) else []


class Nodes:
    """Those of one project. `reading` has what they all share."""

    def __init__(self, project: Project, models: Models, reading: Reading, time: datetime) -> None:
        self._project, self._models, self._reading, self._time = project, models, reading, time
        self._groups = {str(each.get("name")): Node(owner=each.get("owner")) for each in project.entries("groups")}

    def model(self, model: Model, rendered: Rendered) -> tuple[str | None, Json]:
        """Its unique id, and the table that it builds with all that the YAML says of that."""
        kind = "snapshot" if rendered.snapshots else "model"
        # A view is what dbt builds unless it is told otherwise.
        config = {"materialized": "view"} | merged(model.config, rendered.config)
        config |= {"materialized": kind} if rendered.snapshots else {}
        node = self._node(kind, model.name, self._project.entry(model.name), config)
        node.unique_id = self._models.unique_id(model, kind) or ""
        return node.unique_id or None, self._dataset(node, self._ref(self._models.table(model)))

    def events(self, place: Path, text: str, member: str) -> Iterator[tuple[str, bytes]]:
        """Those of one file, each with its member's name. Raises InputError."""
        reading = replace(self._reading, member=member, location=member)
        if place.suffix == ".csv":
            yield from self._seed(place, text, reading)
        elif place.suffix == ".py":
            yield from self._python_model(place, text, reading)
        elif self._project.is_test(place):
            yield from self._singular_test(place, text, reading)
        elif place == self._project.root / PROJECT_FILE:
            yield from self._hooks(place, reading)
        else:
            yield from self._properties(place, reading)

    def seed_columns(self, place: Path, text: str, member: str, unique_id: str) -> Iterator[tuple[str, bytes]]:
        """All that a seed's file adds to a manifest."""
        if header := _header(text, self._project.config(place, place.stem)):
            reading = replace(self._reading, member=member, location=member, evidence="parsed")
            declared = job(Ref(reading.source, member), reading, dbt_node={"unique_id": unique_id})
            built = dataset(self._ref(self._models.named(place.stem)), schema=schema_facet(map(Column, header)))
            yield member, job_event(self._time, declared, [], [built])

    def _node(self, kind: str, name: str, entry: Json, config: Json) -> Node:
        node: Node = _lenient(_plain({key: entry[key] for key in entry.keys() & _STATED}), Node)
        for column in map(as_dict, as_list(entry.get("columns"))):
            stated = _plain({key: column[key] for key in column.keys() & set(NodeColumn.__struct_fields__)})
            if stated.get("name"):
                node.columns[str(stated["name"])] = _lenient(stated, NodeColumn)
        node.unique_id, node.resource_type, node.name = f"{kind}.{self._project.name}.{name}", kind, name
        node.config, node.original_file_path = _plain(config), name
        return node

    def _ref(self, table: Table) -> Ref:
        return Ref(self._reading.namespace, join_name(table.parts))

    def _refs(self, text: str) -> list[Ref]:
        """The tables that the calls of `ref` and `source` in a text come to."""
        tables = (table for call in _CALL.finditer(text) for table in self._models.tables_of(call[0]))
        return [self._ref(table) for table in dict.fromkeys(tables) if not is_placeholder(".".join(table.parts))]

    def _dataset(self, node: Node, ref: Ref, *, is_whole: bool = False) -> Json:
        keys = constrained(node, lambda call: next((parent.name for parent in self._refs(call)), None))
        return assets.dataset_of(node, ref, self._groups, foreign_keys=tuple(keys), partial_schema=not is_whole)

    def _job(
        self, node: Node, reading: Reading, inputs: list[Json], outputs: list[Json], **facets: Json | None
    ) -> Iterator[tuple[str, bytes]]:
        if node.config.get("enabled") is not False:
            member = f"{reading.location}#{node.unique_id}"
            declared = node_job(node.unique_id, None, replace(reading, member=member), **facets)
            yield member, job_event(self._time, declared, inputs, outputs)

    def _version(self, text: str, reading: Reading) -> Json:
        digest = hashlib.sha256("\n".join(text.strip().splitlines()).encode()).hexdigest()[:8]
        url = f"urn:upriver:dbt:{self._project.name}"
        return {"type": "file", "url": url, "path": reading.location, "version": f"sha256:{digest}"}

    def _of_file(self, kind: str, place: Path, **config: Any) -> Node:
        config = self._project.config(place, place.stem) | config
        return self._node(kind, place.stem, self._project.entry(place.stem), config)

    def _seed(self, place: Path, text: str, reading: Reading) -> Iterator[tuple[str, bytes]]:
        node = self._of_file("seed", place, materialized="seed")
        if header := _header(text, node.config):
            told = {name.lower(): column for name, column in node.columns.items()}
            node.columns = {name: replace(told.get(name.lower(), NodeColumn()), name=name) for name in header}
        built = self._dataset(node, self._ref(self._models.named(place.stem)), is_whole=bool(header))
        hooks = self._models.render(Model(place, "", self._project))
        reading = replace(reading, gaps=doubt_gaps(hooks, reading.location) + self._models.other_gaps(place.stem))
        return self._job(node, reading, [], [built], sourceCodeLocation=self._version(text, reading))

    def _python_model(self, place: Path, text: str, reading: Reading) -> Iterator[tuple[str, bytes]]:
        node, code = self._of_file("model", place), _PYTHON_COMMENT.sub("", text)
        if not re.search(r"\bdef\s+model\s*\(", code):
            return iter(())
        node.config.setdefault("materialized", "table")
        gaps = replace(python_gap(node), location=reading.location), *self._models.other_gaps(place.stem)
        reading = replace(reading, gaps=gaps)
        built = self._dataset(node, self._ref(self._models.named(place.stem)))
        inputs = list(map(dataset, self._refs(code)))
        return self._job(node, reading, inputs, [built], sourceCodeLocation=self._version(text, reading))

    def _test_config(self, place: Path) -> Json:
        return self._project.folder_config("tests", place) | self._project.folder_config("data_tests", place)

    def _singular_test(self, place: Path, text: str, reading: Reading) -> Iterator[tuple[str, bytes]]:
        rendered = self._models.render(Model(place, text, self._project))
        node = self._node("test", place.stem, {}, self._test_config(place) | rendered.config)
        if rendered.tables and rendered.sql.strip():
            inputs = [dataset(self._ref(table)) for table in rendered.tables]
            sql = present(query=rendered.sql, dialect=reading.dialect)
            yield from self._job(
                node, replace(reading, gaps=doubt_gaps(rendered, reading.location)), inputs, [], sql=sql
            )

    def _hooks(self, place: Path, reading: Reading) -> Iterator[tuple[str, bytes]]:
        """Raises InputError."""
        if self._project.fault:
            raise InputError(self._project.fault)
        for name, template in self._project.hooks.items():
            rendered = rendered_hook(template, lambda text: self._models.render(Model(place, text, None)))
            sql = present(query=rendered.sql, dialect=reading.dialect) if moves_data(rendered.sql) else None
            rendered.doubts = [doubt._replace(message=f"in a hook, {doubt.message}") for doubt in rendered.doubts]
            version = hook_version(template)
            gaps = tuple(replace(gap, location=reading.location, hook=version) for gap in doubt_gaps(rendered, None))
            if sql or gaps:
                node = Node(f"operation.{self._project.name}.{name}")
                yield from self._job(node, replace(reading, gaps=gaps), [], [], sql=sql)

    def _properties(self, place: Path, reading: Reading) -> Iterator[tuple[str, bytes]]:
        """Raises InputError."""
        document = self._project.document(place)

        def entries(section: str) -> Iterator[tuple[str, Json]]:
            return (
                (str(each["name"]), each) for each in map(as_dict, as_list(document.get(section))) if "name" in each
            )

        for name, entry in (*entries("models"), *entries("seeds"), *entries("snapshots")):
            # The columns of an ephemeral model are not those of the tables behind it.
            if self._models.has_table(name):
                yield from self._generic_tests(place, reading, name, entry, self._ref(self._models.named(name)))
        for name, entry in entries("snapshots"):
            yield from self._snapshot(place, reading, name, entry) if "relation" in entry else ()
        for name, entry in entries("sources"):
            for table in map(as_dict, as_list(entry.get("tables"))):
                yield from self._source(place, reading, name, entry, table)
        for name, entry in entries("exposures"):
            node = self._node("exposure", name, entry, as_dict(entry.get("config")))
            shown = self._dataset(node, Ref(f"exposure://{self._project.name}", name))
            calls = " ".join(map(str, as_list(entry.get("depends_on"))))
            gaps = (_METRIC_GAP,) if re.search(r"\bmetric\s*\(", calls) else ()
            yield from self._job(node, replace(reading, gaps=gaps), list(map(dataset, self._refs(calls))), [shown])

    def _source(
        self, place: Path, reading: Reading, name: str, source: Json, table: Json
    ) -> Iterator[tuple[str, bytes]]:
        own, shared = str(table.get("name")), {key: source[key] for key in source.keys() - {"description"}}
        config = merged(as_dict(source.get("config")), as_dict(table.get("config")))
        node = self._node("source", own, merged(shared, table), config)
        node.unique_id, node.source_name = f"source.{self._project.name}.{name}.{own}", name
        ref, member = self._ref(self._models.source(name, own)), f"{reading.location}#{node.unique_id}"
        if config.get("enabled") is not False and not is_placeholder(ref.name):
            yield member, dataset_event(self._time, self._dataset(node, ref), replace(reading, member=member))
            yield from self._generic_tests(place, reading, f"{name}_{own}", table, ref)

    def _snapshot(self, place: Path, reading: Reading, name: str, entry: Json) -> Iterator[tuple[str, bytes]]:
        """One that is written wholly in YAML."""
        node = self._node("snapshot", name, entry, self._project.config(place, name) | {"materialized": "snapshot"})
        rendered = self._models.render(Model(place, f"select * from {{{{ {entry['relation']} }}}}", self._project))
        built = self._ref(self._models.named(name))
        gaps = doubt_gaps(rendered, reading.location) + self._models.other_gaps(name)
        reading = replace(reading, defines=built, adds_columns=added_columns(node.config), gaps=gaps)
        inputs, sql = [dataset(self._ref(table)) for table in rendered.tables], present(query=rendered.sql)
        return self._job(node, reading, inputs, [self._dataset(node, built)], sql=sql)

    def _generic_tests(
        self, place: Path, reading: Reading, name: str, entry: Json, tested: Ref
    ) -> Iterator[tuple[str, bytes]]:
        by_folder = self._test_config(place)
        tests = [
            (test, columns, said, by_folder | {key: said[key] for key in said.keys() & _SET_BESIDE_ARGUMENTS})
            for test, columns, said in _column_tests(entry)
        ]
        filters: dict[tuple[str, ...], list[list[str] | None]] = {}  # Tests that differ only in them are one job.
        for test, columns, said, config in tests:
            config |= as_dict(said.get("config"))
            filters.setdefault((test, *columns), []).append(_filtered_by(config.get("where"), reading.dialect))
        for test, columns, said, config in tests:
            filtering = [column for named in filters[test, *columns] for column in named or ()]
            facts = {tested: AssetFacts(read_columns=tuple(dict.fromkeys([*columns, *filtering])))}
            parents = self._refs(str(said.get("to"))) if _PLAIN_NAME.fullmatch(str(said.get("field") or "")) else []
            if len(parents) == 1:
                field, [parent] = str(said["field"]), parents
                key = ForeignKey(tuple(columns), parent.name, (field,))
                facts[tested] = replace(facts[tested], foreign_keys=(key,) if "relationships" in test else ())
                other = facts.get(parent, AssetFacts())
                facts[parent] = replace(other, read_columns=(*other.read_columns, field))
            node = Node(f"test.{self._project.name}.{'_'.join([test, name, *columns])}", config=config)
            gaps = (replace(_WHERE_GAP, location=reading.location),) if None in filters[test, *columns] else ()
            inputs = [dataset(ref, upriver_asset=each) for ref, each in facts.items()]
            yield from self._job(node, replace(reading, gaps=(*reading.gaps, *gaps)), inputs, [])
