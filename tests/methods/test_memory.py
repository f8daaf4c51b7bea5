import tracemalloc

import numpy as np
import pytest

import texseg
from texseg.geometry import Window
from texseg.methods.memory import bytes_a_pixel


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("way", ["texture", "scene", "photo", "taught", "hmt", "ns-nsct"])
def test_a_method_takes_about_the_memory_that_it_states(way, bands, stripes):
    grey, truth = stripes((1, 2, 3), (1024, 1024))
    pixels = np.array([np.roll(grey, band, axis=0) for band in range(bands)])
    options = {"method": way} if way in ("hmt", "ns-nsct") else {"preset": way}
    options = {"examples": truth[:96, ::4]} if way == "taught" else options
    model = texseg.fit(pixels[:, :96, ::4], channel_axis=0, classes=3, **options)
    model.learnt.label(Window(pixels[:, :64, :64].copy(), np.ones((64, 64), bool)))
    window = Window(pixels, np.ones(grey.shape, bool))
    tracemalloc.start()
    model.learnt.label(window)
    peak = tracemalloc.get_traced_memory()[1] / grey.size
    tracemalloc.stop()
    assert 0.5 < peak / bytes_a_pixel(model.settings, bands, model.way) <= 1
