"""How a job writes a table, as far as that bears on running it a second time."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal

from upriver.model.graph import Operation
from upriver.model.names import split_name

Way = Literal[
    "rebuild",
    "overwrite",
    "merge",
    "update",
    "delete",
    "append",
    "accumulate",
    "insert-new",
    "incremental",
    "microbatch",
    "snapshot",
]
"""`overwrite` replaces some rows; `accumulate` adds to stored values; `insert-new` skips rows that it has already."""

_WORD = "_the_table_"
_TABLE = rf"{_WORD}(?!\.)"
_NO_CODE = re.compile(r"'(?:[^']++|'')*+'|--[^\n]*+|/\*.*?\*/|0x[0-9A-Fa-f]{16,}", re.DOTALL)
_NO_QUOTES = str.maketrans("", "", '"`[]')
_GUARD = re.compile(r"\bnot\s+(?:exists|in)\b|\bmax\s*\(|\bis\s+null\b|\b(?:except|minus|anti)\b")
_SKIPS = re.compile(r"\bdo\s+nothing\b|\binsert\s+(?:or\s+)?ignore\b")
_UPSERTS = re.compile(r"\bdo\s+update\b|\bon\s+duplicate\s+key\b|\b(?:upsert|replace)\s+into\b")
_ARGUMENT = r"(?:[^()]|\((?:[^()]|\([^()]*+\))*+\))"
_WINDOW = re.compile(
    r"-\s*interval\s*(?:'[^']*'|\d+)(?:\s+(?:hour|day|week|month|year)s?\b)?|\binterval\s*'?-\s*\d+(?:[^'\n]*')?"
    r"|\b(?:\d+\s+(?:days?\s+)?|unbounded\s+)preceding\b|\blag(?=\s*\()"
    rf"|\b(?:(?:date|datetime|timestamp)_?sub|subdate|subtract(?:hour|day|week|month)s)\s*\({_ARGUMENT}*+\)"
    rf"|\b(?:(?:date|datetime|timestamp)_?add|add_?months|date|datetime)\s*\({_ARGUMENT}*?,\s*'?-\s*\d{_ARGUMENT}*+\)"
    r"|(?:\b(?:current_date|sysdate|getdate|today)(?:\(\))?|::date|\bas\s+date\)|\bdate\s*'[^']*')\s*-\s*\d+"
    r"|\bbetween\s+(?:date\s*)?'[\dY]{4}-[\dM]{2}-[\dD]{2}'\s+and\s+(?:date\s*)?'[\dY]{4}-[\dM]{2}-[\dD]{2}'"
    r"|(?:>=?|\bbetween)\s*date_trunc\s*\([^()]*\b(?:week|month|quarter|year)\b'?",
    re.IGNORECASE,
)
_BY_OPERATION: dict[Operation | None, Way] = {
    "create": "rebuild",
    "overwrite": "overwrite",
    "merge": "merge",
    "update": "update",
    "delete": "delete",
    "append": "append",
}


@lru_cache(maxsize=256)
def _table(name: str) -> str:
    """Matches the name with more or fewer qualifiers, and not its namesake in another schema."""
    pattern = r"(?:[\w$-]+\.)*"
    *qualifiers, leaf = (re.escape(part) for part in split_name(name.lower()))
    for qualifier in qualifiers:
        pattern = rf"(?:{pattern}{qualifier}\.)?"
    return rf"(?<![\w$.]){pattern}{leaf}(?![\w$])"


@lru_cache(maxsize=8)
def _bare(sql: str) -> str:
    """In lower case, without comments, quotes or the contents of strings. It is asked for table after table."""
    code = _NO_CODE.sub(lambda found: "''" if found[0][0] in "'0" else " ", sql)
    return code.translate(_NO_QUOTES).lower()


def _code(sql: str, name: str) -> str:
    """The statements that name the table, with one fixed word for it. A script of seed rows has megabytes of others."""
    leaf = split_name(name.lower())[-1]
    lines = ";".join(statement for statement in _bare(sql).split(";") if leaf in statement).split("\n")
    return "\n".join(re.sub(_table(name), _WORD, line) if leaf in line else line for line in lines)


def selects_from(sql: str, name: str) -> bool:
    """A DELETE's condition reads the table too, and carries nothing forward."""
    return bool(re.search(rf"\b(?:from|join)\s+{_TABLE}", re.sub(r"\bdelete\s+from\b", " ", _code(sql, name))))


def _adds_up(statement: str) -> bool:
    alias = re.search(rf"{_WORD}\s+(?:as\s+)?(\w+)", statement)
    own = rf"(?:{_WORD}\.|{re.escape(alias[1])}\.)?" if alias else rf"(?:{_WORD}\.)?"
    return bool(
        re.search(
            rf"(?:\bset|\bupdate|,)\s*(?:\w+\.)?(\w+)\s*(?:\+=|=\s*(?:coalesce\s*\(\s*)?{own}\1\b(?:\s*,\s*0\s*\))?\s*[-+])",
            statement,
        )
    )


def _insertion(statement: str) -> Way:
    if _UPSERTS.search(statement):
        return "merge"
    reads_itself = re.search(rf"\b(?:from|join)\s+{_TABLE}", statement)
    return "insert-new" if _SKIPS.search(statement) or (reads_itself and _GUARD.search(statement)) else "append"


def _ways(sql: str, name: str) -> Iterator[Way | Literal["clear"]]:
    """Those of the statements that name the table as their target, in order."""
    for statement in _code(sql, name).split(";"):
        if found := re.search(
            rf"\btruncate\s+(?:table\s+)?(?:only\s+)?(?:[\w.$]+\s*,\s*)*{_TABLE}(\s+partition)?", statement
        ):
            yield "delete" if found[1] else "clear"
        elif found := re.search(rf"\bcreate\s+(?:\w+\s+){{0,4}}?(?:table|view)\s+{_TABLE}", statement):
            yield "clear"
        elif re.search(rf"\bcreate\s+table\s+if\s+not\s+exists\s+{_TABLE}\s+as\b", statement):
            yield "insert-new"
        elif re.search(rf"\balter\s+table\s+{_TABLE}\s+(?:drop|truncate)\s+(?:if\s+exists\s+)?partition", statement):
            yield "delete"
        elif found := re.search(rf"\bdelete\s+(?:from\s+)?(?:only\s+)?{_TABLE}(.*)", statement, re.DOTALL):
            condition = found[1].partition("where")[2].strip()
            if not re.search(r"\b(?:using|join)\b", found[1]) and condition in ("", "true", "1=1", "1 = 1"):
                yield "clear"
            elif re.search(r"(?<!<)=|>|\b(?:in|between|exists|like|is)\b", condition):  # Not only rows past their age.
                yield "delete"
        if found := re.search(rf"\binsert\s+overwrite\s+(?:table\s+|into\s+)?{_TABLE}(\s+partition)?", statement):
            yield "overwrite" if found[1] else "clear"
        elif re.search(rf"\binsert\s+into\s+(?:table\s+)?{_TABLE}\s+replace\s+(?:where|using|on)\b", statement):
            yield "overwrite"
        elif re.search(
            rf"\b(?:(?:insert|upsert|(?<!or )replace)\s+(?:\w+\s+){{0,3}}?|copy\s+(?:into\s+)?){_TABLE}(?!\s+to\b)",
            statement,
        ):
            yield "accumulate" if _adds_up(statement) else _insertion(statement)
        elif re.search(rf"\bmerge\s+(?:into\s+)?{_TABLE}", statement):
            mends = re.search(r"\bthen\s+(?:update|delete)\b", statement)
            yield "accumulate" if _adds_up(statement) else "merge" if mends else "insert-new"
        elif re.search(rf"\bupdate\s+(?:only\s+)?{_TABLE}", statement):
            yield "accumulate" if _adds_up(statement) else "update"


def only_defines(sql: str, name: str) -> bool:
    """Whether SQL creates or alters a table, and has no statement that writes its rows."""
    defines = re.search(rf"\b(?:create|alter)\s+(?:\w+\s+){{0,7}}?{_TABLE}", _code(sql, name))
    return defines is not None and set(_ways(sql, name)) <= {"clear"}


def way_in_sql(sql: str, name: str, operation: Operation | None) -> Way | None:
    """`operation` is the SQL engine's word for the whole script, which holds where no statement names the table.

    >>> way_in_sql("insert into s.t select * from u; delete from s.t where day < current_date - 90", "s.t", None)
    'append'
    """
    found: list[Way] = []
    deleted = False
    for way in _ways(sql, name):
        if way == "clear":
            return "rebuild"
        deleted |= way == "delete"
        found.append("overwrite" if deleted and way in ("append", "insert-new") else way)
    worst: tuple[Way, ...] = ("append", "accumulate", "insert-new", "overwrite", "merge", "update", "delete")
    if "insert-new" in found and "update" in found and "append" not in found:
        return "merge"
    return next((way for way in worst if way in found), _BY_OPERATION.get(operation))


def way_in_dbt(node: str, properties: Mapping[str, object], in_sql: Way | None) -> Way | None:
    """What dbt sends says little: an incremental model's first run is a CREATE, and its later ones look like merges."""
    materialization = properties.get("materialization") or node.partition(".")[0]
    if materialization == "snapshot":
        return "snapshot"
    if materialization == "incremental":
        return "microbatch" if properties.get("incremental_strategy") == "microbatch" else "incremental"
    if materialization in ("table", "seed", "materialized_view", "dynamic_table"):
        return "rebuild"
    return "incremental" if node.startswith("model.") and in_sql not in (None, "rebuild") else in_sql


def look_back(sql: str) -> str | None:
    """Words that suggest it reads earlier periods than the one that it writes."""
    found = _WINDOW.search(sql)
    return " ".join(found[0].split()) if found else None
