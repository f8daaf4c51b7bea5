"""What the judge is told about two regions: how they differ, and what their border looks like.

The shipped judge names the columns that it was trained on, and refuses others. Train it again after
any change here or to the features.
"""

from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np

from texseg.arrays import Array, Floats, Integers
from texseg.methods.auto import probes, subbands
from texseg.methods.auto.front_end import FrontEnd
from texseg.methods.auto.gates import Evidence
from texseg.methods.auto.grid import (
    Grid,
    border_links,
    border_sums,
    core_weight,
    discriminant,
    label_moments,
)
from texseg.methods.auto.patterns import FAMILIES
from texseg.methods.auto.subband_features import GROUPS, PATTERNS, SCALES

NEAREST = 3  # a region is compared with this many of the likest that it may not touch
_FAR = 1e4  # stands for the distance to a rival that does not exist
_MOST_REGIONS, _MOST_CELLS = 40, 6400  # larger samples look like the largest in training
_HARMONICS = np.array([1, 2, 3])
_TURNED_COLUMNS = 3 * len(SCALES) + len(PATTERNS) + 2


def pair_evidence(grid: Grid, labels: Integers, distant: bool) -> tuple[Integers, Evidence]:
    """Pairs of regions `(n, 2)`, the smaller first, and the evidence about each.

    The pairs are those that touch and, if `distant`, those that look alike.
    """
    front_end, fitted = grid.front_end, discriminant(grid, labels)
    sizes, distances = fitted.sizes, fitted.distances
    lengths = border_sums(labels, *border_links(labels))
    np.fill_diagonal(distances, _FAR)
    likest = np.argsort(distances, axis=1)
    wanted = lengths > 0
    if distant:
        np.put_along_axis(wanted, likest[:, :NEAREST], True, axis=1)
    pairs = np.argwhere(np.triu(wanted | wanted.T, 1))
    if not len(pairs):
        return pairs, {}
    pairs = np.take_along_axis(pairs, np.argsort(sizes[pairs], axis=1), axis=1)
    a, b = pairs.T
    length, outline = lengths[a, b], lengths.sum(axis=1)

    core = core_weight(labels, grid.weight)
    inner, means, fine = label_moments(grid.features, labels, core)
    wide = label_moments(grid.wide, labels, core**2)[2]
    sums, averages = _by_group(front_end)
    gap = means[b] - means[a]
    gaps, tone = gap**2 @ sums, (means + grid.centre) @ averages
    axes = probes.Axes.between(pairs, fitted.slopes, fitted.means, distances[a, b])
    spread = probes.probe_regions(grid, labels, core, axes)
    border = probes.probe_borders(grid, labels, axes)
    rivals = np.where(likest[pairs, 0] == pairs[:, ::-1], likest[pairs, 1], likest[pairs, 0])

    touching = length > 0
    along_border = {
        "border length": _log(length, 1),
        "border step": np.clip((border.step * gap) @ sums / (gaps + 1e-3), -1, 2),
        "border ridge": np.clip((border.ridge @ averages)[:, :3], -1, 1),
        "border means": np.clip(border.means, -1, 2),
        "border variances": _log(border.variances, 1e-3),
        "border extents": _log(border.extents, 0.05),
        "touching": np.ones(len(pairs)),
    }
    setting = {
        "count": np.log(min(len(sizes), _MOST_REGIONS)),
        "area": np.log(min(float(sizes.sum()), _MOST_CELLS)),
        "total variance": np.log(np.trace(grid.scatter) / sizes.sum() + 1e-4),
        "variance within": np.log(np.trace(fitted.covariance)),
        "cell": np.log2(front_end.cell),
        "in colour": front_end.group_sizes["chroma"] > 0,
        "invariant": grid.controls.rotation_invariant,
    }
    return pairs, {
        "gaps": _log(gaps),
        "wide variances": _log(wide @ sums)[pairs],
        "gaps by variance": _log(gap**2 / (fine[a] + fine[b] + 1e-3) @ averages),
        "tone gaps": np.clip(tone[b] - tone[a], -2, 2)[:, : len(SCALES) + 2],
        "tones": (tone[a] + tone[b])[:, : len(SCALES)],
        "distance": _log(distances[a, b], 0.1),
        "rivals' distances": _log(distances[pairs, rivals], 0.1),
        "turned gaps": _turned_gaps(grid, means + grid.centre, pairs, border.direction),
        "axis means": spread.means,
        "axis variances": _log(spread.variances),
        "strays": _log(spread.strays, 0.003),
        "sizes": _log(sizes)[pairs],
        "core shares": (inner / sizes)[pairs],
        "border shares": length[:, None] / np.maximum(outline[pairs], 1),
        "raggedness": _log(outline**2 / sizes, 1)[pairs],
        **{name: (part.T * touching).T for name, part in along_border.items()},
        **{name: np.full(len(pairs), value) for name, value in setting.items()},
    }


def column_names(evidence: Evidence) -> list[str]:
    """The name of each column of `as_table(evidence.values())`."""
    return [f"{name} {n}" for name, part in evidence.items() for n in range(part[0].size)]


@lru_cache(maxsize=4)
def _by_group(front_end: FrontEnd) -> tuple[Floats, Floats]:
    """`(d, group)` matrices that take the sum and the mean of each group of features."""
    sums = np.stack([front_end.gains({group: 1}) for group in GROUPS], axis=1)
    return sums, sums / np.maximum(sums.sum(axis=0), 1)


def _log(values: Floats, floor: float = 1e-4) -> Floats:
    return np.log(np.maximum(values, 0) + floor)


def as_table(parts: Iterable[Array]) -> Floats:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=np.float32)


def _turned_gaps(grid: Grid, means: Floats, pairs: Integers, direction: Floats) -> Floats:
    """What is left of the differences once one region is mirrored or turned to suit the other.

    A grain that meets its own mirror image, as in herringbone or a twinned crystal, is one texture.
    """
    if grid.controls.rotation_invariant:
        return np.zeros((len(pairs), _TURNED_COLUMNS))
    waves = _waves()
    # (pair, scale, harmonic) of each side's energy by direction
    energies = np.hstack([means[:, grid.front_end.groups[name]] for name in SCALES])
    first, second = np.tensordot(energies, waves, 1)[pairs.T]
    fold = np.exp(4j * direction[:, None, None] * _HARMONICS)
    left = [first - second.conj(), first - fold * second.conj(), np.abs(first) - np.abs(second)]
    groups = grid.front_end.groups
    words = np.stack([means[:, groups[name]] for name in PATTERNS], axis=1)
    families = np.sqrt(words**2 @ np.eye(FAMILIES.max() + 1)[FAMILIES])
    left.append(families[pairs[:, 0]] - families[pairs[:, 1]])
    grains = first[:, 1:3, 0].sum(axis=1) * second[:, 1:3, 0].sum(axis=1).conj()
    squares = [_log((np.abs(part) ** 2).sum(axis=2)) for part in left]
    return as_table([*squares, np.cos(np.angle(grains)), _log(np.abs(grains))])


@cache
def _waves() -> Array:
    """`(band, scale, harmonic)`: takes the subbands' features to their angular harmonics."""
    blocks = []
    for scale, depth in enumerate(subbands.DEPTHS):
        block = np.zeros((2**depth, len(SCALES), len(_HARMONICS)), complex)
        block[:, scale] = np.exp(1j * np.outer(subbands.angles(depth), _HARMONICS))
        blocks.append((block - block.mean(axis=0)) * (2**depth / 2 > _HARMONICS) / 2**depth)
    return np.concatenate(blocks)
