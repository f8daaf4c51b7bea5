"""Changes that a run must notice, and inputs that must not stop it or pass in silence."""

import json
import os
import shutil
from functools import partial

import numpy as np
import pytest
import rasterio
import xarray as xr

import texseg
from texseg import TexsegError

rerun = partial(texseg.segment_archive, workers=0)
run = partial(rerun, method="hmt")


def vrt(path, source):
    path.write_text(
        '<VRTDataset rasterXSize="256" rasterYSize="128"><VRTRasterBand dataType="Byte" band="1">'
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    os.utime(path, (0, 0))
    return path


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.tif", "a.tif"),
        ("a.nc", 'NETCDF:"a.nc":v'),
        ("a.nc", "NETCDF:{folder}/a.nc:v"),
        ("a.tif", "GTIFF_DIR:1:{folder}/a.tif"),
        ("a.tif", "vrt://{folder}/a.tif?bands=1"),
        ("a.zip", "/vsizip/{folder}/a.zip/a.tif"),
    ],
)
def test_a_change_below_nested_vrts_is_noticed(name, source, stripes, save, tmp_path, store):
    folder = tmp_path / "deep"

    def write(kinds, modified):
        pixels = stripes(kinds)[0]
        save(folder / "a.tif", pixels)
        xr.DataArray(pixels, name="v").to_netcdf(folder / "a.nc")
        shutil.make_archive(folder / "a", "zip", folder, "a.tif")
        os.utime(folder / name, (modified, modified))

    write((1, 2), 1)
    vrt(folder / "inner.vrt", source.format(folder=folder))
    outer = vrt(tmp_path / "outer.vrt", "deep/inner.vrt")
    assert run(outer, store).done == 1 and not rerun(outer, store).planned
    write((1,), 2)
    assert rerun(outer, store).planned == {"outer.vrt": "changed"}
    assert texseg.open_catalog(store).classes.tolist() == [1]


def test_the_sidecar_of_a_vrts_source_counts(stripes, save, tmp_path, store):
    path = save(tmp_path / "a.tif", stripes()[0])
    run(outer := vrt(tmp_path / "outer.vrt", "a.tif"), store)
    with rasterio.open(path) as file:
        file.stats()  # writes a.tif.aux.xml
    assert rerun(outer, store, dry_run=True).planned == {"outer.vrt": "changed"}


def test_a_vrt_or_a_link_that_leads_to_itself_fails_alone(archive, store):
    vrt(archive / "round.vrt", "round.vrt")
    for name in ("loop.png", "loop"):
        (archive / name).symlink_to(name)
    (archive / "sub/up").symlink_to("..")
    summary = run(archive, store)
    assert summary.done == 3 and set(summary.failed) == {"loop.png", "round.vrt"}


@pytest.mark.parametrize("copy", [shutil.copy2, shutil.copy])
@pytest.mark.parametrize("has_digest", [True, False], ids=["digest", "format 1"])
def test_a_move_tells_files_of_one_size_apart(copy, has_digest, stripes, save, tmp_path, store):
    for name in "ab":
        save(tmp_path / "old" / f"{name}.bmp", stripes()[0])
    run(tmp_path / "old", store)
    if not has_digest:
        entry = json.loads((path := next(store.glob("catalog/*"))).read_text())
        for row in entry["rows"]:
            row[entry["columns"].index("content")] = None
        path.write_text(json.dumps(entry))
    save(tmp_path / "old/b.bmp", stripes((3, 4))[0])
    new = shutil.copytree(tmp_path / "old", tmp_path / "new", copy_function=copy)
    assert rerun(new, store, moved_from=tmp_path / "old", dry_run=True).planned == {
        "b.bmp": "changed"
    }


def test_a_mask_that_changed_with_the_move_is_applied(archive, store, save, tmp_path):
    inside = np.full((128, 256), 255, np.uint8)
    run(archive, store, mask=save(tmp_path / "mask.bmp", inside))
    moved = shutil.copytree(archive, tmp_path / "moved", copy_function=shutil.copy)
    assert not rerun(moved, store, moved_from=archive, dry_run=True).planned
    inside[:, :50] = 0
    save(tmp_path / "mask.bmp", inside, modified=5)
    assert rerun(moved, store, moved_from=archive).done == 3
    assert np.array_equal(texseg.open_result(store, "a.png").labels > 0, inside > 0)


def test_exports_and_repairs_follow_a_move(archive, store, tmp_path):
    run(archive, store, pixels=False)
    moved = shutil.copytree(archive, tmp_path / "moved", copy_function=shutil.copy)
    shutil.rmtree(archive)
    assert not rerun(moved, store, moved_from=archive).planned
    assert len(texseg.export(store, tmp_path / "out", "png").files) == 6
    shutil.rmtree(store / "catalog")
    texseg.check(store, repair=True)
    assert rerun(moved, store).skipped == {"up to date": 3}


def test_scores_go_with_their_truth(archive, store):
    run(archive, store, truth=archive.parent / "truth")
    (archive.parent / "truth/b.png").unlink()
    assert rerun(archive, store).planned == {"b.png": "to score"}
    assert texseg.open_catalog(store).CO.isna().tolist() == [False, True, False]
    assert not texseg.open_result(store, "b.png").scores and not rerun(archive, store).planned
    rerun(archive, store, truth=None)
    assert "CO" not in texseg.open_catalog(store)


def test_an_emptied_input_fails_and_its_failures_are_kept(cli, archive, store, tmp_path, contents):
    (archive / "sub/bad.png").write_text("spoilt")
    run(archive, store)
    before = contents(store)
    for inputs in ([archive], [archive, archive.parent / "truth"]):
        archive.rename(tmp_path / "away")
        archive.mkdir()
        status, output = cli("segment", *inputs, "-o", store)
        assert status == 1 and "mount it" in output and contents(store) == before
        (tmp_path / "away").rename(archive)
    shutil.rmtree(archive / "sub")
    (archive / "sub").mkdir()  # a share within the input
    rerun(archive, store)
    assert texseg.open_catalog(store).status["sub/bad.png"] == "failed"


@pytest.mark.parametrize("edited", ["store", "file"])
def test_a_renamed_class_is_kept_by_runs_that_name_the_model(
    edited, cli, archive, store, stripes, save, tmp_path
):
    texseg.fit(archive, method="hmt").save(file := tmp_path / "m.npz")
    rerun(archive, store, model=file)
    for number, name in enumerate(["water", "lake"]):
        assert cli("classes", store if edited == "store" else file, "--name", f"1={name}")[0] == 0
        save(archive / f"new{number}.png", stripes()[0])
        assert rerun(archive, store, model=file).planned == {f"new{number}.png": "new"}
        for image in ("a.png", f"new{number}.png"):
            assert texseg.open_result(store, image).classes[0]["name"] == name
    assert len(list(store.glob("models/*"))) == 1


def test_names_edited_in_both_places_need_overwrite(archive, store):
    model = texseg.fit(archive, method="hmt")
    rerun(archive, store, model=model)
    texseg.edit_classes(store, names={1: "water"})
    with pytest.raises(TexsegError, match="--overwrite"):
        rerun(archive, store, model=model.rename({2: "sand"}))
    assert not rerun(archive, store, model=model.rename({2: "sand"}), overwrite=True).planned
    assert [each.name for each in texseg.load_model(store).classes[:2]] == ["class 1", "sand"]
