"""What is done with a contender in its own environment."""

import functools
import math
import time

import numpy as np

from benchmarks.measuring import BATCH, batches, feed
from benchmarks.peers.contenders import CONTENDERS


def _preview(points):
    return np.random.default_rng(0).permutation(points)[:20_000]


def one_pass(name, cases, seconds):
    """For each case, its runs: with three seeds where there is time, and over every n-th point where it lacks time."""
    for case in cases:
        points = np.load(case["path"])["points"].astype(np.float64)
        points = np.random.default_rng(1).permutation(points) if case["shuffled"] else points
        settings = {"k": case["k"], "size": case["size"], "preview": _preview(points)}
        probe = CONTENDERS[name](seed=0, length=len(points), **settings)
        _, rate = feed(probe.update, batches(points, max(256, case["k"])), seconds / 8)
        stride = math.ceil(len(points) / (rate * seconds)) if CONTENDERS[name].slow else 1
        stream, runs, began = np.ascontiguousarray(points[::stride]), [], time.perf_counter()
        while len(runs) < 3 and (not runs or time.perf_counter() - began < seconds / 2):
            model = CONTENDERS[name](seed=len(runs), length=len(stream), **settings)
            _, rate = feed(model.update, batches(stream, BATCH))
            runs.append({"rate": rate, "centers": model.centers().tolist(), "bytes": model.state_bytes()})
        yield {"stride": stride, "runs": runs}


def small_batches(name, paths, size, seconds, laps):
    """For each data set, the rate at k=20 with `size` points a call, after `laps` noisy copies: the median of five.

    A first call with 100 points is not timed.
    """
    for path in paths:
        points, rates = np.load(path)["points"].astype(np.float64), []
        noise, preview = np.random.default_rng(0).normal(size=points.shape) * points.std(axis=0) / 100, _preview(points)
        for seed in range(5):
            model = CONTENDERS[name](20, seed, preview=preview)
            model.update(points[:100])
            for lap in range(laps):
                feed(model.update, batches(points + np.roll(noise, lap, axis=0)))
            update, stream = model.update, batches(points[100:], size)
            if hasattr(model.model, "learn_one"):  # making its dictionaries is not counted against it
                update = functools.partial(_learn_first, model.model.learn_one)
                stream = ([dict(enumerate(point.tolist()))] for point in points[100:])
            rates.append(feed(update, stream, seconds)[1])
        yield float(np.median(rates))


def _learn_first(learn, batch):
    learn(batch[0])


def chunked_pandas(path, seconds):
    """Rows a second from a file, through pandas into MiniBatchKMeans, without start-up."""
    import pandas

    model, rows, began = CONTENDERS["MiniBatchKMeans"](20, 0), 0, time.perf_counter()
    reader, options = (pandas.read_csv, {}) if path.endswith(".csv") else (pandas.read_json, {"lines": True})
    for chunk in reader(path, chunksize=50_000, **options):
        model.update(chunk.to_numpy())
        rows += len(chunk)
        if time.perf_counter() - began > seconds:
            break
    yield rows / (time.perf_counter() - began)
