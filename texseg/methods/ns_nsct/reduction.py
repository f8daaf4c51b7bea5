"""Indeterminacy reduction, with the thresholds learnt once for a whole sample."""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Floats, Mask
from texseg.methods.ns_nsct.channels import Channels
from texseg.models import neutrosophic
from texseg.models.neutrosophic import Subsets

_BINS = 16  # with 256, most pixels look indeterminate
_PUBLISHED_BINS = 256
_PUBLISHED_PASSES = 10
_SETTLED = 0.01  # the change in entropy at which the passes stop; the paper gives none


def true_subset(channels: Channels, spans: Floats, etas: Floats, as_published: bool) -> Floats:
    """T `(channel, y, x)` after one pass of reduction for each of the `etas`."""
    true = neutrosophic.to_unit(channels.means, spans)
    for index, eta in enumerate(etas.tolist()):
        source = true if index else neutrosophic.to_unit(channels.raw, spans)
        true = neutrosophic.intensify(_subsets(true, source, as_published, eta), eta)
    return true


def learn_thresholds(
    sample: Sequence[Channels], valid: Sequence[Mask], spans: Floats, as_published: bool
) -> tuple[Floats, list[Floats]]:
    """The η of each pass, and each window's T after them all."""
    trues = [neutrosophic.to_unit(channels.means, spans) for channels in sample]
    sources = [neutrosophic.to_unit(channels.raw, spans) for channels in sample]
    pixels = sum(int(np.count_nonzero(mask)) for mask in valid)
    # As printed, I is in bits and its entropy is a sum over pixels, which puts η far out of range.
    unit = np.log2(neutrosophic.WINDOW**2).item() if as_published else 1.0
    etas: list[float] = []
    before = np.inf
    for _ in range(_PUBLISHED_PASSES if as_published else 1):
        subsets = [_subsets(*pair, as_published) for pair in zip(trues, sources, strict=True)]
        entropy = sum(
            neutrosophic.entropy(one.indeterminate * (mask * np.float32(unit)))
            for one, mask in zip(subsets, valid, strict=True)
        )
        eta = neutrosophic.threshold(entropy / (1 if as_published else pixels), pixels) / unit
        if eta > 1 or abs(entropy - before) <= _SETTLED * abs(entropy):
            break
        trues = sources = [neutrosophic.intensify(one, eta) for one in subsets]
        etas.append(eta)
        before = entropy
    return np.array(etas), trues


def _subsets(true: Floats, source: Floats, as_published: bool, least: float = 0) -> Subsets:
    bins = _PUBLISHED_BINS if as_published else _BINS
    return Subsets(true, neutrosophic.indeterminacy(source, bins, least))
