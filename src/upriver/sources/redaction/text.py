"""Masks the secrets within one text: a URI, a command line, a log message or a SQL script."""

import re
from collections.abc import Iterable, Iterator

from upriver.sources.redaction.signs import MASK, is_harmless, is_secret_name

Span = tuple[int, int]

_URI_SECRETS = (
    # A password may hold an unescaped slash or at sign, but digits before a slash are a port.
    re.compile(
        r"""://[^\s/:@'"\[]*+:(?!\d+[/?;,])(?P<secret>[^\s'"@]{1,1000}+(?:@[^\s'"@/?;,]*+(?=@))*+)@""",
    ),
    re.compile(r"""://[^\s/:@'"]++@[^\s/:@'"]++:(?!\d+[?;,])(?P<secret>[^\s'"@/]++)@"""),  # Azure's user@server.
    re.compile(r"https?://(?P<secret>[\w-]{20,}+)@"),  # A token in place of a user, as git hosts take it.
    # Google's API keys and Azure's function keys, by their shapes. Other values there may tell two datasets apart.
    re.compile(r"[?&]key=(?P<secret>AIza[\w-]{35})"),
    re.compile(r"[?&]code=(?P<secret>(?:[\w+/-]|%2[BbFf]){54}(?:==|%3[Dd]%3[Dd]))"),
    re.compile(r"jdbc:oracle:\w+:[^\s/@:]+/(?P<secret>[^\s@]{1,1000}+)@", re.IGNORECASE),
)
_PARAMETER = re.compile(r"""[?&;:,](?P<name>[\w.-]++)=(?=(?P<secret>\{[^}]{0,1000}\}|[^\s&;'",]{1,4000}))""")
_SIGNATURE = re.compile(r"(?:^|-)sig(?:nature)?$", re.IGNORECASE)
_SIGNED = re.compile(r"[?&](?:(?:[\w-]{1,20}-)?sig(?:nature)?|key|code)=", re.IGNORECASE)
_PHRASES = (
    re.compile(r"authorization\W{1,4}(?:bearer|basic|token) (?P<secret>[\w.~+/=-]+)", re.IGNORECASE),
    re.compile(r"PRIVATE KEY-----\s*+(?P<secret>[\w\s+/=\\]{16,}+)-----END"),
    re.compile(
        r"""\b(?:(?:create|alter)\s+(?:user|role)|grant|connect\s+to)\s[^;]{0,300}?
        \bidentified\s+(?:with\s+\w+\s+)?by\s+(?:password\s+|values\s+)?
        (?P<quote>['"]?)(?P<secret>(?<=')[^']*+|(?<=")[^"]*+|[^\s;'"]++)(?P=quote)""",
        re.IGNORECASE | re.VERBOSE,
    ),
)

_NAME = re.compile(r"[\w.-]{3,}+")
_QUOTED = r"""[NE]?(?P<quote>['"])(?P<secret>(?:(?!(?P=quote))[^\\]|''|\\.)*+)(?P=quote)"""
_QUOTED_VALUE = re.compile(rf"""['"`]?(?P<operator>\s*(?:=>|:=|=|:|,)\s*|\s+){_QUOTED}""")
_BARE_VALUE = re.compile(r"""(?:=|(?<=word): )(?P<secret>\{[^}\n]{0,1000}\}|[^\s&;'",]+)""", re.IGNORECASE)
_FLAG_VALUE = re.compile(r""" +(?P<secret>[^\s'"-]\S*)""")
_SESSION_VALUE = re.compile(r"""\s*=\s*(?P<secret>[^\s;'"]+)""")
_SESSION_SETTING = re.compile(r"\s*set\s+\w+[.:][\w.-]+", re.IGNORECASE)

_SQL_TOKEN = re.compile(
    r"""'(?:[^'\\]|''|\\(?!'[\s,);]).|\\)*+'|"[^"\n]*+"|`\w++://[^`\s]*+`|--[^\n]*+|/\*.*?(?:\*/|\Z)|[\w.-]++|;|\\.""",
    re.DOTALL,
)
_QUERY_WORDS = frozenset({"select", "update", "where", "returning", "values", "merge", "join"})
_OPTION_WORDS = frozenset({"options", "tblproperties", "to", "create", "alter", "copy"})
_DYNAMIC_SQL = re.compile(r"\b(?:select|set|where|on|and)\s", re.IGNORECASE)
_BLANK = re.compile(r"\s*+")
_PASSWORD = re.compile(r"passw|pwd", re.IGNORECASE)


def without_uri_secrets(text: str) -> str:
    if not _has_a_uri(text):
        return text
    for pattern in _URI_SECRETS:
        text = _masked(text, (match.span("secret") for match in pattern.finditer(text)))
    return _masked(text, _secret_parameters(text))


def without_secrets(text: str) -> str:
    text = _without_phrases(without_uri_secrets(text))
    return _masked(text, _settings(text))


def sql_without_secrets(sql: str) -> str:
    """Changes only literals, comments and settings, so the script reads and writes what it did before."""
    sql = _without_phrases(sql)
    return _masked(sql, _sql_secrets(sql))


def _has_a_uri(text: str) -> bool:
    """A signed one may have lost its scheme and host to a namespace, or to a data source."""
    return "://" in text or "jdbc:" in text or ("=" in text and _SIGNED.search(text) is not None)


def _without_phrases(text: str) -> str:
    for pattern in _PHRASES:
        text = _masked(text, (match.span("secret") for match in pattern.finditer(text)))
    return text


def _secret_parameters(text: str) -> Iterator[Span]:
    for match in _PARAMETER.finditer(text):
        if (is_secret_name(match["name"]) or _SIGNATURE.search(match["name"])) and not is_harmless(match["secret"]):
            yield match.span("secret")


def _settings(text: str) -> Iterator[Span]:
    """`name=value`, `name: "value"`, `--name value` and the like."""
    position = 0
    while name := _NAME.search(text, position):
        value = _setting_value(text, name) if is_secret_name(name[0]) else None
        yield from _value(value)
        position = (value or name).end()


def _setting_value(text: str, name: re.Match[str]) -> re.Match[str] | None:
    quoted = _QUOTED_VALUE.match(text, name.end())
    # A comma joins a name to its value only between quotes, as in `set("password", "…")`.
    if quoted and (quoted["operator"].strip() != "," or quoted[0][0] in "'\""):
        return quoted
    flag = _FLAG_VALUE.match(text, name.end()) if name[0].startswith("--") else None
    return _BARE_VALUE.match(text, name.end()) or flag


def _sql_secrets(sql: str) -> Iterator[Span]:
    in_query, statement = False, 0
    for token in _SQL_TOKEN.finditer(sql):
        word = token[0].lower()
        if word == ";":
            in_query, statement = False, token.end()
        elif word.startswith(("--", "/*")):
            yield from _within_text(sql, token.start() + 2, token.end() - 2 * word.startswith("/*"))
            statement = token.end() if _BLANK.fullmatch(sql, statement, token.start()) else statement
        elif word in _QUERY_WORDS or word in _OPTION_WORDS:
            in_query = word in _QUERY_WORDS
        elif _NAME.fullmatch(name := token[0].strip("'\"")):
            if is_secret_name(name):
                yield from _value(_sql_value(sql, token, in_query, statement))
        elif word.startswith(("'", '"', "`")):
            yield from _within_text(sql, token.start() + 1, token.end() - 1)


def _sql_value(sql: str, name: re.Match[str], in_query: bool, statement: int) -> re.Match[str] | None:
    value = _QUOTED_VALUE.match(sql, name.end())
    if value is None:
        return _SESSION_VALUE.match(sql, name.end()) if _SESSION_SETTING.fullmatch(sql, statement, name.end()) else None
    operator = value["operator"].strip()
    if not in_query:
        return value if operator != "," else None
    # In a query the name is most often a column's, and what follows it an alias, a quoted column or plain data.
    is_secret = operator in ("=>", ":=") or (operator == "=" and _PASSWORD.search(name[0]))
    return value if is_secret and value["quote"] == "'" else None


def _within_text(sql: str, start: int, end: int) -> Iterator[Span]:
    """A literal or a comment, which may hold a URI or a connection string, or else more SQL."""
    text = sql[start:end]
    spans = [] if _DYNAMIC_SQL.search(text) else list(_settings(text))
    if _has_a_uri(text):
        spans += [match.span("secret") for pattern in _URI_SECRETS for match in pattern.finditer(text)]
        spans += _secret_parameters(text)
    return ((start + first, start + last) for first, last in spans)


def _value(match: re.Match[str] | None) -> Iterator[Span]:
    if match and not is_harmless(match["secret"]):
        yield match.span("secret")


def _masked(text: str, spans: Iterable[Span]) -> str:
    """Line ends stay, so that places in SQL do not move."""
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], MASK, "\n" * text.count("\n", start, end)]
        position = max(position, end)
    return "".join([*parts, text[position:]])
