"""The grain around each pixel, from differences of Gaussians, on squares of 2 × 2."""

import numpy as np

from texseg.arrays import Floats
from texseg.compiled import kernel
from texseg.methods.auto.smoothing import mirrored_blur
from texseg.models.grid import block_means

GROUPS = {"energy": 4, "anisotropy": 2, "direction": 4}
SUMS = 10  # planes that `features` needs the means of
FLOOR = np.float32(0.15)  # about the quantisation noise of 8 bits, with lightness from 0 to 100
REACH = 40  # pixels


def measure(lightness: Floats) -> tuple[Floats, Floats]:
    """`(4, y, x)` traits that make the grain words, and `(SUMS, y, x)` to average over cells.

    The sums are the magnitudes of four octaves, and two gradients. A gradient
    is its magnitude, and that times the cosine and the sine of twice its direction.
    """
    smooth = mirrored_blur(lightness, 0.8)
    levels = [block_means(smooth, 2)]
    for sigma in (0.65, 1.4, 2.8):  # to 1.6, 3.2 and 6.4 pixels in all
        levels.append(mirrored_blur(levels[-1], sigma))
    sums = np.empty((SUMS, *levels[0].shape), np.float32)
    sums[0] = block_means(lightness - smooth, 2, magnitude=True)
    np.abs(np.diff(levels, axis=0), out=sums[1:4])
    _gradient(np.pad(levels[0], 1, mode="edge"), np.float32(0.25), sums[4:7])
    _gradient(np.pad(levels[2], 1, mode="edge"), np.float32(0.75), sums[7:10])

    energies = [mirrored_blur(sums[n], sigma) for n, sigma in enumerate((0.55, 0.8, 1.2))]
    size, cosine, sine = (mirrored_blur(plane, 1.25) for plane in sums[4:7])
    traits = np.empty((4, *size.shape), np.float32)
    np.log(np.array(energies) + FLOOR, out=traits[:3])
    traits[3] = 1.5 * np.sqrt(cosine * cosine + sine * sine) / (size + FLOOR)
    return traits, sums


def features(means: Floats, invariant: bool) -> Floats:
    """`(y, x, d)` in the order of `GROUPS`, from `(y, x, SUMS)`. No direction if `invariant`."""
    sizes = means[..., [4, 7]] + FLOOR
    cosines, sines = means[..., [5, 8]] / sizes, means[..., [6, 9]] / sizes
    parts = [
        0.5 * np.log(means[..., :4] + FLOOR),
        1.4 * np.sqrt(cosines * cosines + sines * sines),
    ]
    return np.concatenate(parts if invariant else [*parts, cosines, sines], axis=-1)


@kernel
def _gradient(padded: Floats, gain: np.float32, out: Floats) -> None:
    for y in range(out.shape[1]):
        up, left, right, down = padded[y, 1:], padded[y + 1], padded[y + 1, 2:], padded[y + 2, 1:]
        sizes, cosines, sines = out[0, y], out[1, y], out[2, y]
        for x in range(len(sizes)):
            dy, dx = gain * (down[x] - up[x]), gain * (right[x] - left[x])
            sizes[x] = np.sqrt(dx * dx + dy * dy + np.float32(1e-12))
            cosines[x] = (dx * dx - dy * dy) / sizes[x]
            sines[x] = np.float32(2) * dx * dy / sizes[x]
