"""The names of the engines' own catalogs that need no schema before them.

They are listed, because users' tables begin alike: `stl_` for St. Louis, `dba_` for "doing business as". A catalog that
is missing here shows as an asset, whereas a user's table that was taken for one would vanish.
"""


def _prefixed(prefixes: str, names: str) -> frozenset[str]:
    return frozenset(prefix + name for prefix in prefixes.split() for name in names.split())


POSTGRES = _prefixed(
    "pg_",
    "aggregate aios am amop amproc attrdef attribute auth_members authid available_extension_versions "
    "available_extensions backend_memory_contexts buffercache cast class collation config constraint conversion "
    "cursors database db_role_setting default_acl depend description enum event_trigger extension file_settings "
    "foreign_data_wrapper foreign_server foreign_table group hba_file_rules ident_file_mappings index indexes inherits "
    "init_privs language largeobject largeobject_metadata locks matviews namespace opclass operator opfamily "
    "parameter_acl partitioned_table policies policy prepared_statements prepared_xacts proc publication "
    "publication_namespace publication_rel publication_tables range replication_origin replication_origin_status "
    "replication_slots rewrite roles rules seclabel seclabels sequence sequences settings shadow shdepend "
    "shdescription shmem_allocations shseclabel statistic statistic_ext statistic_ext_data stats stats_ext "
    "stats_ext_exprs subscription subscription_rel tables tablespace timezone_abbrevs timezone_names transform trigger "
    "ts_config ts_config_map ts_dict ts_parser ts_template type user user_mapping user_mappings views wait_events",
)
POSTGRES_FAMILIES = ("pg_stat_", "pg_statio_")

DUCKDB = (
    POSTGRES
    | _prefixed("duckdb_", "columns constraints databases indexes logs schemas tables types views")
    | _prefixed("sqlite_ sqlite_temp_", "master schema")
    | {"pragma_database_list"}
)

_REDSHIFT_LOGS = _prefixed(
    "stl_",
    "aggr alert_event_log analyze analyze_compression bcast commit_stats connection_log ddltext delete disk_full_diag "
    "dist error explain file_scan hash hashjoin insert limit load_commits load_errors loaderror_detail merge mergejoin "
    "mv_state nestloop parse plan_info project query query_metrics querytext replacements restarted_sessions return "
    "s3client s3client_error s3query save scan schema_quota_violations sessions sort sshclient_error stream_segs "
    "tr_conflict undone unique unload_log usage_control userlog utilitytext vacuum window",
)
REDSHIFT = (
    POSTGRES
    | _REDSHIFT_LOGS
    | _prefixed("pg_", "table_def library statistic_indicator")
    | _prefixed("pg_", "attribute_info class_info database_info proc_info user_info")
    | _prefixed(
        "stv_",
        "active_cursors blocklist cursor_configuration exec_state inflight load_state locks mv_deps mv_info "
        "node_storage_capacity partitions query_metrics recents sessions slices startup_recovery_state "
        "tbl_perm tbl_trans",
    )
    | _prefixed(
        "svl_ svcs_",
        "alert_event_log auto_worker_action compile concurrency_scaling_usage explain federated_query "
        "multi_statement_violations mv_refresh_status plan_info qerror qlog query_metrics query_metrics_summary "
        "query_queue_info query_report query_summary s3list s3log s3partition s3partition_summary s3query "
        "s3query_summary s3retries spatial_simplify statementtext stored_proc_call stored_proc_messages stream_segs "
        "terminate udf_log unload_log user_info vacuum_percentage",
    )
)
REDSHIFT_FAMILIES = (*POSTGRES_FAMILIES, "svv_", "stl_wlm_", "stv_wlm_")

ORACLE = _prefixed("all_ user_", "tables tablespaces objects constraints") | _prefixed(
    "dba_",
    "arguments audit_trail col_comments col_privs cons_columns constraints data_files db_links dependencies "
    "directories errors extents external_tables free_space ind_columns ind_partitions ind_statistics indexes jobs "
    "jobs_running lobs mview_logs mviews objects part_key_columns part_tables procedures profiles recyclebin registry "
    "role_privs roles segments sequences source synonyms sys_privs tables tablespace_usage_metrics tablespaces "
    "temp_files triggers ts_quotas types users views",
)
ORACLE_FAMILIES = ("v$", "gv$", "all_tab_", "user_tab_", "dba_tab_", "dba_hist_", "dba_scheduler_")

TSQL = _prefixed("sys", "objects columns indexes databases processes") | {"spt_values"}
