"""Renders SQL files as dbt would: knows which table each model builds, and inlines the ephemeral ones."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from upriver.model import dbt_names
from upriver.model.errors import InputError
from upriver.model.facets import StatedGap
from upriver.model.graph import Ref
from upriver.model.names import join_name
from upriver.sources.dbt.adapters import dialect_of
from upriver.sources.dbt.hooks import hook_script, hook_version, moves_data
from upriver.sources.dbt.project import VERSIONED, Project
from upriver.sources.source import Compiled
from upriver.sources.sql_files.naming import ALIAS_MACRO, SCHEMA_MACRO, Naming
from upriver.sources.templates.context import Context, Doubt, Rendered, Table, is_placeholder, name_quote
from upriver.sources.templates.lines import on_one_line
from upriver.sources.templates.render import render, source_table, without_comments
from upriver.sources.text import read_text

_CONFIG = re.compile(r"\{\{-?\s*config\s*\((.*?)\)\s*-?\}\}", re.DOTALL)
_SETTING = re.compile(
    r"""\b(alias|materialized|enabled|schema)['"]?\s*[=:]\s*(?:(?:['"]([^'"{}]+)['"]|([Ff]alse))\s*(?:[,}]|$))?"""
)
_SNAPSHOT = re.compile(r"\{%[-+]?\s*snapshot\s+(\w+)")
_SOURCE = re.compile(r"""\bsource\s*\([^,()]+,\s*['"]([^'"]+)['"]""")
_REF = re.compile(r"""\bref\s*\((?:[^,()]+,)?\s*['"]([^'"]+)['"]\s*\)""")
_PACKAGE_REF = re.compile(r"""\bref\s*\(\s*['"](\w+)['"]\s*,\s*['"]([^'"]+)['"]""")
_QUALIFIED = re.compile(r"""\b(?:from|join)\s+(?:[\w"`-]+\.)+["`]?(\w+)""", re.IGNORECASE)
_TRIVIA = r"\s|--[^\n]*|/\*.*?\*/"
_BARE_QUERY = re.compile(rf"(?:{_TRIVIA}|\()*+(?:(?:select|with|from|values)\b|__tpl_)", re.IGNORECASE | re.DOTALL)
_WRITES = re.compile(r"\b(?:insert\s+(?:into|overwrite)|merge\s+into|create\s+(?:\w+\s+){0,3}table)\b", re.IGNORECASE)
_OPENING_WITH = re.compile(rf"(?:{_TRIVIA})*+with\b(?:\s+recursive\b)?", re.IGNORECASE | re.DOTALL)
_ADVICE = "ingest the rendered SQL, or the manifest that `dbt compile` writes, to be sure"
_NAME_ADVICE = "Other sources may know such a table by another name. Ingest dbt's manifest, which has the real one."


@dataclass(frozen=True)
class Model:
    """A file, as the model that it would be."""

    place: Path
    text: str
    project: Project | None

    @cached_property
    def name(self) -> str:
        """What `ref()` calls it."""
        snapshot = _SNAPSHOT.search(self.text)
        return snapshot[1] if snapshot else re.sub(r"(?i)\.sql(\..*)?$|\.\w+$", "", self.place.name)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings that can be known before rendering. One that the file works out is None."""
        calls = _CONFIG.findall(without_comments(self.text)) if "config" in self.text else []
        found = (setting for call in calls for setting in _SETTING.findall(call.strip()))
        stated = {key: False if false else text or None for key, text, false in found}
        inherited = self.project.config(self.place, self.name) if self.project else {}
        return {key: value for key, value in inherited.items() if value is not None} | stated

    @property
    def alias(self) -> str | None:
        alias = self.config.get("alias")
        return alias if isinstance(alias, str) and "{" not in alias else None

    @property
    def is_ephemeral(self) -> bool:
        return self.project is not None and self.config.get("materialized") == "ephemeral"

    @property
    def is_disabled(self) -> bool:
        return self.config.get("enabled") is False


def is_bare_query(sql: str) -> bool:
    return _BARE_QUERY.match(sql) is not None and not _WRITES.search(re.sub(r"--[^\n]*", "", sql))


def doubt_gaps(rendered: Rendered, file: str | None) -> tuple[StatedGap, ...]:
    return tuple(
        StatedGap(
            "template",
            f"{message[:1].upper()}{message[1:]}; {_ADVICE}.",
            f"{file}:{line}" if line else file,
            may_read=Ref(None, join_name(table.parts)) if table else None,
            hook=hook,
        )
        for line, message, table, hook in rendered.doubts
    )


class Models:
    """The models of one dbt project, or the files of a call that lie in none."""

    def __init__(
        self, project: Project | None, read: Iterable[Model], dialect: str | None, lent: Compiled, given: dict[str, Any]
    ) -> None:
        """`given` are the variables that dbt would take from `--vars`."""
        self._project, self._dialect, self._lent = project, dialect, lent
        self._variables = deepcopy(project.variables(given) if project else given)  # A template can change a list.
        known = {model.place: model for model in read if project is None or project.is_model(model.place)}
        for place in project.model_files if project else ():  # A file that is read alone must see the same names.
            if place not in known:
                with suppress(InputError):
                    known[place] = Model(place, read_text(str(place)), project)
        self._models = {model.name: model for model in known.values() if not model.is_disabled}
        self._disabled = {model.name for model in known.values()} - self._models.keys()
        self._naming = Naming(project, self._bare_context()) if project else None
        files = project.other_files.items() if project else ()
        self._others = {name: Model(file, "", project) for name, file in files if name not in self._models}
        named = self._models | self._others
        self._aliases = Counter(self._alias(model).lower() for model in named.values())
        latest = self._latest_versions()
        # Other packages' models have names too.
        referred_to = {name for model in known.values() for name in _REF.findall(model.text)}
        self._aliases.update(name.lower() for name in referred_to - named.keys() - latest.keys())
        self._source_names = {name.lower() for model in known.values() for name in _SOURCE.findall(model.text)}
        self._source_names |= {table.identifier.lower() for table in (project.sources.values() if project else ())}
        others = (ref for model in known.values() for ref in _PACKAGE_REF.findall(model.text))
        self._source_names |= {name.lower() for package, name in others if project and package != project.name}
        renamed = {name: other for name, other in self._others.items() if self._alias(other) != other.name}
        self._tables = lent.tables | {name: self.table(model) for name, model in (renamed | self._models).items()}
        self._tables |= {name: self._tables[file] for name, file in latest.items()}
        self._own = {*self._models, *latest}
        self._sources = (project.sources if project else {}) | lent.sources
        self._calls: dict[str, list[Table]] = {}
        self._parents: dict[str, Rendered] = {}

    def table(self, model: Model) -> Table:
        """A bare name, as only a profile knows the schema, unless that would make two tables one."""
        if model.is_ephemeral:
            return Table(dbt_names.CTE_PREFIX + model.name)
        if model.name in self._lent.tables:
            return self._lent.tables[model.name]
        name = alias if self._aliases[(alias := self._alias(model)).lower()] < 2 else model.name
        if name.lower() in self._source_names or name.lower() in map(str.lower, _QUALIFIED.findall(model.text)):
            return Table(name, self._schema(model, name))
        return Table(name)

    def name_gaps(self, model: Model, rendered: Rendered) -> tuple[StatedGap, ...]:
        reason = None if model.name in self._lent.tables else self._why_guessed(model, rendered)
        return (StatedGap("guessed-name", f"{reason}. {_NAME_ADVICE}"),) if reason else ()

    def _why_guessed(self, model: Model, rendered: Rendered) -> str | None:
        """What is one macro's doing has the same words for every model, so that an answer says it once."""
        if self._project is None or self._naming is None:
            return None
        table = self.table(model) if model.text else self.named(model.name)
        cannot = f"of the project {self._project.name} cannot be followed"
        is_unread = "alias" in model.config and self._naming.setting(model.config, "alias") is None
        if is_unread or (rendered.config.get("alias") or model.alias) != model.alias:
            return f"The alias of {model.name} is worked out, and its table is taken to be {table.identifier}"
        alias = self._naming.alias(model.place, model.name, model.config)
        if alias is None:
            return f"The macro {ALIAS_MACRO}() {cannot}, so tables have the names that dbt gives without it"
        if alias != table.identifier:
            return f"Several tables are called {alias}, in schemas that are not known, so each has its model's name"
        if table.schema and self._naming.macro(SCHEMA_MACRO) and not self._generated_schema(model):
            return f"The macro {SCHEMA_MACRO}() {cannot}, so a source's namesake is in the schema {table.schema}"
        return None

    def _alias(self, model: Model) -> str:
        """As dbt would have it, where the project's own way cannot be followed."""
        made = self._naming.alias(model.place, model.name, model.config) if self._naming and model.project else None
        return made or model.alias or model.name

    def _schema(self, model: Model, name: str) -> str:
        """The real one, unless that is not known, or another database may have a namesake in a schema of that name."""
        if (project := self._project) is None:
            return "models"
        schema = self._generated_schema(model)
        rivals = [table.schema for table in project.sources.values() if table.identifier.lower() == name.lower()]
        rivals += re.findall(rf"""\.["`]?(\w+)["`]?\.["`]?{re.escape(name)}\b""", model.text, re.IGNORECASE)
        is_own = schema and not any("{" in other or other.strip('"`').lower() == schema.lower() for other in rivals)
        return schema if is_own else project.name

    def _generated_schema(self, model: Model) -> str:
        """Empty if it is not known."""
        return (self._naming and model.project and self._naming.schema(model.place, model.name, model.config)) or ""

    @cached_property
    def _twins(self) -> list[tuple[Table, Model]]:
        """Each source table that has a model's schema and name, and is not what that model is made from."""
        if (project := self._project) is None:
            return []
        models = {self._alias(model).lower(): model for model in self._models.values() if not model.is_ephemeral}
        return [
            (table, model)
            for names, stated in project.sources.items()
            if (model := models.get(stated.identifier.lower())) and model.name not in self._lent.tables
            if (schema := self._generated_schema(model))
            if (table := self.source(*names)).schema.lower() == schema.lower() and not self._is_made_from(model, table)
        ]

    def _is_made_from(self, model: Model, table: Table) -> bool:
        waiting, seen = [model], {model.name}
        while waiting:
            rendered = self._as_parent(waiting.pop())
            if table in rendered.tables:
                return True
            new = (self._models.keys() & rendered.refs) - seen
            seen |= new
            waiting += [self._models[name] for name in new]
        return False

    def other_gaps(self, name: str) -> tuple[StatedGap, ...]:
        """Those in the name of a seed, a Python model or a snapshot in YAML."""
        return self.name_gaps(self._others[name], Rendered()) if name in self._others else ()

    def named(self, name: str) -> Table:
        return self._tables.get(name) or Table(name)

    def has_table(self, name: str) -> bool:
        """Whether the project builds one for a `ref()` of that name."""
        if name in self._tables:
            return not self._tables[name].identifier.startswith(dbt_names.CTE_PREFIX)
        return self._project is not None and name in self._others

    def source(self, source_name: str, name: str) -> Table:
        return source_table(self._context(Table("")), source_name, name)

    def tables_of(self, call: str) -> list[Table]:
        """What a call of `ref` or `source` reads."""
        if call not in self._calls:
            self._calls[call] = self.render(Model(Path("_"), f"{{{{ {call} }}}}", None)).tables
        return self._calls[call]

    def unique_id(self, model: Model, kind: str) -> str | None:
        """dbt's own name for it. Of several files with one name, which variables choose between, only one has it."""
        if self._project is None or self._models.get(model.name, model).place != model.place:
            return None
        found = VERSIONED.fullmatch(model.name)
        is_version = found and "versions" in self._project.entry(found[1])
        return f"{kind}.{self._project.name}.{f'{found[1]}.v{found[2]}' if found and is_version else model.name}"

    def foreign(self, refs: Iterable[str]) -> list[str]:
        """Those of these names that nothing in the project builds."""
        own = (self._tables, self._disabled, self._others) if self._project else (refs,)
        return sorted(name for name in refs if not is_placeholder(name) and not any(name in names for names in own))

    def render(self, model: Model) -> Rendered:
        rendered = self._render_alone(model)
        ctes: dict[str, str] = {}
        rendered.tables = list(dict.fromkeys(self._through_ephemerals(rendered.tables, ctes, rendered.doubts)))
        if ctes:
            opening = _OPENING_WITH.match(rendered.sql)
            added = ", ".join(f"{name} as ({sql})" for name, sql in ctes.items())
            head = f"{opening[0]} {added}," if opening else f"with {added} "
            rendered.sql = head + rendered.sql[opening.end() if opening else 0 :]
        for table, twin in self._twins:  # Only a profile knows the model's database.
            if table in rendered.tables:
                doubt = f"the source {table} may be the table of the model {twin.name}, and is kept apart from it"
                rendered.doubts.append(Doubt(None, doubt, self.table(twin)))
        for when in ("pre", "post"):
            # dbt runs both the project's hooks and the model's own.
            script = "\n;\n".join(filter(None, (hook_script(said, when) for said in (model.config, rendered.config))))
            hook = render(script, self._context(self.table(model)))
            if hook.doubts or moves_data(hook.sql):
                message = f"a {when}-hook may move data, and was not read"
                rendered.doubts.append(Doubt(None, message, hook=hook_version(script + hook.sql)))
        return rendered

    def _render_alone(self, model: Model) -> Rendered:
        return render(model.text, self._context(self.table(model)))

    def _as_parent(self, model: Model) -> Rendered:
        """Many models have the same one, so it is rendered once, and nobody may change the result."""
        if model.name not in self._parents:
            self._parents[model.name] = self._render_alone(model)
        return self._parents[model.name]

    def _through_ephemerals(self, tables: list[Table], ctes: dict[str, str], doubts: list[Doubt]) -> list[Table]:
        """The real tables behind these. Each ephemeral model on the way joins `ctes`, after those that it reads."""
        real = []
        for table in tables:
            model = self._models.get(table.identifier.removeprefix(dbt_names.CTE_PREFIX))
            if model is None or not table.identifier.startswith(dbt_names.CTE_PREFIX):
                real.append(table)
            elif str(table) not in ctes:
                inner = self._as_parent(model)
                ctes[str(table)] = ""  # Ends a cycle.
                real += self._through_ephemerals(inner.tables, ctes, doubts)
                del ctes[str(table)]
                ctes[str(table)] = on_one_line(inner.sql).rstrip("; ")
                doubts += [Doubt(None, f"in {model.name}, {doubt.message}") for doubt in inner.doubts]
        return real

    def _latest_versions(self) -> dict[str, str]:
        """The model that a `ref()` without a version means, by the name of its versions' files."""
        versions = sorted((int(found[2]), found[1]) for name in self._models if (found := VERSIONED.fullmatch(name)))
        latest = {name: str(version) for version, name in versions}
        latest |= self._project.latest_versions if self._project else {}
        files = {name: f"{name}_v{version}" for name, version in latest.items() if name not in self._models}
        return {name: file for name, file in files.items() if file in self._models}

    def _context(self, this: Table) -> Context:
        context = replace(self._bare_context(), this=this, refs=self._tables)
        return replace(context, own=self._own, sources=self._sources) if self._project else context

    def _bare_context(self) -> Context:
        """What is known before any table has its name."""
        target = {"type": self._dialect} if self._dialect else {}
        context = Context(Table(""), variables=self._variables, target=target, quote=name_quote(self._dialect))
        if project := self._project:
            is_same = dialect_of(project.target.get("type", "")) == self._dialect
            return replace(
                context,
                target=project.target if is_same else target,
                macros=project.macros,
                search_orders=project.search_orders,
                project=project.name,
            )
        return context
