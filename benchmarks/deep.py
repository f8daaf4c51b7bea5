"""The time to label with a pretrained network's features, beside that of the bare network.

    python benchmarks/deep.py IMAGE [--side 4096]

The image is mirrored out to the side. The bare network sees each pixel once, in squares of its own
size of 518, and also in the smaller ones that are quickest for it.
"""

import argparse
import time
from functools import partial

import numpy as np
from PIL import Image

import texseg
from texseg.methods.auto.pretrained import load_network


def seconds_a_megapixel(work, pixels):
    began = time.process_time()
    work()
    return (time.process_time() - began) / pixels * 1e6


def bare(side, count):
    import torch

    torch.set_num_threads(1)
    module, squares = load_network("dinov2").module, torch.rand(count, 1, 3, side, side)
    with torch.inference_mode():
        module(squares[0])
        return seconds_a_megapixel(lambda: [module(each) for each in squares], count * side**2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("image")
    parser.add_argument("--side", type=int, default=4096)
    given = parser.parse_args()
    small = np.asarray(Image.open(given.image).convert("RGB"))[:512, :512]
    large = np.pad(small, [(0, given.side - n) for n in small.shape[:2]] + [(0, 0)], "symmetric")
    rng = np.random.default_rng(0)
    print(f"bare network: {bare(518, 4):.2f} CPU s a megapixel; at 224: {bare(224, 20):.2f}")
    found = texseg.fit(small, features="dinov2")
    marks = (
        texseg.segment(small, model=found).labels.values
        * (np.arange(len(small)) % 64 == 32)[:, None]
    )
    for model in (found, texseg.fit(small, examples=marks, features="dinov2")):
        for side in (500, given.side):
            # Fresh noise, as a block that the network has seen before would cost nothing.
            image = large[-side:, -side:] ^ rng.integers(0, 2, (side, side, 3), np.uint8)
            spent = seconds_a_megapixel(partial(texseg.segment, image, model=model), side**2)
            print(f"{model.way} at {side}²: {spent:.2f}", flush=True)
