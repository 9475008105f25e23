"""Ranks the dialects by how much a script looks like each."""

import re
from collections import Counter
from collections.abc import Sequence

from upriver.sql.dialects import DIALECTS, Dialect

_SAMPLE = 50_000
_MAJORITY = 0.8
_NUMBER = re.compile(r"(?<![\w$])\d\w*+")
_NOISE = re.compile(r"--[^\n]*+|/\*(?!!).*?(?:\*/|\Z)|'[^'\n]*+'", re.DOTALL)
# Signs that few other dialects have, two spaces apart. The order breaks ties.
_SIGNS = {
    "postgres": r"""
        ::  \bplpgsql\b  \bon conflict\b  \bdistinct on\b  \bjsonb  \b(big)?serial\b  \bsearch_path\b  \n\\\w
        \bdo \$
    """,
    "snowflake": r"""
        \bflatten\(  \biff\(  \bqualify\b  \btransient\b  \bvariant\b  \w:\w+::  \bcopy into\b
        \b(use|create|alter|replace) warehouse\b|\bwarehouse ?=
        \btimestamp_[nl]tz\b  \bfile_format\b  \bswap with\b  \bidentifier\(  \bobject_construct\(
        (?<!with\s)\bexecute as (caller|owner)\b
    """,
    "bigquery": r"""
        `[\w-]+\.[\w.*-]+`  \bsafe_(cast|divide)\(  \b(int|float)64\b  \bstruct[<(]  \* except ?\(
        \boptions ?\(  _table_suffix  \b(date|timestamp|datetime)_diff\(  \bcountif\(
        \bany type\b  \[(safe_)?(offset|ordinal)\(  \bsafe\.\w  \bwith offset\b  \bselect as (struct|value)\b
        \blanguage js\b  `\w+-[\w-]+`\.\w  #standardsql
        \bfunction [\w.`-]{1,200}+ ?\([^;$]{0,500}?\)\s{1,9}+(returns [^;$()]{1,200}? )?as \(
    """,
    "tsql": r"""
        \n ?go ?\r?\n  \[[a-z_][\w ]*\]\.\[  \bdbo\.  \bnolock\b  \bdeclare @  \bselect top\b  \b(from|into) #\w
        \bnvarchar\b  \b(cross|outer) apply\b  \bnocount\b  \bexec \w  \bisnull\(  \n ?print ''  \bn''\W
        \bwith execute as\b  @\w+ (n?varchar|(big)?int|date|bit|decimal)
    """,
    "mysql": r"""
        `\w+`  \bauto_increment\b  \bengine ?= ?(innodb|myisam)  \bdelimiter\b  \bon duplicate key\b
        \bdefiner ?=
    """,
    "databricks": r"""
        \busing (delta|parquet)\b  \b(deep|shallow) clone\b  \bzorder\b  \blateral view\b  \btblproperties\b
        \binsert overwrite\b  \b(delta|parquet)\.`  \bset \*  \bcollect_(list|set)\(
    """,
    "hive": r"""
        \bstored as\b  \brow format\b  \bset hive\.  \$\{hive
    """,
    "redshift": r"""
        \b(dist|sort)key\b  \bdiststyle\b  \biam_role\b  \bno schema binding\b  \bunload ?\(  \bencode \w
    """,
    "oracle": r"""
        \bvarchar2\b  \n ?/ ?\r?\n  \bdbms_\w+\.  \bfrom dual\b  \brownum\b  \(\+\)  \bpackage body\b
        \bsysdate\b  \bminus\b
    """,
    "duckdb": r"""
        \bread_(csv|parquet|json)\w*\(  \bby name\b  \bcolumns\(  \bcreate (or replace )?macro\b  \blist_\w+\(
    """,
    "clickhouse": r"""
        mergetree\b  \barray join\b  \bprewhere\b  \buint\d+\b  \blowcardinality\(  \bto(date|startof\w+)\(
    """,
    "trino": r"""
        \bcross join unnest\b  \bwith \( ?format ?=  \bapprox_distinct\(  \bdate_parse\(
    """,
}
# What a dialect never has. Only one that refuses much of the standard needs them.
_AGAINST = {
    "bigquery": re.compile(r"\bunion\s++(?:select\b|\()|\bdouble\s++precision\b|\bsimilar\s++to\b|\w\s!?~\*?\s", re.I)
}
_FIRST_WORD = re.compile(r"\A\\b([a-z_]+)(?![?*+{])")


def _compiled(sign: str) -> re.Pattern[str]:
    """A search is several times as fast if it begins with letters, so the test of a word's start goes behind them."""
    return re.compile(_FIRST_WORD.sub(r"\1(?<!\\w\1)", sign))


_PATTERNS = {name: list(map(_compiled, re.split(r"\s{2,}", signs.strip()))) for name, signs in _SIGNS.items()}


def likely_dialects(sql: str) -> list[Dialect]:
    """The dialects, the likeliest first.

    >>> likely_dialects("select top 3 * from dbo.t")[0].name
    'tsql'
    """
    scores = signs_in(sql)
    return [DIALECTS[name] for name in sorted(scores, key=lambda name: -scores[name])]


def signs_in(sql: str) -> dict[str, int]:
    """How many of each dialect's signs a script has."""
    lines = _NUMBER.sub("0", _NOISE.sub("''", sql[:_SAMPLE].lower())).split("\n")
    text = "\n".join(["", *dict.fromkeys(" ".join(line.split()) for line in lines), ""])  # Seeds repeat themselves.
    return {name: sum(1 for sign in signs if sign.search(text)) for name, signs in _PATTERNS.items()}


def dialects_by_company(scripts: Sequence[str]) -> list[str | None]:
    """For each script whose own signs leave it open, the dialect that nearly all of the others are in.

    >>> dialects_by_company(["select 1", "select top 3 * from dbo.t", "go\\n"])
    ['tsql', None, None]
    """
    scores = [signs_in(sql) for sql in scripts]
    leaders = [[name for name, score in each.items() if score == max(each.values())] for each in scores]
    votes = Counter(names[0] for names in leaders if len(names) == 1)
    usual = next((name for name, count in votes.items() if count >= _MAJORITY * votes.total()), None)
    return [
        usual if usual in names[1:] and not _rules_out(sql, usual) else None
        for sql, names in zip(scripts, leaders, strict=True)
    ]


def _rules_out(sql: str, dialect: str) -> bool:
    """
    >>> _rules_out("select 1 union select 2", "bigquery"), _rules_out("select 1 -- union select 2", "bigquery")
    (True, False)
    """
    return dialect in _AGAINST and _AGAINST[dialect].search(_NOISE.sub("''", sql[:_SAMPLE])) is not None
