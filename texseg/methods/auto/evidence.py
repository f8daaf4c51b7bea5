"""What the judge is told about two regions: how they differ, and what their border looks like.

The shipped judge was trained on exactly these columns, in this order. Train it again after any
change here or to the features.
"""

from functools import cache

import numpy as np

from texseg.arrays import Array, Floats, Integers
from texseg.methods.auto import probes, subbands
from texseg.methods.auto.features import PATTERNS, SCALES, Encoder
from texseg.methods.auto.grid import (
    Grid,
    border_links,
    border_sums,
    core_weight,
    discriminant,
    label_moments,
)
from texseg.methods.auto.patterns import FAMILIES

NEAREST = 3  # a region is compared with this many of the likest that it may not touch
_FAR = 1e4  # stands for the distance to a rival that does not exist
_MOST_REGIONS, _MOST_CELLS = 40, 6400  # larger samples look like the largest in training
_HARMONICS = np.array([1, 2, 3])
_TURNED_COLUMNS = 3 * len(SCALES) + len(PATTERNS) + 2


def pair_evidence(grid: Grid, labels: Integers, distant: bool) -> tuple[Integers, Floats]:
    """Pairs of regions `(n, 2)`, the smaller first, and a row of evidence about each.

    The pairs are those that touch and, if `distant`, those that look alike.
    """
    encoder, fitted = grid.encoder, discriminant(grid, labels)
    sizes, distances = fitted.sizes, fitted.distances
    lengths = border_sums(labels, *border_links(labels))
    np.fill_diagonal(distances, _FAR)
    likest = np.argsort(distances, axis=1)
    wanted = lengths > 0
    if distant:
        np.put_along_axis(wanted, likest[:, :NEAREST], True, axis=1)
    pairs = np.argwhere(np.triu(wanted | wanted.T, 1))
    if not len(pairs):
        return pairs, np.empty((0, 0), np.float32)
    pairs = np.take_along_axis(pairs, np.argsort(sizes[pairs], axis=1), axis=1)
    a, b = pairs.T
    length, outline = lengths[a, b], lengths.sum(axis=1)

    core = core_weight(labels, grid.weight)
    inner, means, fine = label_moments(grid.features, labels, core)
    wide = label_moments(grid.wide, labels, core**2)[2]
    sums, averages = encoder.by_kind
    gap = means[b] - means[a]
    gaps, tone = gap**2 @ sums, (means + grid.centre) @ averages
    axes = probes.Axes.between(pairs, fitted.slopes, fitted.means, distances[a, b])
    spread = probes.probe_regions(grid, labels, core, axes)
    border = probes.probe_borders(grid, labels, axes)
    rivals = np.where(likest[pairs, 0] == pairs[:, ::-1], likest[pairs, 1], likest[pairs, 0])

    difference = [
        _log(gaps),
        _log(wide @ sums)[pairs],
        _log(gap**2 / (fine[a] + fine[b] + 1e-3) @ averages),
        np.clip(tone[b] - tone[a], -2, 2)[:, : len(SCALES) + 2],
        (tone[a] + tone[b])[:, : len(SCALES)],
        _log(distances[a, b], 0.1),
        _log(distances[pairs, rivals], 0.1),
        _turned_gaps(encoder, means + grid.centre, pairs, border.direction),
    ]
    overlap = [spread.means, _log(spread.variances), _log(spread.strays, 0.003)]
    form = [
        _log(sizes)[pairs],
        (inner / sizes)[pairs],
        length[:, None] / np.maximum(outline[pairs], 1),
        _log(outline**2 / sizes, 1)[pairs],
    ]
    along_border = [
        _log(length, 1),
        np.clip((border.step * gap) @ sums / (gaps + 1e-3), -1, 2),
        np.clip((border.ridge @ averages)[:, :3], -1, 1),
        np.clip(border.means, -1, 2),
        _log(border.variances, 1e-3),
        _log(border.extents, 0.05),
        np.ones(len(pairs)),
    ]
    setting = [
        np.log(min(len(sizes), _MOST_REGIONS)),
        np.log(min(float(sizes.sum()), _MOST_CELLS)),
        np.log(np.trace(grid.scatter) / sizes.sum() + 1e-4),
        np.log(np.trace(fitted.covariance)),
        np.log2(encoder.cell),
        encoder.channels.count > 1,
        encoder.invariant,
    ]
    touching = _table(along_border) * (length > 0)[:, None]
    everywhere = np.broadcast_to(setting, (len(pairs), len(setting)))
    return pairs, _table([*difference, *overlap, *form, touching, everywhere])


def _log(values: Floats, floor: float = 1e-4) -> Floats:
    return np.log(np.maximum(values, 0) + floor)


def _table(parts: list[Array]) -> Floats:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=np.float32)


def _turned_gaps(encoder: Encoder, means: Floats, pairs: Integers, direction: Floats) -> Floats:
    """What is left of the differences once one region is mirrored or turned to suit the other.

    A grain that meets its own mirror image, as in herringbone or a twinned crystal, is one texture.
    """
    if encoder.invariant:
        return np.zeros((len(pairs), _TURNED_COLUMNS))
    waves = _waves()
    # (pair, scale, harmonic) of each side's energy by direction
    first, second = np.tensordot(means[:, : len(waves)], waves, 1)[pairs.T]
    fold = np.exp(4j * direction[:, None, None] * _HARMONICS)
    left = [first - second.conj(), first - fold * second.conj(), np.abs(first) - np.abs(second)]
    words = means[:, encoder.kinds[PATTERNS[0]].start : encoder.kinds[PATTERNS[-1]].stop]
    words = words.reshape(len(means), len(PATTERNS), -1)
    families = np.sqrt(words**2 @ np.eye(FAMILIES.max() + 1)[FAMILIES])
    left.append(families[pairs[:, 0]] - families[pairs[:, 1]])
    grains = first[:, 1:3, 0].sum(axis=1) * second[:, 1:3, 0].sum(axis=1).conj()
    squares = [_log((np.abs(part) ** 2).sum(axis=2)) for part in left]
    return _table([*squares, np.cos(np.angle(grains)), _log(np.abs(grains))])


@cache
def _waves() -> Array:
    """`(band, scale, harmonic)`: takes the subbands' features to their angular harmonics."""
    blocks = []
    for scale, depth in enumerate(subbands.DEPTHS):
        block = np.zeros((2**depth, len(SCALES), len(_HARMONICS)), complex)
        block[:, scale] = np.exp(1j * np.outer(subbands.angles(depth), _HARMONICS))
        blocks.append((block - block.mean(axis=0)) * (2**depth / 2 > _HARMONICS) / 2**depth)
    return np.concatenate(blocks)
