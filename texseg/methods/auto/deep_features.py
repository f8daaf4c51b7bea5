"""A pretrained network's features on a window's cells, reduced to their principal axes.

The network sees overlapping blocks, on a grid that is fixed to the image, and their features fade
into each other. So tiles agree, and no block's edge shows.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise, product
from threading import Lock

import numpy as np

from texseg.arrays import Array, Floats
from texseg.geometry import Window
from texseg.methods.auto.channels import Channels, as_rgb, fit_channels
from texseg.methods.auto.front_end import padded
from texseg.methods.auto.pretrained import TOKEN, Network, load_network
from texseg.models.grid import block_means, enlarge_smoothly

# In pixels. Blocks meet half-way between multiples of `BLOCK`, so never at a default tile's edge.
BLOCK, MARGIN = 256, 16
REACH = 96  # beyond the pixels that are wanted, how far features still have a say
HALO = REACH + BLOCK + 2 * MARGIN  # a side of up to this is one block
DIMENSIONS = 32
_ROWS = 20000  # that the axes are found on
_REMEMBERED = 300  # blocks: a fit goes over its sample several times

_blocks: OrderedDict[bytes, Array] = OrderedDict()
_lock = Lock()


@dataclass(frozen=True, eq=False)
class DeepFeatures:
    """The network's features times `axes`, less `centre`. Their total variance is about 1.

    Attributes:
        name, revision: Of the network.
        channels: Turn the bands into the colours that it is shown.
    """

    name: str
    revision: str
    channels: Channels
    axes: Floats
    centre: Floats

    def of(self, window: Window, shape: tuple[int, ...], cell: int) -> Floats:
        """`(y, x, d)` for the window's cells of the side `cell`, of which there are `shape`."""
        network = load_network(self.name, self.revision)
        tokens = _tokens(network, self.channels, window, self.axes) - self.centre
        missing = [
            (0, -(-n * cell // TOKEN) - m) for n, m in zip(shape, tokens.shape, strict=False)
        ]
        planes: Floats = np.pad(
            np.moveaxis(tokens, -1, 0), [(0, 0), *np.maximum(missing, 0)], mode="edge"
        )
        planes = (
            enlarge_smoothly(planes, TOKEN // cell)
            if cell < TOKEN
            else block_means(planes, cell // TOKEN)
        )
        return np.ascontiguousarray(np.moveaxis(planes[:, : shape[0], : shape[1]], 0, -1))


def fit_deep(sample: Sequence[Window], name: str) -> DeepFeatures:
    network, channels = load_network(name), fit_channels(sample, compress=True)
    step = sum(window.valid.size for window in sample) // TOKEN**2 // _ROWS + 1
    parts = []
    for window in sample:
        has_data = (
            block_means(np.pad(window.valid, [(0, -n % TOKEN) for n in window.valid.shape]), TOKEN)
            > 0
        )
        parts.append(_tokens(network, channels, window)[has_data][::step])
    rows = np.concatenate(parts)
    mean = rows.mean(axis=0)
    variances, axes = np.linalg.eigh((rows - mean).T @ (rows - mean) / len(rows))
    axes = (axes[:, -DIMENSIONS:] / np.sqrt(variances[-DIMENSIONS:].sum() + 1)).astype(np.float32)
    return DeepFeatures(name, network.revision, channels, axes, mean @ axes)


def _tokens(
    network: Network, channels: Channels, window: Window, axes: Floats | None = None
) -> Floats:
    """`(y, x, d)` for each token. Far from what is wanted, they repeat the nearest that is not."""
    planes, valid = padded(channels.of(window), window.valid, TOKEN)
    wanted = window.wanted or tuple(slice(0, size) for size in valid.shape)
    down, across = map(_spans, window.corner, valid.shape, wanted)
    top, left, sums = down[0].start, across[0].start, np.empty(0, np.float32)
    weights = np.zeros(
        ((down[-1].stop - top) // TOKEN, (across[-1].stop - left) // TOKEN, 1), np.float32
    )
    for rows, columns in product(down, across):
        if sums.size and not valid[rows, columns].any():
            continue
        block = _features(network, as_rgb(planes[:, rows, columns]))
        block = block if axes is None else block @ axes
        sums = sums if sums.size else np.zeros((*weights.shape[:2], block.shape[-1]), np.float32)
        y, x = (rows.start - top) // TOKEN, (columns.start - left) // TOKEN
        at = np.s_[y : y + block.shape[0], x : x + block.shape[1]]
        fade = np.outer(*map(_fade, block.shape[:2]))[..., None] * valid[rows, columns].any()
        sums[at] += fade * block
        weights[at] += fade
    around = [
        (own[0].start // TOKEN, (size - own[-1].stop) // TOKEN)
        for own, size in zip((down, across), valid.shape, strict=True)
    ]
    return np.pad(sums / np.maximum(weights, 1e-6), [*around, (0, 0)], mode="edge")


def _spans(corner: int, size: int, wanted: slice) -> list[slice]:
    """Along one axis of a window: the blocks that bear on what is wanted, with their margins."""
    first = (BLOCK // 2 - corner // TOKEN * TOKEN) % BLOCK or BLOCK
    cuts = [0, *(range(first, size - MARGIN, BLOCK) if size > HALO else ()), size]
    spans = (slice(max(a - MARGIN, 0), min(b + MARGIN, size)) for a, b in pairwise(cuts))
    return [s for s in spans if s.stop > wanted.start - REACH and s.start < wanted.stop + REACH]


def _fade(count: int) -> Floats:
    """Weights that rise from each end of a block across its overlap with the next."""
    inward = np.arange(count, dtype=np.float32) + 0.5
    return np.asarray(np.minimum(inward, inward[::-1]).clip(max=2 * MARGIN / TOKEN))


def _features(network: Network, rgb: Floats) -> Floats:
    key = blake2b(f"{network.revision}{rgb.shape}".encode() + rgb.tobytes()).digest()
    with _lock:
        found = _blocks.pop(key, None)
    found = network.features(rgb).astype(np.float16) if found is None else found
    with _lock:
        _blocks[key] = found
        if len(_blocks) > _REMEMBERED:
            _blocks.popitem(last=False)
    return found.astype(np.float32)
