"""k-means: Lloyd's algorithm from k-means++ seeds (Arthur and Vassilvitskii, 2007)."""

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.compiled import kernel


def kmeans(
    points: Floats, k: int, rng: np.random.Generator, *, starts: int = 3, iterations: int = 30
) -> Floats:
    """The best `(k, d)` centres for `(n, d)` points; fewer if there are not `k` distinct points."""
    candidates = [lloyd(points, seed_centres(points, k, rng), iterations) for _ in range(starts)]
    return min(candidates, key=lambda centres: inertia(points, centres))


def divisive_centres(points: Floats, k: int, iterations: int = 8) -> Floats:
    """Up to `k` centres for `(n, d)` points, with no chance in them.

    The widest cluster is halved across its principal axis until there are `k` (Boley, 1998), and
    Lloyd's algorithm finishes. So the centres change little when the points do.
    """
    clusters = [np.asarray(points, np.float32)]
    scatters = [_scatter(clusters[0])]
    while len(clusters) < k:
        widest = int(np.argmax([scatter.trace() for scatter in scatters]))
        along = clusters[widest] @ np.linalg.eigh(scatters[widest])[1][:, -1]
        side = along > along.mean()
        if np.ptp(along) < 1e-3 or side.all() or not side.any():
            break
        halves = [clusters[widest][side], clusters[widest][~side]]
        clusters[widest : widest + 1] = halves
        scatters[widest : widest + 1] = map(_scatter, halves)
    return lloyd(points, np.array([cluster.mean(axis=0) for cluster in clusters]), iterations)


def _scatter(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    return np.asarray(centred.T @ centred)


def seed_centres(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Up to `k` distinct points, each drawn in proportion to its squared distance from the rest."""
    columns = np.ascontiguousarray(points.T, np.float32)
    chosen = [int(rng.integers(len(points)))]
    distance, running = np.full((2, len(points)), np.inf)
    while len(chosen) < k:
        _approach(columns, chosen[-1], distance, running)
        if running[-1] <= 0:
            break
        chosen.append(int(running.searchsorted(rng.random() * running[-1], side="right")))
    return points[chosen]


@kernel
def _approach(columns: Floats, seed: int, distance: Floats, running: Floats) -> None:
    """Lower each squared `distance` to that from the point `seed`, and write their running sum."""
    squares = np.zeros(len(distance), np.float32)
    for d in range(len(columns)):
        values, centre = columns[d], columns[d, seed]
        for i in range(len(values)):
            squares[i] += (values[i] - centre) * (values[i] - centre)
    total = 0.0
    for i in range(len(distance)):
        distance[i] = min(distance[i], squares[i])
        total += distance[i]
        running[i] = total


def lloyd(points: Floats, centres: Floats, iterations: int) -> Floats:
    """Move each centre to the mean of its points until none moves. One with no points stays."""
    columns = np.ascontiguousarray(points.T, np.float32)
    centres = centres.astype(np.float32)
    nearest = np.empty(len(points), np.int32)
    for _ in range(iterations):
        assign(columns, centres, nearest)
        if not _move_centres(columns, nearest, centres):
            break
    return centres


@kernel
def _move_centres(columns: Floats, nearest: Integers, centres: Floats) -> bool:
    """Move each centre to the mean of its points, and say whether any moved."""
    sums, counts = np.zeros(centres.shape), np.zeros(len(centres), np.int64)
    for i in range(len(nearest)):
        own = np.uintp(nearest[i])
        counts[own] += 1
        for d in range(len(columns)):
            sums[own, d] += columns[d, i]
    moved = False
    for k in range(len(centres)):
        for d in range(len(columns) if counts[k] else 0):
            mean = np.float32(sums[k, d] / counts[k])
            moved |= mean != centres[k, d]
            centres[k, d] = mean
    return moved


def nearest_centre(columns: Floats, centres: Floats) -> Integers:
    """The index of the nearest of `(k, d)` centres for each point of `(d, ...)`."""
    flat = np.ascontiguousarray(columns, np.float32).reshape(len(columns), -1)
    nearest = np.empty(flat.shape[1], np.int32)
    assign(flat, np.ascontiguousarray(centres, np.float32), nearest)
    return nearest.reshape(columns.shape[1:])


def inertia(points: Floats, centres: Floats) -> float:
    """The sum of squared distances from `(n, d)` points to their nearest centres."""
    return float(((points - centres[nearest_centre(points.T, centres)]) ** 2).sum(dtype=np.float64))


_RUN = 512  # points handled together: their distances stay in the first-level cache


@kernel
def assign(columns: Floats, centres: Floats, nearest: Integers) -> None:
    """Write the nearest centre of each column of `(d, n)`. The inner loops run over points."""
    best, distance = np.empty(_RUN, np.float32), np.empty(_RUN, np.float32)
    index = np.empty(_RUN, np.float32)  # as an integer it would be widened to 64 bits
    for start in range(0, len(nearest), _RUN):
        found = nearest[start : start + _RUN]
        for i in range(len(found)):
            best[i], index[i], distance[i] = np.inf, 0, 0
        for k in range(len(centres)):
            for d in range(len(columns) - 1):
                centre, values = centres[k, d], columns[d, start:]
                for i in range(len(found)):
                    distance[i] += (values[i] - centre) * (values[i] - centre)
            number, centre, values = np.float32(k), centres[k, -1], columns[-1, start:]
            for i in range(len(found)):
                total, least = distance[i] + (values[i] - centre) * (values[i] - centre), best[i]
                index[i] += (number - index[i]) * np.float32(total < least)
                best[i] = total if total < least else least
                distance[i] = 0
        for i in range(len(found)):
            found[i] = np.int32(index[i])
