"""Find the classes of a real scene, where one kind of ground varies widely and recurs everywhere.

Cells are quantised by k-means, and the centres are joined by a linkage that gives little weight to
size, so that a dominant class is not cut up. One run is a matter of luck; the run that agrees most
with the others is not.
"""

import numpy as np
from scipy.spatial.distance import cdist

from texseg.arrays import Floats, Integers
from texseg.clustering.kmeans import lloyd, nearest_centre, seed_centres
from texseg.methods.auto.features import FINE, PATTERNS, SCALES
from texseg.methods.auto.finding import Curve, Finding
from texseg.methods.auto.sheet import Sheet

SIGMA = 2.5  # cells
# These weights and SIZE_POWER were searched for on aerial, radar and steel images together.
GAINS = {
    **dict(zip(SCALES, (0.48, 0.46, 0.46, 0.28), strict=True)),
    **dict.fromkeys(PATTERNS, 0.55),
    "chroma energy": 0.32,
    "lightness": 0.62,
    "chroma": 0.55,
    "palette": 0.05,
    "contrast": 0.18,
}
CENTRES, POINTS, RUNS = 32, 2500, 15
SIZE_POWER = 0.17  # 1 would be Ward's linkage, and 0 the centroid's
THRESHOLD, DETAIL_RANGE = -0.9, 1.2  # on the log of the cost of a join
CRITERION = "log cost of the next join"


def find_in_scene(sheet: Sheet, limits: tuple[int, int], rng: np.random.Generator) -> Finding:
    grid = sheet.grid((SIGMA * sheet.controls.stretch,))
    present = grid.weight > 0
    points = grid.features[present] * sheet.encoder.gains(GAINS)
    # Sorted, so that what is drawn does not depend on where it lies.
    order = np.argsort(points.sum(axis=1))
    jury = points[order[:: max(len(points) // POINTS, 1)]]
    runs = []
    for _ in range(RUNS):
        drawn = points[rng.choice(order, POINTS)]
        centres = lloyd(drawn, seed_centres(drawn, max(CENTRES, 2 * limits[0]), rng), 5)
        nearest = nearest_centre(jury.T, centres)
        shares = np.bincount(nearest, minlength=len(centres)) / len(jury)
        runs.append((centres, nearest, *_linkage(centres, shares)))

    most = min(len(centres) for centres, *_ in runs)
    costs = np.median([cost[:most] for *_, cost in runs], axis=0)
    wanted = 1 + np.count_nonzero(costs[1:] > THRESHOLD - DETAIL_RANGE * sheet.controls.detail)
    count = min(int(np.clip(wanted, *limits)), most)
    votes = np.array([owners[count - 1][nearest] for _, nearest, owners, _ in runs])
    centres, _, owners, _ = runs[_most_agreed(votes)]

    labels = np.full(present.shape, -1, np.int32)
    labels[present] = nearest_centre(points.T, centres)
    curve: Curve = [(n + 1, float(costs[n])) for n in range(1, most)]
    sigmas = [FINE, SIGMA * sheet.controls.stretch]
    return Finding.of_prototypes(
        sheet.grid(sigmas), sigmas, labels, owners[count - 1], curve, CRITERION
    )


def _linkage(centres: Floats, shares: Floats) -> tuple[Integers, Floats]:
    """Row `n`: each centre's cluster when there are `n + 1`, and the log cost of leaving `n`."""
    means, shares = centres.astype(float), shares + 1e-6
    count = len(means)
    owners, costs = np.empty((count, count), np.int32), np.full(count, np.inf)
    owners[-1] = np.arange(count)
    for left in range(count - 1, 0, -1):
        cost = cdist(means, means, "sqeuclidean") / (1 / shares + 1 / shares[:, None]) ** SIZE_POWER
        np.fill_diagonal(cost, np.inf)
        a, b = sorted(divmod(int(cost.argmin()), len(means)))
        costs[left] = np.log(cost[a, b] + 1e-12)
        shares[a] += shares[b]
        means[a] += (means[b] - means[a]) * (shares[b] / shares[a])
        kept = np.arange(left + 1) != b
        means, shares = means[kept], shares[kept]
        owners[left - 1] = np.where(owners[left] == b, a, owners[left] - (owners[left] > b))
    return owners, costs


def _most_agreed(votes: Integers) -> int:
    """The partition nearest to the mean of all, by which pairs of points they put together."""
    count = int(votes.max()) + 1
    together = np.array([[np.sum(np.bincount(a * count + b) ** 2) for b in votes] for a in votes])
    return int((np.diag(together) - 2 * together.mean(axis=1)).argmin())
