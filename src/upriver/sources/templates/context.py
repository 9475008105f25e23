"""What a template is told, and what comes of rendering it."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

PRODUCTION = ("prod", "production", "prd")
"""What dbt's target for production is commonly called."""

_PLAIN_NAME = re.compile(r"[^\W\d][\w$]*")
_PARENT_ADAPTERS = {"databricks": "spark", "redshift": "postgres", "synapse": "fabric"}


@dataclass(frozen=True)
class Table:
    """What `ref()`, `source()` and `this` give. Templates use its fields by dbt's names for them."""

    identifier: str
    schema: str = ""
    database: str = ""
    spelled: str = ""
    """The name as SQL, where that is known exactly."""

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in (self.database, self.schema, self.identifier) if part)

    @property
    def name(self) -> str:
        return self.identifier

    @property
    def table(self) -> str:
        return self.identifier

    def render(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return self.spelled or ".".join(self.parts)


@dataclass(frozen=True)
class Context:
    this: Table
    refs: Mapping[str, Table] = field(default_factory=dict)
    own: Container[str] = ()
    """The names in `refs` that are the project's, and so not what a `ref()` to another package means."""
    sources: Mapping[tuple[str, str], Table] = field(default_factory=dict)
    """Their parts may be templates too."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    macros: Mapping[str, str] = field(default_factory=dict)
    """The text that defines each. That of an installed package is under `package.name`."""
    search_orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The project's `dispatch` setting."""
    target: Mapping[str, str] = field(default_factory=dict)
    node: Mapping[str, Any] | None = None
    """What is known of the `node` that dbt gives a macro which names it."""
    project: str = ""
    quote: str = '"'
    doubts_conditions: bool = True
    """If not, one on an unknown value is simply false."""

    def dispatched(self, name: str, namespace: str | None) -> str | None:
        """The one of `macros` that dbt's `adapter.dispatch` finds."""
        adapter = self.target.get("type", "default")
        for package in self.search_orders.get(namespace or "") or (self.project, namespace):
            for prefix in (adapter, _PARENT_ADAPTERS.get(adapter, adapter), "default"):
                macro = f"{prefix}__{name}" if package in (self.project, None) else f"{package}.{prefix}__{name}"
                if macro in self.macros:
                    return macro
        return None


class Doubt(NamedTuple):
    """A place where the rendered SQL may say less than the real one."""

    line: int | None
    message: str
    may_read: Table | None = None
    hook: str | None = None
    """The version of the dbt hook that it is in."""


@dataclass
class Rendered:
    sql: str = ""
    tables: list[Table] = field(default_factory=list)
    """What `ref()` and `source()` were asked for."""
    refs: set[str] = field(default_factory=set)
    config: dict[str, Any] = field(default_factory=dict)
    snapshots: list[str] = field(default_factory=list)
    is_dbt: bool = False
    doubts: list[Doubt] = field(default_factory=list)


def placeholder(name: str) -> str:
    """The identifier by which the SQL engine knows a value that was not given."""
    return f"__tpl_{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_') or 'value'}__"


def name_quote(dialect: str | None) -> str:
    return "`" if dialect in ("bigquery", "databricks", "hive", "mysql", "spark") else '"'


def quoted(part: str, quote: str) -> str:
    return part if not part or _PLAIN_NAME.fullmatch(part) else f"{quote}{part}{quote}"


def is_placeholder(text: str) -> bool:
    return "__tpl_" in text
