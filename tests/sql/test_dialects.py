import pytest

from upriver.model.errors import UsageError
from upriver.sql.detect import dialects_by_company
from upriver.sql.dialects import normal_dialect


def test_aliases():
    names = ["PostgreSQL", "mssql", "T-SQL", "presto", "spark_sql", "snowflake"]
    assert list(map(normal_dialect, names)) == ["postgres", "tsql", "tsql", "trino", "spark", "snowflake"]


def test_an_unknown_dialect_is_refused_with_the_choices():
    with pytest.raises(UsageError, match=r"'cobol'.*athena, bigquery"):
        normal_dialect("cobol")


def test_a_script_does_not_take_its_companys_dialect_if_that_would_refuse_it():
    scripts = ["select safe_cast(a as int64) from t", "select a from t union select a from u", "select a from t"]
    assert dialects_by_company(scripts) == [None, None, "bigquery"]
