"""Fills topics, and times the daemon over them."""

import argparse
import contextlib
import time
import uuid
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from confluent_kafka import Producer

from benchmarks.measuring import megabytes
from tests.broker import FULL_JVM, Kafka
from tests.support.daemon import Daemon
from tests.support.topics import Topics


class Run(NamedTuple):
    rate: float  # points a second, from the first tenth to the last
    memory: list[float]  # resident MiB, sampled through the run
    app_id: str


def arguments(description, choices):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", metavar="CASE", help=f"of {', '.join(choices)}; all by default")
    parser.add_argument("--brokers", help="a broker from tests/broker.py; otherwise one is started")
    parsed = parser.parse_args()
    if unknown := set(parsed.only) - set(choices):
        parser.error(f"there is no case {unknown.pop()}")
    return parsed.brokers, parsed.only or list(choices)


@contextlib.contextmanager
def connected(brokers):
    with contextlib.ExitStack() as cleanup:
        yield Topics(brokers or cleanup.enter_context(Kafka(jvm=FULL_JVM)).address)


def mixture(count, dim, seed=0, blobs=50):
    """Gaussian blobs of unequal weight and width, rounded as sensors round."""
    random = np.random.default_rng(seed)
    which = random.choice(blobs, count, p=random.dirichlet(np.ones(blobs)))
    middles, widths = random.normal(size=(blobs, dim)) * 10, random.lognormal(sigma=0.5, size=(blobs, 1))
    return (middles[which] + random.normal(size=(count, dim)) * widths[which]).round(4)


@contextlib.contextmanager
def filled(topics, values, total, partitions=4, keys=None):
    """A topic of `total` records that cycle through `values`, placed by `keys` or else in turn. Deleted afterwards."""
    topic = topics.create(partitions)
    producer = Producer(topics.config | {"linger.ms": 50, "queue.buffering.max.messages": 0})
    between_flushes = min(20_000, 1 + 2**26 // max(map(len, values), default=1))
    places = cycle([-1] if keys else range(partitions))
    for number, record in enumerate(islice(zip(cycle(values), cycle(keys or [None]), places), total)):
        producer.produce(topic, *record)
        if number % between_flushes == 0:
            producer.flush(60)
    producer.flush(60)
    assert sum(topics.end_offsets(topic).values()) == total
    try:
        yield topic
    finally:
        for name in topics.admin.list_topics(timeout=30).topics:
            if name.startswith(topic):
                topics.delete(name)


def start(topics, topic, *flags, app_id=None, **options):
    """A replica with the default intervals and timeouts, unless `flags` say otherwise."""
    return Daemon(
        "--brokers",
        topics.address,
        "--topic",
        topic,
        "--app-id",
        app_id or f"{topic}-app",
        *flags,
        quick=False,
        **options,
    )


def steady_rate(times, counts):
    first, last = np.searchsorted(counts, [0.1 * counts[-1], 0.9 * counts[-1]])
    return (counts[last] - counts[first]) / (times[last] - times[first])


def run(topics, topic, points, *flags, afterwards=None):
    """Times a new app until it has taken in `points`. `afterwards(daemon, app_id)` runs before it is stopped."""
    app_id, samples = f"{topic}-{uuid.uuid4().hex[:6]}", []
    with start(topics, topic, *flags, app_id=app_id) as daemon:
        daemon.wait_until_ready()
        while not samples or samples[-1][1] < points:
            assert daemon.running, daemon.stderr
            taken = daemon.metric("streamclust_points_total")
            samples.append((time.perf_counter(), taken, resident_megabytes(daemon)))
            time.sleep(0.2)
        if afterwards:
            afterwards(daemon, app_id)
        assert daemon.metric("streamclust_recoveries_total") == 0, daemon.stderr
        memory = [*(sample[2] for sample in samples), resident_megabytes(daemon, "VmHWM")]
        daemon.stop()
    return Run(steady_rate(*np.array(samples).T[:2]), memory, app_id)


def resident_megabytes(daemon, field="VmRSS"):
    """On Linux. VmHWM is the peak."""
    return megabytes(Path(f"/proc/{daemon.process.pid}/status").read_text(), field)
