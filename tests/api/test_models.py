import numpy as np
import pytest
import xarray as xr

import texseg
from texseg import TexsegError
from texseg.methods import sampling

METHODS = ["auto", "hmt", "ns-nsct"]
SHAPE = (192, 256)


@pytest.fixture(scope="module")
def scenes(stripes):
    kinds = [(1, 2), (2, 3), (3, 1), (2, 1)]
    return list(zip(*(stripes(each, SHAPE, seed) for seed, each in enumerate(kinds)), strict=True))


@pytest.fixture(scope="module")
def model(scenes):
    return texseg.fit(scenes[0], method="hmt", classes=3)


def labels_of(model, images):
    return np.hstack([texseg.segment(image, model=model).labels for image in images])


def strokes(truth, numbers):
    marks = np.zeros_like(truth)
    for part in (np.s_[40:150, 50:70], np.s_[40:150, 180:200]):
        marks[part] = np.array([0, *numbers])[truth[part]]
    return marks


@pytest.mark.parametrize("method", METHODS)
def test_one_legend_holds_over_all_images_and_a_save(method, scenes, tmp_path):
    images, truths = scenes
    fitted = texseg.fit(images, method=method, classes=3)
    fitted.save(tmp_path / "m.npz")
    loaded = texseg.load_model(tmp_path / "m.npz")
    assert loaded.id == fitted.id
    assert np.array_equal(labels_of(loaded, images), labels_of(fitted, images))
    assert texseg.evaluate(labels_of(loaded, images), np.hstack(truths))["CO"] > 90
    assert all(len(loaded.patches(entry.number)) for entry in loaded.classes)


def test_a_rare_class_survives_a_survey_that_is_cut_down(stripes, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SPOTS", 40)
    monkeypatch.setattr(sampling, "MARKED_SPOTS", 10)
    monkeypatch.setattr(sampling, "ARCHIVE_SPOTS", 12)
    images = [stripes((3 if n == 17 else 1,), (128, 128), n)[0] for n in range(300)]
    fitted = texseg.fit(images, method="hmt", classes=2)
    common, rare = (np.median(labels_of(fitted, [images[n]])) for n in (0, 17))
    assert common != rare


@pytest.mark.parametrize("method", METHODS)
def test_strokes_teach_the_users_own_numbers(method, scenes):
    images, truths = scenes
    numbers = (200, 7, 31)
    marks = [strokes(truths[0], numbers), strokes(truths[1], numbers), None, None]
    taught = texseg.fit(images, method=method, examples=marks)
    assert [entry.number for entry in taught.classes] == [7, 31, 200]
    assert (labels_of(taught, images) == np.array([0, *numbers])[np.hstack(truths)]).mean() > 0.9


def test_strokes_painted_in_colour_on_white_keep_their_colours(scenes, save, tmp_path):
    palette = np.array([(255, 255, 255), (255, 0, 0), (0, 0, 255), (0, 128, 0)], np.uint8)
    for n, (image, truth) in enumerate(zip(*scenes, strict=True)):
        save(tmp_path / "images" / f"{n}.png", image)
        if n < 2:
            save(tmp_path / "strokes" / f"{n}.png", palette[strokes(truth, (1, 2, 3))])
    taught = texseg.fit(tmp_path / "images", method="hmt", examples=tmp_path / "strokes")
    colours = {entry.number: entry.colour for entry in taught.classes}
    left, right = texseg.segment(scenes[0][2], model=taught).labels.values[96, [30, 220]]
    assert (colours[left], colours[right]) == ("#008000", "#ff0000")


def test_folders_of_samples_give_numbers_and_names(stripes, save, tmp_path):
    for folder, kind in {"sand": 1, "1-bark": 2, "9": 3}.items():
        save(tmp_path / folder / "sample.png", stripes((kind,), (128, 128), 5)[0])
    taught = texseg.fit(method="hmt", examples=tmp_path)
    assert [entry[:2] for entry in taught.classes] == [(1, "bark"), (2, "sand"), (9, "class 9")]
    image, truth = stripes((1, 2, 3), (128, 384))
    assert (labels_of(taught, [image]) == np.array([0, 2, 1, 9])[truth]).mean() > 0.96


def test_segment_can_be_taught_by_a_mapping_of_samples(stripes):
    samples = {"weave": stripes((2,), seed=3)[0], "grit": [stripes((3,), seed=4)[0]]}
    result = texseg.segment(stripes((3, 2))[0], method="hmt", examples=samples)
    assert [each["name"] for each in result.classes] == ["weave", "grit"]
    assert result.labels.values[64, [20, 230]].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ([np.zeros(SHAPE, int)], "mark no pixel"),
        ([np.ones((5, 5), int)], r"shape \(5, 5\)"),
        ([np.full(SHAPE, 300)], "0 to 255"),
        ([None, None], "2 label maps for 1 images"),
    ],
)
def test_unusable_examples_are_refused(scenes, marks, message):
    with pytest.raises(TexsegError, match=message):
        texseg.fit(scenes[0][:1], method="hmt", examples=marks)


def test_a_refit_keeps_the_classes_that_persist_and_retires_the_rest(model, stripes):
    old = {kind: int(np.median(labels_of(model, [stripes((kind,))[0]]))) for kind in (1, 2, 3)}
    images = [stripes(kinds, SHAPE, 9)[0] for kinds in [(4, 3), (3, 2), (2, 4)]]
    refit = texseg.fit(images, method="hmt", classes=3, previous=model.rename({old[3]: "grit"}))
    new = {kind: int(np.median(labels_of(refit, [stripes((kind,))[0]]))) for kind in (2, 3, 4)}
    assert new == {2: old[2], 3: old[3], 4: 4}
    assert refit.legend.find("grit").number == old[3]


@pytest.mark.parametrize("method", METHODS)
def test_a_texture_that_the_model_never_saw_is_novel(method, scenes, stripes):
    image, truth = stripes((1, 5), (192, 512), seed=8)
    result = texseg.segment(image, model=texseg.fit(scenes[0], method=method, classes=3))
    assert result.novel.values[truth == 5].mean() > 0.8
    assert result.novel.values[:, :224].mean() < 0.02  # the known one, short of the border
    assert result.novelty == pytest.approx(result.novel.values.mean())


def test_two_encodings_of_a_scene_get_the_same_labels(scenes):
    red, green = scenes[0][0].astype(np.uint16), scenes[0][1].astype(np.uint16)
    dims = ("band", "y", "x")
    physical = xr.DataArray(np.array([red, green]) / 256, {"band": ["nir", "swir"]}, dims)
    packed = xr.DataArray(
        np.array([green, red, red]) * 4 + 1024, {"band": ["SWIR", "blue", "NIR"]}, dims
    )
    packed.attrs = {"scale_factor": 1 / 1024, "add_offset": -1}
    fitted = texseg.fit(physical, method="hmt", classes=2)
    assert np.array_equal(labels_of(fitted, [packed]), labels_of(fitted, [physical]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image: np.dstack([image] * 3), "has 3 bands but the model was fitted on 1 band"),
        (lambda image: image.astype(np.uint16) * 257, r"\(uint16\) but the model .* \(uint8\)"),
        (lambda image: image / 255, r"values from 0\.\d+ to 0\.\d+ .* fitted on \d+"),
    ],
)
def test_an_image_that_the_model_does_not_suit_is_refused(model, scenes, change, message):
    with pytest.raises(TexsegError, match=message):
        texseg.segment(change(scenes[0][0]), model=model)


def test_a_dark_image_is_accepted_if_the_model_was_fitted_on_such(scenes):
    images = [scenes[0][0] * 1.0, scenes[0][1] / 500]
    assert texseg.segment(images[1], model=texseg.fit(images, method="hmt")).labels.all()


def test_the_same_values_in_another_type_are_accepted(model, scenes):
    image = scenes[0][0]
    assert np.array_equal(labels_of(model, [image.astype(float)]), labels_of(model, [image]))


def test_another_pixel_size_is_refused_until_it_is_resampled(scenes, save, tmp_path):
    image = scenes[0][0]
    fitted = texseg.fit(image, method="hmt", pixel_size="2um")
    assert fitted.pixel_size == pytest.approx(2e-6)
    finer = save(tmp_path / "fine.png", image.repeat(2, 0).repeat(2, 1))
    with pytest.raises(TexsegError, match=r"1 um .* 2 um; resample it with --resolution 2um"):
        texseg.segment(finer, model=fitted, pixel_size="1um")
    result = texseg.segment(finer, model=fitted, pixel_size="1um", resolution="2um")
    assert (result.labels == labels_of(fitted, [image])).mean() > 0.97


def test_files_unlike_the_rest_are_left_out_with_a_warning(archive, save, stripes):
    save(archive / "0-colour.png", np.dstack([stripes()[0]] * 3))
    (archive / "broken.png").write_bytes(b"")
    with pytest.warns(UserWarning, match="2 images were left out.*0-colour.png has 3"):
        assert len(texseg.fit(archive, method="hmt").imagery.bands) == 1
