"""Resolves functions in FROM: those that unnest, those that read files, and a user's own."""

from __future__ import annotations

import re
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace
from sqlglot import exp

from upriver.sql import vendors
from upriver.sql.dialects import words
from upriver.sql.limits import GapError
from upriver.sql.query import functions, stars, structs
from upriver.sql.query.effects import COMPUTED, CONDITIONAL, FILTER, GROUP_BY, LOOSE, MULTIPLIES, SORT
from upriver.sql.query.relations import (
    NOTHING,
    STAR,
    Field,
    Flows,
    Relation,
    Value,
    add_flows,
    either,
    stack_by_name,
)
from upriver.sql.query.scope import Scope, Source

if TYPE_CHECKING:
    from upriver.sql.query.resolver import Resolver

# Functions whose rows come from their arguments alone, with the names of their columns. None is the alias's name.
_GENERATORS: list[tuple[re.Pattern[str], tuple[str, ...] | None]] = [
    (re.compile(pattern), names)
    for pattern, names in {
        r"jsonb?_each(_text)?|each": ("key", "value"),
        r"embedded_json_each": ("key", "value", "type", "atom", "id", "parent", "fullkey", "path"),
        r"jsonb?_array_elements(_text)?": ("value",),
        r"string_split|split": ("value", "ordinal"),
        r"(strtok_?)?split_?to_?table": ("seq", "index", "value"),
        r"openjson": ("key", "value", "type"),
        r"flatten": ("seq", "key", "path", "index", "value", "this"),
        r"_?explode_?(outer)?": ("col",),
        r"posexplode_?(outer)?": ("pos", "col"),
        r"variant_explode(_outer)?": ("pos", "key", "value"),
        r"numbers(_mt)?": ("number",),
        r"generator|zeros": (),
        r"(exploding)?generate_?(series|subscripts|date_?array|timestamp_?array)|range|sequence|unnest": None,
        r"regexp_(split_to_table|matches)|string_to_table|jsonb?_(object_keys|path_query)|jsonkeys|skeys|svals": None,
        r"inline(_outer)?|stack|json_tuple|parse_url_tuple|jsonb?_(populate|to)_record(set)?|json_tree|nodes": (STAR,),
        r"jsontable|xmltable|xmlsequence|openxml|values|generaterandom|aclexplode|st_[a-z\d]+": (STAR,),
        r"ts_(stat|debug|parse|token_type|rank(_cd)?|headline|rewrite|lexize)": (STAR,),
    }.items()
]
_FILE_READER = re.compile(
    r"read_?(csv|parquet|json|ndjson|text|blob|xlsx|avro|files)\w*|(parquet|delta|iceberg)_scan|cloud_files|st_read(osm|shp|_meta)?"
    r"|openrowset|gcs|(s3|url|file|hdfs|deltalake|iceberg)(cluster)?"
)
# PostgreSQL's own functions that give one value, that are often put in FROM, and that the parser does not know.
_ONE_VALUE = re.compile(
    r"(?:row_|array_)?to_jsonb?|jsonb?_(?:path_\w+|typeof|array_length|extract_path\w*|build_\w+|strip_nulls)"
    r"|(?:plain|phrase|websearch_)?to_ts(?:query|vector)|regexp_(?:match|split_to_array)|xpath"
)
_PATH = re.compile(r"[/\\]|\.(?:csv|txt|json|parquet|xml)$", re.IGNORECASE)
_REMOTE = words("openquery openrowset opendatasource external_query dblink remote remotesecure mysql postgresql jdbc")
_OF_CHANGES = {
    "table_changes": ("_change_type", "_commit_version", "_commit_timestamp"),
    **dict.fromkeys(("changes", "appends"), ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP")),
    "changetable": tuple(
        f"SYS_CHANGE_{column}" for column in ("VERSION", "CREATION_VERSION", "OPERATION", "COLUMNS", "CONTEXT")
    ),
}
_TABLE_WRAPPERS = words("table stream table_changes query_table view changes appends changetable containers loop")
_RUN_A_STRING = (("duckdb", "query"), ("snowflake", "to_query"))


def source(r: Resolver, node: exp.Expr, scope: Scope) -> Source:
    """Any item of FROM that is neither a table nor a query."""
    if type(node) is exp.Unnest:
        return _unnest(r, node, node, scope)
    if isinstance(node, (exp.AtIndex, exp.Alias, exp.Pivot, exp.Column)):
        return _navigated(r, node, scope)
    call = node.this if isinstance(node, (exp.Table, exp.Lateral, exp.TableFromRows)) else node
    while type(call) is exp.TableFromRows or (_is_call(call, "table") and _is_function(r, call.expressions[0])):
        call = call.this if type(call) is exp.TableFromRows else call.expressions[0]
    if type(call) is exp.Window:  # Snowflake hands a function its rows in partitions.
        for key in call.args.get("partition_by") or ():
            r.shape(key, scope, GROUP_BY)
        r.shape(call.args.get("order"), scope, SORT)
        call = call.this
    if type(call) is exp.Unnest:
        return _unnest(r, call, node if node.args.get("alias") else call, scope)
    if parts := node.args.get("rows_from"):
        r.seen.update(map(id, parts))
        relations = [source(r, part, scope).relation for part in parts]
        rows = stack_by_name(relations).rows
        return _named(r, node, Relation([field for relation in relations for field in relation.fields], rows))
    qualifier = [r.fold(part) for key in ("catalog", "db") if (part := node.args.get(key))]
    if type(call) is exp.Dot:
        qualifier, call = r.dotted(call.this), call.expression
        r.skip(call.parent.this)
    if not isinstance(call, exp.Func):
        return _named_by_value(r, node, call, scope)
    name = "flatten" if type(call) is exp.Explode and r.dialect.name == "snowflake" else functions.name_of(call)
    if (r.dialect.name, name) != ("tsql", "nodes") and r.is_users(call, qualifier):
        return _users_function(r, node, call, qualifier, scope)
    if _FILE_READER.fullmatch(name) and (files := _files(r, call)):
        return _named(r, node, files)
    if name == "table" and r.dialect.name == "oracle" and call.expressions:
        return unnested(r, node, r.output(call.expressions[0], scope), r.dialect.fold("column_value"))
    if name in _TABLE_WRAPPERS and call.expressions and (inner := _table_argument(r, call.expressions[0], scope, True)):
        r.skip(*call.expressions[1:])
        added = [Field(column, NOTHING) for column in _OF_CHANGES.get(name, ())]
        return _named(r, node, inner.with_fields(inner.fields + added) if added else inner)
    if name in ("containstable", "freetexttable") and (found := _text_search(r, call, scope)):
        return _named(r, node, found)
    if name == "crosstab" and call.expressions and call.expressions[0].is_string:
        return _crosstab(r, node, call)
    if (r.dialect.name, name) in _RUN_A_STRING and len(call.expressions) == 1 and call.expressions[0].is_string:
        return _named(r, node, r.quoted_query(call.expressions[0]))
    if name == "exclude_columns" and (kept := _without_described(r, call, scope)):
        return _named(r, node, kept)
    if name in ("cluster", "clusterallreplicas") and (inner := _on_cluster(r, call)):
        return _named(r, node, inner)
    if isinstance(call, exp.Cast):  # A collection, as Oracle's MULTISET makes one of a query.
        return unnested(r, node, r.output(call, scope), r.dialect.fold("column_value"))
    if name == "json_each" and r.dialect.name in ("sqlite", "duckdb"):
        name = "embedded_json_each"
    for pattern, names in _GENERATORS:
        if pattern.fullmatch(name):
            return _generated(r, node, call, names, qualifier, scope)
    if vendors.is_catalog((name,)) or r.dialect.is_catalog((*qualifier, name)):
        if name == "result_scan":
            r.doubt("unknown-function", "RESULT_SCAN reads an earlier query's result. Use a temp table.", node)
        takes_columns = r.dialect.name in ("postgres", "redshift", "tsql")  # Elsewhere a bare name may be a table.
        arguments = [r.value(argument, scope) for argument in call.iter_expressions() if takes_columns]
        value = Value(either(arguments).through(COMPUTED).flows)
        r.skip(call)
        return _named(r, node, Relation([Field(STAR, value)], _multiplying(value)), complete=True)
    is_built_in = type(call) is not exp.Anonymous or (not qualifier and _ONE_VALUE.fullmatch(name))
    if r.dialect.name == "postgres" and is_built_in and not r.session.overloads((r.function_name(call),), ask=True):
        return _generated(r, node, call, None, qualifier, scope)  # There any function may stand in FROM.
    return _users_function(r, node, call, qualifier, scope)


def _is_function(r: Resolver, node: exp.Expr) -> bool:
    """In Oracle what `TABLE(…)` holds is a collection, also where a package's function gives it."""
    is_qualified = type(node) is exp.Dot and r.dialect.name != "oracle"
    return isinstance(node.expression if is_qualified else node, exp.Func)


def _without_described(r: Resolver, call: exp.Expr, scope: Scope) -> Relation | None:
    """Trino's `exclude_columns(TABLE(t), DESCRIPTOR(a, b))`."""
    if len(call.expressions) != 2 or (table := _table_argument(r, call.expressions[0], scope)) is None:
        return None
    described = list(call.expressions[1].find_all(exp.Column))
    return table.with_fields(stars.without(r, described, table, Scope(scope)))


def _on_cluster(r: Resolver, call: exp.Expr) -> Relation | None:
    """The table of ClickHouse's `cluster(name, database.table)` or `cluster(name, database, table)`."""
    name: list[str] = []
    for argument in call.expressions[1:3]:
        if len(name) < 2:
            name += r.dynamic_name(argument) if argument.is_string else r.dotted(argument)
    if not name:
        return None
    r.skip(call)
    return r.read(r.table(tuple(name), call), call)


def _text_search(r: Resolver, call: exp.Expr, scope: Scope) -> Relation | None:
    """T-SQL's full-text search of a table's columns, which gives the keys and ranks of the rows that match."""
    table, *arguments = call.expressions or [None]
    searched = _table_argument(r, table, scope, by_name=True) if table and arguments else None
    if searched is None:
        return None
    inner = Scope(scope, layout=[searched])
    starred = type(arguments[0]) is exp.Star
    values = [searched.whole()] * starred + [r.value(argument, inner) for argument in arguments[starred:2]]
    r.skip(*arguments[2:])
    rank, rows = either(values).through(COMPUTED), dict(searched.rows)
    add_flows(rows, rank.flows, FILTER)
    return Relation([Field("KEY", NOTHING), Field("RANK", Value(rank.flows))], rows)


def _is_call(node: exp.Expr, name: str) -> bool:
    return type(node) is exp.Anonymous and node.name.lower() == name and bool(node.expressions)


def _named(r: Resolver, node: exp.Expr, relation: Relation, complete: bool = False) -> Source:
    """`complete` says that the alias's names replace unknown columns, all of which have the same origins."""
    alias = node.args.get("alias")
    names = r.names(alias.args.get("columns") or ()) if alias else []
    if names and complete:
        relation = relation.with_fields([Field(name, relation.fields[0].value) for name in names])
    elif names:
        relation = relation.renamed(names)
    return Source((alias.name.lower(),) if alias and alias.name else (), relation, True)


def _multiplying(value: Value) -> Flows:
    rows: Flows = {}
    add_flows(rows, value.flows, MULTIPLIES)
    return rows


def _generated(
    r: Resolver, node: exp.Expr, call: exp.Expr, names: tuple[str, ...] | None, qualifier: list[str], scope: Scope
) -> Source:
    name = functions.name_of(call)
    alias = node.args.get("alias")
    listed = r.names(alias.args.get("columns") or ()) if alias else []
    value = r.output(call, scope)
    if name == "nodes" and qualifier:
        value = (r.variable("@" + qualifier[-1]) or r.column(qualifier, scope, node)).through(COMPUTED)
    rows = _multiplying(value)
    if name == "stack" and listed:
        return _named(r, node, Relation(stacked(r, call, listed, scope)))
    declared = [
        r.fold(c.this) for c in call.find_all(exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef) if c.this
    ]
    element = None
    if names == ("col",) and not listed and structs.explodes_map(r):
        names = ("key", "value")
    if names is None:
        own = {"tsql": "value", "spark": "id", "databricks": "id", "duckdb": r.function_name(call)}.get(r.dialect.name)
        names = (own or (r.fold(alias.this) if alias and alias.this else r.function_name(call)),)
    if len(names) == 1 and names != (STAR,) and len(listed) <= 1 and not declared:
        element = value
    if name == "string_split" and len(list(call.iter_expressions())) < 3:
        names = names[:1]
    own_names = declared or [r.dialect.fold(column) for column in names]
    columns = listed + [column for column in own_names[len(listed) :] if not (listed and column == STAR)]
    if node.args.get("ordinality") and len(columns) <= len(own_names):
        columns.append("ordinality")
    fields = structs.spread(value, columns) if name.startswith("inline") else [Field(c, value) for c in columns]
    if node.args.get("ordinality"):
        fields[-1] = Field(fields[-1].name, NOTHING)
    path = (alias.name.lower(),) if alias and alias.name else (r.function_name(call),)
    return Source(path, Relation(fields, rows), True, element)


def stacked(r: Resolver, call: exp.Expr, names: list[str], scope: Scope) -> list[Field]:
    """The columns of `STACK(n, …)`, which deals its other arguments out to them in turn."""
    cells = [r.output(cell, scope) for cell in call.iter_expressions()][1:]
    return [Field(name, either(cells[at :: len(names)])) for at, name in enumerate(names)]


def _crosstab(r: Resolver, node: exp.Expr, call: exp.Expr) -> Source:
    """PostgreSQL's pivot. The query in its string gives the rows' names, then a category, then a value."""
    pivoted, *categories = (r.quoted_query(text) for text in call.expressions if text.is_string)
    if pivoted.unknown or len(pivoted.fields) < 3:
        raise GapError("unsupported", "The columns of crosstab's query are not known. List them in it.")
    *keys, category, cell = (field.value for field in pivoted.fields)
    rows, flows = dict(pivoted.rows), dict(cell.flows)
    add_flows(rows, keys[0].flows, GROUP_BY)
    for chooser in (category, *(relation.whole() for relation in categories)):
        add_flows(flows, chooser.flows, CONDITIONAL)
    width = len(node.args["alias"].columns) if node.args.get("alias") else 0
    values = keys + [Value(flows)] * (width - len(keys))
    return _named(r, node, Relation([Field("", value) for value in values], rows))


def _unnest(r: Resolver, call: exp.Expr, named: exp.Expr, scope: Scope) -> Source:
    elements = [_element(r, array, scope) for array in call.expressions]
    alias = named.args.get("alias")
    names = r.names(alias.args.get("columns") or ()) if alias else []
    table = r.fold(alias.this) if alias and alias.this else ""
    if r.dialect.name == "bigquery":
        elements = [replace(element, is_row=True) for element in elements]
    whole = either(elements)
    if len(names) > len(elements):  # A map, or an array of rows, spreads over several columns.
        fields = structs.spread(whole if len(elements) == 1 else Value(whole.flows), names)
    elif not names and not table and r.dialect.name == "bigquery":
        fields = list(whole.members.fields) if whole.members else [Field(STAR, whole)]
    else:
        default = table if table and len(elements) == 1 and r.dialect.name != "duckdb" else "unnest"
        fields = [Field(names[at] if at < len(names) else default, value) for at, value in enumerate(elements)]
    if offset := call.args.get("offset"):
        fields.append(Field(r.fold(offset) if isinstance(offset, exp.Expr) else "ordinality", NOTHING))
    path = table or (names[0] if len(names) == 1 else "")
    element = whole if len(elements) == 1 and len(names) <= 1 and path else None
    return Source((path.lower(),) if path else (), Relation(fields, _multiplying(whole)), True, element)


def _element(r: Resolver, array: exp.Expr, scope: Scope) -> Value:
    return r.output(array, scope).through(COMPUTED)


def unnested(r: Resolver, node: exp.Expr, array: Value, default: str) -> Source:
    """The elements of an array that FROM names as if it were a table."""
    element = array.through(COMPUTED)
    name = r.dialect.fold(node.alias) or default
    return Source((name.lower(),), Relation([Field(name, element)], _multiplying(element)), True, element)


def _navigated(r: Resolver, node: exp.Expr, scope: Scope) -> Source:
    """Redshift's `t.array AS x AT i` and `UNPIVOT t.object AS v AT k`."""
    inner = node.this if type(node) is exp.Pivot else node
    index = inner.expression if type(inner) is exp.AtIndex else None
    inner = inner.this if index else inner
    found = unnested(r, inner, r.output(inner.unalias(), scope), inner.unalias().name)
    if index is None:
        return found
    key = Field(r.fold(index), (found.element or NOTHING) if type(node) is exp.Pivot else NOTHING)
    return replace(found, relation=found.relation.with_fields([*found.relation.fields, key]))


def array_join(r: Resolver, arrays: list[exp.Expr], scope: Scope) -> None:
    """ClickHouse's ARRAY JOIN, after which an array with no alias stands for its elements."""
    for array in arrays:
        if type(array) is exp.Table:
            r.skip(array)
            value = r.column(list(r.table_name(array)), scope, array)
        else:
            value = r.output(array.unalias(), scope)
        value = value.through(COMPUTED)
        scope.locals[array.alias_or_name.lower()] = value
        add_flows(scope.rows, value.flows, MULTIPLIES)


def names_file(call: exp.Expr) -> bool:
    """Whether the first argument of a function that is written to is a path, and not a host or a cluster."""
    return _FILE_READER.fullmatch(name := functions.name_of(call)) is not None and not name.endswith("cluster")


def _files(r: Resolver, call: exp.Expr) -> Relation | None:
    on_cluster = functions.name_of(call).endswith("cluster")  # Then the cluster's name comes first.
    first = next(islice(call.iter_expressions(), on_cluster, None), None)
    if first is None:
        return None
    paths = first.expressions if type(first) is exp.Array else [first]
    if not paths or not all(path.is_string for path in paths):
        return None
    if functions.name_of(call) == "openrowset" and not _PATH.search(first.name):  # Then it names a provider.
        return None
    r.skip(call)
    relations = [r.read(r.session.catalog.file(path.name), call) for path in paths]
    return relations[0] if len(relations) == 1 else stack_by_name(relations)


def _table_argument(r: Resolver, node: exp.Expr, scope: Scope, by_name: bool = False) -> Relation | None:
    if type(node) is exp.Kwarg:
        node = node.expression
    if _is_call(node, "table") or type(node) is exp.TableFromRows:
        node, by_name = next(node.iter_expressions()), True
    if isinstance(node, (exp.Query, exp.Table)):
        return r.query(node, scope)
    holds_name = node.is_string or r.session.variable(node.name)
    name = (r.dynamic_name(node) if holds_name else tuple(r.dotted(node))) if by_name else ()
    if not name:
        return None
    r.skip(node)
    return (scope.cte(name[0]) if len(name) == 1 else None) or r.read(r.table(name, node), node)


def _named_by_value(r: Resolver, node: exp.Expr, value: exp.Expr, scope: Scope) -> Source:
    """`TABLE('name')`, or a collection in a column or a variable."""
    if not isinstance(value, (exp.Condition, exp.Query)):
        raise GapError(
            "unsupported", f"{value.key.upper()} in FROM is not understood. Declare the statement's lineage."
        )
    if r.dialect.name == "snowflake" and not isinstance(value, exp.Column):
        return _named(r, node, r.read(r.table(r.dynamic_name(value), node), node))
    return unnested(r, node, r.output(value, scope), "column_value")


def _users_function(r: Resolver, node: exp.Expr, call: exp.Expr, qualifier: list[str], scope: Scope) -> Source:
    """Its result is known only if its definition is. Otherwise its arguments reach columns that cannot be told."""
    name = (*qualifier, r.dialect.fold(r.function_name(call) if type(call) is not exp.Anonymous else call.name))
    rows: Flows = {}
    if functions.name_of(call) in _REMOTE:
        r.skip(call)
        r.doubt("unknown-function", f"{name[-1]} reads from another system. Declare what it reads.", call)
        return _named(r, node, Relation([Field(STAR, NOTHING)]), complete=True)
    result = r.invoke(name, call, scope=scope)
    if result is not None:
        return _named(r, node, result)
    for argument in call.iter_expressions():
        if relation := _table_argument(r, argument, scope):
            add_flows(rows, relation.rows)
            add_flows(rows, relation.whole().flows, LOOSE)
        else:
            add_flows(rows, r.value(argument, scope).flows, LOOSE)
    message = f"What the table function {'.'.join(name)} reads is not known. Supply its definition, or declare it."
    r.doubt("unknown-function", message, call)
    return _named(r, node, Relation([Field(STAR, NOTHING)], rows), complete=True)
