"""The IIIF Image API 3.0. Tests bear the feature names of its compliance document, or a section."""

import json

import numpy as np
import pytest
from PIL import Image

import images
from harness import assert_error, serve
from tiffs import assemble, page

PIXELS = images.pattern(300, 200) // 2
BASE = "/iiif/3/a%2Fb%20c%5B1%5D%25.tif"
CONTEXT = "http://iiif.io/api/image/3/context.json"
ORIGIN = "https://viewer.example"
MAX_AREA = 1_000_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "a/1/2/3").mkdir(parents=True)
    for name in ("a/b c[1]%.tif", "a/1/2/3/4.tif"):
        assemble(folder / name, page(PIXELS, 64))
    assemble(folder / "wide.tif", page(images.pattern(2300, 40), 64))
    assemble(folder / "large.tif", page(np.zeros((999, 1501), np.uint8), 256))
    with serve(folder, "--cors-origins", ORIGIN, "--region-pixels", MAX_AREA) as running:
        yield running


@pytest.fixture
def get(server):
    def get(region="full", size="max", rotation="0", name="default.png", base=BASE):
        return server.get(f"{base}/{region}/{size}/{rotation}/{name}")
    return get


def information(server, base=BASE):
    return json.loads(server.get(base + "/info.json").body)


def assert_scaled(reply, size, source=PIXELS):
    assert reply.picture().size == size
    method = Image.BOX if size[0] <= source.shape[1] else Image.BILINEAR
    expected = np.asarray(Image.fromarray(source).resize(size, method))
    assert np.abs(reply.pixels().astype(int) - expected).mean() < 1.5


def test_region_full(get):
    assert np.array_equal(get().pixels(), PIXELS)


def test_regionSquare(get):
    assert np.array_equal(get("square").pixels(), PIXELS[:, 50:250])


def test_regionByPx(get):
    assert np.array_equal(get("125,15,120,140").pixels(), PIXELS[15:155, 125:245])


def test_regionByPct(get):
    assert np.array_equal(get("pct:41.6,7.5,40,70").pixels(), PIXELS[15:155, 125:245])


@pytest.mark.parametrize("region", ["125,15,200,200", "pct:41.6,7.5,66.6,100",
                                    "125,15,99999999999,99999999999"])
def test_4_1_a_region_is_cropped_at_the_edge(get, region):
    assert np.array_equal(get(region).pixels(), PIXELS[15:, 125:])


@pytest.mark.parametrize("region", [
    "0,0,0,10", "0,0,10,0", "300,0,1,1", "0,200,1,1", "pct:100,0,5,5", "pct:0,0,0,5", "-1,0,5,5",
    "1.5,0,5,5", "0,0,5", "0,0,5,5,5", "pct:1e1,0,5,5", "pct:+1,0,5,5", "0x1,0,5,5", "all", "",
    "4294967296,0,5,5",
])
def test_4_1_an_empty_or_malformed_region_is_400(get, region):
    assert_error(get(region), 400, "region")


def test_sizeByW(get):
    assert_scaled(get(size="150,"), (150, 100))
    assert_scaled(get(size="101,"), (101, 67))


def test_sizeByH(get):
    assert_scaled(get(size=",150"), (225, 150))


def test_sizeByPct(get):
    assert_scaled(get(size="pct:50"), (150, 100))
    assert_scaled(get(size="pct:12.5"), (38, 25))


def test_sizeByWh(get):
    assert_scaled(get(size="225,100"), (225, 100))


def test_sizeByConfinedWh(get):
    assert_scaled(get(size="!225,100"), (150, 100))
    assert_scaled(get(size="!90,100"), (90, 60))
    assert_scaled(get(size="!900,900"), (300, 200))


@pytest.mark.parametrize("size, expected", [
    ("^360,", (360, 240)), ("%5E,240", (360, 240)), ("^pct:120", (360, 240)),
    ("^360,360", (360, 360)), ("^!360,360", (360, 240)), ("^150,", (150, 100)),
])
def test_sizeUpscaling(get, size, expected):
    assert_scaled(get(size=size), expected)


@pytest.mark.parametrize("size", [
    "301,", ",201", "pct:100.1", "300,201", "0,", ",0", "0,5", "pct:0", "pct:0.01", "!0,0", "full",
    ",", "10", "1.5,", "-5,", "!10,", "^^max", "^1001,1000", "^65501,1", "^pct:1" + "0" * 400,
])
def test_4_2_a_size_too_large_too_small_or_malformed_is_400(get, size):
    assert_error(get(size=size), 400, "size")


def test_size_max_keeps_within_the_limits(server, get):
    assert information(server)["maxArea"] == MAX_AREA
    for base, size, shape in ((BASE, "^max", 1.5), ("/iiif/3/large.tif", "max", 1501 / 999),
                              ("/iiif/3/large.tif", "!5000,5000", 1501 / 999)):
        width, height = get(size=size, name="default.jpg", base=base).picture().size
        assert 0.995 * MAX_AREA < width * height <= MAX_AREA and abs(width / height - shape) < 0.01


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 360, "90.0"])
def test_rotationBy90s(get, degrees):
    expected = np.rot90(PIXELS[:90, 10:140], -int(float(degrees)) // 90)
    assert np.array_equal(get("10,0,130,90", rotation=degrees).pixels(), expected)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_mirroring_comes_before_rotation(get, degrees):
    expected = np.rot90(PIXELS[:, ::-1], -degrees // 90)
    assert np.array_equal(get(rotation=f"!{degrees}").pixels(), expected)


@pytest.mark.parametrize("rotation", ["45", "450", "-90", "!", "ninety"])
def test_4_3_an_unsupported_rotation_is_400(get, rotation):
    assert_error(get(rotation=rotation), 400, "rotation")


def test_quality_color(get):
    assert np.array_equal(get(name="color.png").pixels(), PIXELS)


def test_quality_gray(get):
    grey = get(name="gray.png").pixels().astype(int)
    assert np.ptp(grey, 2).max() == 0
    assert np.abs(grey[..., 0] - np.asarray(Image.fromarray(PIXELS).convert("L"))).max() <= 1


def test_quality_bitonal(get):
    assert set(np.unique(get(name="bitonal.png", base="/iiif/3/wide.tif").pixels())) == {0, 255}


@pytest.mark.parametrize("extension, kind", [("jpg", "JPEG"), ("png", "PNG"), ("webp", "WEBP")])
def test_format(get, extension, kind):
    reply = get(name="default." + extension)
    assert reply.picture().format == kind
    assert np.abs(reply.pixels().astype(int) - PIXELS).mean() < 2


@pytest.mark.parametrize("name, cause", [("native.jpg", "quality"), ("default.pdf", "format"),
                                         ("default", "format")])
def test_4_4_and_4_5_an_unsupported_quality_or_format_is_400(get, name, cause):
    assert_error(get(name=name), 400, cause)


def test_4_6_the_order_is_region_size_rotation_quality(get):
    upright = get("125,15,120,140", "90,", name="gray.png").pixels()
    turned = get("125,15,120,140", "90,", "!90", "gray.png").pixels()
    assert upright.shape[:2] == (105, 90)
    assert np.array_equal(turned, np.rot90(upright[:, ::-1], -1))


def test_a_picture_larger_than_a_view(get):
    wide = images.pattern(2300, 40)
    assert np.array_equal(get(base="/iiif/3/wide.tif").pixels(), wide)
    assert np.array_equal(get(rotation="90", base="/iiif/3/wide.tif").pixels(), np.rot90(wide, -1))
    assert_scaled(get(size="2100,", base="/iiif/3/wide.tif"), (2100, 37), wide)


def test_5_2_technical_properties(server):
    found = information(server)
    assert next(iter(found)) == "@context"
    assert found.items() >= {
        "@context": CONTEXT, "id": f"http://{server.host}:{server.port}{BASE}", "width": 300,
        "height": 200, "type": "ImageService3", "protocol": "http://iiif.io/api/image",
        "profile": "level2"}.items()
    assert set(found["extraQualities"]) == {"color", "gray", "bitonal"}


def test_5_3_every_listed_size_is_served(server, get):
    for base in (BASE, "/iiif/3/large.tif"):
        sizes = [(size["width"], size["height"]) for size in information(server, base)["sizes"]]
        assert len(sizes) >= 3
        for size in sizes:
            assert get(size="%d,%d" % size, base=base).picture().size == size


def test_5_4_every_listed_tile_is_served_and_they_join(server, get):
    assert information(server)["tiles"] == [
        {"width": 64, "height": 64, "scaleFactors": [1, 2, 4, 8]}]
    for factor in (1, 2, 4, 8):
        whole, side = get(size=f"{-(-300 // factor)},{200 // factor}").pixels(), 64 * factor
        for x, y in images.grid(300, 200, side):
            width, height = min(side, 300 - x * side), min(side, 200 - y * side)
            tile = get(f"{x * side},{y * side},{width},{height}",
                       f"{-(-width // factor)},{-(-height // factor)}").pixels()
            assert np.array_equal(tile, whole[64 * y:64 * y + 64, 64 * x:64 * x + 64])


@pytest.mark.parametrize("accept, expected", [
    (None, f'application/ld+json;profile="{CONTEXT}"'),
    ("application/ld+json", f'application/ld+json;profile="{CONTEXT}"'),
    ("application/json", "application/json"),
])
def test_jsonldMediaType(server, accept, expected):
    reply = server.get(BASE + "/info.json", headers=accept and {"Accept": accept})
    assert reply.headers["Content-Type"] == expected
    assert "Accept" in reply.headers.get_all("Vary")


@pytest.mark.parametrize("base, target", [
    (BASE, BASE), (BASE + "/", BASE), ("/iiif/3/a/1/2/3/4.tif", "/iiif/3/a%2F1%2F2%2F3%2F4.tif")])
def test_baseUriRedirect(server, base, target):
    reply = server.get(base)
    assert reply.status == 303
    assert reply.headers["Location"] == f"http://{server.host}:{server.port}{target}/info.json"


@pytest.mark.parametrize("tail", ["/info.json", "/full/max/0/default.jpg"])
def test_cors_and_profileLinkHeader(server, tail):
    headers = server.get(BASE + tail, headers={"Origin": ORIGIN}).headers
    assert headers["Access-Control-Allow-Origin"] == ORIGIN
    assert headers["Link"] == '<http://iiif.io/api/image/3/level2.json>;rel="profile"'


@pytest.mark.parametrize("tail", ["", "/info.json", "/full/max/0/default.jpg"])
def test_7_3_an_unknown_identifier_is_404(server, tail):
    assert_error(server.get("/iiif/3/absent.tif" + tail), 404)
