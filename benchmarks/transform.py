"""Time the forward NSCT of 512² pixels (9-7, pkva, levels 0, 1, 3) beside bare FFTs.

python benchmarks/transform.py
"""

from timeit import repeat

import numpy as np
from scipy import fft

from texseg.transforms import nsct


def milliseconds(work):
    return 1000 * min(repeat(work, number=1, repeat=30))


def bare_ffts(image, bands):
    spectrum = fft.rfft2(image)
    for _ in range(bands):
        fft.irfft2(spectrum, image.shape)


if __name__ == "__main__":
    image, bank = np.random.default_rng(0).random((512, 512), np.float32), nsct.Bank()
    padded = np.pad(image, nsct.mirror_padding(image.shape, nsct.support(bank)))
    forward = milliseconds(lambda: nsct.forward(image, bank))
    print(f"forward: {forward:.1f} ms")
    for each in (padded, image):
        bare = milliseconds(lambda each=each: bare_ffts(each, len(bank.bands)))
        print(f"bare FFTs of {len(each)}²: {bare:.1f} ms; ratio {forward / bare:.2f}")
