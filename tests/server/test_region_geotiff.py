"""/region as a GeoTIFF, against gdal_translate."""

import io

import numpy as np
import pytest

from harness import CORPUS, serve
from tiffs import difference, noise
from warping import gdal, osr

gdal_array = pytest.importorskip("osgeo.gdal_array")


def fetch_geotiff(server, name, query, folder):
    reply = server.get(f"/region/{name}?format=tif&{query}")
    assert reply.status == 200, reply.body
    (folder / "region.tiff").write_bytes(reply.body)
    return gdal.Open(str(folder / "region.tiff"))


def describe(dataset):
    bands = [dataset.GetRasterBand(1 + index) for index in range(dataset.RasterCount)]
    return [(band.DataType, str(band.GetNoDataValue()), band.GetDescription(), band.GetScale() or 1,
             band.GetOffset() or 0, band.GetColorTable() and band.GetColorTable().GetColorEntry(1))
            for band in bands]


def assert_like_gdal_translate(path, window, folder, level=0, tolerance=0):
    options = [f"OVERVIEW_LEVEL={level - 1}"] if level else []
    expected = gdal.Translate("", gdal.OpenEx(str(path), open_options=options), format="MEM",
                              srcWin=window)
    with serve(path) as server:
        query = "level=%d&x=%d&y=%d&width=%d&height=%d" % (level, *window)
        got = fetch_geotiff(server, path.name, query, folder)
    assert got.GetGeoTransform() == pytest.approx(expected.GetGeoTransform(), rel=1e-12)
    assert describe(got)[:expected.RasterCount] == describe(expected)
    values = got.ReadAsArray(band_list=range(1, expected.RasterCount + 1))
    assert difference(values, expected.ReadAsArray()) <= tolerance
    points = [[(p.GCPPixel, p.GCPLine, p.GCPX, p.GCPY) for p in d.GetGCPs()] for d in (got, expected)]
    assert points[0] == points[1]
    ours, theirs = (d.GetSpatialRef() or d.GetGCPSpatialRef() for d in (got, expected))
    assert ours.IsSame(theirs, ["CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS",
                                "IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES"])
    return got


NORTH_UP = 500000, 10, 0, 5000000, 0, -10
LAEA = "+proj=laea +lat_0=47.3 +lon_0=11.1 +x_0=500000 +y_0=5000000 +ellps=GRS80"


@pytest.mark.parametrize("kind, nodata, crs, transform, level", [
    ("uint16", 0, "EPSG:32632", NORTH_UP, 0), ("int16", -9999, LAEA, NORTH_UP, 1),
    ("float32", np.nan, "EPSG:4326", (10, 1e-3, 0, 50, 0, -2e-3), 0),
    ("uint32", 2**32 - 1, "EPSG:32632", (500000, 8, 6, 5000000, 6, -8), 1),
    ("float32", -3.4028234663852886e38, "EPSG:32632", (500000, 10, 0, 5000000, 0, 10), 0),
    ("uint8", None, "EPSG:32632", None, 0),
])
def test_a_geotiff_has_the_values_and_the_place(tmp_path, kind, nodata, crs, transform, level):
    source = gdal.GetDriverByName("GTiff").CreateCopy(
        str(tmp_path / "a.tif"), gdal_array.OpenArray(noise((2, 71, 93), kind)))
    system = osr.SpatialReference()
    system.SetFromUserInput(crs)
    if transform:
        source.SetGeoTransform(transform)
        source.SetSpatialRef(system)
    else:
        source.SetGCPs([gdal.GCP(5e5 + 10 * x + x * y / 9, 5e6 - 10 * y, 0, x, y)
                        for x in (0, 40, 93) for y in (0, 30, 71)], system.ExportToWkt())
    for band in (source.GetRasterBand(1), source.GetRasterBand(2)):
        band.SetDescription(f"<é & {band.GetBand()}>")
        band.SetScale(1e-4)
        band.SetOffset(-0.1)
        if nodata is not None:
            band.SetNoDataValue(nodata)
    source.BuildOverviews("NEAREST", [2])
    del band, source
    assert_like_gdal_translate(tmp_path / "a.tif", (-3, 5, 40, 80), tmp_path, level)


def test_a_mask_beside_reals_becomes_alpha(tmp_path):
    source = gdal.GetDriverByName("GTiff").Create(str(tmp_path / "a.tif"), 9, 9, 1, gdal.GDT_Float32)
    source.CreateMaskBand(gdal.GMF_PER_DATASET)
    source.GetRasterBand(1).GetMaskBand().WriteArray(255 * np.eye(9))
    del source
    with serve(tmp_path) as server:
        reply = server.get("/region/a.tif?format=npy")
    assert np.array_equal(np.load(io.BytesIO(reply.body))[..., 1], 255 * np.eye(9))


def test_real_geotiffs_and_jp2s(tmp_path):
    paths = [path for path in sorted(CORPUS.glob("geo/*")) if path.suffix in (".tif", ".jp2")]
    if not paths:
        pytest.skip("LAMELLA_CORPUS has no geo folder")
    for path in paths:
        dataset = gdal.Open(str(path))
        if dataset.GetSpatialRef():
            width, height = dataset.RasterXSize, dataset.RasterYSize
            window = width // 2, height // 2, min(width // 2, 64), min(height // 2, 64)
            print(path)
            assert_like_gdal_translate(path, window, tmp_path, tolerance=1)
