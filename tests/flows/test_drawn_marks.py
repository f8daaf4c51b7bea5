"""Teaching and scoring a store with shapes, as a user does."""

import json
import os

import numpy as np
import pytest
import shapely
from skimage.measure import label

import texseg
from texseg.storage.store.bucket import Bucket


def draw(path, **boxes):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.box(x, y, x + 60, y + 10).__geo_interface__,
            "properties": {"class": name},
        }
        for name, x in boxes.items()
        for y in (20, 90)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def name_at(store, column):
    result = texseg.open_result(store, "a.png")
    return {each["number"]: each["name"] for each in result.classes}[int(result.labels[64, column])]


def test_edited_marks_are_noticed_and_touched_ones_are_not(cli, archive, store):
    marks = draw(archive.parent / "marks" / "a.geojson", water=20, forest=170)
    command = ["segment", archive, "-o", store, "--workers", 0]
    status, output = cli(*command, "--examples", marks.parent)
    assert status == 0 and "held out" in output and name_at(store, 40) == "water"
    os.utime(marks, (1, 1))
    assert "3 skipped: up to date" in cli(*command)[1]
    numbers = {each.name: each.number for each in texseg.load_model(store).classes}

    draw(marks, water=170, forest=20)
    status, output = cli(*command)
    assert status == 2 and "edited" in output and "--overwrite to replace 3" in output
    assert "3 done" in cli(*command, "--overwrite")[1] and name_at(store, 40) == "forest"
    assert {each.name: each.number for each in texseg.load_model(store).classes} == numbers

    marks.unlink(), marks.parent.rmdir()
    status, output = cli(*command)
    assert status == 0 and "stays as it was taught" in output


def test_a_new_class_leaves_the_others_their_numbers(archive):
    marks = draw(archive.parent / "marks" / "a.geojson", water=20, forest=170).parent
    first = texseg.fit(archive, examples=marks)
    draw(marks / "b.geojson", barren=170, **{" FOREST": 20})
    second = texseg.fit(archive, examples=marks, previous=first)
    assert [each[:2] for each in second.classes] == [(1, "forest"), (2, "water"), (3, "barren")]


def test_nothing_among_the_examples_or_the_truth_is_dropped_in_silence(cli, archive, store, save):
    marks = draw(archive.parent / "marks" / "a.geojson", water=20, forest=170, sky=900).parent
    draw(marks / "typo.geojson", water=20)
    (marks / "notes.xml").touch()
    save(marks / "b.png", np.zeros((128, 256), np.uint8))
    expected = (
        "typo.geojson is named like no image",
        "notes.xml is neither",
        "2 features outside every image (5, 6)",
    )
    output = cli(
        "fit", archive, "-o", store.with_suffix(".npz"), "--examples", marks, "--workers", 0
    )[1]
    assert all(each in output for each in (*expected, "b.png is empty"))
    output = cli(
        "segment", archive, "-o", store, "--truth", marks, "--method", "hmt", "--workers", 0
    )[1]
    assert all(each in output for each in expected)
    with pytest.warns(UserWarning, match="typo.geojson"):
        texseg.fit(archive, examples=marks)


def test_a_lone_file_is_for_all_images_unless_it_is_named_like_one(archive, store):
    layer = draw(archive.parent / "survey.geojson", left=20, right=170, sky=900)
    summary = texseg.segment_archive(archive, store, truth=layer, classes=2, workers=0)
    assert (
        texseg.open_catalog(store).CO.tolist() == [100] * 3
        and "outside every image" in summary.unused[0]
    )
    assert texseg.open_scores(store).by_class()["left"]["pixels"] == 3 * 1200
    texseg.segment_archive(archive, store, truth=layer.rename(layer.with_stem("b")), workers=0)
    assert texseg.open_catalog(store).CO.notna().tolist() == [False, True, False]


def test_a_named_legend_is_scored_by_its_names(cli, archive, store):
    truth = draw(archive.parent / "drawn" / "a.geojson", water=20, forest=170).parent
    command = [
        "segment",
        archive / "a.png",
        "-o",
        store,
        "--shared",
        "--classes",
        2,
        "--truth",
        truth,
    ]
    assert "paired by overlap: 100.0% right" in cli(*command)[1]
    left = int(texseg.open_result(store, "a.png").labels[64, 40])
    cli("classes", store, "--name", f"{left}=Forest", "--name", f"{3 - left}=Water")
    assert "CO" not in texseg.open_catalog(store)
    assert "paired by name: 0.0% right" in cli(*command)[1]
    assert texseg.open_catalog(store).CO["a.png"] == 0 and "F" not in texseg.open_catalog(store)
    scores = json.loads(cli("scores", store, "--json")[1])
    assert scores["kappa"] == -1 and scores["classes"]["Water"]["recall"] == 0
    assert "1,200" in cli("scores", store, "--image", "a.png")[1]
    assert texseg.evaluate(texseg.open_result(store, "a.png"), truth / "a.geojson")["CO"] == 0


def test_one_unnamed_legend_is_paired_with_the_truth_once(tmp_path, stripes, save, store):
    image, truth = stripes()
    for name, own in {"a": truth, "b": 3 - truth}.items():
        save(tmp_path / "in" / f"{name}.png", image), save(tmp_path / "truth" / f"{name}.png", own)
    summary = texseg.segment_archive(
        tmp_path / "in", store, shared=True, classes=2, truth=tmp_path / "truth", workers=0
    )
    assert summary.scores["CO"] > 97 and summary.confusion.accuracy == pytest.approx(0.5)


def test_a_volume_is_taught_and_scored_by_stacks_of_labels(tmp_path, stripes, store):
    import tifffile

    volume, truth = map(
        np.array,
        zip(*(stripes((1, 2)[:: 1 if z % 2 else -1], seed=z) for z in range(5)), strict=True),
    )
    marks = np.zeros_like(truth)
    marks[2, ::40] = truth[2, ::40]
    for name, array in {"volume": volume, "marks": marks, "truth": truth}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", array)
    files = {"examples": tmp_path / "marks.tif", "truth": tmp_path / "truth.tif"}
    summary = texseg.segment_archive(tmp_path / "volume.tif", store, workers=0, **files)
    assert summary.scores["CO"] > 97 and summary.confusion.counts.sum() == truth.size


def test_a_shapefile_in_a_bucket_teaches(bucket, archive):
    from pyogrio.raw import write

    shapes = shapely.to_wkb([shapely.box(20, 20, 90, 40), shapely.box(170, 20, 240, 40)])
    write(
        archive.parent / "a.shp",
        shapes,
        [np.array(["x", "y"], object)],
        ["class"],
        geometry_type="Polygon",
    )
    for part in archive.parent.glob("a.*"):
        Bucket.at(bucket).put(f"drawn/{part.name}", part.read_bytes())
    assert [each.name for each in texseg.fit(archive, examples=f"{bucket}/drawn").classes] == [
        "x",
        "y",
    ]


def test_real_polygons_teach_as_their_raster_does(data):
    case = data / "cases" / "marks" / "landsat"
    maps = [
        texseg.segment(case / "images" / "le7_1999.tif", examples=case / name, bands="1,2,3,4,5,6")
        for name in ("marks", "polygons.gpkg")
    ]
    assert texseg.evaluate(*(each.labels.values for each in maps))["CO"] > 92
    water = next(each for each in maps[1].classes if each["name"] == "water")
    pieces = np.bincount(label(maps[1].labels.values == water["number"]).ravel())[1:]
    assert water["pixels"] < 0.015 * maps[1].labels.size and pieces.max() > 300  # the river


def test_one_broken_image_does_not_stop_a_layer_from_teaching_the_others(archive, store):
    (archive / "broken.png").write_bytes(b"no image")
    layer = draw(archive.parent / "survey.geojson", left=20, right=170)
    summary = texseg.segment_archive(archive, store, examples=layer, workers=0)
    assert (
        summary.done == 3
        and list(summary.failed) == ["broken.png"]
        and "broken.png" in summary.unused[0]
    )


def test_georeferenced_arrays_are_taught_and_scored_in_their_place(tmp_path, stripes):
    import rasterio

    image, truth = stripes()
    for name, values, left in (("image", image, 5e5), ("truth", truth[:, 100:], 5e5 + 1000)):
        place = {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, left, 0, -10, 5e6)}
        with rasterio.open(
            tmp_path / f"{name}.tif", "w", "GTiff", values.shape[1], 128, 1, dtype="uint8", **place
        ) as out:
            out.write(values, 1)
    opened = texseg.open_image(tmp_path / "image.tif").image.compute()
    result = texseg.segment(opened, examples=tmp_path / "truth.tif")
    assert (result.labels.values == truth).mean() > 0.98
    for part in (result, result.labels, result.isel(x=slice(110, 150))):
        scores = texseg.evaluate(part, tmp_path / "truth.tif")
        assert scores["CO"] > 95 and scores["true_classes"] == 2
