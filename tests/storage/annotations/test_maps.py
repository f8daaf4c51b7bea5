import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from texseg.errors import TexsegError
from texseg.metrics import evaluate
from texseg.storage.annotations.finding import Annotations
from texseg.storage.annotations.maps import read_map
from texseg.storage.readers import Location
from texseg.storage.readers.finding import locate

CLASSES = np.random.default_rng(0).integers(0, 4, (20, 30), np.uint8)
COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 2], [2, 2, 2]], np.uint8)


def read(image, path):
    image.save(path)
    return read_map(locate(path))


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize(
    "name, image",
    [
        ("grey.png", Image.fromarray(CLASSES)),
        ("deep.png", Image.fromarray(CLASSES.astype(np.uint16))),
        ("float.tif", Image.fromarray(CLASSES.astype(np.float32))),
        ("grey as colour.png", Image.fromarray(CLASSES).convert("RGB")),
        ("palette.png", with_palette(CLASSES, [[9, 0, 0], [0, 9, 0], [0, 9, 0], [0, 0, 9]])),
        ("palette.tif", with_palette(CLASSES, COLOURS)),
        ("optimised.png", with_palette(3 - CLASSES, np.repeat([3, 2, 1, 0], 3))),
    ],
)
def test_class_numbers_survive_every_encoding(tmp_path, name, image):
    assert read(image, tmp_path / name).tolist() == [CLASSES.tolist()]


def test_each_colour_is_a_class_and_black_is_zero(tmp_path):
    truth = read(Image.fromarray(COLOURS[CLASSES]), tmp_path / "a.png")
    assert evaluate(CLASSES, truth)["CO"] == 100
    assert evaluate(CLASSES, truth, ignore=0)["scored"] == np.mean(CLASSES > 0)
    assert evaluate(CLASSES, truth, ignore=0xFF0000)["scored"] == np.mean(CLASSES != 1)


def test_transparent_pixels_are_masked(tmp_path):
    alpha = np.full(CLASSES.shape, 255, np.uint8)
    alpha[:5] = 0
    truth = read(Image.fromarray(np.dstack([COLOURS[CLASSES], alpha])), tmp_path / "a.png")
    assert (truth.mask[0] == (alpha == 0)).all()


def test_a_bsds_file_gives_a_map_for_each_labeller(tmp_path):
    cells = np.array([[{"Segmentation": CLASSES}, {"Segmentation": CLASSES + 1}]])
    savemat(tmp_path / "a.mat", {"groundTruth": cells})
    assert (read_map(locate(tmp_path / "a.mat")) == [CLASSES, CLASSES + 1]).all()


def test_unusable_files_are_refused_by_name(tmp_path):
    savemat(tmp_path / "other.mat", {"x": CLASSES})
    (tmp_path / "cut.mat").write_bytes(b"MATLAB")
    Image.fromarray(CLASSES).save(tmp_path / "lossy.jpg")
    Image.fromarray(CLASSES / np.float32(3)).save(tmp_path / "fractions.tif")
    for path in [*tmp_path.iterdir(), tmp_path / "absent.png"]:
        with pytest.raises(TexsegError, match=path.name):
            read_map(locate(path))


@pytest.mark.parametrize(
    "files, image, expected",
    [
        (["a.png", "ab.png"], "a.jpg", "a.png"),
        (["A.MAT", "a.jpg"], "a.jpg", "A.MAT"),
        (["a.png", "a.tif"], "a.tif", "a.tif"),
        (["a.png", "a_gt.png"], "a.png", "a_gt.png"),
        (["a.png", "a.jpg.png"], "a.jpg", "a.jpg.png"),
        (["a.png", "site/a.png"], "site/a.ome.tif", "site/a.png"),
        (["a.png", "a#1.png"], "a.tif#1", "a#1.png"),
        (["a.png"], "site/a.png", None),
        (["a_RoiSet.zip"], "a.tif", "a_RoiSet.zip"),
        (["a.shp", "a.dbf"], "a.tif", "a.shp"),
        (["a.txt"], "a.png", None),
    ],
)
def test_the_truth_is_found_by_the_name_of_its_image(tmp_path, files, image, expected):
    for file in files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    found = Annotations(Location.parse(tmp_path)).find(image)
    assert (found and found.uri) == (expected and (tmp_path / expected).as_posix())


def test_two_candidates_or_no_folder_are_errors(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "a.mat").touch()
    with pytest.raises(TexsegError, match=r"a\.mat and a\.png"):
        Annotations(Location.parse(tmp_path)).find("a.jpg")
    with pytest.raises(TexsegError, match="does not exist"):
        Annotations(Location.parse(tmp_path / "absent"))
