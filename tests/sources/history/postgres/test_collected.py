import gzip
import json

import pytest

from tests.sources.history.histories import History, jsonlog, plain_log, reading, records
from tests.sources.history.postgres.test_logs import ENTRIES, WRITES

LINES = plain_log(ENTRIES).splitlines()
ISO = "2026-03-01T02:00:00.5Z"


def iso(entry):
    return entry["timestamp"].replace(" UTC", "Z").replace(" ", "T")


def pieces(entry, prefix):
    return plain_log([entry], prefix).splitlines()


def syslog(entries, wrapping="{time} host postgres[{pid}]: [4-{piece}] ", tab="#011"):
    return [
        wrapping.format(time=iso(entry), pid=entry["pid"], piece=piece) + line.replace("\t", tab) + "\n"
        for entry in entries
        for piece, line in enumerate(pieces(entry, "{user}@{dbname} "), 1)
    ]


def cloud_sql(entries):
    prefix = "[{pid}]: [1-1] db={dbname},user={user} "
    return [{"textPayload": line, "timestamp": iso(entry)} for entry in entries for line in pieces(entry, prefix)]


def cloudnative_pg(entries):
    names = {"timestamp": "log_time", "user": "user_name", "dbname": "database_name", "pid": "process_id"}
    names |= {"statement": "query", "state_code": "sql_state_code"}
    rows = [{names.get(key, key): str(value) for key, value in entry.items()} for entry in entries]
    return jsonlog([{"level": "info", "msg": "starting"}, *({"msg": "record", "record": row} for row in rows)])


FORMS = {
    "compose": "".join(f"db-1  | {line}\nweb-1  | GET /\n" for line in LINES),
    "compose, copied from a page": "".join(f"db-1  | {line}\n" for line in LINES).replace("  ", "\xa0 "),
    "compose, one line copied": "".join(
        f"db-1  | {line}\n".replace(" ", "\xa0", 99 * ("insert" in line.lower())) for line in LINES
    ),
    "kubectl": "".join(f"{ISO} {line}\n" for line in LINES),
    "kubectl with a prefix": "".join(f"[pod/db-0/postgres] {line}\n" for line in LINES),
    "journal with the kernel's lines": "".join(
        f"Mar  1 02:00:00 host postgres[5]: {line}\nMar  1 02:00:00 host kernel: eth0 is up\n" for line in LINES
    ),
    "journal": "".join(f"Mar  1 02:00:00 host postgres[5]: {line}\n" for line in LINES),
    "syslog": "".join(syslog(ENTRIES)),
    "syslog without tabs": "".join(syslog(ENTRIES, tab="")),
    "heroku": "".join(syslog(ENTRIES, "{time} app[postgres.{pid}]: [RED] [4-{piece}] ", "\t")),
    "docker": jsonlog({"log": f"{line}\n", "stream": "stderr", "time": ISO} for line in LINES),
    "cloud sql": jsonlog(cloud_sql(ENTRIES)),
    "cloud sql, newest first": json.dumps(cloud_sql(ENTRIES)[::-1], indent=2),
    "cloudnative-pg": cloudnative_pg(ENTRIES),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_wrapped_log_reads_like_the_servers_own(form):
    history = History(FORMS[form])
    assert (history.writes, history.problems, history.gaps) == (WRITES, [], set())
    first = history.runs[0]
    assert (first["eventTime"], first["job"]["name"]) == ("2026-03-01T02:00:02.250000Z", "ann")
    assert reading(first)["database"] == "dw"


def test_lines_of_two_processes_may_alternate_in_syslog():
    one, two, three, four = syslog(records("1: insert into o\\nselect x from a \n 2: insert into p\\nselect x from b"))
    assert History(one + three + two + four).edges() == {"a > o", "b > p"}


@pytest.mark.parametrize("form", ["syslog", "docker", "containerd"])
def test_a_long_line_that_was_split_is_joined(form):
    line = plain_log(records(f"insert into o select {'x' * 17_000} from a"))
    if form == "docker":
        text = jsonlog({"log": part, "time": ISO} for part in (line[:16_384], line[16_384:]))
    elif form == "containerd":
        text = f"{ISO} stderr P {line[:16_384]}\n{ISO} stderr F {line[16_384:]}"
    else:
        starts = enumerate(range(0, len(line) - 1, 900), 1)
        text = "".join(f"{ISO} host postgres[1]: [4-{n}] {line[:-1][at : at + 900]}\n" for n, at in starts)
    assert History(text).writes == History(line).writes


def test_a_prefix_that_looks_like_a_wrapping_keeps_its_lines():
    assert History(plain_log(ENTRIES, "pg | {timestamp} [{pid}] ")).writes == WRITES


@pytest.mark.parametrize("packed", [bytes, lambda data: gzip.compress(data)[:-4]])
def test_a_cut_end_costs_only_its_record(packed):
    history = History(packed(FORMS["syslog"][:-5].encode()))
    assert (history.writes, len(history.problems)) == (WRITES[:2], 1)


def test_a_cut_start_is_reported():
    history = History("".join(syslog(records("insert into o\\nselect x from a \n insert into p select x from b"))[1:]))
    assert (history.edges(), [line for line, _ in history.problems]) == ({"b > p"}, [1])


def test_syslog_without_a_year_says_what_to_set():
    [(_, message)] = History("".join(syslog(ENTRIES, "Mar  1 02:00:00 host postgres[{pid}]: [4-{piece}] "))).problems
    assert "no year" in message


def test_a_log_in_another_wrapping_is_told_so():
    [(_, message)] = History(jsonlog({"properties": {"message": line}} for line in LINES)).problems
    assert "lines of a PostgreSQL log" in message


def test_a_no_break_space_in_a_name_is_kept():
    line = '2026-03-01 02:00:00 UTC [5] LOG:  statement: insert into "a\xa0b" select x from c'
    assert History(f"db-1  | {line}\n").writes == [("COMPLETE", 'insert into "a\xa0b" select x from c')]
