"""Connects to a cluster, and says clearly why it cannot."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Thread
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]

from upriver.consumer.logs import Log
from upriver.consumer.properties import without_secrets_of
from upriver.model.errors import StoreError, UsageError

_LEAST_SECONDS, _MOST_SECONDS = 3, 20
"""A refusal stands only after the first, since a host may have several addresses and only one listen."""
_REPEAT_SECONDS, _CLOSE_SECONDS = 30, 10
_FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
# The client passes over the messages that it has reported with these.
_SKIPPING = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)
_REBALANCING = (
    *(KafkaError.REBALANCE_IN_PROGRESS, KafkaError.ILLEGAL_GENERATION),
    *(KafkaError.UNKNOWN_MEMBER_ID, KafkaError._ASSIGNMENT_LOST),
)
_OTHER_ADVICE = "Check the address, and that security.protocol is that of its listener."


def _advice(error: KafkaError) -> str | None:
    if error.code() == KafkaError._AUTHENTICATION:
        return "Check sasl.mechanism, the user and the password."
    # In TLS 1.3 a broker refuses a certificate after the handshake, which the client takes for a fault of transport.
    if error.code() == KafkaError._SSL or "SSL alert" in error.str():
        return "Check security.protocol, ssl.ca.location and the client's certificate."
    return None


class _Relay(logging.Logger):
    """Takes librdkafka's own log, which would otherwise go to standard error as it is."""

    def __init__(self, log: Log | None, properties: Mapping[str, str]) -> None:
        super().__init__("librdkafka")
        self._to, self._properties = log, properties

    def handle(self, record: logging.LogRecord) -> None:
        message = without_secrets_of(self._properties, record.getMessage())
        if self._to and not message.startswith("FAIL "):  # That comes as an error too.
            level = "warning" if record.levelno >= logging.WARNING else "debug"
            self._to.write(level, "library", logger=self.name, message=message)


class Connection:
    """Its callbacks run within `client.poll`."""

    def __init__(self, properties: Mapping[str, str], log: Log) -> None:
        self._properties, self._log = properties, log
        self.brokers, self.group = properties["bootstrap.servers"], properties["group.id"]
        self._early: list[KafkaError] | None = []
        self._unrepeated: list[KafkaError] = []
        """Early ones that came as messages. The client gives those, such as a refused group, only once."""
        self._told: dict[int, float] = {}
        self._fatal: str | None = None
        self.last_trouble: str | None = None
        self.has_failed_commit = False
        callbacks = {"error_cb": self.note, "on_commit": self.note_commit, "logger": _Relay(log, properties)}
        try:
            self.client = Consumer({**properties, **callbacks})
        except KafkaException as error:
            cause = self.explain(error.args[0]).removeprefix("Failed to create consumer: ")
            raise UsageError(f"Kafka's client refuses its settings: {cause}. Mend or remove that one.") from None
        self._closing = Thread(target=self.client.close, daemon=True)

    def explain(self, error: KafkaError) -> str:
        return without_secrets_of(self._properties, " ".join(error.str().split())).rstrip(".")

    def note(self, error: KafkaError, place: str | None = None) -> None:
        """The client tries again by itself, but for what `check` raises."""
        if self._early is not None:
            self._early.append(error)
            return
        self.last_trouble = cause = self.explain(error) + (f" (at {place})" if place else "")
        if error.code() in _FORBIDDEN:
            self._fatal = f"{cause}. The user needs Read on the topics, and on the group {self.group}"
        elif error.fatal() or (place and error.code() in _SKIPPING):
            self._fatal = cause
        elif (now := time.monotonic()) >= self._told.get(error.code(), now):
            self._told[error.code()] = now + _REPEAT_SECONDS
            self._log.write("error", "broker-trouble", error=cause)

    def note_commit(self, error: KafkaError | None, partitions: Sequence[TopicPartition]) -> None:
        """At worst, a commit that fails has stored events delivered again."""
        if error := error or next((each.error for each in partitions if each.error), None):
            self.has_failed_commit = True
            if error.code() not in _REBALANCING:
                self.note(error)

    def close(self) -> None:
        """Sends its last commits and leaves the group. For a broker that is away, the client would wait forever."""
        if self._closing.ident is None:
            self._closing.start()
            self._closing.join(_CLOSE_SECONDS)

    def check(self) -> None:
        if self._fatal:
            raise StoreError(f"Kafka at {self.brokers} cannot be read: {self._fatal}.")

    def _refusal(self, errors: Sequence[KafkaError]) -> StoreError:
        telling = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        error = max(telling, key=lambda each: _advice(each) is not None, default=None)
        cause = self.explain(error) if error else "no broker has answered"
        advice = (_advice(error) if error else None) or _OTHER_ADVICE
        return StoreError(f"Kafka at {self.brokers} cannot be used: {cause}. {advice}")

    def _poll_early(self) -> None:
        while (got := self.client.poll(0)) is not None:
            if error := got.error():
                self._unrepeated.append(error)

    def _metadata(self, topic: str) -> Any:
        started, seconds = time.monotonic(), 1.0
        while True:
            with suppress(KafkaException):
                return self.client.list_topics(topic, timeout=seconds).topics[topic]
            self._poll_early()
            waited, seconds = time.monotonic() - started, min(2 * seconds, 4)
            is_refused = any(error.code() == KafkaError._ALL_BROKERS_DOWN for error in self._early or ())
            if waited >= (_LEAST_SECONDS if is_refused else _MOST_SECONDS):
                raise self._refusal(self._early or ())

    def partitions_of(self, topics: Sequence[str]) -> list[tuple[str, int]]:
        """Raises for what waiting would not mend. From then on, trouble is logged and waited out."""
        found = []
        for topic in topics:
            metadata = self._metadata(topic)
            if (error := metadata.error) and error.code() in _FORBIDDEN:
                raise StoreError(f"Kafka at {self.brokers} refuses the topic {topic}. The user needs Read on it.")
            if error and not metadata.partitions:
                raise UsageError(
                    f"Kafka at {self.brokers} has no topic {topic} ({self.explain(error)}). Check its name, or make it."
                )
            found += [(topic, partition) for partition in sorted(metadata.partitions)]
        self._poll_early()
        self._early = None
        for error in self._unrepeated:
            self.note(error)
        self.check()
        return found

    def compacted(self, topics: Sequence[str]) -> list[str]:
        """Those that it is allowed to ask about."""
        quiet: dict[str, Any] = {**self._properties, "logger": _Relay(None, {})}
        admin, found = AdminClient(quiet), []
        for resource, settings in admin.describe_configs(
            [ConfigResource(ConfigResource.Type.TOPIC, topic) for topic in topics], request_timeout=5
        ).items():
            with suppress(KafkaException, KeyError):
                if "compact" in settings.result()["cleanup.policy"].value:
                    found.append(resource.name)
        return found
