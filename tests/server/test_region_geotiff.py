"""/region as a GeoTIFF, against gdal_translate."""

import io

import numpy as np
import pytest

from harness import CORPUS, serve
from tiffs import difference, noise
from warping import gdal, osr

gdal_array = pytest.importorskip("osgeo.gdal_array")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def server(folder):
    with serve(folder) as running:
        yield running


def describe(dataset):
    bands = [dataset.GetRasterBand(1 + index) for index in range(dataset.RasterCount)]
    return [(band.DataType, str(band.GetNoDataValue()), band.GetDescription(), band.GetScale() or 1,
             band.GetOffset() or 0, band.GetColorTable() and band.GetColorTable().GetColorEntry(1))
            for band in bands]


def assert_like_gdal_translate(server, path, window, level=0, tolerance=0):
    options = [f"OVERVIEW_LEVEL={level - 1}"] if level else []
    expected = gdal.Translate("", gdal.OpenEx(str(path), open_options=options), format="MEM",
                              srcWin=window)
    query = "format=tif&level=%d&x=%d&y=%d&width=%d&height=%d" % (level, *window)
    reply = server.get(f"/region/{path.name}?{query}")
    assert reply.status == 200, reply.body
    gdal.FileFromMemBuffer("/vsimem/region.tif", reply.body)
    got = gdal.Open("/vsimem/region.tif")
    assert got.GetGeoTransform() == pytest.approx(expected.GetGeoTransform(), rel=1e-12)
    assert describe(got)[:expected.RasterCount] == describe(gdal.Open(str(path)))
    values = got.ReadAsArray(band_list=range(1, expected.RasterCount + 1))
    assert difference(values, expected.ReadAsArray()) <= tolerance
    points = [[(p.GCPPixel, p.GCPLine, p.GCPX, p.GCPY) for p in d.GetGCPs()]
              for d in (got, expected)]
    assert points[0] == points[1]
    ours, theirs = (d.GetSpatialRef() or d.GetGCPSpatialRef() for d in (got, expected))
    assert ours.IsSame(theirs, ["CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS",
                                "IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES"])


NORTH_UP = 500000, 10, 0, 5000000, 0, -10
LAEA = "+proj=laea +lat_0=47.3 +lon_0=11.1 +x_0=500000 +y_0=5000000 +ellps=GRS80"


@pytest.mark.parametrize("kind, nodata, crs, transform, level", [
    ("uint16", 0, "EPSG:32632", NORTH_UP, 0), ("int16", -9999, LAEA, NORTH_UP, 1),
    ("float32", np.nan, "EPSG:4326", (10, 1e-3, 0, 50, 0, -2e-3), 0),
    ("uint32", 2**32 - 1, "EPSG:32632", (500000, 8, 6, 5000000, 6, -8), 1),
    ("float32", -3.4028234663852886e38, "EPSG:32632", (500000, 10, 0, 5000000, 0, 10), 0),
    ("uint8", None, "EPSG:32632", None, 0),
])
def test_a_geotiff_has_the_values_and_the_place(
        server, folder, kind, nodata, crs, transform, level):
    path = folder / f"{kind}-{crs[-4:]}.tif"
    source = gdal.GetDriverByName("GTiff").CreateCopy(
        str(path), gdal_array.OpenArray(noise((2, 71, 93), kind)))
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
    assert_like_gdal_translate(server, path, (-3, 5, 40, 80), level)


def test_the_lowest_double_stays_nodata(server, folder):
    lowest = np.finfo(np.float64).min
    source = gdal.GetDriverByName("GTiff").Create(str(folder / "d.tif"), 9, 9, 1, gdal.GDT_Float64)
    source.GetRasterBand(1).SetNoDataValue(lowest)
    source.GetRasterBand(1).WriteArray(np.where(np.eye(9), 5, lowest))
    del source
    (folder / "cut.tif").write_bytes(server.get("/region/d.tif?format=tif").body)
    cut = gdal.Open(str(folder / "cut.tif"))
    assert np.array_equal(cut.GetRasterBand(1).GetMaskBand().ReadAsArray(), 255 * np.eye(9))


def test_a_mask_beside_reals_becomes_alpha(server, folder):
    source = gdal.GetDriverByName("GTiff").Create(str(folder / "a.tif"), 9, 9, 1, gdal.GDT_Float32)
    source.CreateMaskBand(gdal.GMF_PER_DATASET)
    source.GetRasterBand(1).GetMaskBand().WriteArray(255 * np.eye(9))
    del source
    reply = server.get("/region/a.tif?format=npy")
    assert np.array_equal(np.load(io.BytesIO(reply.body))[..., 1], 255 * np.eye(9))


@pytest.mark.parametrize("pattern", ["geo/*.tif", "geo/*.jp2"])
def test_real_files(pattern):
    datasets = {path: gdal.Open(str(path)) for path in sorted(CORPUS.glob(pattern))}
    if not datasets:
        pytest.skip("LAMELLA_CORPUS has no geo folder")
    with serve(CORPUS / "geo") as server:
        for path, dataset in datasets.items():
            width, height = dataset.RasterXSize // 2, dataset.RasterYSize // 2
            if dataset.GetSpatialRef():
                print(path)
                window = width, height, min(width, 64), min(height, 64)
                assert_like_gdal_translate(server, path, window, tolerance=1)
