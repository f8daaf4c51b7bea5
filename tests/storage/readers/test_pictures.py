import os
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps


def shown(path, mode="RGB"):
    with path.open("rb") as stream:
        image = ImageOps.exif_transpose(Image.open(stream)).convert(mode)
    return np.moveaxis(np.atleast_3d(image), -1, 0)


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_shown_upright(tmp_path, noise, read, extension, orientation):
    exif, path = Image.Exif(), tmp_path / f"a.{extension}"
    exif[0x0112] = orientation
    Image.fromarray(noise(21, 34, 3)).save(path, exif=exif, lossless=True)
    np.testing.assert_array_equal(read(path)[0], shown(path))


@pytest.mark.parametrize(
    ("extension", "mode", "shown_as"),
    [
        ("png", "P", "RGB"),
        ("bmp", "P", "RGB"),
        ("tif", "P", "RGB"),
        ("bmp", "L", "L"),
        ("jpg", "L", "L"),
        ("jpg", "CMYK", "RGB"),
        ("tif", "CMYK", "RGB"),
        ("jp2", "RGB", "RGB"),
    ],
)
def test_colour_modes_are_shown_as_pillow_does(tmp_path, noise, read, extension, mode, shown_as):
    path = tmp_path / f"a.{extension}"
    inks = Image.frombytes("CMYK", (30, 20), noise(20, 30, 4).tobytes())
    (inks if mode == "CMYK" else inks.convert("RGB").convert(mode)).save(path)
    np.testing.assert_allclose(read(path)[0], shown(path, shown_as), atol=1)


@pytest.mark.parametrize("extension", ["png", "webp", "tif", "jp2"])
def test_transparent_pixels_are_invalid_and_a_fade_is_not_data(tmp_path, noise, read, extension):
    pixels, path = noise(20, 60, 4), tmp_path / f"a.{extension}"
    pixels[..., 3] = np.arange(60) * 4
    Image.fromarray(pixels).save(path, lossless=True)
    _, valid, info = read(path)
    assert (info.bands, info.notes) == (("red", "green", "blue"), ())
    np.testing.assert_array_equal(valid, pixels[..., 3] > 0)


def test_a_transparent_colour_needs_all_three_bands_to_match(tmp_path, read):
    pixels = np.array([[[1, 2, 3], [1, 9, 9], [9, 9, 9]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png", transparency=(1, 2, 3))
    assert read(tmp_path / "a.png")[1].tolist() == [[False, True, True]]


def test_a_png_keeps_sixteen_bits_and_its_world_file(geotiff, noise, read):
    pixels = noise(3, 20, 30, dtype="uint16")
    found, _, info = read(geotiff("a.png", pixels, driver="PNG", worldfile="YES"))
    np.testing.assert_array_equal(found, pixels)
    assert info.geo.transform == (10, 0, 5e5, 0, -10, 5e6)


def test_a_picture_with_the_wrong_extension_is_read_by_its_content(tmp_path, noise, read):
    pixels = noise(9, 9)
    Image.fromarray(pixels).save(tmp_path / "a.jpg", "PNG")
    np.testing.assert_array_equal(read(tmp_path / "a.jpg")[0][0], pixels)


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_each_frame_of_an_animation_is_a_plane(tmp_path, noise, read, name):
    frames = noise(3, 12, 16, 3)
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / name, save_all=True, append_images=rest, lossless=True)
    np.testing.assert_array_equal(read(tmp_path / name)[0], np.moveaxis(frames, -1, 1))


def test_a_jpeg_with_a_world_file_is_placed_and_notices_truncation(tmp_path, noise, read):
    path = tmp_path / "a.jpg"
    Image.fromarray(noise(64, 64)).save(path)
    path.with_suffix(".jgw").write_text("2\n0\n0\n-2\n101\n199\n")
    found, _, info = read(path)
    np.testing.assert_allclose(found, shown(path, "L"), atol=1)
    assert info.geo.transform == (2, 0, 100, 0, -2, 200)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ValueError, match="truncated"):
        read(path)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_damaged_exif_does_not_cost_the_picture(tmp_path, noise, read, name):
    Image.fromarray(noise(9, 12)).save(tmp_path / name, exif=b"Exif\0\0not a TIFF header")
    assert read(tmp_path / name)[2].shape == (9, 12)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_another_encoding_is_read(tmp_path, noise, read):
    pixels, path = noise(9, 12), tmp_path / os.fsdecode(b"caf\xe9.png")
    Image.fromarray(pixels).save(path)
    np.testing.assert_array_equal(read(path)[0][0], pixels)
