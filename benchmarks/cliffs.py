"""uv run python -m benchmarks.cliffs"""

import click
import numpy as np
from threadpoolctl import threadpool_limits

import streamclust
from benchmarks.daemon.harness import mixture
from benchmarks.measuring import batches, feed, heading, row, short, timed
from streamclust import KCenter, KMedian


def _along(points):
    return np.linspace(0, 1, len(points))[:, None]


def _random():
    return np.random.default_rng(1)


# Each makes its input from Gaussian blobs in random order.
INPUTS = {
    "blobs": lambda points: points,
    "sorted by one coordinate": lambda points: points[points[:, 0].argsort()],
    "drifting": lambda points: points + 100 * _along(points),
    "growing 10¹²-fold": lambda points: points * 1e12 ** _along(points),
    "heavy-tailed (Cauchy)": lambda points: _random().standard_cauchy(points.shape),
    "uniform noise": lambda points: _random().random(points.shape),
    "on a line, in order": lambda points: _along(points) * points[0],
    "500 distinct points": lambda points: points[_random().integers(500, size=len(points))],
    "all duplicates": lambda points: np.ones_like(points),
    "far from the origin (10⁹)": lambda points: points + 1e9,
}
CASES = [
    *((name, "euclidean", 20, 16) for name in INPUTS),
    *(("blobs", metric, 20, 16) for metric in ("manhattan", "chebyshev", "cosine")),
    ("blobs", "euclidean", 20, 2),
    ("blobs", "haversine", 20, 2),
    ("blobs", "euclidean", 100, 16),
    *((name, "euclidean", 1000, 16) for name in ("blobs", "sorted by one coordinate", "heavy-tailed (Cauchy)")),
    ("blobs", "euclidean", 20, 384),
    *(("blobs", metric, 20, 1536) for metric in ("euclidean", "cosine", "manhattan", "chebyshev")),
    *((name, "euclidean", 20, 1536) for name in ("drifting", "uniform noise", "all duplicates")),
    ("blobs", "euclidean", 100, 64),
    ("blobs", "euclidean", 1000, 128),
    ("blobs", "cosine", 200, 1536),
]


def _trial(sketch, points):
    with threadpool_limits(1):
        return feed(sketch.update, batches(points))[1], timed(sketch.solve)[0]


@click.command()
@click.argument("word", default="")
@click.option("--quick", is_flag=True, help="A tenth of the points.")
def main(word, quick):
    """Both engines from empty, on inputs that they were not tuned to: all cases, or those with WORD in their name."""
    figures = ("points a second", "cold `solve`")
    heading("input", "points", *(f"{engine} {figure}" for engine in ("KMedian", "KCenter") for figure in figures))
    blobs = {}
    for name, metric, k, dim in CASES:
        if word not in (title := f"{name}, {metric}, k={k}, d={dim}"):
            continue
        if dim not in blobs:
            blobs = {dim: mixture(min(500_000, 30_000_000 // dim) // (10 if quick else 1), dim)}
        streamclust.compile_kernels(metric)
        points, cells = INPUTS[name](blobs[dim]), []
        for engine in (KMedian, KCenter):
            rate, seconds = np.median([_trial(engine(k, metric), points) for _ in range(3)], axis=0)
            cells += [short(rate), f"{seconds * 1000:,.0f} ms"]
        row(title, short(len(points)), *cells)


if __name__ == "__main__":
    main()
