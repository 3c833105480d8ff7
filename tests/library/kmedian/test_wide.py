"""Many dimensions, with more groups than centers: the search must see which groups are worth one."""

import numpy as np

from streamclust import KMedian


def test_no_metric_is_served_better_by_the_centers_found_for_another():
    rng = np.random.default_rng(0)
    middles, widths = 10 * rng.normal(size=(200, 400)), rng.lognormal(sigma=0.5, size=(200, 1))
    groups = rng.choice(200, 5000, p=rng.dirichlet(np.ones(200)))
    points = middles[groups] + widths[groups] * rng.normal(size=(5000, 400))
    results = []
    for metric in ("euclidean", "manhattan", "chebyshev"):
        sketch = KMedian(30, metric)
        sketch.update(points)
        results.append(sketch.solve())
    for own in results:
        best = min(own.metric.nearest(points, other.centers)[1].sum() for other in results)
        assert own.metric.nearest(points, own.centers)[1].sum() <= 1.02 * best
