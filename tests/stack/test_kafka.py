"""A real Apache Kafka, fed by the OpenLineage client's own transport, and read by `upriver consume`."""

import json
import os
import re
import shlex
import signal
import sys
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import schema_dataset, sql_job
from openlineage.client.serde import Serde

from tests.consuming import QUICK, caught_up, consuming, offsets_of, produce
from tests.events import DB, day, gap_kinds, ran, timeless
from tests.serving import until
from tests.stack.installs import maven_class_path
from tests.stack.kafka_broker import KAFKA, PASSWORD, STORE_PASSWORD, running_kafka
from tests.stack.processes import environment, run
from upriver import StoreError, Workspace
from upriver.consumer.connection import Connection
from upriver.consumer.member import Member
from upriver.consumer.properties import read_properties
from upriver.server.logs import Log
from upriver.store.store import Store

JAVA_CLIENT = "io.openlineage:openlineage-java:1.53.0"
JOBS = 40
MANUAL = (Path(__file__).resolve().parents[2] / "docs/kafka.md").read_text()


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with running_kafka(tmp_path_factory.mktemp("kafka"), is_secure=True) as broker:
        yield broker


@pytest.fixture
def topic(kafka):
    return kafka.make_topic(f"lineage-{uuid.uuid4().hex[:8]}")


def daily_events(days):
    """A chain of jobs. Each day one of them changes its input, so that a lost day shows in the graph's history."""
    schema = {"schema": schema_dataset.SchemaDatasetFacet([schema_dataset.SchemaDatasetFacetFields("id", "int")])}
    for date in days:
        for number in range(JOBS):
            source, target = (
                f"dw.core.t{number}" if number != date % JOBS else f"dw.raw.d{date}",
                f"dw.core.t{number + 1}",
            )
            job = Job(
                "etl", f"build_{number}", {"sql": sql_job.SQLJobFacet(f"insert into {target} select * from {source}")}
            )
            for minutes, state in enumerate([RunState.START, RunState.COMPLETE]):
                yield RunEvent(
                    eventType=state,
                    eventTime=(
                        datetime(2026, 1, 1, tzinfo=UTC) + timedelta(date, minutes=number + minutes)
                    ).isoformat(),
                    run=Run(str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{date} {number}"))),
                    job=job,
                    inputs=[InputDataset(DB, source, schema)],
                    outputs=[OutputDataset(DB, target, schema)],
                )


def emit(kafka, topic, days):
    """To the topic, and to `events.jsonl`. Gives their number."""
    events = list(daily_events(days))
    to_kafka = {"type": "kafka", "topic": topic, "config": {"bootstrap.servers": kafka.address}, "flush": False}
    for transport in to_kafka, {"type": "file", "log_file_path": "events.jsonl", "append": True}:
        client = OpenLineageClient(config={"transport": transport})
        for event in events:
            client.emit(event)
        assert client.close(120)
    return len(events)


def assert_same_as_the_file(location):
    with Workspace(location) as up, Workspace("file.db") as filed:
        filed.ingest("events.jsonl")
        assert sorted(up.export()) == sorted(filed.export())
        for as_of in None, "2026-01-03", "2026-02-20":
            graph = up.graph(columns=True, as_of=as_of)
            assert timeless(graph) == timeless(filed.graph(columns=True, as_of=as_of))
            assert len(graph.edges) == len(graph.columns) == JOBS


def stored(location):
    with closing(Store(location)) as store, store.reading():
        return store.log.last_id()


def test_a_consumer_that_is_killed_mid_stream_loses_nothing(kafka, topic, location):
    total, flags = emit(kafka, topic, range(100)), (topic, "--brokers", kafka.address, "--group", topic)
    with offsets_of(kafka.address, topic, topic) as committed:
        for part in 0.15, 0.5:
            with consuming(location, *flags, **QUICK) as consumer:
                consumer.until(lambda: consumer.logged("consuming"))
                until(lambda: stored(location) > part * total, 180)  # noqa: B023
                consumer.stop(signal.SIGKILL)
            assert 0 < committed() <= stored(location) < total
        with caught_up(location, *flags, **QUICK):
            assert committed() == total
    assert_same_as_the_file(location)


def test_two_consumers_share_one_postgresql_and_one_outlives_the_other(kafka, topic, warehouse):
    flags = topic, "--brokers", kafka.address

    def owned(consumer):
        return [len(line["partitions"]) for line in consumer.logged("assigned")][-1:]

    with consuming(warehouse, *flags, **QUICK) as first, consuming(warehouse, *flags, **QUICK) as second:
        first.until(lambda: owned(first) == owned(second) == [2])
        with offsets_of(kafka.address, first.logged("consuming")[0]["group"], topic) as committed:
            total = emit(kafka, topic, range(30))
            first.until(lambda: committed() == total)
            assert owned(first) == owned(second) == [2]
            second.process.send_signal(signal.SIGSTOP)  # It wakes after the group has given it up.
            total += emit(kafka, topic, range(30, 60))
            first.until(lambda: committed() == total)
            second.process.send_signal(signal.SIGCONT)
            first.until(lambda: owned(first) == [2])
            total += emit(kafka, topic, range(60, 90))
            second.stop(signal.SIGKILL)
            first.until(lambda: committed() == total)
        assert first.stop() == 0 and 0 < first.logged("stopped")[0]["events"] < total
    assert_same_as_the_file(warehouse)


def test_the_manuals_first_lines_work(kafka):
    kafka.make_topic("openlineage")
    producer, consumer = re.findall(r"^```sh\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)[:2]
    send = "from openlineage.client import OpenLineageClient as C; from tests.stack.test_kafka import daily_events as e"
    env = environment(Path(sys.executable).parent, PYTHONPATH=Path(__file__).resolve().parents[2])
    script = f"{producer}python -c '{send}; C().emit(next(e([0])))'\n{consumer.splitlines()[0].partition('#')[0]}"
    run(script.replace("kafka:9092", kafka.address) + " --until-caught-up", env)
    with Workspace() as up:
        assert len(up.graph().edges) == 1


def test_the_java_clients_transport_feeds_it_too(kafka, topic):
    Path("events.jsonl").write_text("".join(Serde.to_json(event) + "\n" for event in daily_events(range(2))))
    strings = "org.apache.kafka.common.serialization.StringSerializer"
    properties = {"bootstrap.servers": kafka.address, "key.serializer": strings, "value.serializer": strings}
    transport = {"type": "kafka", "topicName": topic, "properties": properties}
    Path("openlineage.yml").write_text(json.dumps({"transport": transport}))
    jars = os.pathsep.join(map(maven_class_path, [JAVA_CLIENT, KAFKA]))
    emitter = shlex.join(["java", "-cp", jars, str(Path(__file__).with_name("kafka") / "Emit.java"), "events.jsonl"])
    run(emitter, environment(Path(sys.executable).parent, OPENLINEAGE_CONFIG="openlineage.yml"))
    with caught_up("s.db", topic, "--brokers", kafka.address), Workspace("s.db") as up, Workspace("file.db") as filed:
        assert filed.ingest("events.jsonl").events == len(list(up.export())) == 4 * JOBS
        assert timeless(up.graph(columns=True)) == timeless(filed.graph(columns=True))


def test_it_outlasts_a_broker_that_is_away(kafka, topic):
    with consuming("s.db", topic, "--brokers", kafka.address) as consumer:
        consumer.until(lambda: consumer.logged("assigned"))
        total = emit(kafka, topic, range(1))
        kafka.stop()
        try:
            consumer.until(lambda: consumer.logged("broker-trouble"))
        finally:
            kafka.start()
        total += emit(kafka, topic, range(1, 3))
        consumer.until(lambda: stored("s.db") == total)
        assert (consumer.stop(), consumer.complaint) == (0, "")
    assert_same_as_the_file("s.db")


def one_event(kafka, topic):
    produce(kafka.address, topic, [ran("load", ["a"], ["b"], day(1))])


def logging_in(kafka, mechanism="PLAIN", password=PASSWORD, trusted="ca.pem"):
    """A Java client's file."""
    module = "plain.Plain" if mechanism == "PLAIN" else "scram.Scram"
    Path("client.properties").write_text(
        f"bootstrap.servers={kafka.addresses['SASL_SSL']}\nsecurity.protocol=SASL_SSL\nsasl.mechanism={mechanism}\n"
        f"sasl.jaas.config=org.apache.kafka.common.security.{module}LoginModule required \\\n"
        f'  username="reader" \\\n  password="{password}";\n'
        f"ssl.truststore.type=PEM\nssl.truststore.location={kafka.folder / trusted}\n"
    )
    return "--properties", "client.properties"


def assert_it_reads(topic, *flags, **variables):
    with caught_up(f"{uuid.uuid4().hex}.db", topic, *flags, "--log-level", "debug", **variables) as consumer:
        assert (consumer.logged("stopped")[0]["events"], consumer.complaint) == (1, "")
        assert PASSWORD not in consumer.output and STORE_PASSWORD not in consumer.output
        return consumer.output


def refusal(*arguments, status=4, **variables):
    with consuming("s.db", *arguments, **variables) as consumer:
        assert consumer.wait() == status, consumer.output
        return consumer.complaint


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_over_tls(kafka, topic, mechanism):
    scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    change = UserScramCredentialUpsertion("reader", scram, PASSWORD.encode())
    kafka.admin.alter_user_scram_credentials([change])["reader"].result()
    one_event(kafka, topic)
    assert "SASL" in assert_it_reads(topic, *logging_in(kafka, mechanism), UPRIVER_KAFKA_DEBUG="security,conf")
    wrong = logging_in(kafka, mechanism, "hunter2")
    message = refusal(topic, *wrong)
    assert "Check sasl.mechanism, the user and the password" in message and "hunter2" not in message
    assert_it_reads(topic, *wrong, UPRIVER_KAFKA_SASL_PASSWORD=PASSWORD)


def test_a_clients_certificate_in_each_form(kafka, topic):
    one_event(kafka, topic)
    at = kafka.folder
    start = f"bootstrap.servers={kafka.addresses['SSL']}\nsecurity.protocol=SSL\n"

    def written(text):
        Path("client.properties").write_text(start + text)
        return "--properties", "client.properties"

    def inline(name):
        return " \\\n".join((at / name).read_text().splitlines())

    advice = refusal(topic, *written(f"ssl.truststore.location={at}/truststore.jks"), status=2)
    run(f"echo {STORE_PASSWORD} | keytool {advice.partition('keytool')[2]}", os.environ)
    for text in (
        f"ssl.ca.location=ca.pem\nssl.keystore.location={at}/client.p12\nssl.keystore.password={STORE_PASSWORD}",
        f"ssl.ca.location={at}/ca.pem\nssl.certificate.location={at}/client.pem\nssl.key.location={at}/client.key",
        f"ssl.truststore.certificates={inline('ca.pem')}\nssl.keystore.key={inline('client.key')}\n"
        f"ssl.keystore.certificate.chain={inline('client.pem')}",
    ):
        assert_it_reads(topic, *written(text))
    assert "the client's certificate" in refusal(topic, *written("ssl.ca.location=ca.pem"))


def test_a_broker_that_is_not_trusted_or_not_spoken_to_in_tls_is_explained(kafka, topic):
    assert "certificate verify failed" in refusal(topic, *logging_in(kafka, trusted="stranger.pem"))
    assert "security.protocol" in refusal(topic, "--brokers", kafka.addresses["SSL"])


def deny(kafka, kind, name):
    rule = (ResourcePatternType.LITERAL, "User:reader", "*", AclOperation.ALL, AclPermissionType.DENY)
    for done in kafka.admin.create_acls([AclBinding(kind, name, *rule)]).values():
        done.result()


def test_a_group_that_is_refused_before_the_topics_are_known_is_named(kafka, topic):
    deny(kafka, ResourceType.GROUP, "early")
    properties = read_properties(logging_in(kafka)[1], {}, group="early")
    with closing(Connection(properties, Log("error"))) as connection:
        time.sleep(3)  # The client asks for the group's coordinator by itself, and tells of a refusal only once.
        with pytest.raises(StoreError, match="and on the group early"):
            connection.partitions_of([topic])
            member = Member(connection, Log("error"), time.sleep)  # On a slow machine it is told only now.
            member.join([topic])
            until(lambda: any(member.read()))


def test_a_missing_topic_and_missing_rights_are_named(kafka, topic):
    assert "has no topic linage" in refusal(topic, "linage", "--brokers", kafka.address, status=2)
    deny(kafka, ResourceType.GROUP, "closed")
    assert "needs Read on the topics, and on the group closed" in refusal(
        topic, *logging_in(kafka), "--group", "closed"
    )
    deny(kafka, ResourceType.TOPIC, topic)
    assert f"refuses the topic {topic}" in refusal(topic, *logging_in(kafka))


def test_deleted_messages_and_a_topic_made_anew_are_gaps(kafka, topic):
    events = [ran("load", ["a"], ["b"], day(number)) for number in range(1, 11)]
    flags = topic, "--brokers", kafka.address, "--group", topic
    produce(kafka.address, topic, events[:2], partition=0)
    with caught_up("s.db", *flags):
        pass
    produce(kafka.address, topic, events[2:], partition=0)
    produce(kafka.address, topic, events[:3], partition=1)
    for done in kafka.admin.delete_records([TopicPartition(topic, 0, 7), TopicPartition(topic, 1, 3)]).values():
        done.result()
    with caught_up("s.db", *flags, status=3) as consumer:
        lost = sorted((line["partition"], line["offset"], line["count"]) for line in consumer.logged("messages-lost"))
        assert (lost, consumer.logged("stopped")[0]["events"]) == ([(0, 2, 5), (1, 0, 3)], 3)
    with Workspace("s.db") as up:
        assert gap_kinds(up.upstream("b")) == ["unread-messages"]

    with consuming("s.db", *flags) as consumer:
        consumer.until(lambda: consumer.logged("assigned"))
        produce(kafka.address, topic, [ran("load", ["a"], ["b"], day(11))], partition=0)
        consumer.until(lambda: stored("s.db") == 8)
        kafka.admin.delete_topics([topic])[topic].result()
        kafka.make_topic(topic)
        produce(kafka.address, topic, [ran("load", ["new"], ["b"], day(12))], partition=0)
        with Workspace("s.db") as up:
            consumer.until(lambda: any(b"core.new" in line for line in up.export()))
        assert consumer.stop() == 0
        assert any("made anew" in line["reason"] for line in consumer.logged("messages-lost"))


def test_transactions_are_no_loss_and_an_aborted_one_is_not_read(kafka, topic):
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": topic, "log_level": 0})
    producer.init_transactions(120)
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2, 1):
        producer.begin_transaction()
        producer.produce(topic, json.dumps(ran("load", ["a"], ["b"], day(number))), partition=0)
        producer.flush(60)
        end(60)
    with caught_up("s.db", topic, "--brokers", kafka.address) as consumer:
        assert consumer.logged("stopped")[0].items() >= {"events": 2, "set_aside": 0, "lag": 0}.items()


def test_a_compacted_topic_is_warned_of(kafka, topic):
    kafka.make_topic("compacted", cleanup_policy="compact")
    with caught_up("s.db", "compacted", topic, "--brokers", kafka.address) as consumer:
        assert [line["topic"] for line in consumer.logged("compacted-topic")] == ["compacted"]
