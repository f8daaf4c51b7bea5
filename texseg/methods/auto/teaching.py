"""Learn the classes that a user has marked, in memory that does not grow with the marks."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from texseg.arrays import Floats, Integers
from texseg.geometry import Window
from texseg.methods.auto import ladder
from texseg.methods.auto.channels import fit_channels
from texseg.methods.auto.controls import Controls
from texseg.methods.auto.deep_features import fit_deep
from texseg.methods.auto.front_end import Encoding
from texseg.methods.auto.marks import ROWS, Marked, choose_marked
from texseg.methods.auto.novelty import REAL_SHARE, fit_norms
from texseg.methods.auto.rungs import Examples
from texseg.methods.auto.sheet import Sheet
from texseg.methods.auto.steadiness import drifted_rows
from texseg.methods.auto.subband_features import COLOURS, SubbandFrontEnd, fit_subbands
from texseg.methods.auto.taught_features import NEAR, Contexts, as_in_wider_regions, pixel_features
from texseg.methods.auto.taught_model import Scorer, TaughtModel

DIMENSIONS = 56  # that the front end's features are reduced to
CONTEXT_GAINS = (2.0, 2.5, 3.0, 3.5)  # the total deviation of each, where a pixel's feature has 1
COLOUR_GAIN, DEEP_GAIN = 1.5, 2.5
SPREAD, EDGE_STEPS = 0.4, 0.7  # of the smoothing: in scales, and in typical steps between pixels
_WIDEST_SPREAD = 7.0  # pixels
_SURVEYED_PIXELS = 2**21  # that scalings and norms are learnt on


def fit_taught(
    sample: Sequence[Window], controls: Controls, network: str | None, rng: np.random.Generator
) -> TaughtModel:
    """`network` names a pretrained one whose features are to be added."""
    front_end = fit_subbands(sample, fit_channels(sample, compress=True), controls, rng)
    marked = choose_marked(sample, rng)
    surveyed = {n: front_end.encode(sample[n]) for n in _to_survey(sample, marked)}
    sheet = Sheet(front_end, list(surveyed.values()), controls)
    features = sheet.features([NEAR])
    contexts = _fit_contexts(features[sheet.weight > 0])
    deep = fit_deep([sample[n] for n in surveyed], network) if network else None

    def deep_cells(window: Window, encoding: Encoding) -> Floats | None:
        return deep.of(window, encoding.weight.shape, front_end.cell) if deep else None

    def groups_at(window: Window, y: Integers, x: Integers) -> list[Floats]:
        known = (encoding for n, encoding in surveyed.items() if sample[n] is window)
        encoding = next(known, None) or front_end.encode(window)
        return _rows_at(front_end, contexts, encoding, deep_cells(window, encoding), y, x)

    examples, ends = _examples(sample, surveyed, marked, groups_at, front_end.channels.ranges, rng)
    weights, held_out = _learn(examples, ends, len(deep.centre) if deep else 0, rng)
    spread = min(SPREAD * controls.scale, _WIDEST_SPREAD)
    scorer = Scorer(contexts, *weights, spread, EDGE_STEPS * _typical_step(sheet.encodings))

    parts = zip(surveyed.items(), sheet.boxes, strict=True)
    cells = sheet.lay_out(
        scorer.labels(e, features[box], deep_cells(sample[n], e))[2] for (n, e), box in parts
    )
    labels, count = np.where(sheet.weight > 0, cells, np.int32(-1)), len(scorer.biases)
    return TaughtModel(
        n_classes=count,
        curve=np.empty((0, 2)),
        criterion="taught",
        way="taught",
        held_out=held_out,
        features=front_end.identity(),
        front_end=front_end,
        deep=deep,
        scorer=scorer,
        norms=fit_norms(features, labels, sheet.weight, count, REAL_SHARE),
    )


def _examples(
    sample: Sequence[Window],
    surveyed: Iterable[int],
    marked: Marked,
    groups_at: Callable[[Window, Integers, Integers], list[Floats]],
    ranges: Floats,
    rng: np.random.Generator,
) -> tuple[Examples, Integers]:
    """The rows that the ladder learns from, and where each group of their columns ends."""
    marks, unmarked, spots = [], [], []
    for n in sorted({*surveyed, *marked.windows.tolist()}):
        window, own = sample[n], marked.windows == n
        anywhere = rng.choice(np.flatnonzero(window.valid), ROWS // len(sample) + 1)
        y, x = np.divmod(anywhere, window.valid.shape[1])
        groups = groups_at(window, np.r_[y, marked.rows[own]], np.r_[x, marked.columns[own]])
        unmarked.append([group[: len(y)] for group in groups])
        marks.append(np.hstack(groups)[len(y) :])
        spots.append(np.column_stack([np.full(len(y), n * 1e6), y, x]))
    groups = [np.concatenate(each) for each in zip(*unmarked, strict=True)]
    inland = np.hstack([*groups[:2], *as_in_wider_regions(groups[2:])])
    drifted = drifted_rows(sample, marked, ranges, lambda *at: np.hstack(groups_at(*at)), rng)
    rows = np.concatenate(spots), np.concatenate(marks), np.hstack(groups), inland
    return Examples(marked, *rows, *drifted), np.cumsum([group.shape[1] for group in groups])


def _learn(
    examples: Examples, ends: Integers, deep: int, rng: np.random.Generator
) -> tuple[tuple[Floats, Floats, Floats, Floats, Floats, Floats], Integers]:
    """The weights of a `Scorer`, in its order, and the table of held-out marks.

    Args:
        ends: Where the groups of `_rows_at` end.
        deep: How many of the columns of the first context are a network's.
    """
    mean, scales = _scaling(examples.unmarked, ends, deep)
    scaled = examples.mapped(lambda rows: (rows - mean) * scales)
    learnt = ladder.learn(scaled, ends[2:].tolist(), ends[1], bool(deep), rng)
    slopes = learnt.weights * scales[:, None]
    biases = learnt.biases - mean @ slopes
    pixel, colour, cell = np.split(slopes, ends[:2])
    (hidden_weights, hidden_biases), (outputs, offsets) = learnt.network
    hidden_weights = hidden_weights * scales[ends[1] :, None]
    hidden_biases = hidden_biases - mean[ends[1] :] @ hidden_weights
    cell, biases = np.vstack([cell, outputs]), biases + offsets
    return (pixel.T, colour.T, hidden_weights, hidden_biases, cell, biases), learnt.held_out


def _to_survey(sample: Sequence[Window], marked: Marked) -> list[int]:
    """Evenly spread windows, and for each class the one with most of its marks."""
    step = sum(each.valid.size for each in sample) // _SURVEYED_PIXELS + 1
    by_class = (marked.windows[marked.classes == k] for k in np.unique(marked.classes))
    return sorted({*range(0, len(sample), step), *(int(np.bincount(n).argmax()) for n in by_class)})


def _fit_contexts(rows: Floats) -> Contexts:
    """The principal axes of the standardised features, with a total variance of 1."""
    rows = rows[:: len(rows) // ROWS + 1]
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.02)
    variances, axes = np.linalg.eigh(np.cov(((rows - mean) / spread).T, bias=True))
    axes = axes[:, -DIMENSIONS:] / spread[:, None] / np.sqrt(variances.sum() + 1e-3)
    return Contexts(axes.astype(np.float32), (mean @ axes).astype(np.float32))


def _rows_at(
    front_end: SubbandFrontEnd,
    contexts: Contexts,
    encoding: Encoding,
    deep: Floats | None,
    y: Integers,
    x: Integers,
) -> list[Floats]:
    """`(pixel, d)` for each group: the pixel's own features, its colour, and each of `contexts`."""
    own = pixel_features(encoding.planes)[:, y, x].T
    colours = np.eye(COLOURS, dtype=np.float32)[encoding.codes[0][y, x] & (COLOURS - 1)]
    at = (np.array([y, x]) + 0.5) / front_end.cell - 0.5
    parts = contexts.of(encoding, front_end.features(encoding, [NEAR]), deep)
    return [own, colours, *(_interpolated(part, at) for part in parts)]


def _interpolated(cells: Floats, at: Floats) -> Floats:
    """`(n, d)` of `(y, x, d)`, linearly, at `(2, n)` rows and columns."""
    last = np.reshape(cells.shape[:2], (2, 1)) - 1
    at = np.clip(at, 0, last)
    (top, left), (bottom, right) = at.astype(int), np.minimum(at.astype(int) + 1, last)
    down, across = (at % 1).astype(np.float32)[..., None]
    upper = cells[top, left] * (1 - across) + cells[top, right] * across
    lower = cells[bottom, left] * (1 - across) + cells[bottom, right] * across
    return np.asarray(upper * (1 - down) + lower * down)


def _scaling(usual: Floats, ends: Integers, deep: int) -> tuple[Floats, Floats]:
    """The mean of each column, and a factor that sets how much the ridge holds it back."""
    own, colours, relative, *contexts = np.split(usual.var(axis=0), ends[:-1])
    scales = [
        1 / np.sqrt(own + 0.01),
        np.full(len(colours), COLOUR_GAIN),
        1 / np.sqrt(relative + 0.01),
    ]
    for k, (each, gain) in enumerate(zip(contexts, CONTEXT_GAINS, strict=True)):
        parts = np.split(each, [len(each) - deep * (k == 0)])
        for part, own_gain in zip(parts, (gain, DEEP_GAIN), strict=True):
            scales.append(np.full(len(part), own_gain / np.sqrt(part.sum() + 0.01)))
    return usual.mean(axis=0), np.concatenate(scales, dtype=np.float32)


def _typical_step(encodings: Sequence[Encoding]) -> float:
    """The mean change in colour from a pixel to the next."""
    steps = [
        np.abs(np.diff(each.planes[:, ::8])).sum(axis=0)[each.valid[::8, 1:]] for each in encodings
    ]
    return float(np.concatenate([*steps, [1.0]]).mean()) + 0.1
