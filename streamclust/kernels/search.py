"""Choosing centers among given points. `space` is an array of tiles or, with the code MATRIX, a distance matrix."""

import math

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.kernels.distances import EUCLIDEAN, MANHATTAN, MATRIX, finish, in_tiles, measure_tile
from streamclust.kernels.jit import inline, kernel
from streamclust.kernels.rows import coins, copy
from streamclust.kernels.simd import LANES, row, store


@kernel
def measure_from(space: Floats, code: int, index: int, out: Floats) -> None:
    """Write the distances from one point to all. `out` has room for whole tiles."""
    target = row(out, 0)
    if code == MATRIX:
        copy(row(space, index), target, len(space))
        return
    for t in range(len(space)):
        store(target, t * LANES, measure_tile(row(space, t), in_tiles(space, index), space.shape[1] // LANES, code))
    if code == EUCLIDEAN:  # on its own, so that it vectorises
        for j in range(len(space) * LANES):
            target[j] = math.sqrt(target[j])
    elif code < MANHATTAN:
        for j in range(len(space) * LANES):
            target[j] = finish(target[j], code)


@inline
def _draw(weights: Floats, distances: Floats, coin: float) -> int:
    """A point, with probability in proportion to weight times distance."""
    mass, pick = 0.0, -1
    for j in range(len(weights)):
        mass += weights[j] * distances[j]
    mass *= coin
    for j in range(len(weights)):
        if weights[j] * distances[j] > 0:
            pick, mass = j, mass - weights[j] * distances[j]
            if mass < 0:
                break
    return pick


@kernel
def spread_out(
    space: Floats, code: int, size: int, given: Indices, count: int, weights: Floats, seed: int
) -> tuple[Indices, Floats, Indices, Floats]:
    """Extend `given` to `count` points, or until none is left at a positive distance.

    Each next point is the farthest or, with `weights`, drawn by weight times distance. Returns the points, the distance
    of each from those before it, and for every point of the space the nearest of them and the distance to it.
    """
    chosen, gaps, done = np.empty(count, np.int64), np.empty(count), 0
    labels, distances, fresh = np.zeros(size, np.int64), np.full(size, np.inf), np.empty(size + LANES)
    while done < count:
        if done < len(given):
            pick = given[done]
        elif len(weights):
            pick = _draw(weights, distances, coins(seed + done)[0])
        else:
            pick, farthest = -1, 0.0
            for j in range(size):
                if distances[j] > farthest:
                    pick, farthest = j, distances[j]
        if pick < 0:
            break
        chosen[done], gaps[done] = pick, distances[pick]
        measure_from(space, code, pick, fresh)
        for j in range(size):
            labels[j] = done if fresh[j] < distances[j] else labels[j]
            distances[j] = min(fresh[j], distances[j])
        done += 1
    return chosen[:done], gaps[:done], labels, distances
