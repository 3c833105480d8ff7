"""From all partitions' committed checkpoints to the messages that are due."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import streamclust
from streamclust_daemon.publishing import lineage, message
from streamclust_daemon.publishing.message import Cost, message_key
from streamclust_daemon.publishing.publisher import Coverage, Model, Publisher, unite
from streamclust_daemon.state.checkpoint import Counters, Name
from streamclust_daemon.state.recipe import Recipe
from streamclust_daemon.state.stored import Entry, Stored
from streamclust_daemon.state.window import Window


@dataclass
class Publication:
    """What one transaction adds to the centers topic and to partition 0's checkpoint. None deletes."""

    counters: Counters
    messages: dict[str, bytes | None] = field(default_factory=dict)
    lineages: dict[Name, bytes | None] = field(default_factory=dict)


def gather(partitions: Mapping[int, Stored], window: Window | None) -> tuple[Coverage, dict[Model, list[Entry]]]:
    """What the checkpoints cover, and each model's sketches within that."""
    heads = {number: stored.head for number, stored in partitions.items() if stored.head and stored.head.origin}
    coverage = Coverage.of({number: head.progress for number, head in heads.items()}, window)
    models: dict[Model, list[Entry]] = {}
    for number in sorted(heads):
        for name, entry in partitions[number].entries.items():
            if name.kind == "sketch" and coverage.includes(name.bucket):
                models.setdefault((name.engine, name.group), []).append(entry)
    return coverage, models


class Merger:
    """Takes up where the merger that wrote `first`, partition 0's checkpoint, left off.

    `destination` identifies the centers topic: a new one is sent every model again.
    It assumes that each of its publications is committed; after a failure, make a new one.
    """

    def __init__(self, recipe: Recipe, scale: Sequence[float], first: Stored, destination: str) -> None:
        lineages = {
            (name.engine, name.group): lineage.decode(entry.payload)
            for name, entry in first.entries.items()
            if name.kind == "lineage"
        }
        self._recipe = recipe
        self._destination = destination
        self._publisher = Publisher(recipe.model, scale, first.head.counters if first.head else None, lineages)

    def merge(self, partitions: Mapping[int, Stored], now: datetime, pulse: Callable[[], None]) -> Publication | None:
        """New messages for the models that changed, and tombstones for those that emptied; None if there are none."""
        publisher = self._publisher
        coverage, models = gather(partitions, self._recipe.window)
        shared = self._shared_basis(coverage)
        bases = {model: sum((e.place.checksum for e in entries), shared) % 2**64 for model, entries in models.items()}
        due = [
            model for model, basis in bases.items() if basis != getattr(publisher.lineages.get(model), "basis", None)
        ]
        emptied = publisher.lineages.keys() - models.keys()
        if not (due or emptied):
            return None
        publisher.next_version()
        messages: dict[Model, bytes | None] = dict.fromkeys(emptied)
        lineages: dict[Model, bytes | None] = dict.fromkeys(emptied)
        for model in emptied:
            del publisher.lineages[model]
        for model in due:
            pulse()
            sketch = unite([entry.sketch() for entry in models[model]])
            messages[model] = message.encode(publisher.publish(model, sketch, coverage, bases[model], now))
            del sketch  # before the next model's is made
            lineages[model] = lineage.encode(publisher.lineages[model])
        return Publication(
            publisher.counters,
            {message_key(*model): value for model, value in messages.items()},
            {Name("lineage", *model): value for model, value in lineages.items()},
        )

    def totals(self) -> dict[str, tuple[Cost, float]]:
        """Each engine's cost and weight over all groups, as last published."""
        totals = {}
        for engine in self._recipe.model.engines:
            if last := [each for (name, _), each in self._publisher.lineages.items() if name == engine]:
                combine: Callable[..., float] = sum if streamclust.ENGINES[engine].objective == "median" else max
                costs = ((each.cost.estimate, each.cost.upper, each.cost.optimum_lower) for each in last)
                totals[engine] = Cost(*map(combine, zip(*costs, strict=True))), sum(each.weight for each in last)
        return totals

    def _shared_basis(self, coverage: Coverage) -> int:
        """A digest of what, beside its own sketches, calls for a model's message to be published again."""
        settings = self._recipe.model
        offsets = None if self._recipe.grouped else coverage.offsets  # other groups' events move these
        facts = (settings.k, settings.refine, settings.outliers, coverage.oldest_bucket, coverage.skipped, offsets)
        return int.from_bytes(hashlib.sha256(message.encode((self._destination, facts))).digest()[:8])
