"""Finds the hooks of a dbt node that may move data. A manifest holds them as templates, even once compiled."""

import re
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from upriver.model.facets import StatedGap
from upriver.sources.dbt.assets import as_dict, as_list
from upriver.sources.dbt.manifest import Manifest, is_built_elsewhere, is_relation
from upriver.sources.dbt.shapes import Node
from upriver.sources.templates.context import Context, Rendered, Table
from upriver.sources.templates.render import render

_MOVES_DATA = re.compile(
    r"(?:^|;|\))\s*(?:insert|merge|update|delete|copy|unload|export|call|exec|execute|begin|with|select\b[^;]*\binto"
    r"|create\s+(?:\w+\s+){0,4}?(?:table|view)|alter\s+table\b[^;]*\b(?:rename|swap))\b",
    re.IGNORECASE | re.MULTILINE,
)

_ONE_SCHEMA = "{% set schemas = [target.schema] %}{% set database_schemas = [(target.database, target.schema)] %}"
_ADVICE = "write the hook as plain SQL, or ingest the query history that shows it"


class Hook(NamedTuple):
    name: str
    sql: str | None
    """None for a grant, an index or the like."""
    gaps: tuple[StatedGap, ...]


def hooks_of(manifest: Manifest, node: Node) -> Iterator[Hook]:
    if node.resource_type == "operation":  # on-run-start and on-run-end
        yield _hook(manifest, node, node.unique_id, node.compiled_code or node.raw_code)
    elif is_relation(node) and not is_built_elsewhere(node):
        for when in ("pre", "post"):
            if template := hook_script(node.config, when):
                yield _hook(manifest, node, f"{node.unique_id}.{when}-hook", template)


def hook_script(config: Mapping[str, Any], when: str) -> str:
    """All the `pre` or `post` hooks of a model's settings, as one template."""
    stated = as_list(config.get(f"{when}-hook") or config.get(f"{when}_hook"))
    return "\n;\n".join(str(as_dict(hook).get("sql", hook)) for hook in stated)


def moves_data(sql: str) -> bool:
    return _MOVES_DATA.search(sql) is not None


def rendered_hook(template: str, render: Callable[[str], Rendered]) -> Rendered:
    """dbt gives on-run-end the schemas that it has built in. A loop over those that only grants leaves no doubt."""
    if "schemas" not in template:
        return render(template)
    tried = render(_ONE_SCHEMA + template)
    return render(template) if tried.doubts or moves_data(tried.sql) else tried


def hook_version(code: str) -> str:
    return sha256(" ".join(code.split()).encode(errors="replace")).hexdigest()[:8]


def _hook(manifest: Manifest, node: Node, name: str, template: str) -> Hook:
    parents = [manifest.nodes[parent] for parent in node.parents if parent in manifest.nodes]
    context = Context(
        this=table_of(node),
        refs={parent.name: table_of(parent) for parent in [node, *parents] if not parent.source_name},
        sources={(parent.source_name, parent.name): table_of(parent) for parent in parents},
        macros=manifest.macros,
        project=manifest.project,
        target={"type": manifest.metadata.adapter_type},
    )
    rendered = rendered_hook(template, lambda text: render(text, context))
    messages = (f"In a hook of {node.name}, {doubt.message}; {_ADVICE}." for doubt in rendered.doubts)
    gaps = tuple(StatedGap("hook", message, hook=hook_version(template)) for message in messages)
    return Hook(name, rendered.sql if moves_data(rendered.sql) else None, gaps)


def table_of(node: Node) -> Table:
    """The node's relation, as a template sees it."""
    return Table(node.identifier or node.alias or node.name, node.schema, node.database, node.relation_name)
