"""What is known of functions: which hash, which aggregate, and which arguments are not values."""

import re
from collections.abc import Collection
from functools import lru_cache

from sqlglot import exp

from upriver.sql.dialects import Dialect, words
from upriver.sql.query.effects import COMPUTED, HASHED, PICKED, RESPELLED, SUMMED

_HASH = re.compile(
    r"md5(digest|number.*|_.*)?|sha\d*(digest|_.*)?|hash(bytes|text|agg)?|(standard|ora|fnv|func)_(hash|sha1)"
    r"|farm_?(fingerprint|hash)\d*|(xx|city|sip|murmur)_?hash.*|crc32|(binary_)?checksum|digest|hmac.*|crypt"
)
# One input's value can be read off the result of these, so they do not make it anonymous.
_PICKING = re.compile(
    r"m(in|ax|ode|edian)(_by|if)?|any.*|arbitrary|arg_?m(in|ax).*|first|last|group_?(concat|array|uniq).*"
    r"|(array|list|string|json|object|map|xml|multimap).*agg|collect_(list|set)|list|approx_?top.*|wm_concat"
    r"|percentile_?disc|histogram(_exact|_numeric)?|json_group_.*|\w+_agg|collect|stats_mode|map_union|reservoir_quantile"
)
_SUMMING = re.compile(
    r"count_big|stdevp?|varp?|geometric_mean|product|total|every|bit_(and|or|xor)|approx_\w+|try_(sum|avg)|mean|std"
    r"|some|measure|f(sum|avg)|kahan_sum|sumkahan|entropy|mad|sem|kurtosis_pop|hll_(accumulate|combine)"
)
_NAVIGATING = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
_RESPELLING = (exp.Cast, exp.Convert, exp.Lower, exp.Upper, exp.Trim, exp.Coalesce, exp.Nullif)
_DATE_PART = re.compile(
    r"(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?second)s?|iso(year|week)|dayof(week|year)|weekday"
    r"|epoch(_\w+)?|yyyy|yy|qq|mm|wk|ww|dd|dw|dy|do[wy]|hh|mi|ss|ms",
    re.IGNORECASE,
)
# Functions that may take a bare unit of time: with two more arguments, or with one.
_SHIFTING = re.compile(r"(?:date|time|timestamp|datetime)_?(?:add|sub|diff|diff_big|bucket)")
_CUTTING = re.compile(r"(?:pg)?(?:date|time|timestamp|datetime)_?(?:part|name|trunc)|extract")
# The place of an argument that is a type or a mode.
_KEYWORD_PLACES = {"identity": 0, "get_format": 0, "vector_distance": 2}
_ON_LISTS = re.compile(r"(list|array)\w*|apply|filter|reduce|transform|columns")
_TSQL_METHODS = words(
    "value query exist nodes tostring getancestor getdescendant getlevel getreparentedvalue isdescendantof"
    " asbinaryzm asgml astextzm bufferwithcurves bufferwithtolerance curvetolinewithtolerance envelopeangle"
    " envelopecenter instanceof isvaliddetailed makevalid numrings reorientobject ringn shortestlineto"
    " filter reduce mindbcompatibilitylevel"
)
_SPATIAL_METHOD = re.compile(r"ST[A-Z][a-z]\w*")
_SKETCHES = words("hll_count kll_quantiles")


def name_of(node: exp.Expr) -> str:
    """A function's name in lower case: its own if the parser does not know it, and else the parser's."""
    return node.name.lower() if isinstance(node, (exp.Anonymous, exp.AnonymousAggFunc)) else node.key


def step(node: exp.Expr) -> int:
    """How a function's arguments reach its result."""
    if is_sketch(node):
        return COMPUTED if node.name.lower().startswith("extract") else SUMMED
    return _step(node.key, name_of(node))


def is_sketch(node: exp.Expr) -> bool:
    dot = node.parent
    return type(dot) is exp.Dot and node.arg_key == "expression" and dot.this.name.lower() in _SKETCHES


@lru_cache(maxsize=4096)
def _step(key: str, name: str) -> int:
    kind = exp.EXPR_CLASSES[key]
    if issubclass(kind, _RESPELLING):
        return RESPELLED
    if _HASH.fullmatch(name):
        return HASHED
    if issubclass(kind, _NAVIGATING):
        return COMPUTED
    if _PICKING.fullmatch(name):
        return PICKED
    return SUMMED if issubclass(kind, exp.AggFunc) or _SUMMING.fullmatch(name) else COMPUTED


def aggregates_its_order(node: exp.Expr) -> bool:
    """Whether WITHIN GROUP gives a function its values, and not just their order."""
    return name_of(node).startswith(("percentile", "approx", "mode", "median", "quantile"))


def conditions(node: exp.Expr, arguments: list[exp.Expr]) -> Collection[int]:
    """The ids of the arguments that choose among values."""
    if isinstance(node, (exp.ArgMax, exp.ArgMin)):
        return {id(node.expression)}
    name = name_of(node)
    if name in ("choose", "elt"):
        return {id(arguments[0])}
    if name == "multiif":
        return {id(argument) for argument in arguments[:-1:2]}
    if isinstance(node, exp.CombinedAggFunc) and node.name.endswith("If"):
        return {id(argument) for argument in arguments[1 if name.startswith(("argmax", "argmin")) else -1 :]}
    return ()


def is_keyword(call: exp.Expr, argument: exp.Expr) -> bool:
    """Whether what the parser took for a column is a unit of time, a type or a mode."""
    if type(call) is exp.Anonymous and _KEYWORD_PLACES.get(call.name.lower(), -1) == argument.index:
        return True
    if type(call) is exp.Normalize and argument.arg_key == "form":
        return True
    return (
        (argument.arg_key == "unit" or (type(call) is exp.Anonymous and _is_place_of_unit(call, argument.index)))
        and argument.args.get("table") is None
        and _DATE_PART.fullmatch(argument.name) is not None
        and not argument.this.args.get("quoted")
    )


def _is_place_of_unit(call: exp.Expr, index: int | None) -> bool:
    """Anywhere else, as in `make_date(year, month, day)`, such a word is a column."""
    name, count = call.name.lower(), len(call.expressions)
    if index != 0:
        return index == 1 and name == "last_day"
    return bool((count > 2 and _SHIFTING.fullmatch(name)) or (count > 1 and _CUTTING.fullmatch(name)))


def is_method(dialect: Dialect, call: exp.Expr) -> bool:
    """Whether a function after a dot is known to work on the column before it."""
    name = name_of(call)
    if dialect.name == "tsql":
        is_in_schema = call.parent is not None and call.parent.this.name.lower() == "dbo"
        return not is_in_schema and (name in _TSQL_METHODS or _SPATIAL_METHOD.fullmatch(call.name) is not None)
    return dialect.name == "duckdb"


def is_json_path(dialect: Dialect, arrow: exp.Expr) -> bool:
    """Whether what the parser took for a lambda is `column -> key`. DuckDB has both."""
    if dialect.name != "duckdb" or arrow.args.get("colon") or arrow.parent is None:
        return not dialect.lambdas
    return not _ON_LISTS.fullmatch(name_of(arrow.parent)) or arrow.arg_key == "this"


def naming_expression(table: exp.Expr) -> exp.Expr | None:
    """What is within `IDENTIFIER(…)`, where that stands for a table's name."""
    this = table.args.get("this")
    if type(this) is exp.DynamicIdentifier or (type(this) is exp.Anonymous and this.name.lower() == "identifier"):
        return next(this.iter_expressions(), None)
    return None


def is_table_function(table: exp.Expr) -> bool:
    return isinstance(table.args.get("this"), exp.Func) and naming_expression(table) is None
