"""What the judge is told about two regions: how they differ, and what their border looks like."""

import numpy as np
from scipy import sparse

from texseg.arrays import Floats, Integers
from texseg.compiled import kernel
from texseg.methods.auto import subbands
from texseg.methods.auto.features import KINDS, PATTERNS, SCALES, Encoder
from texseg.methods.auto.grid import (
    Grid,
    border_links,
    border_sums,
    core_weight,
    discriminant,
    label_moments,
)
from texseg.methods.auto.patterns import FAMILIES

DEPTHS = 4  # how many cells deep each side of a border is probed
NEAREST = 3  # regions that do not touch are compared with this many of their closest


def _log(values: Floats, floor: float = 1e-4) -> Floats:
    return np.log(np.maximum(values, 0) + floor)


def pair_evidence(grid: Grid, labels: Integers, distant: bool) -> tuple[Integers, Floats]:
    """Pairs of regions `(n, 2)`, the smaller first, and a row of evidence about each."""
    encoder, fitted = grid.encoder, discriminant(grid, labels)
    count, sizes, distances = len(fitted.sizes), fitted.sizes, fitted.distances
    lengths = border_sums(labels, *border_links(labels))
    core = core_weight(labels, grid.weight)
    np.fill_diagonal(distances, 1e4)
    order = np.argsort(distances, axis=1)
    wanted = lengths > 0
    if distant:
        np.put_along_axis(wanted, order[:, :NEAREST], True, axis=1)
    a, b = np.nonzero(np.triu(wanted | wanted.T, 1))
    a, b = np.where(sizes[a] <= sizes[b], [a, b], [b, a])
    if not len(a):
        return np.empty((0, 2), np.int64), np.empty((0, 0), np.float32)
    index = np.full((count, count), -1, np.int32)
    index[a, b] = 2 * np.arange(len(a))
    index[b, a] = index[a, b] + 1

    inner, means, variances = label_moments(grid.features, labels, core)
    wide_variances = label_moments(grid.wide, labels, core**2)[2]
    gap = means[b] - means[a]
    # Along the pair's discriminant, a's mean is at 0 and b's at 1.
    axis = fitted.slopes[b] - fitted.slopes[a]
    axis /= np.maximum(distances[a, b], 1e-6)[:, None]
    origin = (axis * fitted.means[a]).sum(axis=1)
    spread = np.zeros((len(a), 2, 7), np.float32)
    partners = sparse.csr_array(index + 1)
    _project_regions(
        grid.rows,
        grid.wide.reshape(grid.rows.shape),
        labels.ravel(),
        core.ravel(),
        partners.indptr,
        partners.data - 1,
        axis,
        origin,
        spread,
    )
    spread /= inner[np.stack([a, b], axis=1), None]
    profile = np.zeros((len(a), 2, DEPTHS, 3), np.float32)
    sides = np.zeros((len(a), 3, gap.shape[1]), np.float32)
    shape = np.zeros((len(a), 7))
    _probe_borders(grid.features, labels, index, axis, origin, profile, sides, shape)

    length = lengths[a, b]
    touching = (length > 0)[:, None]
    sides /= np.maximum(length, 1)[:, None, None]
    shape /= np.maximum(length, 1)[:, None]
    kinds = np.stack([encoder.gains({kind: 1}) for kind in KINDS], axis=1)
    gaps = gap**2 @ kinds
    fine, wide = variances @ kinds, wide_variances @ kinds
    step = sides[:, 1] - sides[:, 0]
    seen = np.maximum(profile[..., 0], 1e-6)
    level = profile[..., 1] / seen
    vy, vx = shape[:, 2] - shape[:, 0] ** 2, shape[:, 3] - shape[:, 1] ** 2
    skew = np.hypot((vy - vx) / 2, shape[:, 4] - shape[:, 0] * shape[:, 1])
    average = kinds / np.maximum(kinds.sum(axis=0), 1)
    tone = means @ average
    perimeter = lengths.sum(axis=1)
    rivals = [
        np.where(
            order[r, 0] == s, distances[r, order[r, min(1, count - 1)]], distances[r, order[r, 0]]
        )
        for r, s in ((a, b), (b, a))
    ]
    total = np.diag(grid.scatter) / sizes.sum()
    columns = [
        _log(gaps),
        _log(fine[a]), _log(fine[b]), _log(wide[a]), _log(wide[b]),
        _log(gap**2 / (variances[a] + variances[b] + 1e-3) @ average),
        _log(gap**2 / (wide_variances[a] + wide_variances[b] + 3e-4) @ average),
        np.clip((gap @ average)[:, [0, 1, 2, 3, 4, 5]] , -2, 2),
        _log(distances[a, b], 0.1), _log(rivals[0], 0.1), _log(rivals[1], 0.1),
        _log(sizes[a]), _log(sizes[b]), inner[a] / sizes[a], inner[b] / sizes[b],
        length / np.maximum(perimeter[a], 1), length / np.maximum(perimeter[b], 1),
        _log(perimeter[a] ** 2 / sizes[a], 1), _log(perimeter[b] ** 2 / sizes[b], 1),
        spread[..., 0], _log(spread[..., 1] - spread[..., 0] ** 2), spread[..., 2], _log(spread[..., 3] - spread[..., 2] ** 2),
        _log(spread[..., 4:], 0.003).reshape(len(a), -1),
        np.full(len(a), np.log(min(count, 40))), np.full(len(a), np.log(min(sizes.sum(), 6400))),
        np.broadcast_to([encoder.channels.count > 1, encoder.invariant, np.log2(encoder.cell)], (len(a), 3)),
        _turned_gaps(encoder, means + grid.centre, a, b),
        (tone[a] + tone[b])[:, :4] / 2 + (grid.centre @ average)[:4],
        np.broadcast_to(_log(np.array([total.sum(), np.trace(fitted.covariance)])), (len(a), 2)),
        touching,
        touching * np.column_stack([
            _log(length, 1),
            _log(step**2 @ kinds),
            np.clip((step * gap) @ kinds / (gaps + 1e-3), -1, 2),
            np.clip(((sides[:, 2] - (sides[:, 0] + sides[:, 1]) / 2) @ average)[:, :3], -1, 1),
            np.clip(level, -1, 2).reshape(len(a), -1),
            _log(profile[..., 2] / seen - level**2, 1e-3).reshape(len(a), -1),
            _log((vy + vx) / 2 - skew, 0.05), _log((vy + vx) / 2 + skew, 0.05),
            np.clip(shape[:, 5], -1, 2), _log(shape[:, 6] - shape[:, 5] ** 2, 1e-3),
        ]),
    ]  # fmt: skip
    return np.stack([a, b], axis=1), np.column_stack(columns).astype(np.float32)


def _turned_gaps(encoder: Encoder, means: Floats, a: Integers, b: Integers) -> Floats:
    """What is left of the differences once one region is mirrored, or turned to suit the other."""
    if encoder.invariant:
        return np.zeros((len(a), 2 * len(SCALES) + len(PATTERNS) + 2))
    gaps, waves = [], []
    for kind, depth in zip(SCALES, subbands.DEPTHS, strict=True):
        energies, turn = means[:, encoder.kinds[kind]], subbands.angles(depth)
        mirror = np.cos(turn + turn[:, None]).argmax(axis=1)
        energies = energies - energies.mean(axis=1, keepdims=True)
        waves.append(energies @ np.exp(1j * np.outer(turn, [1, 2])) / len(turn))
        gaps += [energies[a] - energies[b][:, mirror], np.abs(waves[-1][a]) - np.abs(waves[-1][b])]
    for kind in PATTERNS:
        shares = np.sqrt(means[:, encoder.kinds[kind]] ** 2 @ np.eye(FAMILIES.max() + 1)[FAMILIES])
        gaps.append(shares[a] - shares[b])
    # The cosine of twice the angle between the two grains, at the middle scales, and their strength.
    agreement = (waves[1][a, 0] + waves[2][a, 0]) * np.conj(waves[1][b, 0] + waves[2][b, 0])
    squares = np.column_stack([(gap**2).sum(axis=1) for gap in gaps])
    return np.column_stack([_log(squares), np.cos(np.angle(agreement)), _log(np.abs(agreement))])


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = np.float32(0)
    for d in range(len(first)):
        total += first[d] * second[d]
    return total


@kernel
def _project_regions(
    fine: Floats,
    wide: Floats,
    labels: Integers,
    weight: Floats,
    starts: Integers,
    slots: Integers,
    axis: Floats,
    origin: Floats,
    spread: Floats,
) -> None:
    for i in range(len(labels)):
        if labels[i] < 0:
            continue
        for slot in slots[starts[labels[i]] : starts[labels[i] + 1]]:
            pair, side, w = slot // 2, slot % 2, weight[i]
            near = _dot(fine[i], axis[pair]) - origin[pair]
            far = _dot(wide[i], axis[pair]) - origin[pair]
            if side:
                near, far = 1 - near, 1 - far
            sums = spread[pair, side]
            sums[0] += w * near
            sums[1] += w * near * near
            sums[2] += w * far
            sums[3] += w * far * far
            sums[4] += w * (near > 0.25)
            sums[5] += w * (near > 0.5)
            sums[6] += w * (far > 0.3)


@kernel
def _probe_borders(
    features: Floats,
    labels: Integers,
    index: Integers,
    axis: Floats,
    origin: Floats,
    profile: Floats,
    sides: Floats,
    shape: Floats,
) -> None:
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            for dy, dx in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                own = labels[y, x]
                if own < 0 or not (0 <= y + dy < height and 0 <= x + dx < width):
                    continue
                other = labels[y + dy, x + dx]
                if other < 0 or other == own:
                    continue
                pair, side = index[own, other] // 2, index[own, other] % 2
                v, u = y, x
                for depth in range(DEPTHS):
                    level = _dot(features[v, u], axis[pair]) - origin[pair]
                    level = 1 - level if side else level
                    sums = profile[pair, side, depth]
                    sums[0] += 1
                    sums[1] += level
                    sums[2] += level * level
                    if depth < 2:
                        total, row = sides[pair, side if depth else 2], features[v, u]
                        share = np.float32(1 if depth else 0.5)
                        for d in range(len(row)):
                            total[d] += share * row[d]
                    if depth == 0 and side == 0:
                        jump = _dot(features[y + dy, x + dx], axis[pair]) - origin[pair] - level
                        my, mx = y + dy / 2, x + dx / 2
                        for m, term in enumerate(
                            (
                                my,
                                mx,
                                my * my,
                                mx * mx,
                                my * mx,
                                np.float64(jump),
                                np.float64(jump * jump),
                            )
                        ):
                            shape[pair, m] += term
                    if (
                        0 <= v - dy < height
                        and 0 <= u - dx < width
                        and labels[v - dy, u - dx] == own
                    ):
                        v, u = v - dy, u - dx
