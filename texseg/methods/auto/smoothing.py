"""Gaussian smoothing and mean-field Potts sweeps on a grid. Outside the grid is zero."""

from functools import lru_cache

import numpy as np

from texseg.arrays import Array, Floats, Integers, Labels
from texseg.compiled import kernel


def radius(sigma: float) -> int:
    """Where a Gaussian of this width is cut off."""
    return max(int(2.5 * sigma + 0.5), 1)


@lru_cache
def gaussian(sigma: float) -> Floats:
    """The taps of a Gaussian from its centre outward."""
    taps = np.exp(-0.5 * (np.arange(radius(sigma) + 1) / sigma) ** 2)
    return np.asarray(taps / (2 * taps.sum() - 1), np.float32)


def blur(values: Floats, sigma: float) -> Floats:
    """Smooth `(y, x)` or `(y, x, d)` over its first two axes."""
    rows = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    smooth = np.empty_like(rows)
    blur_rows(rows, rows.shape[1] // values.shape[1], gaussian(sigma), smooth)
    return smooth.reshape(values.shape)


def mirrored_blur(plane: Floats, sigma: float) -> Floats:
    """Smooth `(y, x)` as if it were mirrored at its edges."""
    reach = radius(sigma)
    return blur(np.pad(plane, reach, mode="symmetric"), sigma)[reach:-reach, reach:-reach]


def denoised(planes: Floats, noise: float) -> Floats:
    """Average each pixel of `(channel, y, x)` with those near it that differ by under `noise`.

    This is two passes of a bilateral filter (Tomasi and Manduchi, 1998). It keeps edges and lines.
    """
    for _ in range(2):
        framed = np.pad(planes, [(0, 0), (1, 1), (1, 1)], mode="edge")
        planes = np.empty(planes.shape, np.float32)
        _bilateral(framed, np.float32(noise**-2), planes)
    return planes


def along_edges(planes: Floats, guide: Floats, sigma: float, edge: float) -> Floats:
    """Smooth `(k, y, x)` over about `sigma` pixels, but hardly across the steps of `guide`.

    A step of `edge` counts as much as a pixel of distance. This is the recursive filter of Gastal
    and Oliveira (2011), down the columns and then along the rows.
    """
    for _ in range(2):
        steps = np.abs(np.diff(guide, axis=1)).sum(axis=0) * np.float32(1 / edge)
        _carry(
            planes,
            np.exp(np.maximum((1 + steps**2) * np.float32(-(2**0.5) / sigma), -30), order="C"),
        )
        planes, guide = np.ascontiguousarray(planes.swapaxes(1, 2)), guide.swapaxes(1, 2)
    return planes


def probabilities_of(logits: Floats) -> Floats:
    """The softmax over the first axis, in place."""
    _softmax(logits.reshape(len(logits), -1))
    return logits


def local_mean(values: Floats, weight: Floats, sigma: float) -> Floats:
    """The Gaussian mean of `(y, x)` or `(y, x, d)`, in which each site counts by its weight."""
    total = np.maximum(blur(weight, sigma), 1e-6)
    if values.ndim == 3:
        weight, total = weight[..., None], total[..., None]
    smooth = blur(values * weight, sigma)
    smooth /= total
    return smooth


def mean_within(values: Floats, weight: Floats, regions: Labels, sigma: float) -> Floats:
    """As `local_mean` of `(y, x, d)`, but over the sites of each site's own region alone."""
    smooth = local_mean(values, weight, sigma)
    if regions.any():
        taps = np.concatenate([gaussian(sigma)[:0:-1], gaussian(sigma)])
        weight = np.ascontiguousarray(weight, np.float32)
        _mend_borders(np.ascontiguousarray(values), weight, regions, taps, smooth)
    return smooth


def mean_field(
    unary: Floats,
    weight: Array,
    strength: float,
    sigma: float,
    sweeps: int,
    start: Floats | None = None,
) -> Floats:
    """The `(k, y, x)` class probabilities of a Potts model whose coupling is a Gaussian.

    A site votes in proportion to its `weight`. The first votes follow `start`, or else `unary`.
    """
    unary = np.ascontiguousarray(unary, np.float32)
    belief = (unary if start is None else start).astype(np.float32)
    potts_sweeps(
        unary, np.ascontiguousarray(weight * np.float32(strength)), gaussian(sigma), sweeps, belief
    )
    return belief


@kernel
def _mend_borders(
    values: Floats, weight: Floats, regions: Labels, taps: Floats, smooth: Floats
) -> None:
    """Take the mean again wherever another region is within reach."""
    height, width, depth = values.shape
    reach = len(taps) // 2
    for y in range(height):
        top, bottom = max(y - reach, 0), min(y + reach + 1, height)
        for x in range(width):
            left, right, own, mixed = max(x - reach, 0), min(x + reach + 1, width), regions[y, x], 0
            for v in range(top, bottom):
                for u in range(left, right):
                    mixed += regions[v, u] != own
            if not mixed:
                continue
            sums, total = np.zeros(depth, np.float32), np.float32(1e-30)
            for v in range(top, bottom):
                for u in range(left, right):
                    if regions[v, u] == own:
                        say = taps[v - y + reach] * taps[u - x + reach] * weight[v, u]
                        total += say
                        for d in range(depth):
                            sums[d] += say * values[v, u, d]
            for d in range(depth):
                smooth[y, x, d] = sums[d] / total


@kernel
def _carry(planes: Floats, shares: Floats) -> None:
    """Mix each row with the one above it, and then with the one below, by `shares`."""
    height = planes.shape[1]
    for k in range(len(planes)):
        for step in range(2 * height - 2):
            y, source = (
                (step + 1, step)
                if step < height - 1
                else (2 * height - 3 - step, 2 * height - 2 - step)
            )
            row, other, share = planes[k, y], planes[k, source], shares[min(y, source)]
            for x in range(len(row)):
                row[x] += share[x] * (other[x] - row[x])


@kernel
def _bilateral(framed: Floats, gain: np.float32, out: Floats) -> None:
    channels, height, width = out.shape
    say, total = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        for x in range(width):
            total[x] = 0
        for channel in range(channels):
            sums = out[channel, y]
            for x in range(width):
                sums[x] = 0
        for place in range(9):
            dy, dx = place // 3, place % 3
            tap = np.float32((1 + (dy == 1)) * (1 + (dx == 1)))
            for x in range(width):
                say[x] = 1
            for channel in range(channels):
                here, there = framed[channel, y + 1, 1:], framed[channel, y + dy, dx:]
                for x in range(width):
                    say[x] -= gain * (here[x] - there[x]) * (here[x] - there[x])
            for x in range(width):
                say[x] = tap * (say[x] if say[x] > 0 else np.float32(0))
                total[x] += say[x]
            for channel in range(channels):
                sums, there = out[channel, y], framed[channel, y + dy, dx:]
                for x in range(width):
                    sums[x] += say[x] * there[x]
        for channel in range(channels):
            sums = out[channel, y]
            for x in range(width):
                sums[x] /= total[x]


@kernel
def likeliest(belief: Floats, weight: Floats) -> Integers:
    """The first axis's argmax, and -1 where there is no weight."""
    labels, best = np.zeros(weight.shape, np.int32), belief[0].copy()
    for k in range(len(belief)):
        for y in range(weight.shape[0]):
            for x in range(weight.shape[1]):
                label = np.int32(k) if belief[k, y, x] > best[y, x] else labels[y, x]
                labels[y, x] = label if weight[y, x] > 0 else np.int32(-1)
                best[y, x] = belief[k, y, x] if belief[k, y, x] > best[y, x] else best[y, x]
    return labels


@kernel
def blur_rows(source: Floats, depth: int | np.int64, taps: Floats, out: Floats) -> None:
    """Smooth `(y, x * depth)`, whose sites hold `depth` interleaved values."""
    height, length = source.shape
    margin = (len(taps) - 1) * depth
    line = np.zeros(length + 2 * margin, np.float32)
    middle = line[margin : margin + length]
    outside = np.zeros(length, np.float32)
    for y in range(height):
        row, result = source[y], out[y]
        for i in range(length):
            middle[i] = taps[0] * row[i]
        for t in range(1, len(taps)):
            above = source[y - t] if y >= t else outside
            below = source[y + t] if y + t < height else outside
            tap = taps[t]
            for i in range(length):
                middle[i] += tap * (above[i] + below[i])
        for i in range(length):
            result[i] = taps[0] * middle[i]
        for t in range(1, len(taps)):
            left, right, tap = line[margin - t * depth :], line[margin + t * depth :], taps[t]
            for i in range(length):
                result[i] += tap * (left[i] + right[i])


@kernel
def potts_sweeps(
    unary: Floats, coupling: Floats, taps: Floats, sweeps: int, belief: Floats
) -> None:
    """Turn the logits in `belief` into probabilities, and update them `sweeps` times."""
    classes, height, width = unary.shape
    sites = height * width
    flat, votes = belief.reshape(classes, sites), np.empty((height, width), np.float32)
    flat_votes, flat_coupling = votes.reshape(sites), coupling.reshape(sites)
    _softmax(flat)
    for _ in range(sweeps):
        for k in range(classes):
            own, evidence = flat[k], unary[k].reshape(sites)
            for i in range(sites):
                flat_votes[i] = own[i] * flat_coupling[i]
            blur_rows(votes, np.int64(1), taps, belief[k])
            for i in range(sites):
                own[i] += evidence[i]
        _softmax(flat)


@kernel
def _softmax(logits: Floats) -> None:
    classes, sites = logits.shape
    top, total = logits[0].copy(), np.zeros(sites, np.float32)
    for k in range(1, classes):
        row = logits[k]
        for i in range(sites):
            top[i] += max(row[i] - top[i], np.float32(0))  # a plain maximum is a slow masked store
    for k in range(classes):
        row = logits[k]
        for i in range(sites):
            # exp(x) as (1 + x / 64)^64, which the compiler can vectorise.
            gap = row[i] - top[i]
            gap = gap if gap > np.float32(-20) else np.float32(-20)
            value = np.float32(1) + gap * np.float32(1 / 64)
            for _ in range(6):
                value *= value
            row[i] = value
            total[i] += value
    for k in range(classes):
        row = logits[k]
        for i in range(sites):
            row[i] /= total[i]
