import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp as Color

from aerialscan import find_cars
from aerialscan.errors import SceneError
from aerialscan.inference.model import Model
from tests.imagery.reading import as_read, opened, rgba_of
from tests.support import agreement, assert_same_cars, layer, picture, run


def test_a_grey_scene_has_cars_without_colour(tmp_path, cars_of_town):
    grey = picture().holding([picture().pixels.mean(0).astype(np.uint8)])
    cars = find_cars(grey.save(tmp_path / "a.tif"))
    assert agreement(cars, cars_of_town).f1 > 0.9
    assert cars[["hue", "saturation", "value", "color", "rgb"]].isna().all(axis=None)


def test_bands_names_the_picture_among_many(tmp_path, cars_of_town):
    red, green, blue = picture().pixels
    path = (
        picture()
        .holding([red // 2, blue, green, green // 2, red])
        .save(tmp_path / "a.tif", photometric="minisblack")
    )
    assert "--bands" in run("cars", path, status=1).stderr
    assert_same_cars(find_cars(path, bands=(5, 3, 2)), cars_of_town)


@pytest.mark.parametrize("pixel_m", [0.15, 0.3, 0.41, 0.6])
def test_infrared_tagged_as_alpha_changes_no_pixel(tmp_path, pixel_m):
    infrared = np.random.default_rng(0).integers(0, 256, picture().pixels.shape[1:], np.uint8)
    tags = {"colorinterp": (Color.red, Color.green, Color.blue, Color.alpha)}
    four = picture().holding([*picture().pixels, infrared]).save(tmp_path / "four.tif", tags)
    np.testing.assert_allclose(
        as_read(four, pixel_m), as_read(picture().save(tmp_path / "three.tif"), pixel_m), atol=2
    )


@pytest.mark.parametrize("pixel_m", [0.02, 0.037, 0.11])
@pytest.mark.parametrize("palette", [False, True])
def test_shrinking_averages(tmp_path, pixel_m, palette):
    stripes = np.tile(np.array([40, 200], np.uint8), (1, 200, 100))
    scene = picture().holding(stripes)
    path = scene.save(tmp_path / "a.tif", transform=scene.transform @ rasterio.Affine.scale(pixel_m / 0.15))
    if palette:
        with rasterio.open(path, "r+") as file:
            file.write_colormap(1, {value: (240 - value,) * 3 for value in (40, 200)})
    inner = as_read(path, 0.25)[3:-3, 3:-3, 0].astype(int)
    assert np.abs(inner - 120).max() < 16


def test_one_stretch_serves_the_whole_scene(tmp_path):
    pixels = np.tile(picture().pixels.astype(np.uint16) * 8, 3)
    pixels[:, 100:, :1900] //= 4
    rgba = as_read(picture().holding(pixels).save(tmp_path / "a.tif"))
    assert np.array_equal(rgba[:100, :960], rgba[:100, 1920:])


def test_a_white_roof_is_no_collar_and_no_nodata(tmp_path):
    pixels = picture().pixels.copy()
    pixels[:, 200:400, :200] = pixels[:, 100:200, 500:700] = 255
    for nodata in (None, 255):
        assert as_read(picture().holding(pixels).save(tmp_path / "a.tif", nodata=nodata))[..., 3].all()


@pytest.mark.parametrize(("value", "nodata"), [(0, None), (255, None), (0, 0)])
def test_empty_ground_is_neither_scanned_nor_covered(tmp_path, monkeypatch, value, nodata):
    pixels = np.full((3, 720, 7000), value, np.uint8)
    pixels[..., :960] = picture().pixels
    widths, infer = [], Model.run
    monkeypatch.setattr(Model, "run", lambda self, rgba: widths.append(rgba.shape[1]) or infer(self, rgba))
    run("cars", picture().holding(pixels).save(tmp_path / "a.tif", nodata=nodata, tiled=True))
    assert sum(width > 128 for width in widths) == 1  # Loading a model tries it on a few pixels.
    assert (layer(tmp_path / "a.gpkg", "coverage").union_all() ^ picture().outline).area < 100


@pytest.mark.parametrize("kind", ["nodata", "alpha", "mask"])
def test_black_specks_are_imagery_and_a_thin_strip_at_the_border_is_not(kind, tmp_path):
    scene = picture().crop(0, 0, 200, 100)
    pixels = scene.pixels.clip(1, None)
    pixels[:, 50:53, 100:104] = pixels[:, :, :2] = 0
    valid, path = pixels.any(0), tmp_path / "a.tif"
    if kind == "alpha":
        scene.holding([*pixels, valid * np.uint8(255)]).save(path, photometric="rgb", alpha="yes")
    else:
        scene.holding(pixels).save(path, nodata=0 if kind == "nodata" else None)
    if kind == "mask":
        with rasterio.open(path, "r+") as file:
            file.write_mask(valid)
    alpha = as_read(path)[..., 3]
    assert alpha[:, 2:].all()
    assert not alpha[:, :2].any()


@pytest.mark.parametrize("value", [0, 255])
def test_a_thin_collar_is_found(value, tmp_path):
    alpha = as_read(picture().padded(10, value).save(tmp_path / "a.tif"))[..., 3]
    assert alpha[20:-20, 20:-20].all()
    assert not any(side.any() for side in (alpha[:10], alpha[-10:], alpha[:, :10], alpha[:, -10:]))


@pytest.mark.parametrize(
    ("dtype", "top", "fill"),
    [
        ("float32", 1, -9999),
        ("float32", 1, -1),
        ("float32", 1, -3.4028235e38),
        ("float32", 1, 1e20),
        ("float32", 255, -9999),
        ("float64", 1, -1.7976931348623157e308),
        ("float32", 1, np.inf),
        ("int16", 10_000, -999),
        ("int16", 2040, -32768),
        ("int16", 2040, 32767),
        ("uint16", 2040, 65535),
        ("uint16", 2040, 9999),
    ],
)
@pytest.mark.parametrize("where", [np.s_[:, :8], np.s_[200:300, 300:400]])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_undeclared_fill_is_no_imagery(tmp_path, dtype, top, fill, where):
    pixels = (picture().pixels * (top / 255)).astype(dtype)
    expected = as_read(picture().holding(pixels).save(tmp_path / "clean.tif"))
    pixels[:, *where] = fill
    expected[where] = 0
    rgba = as_read(picture().holding(pixels).save(tmp_path / "a.tif"))
    np.testing.assert_array_equal(rgba[..., 3], expected[..., 3])
    np.testing.assert_allclose(rgba, expected, atol=4)


@pytest.mark.parametrize(
    ("dtype", "value"), [("uint8", 0), ("uint8", 255), ("uint16", 0), ("float32", -9999)]
)
@pytest.mark.parametrize("side_px", [20, 300])
def test_a_blank_scene_has_no_imagery(tmp_path, dtype, value, side_px):
    assert not as_read(
        picture().holding(np.full((3, side_px, side_px), value, dtype)).save(tmp_path / "a.tif")
    ).any()


@pytest.mark.parametrize(("level", "noise"), [(9000, 300), (300, 6), (300, 50)])
def test_cloud_or_water_in_the_same_file_hardly_changes_the_town(tmp_path, level, noise):
    town = picture().pixels.astype(np.uint16) * 8
    flat = np.random.default_rng(0).normal(level, noise, (3, 720, 1500)).astype(np.uint16)
    both = as_read(picture().holding(np.dstack([town, flat])).save(tmp_path / "both.tif"))
    alone = as_read(picture().holding(town).save(tmp_path / "town.tif"))
    assert np.abs(both[:, :960] - alone.astype(int)).mean() < 8


@pytest.mark.parametrize(("noise", "swell"), [(6, 0), (40, 0), (20, 40)])
def test_the_noise_of_water_is_not_stretched_into_things(tmp_path, noise, swell):
    sea = np.random.default_rng(0).normal(300, noise, (3, 500, 500)) + swell * np.sin(np.arange(500) / 10)
    path = picture().holding(sea.astype(np.uint16)).save(tmp_path / "a.tif")
    assert as_read(path)[..., :3].std() < 20
    assert find_cars(path).empty


def described(path, names):
    red, green, blue = picture().crop(0, 0, 99, 99).pixels
    bands = [{"R": red, "G": green, "B": blue}.get(role, green // 2) for role in names.values()]
    return picture().holding(bands).save(path, {"descriptions": list(names)}, photometric="minisblack")


@pytest.mark.parametrize(
    "names",
    [
        {"Blue-475": "B", "Green-560": "G", "Red-668": "R", "NIR-842": ""},
        {"Coastal Blue": "", "blue": "B", "green": "G", "RedEdge": "", "Red edge": "", "red": "R"},
        {"B2 (blue)": "B", "B3 (green)": "G", "B4 (red)": "R", "B8 (near infra-red)": ""},
        {"Blue-444": "", "Blue-475": "B", "Green-531": "", "Green-560": "G", "Red-668": "R"},
        {"842 nm": "", "665 nm": "R", "560 nm": "G", "490 nm": "B"},
        {"B": "B", "G": "G", "R": "R"},
        {"Blau": "B", "Grün": "G", "Rot": "R"},
        {"B1": "R", "B2": "G", "B3": "B"},
        {"Band 1": "R", "Band 2": "G", "Band 3": "B", "NIR": ""},
        {"ortho_red_hill_1": "R", "ortho_red_hill_2": "G", "ortho_red_hill_3": "B"},
    ],
    ids=", ".join,
)
def test_bands_are_known_by_their_names(tmp_path, names):
    expected = rgba_of(picture().crop(0, 0, 99, 99).pixels)
    np.testing.assert_array_equal(as_read(described(tmp_path / "a.tif", names)), expected)


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        (("NIR", "Red", "Green"), "2,3,3"),
        (("Green-560", "Red-650", "RedEdge-730", "NIR-860"), "2,1,1"),
        (("Infrared", "Band 2", "Band 3", "Band 4"), "2,3,4"),
    ],
)
def test_false_colours_are_refused_with_the_bands_to_try(tmp_path, names, advice):
    path = described(tmp_path / "a.tif", dict.fromkeys(names, ""))
    with pytest.raises(SceneError, match=f"--bands {advice}"):
        opened(path)
    assert as_read(path, bands=tuple(map(int, advice.split(","))))[..., 3].all()


@pytest.mark.parametrize("pixel_m", [0.15, 0.3])
@pytest.mark.parametrize("kind", ["for the dataset", "for each band"])
def test_a_nodata_colour_holds(tmp_path, kind, pixel_m):
    pixels = picture().crop(0, 0, 300, 100).pixels.copy()
    pixels[:, :, :100] = np.reshape((255, 0, 255), (3, 1, 1))
    path = picture().holding(pixels).save(tmp_path / "a.tif")
    if kind == "for the dataset":
        with rasterio.open(path, "r+") as file:
            file.update_tags(NODATA_VALUES="255 0 255")
    else:
        bands = (
            f'<PAMRasterBand band="{n}"><NoDataValue>{n % 2 * 255}</NoDataValue></PAMRasterBand>'
            for n in (1, 2, 3)
        )
        (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")
    alpha = as_read(path, pixel_m)[..., 3]
    assert not alpha[:, : alpha.shape[1] // 3].any()
    assert alpha[:, alpha.shape[1] // 3 :].all()
