import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from texseg.errors import TexsegError
from texseg.transforms.nsct import Bank, forward, inverse, support

banks = st.builds(
    Bank,
    st.lists(st.integers(0, 3), min_size=1, max_size=3).map(tuple),
    st.sampled_from(["maxflat", "9-7", "pyr", "pyrexc"]),
    st.sampled_from(["dmaxflat", "pkva", "cd", "vk"]),
)
shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))


def noise(shape):
    return np.random.default_rng(0).uniform(0, 255, shape)


def test_default_bank_matches_the_toolbox(data):
    golden = np.load(data / "oracles/nsct/dec_9-7_pkva_013_f64.npz")
    bands = forward(golden["image"].astype(float), Bank(), "toolbox")
    np.testing.assert_allclose(bands, golden["bands"], rtol=0, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_other_bank_matches_the_toolbox(data, dtype):
    golden = np.load(data / "oracles/nsct/dec_others_f32.npz")
    cases = [key for key in golden if key != "image"]
    assert cases
    for case in cases:
        pyramid, directional, levels = case.split("__")
        bank = Bank(tuple(map(int, levels)), pyramid, directional)
        bands = forward(golden["image"].astype(dtype), bank, "toolbox")
        assert bands.dtype == dtype
        np.testing.assert_allclose(bands, golden[case], rtol=0, atol=1e-3, err_msg=case)


@given(banks, shapes, st.sampled_from(["mirror", "toolbox"]))
def test_inverse_reconstructs(bank, shape, border):
    image = noise(shape)
    restored = inverse(forward(image, bank, border), bank, border)
    np.testing.assert_allclose(restored, image, rtol=0, atol=1e-7)


def test_thirty_two_directions_reconstruct():
    bank, image = Bank((5,), "pyr", "cd"), noise((48, 37))
    restored = inverse(forward(image, bank, "toolbox"), bank, "toolbox")
    np.testing.assert_allclose(restored, image, rtol=0, atol=1e-7)


@pytest.mark.parametrize("shape", [(7, 30), (260, 215)])
def test_mirror_border_equals_the_middle_of_a_mirrored_image(shape):
    image = noise(shape)
    wide = forward(np.pad(image, 100, mode="symmetric"), Bank(), "toolbox")
    np.testing.assert_allclose(forward(image, Bank()), wide[:, 100:-100, 100:-100], atol=1e-9)


def test_a_tile_with_the_stated_halo_equals_the_whole():
    image, halo = noise((300, 300)).astype(np.float32), support(Bank())
    tile = forward(image[100 - halo : 200 + halo], Bank())[:, halo:-halo]
    np.testing.assert_allclose(tile, forward(image, Bank())[:, 100:200], atol=1e-3)


@pytest.mark.parametrize(
    "choice", [{"pyramid": "haar"}, {"directional": "x"}, {"levels": ()}, {"levels": (1, -1)}]
)
def test_unknown_filters_and_levels_are_refused(choice):
    with pytest.raises(TexsegError):
        Bank(**choice)
