"""The names that dbt gives to what it makes on the way to a model's table."""

import re

CTE_PREFIX = "__dbt__cte__"
"""Before the name of an ephemeral model, where another's SQL holds it."""
BACKUP_SUFFIX = "__dbt_backup"
"""After the name of the last build, once that has been moved aside."""
LEFTOVER_SUFFIXES = (BACKUP_SUFFIX, "__dbt_tmp")

STAGING = re.compile(r"__dbt_tmp(?![\w$])", re.IGNORECASE)
"""Ends the name of a new build that is yet to be swapped in."""
DRAFT = re.compile(r"(.+)__dbt_tmp\d*", re.IGNORECASE)
"""A new build or an incremental model's batch, with the name of its model."""
SCRATCH = re.compile(r"__dbt_(tmp|backup)\w*$", re.IGNORECASE)
"""Ends the name of any table that does not outlast its run."""

_NUMBERED = re.compile(r"__dbt_tmp_?\d+")


def unnumbered(sql: str) -> str:
    """The same text for every run, though each gives its batch's table a new number."""
    return _NUMBERED.sub("__dbt_tmp0", sql)
