"""Tells the routines that come with an engine or a well-known extension from a user's own."""

import re

from upriver.sql.dialects import Dialect, words
from upriver.sql.text.lexer import Name

_ORACLE_PACKAGES = (
    r"(?:dbms|apex|owa|sdo|wwv)_\w+|ht[fp]"
    r"|utl_(?:call_stack|coll|compress|encode|file|http|i18n|inaddr|lms|mail|match|nla|raw|recomp|ref|smtp|tcp|url)"
    r"|ctx_(?:adm|cls|ddl|doc|output|query|report|thes)"
)
# By the dialects in which users' functions often look things up in tables.
_SCHEMAS = {
    "postgres": re.compile(r"public|extensions|postgis|(?:dbms|utl)_\w+"),  # Extensions imitate Oracle's packages.
    "oracle": re.compile(rf"{_ORACLE_PACKAGES}|(?:md|wm|ctx)sys|standard|xmltype|anydata|json_\w+_t"),
    "snowflake": re.compile("snowflake|public"),
    "tsql": re.compile(r"\$partition"),
    "mysql": re.compile("sys"),
}
# These are listed singly, since others in their schemas read or write users' tables, or are users' own.
_HARMLESS = re.compile(
    r"(?:.*\.)?(?:auth\.(?:uid|jwt|role|email)|storage\.(?:filename|foldername|extension)|realtime\.topic"
    r"|aws_commons\.create_\w+|topology\.gettopology(?:id|srid|name)"
    r"|sde\.(?:gdb_util\.)?(?:st_\w+|next_(?:row|global)id|(?:rowid|globalid|archive_view|version_view)_name"
    r"|is_(?:simple|versioned|replicated|archive_enabled))"
    r"|master\.dbo\.fn_(?:varbintohex(?:str|substring)|sqlvarbasetostr)|msdb\.dbo\.agent_datetime)"
)
_OF_COLLECTIONS = words("exists next prior")
_READ_BY_NAME = re.compile(
    r"(?:.*\.)?(?:dict(?:get|has)\w*|joinget\w*|(?:query|table)_to_xml\w*|dblink(?:_exec)?"
    r"|dbms_xml(?:gen|query)\.(?:getxml\w*|newcontext\w*)|cortex\.search_preview)"
)
# Table functions that describe the server, and that need no schema.
_CATALOGS = re.compile(
    r"system\$\w+|result_scan|glob|fn_(?:(?:dump_)?dblog|helpcollations|listextendedproperty|(?:my|builtin)_permissions"
    r"|trace_\w+|virtual(?:filestats|servernodes)|servershareddrives|get_(?:sql|audit_file)|xe_file_target_read_file)"
    r"|(?:duckdb|pragma)_\w+|pg_(?:(?:get|ls|stat|show|control|logical|event_trigger|partition|timezone|available)_\w+"
    r"|options_to_table|tablespace_databases|listening_channels|mcv_list_items|identify_object\w*|sleep\w*"
    r"|(?:is_in|current_wal|last_wal|last_xact|walfile|buffercache|prepared|backup|postmaster|blocking)_\w+|config"
    r"|lock_status|visibility\w*|(?:database|tablespace|table|indexes|(?:total_)?relation)_size)"
)
# Users' own may have these names, in the other dialects.
_OF_SOME = {
    **dict.fromkeys(words("numbers zeros cluster loop view file url remote"), words("clickhouse")),
    **dict.fromkeys(words("changes appends"), words("bigquery")),
    **dict.fromkeys(words("nodes containers"), words("tsql")),
    "generator": words("snowflake"),
    "each": words("postgres"),
    "sequence": words("trino athena spark databricks"),
    **dict.fromkeys(words("stream measure"), words("spark databricks")),
    **dict.fromkeys(words("product entropy mad sem"), words("duckdb clickhouse")),
    "total": words("sqlite"),
    "mean": words("duckdb spark databricks"),
    "std": words("mysql spark databricks hive clickhouse"),
}
_OF_SQL_SERVER = (
    r"(?:add|drop)(?:extendedproperty|(?:srv)?rolemember|user|login|message|linkedsrvlogin|server)|addlinkedserver"
    r"|(?:add|update|delete|start|stop|help)_job(?:step|server|schedule)?|updateextendedproperty"
    r"|help(?:text|index|db|user|constraint|file|server|trigger|stats)?|refresh(?:view|sqlmodule)|(?:get|release)applock"
    r"|configure|recompile|updatestats|send_dbmail|set_session_context|xml_(?:prepare|remove)document|spaceused"
    r"|changedbowner|fulltext_\w+|db_vardecimal_storage_format|who2?"
)
_OF_LAKES = re.compile(
    r"(?:.*\.)?system\.(?:rewrite_(?:data_files|manifests|position_delete_files)|expire_snapshots|remove_orphan_files"
    r"|compute_(?:table|partition)_stats|sync_partition_metadata|flush_metadata_cache|vacuum)|system\..+"
)
_PROCEDURES = {
    "tsql": re.compile(rf"(?:.*\.)?sp_(?:{_OF_SQL_SERVER})|(?:master\.\w*\.)?xp_\w+|(?:(?:.*\.)?sys|msdb)\..+"),
    "oracle": re.compile(rf"(?:.*\.)?(?:(?:{_ORACLE_PACKAGES})\.\w+|raise_application_error)|sys\..+"),
    "postgres": re.compile(
        r"(?:dbms|utl)_\w+\.\w+|(?:\w+\.)?(?:tsvector_update_trigger\w*|moddatetime|suppress_redundant_updates_trigger)"
    ),
    "snowflake": re.compile(r"(?:.*\.)?system\$\w+"),
    "bigquery": re.compile(r"bq\..+"),
    "mysql": re.compile(r"sys\..+"),
    **dict.fromkeys(("spark", "databricks", "trino", "athena"), _OF_LAKES),
}
_MOVING_ROWS = re.compile(
    r"(?:.*\.)?(?:xp_cmdshell|sp_(?:msforeach(?:table|db)|execute_(?:external_script|remote)|add_jobstep)"
    r"|dbms_cloud\.(?:copy_\w+|export_data|create_(?:external|hybrid)\w*_table)|dbms_datapump\.start_job"
    r"|dbms_redefinition\.(?:start_)?redef_table|dbms_hs_passthrough\.execute_\w+|dbms_rls\.add_\w*policy"
    r"|system\.(?:add_files|snapshot|register_table|create_changelog_view))"
)


def _dotted(name: Name) -> str:
    return ".".join(name).lower()


def is_vendors(dialect: Dialect, function: Name) -> bool:
    """Whether its schema marks a function as a vendor's. Those in which extensions are installed count too."""
    schemas = _SCHEMAS.get(dialect.name)
    return any(schemas.fullmatch(part.lower()) for part in function[:-1] if schemas) or is_harmless(function)


def is_users(dialect: Dialect, function: Name) -> bool:
    """Whether its schema marks a function as a user's, in the dialects where those often look things up in tables."""
    if dialect.name == "oracle" and function[-1].lower() in _OF_COLLECTIONS:  # Of one that a package's header declares.
        return False
    return dialect.name in _SCHEMAS and len(function) > 1 and not is_vendors(dialect, function)


def is_harmless(function: Name) -> bool:
    return _HARMLESS.fullmatch(_dotted(function)) is not None


def reads_by_name(function: Name) -> bool:
    return _READ_BY_NAME.fullmatch(_dotted(function)) is not None


def is_catalog(function: Name) -> bool:
    return _CATALOGS.fullmatch(_dotted(function)) is not None


def is_elsewhere(dialect: Dialect, function: str) -> bool:
    """Whether only other dialects have a table function or an aggregate of this name."""
    return function in _OF_SOME and dialect.name not in _OF_SOME[function]


def is_procedure(dialect: Dialect, name: Name, database: str | None) -> bool:
    """Whether a procedure is the server's own. Few of those move rows between users' tables."""
    if dialect.name == "tsql" and len(name) < 3 and (database or "").lower() == "msdb":
        return name[-1].lower().startswith(("sp_", "xp_", "sysmail_"))
    return dialect.name in _PROCEDURES and _PROCEDURES[dialect.name].fullmatch(_dotted(name)) is not None


def moves_rows(procedure: Name) -> bool:
    """Whether one of the server's own procedures loads, copies or runs what its arguments name."""
    return _MOVING_ROWS.fullmatch(_dotted(procedure)) is not None
