"""The dialects, as a table of their differences."""

from dataclasses import dataclass, replace
from typing import Literal

from upriver.model.errors import UsageError
from upriver.sql import catalog_names


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    """Also sqlglot's name for it."""
    folds: Literal["lower", "upper"] | None = None
    """The case in which it stores an unquoted name."""
    exact_names: bool = False
    """Stored names that differ in case are different tables. Elsewhere quotes do not stop folding."""
    exact_columns: bool = False
    """Columns and aliases that differ in case are different ones too."""
    name_quotes: str = '"'
    string_quotes: str = "'"
    backslashes: bool = False
    dollar_quotes: bool = False
    nested_comments: bool = False
    line_comments: tuple[str, ...] = ("--",)
    blocks: Literal["pl", "psm", "tsql"] = "psm"
    """Its procedural language: with sections of declarations, with DECLARE statements, or with optional semicolons."""
    bare_blocks: bool = False
    """Control flow may stand outside a routine."""
    aliases: Literal["late", "lateral", "everywhere"] = "late"
    """Where a select list's aliases are seen: from GROUP BY on, also to their right and in WHERE, or before columns."""
    whole_rows: bool = False
    """A table's alias is a value."""
    structs: bool = True
    """`a.b` may be a field of a column."""
    lambdas: bool = True
    """`a -> b` among a function's arguments may be a lambda. Elsewhere it is a path into JSON."""
    outputs_in: frozenset[str] = frozenset()
    """The clauses whose expressions mean an output by a name that a column has too."""
    variables_first: bool = False
    """A routine's variable hides a column of its name."""
    marks_variables: bool = False
    """Within a query a variable needs a mark, such as a colon, so a bare name is a column."""
    implicit_recursion: bool = False
    using_first: bool = True
    """A star lists the columns of USING before the others."""
    use_sets: Literal["database", "schema"] = "schema"
    """What USE with a single name selects."""
    unnamed_column: str = "_col{index}"
    """What it calls a column with no alias: `index` counts from 0 and `number` from 1."""
    pseudocolumns: frozenset[str] = frozenset()
    system_schemas: frozenset[str] = frozenset()
    system_tables: frozenset[str] = frozenset()
    """Its catalogs that need no schema."""
    system_prefixes: tuple[str, ...] = ()
    """How the names of more of them begin, where there are too many to list."""
    temp_schemas: frozenset[str] = frozenset()
    """The qualifiers that its temp tables may be given."""

    def is_catalog(self, name: tuple[str, ...]) -> bool:
        last = name[-1].lower()
        if len(name) == 1:
            return last == "dual" or last in self.system_tables or last.startswith(self.system_prefixes)
        qualifiers = [part.lower() for part in name[:-1]]
        if "information_schema" in qualifiers or last == "__tables__":
            return True
        in_users_database = self.name == "snowflake" and qualifiers[:-1] not in ([], ["snowflake"])
        return qualifiers[-1] in self.system_schemas and not in_users_database

    def fold(self, name: str, quoted: bool = False) -> str:
        """A name as this dialect stores it."""
        if self.folds is None or (quoted and self.exact_names):
            return name
        return name.lower() if self.folds == "lower" else name.upper()


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_POSTGRES = Dialect(
    "postgres",
    folds="lower",
    exact_names=True,
    exact_columns=True,
    dollar_quotes=True,
    nested_comments=True,
    blocks="pl",
    whole_rows=True,
    unnamed_column="?column?",
    lambdas=False,
    structs=False,
    pseudocolumns=words(
        "ctid xmin xmax cmin cmax tableoid user found sqlerrm sqlstate tg_op tg_table_name tg_name current_role "
        "current_schema current_catalog session_user localtime"
    ),
    system_schemas=words("pg_catalog pg_toast"),
    system_tables=catalog_names.POSTGRES,
    system_prefixes=catalog_names.POSTGRES_FAMILIES,
    temp_schemas=words("pg_temp"),
)
_HIVE = Dialect(
    "hive",
    folds="lower",
    name_quotes="`",
    string_quotes="'\"",
    backslashes=True,
    unnamed_column="_c{index}",
    outputs_in=words("having order"),
    pseudocolumns=words("input__file__name block__offset__inside__file grouping__id"),
)
_SPARK = replace(
    _HIVE,
    name="spark",
    folds=None,
    nested_comments=True,
    bare_blocks=True,
    aliases="lateral",
    pseudocolumns=words("_metadata grouping__id session_user"),
    temp_schemas=words("session global_temp"),
)
_TRINO = Dialect(
    "trino",
    folds="lower",
    outputs_in=words("order"),
    pseudocolumns=words(
        "$path $bucket $partition $file_size $file_modified_time current_schema current_catalog localtime"
    ),
)
_ALL = (
    _POSTGRES,
    replace(
        _POSTGRES,
        name="redshift",
        exact_names=False,
        exact_columns=False,
        backslashes=True,
        aliases="lateral",
        whole_rows=False,
        structs=True,
        pseudocolumns=words("sysdate user current_user_id found sqlerrm sqlstate $path $size"),
        system_tables=catalog_names.REDSHIFT,
        system_prefixes=catalog_names.REDSHIFT_FAMILIES,
    ),
    Dialect(
        "snowflake",
        folds="upper",
        exact_names=True,
        exact_columns=True,
        backslashes=True,
        dollar_quotes=True,
        line_comments=("--", "//"),
        blocks="pl",
        bare_blocks=True,
        aliases="lateral",
        implicit_recursion=True,
        use_sets="database",
        unnamed_column="${number}",
        outputs_in=words("having order"),
        marks_variables=True,
        structs=False,
        pseudocolumns=words("level sqlrowcount sqlerrm sqlcode sqlstate sqlid localtime"),
        system_schemas=words("account_usage organization_usage"),
    ),
    Dialect(
        "bigquery",
        exact_names=True,
        name_quotes="`",
        string_quotes="'\"",
        backslashes=True,
        line_comments=("--", "#"),
        bare_blocks=True,
        whole_rows=True,
        unnamed_column="f{index}_",
        outputs_in=words("having qualify order"),
        pseudocolumns=words("_table_suffix _partitiontime _partitiondate _file_name"),
        temp_schemas=words("_session"),
    ),
    replace(_SPARK, name="databricks", dollar_quotes=True),
    _SPARK,
    _HIVE,
    Dialect(
        "duckdb",
        dollar_quotes=True,
        nested_comments=True,
        aliases="lateral",
        whole_rows=True,
        using_first=False,
        outputs_in=words("having"),
        pseudocolumns=words("rowid user current_role current_schema current_catalog session_user localtime"),
        system_schemas=words("pg_catalog"),
        system_tables=catalog_names.DUCKDB,
        temp_schemas=words("temp pg_temp"),
    ),
    Dialect(
        "tsql",
        name_quotes='"[',
        nested_comments=True,
        blocks="tsql",
        structs=False,
        bare_blocks=True,
        implicit_recursion=True,
        use_sets="database",
        pseudocolumns=words("$action $identity $rowguid user system_user session_user"),
        system_schemas=words("sys"),
        system_tables=catalog_names.TSQL,
        temp_schemas=words("tempdb"),
    ),
    Dialect(
        "mysql",
        name_quotes="`",
        string_quotes="'\"",
        backslashes=True,
        line_comments=("--", "#"),
        lambdas=False,
        outputs_in=words("having"),
        variables_first=True,
        pseudocolumns=words("utc_timestamp utc_date utc_time localtime current_role"),
        system_schemas=words("mysql performance_schema sys"),
        structs=False,
    ),
    _TRINO,
    replace(_TRINO, name="athena", name_quotes='"`'),
    Dialect(
        "oracle",
        structs=False,
        outputs_in=words("order"),
        folds="upper",
        exact_names=True,
        exact_columns=True,
        blocks="pl",
        bare_blocks=True,
        implicit_recursion=True,
        pseudocolumns=words(
            "rownum rowid level user uid sysdate systimestamp ora_rowscn connect_by_isleaf connect_by_iscycle "
            "sqlerrm sqlcode dbtimezone sessiontimezone"
        ),
        system_schemas=words("sys"),
        system_tables=catalog_names.ORACLE,
        system_prefixes=catalog_names.ORACLE_FAMILIES,
    ),
    Dialect(
        "clickhouse",
        exact_names=True,
        exact_columns=True,
        name_quotes='"`',
        backslashes=True,
        dollar_quotes=True,
        line_comments=("--", "#"),
        aliases="everywhere",
        using_first=False,
        pseudocolumns=words("_part _partition_id _table _path _file _shard_num _topic _offset _partition"),
        system_schemas=words("system"),
    ),
    Dialect(
        "sqlite",
        name_quotes='"`[',
        aliases="lateral",
        implicit_recursion=True,
        using_first=False,
        lambdas=False,
        pseudocolumns=words("rowid _rowid_"),
        temp_schemas=words("temp"),
        system_prefixes=("sqlite_", "pragma_"),
        structs=False,
    ),
)
DIALECTS = {dialect.name: dialect for dialect in _ALL}
_ALIASES = {
    **dict.fromkeys(("postgresql", "pg", "psql", "plpgsql", "greenplum", "timescaledb", "alloydb"), "postgres"),
    **dict.fromkeys(("cockroachdb", "materialize", "risingwave"), "postgres"),
    **dict.fromkeys(("mssql", "sqlserver", "transactsql", "synapse", "fabric", "azuresql"), "tsql"),
    **dict.fromkeys(("presto", "prestodb", "starburst"), "trino"),
    **dict.fromkeys(("mariadb", "tidb", "singlestore", "starrocks", "doris"), "mysql"),
    **dict.fromkeys(("sparksql", "spark2", "pyspark", "glue"), "spark"),
    **dict.fromkeys(("hiveql", "impala"), "hive"),
    "awsathena": "athena",
    "googlesql": "bigquery",
    "motherduck": "duckdb",
    "plsql": "oracle",
    "sqlite3": "sqlite",
}


def find_dialect(name: str | None) -> Dialect | None:
    """The dialect that goes by a name or an alias, if any does."""
    if name in DIALECTS:
        return DIALECTS[name]
    key = "".join(letter for letter in (name or "").lower() if letter.isalnum())
    return DIALECTS.get(_ALIASES.get(key, key))


def normal_dialect(name: str) -> str:
    """The one name of a dialect.

    >>> normal_dialect("SQL Server")
    'tsql'
    """
    dialect = find_dialect(name)
    if dialect is None:
        raise UsageError(f"Unknown SQL dialect {name!r}. Choose one of: {', '.join(sorted(DIALECTS))}.")
    return dialect.name
