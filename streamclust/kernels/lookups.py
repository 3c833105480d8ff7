"""The unfinished distances that swap search needs, taken many at a time. `space` is as in `kernels.search`."""

from streamclust.arrays import Floats, Indices
from streamclust.kernels.distances import BAND, MATRIX, in_tiles, measure_band, measure_tile
from streamclust.kernels.jit import inline
from streamclust.kernels.rows import copy
from streamclust.kernels.simd import LANES, Pointer, row, store


@inline
def seat(space: Floats, code: int, point: int, seats: Floats, center: int) -> None:
    """Copy a point to its place in `seats`, the tiles of the centers."""
    for j in range(0, 0 if code == MATRIX else space.shape[1], LANES):
        in_tiles(seats, center)[j] = in_tiles(space, point)[j]


@inline
def to_centers(space: Floats, code: int, point: int, centers: Indices, seats: Floats, out: Pointer) -> None:
    """From one point to each center. `out` has room for whole tiles."""
    if code == MATRIX:
        for center in range(len(centers)):
            out[center] = row(space, centers[center])[point]
        return
    for t in range(len(seats)):
        store(out, t * LANES, measure_tile(row(seats, t), in_tiles(space, point), space.shape[1] // LANES, code))


@inline
def from_candidate(space: Floats, code: int, candidates: Indices, trial: int, band: Floats, known: Floats) -> Pointer:
    """From the candidate of a trial to all points. Trials must come in order; they go round the candidates.

    `known` keeps the first candidates' rows for later rounds, and the others pass through its last `BAND` rows.
    `band` is room for the coordinates of that many.
    """
    position, kept = trial % len(candidates), len(known) - BAND
    if code == MATRIX:
        copy(row(space, candidates[position]), row(known, 0), len(space))
        return row(known, 0)
    place = position if position < kept else kept + position % BAND
    if position % BAND == 0 and (position == trial or position >= kept):
        for i in range(BAND):
            source = in_tiles(space, candidates[min(position + i, len(candidates) - 1)])
            for j in range(band.shape[1]):
                row(band, i)[j] = source[j * LANES]
        measure_band(band, space, code, known, place)
    return row(known, place)
