"""The nonsubsampled contourlet transform and its inverse, applied by FFT."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from scipy import fft

from texseg.activities import activity
from texseg.arrays import Array, Floats
from texseg.errors import TexsegError
from texseg.transforms import filters

Border = Literal["mirror", "toolbox"]
Shape = tuple[int, int]

MAX_SCALES = 12
MAX_DEPTH = 8  # 256 directions in one scale
_FLOAT32_TAIL = 1e-6  # the share of a filter's absolute mass that float32 cannot tell from nothing
_LONGEST_TRIMMED = 512  # measuring the tail of a longer filter costs more than it saves


@dataclass(frozen=True)
class Bank:
    """A choice of filters. Scale `i`, from coarse to fine, has `2**levels[i]` directions."""

    levels: tuple[int, ...] = (0, 1, 3)
    pyramid: str = "9-7"
    directional: str = "pkva"

    def __post_init__(self) -> None:
        for kind, name, known in (
            ("pyramid", self.pyramid, filters.PYRAMIDS),
            ("directional", self.directional, filters.DIRECTIONALS),
        ):
            if name not in known:
                raise TexsegError(
                    f"there is no {kind} filter {name!r}; choose from {', '.join(known)}"
                )
        depths = range(MAX_DEPTH + 1)
        if not 1 <= len(self.levels) <= MAX_SCALES or any(n not in depths for n in self.levels):
            raise TexsegError(
                f"levels must be 1 to {MAX_SCALES} whole numbers from 0 to {MAX_DEPTH}, "
                f"not {list(self.levels)}"
            )
        object.__setattr__(self, "levels", tuple(int(depth) for depth in self.levels))

    @property
    def bands(self) -> list[tuple[int, int]]:
        """The scale and the direction of each band. Scale 0 is the low-pass, 1 the coarsest."""
        return [(s, d) for s, depth in enumerate((0, *self.levels)) for d in range(2**depth)]


@activity("NSCT")
def forward(
    image: Array, bank: Bank, border: Border = "mirror", only: tuple[int, ...] | None = None
) -> Floats:
    """Decompose a `(y, x)` image into `(band, y, x)`: the low-pass, then coarse to fine.

    A float64 image is transformed in float64, any other in float32. `border="mirror"` reflects
    the image for every filter. `"toolbox"` does so for the pyramid and wraps around for the
    directions, as the original toolbox does. `only` names the bands wanted, if not all.
    """
    if border not in ("mirror", "toolbox"):
        raise TexsegError(f"border must be 'mirror' or 'toolbox', not {border!r}")
    image = image.astype(np.float64 if image.dtype == np.float64 else np.float32, copy=False)
    wanted = tuple(range(len(bank.bands))) if only is None else only
    if border == "toolbox":
        every = _toolbox_forward(image, bank)
        return every if only is None else every[list(wanted)]
    padding = mirror_padding(image.shape, support(bank, image.dtype.name))
    padded = np.pad(image, padding, mode="symmetric")
    responses = _responses(bank, padded.shape, image.dtype.name, wanted)
    bands = np.empty((len(wanted), *image.shape), image.dtype)
    for band, filtered in zip(bands, _filter_padded(padded, padding, responses), strict=True):
        band[...] = filtered
    return bands


def inverse(bands: Floats, bank: Bank, border: Border = "mirror") -> Floats:
    """The image that `forward` turns into `bands`, to rounding."""
    if bands.ndim != 3 or len(bands) != len(bank.bands):
        raise TexsegError(
            f"levels {list(bank.levels)} give {len(bank.bands)} bands of shape (y, x), "
            f"but the array's shape is {bands.shape}"
        )
    return _toolbox_inverse(bands, bank) if border == "toolbox" else _mirror_inverse(bands, bank)


@lru_cache
def support(bank: Bank, dtype: str = "float32") -> int:
    """How far, in pixels, a coefficient of this precision depends on the image."""
    bound = _bound(bank)
    if bound > _LONGEST_TRIMMED:
        return bound
    offset = np.abs(np.arange(-bound, bound + 1))
    ring = np.maximum.outer(offset[bound:], offset).ravel()
    tail = _FLOAT32_TAIL if dtype == "float32" else 1e-12
    radius = 0
    for taps in _half_taps(bank):
        beyond = np.cumsum(np.bincount(ring, np.abs(taps).ravel())[::-1])[::-1]
        radius = max(radius, int(np.count_nonzero(beyond > tail * beyond[0])) - 1)
    return radius


def _bound(bank: Bank) -> int:
    """No tap lies further out than this."""
    pyramid = filters.PYRAMIDS[bank.pyramid].radius * (2 ** len(bank.levels) - 1)
    pair = filters.DIRECTIONALS[bank.directional]
    return int(pyramid + filters.directional_radius(pair, max(bank.levels)))


@lru_cache(maxsize=4)
def _half_taps(bank: Bank) -> Floats:
    """`(band, y >= 0, x)`. A filter is symmetric about its centre, so y > 0 counts twice."""
    bound = _bound(bank)
    shape = (fft.next_fast_len(2 * bound + 1, real=True),) * 2
    kept = np.s_[: bound + 1, np.arange(-bound, bound + 1)]
    taps = np.array([fft.irfft2(each, shape)[kept] for each in _closed_forms(bank, shape)])
    taps[:, 1:] *= 2
    return taps


def frequencies(shape: Shape) -> tuple[Floats, Floats]:
    """The row and column frequencies of a real FFT of this shape, in radians a pixel."""
    return 2 * np.pi * np.fft.fftfreq(shape[0])[:, None], 2 * np.pi * np.fft.rfftfreq(shape[1])


def mirror_padding(shape: tuple[int, ...], radius: int) -> list[tuple[int, int]]:
    """Widths that put a mirror of `radius` around `shape` and make its FFT quick."""
    padding = []
    for size in shape:
        extra = fft.next_fast_len(size + 2 * radius, real=True) - size
        # An image followed by its whole reflection is periodic, so it suits any radius.
        padding.append((radius, extra - radius) if extra < size else (0, size))
    return padding


def _filter_padded(
    padded: Floats, padding: list[tuple[int, int]], responses: Floats | list[Floats]
) -> Iterator[Floats]:
    """Filter a padded image by each response, and cut the padding off."""
    (top, bottom), (left, right) = padding
    height, width = padded.shape
    spectrum = fft.rfft2(padded)
    product = np.empty_like(spectrum)
    for response in responses:
        np.multiply(spectrum, response, out=product)
        rows = fft.ifft(product, axis=0, overwrite_x=True)[top : height - bottom]
        yield fft.irfft(rows, width, axis=1)[:, left : width - right]


@lru_cache(maxsize=4)  # the shapes of one image's tiles
def _responses(bank: Bank, shape: Shape, dtype: str, wanted: tuple[int, ...]) -> list[Floats]:
    """Each new shape needs its own, and they are far quicker to sum from the taps."""
    bound, radius = _bound(bank), support(bank, dtype)
    if bound > _LONGEST_TRIMMED:
        every = [response.astype(dtype) for response in _closed_forms(bank, shape)]
        return [every[band] for band in wanted]
    rows, columns = frequencies(shape)
    down, across = rows * np.arange(radius + 1), np.arange(-radius, radius + 1)[:, None] * columns
    left = np.hstack([np.cos(down), -np.sin(down)]).astype(dtype)
    waves = np.array([np.cos(across), np.sin(across)])
    taps = _half_taps(bank)[:, : radius + 1, bound - radius : bound + radius + 1]
    return [left @ np.vstack(taps[band] @ waves, dtype=dtype) for band in wanted]


def _closed_forms(bank: Bank, shape: Shape) -> Iterator[Floats]:
    pyramid = filters.PYRAMIDS[bank.pyramid]
    scales = filters.pyramid_responses(pyramid, len(bank.levels), *frequencies(shape))
    for scale, depth in zip(scales, (0, *bank.levels), strict=True):
        for direction in _directions(bank, depth, shape):
            yield scale * direction


def _directions(bank: Bank, depth: int, shape: Shape, synthesis: bool = False) -> Iterator[Floats]:
    pair = filters.DIRECTIONALS[bank.directional]
    return filters.directional_responses(pair, depth, *frequencies(shape), synthesis)


@lru_cache(maxsize=2)
def _toolbox_responses(
    bank: Bank, shape: Shape, dtype: str, synthesis: bool
) -> list[tuple[Floats, Floats]]:
    """For each scale, its response to the DCT, which mirrors, and its directions' to the FFT."""
    rows, columns = (np.pi * np.arange(size, dtype=float) / size for size in shape)
    pair = filters.PYRAMIDS[bank.pyramid]
    scales = filters.pyramid_responses(pair, len(bank.levels), rows[:, None], columns, synthesis)
    return [
        (scale.astype(dtype), np.array(list(_directions(bank, depth, shape, synthesis)), dtype))
        for scale, depth in zip(scales, (0, *bank.levels), strict=True)
    ]


def _toolbox_forward(image: Floats, bank: Bank) -> Floats:
    spectrum = fft.dctn(image)
    bands: list[Floats] = []
    for scale, directions in _toolbox_responses(bank, image.shape, image.dtype.name, False):
        band = np.asarray(fft.idctn(spectrum * scale))
        bands += _filter_padded(band, [(0, 0)] * 2, directions) if len(directions) > 1 else [band]
    return np.stack(bands)


def _toolbox_inverse(bands: Floats, bank: Bank) -> Floats:
    shape = bands.shape[1:]
    spectrum = np.zeros(shape, bands.dtype)
    remaining = iter(bands)
    for scale, directions in _toolbox_responses(bank, shape, bands.dtype.name, True):
        joined: Any = sum(fft.rfft2(next(remaining)) * direction for direction in directions)
        spectrum += fft.dctn(fft.irfft2(joined, shape)) * scale
    return np.asarray(fft.idctn(spectrum))


def _mirror_inverse(bands: Floats, bank: Bank) -> Floats:
    """Solve for the image by least squares.

    The synthesis filters would need the bands beyond the border, and a directional band of a
    mirrored image is not the mirror of that band. The frame is well conditioned, so this is quick.
    """
    from scipy.sparse.linalg import LinearOperator, lsqr

    shape = bands.shape[1:]
    padding = mirror_padding(shape, support(bank, "float64"))
    origin = np.pad(np.arange(bands[0].size).reshape(shape), padding, mode="symmetric")
    responses = _responses(bank, origin.shape, "float64", tuple(range(len(bands))))

    def analyse(image: Floats) -> Floats:
        return forward(image.reshape(shape).astype(np.float64), bank).ravel()

    def adjoint(coefficients: Floats) -> Floats:
        pairs = zip(coefficients.reshape(bands.shape), responses, strict=True)
        spectrum: Any = sum(fft.rfft2(np.pad(band, padding)) * response for band, response in pairs)
        return np.bincount(origin.ravel(), fft.irfft2(spectrum, origin.shape).ravel())

    operator = LinearOperator(
        shape=(bands.size, bands[0].size), matvec=analyse, rmatvec=adjoint, dtype=np.float64
    )
    precision = float(np.finfo(bands.dtype).eps)
    target = bands.ravel().astype(np.float64)
    image = lsqr(operator, target, atol=precision, btol=precision, iter_lim=500)[0]
    return image.reshape(shape).astype(bands.dtype)
