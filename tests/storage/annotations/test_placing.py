"""Every kind of file puts its classes on the same pixels."""

import json
import zipfile

import numpy as np
import pytest
import rasterio
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from pyogrio.raw import write
from rasterio.warp import transform_geom
from roifile import ROI_TYPE, ImagejRoi
from shapely import affinity

from texseg.errors import TexsegError
from texseg.read_settings import ReadSettings
from texseg.storage.annotations.drawing import Drawing, Feature
from texseg.storage.annotations.placing import left_over, placed
from texseg.storage.annotations.shapes import Shapes
from texseg.storage.readers import ImageInfo, Location, open_source
from texseg.storage.readers.finding import locate

SHAPES = [
    shapely.box(12, 8, 36, 24),
    shapely.LineString([(40.5, 30.5), (55.5, 30.5)]),
    shapely.Point(20.5, 12.5),
]
NAMES = ["Forêt", "road", "well"]
EXPECTED = np.full((40, 60), "", object)
EXPECTED[8:24, 12:36], EXPECTED[30, 40:56], EXPECTED[12, 20] = NAMES
UTM = "EPSG:32632"


@pytest.fixture
def scene(geotiff, noise):
    return geotiff("scene.tif", noise(1, 40, 60))


@pytest.fixture
def stack(tmp_path, noise):
    tifffile.imwrite(
        tmp_path / "stack.tif", noise(5, 40, 60), imagej=True, metadata={"axes": "ZYX"}
    )
    return tmp_path / "stack.tif"


def classes(file, image, class_field=None, **options):
    """The name or the number on each pixel, and the lines about what was of no use."""
    settings = ReadSettings(**options)
    with open_source(locate(image), 0, settings) as source:
        info = source.info
    with placed(locate(file), info, settings, class_field) as found:
        whole = slice(0, info.height), slice(0, info.width)
        values = np.array([found.read(at, *whole)[0].filled(0) for at in info.each_plane()])
    if found.classes:
        values = np.array(["", *(c.name or c.number for c in found.classes.values())], object)[
            values
        ]
    return values.reshape(*info.plane_shape, *info.shape), left_over(
        locate(file), [info], class_field
    )


def on_ground(shape, crs=UTM):
    moved = affinity.affine_transform(shape, [10, 0, 0, -10, 5e5, 5e6])
    return shapely.geometry.shape(transform_geom(UTM, crs, moved))


def layer(path, shapes, crs, **fields):
    columns = [
        np.array(values, object if isinstance(values[0], str) else None)
        for values in fields.values()
    ]
    write(path, shapely.to_wkb(shapes), columns, list(fields), geometry_type="Unknown", crs=crs)
    return path


def geojson(path, shapes, properties, encoding="utf-8", **more):
    features = [
        {"type": "Feature", "geometry": shape and shape.__geo_interface__ | more, "properties": own}
        for shape, own in zip(shapes, properties, strict=True)
    ]
    whole = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(whole, ensure_ascii=False), encoding)
    return path


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("name", ["a.gpkg", "a.fgb", "a.geojson"])
def test_polygons_lines_and_points_in_any_crs(tmp_path, scene, name, crs):
    file = layer(tmp_path / name, [on_ground(each, crs) for each in SHAPES], crs, CLASS=NAMES)
    found, unused = classes(file, scene)
    assert (found == EXPECTED).all() and not unused


def test_a_shapefile_is_read_with_its_companions_also_zipped(tmp_path, scene):
    shapes, fields = (
        shapely.to_wkb([on_ground(SHAPES[0], "EPSG:4326")]),
        [np.array(NAMES[:1], object)],
    )
    write(tmp_path / "a.shp", shapes, fields, ["class"], geometry_type="Polygon", crs="EPSG:4326")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for part in tmp_path.glob("a.*"):
            archive.write(part, f"layer/{part.name}")
    for name in ("a.shp", "all.zip"):
        assert (classes(tmp_path / name, scene)[0][8:24, 12:36] == NAMES[0]).all()
    before = locate(tmp_path / "a.shp").fingerprint
    (tmp_path / "a.dbf").write_bytes((tmp_path / "a.dbf").read_bytes() + b" ")
    assert locate(tmp_path / "a.shp").fingerprint != before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_qupath_counts_pixels_even_on_a_map(tmp_path, scene, encoding):
    properties = [
        {"objectType": "annotation", "classification": {"name": n, "color": [1, 2, 3]}}
        for n in NAMES
    ]
    file = geojson(tmp_path / "a.geojson", SHAPES, properties, encoding)
    assert (classes(file, scene)[0] == EXPECTED).all()
    assert (classes(file, scene, crop="10,5,0,0")[0] == EXPECTED[5:, 10:]).all()


def test_qgis_draws_a_plain_picture_below_the_axis(tmp_path, stack):
    flipped = [affinity.scale(each, 1, -1, origin=(0, 0)) for each in SHAPES]
    file = layer(tmp_path / "a.gpkg", flipped, "EPSG:3857", **{"class": NAMES})
    assert (classes(file, stack, planes="z=2")[0] == EXPECTED).all()
    with pytest.raises(TexsegError, match=r"a\.gpkg does not say which plane"):
        classes(file, stack)


@pytest.mark.parametrize(("more", "plane"), [({}, 0), ({"plane": {"c": -1, "z": 3, "t": 0}}, 3)])
def test_qupaths_planes(tmp_path, stack, more, plane):
    properties = [{"classification": {"name": name, "colorRGB": -1}} for name in NAMES]
    file = geojson(tmp_path / "a.geojson", SHAPES, properties, **more)
    found, _ = classes(file, stack)
    assert (found[plane] == EXPECTED).all() and (np.delete(found, plane, axis=0) == "").all()
    found, unused = classes(file, stack, planes="z=1:3")
    assert (found == "").all() and "3 features outside" in unused[0]


def test_imagejs_rois(tmp_path, stack):
    rois = {
        "Forêt-1": ImagejRoi(roitype=ROI_TYPE.RECT, left=12, top=8, right=36, bottom=24),
        "road": ImagejRoi(roitype=ROI_TYPE.LINE, x1=40, y1=30, x2=55, y2=30),
        "well": ImagejRoi.frompoints([[20, 12]], name="well"),
        "0001-0002": ImagejRoi(roitype=ROI_TYPE.OVAL, left=0, top=0, right=6, bottom=6),
    }
    rois["well"].roitype = ROI_TYPE.POINT
    with zipfile.ZipFile(tmp_path / "RoiSet.zip", "w") as archive:
        for name, roi in rois.items():
            roi.position = 3
            archive.writestr(f"{name}.roi", roi.tobytes())
        archive.writestr("torn.roi", b"Iout")
    found, unused = classes(tmp_path / "RoiSet.zip", stack)
    assert (found[2] == EXPECTED).all() and (found[[0, 1, 3, 4]] == "").all()
    assert (
        "no readable shape (torn)" in unused[0]
        and "no class in the field 'name' (0001-0002)" in unused[1]
    )


def test_spellings_are_one_class_and_every_lost_feature_is_named(tmp_path, scene):
    boxes = [on_ground(shapely.box(x, 0, x + 5, 5)) for x in (0, 10, 20, 30, 100)]
    values = ["Water", " water ", "Water", None, "Water", "Water"]
    file = geojson(tmp_path / "a.geojson", [*boxes, None], [{"Class": each} for each in values])
    found, unused = classes(file, scene)
    assert set(found[:5, [0, 10, 20]].flat) == {"Water"} and found[0, 30] == ""
    assert [line.rpartition(" ")[2] for line in unused] == ["(6)", "(4)", "(5)"]


def test_an_unclear_class_field_lists_the_fields(tmp_path, scene):
    file = layer(
        tmp_path / "a.gpkg", list(map(on_ground, SHAPES)), UTM, cover=NAMES, depth=[7, 8, 9]
    )
    for field in (None, "kind"):
        with pytest.raises(TexsegError, match=r"a\.gpkg has no field.*one of cover, depth"):
            classes(file, scene, field)
    assert (classes(file, scene, "COVER")[0] == EXPECTED).all()
    assert classes(file, scene, "depth")[0][8, 12] == 7


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.zip", "a.shp", "a.fgb"])
def test_a_broken_file_is_blamed_and_not_its_image(tmp_path, scene, name):
    (tmp_path / name).write_bytes(b'{"type": "Feat')
    with pytest.raises(TexsegError, match=f"^{tmp_path / name} "):
        classes(tmp_path / name, scene)


def test_a_raster_is_placed_by_its_georeferencing(scene, geotiff):
    marks = np.random.default_rng(0).integers(1, 4, (1, 40, 60), np.uint8)
    shifted = geotiff(
        "marks.tif", marks, transform=rasterio.Affine(10, 0, 5e5 + 70, 0, -10, 5e6 + 30)
    )
    found, unused = classes(shifted, scene)
    assert (
        (found[:37, 7:] == marks[0, 3:, :53]).all()
        and not found[37:].any()
        and not found[:, :7].any()
    )
    assert f"{40 * 60 - 37 * 53} marked pixels outside" in unused[0]


def test_a_stack_of_labels_follows_the_chosen_planes(tmp_path, stack):
    marks = np.random.default_rng(0).integers(0, 4, (5, 40, 60), np.uint8)
    tifffile.imwrite(tmp_path / "marks.tif", marks)
    assert (classes(tmp_path / "marks.tif", stack)[0] == marks).all()
    assert (classes(tmp_path / "marks.tif", stack, planes="z=1::2")[0] == marks[1::2]).all()
    tifffile.imwrite(tmp_path / "short.tif", marks[:2], photometric="minisblack")
    with pytest.raises(TexsegError, match=r"short\.tif has 2 planes, but its image has 5"):
        classes(tmp_path / "short.tif", stack)


@given(st.integers(0, 10**6))
def test_each_feature_marks_a_pixel_whatever_the_window(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 40, (4, 2)).round(rng.integers(0, 3)).clip(1, 39)
    shape = [
        shapely.LineString(points),
        shapely.Polygon(points),
        shapely.Point(points[0]).buffer(0.01),
    ][seed % 3]
    drawing = Drawing(Location("a"), [Feature("1", shape, {}, {})], program="ImageJ")
    shapes, codes = Shapes.of(drawing, ImageInfo(40, 40, ("1",), "uint8")), np.ones(1, int)
    whole = shapes.paint(codes, (), slice(0, 40), slice(0, 40))
    rows, columns = (slice(int(start), 40) for start in rng.integers(0, 39, 2))
    assert whole.any() and (shapes.paint(codes, (), rows, columns) == whole[rows, columns]).all()


def test_a_layer_of_the_whole_world_serves_a_scene_across_the_antimeridian(
    tmp_path, geotiff, noise
):
    place = {"crs": "EPSG:32601", "transform": rasterio.Affine(1000, 0, 1.4e5, 0, -1000, 4e4)}
    scene = geotiff("a.tif", noise(1, 40, 60), **place)
    shapes = [
        shapely.box(179, -1, 180, 1),
        shapely.box(-180, -1, -179, 1),
        shapely.box(-88, 0, -87, 1),
    ]
    found, unused = classes(
        layer(tmp_path / "a.gpkg", shapes, "EPSG:4326", **{"class": NAMES}), scene
    )
    assert found[20, [5, 55]].tolist() == NAMES[:2] and "1 feature outside" in unused[0]
