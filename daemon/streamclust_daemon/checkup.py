"""Tries what `run` would do at its start, without creating, committing or joining anything."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Literal, NamedTuple

from streamclust_daemon.decoding import make_decoder
from streamclust_daemon.errors import InputError, PassingError, SettingsError, StreamclustError
from streamclust_daemon.kafka.clients import Clients
from streamclust_daemon.kafka.cluster import Cluster, TopicFacts
from streamclust_daemon.kafka.diagnosis import acl_advice, minimal_acls
from streamclust_daemon.kafka.reader import TopicReader
from streamclust_daemon.kafka.records import Records, by_partition
from streamclust_daemon.kafka.rights import denied_operations, group_offsets
from streamclust_daemon.kafka.topics import OutputTopic, create_topics, output_topics, verify_topic
from streamclust_daemon.replica.intake import enveloped
from streamclust_daemon.replica.restore import Restorer
from streamclust_daemon.settings.run import RunConfig
from streamclust_daemon.state.recipe import Recipe

_SAMPLE_RECORDS = 200
_RETRY_SECONDS = 5
_PATIENCE_SECONDS = 25  # outlasts a dead replica's open transaction


class Finding(NamedTuple):
    subject: str
    verdict: Literal["ok", "warn", "FAIL"]
    text: str
    exit_code: int = 0


class _Doubt(str):
    """A step's answer when `run` would start, but something deserves a look."""


class Checkup:
    """Making one raises SettingsError for settings that are wrong in themselves."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self._recipe = Recipe.of(config.model, grouped=bool(config.records.group_by), partitioned=True)
        self._decoder = make_decoder(config.records, config.model.metric)
        self._cluster = Cluster(Clients(config.connection), config.names, config.topic)

    def findings(self) -> Iterator[Finding]:
        """Goes on after a failure, unless all that follows would fail for the same reason."""
        for subject, step in (("connection", self._connection), ("rights", self._rights), ("input", self._input)):
            yield (finding := _attempt(subject, step))
            if finding.exit_code:
                return
        for topic in output_topics(self._config, self._decoder.dim, self._source):
            yield _attempt("output", partial(self._output, topic))
        yield _attempt("state", self._state)
        yield _attempt("records", self._records)

    @cached_property
    def _source(self) -> TopicFacts:
        return self._cluster.require(self._config.topic, "Create it, or check --topic.")

    def _connection(self) -> str:
        clients = self._cluster.clients
        try:
            return f"{clients.brokers} is cluster {self._cluster.id()}."
        except PassingError:
            raise StreamclustError(clients.explain() or f"{clients.brokers} is silent. Check --brokers.") from None

    def _rights(self) -> str:
        config, names = self._config, self._config.names
        outputs = [name for name in names[1:] if config.daemon.labels or name != names.labels]
        missing = [
            f"{' and '.join(operations)} on {acl.resource} {acl.name}{'*' * acl.prefixed}"
            for acl in minimal_acls(config.topic, names.app_id, outputs)
            if (operations := denied_operations(self._cluster, acl))
        ]
        if missing:
            raise SettingsError(f"Missing: {'; '.join(missing)}.\n{acl_advice(config.topic, names.app_id, outputs)}")
        return "None is missing on the group, the transactional ids or the topics that exist."

    def _input(self) -> str:
        return f"{self._config.topic} has {_count(self._source.partitions, 'partition')}."

    def _output(self, topic: OutputTopic) -> str:
        if self._cluster.describe(topic.name) is None:
            create_topics(self._cluster, [topic], pretend=True)
            return f"{topic.name} will be created."
        if verify_topic(self._cluster, topic):
            return f"{topic.name} has the settings that it needs."
        return _Doubt(f"{topic.name} cannot be checked without DescribeConfigs. Make sure that it has {topic.needs}.")

    def _state(self) -> str:
        cluster, names = self._cluster, self._config.names
        committed = group_offsets(cluster, self._config.topic, range(self._source.partitions))
        if cluster.describe(names.checkpoints) is None:
            if set(committed.values()) != {None}:
                raise SettingsError(
                    f"The group {names.app_id} has offsets, but {names.checkpoints} does not exist: it was deleted, "
                    "or another application uses this group. Choose another --app-id."
                )
            return f"{names.app_id} is new, and will begin at the {self._config.daemon.start} offsets."
        with TopicReader(cluster, names.checkpoints, _PATIENCE_SECONDS) as reader:
            restored = Restorer(self._config, cluster, self._decoder.dim, self._source).restore(reader, committed)
        points = sum(each.progress.accepted for each in restored.values())
        return f"{names.app_id} has taken in {_count(points, 'point')}, and can go on with these settings."

    def _records(self) -> str:
        records, points, reasons, examples = 0, 0, Counter[str](), dict[str, str]()
        for sample in self._newest_records():
            events, rejections = enveloped(self._decoder.decode(sample.values, sample.headers), sample, self._config)
            records, points = records + len(sample), points + len(events)
            for rejection in rejections:
                reasons[rejection.reason] += 1
                place = f"partition {sample.partition} offset {rejection.record}"
                examples.setdefault(rejection.reason, f"such as {place}: {rejection.detail}")
        if not (points or reasons):
            return _Doubt("The topic has no recent records to try.")
        lines = [f"The newest {_count(records, 'record')} gave {_count(points, 'point')}."]
        lines += [f"{count} rejected as {reason}, {examples[reason]}" for reason, count in reasons.most_common()]
        if reasons.total() > records / 2 or not points:
            raise InputError("\n".join(lines))
        return _Doubt("\n".join(lines)) if reasons else lines[0]

    def _newest_records(self) -> list[Records]:
        topic, partitions = self._config.topic, range(self._source.partitions)
        spans, ends = self._cluster.spans(topic, partitions), self._cluster.stable_offsets(topic, partitions)
        each = max(4, _SAMPLE_RECORDS // len(partitions))  # a few, since transaction markers take offsets too
        with TopicReader(self._cluster, topic, _PATIENCE_SECONDS) as reader:
            reader.seek({partition: max(spans[partition].low, end - each) for partition, end in ends.items()})
            return by_partition(list(islice(reader.read_to(ends), _SAMPLE_RECORDS)))


def _attempt(subject: str, step: Callable[[], str]) -> Finding:
    try:
        text = _patiently(step)
    except StreamclustError as error:
        return Finding(subject, "FAIL", str(error), error.exit_code)
    return Finding(subject, "warn" if isinstance(text, _Doubt) else "ok", text)


def _patiently(step: Callable[[], str]) -> str:
    """Outlasts a moment without a leader or coordinator, as on a cluster whose first group this is."""
    deadline = time.monotonic() + _RETRY_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(PassingError):
            return step()
        time.sleep(0.2)
    return step()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
