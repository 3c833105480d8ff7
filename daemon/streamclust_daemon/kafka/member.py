"""The consumer of the input topic, as one member of the app's group."""

import contextlib
from collections.abc import Iterator
from typing import Any, Protocol

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streamclust_daemon.errors import PassingError
from streamclust_daemon.kafka.bounded import close_within
from streamclust_daemon.kafka.cluster import Cluster
from streamclust_daemon.kafka.records import Records, by_partition

_DEFAULTS = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,  # also how soon the others hear that a replica has left
    "topic.metadata.refresh.interval.ms": 30_000,
    "fetch.queue.backoff.ms": 10,
    # A fetch can overshoot the queue's limits, and a small record takes ten times its size in the client.
    "fetch.max.bytes": 4 * 2**20,
    "queued.max.messages.kbytes": 32_768,
}
_PINNED = {
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    # With eager rebalancing an assignment lasts exactly one generation, so its generation can fence its commits.
    "group.protocol": "classic",
    "partition.assignment.strategy": "range",
    "statistics.interval.ms": 1000,
}
CONSUMED_BYTES = 4 * 2**20
_BATCH_RECORDS = range(16, 3072)  # few enough to stay in the processor's cache through the passes over them
_POLL_SECONDS = 0.1
_BARRIER_SECONDS = 30


class OffsetGoneError(PassingError):
    """The next record to read is no longer in the topic. The next restore finds out why, and what may be done."""


class Listener(Protocol):
    def assigned(self, committed: dict[int, int | None], fence: Any) -> dict[int, int]:
        """Given the group's offset for each new partition, returns where to read it from.

        `fence` goes with every transaction of this assignment; the broker refuses it once the assignment has ended.
        """

    def revoked(self) -> None:
        """The assignment is ending, and may still commit."""

    def lost(self) -> None:
        """The assignment has ended already."""


class _PartitionStatistics(msgspec.Struct):
    ls_offset: int


class _TopicStatistics(msgspec.Struct):
    partitions: dict[int, _PartitionStatistics]


class _BrokerStatistics(msgspec.Struct):
    state: str


class _Statistics(msgspec.Struct):
    brokers: dict[str, _BrokerStatistics]
    topics: dict[str, _TopicStatistics]


class Member:
    """The listener is called from within `consume`, which then raises whatever the listener raised."""

    def __init__(self, cluster: Cluster, topic: str, listener: Listener) -> None:
        self.connected = True
        self.stable_offsets: dict[int, int] = {}
        self._cluster = cluster
        self._topic = topic
        self._listener: Listener | None = listener
        self._failure: BaseException | None = None
        self._rebalanced = False
        self._batch_size = _BATCH_RECORDS.start
        pinned = _PINNED | {"group.id": cluster.names.app_id, "stats_cb": self._on_statistics}
        self._consumer = cluster.clients.consumer(_DEFAULTS, pinned)
        self._consumer.subscribe([topic], on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost)

    def consume(self) -> tuple[list[Records], dict[int, int]]:
        """The next records, and the offsets to go on from once they are all taken in, where those are known.

        These offsets are past any transaction markers and aborted records that follow the last record.
        """
        self._rebalanced = False
        with self._cluster.faults():
            messages = self._consumer.consume(self._batch_size, _POLL_SECONDS)
            if self._failure:
                raise self._failure
            for error in filter(None, map(Message.error, messages)):
                raise (
                    OffsetGoneError(error.str())
                    if error.code() == KafkaError._AUTO_OFFSET_RESET
                    else KafkaException(error)
                )
            caught_up = len(messages) < self._batch_size and not self._rebalanced
            positions = self._consumer.position(self._consumer.assignment()) if caught_up else []
        if sample := messages[::64]:
            fitting = CONSUMED_BYTES * len(sample) // (sum(map(len, sample)) + 1)
            self._batch_size = max(_BATCH_RECORDS.start, min(fitting, _BATCH_RECORDS.stop))
        return by_partition(messages), {place.partition: place.offset for place in positions}

    def close(self) -> None:
        """Leaves the group without a word to the listener."""
        self._listener = None
        close_within(5, self._consumer.close)

    def _on_assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        with self._callback():
            if self._listener:
                fence = consumer.consumer_group_metadata()
                # The broker holds this answer back while a former owner's offsets are in an open transaction.
                places = consumer.committed(places, timeout=_BARRIER_SECONDS) if places else []
                for error in filter(None, (place.error for place in places)):
                    raise KafkaException(error)
                committed = {place.partition: place.offset if place.offset >= 0 else None for place in places}
                starts = self._listener.assigned(committed, fence)
                consumer.assign([TopicPartition(self._topic, *start) for start in starts.items()])

    def _on_revoke(self, *_: object) -> None:
        with self._callback():
            if self._listener:
                self._listener.revoked()

    def _on_lost(self, *_: object) -> None:
        with self._callback():
            if self._listener:
                self._listener.lost()

    @contextlib.contextmanager
    def _callback(self) -> Iterator[None]:
        """Keeps an exception for `consume`: were it raised here, the client would go on with partitions unrestored."""
        self._rebalanced = True
        try:
            yield
        except BaseException as error:
            self._failure, self._listener = error, None

    def _on_statistics(self, text: str) -> None:
        statistics = msgspec.json.decode(text, type=_Statistics)
        self.connected = any(broker.state == "UP" for broker in statistics.brokers.values())
        partitions = statistics.topics.get(self._topic, _TopicStatistics({})).partitions
        self.stable_offsets = {number: each.ls_offset for number, each in partitions.items() if each.ls_offset >= 0}
