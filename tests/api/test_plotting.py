import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import texseg

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_a_plane_is_drawn_in_its_classes_colours_with_their_names(stripes):
    stack = xr.DataArray([stripes(kinds)[0] for kinds in ((1, 2), (2, 1))], dims=("z", "y", "x"))
    model = texseg.fit([stripes()[0]], method="hmt", classes=2)
    model = model.rename({1: r"$\oops$"}).recolour({1: "#102030"})
    result = texseg.segment(stack, model=model)
    image, classes, *_ = texseg.plot(result, stack, z=0)
    np.testing.assert_array_equal(image.images[0].get_array()[..., 0], stack[0])
    drawn = (classes.images[-1].get_array() == (16, 32, 48, 255)).all(axis=-1)
    np.testing.assert_array_equal(drawn, result.labels[0] == 1)
    assert "oops" in classes.figure.legends[0].get_texts()[0].get_text()
    classes.figure.canvas.draw()  # the name would be a broken formula
    with pytest.raises(texseg.TexsegError, match="no plane z=2"):
        texseg.plot(result, z=2)


def test_the_result_of_a_file_brings_its_own_image(archive, store):
    texseg.segment_archive(archive / "a.png", store, method="hmt", classes=2, workers=0)
    stored = texseg.open_result(store, "a.png")
    for result in (stored, texseg.segment(archive / "a.png", method="hmt", classes=2)):
        image, classes, confidence, *_ = texseg.plot(result)
        np.testing.assert_array_equal(image.images[0].get_array()[..., 0], stored.image[0])
        assert (classes.get_title(), confidence.get_title()) == ("classes", "confidence")
