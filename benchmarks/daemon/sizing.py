"""The sizing formulas of docs/performance.md against one daemon whose sketches are all full and all change.

uv run python -m benchmarks.daemon.sizing
"""

import time
from typing import NamedTuple

import numpy as np

import streamclust
from benchmarks.daemon.harness import arguments, connected, filled, mixture, resident_megabytes, start
from benchmarks.measuring import heading, row
from streamclust_daemon.settings.model import ModelSettings
from streamclust_daemon.state.recipe import Recipe

MIB = 2**20
HOUR_MS = 3_600_000


class Shape(NamedTuple):
    k: int
    dim: int
    partitions: int
    buckets: int = 1
    groups: int = 0  # each in one partition

    @property
    def budget(self):
        recipe = Recipe.of(ModelSettings(k=self.k), grouped=bool(self.groups), partitioned=True)
        return recipe.sketch_points or streamclust.default_sketch_points(self.k)

    @property
    def checkpoint(self):
        """The most MiB that one checkpoint of all partitions writes: the newest bucket's sketches, of both engines."""
        return (self.groups or self.partitions) * self.budget * (40 * self.dim + 120) / MIB

    @property
    def memory(self):
        return 250 + 4 * self.checkpoint * self.buckets

    @property
    def flags(self):
        flags = ["-k", self.k, "--dim", self.dim, "--format", "float32"]
        flags += ["--window", f"{self.buckets}h", "--window-buckets", self.buckets] * (self.buckets > 1)
        return [
            *flags,
            *["--group-by", "@key"] * bool(self.groups),
            "--checkpoint-interval",
            "1s",
            "--publish-interval",
            "1s",
        ]


CASES = {
    "plain": Shape(20, 16, 12),
    "k100": Shape(100, 16, 12),
    "d384": Shape(20, 384, 12),
    "d768": Shape(100, 768, 6),
    "window": Shape(20, 16, 12, buckets=12),
    "groups": Shape(5, 12, 12, groups=1000),
    "256": Shape(20, 16, 256),
    "1000": Shape(20, 16, 1000),
}


def send(topics, topic, shape, pool, count, hours):
    """`count` points for each sketch of the given hours. Returns how many that makes."""
    random, streams = np.random.default_rng(count), shape.groups or shape.partitions
    places = [stream for stream in range(streams) for _ in range(-(-count // 256))]
    for hour in hours:
        values = [pool[random.integers(len(pool), size=min(count, 256))].tobytes() for _ in places]
        partitions, keys = [place % shape.partitions for place in places], list(map(str, places))
        topics.produce(topic, values, partition=partitions, key=keys, timestamp=hour * HOUR_MS)
    return len(hours) * len(places) * min(count, 256)


def settled(daemon, points):
    """Once the published centers count `points`: bytes checkpointed, seconds committing and solving, and solves."""
    while daemon.metric("streamclust_model_weight") != 2 * points:
        assert daemon.running, daemon.stderr
        time.sleep(0.25)
    names = ["checkpoint_bytes_total", "checkpoint_duration_seconds_sum"]
    names += ["solve_duration_seconds_sum", "solve_duration_seconds_count"]
    return np.array([daemon.metric(f"streamclust_{name}") for name in names])


def measure(topics, shape):
    pool = mixture(min(200_000, 10_000_000 // shape.dim), shape.dim).astype("<f4")
    hours = int(time.time() * 1000) // HOUR_MS - np.arange(shape.buckets)[::-1]
    with filled(topics, [], 0, shape.partitions) as topic:
        points = send(topics, topic, shape, pool, 3 * shape.budget, hours.tolist())
        with start(topics, topic, *shape.flags) as daemon:
            before = settled(daemon, points)
            points += send(topics, topic, shape, pool, 1, hours[-1:].tolist())
            written, committing, solving, solves = settled(daemon, points) - before
            assert daemon.metric("streamclust_recoveries_total") == 0, daemon.stderr
            peak = resident_megabytes(daemon, "VmHWM")
    sizes = (f"{size:,.0f} MiB" for size in (shape.checkpoint, written / MIB, shape.memory, peak))
    row(*shape[:4], shape.groups or "", *sizes, f"{committing:.2f} s", f"{solving / solves:.2f} s", f"{solves:.0f}")


if __name__ == "__main__":
    brokers, cases = arguments(__doc__, CASES)
    sizes = ("checkpoint, formula", "measured", "memory, formula", "measured")
    heading(*Shape._fields, *sizes, "commit", "merge and solve", "solves")
    with connected(brokers) as cluster:
        for case in cases:
            measure(cluster, CASES[case])
