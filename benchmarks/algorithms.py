"""The tables of docs/algorithms.md: every engine's cost, size and speed, and gaps to published optima.

python -m benchmarks.algorithms engines [--points 1000000] [--engines a,b]
python -m benchmarks.algorithms optima FOLDER

FOLDER holds a NAME.npz for each instance, with an array `points`, and an optima.csv with the columns name, p,
objective (median or center), value and distance (euclidean_floor where each distance is rounded down).
"""

import csv
import inspect
import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

import streamclust
from streamclust import ENGINES, KCenter, KMedian, Sketch, TwoPass, offline
from streamclust.arrays import Floats

K, DIM, BATCH = 20, 8, 8192
EUCLIDEAN = streamclust.metrics.resolve("euclidean")


@click.group(help=__doc__)
def main() -> None:
    streamclust.compile_kernels()


def mixture(count: int) -> Floats:
    """Twice as many Gaussian clusters as centers, unequal in weight and width, in random order."""
    random = np.random.default_rng(0)
    labels = random.choice(2 * K, count, p=random.dirichlet(np.ones(2 * K)))
    middles, widths = random.uniform(-10, 10, (2 * K, DIM)), random.uniform(0.3, 1.5, (2 * K, 1))
    return middles[labels] + widths[labels] * random.normal(size=(count, DIM))


def stream(sketch: Sketch, points: Floats) -> Floats:
    """The sketch's centers, after all the passes that it needs."""
    for again in range(2 if isinstance(sketch, TwoPass) else 1):
        if again:
            sketch.rewind()
        for start in range(0, len(points), BATCH):
            sketch.update(points[start : start + BATCH])
    return sketch.solve().centers


def cost(objective: str, points: Floats, centers: Floats, floor: bool = False) -> float:
    distances = EUCLIDEAN.nearest(points, centers)[1]
    distances = np.floor(distances) if floor else distances
    return float(distances.sum() if objective == "median" else distances.max())


@main.command()
@click.option("--points", "count", default=1_000_000)
@click.option("--engines", "names", default=",".join(ENGINES))
def engines(count: int, names: str) -> None:
    """Each engine with its defaults. One that must be told the optimum is told the default engine's cost."""
    everything = mixture(count)
    print("| engine | points | cost | stored points | points a second |\n|---|---:|---:|---:|---:|")
    for name in names.split(","):
        engine = ENGINES[name]
        wanted = inspect.signature(engine).parameters
        points = everything[: wanted["horizon"].default] if "horizon" in wanted else everything
        default = (KMedian if engine.objective == "median" else KCenter)(K)
        usual = cost(engine.objective, points, stream(default, points))
        told = {
            "optimum": usual,
            "optimum_range": (usual / 10, usual * 10),
            "facility_cost": usual / (K * (1 + np.log2(len(points)))),
        }
        sketch, began = engine(K, **{key: value for key, value in told.items() if key in wanted}), time.perf_counter()
        centers = stream(sketch, points)
        speed, ratio = len(points) / (time.perf_counter() - began), cost(engine.objective, points, centers) / usual
        figures = f"{len(points):,} | {ratio:.2f} | {sketch.stored_points:,} | {float(f'{speed:.2g}'):,.0f}"
        print(f"| `{name}` | {figures} |", flush=True)


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--offline", "with_offline", is_flag=True, help="Run the offline solvers too, where k is at most 100.")
def optima(folder: Path, with_offline: bool) -> None:
    """Gaps to published values, which keep centers on input points. Points are streamed in their file's order."""
    gaps = defaultdict(list)
    for problem in csv.DictReader((folder / "optima.csv").read_text().splitlines()):
        points = np.load(folder / f"{problem['name']}.npz")["points"].astype(np.float64)
        objective, k, floor = problem["objective"], int(problem["p"]), problem["distance"] == "euclidean_floor"
        sketch = (KMedian if objective == "median" else KCenter)(k)
        found = {f"`{sketch.name}`": stream(sketch, points)}
        found[f"`{sketch.name}`, not refined"] = sketch.solve(refine=False).centers
        if with_offline and k <= 100:
            found[f"`offline.{sketch.name}`"] = points[getattr(offline, sketch.name)(points, k).indices]
        for solver, centers in found.items():
            gaps[solver].append(cost(objective, points, centers, floor) / float(problem["value"]) - 1)
    print("| solver | problems | mean gap | worst gap |\n|---|---:|---:|---:|")
    for solver, values in gaps.items():
        print(f"| {solver} | {len(values)} | {np.mean(values):+.2%} | {max(values):+.2%} |")


if __name__ == "__main__":
    main()
