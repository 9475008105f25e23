import json

import pytest

from upriver.sources.redaction.events import redact_event

# Each secret is the word in angle brackets.
TEXTS = [
    "postgres://etl:<hunter2>@db:5432/dw",
    "postgres://etl:<p@ssw0rd>@db/dw",
    "s3a://AKIA:<ab/cd+ef>@lake/a@b",
    "postgres://etl@server:<hunter2>@db/dw",
    "redis://:<hunter2>@cache",
    "https://<ghp_0123456789abcdefghijk>@git.example.com/a/b.git",
    "jdbc:sqlserver://db:1433;user=a@b;password=<{a;b}>;encrypt=true",
    "jdbc:mysql://db/dw?user=etl&password=<hunter2>&ssl=true",
    "jdbc:oracle:thin:etl/<hunter2>@db:1521/dw",
    "https://lake.example.com/a?sv=1&sig=<abc%3D>",
    "https://lake.example.com/a?X-Amz-Signature=<abc>",
    "https://maps.example.com/a?v=1&key=<AIza" + "x" * 35 + ">",
    "https://f.example.com/api/load?code=<" + "x" * 54 + "%3D%3D>&day=1",
    "sheets/a.csv?key=<AIza" + "x" * 35 + ">",
    "https://api.example.com/a?code=US&key=Daily_Revenue_By_Region_For_EMEA_and_APAC",
    "Server=db;Uid=etl;Pwd=<hunter2>;",
    "AccountName=a;AccountKey=<YWJj==>;",
    "PGPASSWORD=<hunter2> psql -h db",
    "export DB_PASS='<hunter 2>'",
    "load --api-key <abc> --table t",
    "spark-submit --conf spark.hadoop.fs.s3a.secret.key=<abc> job.py",
    "{'user': 'etl', 'client_secret': '<abc>'}",
    "curl -H 'Authorization: Bearer <a.b.c>'",
    "-----BEGIN PRIVATE KEY-----\n<MIIEvQIBADANBgkqhkiG9w0B>-----END PRIVATE KEY-----",
    "abfss://container@account.dfs.core.windows.net/a",
    "postgres://[::1]:5432/a@b",
    "https://host:8080/users/a@b.example",
    "git+ssh://git@example.com:data/etl@v1",
    "password_file=/run/pw max_tokens=5 use_password=true",
]
SQL = [
    "create user etl with encrypted password '<hunter2>'",
    "alter user etl set password = '<it''s>'",
    "create user 'a'@'%' identified by '<hunter2>'",
    "create database link l connect to etl identified by <hunter2> using 'dw'",
    "copy t from 's3://b/k' credentials '<aws_access_key_id=A;aws_secret_access_key=B>'",
    "unload ('select a from t') to 's3://b/k' access_key_id '<A>' secret_access_key '<B>'",
    "create stage s url = 's3://b' credentials = (aws_key_id = 'A' aws_secret_key = '<B>')",
    'create table t using jdbc options (url "jdbc:h2://a:<b>@c", password "<hunter2>", dbtable "u")',
    "create table t (a int) with ('connector' = 'jdbc', 'password' = '<hunter2>')",
    "select * from dblink('host=db password=<hunter2>', 'select a from t where pwd=b') as x(a int)",
    "-- connect\nset fs.s3a.secret.key=<abc>;\nselect 1",
    "update users set password = '<hunter2>' where id = 1",
    "update users set password=new_password, token = other.token",
    'update users set "password" = "new_password"',
    "select password \"Pw\", secret 'alias', token from users where token = 'ETH' and account_key = '7'",
    "select 'password=' || u.password || ';' as dsn from users u",
    "select coalesce(a, 'password', 'none') from t -- each row is identified by id",
    'merge into t using s on t."token" = "s"."token" and t.hash_key = "s".hash_key when matched then delete',
    "insert into spices values ('salt', 'pepper')",
    "exec('update t set password=pw2')",
    "create table users (password text default null, token varchar(9), secret int)",
    "select 'a:b' || x@y from t where u like 'http://%:%' and v = '@'",
]


def redacted(value):
    body = redact_event(json.dumps(value).encode())
    assert redact_event(body) == body
    return json.loads(body)


def plain_and_masked(case):
    parts = case.replace(">", "<").split("<")
    return "".join(parts), "".join("***" if index % 2 else part for index, part in enumerate(parts))


@pytest.mark.parametrize("case", TEXTS)
def test_secrets_in_text(case):
    plain, masked = plain_and_masked(case)
    assert redacted({"message": plain}) == {"message": masked}


@pytest.mark.parametrize("case", SQL)
def test_secrets_in_sql_go_and_its_columns_stay(case):
    plain, masked = plain_and_masked(case)
    assert redacted({"sql": {"query": plain}}) == {"sql": {"query": masked}}


@pytest.mark.parametrize(
    "name",
    [
        "DB_PASSWORD",
        "DB_PASS",
        "STRIPE_KEY",
        "apiKey",
        "salt",
        "PII_PEPPER",
        "hashKey",
        "hmac_key",
        "AWS_ACCESS_KEY_ID",
        "github.token",
        "fs.azure.account.key.lake",
    ],
)
def test_secret_variables_and_properties(name):
    assert redacted({"properties": {name: "abc"}}) == {"properties": {name: "***"}}
    assert redacted({"variables": [{"name": name, "value": "abc"}]}) == {"variables": [{"name": name, "value": "***"}]}


def test_the_value_after_a_secret_flag():
    assert redacted({"args": ["--password", "abc", "--table", "t"]}) == {"args": ["--password", "***", "--table", "t"]}


def test_a_namespace_loses_only_its_password():
    assert redacted({"namespace": "mysql://a:b@db", "name": "x"}) == {"namespace": "mysql://a:***@db", "name": "x"}


def test_an_event_with_no_secret_keeps_its_bytes():
    facets = {
        "schema": {"fields": [{"name": "password", "type": "text", "description": "password: hashed"}]},
        "columnLineage": {"fields": {"token": {"inputFields": [{"name": "t", "field": "secret"}]}}},
        "tags": {"tags": [{"key": "secret", "value": "high"}]},
        "subset": {"partitions": [{"dimensions": {"token": "ETH"}}]},
        "config": {"PWD": "/srv", "unique_key": "id", "PARTITION_KEY": "day", "has_password": "false"},
    }
    body = json.dumps({"namespace": "s3://lake", "name": "prices/token=ETH", "facets": facets}, indent=1).encode()
    assert redact_event(body) == body
