import numpy as np
import pytest
from scipy import ndimage
from scipy.special import softmax
from skimage.measure import block_reduce

from texseg.methods.auto import gates, network, patterns, regions, smoothing
from texseg.methods.auto.subbands import DEPTHS, PYRAMID, angles, responses, subband_energies
from texseg.methods.auto.ward import ward_regions
from texseg.transforms.nsct import frequencies


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_blur_is_a_gaussian_filter_with_zeros_outside():
    values = noise(9, 14, 3)
    expected = ndimage.gaussian_filter(values, (1.6, 1.6, 0), mode="constant", truncate=2.5)
    np.testing.assert_allclose(smoothing.blur(values, 1.6), expected, atol=1e-6)


def test_mean_field_follows_its_update_rule():
    unary, weight = noise(3, 12, 10), np.abs(noise(12, 10))
    belief = softmax(unary, axis=0)
    for _ in range(2):
        votes = ndimage.gaussian_filter(belief * weight, (0, 1, 1), mode="constant", truncate=2.5)
        belief = softmax(unary + 2 * votes, axis=0)
    np.testing.assert_allclose(smoothing.mean_field(unary, weight, 2, 1.0, 2), belief, atol=0.02)


def test_subband_energies_are_those_of_the_filters_applied_by_fft():
    image = 50 + 20 * noise(48, 80)
    energies, _ = subband_energies(image, 8)
    low, expected = image.astype(float), []
    for scale, depth in enumerate(DEPTHS):
        height, width = low.shape
        mirrored = np.pad(low, [(0, height), (0, width)], mode="symmetric")
        spectrum, grid = np.fft.rfft2(mirrored), frequencies(mirrored.shape)
        bands = np.fft.irfft2(spectrum * responses(depth, *grid))[:, :height, :width]
        expected += [block_reduce(np.abs(band), 8 >> scale, np.mean) for band in bands]
        smooth = np.fft.irfft2(spectrum * PYRAMID.responses(*grid, synthesis=False)[0])
        low = block_reduce(smooth[:height, :width], 2, np.mean)
    np.testing.assert_allclose(energies, expected, atol=1e-4)


def test_a_grating_excites_the_band_of_its_direction():
    y, x = np.indices((96, 96))
    for band, doubled in enumerate(angles(DEPTHS[0])):
        grating = np.sin(2.3 * (x * np.cos(doubled / 2) + y * np.sin(doubled / 2)))
        energies, _ = subband_energies(grating.astype(np.float32), 8)
        assert energies.mean(axis=(1, 2)).argmax() == band


def test_subband_energies_do_not_depend_on_the_blocks():
    image = noise(32, 1120)
    whole, shifted = (subband_energies(part, 8)[0] for part in (image, image[:, 208:]))
    np.testing.assert_allclose(shifted[..., 14:], whole[..., 26 + 14 :], atol=1e-5)


def test_a_pattern_is_the_template_that_correlates_best():
    turned = (np.arange(8) - np.arange(8)[:, None]) * np.pi / 4
    shapes = [np.cos(turned[:4]), np.cos(2 * turned[:4]), np.cos(turned) + np.cos(2 * turned) / 2]
    relief = np.repeat([0, patterns.LINE_RELIEF, patterns.CORNER_RELIEF], [4, 4, 8])[:, None]
    templates = np.vstack(shapes) - relief
    templates /= np.linalg.norm(templates - 1.5 * relief, axis=1, keepdims=True)
    plane, codes = 20 * noise(40, 40), np.empty((40, 40), np.uint8)
    patterns.match(plane, 1, codes)
    ring = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
    rises = np.array([np.roll(plane, (-y, -x), (0, 1)) - plane for y, x in ring])
    best = np.tensordot(np.vstack([templates, -templates]), rises, 1).argmax(axis=0)
    assert (codes % patterns.N_PATTERNS == best)[1:-1, 1:-1].mean() > 0.995  # the rest are ties


def test_a_flat_area_has_the_first_codeword_whatever_its_rounding():
    """Saved models of format 1 expect this one."""
    codes = np.empty((40, 40), np.uint8)
    for ripple in (0, 1e-4):
        patterns.match(73 + ripple * noise(40, 40), 1, codes)
        assert not codes.any()


def test_a_quarter_turn_keeps_each_pattern_in_its_family():
    plane = 20 * noise(60, 60)
    codes = np.empty((2, 60, 60), np.uint8)
    patterns.match(plane, 1, codes[0])
    patterns.match(np.ascontiguousarray(np.rot90(plane)), 1, codes[1])
    words = codes % patterns.N_PATTERNS
    assert len(np.unique(words)) == patterns.N_PATTERNS
    assert (patterns.FAMILIES[np.rot90(words[0])] == patterns.FAMILIES[words[1]]).mean() > 0.999


def test_a_mean_within_regions_is_that_of_each_region_alone():
    values, weight = noise(20, 24, 3), np.abs(noise(20, 24)) + 0.1
    parts = (np.indices((20, 24)).sum(axis=0) // 15).astype(np.uint8)
    found = smoothing.mean_within(values, weight, parts, 1.2)
    for inside in (parts == n for n in range(3)):
        expected = smoothing.local_mean(values, weight * inside, 1.2)
        np.testing.assert_allclose(found[inside], expected[inside], atol=1e-5)


def test_smoothing_along_edges_takes_out_noise_and_keeps_a_step():
    step = (np.indices((1, 40, 40))[2] > 17).astype(np.float32)
    for plane in (
        smoothing.along_edges(step + 0.2 * noise(1, 40, 40), 50 * step, 5, 1),
        smoothing.denoised(step + 0.05 * noise(1, 40, 40), 0.5),
    ):
        assert np.abs(plane - step)[:, 2:-2, 2:-2].max() < 0.15
        assert (plane - step).std() < 0.03


def test_judges_refuse_evidence_of_other_names():
    with pytest.raises(ValueError, match="train it again"):
        regions.shipped_judge(None, None, None, {"other": np.zeros((1, 142))})
    with pytest.raises(ValueError, match="other evidence"):
        gates.scene_judge({"colour gap": np.zeros(1)})


def test_ward_keeps_steps_and_gaps():
    steps = np.repeat([0, 5, 9], 10)[None].repeat(12, axis=0)
    weight = np.ones(steps.shape, np.float32)
    weight[:2] = 0
    labels = ward_regions(steps[..., None] + 0.1 * noise(12, 30, 1), weight, 3)
    assert (labels[:2] == -1).all()
    assert (
        len(set(zip(labels[2:].ravel(), steps[2:].ravel(), strict=True))) == labels.max() + 1 == 3
    )


def test_networks_learn_a_curved_border_and_their_average_is_one_network():
    rows, rng = noise(2000, 2), np.random.default_rng(0)
    targets = (rows[:, 0] * rows[:, 1] > 0).astype(int)
    recipe = {"hidden": (16, 8), "steps": 500, "noise": 0.0, "decay": 0.0}
    members = [network.train(rows, targets, np.ones(2000), rng, **recipe) for _ in range(2)]
    odds = network.log_odds(network.averaged(members), rows)
    assert ((odds > 0) == targets).mean() > 0.95
    np.testing.assert_allclose(odds, sum(network.log_odds(m, rows) for m in members) / 2, atol=1e-3)
