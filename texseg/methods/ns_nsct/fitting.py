"""Fit an `ns-nsct` model: learn the neutrosophic mapping, then cluster the true subsets."""

from collections.abc import Sequence

import numpy as np

from texseg.arrays import Array, Floats, Mask
from texseg.clustering.kmeans import inertia, kmeans, lloyd, nearest_centre, seed_centres
from texseg.clustering.validity import xie_beni
from texseg.geometry import Window
from texseg.methods.ns_nsct.channels import TEXTURES, Channels, extract
from texseg.methods.ns_nsct.model import MEMO, Model
from texseg.methods.ns_nsct.reduction import learn_thresholds
from texseg.models.components import fit_common_scale, fit_components
from texseg.models.grid import block_means
from texseg.models.novelty import learn_ellipsoids
from texseg.settings import MethodSettings
from texseg.transforms.dwt import BLOCK, pad_to_blocks
from texseg.transforms.intensity import probe_pixels

_COUNTS = (2, 10)  # the index is undefined for 1, and tends to 0 as the count nears the pixels'
_POINTS = 4096  # about as many pixels are clustered
_ITERATIONS = 20
_FIRST_STARTS = 3  # for the first count, which has no count before it to start from
_RESOLUTION = 1024  # steps in T; closer values differ by rounding alone
_LEAST_SPAN = 1.0  # of a channel, where lightness runs to 100
_LEAST_CHROMA_SPAN = 15.0  # so that the chroma noise of a grey picture is not stretched
_POOLING, _TAUGHT_POOLING = 2, 8  # radii in pixels
_TAUGHT_CENTRES = 8  # for each class
_KNOWN_KINDS = 8  # clusters of pixels are not textures, so novelty has clusters of its own
_KIND_ITERATIONS = 8
_MIN_COVER = 0.5  # a block with fewer valid pixels is mostly filling
_KIND_BLOCKS = 40  # at least, for each of those on average
_KIND_TIGHTNESS = 1.2  # some of them mix textures, which makes their ellipsoids too wide


def fit(sample: Sequence[Window], settings: MethodSettings) -> Model:
    """Learn the classes of `sample`, from its marks if it has any."""
    rng, published = np.random.default_rng(settings.seed), settings.as_published
    images, valid = [(w.pixels, w.valid) for w in sample], [w.valid for w in sample]
    is_colour = sample[0].is_rgb
    components = fit_common_scale(images) if is_colour else fit_components(images)
    channels = [extract(window, components, is_colour, published) for window in sample]
    spans = _spans(channels, valid, guard_chroma=not published)
    etas, trues = learn_thresholds(channels, valid, spans, published)
    if len(sample) == 1:
        sample[0].memo[MEMO] = spans, trues[0], channels[0].descriptions

    curve: Floats
    marks = [w.valid * (np.uint8(0) if w.marks is None else w.marks) for w in sample]
    if taught := max(int(one.max()) for one in marks):
        examples = [[one == number for one in marks] for number in range(1, taught + 1)]
        groups = [kmeans(_points(trues, masks), _TAUGHT_CENTRES, rng) for masks in examples]
        curve, criterion = np.empty((0, 2)), "taught"
        kinds = [_descriptions(channels, masks, 0) for masks in examples]
    else:
        found, curve = _search(_points(trues, valid), settings.class_range(_COUNTS), rng)
        criterion = "Xie-Beni index (lowest wins)"
        if not published:  # the bare index nearly always prefers two classes
            criterion = "Xie-Beni index over √count (lowest wins)"
            curve[:, 1] /= np.sqrt(curve[:, 0])
        centres = found[int(curve[:, 1].argmin()) if len(curve) else 0]
        groups = list(centres[:, None])
        kinds = _split_kinds(_descriptions(channels, valid, _MIN_COVER), rng)
    return Model(
        n_classes=len(groups),
        curve=curve,
        criterion=criterion,
        as_published=published,
        rgb=is_colour,
        **components._asdict(),
        spans=spans,
        etas=etas,
        centres=np.concatenate(groups),
        owners=np.repeat(np.arange(len(groups)) + 1, [len(group) for group in groups]),
        pooling=0 if published else _TAUGHT_POOLING if taught else _POOLING,
        ellipsoids=learn_ellipsoids(kinds) * (1 if taught else _KIND_TIGHTNESS),
    )


def _spans(sample: Sequence[Channels], valid: Sequence[Mask], guard_chroma: bool) -> Floats:
    """The least and the greatest local mean of each channel, kept a minimum apart."""
    used = [c.means if m.all() else c.means[:, m, None] for c, m in zip(sample, valid, strict=True)]
    low = np.min([means.min(axis=(1, 2)) for means in used], axis=0)
    high = np.max([means.max(axis=(1, 2)) for means in used], axis=0)
    least = np.full(len(low), _LEAST_SPAN)
    if guard_chroma:
        least[1:-TEXTURES] = _LEAST_CHROMA_SPAN
    return np.column_stack([low, np.maximum(high, low + least)])


def _points(trues: Sequence[Floats], masks: Sequence[Mask]) -> Floats:
    points = probe_pixels(list(zip(trues, masks, strict=True)), _POINTS).T
    return (np.rint(points * _RESOLUTION) / _RESOLUTION).astype(np.float32)


def _search(
    points: Floats, counts: tuple[int, int], rng: np.random.Generator
) -> tuple[list[Floats], Floats]:
    """The centres for each count, and the curve of their Xie-Beni index.

    Each count is tried from fresh seeds and from the count before, which steadies the curve.
    """
    found: list[Floats] = []
    for count in range(min(max(counts[0], 2), counts[1]), counts[1] + 1):
        starts = [seed_centres(points, count, rng) for _ in range(1 if found else _FIRST_STARTS)]
        if found and len(starts[0]) < count:
            break
        if found:
            starts.append(_split_widest(points, found[-1]))
        tries = [lloyd(points, centres, _ITERATIONS) for centres in starts]
        found.append(min(tries, key=lambda centres: inertia(points, centres)))
    curve = [(len(centres), xie_beni(points, centres)) for centres in found if len(centres) > 1]
    return found, np.reshape(curve, (-1, 2))


def _split_widest(points: Floats, centres: Floats) -> Floats:
    """One more centre: the cluster with the most scatter is cut across its longest axis."""
    nearest = nearest_centre(points.T, centres)
    offsets = points - centres[nearest]
    widest = np.bincount(nearest, (offsets**2).sum(axis=1)).argmax()
    own = offsets[nearest == widest]
    variances, axes = np.linalg.eigh(own.T @ own / len(own))
    step = np.sqrt(variances[-1]) * axes[:, -1]
    return np.vstack(
        [np.delete(centres, widest, 0), centres[widest] - step, centres[widest] + step]
    )


def _descriptions(sample: Sequence[Channels], masks: Sequence[Mask], share: float) -> Floats:
    """`(statistic, n)` of the blocks that a mask covers by more than `share` of its most."""
    covers = [block_means(pad_to_blocks(mask), BLOCK) for mask in masks]
    least = share * max(cover.max() for cover in covers)
    pairs = zip(sample, covers, strict=True)
    return np.hstack([channels.descriptions[:, cover > least] for channels, cover in pairs])


def _split_kinds(descriptions: Floats, rng: np.random.Generator) -> list[Array]:
    count = int(np.clip(descriptions.shape[1] // _KIND_BLOCKS, 1, _KNOWN_KINDS))
    centres = kmeans(descriptions.T, count, rng, starts=1, iterations=_KIND_ITERATIONS)
    nearest = nearest_centre(descriptions, centres)
    return [descriptions[:, nearest == kind] for kind in np.unique(nearest)]
