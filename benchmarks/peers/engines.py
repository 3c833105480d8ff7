"""The engines beside other libraries: one pass over each data set, and updates with few points."""

from typing import NamedTuple

import numpy as np

import streamclust
from benchmarks import datasets
from benchmarks.measuring import geometric_mean, heading, row, short
from benchmarks.peers import trials
from benchmarks.peers.contenders import CONTENDERS
from benchmarks.peers.isolation import isolated

EUCLIDEAN = streamclust.metrics.resolve("euclidean")


class Score(NamedTuple):
    """The costs are over all of a data set's points, however few of them the contender saw."""

    mean: float
    radius: float
    root_mean_square: float
    rate: float
    state: float
    stride: int


def compare(paths, ks, shuffled, seconds):
    """Each contender's scores, by data set and k."""
    data = {path: datasets.load(path) for path in paths}
    cases = [{"path": path, "k": k, "shuffled": shuffled, "size": None} for path in paths for k in ks]
    scores = {}
    for name, contender in CONTENDERS.items():
        if name == "River STREAMKMeans":  # River's KMeans finds far better centers at the same rate
            continue
        found = isolated(contender.requirements, trials.one_pass, name=name, cases=cases, seconds=seconds)
        for case, outcome in zip(cases, found, strict=False):
            points = data[case["path"]]
            score = scores.setdefault(name, {})[f"{case['path'].stem}, k={case['k']}"] = _score(points, **outcome)
            if name == "KMedian":  # the others get as much memory as it took
                case["size"] = int(score.state / 8 / points.shape[1])
    return scores


def _score(points, stride, runs):
    def figures(run):
        distances = EUCLIDEAN.nearest(points, np.array(run["centers"]))[1]
        return distances.mean(), distances.max(), np.sqrt(np.mean(distances**2)), run["rate"], run["bytes"]

    return Score(*np.median(list(map(figures, runs)), axis=0), stride)


def relative(scores, name, figure, ours):
    return [getattr(score, figure) / getattr(scores[ours][case], figure) for case, score in scores[name].items()]


def print_scores(scores):
    print("\nThe peers optimise k-means, that is the root mean square. * saw only every n-th point, for lack of time.")
    costs = (("mean", "KMedian"), ("radius", "KCenter"), ("root_mean_square", "KMedian"))
    heading("geometric mean (range)", *(f"{figure.replace('_', ' ')} over {ours}'s" for figure, ours in costs), "state")
    for name in scores:
        ratios = [relative(scores, name, figure, ours) for figure, ours in (*costs, ("state", "KMedian"))]
        row(name, *(f"{geometric_mean(each):.3f} ({min(each):.3g} to {max(each):.3g})" for each in ratios))
    for title, cell in (
        ("mean distance over KMedian's", lambda score, case: f"{score.mean / scores['KMedian'][case].mean:.3f}"),
        ("radius over KCenter's", lambda score, case: f"{score.radius / scores['KCenter'][case].radius:.2f}"),
        ("points a second", lambda score, _: short(score.rate)),
        ("bytes of state", lambda score, _: short(score.state)),
    ):
        heading(title, *scores)
        for case in scores["KMedian"]:
            found = (each.get(case) for each in scores.values())
            row(case, *(cell(score, case) + "*" * (score.stride > 1) if score else "failed" for score in found))


def print_small_batches(paths, seconds):
    heading("points a second at k=20", *(path.stem for path in paths))
    for title, size, laps, peers in (
        ("1 a call", 1, 0, ("River STREAMKMeans", "River KMeans")),
        ("100 a call", 100, 0, ("MiniBatchKMeans",)),
        ("100 a call, fourth pass", 100, 3, ("MiniBatchKMeans",)),
    ):
        for name in ("KMedian", "KCenter", *peers):
            options = {"name": name, "paths": paths, "size": size, "seconds": seconds, "laps": laps}
            rates = isolated(CONTENDERS[name].requirements, trials.small_batches, **options)
            row(f"{name}, {title}", *map(short, rates))
