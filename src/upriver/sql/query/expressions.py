"""Follows an expression down to its columns, noting how each bears on the result."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from sqlglot import exp

from upriver.sql import vendors
from upriver.sql.query import columns, functions, operands, stars, structs
from upriver.sql.query.effects import (
    COMPUTED,
    CONDITIONAL,
    COPIED,
    DIRECT,
    FILTER,
    JOIN,
    KEY,
    MOVED,
    SUMMED,
    WINDOW,
    chain,
)
from upriver.sql.query.operands import BUILDERS
from upriver.sql.query.relations import NOTHING, Field, Flows, Value, add_flows, either
from upriver.sql.query.scope import Scope
from upriver.sql.text.lexer import Name, written_name

if TYPE_CHECKING:
    from upriver.sql.query.resolver import Resolver

# These hand on the fields of a struct, or of the structs in an array.
_CARRIERS = frozenset(
    {exp.Paren, exp.Bracket, exp.ArrayAgg, exp.AnyValue, exp.IgnoreNulls, exp.Order, exp.Limit, exp.Distinct}
    | {exp.ArrayConcatAgg, exp.HavingMax, exp.ArgMax, exp.ArgMin, exp.First, exp.Last, exp.Explode, exp.Inline}
)
_PLAIN_BINARIES = frozenset(
    {exp.And, exp.Or, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NEQ, exp.Like}
)
_ON_STRUCTS = frozenset({exp.Bracket, exp.StructExtract, exp.Cast, exp.TryCast, exp.Tuple})
_IN_XQUERY = re.compile(r'sql:(?:column|variable)\(\s*+"([^"]++)"')


def value_of(r: Resolver, node: exp.Expr, scope: Scope) -> Value:
    while type(node) is exp.Paren:
        node = node.this
    if build := BUILDERS.get(type(node)):
        return build(r, node, scope)
    if type(node) in _ON_STRUCTS and (value := structs.of(r, node, scope)) is not None:
        return value
    core = node
    while type(core) in _CARRIERS and isinstance(core.this, exp.Expr):
        core = core.this
    walk = Walk(r, scope, {}, core if type(core) in BUILDERS else None)
    walk.run(node, MOVED)
    if walk.carried is None:
        return Value(walk.flows)
    inner, effect = walk.carried
    members = inner.members
    if members is not None:
        fields = [Field(name, value.through(effect), without) for name, value, without in members.fields]
        for field in fields:
            add_flows(field.value.flows, walk.flows)
        members = members.with_fields(fields)
    add_flows(walk.flows, inner.flows, effect)
    return Value(walk.flows, members=members)


class Walk(Struct, eq=False):
    """A walk that keeps its own stack, since a long chain of ORs is as deep as it is long."""

    r: Resolver
    scope: Scope
    flows: Flows
    core: exp.Expr | None = None
    carried: tuple[Value, int] | None = None
    pending: list[tuple[exp.Expr, int]] = []

    def run(self, root: exp.Expr, effect: int) -> None:
        r, scope, pending = self.r, self.scope, self.pending
        pending.append((root, effect))
        while pending:
            node, effect = pending.pop()
            kind = type(node)
            if node is self.core:
                self.carried = (value_of(r, node, scope), effect)
            elif kind is exp.Column:
                self.add(columns.nearby(r, node, scope) or operands.any_column(r, node, scope), effect)
            elif kind in _PLAIN_BINARIES:
                effect = chain(COMPUTED, effect)
                left, right = node.args["this"], node.args["expression"]
                if type(right) is not exp.Literal:
                    pending.append((right, effect))
                pending.append((left, effect))
            elif kind in BUILDERS:
                self.add(BUILDERS[kind](r, node, scope), effect)
            elif kind in _ON_STRUCTS and (value := structs.of(r, node, scope)) is not None:
                self.add(value, effect)
            elif kind is not exp.Literal:
                _RULES[kind](self, node, effect)

    def add(self, value: Value, effect: int) -> None:
        flows = self.flows
        if len(value.flows) > 1:
            self.r.budget.spend(len(value.flows))
        for origin, own in value.flows.items():
            if own := own if effect == COPIED else chain(own, effect):
                flows[origin] = flows.get(origin, 0) | own

    def push(self, part: Any, step: int, effect: int) -> None:
        """Queues a node or a list of them, which reach the current node by one step."""
        if isinstance(part, exp.Expr):
            self.pending.append((part, chain(step, effect)))
        elif type(part) is list:
            effect = chain(step, effect)
            self.pending.extend([(item, effect) for item in reversed(part) if isinstance(item, exp.Expr)])

    def push_all(self, node: exp.Expr, step: int, effect: int, **steps: int) -> None:
        """Queues all of a node's arguments: the named ones by their own steps, and the others by `step`."""
        for key, part in reversed(node.args.items()):
            if part is not None:
                self.push(part, steps.get(key, step), effect)


Rule = Callable[[Walk, exp.Expr, int], None]


def _steps(step: int, **steps: int) -> Rule:
    return lambda walk, node, effect: walk.push_all(node, step, effect, **steps)


def _operator(walk: Walk, node: exp.Expr, effect: int) -> None:
    effect = chain(COMPUTED, effect)
    for part in node.iter_expressions(reverse=True):
        if type(part) is not exp.Literal:
            walk.pending.append((part, effect))


def _ignore(walk: Walk, node: exp.Expr, effect: int) -> None:
    if type(node) is not exp.Var and (type(node) is not exp.DataType or node.expressions):
        walk.r.skip(node)


def _collate(walk: Walk, node: exp.Expr, effect: int) -> None:
    walk.r.skip(node.expression)
    walk.push(node.this, COPIED, effect)


def _count(walk: Walk, node: exp.Expr, effect: int) -> None:
    if isinstance(node.this, exp.Expr) and stars.is_star(node.this):
        walk.r.skip(node.this)
    else:
        walk.push_all(node, SUMMED, effect)


def _exists(walk: Walk, node: exp.Expr, effect: int) -> None:
    if isinstance(node.this, exp.Query):
        relation = walk.r.query(node.this, walk.scope)
        walk.add(Value(relation.rows), effect)
        if isinstance(node.this.unnest(), (exp.Except, exp.Intersect)):  # Then the values decide if there is a row.
            walk.add(relation.whole(), effect)
    else:
        _call(walk, node, effect)


def _decode(walk: Walk, node: exp.Expr, effect: int) -> None:
    subject, *rest = node.expressions
    walk.push(subject, CONDITIONAL, effect)
    for at, item in enumerate(rest):
        walk.push(item, COMPUTED if at % 2 or at == len(rest) - 1 else CONDITIONAL, effect)


def _window(walk: Walk, node: exp.Expr, effect: int) -> None:
    walk.push(node.this, COPIED, effect)
    followed = set()
    spec: exp.Expr | None = node
    while spec is not None and id(spec) not in followed:
        followed.add(id(spec))
        for key in ("partition_by", "order", "spec"):
            walk.push(spec.args.get(key), WINDOW, effect)
        spec = walk.scope.windows.get(spec.text("alias").lower())


def _within_group(walk: Walk, node: exp.Expr, effect: int) -> None:
    walk.push(node.this, COPIED, effect)
    step = functions.step(node.this) if functions.aggregates_its_order(node.this) else WINDOW
    walk.push(node.expression.expressions, step, effect)


def _order(walk: Walk, node: exp.Expr, effect: int) -> None:
    walk.push(node.this, COPIED, effect)
    walk.push(node.expressions, WINDOW if effect & DIRECT else COPIED, effect)


def _compare(walk: Walk, node: exp.Expr, effect: int) -> None:
    """An equality, or IN with a query. In a condition it says that two columns hold the same keys."""
    r = walk.r
    other = node.args.get("query") if type(node) is exp.In else node.expression
    if r.dialect.name in ("clickhouse", "sqlite") and type(table := node.args.get("field")) is exp.Column:
        other = table.replace(exp.table_(table.name, table.table or None))  # `x IN t` reads the table.
    if other is None or type(other) is exp.Literal or not effect & (JOIN | FILTER):
        _operator(walk, node, effect)
        return
    step = chain(COMPUTED, effect)
    left, right = _sides(walk, node.this, step), _sides(walk, other, step)
    if len(left) == len(right) and type(node.parent) is not exp.Not:
        for one, another in zip(left, right, strict=True):
            r.equate(one, another)


def _sides(walk: Walk, node: exp.Expr, effect: int) -> list[Value]:
    if type(node) is exp.Column:
        values = [operands.column(walk.r, node, walk.scope)]
    elif isinstance(node, (exp.Query, exp.Table)):
        relation = walk.r.query(node, walk.scope)
        if node.parent and type(row := node.parent.this) is exp.Tuple:
            walk.r.doubt_width(relation, len(row.expressions), "A comparison of rows", node, exactly=True)
        walk.add(Value(relation.rows), effect)
        values = [field.value for field in relation.fields]
    else:
        values = [
            value_of(walk.r, item, walk.scope) for item in (node.expressions if type(node) is exp.Tuple else [node])
        ]
    for value in values:
        walk.add(value, effect)
    return values


def _call(walk: Walk, node: exp.Expr, effect: int) -> None:
    r, step = walk.r, functions.step(node)
    arguments = list(node.iter_expressions())
    conditions = functions.conditions(node, arguments) if len(arguments) > 1 else ()
    if type(node) is exp.Anonymous:
        qualifier = r.dotted(node.parent.this) if type(node.parent) is exp.Dot and node.arg_key == "expression" else []
        walk.add(_beyond_arguments(r, node, qualifier, walk.scope), effect)
        if step == SUMMED and not functions.is_sketch(node) and r.is_users(node, qualifier):
            step = COMPUTED  # To take it for a sum would call its result anonymous.
    for argument in reversed(arguments):
        if type(argument) is exp.Lambda:
            _lambda(walk, argument, effect)
        elif (
            type(argument) is exp.Column
            and functions.is_keyword(node, argument)
            and not any(x.find(argument.name) for x in walk.scope.layout)
        ):
            r.skip(argument)
        else:
            walk.pending.append((argument, chain(CONDITIONAL if id(argument) in conditions else step, effect)))


def _beyond_arguments(r: Resolver, call: exp.Expr, qualifier: list[str], scope: Scope) -> Value:
    """What a user's function reads, or the variable that a call stands for."""
    if r.dialect.name == "oracle" and (collection := r.variable(call.name)):
        return collection
    if r.dialect.name == "duckdb" and call.name.lower() == "getvariable" and call.expressions:
        return r.variable(call.expressions[0].name) or NOTHING
    own = r.fold(call.this) if isinstance(call.this, exp.Expr) else r.dialect.fold(call.name)
    name = (*qualifier, *(own.split(".") if r.dialect.name == "bigquery" else [own]))
    if vendors.reads_by_name(name):
        r.doubt("unknown-function", f"{call.name} reads data that it names in a string. Declare that input.", call)
    if r.dialect.name == "tsql" and call.expressions and (paths := _IN_XQUERY.findall(call.expressions[0].name)):
        return either([_in_xquery(r, path, scope, call) for path in paths]).through(COMPUTED)
    if (value := r.returned(name, call)) is None and r.is_undefined(name) and not _is_method(r, call, name, scope):
        message = f"What the function {'.'.join(name)} reads is not known. Supply its definition, or declare it."
        r.doubt("unknown-function", message, call)
    return value or NOTHING


def _in_xquery(r: Resolver, name: str, scope: Scope, call: exp.Expr) -> Value:
    """The column or the variable that T-SQL's XQuery takes from the statement around it."""
    if name.startswith("@"):
        return r.variable(name) or NOTHING
    return r.column(written_name(name, r.dialect), scope, call)


def _is_method(r: Resolver, call: exp.Expr, name: Name, scope: Scope) -> bool:
    """Whether what comes before a function's name is a value, and not its schema."""
    if type(call.parent) is not exp.Dot or call.arg_key != "expression":
        return False
    if len(name) == 1 or functions.is_method(r.dialect, call) or r.session.variable(name[0]):
        return True
    return columns.is_certain(scope, name[0]) or (len(name) > 2 and scope.source(name[:1]) is not None)


def _lambda(walk: Walk, node: exp.Expr, effect: int) -> None:
    # Its parameters stand for the other arguments, which flow to the result anyway.
    is_path = functions.is_json_path(walk.r.dialect, node)
    inner = Scope(walk.scope)
    for parameter in node.expressions:
        walk.r.skip(parameter)
        for name in parameter.find_all(exp.Identifier):
            column = walk.r.column([walk.r.fold(name)], walk.scope, name) if is_path else NOTHING
            inner.locals[name.name.lower()] = column
            walk.add(column, chain(COMPUTED, effect))
    Walk(walk.r, inner, walk.flows).run(node.this, chain(COMPUTED, effect))


def _comprehension(walk: Walk, node: exp.Expr, effect: int) -> None:
    inner = Scope(walk.scope)
    for parameter in filter(None, (node.expression, node.args.get("position"))):
        walk.r.skip(parameter)
        inner.locals[parameter.name.lower()] = NOTHING
    walk.push(node.args["iterator"], COMPUTED, effect)
    Walk(walk.r, inner, walk.flows).run(node.this, chain(COMPUTED, effect))
    if condition := node.args.get("condition"):
        Walk(walk.r, inner, walk.flows).run(condition, chain(CONDITIONAL, effect))


def _alias(walk: Walk, node: exp.Expr, effect: int) -> None:
    value = value_of(walk.r, node.this, walk.scope)
    if walk.r.dialect.aliases == "everywhere":
        walk.scope.aliases[node.alias.lower()] = value
    walk.add(value, effect)


def _named_argument(walk: Walk, node: exp.Expr, effect: int) -> None:
    if isinstance(node.this, exp.Expr):
        walk.r.skip(node.this)
    walk.push(node.expression, COPIED, effect)


def _table(walk: Walk, node: exp.Expr, effect: int) -> None:
    relation = walk.r.query(node, walk.scope)
    walk.add(Value(relation.rows), effect)
    walk.add(relation.whole(), effect)


def _is_call(kind: type[exp.Expr]) -> bool:
    return issubclass(kind, exp.Func) and not issubclass(kind, exp.Connector)


_RULES: dict[type[exp.Expr], Rule] = {
    **{kind: _call if _is_call(kind) else _operator for kind in exp.EXPR_CLASSES.values()},
    **dict.fromkeys((exp.Paren, exp.Ordered, exp.Distinct, exp.Where, exp.IgnoreNulls), _steps(COPIED)),
    **dict.fromkeys((exp.RespectNulls, exp.Limit, exp.Prior, exp.ConnectByRoot), _steps(COPIED)),
    **dict.fromkeys((exp.DataType, exp.Var, exp.JSONPath, exp.NextValueFor, exp.SessionParameter), _ignore),
    **dict.fromkeys((exp.EQ, exp.NullSafeEQ, exp.In), _compare),
    **dict.fromkeys((exp.If, exp.Nvl2), _steps(COMPUTED | KEY, this=CONDITIONAL)),
    exp.Case: _steps(COMPUTED | KEY, this=CONDITIONAL),
    exp.Collate: _collate,
    exp.Filter: _steps(COPIED, expression=CONDITIONAL),
    exp.HavingMax: _steps(COPIED, expression=CONDITIONAL),
    exp.DecodeCase: _decode,
    exp.Count: _count,
    exp.Exists: _exists,
    exp.Window: _window,
    exp.WithinGroup: _within_group,
    exp.Order: _order,
    exp.Comprehension: _comprehension,
    exp.Lambda: _lambda,
    exp.Alias: _alias,
    exp.Kwarg: _named_argument,
    exp.PropertyEQ: _named_argument,
    exp.Table: _table,
}
