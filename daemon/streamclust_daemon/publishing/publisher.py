"""Solves a model's sketch and words the answer as a centers message."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from streamclust import PhasedSketch, Result, Sketch, metrics
from streamclust_daemon.publishing.lineage import Lineage, inherit_ids
from streamclust_daemon.publishing.message import (
    FARTHEST_OUTLIERS,
    Center,
    CentersMessage,
    Cost,
    Exemplar,
    Interval,
    Outlier,
    SetAside,
    moment,
)
from streamclust_daemon.settings.model import ModelSettings
from streamclust_daemon.state.checkpoint import Counters
from streamclust_daemon.state.partition import PartitionState, Progress
from streamclust_daemon.state.recipe import Cell
from streamclust_daemon.state.window import Window

Model = tuple[str, str | None]  # an engine and a group


@dataclass(frozen=True)
class Coverage:
    """The part of the stream that a round of messages accounts for."""

    offsets: dict[int, int]
    skipped: dict[int, int]
    interval: Interval | None
    oldest_bucket: int | None

    @classmethod
    def of(cls, partitions: Mapping[int, Progress], window: Window | None) -> "Coverage":
        ordered = sorted(partitions.items())
        offsets = {number: progress.next_offset for number, progress in ordered}
        skipped = {number: progress.skipped for number, progress in ordered if progress.skipped}
        newest = max((p.newest_bucket for p in partitions.values() if p.newest_bucket is not None), default=None)
        if window is None or newest is None:
            return cls(offsets, skipped, None, None)
        return cls(offsets, skipped, Interval(*map(moment, window.interval(newest))), window.oldest(newest))

    def includes(self, bucket: int | None) -> bool:
        return bucket is None or self.oldest_bucket is None or bucket >= self.oldest_bucket


class Publisher:
    """Remembers each model's last message, so that the next one starts from its centers and keeps its ids."""

    def __init__(
        self,
        settings: ModelSettings,
        scale: Sequence[float],
        counters: Counters | None = None,
        lineages: dict[Model, Lineage] | None = None,
    ) -> None:
        self.lineages = lineages or {}
        self._settings = settings
        self._metric = metrics.resolve(settings.metric)
        self._scale = np.array(scale or 1.0)
        counters = counters or Counters()
        self._version, self._next_id = counters.version, counters.next_id

    @property
    def counters(self) -> Counters:
        return Counters(self._version, self._next_id)

    def next_version(self) -> None:
        self._version += 1

    def publish(
        self, model: Model, sketch: Sketch, coverage: Coverage, basis: int = 0, time: datetime | None = None
    ) -> CentersMessage:
        """The model's next message. `basis` is only kept in its lineage."""
        settings, before = self._settings, self.lineages.get(model)
        result = sketch.solve(
            k=settings.k,
            start=before.centers if before else None,
            refine=settings.refine,
            outliers=settings.outliers.of(sketch.weight) if settings.outliers else 0.0,
        )
        # Two members of a cluster stand up to twice as far apart as they do from its middle.
        reaches = (
            result.radii if sketch.objective == "center" else result.mean_distances * (1 if settings.refine else 2)
        )
        ids = self._ids(before, result.centers, reaches)
        cost = Cost(float(result.cost.estimate), float(result.cost.upper), float(result.cost.optimum_lower))
        coordinates = result.centers.astype("<f8").tobytes()
        self.lineages[model] = Lineage(basis, ids, coordinates, reaches.tolist(), cost, float(sketch.weight))
        earlier_ids = set(before.ids if before else ())
        return CentersMessage(
            *model,
            version=self._version,
            metric=settings.metric,
            k=settings.k,
            points=sketch.count,
            weight=float(sketch.weight),
            window=coverage.interval,
            offsets=coverage.offsets,
            cost=cost,
            centers=sorted(self._centers(ids, result), key=lambda center: center.id),
            outliers=self._set_aside(result) if settings.outliers else None,
            appeared=sorted(set(ids) - earlier_ids),
            ended=sorted(earlier_ids - set(ids)),
            skipped=coverage.skipped,
            time=time,
        )

    def _ids(self, before: Lineage | None, centers: NDArray[np.float64], reaches: NDArray[np.float64]) -> list[int]:
        unused = self._unused_ids()
        if before is None:
            return [next(unused) for _ in centers]
        return inherit_ids(before, self._metric.pairwise(centers, before.centers), reaches, unused)

    def _unused_ids(self) -> Iterator[int]:
        while True:
            self._next_id += 1
            yield self._next_id - 1

    def _centers(self, ids: list[int], result: Result) -> Iterator[Center]:
        return map(
            Center,
            ids,
            self._in_original_units(result.centers),
            result.weights.tolist(),
            self._events(result.exemplars, result.tags),
            result.radii.tolist(),
            result.mean_distances.tolist(),
        )

    def _set_aside(self, result: Result) -> SetAside:
        outliers, few = result.outliers, slice(FARTHEST_OUTLIERS)
        events = self._events(outliers.points[few], outliers.tags[few])
        return SetAside(float(outliers.weight), list(map(Outlier, outliers.distances[few].tolist(), events)))

    def _events(self, points: NDArray[np.float64], tags: Sequence[Any]) -> list[Exemplar]:
        return [Exemplar(point, *tag) for point, tag in zip(self._in_original_units(points), tags, strict=True)]

    def _in_original_units(self, points: NDArray[np.float64]) -> list[list[float]]:
        if not len(points):
            return []
        rows: list[list[float]] = (points / self._scale).tolist()
        if self._scale.ndim:  # scaling there and back can change the last bit, which 15 digits do not show
            return [[float(f"{value:.15g}") for value in row] for row in rows]
        return rows


def unite(sketches: Sequence[Sketch]) -> Sketch:
    if len(sketches) == 1:
        return sketches[0]
    parts = cast(Sequence[PhasedSketch], sketches)  # a recipe splits a stream only for engines that merge
    return type(parts[0]).union(parts)


def final_messages(state: PartitionState, scale: Sequence[float]) -> list[CentersMessage]:
    """One message for each engine and group of a stream that has ended."""
    state.settle()
    settings, models = state.recipe.model, dict[Model, list[Sketch]]()

    def order(cell: Cell) -> tuple[str, int, int]:
        return cell.group or "", settings.engines.index(cell.engine), cell.bucket or 0

    for cell in sorted(state.sketches, key=order):
        models.setdefault((cell.engine, cell.group), []).append(state.sketches[cell])
    publisher = Publisher(settings, scale)
    publisher.next_version()
    coverage = Coverage.of({state.partition: state.progress}, state.recipe.window)
    return [publisher.publish(model, unite(sketches), coverage) for model, sketches in models.items()]
